"""Damped parallel expectation propagation for one sampled minimiser x*.

The represented points are the objective's distinct observed inputs other than x*, each with an
optimality factor, and then x* with the feasibility factor. Arrays are indexed [task, point]. Task
0 holds the differences f(x_n) - f(x*) and task k the values of constraint k, so every site is a
scalar and every threshold is 0. The Gaussians are posteriors that hold all of a task's own data.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from certified_gp.pesc import equations
from certified_gp.pesc.equations import Number
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import CORRECTED, Formulas, Signs, optimality_derivatives
from certified_gp.pesc.numerics import ArrayArithmetic, Numerics

SMALLEST_STEP = 2.0**-20
_DAMPINGS = (None, 1 / 2, 1 / 8)  # None adapts the step to the last two moves.


@dataclass(frozen=True)
class Factors:
    """The Gaussians before any factor: means [task, point] and covariances [task, point, point]."""

    mean: Number
    covariance: Number
    signs: Signs

    @property
    def live(self) -> NDArray[np.bool_]:
        """Where there is a site. All other natural parameters are exactly 0."""
        live: NDArray[np.bool_] = self.signs == 0
        return live


class Sites(NamedTuple):
    a: Number
    b: Number


class Approximation(NamedTuple):
    """q: its means [task, point] and covariances [task, point, point]."""

    mean: Number
    covariance: Number

    @property
    def variance(self) -> Number:
        return np.diagonal(self.covariance, axis1=1, axis2=2)


def optimality_signs(signs: Signs) -> Signs:
    """The signs with every variable of a factor that is surely 1 marked as certain."""
    surely_one = (signs[0] > 0) | (signs[1:] < 0).any(axis=0)
    if ((signs != 0).all(axis=0) & ~surely_one).any():
        raise Failure(PescReason.IMPOSSIBLE_MINIMIZER, "another candidate is known to be feasible and lower")
    return np.where(surely_one, np.int8(1), signs)


def factor_signs(signs: Signs) -> Signs:
    """As `optimality_signs`, for represented points of which the last is x*."""
    if (signs[1:, -1] < 0).any():
        raise Failure(PescReason.IMPOSSIBLE_MINIMIZER, "a constraint is known to fail there")
    return np.column_stack([optimality_signs(signs[:, :-1]), signs[:, -1]])


def neutral(mean: Number, variance: Number, signs: Signs, ops: ArrayArithmetic) -> tuple[Number, Number]:
    """The moments with N(0, 1) standing in for certain variables, whose results go unused."""
    uncertain = signs == 0
    return np.where(uncertain, mean, ops.zero), np.where(uncertain, variance, ops.one)


def approximate(factors: Factors, sites: Sites, ops: Numerics) -> Approximation:
    means, covariances = [], []
    for mean, covariance, a, b in zip(factors.mean, factors.covariance, *sites, strict=True):
        pull, reduction = equations.absorb(mean, covariance, a, b, ops)
        means.append(equations.propagate_mean(mean, covariance, pull, ops))
        covariances.append(covariance - ops.matmul(covariance, ops.matmul(reduction, covariance)))
    return Approximation(np.stack(means), np.stack(covariances))


def refit(
    m: Number, v: Number, sites: Sites, signs: Signs, ops: Numerics, formulas: Formulas = CORRECTED
) -> Sites:
    """Every site refitted to its cavity, undamped. A fixed point of EP is one that this keeps.

    The arrays may have further axes between those of the task and the point.
    """
    m, v = neutral(m, v, signs, ops)
    a, b = np.full(m.shape, ops.zero), np.full(m.shape, ops.zero)

    at = np.s_[..., :-1]
    mc, vc = formulas.optimality_cavity(m[at], v[at], sites.a[at], sites.b[at])
    alpha = formulas.alpha(mc, vc, m[at], v[at], ops)
    a[at], b[at] = formulas.optimality_site(mc, vc, *optimality_derivatives(alpha, vc, signs[at], ops))

    live: tuple[Number, ...] = (*np.nonzero(signs[..., -1] == 0), -1)
    mc, vc = formulas.feasibility_cavity(m[live], v[live], sites.a[live], sites.b[live])
    alpha = formulas.alpha(mc, vc, m[live], v[live], ops)
    beta = formulas.feasibility_slope(alpha, ops)
    a[live], b[live] = formulas.feasibility_site(mc, vc, *equations.derivatives(alpha, beta, vc, ops))
    return Sites(np.where(signs == 0, a, ops.zero), np.where(signs == 0, b, ops.zero))


def approximate_fixed_point(
    factors: Factors,
    ops: Numerics,
    tolerance: float,
    max_sweeps: int,
    formulas: Formulas = CORRECTED,
) -> Sites:
    """Sites that an undamped sweep moves by less than `tolerance`, with q and every cavity proper.

    The optimality factor is not log-concave, so one damping can fail where another converges. Each
    is tried in turn from zero sites, and the first failure is reported. Nothing here is rigorous.
    """
    failures = []
    for fixed_step in _DAMPINGS:
        try:
            return _iterate(factors, ops, tolerance, max_sweeps, formulas, fixed_step)
        except Failure as failure:
            failures.append(failure)
    raise failures[0]


def _iterate(
    factors: Factors,
    ops: Numerics,
    tolerance: float,
    max_sweeps: int,
    formulas: Formulas,
    fixed_step: float | None,
) -> Sites:
    """The step plays no part in the stopping rule, so a small one cannot pass for convergence."""
    live = factors.live
    sites = Sites(np.full(live.shape, ops.zero), np.full(live.shape, ops.zero))
    q = Approximation(factors.mean, factors.covariance)
    step, last_move = 1.0, np.zeros(2 * live.sum())
    for sweep in range(1, max_sweeps + 1):
        # A factor with an improper cavity cannot be refitted. It waits, as the others may yet mend it.
        waiting = live & (ops.floats(1 - sites.a * q.variance) <= 0)
        waiting[:, :-1] = waiting[:, :-1].any(axis=0)
        target = refit(q.mean, q.variance, sites, factors.signs, ops, formulas)
        target = Sites(np.where(waiting, sites.a, target.a), np.where(waiting, sites.b, target.b))
        move = _move(q, sites, target, live, ops)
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
        last_move = move
        while True:
            trial = Sites(
                ops.point(formulas.damp(target.a, sites.a, step)),
                ops.point(formulas.damp(target.b, sites.b, step)),
            )
            if (proper := proper_approximation(factors, trial, ops)) is not None:
                sites, q = trial, proper
                break
            step /= 2
            if step < SMALLEST_STEP:
                message = f"no damping keeps the approximation proper in sweep {sweep} of EP"
                raise Failure(PescReason.IMPROPER_APPROXIMATION, message)
    raise Failure(
        PescReason.EP_NOT_CONVERGED,
        f"EP's sites still move by {np.abs(last_move).max():.1e} after sweep {max_sweeps}",
    )


def _move(
    q: Approximation, old: Sites, new: Sites, live: NDArray[np.bool_], ops: Numerics
) -> NDArray[np.float64]:
    """The change of each marginal's precision and mean, in units of that marginal."""
    m, v = q.mean[live], q.variance[live]
    da, db = (new.a - old.a)[live], (new.b - old.b)[live]
    return ops.floats(np.concatenate([da * v, (db - m * da) * ops.sqrt(v)]))


def next_step(step: Number, left: Number) -> Number:
    """The step that would have cancelled the last move, were the map linear along it.

    `left` is the share of that move that is still to be made. A step changes by at most a half.
    """
    factor = np.maximum(1 / np.maximum(1 - left, 1 / 1.5), 0.5)
    return np.minimum(1.0, np.maximum(step * factor, 2 * SMALLEST_STEP))


def proper_approximation(factors: Factors, sites: Sites, ops: Numerics) -> Approximation | None:
    """q, if it looks proper."""
    live = factors.live
    try:
        q = approximate(factors, sites, ops)
        # q is proper exactly if I + D W D is definite, for any D^2 >= -a (proofs/pesc.md, lemma 2).
        scale = np.sqrt(2 * np.maximum(-ops.floats(sites.a), 0))
        scaled = scale[:, :, None] * ops.floats(q.covariance) * scale[:, None, :]
        np.linalg.cholesky(np.identity(live.shape[1]) + scaled)
    except (np.linalg.LinAlgError, ZeroDivisionError):
        return None
    return q if (ops.floats(q.variance[live]) > 0).all() else None


def depths(factors: Factors) -> NDArray[np.float64]:
    """For each point, how many standard deviations its factor is from holding, before any site. For floats.

    A factor that very probably holds already has a large negative depth.
    """
    variance = np.diagonal(factors.covariance, axis1=1, axis2=2)
    mean, variance = np.where(factors.live, [factors.mean, variance], 1)
    alpha = np.where(factors.live, mean / np.sqrt(variance), np.copysign(np.inf, factors.signs))
    optimality = np.vstack([-alpha[:1, :-1], alpha[1:, :-1]]).min(axis=0)
    return np.append(optimality, (-alpha[1:, -1]).max(initial=-np.inf))
