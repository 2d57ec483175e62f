"""Ax's `Client`, through the BoTorch acquisition function that made a trial.

That function is private, so it must give the trial the score that Ax recorded for it.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.ax_domains import AxDomain
from certified_gp.auditing.adapters.ax_trials import GONE, AxTrial, NoRule, kept_trials, trial_of
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Picks, Request
from certified_gp.auditing.adapters.common import UnsupportedModelError, column_names, doubles, type_name
from certified_gp.domains.coordinates import Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError

_CLIENT = "ax.api.client.Client"


class Ax(Adapter):
    name = "Ax"
    options = ("fixed_parameters",)
    picker = "get_next_trials"

    def matches(self, model: Any) -> bool:
        return isinstance(model, AxTrial | NoRule) or _CLIENT in map(type_name, type(model).__mro__)

    def has_space(self, model: Any) -> bool:
        return True

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        trial = trial_of(model)
        try:
            return trial.inputs(points.to_dict("records") if column_names(points) else points)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name}: give dictionaries of the experiment's parameters ({error})") from None

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        from certified_gp.auditing.adapters.botorch_steps import acquisition_step

        trial = trial_of(model)
        step = acquisition_step(trial.held.acqf, replace(request, options={}))
        _require_recorded_score(trial)
        domain = AxDomain(trial, request.options.get("fixed_parameters"))

        def read(points: ExactArray, drawn_from: Parameters | None) -> Adapted:
            adapted = step.read(points, drawn_from)
            library = replace(adapted.library, name=self.name, version=version("ax-platform"))
            text = f"{adapted.surrogate.description}, in the units of Ax's transforms"
            return replace(adapted, library=library, surrogate=replace(adapted.surrogate, description=text))

        is_simplified = request.pick is None and any(trial.run.gen_metadata.get("num_pruned_dims") or ())
        own = LibraryStep(
            read,
            step.rule,
            pick=trial.pick,
            deliberate="simplified" if is_simplified else None,
            source="read" if domain.is_known else "assumed",
            label=f"trial {trial.index}",
            allows=domain.allows,
        )
        if request.has_candidates:
            return [own]
        if (pool := domain.pool()) is not None:
            return [replace(own, pool=pool)]
        if trial.search_space.parameter_constraints:
            raise UnsupportedModelError(
                "parameter_constraints are not supported on a box; give a list of candidates"
            )
        if domain.size < np.inf and (_scores(trial, domain.tried) > _scores(trial, trial.pick[None])).any():
            # A box cannot leave out the tried points, and one of them might be named as the better one.
            own = replace(own, source="assumed")
        return [replace(own, space=domain.space)]

    @contextmanager
    def watching(self, model: Any) -> Iterator[Picks]:
        with kept_trials(model) as made:
            yield lambda trials: ((f"trial {index}", trial, {}) for index, trial in made(list(trials)))


def _scores(trial: AxTrial, points: Floats) -> Floats:
    import torch

    from certified_gp.auditing.adapters.torch_calls import copy_of, undisturbed

    with undisturbed():
        return doubles(copy_of(trial.held.acqf)(torch.tensor(points)[:, None]))


def _require_recorded_score(trial: AxTrial) -> None:
    score = float(_scores(trial, trial.pick[None])[0])
    recorded = float(np.ravel(trial.run.gen_metadata["expected_acquisition_value"])[0])
    if not abs(score - recorded) <= 1e-4 * (1 + abs(recorded)):
        raise UnsupportedModelError(
            f"Ax recorded the score {recorded:.6g}, and we get {score:.6g}, so {GONE}"
        )
