"""Elimination on a symmetric block, which ends in a proof of definiteness or a short witness against PSD."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, combinations

from certified_gp.gp.prior.prior import Prior
from certified_gp.numbers.arithmetic.ball_factor import BallFactor
from certified_gp.numbers.arithmetic.balls import (
    arb,
    arb_mat,
    ball,
    current_precision,
    dot,
    enclosure,
    working_precision,
)
from certified_gp.numbers.arithmetic.rational_factor import RationalFactor
from certified_gp.numbers.arithmetic.rationals import fmpq, fraction, rational_form, whole
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.records import Witness

_FEW = 16  # rows, up to which a person may check a witness by hand


def ball_factor(prior: Prior, indices: Sequence[int], shift: arb | None = None) -> BallFactor:
    """The factor of the longest leading block that is proved definite, at the current precision."""
    factor = BallFactor()
    for position, index in enumerate(indices):
        column = [prior.ball(other, index) for other in indices[: position + 1]]
        if not factor.append(column if shift is None else [*column[:-1], column[-1] + shift]):
            break
    return factor


def rational_factor(prior: Prior, indices: Sequence[int]) -> RationalFactor:
    factor = RationalFactor()
    for position, index in enumerate(indices):
        if not factor.append([prior.rational_entry(other, index) for other in indices[: position + 1]]):
            break
    return factor


def by_balls(prior: Prior, indices: Sequence[int], bits: int) -> Witness | bool:
    """True if the block is proved definite, a witness if it is refuted, and False if neither."""
    with working_precision(bits):
        factor = ball_factor(prior, indices)
        if factor.size == len(indices):
            return True
        if witness := _from_balls(prior, indices, factor.approx_direction):
            return witness
        # The pivot was too near 0 to tell. If A + ηI has a pivot ≤ 0 too, its direction has uᵀAu ≤ −η|u|².
        # The shift only proposes a vector, which is verified against A itself.
        failed = indices[factor.size]
        shift = sum(abs(prior.ball(failed, index)).upper() for index in indices) * arb(2) ** (-bits // 2)
        factor = ball_factor(prior, indices, shift.mid())
        return factor.size < len(indices) and (_from_balls(prior, indices, factor.approx_direction) or False)


def by_rationals(prior: Prior, indices: Sequence[int]) -> Witness | bool:
    """True, or a witness, for a rational block that is not singular."""
    factor = rational_factor(prior, indices)
    if factor.size == len(indices):
        return True
    direction = [*factor.direction, *[fmpq(0)] * (len(indices) - len(factor.direction))]
    if factor.last_pivot == 0:
        # uᵀAu = 0, and (Au)_k = c ≠ 0 for some k. Then (τu + e_k)ᵀA(τu + e_k) = 2τc + A_kk, which is below 0.
        images = (
            sum((prior.rational_entry(i, j) * u for j, u in zip(indices, direction, strict=True)), fmpq(0))
            for i in indices
        )
        k, c = next((k, c) for k, c in enumerate(images) if c != 0)
        tau = -(abs(prior.rational_entry(indices[k], indices[k])) + abs(c)) / c
        direction = [tau * u + int(position == k) for position, u in enumerate(direction)]
    with working_precision(64):
        witness = _shortened(prior, indices, [fraction(u) for u in direction], limits.NUMBER_DIGITS)
    if witness is None:
        raise LimitError(f"the matrix is not PSD, but a witness needs over {limits.NUMBER_DIGITS:,} digits")
    return witness


def quadratic_form(prior: Prior, witness: Witness) -> arb:
    """uᵀKu at the current precision. For a rational kernel only the exact total is rounded."""
    if prior.is_rational:
        return arb(rational_form(prior.rational_block(witness.indices), witness.vector))
    block = arb_mat([[prior.ball(i, j) for j in witness.indices] for i in witness.indices])
    vector = arb_mat([[ball(value)] for value in witness.vector])
    return dot(vector, block * vector)


def _from_balls(prior: Prior, indices: Sequence[int], direction: list[arb]) -> Witness | None:
    if not direction or not all(value.is_finite() for value in direction):
        return None
    largest = max(abs(value).upper() for value in direction)
    scaled = [enclosure((value / largest).mid()).low for value in direction]
    return _shortened(prior, indices, scaled, current_precision())


def _shortened(
    prior: Prior, indices: Sequence[int], direction: list[Fraction], most_digits: int
) -> Witness | None:
    """The simplest vector of whole numbers that `direction` suggests and that is proved to be a witness."""
    largest = max(map(abs, direction))

    def proved(weights: Sequence[int]) -> Witness | None:
        support = [position for position, value in enumerate(weights) if value]
        sign = 1 if weights[support[0]] > 0 else -1
        vector = whole([Fraction(sign * weights[position]) for position in support])
        witness = Witness(tuple(indices[position] for position in support), tuple(map(Fraction, vector)))
        return witness if quadratic_form(prior, witness) < 0 else None

    def rounded(scale: int) -> list[int]:
        return [round(value / largest * scale) for value in direction]

    if (longest := proved(rounded(10 ** min(most_digits, limits.NUMBER_DIGITS - 1)))) is None:
        return None
    simple = [*_sign_patterns(direction), *map(rounded, range(1, 10))] if len(direction) <= _FEW else []
    shorter = chain(simple, (rounded(10**2**power) for power in range(12)))
    return next(filter(None, map(proved, shorter)), longest)


def _sign_patterns(direction: list[Fraction]) -> Iterator[list[int]]:
    """Its signs at two positions with 0 elsewhere, and then at all."""
    signs = [(value > 0) - (value < 0) for value in direction]
    for pair in combinations([position for position, sign in enumerate(signs) if sign], 2):
        yield [sign * (position in pair) for position, sign in enumerate(signs)]
    yield signs
