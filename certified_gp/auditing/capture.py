"""From a user's model and arguments to a snapshot."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from certified_gp.auditing.adapters import optimizers, scikit
from certified_gp.auditing.adapters.common import (
    Adapted,
    Request,
    column_names,
    comes_from,
    point_rows,
    unsupported,
)
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Library, Predictions, Snapshot, Surrogate
from certified_gp.auditing.step_problem import stacked
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Number, exact, shorten, whole_number
from certified_gp.kernels.definitions import Kernel
from certified_gp.problem.candidates import Candidates


class Options(TypedDict, total=False):
    """The keywords of `certified_gp.audit`, which documents them."""

    kappa: Any
    beta: Any
    chosen: Any
    minimize: bool | None
    tolerance: Any
    label: str
    mean: Any
    variance: Any
    std: Any
    observation_noise: bool
    mean_module: Any
    covar_module: Any
    X: Any
    y: Any
    noise_variance: Any
    prior_mean: Any
    added_variance: Any


_FOR_ARRAYS = ("X", "y", "noise_variance", "prior_mean", "added_variance")
_FOR_TORCH = ("observation_noise", "mean_module", "covar_module")
_SUPPORTED = (
    "give a model of scikit-learn, scikit-optimize, bayesian-optimization, GPyTorch or BoTorch, "
    "or one of certified_gp.kernels with X=, y= and noise_variance="
)


def capture(model: Any, candidates: Any, options: Options) -> Snapshot:
    require_known(options)
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    kappa, beta = _number(given, "kappa"), _number(given, "beta")
    if candidates is None:
        raise InputError("candidates: give the points among which the pick was made")
    own = Predictions.of({n: _column(given, n, None) for n in ("mean", "variance", "std") if n in given})
    request = Request(not own.arrays(), **{name: given[name] for name in _FOR_TORCH if name in given})
    candidates, chosen, off_pool = _with_pick(model, candidates, given.get("chosen"))
    if off_pool and own.arrays():
        raise InputError("chosen: the point is not a candidate, so the given predictions do not cover it")
    adapted = _adapt(model, candidates, request, given)
    minimize = bool(given.get("minimize", adapted.minimize))
    predictions = own if own.arrays() else adapted.predictions
    library = adapted.library
    if any(str(getattr(given.get(name), "dtype", "")).endswith("float32") for name in own.arrays()):
        library = replace(library, precision="float32")
    if kappa is None and beta is None:
        kappa, beta = adapted.kappa, adapted.beta
    if (kappa, beta, minimize) != (adapted.kappa, adapted.beta, adapted.minimize):
        predictions = replace(predictions, scores=None)
    return Snapshot(
        adapted.surrogate,
        predictions,
        library,
        None if kappa is None and beta is None else Rule("ucb", kappa, beta, minimize=minimize),
        chosen,
        off_pool,
        tolerance=_number(given, "tolerance"),
        label=str(given.get("label", "")),
    )


def require_known(options: Mapping[str, Any]) -> None:
    for name in options.keys() - Options.__annotations__.keys():
        raise InputError(f"unknown option {shorten(name)}; choose from {', '.join(Options.__annotations__)}")


def _adapt(model: Any, candidates: Any, request: Request, given: dict[str, Any]) -> Adapted:
    in_torch = comes_from(model, "gpytorch") or comes_from(model, "botorch")
    for name in (*(() if isinstance(model, Kernel) else _FOR_ARRAYS), *(() if in_torch else _FOR_TORCH)):
        if given.get(name, False) is not False:
            owner = "one of certified_gp.kernels" if name in _FOR_ARRAYS else "a GPyTorch or BoTorch model"
            raise InputError(f"{name}: this option goes with {owner}")
    if isinstance(model, Kernel):
        return _from_arrays(model, candidates, given)
    if optimizers.is_optimizer(model):
        return optimizers.adapt(model, candidates, request, not given.keys() & {"kappa", "beta"})
    if comes_from(model, "botorch"):
        from certified_gp.auditing.adapters import botorch_models

        return botorch_models.adapt(model, candidates, request)
    if comes_from(model, "gpytorch"):
        from certified_gp.auditing.adapters import gpytorch_models

        return gpytorch_models.adapt(model, candidates, request)
    if comes_from(model, "sklearn"):
        return scikit.adapt(model, candidates, request)
    raise unsupported("model", model, _SUPPORTED)


def _with_pick(model: Any, candidates: Any, chosen: Any) -> tuple[Any, int | None, bool]:
    """The candidates as the model reads them, the pick's index, and whether it had to be appended."""
    candidates = candidates.points if isinstance(candidates, Candidates) else candidates
    is_point = isinstance(chosen, Mapping | list | tuple) or getattr(chosen, "ndim", 0) > 0
    points = _as_table(chosen, column_names(candidates)) if is_point else None
    if optimizers.is_optimizer(model):
        optimizers.require_supported(model)
        candidates = optimizers.model_inputs(model, candidates, "candidates")
        points = optimizers.model_inputs(model, points, "chosen") if is_point else points
    if not is_point:
        return candidates, None if chosen is None else _index(chosen), False
    pool = point_rows(candidates, None)
    both = stacked(pool, point_rows(points, pool.shape[1], "chosen"))
    if len(both) > len(pool) + 1:
        raise InputError("chosen: give one point; audit a batch one pick at a time")
    index = int(both.equal_rows(len(pool))[0])
    if index < len(pool):
        return candidates, index, False
    scikit.require_columns(model, candidates)
    return both, index, True


def _as_table(point: Any, names: list[str]) -> Any:
    """One point as a table of one row. Named coordinates follow the `names` of the candidates' columns."""
    if isinstance(point, Mapping):
        return [point]
    if hasattr(point, "iloc"):
        frame = point.to_frame().T if point.ndim == 1 else point
        if not (names and column_names(frame)):
            return frame
        if set(frame.columns) != set(names):
            raise InputError(f"chosen: the columns must be those of the candidates, {', '.join(names)}")
        return frame[names]
    values = point if isinstance(point, list | tuple) else point.tolist()
    return [np.asarray(values, dtype=object).ravel().tolist()]


def _index(chosen: Any) -> int:
    if isinstance(chosen.item() if hasattr(chosen, "item") else chosen, float):
        raise InputError(f"chosen: give an integer index, or a point as a list such as [{float(chosen)}]")
    with located("chosen"):
        return whole_number(chosen)


def _from_arrays(kernel: Kernel, candidates: Any, given: dict[str, Any]) -> Adapted:
    pool = point_rows(candidates, None)
    if ("X" in given) != ("y" in given):
        raise InputError("give the observed points as X= together with their values as y=")
    y = _column(given, "y", [])
    if len(y.nearest.ravel()) and "noise_variance" not in given:
        raise InputError("noise_variance: give the variance that was added to the diagonal, or 0")
    nothing = ExactArray(np.zeros((0, pool.shape[1])))
    surrogate = Surrogate(
        candidates=pool,
        x=point_rows(given["X"], pool.shape[1], "X") if y.nearest.size else nothing,
        y=y,
        kernel=kernel,
        noise_variance=_column(given, "noise_variance", 0),
        prior_mean=_column(given, "prior_mean", 0),
        added_variance=_column(given, "added_variance", 0),
    )
    return Adapted(surrogate, Library("plain arrays"), Predictions())


def _number(given: dict[str, Any], name: str) -> Number | None:
    with located(name):
        return exact(given[name]) if name in given else None


def _column(given: dict[str, Any], name: str, default: Any) -> ExactArray:
    with located(name):
        array = ExactArray.of(given.get(name, default))
    return array.take((np.s_[:], *[0] * (len(array.shape) - 1))) if set(array.shape[1:]) == {1} else array
