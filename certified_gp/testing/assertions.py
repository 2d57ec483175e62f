"""Assertions about a posterior, a pick and a whole back end, and the replay of their failures."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Number, brief, exact, exact_text, finite, shorten, whole_number
from certified_gp.formats.documents import load_document
from certified_gp.formats.problem_file import problem_from_dict, require_format
from certified_gp.problem.coefficients import Coefficients
from certified_gp.problem.problem import Problem
from certified_gp.testing import suite
from certified_gp.testing.case import Case
from certified_gp.testing.conditioning import Grade, tolerance_for
from certified_gp.testing.failures import FORMAT, claim_record, failure, saved_failure
from certified_gp.testing.judging import (
    Finding,
    MomentClaim,
    PickClaim,
    judge_existence,
    judge_moments,
    judge_pick,
)
from certified_gp.testing.truth import Truth

BackEnd = Callable[[Case], Any]
_TOLERANCE = Fraction(1, 10**9)


def assert_posterior(
    model: Case | Problem,
    mean: Any = None,
    variance: Any = None,
    *,
    observations: Iterable[Any] | None = None,
    tolerance: Any = _TOLERANCE,
    pointwise: bool = False,
    save_to: str | Path | None = None,
) -> None:
    """Prove that `mean` and the latent `variance`, one value a candidate, are within `tolerance`.

    A mean's error is relative to the largest magnitude among the observations and the prior and posterior
    means. A variance's is relative to the candidate's prior variance or, if `pointwise`, to its true value.
    `observations` replace a problem's initial data.
    """
    __tracebackhide__ = True
    problem = _problem_of(model, observations)
    problem = problem.conditioned_on(problem.initial)
    allowed = _tolerance(tolerance)
    if mean is None and variance is None:
        raise InputError("give a mean, a variance or both; there is nothing to assert")
    size = len(problem.candidates)
    sizes = (problem.selectable or size, *([size] if isinstance(model, Problem) else []))
    means = [] if mean is None else _values("mean", mean, sizes)
    variances = [] if variance is None else _values("variance", variance, sizes)
    truth = Truth(problem)
    finding = judge_existence(truth) or judge_moments(
        truth, _moment_claims(truth, means, variances, allowed, pointwise)
    )
    if finding:
        raise saved_failure(finding, claim_record(problem, finding), save_to)


def assert_pick(
    model: Case | Problem,
    pick: Any,
    *,
    observations: Iterable[Any] | None = None,
    tolerance: Any = None,
    least_index: bool = False,
    save_to: str | Path | None = None,
) -> None:
    """Prove that candidate `pick` scores within `tolerance` of the best, in the units of y.

    The default is 10⁻⁹ of the larger of the scores' range and the largest prior standard deviation. With 0
    the pick must be a maximiser, and with `least_index` the first one.
    """
    __tracebackhide__ = True
    problem = _one_step(_problem_of(model, observations))
    with located("pick"):
        index = whole_number(pick)
    allowed = Fraction(0) if tolerance is None else _tolerance(tolerance)
    if least_index and allowed:
        raise InputError("least_index asks for an exact maximiser, so it takes no tolerance")
    truth = Truth(problem)
    if tolerance is None and not least_index and truth.exists and truth.is_eligible(index):
        allowed = _TOLERANCE * truth.score_scale
    if finding := judge_existence(truth) or judge_pick(truth, PickClaim(index, allowed, bool(least_index))):
        raise saved_failure(finding, claim_record(problem, finding), save_to)


def assert_backend(
    backend: BackEnd,
    cases: Case | Iterable[Case] | None = None,
    *,
    kernels: str | Iterable[str] | None = None,
    tolerance: Any = None,
    save_to: str | Path | None = None,
) -> dict[str, int]:
    """Prove a back end right on `cases`, and return how many of each grade it passed.

    `backend(case)` returns (mean, variance) or (mean, variance, pick). Without `cases` it gets the bundled
    ones with these `kernels`, up to the grade `hard`. Without `tolerance`, each case's conditioning sets it.
    """
    __tracebackhide__ = True
    if not callable(backend):
        raise InputError(f"{shorten(backend)} is not a function from a Case to (mean, variance)")
    allowed = None if tolerance is None else _tolerance(tolerance)
    passed: Counter[Grade] = Counter()
    for case in _chosen_cases(cases, kernels):
        own = tolerance_for(case.condition) if allowed is None else allowed
        answer, cause = _call(backend, case)
        if finding := _judge_answer(case, answer, own):
            record = {"kind": "backend", "case": case.to_dict(), "tolerance": exact_text(own)}
            raise saved_failure(finding, {**record, "answer": answer.to_dict()}, save_to) from cause
        passed[case.grade] += 1
    return {grade.value: passed[grade] for grade in Grade if passed[grade]}


def replay(path: str | Path, backend: BackEnd | None = None) -> None:
    """Judge a saved failure afresh. With `backend`, its answer to the saved case replaces the saved one."""
    __tracebackhide__ = True
    document, cause, numbering = load_document(path), None, None
    with _reading(path):
        require_format(document, FORMAT)
        whole_case = document["kind"] == "backend"
        if whole_case:
            case, tolerance = Case(**document["case"]), _tolerance(document["tolerance"])
            answer = _Answer.read(document["answer"], len(case.candidates))
        elif backend is not None:
            raise InputError("only a failure of assert_backend holds a case to run a back end on")
        else:
            problem = problem_from_dict(document["problem"])
            claim, numbering = _read_claim(document, problem)
    if whole_case:
        answer, cause = (answer, None) if backend is None else _call(backend, case)
        finding = _judge_answer(case, answer, tolerance)
    else:
        truth = Truth(problem)
        finding = judge_existence(truth)
        if finding is None and isinstance(claim, MomentClaim):
            finding = judge_moments(truth, [claim], numbering)
        elif finding is None and isinstance(claim, PickClaim):
            finding = judge_pick(truth, claim, numbering)
    if finding:
        error = failure(finding, Path(path))
        if numbering is not None and error.candidate is not None:
            error.candidate = numbering[error.candidate]
        raise error from cause


class _Answer(NamedTuple):
    """What a back end returned or, in `fault`, what it did instead."""

    mean: list[Number]
    variance: list[Number]
    pick: int | None = None
    fault: str = ""

    @classmethod
    def of(cls, returned: Any, size: int) -> "_Answer":
        if not isinstance(returned, tuple | list) or len(returned) not in (2, 3):
            raise InputError(f"{shorten(returned)} is not (mean, variance) or (mean, variance, pick)")
        with located("pick"):
            pick = whole_number(returned[2]) if len(returned) == 3 else None
        return cls(_values("mean", returned[0], (size,)), _values("variance", returned[1], (size,)), pick)

    @classmethod
    def read(cls, fields: dict[str, Any], size: int) -> "_Answer":
        if "fault" in fields:
            return cls([], [], None, str(fields["fault"]) or "The back end failed.")
        return cls.of([fields[name] for name in ("mean", "variance", "pick") if name in fields], size)

    def to_dict(self) -> dict[str, Any]:
        if self.fault:
            return {"fault": self.fault}
        moments = {name: ExactArray.of(getattr(self, name)).to_json() for name in ("mean", "variance")}
        return moments if self.pick is None else {**moments, "pick": self.pick}


def _call(backend: BackEnd, case: Case) -> tuple[_Answer, Exception | None]:
    try:
        returned = backend(case.replace())  # a copy, since a back end may work in place
    except Exception as error:
        return _Answer([], [], None, f"The back end raised {type(error).__name__}: {error}"), error
    try:
        return _Answer.of(returned, len(case.candidates)), None
    except InputError as error:
        return _Answer([], [], None, f"The back end's answer cannot be read: {error}"), None


def _judge_answer(case: Case, answer: _Answer, tolerance: Fraction) -> Finding | None:
    truth = Truth(case.problem)
    finding = judge_existence(truth) or (Finding(answer.fault) if answer.fault else None)
    finding = finding or judge_moments(truth, _moment_claims(truth, answer.mean, answer.variance, tolerance))
    if finding is None and answer.pick is not None:
        finding = judge_pick(truth, PickClaim(answer.pick, truth.pick_tolerance(tolerance)))
    if finding is None:
        return None
    facts = f"t = {len(case.y)}, M = {len(case.candidates)}, condition number {case.condition:.2g}"
    heading = f"Case {case.name}" if case.name else "Case"
    return replace(
        finding,
        message=f"{finding.message}\n{heading}: {facts} ({case.grade}), tolerance {brief(tolerance)}.",
    )


def _chosen_cases(cases: Case | Iterable[Case] | None, kernels: str | Iterable[str] | None) -> list[Case]:
    if cases is None:
        return suite.cases(kernels, (Grade.EASY, Grade.MODERATE, Grade.HARD))
    if kernels is not None:
        raise InputError("kernels chooses among the bundled cases; give it or cases, not both")
    chosen = list(cases) if isinstance(cases, Iterable) else [cases]
    if not chosen or not all(isinstance(case, Case) for case in chosen):
        raise InputError("cases: give one or more of certified_gp.testing.Case")
    return chosen


def _problem_of(model: Case | Problem, observations: Iterable[Any] | None) -> Problem:
    if isinstance(model, Problem):
        return model if observations is None else model.replace(initial=observations)
    if not isinstance(model, Case):
        raise InputError(f"{shorten(model)} is not a Case or a Problem; for a fitted model, use audit")
    if observations is not None:
        raise InputError("a Case holds its observations in x and y; give observations with a Problem only")
    return model.problem


def _one_step(problem: Problem) -> Problem:
    """The step after the initial data, whatever the horizon."""
    t, given = len(problem.initial), problem.coefficients
    if isinstance(given.values, tuple) and t >= len(given.values):
        raise InputError(f"the problem has no coefficient for history length {t}")
    return problem.replace(horizon=t + 1, coefficients=Coefficients(given.kind, given.given_at(t)))


def _tolerance(given: Any, name: str = "tolerance") -> Fraction:
    with located(name):
        value = finite(exact(given))
        if value < 0:
            raise InputError("it must not be negative")
    return value


def _values(name: str, given: Any, sizes: tuple[int, ...]) -> list[Number]:
    with located(name):
        array = ExactArray.of(given)
        count = array.nearest.size
        if count not in sizes or count != max(array.shape, default=1):
            raise InputError(f"its shape is {array.shape}; give one value for each of {sizes[0]} candidates")
    return [array.at(*position) for position in np.ndindex(array.shape)]


def _moment_claims(
    truth: Truth, means: list[Number], variances: list[Number], tolerance: Fraction, pointwise: bool = False
) -> list[MomentClaim]:
    prior, mean_error = truth.posterior.prior, tolerance * truth.mean_scale
    claims = [MomentClaim("mean", index, value, mean_error) for index, value in enumerate(means)]
    for index, value in enumerate(variances):
        if pointwise:
            claims.append(MomentClaim("variance", index, value, Fraction(0), tolerance))
        else:
            claims.append(MomentClaim("variance", index, value, tolerance * prior.total_variance(index)))
    return claims


@contextmanager
def _reading(path: str | Path) -> Iterator[None]:
    with located(str(path)):
        try:
            yield
        except KeyError as error:
            raise InputError(f"the key {error} is missing") from None
        except TypeError as error:
            raise InputError(f"it is not laid out as a saved failure: {error}") from None


def _read_claim(
    document: dict[str, Any], problem: Problem
) -> tuple[MomentClaim | PickClaim | None, list[int] | None]:
    fields, size = document["claim"], len(problem.candidates)
    numbering = None if document["numbering"] is None else list(map(whole_number, document["numbering"]))
    if fields is None:
        if Truth(problem).exists:
            raise InputError("claim: there is none, so there is nothing to judge")
        return None, None
    index = whole_number(fields["index"])
    is_moment = "quantity" in fields
    if numbering is not None and len(numbering) != size:
        raise InputError("numbering: give one index for each candidate")
    if (is_moment or numbering is not None) and not 0 <= index < size:
        raise InputError("claim.index: it is not the index of a candidate")
    if not is_moment:
        if problem.horizon != len(problem.initial) + 1:
            raise InputError("problem.horizon: a pick needs one step after the initial data")
        return PickClaim(index, _tolerance(fields["tolerance"]), bool(fields["least_index"])), numbering
    if fields["quantity"] not in ("mean", "variance"):
        raise InputError("claim.quantity: it must be mean or variance")
    allowed = (_tolerance(fields[name], f"claim.{name}") for name in ("absolute", "relative"))
    return MomentClaim(fields["quantity"], index, exact(fields["value"]), *allowed), numbering
