"""The rising functions from which a draw's term is made, in doubles (proofs/sampled.md, lemmas M4 and M11).

Each is only evaluated, with a small relative error. The caller gives it a bound as its argument, and pays for
all the roundings at the end. A `side` of 0 asks for a plain guess.
"""

import math
from typing import NamedTuple

import numpy as np

from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, decay, log, log1p
from certified_gp.numbers.arithmetic.float_rounding import U, outward
from certified_gp.numbers.exact.arrays import Floats

EXCESS = 0.8  # in units of τ, more than P ever exceeds the hinge
_BEND = 64.0  # past this, log(1 + e^−|t|) is less than one rounding of the fat tail
_DEEPEST = 680.0  # e^−680 is about 2^−981
_BAND = 25.0  # in units of τ_max. Outside it, a smooth minimum is within 0.003·τ_max of the hard one.
_THIRD = math.sqrt(1 / 3)


class Terms(NamedTuple):
    """Each is `size` · e^`exponent`, so that a thin tail does not underflow. None stands for 0."""

    size: Floats
    exponent: Floats | None = None

    def times(self, other: "Terms") -> "Terms":
        exponents = [each for each in (self.exponent, other.exponent) if each is not None]
        return Terms(self.size * other.size, sum(exponents[1:], exponents[0]) if exponents else None)

    def exponents(self) -> Floats:
        return np.broadcast_to(0.0 if self.exponent is None else self.exponent, self.size.shape)

    def levelled(self) -> tuple[Floats, Floats]:
        """The terms over e^top, and top, which is the largest exponent for each index of the first axis."""
        if self.exponent is None:
            return self.size, np.zeros(len(self.size))
        top = self.exponent.max(axis=(1, 2, 3), keepdims=True)
        factors = decay(np.minimum(top - self.exponent, _DEEPEST) / 8)
        for _ in range(3):
            factors *= factors
        return self.size * factors, top.ravel()


def positive_part(gains: Floats, tau: float, fat: bool, floor: float) -> Terms:
    """P: a hinge, a softplus, or a softplus with a fat tail."""
    if not tau:
        return Terms(np.maximum(gains, floor))
    t = gains / tau
    if not fat:
        small = decay(np.minimum(np.abs(t), EXP_LIMIT))
        bend = log1p(small)
        return Terms(tau * np.where(t < 0, bend / small, t + bend), np.minimum(t, 0))
    t *= t
    near = np.flatnonzero(t < _BEND * _BEND)
    t += 1
    values = np.divide(tau / 10, t, out=t)
    values += np.maximum(gains, 0)
    if len(near):
        values.flat[near] += tau * log1p(decay(np.abs(gains.flat[near]) / tau))
    return Terms(values)


def chance(margins: Floats, eta: float, fat: bool) -> Terms:
    """G: the fatmoid or the logistic function."""
    t = margins / eta
    if not fat:
        return Terms(1 / (1 + decay(np.minimum(np.abs(t), EXP_LIMIT))), np.minimum(t, 0))
    tail = np.abs(t, out=t)
    tail += _THIRD
    tail *= tail
    tail += 1
    np.divide(2 / 3, tail, out=tail)
    return Terms(np.where(margins < 0, tail, 1 - tail))


def capped(sides: Terms, lengths: Floats, tau: float, fat: bool, side: int, rough: bool) -> Terms:
    """The smooth minimum with `lengths`. If `rough`, it is smoothed only where the two are close."""
    values = sides.size
    if sides.exponent is not None:
        values = values * decay(np.minimum(-sides.exponent, EXP_LIMIT))
    least = np.minimum(values, lengths)
    if tau and (side or not rough):
        ratios = least / np.maximum(values, lengths)
        close = np.flatnonzero(ratios > max((1 - _BAND * tau) * rough, 2.0**-1000))
        gaps = -log(ratios.flat[close]) / tau
        # The others lose at most this much, since K(d) < 2/d² and e^−y ≥ 1 − y.
        loss = tau * (2 / 24**2 if rough else 2 * (tau / 500) ** 2)
        smoothed = least.flat[close] * decay(tau * log1p(_weight(gaps, fat)))
        if side < 0:
            least *= 1 - loss
        least.flat[close] = smoothed
    return Terms(least) if sides.exponent is None else Terms(sides.size * (least / values), sides.exponent)


def smooth_maximum(terms: Terms, tau: float, fat: bool, side: int) -> Terms:
    """Over the second axis."""
    is_zero = terms.size <= 0
    logarithms = outward(log(np.where(is_zero, 1, terms.size)) + terms.exponents(), side)
    logarithms[is_zero] = -math.inf
    top = logarithms.max(axis=1, keepdims=True)
    gaps = np.where(is_zero, math.inf, (top - logarithms) / tau)
    total = np.maximum(_weight(gaps, fat).sum(axis=1, keepdims=True), 1)
    is_live = top > -math.inf
    exponent = outward(np.where(is_live, top, -(2.0**900)) + tau * log(total), side)
    return Terms(is_live.astype(np.float64), exponent)


def _weight(gaps: Floats, fat: bool) -> Floats:
    """K."""
    return 2 / (2 + gaps * (2 + gaps)) if fat else decay(np.minimum(gaps, EXP_LIMIT))


def moved(terms: Terms, roundings: int, side: int) -> Terms:
    """Exponents that are never positive, moved past so many roundings."""
    if terms.exponent is None:
        return terms
    return Terms(terms.size, terms.exponent * (1 - side * 2 * (roundings + 2) * U))
