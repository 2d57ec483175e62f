"""Enclosures of the posterior's means and variances, to any number of digits."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import TypeAlias

import numpy as np

from certified_gp.gp.digits import FLOAT_DIGITS, climb_for_digits, floats_suffice, pairs_suffice, with_digits
from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import Bounds, FineRung, FloatRung, Rung
from certified_gp.gp.rungs.pairs import PairsRung
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, with_radius
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import Indices, Mask
from certified_gp.numbers.exact.enclosure import Enclosure, Enclosures, LazyEnclosures
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.records import State

MeanAndVariance: TypeAlias = tuple[Enclosure, Enclosure]
_EXACT_PRIOR_SIZE = 1000


def check_digits(digits: int | None, points: int = 1) -> None:
    """Refuse a number of digits that is malformed, past the limit, or too much for so many points."""
    if digits is not None:
        if isinstance(digits, bool) or not isinstance(digits, int | np.integer) or digits < 1:
            raise InputError("digits must be a whole number, at least 1")
        limits.require_at_most(digits, limits.DIGITS, "digits")
        if digits > FLOAT_DIGITS:
            # Each point then has two enclosures, whose ends are fractions.
            work = f"a state of {points:,} points with {digits:,} digits"
            require_memory(points * (1000 + 4 * int(digits)), work, f"ask for at most {FLOAT_DIGITS} digits")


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
        known = np.isin(indices, posterior.noiseless_points())
    found: dict[int, MeanAndVariance] = {}
    needs_pairs = (digits or 0) > FLOAT_DIGITS
    paired = PairBalls.of_parts(*np.zeros((3, 2, len(indices) if needs_pairs else 0)))  # means, and variances

    def in_floats(rung: FloatRung, positions: Indices) -> Pending:
        if digits and needs_pairs:
            return in_pairs(rung, positions, digits) if isinstance(rung, PairsRung) else positions
        if too_wide is None:
            return positions
        everyone = len(positions) == prior.size and (indices == np.arange(prior.size)).all()
        ends[:, slice(None) if everyone else positions] = rung.bounds(
            None if everyone else indices[positions]
        )
        return positions[too_wide(Bounds(*ends))[positions]]

    def in_pairs(rung: PairsRung, positions: Indices, digits: int) -> Pending:
        paired[0, positions], paired[1, positions] = rung.unrounded(indices[positions])
        return positions[~pairs_suffice(paired[:, positions], digits).all(axis=0)]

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
    floats = in_floats if too_wide is not None or needs_pairs else None
    rung = climb_for_digits(posterior, np.flatnonzero(~known), floats, finely, digits)
    parts = ({place: both[part] for place, both in found.items()} for part in (0, 1))
    if paired.radius.any():
        mean, variance = map(_from_pairs, paired, parts)
    else:
        mean, variance = map(Enclosures, ends[::2], ends[1::2], parts)
    return mean, variance, rung


def _from_pairs(values: PairBalls, finer: dict[int, Enclosure]) -> Enclosures:
    """Exact numbers are slow to make, so those from pairs wait until they are read."""
    middles, unused = values.centre.high.copy(), np.zeros(len(values.radius))
    middles[list(finer)] = Enclosures.of(list(finer.values())).midpoints()
    everyone = np.ones(len(middles), dtype=bool)
    return Enclosures(unused, unused, LazyEnclosures(everyone, partial(_entry, values, finer)), middles)


def _entry(values: PairBalls, finer: dict[int, Enclosure], position: int) -> Enclosure:
    return finer[position] if position in finer else values.enclosure(position)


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


def _too_wide(bounds: Bounds, digits: int | None) -> Mask:
    if digits is None:
        return np.zeros(len(bounds.mean_low), dtype=bool)
    return ~(floats_suffice(*bounds[:2], digits) & floats_suffice(*bounds[2:], digits))
