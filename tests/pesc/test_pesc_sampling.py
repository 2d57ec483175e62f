import numpy as np
import pytest
from pesc_literal import WORKED_C, WORKED_F, WORKED_X, problem, task
from scipy import sparse

import certified_gp as cgp
from certified_gp import pesc
from certified_gp.kernels import entries
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.pesc import approx_bases
from certified_gp.pesc.approx_scores import FloatModels
from certified_gp.pesc.tasks import admitted

K = cgp.kernels
POINTS = np.array([[0, 0], [0.3, 0.1], [0.5, 0.9], [1.2, 0.4]])
STATIONARY = [
    K.RBF([0.4, 1], variance=2),
    K.Matern(0.5, 0.7),
    K.Matern(2.5, 0.5, dims=[1]),
    K.RationalQuadratic(0.5, 0.4),
    K.Periodic([1, 2], [1.1, 0.7]),
    K.ExpSineSquared(0.8, 0.9, dims=[0]),
    (K.RBF(0.3) + K.Constant(0.5)) * K.Periodic(1, 0.8),
]


def models_of(given):
    return FloatModels(given, admitted(given))


def sampled(given):
    return models_of(given).sample()[0]


@pytest.mark.parametrize(
    ("kernel", "sampler"),
    [*((k, "features") for k in STATIONARY), *((k, "exact") for k in (STATIONARY[0], K.Polynomial(1)))],
)
def test_draws_have_the_kernel_as_covariance(kernel, sampler):
    models = models_of(problem(task(kernel=kernel), [], POINTS, sampler=sampler, features=20_000))

    class Identity:
        """Stands for weights whose second moments are exactly those of independent standard normals."""

        def standard_normal(self, shape):
            return sparse.eye_array(shape[1], format="csr")

    rows = models.bases(models.sets[0])[0].draw(0, Identity())
    with working_precision(64):
        exact = [[float(models.sets[0].tasks[0].prior.ball(i, j)) for j in range(4)] for i in range(4)]
    np.testing.assert_allclose(rows.T @ rows, exact, atol=0.05 if sampler == "features" else 1e-14)


@pytest.mark.parametrize("sampler", ["exact", "features"])
def test_minimizers_follow_the_posterior(sampler):
    x, generator = np.array(WORKED_X, dtype=float), np.random.default_rng(1)
    kernel = np.exp(-0.5 * ((x[:, None] - x) / 0.15) ** 2)
    weights = np.linalg.solve(kernel[np.ix_([0, 2, 6], [0, 2, 6])] + 0.1 * np.identity(3), kernel[[0, 2, 6]])
    f, c = (
        generator.multivariate_normal(
            [float(y) for _, y in data] @ weights, kernel - kernel[:, [0, 2, 6]] @ weights, 10**5
        )
        for data in (WORKED_F, WORKED_C)
    )
    expected = np.bincount(np.where(c >= 0, f, np.inf).argmin(axis=1)[(c >= 0).any(axis=1)])
    found = np.bincount(sampled(problem(samples=5000, sampler=sampler)).indices)
    np.testing.assert_allclose(found / found.sum(), expected / expected.sum(), atol=0.025)


def test_the_seed_decides_the_samples():
    assert sampled(problem(seed=3)) == sampled(problem(seed=3)) != sampled(problem(seed=4))


def test_long_lists_use_features_where_the_kernel_allows():
    long = problem(task(), [task(kernel=K.Polynomial(2, 1))], np.linspace(0, 1, 1001))
    assert sampled(long).samplers == ("features", "exact")
    assert sampled(problem()).samplers == ("exact", "exact")
    with pytest.raises(cgp.InputError, match="stationary"):
        pesc.score(long.replace(sampler="features"))


def test_a_new_stationary_kernel_is_not_drawn_as_an_rbf(monkeypatch):
    class Cauchy(K.Stationary):
        type, parameter_names, _formula_is_psd = "cauchy", ("lengthscale",), True

    monkeypatch.setattr(entries, "radial_profile", lambda _: lambda r2: entries.constant(1 / (1 + r2)))
    monkeypatch.setattr(approx_bases, "SMALL_LIST", 0)
    models = models_of(problem(task(kernel=Cauchy()), [], POINTS))
    basis = models.bases(models.sets[0])[0]
    rows = np.hstack(list(basis.blocks())) * basis.amplitudes[:, None]
    squared = np.square(POINTS[:, None] - POINTS).sum(axis=2)
    np.testing.assert_allclose(rows.T @ rows, 1 / (1 + squared), atol=1e-14)


def test_features_too_many_to_keep_give_the_same_samples(monkeypatch):
    kept = sampled(problem(sampler="features"))
    monkeypatch.setattr(approx_bases, "MAX_BASIS_ENTRIES", 10)
    monkeypatch.setattr(approx_bases, "_CHUNK_ENTRIES", 3000)
    assert sampled(problem(sampler="features")) == kept
    with pytest.raises(cgp.LimitError, match="rank"):
        sampled(problem(sampler="exact"))


@pytest.mark.parametrize("sampler", ["exact", "features"])
def test_ties_go_to_the_least_index_and_are_counted(sampler):
    objective = task([(3, "0.1")], kernel=K.RBF(1, dims=[0]))
    found = sampled(problem(objective, [], [[0, 0], [1, 0], [0, 1], [1, 1]], samples=200, sampler=sampler))
    assert (set(found.indices), found.tied_draws) == ({0, 1}, 200)


def test_a_constraint_of_exactly_zero_is_feasible():
    constraint = task([(0, -1), (1, 0)], 0, mean="0.3")
    found = sampled(problem(task(), [constraint], ["0.1", "0.2"]))
    assert (found.indices, found.infeasible_draws) == ((1,) * 10, 0)


def test_infeasible_draws_are_replaced_and_counted():
    found = sampled(problem(task(), [task(), task()], [0], samples=1000))
    assert (len(found.indices), found.draws - found.infeasible_draws, found.stand_in) == (1000, 1000, False)
    assert found.infeasible_draws / found.draws == pytest.approx(3 / 4, abs=0.03)


def test_with_no_feasible_draw_the_likeliest_candidate_stands_in():
    result = pesc.score(problem(task(), [task(mean=[-9, -7, -8])], [0, 1, 2]))
    assert result.status == "complete"
    assert result.to_dict()["samples"] == [
        {
            "minimizers": [1],
            "samplers": ["exact", "exact"],
            "draws": 200,
            "infeasible_draws": 200,
            "tied_draws": 0,
            "stand_in": True,
            "left_out": [],
        }
    ]
