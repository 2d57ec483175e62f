"""Whole runs of scikit-optimize, bayesian-optimization and Optuna, each on its own space."""

import pickle

import numpy as np
import pytest

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
RULES = {"ei": "EI", "ucb": "LCB", "pi": "PI"}
GRID = np.linspace(-2, 2, 2001)[:, None]


def wave(x):
    return float(np.sin(5 * x[0]) * (1 - np.tanh(x[0] ** 2)))


def assert_judged(report, count):
    """Every pick has a verdict on its whole space, and nothing is held against the library's arithmetic."""
    assert len(report.steps) == count
    for step in report.steps:
        assert (step.question.among, step.question.real_pick, step.accuracy) == ("box", True, "accurate")
        assert (step.verdict, step.blame) in [("within-tolerance", None), ("miss", "optimiser")], str(report)


def test_each_step_of_gp_minimize_is_judged_by_the_model_and_the_rule_that_made_it(monkeypatch):
    from skopt import Optimizer, gp_minimize

    winners, ask = [], Optimizer.ask

    def spy(optimizer):
        if optimizer.models:
            proposals = optimizer.space.inverse_transform(np.array(optimizer.next_xs_))
            winners.append(
                [n for n, x in zip(["EI", "LCB", "PI"], proposals, strict=True) if x == ask(optimizer)]
            )
        return ask(optimizer)

    monkeypatch.setattr(Optimizer, "ask", spy)
    result = gp_minimize(wave, [(-2.0, 2.0)], n_calls=15, noise=0.01, n_points=2000, random_state=3)
    report = cgp.audit(result)
    assert_judged(report, 5)
    assert len({name for names in winners for name in names}) > 1
    for t, (step, names) in enumerate(zip(report.steps, winners, strict=True), 10):
        assert (step.t, step.label, step.verdict) == (t, f"x_iters[{t}]", "within-tolerance")
        assert {
            RULES[rule.score.type] for rule in (step.snapshot.rule, *step.snapshot.rule.alternatives)
        } & set(names)
        assert step.chosen_x == pytest.approx(result.x_iters[t])
        assert step.log_likelihood_digits >= 7


def test_the_next_pick_of_an_optimizer_is_judged_on_a_mixed_space_and_left_as_it_is():
    from skopt import Optimizer
    from skopt.acquisition import gaussian_ei
    from skopt.space import Categorical, Integer, Real

    space = [Real(1e-3, 1, "log-uniform", name="rate"), Integer(1, 9, name="n"), Categorical("abc", name="c")]
    crippled = {"acq_optimizer": "sampling", "acq_optimizer_kwargs": {"n_points": 1}}
    optimizer = Optimizer(space, acq_func="EI", random_state=0, **crippled)
    optimizer.base_estimator_.set_params(alpha=0.3)
    points = optimizer.space.rvs(10, random_state=0)
    optimizer.tell(points, [np.log(rate) ** 2 / 9 + n / 3 + (c == "a") for rate, n, c in points])
    state = pickle.dumps(optimizer.rng)
    (step,) = cgp.audit(optimizer).steps
    assert pickle.dumps(optimizer.rng) == state
    assert (step.verdict, step.blame, step.parameters) == ("miss", "optimiser", ("rate", "n", "c"))
    assert list(step.chosen_x) == pytest.approx(optimizer.ask())
    inputs = optimizer.space.transform([list(step.best_x), optimizer.ask()])
    better, own = gaussian_ei(inputs, optimizer.models[-1], min(optimizer.yi))
    assert float(step.least_log_delta) == pytest.approx(np.log(better / own), rel=1e-2)


def test_a_point_that_was_told_and_never_asked_for_is_not_held_against_the_library():
    from skopt import Optimizer

    optimizer = Optimizer([(-2.0, 2.0)], n_initial_points=5, acq_func="LCB", random_state=0)
    optimizer.run(wave, 6)
    worst = optimizer.Xi[int(np.argmax(optimizer.yi))]
    first, second = cgp.audit(optimizer.tell(worst, wave(worst))).steps
    assert (first.question.real_pick, second.verdict) == (True, "posterior-only")
    assert "does not seem to have picked" in second.label


def test_what_scikit_optimize_cannot_be_audited_on_is_refused_by_name():
    from skopt import Optimizer

    for options, message in [
        ({"acq_func": "MES"}, "MES"),
        ({"acq_func": "LCB", "acq_func_kwargs": {"kappa": "inf"}}, "kappa='inf'"),
        ({"base_estimator": "ET"}, "ExtraTrees"),
        ({"space_constraint": lambda x: x[0] > 0}, "space_constraint"),
    ]:
        optimizer = Optimizer(
            [(-2.0, 2.0)], n_initial_points=3, acq_optimizer_kwargs={"n_points": 5}, **options
        )
        optimizer.run(wave, 3)
        with pytest.raises(cgp.InputError, match=message):
            cgp.audit(optimizer)


def bayes_opt(rule=None, **options):
    from bayes_opt import BayesianOptimization

    optimizer = BayesianOptimization(
        lambda x: np.sin(2 * x) + x / 4, {"x": (-2, 2)}, rule, random_state=1, verbose=0, **options
    )
    optimizer.set_gp_params(n_restarts_optimizer=0)
    optimizer.maximize(init_points=7, n_iter=0)
    return optimizer


@pytest.mark.parametrize("kind", ["default", "ei", "pi", "constrained", "liar", "hedge"])
def test_a_suggestion_of_bayesian_optimization_is_judged_on_its_own_bounds(kind):
    from bayes_opt import acquisition
    from scipy.optimize import NonlinearConstraint

    ei, pi = acquisition.ExpectedImprovement(0.05), acquisition.ProbabilityOfImprovement(0.2)
    rules = {"ei": ei, "pi": pi, "liar": acquisition.ConstantLiar(ei), "hedge": acquisition.GPHedge([ei, pi])}
    limit = NonlinearConstraint(lambda x: np.cos(2 * x), -0.5, 0.8) if kind == "constrained" else None
    optimizer = bayes_opt(rules.get(kind), constraint=limit)
    suggestion = optimizer.suggest()
    (step,) = cgp.audit(optimizer, chosen=suggestion).steps
    used = {"ExpectedImprovement": ei, "ProbabilityOfImprovement": pi}.get(step.snapshot.rule.name)
    used = used if kind in rules else optimizer.acquisition_function
    negated = used._get_acq(optimizer._gp, optimizer.constraint)
    assert -negated(np.array([suggestion["x"]]))[0] >= 0.999 * -negated(GRID).min()
    assert step.verdict in ("within-tolerance", "undecided" if kind == "constrained" else None), step
    if kind != "hedge":
        poor = {"x": GRID[np.argsort(negated(GRID))[600], 0]}
        (step,) = cgp.audit(optimizer, chosen=poor).steps
        assert step.verdict == "miss"
        assert negated(np.array(step.best_x))[0] == pytest.approx(negated(GRID).min(), rel=1e-2)


def test_a_watched_run_is_unchanged_and_logs_each_kappa_before_it_decays(tmp_path):
    from bayes_opt.acquisition import UpperConfidenceBound

    plain, watched = (bayes_opt(UpperConfidenceBound(4, exploration_decay=0.5)) for _ in range(2))
    with cgp.Recorder(tmp_path / "run.jsonl").watch(watched) as recorder:
        for optimizer in (plain, watched):
            optimizer.maximize(init_points=0, n_iter=3)
    assert np.array_equal(plain.space.params, watched.space.params)
    assert "suggest" not in vars(watched)
    report = recorder.audit()
    assert_judged(report, 3)
    assert [step.chosen_x[0] for step in report.steps] == watched.space.params[7:, 0].tolist()
    assert [
        line.count(f'"kappa":{kappa}') for kappa, line in zip("421", recorder.path.open(), strict=True)
    ] == [1] * 3


def test_a_suggestion_whose_model_is_gone_is_refused():
    optimizer = bayes_opt()
    with pytest.raises(cgp.InputError, match="after suggest"):
        cgp.audit(optimizer, chosen={"x": 0.0})
    optimizer.probe(suggestion := optimizer.suggest(), lazy=False)
    assert cgp.audit(optimizer, chosen=suggestion).healthy
    optimizer.suggest()
    with pytest.raises(cgp.InputError, match="is gone"):
        cgp.audit(optimizer, chosen=suggestion)
    with pytest.raises(cgp.InputError, match="does not keep it"):
        cgp.audit(optimizer)


def mixed_objective(trial):
    rate, size = trial.suggest_float("rate", 1e-4, 1, log=True), trial.suggest_int("size", 1, 40, log=True)
    kind, share = (
        trial.suggest_categorical("kind", ["a", "b", None]),
        trial.suggest_float("s", 0, 0.3, step=0.1),
    )
    return (np.log10(rate) + 2) ** 2 + np.log(size) + (kind == "a") + share


def study_of(sampler, objective, trials, **options):
    import optuna

    study = optuna.create_study(sampler=sampler, **options)
    study.optimize(objective, trials)
    return study


def test_optunas_suggestions_are_unchanged_and_each_is_judged(tmp_path):
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    sampler = pickle.loads(pickle.dumps(GPSampler(log=tmp_path / "run.jsonl", seed=0)))
    ours, theirs = (
        study_of(each, mixed_objective, 13) for each in (sampler, optuna.samplers.GPSampler(seed=0))
    )
    assert [trial.params for trial in ours.trials] == [trial.params for trial in theirs.trials]
    report = cgp.audit_logs(tmp_path / "run.jsonl")
    assert_judged(report, 3)
    for step, trial in zip(report.steps, ours.trials[10:], strict=True):
        assert step.label == f"trial {trial.number}"
        assert dict(zip(step.parameters, step.chosen_x, strict=True)) == pytest.approx(trial.params)
        assert min(step.mean_digits, step.variance_digits, step.log_likelihood_digits) >= 7


@pytest.mark.parametrize("limit", [0.5, -9], ids=["some feasible", "none feasible"])
def test_a_poor_pick_under_optunas_constraints_is_a_miss_that_optuna_confirms(tmp_path, monkeypatch, limit):
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    rules = []

    def poor(sampler, rule, starts):
        rules.append(rule)
        grid = np.linspace(0, 1, 50)[:, None]
        return grid[np.argsort(rule.eval_acqf_no_grad(grid))[-15]]

    def objective(trial):
        x = trial.suggest_float("x", -2, 2)
        trial.set_constraint("c", x - limit)
        return wave([x])

    monkeypatch.setattr(optuna.samplers.GPSampler, "_optimize_acqf", poor)
    sampler = GPSampler(log=tmp_path / "run.jsonl", seed=0, n_startup_trials=5)
    study_of(sampler, objective, 6, direction="maximize")
    (step,) = sampler.audit().steps
    better, own = rules[0].eval_acqf_no_grad((np.array([step.best_x, step.chosen_x]) + 2) / 4)
    assert (step.verdict, float(step.least_log_delta)) == ("miss", pytest.approx(better - own, rel=1e-2))
    rules[0]._acqf._gpr.noise_var = 2 * rules[0]._acqf._gpr.noise_var
    with pytest.raises(cgp.InputError, match="stored solution"):
        cgp.audit(rules[0], chosen={"x": 0.0})


def two_waves(trial, count, limit):
    x, kind = trial.suggest_float("x", -2, 2), trial.suggest_categorical("kind", "abc")
    if limit is not None:
        trial.set_constraint("c", x - limit)
    return [wave([x]) + 0.3 * (kind == "a"), (x - 1) ** 2][:count]


@pytest.mark.parametrize("limit", [None, 0.5, -9], ids=["free", "some feasible", "none feasible"])
@pytest.mark.parametrize("running", [0, 2])
@pytest.mark.parametrize("count", [1, 2])
def test_each_rule_of_optunas_is_judged_as_its_own_scores_on_a_grid_say(
    tmp_path, monkeypatch, count, running, limit
):
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    grid = np.array([(share, label) for label in range(3) for share in np.linspace(0, 1, 401)])
    rules, optimize = [], optuna.samplers.GPSampler._optimize_acqf

    def keeping(sampler, rule, starts):
        rules.append(rule)
        return optimize(sampler, rule, starts)

    monkeypatch.setattr(optuna.samplers.GPSampler, "_optimize_acqf", keeping)
    sampler = GPSampler(log=tmp_path / "run.jsonl", seed=0, n_startup_trials=8)
    study = study_of(
        sampler, lambda trial: two_waves(trial, count, limit), 8, directions=["minimize"] * count
    )
    for x in [-1.0, 1.3][:running]:
        study.enqueue_trial({"x": x, "kind": "b"})
        two_waves(study.ask(), count, limit)
    two_waves(study.ask(), count, limit)
    (rule,), (step,) = rules, sampler.audit().steps
    assert (
        type(rule).__name__
        == f"{'q' * bool(running)}Log{'C' * (limit is not None)}{['EI', 'EHVI'][count - 1]}"
    )

    def score(point):
        return rule.eval_acqf_no_grad(
            np.array([[(point[1] + 2) / 4, "abc".index(point[0])]])[:, ::-1].copy()
        )[0]

    assert (step.parameters, step.accuracy) == (("kind", "x"), "accurate")
    scores = rule.eval_acqf_no_grad(grid[:, ::-1].copy())
    assert step.verdict == ("within-tolerance" if score(step.chosen_x) > scores.max() - 0.01 else "miss")
    assert float(step.log_score.midpoint) == pytest.approx(score(step.chosen_x), rel=1e-4, abs=1e-6)
    share, label = grid[scores.argmin()]
    (step,) = cgp.audit(rule, chosen={"x": 4 * share - 2, "kind": "abc"[int(label)]}).steps
    assert step.verdict == ("miss" if np.ptp(scores) > 0.01 else "within-tolerance")
    assert step.is_good or score(step.best_x) > scores.min() + 0.01


def test_trials_in_two_threads_are_all_logged(tmp_path):
    import threading

    from certified_gp.integrations.optuna import GPSampler

    both, sampler = threading.Barrier(2), GPSampler(log=tmp_path / "run.jsonl", seed=0, n_startup_trials=6)

    def objective(trial):
        x = trial.suggest_float("x", -2, 2)
        both.wait(60)
        return wave([x])

    study = study_of(sampler, lambda trial: wave([trial.suggest_float("x", -2, 2)]), 6)
    study.optimize(objective, 4, n_jobs=2)
    steps = {step.label: step for step in sampler.audit().steps}
    for trial in study.trials[6:]:
        step = steps.pop(f"trial {trial.number}")
        assert step.chosen_x == pytest.approx((trial.params["x"],))
        assert step.verdict in ("within-tolerance", "miss")
    assert not steps


def test_draws_of_optunas_that_are_misread_are_noticed(tmp_path, monkeypatch):
    from optuna._gp.gp import ConditionalGPRegressor

    from certified_gp.integrations.optuna import GPSampler

    sample = ConditionalGPRegressor.sample_joint_posterior
    monkeypatch.setattr(ConditionalGPRegressor, "sample_joint_posterior", lambda *given: sample(*given) + 0.1)
    sampler = GPSampler(log=tmp_path / "run.jsonl", seed=0, n_startup_trials=6)
    study = study_of(sampler, lambda trial: wave([trial.suggest_float("x", -2, 2)]), 6)
    study.ask().suggest_float("x", -2, 2)
    with pytest.warns(UserWarning, match="Trial 7 is missing.*qLogEI gives other scores"):
        study.ask().suggest_float("x", -2, 2)
