"""What every rung offers.

A rung is one arithmetic in which C is proved positive definite. It is made for one list of rows and never
changes, so it cannot describe another. `after` gives a new rung for other rows, and reuses the work that the
two lists share. A rung encloses moments and knows nothing of scores.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple, Protocol

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.history import Row
from certified_gp.kernels.float_distances import Chosen
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_rounding import above, below, outward
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.enclosure import Enclosure


class Moments(Protocol):
    """Bounds in doubles on the means and variances of some points. `side` is 1 for upper and −1 for lower."""

    def mean(self, side: int) -> Floats: ...

    def variance(self, side: int) -> Floats: ...


class Bounds(NamedTuple):
    """`Moments` whose four ends are all at hand."""

    mean_low: Floats
    mean_high: Floats
    variance_low: Floats
    variance_high: Floats

    def mean(self, side: int) -> Floats:
        return self.mean_high if side > 0 else self.mean_low

    def variance(self, side: int) -> Floats:
        return self.variance_high if side > 0 else self.variance_low


class Departures(NamedTuple):
    """How points far from all data differ from the prior, where doubles would underflow (lemma F15).

    For the points at `positions`, the shift of the mean lies in e^−depth · `shift`, and the prior standard
    deviation exceeds the posterior one by an amount in e^−depth · `loss`. Both have a low and a high row.
    No shift is larger than `largest_shift`, and no drop is larger than `largest_drop`.
    """

    positions: Indices
    depth: Floats
    shift: Floats
    loss: Floats
    largest_shift: float
    largest_drop: float


class Rung(ABC):
    """`bits` is the working precision, or None for exact rationals."""

    name: str
    bits: int | None
    prior: Prior
    rows: tuple[Row, ...]

    @abstractmethod
    def data_fit(self) -> arb:
        """rᵀC⁻¹r for the residuals r of `rows`, at the current precision."""

    @abstractmethod
    def log_determinant(self) -> arb:
        """log det C for `rows`, at the current precision."""


class FloatRung(Rung):
    """A rung that bounds many points at once. Its bounds are finite, and variances include any added one."""

    name = "float64"
    bits: int
    has_rough_moments = False

    @abstractmethod
    def centred(self, chosen: Chosen) -> Moments:
        """The moments with `prior.origin` taken off each mean, since it would only use up digits."""

    def roughly(self, batch: Chosen) -> Moments:
        """As `centred`, but wider and cheaper if the rung `has_rough_moments`."""
        return self.centred(batch)

    @abstractmethod
    def covariances(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        """Low and high bounds on the latent function's covariances, with a row for each of `rows`."""

    @abstractmethod
    def inverse_factor(self) -> Floats:
        """A W with ‖W C Wᵀ − I‖ ≤ ½ for the C of `rows`. Underflow may have moved its entries."""

    def bounds(self, indices: Indices | None = None) -> Bounds:
        """The moments of `indices`, or of every point."""
        moments, origin = self.centred(slice(None) if indices is None else indices), self.prior.origin
        low, high = moments.mean(-1), moments.mean(1)
        if origin:
            low, high = outward(low + below(origin), -1), outward(high + above(origin), 1)
        return Bounds(low, high, moments.variance(-1), moments.variance(1))

    def departures(self, indices: Indices) -> Departures | None:
        """For those of `indices` that are far from all data and share one prior, if there are several."""
        return None


class FineRung(Rung):
    """A rung that takes one site at a time. Use it inside `working_precision(rung.precision)`.

    The posterior mean is the prior's plus the *shift*, and the variance is the prior's less the *drop*.
    """

    precision: int

    @abstractmethod
    def departure(self, site: int, keep: bool = True) -> tuple[arb, arb]:
        """The shift and the drop. `keep` makes the next history cost O(t) for this site."""

    def each_departure(self, sites: Sequence[int]) -> Iterator[tuple[arb, arb]]:
        """The same for many sites, none of which is kept."""
        return (self.departure(site, keep=False) for site in sites)

    def exact_departure(self, site: int) -> tuple[Fraction, Fraction] | None:
        """The same as rationals, if this rung has them."""
        return None

    @abstractmethod
    def difference(self, first: int, second: int) -> tuple[arb, arb]:
        """The differences of two sites' shifts and of their drops, however small they are (lemma C3)."""

    @abstractmethod
    def each_covariance(self, pairs: Sequence[tuple[int, int]]) -> Iterator[Enclosure]:
        """The posterior covariance of the latent function at each pair of sites."""

    def covariance(self, first: int, second: int) -> Enclosure:
        return next(self.each_covariance([(first, second)]))
