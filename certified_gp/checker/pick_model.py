"""The outputs of a judged model, conditioned at one precision (proofs/judgements.md, G11 and G12).

A judgement holds no factors. The checker guesses its own, and verifies them like anyone else's.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache, cached_property
from math import isqrt
from operator import mul
from typing import Any

from .candidates import point_key
from .certificate import Factor
from .factors import QUICK_BITS, Rounded, Vector
from .formal import (
    ONE,
    ZERO,
    Formal,
    Matrix,
    add,
    constant,
    enclose,
    exact_sum,
    multiply,
    over_one_denominator,
    rational_value,
)
from .intervals import Interval
from .kernels import is_valid_by_theorem, read_kernel
from .limits import Beyond, Malformed, Rejected, hold, require, size, spend, spend_dividing
from .pick_arithmetic import Intervals
from .posterior import Estimate, ExactView, History, Observation, Pool, Posterior, Row, Views
from .reading import fields, items, keeping_doubles, rational, table, typed

Point = Sequence[Any]  # fractions, or doubles that are exact
Spot = list[int]  # one point, by its index in each output's pool
EXACT_ROWS = 16
GUARD = 64  # the bits that a view adds to the precision of its factor


def read_points(value: Any, where: str) -> list[list[Any]]:
    def row(cells: Any, where: str) -> list[Any]:
        return keeping_doubles(typed(cells, list, where), lambda rest: items(rest, where, rational))

    return items(value, where, row)


def _each(value: Any, where: str, count: int) -> list[Fraction]:
    found = items(value, where, rational) if type(value) is list else [rational(value, where)] * count
    if len(found) != count:
        raise Malformed(f"{where} must be one number, or a list of {count}")
    return found


class Output:
    """One Gaussian process with its data. Its pool has the observed points, and then those that are placed.

    `listed` has the points of a list as its kernel reads them. Only those may have their own prior.
    """

    def __init__(self, value: Any, width: int, listed: Sequence[Point]) -> None:
        fields(value, "output", "kernel x y noise_variance mean added_variance", "slopes points reads")
        self.width, self.kernel = width, read_kernel(value["kernel"], width, rational)
        self.x, self.y = table(value["x"], "x", rational), items(value["y"], "y", rational)
        self.slopes = _each(value.get("slopes", "0"), "slopes", width)
        t, size = len(self.y), len(listed)
        hold(3 * size + width)
        self.listed = {key for key in ("mean", "added_variance") if type(value[key]) is list}
        if len(self.x) != t or (self.listed and not size):
            raise Malformed("an output needs a y for each x, and on a box one mean and one added variance")
        self.noises = _each(value["noise_variance"], "noise_variance", t)
        self.means = _each(value["mean"], "mean", max(size + t, 1))
        self.added = _each(value["added_variance"], "added_variance", size or 1)
        self._points: list[Point] = []
        self._means: list[Fraction] = []
        self._added: list[Fraction] = []
        sites: dict[tuple[str, ...], int] = {}
        site = cache(lambda j: sites.setdefault(point_key(self._points[j]), j))
        self.pool = Pool(self.kernel, self._points, self._means, self._added, site)
        for n, observed in enumerate(self.x):
            site(self.place(observed, size + n, 0))
        for n, point in enumerate(listed):
            self.place(point, n, n)

    def place(self, point: Point, mean: int = 0, added: int = 0) -> int:
        if len(point) != self.width:
            raise Malformed(f"a point has {len(point)} coordinates, where its output reads {self.width}")
        spend(20 + 2 * self.width)
        trend = [slope * Fraction(x) for slope, x in zip(self.slopes, point, strict=True) if slope]
        self._points.append(point)
        self._means.append(exact_sum([self.means[mean], *trend]) if trend else self.means[mean])
        self._added.append(self.added[added])
        return len(self._points) - 1

    def validate(self) -> None:
        require(min([*self.noises, *self.added]) >= 0, "R1", "a variance is negative")
        for leaf in self.kernel.leaves():
            valid = is_valid_by_theorem(leaf, self.width)
            require(valid, "R1", f"lemma K1 does not cover this {leaf.type} kernel")
        self.observations = [*map(Observation, range(len(self.y)), self.y, self.noises)]
        self.history = History(self.pool, self.observations)
        self.rows = self.history.merged(len(self.y))

    def are_twins(self, i: int, j: int) -> bool:
        pool = self.pool
        return pool.site(i) == pool.site(j) and (pool.mean[i], pool.added[i]) == (pool.mean[j], pool.added[j])

    def by_value(self) -> list[Any]:
        return [self.kernel, self.x, self.y, self.noises, self.means, self.added, self.slopes]


def approx_factor(matrix: Matrix, count: int, merged: int, bits: int) -> Factor:
    """A guess at the inverse of the Cholesky factor. It has too few rows if the guess breaks down."""
    spend(count**3 // 3, bits)
    rows: list[list[int]] = []
    columns: list[list[int]] = []
    scales: list[int] = []
    for i in range(count):
        entries = [enclose(matrix(i, j), bits) for j in range(i + 1)]
        scales.append(entries[i].top // 2)
        a = [entry.at(scales[i] + scale - bits)[0] for entry, scale in zip(entries, scales, strict=True)]
        z = [sum(map(mul, row, a)) >> bits for row in rows]
        root = isqrt(max((a[i] << bits) - sum(map(mul, z, z)), 0))
        if root.bit_length() < 3 * bits // 5:  # what is left of the diagonal may be mere rounding
            break
        sums = (-sum(map(mul, z[j:], column)) for j, column in enumerate(columns))
        rows.append([total // root for total in (*sums, 1 << 2 * bits)])
        columns.append([])
        for column, entry in zip(columns, rows[i], strict=True):
            column.append(entry)
    hints = [[(entry, -bits - scale) for entry, scale in zip(row, scales, strict=False)] for row in rows]
    return Factor(merged, bits - GUARD, hints)


def approx_exact_factor(matrix: Matrix, count: int, merged: int) -> list[Factor]:
    """A hint for lemma D2, if the matrix is small and rational. Only that shows some variances to be 0."""
    rows, pivots = list[list[Fraction]](), list[Fraction]()
    for i in range(count if count <= EXACT_ROWS else 0):
        a = [value for j in range(i + 1) if (value := rational_value(matrix(i, j))) is not None]
        row = [ZERO] * i + [ONE]
        for earlier, pivot in zip(rows, pivots, strict=True):
            share = exact_sum(map(mul, earlier, a)) / pivot
            spend_dividing(2 * i, size(share))
            row[: len(earlier)] = [x - share * y for x, y in zip(row, earlier, strict=False)]
        rows.append(row)
        pivots.append(exact_sum(map(mul, row, a)))
        if len(a) <= i or pivots[i] <= 0:
            return []
    hints = [[(entry, 0) for entry in over_one_denominator(row)[0]] for row in rows]
    return [Factor(merged, None, hints)] if rows else []


class Model:
    """The posteriors of valid outputs. To construct it is to prove that each C is positive definite."""

    def __init__(self, outputs: list[Output], bits: int) -> None:
        self.outputs, self.bits, self.posteriors = outputs, bits, list[Posterior]()
        self.ops, self.factors = Intervals(bits), list[list[Factor]]()
        for output in outputs:
            history, t = output.history, len(output.y)
            matrix = history.covariance(output.rows)
            self.factors.append([approx_factor(matrix, len(output.rows), t, bits)] if t else [])
            self.factors[-1] += approx_exact_factor(matrix, len(output.rows), t) if bits > QUICK_BITS else []
            try:
                self.posteriors.append(
                    Posterior(Views(history, self.factors[-1]), t, [*range(len(self.factors[-1]))], None)
                )
            except Rejected:
                raise Beyond("a covariance matrix is not shown to be positive definite") from None

    def proofs(self) -> list[Rounded]:
        views = ([*posterior.views()][-1][0] for posterior in self.posteriors)
        return [view.factor for view in views if isinstance(view.factor, Rounded)]

    def estimate(self, output: int, j: int) -> Estimate:
        posterior = self.posteriors[output]
        views = sorted(
            posterior.views(), key=lambda own: (isinstance(own[0], ExactView), own[0].bits), reverse=True
        )
        a = next(filter(None, (posterior.estimate(view, n, j) for view, n in views)))
        return Estimate.exactly(a.mean, a.variance, self.bits) if a.shift.zero and a.drop.zero else a

    def weighted(self, weights: dict[int, Fraction], spot: Spot, shift: Fraction = ZERO) -> Estimate:
        """The moments of shift + Σ weight · output."""
        total = Estimate.exactly(shift, ZERO, self.bits)
        for output, weight in weights.items():
            a, square = self.estimate(output, spot[output]), weight * weight
            total = Estimate(
                exact_sum([total.mean, weight * a.mean]),
                exact_sum([total.variance, square * a.variance]),
                total.shift + a.shift.times(weight),
                total.drop + a.drop.times(square),
            )
        return total


class Channel:
    """G12: the Cholesky factor of the posterior of Σ weight · output, on anchors and then on other points.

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
        sharp = self.factor.definite(self.count) and 2 * self.factor.slack[self.count] < 1 << model.bits
        if not (sharp and all(row[-1] > 0 for row in self.factor.rows)):
            raise Beyond("the covariance of the anchors is not shown to be positive definite")

    def anchor_rows(self) -> list[Row]:
        """For a channel of one output, the anchors as further rows of its C."""
        return [Row(self.anchors[n][self._parts[0][0]], ZERO, self.jitter) for n in self.kept]

    @cached_property
    def joint(self) -> Posterior:
        """For a channel of one output, its posterior after those rows too. Only its factor has a meaning."""
        output = self._parts[0][1]
        rows = [*output.observations, *map(Observation._make, self.anchor_rows())]
        views = Views(History(output.pool, rows), [self.hint._replace(merged=len(output.y))])
        return Posterior(views, len(rows), [0], None)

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

    def _vector(self, entries: list[Formal]) -> Vector:
        return Vector(self.factor, [enclose(entry, self.model.bits) for entry in entries])

    def _on_anchors(self, vector: Vector) -> list[Interval]:
        bits, count, factor = self.model.bits, self.count, self.factor
        found = [Interval(0, 0, 0, bits)] * len(self.anchors)
        if image := vector.image(count):
            off = factor.gain[count] * image.spread + count
            error = off + (3 * factor.slack[count] * (isqrt(image.squares[count]) + 1 + off) >> bits) + 1
            for n, z in zip(self.kept, image.z[self.start :], strict=True):
                found[n] = Interval(z - error, z + error, image.exponent, bits).times(self.scale)
        return found

    def on_anchors(self, spot: Spot) -> list[Interval]:
        return self._on_anchors(self._vector([self._against(i, spot) for i in range(self.count)]))

    def anchor_loadings(self, n: int) -> list[Interval]:
        entries = [self._against(i, self.anchors[n]) for i in range(self.count)]
        if self.jitter:
            entries[self.start + n] = add(entries[self.start + n], constant(self.jitter))
        return self._on_anchors(self._vector(entries))

    def loadings(self, spots: list[Spot]) -> list[list[Interval]]:
        """The rows of the factor for these points, with a column for each anchor and each of them."""
        bits, earlier = self.model.bits, [*self._earlier]
        vectors = [self._vector([self._against(i, spot) for i in range(self.count)]) for spot in spots]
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
        return [
            self._on_anchors(vector) + [entry.times(self.scale) for entry in row]
            for vector, row in zip(vectors, rows, strict=True)
        ]


def _scaled(entry: Formal, weight: Fraction) -> Formal:
    return entry if weight == ONE else multiply(constant(weight), entry)
