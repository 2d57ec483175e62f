"""Each library's default set-up, as its own tutorial writes it, with the lines that record it for an audit.

A set-up minimises `problem` with a number of `picks` after its initial points. It returns what is audited:
the path of a log, or scikit-optimize's result.
"""

import logging
from typing import NamedTuple

import numpy as np

import certified_gp as cgp


class Problem(NamedTuple):
    name: str
    function: object
    bounds: dict


def branin(x):
    valley = x[1] - 5.1 * x[0] ** 2 / (4 * np.pi**2) + 5 * x[0] / np.pi - 6
    return float(valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10)


def hartmann3(x):
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = np.array([[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]) / 1e4
    return float(-np.array([1, 1.2, 3, 3.2]) @ np.exp(-(widths * (np.asarray(x) - centres) ** 2).sum(axis=1)))


BRANIN = Problem("Branin", branin, {"a": (-5.0, 10.0), "b": (0.0, 15.0)})
HARTMANN = Problem("Hartmann-3", hartmann3, dict.fromkeys("abc", (0.0, 1.0)))


def botorch(problem, seed, picks, log, noisy=False):
    import torch
    from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from botorch.models.transforms import Normalize
    from botorch.optim import optimize_acqf
    from botorch.utils.sampling import draw_sobol_samples
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.manual_seed(seed)
    bounds = torch.tensor(list(problem.bounds.values()), dtype=torch.float64).T
    x, recorder = draw_sobol_samples(bounds, 10, 1, seed=seed)[:, 0], cgp.Recorder(log)
    for _ in range(picks):
        y = x.new_tensor([[-problem.function(point)] for point in x.numpy()])
        model = SingleTaskGP(x, y, input_transform=Normalize(x.shape[1]))
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        rule = qLogNoisyExpectedImprovement(model, x) if noisy else LogExpectedImprovement(model, y.max())
        pick, _ = optimize_acqf(rule, bounds, q=1, num_restarts=10, raw_samples=512)
        recorder.record(rule, cgp.Box(*bounds), chosen=pick)
        x = torch.cat([x, pick])
    return log


def botorch_sampled(problem, seed, picks, log):
    return botorch(problem, seed, picks, log, noisy=True)


def ax(problem, seed, picks, log):
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    set_ax_logger_levels(logging.ERROR)
    client = Client(random_seed=seed)
    client.configure_experiment([RangeParameterConfig(*each, "float") for each in problem.bounds.items()])
    client.configure_optimization(objective="-f")
    cgp.Recorder(log).watch(client)
    for _ in range(5 + picks):
        for index, params in client.get_next_trials(max_trials=1).items():
            client.complete_trial(index, {"f": problem.function([params[name] for name in problem.bounds])})
    return log


def optuna(problem, seed, picks, log):
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    def objective(trial):
        return problem.function([trial.suggest_float(name, *ends) for name, ends in problem.bounds.items()])

    optuna.logging.set_verbosity(logging.ERROR)
    optuna.create_study(sampler=GPSampler(log=log, seed=seed)).optimize(objective, 10 + picks)
    return log


def skopt(problem, seed, picks, log):
    """The result also gets `winners`: the rules that really proposed each pick, which it does not store."""
    from unittest.mock import patch

    from skopt import Optimizer, gp_minimize

    winners, ask = [], Optimizer.ask

    def spy(optimizer):
        pick = ask(optimizer)
        if optimizer.models:
            proposals = optimizer.space.inverse_transform(np.array(optimizer.next_xs_))
            rules = zip(optimizer.cand_acq_funcs_, proposals, strict=True)
            winners.append([name for name, point in rules if point == pick])
        return pick

    with patch.object(Optimizer, "ask", spy):
        result = gp_minimize(
            problem.function, [*problem.bounds.values()], n_calls=10 + picks, random_state=seed
        )
    result.winners = winners
    return result


def bayes_opt(problem, seed, picks, log):
    from bayes_opt import BayesianOptimization

    def objective(**params):
        return -problem.function([params[name] for name in problem.bounds])

    optimizer = BayesianOptimization(objective, problem.bounds, random_state=seed, verbose=0)
    cgp.Recorder(log).watch(optimizer)
    optimizer.maximize(n_iter=picks)
    return log


SETUPS = {
    "BoTorch, LogEI": botorch,
    "BoTorch, qLogNEI": botorch_sampled,
    "Ax, `Client`": ax,
    "Optuna, `GPSampler`": optuna,
    "scikit-optimize, `gp_minimize`": skopt,
    "bayesian-optimization": bayes_opt,
}
