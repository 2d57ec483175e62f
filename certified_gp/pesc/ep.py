"""Damped parallel expectation propagation for one sampled minimiser x*.

The represented points are the objective's distinct observed inputs other than x*, each with an
optimality factor, and then x* with the feasibility factor. Arrays are indexed [task, point]. Task
0 holds the differences f(x_n) - f(x*) and task k the values of constraint k, so every site is a
scalar and every threshold is 0. The Gaussians are posteriors that hold all of a task's own data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.pesc import equations
from certified_gp.pesc.equations import Arithmetic, Number, doubles
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import CORRECTED, Formulas, Signs, optimality_derivatives

SMALLEST_STEP = 2.0**-20
_DAMPINGS = (None, 1 / 2, 1 / 8)  # None adapts the step to the last two moves.

Sites: TypeAlias = Any
"""An array of natural parameters, indexed [a or b, task, point]."""


@dataclass(frozen=True)
class Gaussians:
    """The variables that the factors depend on: means [task, point] and covariances [task, point, point]."""

    mean: Number
    covariance: Number
    signs: Signs

    @property
    def variance(self) -> Number:
        return np.diagonal(self.covariance, axis1=-2, axis2=-1)

    @property
    def live(self) -> Mask:
        """Where there is a site. All other natural parameters are exactly 0."""
        live: Mask = self.signs == 0
        return live

    def converted(self, convert: Callable[[Number], Number]) -> "Gaussians":
        return Gaussians(convert(self.mean), convert(self.covariance), self.signs)

    def times(self, sites: Sites, ops: Arithmetic) -> "Gaussians":
        """The approximation q."""
        mean, covariance = self.mean, self.covariance
        pull, reduction = equations.absorb(mean, covariance, sites[0], sites[1], ops)
        drop = ops.matmul(covariance, ops.matmul(reduction, covariance))
        return Gaussians(equations.propagate_mean(mean, covariance, pull, ops), covariance - drop, self.signs)


def neutral(mean: Number, variance: Number, signs: Signs, ops: Arithmetic) -> tuple[Number, Number]:
    """The moments with N(0, 1) standing in for certain variables, whose results go unused."""
    uncertain = signs == 0
    return np.where(uncertain, mean, ops.zero), np.where(uncertain, variance, ops.one)


def refit(
    m: Number, v: Number, sites: Sites, signs: Signs, ops: Arithmetic, formulas: Formulas = CORRECTED
) -> Sites:
    """Every site refitted to its cavity, undamped. A fixed point of EP is one that this keeps.

    The arrays may have further axes between those of the task and the point.
    """
    m, v = neutral(m, v, signs, ops)
    (a, b), new = sites, np.full(sites.shape, ops.zero)

    at: Any = np.s_[..., :-1]
    mc, vc = formulas.optimality_cavity(m[at], v[at], a[at], b[at])
    alpha = formulas.alpha(mc, vc, m[at], v[at], ops)
    new[:, *at] = formulas.optimality_site(mc, vc, *optimality_derivatives(alpha, vc, signs[at], ops))

    at = (*np.nonzero(signs[..., -1] == 0), -1)
    mc, vc = formulas.feasibility_cavity(m[at], v[at], a[at], b[at])
    alpha = formulas.alpha(mc, vc, m[at], v[at], ops)
    beta = formulas.feasibility_slope(alpha, ops)
    new[:, *at] = formulas.feasibility_site(mc, vc, *equations.derivatives(alpha, beta, vc, ops))
    return np.where(signs == 0, new, ops.zero)


def approx_fixed_point(
    given: Gaussians, ops: Arithmetic, tolerance: float, max_sweeps: int, formulas: Formulas = CORRECTED
) -> Sites:
    """Sites that an undamped sweep moves by less than `tolerance`, with q and every cavity proper.

    The optimality factor is not log-concave, so one damping can fail where another converges. Each
    is tried in turn from zero sites, and the first failure is reported. Nothing here is rigorous.
    The step plays no part in the stopping rule, so a small one cannot pass for convergence.
    """
    live = given.live

    def iterate(fixed_step: float | None) -> Sites:
        sites, q = np.full((2, *live.shape), ops.zero), given
        step, last_move = 1.0, np.zeros(2 * live.sum())
        for sweep in range(1, max_sweeps + 1):
            # A factor with an improper cavity cannot be refitted. It waits, as the others may yet mend it.
            waiting = live & (doubles(1 - sites[0] * q.variance) <= 0)
            waiting[:, :-1] = waiting[:, :-1].any(axis=0)
            target = np.where(waiting, sites, refit(q.mean, q.variance, sites, q.signs, ops, formulas))
            move = doubles(in_units((target - sites)[:, live], q.mean[live], q.variance[live])).ravel()
            if not np.isfinite(move).all():
                raise Failure(PescReason.EP_NOT_FINITE, f"a site is not finite in sweep {sweep} of EP")
            if np.abs(move).max(initial=0) < tolerance:
                if waiting.any():
                    message = f"a cavity is still improper when the rest of EP settles, in sweep {sweep}"
                    raise Failure(PescReason.IMPROPER_CAVITY, message)
                return sites
            if fixed_step:
                step = fixed_step
            elif last_move.any():
                step = float(next_step(step, move @ last_move / (last_move @ last_move)))
            while not (
                proper := proper_q(given, trial := ops.point(formulas.damp(target, sites, step)), ops)
            ):
                step /= 2
                if step < SMALLEST_STEP:
                    message = f"no damping keeps the approximation proper in sweep {sweep} of EP"
                    raise Failure(PescReason.IMPROPER_APPROXIMATION, message)
            sites, q, last_move = trial, proper, move
        message = f"EP's sites still move by {np.abs(last_move).max():.1e} after sweep {max_sweeps}"
        raise Failure(PescReason.EP_NOT_CONVERGED, message)

    failures = []
    for damping in _DAMPINGS:
        try:
            return iterate(damping)
        except Failure as failure:
            failures.append(failure)
    raise failures[0]


def in_units(change: Sites, m: Number, v: Number) -> Number:
    """A change of sites as that of each marginal's precision and mean, in units of that marginal."""
    return np.array([change[0] * v, (change[1] - m * change[0]) * np.sqrt(v)])


def next_step(step: Number, left: Number) -> Number:
    """The step that would have cancelled the last move, were the map linear along it.

    `left` is the share of that move that is still to be made. A step changes by at most a half.
    """
    factor = np.maximum(1 / np.maximum(1 - left, 1 / 1.5), 0.5)
    return np.minimum(1.0, np.maximum(step * factor, 2 * SMALLEST_STEP))


def proper_q(given: Gaussians, sites: Sites, ops: Arithmetic) -> Gaussians | None:
    """q, if it looks proper."""
    try:
        q = given.times(sites, ops)
        # q is proper exactly if I + D W D is definite, for any D^2 >= -a (proofs/pesc.md, lemma 2).
        scale = np.sqrt(2 * np.maximum(-doubles(sites[0]), 0))
        scaled = scale[:, :, None] * doubles(q.covariance) * scale[:, None, :]
        np.linalg.cholesky(np.identity(scale.shape[1]) + scaled)
    except (np.linalg.LinAlgError, ZeroDivisionError):
        return None
    return q if (doubles(q.variance[q.live]) > 0).all() else None


def depths(given: Gaussians) -> Floats:
    """For each point, how many standard deviations its factor is from holding, before any site. For floats.

    A factor that very probably holds already has a large negative depth.
    """
    mean, variance = np.where(given.live, [given.mean, given.variance], 1)
    alpha = np.where(given.live, mean / np.sqrt(variance), np.copysign(np.inf, given.signs))
    optimality = np.vstack([-alpha[:1, :-1], alpha[1:, :-1]]).min(axis=0)
    return np.append(optimality, (-alpha[1:, -1]).max(initial=-np.inf))
