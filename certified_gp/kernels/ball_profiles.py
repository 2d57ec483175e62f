"""The formulas of the stationary kernels in balls, at the current precision.

A *profile* is a kernel before `variance`, as a function of r² > 0. Formal entries, whole blocks and
derivatives all take their values from here.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

from certified_gp import kernels
from certified_gp.kernels.definitions import matern_polynomial
from certified_gp.numbers.arithmetic.balls import arb, ball, current_precision, matern_bessel
from certified_gp.numbers.arithmetic.rationals import fmpq, rational
from certified_gp.numbers.exact.scalars import finite

RADIAL = (kernels.RBF, kernels.Matern, kernels.RationalQuadratic)


def profile(kernel: kernels.Kernel) -> Callable[[arb], arb] | None:
    """None unless the kernel is one of `RADIAL` and needs no Bessel function."""
    if isinstance(kernel, kernels.RBF):
        return gaussian
    if isinstance(kernel, kernels.RationalQuadratic):
        alpha = ball(finite(kernel.alpha))
        return lambda squared: inverse_power(squared / (2 * alpha), alpha)
    if isinstance(kernel, kernels.Matern) and not kernel.needs_bessel:
        shape, factor = matern(rational(finite(kernel.nu))), ball(2 * finite(kernel.nu))
        return lambda squared: shape(squared * factor)
    return None


def matern(nu: fmpq) -> Callable[[Any], arb]:
    """As a function of z² = 2νr². A Bessel function cancels many bits, so it needs z² as a rational."""
    if nu.q != 2:
        return lambda z_squared: matern_bessel(nu, z_squared)
    return _closed_matern(int(nu.p) // 2, current_precision())


@lru_cache(maxsize=64)
def _closed_matern(order: int, bits: int) -> Callable[[Any], arb]:
    leading, *others = map(ball, reversed(matern_polynomial(order)))

    def value(z_squared: arb | fmpq) -> arb:
        z, total = arb.sqrt(z_squared if isinstance(z_squared, arb) else arb(z_squared)), leading
        for coefficient in others:
            total = total * z + coefficient
        return total * (-z).exp()

    return value


def gaussian(squared: arb) -> arb:
    return (squared / -2).exp()


def inverse_power(excess: arb, alpha: arb | fmpq) -> arb:
    """(1 + excess)^−α."""
    return (excess.log1p() * -alpha).exp()


def exp_sine(sine: arb, weight: arb | fmpq) -> arb:
    """exp(−2 · weight · sine²)."""
    return (sine * sine * (-2 * weight)).exp()


def bounded(value: arb) -> arb:
    """With too few bits Arb may know nothing, but every profile lies between 0 and 1."""
    return value if value.is_finite() else arb(0).union(1)
