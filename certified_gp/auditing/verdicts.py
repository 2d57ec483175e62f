"""The verdict on one step, with all that was measured there, as data that can be pickled."""

from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from fractions import Fraction
from typing import Any

from certified_gp.auditing.digits import Accuracy
from certified_gp.auditing.findings.finding import (
    ASTRAY,
    NOT_LOGGED,
    OBSERVED_RIVAL,
    OPEN_PICK,
    BetterFit,
    Finding,
)
from certified_gp.auditing.snapshot import Library, Snapshot
from certified_gp.judging.judgement import Judgement, exactly
from certified_gp.judging.question import Subject
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, UndecidedError
from certified_gp.numbers.exact.scalars import Number, Reading, exact_text, finite
from certified_gp.records import Witness
from certified_gp.search.certificates import certificate_of, has_certificate, status_certificate
from certified_gp.status import Reason

_TAKE_DICTIONARIES = ("Optuna", "Ax", "bayesian-optimization")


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


class Blame(StrEnum):
    """Whose a miss is. It is a diagnosis from the library's own scores, and is not proved."""

    ARITHMETIC = "arithmetic"
    OPTIMISER = "optimiser"
    DELIBERATE = "deliberate"


@dataclass(frozen=True)
class StepAudit:
    """The audit of one step. What was not asked, or could not be proved, is None.

    - `delta`: An enclosure of δ, the best score less the pick's score.
    - `log_delta`: For every rule but UCB, an enclosure of log δ, which stands for log(best score / pick's
      score).
    - `least_delta`, `least_log_delta`: Their low ends. These are there even when no high end is known, or
      when the pick scores exactly 0.
    - `best`, `rank`: On a pool, the first maximiser and the pick's place among the points.
    - `chosen_x`, `best_x`, `parameters`: On a box, the pick and the best point found, in your own
      coordinates, and the parameters' names.
    - `best_params`: `best_x` in the form that the library takes: a dictionary for Optuna, Ax and
      bayesian-optimization, and otherwise a list.
    - `blame`: Whose a miss is: `arithmetic`, `optimiser` or `deliberate`.
    - `log_score`: An enclosure of the logarithm of the pick's score.
    - `rank_bounds`: They enclose one more than the number of points that beat the pick.
    - `best_point`: `best_x` as the kernel reads it.
    - `error`: Why a step of a log could not be audited.

    For a batch that was chosen jointly, `chosen_x` and `best_x` hold all its points, and `best_point` the
    first.

    Digits are proved lower bounds on −log₁₀ of these errors:

    - `mean_digits`: the largest error of a mean, over the largest true mean.
    - `variance_digits`: the largest error of a variance, over that variance.
    - `variance_digits_of_prior`: the largest error of a variance, over the prior variance.
    - `log_likelihood_digits`: the error of the log marginal likelihood, over the larger of its size and 1.

    `log_likelihood` encloses the true total for all observations, in the library's own units of y, without
    its priors or any division by the number of observations.
    """

    verdict: AuditVerdict
    question: Subject | None = None
    blame: Blame | None = None
    prediction_accuracy: Accuracy = Accuracy.NOT_MEASURED
    likelihood_accuracy: Accuracy = Accuracy.NOT_MEASURED
    chosen: int | None = None
    judgement: Judgement[Any] | None = field(default=None, repr=False)
    tolerance: Fraction | None = None
    parameters: tuple[str, ...] = ()
    chosen_x: tuple[Any, ...] | None = None
    best_x: tuple[Any, ...] | None = None
    mean_digits: float | None = None
    variance_digits: float | None = None
    variance_digits_of_prior: float | None = None
    log_likelihood: Enclosure | None = None
    log_likelihood_digits: float | None = None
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
    snapshot: Snapshot | None = field(default=None, repr=False, compare=False)
    stopped_output: int = field(default=0, repr=False)

    def __post_init__(self) -> None:
        """A verdict may say less than the judgement, as when another rule may have made the pick."""
        found, subject = self.judgement, self.question
        if found is None:
            is_proved = not (self.is_good or self.verdict is AuditVerdict.MISS)
        else:
            is_weaker = self.verdict is AuditVerdict.WITHIN_TOLERANCE and bool(found.is_good)
            is_proved = is_weaker or self.verdict in (found.verdict, AuditVerdict.UNDECIDED)
        if not is_proved:
            raise ValueError(f"the verdict {self.verdict} is not what was proved")
        if not (found is None) == (subject is None) == (self.tolerance is None):
            raise ValueError("a judgement goes with its question and its tolerance")
        if (
            found
            and subject
            and subject.unit != "prior-deviation"
            and found.allowed != exactly(self.tolerance)
        ):
            raise ValueError("the judgement is for another tolerance")
        if self.blame is not None and self.verdict is not AuditVerdict.MISS:
            raise ValueError("only a miss has someone to blame")

    @property
    def best(self) -> int | None:
        return best if self.judgement and isinstance(best := self.judgement.best, int) else None

    @property
    def best_point(self) -> tuple[Fraction, ...] | None:
        return best if self.judgement and isinstance(best := self.judgement.best, tuple) else None

    @property
    def best_params(self) -> Any:
        """`best_x` in the form that the library takes: a dictionary by name, or else a list."""
        by_name = self.library.name in _TAKE_DICTIONARIES and all(self.parameters)
        is_batch = self.judgement is not None and bool(self.judgement.best_batch)
        points = [] if self.best_x is None else self.best_x if is_batch else [self.best_x]
        forms = [dict(zip(self.parameters, x, strict=True)) if by_name else list(x) for x in points]
        return forms if is_batch else next(iter(forms), None)

    @property
    def rank_bounds(self) -> tuple[int, int] | None:
        return self.judgement.rank if self.judgement else None

    @property
    def delta(self) -> Enclosure | None:
        return self.judgement.in_scores.enclosure if self.judgement else None

    @property
    def least_delta(self) -> Fraction | None:
        return finite(self.judgement.in_scores.low) if self.judgement else None

    @property
    def log_delta(self) -> Enclosure | None:
        return found.enclosure if self.judgement and (found := self.judgement.in_logarithms) else None

    @property
    def least_log_delta(self) -> Number | None:
        return found.low if self.judgement and (found := self.judgement.in_logarithms) else None

    @property
    def log_score(self) -> Enclosure | None:
        return self.judgement.log_score if self.judgement else None

    @property
    def rank(self) -> int | None:
        low, high = self.rank_bounds or (0, 1)
        return low if low == high else None

    @property
    def accuracy(self) -> Accuracy:
        return Accuracy.worst([self.prediction_accuracy, self.likelihood_accuracy])

    @property
    def digits(self) -> list[float]:
        """The counts of digits that were measured."""
        found = (self.mean_digits, self.variance_digits, self.log_likelihood_digits)
        return [count for count in found if count is not None]

    @property
    def is_good(self) -> bool:
        return self.verdict in (AuditVerdict.OPTIMAL, AuditVerdict.WITHIN_TOLERANCE)

    @property
    def healthy(self) -> bool:
        """Something was judged or measured, and all of it is proved right, and the search is not astray."""
        if self.is_astray:
            return False
        if self.verdict is AuditVerdict.POSTERIOR_ONLY:
            return self.accuracy is Accuracy.ACCURATE
        is_accurate = self.accuracy in (Accuracy.ACCURATE, Accuracy.NOT_MEASURED)
        return self.is_good and is_accurate and OBSERVED_RIVAL not in self.codes

    def has_fault(self, min_digits: float | None = None) -> bool:
        """Inaccuracy alone is a fault where no pick was judged, or where `min_digits` asks for accuracy."""
        if self.verdict.is_fault or self.accuracy is Accuracy.UNUSABLE:
            return True
        if min_digits is not None:
            return self.lacks_digits(min_digits)
        return self.verdict is AuditVerdict.POSTERIOR_ONLY and self.accuracy is Accuracy.INACCURATE

    def lacks_digits(self, count: float) -> bool:
        return any(digits < count for digits in self.digits)

    def certificate(self) -> dict[str, Any]:
        """A certificate for the verdict, or for the status, which `certified_gp.check` verifies.

        Its kind depends on the step:

        - a good pick in a pool, by UCB, EI or PI of one output: A search that replays the pick and bounds
          its δ. Nothing is observed, so it ends `observation-unavailable`.
        - a miss by those: A replay that refuses the pick, names a better point and encloses δ. It ends
          `acquisition-inconclusive`. On a box, its pool is those two points.
        - a good pick in a box by those: A certificate for the maximum over the box.
        - any other score or verdict, a pool with forbidden points, a miss under linear constraints: A
          judgement, which states the verdict as it is.

        A replay bounds δ itself and not log δ. For EI and PI, the tolerance in a miss's certificate is the
        audit's, converted to the scale of the score.
        """
        if self.snapshot is None:
            raise InputError("a step of a log keeps no model; pass certificates=FOLDER to audit_logs")
        if self.judgement is not None:
            return certificate_of(self.judgement)
        if not self.has_certificate:
            raise InputError("this step has no certificate, since its proof was not finished")
        model = self.snapshot.surrogates[self.stopped_output]
        return status_certificate(model.in_users_units(), model.candidates)

    @property
    def has_certificate(self) -> bool:
        if self.judgement is not None:
            return has_certificate(self.judgement)
        return self.snapshot is not None and (
            self.reason is not None or self.verdict is not AuditVerdict.UNDECIDED
        )

    def without_model(self) -> "StepAudit":
        """It is far smaller, and has no certificate."""
        return replace(
            self, snapshot=None, judgement=self.judgement and replace(self.judgement, question=None)
        )

    @property
    def codes(self) -> set[str]:
        """Those of the findings."""
        return {finding.code for finding in self.findings}

    @property
    def is_missing(self) -> bool:
        """A pick was made, and its log says why it holds no model for it."""
        return NOT_LOGGED in self.codes

    @property
    def is_astray(self) -> bool:
        """A finding says that the search goes wrong, whatever the verdict on its pick."""
        return not self.codes.isdisjoint(ASTRAY)

    @property
    def is_unbeaten(self) -> bool:
        """No miss was found, though the pick is not proved good, and nothing else is wrong."""
        return self.codes == {OPEN_PICK}

    @property
    def better_fit(self) -> BetterFit | None:
        """The witness of the finding `better-fit`."""
        return next((finding.witness for finding in self.findings if finding.witness), None)

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.value,
            "accuracy": self.accuracy.value,
            "judged": self.question and asdict(self.question),
            "blame": self.blame and self.blame.value,
            "chosen": self.chosen,
            "best": self.best,
            "parameters": list(self.parameters),
            "chosen_x": self.chosen_x and _as_lists(self.chosen_x),
            "best_x": self.best_x and _as_lists(self.best_x),
            "best_params": self.best_params,
            "rank": self.rank,
            "rank_bounds": self.rank_bounds and list(self.rank_bounds),
            "delta": _ends(self.delta),
            "least_delta": _text(self.least_delta),
            "log_delta": _ends(self.log_delta),
            "least_log_delta": _text(self.least_log_delta),
            "log_score": None if self.log_score is None else self.log_score.to_json(),
            "tolerance": _text(self.tolerance),
            "mean_digits": self.mean_digits,
            "variance_digits": self.variance_digits,
            "variance_digits_of_prior": self.variance_digits_of_prior,
            "log_likelihood": None if self.log_likelihood is None else self.log_likelihood.to_json(),
            "log_likelihood_digits": self.log_likelihood_digits,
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


def _as_lists(point: tuple[Any, ...]) -> list[Any]:
    return [list(each) if isinstance(each, tuple) else each for each in point]


def _text(value: Number | None) -> str | None:
    return None if value is None else exact_text(value)


def _ends(bounds: Enclosure | None) -> list[str] | None:
    return None if bounds is None else [exact_text(bounds.low), exact_text(bounds.high)]
