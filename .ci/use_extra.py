"""Use one extra as its users do. `check_requirements.py` runs this where only that extra is installed."""

import subprocess
import sys

import numpy as np

import certified_gp as cgp

X = np.array([[0.1], [0.35], [0.6], [0.9]])
Y = np.sin(5 * X[:, 0])
POOL = np.linspace(0, 1, 21)[:, None]
JUDGED = ("optimal", "within-tolerance", "miss")


def assert_read(report, verdicts=JUDGED):
    """The pick was judged, and the library's predictions are those of the model as we read it."""
    assert report.steps
    for step in report.steps:
        assert step.verdict in verdicts, str(report)
        assert step.accuracy == "accurate", str(report)


def use_testing():
    from hypothesis import given, settings

    from certified_gp import testing

    drawn = []
    settings(deadline=None, max_examples=5, database=None)(
        given(testing.strategies.cases("rbf"))(lambda case: drawn.append(case))
    )()
    assert drawn
    assert all(isinstance(case, testing.Case) for case in drawn)


def use_sklearn():
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    kernel = kernels.ConstantKernel() * kernels.Matern(0.3, nu=2.5) + kernels.WhiteKernel(1e-2)
    model = GaussianProcessRegressor(kernel, normalize_y=True, optimizer=None).fit(X, Y)
    assert_read(cgp.audit(model, POOL, kappa=2), ["optimal"])


def use_skopt():
    from skopt import gp_minimize

    options = {"n_calls": 6, "n_initial_points": 5, "acq_func": "EI", "noise": 0.01, "random_state": 0}
    assert_read(cgp.audit(gp_minimize(lambda x: (x[0] - 0.3) ** 2, [(-2.0, 2.0)], **options)))


def use_bayes_opt():
    from bayes_opt import BayesianOptimization

    optimizer = BayesianOptimization(lambda x: np.sin(5 * x), {"x": (0, 3)}, random_state=1, verbose=0)
    recorder = cgp.Recorder("run.jsonl").watch(optimizer)
    optimizer.maximize(init_points=4, n_iter=1)
    assert_read(recorder.audit())


def use_gpytorch():
    import gpytorch
    import torch

    class Model(gpytorch.models.ExactGP):
        def __init__(self):
            super().__init__(torch.tensor(X), torch.tensor(Y), gpytorch.likelihoods.GaussianLikelihood())
            self.mean_module = gpytorch.means.ConstantMean()
            self.covar_module = gpytorch.kernels.ScaleKernel(gpytorch.kernels.MaternKernel())

        def forward(self, x):
            return gpytorch.distributions.MultivariateNormal(self.mean_module(x), self.covar_module(x))

    model = Model().double()
    assert_read(cgp.audit(model, POOL, kappa=2), ["optimal"])
    assert cgp.audit(gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)).healthy


def use_botorch():
    import torch
    from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
    from botorch.models import SingleTaskGP

    from certified_gp.integrations.botorch import optimize_acqf

    torch.manual_seed(0)
    model = SingleTaskGP(torch.tensor(X), torch.tensor(Y)[:, None])
    rule, bounds = LogExpectedImprovement(model, Y.max()), torch.tensor([[0], [1]], dtype=torch.double)
    pick, _ = optimize_acqf(rule, bounds, q=1)
    assert_read(cgp.audit(rule, cgp.Box(*bounds), chosen=pick), ["within-tolerance"])
    assert_read(cgp.audit(model, POOL, kappa=2), ["optimal"])
    assert_read(cgp.audit(qLogNoisyExpectedImprovement(model, torch.tensor(X)), POOL))


def use_optuna():
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    study = optuna.create_study(sampler=GPSampler(log="run.jsonl", seed=0, n_startup_trials=5))
    study.optimize(lambda trial: np.sin(5 * trial.suggest_float("x", 0, 3)), n_trials=6)
    assert_read(cgp.audit_logs("run.jsonl"))


def use_ax():
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig

    client = Client(random_seed=0)
    client.configure_experiment([RangeParameterConfig("x", (0, 1), "float")])
    client.configure_optimization(objective="y")
    recorder = cgp.Recorder("run.jsonl").watch(client)
    for _ in range(6):
        for index, point in client.get_next_trials(max_trials=1).items():
            client.complete_trial(index, {"y": float(np.sin(5 * point["x"]))})
    assert_read(recorder.audit(), [*JUDGED, "undecided"])


def use_dask():
    from distributed import LocalCluster

    cgp.Recorder("run.jsonl").record(cgp.kernels.RBF(), POOL, X=X, y=Y, noise_variance=1, kappa=0, chosen=20)
    with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        command = ["-m", "certified_gp", "audit", "run.jsonl", "--dask", cluster.scheduler_address]
        done = subprocess.run([sys.executable, *command], capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "miss" in done.stdout, done.stderr


if __name__ == "__main__":
    globals()[f"use_{sys.argv[1].replace('-', '_')}"]()
    print("installed alone and used")
