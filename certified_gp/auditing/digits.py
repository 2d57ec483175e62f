"""Proved digits of a library's predictions (proofs/audit.md)."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp.auditing.snapshot import Predictions
from certified_gp.gp.moment_table import TINY, MomentTable
from certified_gp.numbers.arithmetic.float_rounding import U, above, below
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import floor_log, round_up

MOST_DIGITS = 16.0
# Predictions are accurate if no mean or standard deviation is off by more than this part of its scale.
THRESHOLD = 1e-3
# Where every standard deviation is below this part of the prior's, this is their scale instead.
_LEAST_SCALE = 1e-4
# A figure is sharp once it proves 7 digits, or is within 0.7 digits of the truth.
SEVEN_DIGITS, SPREAD = 0.95e-7, 5
_ROUNDINGS = 1 + 2.0**-40
_WITNESSES = 8
_ROOT_OF_TINY = 2.0**-535


class Accuracy(StrEnum):
    """On a step's predictions, from best to worst.

    - `inaccurate`: A standard deviation is off by more than 0.1% of the largest one, or a mean by more than
      0.1% of the largest mean or standard deviation. No standard deviation counts as less than 10⁻⁴ of the
      prior's here. Or the log likelihood is off by more than 0.1% of both its size and the number of
      observations.
    - `accurate`: Nothing is off by that much.
    - `unusable`: The library returned NaN or an infinity, or raised an error.
    """

    NOT_MEASURED = "not-measured"
    ACCURATE = "accurate"
    UNDECIDED = "undecided"
    INACCURATE = "inaccurate"
    UNUSABLE = "unusable"

    @staticmethod
    def worst(found: Iterable["Accuracy"]) -> "Accuracy":
        return max(found, key=list(Accuracy).index, default=Accuracy.NOT_MEASURED)


class Errors(NamedTuple):
    """Each candidate's relative error lies in [low, high]. `loose` ones blur the scale that all share."""

    low: Floats
    high: Floats
    loose: Mask | bool = False


@dataclass(frozen=True)
class Digits:
    accuracy: Accuracy = Accuracy.NOT_MEASURED
    mean: float | None = None
    variance: float | None = None
    variance_of_prior: float | None = None

    @property
    def fewest(self) -> float:
        return min((d for d in (self.mean, self.variance) if d is not None), default=MOST_DIGITS)


def worst_of(outputs: Sequence[Digits]) -> Digits:
    """The counts that hold for every output that was measured. One without a count leaves none."""
    outputs = [each for each in outputs if each.accuracy is not Accuracy.NOT_MEASURED]

    def fewest(counts: Iterable[float | None]) -> float | None:
        given = list(counts)
        return None if None in given else min((count for count in given if count is not None), default=None)

    return Digits(
        Accuracy.worst(each.accuracy for each in outputs),
        fewest(each.mean for each in outputs),
        fewest(each.variance for each in outputs),
        fewest(each.variance_of_prior for each in outputs),
    )


def proved_digits(error: Fraction) -> float:
    """A lower bound on −log₁₀ of a relative error, in hundredths, and at most `MOST_DIGITS`."""
    error = round_up(max(error, Fraction(1, 10**17)), 8)
    power = error**100
    return (
        min(-floor_log(power, 10) - (power != Fraction(10) ** floor_log(power, 10)), 100 * MOST_DIGITS) / 100
    )


@np.errstate(all="ignore")
def measure(table: MomentTable, predictions: Predictions, size: int) -> Digits:
    """The digits of the predictions for the first `size` candidates of the table."""
    return _Measurement(table, predictions, size).digits()


class _Measurement:
    def __init__(self, table: MomentTable, predictions: Predictions, size: int) -> None:
        self.table, self.size, self.predictions = table, size, predictions
        self.true_mean, self.true_variance = table.mean[:, :size], table.variance[:, :size]
        self.prior_variance, self.prior_deviation = _prior_scales(table, size)
        self.rounded_means = "mean" in predictions.rounded
        self.rounded_spreads = "variance" in predictions.rounded or "std" in predictions.rounded

    def digits(self) -> Digits:
        given = self.predictions
        mean = variance = of_prior = None
        verdicts = [] if given.are_finite() else [Accuracy.UNUSABLE]
        if (variances := given.variances()) is not None and np.isfinite(variances).all():
            rounding = self._doubt_of_variances(variances)
            variance = self._figure(lambda: self._pointwise(variances, rounding))
            of_prior = self._figure(lambda: self._against_prior(variances, rounding))
        # A negative variance must not pass for 0, so its root is negative too.
        roots = (
            given.std if given.variance is None else np.sign(given.variance) * np.sqrt(abs(given.variance))
        )
        if roots is not None and np.isfinite(roots).all():
            verdicts.append(self._verdict(lambda: self._of_deviations(roots)))
        if (means := given.mean) is not None and np.isfinite(means).all():
            mean = 0.0 if self._underflowed(means) else self._figure(lambda: self._of_means(means))
            verdicts.append(self._verdict(lambda: self._of_means_and_deviations(means)))
        return Digits(Accuracy.worst(verdicts), mean, variance, of_prior)

    def _doubt_of_variances(self, values: Floats) -> Floats | int:
        """How far `values` may be from what the library gave, or from the squares of what it gave."""
        if self.rounded_spreads:
            return 4 * U * np.abs(values) + TINY
        std = self.predictions.std
        return 0 if std is None else 2 * U * np.abs(values) + TINY * (std != 0)

    def _mean_gaps(self, given: Floats) -> tuple[Floats, Floats]:
        return _gaps(given, self.true_mean, 2 * U * np.abs(given) + TINY if self.rounded_means else 0)

    def _underflowed(self, means: Floats) -> bool:
        """Means that are all 0 are off by at most the largest true one, even if no double is that small."""
        if means.any() or self.rounded_means:
            return False
        first = np.arange(self.table.size) < min(self.size, _WITNESSES)
        while self.table.sharpen(first, first.astype(float)):
            pass
        return bool(self.table.mean[:, first].any())

    def _figure(self, errors: Callable[[], Errors]) -> float | None:
        _, worst = self._worst(errors, lambda least: max(SEVEN_DIGITS, SPREAD * least))
        return proved_digits(Fraction(worst)) if worst < math.inf else None

    def _verdict(self, errors: Callable[[], Errors]) -> Accuracy:
        least, worst = self._worst(errors, lambda least: math.inf if least > THRESHOLD else THRESHOLD)
        if worst <= THRESHOLD:
            return Accuracy.ACCURATE
        return Accuracy.INACCURATE if least > THRESHOLD else Accuracy.UNDECIDED

    def _worst(self, errors: Callable[[], Errors], bar: Callable[[float], float]) -> tuple[float, float]:
        """Bounds on the largest error, sharpened until none may be above `bar` of the lower bound."""
        wanted, urgency = np.zeros(self.table.size, dtype=bool), np.zeros(self.table.size)
        while True:
            low, high, loose = errors()
            least = float(np.nan_to_num(low, posinf=math.inf).max()) / _ROUNDINGS
            high = np.where(np.isnan(high), math.inf, high) * _ROUNDINGS
            beyond = high > bar(least)
            # While the scale is blurred, sharper errors would not help.
            wanted[: self.size], urgency[: self.size] = loose, high
            if beyond.any() and self.table.sharpen(wanted, urgency):
                continue
            wanted[: self.size] = beyond
            if not self.table.sharpen(wanted, urgency):
                return least, float(high.max())

    def _pointwise(self, given: Floats, rounding: Floats | int) -> Errors:
        """A true variance of exactly 0 has no relative error, and is left to `_against_prior`."""
        low, high = _gaps(given, self.true_variance, rounding)
        low, high = low / self.true_variance[1], _quotient(high, self.true_variance[0])
        positive = self.true_variance[1] > 0
        high = np.where((given == 0) & (rounding == 0), 1, high)
        return Errors(np.where(positive, low, 0), np.where(positive, high, 0))

    def _against_prior(self, given: Floats, rounding: Floats | int) -> Errors:
        low, high = _gaps(given, self.true_variance, rounding)
        # Where the prior variance is exactly 0, the largest one stands in for it.
        prior = self.prior_variance
        scales = np.where(prior[1] == 0, prior.max(axis=1, keepdims=True), prior)
        return Errors(_quotient(low, scales[1]), _quotient(high, scales[0]))

    def _of_means(self, given: Floats) -> Errors:
        errors = _scaled(self._mean_gaps(given), _magnitudes(self.true_mean))
        if given.any() or self.rounded_means:
            return errors
        return Errors(errors.low, np.minimum(errors.high, 1), errors.loose)

    def _of_means_and_deviations(self, given: Floats) -> Errors:
        sizes = np.maximum(_magnitudes(self.true_mean), self._deviation_scales())
        return _scaled(self._mean_gaps(given), sizes)

    def _of_deviations(self, given: Floats) -> Errors:
        truth = self.table.deviations()[:, : self.size]
        doubt = 2 * U * np.abs(given) + _ROOT_OF_TINY * self.rounded_spreads
        return _scaled(_gaps(given, truth, doubt), self._deviation_scales())

    def _deviation_scales(self) -> Floats:
        deviations = np.minimum(self.table.deviations()[:, : self.size], self.prior_deviation[1])
        scales: Floats = np.maximum(deviations, _LEAST_SCALE * self.prior_deviation)
        return scales


def _prior_scales(table: MomentTable, size: int) -> tuple[Floats, Floats]:
    """Low and high ends of each prior variance, and of its root. Exact values replace ends that are loose."""
    variances = np.array(table.prior_variance[:, :size])
    deviations = np.sqrt(variances) * [[1 - 4 * U], [1 + 4 * U]]
    for index in np.flatnonzero(~(variances[1] < 1.01 * variances[0])).tolist():
        value = table.prior.total_variance(index)
        variances[:, index] = below(value), above(value)
        # With q for the denominator, √value = √(value·q²·4⁶⁴)/(q·2⁶⁴), and that square is a whole number.
        root, unit = math.isqrt(value.numerator * value.denominator << 128), value.denominator << 64
        deviations[:, index] = below(Fraction(root, unit)), above(Fraction(root + (value > 0), unit))
    return variances, deviations


def _gaps(given: Floats, truth: Floats, rounding: Floats | int) -> tuple[Floats, Floats]:
    """Bounds on the absolute errors of values that are `given` to within `rounding`."""
    above_low, below_high = given - truth[0], truth[1] - given
    least = np.maximum(-np.minimum(above_low, below_high) * (1 - 2 * U) - rounding, 0)
    return least, np.maximum(above_low, below_high) + rounding


def _magnitudes(ends: Floats) -> Floats:
    return np.array([np.maximum(np.maximum(ends[0], -ends[1]), 0), np.maximum(-ends[0], ends[1])])


def _scaled(gaps: tuple[Floats, Floats], sizes: Floats) -> Errors:
    least, most = sizes.max(axis=1)
    return Errors(_quotient(gaps[0], most), _quotient(gaps[1], least), sizes[1] > 1.1 * least)


def _quotient(errors: Floats, scales: Floats | float) -> Floats:
    """No error is no relative error, even on a scale of 0."""
    return np.where(errors == 0, 0, errors / np.abs(scales))
