"""Bounds in doubles on a posterior at many points, as the exact rules give them."""

from collections.abc import Iterable, MutableSequence, Sequence
from math import fsum, inf, isqrt
from typing import NamedTuple

from ..arithmetic.doubles import SLACK, Floats, above, below, outward
from ..arithmetic.intervals import Interval
from ..limits import Beyond, spend
from .factors import Rounded, Vector
from .posterior import Estimate

Loadings = tuple[Sequence[Floats], float]  # a column for each anchor, and a bound on the error of any row


class Bounds(NamedTuple):
    """Bounds on the means and on the variances. Any of them, or the error, may be infinite.

    An *anchor* is a fixed point, with a jitter, that a score samples together with the others. `whitened` has
    a column for each. At each point, its entries are within `whitened_error`, in norm, of the loadings L⁻¹c.
    Here c is the posterior covariance of the anchors with the point, and L is the Cholesky factor of the
    anchors' own covariance with their jitter.
    """

    mean_low: MutableSequence[float]
    mean_high: MutableSequence[float]
    variance_low: MutableSequence[float]
    variance_high: MutableSequence[float]
    whitened: Sequence[Floats] = ()
    whitened_error: float = 0.0

    def at(self, places: Sequence[int]) -> "Bounds":
        """Those of some of the points."""
        spend(len(places) * (4 + len(self.whitened)))
        a, b, c, d, *whitened = ([*map(own.__getitem__, places)] for own in (*self[:4], *self.whitened))
        return Bounds(a, b, c, d, whitened, self.whitened_error)

    def add(self, estimates: Iterable[Estimate]) -> None:
        """One more point, with the best that any of these estimates shows."""
        known = [outward(a.full_mean) + outward(a.full_variance) for a in estimates] + [(-inf, inf) * 2]
        for column, best, ends in zip(self[:4], (max, min, max, min), zip(*known, strict=True), strict=True):
            column.append(best(ends))


def require_sharp(factor: Rounded, n: int) -> None:
    """The conditions of G12, under which W k is near L⁻¹k."""
    is_sharp = factor.definite(n) and 2 * factor.slack[n] < 1 << factor.bits
    if not (is_sharp and all(row[-1] > 0 for row in factor.rows)):
        raise Beyond("the covariance of the anchors is not shown to be positive definite")


def last_entries(k: Vector, n: int, count: int) -> list[Interval]:
    """G12: the last `count` of the n entries of L⁻¹k, for a sharp factor."""
    factor, bits = k.factor, k.factor.bits
    if not (image := k.image(n)):
        return [Interval(0, 0, 0, bits)] * count
    off = factor.gain[n] * image.spread + n
    error = off + (3 * factor.slack[n] * (isqrt(image.squares[n]) + 1 + off) >> bits) + 1
    return [Interval(z - error, z + error, image.exponent, bits) for z in image.z[n - count : n]]


def in_doubles(rows: list[list[Interval]]) -> Loadings:
    """From the loadings of each point."""
    error = max(fsum(above(entry) - below(entry) for entry in row) for row in rows)
    return [[*map(above, column)] for column in zip(*rows, strict=True)], error * SLACK
