"""One line of an audit log: a snapshot as a JSON object, and back. Nothing is lost either way.

Most keys of the schema are named like the fields of a dataclass. `_built` reads those, and `_keys` writes
them, so only the other keys are spelled out here.
"""

from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from certified_gp.acquisitions.registry import score_of
from certified_gp.auditing.fit import Fit, Hyperparameter
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Library, Likelihood, Predictions, Snapshot, Surrogate
from certified_gp.domains.domain import Space
from certified_gp.domains.parameters import Category, Parameter, Range, Warp
from certified_gp.domains.restrictions import Condition, Restrictions
from certified_gp.formats import audit_log_schema as schema
from certified_gp.formats.problem_file import PartReader, require_format
from certified_gp.formats.schemas import Part, reading_of, validated
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Number, Reading, exact, finite, nearest_float, stored_text

FORMAT = "certified-gp/audit-log/1"
T = TypeVar("T")


def snapshot_from_dict(document: Any, previous: ExactArray | None = None) -> Snapshot:
    """The step that a parsed line holds. `previous` are the candidates of the line before."""
    require_format(document, FORMAT)
    reading = reading_of(document)
    step = validated(schema.LoggedStep, document, reading)
    if (candidates := previous if step.candidates is None else step.candidates) is None:
        raise InputError(f'candidates: "{schema.SAME}" needs a readable line before this one')
    surrogates = [_surrogate(step, candidates, reading)]
    for number, output in enumerate(step.outputs):
        with located(f"outputs[{number}]"):
            surrogates.append(_surrogate(output, _candidates(output, surrogates[0]), reading, output.name))
    library = step.library or schema.LoggedLibrary()
    precision = library.precision or ("float32" if reading is Reading.BINARY32 else "float64")
    return _built(
        Snapshot,
        step,
        surrogates=tuple(surrogates),
        library=_built(Library, library, precision=precision),
        rule=_rule(step),
        likelihood=step.likelihood and _built(Likelihood, step.likelihood),
        numbers=reading,
        restrictions=Restrictions(
            tuple(map(_condition, step.linear_constraints)), tuple(map(tuple, step.excluded))
        ),
    )


def _built(kind: type[T], logged: Part, **others: Any) -> T:
    """A dataclass from the keys that are named like its fields, and from `others`. None means the default."""
    fields = vars(kind)["__dataclass_fields__"]
    alike = {name: tuple(v) if isinstance(v, list) else v for name, v in logged if name in fields}
    return kind(**{name: value for name, value in (alike | others).items() if value is not None})


def _candidates(output: schema.LoggedOutput, first: Surrogate) -> ExactArray:
    """By default they are the first output's, as this output's own space reads them."""
    if output.candidates is not None:
        return output.candidates
    own = _parameters(output.model.space, "space")
    if own is None or first.space is None or first.candidates.first_non_finite() is not None:
        return first.candidates
    return Space.of([first.space, own]).read_by(1, first.candidates)


def _surrogate(
    logged: schema.LoggedStep | schema.LoggedOutput, candidates: ExactArray, reading: Reading, name: str = ""
) -> Surrogate:
    model, predicted = logged.model, logged.predictions or schema.LoggedPredictions()
    arrays = {key: values for key, values in predicted if isinstance(values, ExactArray)}
    return _built(
        Surrogate,
        model,
        name=name,
        kernel=PartReader(None, reading).kernel(model.kernel, "model.kernel"),
        x=model.x if len(model.x) else candidates.take(np.s_[:0]),
        candidates=candidates,
        predictions=Predictions.of(arrays, predicted.rounded),
        space=_parameters(model.space, "space"),
        names=_parameters(model.names, "names"),
        fit=model.fit and Fit(tuple(map(_hyperparameter, model.fit.hyperparameters)), model.fit.is_assumed),
    )


def _hyperparameter(logged: schema.LoggedHyperparameter) -> Hyperparameter:
    prior = None if logged.prior is None else tuple(logged.prior.values())
    return _built(Hyperparameter, logged, prior=prior)


def _parameters(axes: list[schema.LoggedAxis] | None, key: str) -> tuple[Parameter, ...] | None:
    with located(f"model.{key}"):
        return None if axes is None else tuple(map(_parameter, axes))


def _parameter(logged: schema.LoggedAxis) -> Parameter:
    reads = logged.reads
    if logged.labels is not None:
        if (logged.high, logged.step, logged.warp) != (None, None, None) or logged.log:
            raise InputError("an axis with labels takes no high, step or log, and no warp")
        rows = ExactArray(np.eye(len(logged.labels))) if reads is None else schema.as_rows(reads)
        return _built(Category, logged, reads=rows)
    if logged.low is None or logged.high is None:
        raise InputError("give both low and high")
    if (reads is None and logged.log) or (reads is not None and reads.shape != (2,)):
        raise InputError("reads: give the two numbers that the kernel reads at low and at high")
    if logged.is_implied or (logged.warp is not None and logged.warp.shape != (5,)):
        raise InputError("a range cannot be implied, and its warp has five numbers")
    ends = (logged.low, logged.high) if reads is None else tuple(reads.values())
    warp = None if logged.warp is None else Warp(*logged.warp.nearest.tolist())
    return _built(Range, logged, reads=ends, warp=warp)


def _condition(logged: schema.LoggedCondition) -> Condition:
    with located("linear_constraints"):
        terms = {
            position: tuple(map(finite, term.values())) if term.shape else finite(term.at())
            for position, term in enumerate(logged.terms)
            if any(term.values())
        }
        bound = finite(logged.at_most or logged.equals or Fraction(0))
        return Condition(terms, bound, is_equality=logged.at_most is None)


def _rule(step: schema.LoggedStep) -> Rule | None:
    """A line spreads the fields of its score over several keys. `_rule_keys` is the reverse."""
    if step.acquisition is None and step.kappa is None and step.beta is None:
        return None
    logged = step.acquisition or schema.LoggedAcquisition(type="ucb")
    further = dict(enumerate(step.outputs, 1))
    weights = {0: Fraction(1) if step.weight is None else step.weight}
    weights |= {position: output.weight for position, output in further.items() if output.weight}
    bounds = {j: ends for j, each in further.items() if (ends := (each.low, each.high)) != (None, None)}
    shared: dict[str, Any] = {"minimize": step.minimize or None}
    if weights != {0: 1} or step.shift:
        shared["objective"] = {"weights": weights, "shift": step.shift or Fraction(0)}
    if bounds:
        shared["constraints"] = {"bounds": bounds}
    fields = {
        "type": logged.type,
        "kappa": step.kappa,
        "beta": step.beta,
        "best": logged.best,
        "xi": logged.xi,
        "samples": logged.samples and dict(logged.samples),
        "sampled": logged.sampled and {name: value for name, value in logged.sampled if value is not None},
    }
    score = score_of(fields | shared | logged.parameters)
    others = (Rule(score_of(dict(each) | shared | {"name": None}), each.name) for each in logged.alternatives)
    return Rule(score, logged.name, logged.log_scores, tuple(others))


def snapshot_to_dict(snapshot: Snapshot, same_candidates: bool = False) -> dict[str, Any]:
    """Doubles are written with the fewest digits that give them back, and other numbers as ratios."""
    first, *further = snapshot.surrogates
    of_rule, roles = ({}, {}) if snapshot.rule is None else _rule_keys(snapshot.rule)
    outputs = [
        _keys(
            schema.LoggedOutput,
            each,
            candidates=None
            if each.space is None and each.candidates.same_as(first.candidates)
            else each.candidates,
            **_surrogate_keys(each),
            **roles.get(position, {}),
        )
        for position, each in enumerate(further, 1)
    ]
    line = _keys(
        schema.LoggedStep,
        snapshot,
        format=FORMAT,
        numbers=Reading.BINARY64.value,
        candidates=schema.SAME if same_candidates else first.candidates,
        outputs=outputs,
        linear_constraints=[_condition_keys(each, first) for each in snapshot.restrictions.conditions],
        excluded=snapshot.restrictions.excluded,
        likelihood=snapshot.likelihood and _keys(schema.LoggedLikelihood, snapshot.likelihood),
        library=_keys(schema.LoggedLibrary, snapshot.library),
        **_surrogate_keys(first),
        **of_rule,
    )
    document: dict[str, Any] = _written(line)
    return document


def _keys(part: type[Part], source: object, /, **others: Any) -> dict[str, Any]:
    """The part's keys that are not at their defaults, from `others` or else from the fields of `source`."""
    keys = {}
    for name, field in part.model_fields.items():
        value = others[name] if name in others else getattr(source, name, None)
        is_default = not value if isinstance(value, tuple | list | dict) else value in (None, field.default)
        if not is_default:
            keys[field.alias or name] = value
    return keys


def _surrogate_keys(model: Surrogate) -> dict[str, Any]:
    free = [
        _keys(schema.LoggedHyperparameter, each, prior=each.prior if any(each.prior) else None)
        for each in (model.fit.hyperparameters if model.fit else ())
    ]
    fit = model.fit and _keys(schema.LoggedFit, model.fit, hyperparameters=free)
    space, names = (
        axes and [_keys(schema.LoggedAxis, axis) for axis in axes] for axes in (model.space, model.names)
    )
    kernel = _with_numbers(model.kernel.to_dict())
    arrays = {name: ExactArray.of(values) for name, values in model.predictions.arrays().items()}
    return {
        "model": _keys(schema.LoggedModel, model, kernel=kernel, space=space, names=names, fit=fit),
        "predictions": _keys(schema.LoggedPredictions, model.predictions, **arrays),
    }


def _condition_keys(condition: Condition, model: Surrogate) -> dict[str, Any]:
    terms = [condition.terms.get(position, Fraction(0)) for position in range(len(model.space or ()))]
    return {"terms": terms, "equals" if condition.is_equality else "at_most": condition.bound}


def _rule_keys(rule: Rule) -> tuple[dict[str, Any], dict[int, dict[str, Any]]]:
    """The keys of the line, and by position those of each further output that the score weighs or bounds."""
    if not (fields := rule.score.fields())["type"]:
        raise InputError(f"the {rule.score.title} cannot be logged, because its class has no type of its own")
    objective = fields.pop("objective", {"weights": {0: 1}})
    roles = {position: {"weight": weight} for position, weight in objective["weights"].items()}
    for position, (low, high) in fields.pop("constraints", {"bounds": {}})["bounds"].items():
        roles[position] = roles.get(position, {}) | {"low": low, "high": high}
    weight = objective["weights"].get(0, Fraction(0))
    keys = {name: fields.pop(name, None) for name in ("kappa", "beta", "minimize")}
    keys |= {"weight": None if weight == 1 else weight, "shift": objective.get("shift") or None}
    own = {name: fields.pop(name, None) for name in ("type", "best", "xi", "sampled")}
    others = [_keys(schema.LoggedAlternative, each, **each.score.fields()) for each in rule.alternatives]
    acquisition = _keys(schema.LoggedAcquisition, rule, **own, parameters=fields, alternatives=others)
    return {"acquisition": acquisition, **keys}, roles


def _with_numbers(value: Any, key: str = "") -> Any:
    """A kernel's data with numbers in place of their exact spellings, which are long for doubles."""
    if isinstance(value, dict):
        return {name: _with_numbers(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_with_numbers, value))
    return exact(value) if isinstance(value, str) and key != "type" else value


def _written(value: Any) -> Any:
    """As JSON."""
    if isinstance(value, dict):
        return {name: _written(item) for name, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_written, value))
    if not isinstance(value, ExactArray):
        return value if value is None or isinstance(value, int | str) else _number(exact(value))
    if not value.are_doubles:
        return value.mapped(_number).tolist()
    doubles = value.nearest
    if (is_finite := np.isfinite(doubles)).all():
        return doubles.tolist()
    return np.where(is_finite, doubles.astype(object), doubles.astype(str)).tolist()


def _number(value: Number) -> float | str:
    is_double = not isinstance(value, float) and nearest_float(value) == value
    return float(value) if is_double else stored_text(value, Reading.BINARY64)
