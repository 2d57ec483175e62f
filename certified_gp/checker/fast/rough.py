"""Moments to about five digits, for a model that serves few steps, as each fit of a campaign does (N21).

They cost a fifth as much as those of N17, which are then needed only for the candidates that these leave.
"""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from math import floor
from operator import mul

from ..arithmetic.intervals import Interval
from ..limits import WORK, announce, hold, size, spend, spend_dividing
from ..model.candidates import Repeated, written
from ..model.kernels import Kernel, Points
from ..model.posterior import Pool
from .forms import Forms, KernelTable, Lanes, packed
from .kernels import Shape, scaled
from .lanes import doubles_are_standard
from .moments import BLOCK, Block, Errors, Moments, Reader, Unsuitable, screening_view

FEWEST_POINTS, MOST_COLUMNS, MOST_COORDINATES = 1000, 1000, 3 * 10**6
CELLS = 2**15  # of a table, between the squared distances 0 and 2^exponent
PART_BITS = 7  # of the place within a cell


class PackedPoints(Lanes):
    """Some candidates' coordinates, which no fit changes, and their squares."""

    def __init__(self, indices: range, columns: list[list[int]]) -> None:
        super().__init__(len(indices))
        own, self.indices = [column[indices.start : indices.stop] for column in columns], indices
        self.columns, self.squares = [*map(packed, own)], [packed([u * u >> 30 for u in c]) for c in own]

    def kernel(self, weights: list[int], sites: list[list[int]], table: KernelTable) -> Iterator[int]:
        """The kernel's values for each site, given the weight of each column."""
        norms = sum(map(mul, weights, self.squares))
        for site in sites:
            spend(self.count * (len(weights) + 4) // 8)
            margin = len(weights) + 2 << 31
            own = sum(w * (s * s >> 30) for w, s in zip(weights, site, strict=True)) + margin
            terms = zip(weights, site, self.columns, strict=True)
            products = sum((w * s >> 29) * column for w, s, column in terms if s)
            squares = norms + own * self.ones - products
            cells = self.words(squares << 4).cast("H")[3::4]
            yield table.values(self, cells, squares >> 44 - PART_BITS, PART_BITS)

    def moments(self, forms: Forms, prior: Block, columns: list[int]) -> Moments:
        shift, roots = forms.shift, forms.deviations(self, columns)
        errors = Errors(shift.error * shift.unit, 1.6 * prior.largest_variance, shift.unit * 2.0**63)
        block = prior._replace(indices=self.indices)
        return Moments(block, shift.values(self, columns), [*map(mul, roots, roots)], errors)


class Rough:
    """For one list of points, and kernels that read the columns `dims`."""

    def __init__(self, points: Points, dims: list[int]) -> None:
        hold(len(points) * len(dims))
        rows = [points[j] for j in range(len(points))]
        self.count, self.spans, self.columns = len(rows), list[Fraction](), list[list[int]]()
        for column in ([row[d] for row in rows] for d in dims):
            spend(40 * len(column))
            distinct = {id(value): value for value in column}.values()
            self.spans.append(Fraction(max(distinct)) - Fraction(min(distinct)))
            wholes = scaled(column, 2**30 / (self.spans[-1] or Fraction(1)))
            self.columns.append([*map(min(wholes).__rsub__, wholes)])
        blocks = (range(self.count)[start : start + BLOCK] for start in range(0, self.count, BLOCK))
        self.blocks = [PackedPoints(block, self.columns) for block in blocks]

    @staticmethod
    def suits(pool: Pool) -> bool:
        count, width = len(pool.points), len(pool.kernel.dims)
        sized = count >= FEWEST_POINTS and 0 < width <= min(MOST_COLUMNS, MOST_COORDINATES // count)
        constant = isinstance(pool.mean, Repeated) and written(pool.added) == [0]
        return sized and constant and pool.kernel.type in ("rbf", "matern") and doubles_are_standard()

    def _weights(self, kernel: Kernel) -> tuple[list[int], int]:
        """Each column's weight in the squared distance, and an exponent that bounds that."""
        spend_dividing(4 * len(self.spans), size(*self.spans, *kernel.scales["lengthscale"]))
        squares = [(a / b) ** 2 for a, b in zip(self.spans, kernel.scales["lengthscale"], strict=True)]
        exponent = max(Interval.of(sum(squares), 60).top + 1 & -2, 0)  # even, so that few tables are made
        return [floor(square * 2**29 / 2**exponent) for square in squares], exponent

    def scan(self, readers: list[Reader]) -> None:
        """Give each reader the moments of all the points, or none. All the readers must have one history."""
        kernel = readers[0].posterior.history.pool.kernel
        weights, exponent = self._weights(kernel)
        views = [(reader, found) for reader in readers if (found := screening_view(reader.posterior))]
        with suppress(Unsuitable):
            table = WORK.get().recall(KernelTable, Shape.of(kernel), exponent, CELLS)
            error = table.error(Fraction(len(weights) + 2 + (4096 >> PART_BITS), 4096))
            forms = [(reader, Forms(*found, kernel.numbers["variance"], error)) for reader, found in views]
            prior = Block.of(readers[0].posterior.history, [0])
            sites = [*{site: None for _, form in forms for site in form.sites}]
            places = [[column[site] for column in self.columns] for site in sites]
            for lanes in self.blocks:
                announce("Screening the candidates", lanes.indices.start, self.count)
                columns = dict(zip(sites, lanes.kernel(weights, places, table), strict=True))
                for reader, form in forms:
                    reader.take(lanes.moments(form, prior, [columns[site] for site in form.sites]))
