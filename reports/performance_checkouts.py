"""The searches and calls of the performance report, timed in two checkouts in turn.

Run as a program, it is one checkout's timer: it reads the name of a row, runs it, and prints the CPU seconds
and the result. It uses only what every release has.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import workloads
from measuring import HERE, at_commit, cpu_time, seconds, table
from performance_calls import RESULT_CALLS, large_search, single_calls

import certified_gp as cgp

ALLOWED = 1.1
SIZES = (1_000, 10_000, 100_000, 300_000, 1_000_000)


def _search(make, **options):
    workload = make()
    return lambda: cgp.run(workload.problem(), **options).indices


def _barrel():
    def run():
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "barrel.json").write_text(json.dumps(workloads.barrel_document()))
            return cgp.run(cgp.load_problem(path)).indices

    return run


def _matrix():
    matrix = workloads.definite_matrix()
    return lambda: cgp.certify_psd(matrix).verdict


def _hartmann(*arguments, **options):
    return partial(_search, partial(workloads.hartmann, *arguments), **options)


def _unread(call):
    """For a call whose answer is an enclosure, which the two checkouts may round differently."""
    return lambda: call() is None


def _on_result(call):
    return _unread(partial(call, large_search()()))


ROWS = {
    "Hartmann-6, M = 10⁴, no repeats": _hartmann(10_000, 200, True),
    "Hartmann-6, M = 10⁵, no repeats": _hartmann(100_000, 200, True),
    "Hartmann-6, M = 10⁴, no repeats, EI": partial(
        _search, lambda: replace(workloads.hartmann(10_000, 200, True), uses_ei=True)
    ),
    "Hartmann-6, M = 10⁵, no repeats, EI": partial(
        _search, lambda: replace(workloads.hartmann(100_000, 200, True), uses_ei=True)
    ),
    "Hartmann-6, M = 10⁴": _hartmann(10_000),
    "Hartmann-6, M = 10⁵": _hartmann(100_000),
    "Branin": partial(_search, workloads.branin),
    "far grid": partial(_search, workloads.far_grid),
    "far grid, every y = −1": partial(_search, partial(workloads.far_grid, level=True)),
    "crossed barrel": _barrel,
    "`certify_psd`, 2,000 × 2,000": _matrix,
    **{
        f"Hartmann-6, M = {count:,}, N = 100{', no repeats' * no_repeats}": _hartmann(count, 100, no_repeats)
        for count in SIZES
        for no_repeats in (False, True)
    },
    "Hartmann-6, M = 1,000, no repeats": _hartmann(1000, 200, True),
    "Hartmann-6, M = 1,000, no repeats, Arb alone": _hartmann(1000, 200, True, backend="ball"),
    **{
        f"{name}; {observed:,} observations, {count:,} points": partial(_unread, call)
        for observed, count, name, call, _, _ in single_calls()
    },
    **{f"{name}, on a result": partial(_on_result, call) for name, call in RESULT_CALLS.items()},
}


def _timer(checkout):
    environment = os.environ | {"PYTHONPATH": str(checkout)}
    pipe = subprocess.PIPE
    return subprocess.Popen([sys.executable, __file__], stdin=pipe, stdout=pipe, text=True, env=environment)


def _ask(timer, name):
    print(json.dumps(name), file=timer.stdin, flush=True)
    return json.loads(timer.stdout.readline())


def against(other):
    rows, failing = [], []
    with _timer(HERE.parent) as ours, _timer(other) as theirs:
        for name in ROWS:
            runs = [(_ask(ours, name), _ask(theirs, name))]
            if runs[0][0] and not runs[0][1]:
                failing.append(name)
                continue
            while len(runs) < 16 and (len(runs) < 4 or sum(a[0] + b[0] for a, b in runs) < 8):
                runs.append((_ask(ours, name), _ask(theirs, name)))
            if runs[0][0][1] != runs[0][1][1]:
                raise AssertionError(f"the checkouts disagree on {name}")
            # The first run imports modules and fills tables of constants.
            times = [(a[0], b[0]) for a, b in runs[1:]]
            ratio = statistics.median(a / b for a, b in times)
            medians = [seconds(statistics.median(column)) for column in zip(*times, strict=True)]
            rows.append([name, *medians, f"{ratio:.2f}", "yes" if ratio <= ALLOWED else "**no**"])
            print(*rows[-1], sep="; ", file=sys.stderr)
    slower = [row[0] for row in rows if row[4] != "yes"]
    return f"""## Against another checkout

The other checkout{at_commit(other)} and this one ran each workload in turn,
4 to 16 times. The first turn is left out, and the ratio is the median over the others. In the searches,
both gave the same picks. The whole commands are compared in their own table above.
{f"{len(failing)} rows are left out, because the other checkout raises an error on them." * bool(failing)}

{table(["workload", "this checkout", "the other", "ratio", "at most 10% slower"], rows)}

The median ratio is {statistics.median(float(row[3]) for row in rows):.2f}. Of the {len(rows)} rows,
{len(slower)} are more than 10% slower{": " * bool(slower)}{". ".join(slower)}. On a shared machine a ratio
can move by 0.1 from one report to the next, so a row near the limit can fall on either side of it."""


if __name__ == "__main__":
    prepared = {}
    for line in sys.stdin:
        if (name := json.loads(line)) not in prepared:
            prepared = {name: ROWS[name]()}
        try:
            answer = cpu_time(prepared[name], 1)
        except TypeError:  # as `covariance(digits=None)` of 0.2.0 raises
            answer = None
        print(json.dumps(answer), flush=True)
