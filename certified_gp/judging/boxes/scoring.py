"""Proved bounds on the heights of any points of a space, in as fine an arithmetic as each point needs."""

import math
from fractions import Fraction
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions.cells import Ceiling, Links, Vertices
from certified_gp.acquisitions.sampled.samples import loadings_of
from certified_gp.acquisitions.score import Marginal, Score
from certified_gp.domains.domain import Space
from certified_gp.domains.linear import Point
from certified_gp.gp.posterior import Pending
from certified_gp.gp.rungs.base import Bounds, FineRung, FloatRung
from certified_gp.judging.boxes.interpolation import Remainder
from certified_gp.judging.boxes.outputs import TOO_LARGE, BoxOutput, ends_of, root
from certified_gp.judging.loadings import FLOAT_BITS, Loadings, Points
from certified_gp.judging.model import Model
from certified_gp.judging.shortfall import Ends
from certified_gp.numbers.arithmetic.float_rounding import U, above
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.numbers.exact.scalars import exact

_BATCH_ENTRIES = 2**21  # points × observations that are held at once
_FEW_POINTS = 64
_CLIMBING = 4096  # points that go up the rungs together


class Scored(NamedTuple):
    """A point, and bounds on its height."""

    x: Point
    low: float
    high: float

    @property
    def ends(self) -> Ends:
        return exact(self.low), exact(self.high)


class Scorer:
    """One model and one score, on one space. It counts its `work` in evaluations of a posterior.

    What is known of a point is a column of doubles, in which each of the `outputs` has its own rows, and
    so do the loadings of each joint channel. The last row is −∞ where the score is proved to be exactly 0,
    which bounds in doubles could not show.
    """

    def __init__(self, model: Model, score: Score, space: Space) -> None:
        self.model, self.score, self.space, self.box = model, score, space, space.box
        self.outputs = {
            j: BoxOutput(model.outputs[j], space.box_of(j), j in score.anchors) for j in score.outputs
        }
        if not score.fits_doubles:
            raise LimitError(TOO_LARGE)
        self.origins = {j: output.origin for j, output in self.outputs.items()}
        sources = Loadings.of(model, score, self.origins).values()
        sizes = [each.rows for each in self.outputs.values()] + [
            2 * math.prod(each.shape) for each in sources
        ]
        rows = list(starmap(slice, pairwise(accumulate(sizes, initial=0))))
        self._rows, self.rows = dict(zip(self.outputs, rows, strict=False)), sum(sizes) + 1
        self._loadings = list(zip(sources, rows[len(self.outputs) :], strict=True))
        self.point_cost = sum(output.point_cost for output in self.outputs.values())
        self.read = set(range(self.box.dimension) if self.box.excluded else ())
        self.read |= {column for row in self.box.rows for column, a in enumerate(row.coefficients) if a}
        for j, output in self.outputs.items():
            sloped = {column for column, slope in enumerate(output.slopes) if slope}
            self.read |= space.columns_behind(j, output.features.read | sloped)
        self.unit = Enclosure.point(Fraction(1)) if score.is_nonnegative else self._prior_deviation()
        self.work, self.bits = 0.0, 0
        sites = max(output.sites for output in self.outputs.values())
        self._batch = max(_BATCH_ENTRIES // (sites + self.box.dimension), 256)

    def _prior_deviation(self) -> Enclosure:
        """The score's prior deviation at the point x* of lemma X11, and at an allowed point near it."""
        box = self.box

        def variance_at(point: list[Fraction]) -> Fraction:
            row = ExactArray.of_numbers(point).reshape(1, -1)
            own = {
                j: o.features.variance_at(self.space.read_by(j, row).row(0)) for j, o in self.outputs.items()
            }
            return Fraction(self.score.prior_variance(own))

        if all(output.features.has_one_variance for output in self.outputs.values()):
            return root(self.score.prior_variance({j: each.variance for j, each in self.outputs.items()}))
        point = list(self.space.rounded([a if -a > b else b for a, b in zip(box.low, box.high, strict=True)]))
        for group in box.one_hot:
            for column in group:
                point[column] = box.low[column]
            point[group[0]] = box.high[group[0]]
        for group in box.one_hot:
            point[group[0]] = box.low[group[0]]
            point = max(([*point[:hot], box.high[hot], *point[hot + 1 :]] for hot in group), key=variance_at)
        allowed = list(self.space.nearest(point)) if box.is_restricted else point
        least, most = sorted(map(variance_at, (allowed, point)))
        return Enclosure(root(least).low, root(most).high)

    def in_heights(self, tolerance: Fraction) -> Enclosure:
        """A tolerance as a difference of heights."""
        return Enclosure(tolerance * self.unit.low, tolerance * self.unit.high)

    def heights(self, ends: Floats, side: int) -> Floats:
        self.work += ends.shape[1] * self.score.cost
        heights: Floats = np.minimum(self.score.heights(self._marginals(ends), side), ends[-1])
        return heights

    def _marginals(self, ends: Floats) -> dict[int, Marginal]:
        found = {j: output.marginal(ends[self._rows[j]]) for j, output in self.outputs.items()}
        for source, rows in self._loadings:
            loadings = ends[rows].reshape(2, *source.shape, ends.shape[1]).transpose(0, 3, 1, 2)
            found[source.channel.lead] = source.added_to(found[source.channel.lead], loadings)
        return found

    def scored(self, points: list[Point], width: float) -> list[Scored]:
        """Heights that are known to within `width`, as far as doubles can hold them."""
        array = ExactArray.of_numbers([value for point in points for value in point]).reshape(len(points), -1)
        ends = self.moments(array, width, -math.inf)
        return list(map(Scored, points, self.heights(ends, -1).tolist(), self.heights(ends, 1).tolist()))

    def moments(self, points: ExactArray, width: float, target: float, budget: float = math.inf) -> Floats:
        """A column for each point. A height is known to within `width`, or its distance below `target`.

        Once the work is past the `budget`, bounds from plain doubles are left as wide as they are.
        """
        ends = np.full((self.rows, len(points)), math.inf)
        for top in range(0, len(points), self._batch):
            batch, own = points.take(slice(top, top + self._batch)), ends[:, top : top + self._batch]
            seen = {j: self.space.read_by(j, batch) for j in self.outputs}
            bounded = {j: output.begin(seen[j], own[self._rows[j]]) for j, output in self.outputs.items()}
            for source, rows in self._loadings:
                own[rows] = _as_rows(source.in_floats(seen, FLOAT_BITS[0]))
            for j in self.outputs:
                left = np.arange(len(batch))
                if bounded[j]:
                    self._count(j, len(batch), 53)
                    left = self._blurred(j, own, width, target)
                for start in range(0, len(left), _CLIMBING):
                    if not bounded[j] or self.work <= budget:
                        some = left[start : start + _CLIMBING]
                        own[:, some] = self._climb(j, seen[j].take(some), own[:, some], width, target)
            for source, rows in self._loadings:
                self._sharpen_loadings(source, rows, seen, own, width, target, budget)
        return ends

    @np.errstate(all="ignore")
    def _sharpen_loadings(
        self,
        source: Loadings,
        rows: slice,
        seen: Points,
        ends: Floats,
        width: float,
        target: float,
        budget: float,
    ) -> None:
        """Take the points whose loadings blur their heights up the rungs, as far as the budget allows."""
        channel, left = source.channel, np.arange(ends.shape[1])
        least_scale = np.exp(min(target, 600)) * self.score.is_nonnegative
        for bits in (*FLOAT_BITS[1:] * (not channel.pending), None):
            low, high = loadings_of(channel, self._marginals(ends[:, left]))[..., 1:]
            # Unless it is negligible, a score of this kind is about as large as the loadings.
            scale = np.maximum(np.abs(high).max(axis=(1, 2)), least_scale)
            blur = (high - low).sum(axis=(1, 2))
            # The second rung costs less than the heights that could spare it.
            if len(left := left[~(blur < width * scale / 2)]) and bits != FLOAT_BITS[1]:
                left = self._undecided(left, ends, width, target)
            if not len(left) or self.work > budget:
                return
            for some in np.array_split(left, 1 + len(left) // (_CLIMBING if bits else _FEW_POINTS)):
                if self.work <= budget:
                    points = {j: seen[j].take(some) for j in channel.weights}
                    found = _as_rows(source.in_floats(points, bits) if bits else source.in_balls(points))
                    old, half = ends[rows, some], len(found) // 2
                    ends[rows, some] = [*np.maximum(old, found)[:half], *np.minimum(old, found)[half:]]
                    cost = 50 * source.shape[1] if bits is None else 1 if bits < 100 else 40
                    self.work += len(some) * cost * sum(self.outputs[j].point_cost for j in channel.weights)

    @np.errstate(all="ignore")
    def _blurred(self, output: int, ends: Floats, width: float, target: float) -> Indices:
        """The points that need a finer rung. Most are plainly sharp, which spares computing their heights."""
        own, nonnegative = Bounds(*ends[self._rows[output]][:4]), self.score.is_nonnegative
        deviation, size = np.sqrt(own.variance_low), math.frexp(float(self.outputs[output].deviation.high))[1]
        blur = own.mean_high - own.mean_low + (np.sqrt(own.variance_high) - deviation)
        # A relative change in s moves log EI about u² times as much, and u²/2 is about log s less the height.
        steepness = 8 + 2 * abs(size - target) if target > -math.inf else 64
        finest = 64 * U * (np.abs(own.mean_high) + deviation)
        allowed = np.maximum(width * (deviation / steepness if nonnegative else 1 / 64), finest)
        doubtful = np.flatnonzero(~(blur <= allowed))
        return self._undecided(doubtful, ends, width, target) if len(doubtful) else doubtful

    @np.errstate(all="ignore")
    def _undecided(self, doubtful: Indices, ends: Floats, width: float, target: float) -> Indices:
        low, high = (self.heights(ends[:, doubtful], side) for side in (-1, 1))
        # The logarithm of a negligible score is never sharp, and need only be well below the target.
        negligible = (high < target - 4) & self.score.is_nonnegative
        return doubtful[~(negligible | (high - low <= np.maximum(width, target - high)))]

    def _climb(self, output: int, points: ExactArray, ends: Floats, width: float, target: float) -> Floats:
        posterior, moments = self.outputs[output].on(points), ends[self._rows[output]][:4]
        is_exact = self.score.is_nonnegative and self.outputs[output].output.slopes is None
        factors = [rule for j, rule in self.score.factors() or () if j == output and is_exact]

        def in_floats(rung: FloatRung, indices: Indices) -> Pending:
            moments[:, indices] = ends_of(rung.centred(indices))
            self._count(output, len(indices) * (1 if rung.bits < 100 else 40), rung.bits)
            return indices[self._blurred(output, ends[:, indices], width, target)]

        def finely(rung: FineRung, indices: list[int]) -> Pending:
            for index in indices:
                moments[:, index] = self.outputs[output].fine_ends(posterior, rung, index)
                known = posterior.exact_moments(index, rung) if factors else None
                if known is not None and any(rule.exact_score(known) == 0 for rule in factors):
                    ends[-1, index] = -math.inf
            self._count(output, len(indices) * 4 * max(rung.precision, 256), rung.precision)
            return np.array(indices)[self._blurred(output, ends[:, indices], width, target)]

        posterior.climb(np.arange(len(points)), in_floats, finely, always_pairs=len(points) > _FEW_POINTS)
        return ends

    def _count(self, output: int, points: int, bits: int) -> None:
        self.work += points * self.outputs[output].point_cost
        self.bits = max(self.bits, bits)

    def highest(self) -> float:
        """A height that no point of the box exceeds, found without any search (lemma X8)."""
        if self.score.anchors or not all(output.is_psd for output in self.outputs.values()):
            return 0 if self.score.is_probability else math.inf
        return float(self.score.heights({j: output.near_prior() for j, output in self.outputs.items()}, 1)[0])

    def remainders(self, widths: dict[int, Fraction]) -> dict[int, Remainder] | None:
        """For each output, in cells of these widths. None if one has none."""
        found = {}
        for j, output in self.outputs.items():
            own = self.space.widths_for(j, widths)
            if own is None or (remainder := output.features.remainder(own)) is None:
                return None
            found[j] = remainder
        return found

    @np.errstate(all="ignore")
    def ceiling(
        self,
        ends: Floats,
        remainders: dict[int, Remainder],
        mark: int,
        cells: Links | None = None,
        penalty: Floats | None = None,
        target: float = math.nan,
    ) -> Ceiling:
        """The score's own bound for these `cells`. By default, each vertex is a cell.

        The `penalty` of lemma X13 goes to the score's first output.
        """
        vertices, cells = {}, cells or Links.apart(ends.shape[1])
        marginals = self._marginals(ends)
        for j, output in self.outputs.items():
            own = ends[self._rows[j]]
            vertices[j] = Vertices(
                Bounds(*own[:4]),
                output.origin,
                output.variance + output.added,
                cells,
                *remainders[j],
                norm=output.norm,
                fit=above(output.fit),
                loadings=marginals[j].loadings,
                anchor_loadings=marginals[j].anchor_loadings,
                trend=output.trend(own, penalty if j == self.score.outputs[0] else None),
                target=target,
            )
        found = self.score.ceiling(vertices, mark)
        # Most cells and vertices get a crude bound, which costs less than a height.
        self.work += len(found.heights) * self.score.cost / (2 if found.for_each_cell else 8)
        return found


def _as_rows(loadings: Floats) -> Floats:
    return loadings.transpose(0, 2, 3, 1).reshape(-1, loadings.shape[1])
