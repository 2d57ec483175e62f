"""One line of an audit log: a snapshot as a JSON object, and back. Nothing is lost either way."""

from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.acquisitions.registry import score_of
from certified_gp.auditing.fit import Fit, Hyperparameter
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import (
    Library,
    Likelihood,
    Predictions,
    Snapshot,
    Surrogate,
)
from certified_gp.domains.parameters import Category, Parameter, Range, Warp
from certified_gp.domains.restrictions import Condition, Restrictions
from certified_gp.formats.audit_log_schema import (
    SAME,
    LoggedAcquisition,
    LoggedAxis,
    LoggedCondition,
    LoggedFit,
    LoggedLibrary,
    LoggedLikelihood,
    LoggedModel,
    LoggedOutput,
    LoggedPredictions,
    LoggedStep,
)
from certified_gp.formats.problem_file import PartReader, require_format
from certified_gp.formats.schemas import reading_of, validated
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Number, Reading, exact, finite, nearest_float, stored_text

FORMAT = "certified-gp/audit-log/1"


def snapshot_from_dict(document: Any, previous: ExactArray | None = None) -> Snapshot:
    """The step that a parsed line holds. `previous` are the candidates of the line before."""
    require_format(document, FORMAT)
    reading = reading_of(document)
    step = validated(LoggedStep, document, reading)
    candidates = previous if step.candidates is None else _rows(step.candidates)
    if candidates is None:
        raise InputError(f'candidates: "{SAME}" needs a readable line before this one')
    outputs = []
    for number, output in enumerate(step.outputs):
        with located(f"outputs[{number}]"):
            outputs.append(_output(output, candidates, reading))
    return Snapshot(
        (_surrogate(step.model, candidates, reading, predictions=_predictions(step.predictions)), *outputs),
        _library(step.library or LoggedLibrary(), reading),
        _rule(step),
        step.chosen,
        step.off_pool,
        step.deliberate,
        step.domain,
        None if step.likelihood is None else _likelihood(step.likelihood),
        step.tolerance,
        str(step.label),
        reading,
        forbidden=tuple(step.forbidden),
        restrictions=Restrictions(
            tuple(map(_condition, step.linear_constraints)), tuple(map(tuple, step.excluded))
        ),
    )


def _condition(logged: LoggedCondition) -> Condition:
    with located("linear_constraints"):
        terms = {
            position: tuple(map(finite, term.values())) if term.shape else finite(term.at())
            for position, term in enumerate(logged.terms)
            if any(term.values())
        }
        return Condition(
            terms, finite(logged.at_most or logged.equals or Fraction(0)), logged.at_most is None
        )


def _rows(points: ExactArray) -> ExactArray:
    return points.take(np.s_[:, None]) if len(points.shape) == 1 else points


def _surrogate(model: LoggedModel, candidates: ExactArray, reading: Reading, **more: Any) -> Surrogate:
    renamed = {"prior_mean": "mean", "added_variance": "added"}
    parts = {renamed.get(name, name): value for name, value in model if value is not None} | more
    parts["kernel"] = PartReader(None, reading).kernel(model.kernel, "model.kernel")
    parts["x"] = _rows(model.x) if len(model.x) else candidates.take(np.s_[:0])
    for key in parts.keys() & {"space", "names"}:
        with located(f"model.{key}"):
            parts[key] = tuple(map(_axis, parts[key]))
    parts["fit"] = model.fit and _fit(model.fit)
    return Surrogate(candidates=candidates, **parts)


def _fit(logged: LoggedFit) -> Fit:
    free = []
    for each in logged.hyperparameters:
        fields = {name: value for name, value in each if value is not None}
        fields |= {"name": str(each.name), "columns": tuple(each.columns)}
        if each.prior is not None:
            fields["prior"] = tuple(each.prior.values())
        free.append(Hyperparameter(**fields))
    return Fit(tuple(free), logged.is_assumed)


def _axis(logged: LoggedAxis) -> Parameter:
    reads = logged.reads
    if logged.labels is not None:
        if (logged.high, logged.step, logged.warp) != (None, None, None) or logged.log:
            raise InputError("an axis with labels takes no high, step or log, and no warp")
        rows = ExactArray(np.eye(len(logged.labels))) if reads is None else _rows(reads)
        return Category(tuple(logged.labels), rows, str(logged.name), logged.implied)
    if logged.low is None or logged.high is None:
        raise InputError("give both low and high")
    if (reads is None and logged.log) or (reads is not None and reads.shape != (2,)):
        raise InputError("reads: give the two numbers that the kernel reads at low and at high")
    ends = (logged.low, logged.high) if reads is None else (reads.at(0), reads.at(1))
    if logged.implied or (logged.warp is not None and logged.warp.shape != (5,)):
        raise InputError("a range cannot be implied, and its warp has five numbers")
    warp = None if logged.warp is None else Warp(*logged.warp.nearest.tolist())
    return Range(logged.low, logged.high, ends, str(logged.name), logged.log, logged.step, warp=warp)


def _predictions(logged: LoggedPredictions | None) -> Predictions:
    if logged is None:
        return Predictions()
    arrays = {name: values for name, values in logged if isinstance(values, ExactArray)}
    return Predictions.of(arrays, logged.rounded)


def _output(logged: LoggedOutput, candidates: ExactArray, reading: Reading) -> Surrogate:
    points = candidates if logged.candidates is None else _rows(logged.candidates)
    return _surrogate(
        logged.model, points, reading, predictions=_predictions(logged.predictions), name=str(logged.name)
    )


def _rule(step: LoggedStep) -> Rule | None:
    """A line spreads the fields of its score over several keys. `_rule_keys` is the reverse."""
    logged = step.acquisition
    if logged is None and step.kappa is None and step.beta is None:
        return None
    logged, further = logged or LoggedAcquisition(type="ucb"), dict(enumerate(step.outputs, 1))
    weights = {0: Fraction(1) if step.weight is None else step.weight}
    weights |= {position: output.weight for position, output in further.items() if output.weight}
    bounds = {
        j: (each.low, each.high) for j, each in further.items() if (each.low, each.high) != (None, None)
    }
    shared = {
        "minimize": step.minimize or None,
        "objective": (weights != {0: 1} or step.shift or None)
        and {"weights": weights, "shift": step.shift or Fraction(0)},
        "constraints": {"bounds": bounds} if bounds else None,
    }
    fields = {
        "type": logged.type,
        "kappa": step.kappa,
        "beta": step.beta,
        "best": logged.best,
        "xi": logged.xi,
    }
    samples = logged.samples and {n: _rows(v) if isinstance(v, ExactArray) else v for n, v in logged.samples}
    sampled = logged.sampled and {name: value for name, value in logged.sampled if value is not None}
    others = (
        Rule(score_of({**{name: v for name, v in each if name != "name"}, **shared}), str(each.name))
        for each in logged.alternatives
    )
    score = score_of({**fields, **shared, "samples": samples, "sampled": sampled} | logged.parameters)
    return Rule(score, str(logged.name), logged.log_scores, tuple(others))


def _likelihood(logged: LoggedLikelihood) -> Likelihood:
    value, added = nearest_float(logged.value), nearest_float(logged.added or 0)
    return Likelihood(value, added, logged.divisor, logged.with_constant, logged.all_outputs)


def _library(logged: LoggedLibrary, reading: Reading) -> Library:
    return Library(
        str(logged.name),
        str(logged.version),
        logged.precision or ("float32" if reading is Reading.BINARY32 else "float64"),
        logged.solver,
        None if logged.variance_floor is None else nearest_float(logged.variance_floor),
        logged.stale_cache,
        logged.error and str(logged.error),
        tuple(map(str, logged.warnings)),
        tuple(map(str, logged.settings)),
    )


def snapshot_to_dict(snapshot: Snapshot, same_candidates: bool = False) -> dict[str, Any]:
    """Doubles are written with the fewest digits that give them back, and other numbers as ratios."""
    candidates, likelihood = snapshot.surrogate.candidates, snapshot.likelihood
    return _present(
        format=FORMAT,
        numbers=Reading.BINARY64.value,
        label=snapshot.label,
        model=_model_dict(snapshot.surrogate),
        candidates=SAME if same_candidates else _listed(candidates),
        **_rule_keys(snapshot.rule, [_output_dict(output, candidates) for output in snapshot.surrogates[1:]]),
        tolerance=_number(snapshot.tolerance),
        chosen=snapshot.chosen,
        off_pool=snapshot.off_pool,
        forbidden=list(snapshot.forbidden),
        deliberate=snapshot.deliberate,
        predictions=_predictions_dict(snapshot.predictions),
        domain=None if snapshot.source == "stated" else snapshot.source,
        **_restriction_keys(snapshot.restrictions, snapshot.surrogate.space or ()),
        likelihood=likelihood and {**asdict(likelihood), "value": _number(exact(likelihood.value))},
        library=_present(
            **{k: list(v) if isinstance(v, tuple) else v for k, v in asdict(snapshot.library).items()}
        ),
    )


def _restriction_keys(restrictions: Restrictions, space: tuple[Parameter, ...]) -> dict[str, Any]:
    conditions = [
        {
            "terms": [_listed(ExactArray.of(each.terms.get(position, 0))) for position in range(len(space))],
            "equals" if each.is_equality else "at_most": _number(exact(each.bound)),
        }
        for each in restrictions.conditions
    ]
    excluded = [[_number(v) if isinstance(v, Fraction) else v for v in x] for x in restrictions.excluded]
    return {"linear_constraints": conditions, "excluded": excluded}


def _model_dict(model: Surrogate) -> dict[str, Any]:
    required = {name: _listed(getattr(model, name)) for name in ("x", "y", "noise_variance")}
    return {"kernel": _kernel_dict(model.kernel.to_dict()), **required} | _present(
        prior_mean=_listed(model.mean),
        slopes=_listed(model.slopes),
        added_variance=_listed(model.added),
        offset=_number(model.offset),
        scale=_number(model.scale),
        description=model.description,
        space=model.space and [_axis_dict(axis) for axis in model.space],
        names=model.names and [_axis_dict(axis) for axis in model.names],
        fit=model.fit and _fit_dict(model.fit),
    )


def _fit_dict(fit: Fit) -> dict[str, Any]:
    free = [
        {
            **{name: _number(getattr(each, name)) for name in ("value", "low", "high", "power")},
            **{"name": each.name, "role": each.role, "part": each.part},
            **_present(columns=list(each.columns), prior=any(each.prior) and list(map(_number, each.prior))),
        }
        for each in fit.hyperparameters
    ]
    return _present(hyperparameters=free, is_assumed=fit.is_assumed)


def _axis_dict(axis: Parameter) -> dict[str, Any]:
    if isinstance(axis, Category):
        return _present(
            name=axis.name, labels=list(axis.labels), reads=_listed(axis.reads), implied=axis.is_implied
        )
    numbers = {name: _number(getattr(axis, name)) for name in ("low", "high", "step")}
    return _present(
        name=axis.name,
        **numbers,
        log=axis.log,
        reads=list(map(_number, axis.reads)),
        warp=list(axis.warp or ()),
    )


def _rule_keys(rule: Rule | None, outputs: list[dict[str, Any]]) -> dict[str, Any]:
    """What the score makes of each further output is added to that output's keys."""
    if rule is None:
        return {"outputs": outputs}
    if not (fields := rule.score.fields())["type"]:
        raise InputError(f"the {rule.score.title} cannot be logged, because its class has no type of its own")
    objective, bounds = (
        fields.pop("objective", {"weights": {0: 1}}),
        fields.pop("constraints", {"bounds": {}}),
    )
    for position, output in enumerate(outputs, 1):
        low, high = bounds["bounds"].get(position, (None, None))
        output |= _written({"low": low, "high": high, "weight": objective["weights"].get(position)})
    weight = objective["weights"].get(0, Fraction(0))
    keys = {name: fields.pop(name, None) for name in ("kappa", "beta", "minimize")}
    keys |= {"weight": None if weight == 1 else weight, "shift": objective.get("shift") or None}
    own = {name: fields.pop(name, None) for name in ("type", "best", "xi", "sampled")}
    alternatives = [
        _written(
            {
                "name": each.name or None,
                **{n: each.score.fields().get(n) for n in ("type", "kappa", "best", "xi")},
            }
        )
        for each in rule.alternatives
    ]
    acquisition = _present(
        **_written(own),
        name=rule.name,
        log_scores=rule.log_scores,
        parameters=_written(fields) or None,
        alternatives=alternatives,
    )
    return {
        "acquisition": None if acquisition == {"type": "ucb"} else acquisition,
        **_written(keys),
        "outputs": outputs,
    }


def _written(value: Any) -> Any:
    """A score's fields as JSON."""
    if isinstance(value, dict):
        return {name: _written(item) for name, item in value.items() if item is not None}
    if isinstance(value, list):
        return list(map(_written, value))
    if isinstance(value, ExactArray):
        return _listed(value)
    return value if isinstance(value, int | str) else _number(exact(value))


def _predictions_dict(predictions: Predictions) -> dict[str, Any]:
    arrays = {name: _listed(ExactArray.of(values)) for name, values in predictions.arrays().items()}
    return _present(**arrays, rounded=list(predictions.rounded))


def _output_dict(output: Surrogate, candidates: ExactArray) -> dict[str, Any]:
    own = output.candidates
    return _present(
        name=output.name,
        model=_model_dict(output),
        candidates=None if own.same_as(candidates) else _listed(own),
        predictions=_predictions_dict(output.predictions),
    )


def _kernel_dict(value: Any, key: str = "") -> Any:
    """A kernel's exact spelling, with its doubles shortened."""
    if isinstance(value, dict):
        return {name: _kernel_dict(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_kernel_dict(item) for item in value]
    return _number(exact(value)) if isinstance(value, str) and key != "type" else value


def _present(**fields: Any) -> dict[str, Any]:
    """The fields that are not at their default of nothing."""
    return {
        name: value for name, value in fields.items() if value is not False and value not in (None, "", [])
    }


def _number(value: Number | None) -> float | str | None:
    if value is None:
        return None
    is_double = not isinstance(value, float) and nearest_float(value) == value
    return float(value) if is_double else stored_text(value, Reading.BINARY64)


def _listed(array: ExactArray | None) -> Any:
    if array is None:
        return None
    if not array.are_doubles:
        return array.mapped(_number).tolist()
    finite = np.isfinite(array.nearest)
    if finite.all():
        return array.nearest.tolist()
    return np.where(finite, array.nearest.astype(object), array.nearest.astype(str)).tolist()
