"""BoTorch's set-ups, as its tutorials and its users write them.

Each function makes one round of a loop: it fits a model, builds a rule and calls an optimiser. The only line
that an audit adds is `recorder.wrap`, in `Run`. `SETUPS` has each as a whole run, which minimises a problem.
"""

from functools import partial

import torch
from botorch import acquisition as rules
from botorch import optim
from botorch.acquisition import analytic, logei, multi_objective
from botorch.acquisition.multi_objective import logei as log_volumes
from botorch.fit import fit_gpytorch_mll
from botorch.models import ModelListGP, MultiTaskGP, SingleTaskGP
from botorch.models.map_saas import AdditiveMapSaasSingleTaskGP
from botorch.models.transforms.input import Normalize, Warp
from botorch.utils.multi_objective.box_decompositions import FastNondominatedPartitioning
from botorch.utils.sampling import draw_sobol_samples
from gpytorch.mlls import ExactMarginalLogLikelihood
from gpytorch.priors import LogNormalPrior

import certified_gp as cgp

SEARCH = {"num_restarts": 10, "raw_samples": 512}
_ROOM = 1e-9


class Run:
    """The data of a loop. `allowed` gets a test for each step, of whether the library could pick a point."""

    def __init__(self, problem, seed, log):
        torch.manual_seed(seed)
        self.function, self.recorder, self.allowed = problem.function, cgp.Recorder(log), []
        self.bounds = torch.tensor(list(problem.bounds.values()), dtype=torch.float64).T
        self.x, self.width = draw_sobol_samples(self.bounds, 10, 1, seed=seed)[:, 0], len(problem.bounds)

    @property
    def y(self):
        return self.x.new_tensor([[-self.function(point)] for point in self.x.numpy()])

    @property
    def cost(self):
        """A second outcome, between 0 and 1, which is least at the centre of the box."""
        return 4 * (self.shares(self.x) - 0.5).square().mean(dim=-1, keepdim=True)

    def shares(self, x):
        return (x - self.bounds[0]) / (self.bounds[1] - self.bounds[0])

    def at(self, shares):
        return self.bounds[0] + torch.as_tensor(shares, dtype=torch.float64) * (
            self.bounds[1] - self.bounds[0]
        )

    def fit(self, *outcomes, kind=SingleTaskGP):
        y = torch.cat(outcomes or [self.y], dim=-1)
        return fitted(kind(self.x, y, input_transform=Normalize(self.width, bounds=self.bounds)))

    def optimize(self, rule, allows=lambda x: True, optimizer=optim.optimize_acqf, **options):
        if "choices" not in options:
            options = {"bounds": self.bounds, **SEARCH, **options}
        options = {"q": 1, **options}
        points, _ = self.recorder.wrap(optimizer)(rule, **options)
        low, high = options.get("bounds", self.bounds)
        steps = len(points) if options.get("sequential") else 1
        self.allowed += [lambda x: bool(((low <= x) & (x <= high)).all() and allows(x))] * steps
        return points


def fitted(model):
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def log_ei(run):
    return run.optimize(rules.LogExpectedImprovement(run.fit(), best_f=run.y.max()))


def q_log_ei(run):
    return run.optimize(rules.qLogExpectedImprovement(run.fit(), best_f=run.y.max()))


def q_log_nei(run):
    return run.optimize(rules.qLogNoisyExpectedImprovement(run.fit(), X_baseline=run.x))


def q_ei(run):
    return run.optimize(rules.qExpectedImprovement(run.fit(), best_f=run.y.max()))


def q_nei(run):
    return run.optimize(rules.qNoisyExpectedImprovement(run.fit(), X_baseline=run.x))


def q_ucb(run):
    return run.optimize(rules.qUpperConfidenceBound(run.fit(), beta=0.2))


def constrained_ei(run):
    model, best = run.fit(run.y, run.cost), run.y[run.cost <= 0.4].max()
    return run.optimize(analytic.LogConstrainedExpectedImprovement(model, best, 0, {1: (None, 0.4)}))


def linear_constraint(run):
    """The first two columns add up to at most what they do at the centre."""
    most = run.at(0.5)[:2].sum().item()
    rule = rules.LogExpectedImprovement(run.fit(), best_f=run.y.max())
    constraint = (torch.tensor([0, 1]), -torch.ones(2, dtype=torch.float64), -most)
    return run.optimize(rule, lambda x: x[0] + x[1] <= most + _ROOM, inequality_constraints=[constraint])


def mixture(run):
    """The columns add up to a fixed total, as the parts of a mixture do."""
    total = run.at(1 / run.width).sum().item()
    rule = rules.qLogNoisyExpectedImprovement(run.fit(), X_baseline=run.x)
    constraint = (torch.arange(run.width), torch.ones(run.width, dtype=torch.float64), total)
    return run.optimize(rule, lambda x: abs(x.sum() - total) <= _ROOM, equality_constraints=[constraint])


def outcome_constraint(run):
    rule = rules.qLogNoisyExpectedImprovement(
        ModelListGP(run.fit(run.y), run.fit(run.cost)),
        X_baseline=run.x,
        objective=rules.GenericMCObjective(lambda samples, X=None: samples[..., 0]),
        constraints=[lambda samples: samples[..., 1] - 0.4],
    )
    return run.optimize(rule)


def linear_objective(run):
    weights = torch.tensor([1, -run.y.std().item()], dtype=torch.float64)
    best = (torch.cat([run.y, run.cost], dim=-1) @ weights).max()
    objective = rules.LinearMCObjective(weights)
    return run.optimize(rules.qLogExpectedImprovement(run.fit(run.y, run.cost), best, objective=objective))


def feasibility(run):
    constraints = [lambda samples: samples[..., 0] - 0.01]
    return run.optimize(logei.qLogProbabilityOfFeasibility(run.fit(run.cost), constraints))


def sequential(run):
    return run.optimize(rules.qLogNoisyExpectedImprovement(run.fit(), run.x), q=3, sequential=True)


def pending(run):
    waiting = run.at(torch.rand(2, run.width))
    return run.optimize(rules.qLogNoisyExpectedImprovement(run.fit(), run.x, X_pending=waiting))


def joint_batch(run):
    return run.optimize(rules.qLogExpectedImprovement(run.fit(), best_f=run.y.max()), q=3)


def two_objectives(run, kind):
    y = torch.cat([run.y, -run.cost], dim=-1)
    model, worst = run.fit(y), y.amin(dim=0) - 0.1 * y.std(dim=0)
    if "Noisy" in kind.__name__:
        return run.optimize(kind(model, worst.tolist(), X_baseline=run.x, prune_baseline=True))
    return run.optimize(kind(model, worst.tolist(), FastNondominatedPartitioning(worst, y)))


def multi_task(run):
    """Task 1 is a cheap and biased stand-in for task 0, and has twelve observations of its own."""
    cheap = draw_sobol_samples(run.bounds, 12, 1, seed=99)[:, 0]
    x = torch.cat(
        [torch.nn.functional.pad(part, (0, 1), value=task) for task, part in enumerate([run.x, cheap])]
    )
    biased = x.new_tensor([[-0.8 * run.function(0.95 * point) + 1] for point in cheap.numpy()])
    scaling = Normalize(run.width + 1, indices=list(range(run.width)))
    model = MultiTaskGP(x, torch.cat([run.y, biased]), -1, output_tasks=[0], input_transform=scaling)
    return run.optimize(rules.qLogExpectedImprovement(fitted(model), best_f=run.y.max()))


def warped(run):
    priors = {f"concentration{number}_prior": LogNormalPrior(0, 0.75**0.5) for number in (0, 1)}
    warp = Warp(run.width, list(range(run.width)), bounds=run.bounds, **priors)
    model = fitted(SingleTaskGP(run.x, run.y, input_transform=warp))
    return run.optimize(rules.qLogNoisyExpectedImprovement(model, X_baseline=run.x))


def map_saas(run):
    return run.optimize(rules.LogExpectedImprovement(run.fit(kind=AdditiveMapSaasSingleTaskGP), run.y.max()))


def fixed_feature(run):
    value = run.at(torch.rand(()))[-1].item()
    inner = rules.qLogNoisyExpectedImprovement(run.fit(), X_baseline=run.x)
    rule = rules.FixedFeatureAcquisitionFunction(inner, run.width, [run.width - 1], [value])
    return torch.nn.functional.pad(run.optimize(rule, bounds=run.bounds[:, :-1]), (0, 1), value=value)


def trust_region(run):
    centre = run.shares(run.x[run.y.argmax()])
    region = run.at(torch.stack([centre - 0.2, centre + 0.2]).clamp(0, 1))
    return run.optimize(rules.qLogExpectedImprovement(run.fit(), best_f=run.y.max()), bounds=region)


def mixed(run):
    levels = [run.at(share)[0].item() for share in (0.125, 0.5, 0.875)]
    rule = rules.qLogNoisyExpectedImprovement(run.fit(), X_baseline=run.x)
    fixed = [{0: level} for level in levels]
    return run.optimize(rule, lambda x: x[0] in levels, optim.optimize_acqf_mixed, fixed_features_list=fixed)


def discrete(run):
    choices, tried = draw_sobol_samples(run.bounds, 500, 1, seed=7)[:, 0], run.x
    rule = rules.qLogNoisyExpectedImprovement(run.fit(), X_baseline=run.x)

    def allows(x):
        return (x == choices).all(dim=-1).any() and not (x == tried).all(dim=-1).any()

    return run.optimize(rule, allows, optim.optimize_acqf_discrete, choices=choices, X_avoid=tried)


ROUNDS = {
    "LogEI": log_ei,
    "qLogEI": q_log_ei,
    "qLogNEI": q_log_nei,
    "qEI": q_ei,
    "qNEI": q_nei,
    "qUCB": q_ucb,
    "constrained EI": constrained_ei,
    "a linear constraint on the inputs": linear_constraint,
    "a mixture": mixture,
    "an outcome constraint": outcome_constraint,
    "a linear objective": linear_objective,
    "qLogProbabilityOfFeasibility": feasibility,
    "`sequential=True`": sequential,
    "`X_pending` in the baseline": pending,
    "a joint batch": joint_batch,
    "EHVI": partial(two_objectives, kind=multi_objective.ExpectedHypervolumeImprovement),
    "qLogEHVI": partial(two_objectives, kind=log_volumes.qLogExpectedHypervolumeImprovement),
    "qLogNEHVI": partial(two_objectives, kind=log_volumes.qLogNoisyExpectedHypervolumeImprovement),
    "`MultiTaskGP`": multi_task,
    "`Warp`": warped,
    "MAP-SAAS": map_saas,
    "`FixedFeatureAcquisitionFunction`": fixed_feature,
    "a trust region": trust_region,
    "`optimize_acqf_mixed`": mixed,
    "`optimize_acqf_discrete`": discrete,
}


def whole_run(one_round, problem, seed, picks, log):
    """It returns a test of whether the library could pick a point or a batch at a step."""
    run = Run(problem, seed, log)
    while len(run.allowed) < picks:
        run.x = torch.cat([run.x, one_round(run)])
    return lambda step, x: all(map(run.allowed[step], torch.atleast_2d(run.x.new_tensor(x))))


SETUPS = {f"BoTorch, {title}": partial(whole_run, one_round) for title, one_round in ROUNDS.items()}
