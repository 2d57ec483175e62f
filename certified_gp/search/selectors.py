"""The four selectors. Each gives a step with a proved δ, or the reason why there is none."""

from collections.abc import Sequence
from contextlib import suppress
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
from certified_gp.search.problem.events import Ledger
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Custom, Replay, Selector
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


def selection_for(
    problem: Problem,
    posterior: Posterior,
    trace: Sequence[Observation],
    barred: Sequence[int] = (),
    rule: Acquisition | None = None,
) -> Selection:
    """The contest for the pick that follows `trace`, by the problem's acquisition or else by `rule`."""
    rule = rule or problem.acquisition
    if rule.uses_coefficients:
        rule = problem.coefficients.rule(len(trace), len(problem.candidates), problem.minimize)
    else:
        rule = rule.replace(minimize=problem.minimize).given((y for _, y in trace), problem.mean)
    return Selection(posterior, rule, eligible_for(problem, trace, barred))


def may_stop(problem: Problem, trace: Sequence[Observation]) -> bool:
    """Whether `stop_below` is in force. A model that the user gave is trusted from the start.

    A fit takes its scale from the values so far, and expects little while they are few or mostly on a floor,
    such as a yield of 0. So only those that are better than the worst count. It needs three for each fitted
    value: a length scale for each column, the mean and two variances.
    """
    if not problem.refit:
        return True
    worst = (max if problem.minimize else min)((y for _, y in trace), default=None)
    return sum(y != worst for _, y in trace) >= 3 * (problem.candidates.columns.shape[1] + 3)


def select(
    problem: Problem, posterior: Posterior, ledger: Ledger, history: Sequence[Observation]
) -> Step | Stop:
    """The next pick with its δ and the best score, or why there is none. `history` includes stand-ins."""
    selection = selection_for(problem, posterior, history, ledger.barred)
    if selection.eligible is not None and not selection.eligible.any():
        used_up = (
            "Every candidate that may be picked has been observed, and no_repeats is set. Lower the horizon "
            "or allow repeats."
        )
        given_up = "Every candidate that could still be picked has been given up."
        return Stop(Reason.NO_ELIGIBLE_CANDIDATE, given_up if ledger.barred else used_up)
    threshold, tolerance = problem.stop_below, problem.selector.tolerance
    if threshold is not None and not may_stop(problem, ledger.trace):
        threshold = None
    best, is_above, _ = selection.best(threshold)
    if threshold is not None and not is_above:
        return _at_threshold(selection, threshold, best, is_above is None, ledger.t)
    if isinstance(pick := _proposed(problem.selector, selection, history, len(ledger.turns)), Stop):
        return pick
    found = judge(Question.carried(selection, pick, tolerance, in_scores=True))
    delta, floor = finite(found.shortfall.high), finite(found.shortfall.low)
    # The posterior may hold failures too, which use up none of the horizon, so its own t will not do.
    step = Step(ledger.t, found.pick, delta, floor, found.rival, found.rung, best)
    is_good = tolerance is None or found.is_good
    if is_good and not found.contenders and (pick is None or found.is_sharp):
        return step
    missed = is_good is False and not found.contenders
    reason = Reason.TOLERANCE_EXCEEDED if missed else Reason.COMPARISON_UNDECIDED
    message = words.of_refusal(found, tolerance, posterior.budget)
    return Stop(reason, message, refused=step, contenders=found.contenders)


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
    selector: Selector, selection: Selection, history: Sequence[Observation], number: int
) -> int | Stop | None:
    """Pick `number`, counted from 0, of a selector that names its picks. None leaves it to the judge."""
    if isinstance(selector, Replay):
        if number >= len(selector.indices):
            message = (
                f"The replay has no pick for history length {len(history)}. Add one, or lower the horizon."
            )
            return Stop(Reason.NO_USABLE_PICK, message)
        proposed = selector.indices[number]
    elif isinstance(selector, Custom):
        try:
            proposed = selector.function(SelectorView(selection, history))
        except Exception as error:
            message = f"The selector raised {shorten(error)}. The exception is kept as result.error."
            return Stop(Reason.NO_USABLE_PICK, message, error=error)
    else:
        return None
    with suppress(InputError):
        if selection.is_eligible(pick := whole_number(proposed)):
            return pick
    return Stop(
        Reason.NO_USABLE_PICK,
        f"The pick {shorten(proposed)} is not the index of a candidate that may be picked. "
        f"Indices run from 0 to {selection.posterior.size - 1}.",
    )
