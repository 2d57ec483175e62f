"""How much doubt is left about one candidate being the minimiser, and which observation would remove most.

A run asks this once PESC's scores have vanished. The leader fails to be a minimiser only if it breaks a
constraint, or if some rival is feasible and lower. The tasks are independent, so each rival's probability is
a product, and the sum over all these events bounds the doubt. Every mean and variance is first moved against
the leader by its error, and no variance counts as 0 unless it is exactly 0.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.pesc.approx_arithmetic import log_cdf
from certified_gp.pesc.approx_posterior import RESOLUTION, FloatPosterior


class Doubt(NamedTuple):
    """Logarithms of probabilities. `events[task, candidate]` are the factors of each candidate's `share`.

    For a rival, they say that it is lower and that it meets each constraint. For the leader, they say that it
    breaks each constraint, and its share is their sum.
    """

    leader: int | None
    share: Floats
    events: Floats

    @property
    def probability(self) -> float:
        return float(np.exp(self.share).sum())


@np.errstate(all="ignore")
def doubt_about(leader: int | None, tasks: Sequence[FloatPosterior]) -> Doubt:
    """With no leader, the claim in doubt is that no candidate is feasible."""
    objective, *constraints = tasks
    events = np.zeros((len(tasks), len(objective.mean)))
    for row, task in zip(events[1:], constraints, strict=True):
        row[:] = _log_above_zero(task.mean + task.mean_error, _variance(task), or_equal=True)
    if leader is None:
        return Doubt(None, events.sum(axis=0), events)
    events[0] = _log_lower(objective, leader)
    share = events.sum(axis=0)
    for row, task in zip(events[1:], constraints, strict=True):
        row[leader] = _log_above_zero(task.mean_error - task.mean, _variance(task), or_equal=False)[leader]
    share[leader] = np.logaddexp.reduce(events[1:, leader], initial=-np.inf)
    return Doubt(leader, share, events)


def best_query(doubt: Doubt, tasks: Sequence[FloatPosterior]) -> tuple[int, int] | None:
    """The task and the candidate whose value, not yet known, bears most on the largest share of the doubt."""
    objective, leader = tasks[0], doubt.leader
    unknown = ~np.array([task.known for task in tasks])
    if leader is None:
        unknown[0] = False
    else:
        unknown[0] |= unknown[0, leader]
        unknown[0, leader] = False
    askable = np.flatnonzero(unknown.any(axis=0))
    if not len(askable):
        return None
    index = int(askable[np.argmax(doubt.share[askable])])
    open_tasks = np.flatnonzero(unknown[:, index])
    # A rival is most easily ruled out by its least likely event, and the leader by its likeliest.
    choose = np.argmax if index == leader else np.argmin
    task = int(open_tasks[choose(doubt.events[open_tasks, index])])
    if task == 0 and leader is not None:
        variance = _variance(objective)
        return 0, leader if variance[leader] > variance[index] else index
    return task, index


def _variance(task: FloatPosterior) -> Floats:
    least = task.variance_error + RESOLUTION * task.prior.variance
    return np.where(task.known, 0, np.maximum(task.variance, 0) + least)


def _log_lower(objective: FloatPosterior, leader: int) -> Floats:
    variance, prior = _variance(objective), objective.prior
    lead = objective.mean[leader] - objective.mean + objective.mean_error + objective.mean_error[leader]
    covariance = np.where(
        objective.known | objective.known[leader], 0, objective.covariance_rows([leader])[0]
    )
    # The errors enter twice: once for the two variances, and once for their covariance.
    errors = variance - np.maximum(objective.variance, 0)
    spread = np.maximum(variance + variance[leader] - 2 * covariance, 0) + errors + errors[leader]
    alike = prior.first_alike == prior.first_alike[leader]
    lead, spread = np.where(alike, prior.mean[leader] - prior.mean, lead), np.where(alike, 0, spread)
    return _log_above_zero(lead, spread, or_equal=False)


def _log_above_zero(mean: Floats, variance: Floats, or_equal: bool) -> Floats:
    surely = np.where(mean >= 0 if or_equal else mean > 0, np.inf, -np.inf)
    # Too large a variance would lower a probability that is above a half, so such a one counts as 1.
    alpha = np.where(mean > 0, np.inf, mean / np.sqrt(variance))
    return log_cdf(np.where(variance > 0, alpha, surely))
