"""One GP of Optuna's `GPSampler`, in the standardised units that are all that Optuna keeps."""

from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.agreement import (
    MISREAD,
    is_solution,
    kernel_values,
    probe_points,
    require_agreement,
)
from certified_gp.auditing.adapters.common import UnsupportedModelError, doubles
from certified_gp.auditing.adapters.exact_forms import Columns, weighted
from certified_gp.auditing.adapters.fits import optuna_fit
from certified_gp.auditing.adapters.spaces import encoded
from certified_gp.auditing.snapshot import Predictions, Surrogate
from certified_gp.domains.parameters import Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import exact


class OptunaModel:
    """`added` is what the rule adds to each variance. The rows of `labels` hold all categories' labels."""

    def __init__(self, regressor: Any, added: float, labels: Floats) -> None:
        self.regressor, self.added, self.columns = regressor, added, Columns(labels)
        self.x, self.y = doubles(regressor._X_train), doubles(regressor._y_train).ravel()
        self.noise, self.kernel = float(regressor.noise_var), self._kernel()
        self._check()

    def _kernel(self) -> kernels.Kernel:
        """One Matérn kernel, in whose r² a category adds its weight if the two labels differ."""
        model, dims, weights = self.regressor, [], []
        stored = zip(
            doubles(model.inverse_squared_lengthscales).tolist(), model._is_categorical.tolist(), strict=True
        )
        for column, (weight, is_category) in enumerate(stored):
            read, each = ([column], [exact(weight)])
            if is_category:
                read, each = self.columns.indicators(read, each)
            dims += read
            weights += each
        dims, lengths = weighted(dims, weights)
        return self.columns.finish(
            kernels.Matern(2.5, lengths, variance=float(model.kernel_scale), dims=dims)
        )

    def _check(self) -> None:
        import torch

        model, columns = self.regressor, self.columns
        lengths = 1 / np.sqrt(doubles(model.inverse_squared_lengthscales))
        probes = probe_points(kernels.RBF(lengths), columns.width)
        probes = np.where(model._is_categorical.numpy(), np.resize(columns.points, probes.shape), probes)
        theirs = doubles(model.kernel(torch.from_numpy(probes), torch.from_numpy(probes)))
        require_agreement(kernel_values(self.kernel, columns.encode(probes)), theirs, "float64", MISREAD)
        matrix = doubles(model.kernel()) + self.noise * np.eye(len(self.x))
        stored = doubles(model._cov_Y_Y_chol), doubles(model._cov_Y_Y_inv_Y)
        if not is_solution(matrix, self.y, *stored, float(np.finfo(float).eps)):
            raise UnsupportedModelError("Optuna's stored solution is not that of its stored model")

    def encode(self, points: Floats) -> ExactArray:
        return ExactArray(self.columns.encode(points))

    def read(self, pool: Floats, space: Parameters | None) -> Surrogate:
        import torch

        columns = self.columns
        mean, variance = self.regressor.posterior(torch.from_numpy(pool))
        return Surrogate(
            candidates=self.encode(pool),
            x=self.encode(self.x),
            y=ExactArray(self.y),
            kernel=self.kernel,
            noise_variance=ExactArray.of(self.noise),
            added=ExactArray.of(self.added),
            predictions=Predictions(doubles(mean), doubles(variance + self.added)),
            description=", ".join(filter(None, ["GPSampler, maximising standardised values", columns.note])),
            space=space and encoded(space, columns.encode, columns.sources, "float64", {}),
            fit=optuna_fit(self.regressor, self.kernel, columns.sources),
        )

    def approx_samples(self, anchors: Floats, points: Floats, draws: Floats) -> Floats:
        """Joint samples from the library's own moments, as points × (the anchors and the point) × draws."""
        import torch

        count = len(anchors)
        mean, covariance = map(
            doubles, self.regressor.posterior(torch.from_numpy(np.vstack([anchors, points])), joint=True)
        )
        covariance += self.added * np.eye(len(mean))
        joints = ([*range(count), row] for row in range(count, len(mean)))
        return np.array(
            [
                mean[rows, None] + np.linalg.cholesky(covariance[np.ix_(rows, rows)]) @ draws.T
                for rows in joints
            ]
        )
