"""Write reports/libraries.md from the measurements in reports/libraries.json.

Without arguments it measures every row anew, which takes about ten minutes. Each argument is a part of the
names of the rows to measure, such as "Ax" or "pool". With "--none" it only writes the report again.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import json
import sys
import tempfile
import time
import warnings
from collections import Counter
from functools import partial
from pathlib import Path
from unittest.mock import patch

import botorch_setups
import library_runs
import numpy as np
import workloads
from baselines import botorch_model, botorch_scores, sklearn_model
from library_runs import BRANIN, HARTMANN, is_in_bounds
from measuring import HERE, cpu_time, machine, seconds, table, write

import certified_gp as cgp

DATA, POOL = HERE / "libraries.json", "one step in a pool"
SETUPS = dict(
    sorted(
        (botorch_setups.SETUPS | library_runs.SETUPS).items(),
        key=lambda row: row[0].partition(",")[0].lower(),
    )
)
DEFAULTS = ["BoTorch, LogEI", "BoTorch, qLogNEI", *library_runs.DEFAULTS]
PROBLEMS, LONG, SHORT = (BRANIN, HARTMANN), 40, 5
FEWER = {"Ax, four objectives": 2}
ALARMS = ("repeated-pick", "length-scale-at-bound", "better-fit")
LEAST_DECIDED = 0.95
VERSIONS = (
    "botorch",
    "ax-platform",
    "optuna",
    "scikit-optimize",
    "bayesian-optimization",
    "scikit-learn",
    "torch",
)


def recorded(setup, problem, seed, picks, log):
    """What the set-up returns, the CPU time of the run alone, and that of recording it."""
    record, recording = cgp.Recorder.record, []

    def timed(*arguments, **options):
        start = time.process_time()
        record(*arguments, **options)
        recording.append(time.process_time() - start)

    with patch.object(cgp.Recorder, "record", timed):
        spent, returned = cpu_time(partial(setup, problem, seed, picks, log), 1)
    return returned, spent - sum(recording), sum(recording)


def measured(setup, problem, seed, picks):
    with tempfile.TemporaryDirectory() as folder:
        returned, run_time, recording_time = recorded(
            setup, problem, seed, picks, log := Path(folder) / "run.jsonl"
        )
        is_result = isinstance(returned, dict)
        audit_time, report = cpu_time(
            partial(cgp.audit, returned) if is_result else partial(cgp.audit_logs, log), 1
        )
    steps = report.steps
    allowed = returned if callable(returned) else lambda _, x: is_in_bounds(problem, x)
    missed = [(number, step) for number, step in enumerate(steps) if step.verdict == "miss"]
    found = {
        "picks": len(steps),
        "good": sum(step.is_good for step in steps),
        "missed": len(missed),
        "halved": sum(bool((step.least_log_delta or 0) > np.log(2)) for _, step in missed),
        "forbidden": sum(not allowed(number, step.best_x) for number, step in missed),
        "accurate": sum(step.accuracy == "accurate" for step in steps),
        "run": round(run_time, 3),
        "audit": round(recording_time + audit_time, 3),
        "findings": Counter(code for step in steps for code in {finding.code for finding in step.findings}),
    }
    return found | (hedge_counts(steps, returned.winners) if is_result else {})


def hedge_counts(steps, winners):
    names = {"ei": "EI", "ucb": "LCB", "pi": "PI"}
    rules = [step.snapshot.rule for step in steps]
    fitting = [[names[each.score.type] for each in (rule, *rule.alternatives)] for rule in rules]
    pairs = list(zip(fitting, winners, strict=True))
    return {
        "hedge first": sum(ours[0] in true for ours, true in pairs),
        "hedge among": sum(bool(set(ours) & set(true)) for ours, true in pairs),
        "hedge several": sum(len(ours) > 1 for ours in fitting),
    }


def measure(names, data):
    loaded = set()
    for name in names:
        if name == POOL:
            data[name] = pool_times()
        else:
            # A first pick loads the library and the audit, which is no part of the time.
            if (library := name.partition(",")[0]) not in loaded:
                measured(SETUPS[next(each for each in DEFAULTS if each.startswith(library))], BRANIN, 0, 1)
                loaded.add(library)
            picks = LONG if name in DEFAULTS else FEWER.get(name, SHORT)
            data[name] = [
                measured(SETUPS[name], problem, seed, picks) for seed, problem in enumerate(PROBLEMS)
            ]
        print(name, data[name], file=sys.stderr)
        data["machine"] = machine(*VERSIONS)
        rows = (
            f"{json.dumps(key)}: {json.dumps(data[key])}" for key in ("machine", *SETUPS, POOL) if key in data
        )
        DATA.write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")


def total(runs, key):
    return sum(run[key] for run in runs)


def decided(runs):
    return (total(runs, "good") + total(runs, "missed")) / total(runs, "picks")


def ratio(runs):
    return total(runs, "audit") / total(runs, "run")


def target(goal, failing, count):
    if not failing:
        return f"All {count} set-ups meet the target of {goal}."
    listed = "".join(f"\n  - {each}" for each in failing)
    return f"{count - len(failing)} of the {count} set-ups meet the target of {goal}. These do not:{listed}"


def verdicts(rows):
    def row(name, runs):
        good, missed = total(runs, "good"), total(runs, "missed")
        shares = [f"{decided([run]):.0%}" for run in runs]
        times = [seconds(total(runs, "run")), seconds(total(runs, "audit")), f"{ratio(runs):.2f}"]
        return [
            name,
            good,
            missed,
            total(runs, "picks") - good - missed,
            *shares,
            total(runs, "forbidden"),
            *times,
        ]

    every = [run for runs in rows.values() for run in runs]
    short = [run["picks"] for name, runs in rows.items() if name not in DEFAULTS for run in runs]
    open_rows = [
        f"{name}: {decided(runs):.0%}" for name, runs in rows.items() if decided(runs) < LEAST_DECIDED
    ]
    slow_rows = [f"{name}: {ratio(runs):.2f}" for name, runs in rows.items() if ratio(runs) >= 1]
    header = [
        "set-up",
        "good",
        "missed",
        "undecided",
        *(f"decided in {len(p.bounds)} columns" for p in PROBLEMS),
    ]
    header += ["forbidden", "run", "audit", "ratio"]
    return f"""## What is decided, and at what cost

Each set-up is written out in `library_runs.py` or `botorch_setups.py`. It makes one run on
{BRANIN.name} and one on {HARTMANN.name}, without noise. A default set-up makes {LONG} picks in each after its
initial points, and any other {min(short)} to {max(short)}. The latter are small samples of early picks. Each
pick is judged against its whole domain, at the default tolerance. On a box that is about 1% of the score, or
0.01 prior standard deviations for a confidence bound. A joint batch can be proved to miss, but never good.

- Of {total(every, "picks")} picks, {total(every, "good")} are proved good and {total(every, "missed")} are \
proved to miss, so {decided(every):.1%} are decided. The library's predictions are proved accurate in \
{total(every, "accurate")} steps.
- {target(f"{LEAST_DECIDED:.0%} decided", open_rows, len(rows))}
- In {total(every, "forbidden")} of the {total(every, "missed")} misses, the better point is *forbidden*: it \
fails the set-up's own test of what the library could pick.
- The median audit takes {np.median([ratio(runs) for runs in rows.values()]):.2f} times as long as its run. \
{target("a ratio below 1", slow_rows, len(rows))}

Times are CPU seconds on one thread, each measured once. The objective takes no time, so a run is all fitting
and picking. The audit's time includes writing the log.

{table(header, [row(*each) for each in rows.items()])}

A miss says that the library did not pick the best point of its own model. It does not say that the run ended
worse. Which steps miss can vary with the processor. [The manual](../docs/libraries.md#what-is-refused) lists
what is refused. [Another report](library_pools.md) tests the libraries' arithmetic in finite pools."""


def alarms(rows):
    def findings(runs):
        return sum((Counter(run["findings"]) for run in runs), Counter())

    def row(name, runs):
        found = findings(runs)
        others = ", ".join(f"{code} {count}" for code, count in found.most_common() if code not in ALARMS)
        missed = f"{total(runs, 'missed')} ({total(runs, 'missed') / total(runs, 'picks'):.0%})"
        return [
            name,
            total(runs, "picks"),
            missed,
            total(runs, "halved"),
            *(found[code] for code in ALARMS),
            others,
        ]

    every = [run for runs in rows.values() for run in runs]
    counts = ", ".join(f"`{code}` in {findings(every)[code]}" for code in ALARMS)
    alarmed = sum(any(code in run["findings"] for code in ALARMS) for run in every)
    header = [
        "set-up",
        "picks",
        "missed",
        "under half the best EI",
        *(f"`{code}`" for code in ALARMS),
        "other findings",
    ]
    return f"""## The default runs, and false alarms

Three [findings](../docs/auditing.md) say that a search is going wrong although each pick maximises its score.
These runs use default settings on smooth functions, so we count every one of those findings here as a false
alarm, even where its facts are true. Of {total(every, "picks")} steps, the audit reports {counts}. \
They occur in {alarmed} of the {len(every)} runs. Findings are counted by step.

{table(header, [row(*each) for each in rows.items()])}"""


def hedge(runs):
    return f"""## Which rule of `gp_hedge` made a pick

A result of `gp_minimize` does not store this, so the audit [infers it](../docs/libraries.md#scikit-optimize).
These runs noted the truth on the side. The true rule was among those that the audit judged by in
{total(runs, "hedge among")} of {total(runs, "picks")} picks, and was its first choice in \
{total(runs, "hedge first")}. More than one rule fitted {total(runs, "hedge several")} of them."""


def pool_times():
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
        rows.append([name, round(theirs, 4), round(ours, 4)])
    return rows


def pool(times):
    rows = [[name, seconds(theirs), seconds(ours), f"{ours / theirs:.1f}×"] for name, theirs, ours in times]
    return f"""## The time to audit one step in a pool

One healthy step of [Hartmann-6](performance.md) at t = 200 and M = 10⁴, in CPU seconds on one thread, as the
median of 7. The target is at most 10× the library's fit and predict, here with fixed hyperparameters. The
audit's time includes the library's own prediction.

{table(["library", "fit and predict", "audit", "ratio"], rows)}"""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    data = json.loads(DATA.read_text(encoding="utf-8")) if DATA.exists() else {}
    measure([name for name in (*SETUPS, POOL) if any(part in name for part in sys.argv[1:] or [""])], data)
    if lacking := [name for name in (*SETUPS, POOL) if name not in data]:
        sys.exit(f"The report is not written, since these rows are not measured yet: {'; '.join(lacking)}")
    parts = [
        f"# Audits of whole runs\n\nMade by `python reports/libraries.py`. {data['machine']}",
        verdicts({name: data[name] for name in SETUPS}),
        alarms({name: data[name] for name in DEFAULTS}),
        hedge(data["scikit-optimize, `gp_minimize`"]),
        pool(data[POOL]),
    ]
    write("libraries.md", parts)
