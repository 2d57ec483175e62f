"""The baseline for reports/campaigns.md: BoTorch's default model, fitted before each pick, with LogEI."""

import json
import time
import warnings

import numpy as np
import pandas as pd
from campaign_tables import LIMIT, SOURCES, STARTS, task

SEEDS = range(30)
LEAST_SEEDS = 5
SECONDS = {5: 50, 0: 25}  # for each table and start, after which no further seed is begun


def experiments(task, seed):
    import torch
    from botorch.acquisition import LogExpectedImprovement
    from botorch.fit import fit_gpytorch_mll
    from botorch.models import SingleTaskGP
    from gpytorch.mlls import ExactMarginalLogLikelihood

    torch.set_num_threads(1)
    torch.manual_seed(seed)
    began = time.process_time()
    x = torch.tensor(pd.get_dummies(task.inputs).to_numpy(float))
    x = (x - x.amin(0)) / (x.amax(0) - x.amin(0))
    y = torch.tensor(task.values * (-1 if task.minimize else 1))[:, None]
    seen = list(range(task.known))
    while len(seen) < LIMIT and not task.top[seen].any():
        if len(seen) < 2:  # too few to standardise, so the next row of the random order is taken
            seen.append(len(seen))
            continue
        model = SingleTaskGP(x[seen], y[seen])
        fit_gpytorch_mll(ExactMarginalLogLikelihood(model.likelihood, model))
        rest = np.setdiff1d(np.arange(len(x)), seen)
        with torch.no_grad():
            scores = LogExpectedImprovement(model, y[seen].max())(x[rest, None])
        seen.append(int(rest[scores.argmax()]))
    return len(seen) + (not task.top[seen].any()), time.process_time() - began


def baseline(folder, cache=None):
    """For each table and start, the count and the CPU time of each seed. `cache` keeps them for next time."""
    runs = json.loads(cache.read_text()) if cache and cache.exists() else {}
    warnings.simplefilter("ignore")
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
