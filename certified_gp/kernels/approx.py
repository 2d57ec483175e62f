"""Kernel values and their gradients in plain floating point. They guide searches, and prove nothing."""

from collections.abc import Callable
from functools import lru_cache, reduce
from math import lgamma, log, pi
from typing import NamedTuple, TypeAlias

import numpy as np

from certified_gp import kernels
from certified_gp.kernels.definitions import matern_polynomial
from certified_gp.numbers.arithmetic.float_functions import horner
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import Number, nearest_float


class Values(NamedTuple):
    """`cross` holds k(x, z), with a row for each point x and a column for each site z. `own` holds k(x, x).

    `pull(a, b)` is the gradient in each x of Σ_z a[x, z] · k(x, z) + b[x] · k(x, x).
    """

    cross: Floats
    own: Floats
    pull: Callable[[Floats, Floats], Floats]


Evaluate: TypeAlias = Callable[[Floats], Values]
Profile: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""From r² to the kernel's value and its derivative in r²."""

_LARGEST_POLYNOMIAL = 30
_LARGEST_RATE = 1e300


@np.errstate(all="ignore")
def against(kernel: kernels.Kernel, sites: Floats) -> Evaluate:
    """The function that evaluates a valid kernel between any points and `sites`."""
    if isinstance(kernel, kernels.Combination):
        parts = [against(part, sites) for part in kernel.kernels]
        join = _sum if isinstance(kernel, kernels.Sum) else _product
        return lambda points: reduce(join, [part(points) for part in parts])
    if not isinstance(kernel, kernels.Named):
        raise TypeError("a table has no values between its candidates")
    dimension, variance = sites.shape[1], nearest_float(kernel.variance)
    columns = list(kernel.columns(dimension))
    shape = _named(kernel, sites[:, columns], dimension)
    if kernel.dims is None and variance == 1:
        return shape
    # A column may be listed twice, and then both parts of its gradient count.
    spread = variance * (np.array(columns)[:, None] == np.arange(dimension))

    def evaluate(points: Floats) -> Values:
        cross, own, pull = shape(points[:, columns])
        return Values(variance * cross, variance * own, lambda a, b: pull(a, b) @ spread)

    return evaluate


@np.errstate(all="ignore")
def rates(kernel: kernels.Kernel, dimension: int) -> Floats:
    """For each column, one over the shortest distance in which the kernel changes much, or else 0."""
    found = np.zeros(dimension)
    for leaf in kernel.leaves():
        if isinstance(leaf, kernels.Stationary) and leaf.variance != 0:
            own = 1 / _doubles(leaf.lengthscales(dimension))
            if isinstance(leaf, kernels.Periodic | kernels.ExpSineSquared):
                own = own * 2 * pi / _doubles(leaf.parameters()["period"])
            total = np.zeros(dimension)
            np.hypot.at(total, np.array(leaf.columns(dimension), dtype=np.intp), own)
            found = np.fmax(found, total)
    return np.minimum(found, _LARGEST_RATE)


def _doubles(values: tuple[Number, ...]) -> Floats:
    """Lengths or periods, none of which is so short that it cannot divide."""
    return np.array([max(nearest_float(value), 1 / _LARGEST_RATE) for value in values])


def _sum(first: Values, second: Values) -> Values:
    return Values(
        first.cross + second.cross, first.own + second.own, lambda *w: first.pull(*w) + second.pull(*w)
    )


def _product(first: Values, second: Values) -> Values:
    def pull(a: Floats, b: Floats) -> Floats:
        return first.pull(a * second.cross, b * second.own) + second.pull(a * first.cross, b * first.own)

    return Values(first.cross * second.cross, first.own * second.own, pull)


def _named(kernel: kernels.Named, sites: Floats, dimension: int) -> Evaluate:
    """The kernel before `variance`, on the columns that it reads."""
    match kernel:
        case kernels.Polynomial():
            return _polynomial(sites, nearest_float(kernel.offset), int(kernel.degree))
        case kernels.Tanimoto():
            return _tanimoto(sites)
        case kernels.Periodic():
            periods, lengths = kernel.periods(dimension), kernel.lengthscales(dimension)
            return _periodic(sites, _doubles(periods), _doubles(lengths))
        case kernels.ExpSineSquared():
            weight = min(float(2 / _doubles(kernel.lengthscale)[0] ** 2), _LARGEST_RATE)
            return _radial(sites, _doubles((kernel.period,)), lambda squared: _sine(squared, weight))
        case kernels.Stationary():
            return _radial(sites, _doubles(kernel.lengthscales(dimension)), profile(kernel))
    return lambda x: Values(np.ones((len(x), len(sites))), np.ones(len(x)), lambda a, b: np.zeros(x.shape))


def _radial(sites: Floats, lengths: Floats, shape: Profile) -> Evaluate:
    from scipy.spatial.distance import cdist

    centre = sites[0] if len(sites) else 0
    scaled_sites = (sites - centre) / lengths

    def evaluate(points: Floats) -> Values:
        scaled = (points - centre) / lengths
        cross, slope = shape(cdist(scaled, scaled_sites, "sqeuclidean"))

        def pull(a: Floats, b: Floats) -> Floats:
            weights = a * slope
            gaps: Floats = weights.sum(axis=1)[:, None] * scaled - weights @ scaled_sites
            return gaps * (2 / lengths)

        return Values(cross, np.ones(len(points)), pull)

    return evaluate


def profile(kernel: kernels.Stationary) -> Profile:
    """For an RBF, Matérn or rational quadratic kernel, before `variance`."""
    if isinstance(kernel, kernels.Matern):
        return _matern(nearest_float(kernel.nu))
    if isinstance(kernel, kernels.RationalQuadratic):
        alpha = nearest_float(kernel.alpha)
        return lambda r2: ((value := np.exp(-alpha * np.log1p(r2 / (2 * alpha)))), value / (-2 - r2 / alpha))
    return _gaussian


def _gaussian(squared: Floats) -> tuple[Floats, Floats]:
    # The cut keeps slow subnormal numbers out of the products that follow.
    value = np.exp(np.maximum(squared * -0.5, -200))
    return value, value * -0.5


@lru_cache
def _matern(nu: float) -> Profile:
    if nu > _LARGEST_POLYNOMIAL:
        return _gaussian
    polynomial = np.array(matern_polynomial(int(nu)), dtype=np.float64)
    # The derivative in r² is ν (P' − P)(z) e^−z / z. Unless ν = ½, z divides P' − P.
    falling = nu * (np.append(polynomial[1:] * np.arange(1, len(polynomial)), 0) - polynomial)
    rising, reduced = polynomial.tolist(), falling[1:].tolist()

    def closed(squared: Floats) -> tuple[Floats, Floats]:
        z = np.sqrt(squared * (2 * nu))
        z[z > 200] = 200
        decay = np.exp(-z)
        if not reduced:
            return decay, decay / np.where(z > 1e-8, z * -2, np.inf)
        return horner(rising, z) * decay, (horner(reduced, z) if nu > 2 else reduced[0]) * decay

    def bessel(squared: Floats) -> tuple[Floats, Floats]:
        from scipy.special import kv

        z = np.clip(np.sqrt(squared * (2 * nu)), 1e-8, 200)
        factor = np.exp((1 - nu) * log(2) - lgamma(nu) + nu * np.log(z))
        return factor * kv(nu, z), -factor * kv(nu - 1, z) * nu / z

    return closed if nu % 1 == 0.5 else bessel


def _sine(squared: Floats, weight: float) -> tuple[Floats, Floats]:
    turns = np.sqrt(squared)
    value = np.exp(-weight * np.sin(pi * turns) ** 2)
    return value, -weight * pi**2 * np.sinc(2 * turns) * value


def _periodic(sites: Floats, periods: Floats, lengths: Floats) -> Evaluate:
    """The RBF kernel of the points wrapped on circles."""

    def wrapped(points: Floats) -> tuple[Floats, Floats]:
        angles = points * (2 * pi / periods)
        return np.cos(angles), np.sin(angles)

    inner = _radial(np.hstack(wrapped(sites)), np.tile(lengths, 2), _gaussian)

    def evaluate(points: Floats) -> Values:
        cosines, sines = wrapped(points)
        found = inner(np.hstack([cosines, sines]))

        def pull(a: Floats, b: Floats) -> Floats:
            by_cosine, by_sine = np.hsplit(found.pull(a, b), 2)
            gradient: Floats = (by_sine * cosines - by_cosine * sines) * (2 * pi / periods)
            return gradient

        return found._replace(pull=pull)

    return evaluate


def _polynomial(sites: Floats, offset: float, degree: int) -> Evaluate:
    def evaluate(points: Floats) -> Values:
        dots, squares = offset + points @ sites.T, offset + (points * points).sum(axis=1)

        def pull(a: Floats, b: Floats) -> Floats:
            less = max(degree - 1, 0)
            gradient: Floats = (a * dots**less) @ sites + 2 * (b * squares**less)[:, None] * points
            return degree * gradient

        return Values(dots**degree, squares**degree, pull)

    return evaluate


def _tanimoto(sites: Floats) -> Evaluate:
    def evaluate(points: Floats) -> Values:
        dots = points @ sites.T
        union = (points * points).sum(axis=1)[:, None] + (sites * sites).sum(axis=1) - dots
        divisor = np.where(union == 0, 1, union)
        cross = np.where(union == 0, 1, dots / divisor)

        def pull(a: Floats, b: Floats) -> Floats:
            weights = a / divisor
            by_norm = 2 * (weights * cross).sum(axis=1)[:, None] * points
            gradient: Floats = (weights * (1 + cross)) @ sites - by_norm
            return gradient

        return Values(cross, np.ones(len(points)), pull)

    return evaluate
