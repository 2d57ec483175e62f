"""The installed libraries as back ends of the regression oracle, for the RBF and Matérn 5/2 kernels.

Each is given the case's hyperparameters as exactly as it can take them, and keeps its default settings,
except in the controls.
"""

import math
from unittest import mock

import numpy as np


def scikit_kernel(case, kernels):
    lengths = case.kernel["lengthscale"]
    shape = kernels.RBF(lengths) if case.kernel["type"] == "rbf" else kernels.Matern(lengths, nu=2.5)
    return kernels.ConstantKernel(case.kernel["variance"]) * shape


def scikit_learn(case):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    model = GaussianProcessRegressor(scikit_kernel(case, kernels), alpha=case.noise_variance, optimizer=None)
    model.fit(case.x, case.y - case.prior_mean)
    mean, deviation = model.predict(case.candidates, return_std=True)
    # Its gradient is in the logarithms of the hyperparameters.
    by_logarithm = model.log_marginal_likelihood(model.kernel_.theta, eval_gradient=True)[1]
    return {
        "mean": mean + case.prior_mean,
        "variance": deviation**2,
        "covariance": model.predict(case.candidates, return_cov=True)[1],
        "log_likelihood": model.log_marginal_likelihood_value_,
        "log_likelihood_gradient": {
            "variance": by_logarithm[0] / case.kernel["variance"],
            "lengthscale": by_logarithm[1:] / case.kernel["lengthscale"],
        },
    }


def george(case, **options):
    """Its metric is the square of the length scale, and it takes the noise as a standard deviation."""
    import george

    columns = case.x.shape[1]
    kind = george.kernels.ExpSquaredKernel if case.kernel["type"] == "rbf" else george.kernels.Matern52Kernel
    kernel = case.kernel["variance"] * kind(np.square(case.kernel["lengthscale"]), ndim=columns)
    model = george.GP(kernel, mean=case.prior_mean, **options)
    model.compute(case.x, np.sqrt(case.noise_variance))
    return dict(
        zip(("mean", "variance"), model.predict(case.y, case.candidates, return_var=True), strict=True)
    )


def scikit_optimize(case):
    """It minimises, so it is given −y."""
    from skopt.acquisition import gaussian_ei
    from skopt.learning.gaussian_process import GaussianProcessRegressor, kernels

    model = GaussianProcessRegressor(scikit_kernel(case, kernels), alpha=case.noise_variance, optimizer=None)
    model.fit(case.x, case.prior_mean - case.y)
    mean, deviation = model.predict(case.candidates, return_std=True)
    slopes = [
        model.predict(point[None], return_std=True, return_mean_grad=True, return_std_grad=True)[2:]
        for point in case.candidates
    ]
    return {
        "mean": case.prior_mean - mean,
        "variance": deviation**2,
        "mean_gradient": [-of_mean for of_mean, _ in slopes],
        "variance_gradient": 2 * deviation[:, None] * [of_deviation for _, of_deviation in slopes],
        "pick": np.argmax(gaussian_ei(case.candidates, model, case.prior_mean - case.best, case.xi)),
    }


def gradients_in_x(mean, variance, points):
    import torch

    of_mean, of_variance = (
        torch.autograd.grad(values.sum(), points, retain_graph=True)[0] for values in (mean, variance)
    )
    return {"mean": mean, "variance": variance, "mean_gradient": of_mean, "variance_gradient": of_variance}


def torch_modules(case):
    """A mean and a kernel. Their constraints have no transform, so that the raw parameters are exact."""
    import gpytorch
    import torch

    dtype, lengths = getattr(torch, case.dtype), np.atleast_1d(case.kernel["lengthscale"])
    plain = gpytorch.constraints.Positive(transform=None)
    kind = gpytorch.kernels.RBFKernel if case.kernel["type"] == "rbf" else gpytorch.kernels.MaternKernel
    shape = kind(ard_num_dims=len(lengths) if len(lengths) > 1 else None, lengthscale_constraint=plain)
    kernel = gpytorch.kernels.ScaleKernel(shape, outputscale_constraint=plain).to(dtype)
    mean = gpytorch.means.ConstantMean().to(dtype)
    shape.raw_lengthscale.data = torch.tensor(lengths[None], dtype=dtype)
    kernel.raw_outputscale.data = torch.tensor(case.kernel["variance"], dtype=dtype)
    mean.raw_constant.data = torch.tensor(case.prior_mean, dtype=dtype)
    return mean, kernel


def gpytorch_defaults(case):
    import gpytorch
    import torch

    x, y, points = map(torch.tensor, (case.x, case.y, case.candidates))
    noise = torch.tensor(case.noise_variance, dtype=y.dtype)
    if noise.ndim:
        likelihood = gpytorch.likelihoods.FixedNoiseGaussianLikelihood(noise)
    else:
        plain = gpytorch.constraints.Positive(transform=None)
        likelihood = gpytorch.likelihoods.GaussianLikelihood(noise_constraint=plain).to(y.dtype)
        likelihood.noise_covar.raw_noise.data = noise[None]

    class Model(gpytorch.models.ExactGP):
        def forward(self, inputs):
            return gpytorch.distributions.MultivariateNormal(self.mean(inputs), self.kernel(inputs))

    torch.manual_seed(0)
    model = Model(x, y, likelihood)
    model.mean, model.kernel = torch_modules(case)
    # It reports the likelihood for each observation.
    total = gpytorch.mlls.ExactMarginalLogLikelihood(likelihood, model)(model(x), y) * len(y)
    raw = {
        "variance": model.kernel.raw_outputscale,
        "lengthscale": model.kernel.base_kernel.raw_lengthscale,
        "prior_mean": model.mean.raw_constant,
        **({} if noise.ndim else {"noise_variance": likelihood.noise_covar.raw_noise}),
    }
    gradient = dict(zip(raw, torch.autograd.grad(total, list(raw.values())), strict=True))
    posterior = model.eval()(points.requires_grad_())
    return {
        **gradients_in_x(posterior.mean, posterior.variance, points),
        "covariance": posterior.covariance_matrix,
        "log_likelihood": total,
        "log_likelihood_gradient": gradient,
    }


def adjusted(backend):
    """A control for GPyTorch and BoTorch: the same back end, without what is thought to cause its errors."""

    def subtracting(first, second, x1_eq_x2=False):
        return (first.unsqueeze(-2) - second.unsqueeze(-3)).square().sum(-1)

    def control(case):
        from gpytorch import settings

        with (
            settings.max_cholesky_size(10**6),
            settings.min_variance(float_value=0.0, double_value=0.0),
            settings.min_fixed_noise(float_value=0.0, double_value=0.0),
            mock.patch("gpytorch.kernels.kernel.sq_dist", subtracting),
        ):
            return backend(case)

    return control


def botorch(case):
    """Importing BoTorch changes GPyTorch's settings, so run this after GPyTorch's own back ends."""
    import torch
    from botorch.acquisition.analytic import LogExpectedImprovement, LogProbabilityOfImprovement
    from botorch.models import SingleTaskGP

    x, y, points = map(torch.tensor, (case.x, case.y[:, None], case.candidates[:, None]))
    noise = torch.tensor(np.broadcast_to(case.noise_variance, len(y))[:, None])
    mean, kernel = torch_modules(case)
    model = SingleTaskGP(x, y, noise, mean_module=mean, covar_module=kernel, outcome_transform=None)
    best = torch.tensor(case.best + case.xi, dtype=y.dtype)
    log_ei = LogExpectedImprovement(model, best)(points)
    posterior = model.posterior(points.requires_grad_())
    return {
        **gradients_in_x(posterior.mean, posterior.variance, points),
        "log_ei": log_ei,
        "log_pi": LogProbabilityOfImprovement(model, best)(points),
        "pick": log_ei.argmax(),
    }


def optuna(case, **options):
    """The private classes behind its GPSampler, which have the Matérn 5/2 kernel only."""
    import torch
    from optuna._gp.acqf import LogEI, LogPI
    from optuna._gp.gp import GPRegressor

    def tensor(values):
        return torch.tensor(values, dtype=torch.float64)

    columns, points = case.x.shape[1], tensor(case.candidates)
    model = GPRegressor(
        torch.zeros(columns, dtype=torch.bool),
        tensor(case.x),
        tensor(case.y - case.prior_mean),
        tensor(np.broadcast_to(case.kernel["lengthscale"], columns) ** -2.0),
        tensor(case.kernel["variance"]),
        tensor(case.noise_variance),
    )
    model._cache_matrix()
    best = case.best + case.xi - case.prior_mean
    log_ei, log_pi = (rule(model, None, best, **options).eval_acqf(points) for rule in (LogEI, LogPI))
    covariance = model.posterior(points, joint=True)[1]
    mean, variance = model.posterior(points.requires_grad_())
    return {
        **gradients_in_x(mean + case.prior_mean, variance, points),
        "covariance": covariance,
        # It leaves out the constant on purpose.
        "log_likelihood": model.marginal_log_likelihood() - len(case.y) * math.log(2 * math.pi) / 2,
        "log_ei": log_ei,
        "log_pi": log_pi,
        "pick": log_ei.argmax(),
    }
