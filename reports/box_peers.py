"""Write reports/box_peers.md. It takes about ten minutes, and needs BoTorch and maingopy."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import warnings
from importlib.metadata import version

import box_runs
import numpy as np
from measuring import machine, seconds, table, write
from scipy.stats import wilcoxon

SEEDS = range(1000, 1020)
COMPARED = {("Hartmann", 3): 14, ("Hartmann", 6): 20}  # with the number of steps
PEERS = [("Branin", 2, 1000, 8), ("Branin", 2, 1000, 16), ("Hartmann", 3, 1001, 4), ("Hartmann", 3, 1001, 10)]
KERNELS = {"RBF": None, "Matérn 5/2": 2.5, "Matérn 3/2": 1.5, "Matérn 1/2": 0.5}
DIMENSIONS = (2, 3, 4, 6, 8, 10, 12)
SURFACES = ("Levy", "StyblinskiTang")
LIMIT = 60


def against_maingo():
    rows = []
    for objective, dimension, seed, step in PEERS:
        data = box_runs.as_data(box_runs.last_step(objective, dimension, seed, step + 1, "botorch")[0].model)
        name, found = f"{objective}, d = {dimension}, t = {len(data['y'])}", box_runs.maingo(data, LIMIT)
        more = "" if found["closed"] else "over "
        ratio = f"{more}{found['theirs'] / found['ours']:,.0f}×"
        rows.append([name, seconds(found["ours"]), more + seconds(found["theirs"]), ratio])
    text = f"""## Against MAiNGO

MAiNGO is a global solver that works in floats and gives no bounds on its rounding. It was given the same
models with its own `covar_sqrexp` and `af_ei`, a relative tolerance of 0.1%, an absolute one of 10⁻⁹, and
{LIMIT} s. Its values agree with our enclosures. The target is 100 times faster wherever it finishes."""
    return [text, table(["model", "`maximize`", "MAiNGO", "ratio"], rows)]


def reach():
    rows = []
    for label, nu in KERNELS.items():
        cells = []
        for dimension in DIMENSIONS:
            found = [box_runs.reach(name, dimension, nu) for name in SURFACES]
            closed = [item["seconds"] for item in found if item["closed"]]
            cells.append(f"{len(closed)}, in {max(closed):.2g} s" if closed else "0")
            if not closed:
                break
        rows.append([label, *cells, *[""] * (len(DIMENSIONS) - len(cells))])
    text = f"""## How far in d the proof reaches

Each kernel was fitted to the Levy and the Styblinski–Tang function at 8d random points, or 30 if that is
fewer. A cell of the table says how many of those two models closed within a budget of
{box_runs.BUDGET:,}, and how long the slower one took. A row stops at the first d at which neither did."""
    return [text, table(["kernel", *(f"d = {dimension}" for dimension in DIMENSIONS)], rows)]


def final_results():
    rows = []
    for (name, dimension), steps in COMPARED.items():
        theirs, ours = (
            np.array([box_runs.regret(name, dimension, seed, steps, arm) for seed in SEEDS])
            for arm in ("botorch", "proved")
        )
        sizes = [f"{summary(arm):.3g}" for summary in (np.median, np.mean) for arm in (theirs, ours)]
        chance = wilcoxon(ours, theirs).pvalue
        better = "the proved maximiser" if np.median(ours - theirs) < 0 else "BoTorch's pick"
        verdict = f"{better} is better" if chance < 0.05 else "no clear difference"
        label = f"{name}, d = {dimension}, {steps} steps"
        rows.append([label, *sizes, f"{sum(ours < theirs)} of {len(SEEDS)}", f"{chance:.2g}", verdict])
    text = f"""## Does the true maximiser give a better result?

Each of {len(SEEDS)} seeds was run twice from the same initial points, once with BoTorch's picks and once
with ours. The *regret* is how far the best value found is below the objective's true maximum, so less is
better. The p-value is that of a two-sided Wilcoxon signed-rank test on the pairs. These runs are short,
and say nothing about longer ones."""
    header = [
        "run",
        "median regret, BoTorch",
        "ours",
        "mean regret, BoTorch",
        "ours",
        "ours is better",
        "p",
        "finding",
    ]
    return [text, table(header, rows)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    introduction = f"""# A proved maximum against a global solver, for other kernels, and in whole runs

Made by `python reports/box_peers.py`, with version {version("certified-gp")}. Times are CPU seconds on one
thread, and the tolerance is 0.1%. A run starts from 2d random points, and uses BoTorch's default
`SingleTaskGP` with `LogExpectedImprovement`. The number of columns is d, and that of observations is t.
[The report on boxes](boxes.md) has the times against BoTorch's optimiser."""
    write(
        "box_peers.md",
        [introduction, *against_maingo(), *reach(), *final_results(), machine("botorch", "maingopy")],
    )
