"""An independent checker of certificates. It uses the standard library and nothing else of this package.

proofs/certificate-format.md states its rules, and proofs/checker.md proves its error bounds.
"""

from contextvars import Context
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from .campaign import CampaignCertificate
from .limits import WORK, Beyond, Malformed, Rejected, Work, require
from .matrices import MatrixCertificate
from .reading import choice, fields, load, typed
from .report import Claim, Report, Verdict
from .rules import RunCertificate

__all__ = ["Claim", "Report", "Verdict", "check"]
Source = str | PathLike[str] | dict[str, Any]


def check(certificate: Source, *, problem: Source | None = None, effort: float = 1) -> Report:
    """Verify a certificate, given as a path or as parsed JSON. Any fault of it is reported, never raised.

    With `problem`, a self-contained problem in either form, the certificate must be about that problem.
    `effort` multiplies the budget, past which the verdict is undecided.
    """
    report, work = Report(), Work(effort)
    try:
        if not 0 < effort <= 10**6:
            raise Malformed("the effort must be positive and at most a million")
        Context().run(_verify, certificate, problem, report, work)
        report.verdict, report.message = Verdict.PROVED, "every claim holds, for the problem as stated"
    except Rejected as fault:
        report.refuted.append(Claim(fault.rule, str(fault), fault.step, fault.candidate))
        report.open = [claim for claim in report.open if claim.rule != fault.rule]
        report.verdict, report.message = Verdict.REFUTED, str(report.refuted[0])
    except Malformed as fault:
        report.verdict, report.message = Verdict.MALFORMED, str(fault)
    except (Beyond, MemoryError) as fault:
        report.message = str(fault) or "there is not enough memory"
    report.work = work.spent
    return report


def _parsed(source: Source) -> Any:
    return load(Path(source)) if isinstance(source, str | PathLike) else source


def _is_matrix(problem: Any) -> bool:
    return typed(problem, dict, "problem").get("format") == "certified-gp/matrix/1"


def _compare(subject: MatrixCertificate | RunCertificate, problem: Source) -> None:
    try:
        other = _parsed(problem)
        alike = _is_matrix(other) == isinstance(subject, MatrixCertificate)
        require(alike, "Q1", "one is about a matrix, and the other about a run")
        subject.rule_q1_same_problem(other)
    except Malformed as fault:
        raise Malformed(f"in the problem supplied: {fault}") from None


def _verify(certificate: Source, problem: Source | None, report: Report, work: Work) -> None:
    WORK.set(work)
    value = _parsed(certificate)
    choice(typed(value, dict, "a certificate").get("format"), "format", ["certified-gp/certificate/1"])
    fields(value, "certificate", "format problem result evidence")
    kind = MatrixCertificate if _is_matrix(value["problem"]) else RunCertificate
    if kind is RunCertificate and "events" in typed(value["result"], dict, "result"):
        kind = CampaignCertificate
    subject = kind(value["problem"], value["result"], value["evidence"])
    report.problem, report.result = subject.describe()
    plan = subject.plan()
    if problem is not None:
        compare = partial(_compare, subject, problem)
        plan.insert(0, ({"Q1": "the problem is the one supplied, with its oracle if it has one"}, compare))
    report.open = [Claim(*claim) for claims, _ in plan for claim in claims.items()]
    for claims, rule in plan:
        rule()
        report.proved += [report.open.pop(0) for _ in claims]
