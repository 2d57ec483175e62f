"""The measurements behind reports/boxes.md. Each returns plain data.

Run as a program, it is one checkout's timer: it reads a model from each line, and prints what `again` gives.
"""

import json
import sys
import time
import warnings

import numpy as np
import torch
from botorch import test_functions
from botorch.acquisition.analytic import LogConstrainedExpectedImprovement, LogExpectedImprovement
from botorch.acquisition.logei import qLogNoisyExpectedImprovement
from botorch.acquisition.multi_objective.logei import qLogNoisyExpectedHypervolumeImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.models.utils.gpytorch_modules import get_covar_module_with_dim_scaled_prior
from botorch.optim import optimize_acqf
from gpytorch.mlls import ExactMarginalLogLikelihood

import certified_gp as cgp

REFIT = 4  # steps from one fit of the hyperparameters to the next
BUDGET = 3_000_000  # the default of the replacement for optimize_acqf


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return time.process_time() - start, result


def objective(name, dimension):
    """To be maximised, on the unit cube."""
    function = getattr(test_functions, name)(negate=True, **({} if name == "Branin" else {"dim": dimension}))
    low, high = function.bounds.double()
    return (lambda x: function(low + x * (high - low))[:, None]), function.optimal_value


def fitted(x, y, kept=None, nu=None):
    """BoTorch's default model. With the model `kept`, it has those hyperparameters and is not fitted."""
    kernel = nu and get_covar_module_with_dim_scaled_prior(x.shape[1], use_rbf_kernel=False)
    if kernel:
        kernel.nu = nu
    model = SingleTaskGP(x, y, covar_module=kernel)
    if kept is None:
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    else:
        for mine, theirs in zip(model.parameters(), kept.parameters(), strict=True):
            mine.data.copy_(theirs.data)
    return model.eval()


def as_data(model):
    return {
        "lengthscale": model.covar_module.lengthscale[0].tolist(),
        "nu": getattr(model.covar_module, "nu", None),
        "noise": model.likelihood.noise.item(),
        "mean": model.mean_module.constant.item(),
        "x": model.train_inputs[0].tolist(),
        "y": model.train_targets.tolist(),
    }


def as_posterior(data):
    lengths = data["lengthscale"]
    kernel = cgp.kernels.Matern(data["nu"], lengths) if data["nu"] else cgp.kernels.RBF(lengths)
    posterior = cgp.GP(kernel, data["noise"], data["mean"]).condition(np.array(data["x"]), data["y"])
    return posterior, cgp.Box([0] * len(lengths), 1)


def proved_pick(acquisition, bounds, **options):
    from certified_gp.integrations import botorch as ours

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x, value = ours.optimize_acqf(acquisition, bounds, 1, 10, 512, **options)
    return x, value, not any(item.category is ours.GapWarning for item in caught)


def steps_of(kind, name, dimension, seed, count, spacing=1):
    """Each step's rule, bounds and constraints. Send back its pick; `spacing` − 1 points near it follow.

    The constraint on an outcome keeps to a ball around the centre, the inequality holds the mean coordinate
    below 0.35, and the second objective is Levy's function.
    """
    function, _ = objective(name, dimension)
    torch.manual_seed(seed)
    x, ones = torch.rand(2 * dimension, dimension).double(), torch.ones(dimension).double()
    columns, bounds, model, options = torch.arange(dimension), torch.stack([0 * ones, ones]), None, {}
    if kind == "inequality":
        x, options = 0.7 * x, {"inequality_constraints": [(columns, -ones, -0.35 * dimension)]}
    elif kind == "mixture":
        x, options = x / x.sum(1, keepdim=True), {"equality_constraints": [(columns, ones, 1.0)]}
    for step in range(count):
        y = function(x)
        if kind == "constrained EI":
            y = torch.cat([y, (x - 0.5).square().mean(1, keepdim=True) - 0.07], dim=1)
        elif kind == "qLogNEHVI":
            y = torch.cat([y, objective("Levy", dimension)[0](x)], dim=1)
        model = fitted(x, y, model if step * spacing % REFIT else None)
        if kind == "constrained EI":
            best = torch.where(y[:, 1] <= 0, y[:, 0], y[:, 0].min()).max()
            rule = LogConstrainedExpectedImprovement(model, best, 0, {1: (None, 0.0)})
        elif kind == "qLogNEHVI":
            rule = qLogNoisyExpectedHypervolumeImprovement(
                model, y.quantile(0.1, dim=0), x, prune_baseline=True
            )
        elif kind == "qLogNEI":
            rule = qLogNoisyExpectedImprovement(model, x)
        else:
            rule = LogExpectedImprovement(model, y.max())
        pick = yield rule, bounds, options
        others = x[torch.randint(len(x), (spacing - 1,))]
        x = torch.cat([x, pick, torch.lerp(pick, others, torch.rand(spacing - 1, 1).double())])


def compared(kind, name, dimension, seed, count, spacing):
    """Three optimisers on each step of a run that follows BoTorch's default picks."""
    steps, pick, records = steps_of(kind, name, dimension, seed, count, spacing), None, []
    for _ in range(count):
        rule, bounds, options = steps.send(pick)
        rule(bounds[:1, None])  # so that all three meet the same draws and a filled cache
        state, record = torch.get_rng_state(), {}
        record["ours"], (_, value, record["closed"]) = timed(
            proved_pick, rule, bounds, tolerance=1e-2, **options
        )
        for arm, settings in {"around": {"sample_around_best": True}, "theirs": {}}.items():
            if settings and kind in ("constrained EI", "mixture"):
                continue  # BoTorch 0.18 raises an error
            torch.set_rng_state(state)
            record[arm], (pick, own) = timed(optimize_acqf, rule, bounds, 1, 10, 512, settings, **options)
            record[f"{arm} short"] = float(value - own)
        records.append(record | ({"model": as_data(rule.model)} if kind == "LogEI" else {}))
    return records


def audits(dimension, seed, count):
    """The time that an audit of BoTorch's picks takes by default, and with a budget of 0."""
    steps, pick, totals = steps_of("LogEI", "Ackley", dimension, seed, count), None, np.zeros(2)
    for _ in range(count):
        rule, bounds, _ = steps.send(pick)
        pick, _ = optimize_acqf(rule, bounds, 1, 10, 512)
        totals += [timed(cgp.audit, rule, cgp.Box(*bounds), chosen=pick, budget=b)[0] for b in (None, 0)]
    return totals.tolist()


def last_step(name, dimension, seed, count, follows):
    """The last rule and pick of a run of LogEI that `follows` the picks of "botorch" or "proved" ones."""
    steps, pick = steps_of("LogEI", name, dimension, seed, count), None
    for _ in range(count):
        rule, bounds, _ = steps.send(pick)
        pick = (
            proved_pick(rule, bounds)[0]
            if follows == "proved"
            else optimize_acqf(rule, bounds, 1, 10, 512)[0]
        )
    return rule, pick


def regret(name, dimension, *arguments):
    """How far the best value of such a run ends below the objective's maximum."""
    (function, optimum), (rule, pick) = objective(name, dimension), last_step(name, dimension, *arguments)
    return optimum - max(float(rule.best_f), float(function(pick)))


def again(data):
    """The time that the drop-in takes on a stored model at its default tolerance, and whether it closes."""
    x, y = (torch.tensor(data[key], dtype=torch.float64) for key in ("x", "y"))
    model = SingleTaskGP(x, y[:, None])
    model.covar_module.lengthscale = torch.tensor(data["lengthscale"])
    model.likelihood.noise, model.mean_module.constant = max(data["noise"], 1.001e-4), data["mean"]
    bounds = torch.tensor([[0], [1]]).expand(2, x.shape[1]).double()
    spent, (_, _, closed) = timed(proved_pick, LogExpectedImprovement(model.eval(), y.max()), bounds)
    return spent, closed


def maximum(data, **options):
    posterior, box = as_posterior(data)
    return cgp.maximize(posterior, cgp.acquisitions.EI(), box, progress=False, **options)


def reach(name, dimension, nu):
    torch.manual_seed(dimension)
    x = torch.rand(min(8 * dimension, 30), dimension).double()
    seconds, found = timed(
        maximum, as_data(fitted(x, objective(name, dimension)[0](x), nu=nu)), budget=BUDGET
    )
    return {"seconds": seconds, "closed": found.status == "complete"}


def maingo(data, limit):
    """MAiNGO with its own kernel and EI, in the reduced space, and our time just before it."""
    import maingopy

    x, y, lengths = (np.array(data[key]) for key in ("x", "y", "lengthscale"))
    squared = (((x[:, None] - x) / lengths) ** 2).sum(axis=2)
    whiten = np.linalg.inv(np.linalg.cholesky(np.exp(-squared / 2) + data["noise"] * np.eye(len(x))))
    weights = whiten.T @ whiten @ (y - data["mean"])

    def dot(numbers, variables):
        return sum((float(a) * b for a, b in zip(numbers, variables, strict=True) if a), maingopy.FFVar(0))

    class Model(maingopy.MAiNGOmodel):
        def get_variables(self):
            return [
                maingopy.OptimizationVariable(maingopy.Bounds(0, 1), maingopy.VT_CONTINUOUS) for _ in lengths
            ]

        def evaluate(self, point):
            gaps = ([maingopy.sqr(v - float(c)) for v, c in zip(point, site, strict=True)] for site in x)
            k = [maingopy.covar_sqrexp(dot(lengths**-2, squares)) for squares in gaps]
            variance = 1 - dot(np.ones(len(x)), [maingopy.sqr(dot(row, k)) for row in whiten])
            deviation = maingopy.sqrt(maingopy.max(variance, 1e-16))
            # Its EI is for minimising, so both the mean and the best value change sign.
            result = maingopy.EvaluationContainer()
            result.objective = -maingopy.af_ei(-data["mean"] - dot(weights, k), deviation, -float(y.max()))
            return result

    ours, found = sorted((timed(maximum, data) for _ in range(3)), key=lambda pair: pair[0])[1]
    model = Model()
    solver = maingopy.MAiNGO(model)
    settings = {"epsilonR": 1e-3, "epsilonA": 1e-9, "maxTime": limit, "writeResultFile": 0}
    for name, value in (settings | {"loggingDestination": maingopy.LOGGING_NONE}).items():
        solver.set_option(name, value)
    theirs, status = timed(solver.solve)
    closed, value = status == maingopy.GLOBALLY_OPTIMAL, -solver.get_objective_value()
    if value > found.value.high * (1 + 1e-6) or (closed and value * 1.002 < found.value.low):
        raise AssertionError(f"MAiNGO found {value}, against {found.value}")
    return {"ours": ours, "theirs": theirs, "closed": closed}


if __name__ == "__main__":
    for line in sys.stdin:
        print(json.dumps(again(json.loads(line))), flush=True)
