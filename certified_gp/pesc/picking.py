"""What a run observes next, or that it has nothing left to learn."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.pesc.approx_doubt import best_question, doubt_about
from certified_gp.pesc.approx_scores import FloatModels
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.results import Evaluation
from certified_gp.pesc.sampling import Minimizers
from certified_gp.status import Reason

IDENTIFIED = 1e-9
"""A candidate is identified as a minimiser when the probability that it is none is at most this."""
_NEGLIGIBLE_SCORE = 1e-9  # in nats. EP leaves out sites of about this size, so lower scores rank nothing.


class Identified(NamedTuple):
    leader: int


class _Question(NamedTuple):
    task: int
    candidate: int


def pick(models: FloatModels, given: Sequence[Minimizers]) -> Evaluation | Identified:
    """The first highest score among values that are not certain. Without one, what is most in doubt."""
    while True:
        useful = ~models.certain()
        # A given minimiser serves for scores alone.
        scores, found = np.zeros(useful.shape), tuple(given if useful.any() else ())
        nothing_left = Failure(
            Reason.NO_ELIGIBLE_CANDIDATE, "No value that is still unknown can be observed."
        )
        try:
            found = found or models.sample()
        except Failure as failure:
            if failure.reason is not PescReason.NO_FEASIBLE_CANDIDATE:
                raise
            nothing_left = failure  # Unless doubles took a constraint within rounding of 0 for a broken one.
        if found and useful.any():
            scores, found = models.scores(found, leave_out=True)
            for rule, allowed in (("opening", useful & _opening(models)), ("score", useful)):
                best = _evaluation(models, _highest(models, scores, allowed), useful, scores, found, rule)
                if allowed.any() and best.score > _NEGLIGIBLE_SCORE:
                    return best
        question = _most_in_doubt(models, found[0].indices[0] if found else None)
        if question is None:
            raise nothing_left
        if isinstance(question, Identified):
            return question
        if not _looked_up(models, question):
            return _evaluation(models, question, useful, scores, found, "doubt")
        given = ()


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


def _highest(models: FloatModels, scores: Floats, useful: Mask) -> _Question:
    if models.problem.decoupled:
        index, task = divmod(int(np.argmax(np.where(useful, scores, -np.inf).T)), len(scores))
        return _Question(task, index)
    index = int(np.argmax(np.where(useful.any(axis=0), (scores * useful).sum(axis=0), -np.inf)))
    return _Question(int(np.argmax(useful[:, index])), index)


def _most_in_doubt(models: FloatModels, leader: int | None) -> _Question | Identified | None:
    """With noise in every task, a run takes all of its steps, since each still sharpens the estimates."""
    doubts = [(doubt_about(leader, tasks), tasks) for tasks in map(models.posteriors, models.sets)]
    doubt, tasks = max(doubts, key=lambda each: each[0].probability)
    if doubt.probability <= IDENTIFIED:
        if leader is None:
            return None
        if any(task.noise == 0 for each in models.sets for task in each.tasks):
            return Identified(leader)
    question = best_question(doubt, tasks)
    return None if question is None else _Question(*question)


def _looked_up(models: FloatModels, question: _Question) -> bool:
    """Record the value wherever a model fixes it exactly. Observing it would make that model's C singular."""
    recorded, (position, index) = False, question
    for each in models.sets:
        task, posterior = each.tasks[position], models.posteriors(each)[position]
        unclear = posterior.certain[index] and not posterior.known[index]
        if unclear and (value := task.exact_value(index)) is not None:
            task.known[index], recorded = value, True
            posterior.fix(index, value)
    return recorded


def _evaluation(
    models: FloatModels,
    question: _Question,
    useful: Mask,
    scores: Floats,
    found: tuple[Minimizers, ...],
    rule: str,
) -> Evaluation:
    task, index = question
    others = [] if models.problem.decoupled else np.flatnonzero(useful[:, index]).tolist()
    tasks = sorted({task, *others})
    x = tuple(models.problem.candidates.texts(index))
    return Evaluation(index, x, tuple(tasks), float(scores[tasks, index].sum()), found, rule=rule)
