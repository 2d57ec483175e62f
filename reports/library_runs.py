"""Set-ups of Ax, Optuna, scikit-optimize and bayesian-optimization, as their tutorials write them.

A set-up minimises `problem` with about as many `picks` after its initial points, and records them in `log`.
It may return `allowed(step number, point)`, its own test of whether the library could have picked a point. By
default that is any point within the bounds. That of `gp_minimize` returns the result, which needs no log.
"""

import logging
from functools import partial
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


def in_unit_cube(problem, x):
    low, high = np.array(list(problem.bounds.values())).T
    return (np.asarray(x) - low) / (high - low)


def metrics(problem, params):
    """The loss f, and squared distances from four places, which serve as further objectives or as costs."""
    x = [params[name] for name in problem.bounds]
    unit = in_unit_cube(problem, x)
    places = np.resize([0.2, 0.3, 0.9, 0.8, 0.1, 0.6, 0.5], (4, len(x)))
    return {"f": problem.function(x)} | dict(
        zip("ghij", ((unit - places) ** 2).sum(axis=1).tolist(), strict=True)
    )


def ax_client(problem, seed, objectives="f", limits=None, constraints=None, **strategy):
    from ax.api.client import Client
    from ax.api.configs import RangeParameterConfig
    from ax.utils.common.logger import set_ax_logger_levels

    set_ax_logger_levels(logging.ERROR)
    client = Client(random_seed=seed)
    parameters = [RangeParameterConfig(*each, "float") for each in problem.bounds.items()]
    client.configure_experiment(parameters, parameter_constraints=constraints)
    client.configure_optimization(", ".join(f"-{name}" for name in objectives), limits)
    if strategy:
        client.configure_generation_strategy(**strategy)
    return client


def ax(problem, seed, picks, log, count=1, objectives="f", limits=None, **options):
    client = ax_client(problem, seed, objectives, limits, **options)
    cgp.Recorder(log).watch(client)
    index = 0
    while index < 4 + picks:
        for index, params in client.get_next_trials(max_trials=count).items():
            found = metrics(problem, params)
            client.complete_trial(index, {name: found[name] for name in objectives + "g" * bool(limits)})


def ax_in_polytope(problem, seed, picks, log):
    most = 0.6 * (problem.bounds["a"][1] + problem.bounds["b"][1]) / 2
    ax(problem, seed, picks, log, constraints=[f"a + b <= {most}"])
    return lambda _, x: is_in_bounds(problem, x) and x[0] + x[1] <= most + 1e-12


def ax_stopping_early(problem, seed, picks, log):
    """Every other trial stops after two of its four steps."""
    client = ax_client(problem, seed)
    cgp.Recorder(log).watch(client)
    for _ in range(5 + picks):
        for index, params in client.get_next_trials(max_trials=1).items():
            loss = metrics(problem, params)["f"]
            for step in range(1, 3 if index % 2 else 5):
                client.attach_data(index, {"f": loss + abs(loss) / step}, progression=step)
            client.mark_trial_early_stopped(index) if index % 2 else client.complete_trial(index)
    return lambda _, x: is_in_bounds(problem, x)


def is_in_bounds(problem, x):
    unit = in_unit_cube(problem, np.reshape(x, (-1, len(problem.bounds))))
    return bool(((unit >= 0) & (unit <= 1)).all())


def optuna(problem, seed, picks, log, objectives="f", is_limited=False, jobs=1):
    """With two `jobs`, each trial is asked for while one other runs. Threads leave that to luck."""
    import optuna

    from certified_gp.integrations.optuna import GPSampler

    optuna.logging.set_verbosity(logging.ERROR)
    study = optuna.create_study(
        sampler=GPSampler(log=log, seed=seed), directions=["minimize"] * len(objectives)
    )
    running = []
    for _ in range(9 + jobs + picks):
        trial = study.ask()
        found = metrics(
            problem, {name: trial.suggest_float(name, *ends) for name, ends in problem.bounds.items()}
        )
        if is_limited:
            trial.set_constraint("j", found["j"] - 0.3)
        running.append((trial, [found[name] for name in objectives]))
        if len(running) == jobs:
            study.tell(*running.pop(0))


def skopt_in_batches(problem, seed, picks, log):
    from skopt import Optimizer

    optimizer = Optimizer([*problem.bounds.values()], random_state=seed)
    cgp.Recorder(log).watch(optimizer)
    for size in [10] + [3] * -(-picks // 3):
        batch = optimizer.ask(n_points=size)
        optimizer.tell(batch, list(map(problem.function, batch)))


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


DEFAULTS = {
    "Ax, the default": ax,
    "Optuna, the default": optuna,
    "scikit-optimize, `gp_minimize`": skopt,
    "bayesian-optimization, the default": bayes_opt,
}
SETUPS = {
    **DEFAULTS,
    "Ax, `max_trials=3`": partial(ax, count=3),
    "Ax, a parameter constraint": ax_in_polytope,
    "Ax, an outcome constraint": partial(ax, limits=["g <= 0.3"]),
    "Ax, two objectives": partial(ax, objectives="fg"),
    "Ax, three objectives": partial(ax, objectives="fgh"),
    "Ax, four objectives": partial(ax, objectives="fghi"),
    "Ax, trials stopped early": ax_stopping_early,
    "Optuna, a constraint": partial(optuna, is_limited=True),
    "Optuna, a running trial": partial(optuna, jobs=2),
    "Optuna, a running trial and a constraint": partial(optuna, jobs=2, is_limited=True),
    "Optuna, two objectives": partial(optuna, objectives="fg"),
    "Optuna, two objectives and a constraint": partial(optuna, objectives="fg", is_limited=True),
    "Optuna, two objectives and a running trial": partial(optuna, objectives="fg", jobs=2),
    "Optuna, two objectives, a running trial and a constraint": partial(
        optuna, objectives="fg", jobs=2, is_limited=True
    ),
    "scikit-optimize, `ask(n_points=3)`": skopt_in_batches,
}
