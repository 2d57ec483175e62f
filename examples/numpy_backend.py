"""A small NumPy back end that returns everything which the regression oracle can judge.

It has the RBF and Matérn 5/2 kernels, and computes in the type of the case's arrays.
"""

import numpy as np
from scipy.linalg import cho_solve
from scipy.special import erfcx, log_ndtr, ndtr

from certified_gp import testing


def kernel(spec, first, second):
    """The kernel's values, and their derivatives in the first point and in each length scale."""
    lengths = np.asarray(spec["lengthscale"], first.dtype)
    steps = (first[:, None] - second[None]) / lengths
    squared = (steps**2).sum(axis=2)
    if spec["type"] == "rbf":
        values = slopes = spec["variance"] * np.exp(-squared / 2)
    else:
        z = np.sqrt(5 * squared)
        values = spec["variance"] * (1 + z + z * z / 3) * np.exp(-z)
        slopes = spec["variance"] * 5 / 3 * (1 + z) * np.exp(-z)
    by_point = -slopes[..., None] * steps / lengths
    return values, by_point, -by_point * steps


def log_improvement(gain, deviation):
    """The logarithms of EI and PI. Each formula is used only where it keeps its digits."""
    with np.errstate(all="ignore"):
        u = np.where(deviation > 0, gain / deviation, np.where(gain > 0, np.inf, -np.inf))
        log_density = -u * u / 2 - np.log(2 * np.pi) / 2
        near = np.log(gain * ndtr(u) + deviation * np.exp(log_density))
        mills = np.log1p(u * np.sqrt(np.pi / 2) * erfcx(-u / np.sqrt(2)))
        series = np.log1p(-3 / u**2 + 15 / u**4) - 2 * np.log(-u)
        far = np.log(deviation) + log_density + np.where(u > -100, mills, series)
    return np.where(u > -1, near, far), log_ndtr(u)


def backend(case):
    x, y, points, noise = case.x, case.y, case.candidates, case.noise_variance
    identity = np.eye(len(x), dtype=x.dtype)
    gram, _, by_length = kernel(case.kernel, x, x)
    factor = np.linalg.cholesky(gram + noise * identity)
    residuals = y - case.prior_mean
    alpha = cho_solve((factor, True), residuals)

    cross, by_point, _ = kernel(case.kernel, points, x)
    weights = cho_solve((factor, True), cross.T)
    mean = case.prior_mean + cross @ alpha
    covariance = kernel(case.kernel, points, points)[0] - cross @ weights
    variance = np.maximum(covariance.diagonal(), 0)

    log_determinant = 2 * np.log(factor.diagonal()).sum()
    by_entry = (np.outer(alpha, alpha) - cho_solve((factor, True), identity)) / 2
    by_lengths = np.einsum("ij,ijd->d", by_entry, by_length)

    log_ei, log_pi = log_improvement(mean - case.best - case.xi, np.sqrt(variance))
    scores = {"ucb": mean + case.coefficient * np.sqrt(variance), "ei": log_ei, "pi": log_pi}
    return {
        "mean": mean,
        "variance": variance,
        "covariance": covariance,
        "log_likelihood": -(residuals @ alpha + log_determinant + len(x) * np.log(2 * np.pi)) / 2,
        "log_likelihood_gradient": {
            "variance": (by_entry * gram).sum() / case.kernel["variance"],
            "lengthscale": by_lengths if np.ndim(case.kernel["lengthscale"]) else by_lengths.sum(),
            "noise_variance": by_entry.diagonal() if np.ndim(noise) else by_entry.trace(),
            "prior_mean": alpha.sum(),
        },
        "mean_gradient": np.einsum("mtd,t->md", by_point, alpha),
        "variance_gradient": -2 * np.einsum("mtd,tm->md", by_point, weights),
        "log_ei": log_ei,
        "log_pi": log_pi,
        "pick": np.argmax(scores[case.acquisition]),
    }


if __name__ == "__main__":
    passed = testing.assert_backend(backend, kernels="matern52", acquisition="ei", noise_per_observation=True)
    print(f"The back end passes {sum(passed.values())} cases: {passed}")
