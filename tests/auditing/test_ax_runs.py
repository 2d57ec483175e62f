"""Trials of Ax. A fit and a pick cost seconds, so data are attached and each client serves many checks."""

import copy
import pickle

import numpy as np
import pytest
from audit_support import codes

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]


def bowl(point):
    return {"loss": (point["a"] - 0.3) ** 2 + 0.3 * (point.get("b", 0) - 0.6) ** 2 + 0.1 * point.get("n", 0)}


def spread(names, count):
    return [
        dict(zip(names, row, strict=True))
        for row in np.random.default_rng(0).random((count, len(names))).tolist()
    ]


def client_with(parameters, points, measure=bowl, constraints=None, goal=None, **strategy):
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig

    client = Client(random_seed=0)
    configs = [RangeParameterConfig(*each) if isinstance(each, tuple) else each for each in parameters]
    client.configure_experiment(configs, parameter_constraints=constraints)
    client.configure_optimization(**(goal or {"objective": "-loss"}))
    client.configure_generation_strategy(initialize_with_center=False, **strategy)
    for number, point in enumerate(points):
        attach = client.attach_baseline if strategy and not number else client.attach_trial
        client.complete_trial(attach(point), measure(point))
    return client


def unit(names):
    return [(name, (0, 1), "float") for name in names]


def with_unseen_rule(client):
    """Its rule is another object, which no watcher has seen."""
    held = client._generation_strategy.adapter.generator._acquisition
    held.acqf = copy.copy(held.acqf)
    return client


def named(step, point):
    return dict(zip(step.parameters, point, strict=True))


def own_scores(client, *points):
    """By the rule that Ax still holds, with Ax's own transforms."""
    import torch
    from ax.core.observation import ObservationFeatures

    adapter = client._generation_strategy.adapter
    features = adapter.transform_observation_features([ObservationFeatures(dict(each)) for each in points])
    with torch.no_grad():
        return adapter.generator._acquisition.acqf(torch.as_tensor(features)[:, None]).tolist()


def test_a_trial_on_a_mixed_space_is_judged_and_a_poor_one_is_a_miss_that_ax_confirms(tmp_path):
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    parameters = [
        *unit("a"),
        RangeParameterConfig("rate", (1e-2, 10), "float", scaling="log"),
        ChoiceParameterConfig("kind", ["p", "q", "r"], "str", is_ordered=False),
    ]
    points = [
        {"a": p["a"], "rate": 10 ** (3 * p["b"] - 2), "kind": "pqr"[i % 3]}
        for i, p in enumerate(spread("ab", 6))
    ]
    client = client_with(parameters, points, lambda p: {"loss": bowl(p)["loss"] + np.log(p["rate"]) ** 2 / 9})
    with pytest.raises(cgp.InputError, match="no model made"):
        cgp.audit(client)
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    ((index, trial),) = client.get_next_trials(1).items()
    for (step,) in (cgp.audit(client).steps, recorder.audit().steps):
        assert (step.label, step.library.name, step.accuracy) == (f"trial {index}", "Ax", "accurate")
        assert named(step, step.chosen_x) == pytest.approx(trial)
        assert (step.verdict, step.blame) in [("within-tolerance", None), ("miss", "optimiser")]
    poor = {**trial, "rate": 0.01}
    (step,) = cgp.audit(client, chosen=poor).steps
    assert step.verdict == "miss"
    assert "optimiser-miss" in codes(step)
    better, own = own_scores(client, named(step, step.best_x), poor)
    assert float(step.least_log_delta) == pytest.approx(better - own, rel=1e-2)
    client._generation_strategy.last_generator_run.gen_metadata["expected_acquisition_value"] = 7.0
    with pytest.raises(cgp.InputError, match="no longer holds"):
        cgp.audit(with_unseen_rule(client))


def with_integer(values):
    points = [{**point, "n": values[i % len(values)]} for i, point in enumerate(spread("a", 8))]
    return client_with([*unit("a"), ("n", (1, 5), "int")], points)


def test_a_fixed_parameter_stays_fixed_and_nobody_is_blamed_if_that_is_not_known(tmp_path):
    client = with_integer([1, 2, 3, 4])
    client.get_next_trials(1, {"n": 5})
    (step,) = (report := cgp.audit(client)).steps
    assert (step.verdict, step.blame) == ("miss", None)
    assert "(assumed to be allowed)" in repr(report)
    assert "domain-unknown" in codes(step)
    assert cgp.audit(client, fixed_parameters={"n": 5}).steps[0].best_x[1] == 5
    grid = [{"a": a / 4, "n": n} for n in (1, 5) for a in range(5)]
    (step,) = cgp.audit(client, grid, fixed_parameters={"n": 5}, chosen=9).steps
    assert (step.verdict, step.question.points, step.blame) == ("miss", 5, "optimiser")
    (unknown,) = (report := cgp.audit(client, grid, chosen=9)).steps
    assert (unknown.verdict, unknown.blame, "domain-unknown" in codes(unknown)) == ("miss", None, True)
    assert "among these 10 points (assumed to be allowed)" in repr(report)
    assert step.best == 5 + np.argmax(own_scores(client, *grid[5:]))
    with pytest.raises(cgp.InputError, match="does not have n = 4"):
        cgp.audit(client, fixed_parameters={"n": 4})

    client.get_next_trials(1, {"n": 4})
    with pytest.raises(cgp.InputError, match="n = 4 looks fixed"):
        cgp.audit(client)
    client.get_next_trials(1, {"a": 0.95})
    with pytest.raises(cgp.InputError, match=r"a = 0\.95 looks fixed"):
        cgp.audit(client)

    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    client.get_next_trials(max_trials=1, fixed_parameters={"n": 5})
    assert recorder.audit().steps[0].best_x[1] == cgp.audit(client).steps[0].best_x[1] == 5


def test_a_score_that_depends_on_its_place_in_a_batch_is_still_the_recorded_one(monkeypatch):
    client = client_with(unit("a"), spread("a", 5))
    client.get_next_trials(1)
    kind = type(client._generation_strategy.adapter.generator._acquisition.acqf)
    forward = kind.forward
    monkeypatch.setattr(kind, "forward", lambda rule, x: forward(rule, x) - 0.05 * (len(x) == 1))
    assert cgp.audit(client).steps[0].is_good


def test_a_trial_is_judged_on_the_space_of_its_own_time():
    points = [{"a": point["a"] / 5, "n": 1 + i % 5} for i, point in enumerate(spread("a", 6))]
    client = client_with([("a", (0, 0.2), "float"), ("n", (1, 5), "int")], points)
    client._experiment.disable_parameters_in_search_space({"n": 4})
    client.get_next_trials(1)
    client._experiment.search_space["a"].update_range(upper=1)
    (step,) = cgp.audit(client, fixed_parameters={}, chosen={"a": 0.0, "n": 4}).steps
    assert (step.verdict, step.best_x[1]) == ("miss", 4)
    assert step.best_x[0] <= 0.2


def test_no_point_that_was_tried_or_breaks_a_constraint_competes(tmp_path):
    grid = [{"a": a, "b": b} for a in range(5) for b in range(5)]
    tried, noise = [p for p in grid if p["a"] + p["b"] <= 3], np.random.default_rng(0).normal
    parameters = [(name, (0, 4), "int") for name in "ab"]
    client = client_with(
        parameters, tried, lambda p: {"loss": p["a"] + p["b"] + 0.05 * noise()}, ["a + b <= 6"]
    )
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    (trial,) = client.get_next_trials(1).values()
    assert max(own_scores(client, *tried)) > own_scores(client, trial)[0] + 1
    (step,) = cgp.audit(client, grid).steps
    assert (step.verdict, step.question.points, grid[step.best]) == ("optimal", 12, trial)
    (logged,), (poor,) = recorder.audit().steps, (report := cgp.audit(client, chosen={"a": 3, "b": 3})).steps
    assert (logged.verdict, logged.question.points, poor.verdict) == ("optimal", 12, "miss")
    assert named(logged, logged.chosen_x) == named(poor, poor.best_x) == trial
    assert f"a = {trial['a']}, b = {trial['b']}" in str(report)
    report.save_report(tmp_path / "page.html")


def test_every_untried_level_of_a_logarithmic_integer_and_a_choice_competes():
    from ax.api.configs import ChoiceParameterConfig, RangeParameterConfig

    parameters = [
        RangeParameterConfig("a", (1, 40), "int", scaling="log"),
        ChoiceParameterConfig("kind", ["p", "q", "r"], "str", is_ordered=False),
    ]
    grid = [{"a": a, "kind": kind} for a in range(1, 41) for kind in "pqr"]
    client = client_with(
        parameters, tried := grid[::20], lambda p: {"loss": abs(p["a"] - 25) + (p["kind"] == "q")}
    )
    client.get_next_trials(1)
    (step,) = cgp.audit(client, fixed_parameters={}).steps
    others = [point for point in grid if point not in tried]
    assert step.question.points == len(others)
    assert named(step, step.best_x) == others[np.argmax(own_scores(client, *others))]


def test_a_pick_that_ax_simplified_is_its_own_choice():
    def measure(point):
        return {"loss": bowl(point)["loss"] + 0.15 * point["c"] + 0.1 * point["d"]}

    points = [dict.fromkeys("abcd", 1.0), *spread("abcd", 9)]
    client = client_with(unit("abcd"), points, measure, simplify_parameter_changes=True)
    client.get_next_trials(1)
    (step,) = cgp.audit(client, fixed_parameters={}).steps
    assert (step.verdict, step.blame) == ("miss", "deliberate")


def test_each_trial_of_a_watched_batch_is_logged_and_nothing_changes(tmp_path):
    import torch

    plain = client_with(unit("ab"), spread("ab", 7))
    watched = copy.deepcopy(plain)
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(watched)
    twin, states = pickle.loads(pickle.dumps(watched)), torch.get_rng_state()
    trials = watched.get_next_trials(max_trials=3)
    assert torch.equal(states, torch.get_rng_state())
    assert trials == twin.get_next_trials(max_trials=3)
    assert (len(watched._experiment.trials), len(plain._experiment.trials)) == (10, 7)
    steps = recorder.audit().steps
    assert [step.label for step in steps] == ["trial 7", "trial 8", "trial 9"]
    for step, trial in zip(steps, trials.values(), strict=True):
        assert named(step, step.chosen_x) == pytest.approx(trial)
        assert step.accuracy == "accurate"


def test_a_version_of_ax_without_a_private_part_is_named_and_the_run_goes_on(tmp_path, monkeypatch):
    from ax.generators.torch.botorch_modular.acquisition import Acquisition

    optimize = Acquisition.optimize

    def forgetful(held, **options):
        found = optimize(held, **options)
        del held.search_space_digest
        return found

    monkeypatch.setattr(Acquisition, "optimize", forgetful)
    client = client_with([("a", (0, 9), "int")], [{"a": a} for a in range(5)])
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    with pytest.warns(UserWarning, match=r"Trial 5 is missing.*ax-platform .* lacks a private part"):
        assert len(client.get_next_trials(1)) == 1
    assert recorder.audit().steps[0].is_missing


def assert_judged_as_on_a_grid(client, step, allows=lambda point: True):
    """Ax's own scores on a grid of allowed points give the verdict, and confirm any better point."""
    grid = [{"a": a, "b": b} for a in np.linspace(0, 1, 21).tolist() for b in np.linspace(0, 1, 21).tolist()]
    scores = own_scores(client, *(grid := list(filter(allows, grid))))
    own, best = own_scores(client, named(step, step.chosen_x), named(step, step.best_x))
    assert (step.parameters, step.accuracy) == (("a", "b"), "accurate")
    assert float(step.log_score.midpoint) == pytest.approx(own, abs=1e-4)
    assert step.verdict == ("within-tolerance" if own > max(*scores, best) - 0.01 else "miss")
    (poor,) = cgp.audit(client, chosen=grid[np.argsort(scores)[len(grid) // 2]]).steps
    assert (poor.verdict, poor.blame) == ("miss", "optimiser")
    assert allows(named(poor, poor.best_x))
    assert own_scores(client, named(poor, poor.best_x))[0] > max(scores) - 0.05


@pytest.mark.parametrize(
    ("objective", "limits", "rule"),
    [
        ("-loss", None, "qLogNoisyExpectedImprovement"),
        ("-loss + 0.5 * cost", None, "qLogNoisyExpectedImprovement"),
        ("-loss", ["cost >= 0.5"], "qLogNoisyExpectedImprovement"),
        ("-loss", ["cost >= 1.05"], "qLogProbabilityOfFeasibility"),
        ("-loss, cost", None, "qLogNoisyExpectedHypervolumeImprovement"),
    ],
)
def test_each_default_rule_of_ax_is_decided(tmp_path, objective, limits, rule):
    def measure(point):
        return bowl(point) | {"cost": point["a"] + 0.1 * point["b"]}

    goal = {"objective": objective, "outcome_constraints": limits}
    client = client_with(unit("ab"), spread("ab", 8), measure, goal=goal)
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    client.get_next_trials(1)
    assert type(client._generation_strategy.adapter.generator._acquisition.acqf).__name__ == rule
    assert_judged_as_on_a_grid(client, *recorder.audit().steps)


def test_a_parameter_constraint_limits_the_better_point(tmp_path):
    points = [point for point in spread("ab", 40) if point["a"] + 2 * point["b"] <= 0.9]
    client = client_with(unit("ab"), points, constraints=["a + 2 * b <= 0.9"])
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    (trial,) = client.get_next_trials(1).values()
    assert max(own_scores(client, *spread("ab", 100))) > own_scores(client, trial)[0] + 0.05
    assert_judged_as_on_a_grid(client, *recorder.audit().steps, lambda p: p["a"] + 2 * p["b"] <= 0.9 + 1e-12)


def test_trials_that_stopped_early_are_judged_at_the_last_step(tmp_path):
    client = client_with(unit("ab"), [])
    for number, point in enumerate(spread("ab", 8)):
        index, last = client.attach_trial(point), 2 + 3 * (number % 2)
        client.attach_data(index, {"loss": bowl(point)["loss"] + 1 / last}, progression=last)
        client.complete_trial(index) if number % 2 else client.mark_trial_early_stopped(index)
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    client.get_next_trials(1)
    assert "step" in client._generation_strategy.adapter.parameters
    assert_judged_as_on_a_grid(client, *recorder.audit().steps)


def test_five_objectives_are_refused_by_name_and_their_predictions_are_audited(tmp_path):
    def measure(point):
        return {name: (point["a"] - number / 4) ** 2 for number, name in enumerate("pqrst")}

    client = client_with(unit("a"), spread("a", 5), measure, goal={"objective": "-p, -q, -r, -s, -t"})
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    with pytest.warns(UserWarning, match="qLogNParEGO, which it uses for five.*list of candidates"):
        client.get_next_trials(1)
    assert recorder.audit().steps[0].is_missing
    report = cgp.audit(client, spread("a", 9))
    assert (len(report.steps), report.verdict, report.accuracy) == (5, "posterior-only", "accurate")


def test_sampling_among_observations_and_a_mixture_of_models_are_refused_by_name(monkeypatch):
    from botorch.generation.sampling import MaxPosteriorSampling

    client = client_with(unit("a"), spread("a", 5))
    node = client._generation_strategy.nodes_by_name["MBM"]
    node.should_deduplicate = False
    options = {"in_sample": True, "sampling_strategy_class": MaxPosteriorSampling}
    node.generator_specs[0].generator_gen_kwargs["model_gen_options"] = options
    client.get_next_trials(1)
    with pytest.raises(cgp.InputError, match=r"Thompson sampling.*list of candidates"):
        cgp.audit(client)
    model = client._generation_strategy.adapter.generator._acquisition.acqf.model
    monkeypatch.setattr(type(model), "_is_ensemble", True)
    with pytest.raises(cgp.InputError, match=r'mixture of many GPs.*method="fast"'):
        cgp.audit(client)


def drawn_to_a_tried_corner(names, levels):
    """Nothing is feasible, and the corner at 0 comes closest."""
    tried = [
        dict(zip(names, row, strict=False))
        for row in [(0, 0, 0), (40, 9, 0), (9, 40, 20), (45, 45, 45), (20, 20, 40)]
    ]
    parameters = [(name, (0, levels - 1), "int") for name in names]
    goal = {"objective": "-loss", "outcome_constraints": ["cost <= 0"]}
    return client_with(
        parameters, tried, lambda p: {"loss": p["a"], "cost": 0.01 + sum(p.values()) / 50}, goal=goal
    ), tried


def test_a_tried_point_of_a_grid_that_is_too_large_to_list_is_no_better_point():
    client, tried = drawn_to_a_tried_corner("abc", 50)
    client.get_next_trials(1)
    (step,) = cgp.audit(client, fixed_parameters={}, chosen=dict.fromkeys("abc", 40)).steps
    assert (step.verdict, step.question.among) == ("miss", "box")
    assert set(step.snapshot.restrictions.excluded) == {tuple(point.values()) for point in tried}
    assert named(step, step.best_x) not in tried


def test_a_random_trial_in_place_of_a_repeat_is_counted(tmp_path, monkeypatch):
    import torch
    from ax.generators.torch.botorch_modular.acquisition import Acquisition

    client = client_with(unit("a"), [{"a": a / 4} for a in range(5)])
    monkeypatch.setattr(
        Acquisition, "optimize", lambda *_, **__: (torch.zeros(1, 1), torch.zeros(1), torch.ones(1))
    )
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    with pytest.warns(UserWarning, match="Trial 5 is missing.*drew one at random"):
        client.get_next_trials(1)
    assert [step.is_missing for step in recorder.audit().steps] == [True]
    with pytest.raises(cgp.InputError, match="drew one at random"):
        cgp.audit(client)


@pytest.mark.parametrize("others", [[], unit("c")])
def test_a_point_that_ax_filters_out_by_rounding_proves_no_miss(others, tmp_path):
    from ax.api.configs import ChoiceParameterConfig

    parameters = [ChoiceParameterConfig(name, [0.0, 0.1, 0.2], "float", is_ordered=True) for name in "ab"]
    pairs = [(0, 0), (0.2, 0), (0, 0.2), (0.1, 0.1), (0.1, 0), (0, 0.1)][: 6 if others else 4]
    points = [{"a": float(a), "b": float(b), **{name: 0.5 for name, *_ in others}} for a, b in pairs]
    client = client_with(parameters + others, points, lambda p: {"loss": -p["a"] - p["b"]}, ["a + b <= 0.3"])
    client.configure_generation_strategy(initialization_budget=2, initialize_with_center=False)
    recorder = cgp.Recorder(tmp_path / "run.jsonl").watch(client)
    [pick] = client.get_next_trials(1).values()
    own, filtered = own_scores(client, pick, {**pick, "a": 0.1, "b": 0.2})
    assert filtered > own + 0.1
    [step] = recorder.audit().steps
    assert (step.verdict, "domain-unknown" in codes(step)) == (
        ("undecided", True) if others else ("optimal", False)
    )
