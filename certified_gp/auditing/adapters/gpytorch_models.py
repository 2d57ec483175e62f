"""GPyTorch's exact GPs. All work is done on a copy, so the user's model keeps its mode and caches."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gpytorch
import numpy as np
import torch

from certified_gp.auditing.adapters.common import (
    MISREAD,
    Adapted,
    Request,
    UnsupportedModelError,
    attempt,
    caught_warnings,
    doubles,
    first_distinct,
    kernel_values,
    message_of,
    point_rows,
    probe_points,
    require_agreement,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.torch_modules import Translation, read_mean, read_noise
from certified_gp.auditing.snapshot import ZERO, Library, Precision, Predictions, Solver, Surrogate
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError

# GPyTorch forms the covariance of all the points in one call, so a large pool goes in batches.
BATCH = 2048
_COMPARED_POINTS = 32
_PRECISIONS: dict[Any, Precision] = {torch.float64: "float64", torch.float32: "float32"}
_INFERENCE = ("__call__", "_get_train_prior_distribution", "_get_test_prior_mean_and_covariances")
_NO_POSTERIOR = ("prior_mode", "skip_posterior_variances")


def adapt(model: Any, candidates: Any, request: Request) -> Adapted:
    require_exact_gp(model)
    with undisturbed():
        twin = copy_of(model).eval()
        inputs = as_inputs(twin, candidates)
        surrogate = read_surrogate(twin, inputs, request)

        def predict(points: Any) -> list[Any]:
            latent = twin(points)
            posterior = twin.likelihood(latent) if request.observation_noise else latent
            return [posterior.mean, posterior.variance]

        library, predictions = run_library(twin, inputs, predict, request)
    return Adapted(surrogate, library, predictions)


def require_exact_gp(model: Any) -> None:
    exact_gp = gpytorch.models.ExactGP
    if not isinstance(model, exact_gp):
        raise unsupported(
            "model", model, "the audit reads a single ExactGP, and no variational model or list"
        )
    for name in _INFERENCE:
        if getattr(type(model), name, None) is not getattr(exact_gp, name, None):
            raise unsupported(
                "model", model, f"it overrides {name}, so it may not predict as an ExactGP does"
            )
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


@contextmanager
def undisturbed() -> Iterator[None]:
    """Keep the random state, which iterative solvers draw from, and emit no warning."""
    devices = range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []
    with torch.random.fork_rng(devices), torch.no_grad(), caught_warnings():
        yield


class _DetachedCopies(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """torch refuses to copy a tensor that has a gradient history, as those in caches do."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return function(*args, **(kwargs or {}))


def copy_of(owner: Any, model: Any = None) -> Any:
    """A deep copy that keeps the model's prediction cache, from which the user's run predicts."""
    cache = (owner if model is None else model).prediction_strategy
    known = {} if cache is None else {id(cache): object.__new__(type(cache))}
    with _DetachedCopies():
        twin = copy.deepcopy(owner, known)
        if cache is not None:
            vars(known[id(cache)]).update(copy.deepcopy(vars(cache), known))
    return twin


def as_inputs(model: Any, candidates: Any) -> Any:
    """The candidates in the model's own type, which for float32 rounds them."""
    trained = bool(model.train_inputs)
    like = model.train_inputs[0] if trained else next(model.parameters(), torch.zeros(()))
    if like.dtype not in _PRECISIONS:
        raise UnsupportedModelError(f"a model in {like.dtype} is not supported; use float32 or float64")
    return torch.tensor(point_rows(candidates, like.shape[-1] if trained else None).nearest).to(like)


def read_surrogate(model: Any, inputs: Any, request: Request) -> Surrogate:
    """For a model in evaluation mode, and candidates as its `forward` receives them."""
    trained = bool(model.train_inputs) and model.train_targets is not None
    points = torch.cat([inputs, model.train_inputs[0]]) if trained else inputs
    y = doubles(model.train_targets) if trained else np.zeros(0)
    noise = read_noise(model.likelihood)
    mean_module, covar_module = _prior_modules(model, points, request)
    ours = Translation(covar_module, doubles(points))
    mean, slopes = read_mean(mean_module, ours.points.shape[1])
    _check_forward(model, points, mean_module, covar_module)
    _check_kernel(covar_module, torch.tensor(probe_points(ours.kernel, points.shape[1])).to(points))
    if request.observation_noise and noise.shape:
        raise InputError("observation_noise: a fixed-noise likelihood has no noise for new points")
    if noise.shape not in ((), y.shape):
        raise UnsupportedModelError(f"the likelihood has {len(noise)} fixed noises for {len(y)} observations")
    kept = ~np.isnan(y) | (gpytorch.settings.observation_nan_policy.value() == "ignore")
    return Surrogate(
        candidates=ExactArray(ours.points[: len(inputs)]),
        x=ExactArray(ours.points[len(inputs) :][kept]),
        y=ExactArray(y[kept]),
        kernel=ours.kernel,
        noise_variance=noise.take(kept) if noise.shape else noise,
        prior_mean=mean,
        slopes=slopes,
        added_variance=noise if request.observation_noise else ZERO,
        description=", ".join(filter(None, [type(model).__name__, ours.note, _noise_note(model.likelihood)])),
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


def _prior_modules(model: Any, points: Any, request: Request) -> tuple[Any, Any]:
    """`forward` is the user's code, so these are a guess until `_check_forward` has passed."""
    prior = _prior(model, points[:2])
    if type(prior) is not gpytorch.distributions.MultivariateNormal or prior.mean.ndim != 1:
        raise unsupported("batch or multi-output model", model, "audit one model for each output")
    means = [module for module in model.children() if isinstance(module, gpytorch.means.Mean)]
    only_mean = means[0] if len(means) == 1 else getattr(model, "mean_module", None)
    used_kernel = getattr(prior.lazy_covariance_matrix, "kernel", getattr(model, "covar_module", None))
    mean = only_mean if request.mean_module is None else copy.deepcopy(request.mean_module)
    kernel = used_kernel if request.covar_module is None else copy.deepcopy(request.covar_module)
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
            prior, few = _prior(model, batch), batch[:: -(-len(batch) // _COMPARED_POINTS)]
            # An unevaluated kernel shows what it was given, at every point and for nothing.
            used, expected = prior.lazy_covariance_matrix, covar_module(batch)
            if getattr(used, "kernel", None) is covar_module and differ(used.x1, expected.x1):
                raise refusal("covariance", covar_module)
            if differ(_prior(model, few).lazy_covariance_matrix.to_dense(), covar_module(few).to_dense()):
                raise refusal("covariance", covar_module)
            if differ(prior.mean, mean_module(batch)):
                raise refusal("mean", mean_module)


def _check_kernel(module: Any, probes: Any) -> None:
    ours = Translation(module, doubles(probes))
    if (values := kernel_values(ours.kernel, ours.points)) is not None:
        # Parameters may be in float32 though the data are not.
        single = any(tensor.dtype == torch.float32 for tensor in [probes, *module.parameters()])
        require_agreement(
            values, doubles(module(probes).to_dense()), "float32" if single else "float64", MISREAD
        )


def run_library(
    model: Any, inputs: Any, predict: Callable[[Any], list[Any]], request: Request
) -> tuple[Library, Predictions]:
    """`predict` gives the means, the variances and perhaps the scores of a batch, from the copy `model`."""
    precision, cached = _PRECISIONS[inputs.dtype], model.prediction_strategy is not None
    floor = gpytorch.settings.min_variance.value(inputs.dtype)
    library = Library("GPyTorch", gpytorch.__version__, precision, _solver(model), floor)
    if not request.predict:
        return library, Predictions()

    def predictions(points: Any) -> Predictions:
        batches = zip(*(predict(batch) for batch in points.split(BATCH)), strict=True)
        mean, variance, *scores = (doubles(torch.cat(parts)).reshape(len(points)) for parts in batches)
        return Predictions(mean, variance, scores=scores[0] if scores else None)

    found, error, caught = attempt(lambda: predictions(inputs))
    stale = False
    if cached and found.mean is not None:
        # The warnings of the factorisation were raised when the cache was filled, so fill it again.
        model.prediction_strategy = None
        stride = -(-len(inputs) // _COMPARED_POINTS)
        fresh, _, more = attempt(lambda: predictions(inputs[::stride]))
        caught = first_distinct([*caught, *more])
        if fresh.mean is not None and library.solver == "cholesky":
            change = np.abs(fresh.mean - found.mean[::stride]).max()
            stale = bool(change > {"float32": 1e-2, "float64": 1e-6}[precision] * np.abs(fresh.mean).max())
    return replace(library, error=error, warnings=caught, stale_cache=stale), found


def _solver(model: Any) -> Solver:
    settings = gpytorch.settings
    rows = 0 if model.train_targets is None else len(model.train_targets)
    fast = settings.fast_computations.solves.on() or (
        settings.fast_pred_var.on() and settings.fast_computations.covar_root_decomposition.on()
    )
    return "iterative" if fast and rows > settings.max_cholesky_size.value() else "cholesky"
