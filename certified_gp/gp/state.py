"""Enclosures of the posterior's means, variances and covariances, to any number of digits."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from certified_gp.arithmetic.balls import arb, ball, enclosure, with_radius, working_precision
from certified_gp.exact import limits
from certified_gp.exact.arrays import Floats, Mask
from certified_gp.exact.enclosure import Enclosure, Enclosures
from certified_gp.exact.errors import InputError, UndecidedError
from certified_gp.gp.posterior import Level, Posterior
from certified_gp.outcomes.records import State
from certified_gp.rungs.ball import BallLevel

Pair = tuple[Enclosure, Enclosure]
_EXACT_PRIOR_SIZE = 1000
_FLOAT_DIGITS = 13  # the most that is asked of an interval between two doubles


def check_digits(digits: int | None) -> None:
    if digits is not None:
        if isinstance(digits, bool) or not isinstance(digits, int | np.integer) or digits < 1:
            raise InputError("digits must be a whole number, at least 1")
        limits.require_at_most(digits, limits.DIGITS, "digits")


def state(posterior: Posterior, digits: int | None = None) -> tuple[State, str]:
    """The state of all candidates, and the highest rung that it needed.

    Each enclosure is at most 10^-digits of its value wide or, if it contains 0, at most 10^-2·digits of the
    prior variance (for a mean, of its root). Without `digits` it is as wide as the cheapest proof leaves it.
    """
    check_digits(digits)
    prior = posterior.prior
    screen = posterior.screen() if posterior.t or prior.size > _EXACT_PRIOR_SIZE else None
    if screen is None:
        bounds, coarse = (np.zeros(prior.size),) * 4, np.ones(prior.size, dtype=bool)
    else:
        bounds = screen.moment_bounds()
        coarse = _too_wide(bounds, digits)
        if (digits or 0) <= _FLOAT_DIGITS and (sharper := posterior.sharper_screen(int(coarse.sum()))):
            for whole, part in zip(
                bounds, sharper.moment_bounds(indices=np.flatnonzero(coarse)), strict=True
            ):
                whole[coarse] = part
            coarse = _too_wide(bounds, digits)
    for site in posterior.noiseless:
        coarse[prior.equal_sites(site)] = True
    finer, rung = moments(posterior, np.flatnonzero(coarse).tolist(), digits)
    mean = Enclosures(bounds[0], bounds[1], {index: pair[0] for index, pair in finer.items()})
    variance = Enclosures(bounds[2], bounds[3], {index: pair[1] for index, pair in finer.items()})
    return State(posterior.t, mean, variance, digits), rung or ("prior" if screen is None else "float64")


def moments(posterior: Posterior, indices: Sequence[int], digits: int | None) -> tuple[dict[int, Pair], str]:
    """The mean and variance of some candidates, above the float64 rung, and the last level used, if any."""
    prior, rung = posterior.prior, ""
    found = {i: _points(known) for i in indices if (known := posterior.exact_moments(i)) is not None}
    missing = [index for index in indices if index not in found]
    levels = _levels(posterior, digits)
    while missing:
        level = next(levels)
        rung = level.name
        by_site: dict[int, tuple[arb, arb]] = {}
        for index in missing:
            mean, variance = _pair(posterior, level, index, by_site)
            scale = prior.variance(index)
            sharp_mean, sharp_variance = _sharp(mean, digits, scale), _sharp(variance, digits, scale * scale)
            if sharp_mean is not None and sharp_variance is not None:
                found[index] = (sharp_mean, sharp_variance)
        missing = [index for index in missing if index not in found]
    return found, rung


def covariance(posterior: Posterior, first: int, second: int, digits: int) -> Enclosure:
    """The latent posterior covariance. Around 0 its width is relative to the prior deviations' product."""
    check_digits(digits)
    prior = posterior.prior
    if prior.site(first) in posterior.noiseless or prior.site(second) in posterior.noiseless:
        return Enclosure.point(Fraction(0))
    levels = _levels(posterior, digits)
    while True:
        level = next(levels)
        if not isinstance(level, BallLevel):
            return Enclosure.point(level.covariance(first, second))
        with working_precision(level.bits):
            found = enclosure(level.covariance(first, second))
        if (sharp := _sharp(found, digits, prior.variance(first) * prior.variance(second))) is not None:
            return sharp


def _levels(posterior: Posterior, digits: int | None) -> Iterator[Level]:
    """Digits decide no claim, so the problem's budget does not bind them."""
    if digits is None:
        yield from posterior.levels()
    elif posterior.prior.is_rational:
        yield from posterior.levels(16 * digits + 1024, start=digits * 10 // 3)
    else:
        yield from posterior.levels(limits.PRECISION, start=digits * 10 // 3)
    raise UndecidedError(f"{limits.PRECISION:,} bits do not give the digits that were asked for")


def _points(known: tuple[Fraction, Fraction]) -> Pair:
    return Enclosure.point(known[0]), Enclosure.point(known[1])


def _pair(posterior: Posterior, level: Level, index: int, by_site: dict[int, tuple[arb, arb]]) -> Pair:
    if (known := posterior.exact_moments(index, level)) is not None:
        return _points(known)
    if not isinstance(level, BallLevel):
        raise TypeError("an exact level knows every candidate's moments")
    prior, site = posterior.prior, posterior.prior.site(index)
    with working_precision(level.bits):
        if site not in by_site:
            by_site[site] = level.departure(site, keep=False)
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


def _sharp(found: Enclosure, digits: int | None, squared_scale: Fraction) -> Enclosure | None:
    """`found` if it has the digits, with half of the allowed width left for printing."""
    if digits is None:
        return found
    if found.magnitude.numerator and _too_small_to_print(found.magnitude, digits):
        found = Enclosure(min(found.low, Fraction(0)), max(found.high, Fraction(0)))
    if found.low <= 0 <= found.high:
        return found if (2 * found.width * 100**digits) ** 2 <= squared_scale else None
    return found if 2 * found.width * 10**digits <= min(abs(found.low), abs(found.high)) else None


def _too_small_to_print(magnitude: Fraction, digits: int) -> bool:
    bits_below_one = magnitude.denominator.bit_length() - magnitude.numerator.bit_length()
    return bits_below_one * 0.30103 > limits.OUTPUT_EXPONENT - digits - 20


def _too_wide(bounds: Sequence[Floats], digits: int | None) -> Mask:
    means, variances = (_floats_suffice(bounds[low], bounds[low + 1], digits) for low in (0, 2))
    return ~(means & variances)


def _floats_suffice(low: Floats, high: Floats, digits: int | None) -> Mask:
    if digits is None or digits > _FLOAT_DIGITS:
        return np.full(len(low), digits is None)
    # The factor 4 covers the rounding of this test and the step to the next double when printing.
    least = np.minimum(np.abs(low), np.abs(high))
    with np.errstate(over="ignore"):
        suffice: Mask = (least > 1e-290) & ((high - low) * (4 * float(10**digits)) <= least)
    return suffice
