"""Moments to about five digits, for a model that serves few steps, as each fit of a campaign does (N19).

They cost a fifth as much as those of N17, which are then needed only for the candidates that these leave.
"""

from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from itertools import accumulate, pairwise, repeat
from math import floor, hypot, sqrt
from operator import mul

from ..candidates import Repeated, written
from ..formal import enclose
from ..intervals import Interval
from ..kernels import Kernel, Points
from ..limits import WORK, announce, hold, size, spend, spend_dividing
from ..posterior import Pool, Posterior, RoundedView
from .kernels import BITS, Shape, pieces, scaled
from .lanes import doubles_are_standard
from .moments import BLOCK, Block, Errors, Moments, Reader, Unsuitable, Whitening, screening_view

FEWEST_POINTS, MOST_ROWS, MOST_COLUMNS, MOST_COORDINATES = 1000, 1000, 1000, 3 * 10**6
CELLS = 2**15  # of a table, between the squared distances 0 and 2^exponent
PART_BITS = 7  # of the place within a cell
POINT = 24  # kernel values have this many bits after the point
ROW_POINT = 28  # and so have the rows of a factor


def _packed(values: Sequence[int]) -> int:
    """Values that are not negative, in lanes of 64 bits."""
    return int.from_bytes(array("Q", values), "little")


def _table(shape: Shape, exponent: int, width: int) -> tuple[list[bytes], int]:
    """For each cell, the kernel at its start and its fall within it. Also the error of any value."""
    exact, cut = pieces(shape, exponent + 1), BITS - POINT
    places = [1 + n / (2 * CELLS) for n in range(1, CELLS + 3)]
    wholes = exact.evaluate(places, [2.0**-52] * len(places))
    values = [*accumulate((max(x >> cut, 0) for x in wholes), min, initial=1 << POINT)]
    falls = [a - b for a, b in pairwise(values)]
    blur = Fraction(width + 2 + (4096 >> PART_BITS), 4096 * CELLS) * Fraction(2) ** exponent
    error = (1 << POINT) - enclose(exact.profile(*blur.as_integer_ratio()), 64).at(-POINT)[0]
    error += max(a - b for a, b in pairwise(falls)) + 5 * ((exact.error >> cut) + 2) + 1
    return [
        (fall << 32 | value).to_bytes(8, "little") for value, fall in zip(values, falls, strict=False)
    ], error


class Lanes:
    """Some candidates' coordinates, which no fit changes, and their squares."""

    def __init__(self, indices: range, columns: list[list[int]]) -> None:
        own = [column[indices.start : indices.stop] for column in columns]
        self.indices, self.ones = indices, _packed([1] * len(indices))
        self.columns, self.squares = [*map(_packed, own)], [_packed([u * u >> 30 for u in c]) for c in own]

    def words(self, lanes: int) -> memoryview:
        return memoryview(lanes.to_bytes(8 * len(self.indices), "little"))

    def combined(self, weights: list[int], columns: list[int]) -> Sequence[int]:
        """For sums below 2^63 in size."""
        spend(len(self.indices) * (len(weights) + 8) // 8)
        bias = self.ones << 63
        return self.words(sum(map(mul, weights, columns), bias) ^ bias).cast("q")

    def kernel(self, weights: list[int], sites: list[list[int]], table: list[bytes]) -> Iterator[int]:
        """The kernel's values for each site, given the weight of each column."""
        norms, mask = sum(map(mul, weights, self.squares)), self.ones * (2**32 - 1)
        for site in sites:
            spend(len(self.indices) * (len(weights) + 24) // 8)
            own = sum(w * (s * s >> 30) for w, s in zip(weights, site, strict=True)) + (
                len(weights) + 2 << 31
            )
            terms = zip(weights, site, self.columns, strict=True)
            products = sum((w * s >> 29) * column for w, s, column in terms if s)
            squares = norms + own * self.ones - products
            cells = self.words(squares << 4).cast("H")[3::4]
            entries = int.from_bytes(b"".join(map(table.__getitem__, cells)), "little")
            values, falls = (entries & mask) << PART_BITS, entries >> 32 & mask
            for bit in range(PART_BITS):  # long multiplication, in all lanes at once
                values -= ((squares >> 44 - PART_BITS + bit & self.ones) * (2**30 - 1) & falls) << bit
            yield values >> PART_BITS & mask


class Forms:
    """What turns kernel values with this `error` into bounds on the moments of one posterior."""

    def __init__(self, posterior: Posterior, view: RoundedView, n: int, error: int) -> None:
        variance, noise = (
            posterior.history.pool.kernel.numbers["variance"],
            min(r.noise for r in view.rows[:n]),
        )
        factor, self.prior = Whitening(view, n, variance), Block.of(posterior.history, [0])
        alphas = [alpha.times(variance) for alpha in view.weights(n)]
        power = max((alpha.top for alpha in alphas if not alpha.zero), default=0) + n.bit_length() - 36
        leak = n * Fraction(error, 2**POINT) ** 2 * variance
        if abs(power) > 400 or n > MOST_ROWS or 64 * leak >= noise:
            raise Unsuitable
        ends, total = [alpha.at(power) for alpha in alphas], self.prior.largest_variance
        self.sites, self.shift, self.shift_unit = (
            factor.sites,
            [low for low, _ in ends],
            2.0 ** (power - POINT),
        )
        blur = sum(abs(low) * error + (high - low << POINT) for low, high in ends)
        self.errors = Errors(1.01 * blur * self.shift_unit + 2.0**-700, 1.4 * total, 2.0 ** (power + 37))
        self.rows = [[w >> 60 - ROW_POINT for w in row] for row in factor.rows]
        self.square = factor.unit * factor.unit / 4 ** (POINT + ROW_POINT)
        self.eta = 1.01 * sqrt(leak / noise + 2.0**-100) * factor.root
        off = n * sqrt(n) * factor.unit / 2**ROW_POINT
        self.base = total * (1 + 2.0**-26) + 2 * self.eta * self.eta + 3 * off * factor.root

    def moments(self, lanes: Lanes, columns: list[int]) -> Moments:
        shifts = [*map(mul, lanes.combined(self.shift, columns), repeat(self.shift_unit))]
        norms = map(hypot, *(lanes.combined(row, columns) for row in self.rows))
        eta, base, square = self.eta, self.base, self.square
        roots = [eta + sqrt(base - square * norm * norm) for norm in norms]
        block = self.prior._replace(indices=lanes.indices)
        return Moments(block, shifts, [*map(mul, roots, roots)], self.errors)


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
        self.blocks = [Lanes(block, self.columns) for block in blocks]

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
            table, error = WORK.get().recall(_table, Shape.of(kernel), exponent, len(weights))
            forms = [(reader, Forms(reader.posterior, *found, error)) for reader, found in views]
            sites = [*{site: None for _, form in forms for site in form.sites}]
            places = [[column[site] for column in self.columns] for site in sites]
            for lanes in self.blocks:
                announce("Screening the candidates", lanes.indices.start, self.count)
                columns = dict(zip(sites, lanes.kernel(weights, places, table), strict=True))
                for reader, form in forms:
                    reader.take(form.moments(lanes, [columns[site] for site in form.sites]))
