"""Every finding is provoked, its remedy is followed as printed, and the next audit must be healthy.

A case is a generator. It yields the faulty audit, is sent the printed remedy, and yields the next audit.
"""

import ast
import re
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from audit_recipes import FROZEN, exact_gp, fitted, line, raw_branin, scaled_botorch, sine_fit
from audit_support import Toy
from fit_recipes import all_noise, codes, small_study, torch_wave, wave_fit
from scipy.stats import multivariate_normal

import certified_gp as cgp
from certified_gp.acquisitions.sampled import Sampled
from certified_gp.auditing.capture import capture
from certified_gp.auditing.findings import finding, picks
from certified_gp.auditing.findings.finding import ASTRAY
from certified_gp.auditing.findings.remedies import REMEDIES
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Library, Likelihood, Predictions
from certified_gp.formats.audit_log import LogWriter
from certified_gp.numbers.exact.arrays import ExactArray

pytestmark = pytest.mark.filterwarnings("ignore")
RBF, EI, PACKAGE = cgp.kernels.RBF, cgp.acquisitions.EI, Path(cgp.__file__).parent
TWINS = [0, Fraction(1, 10**400)]
CASES = []


def case(code, library=""):
    def register(function):
        marks = [pytest.mark.libraries] * bool(library)
        CASES.append(pytest.param(code, library, function, marks=marks, id=f"{code} {library}".strip()))
        return function

    return register


def number(remedy, after):
    return float(re.search(rf"{re.escape(after)} ?([-+e\d.]*\d)", remedy)[1])


def says(remedy, words):
    assert words in remedy


def with_noise(toy, remedy):
    toy.noise = number(remedy, "noise variance to at least")
    return toy


@case("jitter")
def _():
    toy = Toy(noise=1e-10)
    remedy = yield toy.audit(**toy.predict(jitter=1e-6))
    yield with_noise(toy, remedy).audit(**toy.predict())


@case("jitter", "GPyTorch")
def _():
    import torch
    from gpytorch.kernels import RBFKernel

    x, pool = torch.tensor(line(16)), torch.tensor(line(7))
    remedy = yield cgp.audit(exact_gp(x, x[:, 0].sin(), RBFKernel(), noise=1e-18), pool)
    yield cgp.audit(exact_gp(x, x[:, 0].sin(), RBFKernel(), noise=number(remedy, "at least")), pool)


@case("float32")
def _():
    toy = Toy(noise=1e-5)
    says((yield toy.audit(kappa=2, **toy.predict(np.float32))), "float64")
    yield toy.audit(kappa=2, **toy.predict(np.float64))


@case("ill-conditioned")
def _():
    toy = Toy(rows=14, noise=1e-17, lengthscale=0.6)
    toy.y = toy.y + np.resize([0.01, -0.01], 14)
    remedy = yield toy.audit(**toy.predict())
    yield with_noise(toy, remedy).audit(**toy.predict())


def logged(folder, toy, library, changes=(), **options):
    """A step of a library that we have no adapter for, as its author would write it."""
    (step,) = capture(toy.kernel, toy.candidates, toy.options(**options))
    path = Path(folder) / f"{len(list(Path(folder).iterdir()))}.jsonl"
    changes = dict(changes)
    surrogate = replace(step.surrogate, predictions=changes.pop("predictions", step.predictions))
    LogWriter(path).append(replace(step, surrogates=(surrogate,), library=library, **changes))
    return cgp.audit_logs(path)


@case("explicit-inverse")
def _():
    toy, library = Toy(rows=12, noise=1e-10, lengthscale=0.5), Library(solver="explicit-inverse")
    remedy = yield logged(".", toy, library, **toy.predict(inverse=True))
    yield logged(".", with_noise(toy, remedy), library, **toy.predict(inverse=True))


@case("explicit-inverse", "scikit-optimize")
@case("variance-clipped", "scikit-optimize")
def _():
    model, pool = sine_fit("skopt")
    remedy = yield cgp.audit(model, pool, kappa=2)
    yield cgp.audit(
        model.set_params(alpha=number(remedy, "at least")).fit(model.X_train_, model.y_train_), pool, kappa=2
    )


@case("variance-clipped")
def _():
    toy = Toy()
    remedy = yield toy.audit(variance=np.where(np.arange(30) == 3, 0, toy.predict()["variance"]))
    yield with_noise(toy, remedy).audit(variance=toy.predict()["variance"].clip(0))


@case("iterative-solver")
def _():
    toy = Toy()
    says((yield logged(".", toy, Library(solver="iterative"), mean=toy.predict()["mean"] + 0.01)), "Cholesky")
    yield logged(".", toy, Library(solver="cholesky"), **toy.predict())


def iterative_model():
    import torch
    from gpytorch.kernels import RBFKernel

    x = torch.tensor(np.random.default_rng(0).random((100, 2)))
    model = exact_gp(x, torch.sin(9 * x).sum(1), RBFKernel(), noise=1e-4)
    model.covar_module.lengthscale = 0.2
    return model.eval(), x[:10] + 0.01


def iterative_solvers():
    """GPyTorch's defaults, which importing BoTorch changes, but from a tenth as many rows."""
    from gpytorch import settings

    stack = ExitStack()
    for setting in (settings.fast_computations(), settings.max_cholesky_size(80)):
        stack.enter_context(setting)
    return stack


@case("iterative-solver", "GPyTorch")
def _():
    import gpytorch

    model, pool = iterative_model()
    with iterative_solvers():
        model(pool)
        says(remedy := (yield cgp.audit(model, pool)), "model.train() and then model.eval()")
        with gpytorch.settings.max_cholesky_size(int(number(remedy, "max_cholesky_size("))):
            yield cgp.audit(model.train().eval(), pool)


@case("likelihood-estimated", "GPyTorch")
def _():
    import gpytorch

    model, _ = iterative_model()
    likelihood = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
    with iterative_solvers():
        remedy = yield cgp.audit(likelihood)
        with gpytorch.settings.max_cholesky_size(int(number(remedy, "max_cholesky_size("))):
            yield cgp.audit(likelihood)


@case("variance-floor")
def _():
    toy = Toy(noise=1e-2)
    variance = toy.predict()["variance"]
    remedy = yield toy.audit(variance=np.maximum(variance, 0.02))
    yield toy.audit(variance=np.maximum(variance, number(remedy, "floor to")))


@case("variance-floor", "GPyTorch")
def _():
    import gpytorch
    import torch

    x, kernel = torch.tensor(line(4)), gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())
    model, pool = exact_gp(x, 1e-6 * x[:, 0].sin(), kernel, noise=1e-15), torch.tensor(line(30))
    model.covar_module.outputscale = x.new_tensor(1e-12)
    remedy = yield cgp.audit(model, pool, kappa=2)
    with gpytorch.settings.min_variance(number(remedy, "float_value="), number(remedy, "double_value=")):
        yield cgp.audit(model, pool, kappa=2)


@case("variance-floor", "BoTorch")
def _():
    import gpytorch
    from botorch.acquisition import UpperConfidenceBound

    model, pool = scaled_botorch(1e-7)
    # This leaves only the analytic rules' own floor.
    with gpytorch.settings.min_variance(double_value=1e-30):
        remedy = yield cgp.audit(UpperConfidenceBound(model, 9.0), pool)
        yield cgp.audit(UpperConfidenceBound(scaled_botorch(1e-7 * number(remedy, "at least"))[0], 9.0), pool)


@case("negative-variance")
def _():
    toy = Toy(rows=20, noise=1e-7, lengthscale=1)
    says((yield toy.audit(**toy.predict(np.float32))), "Cholesky solve in float64")
    yield toy.audit(**toy.predict())


@case("non-finite-output")
def _():
    toy = Toy(rows=20, noise=1e-7, lengthscale=1)
    says((yield toy.audit(std=np.sqrt(toy.predict(np.float32)["variance"]))), "Cholesky solve in float64")
    yield toy.audit(std=np.sqrt(toy.predict()["variance"]))


@case("prediction-failed", "GPyTorch")
def _():
    import gpytorch
    import torch

    x = torch.tensor(line(30)).float()
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel())
    model = exact_gp(x, 100 * x[:, 0], kernel, noise=1e-3)
    model.covar_module.outputscale = 1e6
    says((yield cgp.audit(model, x / 2)), "Cholesky solve in float64")
    yield cgp.audit(model.double(), x.double() / 2)


@case("stale-cache")
def _():
    toy = Toy()
    old, toy.y = toy.predict(), toy.y + 1
    says((yield logged(".", toy, Library(stale_cache=True), **old)), "Fit the model again")
    yield toy.audit(**toy.predict())


@case("stale-cache", "GPyTorch")
def _():
    model, pool = iterative_model()
    model.likelihood.noise = 1.0
    with iterative_solvers():
        model(pool)
        model.covar_module.lengthscale = 1.0
        model.likelihood.noise = 100.0
        says((yield cgp.audit(model, pool)), "model.train() and then model.eval()")
        yield cgp.audit(model.train().eval(), pool)


def spelled_out(kernel=None, pool=(0.0, 1.0), **options):
    given = {"X": [0.5, 0.2], "y": [1, 2], "noise_variance": 0.01, "kappa": 2, "chosen": 0, "tolerance": 9}
    return cgp.audit(kernel or RBF(), pool, **{**given, **options})


@case("kernel-not-psd")
def _():
    data = {"X": np.eye(2), "pool": np.zeros((1, 2))}
    says((yield spelled_out(cgp.kernels.ExpSineSquared(1, 1), **data)), "one periodic kernel for each column")
    first, second = (cgp.kernels.ExpSineSquared(1, 1, dims=[column]) for column in (0, 1))
    yield spelled_out(first * second, **data)


@case("kernel-psd-undecided")
def _():
    says((yield spelled_out(RBF() - RBF(2, variance="1e-9"), TWINS)), "semidefinite by its form")
    yield spelled_out(RBF(), TWINS)


@case("kernel-not-symmetric")
def _():
    says((yield spelled_out(cgp.kernels.Matrix([[1, 0.1], [0.2, 1]]), X=[0, 1])), "Make them equal")
    yield spelled_out(cgp.kernels.Matrix([[1, 0.15], [0.15, 1]]), X=[0, 1])


@case("singular-covariance")
def _():
    says((yield spelled_out(X=[0.5, 0.5], noise_variance=0)), "some noise")
    yield spelled_out(X=[0.5, 0.5])


@case("covariance-undecided")
def _():
    says((yield spelled_out(X=TWINS, noise_variance=0)), "some noise")
    yield spelled_out(X=TWINS)


@case("not-finite")
def _():
    says((yield spelled_out(y=[1, np.nan])), "Correct it")
    yield spelled_out()


@case("negative-noise")
def _():
    says((yield spelled_out(noise_variance=-1)), "0 or more")
    yield spelled_out(noise_variance=0)


@case("invalid-kernel-parameter")
def _():
    says((yield spelled_out(RBF(-1))), "positive")
    yield spelled_out(RBF(1))


@case("size-mismatch")
def _():
    says((yield spelled_out(RBF([1, 2]))), "one number")
    yield spelled_out(RBF(1))


@case("collapsed-length-scale", "scikit-learn")
def _():
    from sklearn.gaussian_process import kernels

    model, grid = raw_branin(202)
    remedy = yield cgp.audit(model, grid, kappa=2)
    kernel = kernels.RBF(1, (number(remedy, "lower bound such as"), 1e5))
    x, pool = ((points + np.array([5, 0])) / 15 for points in (model.X_train_, grid))
    yield cgp.audit(
        fitted(kernel, x, model.y_train_, normalize_y=True, optimizer="fmin_l_bfgs_b"), pool, kappa=2
    )


@case("collapsed-length-scale", "scikit-learn, in 100 columns")
def _():
    from sklearn.gaussian_process import kernels

    x, pool = np.split(np.random.default_rng(0).random((60, 100)), [40])
    y, options = x.sum(axis=1), {"normalize_y": True, "optimizer": "fmin_l_bfgs_b", "alpha": 1e-4}
    remedy = yield cgp.audit(fitted(kernels.RBF(0.2), x, y, **options), pool, kappa=2)
    kernel = kernels.RBF(number(remedy, "number of columns,"), (number(remedy, "lower bound such as"), 1e5))
    yield cgp.audit(fitted(kernel, x, y, **options), pool, kappa=2)


@case("repeated-pick")
def _():
    options = {"X": [0.5, 0.2], "y": [9, 1], "noise_variance": 0, "kappa": 1, "chosen": 0}
    says((yield cgp.audit(RBF(0.1), [0.5, 0.6, 0.9], **options)), "leave the observed points out")
    yield cgp.audit(RBF(0.1), [0.6, 0.9], **options)


@case("repeated-pick", "Optuna")
def _():
    study, objective = small_study("run.jsonl")
    says((yield (report := cgp.audit_logs("run.jsonl"))), "study.enqueue_trial()")
    earlier = [trial.params for trial in study.trials]
    repeats = [params in earlier[:number] for number, params in enumerate(earlier)][10:]
    flagged = ["repeated-pick" in codes(step) for step in report.steps]
    assert sum(repeats) > 4
    assert flagged == repeats
    new = next({"n": n, "c": c} for n in range(8) for c in "abc" if {"n": n, "c": c} not in earlier)
    study.enqueue_trial(new)
    study.optimize(objective, 1)
    assert study.trials[-1].params == new
    yield None


@case("length-scale-at-bound", "scikit-learn")
@case("length-scale-at-bound", "scikit-optimize")
def _(library):
    from sklearn.gaussian_process import GaussianProcessRegressor, kernels

    if library == "scikit-optimize":
        from skopt.learning import GaussianProcessRegressor
        from skopt.learning.gaussian_process import kernels

    x, y = line(8), 0.99 + 1e-3 * np.sin(6 * line(8)[:, 0])
    remedy = yield cgp.audit(
        GaussianProcessRegressor(kernels.Matern(), alpha=1e-4).fit(x, y), line(50), kappa=2
    )
    says(remedy, "normalize_y=True" if library == "scikit-learn" else "Standardise y")
    kernel = kernels.Matern(
        number(remedy, "length scale at"), (number(remedy, "bounds of"), number(remedy, "3 and"))
    )
    yield cgp.audit(
        GaussianProcessRegressor(kernel, alpha=1e-4, normalize_y=True).fit(x, y), line(50), kappa=2
    )


@case("length-scale-at-bound", "scikit-learn, with narrow bounds")
def _():
    from sklearn.gaussian_process.kernels import RBF

    remedy = yield cgp.audit(wave_fit(RBF(1, (1, 10)), alpha=1e-3), line(50), kappa=2)
    kernel = RBF(
        number(remedy, "start at"), (number(remedy, "to hold"), float(remedy.split(",")[0].split()[-1]))
    )
    yield cgp.audit(wave_fit(kernel, alpha=1e-3), line(50), kappa=2)


@case("better-fit", "scikit-learn")
def _():
    model = all_noise()
    says((yield (report := cgp.audit(model, line(50), kappa=2))), "better_fit.values")
    yield cgp.audit(wave_fit(model.kernel.set_params(**report.steps[0].better_fit.values)), line(50), kappa=2)


@case("better-fit", "BoTorch")
def _():
    model = torch_wave({"covar_module.base_kernel.lengthscale": 10, "likelihood.noise_covar.noise": 1})
    says((yield (report := cgp.audit(model, line(50), kappa=2))), "better_fit.values")
    yield cgp.audit(torch_wave(report.steps[0].better_fit.values), line(50), kappa=2)


@case("better-fit", "bayesian-optimization")
def _():
    from bayes_opt import BayesianOptimization

    optimizer = BayesianOptimization(None, {"x": (0, 1)}, random_state=0, verbose=0)
    for x in np.linspace(0, 1, 20):
        optimizer.register({"x": x}, np.sin(16 * x))
    optimizer.set_gp_params(n_restarts_optimizer=0)
    optimizer.suggest()
    remedy = yield cgp.audit(optimizer, [{"x": x} for x in (0.1, 0.3)])
    optimizer.set_gp_params(n_restarts_optimizer=int(number(remedy, "n_restarts_optimizer=")))
    optimizer.suggest()
    yield cgp.audit(optimizer, [{"x": x} for x in (0.1, 0.3)])


@case("not-the-library-maximiser")
def _():
    toy = Toy()
    given = toy.predict()
    scores = given["mean"] + 2 * np.sqrt(given["variance"])
    says((yield toy.audit(kappa=2, chosen=scores.argmin(), **given)), "the library's best score")
    yield toy.audit(kappa=2, chosen=scores.argmax(), **given)


@case("unreadable-step")
def _():
    log, lines = Path("run.jsonl"), (FROZEN / "replicates.jsonl").read_text().splitlines(keepends=True)
    log.write_text("".join([*lines, "{}\n"]))
    says((yield cgp.audit_logs(log)), "remove the line")
    log.write_text("".join(lines))
    yield cgp.audit_logs(log)


def better_point(report, remedy):
    says(remedy, "best_params")
    printed = re.search("The better point is (.*)", str(report))[1]
    assert ast.literal_eval(printed) == report.steps[0].best_params
    return report.steps[0].best_params


@case("optimiser-miss", "scikit-learn")
def _():
    model, box = fitted(None, line(4), [0, 1, 0.5, 0], alpha=0.01), cgp.Box(0, 1)
    says((yield (report := cgp.audit(model, box, kappa=2, chosen=[1.0]))), "best_x")
    yield cgp.audit(model, box, kappa=2, chosen=report.steps[0].best_x)


@case("optimiser-miss", "BoTorch")
def _():
    from botorch.acquisition import LogExpectedImprovement

    from certified_gp.integrations.botorch import optimize_acqf

    model, pool = scaled_botorch(1)
    rule, box = LogExpectedImprovement(model, 1.0), cgp.Box(0, 1)
    says((yield cgp.audit(rule, box, chosen=pool[0])), "certified_gp.integrations.botorch.optimize_acqf")
    yield cgp.audit(rule, box, chosen=optimize_acqf(rule, pool[[0, -1]])[0])


@case("optimiser-miss", "BoTorch")
def _():
    from botorch.acquisition import qLogExpectedImprovement

    from certified_gp.integrations.botorch import optimize_acqf

    model, pool = scaled_botorch(1)
    rule, box = qLogExpectedImprovement(model, 1.0), cgp.Box(0, 1)
    rule(pool[:1])  # a rule makes its draws when it is first called
    remedy = yield cgp.audit(rule, box, chosen=pool[0])
    says(remedy, "certified_gp.integrations.botorch.optimize_acqf")
    assert "analytic" not in remedy
    yield cgp.audit(rule, box, chosen=optimize_acqf(rule, pool[[0, -1]])[0])


def skopt_optimizer(space, **options):
    from skopt import Optimizer

    optimizer = Optimizer(space, acq_func="LCB", n_initial_points=4, random_state=2, **options)
    optimizer.base_estimator_.set_params(alpha=1e-4)
    optimizer.tell([[0], [2], [3], [4], [6], [9]], [9.0, 1.0, 0.0, 1.0, 9.0, 36.0])
    return optimizer


@case("optimiser-miss", "scikit-optimize")
def _():
    crippled = {"acq_optimizer": "sampling", "acq_optimizer_kwargs": {"n_points": 1}}
    optimizer = skopt_optimizer([(0.0, 9.0)], **crippled)
    point = better_point(report := cgp.audit(optimizer), (yield report))
    optimizer.copy().tell(point, 0.0)
    yield cgp.audit(optimizer, chosen=point)


@case("deliberate-choice", "scikit-optimize")
def _():
    says((yield cgp.audit(skopt_optimizer([(0, 9)]))), "avoid_duplicates=False")
    # The user asked for a repeat, so the pick is now good, and is named as one.
    [step] = cgp.audit(skopt_optimizer([(0, 9)], avoid_duplicates=False)).steps
    assert (step.verdict, [each.code for each in step.findings]) == ("within-tolerance", ["repeated-pick"])
    yield None


@case("optimiser-miss", "bayesian-optimization")
def _():
    from bayes_opt import BayesianOptimization

    optimizer = BayesianOptimization(lambda x: np.sin(5 * x), {"x": (0, 1)}, random_state=0, verbose=0)
    optimizer.maximize(4, 0)
    cgp.Recorder("run.jsonl").watch(optimizer)
    optimizer.suggest()
    report = cgp.audit(optimizer, chosen={"x": 0.9})
    optimizer.probe(point := better_point(report, (yield report)), lazy=False)
    yield cgp.audit(optimizer, chosen=point)


@case("optimiser-miss", "Optuna")
def _():
    import optuna

    rules = []

    class Sampler(optuna.samplers.GPSampler):
        def _optimize_acqf(self, acqf, best_params):
            rules.append(acqf)
            return np.array([0.9])

    study = optuna.create_study(sampler=Sampler(seed=0, n_startup_trials=4))
    study.optimize(objective := lambda trial: -np.sin(5 * trial.suggest_float("x", 0, 1)), 5)
    report = cgp.audit(rules[0], chosen=study.trials[-1].params)
    study.enqueue_trial(better_point(report, (yield report)))
    study.optimize(objective, 1)
    yield cgp.audit(rules[0], chosen=study.trials[-1].params)


@case("optimiser-miss", "Ax")
def _():
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig

    client = Client(random_seed=0)
    client.configure_experiment([RangeParameterConfig("x", (0, 1), "float")])
    client.configure_optimization(objective="f")
    for _ in range(6):
        for index, params in client.get_next_trials(1).items():
            client.complete_trial(index, {"f": np.sin(5 * params["x"])})
    report = cgp.audit(client, chosen={"x": 0.9}, fixed_parameters={})
    client.attach_trial(point := better_point(report, (yield report)))
    # No bound over a box is known for Ax's rule, and that finding's own remedy is a list of points.
    yield cgp.audit(client, [{"x": x} for x in np.linspace(0, 1, 21)], chosen=point, tolerance=0.01)


@case("deliberate-choice")
def _():
    toy = Toy()
    report = logged(".", toy, Library(), {"deliberate": "random"}, kappa=2, chosen=0)
    says((yield report), "better point")
    yield toy.audit(kappa=2, chosen=report.steps[0].best)


@case("rule-unknown")
def _():
    toy = Toy(rows=3)
    pick = toy.step(kappa=0, chosen=0).best
    rule = Rule(cgp.acquisitions.UCB(50), alternatives=(Rule(cgp.acquisitions.UCB(0)),))
    report = logged(".", toy, Library(), {"rule": rule}, kappa=0, chosen=pick)
    assert (report.verdict, report.steps[0].blame) == ("undecided", None)
    says((yield report), "acquisition=")
    yield toy.audit(acquisition=cgp.acquisitions.UCB(0), chosen=pick)


@case("pick-not-logged")
def _():
    recorder, toy = cgp.Recorder("run.jsonl"), Toy()
    with pytest.warns(UserWarning, match="is missing"), recorder.guard():
        recorder.record(object(), toy.candidates)
    says((yield recorder.audit()), "by other means")
    yield toy.audit(kappa=2, **toy.predict())


@case("unexplained-miss")
def _():
    toy = Toy()
    says((yield (report := toy.audit(kappa=2, chosen=0))), "better point")
    yield toy.audit(kappa=2, chosen=report.steps[0].best)


@case("wrong-scores")
def _():
    toy = Toy()
    given = toy.predict()
    report = toy.audit(kappa=2, mean=-given["mean"], variance=given["variance"])
    says((yield report), "better point")
    yield toy.audit(kappa=2, chosen=report.steps[0].best)


@case("undecided-pick")
def _():
    options = {"X": [0.5, 0.2], "y": [1, 2], "noise_variance": 0.01, "kappa": 2, "tolerance": 1e-6}
    best = cgp.audit(RBF(0.1), cgp.Box(0, 1), chosen=[0.9], **options).steps[0].best_x
    says((yield cgp.audit(RBF(0.1), cgp.Box(0, 1), chosen=best, budget=0, **options)), "in place of the box")
    yield cgp.audit(RBF(0.1), line(11), chosen=best, **options)


@case("better-observed-point")
def _():
    options = {"X": [0.5], "y": [5], "noise_variance": 0.01, "kappa": 0, "chosen": [0.3]}
    report = cgp.audit(RBF(0.1), [0.0, 1.0], **options)
    assert (report.verdict, report.healthy, report.exit_code()) == ("optimal", False, 7)
    says((yield report), "add it to the pool")
    better = cgp.audit(RBF(0.1), [0.0, 1.0, 0.5], **options).steps[0].best
    yield cgp.audit(RBF(0.1), [0.0, 1.0, 0.5], **{**options, "chosen": better})


@case("domain-unknown")
def _():
    toy = Toy()
    report = logged(".", toy, Library(), {"source": "assumed"}, kappa=2, chosen=0, **toy.predict())
    assert (report.verdict, report.steps[0].blame) == ("miss", None)
    says((yield report), "State the pool")
    yield cgp.audit(toy.kernel, toy.candidates[:1], **toy.options(kappa=2, chosen=0))


@case("undecided")
def _():
    def with_baseline(*points):
        draws = ExactArray(np.random.default_rng(0).normal(size=(4, len(points) + 1)))
        rule = Rule(Sampled(draws=[draws], tau=Fraction(1, 100), fat=True, anchors=[[[x] for x in points]]))
        return logged(".", Toy(size=2), Library(), {"rule": rule}, kappa=2, chosen=0, tolerance=99)

    says((yield with_baseline(*TWINS)), "repeated points from the baseline")
    yield with_baseline(TWINS[0])


@case("inaccurate-score")
def _():
    toy, rule = Toy(), Rule(cgp.acquisitions.UCB(2))
    given = toy.predict()
    scores = given["mean"] + 2 * np.sqrt(given["variance"])
    changes = [{"predictions": Predictions(scores=scores + error), "rule": rule} for error in (0.1, 0)]
    says((yield logged(".", toy, Library(), changes[0], kappa=2, chosen=scores.argmax())), "float64")
    Path("run.jsonl").unlink(missing_ok=True)
    yield logged(".", toy, Library(), changes[1], kappa=2, chosen=scores.argmax())


@case("jitter", "BoTorch, in a baseline")
def _():
    import torch
    from botorch.acquisition.logei import qLogNoisyExpectedImprovement
    from botorch.models import SingleTaskGP
    from botorch.sampling import SobolQMCNormalSampler

    x = torch.tensor(line(6))
    model, pool = SingleTaskGP(x, (5 * x).sin()).eval(), x[:5] + 0.1

    def audited(baseline):
        sampler = SobolQMCNormalSampler(torch.Size([16]), seed=0)
        return cgp.audit(qLogNoisyExpectedImprovement(model, baseline, sampler, prune_baseline=False), pool)

    report = audited(torch.cat([x, x + 1e-10]))
    assert "inaccurate-score" in codes(report.steps[0])
    says(str(report), "With 1e-08 added to the variance of the baseline's points")
    says((yield report), "Remove the nearly repeated points from the baseline")
    yield audited(x)


@case("score-underflow")
def _():
    toy, rule = Toy(), Rule(EI(99))
    zeros = {"predictions": Predictions(scores=np.zeros(30)), "rule": rule, "chosen": None}
    says((yield logged(".", toy, Library(), zeros, kappa=2, chosen=0)), "logarithm")
    yield toy.audit(acquisition=EI(99), **toy.predict())


@case("score-underflow", "BoTorch")
def _():
    from botorch.acquisition import ExpectedImprovement, LogExpectedImprovement

    model, pool = scaled_botorch(1)
    says((yield cgp.audit(ExpectedImprovement(model, 99.0), pool)), "LogExpectedImprovement")
    yield cgp.audit(LogExpectedImprovement(model, 99.0), pool)


def with_likelihood(solver, error):
    toy = Toy()
    matrix = np.exp(-(np.subtract.outer(toy.x, toy.x) ** 2) / (2 * toy.lengthscale**2)) + toy.noise * np.eye(
        8
    )
    value = multivariate_normal(cov=matrix).logpdf(toy.y) + error
    return logged(".", toy, Library(solver=solver), {"likelihood": Likelihood(value)}, **toy.predict())


@case("likelihood-estimated")
def _():
    says((yield with_likelihood("iterative", 3)), "Cholesky")
    yield with_likelihood("cholesky", 0)


@case("likelihood-inaccurate")
def _():
    says((yield with_likelihood(None, 3)), "Cholesky")
    yield with_likelihood("cholesky", 0)


@pytest.mark.parametrize(("code", "library", "steps"), CASES)
def test_following_the_remedy_cures_the_fault(code, library, steps, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    story = steps(*[library][: steps.__code__.co_argcount])
    before = next(story)
    remedies = {finding.code: finding.remedy for step in before.steps for finding in step.findings}
    assert code in remedies, str(before)
    assert not (before.healthy and code in ASTRAY)
    after = story.send(remedies[code])
    story.close()
    if after is None:
        return  # no healthy pick can follow this remedy, and the case has checked its effect
    assert after.healthy, str(after)
    assert code not in {finding.code for step in after.steps for finding in step.findings}


def codes_in_the_source():
    """Each call that makes a finding has its code as its first string, unless a `Reason` is the code."""
    for path in [*(PACKAGE / "auditing").rglob("*.py"), PACKAGE / "api" / "audit.py"]:
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Finding", "advised"):
                texts = [
                    getattr(each, "value", None) or (vars(finding) | vars(picks)).get(getattr(each, "id", ""))
                    for each in node.args[:2]
                ]
                yield from (
                    text for text in texts if isinstance(text, str) and re.fullmatch(r"[a-z\d-]+", text)
                )


def test_every_finding_and_every_text_has_a_case():
    covered = {case.values[:2] for case in CASES}
    of_search = {
        "no-candidates",
        "invalid-horizon",
        "too-much-initial-data",
        "site-not-a-candidate",
        "invalid-coefficient",
    }
    stops = {
        reason.value
        for reason in cgp.Reason
        if reason.status in ("inadmissible-model", "posterior-solve-unavailable")
    }
    renamed = {"kernel-indefinite", "covariance-singular"}
    assert {*REMEDIES, *codes_in_the_source(), *(stops - of_search - renamed)} == {
        code for code, _ in covered
    }
    for code, texts in REMEDIES.items():
        followed = {texts.get(library, texts[""]) for each, library in covered if each == code}
        assert followed == set(texts.values()), code
