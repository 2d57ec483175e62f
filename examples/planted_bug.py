"""Find and shrink a bug planted in a small NumPy back end, then prove the fix.

It needs Hypothesis: pip install 'certified-gp[testing]'
"""

import numpy as np
from hypothesis import Phase, given, settings

from certified_gp import testing
from certified_gp.testing import strategies


def rbf(kernel, first, second):
    steps = (first[:, None, :] - second[None, :, :]) / kernel["lengthscale"]
    return kernel["variance"] * np.exp(-0.5 * (steps**2).sum(axis=2))


def backend(case, fixed=False):
    """A posterior that saves work by averaging the observations made at one site."""
    sites, group, counts = np.unique(case.x, axis=0, return_inverse=True, return_counts=True)
    averages = np.bincount(group.ravel(), case.y, len(sites)) / counts
    # The planted bug: an average of n observations has 1/n of the noise variance.
    noise = case.noise_variance / (counts if fixed else np.ones(len(sites)))
    cross = rbf(case.kernel, sites, case.candidates)
    weights = np.linalg.solve(rbf(case.kernel, sites, sites) + np.diag(noise), cross)
    mean = case.prior_mean + (averages - case.prior_mean) @ weights
    variance = np.maximum(case.kernel["variance"] - (cross * weights).sum(axis=0), 0)
    return mean, variance, np.argmax(mean + case.coefficient * np.sqrt(variance))


def fixed_backend(case):
    return backend(case, fixed=True)


def hunt(function):
    """The failure on the smallest case that Hypothesis finds, or None."""

    @settings(derandomize=True, database=None, deadline=None, phases=[Phase.generate, Phase.shrink])
    @given(strategies.cases("rbf"))
    def agrees_with_the_oracle(case):
        testing.assert_backend(function, case)

    try:
        agrees_with_the_oracle()
    except testing.Mismatch as failure:
        return failure
    return None


def main():
    random = np.random.default_rng(0)
    ordinary = testing.Case(
        x=random.random((20, 2)),
        y=random.normal(size=20),
        candidates=random.random((50, 2)),
        kernel={"type": "rbf", "lengthscale": 0.3},
        noise_variance=0.01,
    )
    testing.assert_backend(backend, ordinary)
    print("1. On random sites the bug does not show.\n")

    failure = hunt(backend)
    print("2. Hypothesis finds it, and shrinks the case.", failure, *failure.__notes__, sep="\n")

    testing.replay(failure.path, fixed_backend)
    passed = testing.assert_backend(fixed_backend, kernels="rbf")
    print(f"\n3. The fix passes the saved case, and {sum(passed.values())} bundled ones: {passed}")


if __name__ == "__main__":
    main()
