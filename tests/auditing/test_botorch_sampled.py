"""Other versions of BoTorch's Monte Carlo rules and models. The library's own scores are the reference."""

from fractions import Fraction

import numpy as np
import pytest
from test_botorch_rules import BOX, model_of, points, scalarized

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]


def tensor(values):
    import torch

    return torch.tensor(values, dtype=torch.float64)


def multi_task(labels=(0, 1, 2), column=-1, target=1, fixed_noise=False):
    import torch
    from botorch.models import MultiTaskGP
    from botorch.models.transforms import Normalize

    torch.manual_seed(0)
    x, tasks = points(12), np.resize(labels, 12)
    y = (x[:, :1] + x[:, 1:] / 4).sin() + tensor(tasks)[:, None] / 3
    model = MultiTaskGP(
        tensor(np.insert(x.numpy(), column % 3, tasks, axis=1)),
        y,
        column,
        torch.full_like(y, 0.01) if fixed_noise else None,
        output_tasks=None if target is None else [labels[target]],
        input_transform=Normalize(3, indices=[c for c in range(3) if c != column % 3]),
    )
    for name, parameter in model.named_parameters():
        parameter.data += torch.rand_like(parameter) * (0.3 if "mean" in name else 0.01)
    return model


def warped(chained=False, bounds=((0, 10), (3, 20))):
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import ChainedInputTransform, Normalize, Warp

    warp = Warp(2, [1] if chained else [0, 1], bounds=None if chained else tensor(bounds))
    warp.concentration0.data *= 2.5
    warp.concentration1.data *= 0.6
    transform = ChainedInputTransform(first=Normalize(2), second=warp) if chained else warp
    x = points(8)
    return SingleTaskGP(x, (x[:, :1] + x[:, 1:] / 4).sin(), input_transform=transform)


def rule_of(title):
    import torch
    from botorch import acquisition as rules
    from botorch.acquisition.multi_objective import logei, monte_carlo, objective
    from botorch.models import ModelListGP, SingleTaskGP
    from botorch.models.transforms import Normalize
    from botorch.sampling import IIDNormalSampler
    from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
    from botorch.utils.objective import get_objective_weights_transform
    from botorch.utils.transforms import normalize

    single, three, x, waiting = model_of(), model_of("batch"), points(8), points(2, seed=5)
    listed = ModelListGP(single, *(three.subset_output([index]) for index in (1, 2)))
    log_ei, log_nei = rules.qLogExpectedImprovement, rules.qLogNoisyExpectedImprovement
    last = {"objective": rules.GenericMCObjective(lambda y, X=None: 0.5 - 2 * y[..., 2])}
    limits = [lambda y: y[..., 0] - 0.2, lambda y: (0.3 - y[..., 1] + y[..., 0]) / 3]
    two = {"objective": objective.WeightedMCMultiOutputObjective(tensor([-1, 2]), outcomes=[2, 0])}
    corner, front = tensor([-1, -2]), tensor([[0.5, -1], [0, 0], [-0.5, 1]])
    cells = {"ref_point": corner, "partitioning": FastNondominatedPartitioning(corner, front), **two}
    weighted = rules.GenericMCObjective(get_objective_weights_transform(tensor([1, -0.5, 0])))
    unit = normalize(x, tensor([[0, 10], [3, 20]]))
    return {
        "pending": lambda: log_ei(single, 0.3, X_pending=waiting),
        "pending without fat": lambda: log_ei(single, 0.3, X_pending=waiting, fat=False, tau_relu=0.1),
        "pending after x": lambda: log_nei(single, x, X_pending=waiting, incremental=False),
        "qNEI, pending": lambda: rules.qNoisyExpectedImprovement(single, x, X_pending=waiting),
        "repeated baseline": lambda: log_nei(single, x[[0, 1, 2, 1]], prune_baseline=False),
        "IID": lambda: log_nei(single, x, sampler=IIDNormalSampler(torch.Size([64]))),
        "a sum": lambda: log_nei(three, x, **scalarized(1, 0, -0.5)),
        "a sum in a limit": lambda: log_ei(
            three, 0.3, constraints=limits[:1], **scalarized(1, 2, 0), eta=0.1
        ),
        "one of three": lambda: log_nei(three, x, **scalarized(0, -1, 0)),
        "limits": lambda: log_ei(three, 0.3, constraints=limits, eta=tensor([0.1, 0.02]), **last),
        "limits, noisy": lambda: log_nei(listed, x, constraints=limits, X_pending=waiting, **last),
        "limits, no cache": lambda: log_nei(three, x, constraints=limits[:1], cache_root=False, **last),
        "nothing feasible": lambda: log_nei(three, x, constraints=[lambda y: y[..., 1] + 0.2], **last),
        "limits, qEI": lambda: rules.qExpectedImprovement(three, -1, objective=weighted, constraints=limits),
        "feasibility, pending": lambda: rules.logei.qLogProbabilityOfFeasibility(
            three, limits, X_pending=waiting
        ),
        "qPI": lambda: rules.qProbabilityOfImprovement(three, 0.3, tau=0.1, constraints=limits[:1], **last),
        "qUCB": lambda: rules.qUpperConfidenceBound(three, 2, X_pending=waiting, **last),
        "qSimpleRegret": lambda: rules.qSimpleRegret(single, **scalarized(-1)),
        "qEHVI": lambda: monte_carlo.qExpectedHypervolumeImprovement(three, constraints=limits[:1], **cells),
        "qLogEHVI": lambda: logei.qLogExpectedHypervolumeImprovement(
            three, fat=False, tau_relu=0.01, **cells
        ),
        "qNEHVI": lambda: monte_carlo.qNoisyExpectedHypervolumeImprovement(
            three, corner, x, X_pending=waiting, **two
        ),
        "three objectives": lambda: logei.qLogNoisyExpectedHypervolumeImprovement(
            listed, [-1, 0, -1], x[:4], IIDNormalSampler(torch.Size([16]))
        ),
        "no front": lambda: logei.qLogNoisyExpectedHypervolumeImprovement(
            three, [2, 4], x, prune_baseline=True, **two
        ),
        "tasks": lambda: log_nei(multi_task(), x),
        "other labels": lambda: rules.LogExpectedImprovement(multi_task((1, 5), 0, 0, fixed_noise=True), 1.0),
        "tasks in a list": lambda: log_ei(
            ModelListGP(multi_task(column=1), multi_task((0, 1), 1)), 1.0, **scalarized(1, 1)
        ),
        "a task by its weight": lambda: log_nei(multi_task(target=None), x, **scalarized(0, 0, 1)),
        "warp": lambda: log_nei(warped(), x),
        "warp of a part": lambda: rules.LogExpectedImprovement(warped(chained=True), 0.5),
        "fixed features": lambda: rules.FixedFeatureAcquisitionFunction(
            log_ei(
                SingleTaskGP(
                    torch.cat([unit[:, :1], x, unit[:, 1:]], 1), x[:, 1:].sin(), input_transform=Normalize(4)
                ),
                0.5,
            ),
            4,
            [0, 3],
            [0.7, 0.1],
        ),
    }[title]()


def heights(rule, at):
    scores, name = rule(at[:, None]).detach().numpy(), type(getattr(rule, "acq_func", rule)).__name__
    return scores if "Log" in name or name in ("qUpperConfidenceBound", "qSimpleRegret") else np.log(scores)


RULES = [
    *("pending", "pending without fat", "pending after x", "qNEI, pending", "repeated baseline", "IID"),
    *("a sum", "a sum in a limit", "one of three", "limits", "limits, noisy", "limits, no cache"),
    *("nothing feasible", "limits, qEI", "feasibility, pending", "qPI", "qUCB", "qSimpleRegret"),
    *("qEHVI", "qLogEHVI", "qNEHVI", "three objectives", "no front"),
]
MODELS = [
    "tasks",
    "other labels",
    "tasks in a list",
    "a task by its weight",
    "warp",
    "warp of a part",
    "fixed features",
]


@pytest.mark.parametrize("title", RULES + MODELS)
def test_a_shortfall_in_a_pool_is_the_one_that_the_library_computes(title, tmp_path):
    rule, pool = rule_of(title), points(12, seed=1)
    scores, recorder = heights(rule, pool), cgp.Recorder(tmp_path / "run.jsonl")
    best, _, third = np.argsort(-scores)[:3]
    recorder.record(rule, pool, chosen=third)
    [step] = recorder.audit().steps
    assert (step.verdict, step.best, step.accuracy) == ("miss", best, "accurate")
    shortfall = step.delta if step.log_delta is None else step.log_delta
    for end in (shortfall.low, shortfall.high):
        assert float(end) == pytest.approx(scores[best] - scores[third], rel=2e-3)


@pytest.mark.parametrize("title", MODELS)
def test_a_better_point_is_named_as_the_rule_takes_it_and_is_then_proved_good(title, tmp_path):
    rule, pool = rule_of(title), points(200, seed=1)
    scores, recorder = heights(rule, pool), cgp.Recorder(tmp_path / "run.jsonl")
    pick = np.argsort(-scores)[120]
    recorder.record(rule, BOX, chosen=pool[pick])
    [step] = recorder.audit().steps
    better = heights(rule, tensor([step.best_x]))[0]
    assert (step.verdict, better >= scores.max() - 0.01) == ("miss", True)
    assert float(step.least_log_delta) == pytest.approx(better - scores[pick], rel=2e-3, abs=1e-3)
    assert cgp.audit(rule, BOX, chosen=step.best_x).verdict == "within-tolerance"


@pytest.mark.parametrize("title", ["other labels", "fixed features"])
def test_a_constraint_is_on_the_columns_that_the_user_gives(title):
    rule, pool = rule_of(title), points(400, seed=1)
    pool = pool[pool @ tensor([2, 1]) <= 14]
    box = cgp.Box([0, 10], [3, 20], inequalities=[([2, 1], 14)])
    scores = heights(rule, pool)
    [step] = cgp.audit(rule, box, chosen=pool[scores.argmin()]).steps
    assert (step.verdict, step.best_x in box) == ("miss", True)
    assert heights(rule, tensor([step.best_x]))[0] >= scores.max() - 0.01


def test_a_warp_is_followed_on_whole_numbers_and_refused_where_it_bends_a_constraint_or_differs():
    from botorch.acquisition import LogExpectedImprovement
    from botorch.models import ModelListGP

    rule = rule_of("warp")
    [step] = cgp.audit(rule, cgp.Box([0, 10], [3, 20], integer=[1]), chosen=[2.0, 13.0]).steps
    gain = np.diff(heights(rule, tensor([[2, 13], step.best_x])))[0]
    assert (step.best_x[1] % 1, float(step.least_log_delta)) == (0, pytest.approx(gain, rel=1e-3))
    with pytest.raises(cgp.InputError, match="warps"):
        cgp.audit(rule, cgp.Box([0, 10], [3, 20], inequalities=[([1, 1], 16)]), chosen=[2.0, 13.0])
    both = LogExpectedImprovement(ModelListGP(warped(), model_of()), 0.5, **scalarized(1, 1))
    with pytest.raises(cgp.InputError, match="warps"):
        cgp.audit(both, BOX, chosen=[2.0, 13.0])


def test_points_may_name_their_tasks():
    model = multi_task()
    pool = tensor(np.column_stack([points(9, seed=1), np.arange(9) % 3]))
    posterior = model.posterior(pool[:, None])
    [step] = cgp.audit(model, pool, kappa=2).steps
    assert step.best == (posterior.mean + 2 * posterior.variance.sqrt()).argmax()
    assert min(step.mean_digits, step.variance_digits) >= 7
    each = cgp.audit(multi_task(target=None), points(9, seed=1)).steps
    assert [min(step.mean_digits, step.variance_digits) >= 7 for step in each] == [True] * 3


def test_the_numbers_of_linear_code_are_found_exactly():
    from certified_gp.auditing.adapters.torch_linear import linear_rows

    weights = tensor([1e-9, 0, -0.1])
    [row] = linear_rows(lambda y, x: y @ weights.to(x) - 1e7 / 3, tensor([[1, 2, 3]]), points(1), "it")
    assert row == [*map(Fraction, [1e-9, 0, -0.1, -1e7 / 3])]


@pytest.mark.parametrize(
    "code",
    [
        lambda y, x: y[..., 0].clamp_min(-1e6),
        lambda y, x: y.amin(dim=-1) + 0.05 * y.sum(dim=-1),
        lambda y, x: y[..., 0] + 1e-9 * y[..., 1] ** 2,
        lambda y, x: y[..., 0] - y[..., 0].mean(dim=0),
        lambda y, x: y[..., 0] - (x[..., 0] - 100).relu(),
        lambda y, x: y[..., 0] * (x[..., 0] < 2),
        lambda y, x: y[..., 0] - 100 * (x[..., 0] > 0.9999),
        lambda y, x: y[..., 0].masked_fill(x.mT.mT.data.amin(dim=-1) > 0.9999, -100),
        lambda y, x: y[..., 0].where((y[..., 0] - 500).abs() > 0.01, 0),
        lambda y, x: y[..., 5],
    ],
)
def test_code_that_is_not_linear_in_the_outputs_alone_is_refused(code):
    from certified_gp.auditing.adapters.torch_linear import linear_rows

    with pytest.raises(cgp.InputError, match="it is not a linear function"):
        linear_rows(code, tensor([[500, 2]] * 20), points(20), "it")


def test_what_is_out_of_reach_is_refused_with_what_can_still_be_audited():
    from botorch.acquisition import qKnowledgeGradient, qLogExpectedImprovement, qMaxValueEntropy
    from botorch.acquisition.thompson_sampling import PathwiseThompsonSampling
    from botorch.generation import MaxPosteriorSampling

    model, pool = model_of(), points(4)
    ensemble = model_of()
    ensemble._is_ensemble = True
    volume = rule_of("qEHVI")
    volume.set_X_pending(pool[:1])
    for rule, message in [
        (MaxPosteriorSampling(model), r"Thompson sampling.*rule\.model"),
        (PathwiseThompsonSampling(model), r"Thompson sampling.*rule\.model"),
        (qKnowledgeGradient(model, 4), r"knowledge gradient.*rule\.model"),
        (qMaxValueEntropy(model, pool, num_fantasies=2), r"entropy search.*rule\.model"),
        (qLogExpectedImprovement(ensemble, 0.0), "fully Bayesian.*can still be audited"),
        (qLogExpectedImprovement(multi_task(target=None), 0.0, **scalarized(1, 1, 0)), "output_tasks="),
        (volume, "q = 1 only"),
    ]:
        with pytest.raises(cgp.InputError, match=message):
            cgp.audit(rule, pool)
    assert cgp.audit(model, pool).healthy
    with pytest.raises(cgp.InputError, match="objectives or constraints of its own"):
        cgp.audit(rule_of("limits"), pool, kappa=2)


@pytest.mark.parametrize("seed", range(3))
def test_rounding_among_a_crowded_baseline_is_not_taken_for_a_misreading(seed, tmp_path):
    """There the sign of a variance near 0 decides whether the library adds jitter."""
    import torch
    from botorch.acquisition import qLogNoisyExpectedImprovement
    from botorch.models import SingleTaskGP

    torch.manual_seed(seed)
    spread, close = torch.rand(30, 2).double(), 0.3 + 2e-3 * torch.randn(5 + seed + 12, 2).double()
    x = torch.cat([spread, close[12:]])
    model = SingleTaskGP(x, -(x - 0.3).square().sum(dim=1, keepdim=True))
    model.likelihood.noise, model.covar_module.lengthscale = 1.1e-4, 1.0
    rule = qLogNoisyExpectedImprovement(model, close[12:], prune_baseline=False, **scalarized(1.5))
    recorder = cgp.Recorder(tmp_path / "run.jsonl")
    recorder.record(rule, close[:12])
    assert recorder.audit().steps[0].log_score is not None
