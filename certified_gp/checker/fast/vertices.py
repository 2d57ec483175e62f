"""Bounds on one output's moments at many vertices of a box at once (N22)."""

from array import array
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache
from itertools import repeat
from math import floor, inf, nextafter
from operator import add, and_, mul, rshift

from ..arithmetic.doubles import rounded
from ..arithmetic.formal import enclose
from ..boxes.grid import Codes, Grid
from ..boxes.outputs import BoxOutput
from ..limits import WORK, hold, size, spend, spend_dividing
from ..model.bounds import Bounds
from ..model.kernels import Kernel
from .forms import POINT, Forms, KernelTable, Lanes, LastRows, packed
from .kernels import Shape, pieces, radial
from .lanes import doubles_are_standard
from .moments import Unsuitable, screening_view, skew

CELL_BITS = 11  # a cell of the table spans 2^-11 of squared distance
PART_BITS = 11  # of the place within a cell
LARGEST_EXPONENT = 8  # the table ends at the squared distance 2^8, if not sooner
MOST_AXES = 64
LANES = 1024
TABLE_USES = 2  # for each of its cells, or else a table does not pay


class Crude:
    """For a radial kernel. A lane of a squared distance has its cell in the upper 32 bits."""

    def __init__(self, output: BoxOutput, grid: Grid, count: int) -> None:
        kernel, found = radial(output.data.kernel), screening_view(output.posterior)
        joint = screening_view(output.joint or output.posterior)
        usable = len(grid.rulers) <= MOST_AXES and doubles_are_standard()
        if not (usable and kernel and found and joint) or "period" in kernel.scales:
            raise Unsuitable
        (view, n), points, shape = joint, output.data.pool.points, Shape.of(kernel)
        self._sites = [[*map(Fraction, points[row.site])] for row in view.rows[:n]]
        positions = sum(len(ruler.positions) for ruler in grid.rulers)
        # The kernel values of the data must come first among those of all the rows.
        if view.rows[: found[1]] != found[0].rows or positions * TABLE_USES > count // 4:
            raise Unsuitable
        terms = [self._terms(output, grid, kernel, place) for place in range(len(grid.rulers))]
        span, exponent = sum(max(map(max, each)) for each in terms), 0
        while span >> 32 + CELL_BITS + exponent and exponent < LARGEST_EXPONENT and _shows(shape, exponent):
            exponent += 1
        cells = 2 ** (CELL_BITS + exponent)
        if n * count < TABLE_USES * cells:
            raise Unsuitable
        self._table = table = WORK.get().recall(KernelTable, shape, exponent, cells)
        error = table.error(Fraction(2 ** (32 - PART_BITS) + len(terms), 2**32))
        if span >> 32 >= cells:  # past the table's end, the kernel is taken as 0
            error += table.at(Fraction(cells)).at(-POINT)[1]
            hold(last := min(span >> 32, len(terms) * cells))
            table.entries += [bytes(8)] * (last + 1 - len(table.entries))
        variance, self._anchors = kernel.numbers["variance"], output.anchors
        self._forms = Forms(*found, variance, error)
        self._last = last = LastRows(view, n, self._anchors, variance, error) if self._anchors else None
        self._error = 1.01 * (last.error + skew(view, n, output.anchors, variance)) if last else 0.0
        self._added = [rounded(output.data.added[0], side) for side in (-1, 1)]
        self._terms_at = [[packed([min(q, cells << 32) for q in row]) for row in each] for each in terms]
        self._grid, self._lanes = grid, lru_cache(maxsize=2)(Lanes)
        middle = len(terms) // 2
        self._cut, self._parts = grid.shifts[middle], [self._part(0, middle), self._part(middle, len(terms))]

    def _terms(self, output: BoxOutput, grid: Grid, kernel: Kernel, place: int) -> list[list[int]]:
        """What each position on one axis adds to the squared distance from each site, rounded down."""
        ruler, found = grid.rulers[place], []
        scales = [*zip(kernel.dims, kernel.scales["lengthscale"], strict=False)]
        for number in range(len(ruler.positions)):
            own = dict(zip(ruler.axis.columns, ruler.coordinates(number), strict=True))
            pairs = [(c, output.coordinate(c, own[c]), scale) for c, scale in scales if c in own]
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
        found = []
        for own in (squares[site::n].tobytes() for site in range(n)):
            cells, parts = memoryview(own).cast("I")[1::2], int.from_bytes(own, "little") >> 32 - PART_BITS
            found.append(self._table.values(lanes, cells, parts, PART_BITS))
        return found

    def __call__(self, vertices: Codes) -> Bounds:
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
            loadings = self._last.values(lanes, columns) if self._last else ()
            for column, more in zip(whitened, loadings, strict=True):
                column += more
        return Bounds(*found[:4], whitened, self._error)


def _shows(shape: Shape, exponent: int) -> bool:
    """Whether the kernel at the squared distance 2^exponent is large enough to matter."""
    return enclose(pieces(shape, 0).profile(2**exponent, 1), 64).top > 4 - POINT
