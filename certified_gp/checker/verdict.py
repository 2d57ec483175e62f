"""Reading a certificate, applying its rules in order, and the verdict that they reach."""

from contextvars import Context
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from .boxes.maximum import BoxCertificate
from .judgements.rules import JudgementCertificate
from .limits import WORK, Beyond, Malformed, Rejected, Work, require
from .model.matrices import MatrixCertificate
from .reading import choice, fields, load, typed
from .runs.rules import RunCertificate
from .sieve import Sieve

Source = str | PathLike[str] | dict[str, Any]
Subject = RunCertificate | BoxCertificate | MatrixCertificate | JudgementCertificate
SUBJECTS: dict[str, type[Subject]] = {
    "certified-gp/problem/1": RunCertificate,
    "certified-gp/box/1": BoxCertificate,
    "certified-gp/matrix/1": MatrixCertificate,
    "certified-gp/judgement/1": JudgementCertificate,
}


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    MALFORMED = "malformed"
    UNDECIDED = "undecided"

    def __bool__(self) -> bool:
        if self is Verdict.UNDECIDED:
            raise TypeError("an undecided check has no truth value: compare its verdict with 'proved'")
        return self is Verdict.PROVED


@dataclass(frozen=True)
class Claim:
    """A claim under a rule of the format. Steps count the picks from 0, after the initial data."""

    rule: str
    text: str
    step: int | None = None
    candidate: int | None = None

    def __str__(self) -> str:
        step = "" if self.step is None else f", step {self.step}"
        candidate = "" if self.candidate is None else f", candidate {self.candidate}"
        return f"{self.rule}{step}{candidate}: {self.text}"


@dataclass
class Findings:
    """A check stops at the first claim that it cannot prove, and leaves the later ones open."""

    verdict: Verdict = Verdict.UNDECIDED
    message: str = ""
    proved: list[Claim] = field(default_factory=list)
    refuted: list[Claim] = field(default_factory=list)
    open: list[Claim] = field(default_factory=list)
    work: int = 0

    @property
    def exit_code(self) -> int:
        return {"proved": 0, "refuted": 1, "malformed": 2, "undecided": 7}[self.verdict]

    def __bool__(self) -> bool:
        return bool(self.verdict)


class Read(NamedTuple):
    """A certificate's problem as it was written, and all of it as it was understood."""

    problem: dict[str, Any]
    subject: Subject


def verify(
    certificate: Source, problem: Source | None, sieve: Sieve, work: Work
) -> tuple[Findings, Read | None]:
    found, read, context = Findings(), None, Context()
    context.run(WORK.set, work)
    try:
        if not 0 < work.effort <= 10**6:
            raise Malformed("the effort must be positive and at most a million")
        if not 2 * float.fromhex("0x1p-1074") > 0:
            raise Beyond(
                "this thread flushes subnormal numbers to zero, so its doubles cannot be trusted; "
                "call torch.set_flush_denormal(False), or check from the command line"
            )
        read = context.run(_read, certificate)
        plan = read.subject.plan(sieve)
        if problem is not None:
            claims = {"Q1": "the problem is the one supplied, with its oracle if it has one"}
            plan.insert(0, (claims, partial(_compare, read, problem)))
        found.open = [Claim(*claim) for claims, _ in plan for claim in claims.items()]
        for claims, rule in plan:
            context.run(rule)
            found.proved += [found.open.pop(0) for _ in claims]
        found.verdict, found.message = Verdict.PROVED, "every claim holds, for the problem as stated"
    except Rejected as fault:
        found.refuted.append(Claim(fault.rule, str(fault), fault.step, fault.candidate))
        found.open = [claim for claim in found.open if claim.rule != fault.rule]
        found.verdict, found.message = Verdict.REFUTED, str(found.refuted[0])
    except Malformed as fault:
        found.verdict, found.message = Verdict.MALFORMED, str(fault)
    except (Beyond, MemoryError) as fault:
        found.message = str(fault) or "there is not enough memory"
    found.work = work.spent
    return found, read


def _parsed(source: Source) -> Any:
    return load(Path(source)) if isinstance(source, str | PathLike) else source


def _format(problem: Any) -> str:
    return choice(typed(problem, dict, "problem").get("format"), "problem.format", SUBJECTS)


def _read(certificate: Source) -> Read:
    value = _parsed(certificate)
    choice(typed(value, dict, "a certificate").get("format"), "format", ["certified-gp/certificate/1"])
    fields(value, "certificate", "format problem result evidence")
    kind = SUBJECTS[_format(value["problem"])]
    return Read(value["problem"], kind(value["problem"], value["result"], value["evidence"]))


def _compare(read: Read, problem: Source) -> None:
    try:
        other = _parsed(problem)
        mine, theirs = _format(read.problem), _format(other)
        require(mine == theirs, "Q1", f"the certificate is about a {mine}, and not a {theirs}")
        read.subject.rule_q1_same_problem(other)
    except Malformed as fault:
        raise Malformed(f"in the problem supplied: {fault}") from None
