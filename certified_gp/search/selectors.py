"""The four selectors. Each gives a step with a proved δ, or the reason why there is none."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import state
from certified_gp.judging import words
from certified_gp.judging.judge import judge
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import (
    brief,
    counted,
    exact_text,
    finite,
    nearest_float,
    shorten,
    whole_number,
)
from certified_gp.records import BestScore, Observation, State, Step, Stop
from certified_gp.search.eligibility import eligible_for
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Approximate, Custom, Exact, Replay
from certified_gp.status import Reason


class SelectorView:
    """What a Python selector sees. The arrays are approximate; its pick gets a proved δ all the same."""

    def __init__(self, selection: Selection, trace: Sequence[Observation]) -> None:
        self._selection, self.acquisition = selection, selection.acquisition
        self.t, self.trace = selection.posterior.t, tuple(trace)

    @property
    def coefficient(self) -> float | None:
        """The b of UCB, and None for another acquisition."""
        rule = self.acquisition
        return nearest_float(rule.coefficient_bounds().midpoint) if rule.uses_coefficients else None

    @cached_property
    def state(self) -> State:
        return state(self._selection.posterior)[0]

    @property
    def mean(self) -> Floats:
        return self.state.mean.midpoints()

    @property
    def variance(self) -> Floats:
        return self.state.variance.midpoints()

    @property
    def scores(self) -> Floats:
        """The scores, and −∞ for a candidate that may not be picked. For EI and PI they are logarithms."""
        scores = self.acquisition.approx_scores(self.mean, np.sqrt(self.variance))
        eligible = self._selection.eligible
        return scores if eligible is None else np.where(eligible, scores, -np.inf)


def acquisition_for(problem: Problem, trace: Sequence[Observation]) -> Acquisition:
    """The rule for the pick that follows `trace`, with all its parameters filled in."""
    if problem.uses_coefficients:
        return problem.coefficients.rule(len(trace), len(problem.candidates), problem.minimize)
    return problem.acquisition.replace(minimize=problem.minimize).given((y for _, y in trace), problem.mean)


def selection_for(
    problem: Problem, posterior: Posterior, trace: Sequence[Observation], barred: Sequence[int] = ()
) -> Selection:
    return Selection(posterior, acquisition_for(problem, trace), eligible_for(problem, trace, barred))


def select(
    problem: Problem, posterior: Posterior, trace: Sequence[Observation], number: int, barred: Sequence[int]
) -> Step | Stop:
    """Pick `number`, counted from 0, with its δ and the best score, or the reason why there is none."""
    selection = selection_for(problem, posterior, trace, barred)
    if selection.eligible is not None and not selection.eligible.any():
        message = (
            "Every candidate that may be picked has been observed, and no_repeats is set. Lower the horizon "
            "or allow repeats."
        )
        given_up = "Every candidate that could still be picked has been given up."
        return Stop(Reason.NO_ELIGIBLE_CANDIDATE, given_up if barred else message)
    best, is_above, _ = selection.best(problem.stop_below)
    if problem.stop_below is not None and not is_above:
        return _at_threshold(selection, problem.stop_below, best, is_above is None, len(trace))
    return _proposed(problem, selection, trace, number, best)


def _at_threshold(selection: Selection, threshold: Fraction, best: BestScore, is_open: bool, t: int) -> Stop:
    title, among = selection.acquisition.title, "" if selection.eligible is None else " that may be picked"
    if is_open:
        return Stop(
            Reason.COMPARISON_UNDECIDED,
            f"The best {title} could not be compared with stop_below = {brief(threshold)} within "
            f"{selection.posterior.budget:,} bits. Change it a little, or raise limits.max_precision.",
        )
    return Stop(
        Reason.SCORE_BELOW_THRESHOLD,
        f"The search stopped after {counted(t, 'observation')}, because the {title} "
        f"of every candidate{among} is at most stop_below = {exact_text(threshold)}.",
        best=best,
    )


def _proposed(
    problem: Problem, selection: Selection, trace: Sequence[Observation], number: int, best: BestScore
) -> Step | Stop:
    selector, posterior = problem.selector, selection.posterior
    match selector:
        case Exact():
            return _judged(selection, best, None, None)
        case Approximate():
            return _judged(selection, best, None, selector.tolerance)
        case Replay():
            if number >= len(selector.indices):
                message = (
                    f"The replay has no pick for history length {posterior.t}. Add one, or lower the horizon."
                )
                return Stop(Reason.NO_USABLE_PICK, message)
            return _given(selection, best, selector.indices[number], selector.tolerance)
        case Custom():
            try:
                proposed = selector.function(SelectorView(selection, trace))
            except Exception as error:
                message = f"The selector raised {shorten(error)}. The exception is kept as result.error."
                return Stop(Reason.NO_USABLE_PICK, message, error=error)
            return _given(selection, best, proposed, selector.tolerance)


def _given(
    selection: Selection, best: BestScore, proposed: object, tolerance: Fraction | None
) -> Step | Stop:
    try:
        pick = whole_number(proposed)
    except InputError:
        pick = -1
    if not selection.is_eligible(pick):
        return Stop(
            Reason.NO_USABLE_PICK,
            f"The pick {shorten(proposed)} is not the index of a candidate that may be picked. "
            f"Indices run from 0 to {selection.posterior.size - 1}.",
        )
    return _judged(selection, best, pick, tolerance)


def _judged(
    selection: Selection, best: BestScore, pick: int | None, tolerance: Fraction | None
) -> Step | Stop:
    found, posterior = (
        judge(Question.carried(selection, pick, tolerance, in_scores=True)),
        selection.posterior,
    )
    delta, floor = finite(found.shortfall.high), finite(found.shortfall.low)
    step = Step(posterior.t, found.pick, delta, floor, found.rival, found.rung, best)
    is_good = tolerance is None or found.is_good
    if is_good and not found.contenders and (pick is None or found.is_sharp):
        return step
    missed = is_good is False and not found.contenders
    reason = Reason.TOLERANCE_EXCEEDED if missed else Reason.COMPARISON_UNDECIDED
    message = words.of_refusal(found, tolerance, posterior.budget)
    return Stop(reason, message, refused=step, contenders=found.contenders)
