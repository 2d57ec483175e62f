"""Dismissing the vertices of a box whose raised moments are clearly under the ceiling (L3)."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from functools import cache, partial, reduce
from itertools import repeat
from math import frexp, inf, ldexp, nextafter, sqrt
from operator import mul, neg, sub

from ..box_bounds import Stage, VertexMoments
from ..box_ceiling import BATCH, Batch, Ceiling
from ..box_cells import rounded
from ..box_features import BITS, NOTHING, Remainder
from ..intervals import Interval
from ..limits import spend
from .moments import LARGEST, ROUNDING

CHORD_BITS = (2, 5, 9)  # the chords of each round span 2^-bits of their deviations


class BoxScreen:
    def __init__(self, ceiling: Ceiling, stages: list[Stage]) -> None:
        self._ceiling, self._stages = ceiling, stages
        self._knot = cache(self._proved_lift)
        self._chords = {
            (bits, by_floor): cache(partial(self._chord, bits, by_floor))
            for bits in CHORD_BITS
            for by_floor in (False, True)
        }

    def left(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        for stage in self._stages:
            batches = self._screened(batches, stage, is_last=stage is self._stages[-1])
        return iter(batches)

    def _screened(self, batches: Iterable[Batch], stage: Stage, is_last: bool) -> Iterator[Batch]:
        for pooled in _pools(batches):
            found, start = stage([code for batch in pooled for code in batch.vertices]), 0
            for batch in pooled:
                a, b, c, d = (ends[start : start + len(batch.vertices)] for ends in found[:4])
                start += len(batch.vertices)
                lifts, roots = self._raised(VertexMoments(a, b, c, d, [], 0), batch)
                left = self._above_chords(lifts, roots, batch.by_floor)
                if is_last:
                    left = [*self._unpassed(left, lifts, roots, batch.by_floor)]
                if left:
                    yield batch._replace(vertices=[batch.vertices[n] for n in left])

    def _raised(self, found: VertexMoments, batch: Batch) -> tuple[list[float], list[float]]:
        """The raised lifts, and s' or else a lower bound on the floor √(T - D'²). They may not be finite."""
        ceiling, remainder = self._ceiling, batch.remainder or Remainder(NOTHING, NOTHING)
        spend(12 * len(batch.vertices))
        parts = (*remainder, ceiling.output.norm * remainder.error)
        stretch, error, more = (rounded(Fraction(part.at(-1100)[1], 2**1100), 1) for part in parts)
        factor, error = (1 + stretch) * (1 + 8 * ROUNDING), error * (1 + 4 * ROUNDING) + 2.0**-1000
        lifts = found.mean_high if ceiling.acquisition.direction > 0 else map(neg, found.mean_low)
        more += 2.0**-1000 + 2 * ROUNDING * more
        lifts = _up([(x * factor if x > 0 else x) + more for x in lifts])
        if batch.penalty and batch.remainder:
            lifts = _up(map(sub, lifts, batch.penalty.bounds(batch.vertices)[0]))
        if not batch.by_floor:
            return lifts, [error if v <= 0 else sqrt(v) * factor + error for v in found.variance_high]
        least, most = (rounded(ceiling.total, side) for side in (-1, 1))
        roots = [
            error if v <= 0 else sqrt(v) * factor + error for v in _up([most - v for v in found.variance_low])
        ]
        squares = [least - square for square in _up(map(mul, roots, roots))]
        return lifts, [sqrt(v) * (1 - 4 * ROUNDING) if v > 2.0**-1000 else 0.0 for v in squares]

    def _passes(self, lift: float, root: float, by_floor: bool) -> bool:
        low, square = (Interval.of(x, BITS) for x in (Fraction(lift), Fraction(root) ** 2))
        return self._ceiling.passes(low, square, by_floor)

    def _proved_lift(self, root: float, by_floor: bool) -> float | None:
        """Guess the largest lift that passes with this root, and prove a slightly smaller one."""
        acquisition, limits = self._ceiling.acquisition, self._ceiling.limits
        with suppress(ArithmeticError, ValueError):
            gain = (
                acquisition.approx_frontier(reduce(Interval.least, limits), None, root) if limits else LARGEST
            )
            origin = float(acquisition.direction * acquisition.origin)
            for guess in (gain, min(gain, 0)):  # without a floor, PI needs a gain that is not positive
                lift = origin + guess - 2.0**-36 * (abs(origin) + abs(guess) + root)
                if abs(lift) <= LARGEST and self._passes(lift, root, by_floor):
                    return lift
        return None

    def _chord(self, bits: int, by_floor: bool, centre: float) -> tuple[float, float, float, float]:
        """(start, end, b, c): a root s between the first two passes with a lift x if x + b s < c."""
        half = ldexp(1, frexp(centre)[1] - bits - 1)
        start, end = centre - half, centre + half
        if centre > 2.0**-400:
            first, second = self._knot(start, by_floor), self._knot(end, by_floor)
            if first is not None and second is not None:
                slope = (first - second) / (end - start)
                rounding = 8 * ROUNDING * (abs(first) + abs(second) + abs(slope) * end) + 2.0**-1000
                return start, end, slope, min(first + slope * start, second + slope * end) - rounding
        return start, end, 0.0, -inf

    def _above_chords(self, lifts: list[float], roots: list[float], by_floor: bool) -> list[int]:
        left = [*range(len(lifts))]
        for bits in CHORD_BITS:
            spend(5 * len(left))
            chord, large = self._chords[bits, by_floor], 2.0 ** (53 - bits)
            left = [
                n
                for n in left
                for s in [roots[n]]
                for start, end, slope, level in [chord(s + s * large - s * large if s < LARGEST else 0.0)]
                if not (start <= s <= end and lifts[n] + slope * s < level)
            ]
        return left

    def _unpassed(
        self, left: list[int], lifts: list[float], roots: list[float], by_floor: bool
    ) -> Iterator[int]:
        """A vertex that is no worse than a passed one in both raised numbers needs no score."""
        finite = [n for n in left if roots[n] + abs(lifts[n]) < inf]
        yield from sorted({*left} - {*finite})
        passed = -inf
        for n in sorted(finite, key=roots.__getitem__, reverse=not by_floor):
            if lifts[n] <= passed:
                continue
            if self._passes(lifts[n], roots[n], by_floor):
                passed = lifts[n]
            else:
                yield n


def _pools(batches: Iterable[Batch]) -> Iterator[list[Batch]]:
    """Small batches go together, since each call for bounds has a cost of its own."""
    pooled, count = [], 0
    for batch in batches:
        pooled.append(batch)
        count += len(batch.vertices)
        if count >= BATCH:
            yield pooled
            pooled, count = [], 0
    yield pooled


def _up(values: Iterable[float]) -> list[float]:
    return [*map(nextafter, values, repeat(inf))]
