"""From the tasks' posteriors and one minimiser to EP's factors, and from its sites to the scores."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from certified_gp.exact.arrays import Indices, Mask
from certified_gp.pesc import ep, equations
from certified_gp.pesc.ep import Factors, Sites
from certified_gp.pesc.equations import Number
from certified_gp.pesc.formulas import CORRECTED, Formulas, Signs, Update
from certified_gp.pesc.numerics import Numerics


class TaskPosterior(Protocol):
    """One task's GP given all its own data, at every candidate, in floats or in balls."""

    mean: Number
    variance: Number
    noise: Number

    @property
    def certain(self) -> Mask:
        """Where the variance is 0."""

    def covariance(self, rows: Sequence[int], columns: Indices | slice) -> Number: ...

    def signs(self, at: Indices, mean: Number, variance: Number) -> Signs:
        """The signs of the values at `at`, which have these moments before or after EP."""

    def difference_signs(self, star: int, at: Indices, mean: Number, variance: Number) -> Signs:
        """Likewise for the values minus the one at `star`."""

    def resolved(self, variance: Number) -> Number:
        """Every candidate's conditioned variance, as far as this arithmetic resolves it."""


def factors_at(tasks: Sequence[TaskPosterior], points: Sequence[int], ops: Numerics) -> Factors:
    """The Gaussians that EP starts from. The last of `points` is x*."""
    at = np.array(points)
    objective = tasks[0]
    block = objective.covariance(points, at)
    block = block - block[-1]
    means = [objective.mean[at] - objective.mean[at[-1]], *(task.mean[at] for task in tasks[1:])]
    blocks = [block - block[:, -1:], *(task.covariance(points, at) for task in tasks[1:])]
    found = [objective.difference_signs(points[-1], at, means[0], blocks[0].diagonal())]
    found += [task.signs(at, means[k], blocks[k].diagonal()) for k, task in enumerate(tasks) if k]
    signs = ep.factor_signs(np.stack(found))
    # A variable without a site affects no other, so its moments need not be carried.
    live = signs == 0
    covariance = np.where(live[:, :, None] & live[:, None, :], np.stack(blocks), ops.zero)
    return Factors(np.where(live, np.stack(means), ops.zero), covariance, signs)


def conditioned_variances(
    tasks: Sequence[TaskPosterior],
    points: Sequence[int],
    factors: Factors,
    sites: Sites,
    settled: Sequence[int],
    ops: Numerics,
    formulas: Formulas = CORRECTED,
) -> list[Number]:
    """Each task's latent variance at every candidate, given that x* is the minimiser.

    q is propagated to the candidates, and then each one's own optimality factor is matched, except at
    the `settled` candidates: x*, and the inputs whose factor is already in q.
    """
    star, objective = points[-1], tasks[0]
    propagated = []
    for k, task in enumerate(tasks):
        # Sites that are exactly 0 do nothing. One is kept all the same, so that no matrix is empty.
        used = np.flatnonzero(~(ops.is_zero(sites.a[k]) & ops.is_zero(sites.b[k]))).tolist() or [-1]
        block = factors.covariance[k][np.ix_(used, used)]
        absorbed = equations.absorb(factors.mean[k, used], block, sites.a[k, used], sites.b[k, used], ops)
        columns = task.covariance([points[position] for position in used], np.s_[:])
        with_star = None if k else task.covariance([star], np.s_[:])[0]
        update = Update(points, columns if k else columns - with_star, *absorbed, with_star)
        propagated.append(formulas.propagate(task, update, ops))

    means, variances, (with_star, *_) = map(list, zip(*propagated, strict=True))
    latent = variances[0]
    means[0] = means[0] - means[0][star]
    variances[0] = equations.difference_variance(latent, latent[star], with_star)
    everywhere = np.arange(len(latent))
    signs = np.stack(
        [
            objective.difference_signs(star, everywhere, means[0], variances[0]),
            *(task.signs(everywhere, means[k], variances[k]) for k, task in enumerate(tasks) if k),
        ]
    )
    signs[:, settled] = 1
    signs = ep.optimality_signs(signs)

    mean, variance = ep.neutral(np.stack(means), np.stack(variances), signs, ops)
    alpha = equations.standardised(mean, variance, ops)
    _, d2 = formulas.candidate_derivatives(alpha, variance, signs, ops)
    return [
        equations.tilted_variance(latent, latent - with_star, d2[0]),
        *(formulas.candidate_constraint_variance(v, v, d2[k]) for k, v in enumerate(variances) if k),
    ]


def entropy_drops(
    tasks: Sequence[TaskPosterior],
    conditioned: Sequence[Number],
    ops: Numerics,
    formulas: Formulas = CORRECTED,
) -> Number:
    """The scores [task, candidate] for one minimiser. Observing a value that is certain scores 0."""
    drops = np.full((len(tasks), len(conditioned[0])), ops.zero)
    for row, task, latent in zip(drops, tasks, conditioned, strict=True):
        uncertain = ~task.certain
        before = formulas.predictive_variance(task)[uncertain]
        after = equations.predictive_variance(task.resolved(latent)[uncertain], task.noise)
        row[uncertain] = formulas.entropy_drop(before, after, ops)
    return drops
