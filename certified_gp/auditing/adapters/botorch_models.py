"""BoTorch's models, each as a list of independent outputs, with their transforms."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import botorch
import gpytorch
import torch
from botorch.models import MixedSingleTaskGP, ModelListGP, SingleTaskGP
from botorch.models.gpytorch import GPyTorchModel
from botorch.models.transforms import input as inputs
from botorch.models.transforms import outcome as outcomes

from certified_gp.auditing.adapters import gpytorch_models
from certified_gp.auditing.adapters.common import unsupported
from certified_gp.auditing.adapters.torch_calls import library_of
from certified_gp.auditing.adapters.torch_modules import read_noise
from certified_gp.auditing.snapshot import Library, Surrogate
from certified_gp.domains.coordinates import Parameters
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact

_AFFINE = (inputs.Normalize, inputs.InputStandardize, inputs.AffineInputTransform)
_OWN = (SingleTaskGP, MixedSingleTaskGP)
_MODELS = (
    "the audit reads SingleTaskGP, MixedSingleTaskGP, an ExactGP that mixes in GPyTorchModel, and a "
    "ModelListGP of those"
)
_COMPARED_POINTS = 4


def require_supported(model: Any) -> None:
    if type(model) is ModelListGP:
        for member in model.models:
            require_supported(member)
        return
    own_bases = {base for base in type(model).__mro__ if base.__module__.startswith("botorch.")}
    mixed_in = own_bases <= set(GPyTorchModel.__mro__) and all(
        getattr(type(model), name, None) is getattr(GPyTorchModel, name)
        for name in ("posterior", "transform_inputs")
    )
    if type(model) not in _OWN and not mixed_in:
        raise unsupported("model", model, _MODELS)
    if type(model) in _OWN and len(model.batch_shape):
        raise unsupported("batch model", model, "audit each model of the batch on its own")
    if type(model) not in _OWN or model.num_outputs == 1:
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


def outputs_of(twin: Any) -> list[Any]:
    """One model for each output of a copy in evaluation mode."""
    if type(twin) is ModelListGP:
        return [output for member in twin.models for output in outputs_of(member)]
    if type(twin) not in _OWN or twin.num_outputs == 1:
        return [twin]
    # BoTorch lists the batched parameters of its default kernel only. Each has the outputs as its first axis.
    twin._subset_batch_dict = {
        f"{prefix}.{name}": 0
        for prefix, module in twin.named_modules()
        for name, parameter in module.named_parameters(recurse=False)
        if len(getattr(module, "batch_shape", parameter.shape[:-1]))
    }
    return [_checked_output(twin, index) for index in range(twin.num_outputs)]


def _checked_output(twin: Any, index: int) -> Any:
    output, points = twin.subset_output([index]), twin.train_inputs[0][:, :_COMPARED_POINTS]
    gpytorch_models.require_exact_gp(output)
    whole, part = twin.forward(points), output.forward(points[index])
    noises = twin.likelihood.noise.expand(twin.num_outputs, -1)[index], output.likelihood.noise
    pairs = [(whole.mean[index], part.mean), (whole.covariance_matrix[index], part.covariance_matrix), noises]
    if not all(
        first.shape == second.shape and torch.allclose(first, second, 1e-4) for first, second in pairs
    ):
        raise unsupported(
            "multi-output model", twin, "its outputs could not be told apart; use a ModelListGP"
        )
    return output


def read_output(model: Any, points: Any, space: Parameters | None, options: Mapping[str, Any]) -> Surrogate:
    """Evaluation mode has replaced the model's raw training inputs by the transformed ones."""
    surrogate = gpytorch_models.read_surrogate(model, points, space, options, model.transform_inputs)
    if names := [type(part).__name__ for part in _input_transforms(getattr(model, "input_transform", None))]:
        surrogate = replace(
            surrogate, description=f"{surrogate.description}, inputs after {', '.join(names)}"
        )
    if options.get("observation_noise"):
        surrogate = replace(surrogate, added_variance=_noise_of_new_points(model))
    if (standardize := getattr(model, "outcome_transform", None)) is None:
        return surrogate
    return replace(surrogate, offset=exact(standardize.means), scale=exact(standardize.stdvs))


def _noise_of_new_points(model: Any) -> ExactArray:
    """With fixed noises, BoTorch takes their mean."""
    noise = read_noise(model.likelihood)
    if not noise.shape:
        return noise
    if type(model) not in _OWN:
        raise InputError("observation_noise: a fixed-noise likelihood has no noise for new points")
    if model.likelihood.second_noise_covar is not None:
        raise InputError("observation_noise: fixed noises with learn_additional_noise are not supported")
    return ExactArray.of(sum(noise.values()) / len(noise))


def botorch_library(twin: Any, dtype: Any, likelihood: bool = False) -> Library:
    """`posterior` turns `fast_pred_var` on, unless the user has set it."""
    setting = gpytorch.settings.fast_pred_var
    library = library_of(twin, dtype, setting.is_default() or setting.on(), likelihood)
    return replace(library, name="BoTorch", version=botorch.__version__)
