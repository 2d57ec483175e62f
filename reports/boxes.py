"""Write reports/boxes.md. It takes about ten minutes, and needs BoTorch.

    python reports/boxes.py CHECKOUT [FOLDER]

CHECKOUT holds an earlier release. Each measurement is kept in FOLDER, so that an interrupted run can go on.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import box_runs
import numpy as np
from measuring import HERE, at_commit, machine, seconds, table, write

SEED = 2000
OBJECTIVES = {2: ["Branin"], 3: ["Hartmann"], 4: ["Ackley"], 6: ["Hartmann", "Ackley"], 10: ["Ackley"]}
WIDE = {10: (3, 4), 20: (2, 8), 50: (2, 8)}
RUNS = {  # for each d, the number of steps of a run, and the observations that a step adds
    "LogEI": {2: (20, 1), 3: (20, 1), 4: (16, 1), 6: (39, 1), 8: (4, 6), 10: (8, 1), 20: (4, 4), 50: (3, 4)},
    "constrained EI": {2: (10, 2), 3: (10, 2), 4: (8, 3), 6: (8, 4)} | WIDE,
    "qLogNEI": {2: (10, 2), 3: (10, 2), 4: (8, 3), 6: (8, 4)} | WIDE,
    "inequality": {2: (2, 10), 3: (2, 10), 4: (2, 16), 6: (2, 24)},
    "mixture": {3: (2, 10), 4: (2, 16), 6: (3, 12), 10: (2, 8)},
    "qLogNEHVI": {2: (6, 3), 3: (4, 5), 4: (2, 8)},
}
AUDITED = 10, SEED, 10  # the dimension, the seed and the number of picks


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

    def steps(self, kind, dimension):
        runs = (
            (kind, name, dimension, SEED, *RUNS[kind][dimension])
            for name in OBJECTIVES.get(dimension, ["Levy"])
        )
        return [step for run in runs for step in self.measured(box_runs.compared, *run)]


def share(flags):
    return f"{sum(flags)} of {len(flags)}"


def aim(kind, dimension, ratio, closed):
    """The aim for a row and whether it is met, if there is one."""
    if dimension >= 10 or (kind, dimension) == ("LogEI", 6):
        return "ratio below 1.5", ratio < 1.5
    if kind == "qLogNEHVI":
        return ("all closed", all(closed)) if dimension == 2 else None
    if dimension == 6:
        return "80% closed", np.mean(closed) >= 0.8
    most = {2: 1, 3: 1, 4: 4}.get(dimension)
    return most and (f"ratio below {most}", ratio < most)


def against_botorch(store):
    speeds, misses, unmet, worst = [], [], [], 0
    for kind, dimension in ((name, d) for name in RUNS for d in RUNS[name]):
        steps = store.steps(kind, dimension)
        found = {key: np.array([step[key] for step in steps]) for key in steps[0] if key != "model"}
        ours, theirs = found["ours"], found["theirs"]
        ratios = [ours.sum() / theirs.sum(), np.median(ours / theirs)]
        around = f"{ours.sum() / found['around'].sum():.2f}" if "around" in found else ""
        words, is_met = aim(kind, dimension, ratios[0], found["closed"]) or ("", True)
        unmet += [f"{kind} at d = {dimension}"] * (not is_met)
        times = map(seconds, np.median([ours, theirs], axis=1))
        cells = [
            *times,
            *(f"{ratio:.2f}" for ratio in ratios),
            around,
            words,
            words and ("yes" if is_met else "**no**"),
        ]
        speeds.append([kind, dimension, share(found["closed"]), *cells])
        misses.append((kind, found["theirs short"], found.get("around short", [])))
        worst = max(worst, -found["theirs short"].min())
    quality = []
    for kind in RUNS:
        arms = (np.concatenate([row[arm] for row in misses if row[0] == kind]) for arm in (1, 2))
        quality.append(
            [kind, *(share(a > -np.log(part)) * bool(len(a)) for a in arms for part in (0.99, 0.5))]
        )
    header = ["rule", "d", "closed", "ours", "BoTorch", "ratio of totals", "median ratio"]
    default, quick = store.measured(box_runs.audits, *AUDITED)
    return [
        """## Against BoTorch's optimiser

On every step, both `optimize_acqf` functions were given the same rule and the same random state.
BoTorch's used 10 restarts from 512 raw samples. Ours had a tolerance of 1% and its default budget. A
step is *closed* if that tolerance was proved. Our time includes reading the model and, on a step that
is not closed, a run of BoTorch's optimiser. The two times are medians, and a ratio is our time over
BoTorch's. *Around the best* is BoTorch with `sample_around_best=True`, which it cannot use with an
equality or with analytic constrained EI.""",
        table([*header, "ratio of totals, around the best", "aim", "met"], speeds),
        f"Of the {sum(bool(row[-1]) for row in speeds)} aims, {len(unmet)} are not met{': ' * bool(unmet)}"
        f"{'; '.join(unmet)}. The rows have few steps and the machine is shared, so the ratios are rough.",
        f"An audit of {AUDITED[2]} picks at d = {AUDITED[0]} took {seconds(default)} by default, and "
        f"{seconds(quick)} with `budget=0`.",
        """## How often BoTorch's optimiser misses

These are the same steps, with all points scored by BoTorch's own rule.
[The report on libraries](libraries.md) counts the misses of the other libraries' optimisers.""",
        table(
            [
                "rule",
                "over 1% short of our point",
                "below half of it",
                "around the best: over 1% short",
                "below half",
            ],
            quality,
        ),
        f"BoTorch's default point never beat ours by more than {worst:.1e} in the logarithm of the score.",
    ]


def in_turn(checkout, models):
    """Each model's time and closure in this checkout and in the other. A first turn is left out."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    ours, theirs = (
        subprocess.Popen(
            [sys.executable, box_runs.__file__], env=os.environ | {"PYTHONPATH": str(tree)}, **pipes
        )
        for tree in (HERE.parent, checkout)
    )

    def ask(timer, model):
        print(json.dumps(model), file=timer.stdin, flush=True)
        return json.loads(timer.stdout.readline())

    with ours, theirs:
        return [ask(ours, model) + ask(theirs, model) for model in [models[0], *models]][1:]


def against_release(store, checkout):
    steps = [
        (d, step["model"]) for d in (2, 3, 4, 6) for step in store.steps("LogEI", d)[:: 4 if d == 6 else 1]
    ]
    found, rows = (
        np.array(store.measured(in_turn, checkout, [model for _, model in steps], key=["release"])),
        [],
    )
    for dimension in (2, 3, 4, 6):
        ours, closed, theirs, closed_before = found[[d == dimension for d, _ in steps]].T
        closures = (share(flags > 0) for flags in (closed, closed_before))
        rows.append(
            [
                dimension,
                *closures,
                seconds(ours.sum()),
                seconds(theirs.sum()),
                round(ours.sum() / theirs.sum(), 2),
            ]
        )
    return [
        f"""## Against an earlier release

The `optimize_acqf` of that release{at_commit(checkout)} and of this one took the LogEI models above in turn,
at the default tolerance of 0.1%. At d = 6 they took every fourth model. The times are totals.""",
        table(["d", "closed", "closed by the release", "time", "the release's time", "ratio"], rows),
        f"Of the {len(rows)} rows, {sum(row[-1] > 1.1 for row in rows)} are more than 10% slower.",
    ]


def main(checkout, folder):
    warnings.simplefilter("ignore")
    store = Store(folder)
    for kind in ("LogEI", "qLogNEI", "qLogNEHVI"):
        box_runs.compared(kind, "Branin", 2, 0, 1, 1)  # so that no time includes an import
    introduction = f"""# The maximum over a box

Made by `python reports/boxes.py`. Times are CPU seconds on one thread, and d is the number of columns.
A run starts from 2d random points, uses BoTorch's default `SingleTaskGP`, and follows BoTorch's picks.
Except for LogEI up to d = 6 and at d = 10, a step adds several observations, between its pick and
earlier points, so that few steps cover a long run. Hyperparameters are fitted again after at most
{box_runs.REFIT} steps. No run here was used to tune the search.

The objectives are the functions of Branin (d = 2), Hartmann (3 and 6), Ackley (4, 6 and 10) and Levy
(the rest). Constrained EI models the distance from the centre as a second outcome. The rows
*inequality* and *mixture* are LogEI with a mean coordinate of at most 0.35, and with coordinates that
sum to 1. The second objective of qLogNEHVI is Levy's function. Other reports have [the cost of a
check](checker.md#boxes), and
[a global solver, other kernels and whole runs](box_peers.md)."""
    sections = [*against_botorch(store), *against_release(store, checkout)]
    write("boxes.md", [introduction, *sections, machine("botorch")])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], sys.argv[2] if sys.argv[2:] else scratch)
