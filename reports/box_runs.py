"""The measurements behind reports/boxes.md. Each returns plain data."""

import json
import time
import warnings
from fractions import Fraction

import numpy as np
import torch
from botorch import test_functions
from botorch.acquisition.analytic import LogExpectedImprovement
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


def proved_pick(acquisition, bounds):
    from certified_gp.integrations import botorch as ours

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        x, value = ours.optimize_acqf(acquisition, bounds)
    return x, value, not any(item.category is ours.GapWarning for item in caught)


def judging_time(data, pick):
    from certified_gp.domains.domain import Space
    from certified_gp.judging.judge import judge
    from certified_gp.judging.model import Model, Output
    from certified_gp.judging.question import Question

    def verdict():
        posterior, box = as_posterior(data)
        model, score = Model((Output.of(posterior),)), cgp.acquisitions.EI()
        return judge(Question(model, score, Space(box), box.point(pick), Fraction(1, 100))).verdict

    return timed(verdict)


def run(name, dimension, seed, steps, follows, both):
    """A run of LogEI from 2d random points, which `follows` the picks of "botorch" or the "proved" ones.

    With `both`, the two optimisers are timed on every step, one after the other.
    """
    function, optimum = objective(name, dimension)
    torch.manual_seed(seed)
    x, bounds = (
        torch.rand(2 * dimension, dimension).double(),
        torch.tensor([[0], [1]]).expand(2, dimension).double(),
    )
    y, model, records = function(x), None, []
    for step in range(steps):
        record, picks = {}, {}
        record["fit"], model = timed(fitted, x, y, model if step % REFIT else None)
        acquisition = LogExpectedImprovement(model, y.max())
        if both or follows == "proved":
            record["ours"], (picks["proved"], value, record["closed"]) = timed(
                proved_pick, acquisition, bounds
            )
        if both or follows == "botorch":
            record["theirs"], (picks["botorch"], own) = timed(optimize_acqf, acquisition, bounds, 1, 10, 512)
        if both:
            record |= {"shortfall": float(value - own), "model": as_data(model)}
        if both and dimension <= 3:
            record["judging"], record["verdict"] = judging_time(record["model"], picks["botorch"])
        records.append(record)
        x, y = torch.cat([x, picks[follows]]), torch.cat([y, function(picks[follows])])
    return {"steps": records, "regrets": (optimum - y[:, 0].cummax(0).values[2 * dimension :]).tolist()}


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


def check(data):
    proving, found = timed(maximum, data)
    writing, certificate = timed(found.certificate)
    checking, report = timed(cgp.check, certificate)
    if report.verdict != "proved":
        raise AssertionError(report.message)
    cells = sum(len(layer["marks"]) for layer in certificate["evidence"]["layers"])
    return {
        "proving": proving + writing,
        "checking": checking,
        "cells": cells,
        "bytes": len(json.dumps(certificate)),
    }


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
