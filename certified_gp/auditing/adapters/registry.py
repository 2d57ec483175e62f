"""The list of adapters. The first that matches an object reads it."""

from collections.abc import Iterable
from typing import Any

from certified_gp.auditing.adapters.arrays import Arrays
from certified_gp.auditing.adapters.ax_client import Ax
from certified_gp.auditing.adapters.base import Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.bayes_opt_runs import BayesOpt
from certified_gp.auditing.adapters.common import comes_from, type_name, unsupported
from certified_gp.auditing.adapters.optuna_rules import Optuna
from certified_gp.auditing.adapters.scikit import Scikit
from certified_gp.auditing.adapters.skopt_runs import Skopt

# The next three import their modules late. torch is slow to load, and BoTorch changes GPyTorch's settings.


class MarginalLikelihoods(Adapter):
    name = "GPyTorch's marginal likelihoods"
    options = ("mean_module", "covar_module")

    def matches(self, model: Any) -> bool:
        return any(type_name(base).startswith("gpytorch.mlls.") for base in type(model).__mro__)

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        from certified_gp.auditing.adapters import torch_likelihoods

        return torch_likelihoods.steps(model, request)


class BoTorch(Adapter):
    name = "BoTorch"
    options = ("observation_noise", "mean_module", "covar_module", "output")

    def matches(self, model: Any) -> bool:
        return comes_from(model, "botorch")

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        from certified_gp.auditing.adapters import botorch_steps

        return botorch_steps.steps(model, request)


class GPyTorch(Adapter):
    name = "GPyTorch"
    options = ("observation_noise", "mean_module", "covar_module")

    def matches(self, model: Any) -> bool:
        return comes_from(model, "gpytorch")

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        from certified_gp.auditing.adapters import gpytorch_models

        return gpytorch_models.steps(model, request)


ADAPTERS = (
    Arrays(),
    Skopt(),
    BayesOpt(),
    Optuna(),
    Ax(),
    MarginalLikelihoods(),
    BoTorch(),
    GPyTorch(),
    Scikit(),
)


def adapter_for(model: Any) -> Adapter:
    for adapter in ADAPTERS:
        if adapter.matches(model):
            return adapter
    if comes_from(model, "optuna"):
        advice = "run the study with certified_gp.integrations.optuna.GPSampler(log=...), and audit that log"
        raise unsupported("model", model, advice)
    raise unsupported(
        "model",
        model,
        "give a model of scikit-learn, scikit-optimize, bayesian-optimization, GPyTorch or BoTorch, a Client "
        "of Ax, or one of certified_gp.kernels with X=, y= and noise_variance=",
    )
