"""Rounded values of a posterior that prove nothing: predictions to show, and stand-ins for awaited values."""

from collections.abc import Sequence
from decimal import Context
from fractions import Fraction
from statistics import fmean

import numpy as np

from certified_gp.gp.posterior import LONG_HISTORY, Pending, Posterior
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.base import Bounds, FloatRung
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.gp.state import enclose
from certified_gp.numbers.arithmetic.balls import ball, working_precision
from certified_gp.numbers.exact.arrays import Indices, Mask
from certified_gp.numbers.exact.scalars import brief, floor_log, nearest_float
from certified_gp.records import Observation
from certified_gp.search.problem.events import Prediction

_SHARP = Fraction(1, 10**6)  # of the prior's standard deviation or variance
_ALIKE = Fraction(95, 100)  # the prior correlation above which two picks tell much the same


def stand_in(
    posterior: Posterior,
    noise_variance: Fraction,
    trace: Sequence[Observation],
    batch: Sequence[int],
    minimize: bool,
) -> Fraction:
    """A cautious value for the last pick of `batch`, so that the next pick looks elsewhere.

    The posterior mean alone would leave the pick's neighbours as promising as before. So the value is half a
    standard deviation worse, and for a second pick at one spot it is no better than the mean of the trace.
    It is rounded in the unit of the largest residual, so that the unit of y plays no part.
    """
    prior, index, sign = posterior.prior, batch[-1], -1 if minimize else 1
    unit = max((abs(y - prior.mean(site)) for site, y in trace), default=0)
    if unit == 0:
        return prior.mean(index)
    [(mean, variance)] = approx_moments(posterior, [index])
    gain = sign * (mean - prior.mean(index)) / unit - _root((variance + noise_variance) / unit**2, 9) / 2
    if _is_crowded(prior, index, batch[:-1]):
        shares = [float(sign * (y - prior.mean(site)) / unit) for site, y in trace]
        gain = min(gain, Fraction(fmean(shares)))
    return prior.mean(index) + sign * unit * round(gain, 4)


def _is_crowded(prior: Prior, index: int, others: Sequence[int]) -> bool:
    if not others:
        return False
    with working_precision(64):
        return any(
            value > 0 and value * value > ball(_ALIKE**2 * prior.variance(index) * prior.variance(other))
            for other, value in zip(others, prior.ball_block([index], others)[0], strict=True)
        )


def prediction(posterior: Posterior, noise_variance: Fraction, index: int) -> Prediction:
    """The standard deviation has two digits, and the mean is rounded to the same place."""
    [(mean, variance)] = approx_moments(posterior, [index])
    variance += noise_variance
    if variance == 0:
        return Prediction(Fraction(brief(mean, 17)), variance)
    deviation = _root(variance, 2)
    place = Fraction(10) ** (floor_log(deviation, 10) - 1)
    return Prediction(round(mean / place) * place, deviation)


def _root(value: Fraction, digits: int) -> Fraction:
    return Fraction(Context(prec=digits).sqrt(Context(prec=digits + 7).divide(*value.as_integer_ratio())))


def approx_moments(posterior: Posterior, indices: Sequence[int]) -> list[tuple[Fraction, Fraction]]:
    """The mean and variance of each candidate, from the cheapest rung that gives about six digits."""
    if len(posterior.history.rows) >= LONG_HISTORY and posterior.cheapest_float_rung() is not None:
        return _in_doubles(posterior, indices)
    scales = [posterior.prior.total_variance(index) for index in indices]
    doubles = np.array([nearest_float(scale) for scale in scales])

    def blurred(bounds: Bounds) -> Mask:
        sharp: Mask = bounds.mean_high - bounds.mean_low <= float(_SHARP) * np.sqrt(doubles)
        sharp &= bounds.variance_high - bounds.variance_low <= float(_SHARP) * doubles
        return ~sharp

    for digits, too_wide in ((7, blurred), (40, None), (160, None)):
        means, variances, _ = enclose(posterior, np.array(indices), digits, too_wide)
        found = list(zip(means, variances, strict=True))
        if all(
            mean.width**2 <= _SHARP**2 * scale and variance.width <= _SHARP * scale
            for (mean, variance), scale in zip(found, scales, strict=True)
        ):
            break
    return [(mean.midpoint, variance.midpoint) for mean, variance in found]


def _in_doubles(posterior: Posterior, indices: Sequence[int]) -> list[tuple[Fraction, Fraction]]:
    """After a long history, anything finer than second-order bounds costs ten times as much as the pick."""
    found: list[Bounds] = []

    def in_floats(rung: FloatRung, pending: Indices) -> Pending:
        found.append(rung.bounds(pending))
        return pending if isinstance(rung, Float64Rung) else ()

    posterior.climb(indices, in_floats)
    ends = zip(*(map(Fraction, column.tolist()) for column in found[-1]), strict=True)
    return [((low + high) / 2, (least + most) / 2) for low, high, least, most in ends]
