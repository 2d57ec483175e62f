"""The remainder of cells that keep clear of the observations (proofs/boxes.md, lemma X10)."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from fractions import Fraction
from math import isqrt
from operator import mul, sub

from .box_features import BITS, Features, Remainder
from .formal import ONE
from .gaussian import exp
from .intervals import Interval
from .kernels import Kernel
from .limits import size, spend, spend_dividing

Point = list[Fraction]
PLACES = 80  # scaled coordinates are rounded down to whole multiples of 2^-PLACES
LAST_TIER = 60


class Clearance:
    """For a mixture and at least one site. `inverse_size` is Λ."""

    def __init__(
        self, kernel: Kernel, features: Features, sites: list[Point], inverse_size: Interval, depth: int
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
