"""Fits and runs that go astray, though each pick maximises its score."""

import numpy as np
from audit_recipes import line

WAVE = np.sin(12 * line(20)[:, 0])


def codes(step):
    return {finding.code for finding in step.findings}


def wave_fit(kernel, alpha=0, **options):
    from sklearn.gaussian_process import GaussianProcessRegressor

    return GaussianProcessRegressor(kernel, alpha=alpha, **options).fit(line(20), WAVE)


def all_noise(**options):
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    return wave_fit(ConstantKernel() * RBF(10) + WhiteKernel(), **options)


def torch_wave(start, fit=True):
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch import kernels, likelihoods, mlls, priors

    kernel = kernels.ScaleKernel(
        kernels.RBFKernel(lengthscale_prior=priors.LogNormalPrior(2.0, 1.0)),
        outputscale_prior=priors.GammaPrior(2.0, 1.0),
    )
    likelihood = likelihoods.GaussianLikelihood(noise_prior=priors.NormalPrior(0.5, 1.0))
    model = SingleTaskGP(
        torch.tensor(line(20)), torch.tensor(WAVE)[:, None], likelihood=likelihood, covar_module=kernel
    )
    # A value at its bound has no finite raw form.
    model.initialize(
        **{name: torch.tensor(1.000001 * value, dtype=torch.float64) for name, value in start.items()}
    )
    if fit:
        fit_gpytorch_mll(mlls.ExactMarginalLogLikelihood(likelihood, model))
    return model


def small_study(log, noise=0, seed=0):
    """Twenty trials on eight integers and three labels."""
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    rng = np.random.default_rng(seed)

    def objective(trial):
        n, c = trial.suggest_int("n", 0, 7), trial.suggest_categorical("c", ["a", "b", "c"])
        return (n - 3) ** 2 + "abc".index(c) + noise * rng.normal()

    study = optuna.create_study(sampler=GPSampler(log=log, seed=seed))
    study.optimize(objective, 20)
    return study, objective
