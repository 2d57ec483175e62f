"""Two implementations of the posterior that share no code with the package: in mpmath, and in float64."""

import math

import mpmath
import numpy as np
import scipy.linalg
import scipy.special


class Doubles:
    number, exp, sin, sqrt, pi = float, math.exp, math.sin, math.sqrt, math.pi
    gamma, besselk = math.gamma, scipy.special.kv


class Wide:
    number, exp, sin, sqrt, pi = mpmath.mpf, mpmath.exp, mpmath.sin, mpmath.sqrt, mpmath.pi
    gamma, besselk = mpmath.gamma, mpmath.besselk


def kernel_value(kernel, a, b, m):
    kind = kernel["type"]
    if kind in ("sum", "product"):
        parts = [kernel_value(part, a, b, m) for part in kernel["kernels"]]
        return sum(parts) if kind == "sum" else math.prod(parts)
    a, b = [m.number(v) for v in a], [m.number(v) for v in b]
    return m.number(kernel["variance"]) * _correlation(kernel, a, b, m)


def _correlation(kernel, a, b, m):
    kind, inner = kernel["type"], sum(p * q for p, q in zip(a, b, strict=True))
    if kind == "polynomial":
        return (kernel["offset"] + inner) ** int(kernel["degree"])
    if kind == "tanimoto":
        return 1 if a == b else inner / (sum(p * p for p in a + b) - inner)
    scales = np.broadcast_to(kernel["lengthscale"], len(a)).tolist()
    steps = [(p - q, m.number(scale)) for p, q, scale in zip(a, b, scales, strict=True)]
    if kind == "periodic":
        return m.exp(-2 * sum((m.sin(m.pi * step / kernel["period"]) / scale) ** 2 for step, scale in steps))
    squared = sum((step / scale) ** 2 for step, scale in steps)
    if kind == "rbf":
        return m.exp(-squared / 2)
    if kind == "rational_quadratic":
        return (1 + squared / (2 * kernel["alpha"])) ** -m.number(kernel["alpha"])
    nu = m.number(kernel["nu"])
    z = m.sqrt(2 * nu * squared)
    closed = {0.5: 1, 1.5: 1 + z, 2.5: 1 + z + z * z / 3}
    if kernel["nu"] in closed:
        return closed[kernel["nu"]] * m.exp(-z)
    return 2 ** (1 - nu) / m.gamma(nu) * z**nu * m.besselk(nu, z) if z else 1


def wide_posterior(fields):
    """Means, variances and scores of a vector's `case`, at mpmath's current precision."""
    kernel, x, prior = fields["kernel"], fields["x"], mpmath.mpf(fields["prior_mean"])
    if x:
        covariance = mpmath.matrix([[kernel_value(kernel, a, b, Wide) for b in x] for a in x])
        inverse = (covariance + mpmath.mpf(fields["noise_variance"]) * mpmath.eye(len(x))) ** -1
    means, variances = [], []
    for point in fields["candidates"]:
        column = [kernel_value(kernel, site, point, Wide) for site in x]
        weights = inverse * mpmath.matrix(column) if x else []
        means.append(prior + mpmath.fdot(weights, [value - prior for value in fields["y"]]))
        variances.append(kernel_value(kernel, point, point, Wide) - mpmath.fdot(weights, column))
    scores = [
        m + fields["coefficient"] * mpmath.sqrt(max(v, 0)) for m, v in zip(means, variances, strict=True)
    ]
    return means, variances, scores


def gram(kernel, first, second):
    rows = [[kernel_value(kernel, a, b, Doubles) for b in second.tolist()] for a in first.tolist()]
    return np.array(rows).reshape(len(first), len(second))


def sound_backend(case, jitter=0.0, floor=0.0):
    """The textbook Cholesky posterior. The options plant the faults of real libraries."""
    covariance = gram(case.kernel, case.x, case.x) + (case.noise_variance + jitter) * np.eye(len(case.x))
    factor = np.linalg.cholesky(covariance)
    right = np.column_stack([case.y - case.prior_mean, gram(case.kernel, case.x, case.candidates)])
    whitened = scipy.linalg.solve_triangular(factor, right, lower=True) if len(case.x) else right
    mean = case.prior_mean + whitened[:, 0] @ whitened[:, 1:]
    prior = np.array([kernel_value(case.kernel, point, point, Doubles) for point in case.candidates.tolist()])
    variance = np.maximum(prior - (whitened[:, 1:] ** 2).sum(axis=0), floor)
    return mean, variance, np.argmax(mean + case.coefficient * np.sqrt(variance))
