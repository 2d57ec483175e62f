"""Calling a GPyTorch model as its user does. It is done on a copy, so the model keeps its mode and caches."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, TypeAlias

import gpytorch
import numpy as np
import torch

from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    attempt,
    caught_warnings,
    doubles,
    first_distinct,
    point_rows,
)
from certified_gp.auditing.snapshot import Library, Precision
from certified_gp.numbers.exact.arrays import Floats

# GPyTorch forms the covariance of all the points in one call, so a large pool goes in batches.
BATCH = 2048
COMPARED_POINTS = 32
PRECISIONS: dict[Any, Precision] = {torch.float64: "float64", torch.float32: "float32"}
_STALE = {"float32": 3e-3, "float64": 1e-6}

Predict: TypeAlias = Callable[[Any], list[Any]]
"""From a batch of points to its means, its variances and anything else, each with one row for a point."""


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


def _exact_gps(owner: Any) -> list[Any]:
    return [module for module in owner.modules() if isinstance(module, gpytorch.models.ExactGP)]


def copy_of(owner: Any) -> Any:
    """A deep copy that keeps the prediction caches, from which the user's run predicts."""
    caches = [gp.prediction_strategy for gp in _exact_gps(owner) if gp.prediction_strategy is not None]

    def copied(shared: list[Any]) -> Any:
        known = {id(value): value for value in shared}
        known |= {id(each): object.__new__(type(each)) for each in caches}
        twin = copy.deepcopy(owner, known)
        for cache in caches:
            vars(known[id(cache)]).update(copy.deepcopy(vars(cache), known))
        return twin

    with _DetachedCopies():
        try:
            return copied([])
        except TypeError:
            # Locks and open files cannot be copied, and hold no part of the model.
            values = [value for module in owner.modules() for value in vars(module).values()]
            return copied([value for value in values if _resists_copying(value)])


def _resists_copying(value: Any) -> bool:
    try:
        copy.copy(value)
    except TypeError:
        return True
    return False


def as_inputs(model: Any, candidates: Any, lacking: int = 0) -> Any:
    """The candidates, `lacking` so many columns, in the model's own type, which for float32 rounds them."""
    trained = bool(model.train_inputs)
    like = model.train_inputs[0] if trained else next(model.parameters(), torch.zeros(()))
    if like.dtype not in PRECISIONS:
        raise UnsupportedModelError(f"a model in {like.dtype} is not supported; use float32 or float64")
    width = like.shape[-1] - lacking if trained else None
    return torch.tensor(point_rows(candidates, width).nearest).to(like)


def library_of(model: Any, dtype: Any, fast_variances: bool, likelihood: bool = False) -> Library:
    """GPyTorch under the settings in force. With `likelihood`, the solver is that of the log likelihood."""
    settings, fast = gpytorch.settings, gpytorch.settings.fast_computations
    rows = max(0 if gp.train_targets is None else gp.train_targets.shape[-1] for gp in _exact_gps(model))
    approximates = fast.solves.on() or (fast_variances and fast.covar_root_decomposition.on())
    is_large = rows > settings.max_cholesky_size.value()
    iterative = is_large and (fast.log_prob.on() if likelihood else approximates)
    names = ["max_cholesky_size"] + ["cg_tolerance" if likelihood else "eval_cg_tolerance"] * iterative
    texts = [f"{name}={getattr(settings, name).value()}" for name in names]
    return Library(
        "GPyTorch",
        gpytorch.__version__,
        PRECISIONS[dtype],
        "iterative" if iterative else "cholesky",
        settings.min_variance.value(dtype),
        settings=(*[f"fast_pred_var={fast_variances}"] * (not likelihood), *texts),
    )


def has_variance_cache(model: Any) -> bool:
    """Only a prediction under `fast_pred_var` leaves one."""
    keys = getattr(model.prediction_strategy, "_memoize_cache", {})
    return any("covar_cache" in key for key in keys)


def drop_caches(model: Any) -> None:
    for gp in _exact_gps(model):
        gp.prediction_strategy = None


def run_library(model: Any, library: Library, inputs: Any, predict: Predict) -> tuple[Library, list[Floats]]:
    """What `predict` gives for the copy `model`, or nothing if it fails. This drops the copy's caches."""
    cached = any(gp.prediction_strategy is not None for gp in _exact_gps(model))

    def results(points: Any) -> list[Floats]:
        batches = zip(*(predict(batch) for batch in points.split(BATCH)), strict=True)
        return [doubles(torch.cat(parts)) for parts in batches]

    found, error, caught = attempt(lambda: results(inputs))
    stale = False
    if cached and found is not None:
        # The same few points go in twice, so that rounding is the same unless the cache differs.
        few = inputs[:: -(-len(inputs) // COMPARED_POINTS)]
        before = attempt(lambda: results(few))[0]
        drop_caches(model)
        # The warnings of the factorisation were raised when the cache was filled, and now come again.
        after, _, more = attempt(lambda: results(few))
        caught = first_distinct([*caught, *more])
        stale = before is not None and after is not None and _differ(before, after, library)
    return replace(library, error=error, warnings=caught, stale_cache=stale), found or []


def _differ(before: list[Floats], after: list[Floats], library: Library) -> bool:
    """Against the spread of the predictions, so that a large offset in y hides nothing."""
    old, new = (np.sqrt(np.maximum(each[1], 0)) for each in (before, after))
    spread = np.maximum(np.ptp(after[0], axis=0), new.max(axis=0))
    rounding = 4 * np.finfo(library.precision).eps * np.abs(after[0]).max(axis=0)
    means = np.abs(before[0] - after[0]) > _STALE[library.precision] * spread + rounding
    # An iterative solver's variances start from random vectors, so they differ at every fill of the cache.
    deviations = np.abs(old - new) > _STALE[library.precision] * spread
    return bool(means.any() or (library.solver == "cholesky" and deviations.any()))
