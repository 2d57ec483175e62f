"""Dismissing the vertices of a box whose raised moments are clearly under the ceiling (L3)."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache, partial
from math import frexp, inf, ldexp

from ..arithmetic.doubles import Floats
from ..arithmetic.intervals import Interval
from ..boxes.ceiling import Ceiling
from ..boxes.raised import Raised
from ..limits import spend
from .frontier import Frontier
from .kernels import BITS

CHORD_BITS = (2, 5, 9)  # the chords of each round span 2^-bits of their deviations


class BoxScreen:
    """A vertex has a raised lift, and a *root*: s' of lemma X6, or the floor √(T - D'²) of lemma X7."""

    def __init__(self, ceiling: Ceiling) -> None:
        self._ceiling, self._frontier = ceiling, Frontier(ceiling.acquisition, self._guess, self._passes)
        self._chords = {bits: cache(partial(self._chord, bits)) for bits in CHORD_BITS}

    def __call__(self, raised: Raised, is_last: bool) -> list[int]:
        lifts = raised.lift(self._ceiling.acquisition.direction)
        roots, left = raised.floor if self._ceiling.by_floor else raised.high, [*range(len(lifts))]
        for bits, chord in self._chords.items():
            spend(5 * len(left))
            large = 2.0 ** (53 - bits)
            left = [
                n
                for n in left
                for s in [roots[n]]
                for start, end, slope, level in [chord(s + s * large - s * large)]
                if not (start <= s <= end and lifts[n] + slope * s < level)
            ]
        return [*self._unpassed(left, lifts, roots)] if is_last else left

    def _guess(self, root: float) -> float:
        acquisition, bar, by_floor = self._ceiling
        gain = acquisition.approx_frontier(bar, None, root)
        # Without a floor, a score that may fall as s grows needs a gain that is not positive.
        return gain if by_floor or acquisition.rises_with_deviation else min(gain, 0)

    def _passes(self, lift: Fraction, root: float) -> bool:
        return self._ceiling.passes(Interval.of(lift, BITS), Interval.of(Fraction(root) ** 2, BITS))

    def _chord(self, bits: int, centre: float) -> tuple[float, float, float, float]:
        """The two ends of a chord around this root, and its slope and level."""
        half = ldexp(1, frexp(centre)[1] - bits - 1)
        start, end = centre - half, centre + half
        return start, end, *(self._frontier.chord(start, end) if centre > 2.0**-300 else (0.0, -inf))

    def _unpassed(self, left: list[int], lifts: Floats, roots: Floats) -> Iterator[int]:
        """A vertex that is no worse than a passed one in both raised numbers needs no score."""
        passed = -inf
        for n in sorted(left, key=roots.__getitem__, reverse=not self._ceiling.by_floor):
            if lifts[n] <= passed:
                continue
            if self._passes(Fraction(lifts[n]), roots[n]):
                passed = lifts[n]
            else:
                yield n
