"""Enclosures of the posterior's means, variances and covariances, to any number of digits."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import TypeAlias

import numpy as np

from certified_gp.gp.posterior import LONG_HISTORY, Pending, Posterior
from certified_gp.gp.rungs.base import Bounds, FineRung, FloatRung, Rung
from certified_gp.gp.rungs.pairs import PairBall, PairsRung
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, with_radius
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.enclosure import Enclosure, Enclosures
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.records import State

MeanAndVariance: TypeAlias = tuple[Enclosure, Enclosure]
_EXACT_PRIOR_SIZE = 1000
_FLOAT_DIGITS = 13  # the most that is asked of an interval between two doubles
_PAIR_DIGITS = 24


def check_digits(digits: int | None, points: int = 1) -> None:
    """Refuse a number of digits that is malformed, past the limit, or too much for so many points."""
    if digits is not None:
        if isinstance(digits, bool) or not isinstance(digits, int | np.integer) or digits < 1:
            raise InputError("digits must be a whole number, at least 1")
        limits.require_at_most(digits, limits.DIGITS, "digits")
        if digits > _FLOAT_DIGITS:
            # Each point then has two enclosures, whose ends are fractions.
            work = f"a state of {points:,} points with {digits:,} digits"
            require_memory(points * (1000 + 4 * int(digits)), work, f"ask for at most {_FLOAT_DIGITS} digits")


def state(posterior: Posterior, digits: int | None = None) -> tuple[State, Rung | None]:
    """The state of all points, and the highest rung that it needed.

    Each enclosure is at most 10^-digits of its value wide or, if it contains 0, at most 10^-2·digits of the
    prior variance (for a mean, of its root). Without `digits` it is as wide as the cheapest proof leaves it.
    """
    check_digits(digits, posterior.size)
    indices = np.arange(posterior.size)
    mean, variance, rung = enclose(posterior, indices, digits, lambda bounds: _too_wide(bounds, digits))
    return State(posterior.t, mean, variance, digits), rung


def moments(posterior: Posterior, indices: Sequence[int], digits: int | None) -> dict[int, MeanAndVariance]:
    """The mean and variance of a few points, from above the float rungs."""
    mean, variance, _ = enclose(posterior, np.asarray(indices, dtype=np.intp), digits, None)
    return dict(zip(indices, zip(mean, variance, strict=True), strict=True))


def enclose(
    posterior: Posterior, indices: Indices, digits: int | None, too_wide: Callable[[Bounds], Mask] | None
) -> tuple[Enclosures, Enclosures, Rung | None]:
    """The means and variances of `indices`, and the highest rung that they needed.

    `too_wide` says which bounds in doubles will not do, and None that none will. Those get `digits` digits.
    """
    prior, ends = posterior.prior, np.zeros((4, len(indices)))
    if posterior.t == 0 and (too_wide is None or len(indices) <= _EXACT_PRIOR_SIZE):
        known = np.ones(len(indices), dtype=bool)
    else:
        known = np.isin(indices, [index for site in posterior.noiseless for index in prior.equal_sites(site)])
    found: dict[int, MeanAndVariance] = {}

    def in_floats(rung: FloatRung, positions: Indices) -> Pending:
        if digits is not None and digits > _FLOAT_DIGITS:
            return in_pairs(rung, positions, digits) if isinstance(rung, PairsRung) else positions
        if too_wide is None:
            return positions
        everyone = len(positions) == prior.size and (indices == np.arange(prior.size)).all()
        ends[:, slice(None) if everyone else positions] = rung.bounds(
            None if everyone else indices[positions]
        )
        return positions[too_wide(Bounds(*ends))[positions]]

    def in_pairs(rung: PairsRung, positions: Indices, digits: int) -> Pending:
        means, variances = rung.unrounded(indices[positions])
        sharp = _pairs_suffice(means, digits) & _pairs_suffice(variances, digits)
        both = zip(_pair_enclosures(means, sharp), _pair_enclosures(variances, sharp), strict=True)
        found.update(zip(positions[sharp].tolist(), both, strict=True))
        return positions[~sharp]

    def finely(rung: FineRung, positions: list[int]) -> Pending:
        sites = list(dict.fromkeys(map(prior.site, indices[positions].tolist())))
        by_site = {} if rung.bits is None else dict(zip(sites, rung.each_departure(sites), strict=True))
        for position in positions:
            index = int(indices[position])
            mean, variance = _mean_and_variance(posterior, rung, index, by_site)
            scale = prior.variance(index)
            sharp = with_digits(mean, digits, scale), with_digits(variance, digits, scale * scale)
            if sharp[0] is not None and sharp[1] is not None:
                found[position] = sharp[0], sharp[1]
        return [position for position in positions if position not in found]

    for position in np.flatnonzero(known).tolist():
        found[position] = _mean_and_variance(posterior, None, int(indices[position]), {})
    uses_floats = too_wide is not None or (digits or 0) > _FLOAT_DIGITS
    rung = climb_for_digits(
        posterior, np.flatnonzero(~known), in_floats if uses_floats else None, finely, digits
    )
    mean, variance = (
        Enclosures(ends[2 * part], ends[2 * part + 1], {place: both[part] for place, both in found.items()})
        for part in (0, 1)
    )
    return mean, variance, rung


def covariances(
    posterior: Posterior, rows: Sequence[int], columns: Sequence[int], digits: int
) -> list[list[Enclosure]]:
    """Posterior covariances of the latent function. Around 0, widths are relative to the prior deviations."""
    check_digits(digits)
    prior, width = posterior.prior, len(columns)
    row_sites, column_sites = ([prior.site(index) for index in indices] for indices in (rows, columns))
    found: dict[int, Enclosure] = {}

    def in_floats(rung: FloatRung, positions: Indices) -> Pending:
        if not isinstance(rung, PairsRung):
            return positions
        values, wanted = (
            rung.covariances(np.array(rows), np.array(columns)),
            np.zeros(len(rows) * width, bool),
        )
        wanted[positions] = True
        sharp = _pairs_suffice(values, digits) & wanted.reshape(len(rows), width)
        found.update(zip(np.flatnonzero(sharp).tolist(), _pair_enclosures(values, sharp), strict=True))
        return np.flatnonzero(wanted & ~sharp.ravel())

    def finely(rung: FineRung, positions: list[int]) -> Pending:
        @cache
        def sharp(first: int, second: int) -> Enclosure | None:
            scale = prior.variance(first) * prior.variance(second)
            return with_digits(rung.covariance(first, second), digits, scale)

        for position in positions:
            sites = sorted([row_sites[position // width], column_sites[position % width]])
            if (value := sharp(*sites)) is not None:
                found[position] = value
        return [position for position in positions if position not in found]

    # The covariance with a site that was observed without noise is exactly 0.
    are_free = [
        np.array([site not in posterior.noiseless for site in sites], bool)
        for sites in (row_sites, column_sites)
    ]
    pending, zero = np.flatnonzero(np.outer(*are_free)), Enclosure.point(Fraction(0))
    climb_for_digits(posterior, pending, in_floats, finely, digits, len({*rows, *columns}))
    table = [[found.get(row * width + j, zero) for j in range(width)] for row in range(len(rows))]
    if row_sites == column_sites:
        return [[table[max(i, j)][min(i, j)] for j in range(width)] for i in range(width)]
    return table


def climb_for_digits(
    posterior: Posterior,
    pending: Pending,
    in_floats: Callable[[FloatRung, Indices], Pending] | None,
    finely: Callable[[FineRung, list[int]], Pending],
    digits: int | None,
    sites: int | None = None,
) -> Rung | None:
    """Climb until nothing is pending. Digits decide no claim, so the problem's budget does not bind them."""
    budget = (
        None if digits is None else 16 * digits + 1024 if posterior.prior.is_rational else limits.PRECISION
    )
    floats = in_floats if (digits or 0) <= _PAIR_DIGITS else None
    left, rung = posterior.climb(
        pending,
        floats,
        finely,
        sites=sites,
        always_pairs=len(posterior.history.rows) >= LONG_HISTORY,
        budget=budget,
        start=(digits or 0) * 10 // 3,
    )
    if len(left):
        raise LimitError(
            f"{limits.PRECISION:,} bits do not give the digits that were asked for; ask for fewer"
        )
    return rung


def with_digits(found: Enclosure, digits: int | None, squared_scale: Fraction) -> Enclosure | None:
    """`found` if it has the digits, with half of the allowed width left for printing."""
    if digits is None:
        return found
    if found.magnitude.numerator and _too_small_to_print(found.magnitude, digits):
        found = Enclosure(min(found.low, Fraction(0)), max(found.high, Fraction(0)))
    if found.low <= 0 <= found.high:
        return found if (2 * found.width * 100**digits) ** 2 <= squared_scale else None
    return found if 2 * found.width * 10**digits <= min(abs(found.low), abs(found.high)) else None


def _mean_and_variance(
    posterior: Posterior, rung: FineRung | None, index: int, by_site: dict[int, tuple[arb, arb]]
) -> MeanAndVariance:
    if (known := posterior.exact_moments(index, rung)) is not None:
        return Enclosure.point(known[0]), Enclosure.point(known[1])
    prior, site = posterior.prior, posterior.prior.site(index)
    shift, drop = by_site[site]
    mean, latent = _moved(prior.mean(index), shift), _moved(prior.variance(index), -drop)
    # Lemma P1 puts the variance in [0, k(x, x)]. An enclosure that missed that interval would raise here.
    added = prior.added_variance(index)
    return mean, Enclosure(
        max(latent.low, Fraction(0)) + added, min(latent.high, prior.variance(index)) + added
    )


def _moved(start: Fraction, change: arb) -> Enclosure:
    if change.is_zero():
        return Enclosure.point(start)
    value = ball(start) + change
    # Twice the radius, so that a checker's narrower enclosure of the same value fits inside.
    return enclosure(with_radius(value, value.rad()))


def _too_small_to_print(magnitude: Fraction, digits: int) -> bool:
    bits_below_one = magnitude.denominator.bit_length() - magnitude.numerator.bit_length()
    return bits_below_one * 0.30103 > limits.OUTPUT_EXPONENT - digits - 20


def _too_wide(bounds: Bounds, digits: int | None) -> Mask:
    if digits is None:
        return np.zeros(len(bounds.mean_low), dtype=bool)
    return ~(_floats_suffice(*bounds[:2], digits) & _floats_suffice(*bounds[2:], digits))


def _pairs_suffice(values: PairBall, digits: int) -> Mask:
    # Twice the width must be within the digits. The factor 5 also covers the rounding of this test.
    with np.errstate(over="ignore"):
        suffice: Mask = values.radius * (5 * float(10**digits)) <= np.abs(values.middle.high)
    return suffice


def _pair_enclosures(values: PairBall, chosen: Mask) -> Iterator[Enclosure]:
    parts = (part[chosen].tolist() for part in (values.middle.high, values.middle.low, values.radius))
    for doubles in zip(*parts, strict=True):
        # The denominators are powers of two, so the largest is a multiple of the others.
        ratios = [value.as_integer_ratio() for value in doubles]
        common = max(bottom for _, bottom in ratios)
        high, low, radius = (top * (common // bottom) for top, bottom in ratios)
        yield Enclosure(Fraction(high + low - radius, common), Fraction(high + low + radius, common))


def _floats_suffice(low: Floats, high: Floats, digits: int) -> Mask:
    # The factor 4 covers the rounding of this test and the step to the next double when printing.
    least = np.minimum(np.abs(low), np.abs(high))
    with np.errstate(over="ignore"):
        suffice: Mask = (least > 1e-290) & ((high - low) * (4 * float(10**digits)) <= least)
    return suffice
