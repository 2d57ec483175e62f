"""The Gaussian-process regressors of scikit-learn and scikit-optimize."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.common import (
    MISREAD,
    Adapted,
    Request,
    UnsupportedModelError,
    attempt,
    caught_warnings,
    column_names,
    doubles,
    kernel_values,
    point_rows,
    probe_points,
    require_agreement,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.scikit_kernels import Translation, name_of, parts_of
from certified_gp.auditing.snapshot import Library, Precision, Predictions, Solver, Surrogate
from certified_gp.exact.arrays import ExactArray, Floats
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import exact

_REGRESSORS: dict[str, tuple[str, str, Solver]] = {
    "sklearn.gaussian_process._gpr.GaussianProcessRegressor": ("scikit-learn", "sklearn", "cholesky"),
    "skopt.learning.gaussian_process.gpr.GaussianProcessRegressor": (
        "scikit-optimize",
        "skopt",
        "explicit-inverse",
    ),
}
_WRAPPED = "bayes_opt.parameter.wrap_kernel.<locals>.WrappedKernel"
_CHECKED_ROWS = 4
_CHANGED = "the model's kernel, alpha or training data were changed after it was fitted; fit it again"


def adapt(model: Any, candidates: Any, request: Request) -> Adapted:
    if type_name(model) not in _REGRESSORS:
        raise unsupported(
            "model",
            model,
            "give a GaussianProcessRegressor itself, no subclass, and the inputs that it reads",
        )
    if request.observation_noise:
        raise InputError(
            "observation_noise is for torch models; here a WhiteKernel is in the variance already"
        )
    name, package, solver = _REGRESSORS[type_name(model)]
    fitted = hasattr(model, "X_train_")
    targets = _targets(model)
    theirs = model.kernel_ if fitted else _prior_kernel(model)
    plain, transform = _unwrapped(theirs)
    pool = point_rows(candidates, np.shape(model.X_train_)[-1] if fitted else None).nearest
    size, width = pool.shape
    observed = doubles(model.X_train_) if fitted else np.zeros((0, width))
    ours = Translation(plain, transform(np.concatenate([pool, observed])))
    # Distances are always taken in float64, but an inner product keeps the type of the data.
    linear = any(name_of(part) == "DotProduct" for part in parts_of(plain))
    precision: Precision = (
        "float32" if linear and fitted and model.X_train_.dtype == np.float32 else "float64"
    )

    white = ours.white
    surrogate = Surrogate(
        candidates=ExactArray(ours.points[:size]),
        x=ExactArray(ours.points[size:]),
        y=ExactArray(targets),
        kernel=ours.kernel,
        noise_variance=_noise(model, white.take(np.s_[size:]) if white.shape else white, len(targets)),
        added_variance=white.take(np.s_[:size]) if white.shape else white,
        offset=exact(model._y_train_mean if fitted else 0),
        scale=exact(model._y_train_std if fitted else 1),
        description=", ".join(
            filter(None, [f"{'' if fitted else 'unfitted '}{type(model).__name__}", ours.note])
        ),
    )
    _check_kernel(theirs, probe_points(ours.kernel, width), precision)
    if fitted:
        _check_factor(model, surrogate, precision)

    def predict() -> Predictions:
        given = candidates if column_names(candidates) else _typed_like(pool, candidates)
        mean, std = model.predict(given, return_std=True)
        return Predictions(doubles(mean).reshape(size), std=doubles(std).reshape(size))

    require_columns(model, candidates)
    predictions, error, caught = attempt(predict if request.predict else Predictions)
    version = sys.modules[package].__version__
    return Adapted(
        surrogate, Library(name, version, precision, solver, error=error, warnings=caught), predictions
    )


def _typed_like(points: Any, candidates: Any) -> Any:
    return points.astype(np.float32) if getattr(candidates, "dtype", None) == np.dtype("float32") else points


def require_columns(model: Any, candidates: Any) -> None:
    fitted_on, given = getattr(model, "feature_names_in_", None), column_names(candidates)
    if fitted_on is not None and given and given != list(fitted_on):
        raise InputError(f"candidates: the columns must be {', '.join(map(repr, fitted_on))}, in that order")


def _targets(model: Any) -> Floats:
    y = doubles(model.y_train_) if hasattr(model, "X_train_") else np.zeros((0, model.n_targets or 1))
    if y.ndim > 1 and y.shape[1] != 1:
        raise UnsupportedModelError(
            f"a multi-output model, with {y.shape[1]} targets, is not supported; audit one model for each"
        )
    return y.ravel()


def _prior_kernel(model: Any) -> Any:
    from sklearn.gaussian_process.kernels import RBF

    return RBF(1.0) if model.kernel is None else model.kernel


def _unwrapped(kernel: Any) -> tuple[Any, Callable[[Floats], Floats]]:
    """bayesian-optimization subclasses a kernel, to round integers and encode categories before it."""
    if type_name(kernel) != _WRAPPED:
        return kernel, lambda points: points
    # Fitting clones the kernel, and only this method still knows the transform then.
    _, (_, transform) = kernel.__reduce__()
    plain: Any = object.__new__(type(kernel).__mro__[1])
    vars(plain).update(vars(kernel))
    return plain, lambda points: doubles(transform(points))


def _noise(model: Any, white: ExactArray, rows: int) -> ExactArray:
    """alpha, the WhiteKernel that scikit-optimize moved to `noise_`, and any that is still in the kernel."""
    alpha, moved = (
        ExactArray.of(np.squeeze(model.alpha) if rows else 0),
        exact(getattr(model, "noise_", 0) or 0),
    )
    if alpha.shape not in ((), (rows,)):
        raise UnsupportedModelError(_CHANGED)

    def total(row: int) -> Any:
        return sum((part.at(row) if part.shape else part.at() for part in (alpha, white)), moved)

    return ExactArray.of([total(row) for row in range(rows)] if alpha.shape or white.shape else total(0))


def _check_kernel(theirs: Any, probes: Floats, precision: str) -> None:
    plain, transform = _unwrapped(theirs)
    probes = np.concatenate([probes, np.where(np.arange(probes.shape[1]) % 2, probes[:1], probes[1:2])])
    ours = Translation(plain, transform(probes))
    if (values := kernel_values(ours.kernel, ours.points)) is not None:
        white = np.diag(np.broadcast_to(ours.white.nearest, len(probes)))
        with caught_warnings():
            require_agreement(values, doubles(theirs(probes, probes)), precision, MISREAD)
            require_agreement(values + white, doubles(theirs(probes)), precision, MISREAD)


def _check_factor(model: Any, surrogate: Surrogate, precision: str) -> None:
    """The stored Cholesky factor must be that of the model as it stands now, in its first rows."""
    rows = min(len(surrogate.y), _CHECKED_ROWS)
    lower, noise = doubles(model.L_[:rows, :rows]), surrogate.noise_variance.nearest
    # Whole rows of points, since the library's own rounding is then the same as when it was fitted.
    points = model.X_train_[:rows]
    with caught_warnings():
        matrix = doubles(model.kernel_(points, points)) + np.diag(
            np.broadcast_to(noise, len(surrogate.y))[:rows]
        )
        require_agreement(matrix, lower @ lower.T, precision, _CHANGED)
