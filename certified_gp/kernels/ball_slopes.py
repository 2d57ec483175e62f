"""Derivatives of kernel values in balls, in the parameters or in the first point (lemma O3)."""

from collections.abc import Callable
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple

import numpy as np

from certified_gp import kernels
from certified_gp.kernels import ball_profiles
from certified_gp.kernels.blocks import Balls
from certified_gp.numbers.arithmetic.balls import arb, ball, point_value
from certified_gp.numbers.arithmetic.rationals import rational
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import Number, finite

POINT = "x"


class Slopes(NamedTuple):
    """k for some pairs of points. Each derivative has a row for each pair, and a column for each number."""

    value: Balls
    by_name: dict[str, Balls]


def exact_balls(points: Floats) -> Balls:
    return _each(arb, points)


def slopes(kernel: kernels.Kernel, first: Balls, second: Balls, in_point: bool) -> Slopes:
    """For row i of `first` with row i of `second`, which hold exact numbers.

    With `in_point` the only name is `POINT`. Otherwise the names are those of `parameters`.
    """
    if isinstance(kernel, kernels.Combination):
        return _combined(kernel, [slopes(part, first, second, in_point) for part in kernel.kernels], in_point)
    if not isinstance(kernel, kernels.Named):
        raise TypeError("a table has no derivatives")
    columns, variance = list(kernel.columns(first.shape[1])), ball(finite(kernel.variance))
    shape, found = _shape(kernel, first[:, columns], second[:, columns], in_point)
    if in_point:
        spread = _zeros(*first.shape)
        for position, column in enumerate(columns):  # `dims` may name a column twice
            spread[:, column] += found[POINT][:, position] * variance
        return Slopes(shape * variance, {POINT: spread})
    by_name = {"variance": shape[:, None]}
    for name, values in found.items():
        # A number that all columns share has the sum of their derivatives.
        shared = len(kernel.parameters()[name]) == 1
        by_name[name] = (_row_sums(values)[:, None] if shared else values) * variance
    return Slopes(shape * variance, by_name)


def parameters(kernel: kernels.Kernel) -> dict[str, tuple[Number, ...]]:
    """The values that have derivatives. In a sum or product, "1.variance" is the second part's variance."""
    if isinstance(kernel, kernels.Combination):
        parts = enumerate(map(parameters, kernel.kernels))
        return {f"{place}.{name}": values for place, part in parts for name, values in part.items()}
    own = kernel.parameters() if isinstance(kernel, kernels.Named) else {}
    return {name: values for name, values in own.items() if name not in ("nu", "degree")}


def kinks(kernel: kernels.Kernel, points: Floats, sites: Floats) -> Mask:
    """The points at which lemma O3 does not give k(point, site) a derivative for every site."""
    found = np.zeros(len(points), dtype=bool)
    for leaf in kernel.leaves():
        if isinstance(leaf, kernels.Tanimoto) or (isinstance(leaf, kernels.Matern) and 2 * leaf.nu <= 1):
            columns = list(leaf.columns(points.shape[1]))
            for site in sites[:, columns]:
                if isinstance(leaf, kernels.Matern) or not site.any():
                    found |= (points[:, columns] == site).all(axis=1)
    return found


def _combined(kernel: kernels.Combination, parts: list[Slopes], in_point: bool) -> Slopes:
    by_name: dict[str, Balls] = {}
    is_sum = isinstance(kernel, kernels.Sum)
    for place, part in enumerate(parts):
        others = [] if is_sum else [other.value[:, None] for other in parts[:place] + parts[place + 1 :]]
        for name, values in part.by_name.items():
            key, term = name if in_point else f"{place}.{name}", reduce(mul, others, values)
            by_name[key] = by_name[key] + term if key in by_name else term
    return Slopes(reduce(add if is_sum else mul, (part.value for part in parts)), by_name)


def _shape(kernel: kernels.Named, first: Balls, second: Balls, in_point: bool) -> Slopes:
    """The kernel before `variance`, on the columns that it reads."""
    if isinstance(kernel, kernels.Constant):
        return Slopes(_zeros(len(first)) + 1, {POINT: _zeros(*first.shape)} if in_point else {})
    if isinstance(kernel, kernels.Polynomial):
        base, degree = _row_sums(first * second) + ball(finite(kernel.offset)), int(kernel.degree)
        lower = reduce(mul, [base] * (degree - 1), _zeros(len(base)) + 1)
        slope = lower[:, None] * degree
        return Slopes(
            lower * base if degree else lower, {POINT: slope * second} if in_point else {"offset": slope}
        )
    if isinstance(kernel, kernels.Tanimoto):
        return _tanimoto(first, second, in_point)
    if isinstance(kernel, kernels.Periodic):
        return _periodic(kernel, first - second, in_point)
    if isinstance(kernel, kernels.Stationary):
        return _radial(kernel, first, second, in_point)
    raise TypeError(f"{type(kernel).__name__} is not one of certified_gp.kernels")


def _tanimoto(first: Balls, second: Balls, in_point: bool) -> Slopes:
    shared = _row_sums(first * second)
    union = _row_sums(first * first + second * second) - shared
    empty = _each(arb.is_zero, union).astype(bool)
    shared[empty] = union[empty] = arb(1)
    value = shared / union
    if not in_point:
        return Slopes(value, {})
    return Slopes(value, {POINT: (second - value[:, None] * (first * 2 - second)) / union[:, None]})


def _periodic(kernel: kernels.Periodic, steps: Balls, in_point: bool) -> Slopes:
    rates, frequencies = _inverses(kernel.lengthscale), _inverses(kernel.period)
    turns = steps * frequencies
    sines = _each(arb.sin_pi, turns) * rates
    value = _each(ball_profiles.gaussian, _row_sums(sines * sines) * 4)
    moved = value[:, None] * _each(arb.sin_pi, turns * 2) * (rates * rates * frequencies * (-2 * arb.pi()))
    if in_point:
        return Slopes(value, {POINT: moved})
    return Slopes(
        value, {"lengthscale": value[:, None] * sines * sines * (rates * 4), "period": -moved * turns}
    )


def _radial(kernel: kernels.Stationary, first: Balls, second: Balls, in_point: bool) -> Slopes:
    """f(q) with q = Σ (Δ_d/λ_d)², where λ is the length scale, or the period for exp_sine_squared."""
    scale_name = "period" if isinstance(kernel, kernels.ExpSineSquared) else "lengthscale"
    lengths = kernel.parameters()[scale_name]
    rates = _inverses(lengths)
    steps = (first - second) * rates
    squares = steps * steps
    squared = _row_sums(squares)
    # At q = 0 the value is 1, and every derivative is 0.
    apart = ~_each(arb.is_zero, squared).astype(bool)
    value, slope = _zeros(len(steps)) + 1, _zeros(len(steps))
    if isinstance(kernel, kernels.Matern) and kernel.needs_bessel:
        exact_steps = _each(point_value, first[apart]) - _each(point_value, second[apart])
        exact_steps /= np.array(lengths, dtype=object)
        profile = _profile(kernel, _each(rational, (exact_steps * exact_steps).sum(axis=1)))
    else:
        profile = _profile(kernel, squared[apart])
    value[apart], slope[apart] = profile.value, profile.by_name.pop("q")
    if in_point:
        return Slopes(value, {POINT: slope[:, None] * steps * (rates * 2)})
    by_name = {scale_name: slope[:, None] * squares * (rates * -2)}
    for name, values in profile.by_name.items():
        by_name[name] = _zeros(len(steps), 1)
        by_name[name][apart, 0] = values
    return Slopes(value, by_name)


def _profile(kernel: kernels.Stationary, squared: Balls) -> Slopes:
    """f(q) for q > 0, with flat lists of its derivatives in q and in any parameter of its own."""
    if isinstance(kernel, kernels.Matern):
        nu = rational(finite(kernel.nu))
        value, smoother = (_each(ball_profiles.matern(nu + more), squared * (2 * nu)) for more in (0, 1))
        return Slopes(value, {"q": (value - smoother) / squared * nu})
    if isinstance(kernel, kernels.ExpSineSquared):
        turns, rate = _each(arb.sqrt, squared), _inverses(kernel.lengthscale)[0]
        sines = _each(arb.sin_pi, turns) * rate
        value = _each(lambda sine: ball_profiles.exp_sine(sine, arb(1)), sines)
        slope = value * _each(arb.sin_pi, turns * 2) / turns * (-arb.pi() * rate * rate)
        return Slopes(value, {"q": slope, "lengthscale": value * sines * sines * (4 * rate)})
    if (profile := ball_profiles.profile(kernel)) is None:
        raise TypeError(f"{type(kernel).__name__} is not one of certified_gp.kernels")
    value = _each(profile, squared)
    if isinstance(kernel, kernels.RationalQuadratic):
        ratio = squared / ball(2 * finite(kernel.alpha))
        by_alpha = value * (ratio / (ratio + 1) - _each(arb.log1p, ratio))
        return Slopes(value, {"q": value / (ratio + 1) / -2, "alpha": by_alpha})
    return Slopes(value, {"q": value / -2})


def _each(function: Callable[..., Any], values: Any) -> Balls:
    with np.errstate(all="ignore"):  # FLINT may leave the processor's flags set
        found: Balls = np.frompyfunc(function, 1, 1)(values)
    return found


def _zeros(*shape: int) -> Balls:
    return np.full(shape, arb(0), dtype=object)


def _row_sums(values: Balls) -> Balls:
    sums: Balls = values.sum(axis=1, initial=arb(0))
    return sums


def _inverses(values: tuple[Number, ...]) -> Balls:
    return np.fromiter((ball(1 / finite(value)) for value in values), dtype=object)
