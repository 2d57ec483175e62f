"""Having Coq decide a certificate. proofs/README.md says what that proves, and what is still trusted."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from certified_gp.api.coq_process import Coq
from certified_gp.checker import Report, Verdict
from certified_gp.checker.limits import Malformed
from certified_gp.checker.reading import load
from certified_gp.formats.coq_file import Outside, coq_file
from certified_gp.formats.writing import check_output, write_text
from certified_gp.numbers.exact.errors import InputError, UndecidedError

SECONDS = 900  # for one certificate, at an effort of 1
_LONGEST = 2_000_000  # seconds, about the most that a process can be waited for
_ANSWER = re.compile(r"The checker answers \((No|Unsure) \(?(\w+) ?(\d*)")
# The topics of proofs/coq/Answers.v.
_CLAIMS = {
    "Sizes": "that the sizes and parameters are among those that it covers",
    "Validation": "that the problem passes validation",
    "KernelPSD": "that the kernel is positive semidefinite on the candidates",
    "Witness": "about the witness",
    "Ending": "that the run ends with this status, for this reason",
    "Trace": "that the run has this trace",
    "Verdict": "about the matrix",
    "Definite": "that the covariance matrix at t = {} is positive definite",
    "Pick": "that the selector allows the pick at t = {} with its delta",
    "Shortfall": "about the least shortfall of the pick at t = {}",
    "BestScore": "about the best score at t = {}",
    "State": "about the time and size of the state",
    "Mean": "about the mean of candidate {}",
    "Variance": "about the variance of candidate {}",
    "Point": "that the point is in the box and scores at least the low end",
    "Ceiling": "that no point of the box scores more than the high end",
    "Tolerance": "that the enclosure is within the tolerance",
}


class Answer(NamedTuple):
    verdict: Verdict
    message: str


@dataclass
class CoqReport(Report):
    """Its verdict is proved only if Coq's is. `coq` and `checker` hold each one's own answer."""

    coq: dict[str, Any] = field(default_factory=dict)
    checker: dict[str, Any] = field(default_factory=dict)


def _read(path: Path) -> Any:
    """The file is read once, so that the checker and Coq are given the same certificate."""
    try:
        document = load(path)
    except Malformed as fault:
        raise InputError(str(fault)) from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is no certificate: it must hold one JSON object")
    return document


def _outside(part: Outside) -> str:
    return f"this certificate is outside the part that is verified in Coq, which does not cover {part}"


def ask_coq(
    coq: Coq, document: dict[str, Any], effort: float = 1, notify: Callable[[str], None] = lambda text: None
) -> Answer:
    """Coq's own answer, in which the Python checker has no part."""
    try:
        text = coq_file(document)
    except Outside as part:
        return Answer(Verdict.UNDECIDED, _outside(part))
    proofs, seconds = coq.proofs(notify), min(SECONDS * effort, _LONGEST)
    try:
        said = coq.prove(text, proofs, seconds)
    except subprocess.TimeoutExpired:
        return Answer(
            Verdict.UNDECIDED, f"Coq did not finish in {seconds:g} seconds; a larger --effort allows more"
        )
    if said is None:
        return Answer(
            Verdict.PROVED, "Coq proves every claim, for the problem as stated and with no hypothesis"
        )
    if found := _ANSWER.search(said):
        claim = _CLAIMS[found[2]].format(found[3])
        if found[1] == "No":
            return Answer(Verdict.REFUTED, f"Coq rejects the claim {claim}")
        return Answer(
            Verdict.UNDECIDED, f"the checker that is verified in Coq cannot decide the claim {claim}"
        )
    if ".vo" in said or "library" in said:
        raise InputError(
            f"Coq cannot load its compiled proofs; delete {proofs} and try again. Coq said: {said[:400]}"
        )
    return Answer(Verdict.UNDECIDED, f"Coq stopped without an answer: {said[:400]}")


def _joined(report: Report, answer: Answer, version: str, compared: bool) -> CoqReport:
    """Only Coq can prove, and either can refute: Coq judges the claims, and the checker their evidence too.

    `compared` says that a problem was supplied to compare with, which only the checker does.
    """
    verdict, message = answer
    if report.verdict is Verdict.REFUTED and verdict is not Verdict.REFUTED:
        verdict, message = Verdict.REFUTED, f"the Python checker rejects the certificate at {report.message}"
    elif verdict is Verdict.PROVED and compared and not any(claim.rule == "Q1" for claim in report.proved):
        verdict, message = Verdict.UNDECIDED, f"the problem was not compared with yours: {report.message}"
    elif verdict is not Verdict.PROVED and report.verdict is not Verdict.UNDECIDED:
        found = "proves the certificate" if report else f"rejects it at {report.message}"
        message += f". The Python checker {found}"
    described = vars(report) if verdict is Verdict.PROVED is report.verdict else {"problem": report.problem}
    return CoqReport(
        **described | {"verdict": verdict, "message": message, "refuted": report.refuted},
        coq={
            "verdict": answer.verdict.value,
            "message": answer.message,
            "version": version,
            "hypotheses": [],
        },
        checker={"verdict": report.verdict.value, "message": report.message},
    )


def check_with_coq(
    path: Path,
    run_checker: Callable[[dict[str, Any]], Report],
    prove: bool,
    save: Path | None,
    effort: float,
    compared: bool,
    notify: Callable[[str], None],
) -> Report:
    """What `check` does with `--coq`, which is `prove`, and with `--save-coq`, which needs no Coq."""
    coq = Coq() if prove else None
    if save:
        check_output(save, path)
    document = _read(path)
    report = run_checker(document)
    if report.verdict is Verdict.MALFORMED:
        return report
    if save:
        try:
            write_text(save, coq_file(document))
        except Outside as part:
            raise UndecidedError(f"{save} was not written: {_outside(part)}") from None
    return _joined(report, ask_coq(coq, document, effort, notify), coq.version, compared) if coq else report
