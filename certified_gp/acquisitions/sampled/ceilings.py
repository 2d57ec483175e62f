"""Ceilings of a sampled score over the cells of a box (proofs/sampled.md, lemmas M6 to M8)."""

import math
from collections.abc import Mapping
from itertools import product

import numpy as np

from certified_gp.acquisitions.cells import Vertices
from certified_gp.acquisitions.sampled.evaluation import Evaluation, Part, logarithm_of
from certified_gp.acquisitions.sampled.samples import LARGEST, TINY, Linear, loadings_of, strips
from certified_gp.acquisitions.sampled.smoothing import EXCESS
from certified_gp.acquisitions.score import Channel, Marginal
from certified_gp.acquisitions.sums import roots, squares, total
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, above, outward
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.scalars import nearest_float

_PROBES = 16
_LIFT = 1000
_GROUPS = 24
_WORTH_SCREENING = 256


class Spread:
    """One channel at the vertices, and how far its loadings inside a cell can be from their average (M6).

    The distances are upper bounds, in which `SLACK` pays for the roundings.
    """

    def __init__(self, channel: Channel, vertices: Mapping[int, Vertices]) -> None:
        self._weights, self._largest = channel.weights, vertices[channel.lead].largest
        self._own = {j: vertices[j] for j in channel.weights}
        self._sizes = [(abs(nearest_float(a)) * SLACK, vertices[j]) for j, a in channel.weights.items()]
        marginals = {j: Marginal(v.moments, v.origin, v.loadings) for j, v in self._own.items()}
        self.loadings = loadings_of(channel, marginals)[:, :, 0]
        self._error = sum(a * v.error for a, v in self._sizes) + TINY
        stretched = np.sum([a * v.stretch * np.sqrt(v.moments.variance(1)) for a, v in self._sizes], axis=0)
        self.length = roots(squares(self.loadings[..., 1:-1], 1), 1)
        self.stretch = self._sizes[0][1].stretch * SLACK * self.length if len(self._sizes) == 1 else stretched
        self.most = outward(self.loadings[1, :, -1] + (self._error + stretched), 1)

    def mean(self, side: int, with_norm: bool) -> Floats:
        own = self._own if with_norm else {j: v._replace(norm=0) for j, v in self._own.items()}
        return total(((a, own[j].mean(side if a > 0 else -side)) for j, a in self._weights.items()), side)

    def least(self) -> Floats:
        """At most s anywhere in the cell, as far as this vertex takes part in the point's average."""
        diameter = sum(a * v.diameter for a, v in self._sizes) + TINY
        return np.fmax(outward(self.loadings[0, :, -1] - diameter, -1), 0)

    def drift(self, lengths: Floats) -> Floats:
        """Σ |a_j| ρ_j N_jk, for draws whose parts at the anchors have these lengths."""
        norms = (np.minimum(v.norm + lengths, np.sqrt(v.fit + lengths**2 + TINY)) for _, v in self._sizes)
        terms = (a * v.error * norm for (a, v), norm in zip(self._sizes, norms, strict=True))
        return sum(terms, np.full(len(lengths), TINY))

    def of_cells(self) -> Floats:
        """Loadings that hold at every point of each cell."""
        deviations = [(a, math.sqrt(above(v.prior_variance)), v) for a, v in self._sizes]
        prior = math.sqrt(sum((a * deviation) * (a * deviation) for a, deviation, _ in deviations) + TINY)
        reach = self._error + sum(a * v.stretch * deviation for a, deviation, v in deviations)
        low, high = np.ascontiguousarray(self.loadings.transpose(0, 2, 1))
        square = outward(low[-1] * low[-1] * (1 - 4 * U) - reach * (2 * prior + reach), -1)
        moved = self.stretch + self._error
        lows = [self.mean(-1, True), *outward(low[1:-1] - moved, -1), roots(square, -1)]
        highs = [self.mean(1, True), *outward(high[1:-1] + moved, 1), self.most]
        ends = [[-self._largest(-each) for each in lows], list(map(self._largest, highs))]
        return np.array(ends).transpose(0, 2, 1)[:, :, None]


def by_draws(evaluation: Evaluation, vertices: Mapping[int, Vertices]) -> Floats:
    """Lemma M8. With a target, the smooth functions are evaluated only where they seem to matter."""
    score, target = evaluation.score, next(iter(vertices.values())).target
    loadings = [Spread(channel, vertices).of_cells() for channel in score.channels]
    evaluation.is_crude = bool(score.tau) and math.isfinite(target) and loadings[0].shape[1] > 2 * _PROBES
    heights = evaluation.heights(loadings, rough=True)
    if not evaluation.is_crude:
        return heights
    evaluation.is_crude, failed = False, np.flatnonzero(heights > target)

    def tighten(cells: Indices) -> float:
        crude = heights[cells]
        heights[cells] = evaluation.heights([each[:, cells] for each in loadings], rough=True)
        return float(np.fmax.reduce(crude - heights[cells], initial=0))

    # The nearest failures show how much there is to gain.
    nearest, others = np.split(failed[np.argsort(heights[failed], kind="stable")], [_PROBES])
    if len(nearest) and len(others := others[heights[others] <= target + 1.5 * tighten(nearest)]):
        tighten(others)
    return heights


def by_vertices(evaluation: Evaluation, vertices: Mapping[int, Vertices]) -> Floats:
    """Lemma M7. With a target, a height may be a looser bound that is on the same side of it."""
    raised, target = _Raised(evaluation, vertices), next(iter(vertices.values())).target
    score, heights = evaluation.score, np.full(len(raised.mean), -math.inf)
    left, crude = np.arange(len(heights)), None
    can_screen = score.utility == "improvement" and not score.anchors_compete and abs(target) < 600
    if can_screen and len(left) > _WORTH_SCREENING:
        most, least = raised.grouped(nearest_float(score.floors[0]))
        crude, guesses = _hinge_heights(evaluation, most), np.log(least)
        left = np.flatnonzero(~((crude <= target) | (guesses > target)))
        heights = np.where(crude <= target, crude, guesses)
        heights[left] = -math.inf
    for choice in product((1, 0), repeat=len(raised.spreads)):
        found = _vertex_heights(raised, left, choice, target if can_screen and score.tau else math.nan)
        heights[left] = np.maximum(heights[left], found)
        left = left if crude is None else left[found <= target]
    if crude is None:
        return heights
    # Of a vertex that fails, only the crude bound is proved. The search looks for better points among the
    # highest, so they are lifted past that bound in the order of what was seen of them.
    return np.where(heights <= target, heights, np.maximum(crude, np.fmin(heights + _LIFT, np.inf)))


def _vertex_heights(raised: "_Raised", chosen: Indices, choice: tuple[int, ...], target: float) -> Floats:
    evaluation, score = raised.evaluation, raised.evaluation.score
    if not score.is_nonnegative:
        return evaluation.signed(*(raised.linear(chosen, choice, side) for side in (-1, 1)))
    linear = raised.linear(chosen, choice, 1)
    if math.isnan(target):
        return evaluation.logarithms([linear])
    means, shares = np.empty(len(chosen)), np.full(score.draw_count, 1 / score.draw_count)
    for strip in strips(len(chosen), score.draw_count):
        gains = linear[strip][:, 0, 0]
        means[strip] = np.maximum(gains, 0, out=gains) @ shares
    heights = _hinge_heights(evaluation, np.where(linear.size <= LARGEST, means, np.inf))
    if len(doubtful := np.flatnonzero((heights > target) & (means <= math.exp(target)))):
        heights[doubtful] = evaluation.logarithms([raised.linear(chosen[doubtful], choice, 1)])
    return heights


def _hinge_heights(evaluation: Evaluation, means: Floats) -> Floats:
    """From a bound on the mean of the gains' positive parts."""
    score = evaluation.score
    values = means + (EXCESS * nearest_float(score.tau) + TINY)
    return np.where(values < np.inf, logarithm_of(values, (4 * score.draw_count + 64) * U, 1), np.inf)


class _Raised:
    """The objective's samples at the vertices, raised so that their average bounds those inside a cell."""

    def __init__(self, evaluation: Evaluation, vertices: Mapping[int, Vertices]) -> None:
        self.evaluation, score = evaluation, evaluation.score
        self._weights = {c: float(w) for c, w in enumerate(evaluation.forms[0].weights) if w}
        self.spreads = {c: Spread(score.channels[c], vertices) for c in self._weights}
        is_joint = score.channels[0].is_joint
        means = (
            (score.sign * score.objectives[0][c], self.spreads[c].mean(1 if w > 0 else -1, not is_joint))
            for c, w in self._weights.items()
        )
        self.mean = total(means, 1)
        self._ends = {c: (spread.least(), spread.most) for c, spread in self.spreads.items()}
        self._lengths = {
            c: abs(w) * SLACK * np.sqrt(np.square(score.rows[c][1:-1]).sum(axis=0) + TINY**2)
            for c, w in self._weights.items()
        }
        # What each draw adds at every vertex: the form's constant, its best anchor, and the remainders.
        offsets = [np.full(score.draw_count, evaluation.forms[0].constant), -evaluation.bests]
        if is_joint:
            for c, w in self._weights.items():
                offsets.append(abs(w) * self.spreads[c].drift(self._lengths[c] / abs(w)))
        self._offsets = np.array(offsets)

    def linear(self, chosen: Indices, choice: tuple[int, ...], side: int) -> Linear:
        rows, parts = self.evaluation.score.rows, [self._common(chosen, self._offsets)]
        for (c, weight), end in zip(self._weights.items(), choice, strict=True):
            spread = self.spreads[c]
            own = _exactly(self._ends[c][end][chosen], spread.stretch[chosen])
            parts.append((own, np.array([weight * rows[c][-1], self._lengths[c]])))
            parts.append((spread.loadings[:, chosen, None, 1:-1], weight * rows[c][1:-1]))
        return Linear(parts, side)

    def _common(self, chosen: Indices | slice, offsets: Floats) -> Part:
        mean = self.mean[chosen]
        return _exactly(mean, *[np.ones(len(mean))] * len(offsets)), np.vstack([offsets[0] * 0 + 1, offsets])

    def grouped(self, floor: float) -> tuple[Floats, Floats]:
        """A bound on the mean of the hinges for every choice of s, and a guess that is below that mean.

        Similar draws are put in a group, and each group counts as its most favourable draw, or its average.
        """
        rows, count = self.evaluation.score.rows, len(self._offsets[0])
        offsets = total(((1, row) for row in self._offsets[1:]), 1)
        offsets = outward(offsets + outward(self._offsets[0], 1), 1)
        # Each list has the vertices' values, and what they are multiplied by in each draw.
        bounding = [(self.mean, np.ones(count)), (np.ones(len(self.mean)), offsets)]
        plain = list(bounding)
        for c, weight in self._weights.items():
            spread, own = self.spreads[c], weight * rows[c]
            bounding.append((spread.most, np.maximum(own[-1], 0)))
            bounding.append(((spread.length + spread.stretch) * SLACK, self._lengths[c]))
            plain += [(spread.most, own[-1]), *zip(spread.loadings[0].T[1:-1], own[1:-1], strict=True)]
        values, factors = map(np.array, zip(*plain, strict=True))
        order = np.argsort(-np.median(values[:, :: len(self.mean) // 64], axis=1) @ factors)
        starts = np.unique((np.linspace(0, 1, _GROUPS, endpoint=False) ** 3 * count).astype(np.intp))
        sizes = np.diff(starts, append=count)

        def mean_of_hinges(values: Floats, factors: Floats, least: float) -> Floats:
            parts = (factors.T @ values[:, strip] for strip in strips(len(self.mean), len(starts)))
            return np.concatenate([(sizes / count) @ np.maximum(part, least, out=part) for part in parts])

        least = mean_of_hinges(values, np.add.reduceat(factors[:, order], starts, axis=1) / sizes, 0)
        values, factors = map(np.array, zip(*bounding, strict=True))
        highest = np.maximum.reduceat(factors[:, order], starts, axis=1)
        reach = np.abs(highest).max(axis=1) @ np.abs(values)
        most = mean_of_hinges(values, highest, floor) + (4 * len(values) + 16) * U * reach
        return np.where(reach <= LARGEST, most, np.inf), least


def _exactly(*columns: Floats) -> Floats:
    """Loadings whose two ends are equal."""
    return np.broadcast_to(np.stack(columns, axis=-1)[:, None], (2, len(columns[0]), 1, len(columns)))
