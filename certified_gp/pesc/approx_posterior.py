"""A task's posterior rounded to doubles, for sampling and for uncertified scores.

It comes from the float64 rung where that proves C positive definite, and from the ball rung otherwise. With W
the rung's inverse factor of C, both give z(x) = W k(x), and the covariance is k(x, x') − z(x)·z(x').
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certified_gp import kernels
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.prior.precision import FIRST_BITS, doubling
from certified_gp.gp.rungs.ball import BallRung
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.gp.rungs.history import Row
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.scalars import nearest_float
from certified_gp.pesc.approx_numerics import log_cdf
from certified_gp.pesc.ball_numerics import BALLS
from certified_gp.pesc.ball_posterior import BallPosterior, PairPosterior
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import Signs
from certified_gp.pesc.tasks import TaskModel

RESOLUTION = 2.0**-43
"""A variance below this share of the prior's is rounding noise, and EP takes its variable as certain."""
MAX_BASIS_ENTRIES = 25_000_000
_PLAINLY_NEGATIVE = 2.0**23
"""A variance this many resolutions below 0 is no rounding noise."""
_LARGEST_WEIGHT = 2.0**24
"""Draws from the prior are good to about 10⁻⁷, so a W larger than this would turn them into noise."""


class FloatPrior:
    """The prior's mean, variance and kernel rows as doubles."""

    def __init__(self, task: TaskModel) -> None:
        prior = self.exact = task.prior
        self.size = prior.size
        self._kernel = task.float_kernel or FloatKernel.build(prior.kernel, prior.points)
        self._rows: dict[int, Floats] = {}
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
            balls = self.exact.ball_block(indices, range(self.size))
        return BALLS.floats(balls)

    def kept_rows(self, indices: Sequence[int]) -> Floats:
        """Rows that later steps will need again."""
        if missing := [index for index in indices if index not in self._rows]:
            self._rows.update(zip(missing, self.rows(missing), strict=True))
        return np.array([self._rows[index] for index in indices]).reshape(len(indices), self.size)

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


class _Solved(NamedTuple):
    """What a rung gives. The errors bound those of `mean`, and of the variance that `whitened` implies."""

    rows: Sequence[Row]
    inverse: Floats
    whitened: Floats
    mean: Floats
    mean_error: Floats
    variance_error: Floats


class FloatPosterior:
    """`known` marks the values of variance exactly 0, and `certain` also those that doubles take for such."""

    def __init__(self, task: TaskModel, prior: FloatPrior) -> None:
        self.prior, self.noise, self._name = prior, nearest_float(task.noise), task.name
        posterior = task.posterior()
        underflow = not prior.variance.any() and task.prior.variance(0) > 0
        if underflow or not np.isfinite([prior.mean, prior.variance + self.noise]).all():
            raise self._insufficient("the prior leaves the range of float64")
        self._site_rows: dict[int, Floats] = {}
        rung = posterior.cheapest_float_rung()
        solved = self._from_doubles(rung) if isinstance(rung, Float64Rung) else self._climb(task, posterior)
        rows, self._inverse, self._whitened, self.mean, self.mean_error, self.variance_error = solved
        self.sites = [row.site for row in rows]
        self._noises = np.array([nearest_float(row.noise) for row in rows])
        self.variance = prior.variance - np.einsum("ij,ij->j", self._whitened, self._whitened)
        self._resolution = RESOLUTION * prior.variance
        self.known: Mask = prior.variance == 0
        for index, value in task.known.items():
            self.fix(index, value)
        if not np.isfinite([self.mean, self.variance]).all():
            raise self._insufficient("the posterior leaves the range of float64")
        self._inputs: Sequence[int] = ()
        self._covariances, self._places = np.empty((0, prior.size)), dict[int, int]()

    def _from_doubles(self, rung: Float64Rung) -> _Solved:
        columns, bounds = rung.kernel_rows(), rung.bounds()
        self._site_rows = dict(zip((row.site for row in rung.rows), columns, strict=True))
        radius = (bounds.mean_high - bounds.mean_low) / 2
        inverse, width = rung.factor.inverse, bounds.variance_high - bounds.variance_low
        return _Solved(rung.rows, inverse, inverse @ columns, bounds.mean_low + radius, radius, width)

    def _climb(self, task: TaskModel, posterior: Posterior) -> _Solved:
        """Take more bits until the moments are as good as doubles can hold."""
        spread = np.sqrt(self.prior.variance)
        for rung in map(posterior.fine_rung, doubling(posterior.budget, FIRST_BITS)):
            if not isinstance(rung, BallRung):
                continue
            for in_pairs in (True, False) if task.float_kernel else (False,):
                with working_precision(rung.precision):
                    found = _from_balls(task, rung, task.float_kernel if in_pairs else None)
                good_means = found.mean_error <= RESOLUTION * (spread + np.abs(found.mean))
                if (
                    good_means & (found.variance_error <= RESOLUTION / 8 * spread * spread) | (spread == 0)
                ).all():
                    return found
        raise self._insufficient(
            f"{posterior.budget:,} bits do not give the posterior to the accuracy of float64"
        )

    def fix(self, index: int, value: Fraction) -> None:
        """Record that the value at a candidate, and so at all that are alike, is known exactly."""
        prior = self.prior.exact
        alike = np.flatnonzero(self.prior.first_alike == self.prior.first_alike[index])
        self.mean[alike] = [nearest_float(value - prior.mean(index) + prior.mean(i)) for i in alike.tolist()]
        self.variance[alike] = self.mean_error[alike] = self.variance_error[alike] = 0
        self.known[alike] = True

    @property
    def certain(self) -> Mask:
        certain: Mask = self.variance <= self._resolution
        return certain

    def prepare(self, inputs: Sequence[int], stars: Sequence[int]) -> None:
        """Compute the covariances with the objective's inputs and with some minimisers, for `covariance`."""
        if inputs != self._inputs or len(self._covariances) < len(inputs) + len(stars):
            self._inputs, self._covariances = inputs, np.empty((len(inputs) + len(stars), self.prior.size))
            unobserved = [index for index in inputs if index not in self._site_rows]
            rows = self._site_rows | dict(zip(unobserved, self.prior.kept_rows(unobserved), strict=True))
            for place, index in enumerate(inputs):
                self._covariances[place] = rows[index]
            self._covariances[: len(inputs)] -= self._whitened[:, inputs].T @ self._whitened
        self._covariances[len(inputs) : len(inputs) + len(stars)] = self.covariance_rows(stars)
        self._places = {index: place for place, index in enumerate([*inputs, *stars])}

    def covariance_rows(self, indices: Sequence[int]) -> Floats:
        rows: Floats = self.prior.rows(indices) - self._whitened[:, indices].T @ self._whitened
        return rows

    def covariance(self, rows: Sequence[int], columns: Indices | slice) -> Floats:
        """`rows` are among the prepared ones."""
        places = [self._places[index] for index in rows]
        if isinstance(columns, slice):
            return self._covariances[places, columns]
        return self._covariances.take(columns, axis=1).take(places, axis=0)

    def signs(self, at: Indices, mean: Floats, variance: Floats) -> Signs:
        return _signs(variance <= self._resolution[at], mean < 0)

    def difference_signs(self, star: int, at: Indices, mean: Floats, variance: Floats) -> Signs:
        resolution = self._resolution[at] + self._resolution[star]
        # A difference that is within the unresolved spread of 0 counts as a tie.
        return _signs(variance <= resolution, mean < -10 * np.sqrt(resolution))

    def resolved(self, variance: Floats) -> Floats:
        valid = np.isfinite(variance) & (variance >= -_PLAINLY_NEGATIVE * self._resolution) | self.certain
        if not valid.all():
            at = int(np.argmin(valid))
            message = f"the variance of {self._name} at candidate {at} comes out as {variance[at]:.3g}"
            raise Failure(PescReason.INVALID_VARIANCE, message)
        floored: Floats = np.maximum(variance, self._resolution)
        return floored

    def probability_nonnegative(self, log: bool = False) -> Floats:
        certain = self.certain
        spread = np.sqrt(np.where(certain, 1, self.variance))
        alpha = np.where(certain, np.where(self.mean < 0, -np.inf, np.inf), self.mean / spread)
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
            draws -= (draws[:, self.sites] + noise) @ self._inverse.T @ self._whitened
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


def _from_balls(task: TaskModel, rung: BallRung, kernel: FloatKernel | None) -> _Solved:
    """With a kernel in doubles, the candidates are taken in pairs of doubles, which is far cheaper."""
    size, count = task.prior.size, len(rung.rows)
    inverse = np.zeros((count, count))
    for position in range(count):
        inverse[position, : position + 1] = list(map(float, rung.factor.row(position)))
    found = PairPosterior(task, rung, kernel) if kernel else BallPosterior(task, rung, range(size))
    if kernel:
        whitened = found.whitened.centre.high if count else np.zeros((0, size))
        mean, errors = found.mean.centre.high, np.array([found.mean.radius, found.variance.radius])
    else:
        whitened = BALLS.floats(found.whitened) if count else np.zeros((0, size))
        mean = BALLS.floats(found.mean)
        errors = np.array([[float(each.rad()) for each in row] for row in (found.mean, found.variance)])
    return _Solved(rung.rows, inverse, whitened, mean, errors[0], errors[1])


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


def _signs(certain: Mask, negative: Mask) -> Signs:
    return np.where(certain, np.where(negative, -1, 1), 0).astype(np.int8)
