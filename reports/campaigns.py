"""Writes reports/campaigns.md: how soon a campaign with the defaults of `init` finds one of the best rows."""

import argparse
import contextlib
import io
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
from campaign_botorch import LEAST_SEEDS, SECONDS, baseline
from campaign_tables import LIMIT, SOURCES, STARTS, expected_by_chance, task
from measuring import TABLES, machine, seconds, table, write
from threadpoolctl import threadpool_limits

import certified_gp as cgp
from certified_gp.cli.init import init

SEEDS = range(30)
BATCH = 4


def started(task, folder):
    """The problem that `init --campaign` writes for the task's table, with only its first rows measured."""
    path, output = folder / "table.csv", folder / "table.toml"
    measured = np.where(np.arange(len(task.values)) < task.known, task.values, np.nan)
    task.inputs.assign(y=measured).to_csv(path, index=False)
    with contextlib.redirect_stdout(io.StringIO()):
        init(path, "y", task.minimize, campaign=True, horizon=LIMIT, output=output, force=True)
    return output


def campaign(task, folder, batch=1):
    """The number of experiments, the CPU time, and the search."""
    path = started(task, folder)
    began = time.process_time()
    search, found = cgp.Search(cgp.load_problem(path)), False
    while not found and (picks := search.ask(batch)):
        for pick in picks:
            search.tell(repr(float(task.values[pick.index])), index=pick.index)
            found |= task.top[pick.index]
    spent = time.process_time() - began
    assert found or search.result().status == "complete"
    return len(search.trace) + (not found), spent, search


def mean(values):
    return f"{np.mean(values):.1f} ± {np.std(values, ddof=1) / np.sqrt(len(values)):.1f}"


def comparison(tables, known, theirs, folder):
    counts, times = [], []
    for name in SOURCES:
        tasks = [task(tables, name, known, seed) for seed in SEEDS]
        ours = np.array([campaign(each, folder)[:2] for each in tasks])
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
        f"## From {'five random rows' if known else 'no results'}",
        table(["table", "sites", "random choice", f"ours, {len(SEEDS)} seeds", *paired], counts),
        "CPU time, as a mean over the seeds that both ran:",
        table(["table", *costs], times),
    ]


def batches(tables, folder):
    rows = []
    for name in SOURCES:
        runs = [campaign(task(tables, name, STARTS[0], seed), folder, BATCH) for seed in SEEDS]
        longest = max(runs, key=lambda run: run[0])[2].so_far()
        certificate, began = longest.certificate(), time.process_time()
        verdict = cgp.check(certificate).verdict
        checked = f"{verdict}: {len(longest.steps)} picks in {seconds(time.process_time() - began)}"
        rows.append([name, mean([run[0] for run in runs]), checked])
    return [
        f"## In batches of {BATCH}",
        f"These runs start from five random rows, and ask for {BATCH} picks at a time. The whole of the last "
        "batch is counted. The certificate of each table's longest run was given to the checker.",
        table(["table", f"experiments, {len(SEEDS)} seeds", "the checker"], rows),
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, default=TABLES, help="the folder with the public tables")
    parser.add_argument("--cache", type=Path, help="a file that keeps BoTorch's runs for next time")
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)  # the remarks on surprising values
    parts = ["# Campaigns on public tables", "Made by `python reports/campaigns.py`.", METHOD]
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        theirs = baseline(arguments.tables, arguments.cache)
        campaign(task(arguments.tables, "P3HT", STARTS[0], 0), Path(folder))  # for the imports
        for known in STARTS:
            parts += comparison(arguments.tables, known, theirs, Path(folder))
        parts += batches(arguments.tables, Path(folder))
    write("campaigns.md", [*parts, machine("scipy", "botorch", "torch")])


if __name__ == "__main__":
    main()
