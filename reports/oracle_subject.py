"""A back end with the shortcuts of a fast library, which `oracle_mutants.py` breaks in many small ways.

It centres and scales the inputs, standardises the outputs, merges repeats, and predicts in chunks.
"""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular
from scipy.special import erfcx, ndtr


def correlation(kind, first, second):
    """The values, and their derivatives in the first point."""
    steps = first[:, None] - second[None]
    squared = np.sum(steps**2, axis=2)
    if kind == "rbf":
        values = slopes = np.exp(-squared / 2)
    else:
        z = np.sqrt(5 * squared)
        values, slopes = (1 + z + z * z / 3) * np.exp(-z), 5 / 3 * (1 + z) * np.exp(-z)
    return values, -slopes[..., None] * steps


def merged(x, residuals, noise):
    """One observation for each site, and the part of the log likelihood that merging loses."""
    sites, group = np.unique(x, axis=0, return_inverse=True)
    if len(sites) == len(x):
        return x, residuals, noise, 0
    pooled = 1 / np.bincount(group, 1 / noise)
    averages = pooled * np.bincount(group, residuals / noise)
    scatter = np.sum((residuals - averages[group]) ** 2 / noise)
    lost = scatter + np.sum(np.log(2 * np.pi * noise)) - np.sum(np.log(2 * np.pi * pooled))
    return sites, averages, pooled, -lost / 2


def log_improvement(gain, deviation):
    u = gain / deviation
    log_density = -(u * u + np.log(2 * np.pi)) / 2
    near = np.log(u * ndtr(u) + np.exp(log_density))
    mills = np.log1p(u * np.sqrt(np.pi / 2) * erfcx(-u / np.sqrt(2)))
    series = np.log1p(-3 / u**2) - 2 * np.log(-u)
    logarithm = np.where(u > -1, near, log_density + np.where(u > -1e4, mills, series))
    return np.where(deviation > 0, np.log(deviation) + logarithm, np.log(np.maximum(gain, 0)))


def backend(case):
    kind, lengths, amplitude = (
        case.kernel["type"],
        case.kernel["lengthscale"],
        np.sqrt(case.kernel["variance"]),
    )
    count, centre = len(case.y), case.candidates[0]
    noise = np.full(count, case.noise_variance / amplitude**2)
    x, residuals, noise, lost = merged(case.x, (case.y - case.prior_mean) / amplitude, noise)
    x = (x - centre) / lengths
    lower = cholesky(correlation(kind, x, x)[0] + np.diag(noise), lower=True)
    weights = cho_solve((lower, True), residuals)

    chunk, size = 512, len(case.candidates)
    mean, variance, slope = np.zeros(size), np.zeros(size), np.zeros(case.candidates.shape)
    for start in range(0, size, chunk):
        part = slice(start, start + chunk)
        cross, by_point = correlation(kind, (case.candidates[part] - centre) / lengths, x)
        whitened = solve_triangular(lower, cross.T, lower=True)
        mean[part] = case.prior_mean + amplitude * (cross @ weights)
        variance[part] = amplitude**2 * np.maximum(1 - np.sum(whitened**2, axis=0), 0)
        slope[part] = amplitude * (weights @ by_point) / lengths

    fit = residuals @ weights + 2 * np.sum(np.log(np.diag(lower))) + len(x) * np.log(2 * np.pi)
    return {
        "mean": mean,
        "variance": variance,
        "mean_gradient": slope,
        "log_likelihood": lost - fit / 2 - count * np.log(amplitude),
        "log_ei": log_improvement(mean - case.best - case.xi, np.sqrt(variance)),
        "pick": np.argmax(mean + case.coefficient * np.sqrt(variance)),
    }
