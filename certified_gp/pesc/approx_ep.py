"""EP in floats for several minimisers at once. It runs the sweep of `ep.py`, and stops by the same rule.

Three things make it faster. All minimisers are swept together. Points whose factor all but surely holds get
no site, and a last sweep over every point confirms that they need none. And near a fixed point, Anderson's
method extrapolates from the last few sweeps. Whatever it does not settle is left to `ep.py`.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import numpy as np

from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.pesc import ep, equations
from certified_gp.pesc.approx_arithmetic import FLOATS
from certified_gp.pesc.ball_arithmetic import BALLS
from certified_gp.pesc.ep import Gaussians, Sites
from certified_gp.pesc.formulas import CORRECTED, Formulas, Signs

_NEGLIGIBLE_DEPTH = -7  # Such a factor fails with a probability of about 10⁻¹².
# At a depth of z standard deviations a sweep loses a factor z⁶ of its accuracy, so doubles last until here.
_FAR_TAIL = 25
_TAIL_BITS = 256
_MOST_SWEEPS = 80
_MEMORY = 6
_NEAR = 0.1  # Extrapolation from farther away can jump to another fixed point.


class FloatEp:
    """`problems` has the Gaussians for each minimiser. Only the corrected formulas take the fast path."""

    def __init__(
        self, problems: Mapping[int, Gaussians], tolerance: float, max_sweeps: int, formulas: Formulas
    ) -> None:
        self._problems, self._formulas = problems, formulas
        self._tolerance, self._max_sweeps = tolerance, max_sweeps
        self._kept: dict[int, Indices] = {}
        for star, given in problems.items():
            if formulas is CORRECTED and (depths := ep.depths(given)).max() < _FAR_TAIL:
                self._kept[star] = np.append(np.flatnonzero(depths[:-1] > _NEGLIGIBLE_DEPTH), -1)
        self._parts = {star: _restricted(problems[star], points) for star, points in self._kept.items()}
        self._guesses: dict[int, Sites] = {}
        if self._parts:
            with suppress(np.linalg.LinAlgError):
                self._guesses = _iterate(self._parts, tolerance, min(max_sweeps, _MOST_SWEEPS))

    def sites(self, star: int) -> Sites:
        """Sites that an undamped sweep moves by less than the tolerance. It raises why there are none."""
        whole, stopping = self._problems[star], (self._tolerance, self._max_sweeps)
        if star in self._parts:
            if (sites := self._from_part(star)) is not None:
                return sites
        elif self._formulas is CORRECTED:
            with working_precision(_TAIL_BITS):
                return equations.doubles(
                    ep.approx_fixed_point(whole.converted(BALLS.point), BALLS, *stopping)
                )
        return ep.approx_fixed_point(whole, FLOATS, *stopping, self._formulas)

    def _from_part(self, star: int) -> Sites | None:
        """The sites of the points that were kept, if they are settled among all points too."""
        whole, part, points = self._problems[star], self._parts[star], self._kept[star]
        sites = self._guesses.get(star)
        if sites is None or not ((sites[0] >= 0).all() or ep.proper_q(part, sites, FLOATS)):
            sites = ep.approx_fixed_point(part, FLOATS, self._tolerance, self._max_sweeps)
        everywhere = np.zeros((2, *whole.mean.shape))
        everywhere[..., points] = sites
        if len(points) == whole.mean.shape[1]:
            return everywhere
        m, v = _marginals(part, sites, whole, whole.covariance[:, points])
        move = ep.in_units(_sweep(m, v, everywhere, whole.signs), m, v)
        return everywhere if np.abs(move).max() < self._tolerance else None


def _restricted(given: Gaussians, points: Indices) -> Gaussians:
    covariance = given.covariance.take(points, axis=1).take(points, axis=2)
    return Gaussians(given.mean[:, points], covariance, given.signs[:, points])


def _stacked(problems: Sequence[Gaussians]) -> Gaussians:
    """Arrays indexed [task, problem, point]. Shorter problems are padded in front, so that x* stays last."""
    size = max(each.mean.shape[1] for each in problems)
    shape = (len(problems[0].mean), len(problems), size)
    stack = Gaussians(np.zeros(shape), np.zeros((*shape, size)), np.ones(shape, dtype=np.int8))
    for position, each in enumerate(problems):
        own = slice(size - each.mean.shape[1], None)
        stack.mean[:, position, own], stack.signs[:, position, own] = each.mean, each.signs
        stack.covariance[:, position, own, own] = each.covariance
    return stack


def _marginals(given: Gaussians, sites: Sites, wanted: Gaussians, columns: Floats) -> tuple[Floats, Floats]:
    """The means and variances under q of the `wanted`, whose covariances with the `given` are `columns`."""
    pull, reduction = equations.absorb(given.mean, given.covariance, sites[0], sites[1], FLOATS)
    return (
        equations.propagate_mean(wanted.mean, columns, pull, FLOATS),
        equations.propagate_covariance(wanted.variance, columns, reduction, columns, FLOATS),
    )


def _sweep(m: Floats, v: Floats, sites: Sites, signs: Signs) -> Floats:
    """How an undamped sweep changes the sites. It is NaN where a marginal or a cavity is improper."""
    change = ep.refit(m, v, sites, signs, FLOATS) - sites
    return np.where((signs == 0) & ~((v > 0) & (sites[0] * v < 1)), np.nan, change)


def _iterate(problems: Mapping[int, Gaussians], tolerance: float, sweeps: int) -> dict[int, Sites]:
    """The sites of those problems that settle. Each leaves the stack once it has."""
    found, left, stack = {}, np.array(list(problems)), _stacked(list(problems.values()))
    sites, last_sites, last_change, last_move = np.zeros((4, 2, *stack.mean.shape))
    # How the sites, and the changes that a sweep asks for, differed between the last few sweeps.
    strides, turns = np.zeros((2, 2, _MEMORY, *stack.mean.shape))
    step, last_size = np.ones((len(left), 1)), np.full((len(left), 1), np.inf)
    for sweep in range(sweeps):
        m, v = _marginals(stack, sites, stack, stack.covariance)
        change = _sweep(m, v, sites, stack.signs)
        move = ep.in_units(change, m, v)
        size = np.abs(move).max(axis=(0, 1, 3))[:, None]
        for position in np.flatnonzero(size < tolerance):
            star = int(left[position])
            found[star] = sites[:, :, position, -problems[star].mean.shape[1] :]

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
            weights = _least_squares(ep.in_units(turns, m, v), move)
            sites -= np.einsum("ahtpn,ph->atpn", strides + step * turns, weights)

        going: Mask = size[:, 0] >= tolerance  # It is false for NaN too.
        if not going.any():
            break
        if not going.all():
            left, step, last_size = left[going], step[going], last_size[going]
            stack = Gaussians(stack.mean[:, going], stack.covariance[:, going], stack.signs[:, going])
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
    return equations.doubles(np.linalg.solve(gram, rows @ target)[..., 0])
