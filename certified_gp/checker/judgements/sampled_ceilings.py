"""Bounds on a Monte Carlo score over cells, by lemmas M6 to M8 (proofs/judgements.md, G19)."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import chain, product
from math import fsum, inf, sqrt
from operator import add, mul, neg

from ..arithmetic.doubles import (
    SLACK,
    TINY,
    Floats,
    grown,
    magnitude,
    roots_below,
    rounded,
    scaled_by,
    sums_of_squares,
    sums_up,
    up,
)
from ..limits import Rejected, require, spend
from .cells import Cells
from .formulas import Columns, Doubles
from .model import Model
from .sampled import Form, Sampled, Spans

MOST_CHANNELS = 4


class Spread:
    """One channel at the vertices, and how far its loadings inside a cell can be from their average.

    `columns` hold its loadings on the anchors, to within `error` in norm.
    """

    def __init__(
        self, weights: dict[int, Fraction], cells: Cells, columns: Iterable[Floats] = (), error: float = 0
    ) -> None:
        self.cells, self.columns = cells, [*columns]
        self.parts = parts = [(magnitude(a), cells.outputs[j]) for j, a in weights.items()]
        count, first = len(parts[0][1].errors), parts[0][1]
        spend(count * (60 * len(parts) + 2 * len(self.columns)))
        self.error = _summed((a, own.errors) for a, own in parts)
        stretched = _summed(
            (a * SLACK + TINY, grown(scaled_by(own.stretch, own.deviation))) for a, own in parts
        )
        squares = sums_of_squares(self.columns) or [0.0] * count
        self.length = length = grown(sqrt(square) + error for square in squares)
        own_stretch = grown(scaled_by(first.stretch, length)) if len(parts) == 1 else stretched
        self.stretch = grown(stretch + error for stretch in own_stretch)
        shortest = [max(root - error, 0) for root in roots_below(squares)]
        highs = sums_of_squares(scaled_by(a, own.deviation) for a, own in parts)
        rests = [sqrt(max(high * SLACK - w * w / SLACK, 0)) for high, w in zip(highs, shortest, strict=True)]
        self.most = grown(s + a + b for s, a, b in zip(rests, self.error, stretched, strict=True))
        lows = sums_of_squares(
            scaled_by(rounded(abs(a), -1), roots_below(cells.outputs[j].ends.variance_low))
            for j, a in weights.items()
        )
        self.low = roots_below(low / SLACK - w * w * SLACK for low, w in zip(lows, length, strict=True))

    def least(self) -> Floats:
        diameter = fsum(a * own.diameter for a, own in self.parts) * SLACK + TINY
        return [max(low - diameter, 0) / SLACK for low in self.low]

    def deviations(self) -> tuple[Floats, Floats]:
        """The ends of s in each cell."""
        roots = [sqrt(rounded(own.total, 1)) + TINY for _, own in self.parts]
        weighted = [a * root for (a, _), root in zip(self.parts, roots, strict=True)]
        prior = sqrt(fsum(map(mul, weighted, weighted))) + TINY
        more = fsum(a * (own.stretch * root + TINY) for (a, own), root in zip(self.parts, roots, strict=True))
        losses = grown((error + more) * (2 * prior + error + more) for error in self.error)
        lows = roots_below(low * low / SLACK - loss for low, loss in zip(self.low, losses, strict=True))
        return [*map(min, self.cells.tables(lows))], self.cells.largest(self.most)

    def spans(self, means: list[list[float]]) -> Iterator[Spans]:
        """For each cell. `means` are the raised values of the mean's negative and of the mean."""
        moved, largest = grown(map(add, self.stretch, self.error)), self.cells.largest
        ends = [means] + [[sums_up(side, moved) for side in (map(neg, w), w)] for w in self.columns]
        pairs = [zip(map(neg, largest(falls)), largest(rises), strict=True) for falls, rises in ends]
        return zip(*pairs, zip(*self.deviations(), strict=True), strict=True)


def _summed(terms: Iterable[tuple[float, Floats]]) -> list[float]:
    return grown(map(fsum, zip(*(scaled_by(*term) for term in terms), strict=True)))


class SampledCeiling:
    def __init__(self, score: Sampled, model: Model) -> None:
        self.score, self.model = score, model
        self._weights = {c: a for c, a in enumerate(score.gains[0].weights if score.gains else ()) if a}
        has_few_channels = 0 < len(self._weights) <= MOST_CHANNELS
        self.is_convex = score.utility in ("improvement", "ucb", "value") and has_few_channels
        self._columns: dict[bool, Columns] = {}  # for points, and for wider cells

    def _spread(self, channel: int, cells: Cells) -> Spread:
        weights = self.score.sums[channel]
        if not self.score.anchors:
            return Spread(weights, cells)
        if cells.loadings is None:
            raise Rejected("R5", "lemma X8 does not cover anchors")
        return Spread(weights, cells, *cells.loadings(self.score.channels(self.model)[channel]))

    def _means(self, channel: int, cells: Cells, side: int) -> list[float]:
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
            weight, draws = self._weights[c], [*zip(*score.draws[c], strict=True)]
            *at_anchors, own = ([rounded(x * weight, 1) for x in column] for column in draws)
            squares = sums_of_squares([[*map(magnitude, column)] for column in draws][:-1])
            lengths = grown(map(sqrt, squares or [0.0] * score.count))
            columns += [own, [max(x, 0.0) for x in own], grown(scaled_by(magnitude(weight), lengths))]
            columns += at_anchors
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
        channels = []  # for each, at each vertex: both ends of s, A, and the numbers that follow those
        for c, spread in spreads.items():
            weight = magnitude(self._weights[c])
            drifts = (grown(scaled_by(a * weight + TINY, own.errors)) for a, own in spread.parts)
            numbers = spread.least(), spread.most, spread.stretch, *spread.columns, *drifts
            channels.append(zip(*numbers, strict=True))
        excess = magnitude(score.most_excess)
        is_hinge = score.utility == "improvement" and not score.compete and bar > excess

        def cheaply(weights: list[float]) -> float:
            return up(columns.mean_gain(weights) + excess) if is_hinge else inf

        def bound(weights: list[float]) -> float:
            samples, cheap = partial(self._samples, columns, weights, ops.lean), cheaply(weights)
            return cheap if cheap <= bar else score.mean(ops, self.model, [samples], gated=False)

        found = []
        for mean, *parts in zip(means, *channels, strict=True):
            # Each draw may take its own end of s. That bounds all the choices at once.
            either = chain(*((low, up(high - low), *rest) for low, high, *rest in parts))
            if cheaply([mean, 1.0, *either]) <= bar:
                found.append(bar)
                continue
            choices = product(*([(s, 0.0, *rest) for s in {low, high}] for low, high, *rest in parts))
            found.append(max(bound([mean, 1.0, *chain(*choice)]) for choice in choices))
        return found

    def _samples(self, columns: Columns, weights: list[float], lean: int, form: Form) -> list[float]:
        """The best anchor is left out here, since the score takes it off."""
        sign = 1 if form == self.score.gains[0] else -1
        return columns.above([sign * weights[0], 0.0, *(sign * weight for weight in weights[2:])], lean)
