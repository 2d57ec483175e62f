"""From the tasks' posteriors and one minimiser to EP's Gaussians, and from its sites to the scores.

`points` are the represented points, as candidates. The last is x*. The posteriors are prepared for them.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certified_gp.numbers.exact.arrays import Indices
from certified_gp.pesc import ep, equations
from certified_gp.pesc.ep import Gaussians, Sites
from certified_gp.pesc.equations import Arithmetic, Number
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import CORRECTED, Formulas, Signs, Update
from certified_gp.pesc.posterior import TaskPosterior


def gaussians_at(tasks: Sequence[TaskPosterior], points: Sequence[int]) -> Gaussians:
    """The Gaussians that EP starts from."""
    at, zero = np.array(tasks[0].places(points)), tasks[0].ops.zero
    mean = np.array([task.mean[at] for task in tasks])
    covariance = np.array([task.covariance(points, at) for task in tasks])
    # The objective's variables are its differences from its value at x*.
    mean[0] = mean[0] - mean[0, -1]
    covariance[0] = covariance[0] - covariance[0, -1]
    covariance[0] = covariance[0] - covariance[0, :, -1:]
    signs = _signs(tasks, at, mean, np.diagonal(covariance, axis1=1, axis2=2), at[-1])
    if (signs[1:, -1] < 0).any():
        raise Failure(PescReason.IMPOSSIBLE_MINIMIZER, "a constraint is known to fail there")
    signs[:, :-1] = _optimality_signs(signs[:, :-1])
    # A variable without a site affects no other, so its moments need not be carried.
    live = signs == 0
    covariance = np.where(live[:, :, None] & live[:, None, :], covariance, zero)
    return Gaussians(np.where(live, mean, zero), covariance, signs)


def _signs(tasks: Sequence[TaskPosterior], at: Indices, mean: Number, variance: Number, star: int) -> Signs:
    return np.array(
        [task.signs(at, mean[k], variance[k], None if k else star) for k, task in enumerate(tasks)]
    )


def _optimality_signs(signs: Signs) -> Signs:
    """The signs with every variable of a factor that is surely 1 marked as certain."""
    surely_one = (signs[0] > 0) | (signs[1:] < 0).any(axis=0)
    if ((signs != 0).all(axis=0) & ~surely_one).any():
        raise Failure(PescReason.IMPOSSIBLE_MINIMIZER, "another candidate is known to be feasible and lower")
    return np.where(surely_one, np.int8(1), signs)


class Absorbed(NamedTuple):
    """One task's sites at the positions `used` among the points, as `equations.absorb` sums them up."""

    used: list[int]
    pull: Number
    reduction: Number


def absorb_sites(given: Gaussians, sites: Sites, ops: Arithmetic) -> list[Absorbed]:
    found = []
    for mean, covariance, a, b in zip(given.mean, given.covariance, *sites, strict=True):
        # Sites that are exactly 0 do nothing. One is kept all the same, so that no matrix is empty.
        used = np.flatnonzero(~((a == 0) & (b == 0))).tolist() or [-1]
        block = covariance[used][:, used]
        found.append(Absorbed(used, *equations.absorb(mean[used], block, a[used], b[used], ops)))
    return found


def entropy_drops(
    tasks: Sequence[TaskPosterior],
    points: Sequence[int],
    absorbed: Sequence[Absorbed],
    settled: Sequence[int],
    formulas: Formulas = CORRECTED,
) -> Number:
    """The scores [task, place] for one minimiser. Observing a value that is certain scores 0.

    q is propagated to the candidates, and then each one's own optimality factor is matched, except at
    the `settled` candidates: x*, and the inputs whose factor is already in q.
    """
    ops, places = tasks[0].ops, tasks[0].places(points)
    propagated, star = [], places[-1]
    for k, (task, (used, pull, reduction)) in enumerate(zip(tasks, absorbed, strict=True)):
        columns = task.covariance([points[position] for position in used])
        with_star = None if k else task.covariance(points[-1:])[0]
        update = Update(places, columns if k else columns - with_star, pull, reduction, with_star)
        propagated.append(formulas.propagate(task, update))

    means, variances, (with_star, *_) = map(list, zip(*propagated, strict=True))
    latent = variances[0]
    means[0] = means[0] - means[0][star]
    variances[0] = equations.difference_variance(latent, latent[star], with_star)
    signs = _signs(tasks, np.arange(len(latent)), means, variances, star)
    signs[:, tasks[0].places(settled)] = 1
    signs = _optimality_signs(signs)

    mean, variance = ep.neutral(np.stack(means), np.stack(variances), signs, ops)
    _, d2 = formulas.candidate_derivatives(equations.standardised(mean, variance, ops), variance, signs, ops)
    conditioned = [
        equations.tilted_variance(latent, latent - with_star, d2[0]),
        *(formulas.candidate_constraint_variance(v, v, d2[k]) for k, v in enumerate(variances) if k),
    ]

    drops = []
    for task, each in zip(tasks, conditioned, strict=True):
        before = formulas.predictive_variance(task)
        after = equations.predictive_variance(task.resolved(each), task.noise)
        drops.append(np.where(task.certain, ops.zero, formulas.entropy_drop(before, after, ops)))
    return np.stack(drops)
