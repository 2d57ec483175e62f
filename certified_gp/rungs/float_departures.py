"""Comparing candidates far from all data, whose scores are equal in floats (proofs/float64.md, F15).

Such a score departs from the prior's by e^−s times a number of ordinary size, so logarithms can order them.
"""

import math

import numpy as np

from certified_gp.arithmetic.float_functions import EXP_ERROR, EXP_LIMIT, LOG_ERROR, decay, log
from certified_gp.arithmetic.float_rounding import SLACK, SMALL, SMALLEST_SCALE, U
from certified_gp.exact.arrays import Floats, Mask
from certified_gp.rungs.float_factor import FloatFactor, column_dots

# A candidate is far once its drop is at most this part of its prior variance.
FAR = 2.0**-24
_LARGEST_DEPTH_ERROR = 2.0**-4
_FLOOR = 2.0**-700  # covers underflow in the last few operations


def departures(
    factor: FloatFactor,
    depths: tuple[Floats, Floats],
    residuals: tuple[Floats, float] | None,
    level: float,
    coefficient: tuple[float, float],
) -> tuple[Floats, Floats, Floats]:
    """s, low and high, such that each candidate's score less the prior's is in e^−s · [low, high].

    `depths` is from `FloatKernel.depths`, and `level` is its k(x, x). `residuals` holds the
    computed W r, signed as in the score, and its size B; it is None if r is exactly zero. `coefficient`
    bounds b/(2√v₀), for the prior variance v₀. Only candidates whose drop is at most FAR · v₀ may be given.
    """
    table, errors = depths
    known = errors <= _LARGEST_DEPTH_ERROR
    nearest = np.maximum(table.min(axis=0), 0)
    # k e^s, whose largest entry is about `level`.
    columns = decay(np.fmin(np.maximum(table - nearest, 0), EXP_LIMIT)) * level
    scale = max(level / float(factor.scales.min()) * SLACK, SMALLEST_SCALE)
    image = factor.inverse @ columns
    size = (factor.row_sizes @ np.abs(image) + scale) * SLACK
    # How far the true k e^s is from `columns`, in the norm of C⁻¹.
    moved = (1.2 * errors + EXP_ERROR + 5 * U) * (scale * factor.length * 1.5)

    squares, spread = column_dots(image, image), factor.form_error * size * size
    drop_low = np.square(np.maximum(np.sqrt(np.maximum(squares - spread, 0)) * (1 - 4 * U) - moved, 0))
    drop_high = np.square(np.sqrt(squares + spread) + moved)
    # √v₀ − √(v₀ − drop) is drop/(2√v₀) times a factor from 1 to 1 + drop/v₀.
    loss_low = drop_low * (coefficient[0] * (1 - 16 * U))
    loss_high = drop_high * (coefficient[1] * (1 + 2 * FAR))
    if residuals is None:
        nearest, low, high = 2 * nearest, -loss_high, -loss_low
    else:
        whitened, whitened_size = residuals
        length = math.sqrt(whitened @ whitened + factor.form_error * whitened_size * whitened_size)
        shift = whitened @ image
        radius = (factor.form_error * whitened_size * size + moved * length) * SLACK
        fade = decay(np.fmin(nearest, EXP_LIMIT))
        low = shift - radius - loss_high * (fade * (1 + SMALL))
        high = shift + radius - loss_low * np.where(nearest < EXP_LIMIT, fade * (1 - 16 * U), 0)
    return nearest, np.where(known, low - _FLOOR, -np.inf), np.where(known, high + _FLOOR, np.inf)


def unbeaten(exponents: Floats, low: Floats, high: Floats) -> Mask:
    """False where e^−s · high is certainly less than some e^−s · low."""
    known = np.isfinite(exponents) & np.isfinite(low) & np.isfinite(high)
    gaining = known & (low > 0)
    if gaining.any():
        best = _logarithms(exponents[gaining], low[gaining], -1).max()
        beaten = known & (high <= 0)
        rivals = known & ~beaten
        beaten[rivals] = _logarithms(exponents[rivals], high[rivals], 1) < best
    else:
        losing = known & (low < 0)
        best = _logarithms(exponents[losing], -low[losing], 1).min(initial=np.inf)
        beaten = known & (high < 0)
        beaten[beaten] = _logarithms(exponents[beaten], -high[beaten], -1) > best
    return ~beaten


def _logarithms(exponents: Floats, values: Floats, direction: int) -> Floats:
    """An upper (`direction` 1) or lower (−1) bound on log(e^−s · value)."""
    logarithms = log(values)
    return logarithms - exponents + direction * (LOG_ERROR + 4 * U) * (np.abs(logarithms) + exponents + 1)
