"""How Ax made a trial. It keeps the rule of its latest trial only, and forgets its optimiser's limits."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from certified_gp.auditing.adapters.base import Picks
from certified_gp.auditing.adapters.common import UnsupportedModelError, surrounded, unlike_version
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError

GONE = "the client no longer holds the rule of its latest trial; audit it straight after get_next_trials()"
_FALLBACK = "Ax's model gave no new point, so Ax drew one at random in its place"
# For each BoTorch rule that a watcher saw, the `TorchOptConfig` that Ax's optimiser was given with it.
_CONFIGS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class AxTrial:
    """`run` is Ax's record of it, `adapter` has its transforms, and `held` has its BoTorch rule as `acqf`."""

    strategy: Any
    index: int
    run: Any
    adapter: Any
    held: Any

    @property
    def is_in_sample(self) -> bool:
        """Whether Ax chose among the observed points, as it does for Thompson sampling."""
        spec = self.strategy.nodes_by_name[self.run._generation_node_name].generator_spec_to_gen_from
        return bool((spec.generator_gen_kwargs.get("model_gen_options") or {}).get("in_sample"))

    @property
    def parameters(self) -> Mapping[str, Any]:
        if len(self.run.arms) != 1:
            raise UnsupportedModelError(
                f"q = {len(self.run.arms)} is not supported; ask the client for one arm in each trial"
            )
        return dict(self.run.arms[0].parameters)

    @cached_property
    def pick(self) -> Floats:
        inputs: Floats = self.inputs([self.parameters])[0]
        return inputs

    @property
    def search_space(self) -> Any:
        """As it was then. Ax stores no copy of one that cannot change."""
        return self.run.search_space or self.strategy.experiment.search_space

    @property
    def is_watched(self) -> bool:
        return self.held.acqf in _CONFIGS

    def inputs(self, points: Sequence[Mapping[str, Any]]) -> Floats:
        from ax.core.observation import ObservationFeatures

        features = [ObservationFeatures(parameters=dict(point)) for point in points]
        for transform in self.adapter.transforms.values():
            features = transform.transform_observation_features(features)
        names = self.adapter.parameters
        rows = [[each.parameters[name] for name in names] for each in features]
        return np.array(rows, dtype=float).reshape(len(points), len(names))

    def config(self, fixed: Mapping[str, Any] | None) -> Any:
        """What the optimiser was told. If no watcher saw that, Ax works it out again with these `fixed`."""
        from ax.core.observation import ObservationFeatures

        if self.is_watched and fixed is None:
            return _CONFIGS[self.held.acqf]
        features = ObservationFeatures(parameters=dict(fixed or {}))
        given = self.adapter._get_transformed_gen_args(self.search_space, fixed_features=features)
        return self.adapter._get_transformed_model_gen_args(
            given.search_space, {}, given.fixed_features, optimization_config=given.optimization_config
        )[1]


def _is_by_model(run: Any) -> bool:
    return run is not None and "expected_acquisition_value" in (run.gen_metadata or {})


def _is_fallback(run: Any) -> bool:
    return str(run._generator_key).startswith("Fallback")


def trial_of(given: Any) -> AxTrial:
    """A client stands for its latest trial."""
    if isinstance(given, AxTrial):
        return given
    strategy, experiment = given._maybe_generation_strategy, given._experiment
    if not _is_by_model(run := strategy and strategy.last_generator_run):
        cause = _FALLBACK if run and _is_fallback(run) else "the first few are spread over the space"
        raise InputError(
            f"no model made the client's latest trial, as {cause}; audit it after a later get_next_trials()"
        )
    indices = (index for index, trial in reversed(experiment.trials.items()) if run in trial.generator_runs)
    if strategy.adapter is None or strategy.adapter.generator._acquisition is None:
        raise InputError(GONE)
    index = next(indices, len(experiment.trials))
    return AxTrial(strategy, index, run, strategy.adapter, strategy.adapter.generator._acquisition)


@contextmanager
def kept_trials(client: Any) -> Iterator[Picks]:
    """Surrounds `get_next_trials`. Its picks are the trials that a model made, or should have made."""
    made: dict[int, tuple[Any, Any, Any]] = {}

    def optimising(generator: Any, gen: Callable[..., Any], *given: Any, **named: Any) -> Any:
        result = gen(*given, **named)
        with suppress(Exception):
            _CONFIGS[generator._acquisition.acqf] = named["torch_opt_config"]
        return result

    def generating(node: Any, gen: Callable[..., Any], *given: Any, **named: Any) -> Any:
        """A node fits its model, and perhaps makes its generator, only just before this."""
        with ExitStack() as hook:
            with suppress(Exception):
                generator = (adapter := node.generator_spec_to_gen_from.fitted_adapter).generator
                hook.enter_context(surrounded(generator, "gen", partial(optimising, generator)))
            run = gen(*given, **named)
        with suppress(Exception):
            made[id(run)] = run, adapter, generator._acquisition
        return run

    def picks(indices: Collection[int]) -> Iterator[tuple[str, Callable[[], dict[str, Any]]]]:
        runs = strategy._generator_runs[len(strategy._generator_runs) - len(indices) :]
        for index, run in zip(indices, runs, strict=True):
            if _is_by_model(run) or _is_fallback(run) or id(run) in made:
                yield f"trial {index}", partial(arguments, index, run)

    def arguments(index: int, run: Any) -> dict[str, Any]:
        if id(run) in made:
            return {"model": AxTrial(strategy, index, *made[id(run)])}
        if _is_by_model(run):
            raise unlike_version("ax", "the generator's _acquisition")
        raise InputError(_FALLBACK)

    with ExitStack() as hooks:
        strategy = client._generation_strategy_or_choose()
        for node in strategy.nodes_by_name.values():
            hooks.enter_context(surrounded(node, "_gen", partial(generating, node)))
        yield picks
