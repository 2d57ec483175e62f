"""The optimiser objects of scikit-optimize and bayesian-optimization, which hold a regressor."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from certified_gp.auditing.adapters import scikit
from certified_gp.auditing.adapters.common import Adapted, Request, column_names, type_name, unsupported
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import exact

_SKOPT = "skopt.optimizer.optimizer.Optimizer"
_SKOPT_KAPPA = 1.96
_BAYES_OPT = "bayes_opt.bayesian_optimization.BayesianOptimization"


def is_optimizer(model: Any) -> bool:
    bases = {type_name(base) for base in type(model).__mro__}
    return _is_skopt_result(model) or bool(bases & {_SKOPT, _BAYES_OPT})


def _is_skopt_result(model: Any) -> bool:
    return isinstance(model, dict) and type(model).__name__ == "OptimizeResult" and "models" in model


def model_inputs(optimizer: Any, points: Any, name: str) -> Any:
    """Points of the user's search space, as the regressor reads them."""
    space, bayes_opt = optimizer.space, type_name(optimizer) == _BAYES_OPT
    try:
        if column_names(points) and (bayes_opt or all(dimension.name for dimension in space.dimensions)):
            points = points.to_dict("records")
        by_name = isinstance(points, list | tuple) and points and isinstance(points[0], Mapping)
        if bayes_opt:
            return np.array([space.params_to_array(point) for point in points]) if by_name else points
        if by_name:
            points = [[point[key] for key in space.dimension_names] for point in points]
        rows = np.asarray(points, dtype=object)
        return space.transform((rows[:, None] if rows.ndim == 1 else rows).tolist())
    except (KeyError, IndexError, TypeError, ValueError) as error:
        raise InputError(f"{name}: give points of the optimiser's search space ({error})") from None


def require_supported(optimizer: Any) -> None:
    if not _is_skopt_result(optimizer) and type_name(optimizer) not in (_SKOPT, _BAYES_OPT):
        raise unsupported("optimiser", optimizer, "it is a subclass, so give its regressor instead")


def adapt(optimizer: Any, inputs: Any, request: Request, wants_coefficient: bool) -> Adapted:
    if type_name(optimizer) == _BAYES_OPT:
        return _bayes_opt(optimizer, inputs, request, wants_coefficient)
    if not optimizer.models:
        raise InputError("the optimiser has fitted no model yet; it does so once its initial points are told")
    if _is_skopt_result(optimizer):
        settings = (optimizer.specs or {}).get("args", {})
        options = settings.get("acq_func_kwargs") or settings
    else:
        settings, options = vars(optimizer), optimizer.acq_func_kwargs or {}
    kappa = options.get("kappa", _SKOPT_KAPPA) if settings.get("acq_func") == "LCB" else None
    if kappa == "inf":
        raise InputError(
            "kappa='inf' ranks by variance alone; audit optimizer.models[-1] without a coefficient"
        )
    adapted = scikit.adapt(optimizer.models[-1], inputs, request)
    return replace(adapted, kappa=None if kappa is None else exact(kappa), minimize=True)


def _bayes_opt(optimizer: Any, inputs: Any, request: Request, wants_coefficient: bool) -> Adapted:
    """The regressor is as the last `suggest` fitted it, without the observations registered since."""
    acquisition, kappa = optimizer.acquisition_function, None
    if not hasattr(optimizer._gp, "X_train_"):
        raise InputError("the optimiser has fitted no model yet; audit it after suggest()")
    if wants_coefficient and type_name(acquisition) == "bayes_opt.acquisition.UpperConfidenceBound":
        decays = acquisition.exploration_decay not in (None, 1)
        if decays and (acquisition.exploration_decay_delay or 0) <= acquisition.i:
            raise InputError(
                "kappa has decayed since the pick; read it before suggest() and give it as kappa="
            )
        kappa = exact(acquisition.kappa)
    adapted = scikit.adapt(optimizer._gp, inputs, request)
    library = replace(adapted.library, name="bayesian-optimization", version=version("bayesian-optimization"))
    return replace(adapted, library=library, kappa=kappa, minimize=False)
