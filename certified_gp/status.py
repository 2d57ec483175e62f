"""The five statuses, the reasons behind them, and the verdicts on a matrix."""

from enum import StrEnum

from certified_gp.numbers.exact.errors import UndecidedError
from certified_gp.numbers.exact.keywords import Keyword


class Status(StrEnum):
    COMPLETE = "complete"
    INADMISSIBLE_MODEL = "inadmissible-model"
    POSTERIOR_SOLVE_UNAVAILABLE = "posterior-solve-unavailable"
    ACQUISITION_INCONCLUSIVE = "acquisition-inconclusive"
    OBSERVATION_UNAVAILABLE = "observation-unavailable"

    @property
    def exit_code(self) -> int:
        return (0, 3, 4, 5, 6)[list(Status).index(self)]


class Reason(StrEnum):
    """Stable codes. One that ends in `-undecided` means that a budget ran out; every other one is a fact."""

    HORIZON_REACHED = "horizon-reached"
    SCORE_BELOW_THRESHOLD = "score-below-threshold"

    NO_CANDIDATES = "no-candidates"
    INVALID_HORIZON = "invalid-horizon"
    TOO_MUCH_INITIAL_DATA = "too-much-initial-data"
    SITE_NOT_A_CANDIDATE = "site-not-a-candidate"
    NOT_FINITE = "not-finite"
    SIZE_MISMATCH = "size-mismatch"
    INVALID_KERNEL_PARAMETER = "invalid-kernel-parameter"
    NEGATIVE_NOISE = "negative-noise"
    INVALID_COEFFICIENT = "invalid-coefficient"
    KERNEL_NOT_SYMMETRIC = "kernel-not-symmetric"
    KERNEL_INDEFINITE = "kernel-indefinite"
    KERNEL_UNDECIDED = "kernel-psd-undecided"

    COVARIANCE_SINGULAR = "covariance-singular"
    COVARIANCE_UNDECIDED = "covariance-undecided"

    TOLERANCE_EXCEEDED = "tolerance-exceeded"
    NO_USABLE_PICK = "no-usable-pick"
    NO_ELIGIBLE_CANDIDATE = "no-eligible-candidate"
    COMPARISON_UNDECIDED = "comparison-undecided"

    ORACLE_UNAVAILABLE = "oracle-unavailable"
    ORACLE_NOT_FINITE = "oracle-not-finite"
    ORACLE_RAISED = "oracle-raised"

    @property
    def status(self) -> Status:
        position = list(Reason).index(self)
        return next(status for first, status in _FIRST_REASONS if position >= list(Reason).index(first))

    @property
    def undecided(self) -> bool:
        return self.endswith("-undecided")


_FIRST_REASONS = (
    (Reason.ORACLE_UNAVAILABLE, Status.OBSERVATION_UNAVAILABLE),
    (Reason.TOLERANCE_EXCEEDED, Status.ACQUISITION_INCONCLUSIVE),
    (Reason.COVARIANCE_SINGULAR, Status.POSTERIOR_SOLVE_UNAVAILABLE),
    (Reason.NO_CANDIDATES, Status.INADMISSIBLE_MODEL),
    (Reason.HORIZON_REACHED, Status.COMPLETE),
)


class Verdict(StrEnum):
    """On a matrix. It is true when the matrix is proved PSD, and false when that is refuted."""

    POSITIVE_DEFINITE = "positive-definite"
    POSITIVE_SEMIDEFINITE = "positive-semidefinite"
    INDEFINITE = "indefinite"
    NOT_SYMMETRIC = "not-symmetric"
    UNDECIDED = "undecided"

    def __bool__(self) -> bool:
        if self is Verdict.UNDECIDED:
            raise UndecidedError("the verdict is undecided, so it is neither true nor false")
        return self in (Verdict.POSITIVE_DEFINITE, Verdict.POSITIVE_SEMIDEFINITE)

    @property
    def exit_code(self) -> int:
        return 7 if self is Verdict.UNDECIDED else 0 if self else 1


class Backend(Keyword):
    """`ball` leaves out the float64 rung and uses rationals for ties only; `exact` uses rationals alone."""

    AUTO = "auto"
    BALL = "ball"
    EXACT = "exact"
