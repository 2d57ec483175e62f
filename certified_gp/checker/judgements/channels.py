"""The loadings of a Monte Carlo score's samples on its draws (proofs/judgements.md, G12)."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import repeat
from math import fsum
from operator import mul

from ..arithmetic.doubles import SLACK, TINY, Floats, in_range, magnitude
from ..arithmetic.formal import ONE, ZERO, Formal, add, constant, enclose, exact_sum, multiply
from ..arithmetic.intervals import Interval
from ..limits import spend
from ..model.bounds import Loadings, in_doubles, last_entries, require_sharp
from ..model.factors import Rounded, Vector
from ..model.posterior import History, Observation, Posterior, condition
from .model import Model, Spot, approx_factor


class Channel:
    """The Cholesky factor of the posterior of Σ weight · output, on anchors and then on other points.

    Everything is computed for that sum over its first weight, and multiplied by `scale` at the end.
    """

    def __init__(
        self, model: Model, weights: dict[int, Fraction], anchors: list[Spot], jitter: Fraction
    ) -> None:
        self.model, self.weights, self.anchors = model, weights, anchors
        first = next(iter(weights.values()))
        self.scale, self.jitter = abs(first), jitter / first**2
        self._parts = [(j, model.outputs[j], weight / first) for j, weight in weights.items()]
        self._observed = [(part, row) for part in self._parts for row in part[1].rows]
        self.start = len(self._observed)
        self._earlier = [] if jitter else anchors
        self.kept = [n for n, a in enumerate(anchors) if jitter or not self._is_fixed(a, anchors[:n])]
        self.count = self.start + len(self.kept)
        self.hint = approx_factor(self._joint, self.count, 0, model.bits)
        self.factor = Rounded(self._joint, self.hint, model.bits)
        require_sharp(self.factor, self.count)

    @cached_property
    def joint(self) -> Posterior | None:
        """For one output, its posterior with the anchors as further rows. Only its factor has a meaning."""
        (j, output, _), *others = self._parts
        if others or not self.kept:
            return None
        anchors = [Observation(self.anchors[n][j], ZERO, self.jitter) for n in self.kept]
        history = History(output.pool, output.observations + anchors)
        return condition(history, [self.hint._replace(merged=len(output.y))])

    def _unknowns(self, spot: Spot) -> list[tuple[int, int]]:
        """The outputs, with their sites, that no observation without noise gives at a point."""
        sites = ((j, output.pool.site(spot[j]), output.history) for j, output, _ in self._parts)
        return [(j, site) for j, site, history in sites if site not in history.noiseless]

    def _is_fixed(self, spot: Spot, earlier: list[Spot]) -> bool:
        """Whether the data and one earlier point leave it no variance."""
        spend(20 * len(earlier) * len(self._parts))
        return self._unknowns(spot) in [[], *map(self._unknowns, earlier)]

    def _prior(self, a: Spot, b: Spot) -> Formal:
        total: Formal = {}
        for j, output, weight in self._parts:
            total = add(total, _scaled(output.history.kernel(a[j], b[j]), weight * weight))
        return total

    def _against(self, i: int, spot: Spot) -> Formal:
        """The prior covariance of row i and a point."""
        if i >= self.start:
            return self._prior(self.anchors[self.kept[i - self.start]], spot)
        (j, output, weight), row = self._observed[i]
        return _scaled(output.history.kernel(row.site, spot[j]), weight)

    def _joint(self, i: int, j: int) -> Formal:
        """For i >= j."""
        if i >= self.start:
            entry, noise = self._against(j, self.anchors[self.kept[i - self.start]]), self.jitter
        else:
            (part, row), (other, column) = self._observed[i], self._observed[j]
            entry, noise = part[1].history.kernel(row.site, column.site) if part is other else {}, row.noise
        return add(entry, constant(noise)) if i == j else entry

    def _covariances(self, spot: Spot) -> list[Formal]:
        return [self._against(i, spot) for i in range(self.count)]

    def _vector(self, entries: list[Formal]) -> Vector:
        return Vector(self.factor, [enclose(entry, self.model.bits) for entry in entries])

    def _on_anchors(self, vector: Vector) -> list[Interval]:
        found = [Interval(0, 0, 0, self.model.bits)] * len(self.anchors)
        for n, entry in zip(self.kept, last_entries(vector, self.count, len(self.kept)), strict=True):
            found[n] = entry.times(self.scale)
        return found

    def exact_loadings(self, spots: list[Spot]) -> Loadings:
        return in_doubles([self._on_anchors(self._vector(self._covariances(spot))) for spot in spots])

    def scaled_loadings(self, columns: Sequence[Floats], error: float, count: int) -> Loadings:
        """From those of `count` points on the last rows of `joint`."""
        sizes = [max(map(abs, column)) for column in columns]
        in_range(error + fsum(sizes))
        scale, found = magnitude(self.scale), list[Floats]([[0.0] * count] * len(self.anchors))
        for n, column in zip(self.kept, columns, strict=True):
            found[n] = column if scale == 1 else [*map(mul, column, repeat(scale))]
        return found, scale * (error + fsum(sizes) * 2.0**-50 + TINY) * SLACK + TINY

    def anchor_loadings(self, n: int) -> list[Interval]:
        entries = self._covariances(self.anchors[n])
        if self.jitter:
            entries[self.start + n] = add(entries[self.start + n], constant(self.jitter))
        return self._on_anchors(self._vector(entries))

    def loadings(self, spots: list[Spot]) -> list[list[Interval]]:
        """The rows of the factor for these points, with a column for each anchor and each of them."""
        bits, earlier = self.model.bits, [*self._earlier]
        vectors = [self._vector(self._covariances(spot)) for spot in spots]
        rows = [[Interval(0, 0, 0, bits)] * len(spots) for _ in spots]
        for c, spot in enumerate(spots):
            added = exact_sum(weight * weight * o.pool.added[spot[j]] for j, o, weight in self._parts)
            for r in range(c, len(spots)) if added or not self._is_fixed(spot, earlier) else ():
                spend(200 * c, bits)
                rest = enclose(self._prior(spots[r], spot), bits) - sum(
                    map(mul, rows[r][:c], rows[c][:c]), self.factor.inner(vectors[r], vectors[c], self.count)
                )
                rows[r][c] = rest / rows[c][c] if r > c else (rest + Interval.of(added, bits)).sqrt()
            earlier += [] if added else [spot]
        scaled = ([entry.times(self.scale) for entry in row] for row in rows)
        return [self._on_anchors(vector) + row for vector, row in zip(vectors, scaled, strict=True)]


def _scaled(entry: Formal, weight: Fraction) -> Formal:
    return entry if weight == ONE else multiply(constant(weight), entry)
