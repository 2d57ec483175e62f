"""Rounded values of a posterior that prove nothing: predictions to show, and stand-ins for awaited values."""

from collections.abc import Sequence
from decimal import Context
from fractions import Fraction

import numpy as np

from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import Bounds, FloatRung
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.gp.state import enclose
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.scalars import brief, floor_log, nearest_float
from certified_gp.records import Observation
from certified_gp.search.problem.events import Prediction

_SHARP = Fraction(1, 10**6)  # of the prior's standard deviation or variance
_ONE_SPOT = 0.05  # the distance, in units of each column's range, within which two picks tell much the same


def stand_in(
    posterior: Posterior, trace: Sequence[Observation], index: int, crowded: bool, minimize: bool
) -> Fraction:
    """The posterior mean at a pick that waits, held down so that the next pick looks elsewhere.

    A value near the best would leave the pick's neighbours as promising as before. So it stays a tenth of the
    trace's range short of the best and, for a `crowded` pick, is no better than the trace's mean. It is
    rounded in the unit of the largest residual, so that the unit of y plays no part.
    """
    prior, sign = posterior.prior, -1 if minimize else 1
    unit = max((abs(y - prior.mean(site)) for site, y in trace), default=0)
    if unit == 0:
        return prior.mean(index)
    [(mean, _)] = approx_moments(posterior, [index])
    values = [sign * y for _, y in trace]
    best, origin = max(values), sign * prior.mean(index)
    gain = (min(sign * mean, best - (best - min(values)) / 10) - origin) / unit
    if crowded:
        # Rounded one by one, since an exact sum of many ratios could grow very long.
        gain = min(gain, sum(round((y - origin) / unit, 9) for y in values) / Fraction(len(values)))
    return prior.mean(index) + sign * unit * round(gain, 4)


def are_crowded(points: Floats, picks: Sequence[int]) -> list[bool]:
    """Whether each pick is at one spot with an earlier one."""
    scaled = in_unit_cube(points, picks)
    return [
        bool((squared_distances(scaled[:n], row) < round(_ONE_SPOT**2, 9)).any())
        for n, row in enumerate(scaled)
    ]


@np.errstate(all="ignore")
def in_unit_cube(points: Floats, rows: Sequence[int]) -> Floats:
    """Those rows, in the units in which each column runs from 0 to 1."""
    low = points.min(axis=0)
    scaled: Floats = np.nan_to_num((points[list(rows)] - low) / (points.max(axis=0) - low))
    return scaled


def squared_distances(points: Floats, point: Floats) -> Floats:
    """They are rounded, so that the ties of a grid are ties in any units."""
    distances: Floats = np.square(points - point).sum(axis=1).round(9)
    return distances


def prediction(posterior: Posterior, noise_variance: Fraction, index: int) -> Prediction:
    """The standard deviation has two digits, and the mean is rounded to the same place."""
    [(mean, variance)] = approx_moments(posterior, [index])
    variance += noise_variance
    if variance == 0:
        return Prediction(Fraction(brief(mean, 17)), variance)
    deviation = approx_root(variance, 2)
    place = Fraction(10) ** (floor_log(deviation, 10) - 1)
    return Prediction(round(mean / place) * place, deviation)


def approx_root(value: Fraction, digits: int) -> Fraction:
    return Fraction(Context(prec=digits).sqrt(Context(prec=digits + 7).divide(*value.as_integer_ratio())))


def approx_moments(posterior: Posterior, indices: Sequence[int]) -> list[tuple[Fraction, Fraction]]:
    """The mean and variance of each candidate, from the cheapest rung that gives about six digits."""
    if posterior.is_long and posterior.cheapest_float_rung() is not None:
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
