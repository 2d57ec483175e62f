"""A fast path for EP in floats. It runs the sweep of `ep.py`, and stops by the same rule.

Three things make it faster. All minimisers are swept together. Points whose factor all but surely holds get
no site, and a last sweep over every point confirms that they need none. And near a fixed point, Anderson's
method extrapolates from the last few sweeps. Whatever it does not settle is left to `ep.py`.
"""

from collections.abc import Sequence

import numpy as np

from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.pesc import ep, equations
from certified_gp.pesc.approx_numerics import FLOATS
from certified_gp.pesc.ep import Factors, Sites
from certified_gp.pesc.failures import Failure
from certified_gp.pesc.formulas import Signs

_NEGLIGIBLE_DEPTH = -7  # Such a factor fails with a probability of about 10⁻¹².
_MOST_SWEEPS = 80
_MEMORY = 6
_NEAR = 0.1  # Extrapolation from farther away can jump to another fixed point.


def fixed_points(problems: Sequence[Factors], tolerance: float, max_sweeps: int) -> list[Sites | Failure]:
    """For each problem, sites that an undamped sweep moves by less than `tolerance`, or why EP failed."""
    if not problems:
        return []
    kept = [np.append(np.flatnonzero(ep.depths(each)[:-1] > _NEGLIGIBLE_DEPTH), -1) for each in problems]
    parts = [_restricted(each, points) for each, points in zip(problems, kept, strict=True)]
    try:
        guesses = _iterate(_stacked(parts), tolerance, min(max_sweeps, _MOST_SWEEPS))
    except np.linalg.LinAlgError:
        guesses = [None] * len(problems)
    found: list[Sites | Failure] = []
    for whole, part, points, guess in zip(problems, parts, kept, guesses, strict=True):
        sites = None if guess is None else guess[..., -len(points) :]
        try:
            if sites is None or not _is_proper(part, sites):
                sites = np.array(ep.approximate_fixed_point(part, FLOATS, tolerance, max_sweeps))
            extended = _extended(whole, part, points, sites, tolerance)
            found.append(extended or ep.approximate_fixed_point(whole, FLOATS, tolerance, max_sweeps))
        except Failure as failure:
            found.append(failure)
    return found


def _restricted(factors: Factors, points: Indices) -> Factors:
    covariance = factors.covariance.take(points, axis=1).take(points, axis=2)
    return Factors(factors.mean[:, points], covariance, factors.signs[:, points])


def _stacked(problems: Sequence[Factors]) -> Factors:
    """Arrays indexed [task, problem, point]. Shorter problems are padded in front, so that x* stays last."""
    size = max(each.mean.shape[1] for each in problems)
    shape = (len(problems[0].mean), len(problems), size)
    stack = Factors(np.zeros(shape), np.zeros((*shape, size)), np.ones(shape, dtype=np.int8))
    for position, each in enumerate(problems):
        own = slice(size - each.mean.shape[1], None)
        stack.mean[:, position, own], stack.signs[:, position, own] = each.mean, each.signs
        stack.covariance[:, position, own, own] = each.covariance
    return stack


def _marginals(factors: Factors, sites: Floats, mean: Floats, variance: Floats, columns: Floats) -> Floats:
    """The means and variances under q of variables that have the covariances `columns` with the factors'."""
    pull, reduction = equations.absorb(factors.mean, factors.covariance, sites[0], sites[1], FLOATS)
    return np.array(
        [
            equations.propagate_mean(mean, columns, pull, FLOATS),
            equations.propagate_covariance(variance, columns, reduction, columns, FLOATS),
        ]
    )


def _sweep(marginals: Floats, sites: Floats, signs: Signs) -> Floats:
    """How an undamped sweep changes the sites. It is NaN where a marginal or a cavity is improper."""
    m, v = marginals
    change = np.array(ep.refit(m, v, Sites(*sites), signs, FLOATS)) - sites
    return np.where((signs == 0) & ~((v > 0) & (sites[0] * v < 1)), np.nan, change)


def _in_units(change: Floats, marginals: Floats) -> Floats:
    """A change of sites as that of each marginal's precision and mean, in units of that marginal."""
    m, v = marginals
    return np.array([change[0] * v, (change[1] - m * change[0]) * np.sqrt(v)])


def _iterate(stack: Factors, tolerance: float, sweeps: int) -> list[Floats | None]:
    """Each problem's sites, indexed [a or b, task, point]. A problem leaves the stack once it is settled."""
    found: list[Floats | None] = [None] * stack.mean.shape[1]
    left = np.arange(len(found))
    sites, last_sites, last_change, last_move = np.zeros((4, 2, *stack.mean.shape))
    # How the sites, and the changes that a sweep asks for, differed between the last few sweeps.
    strides, turns = np.zeros((2, 2, _MEMORY, *stack.mean.shape))
    step, last_size = np.ones((len(left), 1)), np.full((len(left), 1), np.inf)
    for sweep in range(sweeps):
        variance = np.diagonal(stack.covariance, axis1=2, axis2=3)
        marginals = _marginals(stack, sites, stack.mean, variance, stack.covariance)
        change = _sweep(marginals, sites, stack.signs)
        move = _in_units(change, marginals)
        size = np.abs(move).max(axis=(0, 1, 3))[:, None]
        for position in np.flatnonzero(size < tolerance):
            found[left[position]] = sites[:, :, position]

        # Far from a fixed point, the steps are those of `ep.py`, so that both arrive at the same one.
        near = np.maximum(size, last_size) < _NEAR
        if sweep and not near.all():
            products = np.einsum("katpn,atpn->kp", [move, last_move], last_move)[..., None]
            step = np.where(near, step, ep.next_step(step, products[0] / products[1]))
        strides[:, sweep % _MEMORY], turns[:, sweep % _MEMORY] = sites - last_sites, change - last_change
        strides[..., ~near[:, 0], :] = turns[..., ~near[:, 0], :] = 0
        last_sites, last_change, last_move, last_size = sites, change, move, size
        sites = sites + step * change
        if near.any():
            weights = _least_squares(_in_units(turns, marginals), move)
            sites -= np.einsum("ahtpn,ph->atpn", strides + step * turns, weights)

        going: Mask = size[:, 0] >= tolerance  # It is false for NaN too.
        if not going.any():
            break
        if not going.all():
            left, step, last_size = left[going], step[going], last_size[going]
            stack = Factors(stack.mean[:, going], stack.covariance[:, going], stack.signs[:, going])
            sites, last_sites, last_change, last_move, strides, turns = (
                each[..., going, :] for each in (sites, last_sites, last_change, last_move, strides, turns)
            )
    return found


def _least_squares(turns: Floats, move: Floats) -> Floats:
    """For each problem, the weights with which the remembered turns best cancel the move."""
    rows = turns.transpose(3, 1, 0, 2, 4).reshape(move.shape[2], _MEMORY, -1)
    target = move.transpose(2, 0, 1, 3).reshape(move.shape[2], -1, 1)
    gram = rows @ rows.transpose(0, 2, 1)
    # The slightly larger diagonal keeps the system solvable when turns are missing or repeat each other.
    diagonal = np.einsum("phh->ph", gram)
    diagonal += diagonal * 1e-8 + 1e-300
    return FLOATS.floats(np.linalg.solve(gram, rows @ target)[..., 0])


def _is_proper(factors: Factors, sites: Floats) -> bool:
    return bool((sites[0] >= 0).all()) or ep.proper_approximation(factors, Sites(*sites), FLOATS) is not None


def _extended(
    whole: Factors, part: Factors, points: Indices, sites: Floats, tolerance: float
) -> Sites | None:
    """The sites of `part` as sites of `whole`, if they are settled there too."""
    everywhere = np.zeros((2, *whole.mean.shape))
    everywhere[..., points] = sites
    if len(points) < whole.mean.shape[1]:
        variance = np.diagonal(whole.covariance, axis1=1, axis2=2)
        marginals = _marginals(part, sites, whole.mean, variance, whole.covariance[:, points])
        if not np.abs(_in_units(_sweep(marginals, everywhere, whole.signs), marginals)).max() < tolerance:
            return None
    return Sites(*everywhere)
