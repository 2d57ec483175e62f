"""GPyTorch's exact GPs."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import gpytorch
import numpy as np
import torch

from certified_gp.auditing.adapters.base import NO_FINDINGS, Adapted, LibraryStep, Request
from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    doubles,
    message_of,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.fits import torch_fit
from certified_gp.auditing.adapters.spaces import approx_with_all_labels
from certified_gp.auditing.adapters.torch_calls import (
    BATCH,
    COMPARED_POINTS,
    PRECISIONS,
    as_inputs,
    copy_of,
    has_variance_cache,
    library_of,
    run_library,
    undisturbed,
)
from certified_gp.auditing.adapters.torch_modules import (
    TorchTranslation,
    read_mean,
    read_noise,
    reads_categories,
)
from certified_gp.auditing.adapters.translation import Translation
from certified_gp.auditing.snapshot import Predictions, Surrogate
from certified_gp.domains.parameters import Parameters, Warp
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted

_INFERENCE = ("__call__", "_get_train_prior_distribution", "_get_test_prior_mean_and_covariances")
_NO_POSTERIOR = ("prior_mode", "skip_posterior_variances")


def steps(model: Any, request: Request) -> list[LibraryStep]:
    require_exact_gp(model)
    return [LibraryStep(partial(_read, model, request))]


def _read(model: Any, request: Request, candidates: ExactArray, space: Parameters | None) -> Adapted:
    noisy, setting = request.options.get("observation_noise"), gpytorch.settings.fast_pred_var
    # The tutorials predict inside a `with` block, which has usually ended by the time of the audit.
    inferred = setting.is_default() and setting.off() and has_variance_cache(model)
    with undisturbed(), setting(inferred or setting.on(), setting.num_probe_vectors()):
        twin = copy_of(model).eval()
        inputs = as_inputs(twin, candidates)
        surrogate = read_surrogate(twin, inputs, space, request.options)
        if noisy:
            if surrogate.noise_variance.shape:
                raise InputError("observation_noise: a fixed-noise likelihood has no noise for new points")
            surrogate = replace(surrogate, added=surrogate.noise_variance)

        def predict(points: Any) -> list[Any]:
            posterior = twin.likelihood(twin(points)) if noisy else twin(points)
            return [posterior.mean, posterior.variance]

        library = library_of(twin, inputs.dtype, setting.on())
        if inferred:
            first, *others = library.settings
            library = replace(library, settings=(f"{first} (as the model's cache shows)", *others))
        library, found = run_library(twin, library, inputs, predict) if request.predict else (library, [])
    return Adapted((replace(surrogate, predictions=Predictions(*found)),), library)


def require_exact_gp(model: Any) -> None:
    exact_gp = gpytorch.models.ExactGP
    if not isinstance(model, exact_gp):
        advice = "the audit reads a single ExactGP, and no variational model or list"
        raise unsupported("model", model, advice)
    for name in _INFERENCE:
        if getattr(type(model), name, None) is not getattr(exact_gp, name, None):
            advice = f"it overrides {name}, so it may not predict as an ExactGP does"
            raise unsupported("model", model, advice)
    for name in _NO_POSTERIOR:
        if getattr(gpytorch.settings, name).on():
            raise UnsupportedModelError(
                f"under gpytorch.settings.{name} the model does not predict its posterior; audit outside it"
            )
    inputs, targets = model.train_inputs or (), model.train_targets
    if len(inputs) > 1:
        raise unsupported("multi-task model", model, "it takes more than one input tensor")
    if any(tensor.ndim > 2 for tensor in inputs) or (targets is not None and targets.ndim > 1):
        raise unsupported("batch or multi-output model", model, "audit one model for each output")


ReadPrior: TypeAlias = tuple[Translation, ExactArray, dict[str, Any]]
"""A model's kernel, its noise, and the surrogate's further fields."""


def read_prior(model: Any, points: Any, options: Mapping[str, Any]) -> ReadPrior:
    noise = read_noise(model.likelihood)
    mean_module, covar_module = _prior_modules(model, points, options)
    ours, (mean, slopes) = TorchTranslation(covar_module, doubles(points)), read_mean(mean_module)
    _check_forward(model, points, mean_module, covar_module)
    probes = torch.tensor(ours.probes()).to(points)
    # Parameters may be in float32 though the data are not.
    is_single = any(tensor.dtype == torch.float32 for tensor in [probes, *covar_module.parameters()])
    TorchTranslation(covar_module, doubles(probes)).require_values(
        doubles(probes), lambda: covar_module(probes).to_dense(), "float32" if is_single else "float64"
    )
    fields = {"mean": ExactArray.of(mean), "slopes": slopes and ExactArray.of(ours.slopes(slopes))}
    return ours, noise, {**fields, "fit": None if NO_FINDINGS in options else torch_fit(model, ours)}


def read_surrogate(
    model: Any,
    inputs: Any,
    space: Parameters | None,
    options: Mapping[str, Any],
    transform: Callable[[Any], Any] = lambda points: points,
    read: Callable[[Any, Any, Mapping[str, Any]], ReadPrior] = read_prior,
    warps: Mapping[int, Warp] | None = None,
) -> Surrogate:
    """For a model in evaluation mode, whose `forward` receives what `transform` makes of the `inputs`."""
    trained = bool(model.train_inputs) and model.train_targets is not None
    points = torch.cat([transform(inputs), *(model.train_inputs if trained else ())])
    if space and reads_categories(model):
        points = torch.cat([points, transform(torch.tensor(approx_with_all_labels(space)).to(inputs))])
    size, y = len(inputs), doubles(model.train_targets) if trained else np.zeros(0)
    ours, noise, fields = read(model, points, options)
    if noise.shape not in ((), y.shape):
        raise UnsupportedModelError(
            f"the likelihood has {counted(len(noise), 'fixed noise')} for {counted(len(y), 'observation')}"
        )
    kept = ~np.isnan(y) | (gpytorch.settings.observation_nan_policy.value() == "ignore")
    return ours.surrogate(
        (ours.points[:size], ours.points[size : size + len(y)][kept], y[kept]),
        space,
        type(model).__name__,
        _noise_note(model.likelihood),
        transform=lambda rows: doubles(transform(torch.tensor(rows).to(inputs))),
        precision=PRECISIONS[inputs.dtype],
        warps=warps,
        noise_variance=noise.take(kept) if noise.shape else noise,
        **fields,
    )


def _noise_note(likelihood: Any) -> str:
    if not isinstance(likelihood, gpytorch.likelihoods.FixedNoiseGaussianLikelihood):
        return ""
    noise = likelihood.noise_covar.noise
    floor = gpytorch.settings.min_fixed_noise.value(noise.dtype)
    return f"fixed noise at the library's floor of {floor:g}" if (noise == floor).any() else ""


def _prior(model: Any, points: Any) -> Any:
    try:
        with gpytorch.settings.lazily_evaluate_kernels(True):
            return model.forward(points)
    except (IndexError, RuntimeError, TypeError, ValueError) as error:
        raise unsupported(
            "model", model, f"its forward fails on the candidates: {message_of(error)}"
        ) from None


def _prior_modules(model: Any, points: Any, options: Mapping[str, Any]) -> tuple[Any, Any]:
    """`forward` is the user's code, so these are a guess until `_check_forward` has passed."""
    prior = _prior(model, points[:2])
    if type(prior) is not gpytorch.distributions.MultivariateNormal or prior.mean.ndim != 1:
        raise unsupported("batch or multi-output model", model, "audit one model for each output")
    means = [module for module in model.children() if isinstance(module, gpytorch.means.Mean)]
    only_mean = means[0] if len(means) == 1 else getattr(model, "mean_module", None)
    used_kernel = getattr(prior.lazy_covariance_matrix, "kernel", getattr(model, "covar_module", None))
    mean = copy.deepcopy(options["mean_module"]) if "mean_module" in options else only_mean
    kernel = copy.deepcopy(options["covar_module"]) if "covar_module" in options else used_kernel
    if kernel is None:
        raise unsupported("model", model, "its kernel was not found, so give it as covar_module=")
    return gpytorch.means.ZeroMean() if mean is None else mean, kernel


def _check_forward(model: Any, points: Any, mean_module: Any, covar_module: Any) -> None:
    def refusal(part: str, module: Any) -> UnsupportedModelError:
        return unsupported(
            "model",
            model,
            f"its forward does not return {type_name(module)} of the inputs as its {part}. Give the "
            "modules that it amounts to as mean_module= and covar_module=. A feature extractor cannot be "
            "audited",
        )

    def differ(first: Any, second: Any) -> bool:
        if first.shape != second.shape:
            return True
        room = 16 * torch.finfo(points.dtype).eps * second.abs().max()
        return bool(((first - second).abs() > room).any())

    with gpytorch.settings.lazily_evaluate_kernels(True):
        for batch in points.split(BATCH):
            prior, few = _prior(model, batch), batch[:: -(-len(batch) // COMPARED_POINTS)]
            # An unevaluated kernel shows what it was given, at every point and for nothing.
            used, expected = prior.lazy_covariance_matrix, covar_module(batch)
            if getattr(used, "kernel", None) is covar_module and differ(used.x1, expected.x1):
                raise refusal("covariance", covar_module)
            if differ(_prior(model, few).lazy_covariance_matrix.to_dense(), covar_module(few).to_dense()):
                raise refusal("covariance", covar_module)
            if differ(prior.mean, mean_module(batch)):
                raise refusal("mean", mean_module)
