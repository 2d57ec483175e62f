"""Searches that go astray. Gains are compared with each library's own objective."""

import copy
import json

import numpy as np
import pytest
from audit_recipes import line
from fit_recipes import all_noise, codes, small_study, torch_wave, wave_fit

import certified_gp as cgp
from certified_gp.auditing.adapters.agreement import kernel_values
from certified_gp.auditing.approx_refit import Refit, roots_of
from certified_gp.auditing.capture import capture
from certified_gp.auditing.findings.finding import ASTRAY

pytestmark = pytest.mark.filterwarnings("ignore")
libraries, RBF = pytest.mark.libraries, cgp.kernels.RBF


def step_of(model, pool=None):
    return cgp.audit(model, line(50) if pool is None else pool, kappa=2).steps[0]


def assert_encloses(gain, value):
    assert gain.low - 1e-5 <= value <= gain.high + 1e-5
    assert gain.high - gain.low < 1e-4


@pytest.mark.parametrize(
    ("x", "y", "noise", "is_flagged"),
    [
        ([0.5, 0.2], [9, 1], 0, True),
        ([0.5, 0.2], [9, 1], 1e-6, True),
        ([0.5, 0.2], [9, 1], 0.01, False),
        ([0.5, 0.5, 0.2], [9, 9, 1], 0.01, True),
        ([0.5, 0.5, 0.2], [9, 9.1, 1], 1e-6, False),
        ([0.5001, 0.2], [9, 1], 0, False),
    ],
)
def test_a_repeat_is_a_finding_only_without_noise(x, y, noise, is_flagged):
    report = cgp.audit(RBF(0.1), [0.5, 0.9], X=x, y=y, noise_variance=noise, kappa=1, chosen=0)
    assert report.verdict == "optimal"
    assert report.exit_code() == 0
    assert ("repeated-pick" in codes(report.steps[0])) == is_flagged != report.healthy


def test_a_tiny_variance_leaks_no_warning(recwarn):
    options = {"X": [0.1, 0.9], "y": [0, 0], "noise_variance": 1, "kappa": 1, "chosen": 0, "tolerance": 1}
    report = cgp.audit(RBF(1e-4, variance="1e-400"), [0.3, 0.6], **options)
    assert "collapsed-length-scale" in codes(report.steps[0])
    assert not recwarn.list


@libraries
def test_a_better_fit_is_proved_live_and_from_a_log(tmp_path):
    model, log = all_noise(), tmp_path / "run.jsonl"
    better = step_of(model).better_fit
    theta = copy.deepcopy(model.kernel_).set_params(**better.values).theta
    assert_encloses(better.log_likelihood, model.log_marginal_likelihood_value_)
    assert_encloses(better.gain, model.log_marginal_likelihood(theta) - model.log_marginal_likelihood_value_)
    assert better.better_log_likelihood.low > 37
    cgp.Recorder(log, kappa=2).record(model, line(50))
    report = cgp.audit_logs(log)
    assert report.steps[0].better_fit == better
    assert not report.healthy
    assert "witness" in json.dumps(report.to_dict())
    for old, new in (
        ('"part":1', '"part":7'),
        ('"role":"variance"', '"role":"period"'),
        ('"power":1.0', '"power":9'),
    ):
        text = json.dumps(json.loads(log.read_text()), separators=(",", ":"))
        (bad := tmp_path / "bad.jsonl").write_text(text.replace(old, new) + "\n")
        assert "fit:" in cgp.audit_logs(bad).steps[0].error


@libraries
def test_only_what_the_fit_could_reach_is_a_better_fit():
    from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

    assert step_of(all_noise(optimizer=None)).healthy
    assert step_of(wave_fit(ConstantKernel() * RBF(10, "fixed") + WhiteKernel())).healthy
    assert step_of(wave_fit(ConstantKernel() * RBF(10, (5, 50)) + WhiteKernel())).better_fit is None
    assert step_of(wave_fit(ConstantKernel() * RBF(0.2) + WhiteKernel())).healthy


@libraries
def test_a_column_that_does_not_matter_is_no_finding():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    x = np.random.default_rng(0).random((25, 2))
    for bound in (10, 1e3):
        model = GaussianProcessRegressor(
            kernels.Matern([1, 1], (0.01, bound), nu=2.5), alpha=1e-4, normalize_y=True
        )
        assert model.fit(x, np.sin(6 * x[:, 0])).kernel_.length_scale[1] == pytest.approx(bound)
        assert step_of(model, x / 2).healthy


def assert_objective(model, pool, objective):
    """`objective` takes values by name. Ours must change as it does, and have the gradient that it claims."""
    surrogate = capture(model, pool, {})[0].surrogate
    with np.errstate(all="ignore"):
        refit = Refit(surrogate, surrogate.fit)
    names = [each.name for each in surrogate.fit.hyperparameters]
    logs = np.random.default_rng(0).uniform(0.05, 0.4, len(names))
    before, after = (objective(dict(zip(names, refit.values * np.exp(at), strict=True))) for at in (0, logs))
    assert refit.gain(logs) == pytest.approx(after - before, rel=1e-5, abs=1e-5)
    slopes = [(refit.loss(logs + h)[0] - refit.loss(logs - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(names))]
    assert refit.loss(logs)[1] == pytest.approx(slopes, rel=2e-3, abs=2e-3)
    # The exact witness is built by other code than the search's matrices.
    roots = roots_of(logs)
    kernel = surrogate.fit.changed_kernel(surrogate.kernel, surrogate.x.shape[1], roots)
    ours = refit.objective.matrix(logs)[0]
    assert kernel_values(kernel, refit.x[:4]) == pytest.approx(ours[:4, :4])
    return names


@libraries
def test_scikit_hyperparameters_are_read_where_they_act():
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process import kernels as k

    kernel = (
        k.WhiteKernel()
        + 2 * k.Matern([1, 2]) * k.RationalQuadratic()
        + k.DotProduct() * k.ExpSineSquared(1, 3)
    )
    x = np.random.default_rng(0).random((12, 2))
    model = GaussianProcessRegressor(kernel, optimizer=None).fit(x, x.sum(axis=1))
    model.optimizer = "fmin_l_bfgs_b"
    names = assert_objective(
        model, x, lambda values: model.log_marginal_likelihood(np.log([*values.values()]))
    )
    assert len(names) == len(kernel.theta)


@libraries
def test_scikit_optimize_keeps_its_noise_and_its_weights():
    from sklearn.gaussian_process import GaussianProcessRegressor as Plain
    from skopt.learning import GaussianProcessRegressor
    from skopt.learning.gaussian_process import kernels as k

    x = np.random.default_rng(0).integers(3, size=(12, 2)).astype(float)
    kernel, y = k.ConstantKernel() * k.HammingKernel(np.ones(2)), x.sum(axis=1) + np.sin(np.arange(12))
    model = GaussianProcessRegressor(kernel, noise="gaussian").fit(x, y)
    plain = Plain(model.kernel, optimizer=None).fit(x, y)
    names = assert_objective(
        model, x, lambda values: plain.log_marginal_likelihood(np.log([*values.values()]))
    )
    assert len(names) == 4


def torch_objective(model):
    import torch
    from gpytorch.mlls import ExactMarginalLogLikelihood

    def objective(values):
        twin = copy.deepcopy(model).train()
        for name, value in values.items():
            path, _, index = name.rstrip("]").partition("[")
            owner, _, key = path.rpartition(".")
            held = getattr(twin.get_submodule(owner), key).detach().clone()
            held.view(-1)[int(index or 0)] = value
            setattr(twin.get_submodule(owner), key, held)
        with torch.no_grad():
            mll = ExactMarginalLogLikelihood(twin.likelihood, twin)
            return float(mll(twin(*twin.train_inputs), twin.train_targets)) * len(twin.train_targets)

    return objective


@libraries
def test_torch_hyperparameters_are_read_with_their_priors():
    import torch
    from botorch.models import MixedSingleTaskGP, SingleTaskGP
    from gpytorch import kernels, priors

    x = torch.tensor(np.column_stack([np.random.default_rng(0).random((12, 2)), np.arange(12) % 3]))
    y = x.sum(dim=1, keepdim=True)
    unread = kernels.ScaleKernel(
        kernels.PeriodicKernel(ard_num_dims=2, active_dims=[2, 0]),
        outputscale_prior=priors.HalfCauchyPrior(1.0),
    )
    models = {
        4: SingleTaskGP(x, y),
        9: MixedSingleTaskGP(x, y, [2]),
        5: SingleTaskGP(x, y, covar_module=unread),
    }
    for count, model in models.items():
        assert len(assert_objective(model, x, torch_objective(model))) >= count


@libraries
def test_a_better_fit_in_torch_counts_the_priors_and_needs_a_fit():
    start = {"covar_module.base_kernel.lengthscale": 10, "likelihood.noise_covar.noise": 1}
    model = torch_wave(start)
    better, objective = step_of(model).better_fit, torch_objective(model)
    inside = {name: value * (1 + 1e-9) for name, value in better.values.items()}
    assert_encloses(better.gain, objective(inside) - objective({}))
    assert step_of(torch_wave(start, fit=False)).healthy


@libraries
def test_replicates_of_a_noisy_study_are_sound(tmp_path):
    study, _ = small_study(tmp_path / "run.jsonl", noise=1)
    assert len({tuple(trial.params.values()) for trial in study.trials}) < 17
    assert not any(codes(step) & set(ASTRAY) for step in cgp.audit_logs(tmp_path / "run.jsonl").steps)
    fit = json.loads((tmp_path / "run.jsonl").read_text().splitlines()[0])["model"]["fit"]
    assert len(fit["hyperparameters"]) == 4
