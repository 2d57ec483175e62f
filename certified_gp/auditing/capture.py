"""From a user's model and arguments to snapshots, one for each step that the model knows of."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from certified_gp.acquisitions import UCB
from certified_gp.acquisitions.registry import score_of
from certified_gp.auditing.adapters.arrays import column
from certified_gp.auditing.adapters.base import Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import column_names, point_rows, reading
from certified_gp.auditing.adapters.registry import ADAPTERS, adapter_for
from certified_gp.auditing.adapters.spaces import approx_probes, require_inside
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Predictions, Snapshot
from certified_gp.domains.box import Box
from certified_gp.domains.candidates import Candidates
from certified_gp.domains.domain import PointList, Space
from certified_gp.domains.restrictions import UNRESTRICTED
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Number, exact, shorten, whole_number


class CommonOptions(TypedDict, total=False):
    """The keywords of `certified_gp.audit` that go with every model. It documents them."""

    kappa: Any
    beta: Any
    acquisition: Any
    chosen: Any
    minimize: bool | None
    tolerance: Any
    label: str
    mean: Any
    variance: Any
    std: Any


class Options(CommonOptions, total=False):
    """Those, and the adapters' own, for type checkers."""

    observation_noise: bool
    mean_module: Any
    covar_module: Any
    output: int
    fixed_parameters: Mapping[str, Any]
    X: Any
    y: Any
    noise_variance: Any
    prior_mean: Any
    added_variance: Any


def require_known(options: Mapping[str, Any]) -> None:
    known = dict.fromkeys([*CommonOptions.__annotations__, *(name for a in ADAPTERS for name in a.options)])
    for name in options.keys() - known.keys():
        raise InputError(f"unknown option {shorten(name)}; choose from {', '.join(known)}")


def capture(model: Any, candidates: Any, options: Options) -> list[Snapshot]:
    require_known(options)
    with reading(model):
        call = _Call(model, candidates, {name: value for name, value in options.items() if value is not None})
        return [call.snapshot(step) for step in call.adapter.steps(model, call.request)]


class _Call:
    """The caller's arguments. `pool` and `pick` are in the model's inputs.

    Besides a user's candidates, it takes the `Space` or the `PointList` that an optimiser's call gave.
    """

    def __init__(self, model: Any, candidates: Any, given: dict[str, Any]) -> None:
        self.given, self.adapter = given, adapter_for(model)
        own = _own_options(self.adapter, given)
        self.predictions = Predictions.of(
            {n: column(given, n) for n in ("mean", "variance", "std") if n in given}
        )
        candidates = Space.in_parameters(candidates) if isinstance(candidates, Box) else candidates
        self.region = candidates if isinstance(candidates, Space) else None
        self.choices = candidates if isinstance(candidates, PointList) else None
        if self.region is not None and self.adapter.has_space(model):
            raise InputError("candidates: an optimiser knows its own space, so leave the box out")
        listed = candidates.points if isinstance(candidates, Candidates) else candidates
        listed = listed if self.choices is None else self.choices.points[0]
        self.pool: ExactArray | None = None
        if listed is not None and self.region is None:
            self.pool = point_rows(self.adapter.inputs(model, listed, "candidates"), None)
        self.index: int | None = None
        self.pick: ExactArray | None = None
        self.companions: Floats | None = None
        if (chosen := given.get("chosen")) is not None:
            self._read_pick(model, chosen, column_names(listed))
        self.request = Request(
            rule=_stated_rule(given),
            pick=None if self.pick is None else self.pick.nearest[0],
            has_candidates=candidates is not None,
            predict=not self.predictions.arrays(),
            number_type=getattr(chosen if self.pool is None else listed, "dtype", None),
            options=own,
            companions=self.companions,
        )

    def _read_pick(self, model: Any, chosen: Any, names: list[str]) -> None:
        pool = self.pool
        if (
            pool is not None
            and not isinstance(chosen, Mapping | list | tuple)
            and not getattr(chosen, "ndim", 0)
        ):
            self.index = _index(chosen, len(pool))
            self.pick = pool.take([self.index])
            return
        width = None if pool is None else pool.shape[1]
        width = width if self.region is None else sum(axis.width for axis in self.region.parameters)
        table = _as_table(chosen, names, width)
        if pool is not None and not isinstance(chosen, Mapping | list | tuple):
            _require_no_index(table, len(pool))
        self.pick = point_rows(self.adapter.inputs(model, table, "chosen"), width, "chosen")
        if len(self.pick) > 1:
            if self.region is None:
                raise _no_batch(len(self.pick))
            self.pick, self.companions = self.pick.take([0]), self.pick.nearest[1:]
            for point in self.companions:
                require_inside(self.region.parameters, point)
        if pool is not None and not self.adapter.has_space(model) and _placed(pool, self.pick)[2]:
            _require_no_index(table, len(pool))

    def snapshot(self, step: LibraryStep) -> Snapshot:
        rule, is_own = self._rule(step)
        if self.companions is not None and not (is_own and step.takes_batches):
            raise _no_batch(1 + len(self.companions))
        if rule is not None and not (is_own or step.takes_other_rules):
            raise InputError(
                "this acquisition function has objectives or constraints of its own, so leave out kappa, "
                "beta, acquisition and minimize. To judge by another rule, give its .model and output="
            )
        pick = self.pick
        if pick is None and step.pick is not None and is_own and self.request.predict:
            pick = ExactArray(step.pick[None])
        domain = self.region or self.choices or step.domain
        space = domain.parameters if isinstance(domain, Space) else None
        pool = domain.points[0] if isinstance(domain, PointList) else self.pool
        if space is not None:
            if pick is None and rule is not None:
                raise InputError("chosen: on a box, give the point that was picked")
            if pick is not None:
                pick = point_rows(pick, sum(axis.width for axis in space), "chosen")
                require_inside(space, pick.nearest[0])
            pool = ExactArray(approx_probes(space, None if pick is None else pick.nearest[0]))
        elif pool is None:
            raise InputError("candidates: give the points, or the Box, from which the pick was made")
        points, chosen, appended = pool, self.index, False
        if chosen is None and pick is not None:
            points, chosen, appended = _placed(pool, pick)
        if self.predictions.arrays() and (appended or space is not None):
            raise InputError("chosen: the point is not a candidate, so the given predictions do not cover it")
        forbidden: list[int] = []
        if space is None and chosen is not None and rule is not None:
            allowed = self.choices.eligible if self.choices else step.allows and step.allows(points.nearest)
            forbidden = (
                [] if allowed is None else [i for i in np.flatnonzero(~allowed).tolist() if i != chosen]
            )
        adapted = step.read(points, space if rule is not None else None)
        (first, *others), library = adapted.surrogates, adapted.library
        predictions = self.predictions if self.predictions.arrays() else first.predictions
        first = replace(first, predictions=predictions if is_own else replace(predictions, scores=None))
        if any(
            str(getattr(self.given[n], "dtype", "")).endswith("float32") for n in self.predictions.arrays()
        ):
            library = replace(library, precision="float32")
        if rule is not None:
            # Draws belong to the object's own rule, and constraints go with a score that has logarithms.
            left_out = {"score": not is_own, "constraints": not rule.score.is_nonnegative}
            rule = rule.within({name: v for name, v in adapted.composites.items() if not left_out.get(name)})
        return Snapshot(
            (first, *others),
            library,
            rule,
            chosen,
            off_pool=appended and space is None,
            deliberate=step.deliberate if is_own and pick is not None else None,
            source=domain.source if domain else "stated",
            likelihood=adapted.likelihood,
            tolerance=_number(self.given, "tolerance"),
            label=", ".join(filter(None, [str(self.given.get("label", "")), step.label])),
            forbidden=tuple(forbidden),
            restrictions=domain.restrictions if isinstance(domain, Space) and first.space else UNRESTRICTED,
        )

    def _rule(self, step: LibraryStep) -> tuple[Rule | None, bool]:
        """The rule to judge by, and whether it is the object's own, by which it scored and picked."""
        own, stated = step.rule, self.request.rule
        if (rule := stated or own) is None or not step.is_judged:
            return None, False
        minimize = rule.score.minimize or (step.minimize if own is None else own.score.minimize)
        rule = rule.changed(minimize=bool(self.given.get("minimize", minimize)))
        if own is None:
            return rule, False
        if not rule.score.is_complete:
            rule = rule.changed(best=own.score.fields().get("best"))
        is_own = (rule.score.stored(), rule.score.minimize) == (own.score.stored(), own.score.minimize)
        return (own, True) if is_own else (rule, False)


def _no_batch(count: int) -> InputError:
    return InputError(
        f"chosen: give one point. A batch of q = {count} is judged on a Box, by the Monte Carlo rule of "
        "BoTorch that chose it"
    )


def _own_options(adapter: Adapter, given: dict[str, Any]) -> dict[str, Any]:
    for name in given.keys() - CommonOptions.__annotations__.keys() - set(adapter.options):
        if given[name] is not False:
            owners = " or ".join(other.name for other in ADAPTERS if name in other.options)
            raise InputError(f"{name}: this option goes with {owners}")
    return {name: given[name] for name in adapter.options if name in given}


def _stated_rule(given: dict[str, Any]) -> Rule | None:
    kappa, beta, acquisition = _number(given, "kappa"), _number(given, "beta"), given.get("acquisition")
    if acquisition is None:
        return None if kappa is None and beta is None else Rule(UCB(kappa, beta=beta))
    if kappa is not None or beta is not None:
        raise InputError("give kappa, beta or acquisition, and no two of them")
    with located("acquisition"):
        score = score_of(acquisition)
    score.require_usable()
    return Rule(score)


def _placed(pool: ExactArray, pick: ExactArray) -> tuple[ExactArray, int, bool]:
    """The points with the pick among them, its index, and whether it had to be appended."""
    both = ExactArray.joined([pool, point_rows(pick, pool.shape[1], "chosen")])
    index = int(both.equal_rows(len(pool))[0])
    return (pool, index, False) if index < len(pool) else (both, index, True)


def _as_table(point: Any, names: list[str], width: int | None) -> Any:
    """A table with a row for each point. Named coordinates follow the `names` of the candidates' columns."""
    if isinstance(point, Mapping):
        return [point]
    if hasattr(point, "iloc"):
        frame = point.to_frame().T if point.ndim == 1 else point
        if not (names and column_names(frame)):
            return frame
        if set(frame.columns) != set(names):
            raise InputError(f"chosen: the columns must be those of the candidates, {', '.join(names)}")
        return frame[names]
    if np.ma.is_masked(point):
        raise InputError("chosen: the point has masked coordinates")
    values = np.asarray(point.tolist() if hasattr(point, "tolist") else point, dtype=object)
    is_column = values.ndim < 2 or values.shape[-1] == 1 != width
    return values.reshape(1, -1).tolist() if is_column else values.reshape(-1, values.shape[-1]).tolist()


def _require_no_index(table: Any, size: int) -> None:
    """`argmax(dim=0)` gives an index in an array, which looks like a point on a line."""
    values = table[0] if isinstance(table, list) and isinstance(table[0], list) else []
    if len(values) == 1 and isinstance(values[0], int | np.integer) and 0 <= values[0] < size:
        raise InputError(
            f"chosen: [{values[0]}] is ambiguous. Give {values[0]} for the candidate with that index, or "
            f"[{values[0]}.0] for the point with that coordinate"
        )


def _index(chosen: Any, size: int) -> int:
    if isinstance(chosen.item() if hasattr(chosen, "item") else chosen, float):
        raise InputError(f"chosen: give an integer index, or a point as a list such as [{float(chosen)}]")
    with located("chosen"):
        if not 0 <= (index := whole_number(chosen)) < size:
            raise InputError(f"a candidate's index runs from 0 to {size - 1}")
    return index


def _number(given: dict[str, Any], name: str) -> Number | None:
    with located(name):
        return None if given.get(name) is None else exact(given[name])
