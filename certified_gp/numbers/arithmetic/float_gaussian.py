"""Bounds in doubles on the logarithms of the Gaussian tail and of the expected improvement.

They are built from + − × ÷ alone, and proved in proofs/improvement.md. With the standard normal density φ and
distribution Φ, h(u) = φ(u) + uΦ(u). For x ≥ 0, Φ(−x) = φ(x) J₀(x) and h(−x) = φ(x) J₁(x), where
J_n(x) = ∫₀^∞ tⁿ exp(−xt − t²/2) dt. So nothing underflows and nothing cancels, however large x is.

Throughout, `side` is 1 for an upper bound and −1 for a lower one.
"""

from functools import cache

import numpy as np

from certified_gp.numbers.arithmetic.balls import arb, working_precision
from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, decay, log
from certified_gp.numbers.arithmetic.float_rounding import UNDERFLOW, U, outward
from certified_gp.numbers.exact.arrays import Floats

TAIL_ERROR = 128 * U  # times 1 + |logarithm|
LARGEST_ARGUMENT = 2.0**200
NODES_PER_UNIT, LAST_NODE, TERMS, DEPTH = 8, 16, 14, 12
DENSITY_AT_ZERO = 0.3989422804014327
_LOG_TWO = 0.6931471805599453


def log_cdf(u: Floats, side: int) -> Floats:
    """A bound on log Φ(u), for any doubles u. Where u is NaN it is infinite (lemma H3)."""
    inside = np.clip(np.nan_to_num(u, nan=side * np.inf), -LARGEST_ARGUMENT, LARGEST_ARGUMENT)
    bound = _log_tail(0, inside, side)
    return np.minimum(bound, 0) if side > 0 else np.where(u >= -LARGEST_ARGUMENT, bound, -np.inf)


@np.errstate(all="ignore")
def log_interval(a: Floats, b: Floats, side: int) -> Floats:
    """A bound on log(Φ(a) + Φ(b) − 1), given bounds from the same side on a and b (lemma H10)."""
    inner, outer = log_cdf(np.minimum(a, b), side), log_cdf(-np.maximum(a, b), -side)
    # The probability is e^inner · (1 − e^−depth).
    depth = np.clip(np.nan_to_num(outward(inner - outer, side), nan=EXP_LIMIT * (side > 0)), 0, EXP_LIMIT)
    part = 1 - decay(depth) + side * 8 * U
    bound = outward(inner + _beyond(log(np.maximum(part, U)), side), side)
    return np.minimum(bound, 0) if side > 0 else np.where(part > U, bound, -np.inf)


def log_h(u: Floats, side: int) -> Floats:
    """A bound on log h(u), for |u| ≤ LARGEST_ARGUMENT (lemma H3)."""
    return _log_tail(1, u, side)


@np.errstate(all="ignore")
def log_improvement(gain: Floats, deviation: Floats, side: int) -> Floats:
    """A bound on log(s · h(g/s)) for any doubles g and s ≥ 0. At s = 0 that is log max(g, 0) (lemma H4)."""
    known = np.isfinite(gain) & np.isfinite(deviation)
    least = np.abs(gain) * (4 / LARGEST_ARGUMENT) + UNDERFLOW
    scale, g = np.where(known, np.maximum(deviation, least), 1), np.where(known, gain, 0)
    logarithm = log(scale)
    bound = outward(_beyond(logarithm, side) + log_h(outward(g / scale, side), side), side)
    if side < 0 and (flat := known & (deviation < least)).any():
        # Raising s would raise the improvement, so here the lower bound takes s = 0.
        gaining = flat & (gain > 0)
        bound[flat] = -np.inf
        bound[gaining] = _beyond(log(gain[gaining]), side)
    return np.where(known, bound, side * np.inf)


@np.errstate(all="ignore")
def rough_log_improvement(gain: Floats, deviation: Floats) -> Floats:
    """An upper bound like that of `log_improvement`, several times cheaper and about 1 higher at most.

    It is for finite doubles below 2¹⁰⁰⁰ (lemma H5).
    """
    deviation = np.abs(deviation)  # −0 would turn the quotient round, and its bits are negative
    squared = np.minimum(gain, 0)
    total = gain - squared
    squared /= deviation
    np.fmin(squared, 0, out=squared)  # 0/0 becomes 0, since a certain gain has no tail
    squared *= squared
    np.fmin(squared, LARGEST_ARGUMENT, out=squared)
    total += 0.4 * deviation / (1 + squared)
    # The bits of a positive double, read as an integer, are nearly its logarithm.
    logarithm: Floats = np.multiply(total.view(np.int64), _LOG_TWO * 2.0**-52, dtype=np.float64)
    logarithm -= (1023 - 0.087) * _LOG_TWO
    squared *= 0.5 - 2.0**-40
    logarithm -= squared
    return logarithm


def _beyond(logarithm: Floats, side: int) -> Floats:
    bound: Floats = logarithm + (side * TAIL_ERROR) * (np.abs(logarithm) + 1)
    return bound


@np.errstate(under="ignore")
def _log_tail(order: int, u: Floats, side: int) -> Floats:
    """log Φ(u) for order 0, and log h(u) for order 1."""
    half_square, positive = u * u * 0.5, u > 0
    value = moment(order, np.abs(u)) * DENSITY_AT_ZERO
    if positive.any():
        # Φ(u) = 1 − Φ(−u) and h(u) = u + h(−u).
        mirrored = value * decay(np.minimum(half_square, EXP_LIMIT))
        value = np.where(positive, u + mirrored if order else 1 - mirrored, value)
        half_square[positive] = 0
    return _beyond(log(value) - half_square, side)


def moment(order: int, x: Floats) -> Floats:
    """J₀(x) or J₁(x) for 0 ≤ x ≤ LARGEST_ARGUMENT, to a relative error of 32u (lemma H2)."""
    near = np.minimum(x, LAST_NODE)
    node = np.ceil(near * NODES_PER_UNIT)
    step, columns = node / NODES_PER_UNIT - near, node.astype(np.intp)
    table = _taylor_coefficients()[order]
    total: Floats = table[-1].take(columns)
    for row in table[-2::-1]:
        total *= step
        total += row.take(columns)
    if (far := x > LAST_NODE).any():
        large, ratio = x[far], np.zeros(1)
        for n in range(DEPTH, 0, -1):
            ratio = n / (large + ratio)  # J_n/J_(n−1)
        total[far] = (ratio if order else 1) / (large + ratio)
    return total


@cache
def _taylor_coefficients() -> Floats:
    """J_(order + j)(x)/j!, indexed by order, j and node, each within 1.01u of itself."""
    table = np.empty((2, TERMS, NODES_PER_UNIT * LAST_NODE + 1))
    with working_precision(256):
        for node in range(table.shape[2]):
            x = arb(node) / NODES_PER_UNIT
            first = (arb.pi() / 2).sqrt() * (x * x / 2).exp() * (x / arb(2).sqrt()).erfc()
            moments = [first, 1 - x * first]
            for n in range(1, TERMS):
                moments.append(n * moments[n - 1] - x * moments[n])
            if min(value.rel_accuracy_bits() for value in moments) < 70:
                raise ArithmeticError("the table of Gaussian moments is not proved accurate")
            for order in (0, 1):
                table[order, :, node] = [float(moments[order + j] / arb.fac_ui(j)) for j in range(TERMS)]
    return table
