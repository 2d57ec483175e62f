"""scikit-optimize's `Optimizer`, and the results of its runs. It minimises."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    caught_warnings,
    column_names,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.scikit import read_regressor, require_regressor, scored
from certified_gp.auditing.adapters.skopt_approx_picks import ApproxSearch, scores_of
from certified_gp.auditing.adapters.skopt_batches import asked_batch, kept_picks, state_of
from certified_gp.auditing.adapters.spaces import category_of, range_of
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Deliberate
from certified_gp.domains.domain import Space
from certified_gp.domains.parameters import Parameter, Parameters
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact

_HEDGE = ("EI", "LCB", "PI")
_DEFAULTS = {"kappa": 1.96, "xi": 0.01, "n_points": 10_000}
_NO_MODEL = "the optimiser has fitted no model yet; it does so once its initial points are told"
_CONTRADICTED = (
    "by the library's own scores, this point is no pick of the stored rule, so kappa or xi was probably "
    "changed. Give the value that was used, as kappa= or acquisition=, together with chosen="
)


class Skopt(Adapter):
    name = "scikit-optimize"
    origin = "skopt.optimizer.optimizer.Optimizer"
    picker = "ask"
    has_space = True
    watching = staticmethod(kept_picks)

    def matches(self, model: Any) -> bool:
        return _is_result(model) or super().matches(model)

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        space = model.space
        try:
            if column_names(points) and all(dimension.name for dimension in space.dimensions):
                points = points.to_dict("records")
            if isinstance(points, list | tuple) and points and isinstance(points[0], Mapping):
                points = [[point[key] for key in space.dimension_names] for point in points]
            rows = np.asarray(points, dtype=object)
            return space.transform((rows[:, None] if rows.ndim == 1 else rows).tolist())
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise InputError(f"{name}: give points of the optimiser's search space ({error})") from None

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        if not _is_result(model) and type_name(model) != self.origin:
            raise unsupported("optimiser", model, "it is a subclass, so give its regressor instead")
        if not model.models and not getattr(model, "cache_", None):
            raise InputError(_NO_MODEL)
        with caught_warnings():
            run = _Run(model, request)
            return list(run.finished_steps()) if _is_result(model) else run.batch_steps() or [run.next_step()]


def _is_result(model: Any) -> bool:
    return isinstance(model, dict) and type(model).__name__ == "OptimizeResult" and "models" in model


class _Run:
    """A model that was fitted to the first t points made the pick that follows them."""

    def __init__(self, source: Any, request: Request) -> None:
        self.source, self.request, self.models = source, request, source.models
        specs, self.last_winner = source.specs or {}, ""
        given = specs.get("args", {}) if _is_result(source) else vars(source)
        self.settings = {**_DEFAULTS, **given}
        for group in ("acq_func_kwargs", "acq_optimizer_kwargs"):
            self.settings.update(given.get(group) or {})
        # Nothing can change the settings of `gp_minimize`, and it evaluates no point but those it picks.
        self.is_closed = specs.get("function") == "base_minimize"
        name = self.settings.get("acq_func")
        self.names = list(_HEDGE if name == "gp_hedge" else filter(None, [name]))
        self.names = getattr(source, "cand_acq_funcs_", self.names)
        if any(name.endswith("ps") for name in self.names):
            raise UnsupportedModelError(f"the rule {name} is not supported; the audit reads {_HEDGE}")
        for model in self.models:
            require_regressor(model)
        points, self.y = (source.x_iters, source.func_vals) if _is_result(source) else (source.Xi, source.yi)
        self.x = source.space.transform(points).astype(float) if len(points) else np.empty((0, 0))

    def finished_steps(self) -> Iterator[LibraryStep]:
        sizes = [len(model.X_train_) for model in self.models]
        made = [(model, t) for model in self.models if (t := len(model.X_train_)) < len(self.x)]
        if (pick := self.request.pick) is not None:
            makers = [model for model, t in made if _same(self.x[t], pick)]
            if not makers and any(_same(point, pick) for point in self.x):
                raise InputError("chosen: this is an initial point, or the model that picked it was not kept")
            yield self._inferred((makers or self.models)[-1], pick, is_asked_for=True)
            return
        if not made and self.request.has_candidates:
            rules = self._rules(self.models[-1], self.names)
            yield self._step(self.models[-1], rules[0] if len(rules) == 1 else None, None)
        elif not made:
            raise InputError("no point of this result was picked by a model; give the next one as chosen=")
        steps = [self._inferred(model, self.x[t]) for model, t in made]
        has_strangers = not all(step.is_judged for step in steps)
        for step, (model, t) in zip(steps, made, strict=True):
            # Some points came from elsewhere, as those of a batch that is told point by point do. So may any
            # other, and a corner is a summit under too many models to show otherwise.
            if has_strangers and t > sizes[0] and step.is_judged:
                is_corner = np.isin(self.x[t].round(12), (0, 1)).all()
                assumed = self.space and replace(self.space, source="assumed")
                step = self._unjudged(model) if is_corner else replace(step, domain=assumed)
            yield _labelled(step, f"x_iters[{t}]")
            # `tell` fits no model between the points of a batch.
            for later in range(t + 1, min(size for size in (*sizes, len(self.x)) if size > t)):
                label = f"x_iters[{later}], which was told in a batch and has no model of its own"
                yield replace(self._unjudged(model), label=label)

    def batch_steps(self) -> list[LibraryStep]:
        """The points of `ask(n_points)` that are yet to be told, or the given one of them."""
        steps, given = [], self.request.pick
        for position, point, liar in asked_batch(self.source):
            if given is None or _same(point, given):
                if (state := liar()) is not None:
                    run = _Run(state, replace(self.request, pick=point))
                    step = run._inferred(state.models[-1], point, is_asked_for=given is not None)
                    steps.append(_labelled(step, f"point {position} of the batch"))
                elif given is not None:
                    raise InputError("chosen: this is an initial point, which no model picked")
        if not steps and not self.models:
            raise InputError(_NO_MODEL)
        return steps if given is None else steps[:1]

    def next_step(self) -> LibraryStep:
        optimizer, model, given = self.source, self.models[-1], self.request.pick
        best, asked = optimizer.space.transform([optimizer._next_x, state_of(optimizer).ask()]).astype(float)
        pick = asked if given is None else given
        if not _same(pick, asked) and (told := [t for t, row in enumerate(self.x) if _same(pick, row)]):
            sizes = [len(each.X_train_) for each in self.models]
            if told[-1] in sizes:
                if (step := self._inferred(self.models[sizes.index(told[-1])], pick)).is_judged:
                    return step
            elif told[-1] > sizes[0]:
                raise InputError(
                    "chosen: this point was told in a batch, so the model that picked it is gone; audit "
                    "before tell(), or call Recorder(path).watch(optimizer) before ask()"
                )
        # Proposals are stored before their integers and categories are rounded.
        proposals = dict(zip(self.names, optimizer.next_xs_, strict=True))
        rounded = {name: self._rounded(point) for name, point in proposals.items()}
        makers = [name for name in proposals if _same(rounded[name], pick)]
        avoided = not _same(best, asked)
        names = makers or [name for name in proposals if _same(rounded[name], best)] or self.names
        rules, search = self._rules(model, names), self._search(model)
        if not rules:
            return self._step(model, None, None)
        is_known = any(_same(point, pick) or _same(point, best) for point in rounded.values())
        step = self._step(model, rules[0] if is_known else search.likeliest(rules, pick), pick)
        if avoided and not makers:
            return replace(step, deliberate="avoid-duplicates")
        is_stated = given is not None and self.request.rule is not None
        may_have_changed = optimizer.acq_func_kwargs or optimizer.specs["args"]["acq_func_kwargs"]
        # `update_next` leaves a pick that is none of the proposals, made by a refitted copy of the model.
        is_updated = not is_known and _same(pick, best)
        is_doubtful = is_updated or (makers and (may_have_changed or self.request.rule is not None))
        if is_stated or not is_doubtful:
            return step
        if any(search.may_have_picked(rule, pick if is_updated else proposals[rule.name]) for rule in rules):
            return step
        if given is not None or not self.request.has_candidates:
            raise InputError(f"{_CONTRADICTED}, or call update_next()")
        return replace(step, pick=None)

    def _inferred(self, model: Any, pick: Floats, is_asked_for: bool = False) -> LibraryStep:
        """A result holds no proposals, so the pick itself must show how it was made.

        One that the library's own scores show to be no pick is not judged, or is refused if it was asked for.
        """
        rules, search = self._rules(model, self.names), self._search(model)
        if not rules:
            return self._step(model, None, None)
        is_stated = self.request.pick is not None and self.request.rule is not None
        is_pick = self.is_closed or is_stated or any(search.may_have_picked(rule, pick) for rule in rules)
        is_random = not is_pick or all(search.is_outranked(rule, pick) for rule in rules)
        if is_random and (repeat := self._repeating(search, rules)):
            return self._step(model, repeat, pick, "avoid-duplicates")
        if not is_pick and is_asked_for:
            raise InputError(f"chosen: {_CONTRADICTED}")
        if not is_pick:
            return self._unjudged(model)
        rule = search.likeliest(rules, pick, self.last_winner)
        self.last_winner = self.last_winner if rule.alternatives else rule.score.type
        return self._step(model, rule, pick)

    def _unjudged(self, model: Any) -> LibraryStep:
        return replace(self._step(model, None, None), is_judged=False)

    def _repeating(self, search: ApproxSearch, rules: list[Rule]) -> Rule | None:
        """A rule that would have proposed an observed point, which `ask` then replaces by a random one."""
        if not self.settings.get("avoid_duplicates", True):
            return None
        seen = search.model.X_train_
        proposals = ((rule, self._rounded(search.proposal(rule))) for rule in rules)
        return next((rule for rule, point in proposals if any(_same(point, row) for row in seen)), None)

    def _rules(self, model: Any, names: list[str]) -> list[Rule]:
        """Those that the audit reads. It is an error if none is left and the pick is all that was asked."""
        rules, kappa = [], self.settings["kappa"]
        best, xi = exact(np.min(self.y[: len(model.X_train_)])), exact(self.settings["xi"])
        for name in names:
            if name == "LCB" and kappa != "inf":
                rules.append(Rule(UCB(kappa, minimize=True), name))
            elif name in ("EI", "PI"):
                rules.append(Rule((EI if name == "EI" else PI)(best, xi, minimize=True), name))
            elif self.request.rule is None and (self.request.pick is not None or self.space is not None):
                shown = "LCB with kappa='inf'" if name == "LCB" else name
                raise UnsupportedModelError(
                    f"the rule {shown} is not supported; give candidates to audit the predictions alone"
                )
        stated = [r for r in rules if self.request.states(r.score.type) and self.request.pick is not None]
        return list(map(self.request.corrected, stated or rules))

    def _step(
        self, model: Any, rule: Rule | None, pick: Floats | None, deliberate: Deliberate | None = None
    ) -> LibraryStep:
        def read(points: ExactArray, space: Parameters | None) -> Adapted:
            adapted = read_regressor(model, self.request, points, space)
            return scored(adapted, rule, partial(scores_of, model, points=points.nearest))

        step = LibraryStep(read, rule, minimize=True, domain=self.space, pick=pick, deliberate=deliberate)
        return step if self.source.space.constraint is None else replace(step, allows=self._allows)

    def _allows(self, points: Floats) -> Mask:
        space = self.source.space
        return np.array([bool(space.constraint(point)) for point in space.inverse_transform(points)])

    def _rounded(self, point: Floats) -> Floats:
        space = self.source.space
        rounded: Floats = space.transform(space.inverse_transform(point[None]))[0].astype(float)
        return rounded

    def _search(self, model: Any) -> ApproxSearch:
        climbs = self.settings.get("acq_optimizer") != "sampling" and self.source.space.constraint is None
        return ApproxSearch(model, self.source.space, lambda: self._rivals, self.settings["n_points"], climbs)

    @cached_property
    def _rivals(self) -> Floats:
        space = self.source.space
        rivals: Floats = space.transform(space.rvs(ApproxSearch.RIVALS, random_state=0)).astype(float)
        return rivals

    @cached_property
    def space(self) -> Space | None:
        if self.request.has_candidates:
            return None
        if self.source.space.constraint is not None:
            raise UnsupportedModelError(
                "a space_constraint is not supported on a box; give a list of candidates"
            )
        return Space.of([tuple(map(_parameter, self.source.space.dimensions))], "read")


def _labelled(step: LibraryStep, label: str) -> LibraryStep:
    doubt = "" if step.is_judged else ", which the stored rule does not seem to have picked"
    return replace(step, label=label + doubt)


def _same(first: Floats, second: Floats) -> bool:
    """A point may have been to the user's terms and back."""
    return first.shape == second.shape and bool(np.allclose(first, second, rtol=0, atol=1e-12))


def _parameter(dimension: Any) -> Parameter:
    kind = type_name(dimension).removeprefix("skopt.space.space.")
    if kind == "Categorical":
        return category_of(dimension.name, dimension.categories, dimension.transform(dimension.categories))
    if kind not in ("Real", "Integer"):
        raise unsupported("dimension", dimension, "its bounds form no box, so give a list of candidates")
    ends, log = [dimension.low, dimension.high], dimension.prior == "log-uniform"
    return range_of(dimension.name, ends, dimension.transform(ends), log, 1 if kind == "Integer" else None)
