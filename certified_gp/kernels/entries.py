"""Kernel values as exact formal entries, and their balls (lemma K3).

An entry is a polynomial with rational coefficients in a few transcendental atoms. Entries that are equal
as polynomials are equal as numbers, which is how ties and singular matrices are proved.
"""

from collections.abc import Callable, Iterable
from functools import cache, reduce
from typing import Any, TypeAlias

import numpy as np

from certified_gp import kernels
from certified_gp.kernels.ball_profiles import bounded, exp_sine, inverse_power, matern
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.rationals import fmpq, rational, rational_sqrt
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import Number, finite

Atom: TypeAlias = tuple[Any, ...]  # a key of _ATOMS, then its rational arguments
Monomial: TypeAlias = tuple[Atom, ...]  # sorted; empty for a rational term
Entry: TypeAlias = tuple[tuple[Monomial, fmpq], ...]  # sorted, with no zero coefficient
Formula: TypeAlias = Callable[[int, int], Entry]

ZERO: Entry = ()
ONE: Entry = (((), fmpq(1)),)
_RATIONAL_SINES = {
    fmpq(1, 6): fmpq(1, 4),
    fmpq(1, 4): fmpq(1, 2),
    fmpq(1, 3): fmpq(3, 4),
    fmpq(1, 2): fmpq(1),
}


def constant(value: fmpq) -> Entry:
    return (((), value),) if value != 0 else ZERO


def combination(terms: Iterable[tuple[fmpq | int, Entry]]) -> Entry:
    """Σ weight · entry."""
    return _collected((monomial, weight * factor) for weight, entry in terms for monomial, factor in entry)


def product(first: Entry, second: Entry) -> Entry:
    return _collected((_joined(m, n), a * b) for m, a in first for n, b in second)


def rational_value(entry: Entry) -> fmpq | None:
    if len(entry) == 1 and not entry[0][0]:
        return entry[0][1]
    return None if entry else fmpq(0)


def _collected(terms: Iterable[tuple[Monomial, fmpq]]) -> Entry:
    # Sorting compares rationals inside FLINT, which is much cheaper than hashing them.
    totals: list[tuple[Monomial, fmpq]] = []
    for monomial, factor in sorted(terms, key=lambda term: term[0]):
        if totals and totals[-1][0] == monomial:
            factor += totals.pop()[1]
        totals.append((monomial, factor))
    return tuple(term for term in totals if term[1] != 0)


def _joined(first: Monomial, second: Monomial) -> Monomial:
    atoms = sorted(first + second)
    if len(atoms) > 1 and atoms[1][0] == "E":  # "E" sorts first, and each monomial has at most one
        atoms[:2] = [("E", atoms[0][1] + atoms[1][1])]
    return tuple(atoms)


def _atom(*atom: Any) -> Entry:
    return (((atom,), fmpq(1)),)


def _sine(turns: fmpq, weight: fmpq) -> Entry:
    """exp(−2 · weight · sin²(π · turns))."""
    folded = abs(turns - (turns + fmpq(1, 2)).floor())
    if folded == 0:
        return ONE
    if folded.q <= 6 and folded in _RATIONAL_SINES:
        return _atom("E", 2 * weight * _RATIONAL_SINES[folded])
    return _atom("S", folded, weight)


def _exactly(value: Number) -> fmpq:
    return rational(finite(value))


def formula(kernel: kernels.Kernel, points: ExactArray) -> Formula:
    """The function from two candidates' indices to their entry, for a validated kernel."""
    if isinstance(kernel, kernels.Matrix):
        return lambda i, j: constant(_exactly(kernel.values.at(i, j)))
    if isinstance(kernel, kernels.Combination):
        parts = [formula(part, points) for part in kernel.kernels]
        if isinstance(kernel, kernels.Sum):
            return lambda i, j: combination((1, part(i, j)) for part in parts)
        return lambda i, j: reduce(product, (part(i, j) for part in parts))
    if not isinstance(kernel, kernels.Named):
        raise TypeError(f"{type(kernel).__name__} is not one of certified_gp.kernels")
    columns, variance = list(kernel.columns(points.shape[1])), _exactly(kernel.variance)
    if variance == 0:
        return lambda i, j: ZERO
    if isinstance(kernel, kernels.Polynomial | kernels.Tanimoto):
        shape = _of_inner_products(kernel, points, columns)
        return lambda i, j: constant(variance * shape(i, j))
    scales, value = _named(kernel, points.shape[1])

    @cache
    def scaled(index: int) -> tuple[fmpq, ...]:
        coordinates = points.row(index)
        return tuple(rational(coordinates[d]) / scale for d, scale in zip(columns, scales, strict=True))

    return lambda i, j: tuple(
        (monomial, variance * factor) for monomial, factor in value(scaled(i), scaled(j))
    )


def _of_inner_products(
    kernel: kernels.Polynomial | kernels.Tanimoto, points: ExactArray, columns: list[int]
) -> Callable[[int, int], fmpq]:
    """The kernel before `variance`. Fingerprints are mostly zeros, so only the other coordinates are kept."""
    read = np.array(columns, dtype=np.intp)

    @cache
    def sparse(index: int) -> dict[int, fmpq]:
        row = points.take((index, read))
        # A coordinate that is not a double may round to 0 without being 0.
        kept = np.flatnonzero(row.compact) if row.are_doubles else np.arange(len(row))
        return dict(zip(kept.tolist(), map(_exactly, row.take(kept).values()), strict=True))

    def dot(i: int, j: int) -> fmpq:
        x, y = sparse(i), sparse(j)
        return sum((x[position] * y[position] for position in x.keys() & y.keys()), fmpq(0))

    if isinstance(kernel, kernels.Polynomial):
        offset, degree = _exactly(kernel.offset), int(kernel.degree)
        return lambda i, j: (offset + dot(i, j)) ** degree
    square = cache(lambda index: dot(index, index))

    def tanimoto(i: int, j: int) -> fmpq:
        shared = dot(i, j)
        union = square(i) + square(j) - shared
        return shared / union if union else fmpq(1)

    return tanimoto


Vector: TypeAlias = tuple[fmpq, ...]


def _squared_distance(x: Vector, y: Vector) -> fmpq:
    return sum(((a - b) ** 2 for a, b in zip(x, y, strict=True)), fmpq(0))


def _named(kernel: kernels.Named, dimension: int) -> tuple[list[fmpq], Callable[[Vector, Vector], Entry]]:
    """What to divide each column by, and the kernel before `variance` on the points so scaled."""
    unscaled = [fmpq(1)] * len(kernel.columns(dimension))
    match kernel:
        case kernels.Constant():
            return unscaled, lambda x, y: ONE
        case kernels.Periodic():
            weights = [1 / _exactly(scale) ** 2 for scale in kernel.lengthscales(dimension)]
            return [_exactly(period) for period in kernel.periods(dimension)], lambda x, y: reduce(
                product, (_sine(a - b, weight) for a, b, weight in zip(x, y, weights, strict=True)), ONE
            )
        case kernels.ExpSineSquared():
            weight = 1 / _exactly(kernel.lengthscale[0]) ** 2
            periods = [_exactly(kernel.period)] * len(unscaled)
            return periods, lambda x, y: _radial_sine(_squared_distance(x, y), weight)
        case kernels.Stationary():
            profile = radial_profile(kernel)
            scales = [_exactly(scale) for scale in kernel.lengthscales(dimension)]
            return scales, lambda x, y: ONE if x == y else profile(_squared_distance(x, y))
    raise TypeError(f"{type(kernel).__name__} is not one of certified_gp.kernels")


def radial_profile(kernel: kernels.Stationary) -> Callable[[fmpq], Entry]:
    """The kernel as a function of r² > 0."""
    match kernel:
        case kernels.RBF():
            return lambda squared: _atom("E", squared / 2)
        case kernels.Matern():
            nu = _exactly(kernel.nu)
            return lambda squared: _atom("M", nu, squared)
        case kernels.RationalQuadratic():
            alpha = _exactly(kernel.alpha)
            if kernel.is_rational:
                return lambda squared: constant((1 + squared / (2 * alpha)) ** -int(alpha.p))
            return lambda squared: _atom("P", 1 + squared / (2 * alpha), alpha)
    raise TypeError(f"{type(kernel).__name__} is not one of certified_gp.kernels")


def _radial_sine(squared_turns: fmpq, weight: fmpq) -> Entry:
    turns = rational_sqrt(squared_turns)
    return _atom("R", squared_turns, weight) if turns is None else _sine(turns, weight)


_ATOMS: dict[str, Callable[..., arb]] = {
    "E": lambda q: arb(-q).exp(),
    "M": lambda nu, squared: matern(nu)(2 * nu * squared),
    "P": lambda base, alpha: inverse_power(arb(base - 1), alpha),
    "R": lambda squared, weight: exp_sine(arb(squared).sqrt().sin_pi(), weight),
    "S": lambda turns, weight: exp_sine(arb.sin_pi_fmpq(turns), weight),
}


def evaluate(entry: Entry) -> arb:
    """A ball around the entry, at the current precision."""
    total = arb(0)
    for monomial, factor in entry:
        term = arb(factor)
        for name, *arguments in monomial:
            term *= bounded(_ATOMS[name](*arguments))
        total += term
    return total
