"""Ax's `Client`, through the BoTorch acquisition function that made its latest trial.

That function is private, so it must give the trial the score that Ax recorded for it.
"""

import itertools
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    column_names,
    doubles,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.spaces import choice_axis, number_axis
from certified_gp.domains.coordinates import Parameters
from certified_gp.domains.parameters import Parameter
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError

_CLIENT = "ax.api.client.Client"
_GONE = "the client no longer holds the rule of its latest trial; audit it straight after get_next_trials()"
_MOST_LISTED = 100_000


class Ax(Adapter):
    name = "Ax"
    options = ("fixed_parameters",)

    def matches(self, model: Any) -> bool:
        return _CLIENT in map(type_name, type(model).__mro__)

    def has_space(self, model: Any) -> bool:
        return True

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        adapter = _latest(model)[0]
        try:
            return _inputs(adapter, points.to_dict("records") if column_names(points) else points)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name}: give dictionaries of the experiment's parameters ({error})") from None

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        from certified_gp.auditing.adapters.botorch_steps import acquisition_step

        adapter, run = _latest(model)
        held, parameters = adapter.generator._acquisition, run.arms[0].parameters
        step = acquisition_step(held.acqf, replace(request, options={}))
        pick = _inputs(adapter, [parameters])[0]
        _require_recorded_score(held.acqf, pick, run)
        space = pool = None
        if not request.has_candidates:
            fixed = request.options.get("fixed_parameters")
            searched = model._experiment.search_space
            pinned = _disabled(searched, parameters) | dict(fixed or {})
            space = _space(searched, adapter, parameters, pinned, is_stated=fixed is not None)
            pool = _unobserved(held, pinned, adapter.parameters, pick)
        trials = [index for index, trial in model._experiment.trials.items() if run in trial.generator_runs]

        def read(points: ExactArray, drawn_from: Parameters | None) -> Adapted:
            adapted = step.read(points, drawn_from)
            library = replace(adapted.library, name=self.name, version=version("ax-platform"))
            text = f"{adapted.surrogate.description}, in the units of Ax's transforms"
            return replace(adapted, library=library, surrogate=replace(adapted.surrogate, description=text))

        label = f"trial {trials[-1]}" if trials else ""
        return [
            LibraryStep(
                read, step.rule, space=space if pool is None else None, pool=pool, pick=pick, label=label
            )
        ]

    def watched(self, model: Any, record: Any) -> Any:
        original = model.get_next_trials

        def get_next_trials(max_trials: int, fixed_parameters: Any = None) -> Any:
            trials = original(max_trials, fixed_parameters)
            if trials and _uses_botorch(model._generation_strategy):
                record(model, fixed_parameters=fixed_parameters or {})
                if len(trials) > 1:
                    message = "Ax keeps the rule of its last trial only, so ask for one at a time"
                    warnings.warn(
                        f"Trials {list(trials)[:-1]} are missing from the log: {message}", stacklevel=2
                    )
            return trials

        return get_next_trials


def _uses_botorch(strategy: Any) -> bool:
    run = strategy and strategy.last_generator_run
    return bool(run) and "expected_acquisition_value" in (run.gen_metadata or {})


def _latest(client: Any) -> tuple[Any, Any]:
    """Ax's own adapter, which holds its transforms and its model, and the record of its latest trial."""
    strategy = client._maybe_generation_strategy
    if not _uses_botorch(strategy):
        raise InputError(
            "no model made the client's latest trial, as the first few are spread over the space; audit it "
            "after a later get_next_trials()"
        )
    adapter, run = strategy.adapter, strategy.last_generator_run
    if getattr(getattr(adapter, "generator", None), "_acquisition", None) is None:
        raise InputError(_GONE)
    if len(run.arms) != 1:
        raise UnsupportedModelError(
            f"q = {len(run.arms)} is not supported; the audit judges one point at a time"
        )
    return adapter, run


def _inputs(adapter: Any, points: Sequence[Mapping[str, Any]]) -> Floats:
    from ax.core.observation import ObservationFeatures

    features = [ObservationFeatures(parameters=dict(point)) for point in points]
    for transform in adapter.transforms.values():
        features = transform.transform_observation_features(features)
    return np.array(
        [[each.parameters[name] for name in adapter.parameters] for each in features], dtype=float
    )


def _require_recorded_score(acquisition: Any, pick: Floats, run: Any) -> None:
    import torch

    from certified_gp.auditing.adapters.torch_calls import copy_of, undisturbed

    with undisturbed():
        score = float(copy_of(acquisition)(torch.tensor(pick)[None, None]))
    recorded = float(np.ravel(run.gen_metadata["expected_acquisition_value"])[0])
    if not abs(score - recorded) <= 1e-4 * (1 + abs(recorded)):
        raise UnsupportedModelError(
            f"Ax recorded the score {recorded:.6g}, and we get {score:.6g}, so {_GONE}"
        )


def _disabled(space: Any, pick: Mapping[str, Any]) -> dict[str, Any]:
    """Ax holds a disabled parameter at its default. One that the pick has elsewhere was disabled later."""
    return {
        name: pick[name]
        for name, parameter in space.tunable_parameters.items()
        if parameter.is_disabled and name in pick and _is_same(pick[name], parameter.default_value)
    }


def _is_same(picked: Any, value: Any) -> bool:
    """A float may have been rounded on its way through Ax's transforms."""
    return bool(picked == value) or (isinstance(value, float) and math.isclose(picked, value))


def _space(
    space: Any, adapter: Any, pick: Mapping[str, Any], fixed: Mapping[str, Any], *, is_stated: bool
) -> Parameters:
    """Each parameter is varied in turn, to see which inputs it sets and to what.

    `is_stated` says that the caller has told us what was fixed for this trial.
    """
    if space.parameter_constraints:
        raise UnsupportedModelError(
            "parameter_constraints are not supported on a box; give a list of candidates"
        )
    if space.is_hierarchical:
        raise UnsupportedModelError("a hierarchical search space is not supported; give a list of candidates")
    for name, value in fixed.items():
        if name not in pick or not _is_same(pick[name], value):
            raise InputError(f"fixed_parameters: the latest trial does not have {name} = {value}")
    axes: dict[int, Parameter] = {}
    for name, parameter in space.tunable_parameters.items():
        is_range = hasattr(parameter, "lower")
        values = [parameter.lower, parameter.upper] if is_range else list(parameter.values)
        rows = _inputs(adapter, [{**pick, name: value} for value in [*values, pick[name]]])
        columns = np.flatnonzero(np.ptp(rows, axis=0))
        if name in fixed:
            axes[columns[0]] = choice_axis(name, [pick[name]], rows[-1, columns])
        elif is_range:
            if not is_stated:
                _require_free(name, parameter, pick[name])
            axes[columns[0]] = _range_axis(name, parameter, rows[:-1, columns])
        else:
            axes[columns[0]] = choice_axis(name, values, rows[:-1, columns])
    return tuple(axis for _, axis in sorted(axes.items()))


def _range_axis(name: str, parameter: Any, reads: Floats) -> Parameter:
    if parameter.logit_scale or parameter.digits is not None:
        raise unsupported("parameter", parameter, f"{name} has a logit scale or rounds its digits")
    step = 1 if parameter.python_type is int else None
    return number_axis(name, (parameter.lower, parameter.upper), reads, parameter.log_scale, step)


def _require_free(name: str, parameter: Any, value: float) -> None:
    """Ax does not store `fixed_parameters`. A continuous optimiser does not stop at a short decimal."""
    margin = 1e-6 * (parameter.upper - parameter.lower)
    is_inside = parameter.lower + margin < value < parameter.upper - margin
    if (
        parameter.python_type is float
        and is_inside
        and math.isclose(value, float(f"{value:.6g}"), rel_tol=1e-14)
    ):
        raise InputError(
            f"{name} = {value:g} looks fixed, and Ax does not store what was fixed. Give the audit the same "
            "fixed_parameters as get_next_trials(), or an empty dictionary if there were none"
        )


def _unobserved(held: Any, fixed: Mapping[str, Any], names: list[str], pick: Floats) -> Floats | None:
    """Where every input is discrete, Ax picks among the points that it has not yet tried."""
    choices = held.search_space_digest.discrete_choices
    if len(choices) < len(names):
        return None
    levels = [[pick[column]] if name in fixed else choices[column] for column, name in enumerate(names)]
    if math.prod(map(len, levels)) > _MOST_LISTED:
        return None
    tried = {tuple(row) for x in (held.X_observed, held.X_pending) if x is not None for row in doubles(x)}
    return np.array([row for row in itertools.product(*levels) if row not in tried], dtype=float)
