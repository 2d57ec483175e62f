"""Rounded values of a posterior that prove nothing: predictions to show, and stand-ins for awaited values."""

from collections.abc import Sequence
from decimal import Context
from fractions import Fraction

import numpy as np

from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import enclose
from certified_gp.numbers.exact.scalars import brief, floor_log
from certified_gp.records import Observation
from certified_gp.search.problem.events import Prediction

_SHARP = Fraction(1, 10**6)  # of the prior's standard deviation or variance


def stand_in(posterior: Posterior, trace: Sequence[Observation], index: int) -> Fraction:
    """The posterior mean, rounded in the unit of the largest residual so that the unit of y plays no part."""
    prior = posterior.prior
    unit = max((abs(y - prior.mean(site)) for site, y in trace), default=0)
    if unit == 0:
        return prior.mean(index)
    shift = _moments(posterior, index)[0] - prior.mean(index)
    return prior.mean(index) + unit * round(shift / unit, 4)


def prediction(posterior: Posterior, noise_variance: Fraction, index: int) -> Prediction:
    """The standard deviation has two digits, and the mean is rounded to the same place."""
    mean, variance = _moments(posterior, index)
    variance += noise_variance
    if variance == 0:
        return Prediction(Fraction(brief(mean, 17)), variance)
    deviation = Fraction(Context(prec=2).sqrt(Context(prec=9).divide(*variance.as_integer_ratio())))
    place = Fraction(10) ** (floor_log(deviation, 10) - 1)
    return Prediction(round(mean / place) * place, deviation)


def _moments(posterior: Posterior, index: int) -> tuple[Fraction, Fraction]:
    scale = posterior.prior.total_variance(index)
    for digits in (None, 10, 40, 160):
        [mean], [variance], _ = enclose(
            posterior, np.array([index]), digits, None if digits else lambda _: np.zeros(1, dtype=bool)
        )
        if mean.width**2 <= _SHARP**2 * scale and variance.width <= _SHARP * scale:
            break
    return mean.midpoint, variance.midpoint
