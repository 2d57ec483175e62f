"""Runs of the real libraries whose truths were computed separately, at 400 bits or more. All use b = 2.

`python tests/auditing/audit_recipes.py FOLDER [NAME...]` records each as a log. Those in version-1/ were
made so, and stay as they are: every release must read them.
"""

import sys
import warnings
from pathlib import Path

import numpy as np

import certified_gp as cgp

FROZEN = Path(__file__).parent / "version-1"


def line(count):
    return np.linspace(0, 1, count)[:, None]


def branin(points):
    x, y = np.asarray(points, dtype=float).T
    valley = y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def fitted(kernel, x, y, regressor=None, **settings):
    from sklearn.gaussian_process import GaussianProcessRegressor

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return (regressor or GaussianProcessRegressor)(kernel, **{"optimizer": None, **settings}).fit(x, y)


def exact_gp(x, y, kernel, mean=None, likelihood=None, noise=None):
    import gpytorch

    class Model(gpytorch.models.ExactGP):
        def __init__(self, likelihood):
            super().__init__(x, y, likelihood)
            self.mean_module, self.covar_module = mean or gpytorch.means.ZeroMean(), kernel

        def forward(self, points):
            return gpytorch.distributions.MultivariateNormal(
                self.mean_module(points), self.covar_module(points)
            )

    free = gpytorch.constraints.Positive()
    model = Model(likelihood or gpytorch.likelihoods.GaussianLikelihood(noise_constraint=free)).to(x.dtype)
    if noise is not None:
        model.likelihood.noise = x.new_tensor(noise)
    return model


def sine_fit(library):
    """Twelve values of sin 3x under a long RBF kernel, which an explicit inverse cannot resolve."""
    from sklearn.gaussian_process.kernels import RBF
    from skopt.learning import GaussianProcessRegressor

    regressor = GaussianProcessRegressor if library == "skopt" else None
    return fitted(RBF(0.5), line(12), np.sin(3 * line(12)[:, 0]), regressor), line(100)


def scaled_botorch(scale):
    import torch
    from botorch.models import SingleTaskGP

    x = torch.tensor([[0], [0.1], [0.2], [0.3]], dtype=torch.float64)
    y = torch.tensor([[0], [1], [0.8], [0.2]], dtype=torch.float64)
    return SingleTaskGP(x, scale * y), torch.linspace(0, 1, 11, dtype=torch.float64)[:, None]


def many_rows(rows):
    import gpytorch
    import torch

    grid = torch.linspace(0, 1, 101, dtype=torch.float64)
    x = grid[torch.arange(rows) % 101]
    y = -((6 * x - 2) ** 2) * torch.sin(12 * x - 4) / 5
    model = exact_gp(x, y, gpytorch.kernels.RBFKernel(), noise=1e-2)
    model.covar_module.lengthscale = x.new_tensor(0.2)
    return model, grid


def periodic_in_the_plane():
    from sklearn.gaussian_process.kernels import ExpSineSquared

    return fitted(ExpSineSquared(1, 1), np.eye(2), [0.0, 1.0]), np.zeros((1, 2))


def raw_branin(seed):
    grid = np.array([(x, y) for x in np.linspace(-5, 10, 15) for y in np.linspace(0, 15, 15)])
    observed = grid[np.random.default_rng(seed).choice(len(grid), 5, replace=False)]
    return fitted(None, observed, -branin(observed), optimizer="fmin_l_bfgs_b"), grid


def one_central_point(count):
    from sklearn.gaussian_process.kernels import RBF

    return fitted(RBF(0.2), [[0.5]], [1.0]), line(count)


def replicates(noise_in_kernel):
    from sklearn.gaussian_process.kernels import RBF, WhiteKernel

    x, y = np.array([[0], [0.3], [0.3], [1]]), [0, 1, 1.2, 0]
    if noise_in_kernel:
        return fitted(RBF(0.2) + WhiteKernel(0.5), x, y, alpha=0), line(101)
    return fitted(RBF(0.2), x, y, alpha=0.5), line(101)


# GPyTorch comes before BoTorch, whose import changes its settings.
RECIPES = {
    "many-rows": lambda: [many_rows(800), many_rows(801)],
    "explicit-inverse": lambda: [sine_fit("skopt"), sine_fit("sklearn")],
    "units-of-y": lambda: [scaled_botorch(1), scaled_botorch(1e-5)],
    "periodic-in-the-plane": lambda: [periodic_in_the_plane()],
    "collapsed": lambda: [raw_branin(202)],
    "near-ties": lambda: [one_central_point(count) for count in range(1, 32, 2)],
    "replicates": lambda: [replicates(True), replicates(False)],
}

if __name__ == "__main__":
    for name in sys.argv[2:] or RECIPES:
        recorder = cgp.Recorder(Path(sys.argv[1]) / f"{name}.jsonl", kappa=2)
        for model, candidates in RECIPES[name]():
            recorder.record(model, candidates)
