"""The eight rules of Optuna's `GPSampler`. All that is read here is private, so all of it is checked.

A rule has one objective or several, and may have constraints (a C in its name). A q in front says that other
trials were running. Those are then sampled together with each point, as its anchors.
"""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import numpy as np

from certified_gp.acquisitions import EI
from certified_gp.acquisitions.constrained import Certainty
from certified_gp.acquisitions.sampled import Sampled
from certified_gp.acquisitions.score import Score
from certified_gp.auditing.adapters.agreement import (
    CHECKED_SCORES,
    approx_marginals,
    require_sampled_scores,
    require_scores,
)
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request, constraints_on
from certified_gp.auditing.adapters.common import box_keywords, doubles, point_rows, type_name, unsupported
from certified_gp.auditing.adapters.optuna_models import OptunaModel
from certified_gp.auditing.adapters.spaces import category_of, range_of
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Library, Likelihood
from certified_gp.domains.domain import Space
from certified_gp.domains.parameters import Parameter, Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import exact

_NAMES = [f"{q}Log{c}{gain}" for gain in ("EI", "EHVI") for q in ("", "q") for c in ("", "C")]
# A hypervolume holds a sample for each point, draw and box, so Optuna scores this many points at a time.
_SCORED_AT_ONCE = 2048


class Optuna(Adapter):
    name = "Optuna"
    origin = "optuna._gp.acqf"
    has_space = True

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        # Only the number of the trials is read, since their parameters are given.
        return model.search_space.get_normalized_params([None] * len(points), points)

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        if type_name(model).removeprefix(f"{self.origin}.") not in _NAMES:
            raise unsupported("rule", model, f"the audit reads those of GPSampler: {', '.join(_NAMES)}")
        with _on_cpu():
            reading = _OptunaRule(model)
        space = None if request.has_candidates else Space.of([tuple(self._parameters(model))], "read")
        return [LibraryStep(reading.read, reading.rule, domain=space)]

    def _parameters(self, model: Any) -> Iterable[Parameter]:
        laws: Mapping[str, Any] = model.search_space._optuna_search_space
        values = {name: getattr(law, "choices", None) or (law.low, law.high) for name, law in laws.items()}
        base = {name: each[0] for name, each in values.items()}
        for column, (name, law) in enumerate(laws.items()):
            reads = self.inputs(model, [{**base, name: value} for value in values[name]], name)[:, column]
            if hasattr(law, "choices"):
                yield category_of(name, law.choices, reads)
            else:
                yield range_of(name, values[name], reads, law.log, law.step)


@contextmanager
def _on_cpu() -> Iterator[None]:
    import torch

    with torch.no_grad(), torch.device("cpu"):
        yield


class _OptunaRule:
    """The `models` are those of the objectives, and then those of the constraints.

    Until a trial is feasible, a rule is its constraints alone. If it then keeps no model of an objective, the
    first constraint's stands in, since a step's first output cannot be a constraint.
    """

    def __init__(self, whole: Any) -> None:
        self.whole, name = whole, type(whole).__name__
        self.gain = whole._acqf if name in ("LogCEI", "qLogCEI", "LogCEHVI") else whole
        self.limits = whole._constraints_acqf_list if "C" in name else []
        if name == "qLogCEHVI" and whole._baseline is None:
            self.gain, self.limits = None, whole._marginal_constraints_acqf_list
        parts = [part for each in (self.gain or self.limits[0], *self.limits) for part in _parts(each)]
        self.count = len(parts) - len(self.limits)
        space = whole.search_space
        sizes = np.where(space.is_categorical, space._bounds[:, 1], 1)
        labels = np.arange(sizes.max())[:, None] % sizes
        names = ["", *(f"objective {index}" for index in range(1, self.count))]
        names += [f"constraint {index}" for index in range(len(self.limits))]
        self.models = [
            OptunaModel(regressor, holder._stabilizing_noise, labels, title)
            for (regressor, holder), title in zip(parts, names, strict=True)
        ]
        self.has_gain = self.gain is not None and getattr(self.gain, "_threshold", 0) > -np.inf
        self.is_running = name.startswith("q") and self.gain is not None
        self.running = doubles(parts[0][1]._X_running) if self.is_running else labels[:0]
        # Sampled constraints are a part of the score, and the others are factors around it.
        factors = [] if self.is_running else [(exact(limit._threshold), None) for limit in self.limits]
        self.composites = constraints_on(factors, self.count)
        # The outputs that are sampled, each with its draws. The running trials' columns are kept only
        # in the array of which the point's column is a view.
        self.draws: dict[int, Floats] = {}
        if self.is_running:
            used = range(0 if self.has_gain else self.count, len(parts))
            self.draws = {output: doubles(parts[output][1]._fixed_samples_x._base) for output in used}
        elif self.has_gain and "EHVI" in name:
            self.draws = dict(enumerate(doubles(self.gain._fixed_samples).T[:, :, None]))
        score: Score = Certainty()
        if self.draws:
            score = self._sampled("hypervolume" if "EHVI" in name else "improvement")
        elif self.has_gain:
            score = EI(self.gain._threshold)
        self.rule = Rule(score, name, log_scores=True)

    def _sampled(self, utility: str) -> Sampled:
        from optuna._gp.acqf import _EPS

        channels, keywords = len(self.draws), dict[str, Any]()
        rows = np.eye(channels, channels + 1)
        if self.has_gain:
            keywords |= {"objectives": rows[: self.count], "floor": _EPS}
        if utility == "hypervolume":
            boxes = self.gain._baseline if self.is_running else self.gain
            keywords |= box_keywords(
                boxes._non_dominated_box_lower_bounds, boxes._non_dominated_box_intervals
            )
        else:
            keywords |= {"anchors_compete": True, "best": self.gain._threshold if self.has_gain else None}
        if self.is_running:
            keywords["anchors"] = [ExactArray(model.encode(self.running)) for model in self.models]
            keywords["jitter"] = [self.models[output].added for output in self.draws]
        if self.is_running and self.limits:
            keywords["limits"] = limits = 0 - rows[channels - len(self.limits) :]
            limits[:, -1] = [limit._threshold for limit in self.limits]
            keywords["eta"] = [limit._tau for limit in self.limits]
        return Sampled(
            utility if self.has_gain else "feasibility",
            draws=list(self.draws.values()),
            sums=np.eye(max(self.draws) + 1)[list(self.draws)],
            **keywords,
        )

    def read(self, points: ExactArray, space: Parameters | None) -> Adapted:
        pool, first = np.array(point_rows(points, self.whole.search_space.dim).nearest), self.models[0]
        parts = np.split(pool, range(_SCORED_AT_ONCE, len(pool), _SCORED_AT_ONCE))
        with _on_cpu():
            scores = np.concatenate(list(map(self.whole.eval_acqf_no_grad, parts)))
            adapted = Adapted(
                tuple(model.read(pool, space) for model in self.models),
                Library(Optuna.name, version("optuna"), "float64", "cholesky", first.added),
                self.composites,
                Likelihood(float(first.regressor.marginal_log_likelihood()), with_constant=False),
            ).with_scores(scores)
            if isinstance(score := self.rule.score, Sampled):
                self._confirm(score, adapted, pool, scores)
            else:
                require_scores(adapted, self.rule)
        return adapted

    def _confirm(self, score: Sampled, adapted: Adapted, pool: Floats, scores: Floats) -> None:
        """Our formula and our layout of the draws, on the library's own moments, must give its scores."""
        top = np.argsort(-scores)[:CHECKED_SCORES]
        drawn = [self.models[j].approx_samples(self.running, pool[top], z) for j, z in self.draws.items()]
        ours = score.approx_of_samples(np.array(drawn)[:, :, -1:], np.array(drawn)[:, 0, :-1])
        if self.composites:
            feasibility = Rule(Certainty()).within(self.composites).score
            ours = ours + feasibility.approx_heights(approx_marginals(adapted))[0][top]
        require_sampled_scores(self.rule, ours, scores[top], "float64")


def _parts(rule: Any) -> list[tuple[Any, Any]]:
    """Each regressor of a rule, with the object that holds its added variance and any draws."""
    if type(rule).__name__.startswith("q"):
        return [(each._gpr, each) for each in getattr(rule._cond_gpr, "_cond_gpr_list", [rule._cond_gpr])]
    return [(each, rule) for each in (rule._gpr_list if "EHVI" in type(rule).__name__ else [rule._gpr])]
