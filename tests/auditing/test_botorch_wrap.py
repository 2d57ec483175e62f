"""`Recorder.wrap`: what it returns, what it leaves alone, and the domain that it reads from a call."""

import itertools
import pickle
import random
from functools import partial

import numpy as np
import pytest
from audit_support import codes

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
SEARCH = {"num_restarts": 4, "raw_samples": 64}


@pytest.fixture
def recorder(tmp_path):
    return cgp.Recorder(tmp_path / "run.jsonl")


def tensor(values):
    import torch

    return torch.tensor(values, dtype=torch.float64)


def rule_of(name="qLogNoisyExpectedImprovement", width=2):
    """On [0, 2] in each column, with its highest scores near the corner at 2."""
    import torch
    from botorch import acquisition
    from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize

    torch.manual_seed(0)
    x = 2 * torch.rand(9, width, dtype=torch.float64)
    y = torch.stack([x.sum(dim=1), (3 * x[:, 0]).sin()], dim=1)
    model = SingleTaskGP(x, y if "Hyper" in name else y[:, :1], input_transform=Normalize(width))
    if "Hyper" in name:
        return qLogNoisyExpectedHypervolumeImprovement(model, [0, -1], x)
    return getattr(acquisition, name)(model, x if "Noisy" in name else y[:, 0].max())


def bounds(width=2):
    return tensor([[0] * width, [2] * width])


def calls():
    from botorch import optim

    grid = tensor(list(itertools.product(np.linspace(0, 2, 6), repeat=2)))
    on_box = {"bounds": bounds(), **SEARCH}
    return {
        "one": (optim.optimize_acqf, {"q": 1, **on_box}),
        "joint": (optim.optimize_acqf, {"q": 2, **on_box}),
        "sequential": (optim.optimize_acqf, {"q": 3, "sequential": True, **on_box}),
        "mixed": (optim.optimize_acqf_mixed, {"q": 2, "fixed_features_list": [{0: 1}, {0: 2}], **on_box}),
        "discrete": (optim.optimize_acqf_discrete, {"q": 3, "choices": grid}),
    }


@pytest.mark.parametrize(
    ("call", "steps"), [("one", 1), ("joint", 1), ("sequential", 3), ("mixed", 2), ("discrete", 3)]
)
def test_recording_changes_no_pick_no_random_state_and_no_object(call, steps, recorder):
    import torch

    def outcome(wrap):
        rule, (optimize, options) = rule_of(), calls()[call]
        np.random.seed(0)
        random.seed(0)
        found = wrap(optimize)(rule, **options)
        states = torch.get_rng_state().tolist(), np.random.random(), random.random()
        buffers = {name: value.tolist() for name, value in rule.state_dict().items()}
        return [each.tolist() for each in found], states, buffers, sorted(vars(rule)), rule.model.training

    assert outcome(recorder.wrap) == outcome(lambda optimize: optimize)
    found = recorder.audit().steps
    assert [step.log_score is not None for step in found] == [True] * steps


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("qLogNoisyExpectedImprovement", "sequential"),
        ("qLogNoisyExpectedImprovement", "discrete"),
        ("qLogExpectedImprovement", "sequential"),
        ("qLogNoisyExpectedHypervolumeImprovement", "sequential"),
    ],
)
def test_each_point_of_a_batch_is_scored_with_the_pending_points_and_draws_that_it_had(name, call, recorder):
    optimize, options = calls()[call]
    _, values = recorder.wrap(optimize)(rule_of(name), **options)
    steps = recorder.audit().steps
    assert [step.label for step in steps] == ["point 1 of 3", "point 2 of 3", "point 3 of 3"]
    for step, value in zip(steps, values.tolist(), strict=True):
        assert [float(step.log_score.low), float(step.log_score.high)] == pytest.approx([value] * 2, abs=1e-3)
        assert step.verdict != "undecided" or "Noisy" not in name


def test_each_rule_of_a_sequence_judges_its_own_point(recorder):
    optimize, options = calls()["sequential"]
    rules = [rule_of(), rule_of("qLogExpectedImprovement"), rule_of()]
    _, values = recorder.wrap(optimize)(rules[0], acq_function_sequence=rules, **options)
    found = [float(step.log_score.low) for step in recorder.audit().steps]
    assert found == pytest.approx(values.tolist(), abs=1e-3)


def test_arguments_are_read_by_position_and_a_function_may_be_wrapped_again(recorder):
    from botorch.optim import optimize_acqf

    optimize = recorder.wrap(recorder.wrap(partial(optimize_acqf, fixed_features={-1: 0.5})))
    at_most = [(tensor([0, 1]).long(), tensor([-1, -1]), -1.25)]
    rule = rule_of("LogExpectedImprovement")
    pickle.loads(pickle.dumps(optimize))(rule, bounds(), 1, 4, 64, None, at_most)
    [step] = recorder.audit().steps
    assert (step.verdict, step.chosen_x[1]) == ("within-tolerance", 0.5)
    assert cgp.audit(rule, cgp.Box([0, 0.5], [2, 0.5]), chosen=step.chosen_x).verdict == "miss"


@pytest.mark.parametrize("with_values", [True, False])
def test_of_all_restarts_the_best_is_judged(with_values, recorder):
    optimize, options = calls()["one"]
    rule = rule_of()
    points, _ = recorder.wrap(optimize)(
        rule, return_best_only=False, return_acq_values=with_values, **options
    )
    [step] = recorder.audit().steps
    assert step.chosen_x == pytest.approx(points[rule(points).argmax(), 0].tolist())


@pytest.mark.parametrize(
    "settings",
    [
        [{0: a, 2: b} for a in (0, 0.5) for b in (0.25, 1)],
        [{0: 1, 2: 0}, {0: 0, 2: 1}],
        [{0: 0, 1: 0}, {0: 1, 1: 0}, {0: 2, 1: 0}, {0: 0, 1: 2}, {0: 1, 1: 1}],
    ],
)
def test_only_the_listed_combinations_of_fixed_features_count(settings, recorder):
    from botorch.optim import optimize_acqf_mixed

    def gen_candidates_scipy(starts, rule, **_):
        return starts, rule(starts).detach()

    rule, optimize = rule_of("LogExpectedImprovement", 3), recorder.wrap(optimize_acqf_mixed)
    optimize(rule, bounds(3), 1, fixed_features_list=settings, **SEARCH)
    optimize(rule, bounds(3), 1, 1, settings, 1, gen_candidates=gen_candidates_scipy)
    good, poor = recorder.audit().steps
    assert (good.verdict, poor.verdict) == ("within-tolerance", "miss")
    assert {column: poor.best_x[column] for column in settings[0]} in settings


def test_a_choice_that_was_ruled_out_proves_no_miss(recorder):
    optimize, options = calls()["discrete"]
    rule, choices = rule_of("qLogExpectedImprovement"), options["choices"]
    order = rule(choices[:, None]).argsort(descending=True)
    at_most = [(tensor([0]).long(), tensor([-1]), -1.5)]
    recorder.wrap(optimize)(rule, 2, choices, X_avoid=choices[order[:3]])
    recorder.wrap(optimize)(rule, 1, choices, X_avoid=choices[order[:3]], unique=False)
    recorder.wrap(optimize)(rule, 1, choices, inequality_constraints=at_most)
    steps = recorder.audit().steps
    assert [step.verdict for step in steps] == ["optimal"] * 4
    assert [steps[0].chosen, steps[2].chosen] == [order[3], order[0]]
    assert steps[3].chosen == next(row for row in order if choices[row, 0] <= 1.5)


def narrowing(kind):
    """Options that keep the optimiser from the best point, in a way that no numbers state."""
    import torch
    from botorch.generation import gen_candidates_scipy

    def below_one(starts, rule, upper_bounds, **options):
        return gen_candidates_scipy(starts / 2, rule, upper_bounds=upper_bounds / 2, **options)

    start = {"num_restarts": 1, "raw_samples": None, "batch_initial_conditions": tensor([[[0.1, 0.1]]])}
    return {
        "nonlinear": {"nonlinear_inequality_constraints": [(lambda x: 1 - x @ x, True)], **start},
        "post-processing": {"post_processing_func": lambda x: x.clamp_max(1)},
        "own search": {"gen_candidates": below_one},
        "between points": {
            "q": 2,
            "inequality_constraints": [(torch.tensor([[0, 0], [1, 0]]), -tensor([1, 1]), -1)],
        },
    }[kind]


@pytest.mark.parametrize("kind", ["nonlinear", "post-processing", "own search", "between points"])
def test_a_limit_that_is_code_leads_to_no_miss(kind, recorder):
    optimize, options = calls()["one"]
    rule = rule_of()
    pick, _ = recorder.wrap(optimize)(rule, **options | narrowing(kind))
    [step] = recorder.audit().steps
    assert (step.verdict, codes(step), step.has_certificate) == ("undecided", {"domain-unknown"}, False)
    assert cgp.audit(rule, cgp.Box(0, [2, 2]), chosen=pick).verdict == "miss"


def test_post_processing_that_gave_whole_numbers_may_allow_others_and_is_never_called_for_the_log(recorder):
    from botorch.acquisition import PosteriorMean
    from botorch.models import SingleTaskGP
    from botorch.optim import optimize_acqf

    x, y = tensor([0, 0.2, 0.4, 0.6, 0.8, 0.97, 1]), tensor([0, 1, 3, 1, 0, 1.5, 1.4])
    model, counts = SingleTaskGP(x[:, None], y[:, None]), []
    model.covar_module.lengthscale, model.likelihood.noise = 0.1, 1e-3
    rule, options = PosteriorMean(model), {"batch_initial_conditions": tensor([[[0.9]]])}

    def to_tenths(points):
        counts[-1] += 1
        return points.round(decimals=1)

    for each in (optimize_acqf, recorder.wrap(optimize_acqf)):
        counts.append(0)
        pick, value = each(rule, tensor([[0], [1]]), 1, 1, post_processing_func=to_tenths, **options)
    assert (pick.item(), counts[0]) == (1, counts[1])
    assert rule(tensor([[0.4]])) > value + 1
    assert [(step.verdict, codes(step)) for step in recorder.audit().steps] == [
        ("undecided", {"domain-unknown"})
    ]


@pytest.mark.parametrize("name", ["LogExpectedImprovement", "qLogExpectedImprovement"])
def test_a_good_pick_under_a_limit_that_is_code_is_not_said_to_be_beaten(name):
    from botorch.optim import optimize_acqf

    from certified_gp.domains.domain import Space

    rule, box = rule_of(name), cgp.Box(0, [2, 2])
    options = {"chosen": optimize_acqf(rule, bounds(), 1, **SEARCH)[0] - 0.05, "tolerance": 0.3}
    assert cgp.audit(rule, box, **options).steps[0].judgement.shortfall.is_positive
    [step] = cgp.audit(rule, Space.in_parameters(box, "enclosing"), **options).steps
    assert (step.verdict, step.best_x) == ("within-tolerance", step.chosen_x)
    assert not step.judgement.shortfall.is_positive
    assert str(cgp.check(step.certificate())).startswith("PROVED")


def test_a_pick_that_cannot_be_read_is_counted_and_the_run_goes_on(recorder):
    from botorch.acquisition import qPosteriorStandardDeviation

    optimize, options = calls()["sequential"]
    with pytest.warns(UserWarning, match="Point 2 of 3 is missing .*qPosteriorStandardDeviation"):
        points, _ = recorder.wrap(optimize)(qPosteriorStandardDeviation(rule_of().model), **options)
    assert points.shape == (3, 2)
    assert [step.is_missing for step in recorder.audit().steps] == [True] * 3


def test_an_error_of_the_optimiser_reaches_the_caller_and_leaves_the_rule_as_it_was(recorder):
    from botorch.optim import optimize_acqf_cyclic

    optimize, options = calls()["sequential"]
    rule = rule_of()
    with pytest.raises(NotImplementedError, match="return_best_only"):
        recorder.wrap(optimize)(rule, return_best_only=False, **options)
    assert "set_X_pending" not in vars(rule)
    with pytest.raises(cgp.InputError, match="wrap takes BoTorch's optimize_acqf"):
        recorder.wrap(optimize_acqf_cyclic)
