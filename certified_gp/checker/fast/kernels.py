"""Kernel values for many points at once, in fixed point and with a proved error (N15 and N16)."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial, reduce
from itertools import repeat
from math import factorial, floor, prod
from operator import add, mul
from typing import Any, NamedTuple

from ..arithmetic.formal import ONE, Formal, Matrix, enclose
from ..arithmetic.functions import cos_turns
from ..limits import WORK, size, spend, spend_dividing
from ..model.kernels import KINDS, Kernel, Points, entries, psd_by_theorem
from .lanes import FINE, SQUARE_BITS, Distances

BITS = 62  # a value is an integer times scale / 2^62
UNKNOWN = -(1 << 63)  # marks a value that only the exact formula can give
WIDE = 84  # the precision of the values that tables are made from
HIGHEST_DEGREE = 64
LEAST_BASE = Fraction(1, 2**100)  # of a polynomial; below it, the fixed point of coordinates is too coarse


class Values(NamedTuple):
    """For each site, the kernel at each of the points. No value is off by more than `error` units."""

    rows: list[list[int]]
    error: int


class Part(NamedTuple):
    """A kernel whose values on the pool are at most `scale` in size."""

    scale: Fraction
    values: Callable[[Sequence[int], Sequence[int]], Values]  # of the points and the sites


def fast_kernel(kernel: Kernel, points: Points, tabulate: bool) -> Part:
    """The kernel must be PSD on the points. Tables are worth making only for many values."""
    if tabulate and all(leaf.type == "matrix" or psd_by_theorem(leaf) for leaf in kernel.leaves()):
        return _part(kernel, points)
    return _one_by_one(kernel, points)


def _largest_diagonal(kernel: Kernel, points: Points) -> Fraction:
    matrix = entries(kernel, points)
    ends = (enclose(matrix(j, j), WIDE) for j in range(1 if kernel.constant_diagonal() else len(points)))
    return max(end.high * Fraction(2) ** end.exponent for end in ends)


def _one_by_one(kernel: Kernel, pool: Points) -> Part:
    matrix, scale = entries(kernel, pool), _largest_diagonal(kernel, pool)

    def values(points: Sequence[int], sites: Sequence[int]) -> Values:
        return _completed([[UNKNOWN] * len(points) for _ in sites], 0, matrix, scale, points, sites)

    return Part(scale, values)


def _completed(
    rows: list[list[int]], error: int, matrix: Matrix, scale: Fraction, points: Sequence[int], sites: Any
) -> Values:
    inverse = 1 / (scale or ONE)
    for site, row in zip(sites, rows, strict=True):
        for n in [n for n, value in enumerate(row) if value == UNKNOWN] if UNKNOWN in row else ():
            low, high = enclose(matrix(site, points[n]), WIDE).times(inverse).at(-BITS)
            row[n], error = max(low, -1 << BITS), max(error, high - low)
    return Values(rows, error)


def _part(kernel: Kernel, points: Points) -> Part:
    if kernel.parts:
        return reduce(_sum if kernel.type == "sum" else _product, [_part(k, points) for k in kernel.parts])
    return _FORMS.get(kernel.type, _one_by_one)(kernel, points)


def _sum(a: Part, b: Part) -> Part:
    spend_dividing(4, size(a.scale, b.scale))
    scale = a.scale + b.scale
    u = floor(a.scale / (scale or ONE) * 2**BITS)
    v = 2**BITS - u

    def values(points: Sequence[int], sites: Sequence[int]) -> Values:
        spend(4 * len(points) * len(sites))
        (first, e), (second, f) = a.values(points, sites), b.values(points, sites)
        pairs = (zip(xs, ys, strict=True) for xs, ys in zip(first, second, strict=True))
        return Values([[u * x + v * y >> BITS for x, y in row] for row in pairs], max(e, f) + 3)

    return Part(scale, values)


def _times(a: Values, b: Values) -> Values:
    spend(3 * sum(map(len, a.rows)))
    rows = [[x >> BITS for x in map(mul, xs, ys)] for xs, ys in zip(a.rows, b.rows, strict=True)]
    return Values(rows, a.error + b.error + (a.error * b.error >> BITS) + 2)


def _product(a: Part, b: Part) -> Part:
    spend_dividing(1, size(a.scale, b.scale))
    return Part(a.scale * b.scale, lambda *where: _times(a.values(*where), b.values(*where)))


def _constant(kernel: Kernel, _: Points) -> Part:
    variance = kernel.numbers["variance"]
    return Part(variance, lambda points, sites: Values([[1 << BITS] * len(points)] * len(sites), 0))


def _table(kernel: Kernel, _: Points) -> Part:
    table = kernel.table
    spend(5 * len(table) ** 2)
    ratios = (entry.as_integer_ratio() for row in table for entry in row if entry)
    top = max((a.bit_length() - b.bit_length() for a, b in ratios), default=0)
    scale = Fraction(2) ** (top + 1)

    def values(points: Sequence[int], sites: Sequence[int]) -> Values:
        return Values([scaled([table[i][j] for j in points], 2**BITS / scale) for i in sites], 1)

    return Part(scale, values)


def scaled(values: list[Any], factor: Fraction) -> list[int]:
    """The floor of each value times the factor."""
    distinct, (above, below) = dict(zip(map(id, values), values, strict=True)), factor.as_integer_ratio()
    ratios = [value.as_integer_ratio() for value in distinct.values()]  # grids and fingerprints have few
    spend(8 * len(values), size(factor) + max(map(max, ratios)).bit_length())
    found = [top * above // (bottom * below) for top, bottom in ratios]
    if len(found) == len(values):
        return found
    return [*map(dict(zip(distinct, found, strict=True)).__getitem__, map(id, values))]


def _coordinates(kernel: Kernel, rows: Points) -> list[list[int]]:
    """The columns that a kernel reads, over their length scales, at FINE bits."""
    scales = kernel.scales.get("lengthscale", [ONE] * len(kernel.dims))
    columns = zip(kernel.dims, scales, strict=False)
    return [scaled([row[d] for row in rows], 2**FINE / scale) for d, scale in columns]


def _on_circles(kernel: Kernel, rows: Points) -> list[list[int]]:
    """The points whose RBF kernel is the periodic kernel of the given ones (lemma K1)."""
    recall, found = WORK.get().recall, []
    periods, scales = kernel.scales["period"], kernel.scales["lengthscale"]
    for d, period, scale in zip(kernel.dims, periods, scales, strict=False):
        w = FINE + 4 + floor(1 / scale).bit_length()
        turns = scaled([row[d] for row in rows], 2**w / period)
        for quarter in (0, 1 << w - 2):
            found.append(scaled([recall(cos_turns, u - quarter, w) for u in turns], 2**FINE / scale / 2**w))
    return found


def distances(kernel: Kernel, pool: Points, points: Sequence[int], sites: Sequence[int]) -> Distances:
    """For a radial kernel. Site number n is the point len(points) + n of the result."""
    rows = [pool[j] for j in (*points, *sites)]
    columns = (_on_circles if "period" in kernel.scales else _coordinates)(kernel, rows)
    return Distances(columns, len(points), len(rows))


def _interpolating(nodes: range) -> list[list[int]]:
    """Row k gives 8! times the coefficient of x^k in the polynomial through values at these nine nodes."""
    columns = []
    for node in nodes:
        others, basis = [x for x in nodes if x != node], [1]
        for x in others:
            basis = [a - x * b for a, b in zip([0, *basis], [*basis, 0], strict=True)]
        columns.append([c * factorial(8) // prod(node - x for x in others) for c in basis])
    return [list(row) for row in zip(*columns, strict=True)]


NODES = range(-4, 5)
LAGRANGE = _interpolating(NODES)


class Pieces(dict[float, tuple[Any, ...]]):
    """N15: polynomials for f(q · 2^exponent), each about a centre of six bits, and made when first needed."""

    def __init__(self, profile: Callable[[int, int], Formal], exponent: int) -> None:
        self.profile, self.exponent, self.error = profile, exponent, 8
        self.negligible = 2.0  # past this `high`, f is below one unit

    def __missing__(self, centre: float) -> tuple[Any, ...]:
        if centre < 2**-40:
            return (UNKNOWN, *[0.0] * 8)
        above, below = centre.as_integer_ratio()
        top, bottom = above << max(self.exponent, 0), 240 * below << max(-self.exponent, 0)
        ends = [enclose(self.profile((240 + n) * top, bottom), WIDE).at(-WIDE) for n in NODES]
        lows, unit = [low for low, _ in ends], factorial(8) << WIDE - BITS
        terms = [sum(map(mul, row, lows)) for row in LAGRANGE]
        rounding = sum((3 * k + 1) * abs(terms[k]) << 2 * k for k in range(1, 9)) // unit >> 53
        self.error = max(self.error, rounding + (11 * max(b - a for a, b in ends) >> WIDE - BITS) + 8)
        if ends[4][1] < 1 << WIDE - BITS:
            self.negligible = min(self.negligible, 1 + centre)
        slopes = (terms[k] * (240 * below) ** k / (unit * above**k) for k in range(1, 9))
        self[centre] = (terms[0] // unit, *slopes)
        return self[centre]

    def evaluate(self, highs: Sequence[float], lows: Sequence[float]) -> list[int]:
        if (limit := self.negligible) > 1.1:
            return self._polynomials(highs, lows)
        spend(len(highs))
        found, near = [0] * len(highs), [n for n, a in enumerate(highs) if a <= limit]
        values = self._polynomials([highs[n] for n in near], [lows[n] for n in near])
        for n, value in zip(near, values, strict=True):
            found[n] = value
        return found

    def _polynomials(self, highs: Sequence[float], lows: Sequence[float]) -> list[int]:
        spend(12 * len(highs))
        return [
            c0 + floor(h * (c1 + h * (c2 + h * (c3 + h * (c4 + h * (c5 + h * (c6 + h * (c7 + h * c8))))))))
            for a, b in zip(highs, lows, strict=True)
            for q in [a - 1.0]
            for large in [q * 2.0**47]
            for centre in [q + large - large]
            for h in [q - centre + (b - 2.0**-52)]
            for c0, c1, c2, c3, c4, c5, c6, c7, c8 in [self[centre]]
        ]


class Shape(NamedTuple):
    """What a radial kernel's function of the squared distance depends on. No fit changes it."""

    type: str
    numbers: tuple[tuple[str, Fraction], ...]

    @staticmethod
    def of(kernel: Kernel) -> "Shape":
        return Shape(kernel.type, tuple((kernel.numbers | {"variance": ONE}).items()))


def pieces(shape: Shape, exponent: int) -> Pieces:
    profile: Any = KINDS[shape.type].profile
    return Pieces(partial(profile, Kernel(shape.type, numbers=dict(shape.numbers))), exponent)


def radial(kernel: Kernel) -> Kernel | None:
    """The same kernel as one part that falls with distance, if it is such a part times constants."""
    parts = kernel.parts if kernel.type == "product" else [kernel]
    others = [part for part in parts if part.type != "constant"]
    if len(others) != 1 or not all(map(psd_by_theorem, parts)) or not KINDS[others[0].type].profile:
        return None
    spend_dividing(len(parts), size(*(part.numbers["variance"] for part in parts)))
    variance = prod(part.numbers["variance"] for part in parts)
    return replace(others[0], numbers=others[0].numbers | {"variance": variance})


def _tabulated(kernel: Kernel, pool: Points) -> Part:
    matrix, scale = entries(kernel, pool), kernel.numbers["variance"]

    def values(points: Sequence[int], sites: Sequence[int]) -> Values:
        squares = distances(kernel, pool, points, sites)
        table = WORK.get().recall(pieces, Shape.of(kernel), squares.exponent + SQUARE_BITS)
        rows = [table.evaluate(*squares.doubles(len(points) + n)) for n in range(len(sites))]
        return _completed(rows, table.error + (squares.root_width >> 5), matrix, scale, points, sites)

    return Part(scale, values)


def _dot_products(kernel: Kernel, pool: Points, points: Sequence[int], sites: Sequence[int]) -> Any:
    """The distances, and for each site the pairs |x|² + |y|² and |x - y|². A norm is a distance from 0."""
    rows, count = [pool[j] for j in (*points, *sites)], len(points)
    squares = Distances([[*column, 0] for column in _coordinates(kernel, rows)], len(rows), len(rows) + 1)
    norms = squares.integers(len(rows))
    spend(12 * count * len(sites))
    sums = ((n, map(add, norms[:count], repeat(norms[n]))) for n in range(count, len(rows)))
    return squares, (zip(both, squares.integers(n), strict=False) for n, both in sums)


def _tanimoto(kernel: Kernel, pool: Points) -> Part:
    matrix, scale = entries(kernel, pool), kernel.numbers["variance"]

    def values(points: Sequence[int], sites: Sequence[int]) -> Values:
        squares, pairs = _dot_products(kernel, pool, points, sites)
        least = 6 * squares.error << BITS
        rows = [[(n - q << BITS) // (n + q) if n + q >= least else UNKNOWN for n, q in own] for own in pairs]
        return _completed(rows, 2, matrix, scale, points, sites)

    return Part(scale, values)


def _polynomial(kernel: Kernel, pool: Points) -> Part:
    variance, degree, offset = (kernel.numbers[name] for name in ("variance", "degree", "offset"))
    top = _largest_diagonal(replace(kernel, numbers=kernel.numbers | {"variance": ONE, "degree": ONE}), pool)
    if not (top > LEAST_BASE and 1 <= degree <= HIGHEST_DEGREE):
        return _one_by_one(kernel, pool)

    def values(points: Sequence[int], sites: Sequence[int]) -> Values:
        squares, pairs = _dot_products(kernel, pool, points, sites)
        base = floor(offset / top * 2**BITS)
        weight = floor(Fraction(2) ** (squares.exponent - 1 + BITS + 184) / top)
        rows = [[base + ((n - q) * weight >> 184) for n, q in own] for own in pairs]
        return reduce(_times, [Values(rows, (3 * squares.error * (weight + 1) >> 184) + 4)] * int(degree))

    spend_dividing(2, size(top) * int(degree))
    return Part(variance * top**degree, values)


_FORMS: dict[str, Callable[[Kernel, Points], Part]] = {
    **{name: _tabulated for name, kind in KINDS.items() if kind.profile},
    "constant": _constant,
    "matrix": _table,
    "polynomial": _polynomial,
    "tanimoto": _tanimoto,
}
