"""The four selectors. Each gives a step with a proved δ, or the reason why there is none."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.exact.arrays import Floats, Mask
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import brief, exact_text, nearest_float, shorten, whole_number
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import state
from certified_gp.outcomes.records import Observation, State, Step, Stop
from certified_gp.outcomes.status import Reason
from certified_gp.picking.selection import Selection
from certified_gp.problem.problem import Problem
from certified_gp.problem.selectors import Approximate, Custom, Exact, Replay


class SelectorView:
    """What a Python selector sees. The arrays are approximate; its pick gets a proved δ all the same."""

    def __init__(self, posterior: Posterior, acquisition: Acquisition, trace: Sequence[Observation]) -> None:
        self._posterior, self._acquisition = posterior, acquisition
        self.t, self.trace = posterior.t, tuple(trace)
        self.coefficient = nearest_float(acquisition.coefficient_bounds().midpoint)

    @cached_property
    def state(self) -> State:
        return state(self._posterior)[0]

    @property
    def mean(self) -> Floats:
        return self.state.mean.midpoints()

    @property
    def variance(self) -> Floats:
        return self.state.variance.midpoints()

    @property
    def scores(self) -> Floats:
        """The acquisition, and −∞ for a candidate that may not be picked."""
        scores = self._acquisition.sign * self.mean + self.coefficient * np.sqrt(self.variance)
        eligible = self._acquisition.eligible
        return scores if eligible is None else np.where(eligible, scores, -np.inf)


def acquisition_for(problem: Problem, trace: Sequence[Observation]) -> Acquisition:
    size = len(problem.candidates)
    eligible: Mask | None = None
    if problem.selectable is not None or problem.no_repeats:
        eligible = np.arange(size) < (problem.selectable or size)
        if problem.no_repeats:
            sites = problem.candidates.sites
            eligible &= ~np.isin(sites, sites[[index for index, _ in trace]])
    return Acquisition(problem.coefficients.beta(len(trace), size), -1 if problem.minimize else 1, eligible)


def select(problem: Problem, posterior: Posterior, trace: Sequence[Observation]) -> Step | Stop:
    acquisition = acquisition_for(problem, trace)
    if acquisition.eligible is not None and not acquisition.eligible.any():
        message = (
            "Every candidate has been observed, and no_repeats is set. Lower the horizon or allow repeats."
        )
        return Stop(Reason.NO_ELIGIBLE_CANDIDATE, message)
    selection, selector = Selection(posterior, acquisition), problem.selector
    match selector:
        case Exact():
            return _exact(selection)
        case Approximate():
            pick = selection.first_within(selector.tolerance)
            if pick is None:
                return _open_tie(selection, selection.maximiser().indices)
            return _within(selection.shortfall(pick)[0], selector.tolerance)
        case Replay():
            number = posterior.t - len(problem.initial)
            if number >= len(selector.indices):
                message = (
                    f"The replay has no pick for history length {posterior.t}. Add one, or lower the horizon."
                )
                return Stop(Reason.NO_USABLE_PICK, message)
            return _judged(selection, selector.indices[number], selector.tolerance)
        case Custom():
            try:
                proposed = selector.function(SelectorView(posterior, acquisition, trace))
            except Exception as error:
                message = f"The selector raised {shorten(error)}. The exception is kept as result.error."
                return Stop(Reason.NO_USABLE_PICK, message, error=error)
            return _judged(selection, proposed, selector.tolerance)


def _exact(selection: Selection) -> Step | Stop:
    leaders, rung = selection.maximiser()
    if len(leaders) > 1:
        return _open_tie(selection, leaders)
    return Step(selection.posterior.t, leaders[0], Fraction(0), rung=rung)


def _open_tie(selection: Selection, leaders: list[int]) -> Stop:
    step, posterior = selection.shortfall(leaders[0])[0], selection.posterior
    named = ", ".join(map(str, leaders[:8])) + (", ..." if len(leaders) > 8 else "")
    return Stop(
        Reason.COMPARISON_UNDECIDED,
        f"Candidates {named} could be neither ordered nor proved to tie within "
        f"{posterior.solver.budget(posterior.history):,} bits. Candidate {step.index} is within "
        f"δ = {exact_text(step.delta)} of the best. Use the approximate selector with a positive "
        "tolerance, or "
        "raise limits.max_precision.",
        refused=step,
        contenders=tuple(leaders),
    )


def _judged(selection: Selection, proposed: object, tolerance: Fraction | None) -> Step | Stop:
    eligible = selection.acquisition.eligible
    try:
        pick = whole_number(proposed)
    except InputError:
        pick = -1
    if not 0 <= pick < selection.prior.size or (eligible is not None and not eligible[pick]):
        return Stop(
            Reason.NO_USABLE_PICK,
            f"The pick {shorten(proposed)} is not the index of a candidate that may be picked. "
            f"Indices run from 0 to {selection.prior.size - 1}.",
        )
    within = True if tolerance is None else selection.is_within(pick, tolerance)
    step, tight = selection.shortfall(pick)
    if tolerance is not None and within is False:
        return Stop(
            Reason.TOLERANCE_EXCEEDED,
            f"Candidate {pick} falls short of the best score by about {brief(step.delta, 4)}, more than the "
            f"tolerance of {brief(tolerance)}. Pick a better candidate, or raise the tolerance.",
            refused=step if step.delta_floor > tolerance else _barely_past(selection, step, tolerance),
        )
    if not within or not tight:
        return Stop(
            Reason.COMPARISON_UNDECIDED,
            f"Candidate {pick} is within δ = {exact_text(step.delta)} of the best, but its "
            "shortfall could not "
            "be pinned down within the precision budget. Raise limits.max_precision or the tolerance.",
            refused=step,
        )
    return _within(step, tolerance)


def _within(step: Step, tolerance: Fraction | None) -> Step:
    """A step that is proved within the tolerance, whose δ may have been rounded up past it."""
    return step if tolerance is None else replace(step, delta=min(step.delta, tolerance))


def _barely_past(selection: Selection, step: Step, tolerance: Fraction) -> Step:
    return replace(step, delta_floor=tolerance, rival=selection.rival_beyond(step.index, tolerance))
