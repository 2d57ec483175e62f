"""GPyTorch's marginal log likelihoods, whose value is (L + log priors + added loss terms) / t."""

from dataclasses import replace
from functools import partial
from typing import Any

import gpytorch
import numpy as np
import torch

from certified_gp.auditing.adapters import gpytorch_models
from certified_gp.auditing.adapters.base import Adapted, LibraryStep, Request
from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    attempt,
    comes_from,
    doubles,
    unsupported,
)
from certified_gp.auditing.adapters.torch_calls import PRECISIONS, as_inputs, copy_of, library_of, undisturbed
from certified_gp.auditing.snapshot import Library, Likelihood, Surrogate
from certified_gp.domains.domain import PointList
from certified_gp.domains.parameters import Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError


def steps(given: Any, request: Request) -> list[LibraryStep]:
    """One for each output. `SumMarginalLogLikelihood` is the mean of its members' values."""
    if request.has_candidates or request.rule is not None:
        raise InputError("a likelihood takes no candidates and no rule; give its .model to audit a pick")
    members = list(given.mlls) if type(given) is gpytorch.mlls.SumMarginalLogLikelihood else [given]
    found = [step for member in members for step in _steps(member, request)]
    return [replace(step, label=f"output {index}" * (len(found) > 1)) for index, step in enumerate(found)]


def _steps(likelihood: Any, request: Request) -> list[LibraryStep]:
    if type(likelihood) is not gpytorch.mlls.ExactMarginalLogLikelihood:
        advice = "the audit reads ExactMarginalLogLikelihood, and SumMarginalLogLikelihood of those"
        raise unsupported("likelihood", likelihood, advice)
    if likelihood.likelihood is not getattr(likelihood.model, "likelihood", None):
        raise UnsupportedModelError("the marginal likelihood was given another likelihood than its model has")
    if comes_from(likelihood.model, "botorch"):
        from certified_gp.auditing.adapters.botorch_models import require_supported

        require_supported(likelihood.model)
    else:
        gpytorch_models.require_exact_gp(likelihood.model)
    if not likelihood.model.train_inputs or likelihood.model.train_targets is None:
        raise InputError("the model has no training data, so it has no likelihood")
    with undisturbed():
        twin = copy_of(likelihood).train()
        (inputs,), count = twin.model.train_inputs, twin.model.train_targets.shape[-1]
        found, error, caught = attempt(partial(_evaluate, twin))
        if found is not None and not _adds_up(found, count, PRECISIONS[inputs.dtype]):
            raise unsupported("likelihood", likelihood, "its value is not (L + log priors) / t")
        twin.eval()
    pool = PointList((ExactArray(doubles(inputs.reshape(-1, *inputs.shape[-2:])[0])),), source="read")

    def read(index: int, points: ExactArray, space: Parameters | None) -> Adapted:
        with undisturbed():
            surrogate, library = _output(twin.model, index, points, request)
        reported = (
            None if found is None else Likelihood(float(found[0, index]), float(found[1, index]), count)
        )
        return Adapted((surrogate,), replace(library, error=error, warnings=caught), likelihood=reported)

    return [LibraryStep(partial(read, index), domain=pool) for index in range(inputs.shape[:-2].numel())]


def _evaluate(twin: Any) -> Floats:
    """Three rows with a number for each output: what a fit maximises, the terms added to L, and L."""
    inputs, targets = twin.model.train_inputs, twin.model.train_targets
    # An estimate draws random numbers, which must be the same both times.
    with undisturbed():
        value = twin(twin.model(*inputs), targets, *inputs)
    added = twin._add_other_terms(torch.zeros_like(value), inputs)
    own = torch.full_like(value, torch.nan)
    if not targets.isnan().any():
        own = twin.likelihood(twin.model(*inputs), *inputs).log_prob(targets)
    return doubles(torch.stack([value, added, own])).reshape(3, -1)


def _adds_up(found: Floats, count: int, precision: str) -> bool:
    value, added, own = found
    room = 1000 * np.finfo(precision).eps * (np.abs(own) + np.abs(added))
    return not (np.abs(count * value - added - own) > room).any()


def _output(model: Any, index: int, points: ExactArray, request: Request) -> tuple[Surrogate, Library]:
    if not comes_from(model, "botorch"):
        inputs = as_inputs(model, points)
        surrogate = gpytorch_models.read_surrogate(model, inputs, None, request.options)
        return surrogate, library_of(model, inputs.dtype, False, likelihood=True)
    from certified_gp.auditing.adapters.botorch_models import botorch_library, outputs_of, read_output

    output = outputs_of(model)[index]
    inputs = as_inputs(output, points)
    return read_output(output, inputs, None, request.options), botorch_library(model, inputs.dtype, True)
