"""What the kernel shows of all the points of a cell (proofs/boxes.md, lemmas X2 to X4 and X10)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from math import isqrt
from operator import mul, sub
from typing import NamedTuple

from ..arithmetic.formal import ONE, ZERO, enclose
from ..arithmetic.gaussian import exp
from ..arithmetic.intervals import Interval
from ..limits import require, size, spend, spend_dividing
from ..model.kernels import Kernel, Points, entries
from ..model.outputs import Point

BITS = 200
ROOT_BITS = 160
NOTHING = Interval(0, 0, 0, BITS)
PLACES = 80  # scaled coordinates are rounded down to whole multiples of 2^-PLACES
LAST_TIER = 60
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
    are_constants = all(part.type == "constant" for part in folded.parts)
    is_sum = kernel.type == "sum" and folded != kernel and are_constants
    if not (is_sum or (kernel.type == "polynomial" and fixed.keys() >= {*kernel.dims})):
        return folded
    value = entries(kernel, [[fixed.get(column, ZERO) for column in range(width)]])(0, 0)
    return Kernel("constant", numbers={"variance": value.get((), ZERO)})


def _is_one_gaussian(kernel: Kernel) -> bool:
    if kernel.type == "product":
        return all(map(_is_one_gaussian, kernel.parts))
    return kernel.type in ("rbf", "constant")


class Clearance:
    """Lemma X10, for cells that keep clear of the sites. It needs a mixture. `inverse_size` is Λ."""

    def __init__(
        self, kernel: Kernel, features: Features, sites: Points, inverse_size: Interval, depth: int
    ) -> None:
        self._features, self._depth = features, depth
        leaves = [leaf for leaf in kernel.leaves() if leaf.type != "constant"]
        self._leaves = [list(zip(leaf.dims, leaf.scales["lengthscale"], strict=False)) for leaf in leaves]
        self._sites = [[_scaled(site, leaf) for site in sites] for leaf in self._leaves]
        level = features.at_gap({})
        leak = inverse_size * level * exp(Fraction(-depth), BITS)
        self._rough_error = ((level.sqrt() * leak).times(2).sqrt() + leak).times(2)

    def by_remainder(
        self, vertices: Iterable[tuple[int, Point]], widths: dict[int, Fraction], plain: Remainder
    ) -> Iterator[tuple[Remainder, list[int]]]:
        """The vertices' codes in groups, each with the better of its own remainder and the `plain` one."""
        sides = defaultdict(Fraction, widths)
        # Rounding down moves a length by less than the number of its columns.
        sizes = [isqrt(sum(n * n for n in _scaled(sides, leaf))) + 1 + len(leaf) for leaf in self._leaves]
        groups = defaultdict(list)
        for code, point in vertices:
            tier = LAST_TIER
            for leaf, sites, cell in zip(self._leaves, self._sites, sizes, strict=True):
                if any(widths.get(column) for column, _ in leaf):
                    spend(len(sites) * (10 + 3 * len(leaf)), 2 * PLACES)
                    own = _scaled(point, leaf)
                    gaps = ([*map(sub, own, site)] for site in sites)
                    clear = isqrt(min(sum(map(mul, gap, gap)) for gap in gaps)) - len(leaf) - cell
                    tier = min(tier, (max(clear, 0) ** 2 // cell**2).bit_length() - 1)
            groups[tier].append(code)
        for tier, members in groups.items():
            error = self._error(widths, tier) if tier >= 0 else plain.error
            better = (error - plain.error).high < 0
            yield Remainder(plain.stretch, error) if better else plain, members

    def _error(self, widths: dict[int, Fraction], tier: int) -> Interval:
        cut, term = Fraction(self._depth, 2 * 2**tier), self._features.term
        total = term(1 / (2 * cut), ONE, widths) + term(1 / cut, -2 * ONE, widths)
        total += term(3 / (2 * cut), ONE, widths)
        return total.upper().times(cut * cut * Fraction(41, 8)).sqrt() + self._rough_error


def _scaled(point: Point | dict[int, Fraction], leaf: list[tuple[int, Fraction]]) -> list[int]:
    pairs = [(point[column], length) for column, length in leaf]
    spend_dividing(2 * len(leaf), PLACES + max((size(*pair) for pair in pairs), default=0))
    return [(x.numerator * a.denominator << PLACES) // (x.denominator * a.numerator) for x, a in pairs]
