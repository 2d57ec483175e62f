"""Which form of a step an implementation follows: the correct one, one or more misprints, or neither."""

import inspect
import itertools
import math
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from enum import StrEnum
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np

from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, UndecidedError, located
from certified_gp.numbers.exact.scalars import Number, exact, exact_text, finite, nearest_float
from certified_gp.pesc.caveats import catalogue
from certified_gp.pesc.caveats.inputs import exact_inputs, read_inputs, require, require_known, spelled
from certified_gp.pesc.caveats.quadrature import narrow_enclosure
from certified_gp.pesc.caveats.step import PescStep, Values
from certified_gp.pesc.caveats.verdicts import json_enclosure

TOLERANCE = Fraction(1, 10**6)
_UNDERFLOW = Fraction(sys.float_info.min)
_OTHERS = 0.375  # the probability that the other constraints hold, in the probes that have some


class Match(StrEnum):
    """True when correct, false for a misprint or neither, and with no truth value when undecided."""

    CORRECT = "correct"
    MISPRINT = "misprint"
    NEITHER = "neither"
    UNDECIDED = "undecided"

    def __bool__(self) -> bool:
        if self is Match.UNDECIDED:
            raise UndecidedError("the match is undecided, so it is neither true nor false")
        return self is Match.CORRECT

    @property
    def exit_code(self) -> int:
        return 7 if self is Match.UNDECIDED else 0 if self else 1


@dataclass(frozen=True)
class Sample:
    """An implementation's results at one set of inputs, beside the true ones."""

    inputs: Mapping[str, Any]
    results: Mapping[str, Number]
    correct: Mapping[str, Enclosure | None]


@dataclass(frozen=True)
class Diagnosis:
    """A match is agreement to a tolerance at the samples, and no proof about other inputs."""

    step: str
    verdict: Match
    misprints: tuple[str, ...]
    """For `misprint`, the ids that explain the results."""
    not_excluded: tuple[str, ...]
    """For `correct`, the misprints that happen to give the same results at these inputs."""
    message: str
    tolerance: Fraction
    samples: tuple[Sample, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "verdict": self.verdict.value,
            "misprints": list(self.misprints),
            "not_excluded": list(self.not_excluded),
            "message": self.message,
            "tolerance": exact_text(self.tolerance),
            "samples": [
                {
                    "inputs": spelled(sample.inputs),
                    "results": {name: exact_text(value) for name, value in sample.results.items()},
                    "correct": {name: json_enclosure(value) for name, value in sample.correct.items()},
                }
                for sample in self.samples
            ],
        }


class _Trial(NamedTuple):
    sample: Sample
    values: Values
    raised: bool
    """The implementation divided by zero, so its results are NaN."""


class _Variant(NamedTuple):
    """Some misprints together. Those with the same formulas, which no results tell apart, have one name."""

    names: tuple[str, ...]
    printed: Values


def true_values(step: str, /, **inputs: Any) -> dict[str, Enclosure | None]:
    """Every quantity of a step at these inputs, from its definition."""
    chosen = catalogue.step(step)
    return _truths(chosen, read_inputs(chosen, inputs), chosen.results)


def check_values(
    step: str, inputs: Mapping[str, Any], results: Mapping[str, Any], *, tolerance: Any = TOLERANCE
) -> Diagnosis:
    """Judge the numbers that an implementation gave at these inputs. The tolerance is relative.

    A match means agreement at those inputs to a relative `tolerance`, by default 10⁻⁶ (absolute where the
    value is 0, and waived where both values underflow a double). It proves nothing about other inputs.
    Misprints that would give the same results are listed in `not_excluded` and in the message.
    """
    allowed = _read_tolerance(tolerance)

    def judge(reading: PescStep) -> Diagnosis:
        return _diagnose(reading, [_trial(reading, inputs, results)], allowed)

    return _in_either_reading(catalogue.step(step), judge)


def check_step(
    step: str,
    function: Callable[..., Any],
    inputs: Iterable[Mapping[str, Any]] | Mapping[str, Any] | None = None,
    *,
    tolerance: Any = TOLERANCE,
) -> Diagnosis:
    """Call `function` at each set of inputs, by default the step's probes, and judge what it returns.

    It gets the inputs by name, as floats and NumPy arrays. It returns a mapping from the names of any of
    the step's quantities, or else the step's usual results in order. The tolerance is relative.
    A function with a parameter `others` is also probed with further constraints.

    With several constraints, a step also depends on `others`, the probability that all the other constraints
    hold. If your function has a parameter of that name, it is tried with one constraint and with several. If
    not, it is tried with one, and the message says so.

    For `damping`, `new` and `old` may be the values of the two sites at some point, or one of their natural
    parameters. Both readings are accepted, and the message says when it took the second.
    """
    chosen, allowed = catalogue.step(step), _read_tolerance(tolerance)
    asked = list(chosen.probes if inputs is None else [inputs] if isinstance(inputs, Mapping) else inputs)
    require(asked, "give at least one set of inputs")
    if inputs is None and "others" in chosen.inputs and "others" in _signature(function).parameters:
        asked = [{**probe, "others": others} for others in (1, _OTHERS) for probe in asked]

    def judge(reading: PescStep) -> Diagnosis:
        trials = [_called(reading, function, given) for given in asked]
        diagnosis = _diagnose(reading, trials, allowed)
        if reading is chosen or inputs is not None or diagnosis.verdict is not Match.CORRECT:
            return diagnosis
        trials += [_called(reading, function, given) for given in reading.probes]
        return _diagnose(reading, trials, allowed)

    return _in_either_reading(chosen, judge)


def _in_either_reading(step: PescStep, judge: Callable[[PescStep], Diagnosis]) -> Diagnosis:
    """The step's own diagnosis, unless only its other reading takes these inputs or explains the results."""
    if step.other_reading is None:
        return judge(step)
    own = None
    with suppress(InputError):
        own = judge(step)
    if own is not None and own.verdict is not Match.NEITHER:
        return own
    other = judge(step.other_reading)
    if own is not None and other.verdict is not Match.CORRECT:
        return own
    return replace(other, message=f"{other.message} {step.other_reading.definition}")


def _called(step: PescStep, function: Callable[..., Any], given: Mapping[str, Any]) -> _Trial:
    """The truth is taken at the very doubles that the function gets. It gets copies, which it may change."""
    doubles = {name: _doubles(value) for name, value in exact_inputs(step, given).items()}
    read_inputs(step, doubles)  # It is not called with inputs that the step refuses.
    try:
        _signature(function).bind(**doubles)
    except TypeError as error:
        raise InputError(f"the function must take {', '.join(doubles)} by name: {error}") from None
    try:
        results = _named(step, function(**deepcopy(doubles)))
    except ZeroDivisionError:
        results = None
    return _trial(step, doubles, results)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    try:
        return inspect.signature(function)
    except ValueError:  # Compiled functions often have none to inspect.
        return inspect.signature(lambda **anything: None)


def _doubles(value: Any) -> Any:
    return np.array([_doubles(each) for each in value]) if isinstance(value, list) else nearest_float(value)


def _read_tolerance(tolerance: Any) -> Fraction:
    with located("tolerance"):
        allowed = finite(exact(tolerance))
    require(0 <= allowed < 1, "the tolerance is relative, so it must be at least 0 and below 1")
    return allowed


def _named(step: PescStep, returned: Any) -> Mapping[str, Any]:
    if isinstance(returned, Mapping):
        return returned
    several = isinstance(returned, tuple | list) or np.ndim(returned) > 0
    items = list(returned) if several else [returned]
    if returned is None or len(items) != len(step.returns):
        names = ", ".join(step.returns)
        raise InputError(f"a {step.name} function must return {names}, or a dict that names its results")
    return dict(zip(step.returns, items, strict=True))


def _truths(step: PescStep, values: Values, quantities: Iterable[str]) -> dict[str, Enclosure | None]:
    return {name: narrow_enclosure(step.true_value(name, values)) for name in quantities}


def _trial(step: PescStep, given: Mapping[str, Any], results: Mapping[str, Any] | None) -> _Trial:
    """`results` is None where the implementation divided by zero."""
    values = read_inputs(step, given)
    read: dict[str, Number] = dict.fromkeys(step.returns, math.nan) if results is None else {}
    for name, value in (results or {}).items():
        require_known([name], step.results, f"a result of the {step.name} step")
        with located(name):
            read[name] = exact(value)
    require(read, f"give at least one result, from {', '.join(step.results)}")
    return _Trial(
        Sample(exact_inputs(step, given), read, _truths(step, values, read)), values, results is None
    )


def _close(result: Number, expected: Enclosure | None, tolerance: Fraction) -> bool | None:
    """Whether the result is within the tolerance of the expected value, or None if that is not proved."""
    if expected is None:
        return None
    if isinstance(result, float):
        return False
    if expected.magnitude == 0:
        return abs(result) <= tolerance
    if max(expected.magnitude, abs(result)) < _UNDERFLOW:
        return True  # No double has relative accuracy down here.
    farthest = max(result - expected.low, expected.high - result)
    if farthest <= tolerance * (expected.magnitude - expected.width):
        return True
    return False if farthest - expected.width > tolerance * expected.magnitude else None


def _all(answers: Iterable[bool | None]) -> bool | None:
    found = set(answers)
    return False if False in found else None if None in found else True


def _follows(step: PescStep, variant: _Variant, trial: _Trial, tolerance: Fraction) -> bool | None:
    value_of = step.evaluator(trial.values, variant.printed)
    answers: list[bool | None] = []
    for name, result in trial.sample.results.items():
        try:
            answers.append(_close(result, narrow_enclosure(value_of(name)), tolerance))
        except ZeroDivisionError:
            if trial.raised:
                return True
            answers.append(isinstance(result, float))
    return _all(answers)


def _variants(step: PescStep, needed: set[str]) -> Iterator[_Variant]:
    """Every combination of the misprints of these quantities, the simplest first."""
    ids: dict[Any, list[str]] = {}
    for each in catalogue.CAVEATS:
        if each.step is step and needed & each.printed.keys():
            ids.setdefault(frozenset(each.printed.items()), []).append(each.id)
    for count in range(1, len(ids) + 1):
        for chosen in itertools.combinations(ids, count):
            printed = dict(itertools.chain(*chosen))
            if len(printed) == sum(map(len, chosen)):  # No two of them print the same quantity.
                yield _Variant(tuple("/".join(ids[each]) for each in chosen), printed)


def _diagnose(step: PescStep, trials: Sequence[_Trial], tolerance: Fraction) -> Diagnosis:
    samples = tuple(trial.sample for trial in trials)
    correct = _all(
        _close(result, sample.correct[name], tolerance)
        for sample in samples
        for name, result in sample.results.items()
    )
    needed = step.needed_for(name for sample in samples for name in sample.results)
    answers = {
        variant.names: _all(_follows(step, variant, trial, tolerance) for trial in trials)
        for variant in _variants(step, needed)
    }
    matching = [names for names, answer in answers.items() if answer]
    misprints, not_excluded = [], []
    if correct:
        verdict, message = Match.CORRECT, "The results match the correct form."
        not_excluded = [names for names, answer in answers.items() if len(names) == 1 and answer is not False]
        if not_excluded:
            message += f" They do not exclude {_listed(not_excluded)}, which other inputs would."
        if "others" in needed and all(trial.values["others"] == 1 for trial in trials):
            message += " Only the case of one constraint was checked. The input `others` adds more."
    elif correct is None or (not matching and None in answers.values()):
        verdict, message = Match.UNDECIDED, "The values cannot be enclosed well enough to say."
    elif matching:
        misprints = [names for names in matching if len(names) == len(matching[0])]
        verdict, message = Match.MISPRINT, f"The results match the misprint {_listed(misprints)}."
    else:
        verdict, message = Match.NEITHER, "The results match neither the correct form nor a known misprint."
    return Diagnosis(step.name, verdict, _ids(misprints), _ids(not_excluded), message, tolerance, samples)


def _ids(variants: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(id for names in variants for name in names for id in name.split("/")))


def _listed(variants: Sequence[tuple[str, ...]]) -> str:
    return " or ".join(map(" together with ".join, variants))
