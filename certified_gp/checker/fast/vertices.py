"""Bounds on one output's moments at many vertices of a box at once (N22)."""

from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from itertools import repeat
from math import floor, inf, nextafter
from operator import add, and_, mul, rshift

from ..box_bounds import Loadings, VertexBounds, VertexMoments, skew
from ..box_cells import rounded
from ..box_grid import Codes, Grid
from ..box_outputs import Output
from ..formal import enclose
from ..kernels import Kernel
from ..limits import WORK, hold, size, spend, spend_dividing
from ..posterior import Posterior
from .forms import POINT, Forms, Lanes, LastRows, Table, packed
from .kernels import Shape, fast_kernel, pieces, radial
from .lanes import doubles_are_standard
from .moments import (
    FEWEST_TABULATED,
    Block,
    Bounds,
    Packed,
    Unsuitable,
    Whitening,
    blocks,
    bounds,
    screening_view,
)

CELL_BITS = 11  # a cell of the table spans 2^-11 of squared distance
PART_BITS = 11  # of the place within a cell
LARGEST_EXPONENT = 8  # the table ends at the squared distance 2^8, if not sooner
MOST_AXES = 64
LANES = 1024
TABLE_USES = 2  # for each of its cells, or else a table does not pay


class Crude:
    """For a radial kernel. A lane of a squared distance has its cell in the upper 32 bits."""

    def __init__(self, output: Output, grid: Grid, count: int) -> None:
        kernel, found = radial(output.data.kernel), screening_view(output.posterior)
        joint = screening_view(output.at([], with_anchors=True))
        usable = len(grid.rulers) <= MOST_AXES and doubles_are_standard()
        if not (usable and kernel and found and joint) or "period" in kernel.scales:
            raise Unsuitable
        (view, n), points = joint, output.posterior.history.pool.points
        self._sites, shape = [points[row.site] for row in view.rows[:n]], Shape.of(kernel)
        # The kernel values of the data must come first among those of all the rows.
        if (
            view.rows != found[0].rows
            or sum(len(ruler.positions) for ruler in grid.rulers) * TABLE_USES > count // 4
        ):
            raise Unsuitable
        terms = [self._terms(output, grid, kernel, place) for place in range(len(grid.rulers))]
        span, exponent = sum(max(map(max, each)) for each in terms), 0
        while span >> 32 + CELL_BITS + exponent and exponent < LARGEST_EXPONENT and _shows(shape, exponent):
            exponent += 1
        cells = 2 ** (CELL_BITS + exponent)
        if n * count < TABLE_USES * cells:
            raise Unsuitable
        self._table = table = WORK.get().recall(Table, shape, exponent, cells)
        error = table.error(Fraction(2 ** (32 - PART_BITS) + len(terms), 2**32))
        if span >> 32 >= cells:  # past the table's end, the kernel is taken as 0
            error += table.at(Fraction(cells)).at(-POINT)[1]
            hold(last := min(span >> 32, len(terms) * cells))
            table.entries += [bytes(8)] * (last + 1 - len(table.entries))
        variance, self._anchors = kernel.numbers["variance"], len(output.data.anchors)
        self._forms = Forms(*found, variance, error)
        self._last = LastRows(view, n, self._anchors, variance, error) if self._anchors else None
        self._error = 1.01 * (self._last.error + skew(view.factor, n, variance)) if self._last else 0.0
        self._added = [rounded(output.data.added, side) for side in (-1, 1)]
        self._terms_at = [[packed([min(q, cells << 32) for q in row]) for row in each] for each in terms]
        self._grid, self._lanes = grid, lru_cache(maxsize=2)(Lanes)
        middle = len(terms) // 2
        self._cut, self._parts = grid.shifts[middle], [self._part(0, middle), self._part(middle, len(terms))]

    def _terms(self, output: Output, grid: Grid, kernel: Kernel, place: int) -> list[list[int]]:
        """What each position on one axis adds to the squared distance from each site, rounded down."""
        ruler, found = grid.rulers[place], []
        scales = [*zip(kernel.dims, kernel.scales["lengthscale"], strict=False)]
        for number in range(len(ruler.positions)):
            own = dict(zip(ruler.axis.columns, ruler.coordinates(number), strict=True))
            pairs = [(c, output.data.read(c, own[c]), scale) for c, scale in scales if c in own]
            bits = max((size(x, a, site[c]) for c, x, a in pairs for site in self._sites), default=0)
            spend_dividing(6 * len(self._sites) * (len(pairs) + 1), 2 * bits)
            squares = (sum(((x - site[c]) / a) ** 2 for c, x, a in pairs) for site in self._sites)
            found.append([floor(square * 2 ** (32 + CELL_BITS)) for square in squares])
        return found

    def _part(self, first: int, last: int) -> Callable[[int], int]:
        """The sum of the terms of some axes, from their fields. It has one lane for each site."""
        grid = self._grid
        fields = [
            (self._terms_at[p], grid.shifts[p] - grid.shifts[first], grid.masks[p])
            for p in range(first, last)
        ]
        return lru_cache(maxsize=2**20 // len(self._sites))(
            lambda code: sum([terms[code >> shift & mask] for terms, shift, mask in fields])
        )

    def _kernel(self, lanes: Lanes, vertices: Codes) -> list[int]:
        """For each site, its kernel values with one lane for each vertex."""
        n, (low, high) = len(self._sites), self._parts
        spend(lanes.count * (n + 20) * (len(self._terms_at) + 8) // 32)
        lows, highs = map(and_, vertices, repeat(2**self._cut - 1)), map(rshift, vertices, repeat(self._cut))
        sums = map(add, map(low, lows), map(high, highs))
        squares = array("Q", b"".join([own.to_bytes(8 * n, "little") for own in sums]))
        return [
            self._table.values(
                lanes,
                memoryview(own).cast("I")[1::2],
                int.from_bytes(own, "little") >> 32 - PART_BITS,
                PART_BITS,
            )
            for own in (squares[site::n].tobytes() for site in range(n))
        ]

    def __call__(self, vertices: Codes) -> VertexMoments:
        found, forms, (least, most) = Bounds([], [], [], []), self._forms, self._added
        error, whitened = forms.shift.error * forms.shift.unit, [list[float]() for _ in range(self._anchors)]
        for start in range(0, len(vertices), LANES):
            lanes = self._lanes(len(own := vertices[start : start + LANES]))
            columns = self._kernel(lanes, own)
            shifts, deviations = forms.shift.values(lanes, columns), forms.deviations(lanes, columns)
            lows, highs = forms.least_variances(deviations), map(mul, deviations, deviations)
            found.mean_low.extend([shift - error for shift in shifts])
            found.mean_high.extend([shift + error for shift in shifts])
            found.variance_low.extend([nextafter(v + least, -inf) for v in lows] if most else lows)
            found.variance_high.extend([nextafter(v + most, inf) for v in highs] if most else highs)
            for column, more in zip(
                whitened, self._last.values(lanes, columns) if self._last else (), strict=True
            ):
                column += more
        return VertexMoments(*found, whitened, self._error)


def _shows(shape: Shape, exponent: int) -> bool:
    """Whether the kernel at the squared distance 2^exponent is large enough to matter."""
    return enclose(pieces(shape, 0).profile(2**exponent, 1), 64).top > 4 - POINT


class FastBounds(VertexBounds):
    """About `count` vertices will be asked for, which decides whether a table is worth making."""

    def __init__(self, output: Output, grid: Grid, count: int) -> None:
        super().__init__(output, grid)
        n, leaves = output.count, len(output.data.kernel.leaves())
        self.stages.insert(0, self._fine)
        self.cost = 12_000 + n * (600 * leaves + 6 * n)
        with suppress(Unsuitable):
            self.stages.insert(0, Crude(output, grid, count))
            self.cost = 2000 + n * (160 + 2 * n)

    def _fine(self, vertices: Codes) -> VertexMoments:
        """By N17."""
        output = self.output
        points = output.read(self.grid.points(vertices))
        found = bounds(output.at(points), range(output.count, output.count + len(points)))
        return VertexMoments(*found, *self.loadings(points, self._fine_loadings))

    def _fine_loadings(self, joint: Posterior, indices: range) -> Loadings:
        found = fine_loadings(joint, len(self.output.data.anchors), indices, self.output.variance)
        return found or self.exact_loadings(joint, indices)


def fine_loadings(
    joint: Posterior, count: int, indices: Sequence[int], variance: Fraction
) -> Loadings | None:
    """On the last `count` rows, which is at least one, for points of at most this prior variance."""
    history, columns, error = joint.history, [list[float]() for _ in range(count)], 0.0
    with suppress(Unsuitable):
        if doubles_are_standard() and (found := screening_view(joint)):
            view, n = found
            kernel = fast_kernel(
                history.pool.kernel, history.pool.points, n * len(indices) >= FEWEST_TABULATED
            )
            factor = Whitening(view, n, kernel.scale)
            for part in blocks(history, indices):
                values = Packed(kernel, Block.of(history, part), factor.sites)
                error = max(error, sum(factor.row_errors(values.error)[-count:]))
                for column, row in zip(columns, factor.rows[-count:], strict=True):
                    column += factor.whitened(row, values)
            return columns, 1.01 * ((error + 2.0**-50) * factor.unit + skew(view.factor, n, variance))
    return None
