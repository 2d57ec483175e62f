"""Linear functions on the cells and vertices of a box, and its linear constraints (lemmas X12 and X13)."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import compress, repeat
from math import inf, nextafter
from operator import add, mul

from ..arithmetic.formal import ZERO, exact_sum, over_one_denominator
from ..limits import require, size, spend, spend_dividing
from .axes import Box, OneHot
from .grid import CellList, Codes, Grid, Ruler


class Trend:
    """The function weights · x + constant, where x is a point of the box."""

    def __init__(self, weights: Sequence[Fraction], constant: Fraction, grid: Grid) -> None:
        self._weights, self._constant, self._grid = weights, constant, grid

    def _term(self, ruler: Ruler, position: float) -> Fraction:
        weights, values = [self._weights[c] for c in ruler.axis.columns], ruler.axis.coordinates(position)
        spend_dividing(len(values), size(*weights, *values))
        return exact_sum(map(mul, weights, values))

    def _in_wholes(self, terms: list[list[Fraction]]) -> tuple[int, list[list[int]], int]:
        """The constant and some terms for each axis, and the denominator that they share."""
        wholes, unit = over_one_denominator([self._constant, *(term for own in terms for term in own)])
        rest = iter(wholes)
        return next(rest), [[next(rest) for _ in own] for own in terms], unit

    @cached_property
    def _tables(self) -> tuple[int, list[list[int]], int]:
        return self._in_wholes([[self._term(r, at) for at in r.positions] for r in self._grid.rulers])

    def numerators(self, vertices: Codes) -> tuple[list[int], int]:
        """Its exact values, over one positive denominator."""
        constant, tables, unit = self._tables
        spend(2 * len(vertices) * len(tables), unit.bit_length() // 8)
        totals = [constant] * len(vertices)
        for table, shift, mask in zip(tables, self._grid.shifts, self._grid.masks, strict=True):
            totals = [total + table[c >> shift & mask] for total, c in zip(totals, vertices, strict=True)]
        return totals, unit

    def bounds(self, vertices: Codes) -> tuple[list[float], list[float]]:
        """Doubles below and above its values. A quotient of integers is rounded to the nearest double."""
        totals, unit = self.numerators(vertices)
        if max(map(abs, totals), default=0) >> 1000 >= unit:
            return [-inf] * len(totals), [inf] * len(totals)
        nearest = [total / unit for total in totals]
        return [*map(nextafter, nearest, repeat(-inf))], [*map(nextafter, nearest, repeat(inf))]

    def positive_on(self, cells: CellList) -> list[bool]:
        """For each cell, whether it is positive at every point."""
        terms, places = [], []
        for ruler, numbers in zip(self._grid.rulers, cells, strict=True):
            places.append({n: place for place, n in enumerate(set(numbers))})
            ends = map(ruler.intervals.__getitem__, places[-1])
            # On a one-hot axis the categories between the ends count too. On any other, a term is monotone.
            points = (range(e[0], e[-1] + 1) if isinstance(ruler.axis, OneHot) else e for e in ends)
            terms.append([min(self._term(ruler, at) for at in own) for own in points])
        constant, tables, unit = self._in_wholes(terms)
        spend(2 * len(cells[0]) * len(cells), unit.bit_length() // 8)
        totals = [constant] * len(cells[0])
        for table, place, numbers in zip(tables, places, cells, strict=True):
            totals = [*map(add, totals, map(table.__getitem__, map(place.__getitem__, numbers)))]
        return [total > 0 for total in totals]


class Constraints:
    """Those of a box, as functions that are at most 0 at every allowed point. An equality gives two."""

    def __init__(self, grid: Grid) -> None:
        self._grid, box = grid, grid.box
        rows = [*box.inequalities, *box.equalities, *(([-w for w in a], -b) for a, b in box.equalities)]
        self._excesses = [Trend(a, -b, grid) for a, b in rows]

    def rule_out(self, cells: CellList) -> bool:
        """Whether each of these cells breaks one constraint at all of its points."""
        for excess in self._excesses:
            left = [not broken for broken in excess.positive_on(cells)]
            cells = [[*compress(numbers, left)] for numbers in cells]
        return not cells[0]

    def allowed(self, vertices: Codes) -> Codes:
        grid = self._grid
        for excess in self._excesses:
            vertices = grid.store(compress(vertices, [v <= 0 for v in excess.numerators(vertices)[0]]))
        if excluded := grid.box.excluded:
            spend(100 * len(vertices) * grid.box.width)
            vertices = grid.store(c for c in vertices if tuple(grid.points([c])[0]) not in excluded)
        return vertices


def penalty(box: Box, multipliers: list[Fraction], grid: Grid) -> Trend:
    """p of lemma X13, which is at most 0 at every allowed point."""
    rows = [*box.inequalities, *box.equalities]
    require(len(multipliers) == len(rows), "B3", "there must be one multiplier for each constraint")
    least = min(multipliers[: len(box.inequalities)], default=ZERO)
    require(least >= 0, "B3", "the multiplier of an inequality is negative")
    sizes = [size(m, b, *a) // box.width for m, (a, b) in zip(multipliers, rows, strict=True)]
    spend_dividing(len(rows) * box.width, max(sizes, default=0))
    weights = [exact_sum(map(mul, multipliers, (a[c] for a, _ in rows))) for c in range(box.width)]
    return Trend(weights, -exact_sum(map(mul, multipliers, (b for _, b in rows))), grid)
