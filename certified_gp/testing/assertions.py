"""Assertions about the means and variances of one posterior, and about one pick."""

from collections.abc import Iterable
from fractions import Fraction
from typing import Any

from certified_gp.judging.question import Question
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import nonnegative, shorten, whole_number
from certified_gp.search.problem.coefficients import Coefficients
from certified_gp.search.problem.problem import Problem
from certified_gp.testing.answers import shaped
from certified_gp.testing.case import Case
from certified_gp.testing.failures import Folder, claim_record, refuted_first, saved, with_record
from certified_gp.testing.judging import judge_existence, judge_moments
from certified_gp.testing.picks import judge_pick
from certified_gp.testing.truth import Truth

_TOLERANCE = Fraction(1, 10**9)
# The defaults for picks are those of audits: on the logarithm of a score that has one, and else relative.
_RELATIVE_TOLERANCES = {"float64": _TOLERANCE, "float32": Fraction(1, 10**4)}
_LOG_TOLERANCES = {"float64": Fraction(1, 10**6), "float32": Fraction(1, 10**3)}


def assert_posterior(
    model: Case | Problem,
    mean: Any = None,
    variance: Any = None,
    *,
    observations: Iterable[Any] | None = None,
    tolerance: Any = None,
    pointwise: bool = False,
    save_to: Folder = None,
) -> None:
    """Prove that `mean` and the latent `variance`, one value a candidate, are within `tolerance`.

    A mean's error is relative to the largest magnitude among the observations and the prior and posterior
    means. A variance's is relative to the candidate's prior variance or, if `pointwise`, to its true value.
    The default tolerance is 10⁻⁹, and for a float32 case the case's own. `observations` replace a problem's
    initial data.
    """
    __tracebackhide__ = True
    problem = _problem_of(model, observations)
    problem = problem.conditioned_on(problem.initial)
    if tolerance is None:
        tolerance = model.tolerance if isinstance(model, Case) and model.dtype == "float32" else _TOLERANCE
    allowed = nonnegative("tolerance", tolerance)
    if mean is None and variance is None:
        raise InputError("give a mean, a variance or both; there is nothing to assert")
    truth = Truth(problem)
    given = {"mean": mean, "variance": variance}
    arrays = {name: _values(name, values, model) for name, values in given.items() if values is not None}
    judged = (
        judge_moments(truth, name, arrays[name], allowed, pointwise and name == "variance") for name in arrays
    )
    for error in refuted_first([judge_existence(truth)] if truth.stop else judged):
        raise saved(with_record(error, claim_record(problem, error), save_to))


def assert_pick(
    model: Case | Problem,
    pick: Any,
    *,
    observations: Iterable[Any] | None = None,
    tolerance: Any = None,
    least_index: bool = False,
    save_to: Folder = None,
) -> None:
    """Prove that candidate `pick` scores within `tolerance` of the best.

    For UCB the tolerance is in the units of y. Its default is 10⁻⁹ (in float32, 10⁻⁴) of the larger of the
    scores' range and the largest prior standard deviation. For EI and PI it is on log(best score / pick's
    score), and its default is 10⁻⁶ (in float32, 10⁻³). With 0 the pick must be a maximiser, and with
    `least_index` the first one.
    """
    __tracebackhide__ = True
    problem = _one_step(_problem_of(model, observations))
    with located("pick"):
        index = whole_number(pick)
    allowed = Fraction(0) if tolerance is None else nonnegative("tolerance", tolerance)
    if least_index and allowed:
        raise InputError("least_index asks for an exact maximiser, so it takes no tolerance")
    truth = Truth(problem)
    if not (error := judge_existence(truth)):
        if tolerance is None and not least_index and truth.selection.is_eligible(index):
            dtype = model.dtype if isinstance(model, Case) else "float64"
            in_logarithms = problem.acquisition.is_nonnegative
            allowed = (
                _LOG_TOLERANCES[dtype] if in_logarithms else _RELATIVE_TOLERANCES[dtype] * truth.score_scale
            )
        error = judge_pick(truth, index, Question.carried(truth.selection, index, allowed), bool(least_index))
    if error:
        raise saved(with_record(error, claim_record(problem, error), save_to))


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
    if not problem.uses_coefficients:
        return problem.replace(horizon=t + 1, coefficients=None)
    if isinstance(given.values, tuple) and t >= len(given.values):
        raise InputError(f"the problem has no coefficient for history length {t}")
    return problem.replace(horizon=t + 1, coefficients=Coefficients(given.kind, given.given_at(t)))


def _values(name: str, given: Any, model: Case | Problem) -> ExactArray:
    """A problem may also be given values for the candidates that cannot be picked."""
    with located(name):
        array, size = ExactArray.of(given), len(model.candidates)
    if isinstance(model, Problem) and array.nearest.size != size:
        size = model.selectable or size
    return shaped(name, array, (size,))
