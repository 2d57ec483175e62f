"""BoTorch's rules, outputs and likelihoods. On well-conditioned models its own values are the reference."""

import math

import numpy as np
import pytest
from audit_support import codes

import certified_gp as cgp

pytestmark = [pytest.mark.libraries, pytest.mark.filterwarnings("ignore")]
BOX = cgp.Box([0, 10], [3, 20])
LIMITS = {0: (None, 0.6), 2: (-0.3, 0.7)}


def points(count, seed=0):
    import torch

    return torch.tensor([0, 10] + np.random.default_rng(seed).random((count, 2)) * [3, 10])


def model_of(kind="single"):
    import torch
    from botorch.models import ModelListGP, SingleTaskGP
    from botorch.models.transforms import Normalize
    from gpytorch.kernels import MaternKernel, ScaleKernel

    torch.manual_seed(0)
    x, three = points(8), torch.Size([3])
    y = torch.stack([(x[:, 0] + x[:, 1] / 4).sin(), x[:, 0] / 2, (x[:, 1] / 2).cos()], dim=1)
    if kind == "list":
        fixed = SingleTaskGP(
            x[:6], y[:6, 1:], torch.full((6, 2), 0.02).double(), input_transform=Normalize(2)
        )
        return ModelListGP(model_of(), fixed)
    kernel = ScaleKernel(MaternKernel(ard_num_dims=2, batch_shape=three), batch_shape=three)
    model = SingleTaskGP(
        x,
        y[:, :1] if kind == "single" else y,
        covar_module=kernel if kind == "own kernel" else None,
        input_transform=Normalize(2),
    )
    for name, parameter in model.named_parameters():
        parameter.data *= torch.rand_like(parameter) / 2 + 0.5
        parameter.data += 0.2 * torch.rand_like(parameter) * ("mean" in name or kind == "own kernel")
    return model


def scalarized(*weights):
    import torch
    from botorch.acquisition.objective import ScalarizedPosteriorTransform

    return {"posterior_transform": ScalarizedPosteriorTransform(torch.tensor(weights).double(), 0.25)}


def rule_of(name, kind="single", weights=None, **options):
    from botorch.acquisition import analytic, logei

    model = model_of(kind)
    if "Noisy" in name:
        options["X_baseline"] = points(8)
    elif "Improvement" in name:
        options["best_f"] = 0.3
    if "Constrained" in name or "Feasibility" in name:
        options["constraints"] = LIMITS
    kind = getattr(logei if name.startswith("q") else analytic, name)
    return kind(model, **options, **(scalarized(*weights) if weights else {}))


def log_scores(rule, at):
    scores = rule(at[:, None]).detach().numpy().ravel()
    return scores if "Log" in type(rule).__name__ else np.log(scores)


RULES = [
    ("ExpectedImprovement", {}),
    ("LogExpectedImprovement", {"maximize": False}),
    ("ProbabilityOfImprovement", {"maximize": False}),
    ("LogProbabilityOfImprovement", {}),
    ("LogExpectedImprovement", {"weights": [-1]}),
    ("LogExpectedImprovement", {"kind": "batch", "weights": [1, 0, -0.5]}),
    ("ConstrainedExpectedImprovement", {"kind": "list", "objective_index": 1}),
    ("LogConstrainedExpectedImprovement", {"kind": "own kernel", "objective_index": 1, "maximize": False}),
    ("LogProbabilityOfFeasibility", {"kind": "batch"}),
    ("qLogExpectedImprovement", {}),
    ("qLogExpectedImprovement", {"fat": False, "tau_relu": 0.01}),
    ("qLogNoisyExpectedImprovement", {"weights": [-2]}),
    ("qLogNoisyExpectedImprovement", {"cache_root": False, "prune_baseline": False}),
]


@pytest.mark.parametrize(("name", "options"), RULES)
def test_a_shortfall_in_a_pool_is_the_one_that_the_library_computes(name, options):
    rule, pool = rule_of(name, **options), points(12, seed=1)
    scores = log_scores(rule, pool)
    best, _, third = np.argsort(-scores)[:3]
    healthy, missed = (cgp.audit(rule, pool, chosen=index).steps[0] for index in (best, third))
    assert (healthy.verdict, healthy.healthy, healthy.findings) == ("optimal", True, ())
    assert (missed.verdict, missed.best, missed.accuracy) == ("miss", best, "accurate")
    for end in (missed.log_delta.low, missed.log_delta.high):
        assert float(end) == pytest.approx(scores[best] - scores[third], rel=2e-3)


@pytest.mark.parametrize(("name", "options"), [RULES[index] for index in (0, 3, 4, 6, 9, 11)])
def test_the_library_confirms_the_better_point_of_a_miss_on_a_box(name, options):
    import torch

    rule, pool = rule_of(name, **options), points(400, seed=1)
    scores = log_scores(rule, pool)
    pick = np.argsort(-scores)[100]
    step = cgp.audit(rule, BOX, chosen=pool[[pick]]).steps[0]
    assert (step.verdict, step.blame, codes(step)) == ("miss", "optimiser", {"optimiser-miss"})
    better = log_scores(rule, torch.tensor([step.best_x], dtype=torch.float64))[0]
    assert better >= scores.max() - 0.01
    assert float(step.least_log_delta) == pytest.approx(better - scores[pick], rel=2e-3)


def test_the_tutorial_is_judged_with_one_added_line():
    import torch
    from botorch.fit import fit_gpytorch_mll
    from botorch.optim import optimize_acqf
    from gpytorch.mlls import ExactMarginalLogLikelihood

    rule = rule_of("LogExpectedImprovement")
    fit_gpytorch_mll(ExactMarginalLogLikelihood(rule.model.likelihood, rule.model))
    bounds = torch.tensor([[0, 10], [3, 20]]).double()
    pick, _ = optimize_acqf(rule, bounds, q=1, num_restarts=10, raw_samples=512)
    report = cgp.audit(rule, cgp.Box(*bounds), chosen=pick)
    assert (report.verdict, report.healthy, report.steps[0].findings) == ("within-tolerance", True, ())


def test_a_mixed_model_is_searched_over_its_categories():
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.models import MixedSingleTaskGP

    x = torch.tensor([[0, 0.1], [1, 0.5], [2, 0.9], [0, 0.7], [2, 0.2]]).double()
    rule = LogExpectedImprovement(MixedSingleTaskGP(x, x.sum(1, keepdim=True).sin(), cat_dims=[0]), 1.0)
    grid = torch.cartesian_prod(torch.arange(4.0), torch.linspace(0, 1, 101)).double()
    scores, box = log_scores(rule, grid), cgp.Box([0, 0], [3, 1], categorical=[0])
    assert cgp.audit(rule, box, chosen=grid[scores.argmax()]).healthy
    step = cgp.audit(rule, box, chosen=x[0]).steps[0]
    assert (step.verdict, step.best_x[0]) == ("miss", grid[scores.argmax(), 0])
    with pytest.raises(cgp.InputError, match="column 0 as a category"):
        cgp.audit(rule, cgp.Box([0, 0], [3, 1]), chosen=x[0])


@pytest.mark.parametrize("kind", ["batch", "own kernel", "list"])
def test_each_output_of_a_model_is_a_step(kind):
    model, pool = model_of(kind), points(12, seed=1)
    report = cgp.audit(model, pool)
    assert [step.label for step in report.steps] == ["output 0", "output 1", "output 2"]
    assert min(min(step.mean_digits, step.variance_digits) for step in report.steps) >= 7
    posterior = model.posterior(pool[:, None])
    best = (posterior.mean + 2 * posterior.variance.sqrt())[:, 0, 2].argmax()
    assert cgp.audit(model, pool, kappa=2, output=2).steps[0].best == best


def log_likelihood(model):
    """Of a single output, by torch's own multivariate normal."""
    import torch

    prior = model.eval().forward(*model.train_inputs)
    matrix = prior.covariance_matrix + torch.diag_embed(model.likelihood.noise.expand(prior.mean.shape))
    return torch.distributions.MultivariateNormal(prior.mean, matrix).log_prob(model.train_targets).tolist()


@pytest.mark.parametrize("kind", ["single", "batch", "own kernel", "sum"])
def test_a_likelihood_is_audited_with_its_priors_and_its_scaling(kind):
    from botorch.models import ModelListGP, SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood, SumMarginalLogLikelihood

    if kind == "sum":
        model = ModelListGP(model_of(), SingleTaskGP(points(5) / 20, points(5)[:, :1]))
        report = cgp.audit(SumMarginalLogLikelihood(model.likelihood, model))
        expected = [log_likelihood(member) for member in model.models]
    else:
        model = model_of(kind)
        report = cgp.audit(ExactMarginalLogLikelihood(model.likelihood, model))
        assert model.training
        expected = np.ravel(log_likelihood(model))
    assert report.healthy
    for step, value in zip(report.steps, expected, strict=True):
        assert step.log_likelihood_digits >= 7
        assert [float(step.log_likelihood.low), float(step.log_likelihood.high)] == pytest.approx([value] * 2)


def test_what_is_not_supported_is_refused_by_name():
    import torch
    from botorch.acquisition import GenericMCObjective

    pool, name = points(4), "qLogExpectedImprovement"
    rule = rule_of("LogExpectedImprovement")
    for arguments, options, message in [
        ((rule, BOX), {"chosen": pool[:2]}, "q = 2"),
        ((rule, pool.reshape(2, 2, 2)), {}, "q = 2"),
        ((rule, BOX), {}, "give the point that was picked"),
        ((rule, BOX), {"chosen": [4.0, 10.0]}, "outside the box"),
        ((rule, cgp.Box([0, 10], [3, 20], integer=[1])), {"chosen": [1.0, 10.5]}, "outside the box"),
        ((rule_of(name), BOX), {"chosen": pool[0]}, "has not been called"),
        ((rule_of(name, constraints=[lambda y: y[..., 0].abs() - 1]), pool), {}, "constraint 0 of qLog"),
        (
            (rule_of(name, objective=GenericMCObjective(lambda y, X: y[..., 0].exp())), pool),
            {},
            "GenericMCObjective",
        ),
        ((rule_of("PosteriorStandardDeviation"), pool), {}, "PosteriorStandardDeviation"),
        ((model_of("batch"), pool), {"kappa": 2}, "output="),
    ]:
        with pytest.raises(cgp.InputError, match=message):
            cgp.audit(*arguments, **options)
    assert torch.is_grad_enabled()


@pytest.mark.parametrize("name", ["LogExpectedImprovement", "qLogNoisyExpectedImprovement"])
def test_a_rule_that_does_not_score_as_it_was_read_is_refused(name):
    rule = rule_of(name)
    rule.register_forward_hook(lambda module, given, scores: scores + math.log(1.1))
    with pytest.raises(cgp.InputError, match="other scores than its stored parameters"):
        cgp.audit(rule, points(6, seed=1))
