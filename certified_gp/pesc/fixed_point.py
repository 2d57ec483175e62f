"""A proof that a box of sites holds a fixed point of EP. The lemmas are in proofs/pesc.md.

The unknowns are the live a, then the live b. F is one undamped parallel sweep. The variables
are scaled to unit variance, which makes one radius suit all the unknowns.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from certified_gp.numbers.arithmetic.balls import arb, arb_mat
from certified_gp.pesc import ep
from certified_gp.pesc.approx_arithmetic import STARTING_FLOATS
from certified_gp.pesc.ball_arithmetic import BALLS
from certified_gp.pesc.dual import Dual
from certified_gp.pesc.ep import Gaussians, Sites
from certified_gp.pesc.equations import Number, doubles
from certified_gp.pesc.failures import Failure, PescReason, require_proved

_NEWTON_STEPS = 60
_START_TOLERANCE = 1e-8
_START_ACCURACY = 2.0**-45
_SHALLOW = 4  # Deeper in a tail, a sweep in doubles is too inexact for difference quotients.
_NUDGE = 2.0**-17


@contextmanager
def solving() -> Iterator[None]:
    try:
        yield
    except (ZeroDivisionError, np.linalg.LinAlgError):
        raise Failure(PescReason.PROOF_FAILED, "a linear system was not proved solvable") from None


def prove_sites(given: Gaussians, bits: int, max_sweeps: int) -> Sites:
    """A box of sites that holds a fixed point, found near where damped EP from zero sites comes to rest."""
    given, first = _rescaled(given, given.variance)
    narrow = (x.rad() < (1 + abs(x)) * _START_ACCURACY for x in (*given.mean.flat, *given.covariance.flat))
    require_proved(all(narrow), "the posterior at the observed inputs is too wide for EP")
    try:
        start = ep.approx_fixed_point(given.converted(doubles), STARTING_FLOATS, _START_TOLERANCE, max_sweeps)
    except Failure:
        # Far in a tail, a sweep cancels more digits than a double has. The same iteration, with more of them:
        start = ep.approx_fixed_point(given.converted(BALLS.point), BALLS, _START_TOLERANCE, max_sweeps)
    start = BALLS.point(start)
    given, second = _rescaled(given, given.times(start, BALLS).variance)
    a, b = enclose_fixed_point(given, start / np.array([second * second, second]), bits)
    scale = first * second
    return np.array([a * scale * scale, b * scale])


def _rescaled(given: Gaussians, variance: Number) -> tuple[Gaussians, Number]:
    """The variables times exact positive numbers that bring `variance` near 1, and those (lemma 4)."""
    scale = BALLS.point(1 / np.sqrt(np.where(given.live, variance, BALLS.one)))
    positive = (variance[given.live] > 0).all() and (scale > 0).all()
    require_proved(positive, "a variance was proved neither positive nor 0")
    covariance = scale[:, :, None] * given.covariance * scale[:, None, :]
    return Gaussians(scale * given.mean, covariance, given.signs), scale


@solving()
def enclose_fixed_point(given: Gaussians, start: Sites, bits: int) -> Sites:
    """A box around a fixed point near `start`, on which q and every cavity are proper.

    The box holds exactly one fixed point. Others may exist outside it.
    """
    centre = BALLS.point(start[:, given.live].ravel())
    if not len(centre):
        return _as_sites(given, centre)
    inverse = _approx_inverse(given, _as_sites(given, centre))
    # Newton's method sharpens the centre c until rounding stalls it. The correction encloses R (F(c) - c).
    for steps_left in range(_NEWTON_STEPS, -1, -1):
        correction = BALLS.matmul(inverse, (_sweep(given, centre) - centre)[:, None])[:, 0]
        if not (steps_left and _largest(BALLS.point(correction)) > _largest(correction) / 2):
            break
        centre = BALLS.point(centre + correction)
    radius = (4 * _largest(correction) + arb(2) ** -bits).upper()
    box = _as_sites(given, centre + arb(0, radius))
    q = given.times(box, BALLS)
    _require_proper(q, box)

    # Lemma 1, on the cube of this radius, which the box contains.
    identity = np.identity(len(centre), dtype=int)
    contraction = identity - BALLS.matmul(inverse, identity - _jacobian(q, box))
    reach = np.abs(correction) + np.abs(contraction).sum(axis=1) * radius
    require_proved(all(each < radius for each in reach), "the Krawczyk test did not pass")
    return box


def _as_sites(given: Gaussians, unknowns: Number) -> Sites:
    sites = np.full((2, *given.live.shape), BALLS.zero)
    sites[:, given.live] = unknowns.reshape(2, -1)
    return sites


def _sweep(given: Gaussians, unknowns: Number) -> Number:
    """F."""
    sites = _as_sites(given, unknowns)
    q = given.times(sites, BALLS)
    return ep.refit(q.mean, q.variance, sites, q.signs, BALLS)[:, q.live].ravel()


def _largest(balls: Number) -> arb:
    """An upper bound on every absolute value. Raises unless all are finite."""
    require_proved(all(each.is_finite() for each in balls), "a sweep has no finite enclosure")
    largest: arb = max(each.abs_upper() for each in balls)  # Points, so they are ordered.
    return largest


def _approx_inverse(given: Gaussians, sites: Sites) -> arb_mat:
    """R, which is roughly (I - F')^-1. A poor one can only make the proof fail."""
    if ep.depths(rough := given.converted(doubles)).max() < _SHALLOW:
        slope = _approx_jacobian(rough.times(doubles(sites), STARTING_FLOATS), doubles(sites))
    else:
        slope = doubles(_jacobian(given.times(sites, BALLS), sites))
    inverse = np.linalg.inv(np.identity(len(slope)) - slope)
    # Entries too small to matter would only slow Arb's product down.
    return arb_mat(np.where(np.abs(inverse) < 2.0**-100, 0.0, inverse).tolist())


def _jacobian(q: Gaussians, sites: Sites) -> Number:
    """F' on the sites' box (lemma 3).

    A refitted site depends on m, v, a and b of every task at its own point, which dual numbers
    differentiate. The marginals depend on all the sites of their task:
    dm_i/db_j = W_ij, dm_i/da_j = -W_ij m_j, dv_i/da_j = -W_ij^2 and dv_i/db_j = 0.
    """
    live, tasks = q.live, len(q.live)
    seeded = np.array([q.mean, q.variance, *sites])
    for kind, task, point in np.argwhere([live] * 4).tolist():
        seeded[kind, task, point] = Dual(seeded[kind, task, point], {kind * tasks + task: BALLS.one})
    images = ep.refit(seeded[0], seeded[1], seeded[2:], q.signs, BALLS)[:, live].ravel()
    local = np.array([[image.partials.get(key, BALLS.zero) for key in range(4 * tasks)] for image in images])
    return _chained(local, q)


def _approx_jacobian(q: Gaussians, sites: Sites) -> Number:
    """Roughly F', in doubles, with central differences in place of dual numbers."""
    directions = 4 * len(q.live)
    nudges = np.identity(directions).reshape(4, -1, directions, 1) * _NUDGE
    moved = np.array([q.mean, q.variance, *sites])[:, :, None] + np.concatenate([nudges, -nudges], axis=2)
    signs = np.broadcast_to(q.signs[:, None], moved[0].shape)
    images = np.moveaxis(ep.refit(moved[0], moved[1], moved[2:], signs, STARTING_FLOATS), 2, -1)
    above, below = np.split(images[:, q.live], 2, axis=-1)
    return _chained((above - below) / (2 * _NUDGE), q)


def _chained(local: Number, q: Gaussians) -> Number:
    """F', from each unknown's derivatives by m, v, a and b of every task at its own point."""
    task_of, point_of = np.nonzero(q.live)
    by_m, by_v, by_a, by_b = np.moveaxis(local.reshape(-1, 4, len(q.live))[:, :, task_of], 1, 0)

    row_point = np.tile(point_of, 2)[:, None]
    w = q.covariance[task_of, row_point, point_of]
    through_b = by_m * w
    through_a = -(through_b * q.mean[q.live] + by_v * w * w)
    same_point = row_point == point_of
    through_a[same_point] += by_a[same_point]
    through_b[same_point] += by_b[same_point]
    return np.hstack([through_a, through_b])


def _require_proper(q: Gaussians, sites: Sites) -> None:
    """Prove that q (lemma 2) and every cavity are proper throughout the box."""
    for a, covariance, live in zip(sites[0], q.covariance, q.live, strict=True):
        proper = _proved_proper(a[live], covariance[np.ix_(live, live)])
        require_proved(proper, "the approximation was not proved proper")
    a, v = sites[0, q.live], q.variance[q.live]
    require_proved((v > 0).all() and (1 - a * v > 0).all(), "a cavity was not proved proper")


def _proved_proper(a: Number, covariance: Number) -> bool:
    if (a >= 0).all():
        return True
    scale = BALLS.point(np.sqrt(1 + 2 * np.maximum(-doubles(a), 0)))
    identity = np.identity(len(a), dtype=int)
    matrix = identity + scale[:, None] * covariance * scale
    try:
        whitener = BALLS.point(np.linalg.inv(np.linalg.cholesky(doubles(matrix))))
    except np.linalg.LinAlgError:
        return False
    defect = BALLS.matmul(whitener, BALLS.matmul(matrix, whitener.T)) - identity
    return bool((a + scale * scale > 0).all() and (np.abs(defect).sum(axis=1) < 1).all())
