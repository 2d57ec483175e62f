"""Models of scikit-learn, scikit-optimize and bayesian-optimization, through the installed libraries.

A well-conditioned model agrees with its library to many digits only if it was read as the library means it.
"""

import pickle
import warnings

import numpy as np
import pytest
from audit_recipes import branin, fitted, line
from audit_support import assert_agrees, observations
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
SIZES = st.floats(0.4, 2)
SEEDS = st.integers(0, 10**6)


def kernels_of(module, width):
    lengths = SIZES | st.lists(SIZES, min_size=width, max_size=width)
    leaves = [
        st.builds(module.RBF, lengths),
        st.builds(module.Matern, lengths, nu=st.sampled_from([0.5, 1.5, 2.5, np.inf])),
        st.builds(module.RationalQuadratic, SIZES, SIZES),
        st.builds(module.DotProduct, SIZES),
        st.builds(module.ConstantKernel, SIZES),
        *[st.builds(module.ExpSineSquared, SIZES, SIZES)] * (width == 1),
    ]
    if module.__name__.startswith("sklearn"):
        leaves.append(st.builds(module.WhiteKernel, SIZES))
    return st.recursive(
        st.one_of(leaves),
        lambda parts: (
            st.builds(module.Sum, parts, parts)
            | st.builds(module.Product, parts, parts)
            | st.builds(module.Exponentiation, parts, st.just(2))
        ),
        max_leaves=3,
    )


@settings(max_examples=150)
@given(st.data(), st.integers(1, 3), SEEDS, st.booleans(), st.booleans(), st.booleans())
def test_random_scikit_learn_models(data, width, seed, normalize, noise_per_row, minimize):
    from sklearn.gaussian_process import kernels

    x, y, candidates = observations(seed, width)
    alpha = np.linspace(0.1, 0.5, len(y)) if noise_per_row else 0.3
    model = fitted(data.draw(kernels_of(kernels, width)), x, y, alpha=alpha, normalize_y=normalize)
    assert_agrees(cgp.audit(model, candidates, kappa=2, minimize=minimize))


@given(st.data(), st.integers(1, 3), SEEDS, st.booleans(), st.sampled_from([None, 0.2, "gaussian"]))
def test_random_scikit_optimize_models(data, width, seed, normalize, noise):
    from skopt.learning import GaussianProcessRegressor
    from skopt.learning.gaussian_process import kernels

    x, y, candidates = observations(seed, width)
    kernel = data.draw(kernels_of(kernels, width))
    model = fitted(kernel, x, y, GaussianProcessRegressor, alpha=0.3, noise=noise, normalize_y=normalize)
    assert_agrees(cgp.audit(model, candidates, kappa=2, minimize=True), digits=6)


@pytest.mark.parametrize("nu", [0.8, 3.5])
def test_matern_orders_that_scikit_learn_takes_from_the_bessel_function(nu):
    from sklearn.gaussian_process.kernels import Matern

    x, y, candidates = observations(0, 2)
    assert_agrees(cgp.audit(fitted(Matern(0.7, nu=nu), x, y, alpha=0.1), candidates, kappa=2))


def test_an_unfitted_model_is_its_prior():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    step = cgp.audit(GaussianProcessRegressor(kernels.DotProduct(1)), line(5), kappa=2).steps[0]
    assert (step.t, step.best, step.healthy) == (0, 4, True)


@settings(max_examples=6)
@given(SEEDS, st.booleans())
def test_random_scikit_optimize_optimisers(seed, only_categories):
    from skopt import Optimizer

    space = (
        [list("abc"), list("xyz")] if only_categories else [(1e-3, 1.0, "log-uniform"), (0, 9), list("abc")]
    )
    optimizer = Optimizer(
        space,
        "GP",
        n_initial_points=6,
        acq_func="LCB",
        acq_func_kwargs={"kappa": 1.5},
        acq_optimizer="sampling",
        acq_optimizer_kwargs={"n_points": 20},
        random_state=seed,
    )
    optimizer.base_estimator_.set_params(alpha=0.1)
    values = np.random.default_rng(seed).normal(size=6).tolist()
    optimizer.tell(optimizer.space.rvs(6, random_state=seed), values)
    pool = optimizer.space.rvs(15, random_state=seed + 1)
    mean, std = optimizer.models[-1].predict(optimizer.space.transform(pool), return_std=True)
    step = cgp.audit(optimizer, pool, chosen=np.argmin(mean - 1.5 * std)).steps[0]
    assert step.healthy
    assert min(step.mean_digits, step.variance_digits) >= 6


def bayes_opt(seed, **ucb):
    from bayes_opt import BayesianOptimization
    from bayes_opt.acquisition import UpperConfidenceBound

    bounds = {"x": (0, 1), "n": (0, 5, int), "kind": ("a", "b", "c")}
    optimizer = BayesianOptimization(None, bounds, UpperConfidenceBound(**ucb), random_state=seed, verbose=0)
    optimizer.set_gp_params(alpha=0.1, n_restarts_optimizer=0)
    for point, y in zip(optimizer.random_sample(6), np.random.default_rng(seed).normal(size=6), strict=True):
        optimizer.register(point, y)
    return optimizer, optimizer.suggest()


@settings(max_examples=5)
@given(SEEDS)
def test_random_bayesian_optimization_optimisers(seed):
    optimizer, suggestion = bayes_opt(seed, kappa=2)
    pool = optimizer.random_sample(15)
    assert_agrees(cgp.audit(optimizer, pool))
    assert "pick_off_pool" in cgp.audit(optimizer, pool, chosen=suggestion).steps[0].extensions


def test_a_kappa_that_has_decayed_must_be_given():
    optimizer, _ = bayes_opt(0, kappa=2, exploration_decay=0.9)
    with pytest.raises(cgp.InputError, match="decayed"):
        cgp.audit(optimizer, optimizer.random_sample(5))
    assert_agrees(cgp.audit(optimizer, optimizer.random_sample(5), kappa=2))


def test_without_a_coefficient_only_the_posterior_is_judged():
    from sklearn.gaussian_process.kernels import Matern

    x, _y, candidates = observations(0, 2)
    report = cgp.audit(fitted(Matern(), x, branin(x), alpha=0.1, normalize_y=True), candidates)
    assert (report.verdict, report.accuracy, report.exit_code()) == ("posterior-only", "accurate", 0)


def test_the_model_and_global_state_are_left_alone():
    from sklearn.gaussian_process.kernels import RBF

    x, y, candidates = observations(0, 2)
    model = fitted(RBF(), x, y)
    before = pickle.dumps((model, np.random.get_state(), warnings.filters))
    cgp.audit(model, candidates, kappa=2)
    assert pickle.dumps((model, np.random.get_state(), warnings.filters)) == before


def test_what_cannot_be_read_exactly_is_refused_by_name():
    from sklearn.gaussian_process import kernels

    class Warped(kernels.RBF):
        pass

    x, y, candidates = observations(0, 2)
    changed = fitted(kernels.RBF(), x, y)
    changed.alpha = 0.5
    for model, name in [
        (fitted(Warped(), x, y), "Warped"),
        (fitted(kernels.PairwiseKernel(metric="laplacian"), x, y), "PairwiseKernel"),
        (fitted(kernels.Matern(nu=2.5) ** 0.5, x, y, alpha=1), "Exponentiation"),
        (fitted(kernels.RBF(), x, np.column_stack([y, y])), "multi-output"),
        (changed, "changed after it was fitted"),
    ]:
        with pytest.raises(cgp.InputError, match=name):
            cgp.audit(model, candidates, kappa=2)


@pytest.mark.parametrize(("name", "rule"), [("ei", cgp.acquisitions.EI()), ("PI", cgp.acquisitions.PI())])
def test_a_rule_may_be_given_by_its_name(name, rule):
    from sklearn.gaussian_process import GaussianProcessRegressor

    model = GaussianProcessRegressor(alpha=0.01, optimizer=None).fit([[0.0], [1.0]], [0.0, 1.0])
    pool = np.linspace(0, 3, 7)
    named, built = (cgp.audit(model, pool, acquisition=each, chosen=0) for each in (name, rule))
    assert (named.verdict, named.to_dict()) == ("miss", built.to_dict())


def test_a_pick_outside_a_box_without_names_is_refused_by_its_column():
    from sklearn.gaussian_process import GaussianProcessRegressor

    model = GaussianProcessRegressor(alpha=0.01, optimizer=None).fit([[0.0, 0.0], [1.0, 1.0]], [0.0, 1.0])
    with pytest.raises(cgp.InputError, match="outside the box, in column 1"):
        cgp.audit(model, cgp.Box([0, 0], [1, 1]), acquisition="ei", chosen=[0.5, 2.0])
