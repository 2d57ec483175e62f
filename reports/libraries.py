"""Write reports/libraries.md. It takes about fifteen minutes.

With a folder as its argument, it keeps the libraries' runs there, and makes only those that are missing.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import joblib
import numpy as np
import workloads
from baselines import botorch_model, botorch_scores, sklearn_model
from library_runs import BRANIN, HARTMANN, SETUPS
from measuring import cpu_time, machine, seconds, table, write

import certified_gp as cgp

LONG, SHORT = 40, 15
RUNS = [(BRANIN, LONG), (HARTMANN, LONG), (BRANIN, SHORT), (HARTMANN, SHORT), (HARTMANN, SHORT)]


def recorded(setup, seed, folder):
    """What is audited, the CPU time of the run alone, and that of recording it."""
    stem = folder / f"{setup.__name__}-{seed}"
    if stem.with_suffix(".joblib").exists():
        return joblib.load(stem.with_suffix(".joblib"))
    record, recording = cgp.Recorder.record, []

    def timed(*arguments, **options):
        start = time.process_time()
        record(*arguments, **options)
        recording.append(time.process_time() - start)

    (problem, picks), log = RUNS[seed], stem.with_suffix(".jsonl")
    # A first pick loads the library, which is no part of the time.
    setup(problem, seed, 1, log)
    log.unlink(missing_ok=True)
    with patch.object(cgp.Recorder, "record", timed):
        start = time.process_time()
        source = setup(problem, seed, picks, log)
        found = source, time.process_time() - start - sum(recording), sum(recording)
    joblib.dump(found, stem.with_suffix(".joblib"))
    return found


class Audited(NamedTuple):
    source: object
    steps: tuple
    run_time: float
    audit_time: float


def audited(setup, seed, folder):
    source, run_time, recording_time = recorded(setup, seed, folder)
    audit_time, report = cpu_time(
        partial(cgp.audit_logs if isinstance(source, Path) else cgp.audit, source), 1
    )
    if len(report.steps) != RUNS[seed][1]:
        raise AssertionError(f"{setup.__name__} with seed {seed} has {len(report.steps)} steps")
    print(setup.__name__, seed, report.counts, run_time, recording_time, audit_time, file=sys.stderr)
    return Audited(source, report.steps, run_time, recording_time + audit_time)


def listed(names):
    return ", ".join(f"{name} {count}" for name, count in Counter(names).most_common())


def verdicts(runs):
    def row(name):
        steps = [step for run in runs[name] for step in run.steps]
        counts = Counter(step.verdict.value for step in steps)
        halved = sum(step.verdict == "miss" and (step.least_log_delta or 0) > np.log(2) for step in steps)
        return [
            name,
            counts["within-tolerance"],
            counts["undecided"],
            f"{counts['miss']} ({counts['miss'] / len(steps):.0%})",
            halved if any(step.question.on_log_scale for step in steps) else "",
            listed(step.blame for step in steps if step.verdict == "miss"),
            ", ".join(str(sum(step.verdict == "miss" for step in run.steps)) for run in runs[name]),
        ]

    def findings(name):
        steps = [step for run in runs[name] for step in run.steps]
        digits = [
            min(getattr(step, kind) for step in steps) if getattr(steps[0], kind) is not None else ""
            for kind in ("mean_digits", "variance_digits", "log_likelihood_digits")
        ]
        accurate = sum(step.accuracy == "accurate" for step in steps)
        return [name, accurate, *digits, listed(finding.code for step in steps for finding in step.findings)]

    plan = ", ".join(f"{picks} on {problem.name}" for problem, picks in RUNS)
    header = [
        "set-up",
        "proved good",
        "undecided",
        "missed",
        "under half the best score",
        "whose miss",
        "misses by seed",
    ]
    more = ["set-up", "accurate steps", "mean digits", "variance digits", "likelihood digits", "findings"]
    return f"""## How often each library misses

Each set-up is the library's default, as `library_runs.py` writes it. BoTorch has no default optimiser
settings, and gets 10 restarts from 512 raw samples. The objectives have no noise. Seeds 0 to 4 make these
numbers of picks after their initial points: {plan}. That is {sum(picks for _, picks in RUNS)} picks for each
set-up.

Every pick is judged against the whole box, at the default tolerance. That is about 1% of the score for EI and
PI, and 0.01 prior standard deviations for a confidence bound. A miss is proved by a better point. No bound
over a box is known for qLogNEI, which is also Ax's rule, so a pick that is no miss stays undecided there.

{table(header, map(row, runs))}

The digits below are proved lower bounds, and are the fewest over all steps. Findings are counted by step.

{table(more, map(findings, runs))}

A miss says that the library did not pick the best point of its own model. It does not say that the run ended
worse. Which steps miss can vary with the processor. [Another report](library_pools.md) tests the libraries'
arithmetic in finite pools."""


def hedge(runs):
    names, pairs = {"ei": "EI", "ucb": "LCB", "pi": "PI"}, []
    for run in runs:
        for step, winners in zip(run.steps, run.source.winners, strict=True):
            rule = step.snapshot.rule
            pairs.append(([names[each.kind] for each in (rule, *rule.alternatives)], winners))
    first = sum(fitting[0] in winners for fitting, winners in pairs)
    among = sum(bool(set(fitting) & set(winners)) for fitting, winners in pairs)
    several = sum(len(fitting) > 1 for fitting, _ in pairs)
    return f"""## Which rule of `gp_hedge` made a pick

A result of `gp_minimize` does not store this, so the audit [infers it](../docs/libraries.md#scikit-optimize).
These runs noted the truth on the side. The true rule was among those that the audit judged by in {among} of
{len(pairs)} picks, and was its first choice in {first}. More than one rule fitted {several} picks."""


def times(runs):
    rows = [
        [
            name,
            problem.name,
            seconds(run.run_time),
            seconds(run.audit_time),
            f"{run.audit_time / run.run_time:.2f}",
        ]
        for name in runs
        for (problem, picks), run in zip(RUNS, runs[name], strict=True)
        if picks == LONG
    ]
    return f"""## The time to audit a run

These are the runs of {LONG} picks, in CPU seconds on one thread, each measured once. The objective takes no
time, so a run is all fitting and picking. The audit's time includes writing the log. The target is a ratio
below 1.

{table(["set-up", "problem", "run", "audit", "ratio"], rows)}"""


def cost():
    workload, trace = workloads.hartmann(), list(range(200))
    x, y = workload.points[trace], workload.values[trace]

    def scikit_learn():
        model = sklearn_model(workload).fit(x, y)
        model.predict(workload.points, return_std=True)
        return model

    def botorch():
        model = botorch_model(workload, trace)
        botorch_scores(model, workload)
        return model

    rows = []
    for name, fit_and_predict in (("scikit-learn", scikit_learn), ("BoTorch", botorch)):
        theirs, model = cpu_time(fit_and_predict, 7)
        ours, report = cpu_time(partial(cgp.audit, model, workload.points, kappa=2), 7)
        if not report.healthy:
            raise AssertionError(str(report))
        rows.append([name, seconds(theirs), seconds(ours), f"{ours / theirs:.1f}×"])
    return f"""## The time to audit one step in a pool

One healthy step of [Hartmann-6](performance.md) at t = 200 and M = 10⁴, in CPU seconds on one thread, as the
median of 7. The target is at most 10× the library's fit and predict, here with fixed hyperparameters. The
audit's time includes the library's own prediction.

{table(["library", "fit and predict", "audit", "ratio"], rows)}"""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(sys.argv[1] if sys.argv[1:] else temporary)
        runs = {
            name: [audited(setup, seed, folder) for seed in range(len(RUNS))]
            for name, setup in SETUPS.items()
        }
    parts = [verdicts(runs), hedge(runs["scikit-optimize, `gp_minimize`"]), times(runs), cost()]
    versions = (
        "botorch",
        "ax-platform",
        "optuna",
        "scikit-optimize",
        "bayesian-optimization",
        "scikit-learn",
        "torch",
    )
    title = "# Audits of the libraries' default runs\n\nMade by `python reports/libraries.py`."
    write("libraries.md", [f"{title} {machine(*versions)}", *parts])
