"""A task's posterior rounded to doubles, for sampling and for uncertified scores.

It comes from the float64 rung where that proves C positive definite, and from the ball rung otherwise. Both
give z(x) = W k(x), with W the rung's inverse factor of C.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp import kernels
from certified_gp.gp.prior.precision import FIRST_BITS, doubling
from certified_gp.gp.rungs.ball import BallRung
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.arithmetic.balls import arb, working_precision
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.scalars import nearest_float
from certified_gp.pesc.approx_arithmetic import FLOATS, log_cdf
from certified_gp.pesc.ball_posterior import BallPosterior, PairPosterior
from certified_gp.pesc.equations import Number, doubles
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import Signs
from certified_gp.pesc.posterior import TaskPosterior
from certified_gp.pesc.tasks import TaskModel

RESOLUTION = 2.0**-43
"""A variance below this share of the prior's is rounding noise, and EP takes its variable as certain."""
MAX_BASIS_ENTRIES = 25_000_000
_PLAINLY_NEGATIVE = 2.0**23
"""A variance this many resolutions below 0 is no rounding noise."""
_LARGEST_WEIGHT = 2.0**24
"""Draws from the prior are good to about 10⁻⁷, so a W larger than this would turn them into noise."""


class FloatPrior:
    """The prior's mean, variance and kernel rows as doubles. `kept_rows` serve one step after another."""

    def __init__(self, task: TaskModel) -> None:
        prior = self.exact = task.prior
        self.size = prior.size
        self._kernel = task.float_kernel or FloatKernel.build(prior.kernel, prior.points)
        self.kept_rows: dict[int, Floats] = {}
        self.mean = np.broadcast_to(prior.means.nearest, self.size)
        if self._kernel is None:
            self.variance = np.array([nearest_float(prior.variance(index)) for index in range(self.size)])
        else:
            self.variance = np.broadcast_to(self._kernel.diagonal, self.size)

    def rows(self, indices: Sequence[int]) -> Floats:
        if self._kernel is not None:
            return self._kernel.block(np.array(indices, dtype=np.intp))
        # Kernels that the float rung does not cover, such as a Matérn of general order.
        with working_precision(64):
            return doubles(self.exact.ball_block(indices, range(self.size)))

    @cached_property
    def first_alike(self) -> Indices:
        """For each candidate, the first that gives the kernel the same input. Their values move together."""
        points, read = self.exact.points, [np.zeros((self.size, 1))]
        for leaf in self.exact.kernel.leaves():
            if isinstance(leaf, kernels.Matrix):
                read.append(leaf.values.labels)
            elif isinstance(leaf, kernels.Named) and not isinstance(leaf, kernels.Constant):
                read.append(points.labels[:, list(leaf.columns(points.shape[1]))])
        # Adding 0 turns −0.0 into 0.0, so that equal rows have equal bytes.
        rows = np.ascontiguousarray(np.hstack(read) + 0)
        whole_rows = rows.view(np.dtype((np.void, rows.strides[0]))).ravel()
        _, first, group = np.unique(whole_rows, return_index=True, return_inverse=True)
        alike: Indices = first[group]
        return alike


class FloatPosterior(TaskPosterior):
    """`known` marks the values of variance exactly 0, and `certain` also those that doubles take for such.

    `mean_error` and `variance_error` bound the errors of the two moments.
    """

    ops = FLOATS

    @np.errstate(all="ignore")
    def __init__(self, task: TaskModel, prior: FloatPrior) -> None:
        super().__init__(range(prior.size), prior.kept_rows)
        self.prior, self.noise, self._name = prior, nearest_float(task.noise), task.name
        posterior = task.posterior()
        underflow = not prior.variance.any() and task.prior.variance(0) > 0
        if underflow or not np.isfinite([prior.mean, prior.variance + self.noise]).all():
            raise self._insufficient("the prior leaves the range of float64")
        self.sites = [row.site for row in posterior.history.rows]
        self._noises = np.array([nearest_float(row.noise) for row in posterior.history.rows])
        if isinstance(rung := posterior.cheapest_float_rung(), Float64Rung):
            self._solve_in_doubles(rung)
        else:
            self._solve_in_balls(task)
        self.variance = prior.variance - np.einsum("ij,ij->j", self.whitened, self.whitened)
        self._resolution = RESOLUTION * prior.variance
        self.known, self.certain = prior.variance == 0, self.variance <= self._resolution
        for index, value in task.known.items():
            self.fix(index, value)
        if not np.isfinite([self.mean, self.variance]).all():
            raise self._insufficient("the posterior leaves the range of float64")

    def _solve_in_doubles(self, rung: Float64Rung) -> None:
        columns, bounds = rung.kernel_rows(), rung.bounds()
        self.prior.kept_rows.update(zip(self.sites, columns, strict=True))
        self._inverse = rung.inverse_factor()
        self.whitened = self._inverse @ columns
        self.mean_error = (bounds.mean_high - bounds.mean_low) / 2
        self.mean = bounds.mean_low + self.mean_error
        self.variance_error = bounds.variance_high - bounds.variance_low

    def _solve_in_balls(self, task: TaskModel) -> None:
        """Take more bits until the moments are as good as doubles can hold."""
        posterior, count = task.posterior(), len(self.sites)
        for rung in map(posterior.fine_rung, doubling(posterior.budget, FIRST_BITS)):
            if not isinstance(rung, BallRung):
                continue
            with working_precision(rung.precision):
                # Pairs of doubles are far cheaper than balls, where the kernel allows them.
                if task.float_kernel and self._takes(PairPosterior(task, rung)):
                    break
                if self._takes(BallPosterior(task, rung, self.candidates)):
                    break
        else:
            raise self._insufficient(
                f"{posterior.budget:,} bits do not give the posterior to the accuracy of float64"
            )
        self._inverse = np.zeros((count, count))
        for position in range(count):
            self._inverse[position, : position + 1] = rung.factor.row(position)

    def _takes(self, found: TaskPosterior) -> bool:
        """Round an enclosed posterior, and say whether that is accurate enough."""
        self.mean, self.mean_error = _centres_and_radii(found.mean)
        self.whitened = _centres_and_radii(found.whitened[: len(self.sites)])[0]
        self.variance_error = _centres_and_radii(found.variance)[1]
        spread = np.sqrt(self.prior.variance)
        good_mean = self.mean_error <= RESOLUTION * (spread + np.abs(self.mean))
        good_variance = self.variance_error <= RESOLUTION / 8 * spread * spread
        return bool((good_mean & good_variance | (spread == 0)).all())

    def _kernel_block(self, indices: Sequence[int]) -> Floats:
        return self.prior.rows(indices)

    def fix(self, index: int, value: Fraction) -> None:
        """Record that the value at a candidate, and so at all that are alike, is known exactly."""
        prior = self.prior.exact
        alike = np.flatnonzero(self.prior.first_alike == self.prior.first_alike[index])
        self.mean[alike] = [nearest_float(value - prior.mean(index) + prior.mean(i)) for i in alike.tolist()]
        self.variance[alike] = self.mean_error[alike] = self.variance_error[alike] = 0
        self.known[alike] = self.certain[alike] = True

    def signs(self, at: Indices, mean: Floats, variance: Floats, star: int | None = None) -> Signs:
        resolution, least = self._resolution[at], 0
        if star is not None:
            resolution = resolution + self._resolution[star]
            least = -10 * np.sqrt(resolution)  # A difference within the unresolved spread of 0 is a tie.
        return np.where(variance <= resolution, np.where(mean < least, -1, 1), 0).astype(np.int8)

    def resolved(self, variance: Floats) -> Floats:
        valid = np.isfinite(variance) & (variance >= -_PLAINLY_NEGATIVE * self._resolution) | self.certain
        if not valid.all():
            at = int(np.argmin(valid))
            message = f"the variance of {self._name} at candidate {at} comes out as {variance[at]:.3g}"
            raise Failure(PescReason.INVALID_VARIANCE, message)
        floored: Floats = np.maximum(variance, self._resolution)
        return floored

    def probability_nonnegative(self, log: bool = False) -> Floats:
        spread = np.sqrt(np.where(self.certain, 1, self.variance))
        alpha = np.where(self.certain, np.where(self.mean < 0, -np.inf, np.inf), self.mean / spread)
        return log_cdf(alpha) if log else np.exp(log_cdf(alpha))

    def departures(
        self, draw_prior: Callable[[], Floats], count: int, generator: np.random.Generator
    ) -> Floats:
        """Draws of f − mean, one a row. `draw_prior` gives as many of the centred prior."""
        if self._own_basis is not None:
            draws = generator.standard_normal((count, len(self._own_basis))) @ self._own_basis
        else:
            # Matheron's rule: a draw from the prior, less the posterior mean for data simulated from it.
            draws = draw_prior()
            noise = generator.standard_normal((count, len(self.sites))) * np.sqrt(self._noises)
            draws -= (draws[:, self.sites] + noise) @ self._inverse.T @ self.whitened
        return np.where(self.certain, 0.0, draws)

    @cached_property
    def _own_basis(self) -> Floats | None:
        """A factor of the posterior covariance, where C is too ill-conditioned for Matheron's rule."""
        if (np.abs(self._inverse) * np.sqrt(self.prior.variance[self.sites]) <= _LARGEST_WEIGHT).all():
            return None
        basis = pivoted_factor(self.variance, self.covariance_rows, self._resolution, MAX_BASIS_ENTRIES)
        if basis is None:
            raise self._insufficient("the data are too close together to draw so many candidates in float64")
        return basis

    def _insufficient(self, cause: str) -> Failure:
        return Failure(
            PescReason.FLOATS_INSUFFICIENT,
            f"{self._name}: {cause}, in which minimisers are sampled and runs are scored. Give the task more "
            "noise or ordinary units, or ask for certified scores with given minimizers.",
        )


def _centres_and_radii(balls: Number) -> tuple[Floats, Floats]:
    if isinstance(balls, PairBalls):
        return balls.centre.high, np.array(balls.radius)
    return doubles(balls), doubles(np.frompyfunc(arb.rad, 1, 1)(balls))


def pivoted_factor(
    variance: Floats, rows: Callable[[list[int]], Floats], negligible: Floats, most_entries: int
) -> Floats | None:
    """Rows B with BᵀB a covariance, but for `negligible` variances. None if B would have too many entries."""
    size = len(variance)
    factor = np.empty((min(size, most_entries // size), size))
    left, unit, rank = np.array(variance), np.where(negligible > 0, negligible, np.inf), 0
    while left[pivot := int(np.argmax(left / unit))] > unit[pivot]:
        if rank == len(factor):
            return None
        factor[rank] = (rows([pivot])[0] - factor[:rank, pivot] @ factor[:rank]) / math.sqrt(left[pivot])
        left -= factor[rank] ** 2
        left[pivot] = 0
        rank += 1
    return factor[:rank].copy()
