"""The Gaussian-process regressors of scikit-learn and scikit-optimize."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.agreement import is_solution, kernel_values, require_prior, require_scores
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    attempt,
    caught_warnings,
    column_names,
    doubles,
    point_rows,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.fits import scikit_fit
from certified_gp.auditing.adapters.scikit_kernels import ScikitTranslation, name_of, parts_of
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Library, Likelihood, Precision, Predictions, Solver
from certified_gp.domains.parameters import Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact

_REGRESSORS: dict[str, tuple[str, Solver]] = {
    "sklearn.gaussian_process._gpr.GaussianProcessRegressor": ("scikit-learn", "cholesky"),
    "skopt.learning.gaussian_process.gpr.GaussianProcessRegressor": ("scikit-optimize", "explicit-inverse"),
}
_WRAPPED = "bayes_opt.parameter.wrap_kernel.<locals>.WrappedKernel"
_CHECKED_ROWS = 16
_CHANGED = "the model's kernel, alpha or training data were changed after it was fitted; fit it again"


class Scikit(Adapter):
    name = "scikit-learn"
    origin = "sklearn"

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        fitted_on, given = getattr(model, "feature_names_in_", None), column_names(points)
        if fitted_on is not None and given and given != list(fitted_on):
            raise InputError(f"{name}: the columns must be {', '.join(map(repr, fitted_on))}, in that order")
        return points

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        return [LibraryStep(partial(read_regressor, model, request))]


def require_regressor(model: Any) -> None:
    if type_name(model) not in _REGRESSORS:
        advice = "give a GaussianProcessRegressor itself, no subclass, and the inputs that it reads"
        raise unsupported("model", model, advice)


def read_regressor(model: Any, request: Request, candidates: ExactArray, space: Parameters | None) -> Adapted:
    require_regressor(model)
    fitted, targets = hasattr(model, "X_train_"), _targets(model)
    theirs = model.kernel_ if fitted else _prior_kernel(model)
    plain, transform = _unwrapped(theirs)
    pool = point_rows(candidates, np.shape(model.X_train_)[-1] if fitted else None).nearest
    size, observed = len(pool), doubles(model.X_train_) if fitted else pool[:0]
    ours = ScikitTranslation(plain, transform(np.concatenate([pool, observed])))
    added, white = (ours.white.take(rows) if ours.white.shape else ours.white for rows in np.s_[:size, size:])
    surrogate = ours.surrogate(
        (ours.points[:size], ours.points[size:], targets),
        space,
        f"{'' if fitted else 'unfitted '}{type(model).__name__}",
        transform=transform,
        noise_variance=_noise(model, white, len(targets)),
        added=added,
        offset=exact(model._y_train_mean if fitted else 0),
        scale=exact(model._y_train_std if fitted else 1),
        fit=scikit_fit(model, plain, ours),
    )
    # Distances are always taken in float64, but an inner product keeps the type of the data.
    is_single = (
        fitted and model.X_train_.dtype == np.float32 and "DotProduct" in map(name_of, parts_of(plain))
    )
    precision: Precision = "float32" if is_single else "float64"
    _check_kernel(theirs, ours.probes(), precision)
    if fitted:
        _check_fit(model, targets)

    def predict() -> Predictions:
        single = pool.astype(np.float32)
        given = single if str(request.number_type) == "float32" and (single == pool).all() else pool
        mean, std = model.predict(given, return_std=True)
        return Predictions(doubles(mean).reshape(size), std=doubles(std).reshape(size))

    predictions, error, caught = attempt(predict if request.predict else Predictions)
    # We compared the names of the columns, and then passed on the numbers alone.
    caught = tuple(warning for warning in caught if "valid feature names" not in warning)
    (name, solver), package = _REGRESSORS[type_name(model)], sys.modules[type_name(model).split(".")[0]]
    return Adapted(
        (replace(surrogate, predictions=predictions or Predictions()),),
        Library(name, package.__version__, precision, solver, error=error, warnings=caught),
        likelihood=Likelihood(float(model.log_marginal_likelihood_value_)) if fitted else None,
    )


def scored(adapted: Adapted, rule: Rule | None, scores: Callable[[Rule], Floats]) -> Adapted:
    """With the library's own scores under the rule, if there is one and the regressor could predict."""
    if rule is not None and adapted.surrogates[0].predictions.mean is not None:
        require_scores(adapted := adapted.with_scores(scores(rule)), rule)
    return adapted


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

    def encode(points: Floats) -> Floats:
        together = doubles(transform(points))
        rows = range(0, len(points), -(-len(points) // _CHECKED_ROWS))
        if any((doubles(transform(points[[row]])) != together[row]).any() for row in rows):
            raise UnsupportedModelError(
                "the kernel encodes a point differently in a batch than alone, as bayesian-optimization does "
                "with categories before version 3.4, so it defines no model; upgrade to 3.4 or later"
            )
        return together

    return plain, encode


def _noise(model: Any, white: ExactArray, rows: int) -> ExactArray:
    """alpha, the WhiteKernel that scikit-optimize moved to `noise_`, and any that is still in the kernel."""
    alpha = ExactArray.of(np.squeeze(model.alpha) if rows else 0)
    moved = exact(getattr(model, "noise_", 0) or 0)
    if alpha.shape not in ((), (rows,)):
        raise UnsupportedModelError(_CHANGED)

    def total(row: int) -> Any:
        return sum((part.at(row) if part.shape else part.at() for part in (alpha, white)), moved)

    return ExactArray.of([total(row) for row in range(rows)] if alpha.shape or white.shape else total(0))


def _check_kernel(theirs: Any, probes: Floats, precision: str) -> None:
    plain, transform = _unwrapped(theirs)
    probes = np.concatenate([probes, np.where(np.arange(probes.shape[1]) % 2, probes[:1], probes[1:2])])
    ours = ScikitTranslation(plain, transform(probes))
    if (values := kernel_values(ours.kernel, ours.encode(ours.points))) is not None:
        white = np.diag(np.broadcast_to(ours.white.nearest, len(probes)))
        with caught_warnings():
            require_prior(values, doubles(theirs(probes, probes)), precision)
            require_prior(values + white, doubles(theirs(probes)), precision)


def _check_fit(model: Any, targets: Floats) -> None:
    """The stored factor and weights must be those of the model as it stands now."""
    with caught_warnings():
        matrix = doubles(model.kernel_(model.X_train_))
    matrix[np.diag_indices_from(matrix)] += np.squeeze(model.alpha) + (getattr(model, "noise_", 0) or 0)
    lower, weights = doubles(model.L_), doubles(model.alpha_).ravel()
    if not is_solution(matrix, targets, lower, weights, float(np.finfo(model.L_.dtype).eps)):
        raise UnsupportedModelError(_CHANGED)
