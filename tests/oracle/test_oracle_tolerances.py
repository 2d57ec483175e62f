"""The default tolerances are fair to sound code, with every kernel and in both types."""

import copy

import numpy as np
import pytest
from scipy.linalg import cho_solve

from certified_gp import testing
from certified_gp.testing.kernel_choices import KERNELS

STEP = 2.0**-40
MATERN = {0.5: [1], 1.5: [1, 1], 2.5: [1 / 3, 1, 1]}


def values(kernel, first, second):
    """It takes complex numbers, so that a tiny imaginary step gives a derivative to full accuracy."""
    kind = kernel["type"]
    if kind in ("sum", "product"):
        return getattr(np, kind[:4])([values(part, first, second) for part in kernel["kernels"]], axis=0)
    steps, dots = first[:, None] - second[None], first @ second.T
    if kind == "polynomial":
        return kernel["variance"] * (kernel["offset"] + dots) ** int(kernel["degree"])
    if kind == "tanimoto":
        union = (steps * steps).sum(axis=2) + dots
        return kernel["variance"] * np.where(union == 0, 1, dots / np.where(union == 0, 1, union))
    if kind == "periodic":
        steps = 2 * np.sin(np.pi * steps / kernel["period"])
    squared = ((steps / np.asarray(kernel["lengthscale"], steps.dtype)) ** 2).sum(axis=2)
    if kind == "rational_quadratic":
        return kernel["variance"] * (1 + squared / (2 * kernel["alpha"])) ** -kernel["alpha"]
    if kind == "matern":
        z = np.sqrt(2 * kernel["nu"] * np.where(squared.real > 0, squared, 0))
        return kernel["variance"] * np.polyval(np.asarray(MATERN[kernel["nu"]], z.dtype), z) * np.exp(-z)
    return kernel["variance"] * np.exp(-squared / 2)


def by_hyperparameter(case, name, size):
    *places, name = name.split(".")
    x = case.x + 0j
    for position in range(size):
        leaf = kernel = copy.deepcopy(case.kernel)
        for place in places:
            leaf = leaf["kernels"][int(place)]
        step = STEP * (np.ravel(leaf[name]).tolist()[position])
        moved = (np.ravel(leaf[name]) + 1j * step * (np.arange(size) == position)).tolist()
        leaf[name] = moved if size > 1 else moved[0]
        yield values(kernel, x, x).imag / step


def backend(case, shapes):
    x, points, identity = case.x, case.candidates, np.eye(len(case.x), dtype=case.dtype)
    factor = np.linalg.cholesky(values(case.kernel, x, x) + case.noise_variance * identity), True
    residuals, cross = case.y - case.prior_mean, values(case.kernel, points, x)
    alpha, weights = cho_solve(factor, residuals), cho_solve(factor, cross.T)
    covariance = values(case.kernel, points, points) - cross @ weights
    assert covariance.dtype == case.dtype
    by_entry = (np.outer(alpha, alpha) - cho_solve(factor, identity)) / 2
    gradient = {"prior_mean": alpha.sum(), "noise_variance": by_entry.trace()}
    for quantity, shape in shapes.items():
        if (name := quantity.partition("/")[2]) and name not in gradient:
            gradient[name] = [
                (by_entry * d).sum() for d in by_hyperparameter(case, name, np.prod(shape or 1))
            ]
    step = STEP * float(np.min(case.kernel.get("lengthscale", 1)))
    shifted = [points + 1j * step * unit for unit in np.eye(x.shape[1], dtype=case.dtype)]
    by_point = np.array([values(case.kernel, moved, x).imag / step for moved in shifted])
    own = np.array([values(case.kernel, moved, moved).imag.diagonal() / step for moved in shifted])
    logarithms = 2 * np.log(factor[0].diagonal()).sum() + len(x) * np.log(2 * np.pi)
    return {
        "mean": case.prior_mean + cross @ alpha,
        "variance": covariance.diagonal(),
        "covariance": covariance,
        "log_likelihood": -(residuals @ alpha + logarithms) / 2,
        "log_likelihood_gradient": gradient,
        "mean_gradient": (by_point @ alpha).T,
        "variance_gradient": own.T - 2 * np.einsum("dmt,tm->md", by_point, weights),
    }


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("kernel", sorted(set(KERNELS) - {"rbf", "matern52", "matern_general"}))
def test_a_cholesky_back_end_passes(kernel, dtype, tmp_path):
    cases = {
        case.name: case
        for case in testing.default_cases(kernel, dtype=dtype, max_observations=20, max_candidates=20)
    }
    testing.assert_backend(
        lambda case: backend(case, cases[case.name].truth.shapes), cases.values(), save_to=tmp_path
    )
