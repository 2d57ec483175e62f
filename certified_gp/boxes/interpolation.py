"""How far the kernel's features inside a cell can be from an average of those at its vertices.

These are lemmas X2 to X4. They need a *mixture*: a kernel that is an average of RBF kernels.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from math import isqrt
from typing import NamedTuple

from certified_gp import kernels
from certified_gp.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.arithmetic.float_rounding import above
from certified_gp.arithmetic.rationals import fraction
from certified_gp.exact.arrays import ExactArray, Floats
from certified_gp.exact.numbers import finite
from certified_gp.kernels import entries

BITS = 160
_ROOT_BITS = 120
_MIXTURES = (kernels.Constant, kernels.RBF, kernels.Matern, kernels.RationalQuadratic)
_WIDEST = Fraction(3, 4)


class Remainder(NamedTuple):
    """ψ(x) is within `error` of c times an average of ψ at the vertices, with 1 ≤ c ≤ 1 + `stretch`."""

    stretch: float
    error: float | Floats
    """One number, or one for each vertex."""


ONLY_VERTICES = Remainder(0, 0)
"""For cells whose only points are their vertices."""


class Features:
    """What a kernel that is PSD by theorem lets one say about all the points of a cell."""

    def __init__(self, kernel: kernels.Kernel, dimension: int) -> None:
        self._kernel, self._origin = kernel, [Fraction(0)] * dimension
        leaves = [leaf for leaf in kernel.leaves() if isinstance(leaf, kernels.Named)]
        self.read = {
            c for leaf in leaves if not isinstance(leaf, kernels.Constant) for c in leaf.columns(dimension)
        }
        self.is_mixture = all(isinstance(leaf, _MIXTURES) for leaf in leaves)
        self.is_rough = self.is_mixture and any(isinstance(k, kernels.Matern) and k.nu < 1 for k in leaves)
        self._rates = _gaussian_rates(kernel, dimension)
        self._along: dict[tuple[int, Fraction], arb] = {}

    def _entry(self, first: Sequence[Fraction], second: Sequence[Fraction]) -> entries.Entry:
        return entries.formula(self._kernel, ExactArray.of_numbers([*first, *second]).reshape(2, -1))(0, 1)

    def variance_at(self, point: Sequence[Fraction]) -> Fraction:
        """k(x, x), which is always rational."""
        value = entries.rational_value(self._entry(point, point))
        if value is None:
            raise TypeError("the kernel's diagonal is not rational")
        return fraction(value)

    @cached_property
    def _level(self) -> Fraction:
        return self.variance_at(self._origin)

    def at_gap(self, gaps: dict[int, Fraction]) -> arb:
        """The kernel between two points with these gaps in these columns, at the current precision."""
        point = [gaps.get(column, zero) for column, zero in enumerate(self._origin)]
        return entries.evaluate(self._entry(self._origin, point))

    def remainder(self, widths: dict[int, Fraction]) -> Remainder | None:
        """For cells that are at most this wide in these columns, and have only their ends in the others."""
        if not widths:
            return ONLY_VERTICES
        if not self.is_mixture:
            return None
        with working_precision(BITS):
            level = ball(self._level)
            found = (
                self._of_mixture(widths, level)
                if self._rates is None
                else _of_rbf(self._rates, widths, level)
            )
            if found is None:
                return None
            return Remainder(
                above(enclosure(found[0]).high), above(enclosure(found[1].abs_upper().sqrt()).high)
            )

    def _term(self, square: Fraction, side: int, gaps: dict[int, Fraction]) -> arb:
        """A bound from above on side · k(√square · gaps), since a mixture does not rise with any gap."""
        root = Fraction(isqrt(int(square * 4**_ROOT_BITS)) + (side < 0), 2**_ROOT_BITS)
        return side * self.at_gap({column: root * gap for column, gap in gaps.items()})

    def smooth_error(self, widths: dict[int, Fraction], cut: Fraction) -> arb:
        """The first part of ρ in lemma X10, where `cut` is τ."""
        first, second, third = (self._term(n / (2 * cut), (-1) ** (n + 1), widths) for n in (1, 2, 3))
        return (ball(cut * cut * Fraction(41, 8)) * (first + 2 * second + third)).abs_upper().sqrt()

    def _of_mixture(self, widths: dict[int, Fraction], level: arb) -> tuple[arb, arb]:
        """Lemma X3."""
        at, half = self._term, Fraction(1, 2)
        total = level + 2 * at(half * half, -1, widths) + at(half, 1, widths)
        for column, width in widths.items():
            if (column, width) not in self._along:
                gap = {column: width}
                falls = 5 * at(half, -1, gap) + 4 * at(Fraction(1), 1, gap) + at(3 * half, -1, gap)
                self._along[column, width] = level + falls / 2
            total += self._along[column, width]
        return arb(0), total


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
        for column, length in zip(kernel.columns(dimension), kernel.lengthscales(dimension), strict=True):
            rates[column] += finite(length) ** -2
    elif isinstance(kernel, kernels.Product):
        for part in kernel.kernels:
            if (more := _gaussian_rates(part, dimension)) is None:
                return None
            rates = [a + b for a, b in zip(rates, more, strict=True)]
    elif not isinstance(kernel, kernels.Constant):
        return None
    return rates
