"""A guess at which failed experiments lie in a region that always fails, and at a value to stand for them."""

from fractions import Fraction

import numpy as np

from certified_gp.gp.posterior import Posterior
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.search.guesses import approx_moments, approx_root, in_unit_cube, squared_distances
from certified_gp.search.problem.events import Assumed, Ledger
from certified_gp.search.problem.problem import Problem

_NEIGHBOURS = 2
_MOST_FAILURES = 500  # the latest ones; each is one more row for every pick
# Of the prior variance. Without it, a cliff at the edge of the region would make a smooth model overshoot.
_SOFTNESS = Fraction(1, 100)


def assumption(problem: Problem, posterior: Posterior, noise: Fraction, ledger: Ledger) -> Assumed | None:
    """A poor value for the failures that look like a region, or None if each looks like an accident.

    A single failure is an accident, and so is one at a site that also has a measurement. Of several, one
    belongs to a region if another is among the two nearest sites that were tried. So does one where little
    would be lost by that mistake, because the model expects a value in the worse half of those seen.
    Until two values differ, no place is more promising than another, so every failure counts.
    """
    sites, prior, sign = problem.candidates.sites, posterior.prior, -1 if problem.minimize else 1
    measured = dict.fromkeys(int(sites[index]) for index, _ in ledger.trace)
    by_site = {int(sites[index]): index for index in ledger.failed}
    failed = [index for site, index in by_site.items() if site not in measured][-_MOST_FAILURES:]
    values = [sign * y for _, y in ledger.trace]
    worst, best = min(values, default=Fraction(0)), max(values, default=Fraction(0))
    if len(failed) < (1 if worst == best else 2):
        return None
    points = in_unit_cube(problem.candidates.points.nearest, [*failed, *measured])
    clustered = [_has_failed_neighbour(points, n, len(failed)) for n in range(len(failed))]
    variance = max(map(prior.variance, failed))
    noise += _SOFTNESS * variance
    means = (sign * mean for mean, _ in approx_moments(posterior, failed))
    indices = [
        index
        for index, is_clustered, mean in zip(failed, clustered, means, strict=True)
        if is_clustered or worst == best or 2 * mean < worst + best
    ]
    if not indices or noise == 0:
        return None
    # A value above the prior mean would draw picks to the region.
    floor = min(sign * prior.mean(index) for index in indices)
    if worst == best:  # the data give no scale, so the prior does
        y = min([floor, *values]) - approx_root(variance, 2)
    else:
        y = min(floor, worst - (best - worst) / 4)
    return Assumed(tuple(indices), sign * y, noise)


def _has_failed_neighbour(points: Floats, row: int, failures: int) -> bool:
    """The first rows of `points` are the `failures`."""
    distances = squared_distances(points, points[row])
    distances[row] = np.inf
    return bool((distances[failures:] < distances[:failures].min()).sum() < _NEIGHBOURS)
