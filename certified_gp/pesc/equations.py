"""The corrected equations of PESC, written once for every kind of number.

Each function uses only `+ - * /` and the `Arithmetic` that it is given, so the same code runs on
float arrays, on balls, on dual numbers and on sympy expressions. Scalar formulas act elementwise.

N(m, v) has variance v. A site is exp(-a t^2/2 + b t). (m, v) is a marginal of the approximation q
and (mc, vc) its cavity. d1 and d2 are the first two derivatives of log Z in the cavity mean.

The tags name equations of Hernandez-Lobato et al.: M is the ICML 2015 paper, S its supplement and
J the JMLR 2016 paper. `certified-gp caveats` shows where the printed forms differ from these.
"""

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from certified_gp.numbers.exact.arrays import Floats

Number: TypeAlias = Any
"""A float, ball, dual number or symbol, or a NumPy array of them."""

Weight: TypeAlias = Any
"""A probability or density. Weights are only added and multiplied, and the quotient of two is a `Number`.
So floats can hold them as logarithms, and survive far tails. Elsewhere they are ordinary numbers."""


@dataclass(frozen=True)
class Arithmetic:
    """What PESC needs of a kind of number, beyond the four operations."""

    normal: Callable[[Number], tuple[Weight, Weight, Weight]]
    """Phi(x), Phi(-x) and phi(x), of the standard normal distribution."""
    log: Callable[[Number], Number]
    sqrt: Callable[[Number], Number] = np.sqrt
    matmul: Callable[[Number, Number], Number] = operator.matmul
    solve: Callable[[Number, Number], Number] = np.linalg.solve
    zero: Number = 0.0
    one: Number = 1.0
    point: Callable[[Number], Number] = np.asarray
    """A nearby value without a radius."""


def doubles(x: Number) -> Floats:
    """Nearby doubles, to steer an iteration. They prove nothing."""
    return np.asarray(x, dtype=np.float64)


def cavity(m: Number, v: Number, a: Number, b: Number) -> tuple[Number, Number]:
    """(mc, vc) of N(m, v) divided by a site; proper if a v < 1 (S17-18, S28, J39, J52).

    This is vc = 1/(1/v - a) and mc = vc (m/v - b), with the division by v cleared.
    """
    kept = 1 - a * v
    return (m - v * b) / kept, v / kept


def standardised(mean: Number, variance: Number, ops: Arithmetic) -> Number:
    """alpha. Within EP its arguments are the cavity's moments, not those of q (S19)."""
    return mean / ops.sqrt(variance)


def difference_variance(v11: Number, v22: Number, v12: Number) -> Number:
    """s = Var(f(x) - f(x*)) (S23, J57)."""
    return v11 + v22 - 2 * v12


def feasibility_slope(alpha: Number, ops: Arithmetic) -> Number:
    """dlogZ/dalpha for the factor 1[c >= 0], whose Z is Phi(alpha) (S29, J54)."""
    z, _, density = ops.normal(alpha)
    return density / z


def optimality_slopes(
    alpha: Number, constraint_alphas: Sequence[Number], ops: Arithmetic
) -> tuple[Number, list[Number]]:
    """beta = dlogZ/dalpha and each beta_k = dlogZ/dalpha_k (S20-25, J41, J62, J64).

    The factor is 1 - 1[all c_k >= 0] 1[f(x) < f(x*)], and alpha belongs to f(x) - f(x*), so
    Z = 1 - Phi(-alpha) prod_k Phi(alpha_k). Z is summed over which event is the first to fail,
    which leaves no cancellation, and no Phi is divided by, so any alpha may be infinite.
    """
    z, all_so_far, density = ops.normal(alpha)
    holds, densities = [all_so_far], [density]
    for probability, fails, density in map(ops.normal, constraint_alphas):
        z = z + all_so_far * fails
        all_so_far = all_so_far * probability
        holds.append(probability)
        densities.append(density)
    sizes = [math.prod(holds[:k] + holds[k + 1 :], start=each) / z for k, each in enumerate(densities)]
    return sizes[0], [-size for size in sizes[1:]]


def derivatives(alpha: Number, beta: Number, vc: Number, ops: Arithmetic) -> tuple[Number, Number]:
    """(d1, d2) from beta = dlogZ/dalpha, for either factor (S21, S29, J41, J54, J63).

    Z is affine in Phi(alpha) and phi' = -alpha phi, so dbeta/dalpha = -beta (alpha + beta).
    """
    return beta / ops.sqrt(vc), -beta * (alpha + beta) / vc


def site(mc: Number, vc: Number, d1: Number, d2: Number) -> tuple[Number, Number]:
    """The (a, b) that gives the cavity the tilted moments (S22, S30, J42, J54+, J62).

    This is a = -1/(1/d2 + vc) and b = (mc - d1/d2) a, but stays defined at d2 = 0. With the
    cavity of f(x) - f(x*), it is the (tau, nu) of the objective's rank-one site.
    """
    shrinkage = 1 + vc * d2
    return -d2 / shrinkage, (d1 - mc * d2) / shrinkage


def tilted_mean(mean: Number, covariance: Number, d1: Number) -> Number:
    """The mean of a variable after a factor on t, given its covariance with t (S37, J59, J61).

    For a constraint the variable is t itself, and the covariance is its variance. For the
    objective t = f(x) - f(x*), and the covariance is V11 - V12.
    """
    return mean + covariance * d1


def tilted_variance(variance: Number, covariance: Number, d2: Number) -> Number:
    """The variance that goes with `tilted_mean`. It may grow (S37, J58, J60)."""
    return variance + covariance * (covariance * d2)


def damp(new: Number, old: Number, step: Number) -> Number:
    """A natural parameter of the site new^step * old^(1 - step) (S38, J65)."""
    return step * new + (1 - step) * old


def absorb(mean: Number, covariance: Number, a: Number, b: Number, ops: Arithmetic) -> tuple[Number, Number]:
    """(pull, reduction) of N(mean, K) times one site on each coordinate. These are arrays.

    With A = diag(a), the product is N(m, W) where m = mean + K pull and W = K - K reduction K:

        pull = (I + A K)^-1 (b - A mean)        reduction = (I + A K)^-1 A

    For invertible K, reduction = K^-1 - K^-1 W K^-1. Neither K nor A has to be invertible.
    This and the next two functions also take stacks of problems along leading axes.
    """
    identity, down = np.identity(a.shape[-1], dtype=int), a[..., None]
    right = np.concatenate([(b - a * mean)[..., None], identity * down], axis=-1)
    solution = ops.solve(identity + down * covariance, right)
    return solution[..., 0], solution[..., 1:]


def propagate_mean(prior: Number, columns: Number, pull: Number, ops: Arithmetic) -> Number:
    """The mean under q at each x, where column x of `columns` is k(x) (S34+, J56+)."""
    return prior + ops.matmul(pull[..., None, :], columns)[..., 0, :]


def propagate_covariance(
    prior: Number, left: Number, reduction: Number, right: Number, ops: Arithmetic
) -> Number:
    """k(x, x') - k(x)' {K^-1 - K^-1 W K^-1} k(x') for each pair of columns (S34+, J56+).

    `left` holds the k(x). `right` holds as many k(x'), or a single one for all x.
    """
    return prior - (left * ops.matmul(reduction, right)).sum(axis=-2)


def predictive_variance(latent: Number, noise: Number) -> Number:
    """The variance of an observation. `latent` already accounts for the data's noise (J10)."""
    return latent + noise


def entropy_drop(before: Number, after: Number, ops: Arithmetic) -> Number:
    """One task's score for one minimiser, from its two predictive variances (M8, M16, J13)."""
    return ops.log(before / after) / 2


def expected_improvement(mean: Number, variance: Number, best: Number, ops: Arithmetic) -> Number:
    """E max(0, best - f) for f ~ N(mean, variance) (M2, J2)."""
    z = standardised(best - mean, variance, ops)
    below, above, density = ops.normal(z)
    whole = below + above  # The weight 1: dividing by it turns a weight into a number.
    return ops.sqrt(variance) * (z * (below / whole) + density / whole)
