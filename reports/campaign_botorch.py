"""The baselines for reports/campaigns.md: BoTorch's default model, with LogEI and with qLogNEI."""

import json
import time
import warnings

import numpy as np
import pandas as pd
import torch
from botorch.acquisition import LogExpectedImprovement, qLogNoisyExpectedImprovement
from botorch.fit import fit_gpytorch_mll
from botorch.models import SingleTaskGP
from botorch.optim import optimize_acqf_discrete
from campaign_tables import LIMIT, SOURCES, STARTS, task
from gpytorch.mlls import ExactMarginalLogLikelihood

SEEDS = range(30)
LEAST_SEEDS = 5
SECONDS = {5: 50, 0: 25}  # for each table and start, after which no further seed is begun


def tensors(task, seed):
    torch.set_num_threads(1)
    torch.manual_seed(seed)
    warnings.simplefilter("ignore")
    x = torch.tensor(pd.get_dummies(task.inputs).to_numpy(float))
    return ((x - x.amin(0)) / (x.amax(0) - x.amin(0))).nan_to_num(), torch.tensor(task.gains)[:, None]


def fitted(x, y):
    model = SingleTaskGP(x, y)
    fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
    return model


def in_batches(task, size, rounds, seed):
    """The picks, and the CPU time."""
    began, (x, y), seen = time.process_time(), tensors(task, seed), list(range(task.known))
    for _ in range(rounds):
        rule = qLogNoisyExpectedImprovement(fitted(x[seen], y[seen]), x[seen])
        rest = np.setdiff1d(np.arange(len(x)), seen)
        batch, _ = optimize_acqf_discrete(rule, size, x[rest], max_batch_size=32)
        seen += [int(rest[(x[rest] - point).abs().sum(1).argmin()]) for point in batch]
    return seen[task.known :], time.process_time() - began


def experiments(task, seed):
    began, (x, y) = time.process_time(), tensors(task, seed)
    seen = list(range(task.known))
    while len(seen) < LIMIT and not task.top[seen].any():
        if len(seen) < 2:  # too few to standardise, so the next row of the random order is taken
            seen.append(len(seen))
            continue
        model = fitted(x[seen], y[seen])
        rest = np.setdiff1d(np.arange(len(x)), seen)
        with torch.no_grad():
            scores = LogExpectedImprovement(model, y[seen].max())(x[rest, None])
        seen.append(int(rest[scores.argmax()]))
    return len(seen) + (not task.top[seen].any()), time.process_time() - began


def baseline(folder, cache=None):
    """For each table and start, the count and the CPU time of each seed. `cache` keeps them for next time."""
    runs = json.loads(cache.read_text()) if cache and cache.exists() else {}
    for known in STARTS:
        for name in SOURCES:
            done = runs.setdefault(f"{name}, {known}", [])
            for seed in SEEDS[len(done) :]:
                if seed >= LEAST_SEEDS and sum(spent for _, spent in done) > SECONDS[known]:
                    break
                done.append(experiments(task(folder, name, known, seed), seed))
                if cache:
                    cache.write_text(json.dumps(runs))
    return runs
