"""A run in which many cases fail alike names the cause, and no other."""

import numpy as np
import pytest
from scipy.linalg import cho_solve

from certified_gp import testing


def moments(case, dtype="float64", **changes):
    given = {**vars(case), **case.kernel, **changes}
    x, y, points, lengths = (
        np.asarray(given[name], dtype) for name in ("x", "y", "candidates", "lengthscale")
    )

    def rbf(first, second):
        return given["variance"] * np.exp(-(((first[:, None] - second) / lengths) ** 2).sum(axis=2) / 2)

    factor = np.linalg.cholesky(rbf(x, x) + (given["noise_variance"] * np.eye(len(x))).astype(dtype))
    weights = cho_solve((factor, True), rbf(x, points))
    mean = given["prior_mean"] + (y - given["prior_mean"]) @ weights
    return np.array([mean, given["variance"] - (rbf(x, points) * weights).sum(axis=0)])


def reusing_the_first_chunk(case, size=16):
    return np.resize(moments(case)[:, :size].T, (len(case.candidates), 2)).T


def merging_without_the_prior_mean(case):
    sites, group, counts = np.unique(case.x, axis=0, return_inverse=True, return_counts=True)
    y = np.bincount(group.ravel(), case.y, len(sites)) / counts + case.prior_mean * (counts > 1)
    return moments(case, x=sites, y=y, noise_variance=case.noise_variance / counts)


def noisier(change):
    return lambda case: moments(case, noise_variance=change(case.noise_variance, case.kernel["variance"]))


def lengths(change):
    return lambda case: moments(case, lengthscale=change(np.array(case.kernel["lengthscale"])))


QUICK = {
    "1.25e-12 is added to the noise": noisier(lambda noise, _: noise + 1.25e-12),
    "when the prior mean is 0, and also when no point is observed twice.": merging_without_the_prior_mean,
}
SLOW = {
    "1e-06 is added to the noise": noisier(lambda noise, _: noise + 1e-6),
    "1e-08 times the kernel's variance": noisier(lambda noise, variance: noise + 1e-8 * variance),
    "noise variance is raised to at least 0.0001": noisier(lambda noise, _: max(noise, 1e-4)),
    "noise variance is squared": noisier(lambda noise, _: noise**2),
    "Variances are raised to at least 1e-10": lambda case: np.maximum(moments(case), [[-np.inf], [1e-10]]),
    "prior mean is ignored": lambda case: moments(case, prior_mean=0),
    "is not added back": lambda case: moments(case) - [[case.prior_mean], [0]],
    "is not taken off y": lambda case: moments(case, y=case.y + case.prior_mean),
    "includes the noise": lambda case: np.add(moments(case), [[0], [case.noise_variance]]),
    "standard deviation is returned": lambda case: (moments(case)[0], abs(moments(case)[1]) ** 0.5),
    "float32": lambda case: moments(case, "float32"),
    "ℓ is used where ℓ² belongs": lengths(np.sqrt),
    "acts as ℓ/√2": lengths(lambda scale: scale * 0.5**0.5),
    "first length scale serves": lengths(lambda scale: scale.flat[0]),
    "when the candidate that was wrong is the only one.": reusing_the_first_chunk,
}


@pytest.fixture(scope="module")
def bundled():
    return testing.default_cases("rbf", max_observations=40, max_candidates=40)


@pytest.mark.parametrize("words", [*QUICK, *(pytest.param(each, marks=pytest.mark.slow) for each in SLOW)])
def test_the_cause_is_named_and_one_file_is_left(words, bundled, tmp_path):
    with pytest.raises(testing.Mismatch) as caught:
        testing.assert_backend(lambda case: tuple((QUICK | SLOW)[words](case)), bundled, save_to=tmp_path)
    error = caught.value
    assert words in error.causes[0]
    assert error.causes[0] in str(error)
    assert [other for other in error.causes[1:] if "Likely cause" in other] == []
    assert list(tmp_path.iterdir()) == [error.path]
    assert len(str(error).splitlines()) < 30
    testing.replay(error.failures[-1].path, lambda case: tuple(moments(case)))


def test_no_cause_is_named_where_many_would_give_the_same_numbers(bundled, tmp_path):
    tiny = [case for case in bundled if case.kernel["variance"] < 1e-9][:4]
    with pytest.raises(testing.Mismatch) as caught:
        testing.assert_backend(lambda case: tuple(moments(case, noise_variance=1)), tiny, save_to=tmp_path)
    assert "Likely cause" not in str(caught.value)


def test_random_errors_are_given_no_cause(bundled, tmp_path):
    source = np.random.default_rng(0)
    with pytest.raises(testing.Mismatch) as caught:
        testing.assert_backend(
            lambda case: tuple(moments(case) * source.uniform(1, 2, len(case.candidates))),
            bundled[:20],
            save_to=tmp_path,
        )
    assert caught.value.causes == ()


@pytest.mark.slow
@pytest.mark.parametrize("size", [32, 1000, 2048, 4096])
def test_a_fault_past_any_usual_size_of_a_chunk_is_caught(size, tmp_path):
    large = [case for case in testing.default_cases("rbf", max_observations=40) if case.sample]
    with pytest.raises(testing.Mismatch) as caught:
        testing.assert_backend(
            lambda case: tuple(reusing_the_first_chunk(case, size)), large, save_to=tmp_path
        )
    assert caught.value.candidate >= size
