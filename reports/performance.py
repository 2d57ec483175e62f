"""Write reports/performance.md and its figure. The whole report takes about 25 minutes."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import argparse
import json
import multiprocessing
import re
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from baselines import botorch_loop, incremental_loop, sklearn_loop
from matplotlib.figure import Figure
from measuring import HERE, cpu_time, machine, save, seconds, table, timed, write
from performance_calls import calls
from performance_checkouts import SIZES, against
from performance_commands import commands

import certified_gp as cgp


def search(load, **options):
    result = cgp.run(load(), **options)
    if result.status != "complete":
        raise AssertionError(result.message)
    return result


def small_search():
    search(workloads.hartmann(1000, 20).problem)


class Comparison:
    """The rows of the two main tables."""

    def __init__(self):
        self.targets, self.rungs = [], []

    def add(self, name, workload, rivals, load=None):
        """Each rival is its name, its loop, and the most that our time may be of its time."""
        ours, result = timed(partial(search, load or workload.problem))
        for rival, loop, bound in rivals:
            theirs, picks = timed(partial(loop, workload), partial(loop, replace(workload, horizon=12)))
            same = sum(a == b for a, b in zip(picks, result.indices, strict=True)) - workload.initial
            self.ratio(name, ours, rival, theirs, bound, f"{same} of {len(result.steps)}")
        counts = Counter(step.rung for step in result.steps)
        decided = ", ".join(f"{rung}: {count}" for rung, count in counts.most_common())
        self.rungs.append([name, len(set(result.indices)), decided, result.state_rung])

    def ratio(self, name, ours, rival, theirs, bound, same=""):
        def worded(ratio):
            return f"{1 / ratio:.3g}× faster" if ratio < 1 else f"{ratio:.3g}× its time"

        target = "none" if bound is None else worded(bound)
        met = "" if bound is None else "yes" if ours / theirs <= bound else "**no**"
        row = [name, seconds(ours), f"{rival}: {seconds(theirs)}", worded(ours / theirs), target, met, same]
        self.targets.append(row)
        print(*row, sep="; ", file=sys.stderr)


def comparisons():
    found = Comparison()
    scikit, botorch, floor = (
        ("scikit-learn", sklearn_loop),
        ("BoTorch", botorch_loop),
        ("incremental NumPy", incremental_loop),
    )
    small, large = (workloads.hartmann(count, no_repeats=True) for count in (10_000, 100_000))
    found.add("Hartmann-6, M = 10⁴, no repeats", small, [(*scikit, None), (*botorch, None)])
    found.add("Hartmann-6, M = 10⁵, no repeats", large, [(*floor, None)])
    small, large = (replace(workload, uses_ei=True) for workload in (small, large))
    found.add("Hartmann-6, M = 10⁴, no repeats, EI", small, [("BoTorch's LogEI", botorch_loop, 1 / 20)])
    found.add("Hartmann-6, M = 10⁵, no repeats, EI", large, [(*floor, 2)])
    found.add("Hartmann-6, M = 10⁴", workloads.hartmann(10_000), [(*scikit, 1 / 10), (*botorch, 1 / 10)])
    found.add("Hartmann-6, M = 10⁵", workloads.hartmann(100_000), [(*floor, 3)])
    found.add("Branin", workloads.branin(), [(*scikit, 1)])
    found.add("far grid", workloads.far_grid(), [(*scikit, 10)])
    found.add("far grid, every y = −1", workloads.far_grid(level=True), [(*scikit, 10)])
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "barrel.json"
        path.write_text(json.dumps(workloads.barrel_document()))
        found.add("crossed barrel", workloads.barrel(), [(*scikit, 1 / 3)], partial(cgp.load_problem, path))
    matrix = workloads.definite_matrix()
    ours, verdict = timed(lambda: cgp.certify_psd(matrix).verdict)
    if verdict != "positive-definite":
        raise AssertionError(verdict)
    theirs, _ = timed(partial(np.linalg.cholesky, matrix))
    found.ratio("`certify_psd`, 2,000 × 2,000", ours, "`numpy.linalg.cholesky`", theirs, 3)
    return comparison_text(found.targets, found.rungs)


def comparison_text(targets, rungs):
    """The first three rows of `targets` are the ordinary case."""
    header = ["workload", "certified", "uncertified", "ratio", "target", "met", "same picks"]
    met = Counter(row[5] for row in targets if row[5])
    sites = {row[0]: row[1] for row in rungs}["Hartmann-6, M = 10⁴"]
    return f"""## Against floating point

The ordinary case is a search that never repeats a candidate. With 10⁴ candidates and 200 observations, it
takes {targets[0][1]}. Against scikit-learn's uncertified loop that is {targets[0][3]}, and against BoTorch's
it is {targets[1][3]}. Against the floor, with 10⁵ candidates, it is {targets[2][3]}. Each ratio compares two
median times. Of the {met.total()} targets below, {met["yes"]} are met.

{table(header, targets)}

"Same picks" counts the steps at which the uncertified loop has the proved pick. After one difference the two
runs have different data. Repeated sites share their kernel values, which flatters rows that allow repeats:
Hartmann-6 with M = 10⁴ then visits only {sites} candidates.

### Which rung decided

"prior" is a step without data, where all scores are equal. "float64" includes pairs of doubles.

{table(["workload", "distinct sites", "steps by rung", "final state"], rungs)}"""


def at_size(count, no_repeats):
    """Seconds, and the peak resident memory of this whole process in GB."""
    workload = workloads.hartmann(count, 100, no_repeats)
    ours, _ = timed(lambda: search(workload.problem).status, small_search)
    # ru_maxrss would include the peak of the parent process.
    peak = re.search(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[1]
    return ours, int(peak) * 1024 / 1e9


def scaling():
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        usual, distinct = ([pool.apply(at_size, (count, flag)) for count in SIZES] for flag in (False, True))
    floor, scikit = (
        [timed(partial(loop, workloads.hartmann(count, 100)), small_search)[0] for count in sizes]
        for loop, sizes in ((incremental_loop, SIZES), (sklearn_loop, SIZES[:2]))
    )
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.loglog(SIZES[:2], scikit, "^-", label="scikit-learn")
    axes.loglog(SIZES, [time for time, _ in distinct], "d-", label="certified, no repeats")
    axes.loglog(SIZES, [time for time, _ in usual], "o-", label="certified")
    axes.loglog(SIZES, floor, "s--", label="incremental NumPy")
    axes.set(xlabel="candidates M", ylabel="seconds")
    axes.legend()
    save(figure, "performance.svg")
    rows = [
        [
            f"{count:,}",
            seconds(time),
            f"{time / count * 1e6:.1f} µs",
            f"{peak:.2f} GB",
            f"{seconds(other[0])}, {other[1]:.2f} GB",
            seconds(least),
        ]
        for count, (time, peak), other, least in zip(SIZES, usual, distinct, floor, strict=True)
    ]
    (time, peak), growth = distinct[-1], distinct[-1][0] / distinct[2][0]
    header = ["M", "certified", "for each candidate", "peak memory", "with no repeats", "incremental NumPy"]
    return f"""## Scaling

Hartmann-6 with N = 100. The target is time linear in M, and under 1.5 GB at M = 10⁶. Memory is the peak of a
fresh process, with the interpreter and the workload's own arrays. Without repeats, 10⁶ candidates take
{seconds(time)} and {peak:.2f} GB, which is {growth:.1f} times as long as 10⁵ take.

![Seconds against the number of candidates](performance.svg)

{table(header, rows)}"""


def plain_balls():
    workload = workloads.hartmann(1000, 200, no_repeats=True)
    ours, fast = timed(partial(search, workload.problem))
    theirs, slow = cpu_time(partial(search, workload.problem, backend="ball"), 1)
    if fast.indices != slow.indices:
        raise AssertionError("the rung changed a pick")
    return f"""## Without the float64 rung

Hartmann-6 with M = 1,000, N = 200 and no repeats takes {seconds(theirs)} in Arb alone (`backend="ball"`), and
{seconds(ours)} by default: {theirs / ours:,.0f}× faster, with the same picks."""


METHOD = """# What a proof costs

Made by `python reports/performance.py`, whose `--only` option makes one section again. Ratios are
measured within one section's run. Times are CPU seconds on one thread. A search is
timed from building or loading the problem to the final state, after a run that is not timed has loaded the
modules. Each time is the median of as many runs as start within three seconds, up to seven, so anything
slower was run once.
Writing and checking a certificate are in [checker.md](checker.md).

Every search uses the exact selector and fixed hyperparameters. The score is UCB with b = 2, unless a row says
EI. M is the number of candidates, s the number of initial observations, and N the number of observations at
the end.

| workload | candidates | kernel | σ² | s | N |
|---|---|---|---|---|---|
| Hartmann-6 | Sobol points | Matérn 5/2, ℓ = 0.5 | 10⁻⁴ | 10 | 200 |
| Branin, standardised | 10⁴ Sobol points | RBF, ℓ = 0.25 | 10⁻¹⁰ | 10 | 100 |
| far grid, every y below the prior mean | 101 × 101 decimals | RBF, ℓ = 0.02 | 0.01 | 0 | 50 |
| crossed barrel (Gongora et al., Sci. Adv. 6, 2020) | 1,800 rows | Matérn 5/2 | 9 | 0 | 200 |

scikit-learn and BoTorch refit and predict at each step, as their users do. The incremental NumPy loop adds
one row of L⁻¹K a step and proves nothing, so it is the floor. All three are in `baselines.py`."""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="a release to compare with")
    sections = {
        "searches": ("Against floating point", comparisons),
        "calls": ("Single calls", calls),
        "commands": ("Whole commands on large inputs", lambda: commands(other)),
        "scaling": ("Scaling", scaling),
        "balls": ("Without the float64 rung", plain_balls),
        "release": ("Against another checkout", lambda: against(other)),
    }
    parser.add_argument("--only", nargs="+", choices=sections, help="keep the other sections as they are")
    given = parser.parse_args()
    other = given.against and given.against.resolve()
    wanted = given.only or [name for name in sections if other or name != "release"]
    if "release" in wanted and not other:
        parser.error("the section release needs --against")
    for name in wanted:
        title, make = sections[name]
        text, old = make(), (HERE / "performance.md").read_text(encoding="utf-8")
        kept = {part.split("\n")[0]: f"## {part.strip()}" for part in old.split("\n## ")[1:]} | {title: text}
        parts = [kept[title] for title, _ in sections.values() if title in kept]
        write("performance.md", [METHOD, machine("scikit-learn", "botorch", "torch"), *parts])


if __name__ == "__main__":
    main()
