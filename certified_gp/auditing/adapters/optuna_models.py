"""One GP of Optuna's `GPSampler`, in the standardised units that are all that Optuna keeps."""

from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.agreement import is_solution
from certified_gp.auditing.adapters.common import UnsupportedModelError, doubles
from certified_gp.auditing.adapters.fits import optuna_fit
from certified_gp.auditing.adapters.translation import Translation, weighted
from certified_gp.auditing.snapshot import Predictions, Surrogate
from certified_gp.domains.parameters import Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import exact


class OptunaModel(Translation):
    """`added` is what the rule adds to each variance. The rows of `labels` hold all categories' labels."""

    def __init__(self, regressor: Any, added: float, labels: Floats, name: str) -> None:
        import torch

        super().__init__(regressor, labels)
        self.regressor, self.added, self.name = regressor, added, name
        self.x, self.y = doubles(regressor._X_train), doubles(regressor._y_train).ravel()
        probes = self.probes()
        probes = np.where(regressor._is_categorical.numpy(), np.resize(labels, probes.shape), probes)
        self.require_values(probes, lambda: regressor.kernel(*map(torch.from_numpy, (probes, probes))))
        matrix = doubles(regressor.kernel()) + float(regressor.noise_var) * np.eye(len(self.x))
        stored = doubles(regressor._cov_Y_Y_chol), doubles(regressor._cov_Y_Y_inv_Y)
        if not is_solution(matrix, self.y, *stored, float(np.finfo(float).eps)):
            raise UnsupportedModelError("Optuna's stored solution is not that of its stored model")

    def translate(self, theirs: Any) -> kernels.Kernel:
        """One Matérn kernel, in whose r² a category adds its weight if the two labels differ."""
        weights = []
        for column, weight in enumerate(map(exact, doubles(theirs.inverse_squared_lengthscales).tolist())):
            weights += (
                self.indicators(column, weight) if theirs._is_categorical[column] else [(column, weight)]
            )
        return kernels.Matern(2.5, variance=float(theirs.kernel_scale), **weighted(weights))

    def _moments(self, points: Floats, **options: bool) -> list[Floats]:
        import torch

        return list(map(doubles, self.regressor.posterior(torch.from_numpy(points), **options)))

    def read(self, pool: Floats, space: Parameters | None) -> Surrogate:
        mean, variance = self._moments(pool)
        return self.surrogate(
            (pool, self.x, self.y),
            space,
            "GPSampler, maximising standardised values",
            noise_variance=ExactArray.of(float(self.regressor.noise_var)),
            added=ExactArray.of(self.added),
            predictions=Predictions(mean, variance + self.added),
            fit=optuna_fit(self.regressor, self),
            name=self.name,
        )

    def approx_samples(self, anchors: Floats, points: Floats, draws: Floats) -> Floats:
        """Joint samples from the library's own moments, as points × (the anchors and the point) × draws."""
        mean, covariance = self._moments(np.vstack([anchors, points]), joint=True)
        covariance += self.added * np.eye(len(mean))
        rows = np.array([[*range(len(anchors)), row] for row in range(len(anchors), len(mean))])
        lower = np.linalg.cholesky(covariance[rows[:, :, None], rows[:, None]])
        return np.asarray(mean[rows, None] + lower @ draws.T)
