from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, norm

import certified_gp as cgp
from certified_gp.kernels.approx import profile
from certified_gp.search.fitting import fitter
from certified_gp.search.fitting.approx_density import Density
from certified_gp.search.fitting.fitter import FitModel, Fitter

GIVEN = FitModel(cgp.kernels.Matern(), Fraction(1, 100), Fraction(0))
ROWS = [[Fraction(a, 7), Fraction(b, 4), label] for a in range(8) for b in range(5) for label in "pqr"]


def observed(count, noise=0.0):
    """A function of the first column alone."""
    random = np.random.default_rng(0)
    indices = random.integers(len(ROWS), size=count).tolist()
    return [(i, Fraction(np.sin(5 * float(ROWS[i][0])) + noise * random.normal()), None) for i in indices]


def fit(data, rows=ROWS, given=GIVEN, start=None):
    return Fitter(cgp.Candidates.of(rows, [2]), given).fit(data, start)


@pytest.mark.parametrize("kernel", [cgp.kernels.RBF(), *map(cgp.kernels.Matern, [0.5, 1.5, 2.5])])
def test_the_gradient_is_that_of_the_loss(kernel):
    random = np.random.default_rng(1)
    x, y, shares = random.random((9, 3)), random.normal(size=9), 1 / random.integers(1, 4, 9)
    density = Density(profile(kernel), x, np.array([0, 1, 1]), y, shares, np.full(9, 0.01), 5, 0.3)
    at = random.normal(-1, 0.5, 4)
    numeric = approx_fprime(at, lambda logs: density.loss(logs)[0], 1e-7)
    assert density.loss(at)[1] == pytest.approx(numeric, rel=1e-4, abs=1e-4)


def test_merged_replicates_have_the_density_of_all_the_rows():
    x, y = np.array([0, 0, 0, 0.4, 1]), np.array([0.1, 0.5, 0.9, -1, 0.7])
    merged = (x[2:, None], np.array([0]), np.array([0.5, -1, 0.7]), np.array([1 / 3, 1, 1]), np.zeros(3))
    density = Density(profile(cgp.kernels.RBF()), *merged, 2, 0.32)

    def literal(logs):
        length, variance, noise = np.exp(logs)
        covariance = variance * np.exp(-(np.subtract.outer(x, x) ** 2) / 2 / length**2) + noise * np.eye(5)
        normal, means = multivariate_normal(cov=covariance), np.linspace(-2, 2, 4001)
        best = max(normal.logpdf(y - means[:, None]) + norm.logpdf(means))
        return -best - norm.logpdf(logs, np.log([0.3, 1, 0.02]), [1, 1, 1.5]).sum()

    a, b = np.array([-1, 0.3, -2.0]), np.array([0.2, -1, -0.5])
    assert density.loss(a)[0] - density.loss(b)[0] == pytest.approx(literal(a) - literal(b), abs=1e-5)


def test_a_fit_finds_the_column_that_matters_and_the_noise():
    model = fit(observed(100, noise=0.1))
    first, second, *labels = model.kernel.lengthscale
    assert (len(labels), len(set(labels))) == (3, 1)
    assert 5 * first < min(second, labels[0])
    assert 0.005 < model.noise_variance < 0.02


def test_other_units_give_exactly_the_same_model():
    scale, shift, width = Fraction(9, 5) / 10**400, Fraction(1, 7), Fraction(10**30, 3)
    rows = [[10**50 + width * a, b, label] for a, b, label in ROWS]
    here = there = None
    for count in (1, 2, 6, 12):
        here = fit(observed(count), start=here)
        there = fit([(i, shift + scale * y, None) for i, y, _ in observed(count)], rows, start=there)
    assert there.mean == shift + scale * here.mean
    assert there.noise_variance == scale**2 * here.noise_variance
    assert there.kernel.variance == scale**2 * here.kernel.variance
    assert there.kernel.lengthscale == (width * here.kernel.lengthscale[0], *here.kernel.lengthscale[1:])


def test_without_two_different_values_only_the_mean_moves():
    assert fit([]) == GIVEN
    assert fit([(0, Fraction(7), None), (9, Fraction(7), None)]) == GIVEN._replace(mean=7)


def test_a_value_known_to_be_noisy_does_not_raise_the_noise_of_the_others():
    data = observed(40)
    assert fit([*data, (3, Fraction(3), Fraction(9))]).noise_variance < 0.01
    assert fit([*data, (data[0][0], Fraction(3), None)]).noise_variance > 0.05


def test_a_long_table_is_fitted_on_a_sample(monkeypatch):
    monkeypatch.setattr(fitter, "MOST_SITES", 25)
    first, second, *_ = fit(observed(100)).kernel.lengthscale
    assert 5 * first < second


def test_the_kind_of_kernel_and_its_columns_are_kept():
    model = fit(observed(10), given=GIVEN._replace(kernel=cgp.kernels.RBF(dims=[3, 0])))
    assert (model.kernel.type, model.kernel.dims, len(model.kernel.lengthscale)) == ("rbf", (3, 0), 2)
    with pytest.raises(cgp.InputError, match="can be fitted"):
        fit([], given=GIVEN._replace(kernel=cgp.kernels.Matern(nu=1)))
