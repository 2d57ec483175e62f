"""Moments of points far from all data, which equal the prior's in doubles (proofs/float64-posterior.md, F15).

They depart from the prior's by e^−s times a number of ordinary size, so s and that number are kept apart.
"""

import math

import numpy as np

from certified_gp.gp.rungs.float_factor import FloatFactor, column_dots
from certified_gp.numbers.arithmetic.float_functions import EXP_ERROR, EXP_LIMIT, decay
from certified_gp.numbers.arithmetic.float_rounding import SLACK, SMALL, SMALLEST_SCALE, U
from certified_gp.numbers.exact.arrays import Floats

# A candidate is far once its drop is at most this part of its prior variance.
FAR = 2.0**-24
_LARGEST_DEPTH_ERROR = 2.0**-4
_FLOOR = 2.0**-700  # covers underflow in the last few operations


def departures(
    factor: FloatFactor,
    depths: tuple[Floats, Floats],
    residuals: tuple[Floats, float] | None,
    level: float,
    deviation: float,
    out: Floats,
) -> None:
    """Fill five rows: s, then the low and high shift, then the low and high loss, as multiples of e^−s.

    The loss is √v₀ − √v for the prior variance v₀, whose root `deviation` was rounded at most twice.
    `depths` is from `FloatKernel.depths`, and `level` is its k(x, x). `residuals` holds the computed W r and
    its size; it is None if r is exactly zero. Only points whose drop is at most FAR · v₀ may be given.
    """
    table, errors = depths
    known = errors <= _LARGEST_DEPTH_ERROR
    nearest = np.maximum(table.min(axis=0), 0)
    # k e^s, whose largest entry is about `level`.
    further = table - nearest
    columns = decay(np.fmin(np.maximum(further, 0, out=further), EXP_LIMIT, out=further))
    columns *= level
    scale = max(level / float(factor.scales.min()) * SLACK, SMALLEST_SCALE)
    image = factor.inverse @ columns
    size = (factor.row_sizes @ np.abs(image, out=columns) + scale) * SLACK
    # How far the true k e^s is from `columns`, in the norm of C⁻¹.
    moved = (1.2 * errors + EXP_ERROR + 5 * U) * (scale * factor.length * 1.5)

    squares, spread = column_dots(image, image), factor.form_error * size * size
    drop_low = np.square(np.maximum(np.sqrt(np.maximum(squares - spread, 0)) * (1 - 4 * U) - moved, 0))
    drop_high = np.square(np.sqrt(squares + spread) + moved)
    # √v₀ − √(v₀ − drop) is drop/(2√v₀) times a factor from 1 to 1 + drop/v₀.
    loss_low = drop_low * ((1 - 24 * U) / (2 * deviation))
    loss_high = drop_high * ((1 + 2 * FAR) / (2 * deviation))
    if residuals is None:
        nearest, shift, radius = 2 * nearest, np.zeros(len(nearest)), np.zeros(len(nearest))
    else:
        whitened, whitened_size = residuals
        length = math.sqrt(whitened @ whitened + factor.form_error * whitened_size * whitened_size)
        shift = whitened @ image
        radius = (factor.form_error * whitened_size * size + moved * length) * SLACK
        fade = decay(np.fmin(nearest, EXP_LIMIT))
        loss_high *= fade * (1 + SMALL)
        loss_low *= fade * (1 - 16 * U)
        loss_low *= nearest < EXP_LIMIT
    out[0] = nearest
    np.subtract(shift, radius, out=out[1])
    np.add(shift, radius, out=out[2])
    np.subtract(loss_low, _FLOOR, out=out[3])
    np.add(loss_high, _FLOOR, out=out[4])
    if not known.all():
        out[:, ~known] = np.nan
