"""The uncertified searches that the performance report compares with. Each returns its trace's indices."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy.special import ndtr
from workloads import COEFFICIENT, Workload


def _search(workload: Workload, scores: Callable[[list[int]], np.ndarray]) -> list[int]:
    trace = list(range(workload.initial)) or [0]  # without data all scores are equal
    while True:
        found = scores(trace)
        if len(trace) == workload.horizon:
            return trace
        if workload.no_repeats:
            found[trace] = -np.inf
        trace.append(int(found.argmax()))


def sklearn_model(workload: Workload):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    lengths = np.array(workload.lengthscale, dtype=float)
    kernel = kernels.RBF(lengths) if workload.nu is None else kernels.Matern(lengths, nu=workload.nu)
    if workload.variance != 1:
        kernel = workload.variance * kernel
    return GaussianProcessRegressor(kernel, alpha=float(workload.noise_variance), optimizer=None)


def sklearn_loop(workload: Workload) -> list[int]:
    model = sklearn_model(workload)

    def scores(trace: list[int]) -> np.ndarray:
        model.fit(workload.points[trace], workload.values[trace] - workload.mean)
        mean, deviation = model.predict(workload.points, return_std=True)
        return mean + COEFFICIENT * deviation

    with warnings.catch_warnings(action="ignore"):
        return _search(workload, scores)


def botorch_model(workload: Workload, trace: list[int]):
    """For a Matérn kernel of variance 1 and mean 0."""
    import gpytorch
    import torch
    from botorch.models import SingleTaskGP

    kernel = gpytorch.kernels.MaternKernel(workload.nu).double()
    kernel.lengthscale = workload.lengthscale
    values = torch.tensor(workload.values[trace])[:, None]
    return SingleTaskGP(
        torch.tensor(workload.points[trace]),
        values,
        torch.full_like(values, workload.noise_variance),
        covar_module=kernel,
        mean_module=gpytorch.means.ZeroMean(),
        outcome_transform=None,
    )


def botorch_scores(model, workload: Workload) -> np.ndarray:
    """In the batches of `optimize_acqf_discrete`, which is much faster than one call to `posterior`."""
    import torch
    from botorch.acquisition import LogExpectedImprovement, UpperConfidenceBound

    if workload.uses_ei:
        acquisition = LogExpectedImprovement(model, best_f=model.train_targets.max())
    else:
        acquisition = UpperConfidenceBound(model, beta=COEFFICIENT**2)
    points = torch.tensor(workload.points)
    with torch.no_grad():
        return torch.cat([acquisition(batch) for batch in points[:, None].split(2048)]).numpy()


def botorch_loop(workload: Workload) -> list[int]:
    with warnings.catch_warnings(action="ignore"):
        return _search(workload, lambda trace: botorch_scores(botorch_model(workload, trace), workload))


def incremental_loop(workload: Workload) -> list[int]:
    """The floor: one new row of L⁻¹K a step, for the Matérn 5/2 kernel of variance 1 and mean 0."""
    scaled = np.ascontiguousarray(workload.points.T) * (np.sqrt(5) / workload.lengthscale)
    squares = np.einsum("ij,ij->j", scaled, scaled)
    rows = np.empty((workload.horizon, len(squares)))
    mean, variance = np.zeros(len(squares)), np.ones(len(squares))
    done = 0

    def scores(trace: list[int]) -> np.ndarray:
        nonlocal done, mean, variance
        for site in trace[done:]:
            z = (-2 * scaled[:, site]) @ scaled
            z += squares
            z += squares[site]
            np.sqrt(np.abs(z, out=z), out=z)
            row = np.exp(-z, out=rows[done])
            row *= 1 + z * (1 + z / 3)
            row -= rows[:done, site] @ rows[:done]
            pivot = np.sqrt(variance[site] + workload.noise_variance)
            row /= pivot
            mean += row * ((workload.values[site] - mean[site]) / pivot)
            variance -= row * row
            done += 1
        if not workload.uses_ei:
            return mean + COEFFICIENT * np.sqrt(variance)
        # The plain formula. It underflows where EI is tiny, but it is the cheapest.
        gain, deviation = mean - workload.values[trace].max(), np.sqrt(variance)
        u = gain / deviation
        return gain * ndtr(u) + deviation * np.exp(u * u / -2) / np.sqrt(2 * np.pi)

    return _search(workload, scores)
