"""From a user's model and arguments to snapshots, one for each step that the model knows of."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np

from certified_gp.acquisitions import UCB
from certified_gp.acquisitions.registry import score_of
from certified_gp.auditing.adapters.arrays import column
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import column_names, point_rows, reading
from certified_gp.auditing.adapters.registry import ADAPTERS, adapter_for
from certified_gp.auditing.adapters.spaces import approx_probes, require_inside
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Predictions, Snapshot
from certified_gp.domains.box import Box
from certified_gp.domains.candidates import Candidates
from certified_gp.domains.domain import PointList, Space
from certified_gp.domains.restrictions import UNRESTRICTED
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Number, exact, shorten, whole_number

_PREDICTED = ("mean", "variance", "std")


class Options(TypedDict, total=False):
    """The keywords of `certified_gp.audit`, which documents them. Some go with one adapter alone."""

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
    known = dict.fromkeys([*Options.__annotations__, *(name for a in ADAPTERS for name in a.options)])
    for name in options.keys() - known.keys():
        raise InputError(f"unknown option {shorten(name)}; choose from {', '.join(known)}")


def capture(model: Any, candidates: Any, options: Options) -> list[Snapshot]:
    require_known(options)
    with reading(model):
        given = _Arguments(
            model, candidates, {name: value for name, value in options.items() if value is not None}
        )
        return [given.snapshot(step) for step in given.adapter.steps(model, given.request)]


class _Arguments:
    """The caller's arguments. The points of `domain` and of `picks` are in the model's inputs.

    Besides a user's candidates, it takes the `Space` or the `PointList` that an optimiser's call gave.
    `picks` has one row, or several for a batch that was chosen jointly. `index` is one that was given.
    """

    def __init__(self, model: Any, candidates: Any, given: dict[str, Any]) -> None:
        self.model, self.given, self.adapter = model, given, adapter_for(model)
        options = _own_options(self.adapter, given)
        self.predictions = Predictions.of({name: column(given, name) for name in _PREDICTED if name in given})
        candidates = Space.in_parameters(candidates) if isinstance(candidates, Box) else candidates
        candidates = candidates.points if isinstance(candidates, Candidates) else candidates
        self.domain, chosen = self._domain(candidates), given.get("chosen")
        self.index: int | None = None
        self.picks: ExactArray | None = None
        if chosen is not None:
            self.index, self.picks = self._picks(chosen, column_names(candidates))
        rows = None if self.picks is None else self.picks.nearest
        self.request = Request(
            rule=_stated_rule(given),
            pick=None if rows is None else rows[0],
            has_candidates=candidates is not None,
            predict=not self.predictions.arrays(),
            number_type=getattr(candidates if isinstance(self.domain, PointList) else chosen, "dtype", None),
            options=options,
            companions=None if rows is None or len(rows) == 1 else rows[1:],
        )

    def _domain(self, given: Any) -> Space | PointList | None:
        if isinstance(given, Space) and self.adapter.has_space:
            raise InputError("candidates: an optimiser knows its own space, so leave the box out")
        if given is None or isinstance(given, Space | PointList):
            return given
        return PointList((point_rows(self.adapter.inputs(self.model, given, "candidates"), None),))

    def _picks(self, chosen: Any, names: list[str]) -> tuple[int | None, ExactArray]:
        domain, is_written_out = self.domain, isinstance(chosen, Mapping | list | tuple)
        pool = domain.points[0] if isinstance(domain, PointList) else None
        if pool is not None and not is_written_out and not getattr(chosen, "ndim", 0):
            return (index := _index(chosen, len(pool))), pool.take([index])
        width = None if domain is None else _width(domain)
        table = _as_table(chosen, names, width)
        if pool is not None and not is_written_out:
            _require_no_index(table, len(pool))
        picks = point_rows(self.adapter.inputs(self.model, table, "chosen"), width, "chosen")
        if len(picks) > 1 and not isinstance(domain, Space):
            raise _no_batch(len(picks))
        if pool is not None and not self.adapter.has_space and _placed(pool, picks)[1] == len(pool):
            _require_no_index(table, len(pool))
        return None, picks

    def snapshot(self, step: LibraryStep) -> Snapshot:
        (rule, is_own), picks = self._rule(step), self.picks
        if picks is not None and len(picks) > 1 and not (is_own and step.takes_batches):
            raise _no_batch(len(picks))
        if rule is not None and not (is_own or step.takes_other_rules):
            raise InputError(
                "this acquisition function has objectives or constraints of its own, so leave out kappa, "
                "beta, acquisition and minimize. To judge by another rule, give its .model and output="
            )
        if picks is None and step.pick is not None and is_own and self.request.predict:
            picks = ExactArray(step.pick[None])
        if (domain := self.domain or step.domain) is None:
            raise InputError("candidates: give the points, or the Box, from which the pick was made")
        if isinstance(domain, Space) and picks is None and rule is not None:
            raise InputError("chosen: on a box, give the point that was picked")
        pool = _probes(domain, picks) if isinstance(domain, Space) else domain.points[0]
        points, chosen = pool, self.index
        if chosen is None and picks is not None:
            points, chosen = _placed(pool, picks.take([0]))
        if self.predictions.arrays() and (chosen == len(pool) or isinstance(domain, Space)):
            raise InputError("chosen: the point is not a candidate, so the given predictions do not cover it")
        space, forbidden = None, []
        if rule is not None and isinstance(domain, Space):
            space = domain
        elif chosen is not None and rule is not None and isinstance(domain, PointList):
            allowed = domain.eligible if step.allows is None else step.allows(points.nearest)
            forbidden = [] if allowed is None else np.flatnonzero(~allowed).tolist()
        adapted = self._with_predictions(step.read(points, space.parameters if space else None), is_own)
        if rule is not None:
            # Draws belong to the object's own rule, and constraints go with a score that has logarithms.
            left_out = {"score": not is_own, "constraints": not rule.score.is_nonnegative}
            rule = rule.within({name: v for name, v in adapted.composites.items() if not left_out.get(name)})
        return Snapshot(
            adapted.surrogates,
            adapted.library,
            rule,
            chosen,
            off_pool=chosen == len(pool) and isinstance(domain, PointList),
            deliberate=step.deliberate if is_own and picks is not None else None,
            source="assumed" if step.is_assumed else domain.source,
            likelihood=adapted.likelihood,
            tolerance=_number(self.given, "tolerance"),
            label=", ".join(filter(None, [str(self.given.get("label", "")), step.label])),
            forbidden=tuple(index for index in forbidden if index != chosen),
            restrictions=UNRESTRICTED if space is None else space.restrictions,
        )

    def _with_predictions(self, adapted: Adapted, is_own: bool) -> Adapted:
        """The caller's take the place of the library's, whose scores go only with its own rule."""
        (first, *others), library = adapted.surrogates, adapted.library
        predictions = self.predictions if self.predictions.arrays() else first.predictions
        first = replace(first, predictions=predictions if is_own else replace(predictions, scores=None))
        if any(str(getattr(self.given.get(name), "dtype", "")).endswith("float32") for name in _PREDICTED):
            library = replace(library, precision="float32")
        return replace(adapted, surrogates=(first, *others), library=library)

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
    for name in given.keys() - set(adapter.options):
        if given[name] is not False and (owners := [each.name for each in ADAPTERS if name in each.options]):
            raise InputError(f"{name}: this option goes with {' or '.join(owners)}")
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


def _width(domain: Space | PointList) -> int:
    if isinstance(domain, PointList):
        return domain.points[0].shape[1]
    return sum(each.width for each in domain.parameters)


def _probes(space: Space, picks: ExactArray | None) -> ExactArray:
    """The points of a box at which the library is asked for predictions."""
    rows = [] if picks is None else list(point_rows(picks, _width(space), "chosen").nearest)
    for row in rows:
        require_inside(space.parameters, row)
    return ExactArray(approx_probes(space.parameters, rows[0] if rows else None))


def _placed(pool: ExactArray, pick: ExactArray) -> tuple[ExactArray, int]:
    """The pool, with the pick after it unless it is in it, and the pick's index."""
    both = ExactArray.joined([pool, point_rows(pick, pool.shape[1], "chosen")])
    index = int(both.equal_rows(len(pool))[0])
    return pool if index < len(pool) else both, index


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
