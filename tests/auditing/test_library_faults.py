"""An audit never blames a library for our misreading, and never clears it on a guess."""

import threading

import numpy as np
import pytest
from audit_recipes import FROZEN, branin, exact_gp, fitted, line
from audit_support import codes
from joblib import parallel_config

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
POOL = np.linspace(-2, 2, 41)[:, None]


def wave(x):
    return float(np.sin(5 * x[0]) * (1 - np.tanh(x[0] ** 2)))


def sine_model(dtype="float64", offset=0, noise=None):
    import torch
    from botorch.models import SingleTaskGP

    x = torch.tensor(line(6).astype(dtype))
    fixed = None if noise is None else noise + 2 * noise * x
    return SingleTaskGP(x, offset + torch.sin(5 * x), fixed), torch.tensor(line(50).astype(dtype))


def test_an_optimizer_is_judged_by_the_pick_that_it_made():
    from skopt import Optimizer

    crippled = {"acq_optimizer": "sampling", "acq_optimizer_kwargs": {"n_points": 2}}
    optimizer = Optimizer([(-5.0, 10.0), (0.0, 15.0)], acq_func="LCB", random_state=0, **crippled)
    optimizer.run(lambda x: float(branin(x)), 11)
    pool = optimizer.space.rvs(200, random_state=0)
    silent, told = (cgp.audit(optimizer, pool, chosen=chosen).steps[0] for chosen in (None, optimizer.ask()))
    assert (silent.verdict, silent.question.real_pick, silent.delta) == ("miss", True, told.delta)
    assert not cgp.audit(optimizer, pool, acquisition=cgp.acquisitions.EI()).steps[0].question.real_pick


def test_an_index_in_an_array_is_not_taken_for_a_point():
    import torch

    model, pool = sine_model()
    for chosen in (torch.tensor([16]), np.array([[16]]), [16]):
        with pytest.raises(cgp.InputError, match="ambiguous"):
            cgp.audit(model, pool, kappa=2, chosen=chosen)
    assert cgp.audit(model, pool, kappa=2, chosen=torch.tensor(16)).steps[0].chosen == 16
    assert cgp.audit(model, pool, kappa=2, chosen=[16.0]).steps[0].chosen == 50
    assert cgp.audit(model, pool, kappa=2, chosen=[1]).steps[0].chosen == 49


def test_a_pick_of_a_result_is_judged_by_the_model_that_had_not_seen_it():
    from skopt import gp_minimize

    result = gp_minimize(
        wave, [(-2.0, 2.0)], acq_func="LCB", n_calls=8, n_initial_points=5, noise=1e-6, random_state=1
    )
    (step,) = cgp.audit(result, POOL, chosen=result.x_iters[-1]).steps
    assert (step.t, step.verdict) == (7, "optimal")
    with pytest.raises(cgp.InputError, match="initial point"):
        cgp.audit(result, POOL, chosen=result.x_iters[0])


def test_a_kappa_that_the_pick_contradicts_is_never_used():
    from skopt import Optimizer

    options = {"n_initial_points": 5, "acq_func": "LCB", "acq_func_kwargs": {"kappa": 0.1}}
    optimizer = Optimizer([(-2.0, 2.0)], random_state=0, **options)
    optimizer.run(wave, 7)
    optimizer.acq_func_kwargs = {"kappa": 10.0}
    with pytest.raises(cgp.InputError, match="kappa or xi was probably changed"):
        cgp.audit(optimizer)
    optimizer.update_next()
    assert cgp.audit(optimizer).healthy
    result = optimizer.tell(x := optimizer.ask(), wave(x))
    assert cgp.audit(optimizer, POOL, chosen=optimizer.ask()).healthy
    with pytest.raises(cgp.InputError, match="kappa or xi was probably changed"):
        cgp.audit(result, POOL, chosen=optimizer.ask())
    assert cgp.audit(result, POOL, chosen=optimizer.ask(), kappa=10).healthy
    assert [step.verdict for step in cgp.audit(result).steps][-1] == "posterior-only"


def test_a_random_point_in_place_of_a_duplicate_is_a_deliberate_miss():
    from skopt import gp_minimize

    with pytest.warns(UserWarning, match="using random point") as caught:
        result = gp_minimize(
            lambda x: float((x[0] - 3) ** 2),
            [(0, 9)],
            acq_func="LCB",
            n_initial_points=4,
            n_calls=10,
            n_points=1000,
            random_state=0,
        )
    misses = [step for step in cgp.audit(result).steps if step.verdict == "miss"]
    assert 0 < len(misses) <= len(caught)
    assert all(step.blame == "deliberate" and "deliberate-choice" in codes(step) for step in misses)


def test_categories_that_are_encoded_by_batch_are_refused(monkeypatch):
    from bayes_opt import BayesianOptimization
    from bayes_opt.parameter import CategoricalParameter

    from certified_gp.auditing.adapters import bayes_opt_runs

    def by_batch(self, value):
        """As in versions 3.0 to 3.3."""
        encoded = np.zeros(np.atleast_2d(value).shape)
        encoded[:, np.argmax(np.atleast_2d(value), axis=1)] = 1
        return encoded

    monkeypatch.setattr(CategoricalParameter, "kernel_transform", by_batch)
    optimizer = BayesianOptimization(None, {"x": (0.0, 2.0), "c": tuple("abz")}, random_state=0, verbose=0)
    optimizer.set_gp_params(optimizer=None, alpha=1e-2)
    points = [{"x": x, "c": c} for x, c in zip(np.linspace(0, 2, 6), "abzabz", strict=True)]
    for point in points:
        optimizer.register(point, np.sin(3 * point["x"]))
    optimizer._gp.fit(optimizer.space.params, optimizer.space.target)
    with pytest.raises(cgp.InputError, match=r"differently in a batch.*3\.4"):
        cgp.audit(optimizer, points)
    monkeypatch.setattr(bayes_opt_runs, "version", lambda package: "3.3.0")
    with pytest.raises(cgp.InputError, match=r"3\.3\.0 is not supported"):
        cgp.audit(optimizer, points)


@pytest.mark.parametrize(
    "change", ["alpha", "large amplitude", "last rows of alpha", "last target", "last point"]
)
def test_a_regressor_that_was_edited_after_its_fit_is_refused(change):
    from sklearn.gaussian_process.kernels import RBF

    amplitude, noise = 1e4 if change == "large amplitude" else 1, np.full(9, 1e-4)
    model = fitted(
        amplitude * RBF(0.5), line(9), np.sin(5 * line(9)[:, 0]), alpha=noise if "rows" in change else 1e-10
    )
    assert cgp.audit(model, line(101), kappa=2).verdict != "miss"
    if change == "last target":
        model.y_train_[-1] += 1e-3
    elif change == "last point":
        model.X_train_[-1] += 1e-6
    elif change == "last rows of alpha":
        noise[4:] = 1
    else:
        model.set_params(alpha=1e-6 * amplitude)
    with pytest.raises(cgp.InputError, match="changed after it was fitted"):
        cgp.audit(model, line(101), kappa=2)


def test_an_analytic_rule_is_audited_in_the_type_of_its_points():
    import torch
    from botorch.acquisition import UpperConfidenceBound

    model, pool = sine_model(offset=1e6)
    rule = UpperConfidenceBound(model, beta=4.0)
    step = cgp.audit(rule, pool.float()).steps[0]
    assert model.train_targets.dtype == torch.float64
    assert (step.library.precision, step.chosen) == ("float32", rule(pool.float()[:, None]).argmax())


def test_the_noise_of_new_points_is_the_mean_of_the_fixed_noises():
    model, pool = sine_model(noise=0.01)
    assert cgp.audit(model, pool, observation_noise=True).steps[0].variance_digits >= 7


def test_the_settings_that_left_the_cache_are_audited_and_named():
    import gpytorch
    import torch

    torch.manual_seed(0)
    x, settings = torch.rand(60, 2).double(), gpytorch.settings
    model = exact_gp(x, torch.sin(9 * x).sum(1), gpytorch.kernels.RBFKernel(), noise=0.1).eval()
    model.covar_module.lengthscale = 0.1
    with (
        settings.max_cholesky_size(50),
        settings.max_root_decomposition_size(10),
        settings.fast_computations(),
        settings.eval_cg_tolerance(1e-9),
    ):
        assert "fast_pred_var=False" in cgp.audit(model, x[:9] + 0.01).steps[0].library.settings
        with settings.fast_pred_var():
            model(x[:9] + 0.01)
        step = cgp.audit(model, x[:9] + 0.01).steps[0]
    assert (step.accuracy, step.library.settings[0]) == (
        "inaccurate",
        "fast_pred_var=True (as the model's cache shows)",
    )
    assert settings.fast_pred_var.is_default()


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 0), ("float32", 300), ("float64", 1e7)])
def test_a_stale_cache_is_named_whatever_the_offset_of_y(dtype, offset):
    model, pool = sine_model(dtype, offset)
    model.posterior(pool)
    assert "stale-cache" not in codes(cgp.audit(model, pool, kappa=2).steps[0])
    model.covar_module.lengthscale = 0.1
    assert codes(cgp.audit(model, pool, kappa=2).steps[0]) == {"stale-cache"}


@pytest.mark.parametrize("noise", [None, 1.0])
def test_a_variance_cache_that_the_likelihood_does_not_give_is_named(noise):
    model, pool = sine_model()
    model.posterior(pool)
    given = {} if noise is None else {"noise": pool.new_full((1, 1), noise)}
    fantasy = model.condition_on_observations(pool[[15]], pool.new_ones(1, 1), **given)
    assert codes(cgp.audit(fantasy, pool, kappa=2).steps[0]) == ({"stale-cache"} if noise else set())


def test_what_goes_wrong_inside_gpytorch_gives_a_result_or_a_clear_error():
    import gpytorch
    import torch

    x = torch.tensor(np.random.default_rng(0).random((8, 2)))
    locked = exact_gp(x, x.sum(1), gpytorch.kernels.RBFKernel(), noise=0.01)
    locked.lock = threading.Lock()
    assert cgp.audit(locked, x / 2).healthy
    mixed = exact_gp(x, x.sum(1), gpytorch.kernels.PolynomialKernel(3))
    mixed.covar_module.float()
    with pytest.raises(cgp.InputError, match="dtype"):
        cgp.audit(mixed, x / 2)


def test_logs_are_audited_under_a_back_end_that_cannot_stream():
    log = FROZEN / "replicates.jsonl"
    with parallel_config(backend="multiprocessing"):
        spread = cgp.audit_logs(log, jobs=2)
    assert spread.to_dict() == cgp.audit_logs(log).to_dict()
