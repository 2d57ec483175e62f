"""The kernels, written a second time: as data, with their faults, and as formal entries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache, partial, reduce
from math import isqrt
from operator import mul
from typing import Any, NamedTuple

from .. import limits
from ..arithmetic.formal import ONE, Formal, Matrix, add, atom, constant, multiply, over_one_denominator
from ..limits import Malformed, hold, size, spend, spend_dividing
from ..reading import Number, choice, fields, finite, is_count, items, table, typed, whole

Points = Sequence[Sequence[Any]]  # fractions or finite floats, once rule V1 has passed
DEFAULTS = {"nu": "5/2", "offset": "0"}  # every other parameter defaults to 1
SQUARED_SINES = {Fraction(1, n): Fraction(quarters, 4) for n, quarters in ((6, 1), (4, 2), (3, 3), (2, 4))}


@dataclass
class Kernel:
    """A kernel with its defaults filled in, so that equal kernels compare equal."""

    type: str
    parts: list[Kernel] = field(default_factory=list)
    table: list[list[Any]] = field(default_factory=list)
    dims: list[int] = field(default_factory=list)
    numbers: dict[str, Any] = field(default_factory=dict)
    scales: dict[str, list[Any]] = field(default_factory=dict)

    def leaves(self) -> list[Kernel]:
        return [leaf for part in self.parts for leaf in part.leaves()] if self.parts else [self]

    def constant_diagonal(self) -> bool:
        return all(leaf.type in KINDS and KINDS[leaf.type].unit_diagonal for leaf in self.leaves())


def read_kernel(value: Any, width: int, read: Callable[[Any, str], Number], depth: int = 0) -> Kernel:
    if depth > limits.KERNEL_DEPTH:
        raise Malformed(f"kernels are nested more than {limits.KERNEL_DEPTH} deep")
    kinds = [*KINDS, "matrix", "sum", "product"]
    kind = choice(typed(value, dict, "kernel").get("type"), "kernel.type", kinds)
    if kind == "matrix":
        rows = fields(value, "kernel", "type values")["values"]
        return Kernel(kind, table=table(rows, "kernel.values", read))
    if kind not in KINDS:
        parts = typed(fields(value, "kernel", "type kernels")["kernels"], list, "kernel.kernels")
        if not parts:
            raise Malformed(f"a {kind} needs at least one kernel")
        kernel = Kernel(kind, [read_kernel(part, width, read, depth + 1) for part in parts])
        if len(kernel.leaves()) > limits.KERNEL_PARTS:
            raise Malformed(f"the kernel has more than {limits.KERNEL_PARTS} parts")
        return kernel
    fields(value, "kernel", "type", f"variance dims {KINDS[kind].parameters}")
    spend(200 + 20 * width)
    hold(width)
    kernel = Kernel(kind, dims=items(value.get("dims", [*range(width)]), "kernel.dims", whole))
    for name in ["variance", *KINDS[kind].parameters.split()]:
        given, where = value.get(name, DEFAULTS.get(name, "1")), f"kernel.{name}"
        if name in ("lengthscale", "period"):
            scales = items(given if type(given) is list else [given], where, read)
            kernel.scales[name] = scales * _scale_count(kernel) if len(scales) == 1 else scales
        else:
            kernel.numbers[name] = read(given, where)
    return kernel


def _scale_count(leaf: Kernel) -> int:
    return 1 if leaf.type == "exp_sine_squared" else max(len(leaf.dims), 1)


def kernel_faults(leaf: Kernel, count: int, width: int) -> Iterator[tuple[str, bool]]:
    """The part of rule V1 that concerns one part of the kernel."""
    scales = [value for values in leaf.scales.values() for value in values]
    entries = [value for row in leaf.table for value in row]
    yield "not-finite", not all(map(finite, [*leaf.numbers.values(), *scales, *entries]))
    yield "size-mismatch", leaf.type == "matrix" and {len(leaf.table), *map(len, leaf.table)} != {count}
    yield "size-mismatch", not all(0 <= column < width for column in leaf.dims)
    lengths = {_scale_count(leaf)} | ({len(leaf.dims)} if leaf.type != "exp_sine_squared" else set())
    yield "size-mismatch", any(len(values) not in lengths for values in leaf.scales.values())
    positive = [*scales, leaf.numbers.get("nu", 1), leaf.numbers.get("alpha", 1)]
    yield "invalid-kernel-parameter", any(value <= 0 for value in positive)
    yield "invalid-kernel-parameter", not is_count(leaf.numbers.get("degree", ONE))


def psd_by_theorem(leaf: Kernel) -> bool:
    """Whether lemma K1 covers this part of a kernel, given that rule V1 has passed."""
    return leaf.type in KINDS and leaf.numbers["variance"] >= 0 and KINDS[leaf.type].psd(leaf)


def is_valid_by_theorem(leaf: Kernel, width: int) -> bool:
    """Whether this part has no fault, and is PSD on any points."""
    return not any(applies for _, applies in kernel_faults(leaf, 0, width)) and psd_by_theorem(leaf)


def entries(kernel: Kernel, points: Points) -> Matrix:
    """K as a function of two candidate indices. Rule V1 must have passed."""
    if kernel.parts:
        parts = [entries(part, points) for part in kernel.parts]
        join: Callable[[Formal, Formal], Formal] = add if kernel.type == "sum" else multiply
        return lambda i, j: reduce(join, [part(i, j) for part in parts])
    if kernel.type == "matrix":
        return _paid(lambda i, j: constant(kernel.table[i][j]))
    variance = kernel.numbers["variance"]
    return (KINDS[kernel.type].formula if variance else _constant)(kernel, points, variance)


def _constant(kernel: Kernel, points: Points, variance: Fraction) -> Matrix:
    return _paid(lambda i, j: constant(variance))


def _paid(matrix: Matrix) -> Matrix:
    def entry(i: int, j: int) -> Formal:
        spend(20)
        return matrix(i, j)

    return entry


def _geometry(kernel: Kernel, points: Points, scales: Any) -> Callable[[int, int], tuple[int, int, int]]:
    """Integers (dot, gap, unit) with x·x' = dot / unit and |x - x'|² = gap / unit, for the scaled columns."""

    @lru_cache(maxsize=8192)
    def point(i: int) -> tuple[list[int], int, int, int]:
        row = points[i]
        values = [Fraction(row[column]) for column in kernel.dims]
        if scales:
            spend_dividing(2 * len(values), max(size(q) for q in [*values, *scales]))
            values = [value / scale for value, scale in zip(values, scales, strict=False)]
        integers, unit = over_one_denominator(values)
        norm = sum(map(mul, integers, integers))
        return integers, unit, norm, norm.bit_length() + 2 * unit.bit_length()

    def products(i: int, j: int) -> tuple[int, int, int]:
        (x, a, xx, x_bits), (y, b, yy, y_bits) = point(i), point(j)
        spend_dividing(4 + len(x) // 16, x_bits + y_bits)
        ab = a * b
        dot = sum(map(mul, x, y)) * ab
        return dot, xx * b * b + yy * a * a - 2 * dot, ab * ab

    return products


def _rbf(kernel: Kernel, gap: int, unit: int, weight: Fraction = ONE) -> Formal:
    """weight times the kernel of variance 1 at r² = gap / unit. So are the next two."""
    return atom("E", gap, 2 * unit, ONE, weight)


def _matern(kernel: Kernel, gap: int, unit: int, weight: Fraction = ONE) -> Formal:
    return atom("M", gap, unit, kernel.numbers["nu"], weight)


def _rational_quadratic(kernel: Kernel, gap: int, unit: int, weight: Fraction = ONE) -> Formal:
    alpha = kernel.numbers["alpha"]
    spend_dividing(8, size(alpha))
    base = 1 + Fraction(gap, 2 * unit) / alpha
    if gap and not (alpha.denominator == 1 and alpha <= 64):
        return atom("P", base.numerator, base.denominator, alpha, weight)
    return _power(1 / base, alpha.numerator, weight)


def _stationary(profile: Callable[..., Formal], kernel: Kernel, points: Points, variance: Fraction) -> Matrix:
    products = _geometry(kernel, points, kernel.scales["lengthscale"])
    return lambda i, j: profile(kernel, *products(i, j)[1:], variance)


def _power(base: Fraction, degree: int, weight: Fraction) -> Formal:
    growth = degree.bit_length() if base in (-1, 0, 1) else size(base) * degree // 2
    spend_dividing(4, size(weight) + growth)
    return constant(weight * base**degree)


def _sine(u: Fraction, lengthscale: Fraction) -> Formal:
    """exp(-2 sin²(πu) / lengthscale²)."""
    spend_dividing(12, size(u, lengthscale))
    u, weight = abs(u - round(u)), lengthscale**-2
    if u in SQUARED_SINES:
        return atom("E", *(2 * weight * SQUARED_SINES[u]).as_integer_ratio())
    return atom("S", u.numerator, u.denominator, weight)


def _periodic(kernel: Kernel, points: Points, variance: Fraction) -> Matrix:
    columns = list(zip(kernel.dims, kernel.scales["period"], kernel.scales["lengthscale"], strict=False))

    def entry(i: int, j: int) -> Formal:
        x, y = points[i], points[j]
        gaps = [(Fraction(x[d]) - Fraction(y[d]), period, scale) for d, period, scale in columns]
        spend_dividing(1 + len(columns), max((size(gap, period) for gap, period, _ in gaps), default=0))
        factors = (_sine(gap / period, scale) for gap, period, scale in gaps)
        return reduce(multiply, factors, constant(variance))

    return entry


def _exp_sine_squared(kernel: Kernel, points: Points, variance: Fraction) -> Matrix:
    products = _geometry(kernel, points, kernel.scales["period"] * len(kernel.dims))
    lengthscale = kernel.scales["lengthscale"][0]
    weight = lengthscale**-2

    def entry(i: int, j: int) -> Formal:
        _, gap, unit = products(i, j)
        if isqrt(gap) ** 2 != gap:  # unit is a square
            return atom("R", gap, unit, weight, variance)
        return multiply(constant(variance), _sine(Fraction(isqrt(gap), isqrt(unit)), lengthscale))

    return entry


def _dot_product(kernel: Kernel, points: Points, variance: Fraction) -> Matrix:
    products = _geometry(kernel, points, None)

    def entry(i: int, j: int) -> Formal:
        dot, gap, unit = products(i, j)
        if kernel.type == "tanimoto":  # |x|² + |x'|² - x·x' = |x - x'|² + x·x'
            return _power(Fraction(dot, gap + dot) if gap else ONE, 1, variance)
        return _power(kernel.numbers["offset"] + Fraction(dot, unit), int(kernel.numbers["degree"]), variance)

    return entry


class Kind(NamedTuple):
    """A named kernel, with what is proved about it. Unless it says otherwise, nothing is."""

    parameters: str
    formula: Callable[[Kernel, Points, Fraction], Matrix]
    psd: Callable[[Kernel], bool] = lambda leaf: False  # the condition of lemma K1
    unit_diagonal: bool = False  # k(x, x) is the variance at every x
    profile: Callable[..., Formal] | None = None  # where it is PSD, a mixture of RBF kernels of r² (N15)


def _always(leaf: Kernel) -> bool:
    return True


KINDS = {
    "constant": Kind("", _constant, _always, True),
    "rbf": Kind("lengthscale", partial(_stationary, _rbf), _always, True, _rbf),
    "matern": Kind("lengthscale nu", partial(_stationary, _matern), _always, True, _matern),
    "rational_quadratic": Kind(
        "lengthscale alpha", partial(_stationary, _rational_quadratic), _always, True, _rational_quadratic
    ),
    "periodic": Kind("lengthscale period", _periodic, _always, True, _rbf),
    "exp_sine_squared": Kind("lengthscale period", _exp_sine_squared, lambda k: len(k.dims) <= 1, True, _rbf),
    "polynomial": Kind("degree offset", _dot_product, lambda k: bool(k.numbers["offset"] >= 0)),
    "tanimoto": Kind("", _dot_product, _always, True),
}
