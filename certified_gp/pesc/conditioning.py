"""From the tasks' posteriors and one minimiser to EP's factors, and from its sites to the scores."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from certified_gp.numbers.exact.arrays import Indices, Mask
from certified_gp.pesc import ep, equations
from certified_gp.pesc.ep import Factors, Sites
from certified_gp.pesc.equations import Number
from certified_gp.pesc.formulas import CORRECTED, Formulas, Signs, Update
from certified_gp.pesc.numerics import ArrayArithmetic, Numerics


class TaskPosterior(Protocol):
    """One task's GP given all its own data, at the candidates to be scored, in any arithmetic."""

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


def factors_at(tasks: Sequence[TaskPosterior], points: Sequence[int], ops: ArrayArithmetic) -> Factors:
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


class Absorbed(NamedTuple):
    """One task's sites at the positions `used` among the points, as `equations.absorb` sums them up."""

    used: list[int]
    pull: Number
    reduction: Number


def absorb_sites(factors: Factors, sites: Sites, ops: Numerics) -> list[Absorbed]:
    found = []
    for mean, covariance, a, b in zip(factors.mean, factors.covariance, *sites, strict=True):
        # Sites that are exactly 0 do nothing. One is kept all the same, so that no matrix is empty.
        used = np.flatnonzero(~(ops.is_zero(a) & ops.is_zero(b))).tolist() or [-1]
        block = covariance[used][:, used]
        found.append(Absorbed(used, *equations.absorb(mean[used], block, a[used], b[used], ops)))
    return found


def _conditioned_variances(
    tasks: Sequence[TaskPosterior],
    points: Sequence[int],
    absorbed: Sequence[Absorbed],
    settled: Sequence[int],
    ops: ArrayArithmetic,
    formulas: Formulas,
) -> list[Number]:
    """Each task's latent variance at every candidate, given that x* is the minimiser.

    q is propagated to the candidates, and then each one's own optimality factor is matched, except at
    the `settled` candidates: x*, and the inputs whose factor is already in q.
    """
    star, objective = points[-1], tasks[0]
    propagated = []
    for k, (task, (used, pull, reduction)) in enumerate(zip(tasks, absorbed, strict=True)):
        columns = task.covariance([points[position] for position in used], np.s_[:])
        with_star = None if k else task.covariance([star], np.s_[:])[0]
        update = Update(points, columns if k else columns - with_star, pull, reduction, with_star)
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
    points: Sequence[int],
    absorbed: Sequence[Absorbed],
    settled: Sequence[int],
    ops: ArrayArithmetic,
    formulas: Formulas = CORRECTED,
) -> Number:
    """The scores [task, candidate] for one minimiser. Observing a value that is certain scores 0."""
    drops = []
    conditioned = _conditioned_variances(tasks, points, absorbed, settled, ops, formulas)
    for task, latent in zip(tasks, conditioned, strict=True):
        before = formulas.predictive_variance(task)
        after = equations.predictive_variance(task.resolved(latent), task.noise)
        drops.append(np.where(task.certain, ops.zero, formulas.entropy_drop(before, after, ops)))
    return np.stack(drops)
