"""Proved bounds on the Monte Carlo forms of log EI, with a library's stored draws (lemmas U6 and U7).

A sample of the objective at a point is linear in the draws: μ + Σ_j z_j·l_j. The mean μ and the factors l_j
are the point's *loadings*. Without a baseline there is one factor, the standard deviation. With one, the
factors are the point's row of the Cholesky factor of the joint posterior covariance.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, Self

import numpy as np

from certified_gp.acquisitions.base import deviations
from certified_gp.acquisitions.composite import Composite
from certified_gp.acquisitions.expected_improvement import EI
from certified_gp.acquisitions.score import ApproxMarginal, Marginal, Score, Slopes
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, decay, log, log1p
from certified_gp.numbers.arithmetic.float_rounding import UNDERFLOW, U, above, below, outward
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, brief, counted, finite, nearest_float

_ENTRIES = 2**17  # points × draws at a time
_LARGEST = 2.0**400  # of an improvement in units of τ, so that its square is a double
_FAR_BELOW = -40.0  # from here down, log(1 + eᵗ) is eᵗ to within one rounding
_BEYOND_LIMIT = 2.0**-184  # more than exp(−EXP_LIMIT)


class MonteCarlo(Composite):
    """The mean of a smoothed improvement over stored `draws`, with a row of standard normals for each.

    Without a `baseline` a row has one number. With one, the improvement is over the best of those points (as
    the kernel reads them) in the same joint sample, and a row has a number for each of them, in order, and
    then one for the candidate. An improvement g is smoothed to τ·log(1 + exp(g/τ)), and `fat` adds
    τ/(10·(1 + (g/τ)²)).
    """

    field = "samples"
    inner: EI

    def __init__(
        self,
        inner: Score,
        draws: ExactArray,
        tau: Number,
        fat: bool = True,
        baseline: ExactArray | None = None,
    ) -> None:
        if type(inner) is not EI:
            raise InputError("stored draws go with expected improvement only")
        super().__init__(inner)
        count = 1 + (0 if baseline is None else len(baseline))
        if draws.shape[1:] != (count,) or not len(draws):
            raise InputError(f"draws: give one or more rows, with {count} numbers in each")
        for name, values in (("draws", draws), ("baseline", baseline)):
            if values is not None and (not len(values) or values.first_non_finite() is not None):
                raise InputError(f"{name}: give one or more rows of finite numbers")
        if isinstance(tau, float) or tau <= 0:
            raise InputError("tau: give a finite number above 0")
        if baseline is not None and inner.best is not None:
            raise InputError("baseline: it takes the place of best")
        self.draws, self.tau, self.fat, self.baseline = draws, tau, fat, baseline
        self._prefix = "Monte Carlo " + "noisy " * (baseline is not None)
        self.title, self.has_balls, self.has_slopes = self._prefix + inner.title, False, False

    @property
    def anchors(self) -> Mapping[int, ExactArray]:
        return {} if self.baseline is None else {0: self.baseline}

    @property
    def is_complete(self) -> bool:
        return self.baseline is not None or self.inner.is_complete

    def given(self, observed: Iterable[Fraction], prior_means: ExactArray) -> Self:
        return (
            self
            if self.is_complete
            else self.around(self.inner.given(observed, prior_means), self.keywords())
        )

    @property
    def fits_doubles(self) -> bool:
        return self.baseline is not None or self.inner.fits_doubles

    @np.errstate(all="ignore")
    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        moments, origin, loadings, anchored = marginals[0]
        if loadings is None or anchored is None:
            if self.baseline is not None:
                raise TypeError("a score with anchors needs their loadings")
            gains = [self.inner.gains(moments, end, origin) for end in (-1, 1)]
            spreads = self._signed(np.array([deviations(moments, end) for end in (-1, 1)]))
            return self.log_mean(np.stack([gains, spreads], axis=-1), side)
        # Each draw has to improve on its best value in the baseline, plus ξ.
        low, high = sample_bounds(self._signed(anchored), self.draws.nearest).max(axis=1)
        xi = finite(self.inner.xi)
        bests = np.array([outward(low + below(xi), -1), outward(high + above(xi), 1)])
        return self.log_mean(self._signed(loadings), side, bests)

    def _signed(self, ends: Floats) -> Floats:
        return -ends[::-1] if self.minimize else ends

    @np.errstate(all="ignore")
    def log_mean(self, loadings: Floats, side: int, bests: Floats | None = None) -> Floats:
        """A bound on the logarithm of each point's mean smoothed gain.

        `loadings` has a low and a high end for each point and loading. A sample's gain is the sample less
        that draw's value in `bests`, which also has two ends.
        """
        count, scale = len(self.draws), 1 / self.tau
        with working_precision(64):
            shift = enclosure(ball(self.tau / count).log())
        constant = above(shift.high) if side > 0 else below(shift.low)
        ends, chunk = np.empty(loadings.shape[1]), max(_ENTRIES // count, 1)
        for start in range(0, len(ends), chunk):
            gains = sample_bounds(loadings[:, start : start + chunk], self.draws.nearest)
            if bests is not None:
                gains = np.array([outward(gains[0] - bests[1], -1), outward(gains[1] - bests[0], 1)])
            products = [gains * factor for factor in (below(scale), above(scale))]
            low, high = outward(np.minimum(*products)[0], -1), outward(np.maximum(*products)[1], 1)
            known = ((low >= -_LARGEST) & (high <= _LARGEST)).all(axis=1)
            low[~known] = high[~known] = 0
            bound = outward(_log_total(low, high, self.fat, side) + constant, side)
            ends[start : start + chunk] = np.where(known, bound, side * np.inf)
        return ends

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        """The bend of the softplus, a few τ wide, is left out where it is not all there is."""
        (shift, s, origin, loadings, anchored), sign = marginals[0], self.inner.sign
        weights = sign * np.vstack([np.ones(len(self.draws)), self.draws.nearest.T])
        if loadings is None or anchored is None:
            gains = np.column_stack([shift, s]) @ weights + nearest_float(self.inner.gain(origin))
        else:
            gains = loadings @ weights - (anchored @ weights).max(axis=0) - nearest_float(self.inner.xi)
        t = gains / nearest_float(self.tau)
        if self.fat:
            return np.log((np.maximum(t, 0) + 0.1 / (1 + t * t)).sum(axis=1)), {}
        return np.where(t.max(axis=1) > 1, np.log(np.maximum(t, 0).sum(axis=1)), t.max(axis=1) - 1), {}

    @property
    def short_title(self) -> str:
        return self._prefix + self.inner.short_title

    def details(self) -> list[str]:
        stored, width = f"the library's {counted(len(self.draws), 'stored draw')}", f"τ = {brief(self.tau)}"
        if self.baseline is None:
            return [*self.inner.details(), f"{stored}, {width}"]
        gain = self.inner.improvement_over("the best baseline point of the same sample")
        return [gain, f"{stored}, {counted(len(self.baseline), 'baseline point')}, {width}"]

    def keywords(self) -> dict[str, Any]:
        return {"draws": self.draws, "baseline": self.baseline, "tau": self.tau, "fat": self.fat}


@np.errstate(all="ignore")
def sample_bounds(loadings: Floats, draws: Floats) -> Floats:
    """Low and high ends of each point's sample for each draw. An end that overflows is infinite or NaN."""
    weights = np.vstack([np.ones(len(draws)), draws.T])
    low, width = loadings[0], loadings[1] - loadings[0]
    # The true loadings are within `width` of `low`. The rest pays for the roundings of both products.
    spread = 2 * width + (2 * len(weights) + 4) * U * np.abs(low) + UNDERFLOW
    centre, radius = low @ weights, spread @ (np.abs(weights) + 2.0**-500) + len(weights) * UNDERFLOW
    return np.array([outward(centre - radius, -1), outward(centre + radius, 1)])


def _log_total(low: Floats, high: Floats, fat: bool, side: int) -> Floats:
    """A bound on the logarithm of each row's sum of smoothed gains, which lie between `low` and `high`."""
    t = high if side > 0 else low
    # Without the fat tail, a row far below 0 would underflow, so its largest term is taken out as a factor.
    taken = np.zeros(len(t)) if fat else np.where(t.max(axis=1) < _FAR_BELOW, t.max(axis=1), 0)
    depths = np.abs(t - taken[:, None])
    near = depths <= EXP_LIMIT
    decays, factored = decay(depths[near]), np.broadcast_to(taken[:, None] < 0, t.shape)[near]
    terms = np.full(t.shape, _BEYOND_LIMIT * (side > 0))
    terms[near] = np.where(factored, decays, log1p(decays))
    terms += np.maximum(t, 0)
    if fat:
        size = np.maximum(np.maximum(low, -high), 0) if side > 0 else np.maximum(-low, high)
        terms += 1 / (10 + 10 * size * size)
    logarithm = log(terms.sum(axis=1))
    room = (2 * t.shape[1] + 512) * U + 32 * U * np.abs(logarithm)
    return outward(logarithm + side * room + taken, side) + side * 4 * U * np.abs(logarithm)
