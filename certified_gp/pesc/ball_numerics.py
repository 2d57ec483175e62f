"""The PESC arithmetic on Arb balls: single ones, NumPy object arrays of them, or `Dual`s of them.

The only floats that may enter a function are +-inf, the alpha of a variable that is certain.
"""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from certified_gp.numbers.arithmetic.balls import arb, arb_mat, current_precision, hull
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.pesc.dual import Dual
from certified_gp.pesc.equations import Number

_FAR = 10_000


def _sqrt(x: Number) -> Number:
    if isinstance(x, Dual):
        root = x.value.sqrt()
        return x.chain(root, 1 / (2 * root))
    return x.sqrt()


def _pdf(x: Number) -> Number:
    if isinstance(x, Dual):
        density = _pdf(x.value)
        return x.chain(density, -x.value * density)
    if isinstance(x, float):
        return {np.inf: arb(0), -np.inf: arb(0)}[x]
    return (-x * x / 2).exp() / (2 * arb.pi()).sqrt()


def _cdf(x: Number) -> Number:
    if isinstance(x, Dual):
        return x.chain(_cdf(x.value), _pdf(x.value))
    if isinstance(x, float):
        return {np.inf: arb(1), -np.inf: arb(0)}[x]
    if not x.is_finite():
        return arb.nan()
    # A sweep asks for both Φ(x) and Φ(−x), and erfc is most of its cost. So both come from one small tail.
    positive = x.mid() > 0
    tail = _tail(_Exactly(x if positive else x.neg(exact=True)))
    return 1 - tail if positive else tail


class _Exactly:
    """A finite ball as a key, together with the precision."""

    def __init__(self, ball: arb) -> None:
        self.ball, self._key = ball, (current_precision(), *ball.mid().man_exp(), *ball.rad().man_exp())

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Exactly) and self._key == other._key


@lru_cache(maxsize=4096)
def _tail(x: _Exactly) -> arb:
    """Φ(−x)."""
    z = x.ball / arb(2).sqrt()
    if z > _FAR:
        # Here Arb's own bound for the radius loses about z²/2²⁸ bits. erfc is monotone, so the ends suffice.
        return hull(z.lower().erfc(), z.upper().erfc()) / 2
    return z.erfc() / 2


def _each(function: Callable[[Number], Number], x: Number) -> Number:
    return np.frompyfunc(function, 1, 1)(x)


def _matrix(array: Number) -> arb_mat:
    """A matrix that is used many times may be kept as an `arb_mat`."""
    return array if isinstance(array, arb_mat) else arb_mat(*array.shape, array.ravel().tolist())


def _array(matrix: arb_mat) -> Number:
    return np.array(matrix.entries(), dtype=object).reshape(matrix.nrows(), matrix.ncols())


class BallNumerics:
    """Every result contains the exact one, at the working precision. NaN means unknown."""

    zero: Number = arb(0)
    one: Number = arb(1)

    def sqrt(self, x: Number) -> Number:
        return _each(_sqrt, x)

    def log(self, x: Number) -> Number:
        return _each(arb.log, x)

    def cdf(self, x: Number) -> Number:
        return _each(_cdf, x)

    def pdf(self, x: Number) -> Number:
        return _each(_pdf, x)

    def ratio(self, numerator: Number, denominator: Number) -> Number:
        return numerator / denominator

    def matmul(self, left: Number, right: Number) -> Number:
        return _array(_matrix(left) * _matrix(right))

    def solve(self, matrix: Number, right: Number) -> Number:
        """Raises ZeroDivisionError unless every matrix in the ball is proved invertible."""
        return _array(_matrix(matrix).solve(_matrix(right), algorithm="precond"))

    def floats(self, x: Number) -> Floats:
        return np.asarray(_each(float, x), dtype=np.float64)

    def point(self, x: Number) -> Number:
        return _each(lambda each: arb(each).mid(), x)

    def is_zero(self, x: Number) -> Mask:
        return np.asarray(_each(arb.is_zero, x), dtype=bool)


BALLS = BallNumerics()
