"""Bounds on a Monte Carlo score over cells, by lemmas M6 to M8 (proofs/judgements.md, G19)."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial
from itertools import chain, product, repeat
from math import ceil, frexp, fsum, inf, ldexp, sqrt
from operator import add, mul, neg
from typing import Any

from .box_cells import rounded
from .limits import Rejected, require, spend
from .pick_arithmetic import Columns, Doubles, up
from .pick_cells import SLACK, TINY, Cells, Floats, grown, roots_below, size, ups
from .pick_model import Model
from .pick_sampled import Form, Sampled, Spans

MOST_CHANNELS = 4
STEPS = 64  # into which the screen divides each power of 2


class Spread:
    """One channel at the vertices, and how far its loadings inside a cell can be from their average.

    `columns` hold its loadings on the anchors, to within `error` in norm.
    """

    def __init__(
        self, weights: dict[int, Fraction], cells: Cells, columns: Iterable[Floats] = (), error: float = 0
    ) -> None:
        self.cells, self.columns = cells, [*columns]
        self.parts = parts = [(size(a), cells.outputs[j]) for j, a in weights.items()]
        count = len(parts[0][1].errors)
        spend(count * (60 * len(parts) + 2 * len(self.columns)))
        self.error = _summed((a, own.errors) for a, own in parts)
        stretched = _summed(
            (a * SLACK + TINY, grown(map(mul, own.deviation, repeat(own.stretch)))) for a, own in parts
        )
        squares = [fsum(map(mul, row, row)) for row in zip(*self.columns, strict=True)] or [0.0] * count
        self.length = grown(map(add, map(sqrt, squares), repeat(error)))
        shortest = [max(root - error, 0) for root in roots_below(squares)]
        own_stretch = grown(map(mul, self.length, repeat(parts[0][1].stretch)))
        self.stretch = grown(map(add, own_stretch if len(parts) == 1 else stretched, repeat(error)))
        highs = zip(*(map(mul, own.deviation, repeat(a)) for a, own in parts), strict=True)
        high = (
            fsum(map(mul, row, row)) * SLACK - w * w / SLACK for row, w in zip(highs, shortest, strict=True)
        )
        self.most = grown(
            sqrt(max(s, 0)) + a + b for s, a, b in zip(high, self.error, stretched, strict=True)
        )
        lows = zip(
            *(
                map(mul, roots_below(cells.outputs[j].ends[2]), repeat(rounded(abs(a), -1)))
                for j, a in weights.items()
            ),
            strict=True,
        )
        self.low = roots_below(
            fsum(map(mul, row, row)) / SLACK - w * w * SLACK for row, w in zip(lows, self.length, strict=True)
        )

    def least(self) -> Floats:
        diameter = fsum(a * own.diameter for a, own in self.parts) * SLACK + TINY
        return [max(low - diameter, 0) / SLACK for low in self.low]

    def deviations(self) -> tuple[Floats, Floats]:
        """The ends of s in each cell."""
        roots = [sqrt(rounded(own.total, 1)) + TINY for _, own in self.parts]
        prior = (
            sqrt(fsum((a * root) * (a * root) for (a, _), root in zip(self.parts, roots, strict=True))) + TINY
        )
        more = fsum(a * (own.stretch * root + TINY) for (a, own), root in zip(self.parts, roots, strict=True))
        losses = grown((error + more) * (2 * prior + error + more) for error in self.error)
        lows = roots_below(low * low / SLACK - loss for low, loss in zip(self.low, losses, strict=True))
        return [*map(min, self.cells.tables(lows))], self.cells.largest(self.most)

    def spans(self, means: list[Floats]) -> Iterator[Spans]:
        """For each cell. `means` are the raised values of the mean's negative and of the mean."""
        moved, largest = grown(map(add, self.stretch, self.error)), self.cells.largest
        ends: list[Sequence[Floats]] = [
            means,
            *([ups(map(add, own, moved)) for own in (map(neg, w), w)] for w in self.columns),
        ]
        pairs = [zip(map(neg, largest(falls)), largest(rises), strict=True) for falls, rises in ends]
        return zip(*pairs, zip(*self.deviations(), strict=True), strict=True)


def _summed(terms: Iterable[tuple[float, Floats]]) -> list[float]:
    return grown(map(fsum, zip(*(map(mul, values, repeat(a)) for a, values in terms), strict=True)))


def _step_above(value: float) -> float:
    fraction, power = frexp(value)
    return ldexp(ceil(fraction * 2 * STEPS) / (2 * STEPS), power)


class SampledCeiling:
    def __init__(self, score: Sampled, model: Model) -> None:
        self.score, self.model = score, model
        self._weights = {c: a for c, a in enumerate(score.gains[0].weights if score.gains else ()) if a}
        self.is_convex = (
            score.utility in ("improvement", "ucb", "value") and 0 < len(self._weights) <= MOST_CHANNELS
        )
        self._columns: dict[bool, Columns] = {}  # for points, and for wider cells
        self._passed: dict[tuple[float, ...], list[float]] = {}

    def _spread(self, channel: int, cells: Cells) -> Spread:
        if not self.score.anchors:
            return Spread(self.score.sums[channel], cells)
        if cells.loadings is None:
            raise Rejected("R5", "lemma X8 does not cover anchors")
        return Spread(
            self.score.sums[channel], cells, *cells.loadings(self.score.channels(self.model)[channel])
        )

    def _means(self, channel: int, cells: Cells, side: int) -> Floats:
        own = self.score.sums[channel]
        start = side * (cells.origin(own) - self.score.origins[channel])
        return cells.lift({j: side * a for j, a in own.items()}, start)

    def scores(self, cells: Cells, mark: str, ops: Doubles, bar: float) -> Floats:
        """A bound on the score in each cell, less its level if it can be negative."""
        score = self.score
        require(not score.pending, "R5", "no lemma bounds a score with pending points over a cell")
        if mark == "v" and self.is_convex and not (cells.are_points and score.limits):
            return cells.largest(self._at_vertices(cells, ops, bar))
        spans = (
            self._spread(c, cells).spans([self._means(c, cells, side) for side in (-1, 1)])
            for c in range(len(score.sums))
        )
        return [score.above(ops, self.model, [[*own]]) for own in zip(*spans, strict=True)]

    def _stacked(self, spreads: dict[int, Spread], ops: Doubles) -> Columns:
        """What a vertex's numbers are multiplied by in each draw. `_at_vertices` lists them in this order."""
        score, ones = self.score, [1.0] * self.score.count
        columns: list[Floats] = [ones, score.of_anchors(self.model, ops)[0] or [0.0] * score.count]
        for c, spread in spreads.items():
            *at_anchors, own = (
                [rounded(x * self._weights[c], 1) for x in column]
                for column in zip(*score.draws[c], strict=True)
            )
            lengths = grown(
                sqrt(fsum(x * x for x in row[:-1])) for row in ([*map(size, row)] for row in score.draws[c])
            )
            columns += [
                own,
                [max(x, 0.0) for x in own],
                grown(map(mul, lengths, repeat(size(self._weights[c])))),
                *at_anchors,
            ]
            for _, part in spread.parts:
                columns.append(grown(min(part.norm + z, sqrt(part.fit + z * z)) for z in lengths))
        return Columns(columns)

    def _at_vertices(self, cells: Cells, ops: Doubles, bar: float) -> list[float]:
        score, spreads = self.score, {c: self._spread(c, cells) for c in self._weights}
        if cells.are_points not in self._columns:
            self._columns[cells.are_points] = self._stacked(spreads, ops)
        columns = self._columns[cells.are_points]
        start = score.gains[0].constant + cells.origin(score.weights)
        start -= sum(a * score.origins[c] for c, a in self._weights.items())
        means = cells.lift({j: a for j, a in score.weights.items() if a}, start, with_norm=False)
        each = []  # for each channel and vertex: both ends of s, |w|, A, and the numbers that follow those
        for c, spread in spreads.items():
            weight = size(self._weights[c])
            drifts = (grown(map(mul, own.errors, repeat(a * weight + TINY))) for a, own in spread.parts)
            rest = zip(*spread.columns, *drifts, strict=True)
            each.append(zip(spread.least(), spread.most, spread.length, spread.stretch, rest, strict=True))
        excess = size(score.most_excess)
        is_hinge = score.utility == "improvement" and not score.compete and bar > excess
        found = []
        for mean, *parts in zip(means, *each, strict=True):
            if is_hinge and len(parts) == 1 and self._is_screened(columns, mean, parts[0], excess, bar):
                found.append(bar)
                continue
            # Each draw may take its own end of s. That bounds all the choices at once.
            either = chain(*((low, up(high - low), stretch, *rest) for low, high, _, stretch, rest in parts))
            if is_hinge and up(columns.mean_gain([mean, 1.0, *either]) + excess) <= bar:
                found.append(bar)
                continue
            choices = product(
                *([(s, 0.0, stretch, *rest) for s in {low, high}] for low, high, _, stretch, rest in parts)
            )
            bounds = []
            for weights in ([mean, 1.0, *chain(*choice)] for choice in choices):
                bounds.append(up(columns.mean_gain(weights) + excess) if is_hinge else inf)
                if bounds[-1] > bar:
                    bounds[-1] = score.mean(
                        ops, self.model, [partial(self._samples, columns, weights, ops.lean)], gated=False
                    )
            found.append(max(bounds))
        return found

    def _samples(self, columns: Columns, weights: list[float], lean: int, form: Form) -> list[float]:
        """The best anchor is left out here, since the score takes it off."""
        sign = 1 if form == self.score.gains[0] else -1
        return columns.above([sign * weights[0], 0.0, *(sign * weight for weight in weights[2:])], lean)

    def _is_screened(
        self, columns: Columns, mean: float, part: tuple[Any, ...], excess: float, bar: float
    ) -> bool:
        """Cauchy-Schwarz gives a bound that rises with each of a few numbers. Its answers are remembered."""
        _, most, length, stretch, rest = part
        count = len(rest) - len(self.score.anchors)
        key = (id(columns), bar, *map(_step_above, (most, up(length + stretch), *rest[-count:])))
        known = self._passed.setdefault(key, [-inf, inf])
        if known[0] < mean < known[1]:
            weights = [mean, 1.0, 0.0, *key[2:4], *[0.0] * len(self.score.anchors), *key[4:]]
            known[up(columns.mean_gain(weights) + excess) > bar] = mean
        return mean <= known[0]
