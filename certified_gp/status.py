"""The five statuses, the reasons behind them, and the verdicts on a matrix."""

from enum import StrEnum

from certified_gp.numbers.exact.errors import UndecidedError
from certified_gp.numbers.exact.keywords import Keyword


class Status(StrEnum):
    """How a search ended. docs/statuses.md says what each status returns."""

    COMPLETE = "complete"
    INADMISSIBLE_MODEL = "inadmissible-model"
    POSTERIOR_SOLVE_UNAVAILABLE = "posterior-solve-unavailable"
    ACQUISITION_INCONCLUSIVE = "acquisition-inconclusive"
    OBSERVATION_UNAVAILABLE = "observation-unavailable"

    @property
    def exit_code(self) -> int:
        return (0, 3, 4, 5, 6)[list(Status).index(self)]


class Reason(StrEnum):
    """Stable codes. One that ends in `-undecided` means that a budget ran out; every other one is a fact.

    - `horizon-reached` (`complete`): The trace holds N observations, and C_N is definite.
    - `score-below-threshold` (`complete`): With the option `stop_below`, no candidate that may be picked
      scores above that threshold.
    - `no-candidates` (`inadmissible-model`): The candidate list is empty.
    - `invalid-horizon` (`inadmissible-model`): N is not a whole number, 0 or more.
    - `too-much-initial-data` (`inadmissible-model`): There are more than N initial observations.
    - `site-not-a-candidate` (`inadmissible-model`): An initial observation is not exactly at a candidate.
    - `not-finite` (`inadmissible-model`): An input is NaN or infinite.
    - `size-mismatch` (`inadmissible-model`): The mean, a table or a kernel parameter does not fit the
      candidates.
    - `invalid-kernel-parameter` (`inadmissible-model`): A length scale, period, ν or α is not positive, or a
      degree is no count.
    - `negative-noise` (`inadmissible-model`): A noise variance is below 0.
    - `invalid-coefficient` (`inadmissible-model`): A required b_t is missing or negative, or the list or
      schedule is malformed.
    - `kernel-not-symmetric` (`inadmissible-model`): The witness is a pair with K_ij ≠ K_ji.
    - `kernel-indefinite` (`inadmissible-model`): The witness is a vector u with uᵀKu < 0.
    - `kernel-psd-undecided` (`inadmissible-model`): K was neither proved positive semidefinite nor refuted.
    - `covariance-singular` (`posterior-solve-unavailable`): The witness is a vector u ≠ 0 with C_t u = 0.
    - `covariance-undecided` (`posterior-solve-unavailable`): C_t was neither proved definite nor shown
      singular.
    - `tolerance-exceeded` (`acquisition-inconclusive`): A supplied pick falls short by more than the
      tolerance.
    - `no-usable-pick` (`acquisition-inconclusive`): The selector ran out, raised, or named no eligible
      candidate.
    - `no-eligible-candidate` (`acquisition-inconclusive`): `no_repeats` has used up the candidates.
    - `comparison-undecided` (`acquisition-inconclusive`): Scores were neither ordered nor proved to tie.
    - `oracle-unavailable` (`observation-unavailable`): There is no oracle, or it had no value.
    - `oracle-not-finite` (`observation-unavailable`): The oracle's value is not a finite real.
    - `oracle-raised` (`observation-unavailable`): A Python oracle raised. The exception is `result.error`.
    """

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
    """`ball` leaves out the float64 rung and uses rationals for ties only; `exact` uses rationals alone.

    `exact` needs a rational kernel: a table, a constant, a polynomial, Tanimoto, or a rational quadratic
    with a whole α up to 64. The default goes straight to rationals for such a kernel with at most 32
    candidates and 10 rows, so that small results are plain fractions.
    """

    AUTO = "auto"
    BALL = "ball"
    EXACT = "exact"
