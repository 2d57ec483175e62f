"""Each audited library, fitted as its users fit it. Inputs lie in the unit cube, and y is maximised.

A function returns what `audit` takes: the model, and options.
"""

import numpy as np


def sklearn_with_noise(x, y):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = 1.0 * kernels.Matern(np.ones(x.shape[1]), (1e-2, 1e2), nu=2.5) + kernels.WhiteKernel(0.01)
    return GaussianProcessRegressor(kernel, normalize_y=True).fit(x, y), {}


def sklearn_default(x, y):
    from sklearn.gaussian_process import GaussianProcessRegressor

    return GaussianProcessRegressor().fit(x, y), {}


def skopt_default(x, y):
    """The GP of `gp_minimize`."""
    from skopt.utils import cook_estimator

    model = cook_estimator("GP", space=[(0.0, 1.0)] * x.shape[1], random_state=0, noise="gaussian")
    return model.fit(x, -y), {"minimize": True}


def bayes_opt_default(x, y):
    from bayes_opt import BayesianOptimization

    bounds = {f"x{column:02}": (0, 1) for column in range(x.shape[1])}
    optimizer = BayesianOptimization(None, bounds, random_state=0, verbose=0, allow_duplicate_points=True)
    for point, value in zip(x, y, strict=True):
        optimizer.register(point, value)
    optimizer.suggest()
    return optimizer, {}


def gpytorch_model(x, y, dtype="float64", steps=50):
    """The model of GPyTorch's regression tutorial, on standardised y."""
    import gpytorch
    import torch

    inputs, targets = (torch.tensor(each.astype(dtype)) for each in (x, (y - y.mean()) / (y.std() or 1)))

    class Model(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(inputs, targets, gpytorch.likelihoods.GaussianLikelihood())
            self.mean_module = gpytorch.means.ConstantMean()
            self.covar_module = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())

        def forward(self, points):
            mean, covariance = self.mean_module(points), self.covar_module(points)
            return gpytorch.distributions.MultivariateNormal(mean, covariance)

    torch.manual_seed(0)
    model = Model().to(inputs.dtype)
    evidence = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    adam = torch.optim.Adam(model.parameters(), lr=0.1)
    for _ in range(steps):
        adam.zero_grad()
        (-evidence(model(inputs), targets)).backward()
        adam.step()
    return model.eval(), {}


def botorch_default(x, y, unit=1):
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(0)
    model = SingleTaskGP(torch.tensor(x), torch.tensor(unit * y)[:, None])
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model, {}
