"""What an audit returns, as data that can be pickled."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from fractions import Fraction
from typing import Any

from certified_gp.auditing.snapshot import Library, Snapshot
from certified_gp.certificate.justification import certificate
from certified_gp.exact.enclosure import Enclosure
from certified_gp.exact.errors import InputError, UndecidedError
from certified_gp.exact.numbers import Reading, exact_text
from certified_gp.outcomes.records import Witness
from certified_gp.outcomes.status import Reason
from certified_gp.problem.outcome import SURROGATE_ONLY
from certified_gp.problem.problem import Problem
from certified_gp.search.loop import Loop


class AuditVerdict(StrEnum):
    """On a step's decision, from best to worst. It is false for a proved fault."""

    POSTERIOR_ONLY = "posterior-only"
    OPTIMAL = "optimal"
    WITHIN_TOLERANCE = "within-tolerance"
    UNDECIDED = "undecided"
    MISS = "miss"
    POSTERIOR_SOLVE_UNAVAILABLE = "posterior-solve-unavailable"
    INADMISSIBLE_MODEL = "inadmissible-model"

    @property
    def severity(self) -> int:
        return list(AuditVerdict).index(self)

    @property
    def is_fault(self) -> bool:
        return self.severity > AuditVerdict.UNDECIDED.severity

    def __bool__(self) -> bool:
        if self is AuditVerdict.UNDECIDED:
            raise UndecidedError("the verdict is undecided, so it is neither true nor false")
        return not self.is_fault


class Accuracy(StrEnum):
    """On a step's predictions, from best to worst. docs/auditing.md gives the threshold."""

    NOT_MEASURED = "not-measured"
    ACCURATE = "accurate"
    UNDECIDED = "undecided"
    INACCURATE = "inaccurate"
    UNUSABLE = "unusable"


@dataclass(frozen=True)
class Finding:
    """`code` is stable. `cause` gives the evidence."""

    code: str
    cause: str
    remedy: str

    @property
    def message(self) -> str:
        return f"{self.cause} {self.remedy}"

    def to_dict(self) -> dict[str, str]:
        return {"code": self.code, "message": self.message, "cause": self.cause, "remedy": self.remedy}


@dataclass(frozen=True)
class StepAudit:
    """The audit of one step. What was not asked, or could not be proved, is None.

    `best` is the maximiser of least index, `delta` encloses the pick's shortfall, and `rank_bounds` enclose
    one more than the number of candidates that beat the pick. Digits are proved lower bounds. `error` says
    why a step of a log could not be audited.
    """

    verdict: AuditVerdict
    accuracy: Accuracy = Accuracy.NOT_MEASURED
    chosen: int | None = None
    best: int | None = None
    rank_bounds: tuple[int, int] | None = None
    delta: Enclosure | None = None
    tolerance: Fraction | None = None
    mean_digits: float | None = None
    variance_digits: float | None = None
    variance_digits_of_prior: float | None = None
    findings: tuple[Finding, ...] = ()
    reason: Reason | None = None
    witness: Witness | None = None
    t: int | None = None
    candidates: int | None = None
    model: dict[str, str] = field(default_factory=dict)
    library: Library = field(default_factory=Library)
    extensions: tuple[str, ...] = ()
    numbers: Reading = Reading.EXACT
    label: str = ""
    log: str | None = None
    line: int | None = None
    error: str | None = None
    certificate_file: str | None = None
    problem: Problem | None = field(default=None, repr=False, compare=False)
    snapshot: Snapshot | None = field(default=None, repr=False, compare=False)

    @property
    def rank(self) -> int | None:
        low, high = self.rank_bounds or (0, 1)
        return low if low == high else None

    @property
    def healthy(self) -> bool:
        """The decision is proved right, and the predictions, if any, are proved accurate."""
        decided = self.verdict.severity < AuditVerdict.UNDECIDED.severity
        return decided and self.accuracy in (Accuracy.ACCURATE, Accuracy.NOT_MEASURED)

    def has_fault(self, min_digits: float | None = None) -> bool:
        """Inaccuracy alone is a fault where no pick was judged, or where `min_digits` asks for accuracy."""
        if self.verdict.is_fault or self.accuracy is Accuracy.UNUSABLE:
            return True
        if min_digits is not None:
            return self.lacks_digits(min_digits)
        return self.verdict is AuditVerdict.POSTERIOR_ONLY and self.accuracy is Accuracy.INACCURATE

    def lacks_digits(self, count: float) -> bool:
        return any(d is not None and d < count for d in (self.mean_digits, self.variance_digits))

    def certificate(self) -> dict[str, Any]:
        """A certificate for δ, or for the status, which `certified_gp.check` verifies."""
        if self.problem is None:
            raise InputError("a step of a log keeps no model; pass certificates=FOLDER to audit_logs")
        loop = Loop(self.problem)
        loop.run()
        return certificate(loop.outcome())

    def to_dict(self) -> dict[str, Any]:
        delta = None if self.delta is None else [exact_text(self.delta.low), exact_text(self.delta.high)]
        return {
            "verdict": self.verdict.value,
            "accuracy": self.accuracy.value,
            "chosen": self.chosen,
            "best": self.best,
            "rank": self.rank,
            "rank_bounds": self.rank_bounds and list(self.rank_bounds),
            "delta": delta,
            "tolerance": None if self.tolerance is None else exact_text(self.tolerance),
            "mean_digits": self.mean_digits,
            "variance_digits": self.variance_digits,
            "variance_digits_of_prior": self.variance_digits_of_prior,
            "findings": [finding.to_dict() for finding in self.findings],
            "reason": None if self.reason is None else self.reason.value,
            "witness": None if self.witness is None else self.witness.to_dict(),
            "t": self.t,
            "candidates": self.candidates,
            "model": dict(self.model),
            "library": {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(self.library).items()},
            "extensions": list(self.extensions),
            "numbers": self.numbers.value,
            "label": self.label,
            "log": self.log,
            "line": self.line,
            "error": self.error,
            "certificate": self.certificate_file,
        }


@dataclass(frozen=True, repr=False)
class AuditOutcome:
    """One or more audited steps. `notes` are about the logs, not about any step."""

    steps: tuple[StepAudit, ...]
    notes: tuple[str, ...] = ()

    @property
    def verdict(self) -> AuditVerdict:
        return max((step.verdict for step in self.steps), key=lambda verdict: verdict.severity)

    @property
    def accuracy(self) -> Accuracy:
        return max((step.accuracy for step in self.steps), key=list(Accuracy).index)

    @property
    def healthy(self) -> bool:
        return all(step.healthy for step in self.steps)

    @property
    def counts(self) -> dict[AuditVerdict, int]:
        found = Counter(step.verdict for step in self.steps)
        return {verdict: found[verdict] for verdict in AuditVerdict if verdict in found}

    def exit_code(self, min_digits: float | None = None) -> int:
        """2 if a step could not be read, else 1 for a fault, 7 if something stayed open, and 0."""
        if any(step.error is not None for step in self.steps):
            return 2
        if any(step.has_fault(min_digits) for step in self.steps):
            return 1
        return 7 if any(_is_open(step, min_digits) for step in self.steps) else 0

    def to_dict(self) -> dict[str, Any]:
        """What `certified-gp audit --json` prints."""
        return {
            "verdict": self.verdict.value,
            "accuracy": self.accuracy.value,
            "healthy": self.healthy,
            "steps": [step.to_dict() for step in self.steps],
            "notes": list(self.notes),
            "scope": SURROGATE_ONLY,
        }


def _is_open(step: StepAudit, min_digits: float | None) -> bool:
    if min_digits is not None and None in (step.mean_digits, step.variance_digits):
        return True
    unjudged = step.verdict is AuditVerdict.POSTERIOR_ONLY and step.accuracy is not Accuracy.ACCURATE
    return step.verdict is AuditVerdict.UNDECIDED or (unjudged and min_digits is None)
