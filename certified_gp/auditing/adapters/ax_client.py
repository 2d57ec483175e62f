"""Ax's `Client`, through the BoTorch acquisition function that made a trial.

That function is private. Unless a watcher saw it make the trial, it must give the score that Ax recorded.
"""

from collections.abc import Iterable
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.ax_domains import AxDomain
from certified_gp.auditing.adapters.ax_trials import GONE, AxTrial, kept_trials, trial_of
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import UnsupportedModelError, column_names
from certified_gp.domains.domain import PointList
from certified_gp.domains.parameters import Parameters
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError


class Ax(Adapter):
    name = "Ax"
    origin = "ax.api.client.Client"
    options = ("fixed_parameters",)
    picker = "get_next_trials"
    has_space = True
    watching = staticmethod(kept_trials)

    def matches(self, model: Any) -> bool:
        return isinstance(model, AxTrial) or super().matches(model)

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        trial = trial_of(model)
        try:
            return trial.inputs(points.to_dict("records") if column_names(points) else points)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"{name}: give dictionaries of the experiment's parameters ({error})") from None

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        from certified_gp.auditing.adapters import botorch_steps

        trial, fixed = trial_of(model), request.options.get("fixed_parameters")
        rule, request = trial.held.acqf, replace(request, options={})
        if (refusal := _refusal(trial)) and request.has_candidates and request.pick is None:
            return [_as_ax(step, trial) for step in botorch_steps.steps(rule.model, request)]
        if refusal:
            raise refusal
        step, domain = botorch_steps.acquisition_step(rule, request), AxDomain(trial, fixed)
        if not trial.is_watched:
            _require_recorded_score(trial)
        if request.pick is None and any(trial.run.gen_metadata.get("num_pruned_dims") or ()):
            step = replace(step, deliberate="simplified")
        own = None if request.has_candidates else domain.pool() or domain.space()
        is_assumed = request.has_candidates and domain.source == "assumed"
        step = replace(step, pick=trial.pick, allows=domain.allows, domain=own, is_assumed=is_assumed)
        return [_as_ax(step, trial, domain.inputs if isinstance(own, PointList) else None)]


def _as_ax(step: LibraryStep, trial: AxTrial, names: Parameters | None = None) -> LibraryStep:
    """The user never saw a pool of ours, so its points get the `names` of the space that they come from."""

    def read(points: ExactArray, space: Parameters | None) -> Adapted:
        adapted = step.read(points, names or space)
        first = adapted.surrogates[0]
        library = replace(adapted.library, name=Ax.name, version=version("ax-platform"))
        if names:
            listed = tuple(replace(each, space=None) for each in adapted.surrogates)
            adapted = replace(adapted, surrogates=listed).with_first(names=first.space)
        description = f"{first.description}, in the units of Ax's transforms"
        return replace(adapted, library=library).with_first(description=description)

    return replace(step, read=read, label=", ".join(filter(None, [f"trial {trial.index}", step.label])))


def _refusal(trial: AxTrial) -> UnsupportedModelError | None:
    """Why the trial's rule cannot be read, with advice in Ax's terms. A mixture of models raises."""
    from botorch.utils.transforms import is_ensemble

    from certified_gp.auditing.adapters import botorch_rules

    rule = trial.held.acqf
    if is_ensemble(rule.model):
        raise UnsupportedModelError(
            f"Ax's model {type(rule.model).__name__} is not supported, because it is a mixture of many GPs, "
            'as the fully Bayesian model of method="quality" is. A run with the default method="fast" can be '
            "audited"
        )
    part = "sampling among the observed points (in_sample), as in Thompson sampling," * trial.is_in_sample
    try:
        botorch_rules.require_supported(rule)
    except UnsupportedModelError:
        name = type(rule).__name__
        part = f"rule {name}" + ", which it uses for five or more objectives," * ("ParEGO" in name)
    advice = (
        "The audit reads Ax's default rules for one to four objectives. To audit the model's predictions "
        "alone, give the client and a list of candidates"
    )
    return UnsupportedModelError(f"Ax's {part} is not supported. {advice}") if part else None


def _require_recorded_score(trial: AxTrial) -> None:
    """With a nearly singular baseline, a point's score depends on its place in a batch, so many are tried."""
    import torch

    from certified_gp.auditing.adapters.torch_calls import copy_of, undisturbed

    with undisturbed():
        rule, pick = copy_of(trial.held.acqf), torch.tensor(trial.pick)
        scores = torch.cat([rule(pick.expand(count, 1, -1)) for count in (1, 21)]).tolist()
    recorded = float(np.ravel(trial.run.gen_metadata["expected_acquisition_value"])[0])
    score = min(scores, key=lambda each: abs(each - recorded))
    if not abs(score - recorded) <= 1e-4 * (1 + abs(recorded)):
        raise UnsupportedModelError(
            f"Ax recorded the score {recorded:.6g}, and we get {score:.6g}, so {GONE}"
        )
