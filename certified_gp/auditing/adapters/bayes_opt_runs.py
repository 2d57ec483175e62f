"""bayesian-optimization's optimiser. Its regressors are as the last `suggest` fitted them."""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from certified_gp.acquisitions import UCB
from certified_gp.acquisitions.registry import score_of
from certified_gp.acquisitions.score import Score
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Picks, Request, constraints_on
from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    caught_warnings,
    column_names,
    doubles,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.scikit import read_regressor, scored
from certified_gp.auditing.adapters.spaces import approx_spread, category_of, range_of
from certified_gp.auditing.rule import Rule
from certified_gp.domains.domain import Space
from certified_gp.domains.parameters import Parameter, Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact

_NAME = "bayesian-optimization"
_KINDS = {"UpperConfidenceBound": "ucb", "ExpectedImprovement": "ei", "ProbabilityOfImprovement": "pi"}
# A suggestion is at least the best of 10,000 random points, so hardly any of so few can beat it.
_RIVALS, _MOST_BETTER_RIVALS = 200, 4
# The array of bounds of each watched optimiser's latest pick. New bounds come in a new array.
_LATEST: WeakKeyDictionary[Any, Floats] = WeakKeyDictionary()


class BayesOpt(Adapter):
    name = _NAME
    origin = "bayes_opt.bayesian_optimization.BayesianOptimization"
    picker = "suggest"
    has_space = True

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        points = points.to_dict("records") if column_names(points) else points
        if not (isinstance(points, list | tuple) and points and isinstance(points[0], Mapping)):
            return points
        try:
            return np.array([model.space.params_to_array(point) for point in points])
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name}: give points of the optimiser's search space ({error})") from None

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        if type_name(model) != self.origin:
            raise unsupported("optimiser", model, "it is a subclass, so give its regressor instead")
        if tuple(map(int, re.findall(r"\d+", version(_NAME))[:2])) < (3, 4):
            raise UnsupportedModelError(
                f"{_NAME} {version(_NAME)} is not supported, because its kernel encodes a category "
                "differently in each batch of points; upgrade to 3.4 or later"
            )
        if not hasattr(model._gp, "X_train_"):
            raise InputError("the optimiser has fitted no model yet; audit it after suggest()")
        if request.pick is None and not request.has_candidates:
            raise InputError(
                "chosen: give the suggestion, since the optimiser does not keep it. To audit all of "
                "maximize(), call Recorder(path).watch(optimizer) before it"
            )
        acquisition = _acquisition(model.acquisition_function, request.pick)
        rule = _rule(acquisition, request)
        if rule is None and request.rule is None and request.pick is not None:
            raise unsupported("acquisition function", acquisition, f"the audit reads {', '.join(_KINDS)}")
        space = None if request.has_candidates else _space(model)
        if space is not None and rule is not None and request.pick is not None:
            _require_unseen(model, acquisition, rule, space, request.pick)
        gps, bounds = [model._gp], []
        if rule is not None and (constraint := model.space.constraint) is not None:
            gps += constraint.model
            bounds = np.stack(np.broadcast_arrays(constraint.lb, constraint.ub), 1, dtype=float).tolist()

        def read(points: ExactArray, parameters: Parameters | None) -> Adapted:
            adapted = replace(_read(gps, request, points, parameters), composites=constraints_on(bounds))
            return scored(adapted, rule, partial(_scores, model, acquisition, np.array(points.nearest)))

        return [LibraryStep(read, rule, domain=space)]

    @contextmanager
    def watching(self, model: Any) -> Iterator[Picks]:
        # κ and ξ decay inside the call, so they are read before it.
        before = {id(member): _as_ours(member) for member in _members(model.acquisition_function)}

        def picks(params: Any) -> Iterator[tuple[str, Any]]:
            if len(model.space):
                _LATEST[model] = model.space.bounds
                used = _acquisition(model.acquisition_function, model.space.params_to_array(params))
                yield "", partial(dict, model=model, chosen=params, acquisition=before.get(id(used)))

        yield picks


def _name(acquisition: Any) -> str:
    return type(acquisition).__name__ if type(acquisition).__module__ == "bayes_opt.acquisition" else ""


def _members(acquisition: Any) -> list[Any]:
    """The plain rules behind a wrapper. ConstantLiar's made-up observations are in the regressor."""
    if _name(acquisition) == "ConstantLiar":
        return _members(acquisition.base_acquisition)
    if _name(acquisition) == "GPHedge":
        return [member for part in acquisition.base_acquisitions for member in _members(part)]
    return [acquisition]


def _acquisition(acquisition: Any, pick: Floats | None) -> Any:
    """The rule that proposed the pick. A hedge that did not propose it stays as it is."""
    if _name(acquisition) == "ConstantLiar":
        return _acquisition(acquisition.base_acquisition, pick)
    if _name(acquisition) == "GPHedge" and pick is not None and acquisition.previous_candidates is not None:
        # A proposal's integers and categories are rounded on their way to the user, so take the nearest.
        gaps = np.abs(acquisition.previous_candidates - pick)
        nearest = int(np.lexsort((gaps.sum(axis=1), -(gaps == 0).sum(axis=1)))[0])
        if (gaps[nearest] < 1).all() and ((gaps[nearest] == 0) | (pick % 1 == 0)).all():
            return _acquisition(acquisition.base_acquisitions[nearest], pick)
    return acquisition


def _as_ours(acquisition: Any) -> Score | None:
    if (kind := _KINDS.get(_name(acquisition))) is None:
        return None
    return UCB(acquisition.kappa) if kind == "ucb" else score_of({"type": kind, "xi": exact(acquisition.xi)})


def _rule(acquisition: Any, request: Request) -> Rule | None:
    if (score := _as_ours(acquisition)) is None:
        return None
    kind, decays = score.type, acquisition.exploration_decay not in (None, 1)
    if decays and (acquisition.exploration_decay_delay or 0) <= acquisition.i and not request.states(kind):
        if request.rule is not None or (kind != "ucb" and request.pick is None):
            return None
        value, how = ("kappa", "kappa=") if kind == "ucb" else ("xi", f"acquisition={kind.upper()}(xi=...)")
        raise InputError(
            f"{value} has decayed since the pick; read it before suggest() and give it as {how}, or let "
            "Recorder(path).watch(optimizer) do so"
        )
    rule = request.corrected(Rule(score, _name(acquisition)))
    if kind == "ucb":
        return rule
    return None if acquisition.y_max is None else rule.changed(best=exact(acquisition.y_max))


def _scores(optimizer: Any, acquisition: Any, points: Floats, rule: Rule) -> Floats:
    """From the function that the library's own search was given."""
    used = copy.copy(acquisition)
    vars(used).update(kappa=rule.approx("kappa"), xi=rule.approx("xi"))
    with caught_warnings():
        return -doubles(used._get_acq(optimizer._gp, optimizer.space.constraint)(points)).reshape(len(points))


def _space(optimizer: Any) -> Space:
    if optimizer._bounds_transformer and len(optimizer.space) > len(optimizer._gp.X_train_):
        raise InputError(
            "the bounds_transformer may have moved the bounds since the pick; audit it straight after "
            "suggest(), or call Recorder(path).watch(optimizer) before maximize()"
        )
    parameters = tuple(_parameter(name, optimizer.space.params_config[name]) for name in optimizer.space.keys)
    # `set_bounds` leaves no trace, so only a watcher knows that these were the bounds of the pick.
    return Space.of([parameters], "read" if _LATEST.get(optimizer) is optimizer.space.bounds else "assumed")


def _parameter(name: str, parameter: Any) -> Parameter:
    match type_name(parameter).removeprefix("bayes_opt.parameter."):
        case "FloatParameter":
            return range_of(name, map(float, parameter.bounds), parameter.bounds)
        case "IntParameter":
            return range_of(name, map(int, parameter.bounds), parameter.bounds, step=1)
        case "CategoricalParameter":
            return category_of(name, list(parameter.categories), np.eye(parameter.dim))
    raise unsupported("parameter", parameter, "its bounds form no box, so give a list of candidates")


def _require_unseen(optimizer: Any, acquisition: Any, rule: Rule, space: Space, pick: Floats) -> None:
    """A suggestion may repeat an observed point, but then its scores bear that out."""
    if np.shape(pick) == optimizer._gp.X_train_.shape[1:] and (optimizer._gp.X_train_ == pick).all(1).any():
        points = np.vstack([pick, approx_spread(space.parameters, _RIVALS)])
        scores = _scores(optimizer, acquisition, points, rule)
        if (scores > scores[0]).sum() > _MOST_BETTER_RIVALS:
            raise InputError(
                "chosen: the optimiser has been fitted to this point since, so the model that picked it is "
                "gone; audit before the next suggest() or predict()"
            )


def _read(gps: list[Any], request: Request, points: ExactArray, space: Parameters | None) -> Adapted:
    """The objective's regressor comes first, and then that of each constraint."""
    first, *others = (read_regressor(model, request, points, space) for model in gps)
    outputs = (replace(each.surrogates[0], name=f"constraint {index}") for index, each in enumerate(others))
    library = replace(first.library, name=_NAME, version=version(_NAME))
    return replace(first, surrogates=(*first.surrogates, *outputs), library=library)
