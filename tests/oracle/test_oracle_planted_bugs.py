"""Each bug is a small edit of examples/numpy_backend.py. A bundled case must catch it and name its effect."""

import pytest
from oracle_references import EXAMPLE_SOURCE, backend_from

from certified_gp import testing

CHOLESKY = "np.linalg.cholesky(gram + noise * identity)"
ALPHA = "alpha = cho_solve((factor, True), residuals)"
LENGTHSCALE = "log_likelihood_gradient/lengthscale"
# The text, its replacement, a situation that shows the bug, and a quantity that is then wrong.
BUGS = {
    "observations after the 128th are dropped": (
        "case.x, case.y, case.candidates, case.noise_variance",
        "case.x[:128], case.y[:128], case.candidates, case.noise_variance",
        "mixed",
        "mean",
    ),
    "an 8-bit counter wraps at 256": (
        "residuals = y - case.prior_mean",
        "residuals = y[np.arange(len(y)).astype(np.uint8)] - case.prior_mean",
        "past-256",
        "mean",
    ),
    "a loose iterative solve past 800": (
        ALPHA,
        f"{ALPHA} if len(x) <= 800 else cg(factor @ factor.T, residuals, rtol=1e-6)[0]",
        "past-800",
        "mean",
    ),
    "columns after the 16th are ignored": (
        "(steps**2).sum(axis=2)",
        "(steps[..., :16] ** 2).sum(axis=2)",
        "mixed",
        "variance",
    ),
    "a fixed jitter": (CHOLESKY, CHOLESKY.replace("noise", "(noise + 1e-12)"), "mixed", "variance"),
    "a floor on the variance": ("diagonal(), 0)", "diagonal(), 1e-12)", "mixed", "variance"),
    "the noises are averaged": (
        CHOLESKY,
        CHOLESKY.replace("noise", "np.mean(noise)"),
        "mixed",
        "mean",
    ),
    "the squared distance is expanded": (
        "(steps**2).sum(axis=2)",
        "np.maximum(((first / lengths) ** 2).sum(1)[:, None] + ((second / lengths) ** 2).sum(1)"
        " - 2 * (first / lengths) @ (second / lengths).T, 0)",
        "mixed",
        "mean",
    ),
    "only the diagonal of the covariance is updated": (
        "[0] - cross @ weights",
        "[0] - np.diag((cross @ weights).diagonal())",
        "mixed",
        "covariance",
    ),
    "the determinant underflows or is rounded": (
        "2 * np.log(factor.diagonal()).sum()",
        "np.log(np.prod(factor.diagonal().astype(np.float32) ** 2))",
        "mixed",
        "log_likelihood",
    ),
    "the likelihood lacks its constant": (" + len(x) * np.log(2 * np.pi)", "", "mixed", "log_likelihood"),
    "the gradient is in the log length scale": (
        "-by_point * steps",
        "-by_point * steps * lengths",
        "mixed",
        LENGTHSCALE,
    ),
    "the gradient takes only the diagonal of the inverse": (
        "- cho_solve((factor, True), identity))",
        "- identity * cho_solve((factor, True), identity))",
        "mixed",
        LENGTHSCALE,
    ),
    "the variance's gradient lacks its 2": ("-2 * np.einsum", "-np.einsum", "mixed", "variance_gradient"),
    "the gradient in x uses the first length scale": (
        "* steps / lengths",
        "* steps / lengths.flat[0]",
        "mixed",
        "mean_gradient",
    ),
    "the gradient divides by a distance of 0": (
        "(1 + z) * np.exp(-z)",
        "(z + z * z) * np.exp(-z) / z",
        "mixed",
        "mean_gradient",
    ),
    "log EI is the logarithm of EI": ("np.where(u > -1, near, far)", "near", "tail-40", "log_ei"),
    "the series for log EI starts too early": ("u > -100", "u > -10", "tail-4", "log_ei"),
    "log PI is the logarithm of PI": (", log_ndtr(u)", ", np.log(ndtr(u))", "tail-40", "log_pi"),
    "xi has the wrong sign": ("- case.xi", "+ case.xi", "tail-4", "log_ei"),
    "the pick maximises EI that has underflowed": (
        '"ei": log_ei,',
        '"ei": np.exp(log_ei),',
        "tail-1e3",
        "pick",
    ),
}
QUICK = ("a fixed jitter", "the gradient is in the log length scale", "log EI is the logarithm of EI")


@pytest.fixture(scope="module")
def bundled():
    return testing.default_cases(
        "matern52", acquisition="ei", noise_per_observation=True, max_observations=None, max_candidates=20
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "bug", [pytest.param(bug, marks=[pytest.mark.slow] * (bug not in QUICK)) for bug in BUGS]
)
def test_a_planted_bug_is_caught(bug, bundled, tmp_path):
    text, replacement, situation, quantity = BUGS[bug]
    assert EXAMPLE_SOURCE.count(text) == 1
    faulty = backend_from("from scipy.sparse.linalg import cg\n" + EXAMPLE_SOURCE.replace(text, replacement))
    sound, key = backend_from(EXAMPLE_SOURCE), quantity.partition("/")[0]
    for case in (case for case in bundled if f"/{situation}" in case.name):
        try:
            testing.assert_backend(lambda case: {key: faulty(case)[key]}, case, save_to=tmp_path)
        except testing.Mismatch as error:
            if quantity in error.quantities:
                testing.assert_backend(lambda case: {key: sound(case)[key]}, case)
                return
    pytest.fail("no case shows the bug")


@pytest.mark.slow
@pytest.mark.parametrize(
    "choices",
    [
        {"kernels": "matern52", "acquisition": "ei"},
        {"kernels": "rbf", "acquisition": "pi", "max_observations": 200},
        {"kernels": "matern52", "dtype": "float32", "max_observations": 200},
    ],
)
def test_the_back_end_without_a_bug_passes_everything(choices):
    passed = testing.assert_backend(backend_from(EXAMPLE_SOURCE), noise_per_observation=True, **choices)
    assert sum(passed.values()) > 50
