"""What the kernel shows of all the points of a cell (proofs/boxes.md, lemmas X2 to X4)."""

from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from .formal import ONE, ZERO, enclose
from .intervals import Interval
from .kernels import Kernel, entries
from .limits import require, size, spend_dividing

BITS = 200
ROOT_BITS = 160
NOTHING = Interval(0, 0, 0, BITS)
MIXTURES = ("constant", "rbf", "matern", "rational_quadratic")


class Remainder(NamedTuple):
    """Bounds on c - 1 and on ρ."""

    stretch: Interval
    error: Interval


class Features:
    """For a valid kernel that is PSD by theorem. The box has one value in each `fixed` column."""

    def __init__(self, kernel: Kernel, width: int, fixed: dict[int, Fraction]) -> None:
        self._given, self._kernel, self._width = kernel, _on_box(kernel, width, fixed), width
        self.read = {column for leaf in kernel.leaves() if leaf.type != "constant" for column in leaf.dims}
        self._points = [[ZERO] * width]
        self._entry = entries(self._kernel, self._points)

    def require_mixture(self, everywhere: bool = False) -> None:
        """Between the points of the box, or `everywhere`, as the lemmas that involve the sites need."""
        mixed = all(leaf.type in MIXTURES for leaf in (self._given if everywhere else self._kernel).leaves())
        require(mixed, "B4", "lemma X2 does not cover the kernel")

    def at_gap(self, gaps: dict[int, Fraction]) -> Interval:
        self._points.append([gaps.get(column, ZERO) for column in range(self._width)])
        return enclose(self._entry(0, len(self._points) - 1), BITS)

    def term(self, square: Fraction, weight: Fraction, gaps: dict[int, Fraction]) -> Interval:
        """A bound from above on weight · k(√square · gaps), since a mixture does not rise with any gap."""
        whole = Interval.of(square, BITS).sqrt().at(-ROOT_BITS)[weight < 0]
        return self.at_gap({c: gap * whole / 2**ROOT_BITS for c, gap in gaps.items()}).times(weight)

    def remainder(self, widths: dict[int, Fraction]) -> Remainder:
        """For cells that are at most this wide in these columns, and of width 0 in all others."""
        self.require_mixture()
        level = self.at_gap({})
        if _is_one_gaussian(self._kernel):
            return self._of_one_gaussian(widths, level)

        at, half = self.term, ONE / 2
        total = level + at(half / 2, -2 * ONE, widths) + at(half, ONE, widths)
        for column, width in widths.items():
            gap = {column: width}
            total += level + at(half, -5 * half, gap) + at(ONE, 2 * ONE, gap) + at(3 * half, -half, gap)
        return Remainder(Interval.of(0, BITS), total.upper().sqrt())

    def _of_one_gaussian(self, widths: dict[int, Fraction], level: Interval) -> Remainder:
        one, ys = Interval.of(1, BITS), dict.fromkeys(widths, Interval.of(0, BITS))
        for leaf in self._kernel.leaves():
            for column, length in zip(leaf.dims, leaf.scales.get("lengthscale", []), strict=False):
                if column in widths:
                    spend_dividing(4, size(widths[column], length))
                    ys[column] += Interval.of((widths[column] / (2 * length)) ** 2, BITS)
        kept, total = one, Interval.of(0, BITS)
        for y in ys.values():
            require((one.times(3) - y.times(4)).low >= 0, "B4", "the cells are too wide for lemma X4")
            kept, total = kept * (one - y), total + y * y / (one - y).times(2)
        return Remainder(one / kept.sqrt() - one, (level * total).sqrt())


def _on_box(kernel: Kernel, width: int, fixed: dict[int, Fraction]) -> Kernel:
    """Between points of the box, a polynomial of fixed columns is a constant, as is a sum of those."""
    folded = replace(kernel, parts=[_on_box(part, width, fixed) for part in kernel.parts])
    is_sum = (
        kernel.type == "sum" and folded != kernel and all(part.type == "constant" for part in folded.parts)
    )
    if not (is_sum or (kernel.type == "polynomial" and fixed.keys() >= {*kernel.dims})):
        return folded
    value = entries(kernel, [[fixed.get(column, ZERO) for column in range(width)]])(0, 0)
    return Kernel("constant", numbers={"variance": value.get((), ZERO)})


def _is_one_gaussian(kernel: Kernel) -> bool:
    return (
        all(map(_is_one_gaussian, kernel.parts))
        if kernel.type == "product"
        else kernel.type in ("rbf", "constant")
    )
