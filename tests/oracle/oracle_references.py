"""Implementations of the posterior that share no code with the package: in mpmath, and in float64."""

import math
from fractions import Fraction
from pathlib import Path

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
    a, b = ([m.number(point[d]) for d in kernel.get("dims", range(len(point)))] for point in (a, b))
    return m.number(kernel["variance"]) * _correlation(kernel, a, b, m)


def _correlation(kernel, a, b, m):
    kind, inner = kernel["type"], sum(p * q for p, q in zip(a, b, strict=True))
    if kind == "constant":
        return 1
    if kind == "exp_sine_squared":
        distance = m.sqrt(sum((p - q) ** 2 for p, q in zip(a, b, strict=True)))
        return m.exp(-2 * (m.sin(m.pi * distance / kernel["period"]) / kernel["lengthscale"]) ** 2)
    if kind == "polynomial":
        return (kernel["offset"] + inner) ** int(kernel["degree"])
    if kind == "tanimoto":
        return 1 if a == b else inner / (sum(p * p for p in a + b) - inner)
    scales = np.broadcast_to(kernel["lengthscale"], len(a)).tolist()
    steps = [(p - q, m.number(scale)) for p, q, scale in zip(a, b, scales, strict=True)]
    if kind == "periodic":
        periods = zip(steps, np.broadcast_to(kernel["period"], len(a)).tolist(), strict=True)
        return m.exp(
            -2 * sum((m.sin(m.pi * step / period) / scale) ** 2 for (step, scale), period in periods)
        )
    squared = sum((step / scale) ** 2 for step, scale in steps)
    if kind == "rbf":
        return m.exp(-squared / 2)
    if kind == "rational_quadratic":
        return (1 + squared / (2 * m.number(kernel["alpha"]))) ** -m.number(kernel["alpha"])
    nu = m.number(kernel["nu"])
    z = m.sqrt(2 * nu * squared)
    closed = {0.5: 1, 1.5: 1 + z, 2.5: 1 + z + z * z / 3}
    if kernel["nu"] in closed:
        return closed[kernel["nu"]] * m.exp(-z)
    return 2 ** (1 - nu) / m.gamma(nu) * z**nu * m.besselk(nu, z) if z else 1


def wide_covariance(fields):
    kernel, x = fields["kernel"], fields["x"]
    noises = np.broadcast_to(fields["noise_variance"], len(x)).tolist()
    return mpmath.matrix([[kernel_value(kernel, a, b, Wide) for b in x] for a in x]) + mpmath.diag(noises)


def wide_log_likelihood(fields):
    covariance = wide_covariance(fields)
    residuals = mpmath.matrix([mpmath.mpf(value) - fields["prior_mean"] for value in fields["y"]])
    fit = mpmath.fdot(residuals, mpmath.lu_solve(covariance, residuals))
    return -(fit + mpmath.log(mpmath.det(covariance)) + len(residuals) * mpmath.log(2 * mpmath.pi)) / 2


def wide_posterior(fields):
    """Means, variances and scores of a vector's `case`, at mpmath's current precision."""
    kernel, x, prior = fields["kernel"], fields["x"], mpmath.mpf(fields["prior_mean"])
    if x:
        inverse = wide_covariance(fields) ** -1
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


def as_fraction(value):
    sign, mantissa, exponent, _ = mpmath.mpf(value)._mpf_
    return (-1) ** sign * int(mantissa) * Fraction(2) ** int(exponent)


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


EXAMPLE_SOURCE = (Path(__file__).resolve().parents[2] / "examples" / "numpy_backend.py").read_text("utf-8")


def backend_from(source):
    """The back end of the example, or of an edited copy."""
    names = {"__name__": "example"}
    exec(source, names)
    return names["backend"]
