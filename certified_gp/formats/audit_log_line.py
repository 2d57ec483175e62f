"""One line of an audit log: a snapshot as a JSON object, and back. Nothing is lost either way."""

from dataclasses import asdict
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.auditing.rule import Rule, Samples
from certified_gp.auditing.snapshot import Library, Likelihood, Output, Predictions, Snapshot, Surrogate
from certified_gp.auditing.space import Axis, Choice, Range
from certified_gp.formats.audit_log_schema import (
    SAME,
    LoggedAxis,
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
from certified_gp.numbers.exact.scalars import Number, Reading, exact, nearest_float, stored_text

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
        _surrogate(step.model, candidates, reading),
        _predictions(step.predictions),
        _library(step.library or LoggedLibrary(), reading),
        _rule(step),
        step.chosen,
        step.off_pool,
        step.deliberate,
        tuple(outputs),
        Fraction(1) if step.weight is None else step.weight,
        step.shift or Fraction(0),
        None if step.likelihood is None else _likelihood(step.likelihood),
        step.tolerance,
        str(step.label),
        reading,
    )


def _rows(points: ExactArray) -> ExactArray:
    return points.take(np.s_[:, None]) if len(points.shape) == 1 else points


def _surrogate(model: LoggedModel, candidates: ExactArray, reading: Reading) -> Surrogate:
    parts = {name: value for name, value in model if value is not None}
    parts["kernel"] = PartReader(None, reading).kernel(model.kernel, "model.kernel")
    parts["x"] = _rows(model.x) if len(model.x) else candidates.take(np.s_[:0])
    with located("model.space"):
        parts["space"] = None if model.space is None else tuple(map(_axis, model.space))
    return Surrogate(candidates=candidates, **parts)


def _axis(logged: LoggedAxis) -> Axis:
    reads = logged.reads
    if logged.labels is not None:
        if (logged.high, logged.step) != (None, None) or logged.log:
            raise InputError("an axis with labels takes no high, step or log")
        rows = ExactArray(np.eye(len(logged.labels))) if reads is None else _rows(reads)
        return Choice(tuple(logged.labels), rows, str(logged.name))
    if logged.low is None or logged.high is None:
        raise InputError("give both low and high")
    if (reads is None and logged.log) or (reads is not None and reads.shape != (2,)):
        raise InputError("reads: give the two numbers that the kernel reads at low and at high")
    ends = (logged.low, logged.high) if reads is None else (reads.at(0), reads.at(1))
    return Range(logged.low, logged.high, ends, str(logged.name), logged.log, logged.step)


def _predictions(logged: LoggedPredictions | None) -> Predictions:
    if logged is None:
        return Predictions()
    arrays = {name: values for name, values in logged if isinstance(values, ExactArray)}
    return Predictions.of(arrays, logged.rounded)


def _output(logged: LoggedOutput, candidates: ExactArray, reading: Reading) -> Output:
    points = candidates if logged.candidates is None else _rows(logged.candidates)
    return Output(
        _surrogate(logged.model, points, reading),
        _predictions(logged.predictions),
        logged.low,
        logged.high,
        logged.weight or Fraction(0),
        str(logged.name),
    )


def _rule(step: LoggedStep) -> Rule | None:
    if (logged := step.acquisition) is None:
        given = step.kappa is not None or step.beta is not None
        return Rule("ucb", step.kappa, step.beta, minimize=step.minimize) if given else None
    samples = None
    if (drawn := logged.samples) is not None:
        baseline = None if drawn.baseline is None else _rows(drawn.baseline)
        samples = Samples(_rows(drawn.draws), drawn.tau, drawn.fat, baseline)
    return Rule(
        logged.type,
        step.kappa,
        step.beta,
        logged.best,
        logged.xi or Fraction(0),
        step.minimize,
        logged.log_scores,
        samples,
        str(logged.name),
        tuple(
            Rule(
                each.type,
                each.kappa,
                None,
                each.best,
                each.xi or Fraction(0),
                step.minimize,
                name=str(each.name),
            )
            for each in logged.alternatives
        ),
    )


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
        **({} if snapshot.rule is None else _rule_keys(snapshot.rule)),
        tolerance=_number(snapshot.tolerance),
        chosen=snapshot.chosen,
        off_pool=snapshot.off_pool,
        deliberate=snapshot.deliberate,
        predictions=_predictions_dict(snapshot.predictions),
        outputs=[_output_dict(output, candidates) for output in snapshot.outputs],
        weight=None if snapshot.weight == 1 else _number(snapshot.weight),
        shift=_number(snapshot.shift or None),
        likelihood=likelihood and {**asdict(likelihood), "value": _number(exact(likelihood.value))},
        library=_present(
            **{k: list(v) if isinstance(v, tuple) else v for k, v in asdict(snapshot.library).items()}
        ),
    )


def _model_dict(model: Surrogate) -> dict[str, Any]:
    required = {name: _listed(getattr(model, name)) for name in ("x", "y", "noise_variance")}
    return {"kernel": _kernel_dict(model.kernel.to_dict()), **required} | _present(
        prior_mean=_listed(model.prior_mean),
        slopes=_listed(model.slopes),
        added_variance=_listed(model.added_variance),
        offset=_number(model.offset),
        scale=_number(model.scale),
        description=model.description,
        space=model.space and [_axis_dict(axis) for axis in model.space],
    )


def _axis_dict(axis: Axis) -> dict[str, Any]:
    if isinstance(axis, Choice):
        return _present(name=axis.name, labels=list(axis.labels), reads=_listed(axis.reads))
    numbers = {name: _number(getattr(axis, name)) for name in ("low", "high", "step")}
    return _present(name=axis.name, **numbers, log=axis.log, reads=list(map(_number, axis.reads)))


def _rule_keys(rule: Rule) -> dict[str, Any]:
    samples = rule.samples and {
        **_present(draws=_listed(rule.samples.draws), baseline=_listed(rule.samples.baseline)),
        "tau": _number(rule.samples.tau),
        "fat": rule.samples.fat,
    }
    acquisition = _present(
        type=rule.kind,
        name=rule.name,
        best=_number(rule.best),
        xi=_number(rule.xi or None),
        log_scores=rule.log_scores,
        samples=samples,
        alternatives=[
            _present(
                type=each.kind,
                name=each.name,
                **{n: _number(getattr(each, n)) for n in ("kappa", "best", "xi")},
            )
            for each in rule.alternatives
        ],
    )
    return {
        "acquisition": None if acquisition == {"type": "ucb"} else acquisition,
        "kappa": _number(rule.kappa),
        "beta": _number(rule.beta),
        "minimize": rule.minimize,
    }


def _predictions_dict(predictions: Predictions) -> dict[str, Any]:
    arrays = {name: _listed(ExactArray.of(values)) for name, values in predictions.arrays().items()}
    return _present(**arrays, rounded=list(predictions.rounded))


def _output_dict(output: Output, candidates: ExactArray) -> dict[str, Any]:
    own = output.surrogate.candidates
    return _present(
        name=output.name,
        model=_model_dict(output.surrogate),
        candidates=None if own.same_as(candidates) else _listed(own),
        predictions=_predictions_dict(output.predictions),
        low=_number(output.low),
        high=_number(output.high),
        weight=_number(output.weight or None),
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
