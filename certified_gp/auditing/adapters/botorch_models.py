"""BoTorch's single-output models, their transforms, and its analytic upper confidence bound."""

from dataclasses import replace
from typing import Any

import botorch
from botorch.acquisition import AcquisitionFunction, PosteriorMean, UpperConfidenceBound
from botorch.models import MixedSingleTaskGP, SingleTaskGP
from botorch.models.gpytorch import GPyTorchModel
from botorch.models.transforms import input as inputs
from botorch.models.transforms import outcome as outcomes

from certified_gp.auditing.adapters import gpytorch_models
from certified_gp.auditing.adapters.common import Adapted, Request, unsupported
from certified_gp.auditing.snapshot import Surrogate
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import Number, exact

_AFFINE = (inputs.Normalize, inputs.InputStandardize, inputs.AffineInputTransform)
_MODELS = "the audit reads SingleTaskGP, MixedSingleTaskGP, and an ExactGP that mixes in GPyTorchModel"


def adapt(given: Any, candidates: Any, request: Request) -> Adapted:
    acquisition = given if isinstance(given, AcquisitionFunction) else None
    model = given if acquisition is None else acquisition.model
    beta = None if acquisition is None else _beta(acquisition, request)
    _require_supported(model)
    with gpytorch_models.undisturbed():
        copied = gpytorch_models.copy_of(given, model)
        # Evaluation mode also replaces the raw training inputs by the transformed ones.
        twin = (copied if acquisition is None else copied.model).eval()
        points = gpytorch_models.as_inputs(twin, candidates)
        surrogate = gpytorch_models.read_surrogate(twin, twin.transform_inputs(points), request)

        def predict(batch: Any) -> list[Any]:
            # Each candidate is a batch of its own, as in the acquisition functions.
            posterior = twin.posterior(batch[:, None], observation_noise=request.observation_noise)
            scores = [] if acquisition is None else [copied(batch[:, None]).reshape(len(batch))]
            return [posterior.mean, posterior.variance, *scores]

        library, predictions = gpytorch_models.run_library(twin, points, predict, request)
    return Adapted(
        _transformed(surrogate, twin),
        replace(library, name="BoTorch", version=botorch.__version__),
        predictions,
        beta=beta,
        minimize=None if acquisition is None else not acquisition.maximize,
    )


def _beta(acquisition: Any, request: Request) -> Number:
    """As stored, which is in float32 unless the user gave a float64 tensor."""
    if type(acquisition) not in (UpperConfidenceBound, PosteriorMean):
        advice = "the audit reads the analytic UpperConfidenceBound; give its .model to audit the posterior"
        raise unsupported("acquisition function", acquisition, advice)
    if acquisition.posterior_transform is not None:
        raise unsupported("posterior transform", acquisition.posterior_transform, "give the .model instead")
    if request.observation_noise:
        raise InputError("observation_noise: BoTorch's acquisition functions use the latent variance")
    if type(acquisition) is PosteriorMean:
        return exact(0)
    if acquisition.beta.numel() != 1:
        raise unsupported("batch acquisition function", acquisition, "give it a single beta")
    return exact(acquisition.beta)


def _require_supported(model: Any) -> None:
    own_bases = {base for base in type(model).__mro__ if base.__module__.startswith("botorch.")}
    mixed_in = own_bases <= set(GPyTorchModel.__mro__) and all(
        getattr(type(model), name, None) is getattr(GPyTorchModel, name)
        for name in ("posterior", "transform_inputs")
    )
    if type(model) not in (SingleTaskGP, MixedSingleTaskGP) and not mixed_in:
        raise unsupported("model", model, _MODELS)
    gpytorch_models.require_exact_gp(model)
    for transform in _input_transforms(getattr(model, "input_transform", None)):
        if type(transform) not in _AFFINE:
            raise unsupported("input transform", transform, "the audit reads Normalize and InputStandardize")
    transform = getattr(model, "outcome_transform", None)
    if transform is not None and type(transform) is not outcomes.Standardize:
        raise unsupported("outcome transform", transform, "the audit reads Standardize")


def _input_transforms(transform: Any) -> list[Any]:
    if type(transform) is inputs.ChainedInputTransform:
        return [inner for part in transform.values() for inner in _input_transforms(part)]
    return [] if transform is None else [transform]


def _transformed(surrogate: Surrogate, model: Any) -> Surrogate:
    names = [type(part).__name__ for part in _input_transforms(getattr(model, "input_transform", None))]
    if names:
        surrogate = replace(
            surrogate, description=f"{surrogate.description}, inputs after {', '.join(names)}"
        )
    if (standardize := getattr(model, "outcome_transform", None)) is None:
        return surrogate
    return replace(surrogate, offset=exact(standardize.means), scale=exact(standardize.stdvs))
