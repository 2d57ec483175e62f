"""A section of reports/campaigns.md: how soon a campaign with the defaults of `init` finds a top row."""

import time

import numpy as np
from campaign_botorch import LEAST_SEEDS, SECONDS, baseline
from campaign_tables import LIMIT, SOURCES, STARTS, expected_by_chance, mean, started, task
from measuring import machine, seconds, table

import certified_gp as cgp

SEEDS = range(30)


def campaign(task, folder):
    """The number of experiments and the CPU time."""
    path = started(task, folder)
    began = time.process_time()
    search, found = cgp.Search(cgp.load_problem(path)), False
    while not found and (pick := search.ask()):
        search.tell(repr(float(task.values[pick.index])))
        found = task.top[pick.index]
    spent = time.process_time() - began
    assert found or search.result().status == "complete"
    return len(search.trace) + (not found), spent


def comparison(tables, known, theirs, folder):
    counts, times = [], []
    for name in SOURCES:
        tasks = [task(tables, name, known, seed) for seed in SEEDS]
        ours = np.array([campaign(each, folder) for each in tasks])
        other = np.array(theirs[f"{name}, {known}"])
        same = ours[: len(other)]
        chance = f"{expected_by_chance(tasks[0]):.1f}"
        paired = [len(other), mean(same[:, 0]), mean(other[:, 0]), mean(same[:, 0] - other[:, 0])]
        counts.append([name, f"{len(tasks[0].top):,}", chance, mean(ours[:, 0]), *paired])
        spent = [runs[:, 1].mean() for runs in (same, other)]
        each = [runs[:, 1].sum() / (np.minimum(runs[:, 0], LIMIT) - known).sum() for runs in (same, other)]
        shares = [f"1/{b / a:.0f}" for a, b in (spent, each)]
        times.append(
            [name, *map(seconds, spent), shares[0], *(f"{1000 * t:.0f} ms" for t in each), shares[1]]
        )
    paired = ["seeds with BoTorch", "ours on those", "BoTorch", "ours less BoTorch"]
    costs = ["our run", "BoTorch's run", "ratio", "our pick", "BoTorch's pick", "ratio"]
    return [
        f"### From {'five random rows' if known else 'no results'}",
        table(["table", "sites", "random choice", f"ours, {len(SEEDS)} seeds", *paired], counts),
        "CPU time, as a mean over the seeds that both ran:",
        table(["table", *costs], times),
    ]


METHOD = f"""\
Each table is a public record of experiments, in which rows with equal inputs were averaged into one *site*.
A run counts the experiments up to and including the first site among the best 1%, so fewer is better. The
starting rows are counted too, and none of them is among the best. A run that finds none in {LIMIT}
experiments counts as {LIMIT + 1}. Each seed shuffles the rows. A figure after ± is a standard error.

- **Ours** is `cgp.Search` on the file that `init --campaign` writes, with no flag but the horizon and, for
  two tables, `--minimize`. Its time covers reading that file, every fit, and the proof of every pick. The
  priors of the fit were set before it was first run on these tables, and were not changed afterwards.
- **Random choice** is the exact mean for picks made at random, without repeats.
- **BoTorch** fits its default `SingleTaskGP` before each pick, on inputs scaled to the unit cube with text
  one-hot, and takes the unobserved site with the highest `LogExpectedImprovement`. From no results it begins
  with two random rows. It ran on at least {LEAST_SEEDS} seeds, and on more until a table had taken
  {SECONDS[5]} s from five rows or {SECONDS[0]} s from none, so its figures are the less certain ones.

Both ran on one thread, and neither time includes imports."""


def section(tables, folder, cache):
    theirs = baseline(tables, cache and cache / "single.json")
    campaign(task(tables, "P3HT", STARTS[0], 0), folder)  # for the imports
    parts = [part for known in STARTS for part in comparison(tables, known, theirs, folder)]
    return [METHOD, *parts, machine("scipy", "botorch", "torch")]
