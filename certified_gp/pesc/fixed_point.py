"""A proof that a box of sites holds a fixed point of EP. The lemmas are in proofs/pesc.md.

The unknowns are the live a, then the live b. F is one undamped parallel sweep. The variables
are scaled to unit variance, which makes one radius suit all the unknowns.
"""

import numpy as np

from certified_gp.numbers.arithmetic.balls import arb, arb_mat
from certified_gp.numbers.exact.arrays import Mask
from certified_gp.pesc import ep
from certified_gp.pesc.approx_numerics import STARTING_FLOATS
from certified_gp.pesc.ball_numerics import BALLS
from certified_gp.pesc.dual import Dual
from certified_gp.pesc.ep import Approximation, Factors, Sites
from certified_gp.pesc.equations import Number
from certified_gp.pesc.failures import Failure, PescReason

_NEWTON_STEPS = 60
_START_TOLERANCE = 1e-8
_START_ACCURACY = 2.0**-45
_SHALLOW = 4  # Deeper in a tail, a sweep in doubles is too inexact for difference quotients.
_NUDGE = 2.0**-17


def prove_sites(factors: Factors, bits: int, max_sweeps: int) -> Sites:
    """A box of sites that holds a fixed point, found near where damped EP from zero sites comes to rest."""
    factors, first = _rescaled(factors, np.diagonal(factors.covariance, axis1=1, axis2=2))
    if not all(_accurate(each) for each in (*factors.mean.flat, *factors.covariance.flat)):
        raise Failure(PescReason.PROOF_FAILED, "the posterior at the observed inputs is too wide for EP")
    try:
        rough = _rounded(factors)
        start = Sites(
            *map(
                BALLS.point, ep.approximate_fixed_point(rough, STARTING_FLOATS, _START_TOLERANCE, max_sweeps)
            )
        )
    except Failure:
        # Far in a tail, a sweep cancels more digits than a double has. The same iteration, with more of them:
        midpoints = Factors(BALLS.point(factors.mean), BALLS.point(factors.covariance), factors.signs)
        start = ep.approximate_fixed_point(midpoints, BALLS, _START_TOLERANCE, max_sweeps)
    factors, second = _rescaled(factors, ep.approximate(factors, start, BALLS).variance)
    box = enclose_fixed_point(factors, Sites(start.a / (second * second), start.b / second), bits)
    scale = first * second
    return Sites(box.a * scale * scale, box.b * scale)


def _rounded(factors: Factors) -> Factors:
    return Factors(BALLS.floats(factors.mean), BALLS.floats(factors.covariance), factors.signs)


def _accurate(value: arb) -> bool:
    return bool(value.rad() < (1 + abs(value)) * _START_ACCURACY)


def _rescaled(factors: Factors, variance: Number) -> tuple[Factors, Number]:
    """The variables times exact positive numbers that bring `variance` near 1, and those (lemma 4)."""
    scale = BALLS.point(1 / BALLS.sqrt(np.where(factors.live, variance, BALLS.one)))
    if not all(each > 0 for each in (*variance[factors.live], *scale.flat)):
        raise Failure(PescReason.PROOF_FAILED, "a variance was proved neither positive nor 0")
    covariance = scale[:, :, None] * factors.covariance * scale[:, None, :]
    return Factors(scale * factors.mean, covariance, factors.signs), scale


def enclose_fixed_point(factors: Factors, start: Sites, bits: int) -> Sites:
    """A box around a fixed point near `start`, on which q and every cavity are proper.

    The box holds exactly one fixed point. Others may exist outside it.
    """
    if not factors.live.any():
        return _unpack(factors, np.empty(0, dtype=object))
    try:
        centre = BALLS.point(_pack(factors, start))
        inverse = _approximate_inverse(factors, centre)
        centre, correction = _newton(factors, centre, inverse)
        radius = (4 * _largest(correction) + arb(2) ** -bits).upper()
        box = centre + arb(0, radius)
        sites = _unpack(factors, box)
        q = ep.approximate(factors, sites, BALLS)
    except (ZeroDivisionError, np.linalg.LinAlgError):
        raise Failure(PescReason.PROOF_FAILED, "a linear system was not proved solvable") from None
    _require_proper(factors, sites, q)

    # Lemma 1, on the cube of this radius, which the box contains.
    identity = np.identity(len(box), dtype=int)
    contraction = identity - BALLS.matmul(inverse, identity - _jacobian(factors, sites, q))
    reach = np.abs(correction) + np.abs(contraction).sum(axis=1) * radius
    if not all(each < radius for each in reach):
        raise Failure(PescReason.PROOF_FAILED, "the Krawczyk test did not pass")
    return sites


def _pack(factors: Factors, sites: Sites) -> Number:
    return np.concatenate([sites.a[factors.live], sites.b[factors.live]])


def _unpack(factors: Factors, unknowns: Number) -> Sites:
    both = np.full((2, *factors.live.shape), BALLS.zero)
    both[:, factors.live] = unknowns.reshape(2, -1)
    return Sites(*both)


def _largest(balls: Number) -> arb:
    """An upper bound on every absolute value. Raises unless all are finite."""
    if not all(each.is_finite() for each in balls):
        raise Failure(PescReason.PROOF_FAILED, "a sweep has no finite enclosure")
    largest: arb = max(each.abs_upper() for each in balls)  # Points, so they are ordered.
    return largest


def _approximate_inverse(factors: Factors, centre: Number) -> Number:
    """Roughly (I - F')^-1. A poor one can only make the proof fail."""
    sites = _unpack(factors, centre)
    rough = _rounded(factors)
    if ep.depths(rough).max() < _SHALLOW:
        slope = _approx_jacobian(rough, Sites(*map(BALLS.floats, sites)))
    else:
        slope = BALLS.floats(_jacobian(factors, sites, ep.approximate(factors, sites, BALLS)))
    inverse = np.linalg.inv(np.identity(len(centre)) - slope)
    # Entries too small to matter would only slow Arb's product down.
    return arb_mat(np.where(np.abs(inverse) < 2.0**-100, 0.0, inverse).tolist())


def _newton(factors: Factors, centre: Number, inverse: Number) -> tuple[Number, Number]:
    """A centre x sharpened until rounding stalls it, and an enclosure of R (F(x) - x)."""

    def correction_at(x: Number) -> Number:
        sites = _unpack(factors, x)
        q = ep.approximate(factors, sites, BALLS)
        image = _pack(factors, ep.refit(q.mean, q.variance, sites, factors.signs, BALLS))
        return BALLS.matmul(inverse, (image - x)[:, None])[:, 0]

    correction = correction_at(centre)
    for _ in range(_NEWTON_STEPS):
        if not _largest(BALLS.point(correction)) > _largest(correction) / 2:
            break
        centre = BALLS.point(centre + correction)
        correction = correction_at(centre)
    return centre, correction


def _jacobian(factors: Factors, sites: Sites, q: Approximation) -> Number:
    """F' on the sites' box (lemma 3).

    A refitted site depends on the marginals and sites at its own point, which dual numbers
    differentiate. The marginals depend on all the sites of their task:
    dm_i/db_j = W_ij, dm_i/da_j = -W_ij m_j, dv_i/da_j = -W_ij^2 and dv_i/db_j = 0.
    """
    live = factors.live
    tasks = len(live)
    task_of, point_of = np.nonzero(live)
    count = len(task_of)

    def seeded(values: Number, kind: int) -> Number:
        duals = values.copy()
        for task, point in zip(task_of.tolist(), point_of.tolist(), strict=True):
            duals[task, point] = Dual(values[task, point], {kind * tasks + task: BALLS.one})
        return duals

    m, v, a, b = map(seeded, (q.mean, q.variance, sites.a, sites.b), range(4))
    images = _pack(factors, ep.refit(m, v, Sites(a, b), factors.signs, BALLS))
    local = np.array(
        [[image.partials.get(key, BALLS.zero) for key in range(4 * tasks)] for image in images]
    ).reshape(2 * count, 4, tasks)
    return _chained(local, live, q)


def _approx_jacobian(factors: Factors, sites: Sites) -> Number:
    """Roughly F', in doubles, with central differences in place of dual numbers."""
    tasks, q = len(factors.live), ep.approximate(factors, sites, STARTING_FLOATS)
    nudges = np.identity(4 * tasks).reshape(4, tasks, 4 * tasks, 1) * _NUDGE
    centre = np.array([q.mean, q.variance, *sites])[:, :, None]
    m, v, a, b = np.concatenate([centre + nudges, centre - nudges], axis=2)
    signs = np.broadcast_to(factors.signs[:, None], m.shape)
    images = np.moveaxis(np.array(ep.refit(m, v, Sites(a, b), signs, STARTING_FLOATS)), 2, -1)
    above, below = np.split(images[:, factors.live], 2, axis=-1)
    return _chained(((above - below) / (2 * _NUDGE)).reshape(-1, 4, tasks), factors.live, q)


def _chained(local: Number, live: Mask, q: Approximation) -> Number:
    """F', from each unknown's derivatives by m, v, a and b of every task at its own point."""
    task_of, point_of = np.nonzero(live)
    by_m, by_v, by_a, by_b = np.moveaxis(local[:, :, task_of], 1, 0)

    row_point = np.tile(point_of, 2)[:, None]
    w = q.covariance[task_of, row_point, point_of]
    through_b = by_m * w
    through_a = -(through_b * q.mean[live] + by_v * w * w)
    same_point = row_point == point_of
    through_a[same_point] += by_a[same_point]
    through_b[same_point] += by_b[same_point]
    return np.hstack([through_a, through_b])


def _require_proper(factors: Factors, sites: Sites, q: Approximation) -> None:
    """Prove that q (lemma 2) and every cavity are proper throughout the box."""
    for a, covariance, live in zip(sites.a, q.covariance, factors.live, strict=True):
        if not _proved_proper(a[live], covariance[np.ix_(live, live)]):
            raise Failure(PescReason.PROOF_FAILED, "the approximation was not proved proper")
    v = q.variance[factors.live]
    if not all(each > 0 for each in (*v, *(1 - sites.a[factors.live] * v))):
        raise Failure(PescReason.PROOF_FAILED, "a cavity was not proved proper")


def _proved_proper(a: Number, covariance: Number) -> bool:
    if all(each >= 0 for each in a):
        return True
    scale = BALLS.point(np.sqrt(1 + 2 * np.maximum(-BALLS.floats(a), 0)))
    if not all(each > 0 for each in a + scale * scale):
        return False
    identity = np.identity(len(a), dtype=int)
    matrix = identity + scale[:, None] * covariance * scale
    try:
        whitener = BALLS.point(np.linalg.inv(np.linalg.cholesky(BALLS.floats(matrix))))
    except np.linalg.LinAlgError:
        return False
    defect = BALLS.matmul(whitener, BALLS.matmul(matrix, whitener.T)) - identity
    return all(each < 1 for each in np.abs(defect).sum(axis=1))
