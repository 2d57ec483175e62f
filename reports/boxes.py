"""Write reports/boxes.md. It takes about a quarter of an hour, and needs BoTorch and maingopy.

Give it a folder, and it keeps each measurement there, so that a run that was interrupted can go on.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import sys
import tempfile
import warnings
from pathlib import Path

import box_runs
import numpy as np
from measuring import machine, seconds, table, write
from scipy.stats import wilcoxon

SEEDS = range(1000, 1020)
COMPARED = {("Hartmann", 3): 14, ("Hartmann", 6): 20}  # with the number of steps
TIMED = [  # the objective, its dimension, the seed and the number of steps
    ("Branin", 2, 1000, 40),
    ("Hartmann", 3, 1000, 40),
    ("Hartmann", 3, 1001, 20),
    ("Levy", 4, 1000, 24),
    ("Ackley", 4, 1000, 24),
    ("Hartmann", 6, 1000, 39),
    ("Hartmann", 6, 1001, 39),
    ("Ackley", 6, 1000, 39),
]
PEERS = [(0, 8), (0, 16), (2, 4), (2, 10)]  # a run of TIMED, and its step
CHECKED = [(0, 26), (1, 24), (3, 22), (5, 38)]
KERNELS = {"RBF": None, "Matérn 5/2": 2.5, "Matérn 3/2": 1.5, "Matérn 1/2": 0.5}
DIMENSIONS = (2, 3, 4, 6, 8, 10, 12)
SURFACES = ("Levy", "StyblinskiTang")
LIMIT = 60


class Store:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)

    def measured(self, function, *arguments, key=None):
        path = self.folder / ("-".join(map(str, (function.__name__, *(key or arguments)))) + ".json")
        if not path.exists():
            path.write_text(json.dumps(function(*arguments)))
            print(path.stem, file=sys.stderr)
        return json.loads(path.read_text())

    def timed_run(self, number):
        return self.measured(box_runs.run, *TIMED[number], "botorch", True)

    def model(self, number, step):
        name, dimension, *_ = TIMED[number]
        data = self.timed_run(number)["steps"][step]["model"]
        return f"{name}, d = {dimension}, t = {len(data['y'])}", data


def share(flags):
    return f"{sum(flags)} of {len(flags)}"


def against_botorch(store):
    speeds, misses, judged = [], [], []
    for name, dimension in [*dict.fromkeys(run[:2] for run in TIMED), ("both", 6)]:
        numbers = [n for n, run in enumerate(TIMED) if run[1] == dimension and name in (run[0], "both")]
        steps = [step for number in numbers for step in store.timed_run(number)["steps"]]
        ours, theirs, short = (
            np.array([step[key] for step in steps]) for key in ("ours", "theirs", "shortfall")
        )
        ratios = np.median(ours / theirs), ours.sum() / theirs.sum(), (ours / theirs).max()
        times = map(seconds, np.median([ours, theirs], axis=1))
        closed = share([step["closed"] for step in steps])
        speeds.append([dimension, name, closed, *times, *(f"{ratio:.2f}×" for ratio in ratios)])
        misses.append([dimension, name, *(share(short > -np.log(part)) for part in (0.99, 0.5))])
    for number, (name, dimension, _, count) in enumerate(TIMED[:2]):
        steps = store.timed_run(number)["steps"]
        own, judging = sum(s["fit"] + s["theirs"] for s in steps), sum(s["judging"] for s in steps)
        decided = share([step["verdict"] != "undecided" for step in steps])
        judged.append([f"{name}, d = {dimension}", count, decided, seconds(judging), seconds(own)])
    header = [
        "d",
        "objective",
        "closed",
        "ours",
        "BoTorch",
        "median ratio",
        "ratio of totals",
        "worst ratio",
    ]
    return [
        """## Against BoTorch's optimiser

On every step, both `optimize_acqf` functions were given the same acquisition. BoTorch's used 10 restarts
from 512 raw samples. Our time includes reading the model. A step is *closed* if the maximum was proved to
the tolerance within the default budget. At d = 6 the models have 12 to 50 observations. Times are
medians. The targets are a ratio below 1 for d ≤ 3, below 3 at d = 4, and below 15 at d = 6 with 90%
closed.""",
        table(header, speeds),
        """## How often BoTorch's optimiser misses

These are the same steps, with both points scored by BoTorch's own acquisition.
[The report on libraries](libraries.md) counts the misses of the other libraries' optimisers.""",
        table(["d", "objective", "over 1% short of our point's EI", "below half of it"], misses),
        "Judging each of BoTorch's picks to 1%, once the model has been read, costs this much.",
        table(["run", "steps", "decided", "judging", "the run's own fits and picks"], judged),
    ]


def against_maingo(store):
    rows = []
    for key in PEERS:
        name, data = store.model(*key)
        found = store.measured(box_runs.maingo, data, LIMIT, key=key)
        more = "" if found["closed"] else "over "
        ratio = f"{more}{found['theirs'] / found['ours']:,.0f}×"
        rows.append([name, seconds(found["ours"]), more + seconds(found["theirs"]), ratio])
    text = f"""## Against MAiNGO

MAiNGO is a global solver that works in floats and gives no bounds on its rounding. It was given the same
models with its own `covar_sqrexp` and `af_ei`, a relative tolerance of 0.1%, an absolute one of 10⁻⁹, and
{LIMIT} s. Its values agree with our enclosures. The target is 100 times faster wherever it finishes."""
    return [text, table(["model", "`maximize`", "MAiNGO", "ratio"], rows)]


def checking(store):
    rows = []
    for key in CHECKED:
        name, data = store.model(*key)
        found = store.measured(box_runs.check, data, key=key)
        times = map(seconds, (found["proving"], found["checking"]))
        rows.append([name, f"{found['cells']:,}", f"{found['bytes'] / 1000:,.0f} kB", *times])
    return [
        "## What a check costs",
        table(["model", "cells", "certificate", "proving and writing", "checking"], rows),
    ]


def reach(store):
    rows = []
    for label, nu in KERNELS.items():
        cells = []
        for dimension in DIMENSIONS:
            found = [store.measured(box_runs.reach, name, dimension, nu) for name in SURFACES]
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


def final_results(store):
    rows, reused = [], {run[:3]: number for number, run in enumerate(TIMED)}
    for (name, dimension), steps in COMPARED.items():

        def regret(seed, follows, objective=(name, dimension), steps=steps):
            if follows == "botorch" and (*objective, seed) in reused:
                return store.timed_run(reused[*objective, seed])["regrets"][steps - 1]
            return store.measured(box_runs.run, *objective, seed, steps, follows, False)["regrets"][-1]

        theirs, ours = (np.array([regret(seed, arm) for seed in SEEDS]) for arm in ("botorch", "proved"))
        sizes = [f"{summary(arm):.3g}" for summary in (np.median, np.mean) for arm in (theirs, ours)]
        chance = wilcoxon(ours, theirs).pvalue
        better = "the proved maximiser" if np.median(ours - theirs) < 0 else "BoTorch's pick"
        verdict = f"{better} is better" if chance < 0.05 else "no clear difference"
        label = f"{name}, d = {dimension}, {steps} steps"
        rows.append([label, *sizes, share(ours < theirs), f"{chance:.2g}", verdict])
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


def main(folder):
    warnings.simplefilter("ignore")
    store = Store(folder)
    box_runs.run("Branin", 2, 0, 1, "botorch", True)  # so that no time includes an import
    introduction = f"""# The maximum over a box

Made by `python reports/boxes.py`. Times are CPU seconds on one thread, and the tolerance is 0.1%. A run
starts from 2d random points, and uses BoTorch's default `SingleTaskGP` with `LogExpectedImprovement`. Its
hyperparameters are fitted again at every {box_runs.REFIT}th step. No run or seed was used to tune the
search. The number of columns is d, and the number of observations is t."""
    sections = [
        part for section in (against_botorch, against_maingo, checking, reach) for part in section(store)
    ]
    write("boxes.md", [introduction, *sections, *final_results(store), machine("botorch", "maingopy")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1] if sys.argv[1:] else scratch)
