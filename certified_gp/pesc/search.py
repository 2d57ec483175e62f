"""The whole PESC search, in floats: what it observes next, and when it has nothing left to learn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.pesc.approx_doubt import best_query, doubt_about
from certified_gp.pesc.approx_scores import FloatModels
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import CORRECTED, Formulas
from certified_gp.pesc.problem import PescProblem, require_problem
from certified_gp.pesc.results import RunOutcome, RunStep, about
from certified_gp.pesc.sampling import Minimizers, given_minimizers
from certified_gp.pesc.tasks import TaskModel, admitted
from certified_gp.records import Stop
from certified_gp.search.oracles import call_oracle
from certified_gp.status import Reason

IDENTIFIED = 1e-9
"""A candidate is identified as a minimiser when the probability that it is none is at most this."""
_NEGLIGIBLE_SCORE = 1e-9  # in nats. EP leaves out sites of about this size, so lower scores rank nothing.


def run(
    problem: PescProblem, on_step: Callable[[RunStep], None] | None = None, formulas: Formulas = CORRECTED
) -> RunOutcome:
    """See `certified_gp.pesc.run`."""
    require_problem(problem)
    trace: list[RunStep] = []
    step = recommendation = None
    try:
        models = FloatModels(problem, admitted(problem), problem.steps, formulas)
        recommendation = models.recommend()
        for each in models.sets if problem.steps else ():
            models.bases(each)  # Input past a limit is refused before any oracle is called.
        given = given_minimizers(problem)
        while len(trace) < problem.steps:
            picked, given = _pick(models, given), ()
            if picked is None:
                continue
            if isinstance(picked, int):
                recommendation = models.recommend()  # The pick may have looked up some values.
                raise Failure(PescReason.MINIMIZER_IDENTIFIED, _summary(trace, problem.steps, picked))
            step = picked
            for position in step.tasks:
                y = _ask_oracle(models.sets[0].tasks[position], step.index)
                step = replace(step, y=(*step.y, y))
                models.observe(position, step.index, y)
            # The observation is in the trace before anything else can fail.
            trace.append(step)
            step = None
            recommendation = models.recommend()
            trace[-1] = replace(trace[-1], recommendation=recommendation)
            if on_step is not None:
                on_step(trace[-1])
        ending = Failure(PescReason.STEPS_TAKEN, _summary(trace, problem.steps))
    except Failure as failure:
        ending = failure
    return RunOutcome(
        **vars(ending),
        **about(problem),
        confidence=problem.confidence,
        decoupled=problem.decoupled,
        trace=tuple(trace),
        unobserved=step,
        recommendation=recommendation,
    )


def _ask_oracle(task: TaskModel, index: int) -> Fraction:
    if task.problem.oracle is None:
        message = f"{task.name} has no oracle to observe candidate {index}."
        raise Failure(
            Reason.ORACLE_UNAVAILABLE, f"{message} Give it one, or add the value to its initial data."
        )
    y = call_oracle(task.problem, index, len(task.data) - len(task.problem.initial))
    if isinstance(y, Stop):
        raise Failure.of(y, task.name)
    return y


def _pick(models: FloatModels, given: Sequence[Minimizers]) -> RunStep | int | None:
    """The first highest score among values that are not certain. Without one, what is most in doubt.

    A bare index is that of a candidate which is identified as a minimiser. None says that a value was
    looked up instead, so that there is no pick yet.
    """
    problem, samples = models.problem, list(map(models.posteriors, models.sets))
    # [task, candidate]. Where some sample already knows a value, observing it is no use.
    useful: Mask = ~np.any([[task.certain for task in tasks] for tasks in samples], axis=0)
    # A given minimiser serves for scores alone.
    scores, found = np.zeros(useful.shape), tuple(given if useful.any() else ())

    def step_at(task: int, index: int, rule: str) -> RunStep:
        tasks = sorted({task, *([] if problem.decoupled else np.flatnonzero(useful[:, index]).tolist())})
        x = tuple(problem.candidates.texts(index))
        return RunStep(index, x, tuple(tasks), float(scores[tasks, index].sum()), found, rule=rule)

    nothing_left = Failure(Reason.NO_ELIGIBLE_CANDIDATE, "No value that is still unknown can be observed.")
    try:
        found = found or models.sample()
    except Failure as failure:
        if failure.reason is not PescReason.NO_FEASIBLE_CANDIDATE:
            raise
        nothing_left = failure  # Unless doubles took a constraint within rounding of 0 for a broken one.
    if found and useful.any():
        scores, found = models.scores(found, leave_out=True)
        for rule, allowed in (("opening", useful & _opening(models)), ("score", useful)):
            best = step_at(*_highest(scores, allowed, problem.decoupled), rule)
            if allowed.any() and best.score > _NEGLIGIBLE_SCORE:
                return best

    leader = found[0].indices[0] if found else None
    doubt, tasks = max(
        ((doubt_about(leader, each), each) for each in samples), key=lambda d: d[0].probability
    )
    if doubt.probability <= IDENTIFIED:
        if leader is None:
            raise nothing_left
        # With noise in every task, a run takes all of its steps, since each still sharpens the estimates.
        if any(task.noise == 0 for each in models.sets for task in each.tasks):
            return leader
    if (query := best_query(doubt, tasks)) is None:
        raise nothing_left
    return None if _looked_up(models, *query) else step_at(*query, "doubt")


def _opening(models: FloatModels) -> Mask:
    """[task, candidate]: the objective's new inputs, while a decoupled run has too few of them.

    PESC compares x* only with the observed inputs of the objective. Without some, its scores hardly show
    that x* is low, and a run would observe nothing but the constraints.
    """
    problem, tasks = models.problem, models.sets[0]
    allowed = np.zeros((len(problem.names), len(problem.candidates)), dtype=bool)
    if problem.decoupled and problem.constraints and len(tasks.observed_inputs()) < problem.opening:
        allowed[0] = True
        allowed[0, tasks.all_copies(tasks.observed_inputs())] = False
    return allowed


def _highest(scores: Floats, allowed: Mask, decoupled: bool) -> tuple[int, int]:
    """A task and a candidate."""
    if decoupled:
        index, task = divmod(int(np.argmax(np.where(allowed, scores, -np.inf).T)), len(scores))
        return task, index
    index = int(np.argmax(np.where(allowed.any(axis=0), (scores * allowed).sum(axis=0), -np.inf)))
    return int(np.argmax(allowed[:, index])), index


def _looked_up(models: FloatModels, position: int, index: int) -> bool:
    """Record the value wherever a model fixes it exactly. Observing it would make that model's C singular."""
    recorded = False
    for each in models.sets:
        task, posterior = each.tasks[position], models.posteriors(each)[position]
        unclear = posterior.certain[index] and not posterior.known[index]
        if unclear and (value := task.exact_value(index)) is not None:
            task.known[index], recorded = value, True
            posterior.fix(index, value)
    return recorded


def _summary(trace: Sequence[RunStep], steps: int, identified: int | None = None) -> str:
    found = [each for step in trace for each in step.minimizers]
    if identified is None:
        message = f"The search took its {steps} step{'s' * (steps != 1)}."
    else:
        message = (
            f"The search stopped after {len(trace)} of its {steps} steps, since candidate {identified} is "
            "identified as a minimiser. Under the model, the probability that it breaks a constraint, or "
            f"that a feasible candidate is lower, is at most {IDENTIFIED:g}, as computed in floating point."
        )
    if left_out := sum(each.left_out_draws for each in found):
        sampled = sum(len(each.indices) for each in found)
        message += f" EP failed for {left_out:,} of {sampled:,} minimisers, which the scores leave out."
    return message
