"""The PESC arithmetics in which every result contains the exact one, and NaN means unknown.

`BALLS` acts on Arb balls at the working precision: single ones, NumPy object arrays of them, or `Dual`s of
them. The only floats that may enter its functions are ±∞, the alpha of a variable that is certain.
`PAIRS` acts on whole arrays of balls in pairs of doubles. It serves the candidates, not EP.
"""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from certified_gp.numbers.arithmetic.balls import arb, arb_mat, hull
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.pesc.dual import Dual
from certified_gp.pesc.equations import Arithmetic, Number

_FAR = 10_000


def _normal(x: Number) -> tuple[Number, Number, Number]:
    if isinstance(x, Dual):
        below, above, density = _normal(x.value)
        return x.chain(below, density), x.chain(above, -density), x.chain(density, -x.value * density)
    if isinstance(x, float):
        return {np.inf: (arb(1), arb(0), arb(0)), -np.inf: (arb(0), arb(1), arb(0))}[x]
    if not x.is_finite():
        return arb.nan(), arb.nan(), arb.nan()
    # erfc is most of a sweep's cost, so both Φ(x) and Φ(−x) come from the one small tail.
    positive = x.mid() > 0
    z = (x if positive else x.neg(exact=True)) / arb(2).sqrt()
    # Far out, Arb's own bound for the radius loses about z²/2²⁸ bits. erfc is monotone, so the ends suffice.
    tail = (hull(z.lower().erfc(), z.upper().erfc()) if z > _FAR else z.erfc()) / 2
    density = (-x * x / 2).exp() / (2 * arb.pi()).sqrt()
    return (1 - tail, tail, density) if positive else (tail, 1 - tail, density)


def _in_flint(operation: Callable[[arb_mat, arb_mat], arb_mat], left: Number, right: Number) -> Number:
    """An operation on two matrices, or on two stacks of them. `left` may already be an `arb_mat`."""
    if right.ndim > 2:
        return np.stack([_in_flint(operation, *pair) for pair in zip(left, right, strict=True)])
    if not isinstance(left, arb_mat):
        left = arb_mat(left.tolist())
    return np.array(operation(left, arb_mat(right.tolist())).tolist(), dtype=object)


BALLS = Arithmetic(
    normal=np.frompyfunc(_normal, 1, 3),
    log=np.frompyfunc(arb.log, 1, 1),
    matmul=partial(_in_flint, operator.mul),
    # It raises ZeroDivisionError unless every matrix in the ball is proved invertible.
    solve=partial(_in_flint, lambda matrix, right: matrix.solve(right, algorithm="precond")),
    zero=arb(0),
    one=arb(1),
    point=np.frompyfunc(lambda each: arb(each).mid(), 1, 1),
)
PAIRS = Arithmetic(
    normal=lambda x: (x.normal_cdf(), (-x).normal_cdf(), x.normal_pdf()),
    sqrt=PairBalls.sqrt,
    log=PairBalls.log,
)
