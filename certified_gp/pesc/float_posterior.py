"""A task's posterior in plain float64, for sampling and for uncertified scores. It carries no bounds."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np
from scipy import linalg, special

from certified_gp.arithmetic.balls import working_precision
from certified_gp.exact.arrays import Floats, Indices, Mask
from certified_gp.exact.numbers import nearest_float
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import Signs
from certified_gp.pesc.tasks import TaskModel
from certified_gp.prior.prior import Prior
from certified_gp.rungs.history import Row, merge

RESOLUTION = 2.0**-43
"""A variance below this share of the prior's is rounding noise, and its variable counts as certain."""
_PLAINLY_NEGATIVE = 2.0**23
"""A variance this many resolutions below 0 is no rounding noise."""


class FloatPrior:
    """The prior's mean, variance and kernel rows as doubles."""

    def __init__(self, prior: Prior) -> None:
        self.exact, self.size = prior, prior.size
        self._kernel = FloatKernel.build(prior.kernel, prior.points)
        self._rows: dict[int, Floats] = {}
        self.mean = np.broadcast_to(prior.means.nearest, self.size)
        if self._kernel is None:
            self.variance = np.array([nearest_float(prior.variance(index)) for index in range(self.size)])
        else:
            self.variance = np.broadcast_to(self._kernel.diagonal, self.size)

    def row(self, index: int) -> Floats:
        if self._kernel is not None:
            row: Floats = self._kernel.block(np.array([index]))[0]
            return row
        # Kernels that the float rung does not cover, such as a Matérn of general order.
        with working_precision(64):
            return np.array([float(self.exact.ball(index, other, False)) for other in range(self.size)])

    def observed_rows(self, sites: Sequence[int]) -> Floats:
        """Rows that later steps will need again."""
        for site in sites:
            if site not in self._rows:
                self._rows[site] = self.row(site)
        return np.array([self._rows[site] for site in sites]).reshape(len(sites), self.size)


class FloatPosterior:
    """With C = L L', `whitened` is L⁻¹ k(sites, ·)."""

    def __init__(self, task: TaskModel, prior: FloatPrior) -> None:
        self.prior, self.noise = prior, nearest_float(task.noise)
        self._name = task.name
        noiseless = {index: y for index, y, noise in task.data if noise == 0}
        if len({task.prior.site(index) for index in noiseless}) < sum(datum[2] == 0 for datum in task.data):
            task.proved_posterior()  # Fails, with the witness of the repeat.
        rows = merge(Row(task.prior.site(i), y - task.prior.mean(i), noise) for i, y, noise in task.data)
        self.sites = [row.site for row in rows]
        self._noises = _doubles([row.noise for row in rows])
        self._resolution = RESOLUTION * prior.variance
        self._covariances: dict[int, Floats] = {}
        self._inputs: frozenset[int] = frozenset()

        columns = prior.observed_rows(self.sites)
        root = _cholesky(columns[:, self.sites] + np.diag(self._noises))
        if root is None:
            task.proved_posterior()  # Fails if C is singular.
            raise self._insufficient("C is positive definite, but too close to singular for float64")
        self._root = root
        self._whitened = self._whiten(columns)
        self.mean = prior.mean + self._whiten(_doubles([row.residual for row in rows])) @ self._whitened
        self.variance = prior.variance - np.einsum("ij,ij->j", self._whitened, self._whitened)
        for index, y in noiseless.items():
            copies = task.prior.equal_sites(index)
            self.mean[copies] = _doubles([y - task.prior.mean(index) + task.prior.mean(i) for i in copies])
            self.variance[copies] = 0
        underflow = not prior.variance.any() and task.prior.variance(0) > 0
        if underflow or not np.isfinite([self.mean, self.variance + self.noise]).all():
            raise self._insufficient("the posterior leaves the range of float64")

    @cached_property
    def certain(self) -> Mask:
        certain: Mask = self.variance <= self._resolution
        return certain

    def prepare(self, inputs: Sequence[int]) -> None:
        """Compute the covariances with the objective's inputs, which every minimiser needs, at once."""
        rows = self.prior.observed_rows(inputs) - self._whitened[:, inputs].T @ self._whitened
        self._covariances = dict(zip(inputs, rows, strict=True))
        self._inputs = frozenset(inputs)

    def covariance(self, rows: Sequence[int], columns: Indices | slice) -> Floats:
        for index in rows:
            if index not in self._covariances:
                wanted = self._inputs.union(rows)  # Not the previous minimiser's.
                self._covariances = {i: row for i, row in self._covariances.items() if i in wanted}
                self._covariances[index] = self.prior.row(index) - self._whitened[:, index] @ self._whitened
        return np.array([self._covariances[index][columns] for index in rows])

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
        spread = np.sqrt(np.where(self.certain, 1, self.variance))
        alpha = np.where(self.certain, np.where(self.mean < 0, -np.inf, np.inf), self.mean / spread)
        probability: Floats = special.log_ndtr(alpha) if log else special.ndtr(alpha)
        return probability

    def departures(self, prior_draws: Floats, generator: np.random.Generator) -> Floats:
        """Draws of f − mean, one a row, from draws of the centred prior (Matheron's rule)."""
        noise = generator.standard_normal((len(prior_draws), len(self.sites))) * np.sqrt(self._noises)
        seen = self._whiten((prior_draws[:, self.sites] + noise).T)
        return np.where(self.certain, 0.0, prior_draws - seen.T @ self._whitened)

    def _whiten(self, columns: Floats) -> Floats:
        if not len(columns):
            return columns
        whitened: Floats = linalg.solve_triangular(self._root, columns, lower=True, check_finite=False)
        return np.ascontiguousarray(whitened)

    def _insufficient(self, cause: str) -> Failure:
        return Failure(
            PescReason.FLOATS_INSUFFICIENT,
            f"{self._name}: {cause}, in which minimisers are sampled and runs are scored. Give the task more "
            "noise or ordinary units, or ask for certified scores with given minimizers.",
        )


def _cholesky(matrix: Floats) -> Floats | None:
    try:
        root = np.linalg.cholesky(matrix).astype(np.float64)
    except np.linalg.LinAlgError:
        return None
    return root if (root.diagonal() ** 2 > RESOLUTION / 8 * matrix.diagonal()).all() else None


def _doubles(values: Sequence[Fraction]) -> Floats:
    return np.array([nearest_float(value) for value in values])


def _signs(certain: Mask, negative: Mask) -> Signs:
    return np.where(certain, np.where(negative, -1, 1), 0).astype(np.int8)
