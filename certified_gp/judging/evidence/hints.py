"""What all certificates are written with, as proofs/certificate-format.md describes it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from certified_gp.numbers.arithmetic.ball_factor import BallFactor
from certified_gp.numbers.arithmetic.balls import arb, current_precision
from certified_gp.numbers.arithmetic.float_pairs import Pair
from certified_gp.numbers.arithmetic.rationals import fmpq, fraction, whole
from certified_gp.numbers.exact.arrays import Indices

# Hints carry this many bits more than the proof needed, so that the checker's own rounding does not matter.
GUARD_BITS = 64
_LOW_BITS = 30


def as_certificate(problem: dict[str, Any], result: dict[str, Any], evidence: object) -> dict[str, Any]:
    kind = "certified-gp/certificate/1"
    return {"format": kind, "problem": problem, "result": result, "evidence": evidence}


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


def float_hints(factor: Pair, column_powers: Indices, bits: int) -> list[list[str]]:
    """A lower triangle with column j times 2^column_powers[j]. Each row is cut to `bits` bits, at most 80."""
    units = np.frexp(np.abs(factor.high).max(axis=1, keepdims=True))[1] - bits
    with np.errstate(under="ignore"):
        scaled = factor.scaled(np.ldexp(1.0, -units - _LOW_BITS))
        upper = np.rint(scaled.high)
        lower = np.rint(np.ldexp(scaled.high - upper + scaled.low, _LOW_BITS))
    parts = zip(upper.astype(np.int64), lower.astype(np.int64), units + column_powers, strict=True)
    return [
        [
            f"{(high << _LOW_BITS) + low:#x}p{power}"
            for high, low, power in zip(*(part[:end].tolist() for part in row), strict=True)
        ]
        for end, row in enumerate(parts, 1)
    ]
