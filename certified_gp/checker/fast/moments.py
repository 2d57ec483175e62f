"""Posterior moments of many points at once, in doubles and with proved errors.

Whatever the bounds leave open goes to the exact rules. proofs/checker-fast-path.md proves them as N17.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cache
from itertools import accumulate
from math import sqrt
from operator import mul
from typing import NamedTuple

from ..arithmetic.doubles import above
from ..arithmetic.intervals import Interval
from ..limits import announce, size, spend
from ..model.bounds import Bounds, Loadings, require_sharp
from ..model.posterior import History, Posterior, RoundedView
from .kernels import BITS, Part, fast_kernel
from .lanes import SignedLanes, doubles_are_standard

FEWEST_POINTS = 16  # for fewer, the exact rules are as quick
FEWEST_TABULATED = 3000  # kernel values
BLOCK = 2048  # points at a time
ROUNDING = 2.0**-53
LARGEST = 2.0**400


class Unsuitable(Exception):
    """A number is outside the range for which the bounds are proved."""


class Block(NamedTuple):
    """Some points, with their prior means and variances as the nearest doubles."""

    indices: Sequence[int]
    means: list[float]
    variances: list[float]
    largest_mean: float  # in size
    largest_variance: float
    one_mean: bool

    @staticmethod
    def of(history: History, indices: Sequence[int]) -> "Block":
        means = _doubles([history.pool.mean[j] for j in indices])
        variances, least, most = _doubles(history.prior_variances(indices)), min(means), max(means)
        return Block(indices, means, variances, max(most, -least), max(variances), least == most)


class Errors(NamedTuple):
    shift: float  # of a shift, and of any prior mean that has underflowed
    variance: float
    largest_shift: float


class Moments(NamedTuple):
    """For each point, its shift is within errors.shift, and 0 <= variance - v <= errors.variance."""

    block: Block
    shifts: list[float]
    variances: list[float]
    errors: Errors


class Reader(NamedTuple):
    """`take` is called with each block for which the fast path works."""

    posterior: Posterior
    take: Callable[[Moments], None]


def _double(value: Fraction) -> float:
    above, below = value.as_integer_ratio()
    if above.bit_length() - below.bit_length() >= 400:
        raise Unsuitable
    return above / below


def _doubles(values: list[Fraction]) -> list[float]:
    spend(8 * len(values))
    found = {key: _double(value) for key, value in {id(value): value for value in values}.items()}
    return [found[id(value)] for value in values]


class Whitening:
    """The first n rows of a factor, cut to 60 bits after the point, to multiply kernel values in lanes."""

    def __init__(self, view: RoundedView, n: int, scale: Fraction) -> None:
        factor, power = view.factor, (Interval.of(scale, 60).top + 1) // 2
        if not scale or abs(power) > 200:
            raise Unsuitable
        spend(n * n * 4, view.bits + size(scale))
        self.sites = [row.site for row in view.rows[:n]]
        self.root, self.unit = sqrt(_double(scale)), 2.0**power
        weights = [scale * Fraction(2) ** (60 - power - own - view.bits) for own in factor.scales[:n]]
        ratios = [weight.as_integer_ratio() for weight in weights]
        self.rows = [[w * a // b for w, (a, b) in zip(row, ratios, strict=False)] for row in factor.rows[:n]]
        self.sizes = [_double(Fraction(sum(map(abs, row)) + len(row), 2**122)) for row in self.rows]
        self.slack = _double(Fraction(factor.slack[n], 2**view.bits))
        self.residuals, self.residual_error = [0.0] * n, 2.0**-700
        if image := view.residuals(n).image(n):
            unit = Fraction(2) ** image.exponent
            self.residuals = [_double(z * unit) for z in image.z[:n]]
            self.residual_error += _double((factor.gain[n] * image.spread + n) * unit)

    def row_errors(self, kernel_error: int) -> list[float]:
        """Of each entry of W k, in multiples of `unit`."""
        if kernel_error > 2**40:  # it may even be past the range of doubles
            raise Unsuitable
        each = [weight * kernel_error + (i + 5) * 2.0**-60 for i, weight in enumerate(self.sizes)]
        if max(each) > 1:
            raise Unsuitable
        return each

    def errors(self, kernel_error: int, largest_variance: float) -> list[Errors]:
        """For each number of rows. These errors of variances are to either side."""
        found, g, each = [], self.residuals, self.row_errors(kernel_error)
        squares = zip(accumulate(map(mul, each, each)), accumulate(map(mul, g, g)), strict=True)
        for n, (errors, residuals) in enumerate(squares, 1):
            off, rounding = self.unit * sqrt(errors), (n + 8) * ROUNDING
            norm, other = self.root + off, sqrt(residuals) + self.residual_error + 2.0**-480
            shift = off * other + (self.residual_error + (self.slack + rounding) * other) * norm
            drop = (2 * off + self.slack * norm) * norm
            variance = drop + rounding * (max(largest_variance, norm * norm) + drop)
            found.append(Errors(1.01 * shift, 1.01 * variance, 1.01 * norm * other))
        return found

    def whitened(self, row: list[int], packed: "Packed") -> list[float]:
        """One entry of W k, for each point."""
        spend(packed.lanes.count * (len(row) + 12) // 3)
        total = sum(w * packed.column(site) for w, site in zip(row, self.sites, strict=False) if w)
        unit = self.unit * 2.0 ** (4 - BITS)
        return [unit * z for z in packed.lanes.high_words(total)]

    def moments(self, block: Block, packed: "Packed") -> Iterator[Moments]:
        """After 1, 2, ... n rows."""
        errors = self.errors(packed.error, block.largest_variance)
        most = errors[-1].variance
        shifts, variances = [0.0] * len(block.means), [p + most for p in block.variances]
        for row, g, own in zip(self.rows, self.residuals, errors, strict=True):
            zs = self.whitened(row, packed)
            shifts = [shift + g * z for shift, z in zip(shifts, zs, strict=True)]
            variances = [v - z * z for v, z in zip(variances, zs, strict=True)]
            yield Moments(block, shifts, variances, own._replace(variance=2 * most))


class Packed:
    """The kernel values of a block in lanes, one long integer for each site."""

    def __init__(self, kernel: Part, block: Block, sites: list[int]) -> None:
        values, self.error = kernel.values(block.indices, sites)
        self.lanes, rows = SignedLanes(len(block.indices)), dict(zip(sites, values, strict=True))
        pack = self.lanes.pack
        self.column = cache(lambda site: pack(rows.pop(site)))


def _prior(block: Block) -> Moments:
    error = 8 * ROUNDING * block.largest_variance + 2.0**-700
    variances = [p + error for p in block.variances]
    return Moments(block, [0.0] * len(variances), variances, Errors(2.0**-700, 2 * error, 0))


def screening_view(posterior: Posterior) -> tuple[RoundedView, int] | None:
    """The cheapest view with ε < 2^-30, and its number of rows."""
    for view, n in posterior.views():
        if isinstance(view, RoundedView) and view.factor.slack[n] < 1 << view.bits - 30:
            return view, n
    return None


def blocks(history: History, indices: Sequence[int]) -> Iterator[Sequence[int]]:
    length = min(BLOCK, 64 + 2**21 // (len(history.pool.points[0]) + len(history.rows) + 1))
    for start in range(0, len(indices), length):
        announce("Screening the candidates", start, len(indices))
        yield indices[start : start + length]


def scan(readers: Sequence[Reader], indices: Sequence[int]) -> None:
    """Give each reader the moments of these points. All the readers must have one history.

    One product W k serves all the posteriors that share a factor, as each needs a prefix of it.
    """
    if len(indices) < FEWEST_POINTS or not doubles_are_standard():
        return
    history = readers[0].posterior.history
    groups: dict[RoundedView, dict[int, list[Reader]]] = {}
    for reader in readers:
        if found := screening_view(reader.posterior):
            groups.setdefault(found[0], {}).setdefault(found[1], []).append(reader)
    sites = list({row.site: None for view, stops in groups.items() for row in view.rows[: max(stops)]})
    kernel = fast_kernel(*history.pool[:2], len(sites) * len(indices) >= FEWEST_TABULATED)
    with suppress(Unsuitable):
        factors = [(Whitening(view, max(stops), kernel.scale), stops) for view, stops in groups.items()]
        for block in (Block.of(history, part) for part in blocks(history, indices)):
            for reader in readers:
                if reader.posterior.t == 0:
                    reader.take(_prior(block))
            packed = Packed(kernel, block, sites)
            for factor, stops in factors:
                for n, moments in enumerate(factor.moments(block, packed), 1):
                    for reader in stops.get(n, ()):
                        reader.take(moments)


def add_bounds(bounds: Bounds, found: Moments) -> None:
    spend(8 * len(found.shifts))
    for m, shift in zip(found.block.means, found.shifts, strict=True):
        error = found.errors.shift + 4 * ROUNDING * abs(m)
        bounds.mean_low.append(m + shift - error)
        bounds.mean_high.append(m + shift + error)
    bounds.variance_low.extend([v - found.errors.variance for v in found.variances])
    bounds.variance_high.extend(found.variances)


def skew(view: RoundedView, n: int, count: int, variance: Fraction) -> float:
    """G12: how far `count` entries of W k are from those of L⁻¹k, in norm and up to a factor 1 + ε."""
    require_sharp(view.factor, n)
    slack = Interval(0, 3 * view.factor.slack[n], -view.bits, 64)
    return above(slack * Interval.of(count * variance, 64).sqrt())


def loadings(joint: Posterior, indices: Sequence[int], count: int) -> Loadings:
    """The last `count` entries of W k for each point, with the error of N17 and of G12."""
    history, columns, error = joint.history, [list[float]() for _ in range(count)], 0.0
    if not (doubles_are_standard() and (found := screening_view(joint))):
        raise Unsuitable
    view, n = found
    kernel = fast_kernel(history.pool.kernel, history.pool.points, n * len(indices) >= FEWEST_TABULATED)
    factor = Whitening(view, n, kernel.scale)
    for part in blocks(history, indices):
        values = Packed(kernel, Block.of(history, part), factor.sites)
        error = max(error, sum(factor.row_errors(values.error)[-count:]))
        for column, row in zip(columns, factor.rows[-count:], strict=True):
            column += factor.whitened(row, values)
    variance = max(history.prior_variances(indices))
    return columns, 1.01 * ((error + 2.0**-50) * factor.unit + skew(view, n, count, variance))
