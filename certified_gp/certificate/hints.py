"""The rows of a factor, written as proofs/certificate-format.md describes them."""

from collections.abc import Sequence

import numpy as np

from certified_gp.arithmetic.ball_factor import BallFactor
from certified_gp.arithmetic.balls import arb, current_precision
from certified_gp.arithmetic.rationals import fmpq, fraction, whole
from certified_gp.exact.arrays import Floats, Indices

# Hints carry this many bits more than the proof needed, so that the checker's own rounding does not matter.
GUARD_BITS = 64


def whole_hints(values: Sequence[fmpq]) -> list[str]:
    return [hex(value) for value in whole([fraction(value) for value in values])]


def ball_hints(factor: BallFactor, row: int) -> list[str]:
    # W_ij² A_jj is free of units. Entries below the precision are dropped, which bounds the exponents.
    negligible = arb(2) ** (-2 * current_precision())
    return [
        "0x0" if value * value * factor.diagonal(column) < negligible else dyadic_hint(value)
        for column, value in enumerate(factor.row(row))
    ]


def dyadic_hint(point: arb) -> str:
    mantissa, exponent = point.man_exp()
    return f"{int(mantissa):#x}p{exponent}"


def float_hints(factor: Floats, column_powers: Indices | int = 0, start: int = 0) -> list[list[str]]:
    """The rows from `start` on of a lower triangle of doubles, with column j times 2^column_powers[j]."""
    fractions, powers = np.frexp(factor[start:])
    wholes, powers = np.ldexp(fractions, 53).astype(np.int64), powers + (column_powers - 53)
    return [
        [
            f"{m:#x}p{e}" if m else "0x0"
            for m, e in zip(row[:end].tolist(), exponents[:end].tolist(), strict=True)
        ]
        for end, (row, exponents) in enumerate(zip(wholes, powers, strict=True), start + 1)
    ]
