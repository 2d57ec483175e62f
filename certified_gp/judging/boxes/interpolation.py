"""How far the kernel's features inside a cell can be from an average of those at its vertices.

These are lemmas X2 to X4. They need a *mixture*: a kernel that is an average of RBF kernels.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from typing import NamedTuple, TypeAlias

from certified_gp import kernels
from certified_gp.kernels import entries
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import above
from certified_gp.numbers.arithmetic.rationals import fmpq, fraction, rational
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import finite

BITS = 160
_MIXTURES = (kernels.Constant, kernels.RBF, kernels.Matern, kernels.RationalQuadratic)
_WIDEST = Fraction(3, 4)

Mixture: TypeAlias = Callable[[dict[int, fmpq]], arb]
"""From the squared gaps in some columns to the kernel's value."""


class Remainder(NamedTuple):
    """ψ(x) is within `error` of c times an average of ψ at the vertices, with 1 ≤ c ≤ 1 + `stretch`."""

    stretch: float
    error: float | Floats
    """One number, or one for each vertex."""
    diameter: float = 0
    """It bounds the distance from ψ(x) to ψ at each vertex of that average (lemma M6)."""


NO_REMAINDER = Remainder(0, 0)


class Features:
    """What a kernel that is PSD by theorem lets one say about all the points of a cell."""

    def __init__(
        self, kernel: kernels.Kernel, dimension: int, fixed: Mapping[int, Fraction] | None = None
    ) -> None:
        """`fixed` has the columns in which the box has one value. All that follows is about its points."""
        self._kernel, self._dimension = _on_box(kernel, dimension, fixed or {}), dimension
        leaves = [leaf for leaf in kernel.leaves() if isinstance(leaf, kernels.Named)]
        self.read = {
            c for leaf in leaves if not isinstance(leaf, kernels.Constant) for c in leaf.columns(dimension)
        }
        self.is_mixture = all(isinstance(leaf, _MIXTURES) for leaf in self._kernel.leaves())
        # Lemmas X8 and X10 are also about the data, which may lie outside the box.
        self.is_mixture_everywhere = all(isinstance(leaf, _MIXTURES) for leaf in leaves)
        self.is_rough = self.is_mixture_everywhere and any(
            isinstance(k, kernels.Matern) and k.nu < 1 for k in leaves
        )
        self.has_one_variance = not any(isinstance(leaf, kernels.Polynomial) for leaf in leaves)
        self._rates = _gaussian_rates(self._kernel, dimension)
        self._along: dict[tuple[int, Fraction], arb] = {}

    def variance_at(self, point: Sequence[Fraction]) -> Fraction:
        """k(x, x), which is always rational."""
        entry = entries.formula(self._kernel, ExactArray.of_numbers(point).reshape(1, -1))(0, 0)
        if (value := entries.rational_value(entry)) is None:
            raise TypeError("the kernel's diagonal is not rational")
        return fraction(value)

    @cached_property
    def _mixture(self) -> Mixture:
        return _mixture(self._kernel, self._dimension)

    def at_gap(self, gaps: dict[int, Fraction], square: Fraction = Fraction(1)) -> arb:
        """A mixture at √square times these gaps in these columns, at the current precision."""
        return self._mixture({c: rational(gap) ** 2 * rational(square) for c, gap in gaps.items()})

    def remainder(self, widths: dict[int, Fraction]) -> Remainder | None:
        """For cells that are at most this wide in these columns, and have only their ends in the others."""
        if not widths:
            return NO_REMAINDER
        if not self.is_mixture:
            return None
        with working_precision(BITS):
            level, rates = self.at_gap({}), self._rates
            found = self._of_mixture(widths, level) if rates is None else _of_rbf(rates, widths, level)
            if found is None:
                return None
            stretch, error = enclosure(found[0]), enclosure(found[1].abs_upper().sqrt())
            diameter = enclosure((2 * (level - self.at_gap(widths))).abs_upper().sqrt())
        return Remainder(above(stretch.high), above(error.high), above(diameter.high))

    def smooth_error(self, widths: dict[int, Fraction], cut: Fraction) -> arb:
        """The first term of ρ(m) in lemma X10, where `cut` is τ."""
        first, second, third = (self.at_gap(widths, n / (2 * cut)) for n in (1, 2, 3))
        return (ball(cut * cut * Fraction(41, 8)) * (first - 2 * second + third)).abs_upper().sqrt()

    def _of_mixture(self, widths: dict[int, Fraction], level: arb) -> tuple[arb, arb]:
        """Lemma X3."""
        total = level - 2 * self.at_gap(widths, Fraction(1, 4)) + self.at_gap(widths, Fraction(1, 2))
        for column, width in widths.items():
            if (column, width) not in self._along:
                first, second, third = (self.at_gap({column: width}, Fraction(n, 2)) for n in (1, 2, 3))
                self._along[column, width] = level - (5 * first - 4 * second + third) / 2
            total += self._along[column, width]
        return arb(0), total


def _on_box(kernel: kernels.Kernel, dimension: int, fixed: Mapping[int, Fraction]) -> kernels.Kernel:
    """Between points of the box, a polynomial of fixed columns is a constant, as is a sum of those."""
    if isinstance(kernel, kernels.Polynomial) and fixed.keys() >= set(kernel.columns(dimension)):
        return kernels.Constant(
            Features(kernel, dimension).variance_at([fixed.get(c, Fraction(0)) for c in range(dimension)])
        )
    if not isinstance(kernel, kernels.Combination):
        return kernel
    parts = [_on_box(part, dimension, fixed) for part in kernel.kernels]
    constants = [part.variance for part in parts if isinstance(part, kernels.Constant)]
    if isinstance(kernel, kernels.Sum) and len(constants) == len(parts) and tuple(parts) != kernel.kernels:
        return kernels.Constant(sum(constants))
    return type(kernel)(parts)


def _mixture(kernel: kernels.Kernel, dimension: int) -> Mixture:
    if isinstance(kernel, kernels.Combination):
        parts = [_mixture(part, dimension) for part in kernel.kernels]
        join = arb.__add__ if isinstance(kernel, kernels.Sum) else arb.__mul__
        return lambda squares: reduce(join, [part(squares) for part in parts])
    if not isinstance(kernel, _MIXTURES):
        raise TypeError(f"{type(kernel).__name__} is not a mixture")
    variance = finite(kernel.variance)
    if isinstance(kernel, kernels.Constant):
        return lambda squares: ball(variance)
    weights, profile = list(map(rational, _weights(kernel, dimension))), entries.radial_profile(kernel)

    def value(squares: dict[int, fmpq]) -> arb:
        squared = sum((weights[column] * square for column, square in squares.items()), fmpq(0))
        return ball(variance) * entries.evaluate(profile(squared) if squared else entries.ONE)

    return value


def _weights(kernel: kernels.Stationary, dimension: int) -> list[Fraction]:
    """The weight of each column's squared gap in r². A column may be listed several times."""
    weights = [Fraction(0)] * dimension
    for column, length in zip(kernel.columns(dimension), kernel.lengthscales(dimension), strict=True):
        weights[column] += finite(length) ** -2
    return weights


def _of_rbf(rates: Sequence[Fraction], widths: dict[int, Fraction], level: arb) -> tuple[arb, arb] | None:
    """Lemma X4."""
    kept, squared = arb(1), arb(0)
    for column, width in widths.items():
        y = ball(rates[column]) * ball(width) * ball(width) / 4
        if not y < ball(_WIDEST):
            return None
        kept *= 1 - y
        squared += y * y / (2 * (1 - y))
    return kept.rsqrt() - 1, level * squared


def _gaussian_rates(kernel: kernels.Kernel, dimension: int) -> list[Fraction] | None:
    """The S with k = k(x, x) · exp(−½ Σ S_d Δ_d²), for a product of RBF kernels and constants."""
    rates = [Fraction(0)] * dimension
    if isinstance(kernel, kernels.RBF):
        return _weights(kernel, dimension)
    if isinstance(kernel, kernels.Product):
        for part in kernel.kernels:
            if (more := _gaussian_rates(part, dimension)) is None:
                return None
            rates = [a + b for a, b in zip(rates, more, strict=True)]
    elif not isinstance(kernel, kernels.Constant):
        return None
    return rates
