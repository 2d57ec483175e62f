"""An independent checker of certificates. It uses the standard library and nothing else of this package.

proofs/certificate-format.md states its rules, and proofs/checker.md proves its error bounds.
"""

from collections.abc import Callable
from contextvars import Context
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from .box_rules import BoxCertificate
from .campaign import CampaignCertificate
from .limits import WORK, Beyond, Malformed, Progress, Rejected, Work, require
from .matrices import MatrixCertificate
from .reading import choice, fields, load, typed
from .report import HEADLINE, NEVER_CHECKED, NOT_CHECKED, Claim, Report, Verdict, digest
from .rules import RunCertificate

__all__ = ["Claim", "Report", "Verdict", "check"]
Source = str | PathLike[str] | dict[str, Any]


def _run(problem: Any, result: Any, evidence: Any) -> RunCertificate:
    kind = CampaignCertificate if "events" in typed(result, dict, "result") else RunCertificate
    return kind(problem, result, evidence)


# For each format of problem, what reads the certificate. It has describe, plan and rule_q1_same_problem.
SUBJECTS: dict[str, Callable[[Any, Any, Any], Any]] = {
    "certified-gp/problem/1": _run,
    "certified-gp/box/1": BoxCertificate,
    "certified-gp/matrix/1": MatrixCertificate,
}


def check(
    certificate: Source, *, problem: Source | None = None, effort: float = 1, progress: Progress | None = None
) -> Report:
    """Verify a certificate, given as a path or as parsed JSON. Any fault of it is reported, never raised.

    With `problem`, a self-contained problem in either form, the certificate must be about that problem.
    `effort` multiplies the budget, past which the verdict is undecided. `progress` is called now and then
    with what is being done, how much of that is done, and how much there is.
    """
    report, work = Report(), Work(effort, progress)
    try:
        if not 0 < effort <= 10**6:
            raise Malformed("the effort must be positive and at most a million")
        if not 2 * float.fromhex("0x1p-1074") > 0:
            raise Beyond(
                "this thread flushes subnormal numbers to zero, so its doubles cannot be trusted; "
                "call torch.set_flush_denormal(False), or check from the command line"
            )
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


def _format(problem: Any) -> str:
    return choice(typed(problem, dict, "problem").get("format"), "problem.format", SUBJECTS)


def _compare(subject: Any, form: str, problem: Source) -> None:
    try:
        other = _parsed(problem)
        require(
            _format(other) == form, "Q1", f"the certificate is about a {form}, and not a {_format(other)}"
        )
        subject.rule_q1_same_problem(other)
    except Malformed as fault:
        raise Malformed(f"in the problem supplied: {fault}") from None


def _verify(certificate: Source, problem: Source | None, report: Report, work: Work) -> None:
    WORK.set(work)
    value = _parsed(certificate)
    choice(typed(value, dict, "a certificate").get("format"), "format", ["certified-gp/certificate/1"])
    fields(value, "certificate", "format problem result evidence")
    form = _format(value["problem"])
    subject = SUBJECTS[form](value["problem"], value["result"], value["evidence"])
    report.problem, report.details = subject.describe()
    # The problem's `limits` do not concern the checker.
    report.problem["digest"] = digest(
        {key: part for key, part in value["problem"].items() if key != "limits"}
    )
    report.result = report.details["status"].split("\n")[0]
    headline = report.details.pop(HEADLINE, "")
    report.not_checked = NEVER_CHECKED + report.details.pop(NOT_CHECKED, "").splitlines()
    plan = subject.plan()
    if problem is None:
        report.not_checked.append(
            "whether this is the problem that you mean; you can supply yours to compare"
        )
    else:
        compare = partial(_compare, subject, form, problem)
        plan.insert(0, ({"Q1": "the problem is the one supplied, with its oracle if it has one"}, compare))
    report.open = [Claim(*claim) for claims, _ in plan for claim in claims.items()]
    for claims, rule in plan:
        rule()
        report.proved += [report.open.pop(0) for _ in claims]
    report.headline = headline
