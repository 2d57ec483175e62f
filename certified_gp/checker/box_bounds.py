"""Two-sided bounds in doubles on one output at many vertices, for any score to work with."""

from array import array
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import inf, nextafter
from typing import NamedTuple

from .box_grid import Codes, Grid
from .box_outputs import Output
from .factors import Rounded
from .intervals import Interval
from .limits import Beyond, spend
from .posterior import Estimate, Posterior, RoundedView

REMEMBERED = 2**19  # vertices


class VertexMoments(NamedTuple):
    """The moments after the data, with the prior mean taken off and with any added variance.

    `whitened` has a column for each anchor. At each vertex, its entries are within `whitened_error`, in norm,
    of the loadings L⁻¹c. Here c is the posterior covariance of the anchors with the vertex, and L is the
    Cholesky factor of the anchors' own covariance with their jitter. A bound or the error may be infinite.
    """

    mean_low: Sequence[float]
    mean_high: Sequence[float]
    variance_low: Sequence[float]
    variance_high: Sequence[float]
    whitened: Sequence[Sequence[float]]
    whitened_error: float


Stage = Callable[[Codes], VertexMoments]
Loadings = tuple[list[list[float]], float]


def outward(value: Interval) -> tuple[float, float]:
    if not value.zero and value.top > 1000:
        return -inf, inf
    exponent = -1000 if value.zero else max(value.top - 60, -1000)
    low, high = (float(end * Fraction(2) ** exponent) for end in value.at(exponent))
    return nextafter(low, -inf) if low else -(2.0**-1000), nextafter(high, inf) if high else 2.0**-1000


def ends(a: Estimate) -> tuple[float, float, float, float]:
    """Bounds on the mean and on the variance."""
    mean, variance = (Interval.of(value, a.shift.bits) for value in (a.mean, a.variance))
    return *outward(mean + a.shift), *outward(variance - a.drop)


def skew(factor: Rounded, n: int, variance: Fraction) -> float:
    """Lemma W5: how far W k can be from L⁻¹k in norm, for a point of at most this prior variance."""
    if min(row[-1] for row in factor.rows[:n]) <= 0:
        raise Beyond("a factor for anchors needs a positive diagonal")
    return outward(Interval(0, 3 * n * factor.slack[n], -factor.bits, 64).times(variance).sqrt())[1]


class VertexBounds:
    """`stages` give the bounds, the cheapest first. `cost` is the work for a vertex at the first of them."""

    def __init__(self, output: Output, grid: Grid) -> None:
        self.output, self.grid = output, grid
        self.stages: list[Stage] = [self._exactly]
        self.cost = 200_000 + output.count * (40_000 + 60 * output.count)

    def _exactly(self, vertices: Codes) -> VertexMoments:
        output = self.output
        points = output.read(self.grid.points(vertices))
        posterior, indices = output.at(points), range(output.count, output.count + len(points))
        found = [
            [*zip((-inf, inf, -inf, inf), *map(ends, posterior.estimates(j)), strict=True)] for j in indices
        ]
        best = [[choose(own[n]) for own in found] for n, choose in enumerate((max, min, max, min))]
        return VertexMoments(best[0], best[1], best[2], best[3], *self.loadings(points, self.exact_loadings))

    def loadings(self, points: list[list[Fraction]], how: Callable[[Posterior, range], Loadings]) -> Loadings:
        output = self.output
        indices = range(output.count, output.count + len(points))
        return how(output.at(points, with_anchors=True), indices) if output.data.anchors else ([], 0.0)

    def exact_loadings(self, joint: Posterior, indices: range) -> Loadings:
        """By W3 and W5, from the most precise view of the data and the anchors together."""
        columns, error = [list[float]() for _ in self.output.data.anchors], 0.0
        views = [(view, n) for view, n in joint.views() if isinstance(view, RoundedView)]
        if not views:
            raise Beyond("anchors need a rounded factor")
        view, n = views[-1]
        for j in indices:
            image = view.column(j, n).image(n)
            off = view.factor.gain[n] * image.spread + n if image else 0
            for column, z in zip(columns, image.z[n - len(columns) : n] if image else [0] * n, strict=False):
                low, high = outward(Interval(z - off, z + off, image.exponent if image else 0, 64))
                column.append(low if high < inf else 0.0)
                error = max(error, high - low)
        return columns, 1.01 * (error * len(columns) + skew(view.factor, n, self.output.variance))


class Remembered:
    """A stage for chunks of cells, which share many of their vertices with earlier ones."""

    def __init__(self, stage: Stage) -> None:
        self._stage, self._error = stage, 0.0
        self._places: dict[int, int] = {}
        self._columns: list[array[float]] = []

    def __call__(self, vertices: Codes) -> VertexMoments:
        if len(self._places) > REMEMBERED:
            self._places, self._columns = {}, []
        places = self._places
        new = [*dict.fromkeys(code for code in vertices if code not in places)]
        if new or not self._columns:
            found = self._stage(new)
            columns = [*found[:4], *found.whitened]
            self._columns = self._columns or [array("d") for _ in columns]
            for stored, column in zip(self._columns, columns, strict=True):
                stored.extend(column)
            places.update(zip(new, range(len(places), len(places) + len(new)), strict=True))
            self._error = max(self._error, found.whitened_error)
        spend(len(vertices) * (4 + len(self._columns)))
        wanted = [*map(places.__getitem__, vertices)]
        a, b, c, d, *whitened = ([*map(stored.__getitem__, wanted)] for stored in self._columns)
        return VertexMoments(a, b, c, d, whitened, self._error)
