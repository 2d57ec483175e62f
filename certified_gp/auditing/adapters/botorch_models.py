"""BoTorch's models, each as a list of independent outputs, with their transforms."""

import copy
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import botorch
import gpytorch
import numpy as np
import torch
from botorch.models import MixedSingleTaskGP, ModelListGP, MultiTaskGP, SingleTaskGP
from botorch.models.gpytorch import GPyTorchModel
from botorch.models.map_saas import AdditiveMapSaasSingleTaskGP
from botorch.models.transforms import input as inputs
from botorch.models.transforms import outcome as outcomes

from certified_gp.auditing.adapters import gpytorch_models
from certified_gp.auditing.adapters.agreement import require_prior
from certified_gp.auditing.adapters.common import doubles, unsupported
from certified_gp.auditing.adapters.spaces import with_columns, with_implied
from certified_gp.auditing.adapters.torch_calls import PRECISIONS, as_inputs, library_of
from certified_gp.auditing.adapters.torch_modules import TorchTranslation, read_mean, read_noise
from certified_gp.auditing.snapshot import Library, Surrogate
from certified_gp.domains.parameters import Parameters, Range, Warp, placed
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, nearest_float

_TRANSFORMS = (inputs.Normalize, inputs.InputStandardize, inputs.AffineInputTransform, inputs.Warp)
_BATCHED = (SingleTaskGP, MixedSingleTaskGP, AdditiveMapSaasSingleTaskGP)
_OWN = (*_BATCHED, MultiTaskGP)
_MODELS = (
    "the audit reads SingleTaskGP, MixedSingleTaskGP, AdditiveMapSaasSingleTaskGP, MultiTaskGP, an ExactGP "
    "that mixes in GPyTorchModel, and a ModelListGP of those"
)
_ENSEMBLE = (
    "a fully Bayesian model is an ensemble of many GPs, whose scores it averages, and the audit reads one "
    "GP. One member can still be audited as a SingleTaskGP with its parameters, and so can the sparse model "
    "AdditiveMapSaasSingleTaskGP"
)
_COMPARED_POINTS = 4


def require_supported(model: Any) -> None:
    if type(model) is ModelListGP:
        for member in model.models:
            require_supported(member)
            require_one_task(member)
        return
    if getattr(model, "_is_ensemble", False):
        raise unsupported("model", model, _ENSEMBLE)
    own_bases = {base for base in type(model).__mro__ if base.__module__.startswith("botorch.")}
    mixed_in = own_bases <= set(GPyTorchModel.__mro__) and all(
        getattr(type(model), name, None) is getattr(GPyTorchModel, name)
        for name in ("posterior", "transform_inputs")
    )
    if type(model) not in _OWN and not mixed_in:
        raise unsupported("model", model, _MODELS)
    if type(model) in _OWN and len(model.batch_shape):
        raise unsupported("batch model", model, "audit each model of the batch on its own")
    if type(model) not in _BATCHED or model.num_outputs == 1:
        gpytorch_models.require_exact_gp(model)
    for transform in _input_transforms(getattr(model, "input_transform", None)):
        if type(transform) not in _TRANSFORMS:
            advice = "the audit reads Normalize, InputStandardize and Warp"
            raise unsupported("input transform", transform, advice)
    transform = getattr(model, "outcome_transform", None)
    if transform is not None and type(transform) is not outcomes.Standardize:
        raise unsupported("outcome transform", transform, "the audit reads Standardize")


def require_one_task(model: Any) -> None:
    """A score is of independent outputs, and the tasks of a MultiTaskGP are correlated."""
    if type(model) is MultiTaskGP and model.num_outputs > 1:
        advice = "its output tasks are correlated. The audit reads one target task, as output_tasks=[task]"
        raise unsupported("multi-output model", model, advice)


def _input_transforms(transform: Any) -> list[Any]:
    if type(transform) is inputs.ChainedInputTransform:
        return [inner for part in transform.values() for inner in _input_transforms(part)]
    return [] if transform is None else [transform]


def outputs_of(twin: Any) -> list[Any]:
    """One model for each output of a copy in evaluation mode."""
    if type(twin) is ModelListGP:
        return [output for member in twin.models for output in outputs_of(member)]
    if type(twin) is MultiTaskGP:
        views = [copy.copy(twin) for _ in twin._output_tasks]
        for view, task in zip(views, twin._output_tasks, strict=True):
            view._output_tasks = [task]
        return views
    if type(twin) not in _BATCHED or twin.num_outputs == 1:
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
    if not all(a.shape == b.shape and torch.allclose(a, b, 1e-4) for a, b in pairs):
        advice = "its outputs could not be told apart; use a ModelListGP"
        raise unsupported("multi-output model", twin, advice)
    return output


def inputs_of(model: Any, points: ExactArray) -> Any:
    """The points as the model's `posterior` takes them."""
    if not (task := _target_task(model, points.shape[-1])):
        require_one_task(model)
    return as_inputs(model, points, len(task))


def _target_task(model: Any, width: int) -> dict[int, float]:
    """The column that a MultiTaskGP fills in where the points name no task, and its value."""
    is_lacking = type(model) is MultiTaskGP and width == model.num_non_task_features
    return {model._task_feature: model._output_tasks[0]} if is_lacking else {}


def read_output(model: Any, points: Any, space: Parameters | None, options: Mapping[str, Any]) -> Surrogate:
    """Evaluation mode has replaced the model's raw training inputs by the transformed ones."""
    task = _target_task(model, points.shape[-1])
    points, space = torch.tensor(with_columns(doubles(points), task)).to(points), with_implied(space, task)
    transforms = _input_transforms(getattr(model, "input_transform", None))
    read = _read_tasks if type(model) is MultiTaskGP else gpytorch_models.read_prior
    warps = _warps(space or (), transforms, points[0])
    surrogate = gpytorch_models.read_surrogate(
        model, points, space, options, model.transform_inputs, read, warps
    )
    if names := ", ".join(type(part).__name__ for part in transforms):
        surrogate = replace(surrogate, description=f"{surrogate.description}, inputs after {names}")
    if options.get("observation_noise"):
        surrogate = replace(surrogate, added=_noise_of_new_points(model))
    if (standardize := getattr(model, "outcome_transform", None)) is None:
        return surrogate
    return replace(surrogate, offset=exact(standardize.means), scale=exact(standardize.stdvs))


def _read_tasks(model: Any, points: Any, options: Mapping[str, Any]) -> gpytorch_models.ReadPrior:
    """One column of a point names its task. Each task's constant mean is put in a column with the slope 1."""
    tasks, column, mean = sorted(model._expected_task_values), model._task_feature, model.mean_module
    parts = mean.base_means if type(mean) is gpytorch.means.MultitaskMean else [mean] * len(tasks)
    constants, slopes = zip(*map(read_mean, parts), strict=True)
    if any(slopes):
        raise unsupported("mean", mean, "in a MultiTaskGP the audit reads a constant for each task")
    means = dict(zip(tasks, map(nearest_float, constants), strict=True))
    ours = TorchTranslation(model.covar_module, doubles(points), means)
    position = ours.looked_up(column, means)

    firsts = np.unique(ours.points[:, column], return_index=True)[1]
    rows = sorted({*firsts.tolist(), len(points) // 2, len(points) - 1})
    theirs, precision = model.forward(points[rows]), PRECISIONS[points.dtype]
    ours.require_values(ours.points[rows], lambda: theirs.covariance_matrix, precision)
    require_prior((read := ours.encode(ours.points[rows]))[:, position], doubles(theirs.mean), precision)
    return ours, _noise_of_tasks(model), {"slopes": ExactArray(np.eye(read.shape[1])[position])}


def _noise_of_tasks(model: Any) -> ExactArray:
    """With a noise for each task, the library is asked which one it gives to each observation."""
    if type(model.likelihood).__name__ != "HadamardGaussianLikelihood":
        return read_noise(model.likelihood)
    noise = model.likelihood._shaped_noise_covar(model.train_targets.shape, list(model.train_inputs))
    return ExactArray(doubles(noise.diagonal(dim1=-2, dim2=-1)))


def _warps(space: Parameters, transforms: list[Any], point: Any) -> dict[int, Warp]:
    """The curve of each warped column that is free to move, which `spaces.encoded` then confirms."""
    ends, found = point.repeat(2, 1), {}
    for each, columns in placed(space):
        if isinstance(each, Range):
            ends[:, columns.start] = ends.new_tensor([nearest_float(end) for end in each.reads])
    for part in transforms:
        if type(part) is inputs.Warp:
            unit = doubles(part._normalize(ends)) * (1 - 2 * part._eps) + part._eps
            powers = (doubles(each).ravel() for each in (part.concentration1, part.concentration0))
            for column, *pair in zip((part.indices % len(point)).tolist(), *powers, strict=True):
                if unit[0, column] < unit[1, column]:
                    found[column] = Warp(*map(float, (*pair, *unit[:, column], part._eps)))
        ends = part(ends)
    return found


def _noise_of_new_points(model: Any) -> ExactArray:
    """With fixed noises, BoTorch takes their mean."""
    noise = read_noise(model.likelihood)
    if not noise.shape:
        return noise
    if type(model) not in _BATCHED:
        raise InputError("observation_noise: a fixed-noise likelihood has no noise for new points")
    if model.likelihood.second_noise_covar is not None:
        raise InputError("observation_noise: fixed noises with learn_additional_noise are not supported")
    return ExactArray.of(sum(noise.values()) / len(noise))


def botorch_library(twin: Any, dtype: Any, likelihood: bool = False) -> Library:
    """`posterior` turns `fast_pred_var` on, unless the user has set it."""
    setting = gpytorch.settings.fast_pred_var
    library = library_of(twin, dtype, setting.is_default() or setting.on(), likelihood)
    return replace(library, name="BoTorch", version=botorch.__version__)
