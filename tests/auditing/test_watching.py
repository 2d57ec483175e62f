"""A log holds the picks that were really made, among the points that were allowed, and counts the others."""

import copy
import json
import pickle

import numpy as np
import pytest
from audit_support import Toy, codes

import certified_gp as cgp

pytestmark = pytest.mark.filterwarnings("ignore")
libraries = pytest.mark.libraries


def test_picks_that_could_not_be_logged_are_counted(tmp_path):
    toy, recorder = Toy(), cgp.Recorder(tmp_path / "run.jsonl")
    with pytest.raises(cgp.InputError, match="holds no finished step"):
        recorder.audit()
    with pytest.warns(UserWarning, match="Trial 0 is missing"), recorder.guard("trial 0"):
        recorder.record("no model")
    assert "could not be logged" in str(recorder.audit())
    for number in range(1, 5):
        with recorder.guard(f"trial {number}"):
            options = toy.options(kappa=2, chosen=0, tolerance=100 // (number % 2), label=f"trial {number}")
            recorder.record(toy.kernel, toy.candidates, **options)
    report = recorder.audit()
    assert [step.is_missing for step in report.steps] == [True, False, True, False, True]
    assert (report.exit_code(), report.healthy) == (7, False)
    assert "3 of 5 picks could not be logged" in " ".join(str(report).split())
    assert "ZeroDivisionError" in report.steps[2].findings[0].cause
    report.save_report(tmp_path / "page.html")

    with recorder.guard("trial 1", withdraws=True):
        raise cgp.InputError("it ran elsewhere")
    steps = pickle.loads(pickle.dumps(recorder)).audit().steps
    assert [step.label[-1] for step in steps if step.is_missing] == list("0241")
    assert [step.label for step in steps if step.is_good] == ["trial 3"]


def test_a_forbidden_candidate_proves_no_miss(tmp_path):
    line = {
        "format": "certified-gp/audit-log/1",
        "numbers": "exact",
        "model": {"kernel": {"type": "polynomial", "degree": 1}, "x": [1], "y": [1], "noise_variance": 1},
        "candidates": [1, 4, 2, 3],
        "kappa": 0,
        "predictions": {"mean": [0.5, 2, 1, 1.5], "variance": [0.5, 8, 2, 4.5]},
    }
    cases = [
        {"chosen": 3, "forbidden": [1]},
        {"chosen": 0, "forbidden": [1]},
        {"chosen": 1, "forbidden": [1]},
    ]
    (log := tmp_path / "run.jsonl").write_text("".join(json.dumps(line | case) + "\n" for case in cases))
    good, poor, wrong = cgp.audit_logs(log).steps
    assert (good.verdict, good.question.points) == ("optimal", 3)
    assert (poor.verdict, poor.best, poor.rank, poor.least_delta) == ("miss", 3, 3, 1)
    assert "candidate 3" in poor.findings[0].cause
    assert "other than the pick" in wrong.error


def bayes_optimizer():
    from bayes_opt import BayesianOptimization

    optimizer = BayesianOptimization(None, {"x": (0, 1)}, random_state=1, verbose=0)
    for x in np.linspace(0.1, 0.7, 4):
        optimizer.register({"x": x}, x)
    return optimizer


def skopt_optimizer(told=8, **options):
    from skopt import Optimizer

    options = {"acq_func": "EI", "acq_optimizer_kwargs": {"n_points": 500}, **options}
    optimizer = Optimizer([(-1.0, 1.0)] * 2, n_initial_points=8, random_state=0, **options)
    for _ in range(told):
        optimizer.tell(point := optimizer.ask(), valley(point))
    return optimizer


def valley(x):
    return (x[0] - 0.3) ** 2 + np.sin(5 * x[1])


@libraries
@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize(("make", "method"), [(bayes_optimizer, "suggest"), (skopt_optimizer, "ask")])
def test_a_copy_of_a_watched_optimiser_drives_only_itself(tmp_path, duplicate, make, method):
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(optimizer := make())
    twin, pick = duplicate(optimizer), getattr(make(), method)()
    assert b"certified_gp" not in pickle.dumps(optimizer)
    assert getattr(twin, method)() == pick
    assert not recorder.path.read_text()
    assert getattr(optimizer, method)() == pick
    assert len(recorder.audit().steps) == 1
    with cgp.Recorder(tmp_path / "twin.jsonl").watch(twin), pytest.raises(cgp.InputError, match="already"):
        recorder.watch(twin)


@libraries
def test_bounds_that_were_widened_after_a_suggestion_blame_nobody(tmp_path):
    plain, watched = bayes_optimizer(), bayes_optimizer()
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(watched)
    for optimizer in (plain, watched):
        suggestion = optimizer.suggest()
        optimizer.set_bounds({"x": (0, 3)})
        (step,) = (report := cgp.audit(optimizer, chosen=suggestion)).steps
        assert (step.verdict, step.blame) == ("miss", None)
        assert "in the whole box (assumed to be allowed)" in repr(report)
        assert "domain-unknown" in codes(step)
    assert recorder.audit().verdict == "within-tolerance"


@libraries
def test_a_version_of_bayesian_optimization_without_a_private_part_is_named(tmp_path, monkeypatch):
    from bayes_opt import BayesianOptimization

    optimizer = bayes_optimizer()
    monkeypatch.delattr(BayesianOptimization, "acquisition_function")
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(optimizer)
    with pytest.warns(
        UserWarning, match="bayesian-optimization .* lacks a private part.*acquisition_function"
    ):
        assert 0 <= optimizer.suggest()["x"] <= 1
    assert [step.is_missing for step in recorder.audit().steps] == [True]


@libraries
@pytest.mark.parametrize(("told", "strategy"), [(8, "cl_min"), (7, "cl_mean")])
def test_each_point_of_a_batch_of_scikit_optimize_is_judged_by_its_own_model(tmp_path, told, strategy):
    plain, watched = skopt_optimizer(told), skopt_optimizer(told)
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(watched)
    batch = plain.ask(3, strategy)
    assert batch == watched.ask(n_points=3, strategy=strategy) == watched.ask(3, strategy)
    logged, again = recorder.audit().steps, cgp.audit(plain).steps
    assert pickle.dumps(plain.rng) == pickle.dumps(watched.rng)
    assert [step.t for step in logged] == list(range(8, told + 3))
    for step, twin, point in zip(logged, again, batch[8 - told :], strict=True):
        assert list(step.chosen_x) == pytest.approx(point)
        assert step.verdict in ("within-tolerance", "miss")
        assert (step.verdict, step.model, step.chosen_x) == (twin.verdict, twin.model, twin.chosen_x)
    assert cgp.audit(plain, chosen=batch[2]).steps[0].model == logged[-1].model
    result = plain.tell(batch, list(map(valley, batch)))
    if told == 8:
        assert [step.question is not None for step in cgp.audit(result).steps] == [True, False, False]
        with pytest.raises(cgp.InputError, match="told in a batch"):
            cgp.audit(plain, chosen=batch[2])


@libraries
def test_a_batch_that_is_told_point_by_point_is_not_held_against_the_models_in_between():
    from skopt import Optimizer

    options = {"acq_func": "LCB", "random_state": 2, "acq_optimizer_kwargs": {"n_points": 2000}}
    optimizer = Optimizer([(-1.0, 1.0)] * 2, n_initial_points=8, **options)
    optimizer.run(valley, 8)
    for _ in range(2):
        for point in optimizer.ask(3):
            result = optimizer.tell(point, valley(point))
    later = [step for number, step in enumerate(cgp.audit(result).steps) if number % 3]
    assert [step.verdict for step in later] == ["posterior-only"] * 4


def study_with(log, **options):
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    study = optuna.create_study(sampler=GPSampler(log=log, seed=0, n_startup_trials=6), **options)
    study.optimize(paraboloid, 6)
    return study


def paraboloid(trial, low=-1, high=1):
    return trial.suggest_float("y", -1, 1) ** 2 + (trial.suggest_float("x", low, high) - 0.3) ** 2


@libraries
@pytest.mark.parametrize(
    ("ends", "queued", "reason"),
    [
        ((-1, 1), {"x": 0.9}, "but the trial has 0.9"),
        ((-1, -0.9), None, "but the trial has -0.9"),
        ((-0.5, -0.5), None, "but the trial has -0.5"),
        ((-0.99, 1), None, "values of x that this trial did not allow"),
        ((-2, 2), None, None),
    ],
)
def test_a_proposal_of_optunas_is_judged_only_if_its_trial_was_free_to_follow_it(
    tmp_path, ends, queued, reason
):
    study = study_with(tmp_path / "run.jsonl")
    if queued:
        study.enqueue_trial(queued)
    study.optimize(lambda trial: paraboloid(trial, *ends), 1)
    (step,) = study.sampler.audit().steps
    assert (step.label, step.is_missing) == ("trial 6", reason is not None)
    assert reason is None or reason in step.findings[0].cause


@libraries
def test_a_proposal_of_optunas_is_not_judged_if_its_trial_takes_a_branch_without_one_parameter(tmp_path):
    study = study_with(tmp_path / "run.jsonl")
    with pytest.warns(UserWarning, match="a value of x, but the trial used none"):
        study.optimize(lambda trial: trial.suggest_float("y", -1, 1), 1)
    assert [step.is_missing for step in study.sampler.audit().steps] == [True]


@libraries
def test_a_version_of_optuna_without_a_private_part_is_named_and_the_study_goes_on(tmp_path, monkeypatch):
    from certified_gp.integrations.optuna import GPSampler

    study = copy.deepcopy(study_with(tmp_path / "run.jsonl"))
    monkeypatch.delattr(GPSampler, "_optimize_acqf")
    with pytest.warns(UserWarning, match="Trial 6 is missing.*optuna .* lacks a private part"):
        study.optimize(paraboloid, 1)
    assert study.trials[6].value is not None
    assert "could not be logged" in str(study.sampler.audit())
