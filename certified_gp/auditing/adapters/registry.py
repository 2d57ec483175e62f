"""The list of adapters. The first that matches an object reads it."""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

from certified_gp.auditing.adapters.arrays import Arrays
from certified_gp.auditing.adapters.ax_client import Ax
from certified_gp.auditing.adapters.base import Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.bayes_opt_runs import BayesOpt
from certified_gp.auditing.adapters.common import comes_from, unsupported
from certified_gp.auditing.adapters.optuna_rules import Optuna
from certified_gp.auditing.adapters.scikit import Scikit
from certified_gp.auditing.adapters.skopt_runs import Skopt

_MODULES = ("mean_module", "covar_module")


@dataclass
class _Late(Adapter):
    """Its `module` is imported late. torch is slow to load, and BoTorch changes GPyTorch's settings."""

    name: str
    origin: str
    module: str
    options: tuple[str, ...] = ()

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        steps: list[LibraryStep] = import_module(f"{__package__}.{self.module}").steps(model, request)
        return steps


ADAPTERS = (
    Arrays(),
    Skopt(),
    BayesOpt(),
    Optuna(),
    Ax(),
    _Late("GPyTorch's marginal likelihoods", "gpytorch.mlls", "torch_likelihoods", _MODULES),
    _Late("BoTorch", "botorch", "botorch_steps", ("observation_noise", *_MODULES, "output")),
    _Late("GPyTorch", "gpytorch", "gpytorch_models", ("observation_noise", *_MODULES)),
    Scikit(),
)


def adapter_for(model: Any) -> Adapter:
    for adapter in ADAPTERS:
        if adapter.matches(model):
            return adapter
    advice = (
        "give a model of scikit-learn, scikit-optimize, bayesian-optimization, GPyTorch or BoTorch, a Client "
        "of Ax, or one of certified_gp.kernels with X=, y= and noise_variance="
    )
    if comes_from(model, "optuna"):
        advice = "run the study with certified_gp.integrations.optuna.GPSampler(log=...), and audit that log"
    raise unsupported("model", model, advice)
