"""Whole commands on large but ordinary inputs, for the performance report. Each runs in a new process."""

import itertools
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from measuring import HERE, seconds, table
from performance_checkouts import ALLOWED

_AT = "import certified_gp as cgp; cgp.posterior(cgp.load_problem('long-history.json')).at(5000)"
_MODEL = """import numpy as np, certified_gp as cgp
x, y = np.load('long-x.npy'), np.load('long-y.npy')
model = cgp.GP(cgp.kernels.Matern(2.5, 0.5), 0.01).condition(x[:1000], y[:1000])
"""
# A child's ru_maxrss starts at its parent's size, so each job gets a small parent of its own.
_PARENT = """import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss)
"""


class Job(NamedTuple):
    """`command` is a command line, or Python source. `baseline` is a call of baselines_commands.py.

    The target is a number of units.
    """

    title: str
    command: str
    baseline: str
    units: float | None = None


UNIT = Job("`run`, a pool of 10⁵ × 6 in .npy files", "run pool-npy.json", "search pool 0 50")
JOBS = [
    Job("`run`, 10⁴ fingerprints of 2,048 bits", "run fingerprints.json", "search fingerprints 0 50", 2.5),
    Job("`run`, 10⁵ fingerprints (target: under 2 GB)", "run many.json", "search many 0 50"),
    Job("`run`, the pool as CSV", "run pool-csv.json", "search_csv", 2.5),
    Job("`run`, the pool as JSON", "run pool-json.json", "search_json", 2.5),
    Job(
        "`run --certificate`, t = 1,000",
        "run long-history.json --certificate long.certificate.json",
        "search long 1000 1005",
        6,
    ),
    Job("`posterior(...).at(i)`, t = 1,000", _AT, "predict 1", 6),
    Job("`GP.predict` at 1,000 points, t = 1,000", _MODEL + "model.predict(x[1000:2000])", "predict 1000"),
    Job("`GP.log_likelihood`, t = 1,000", _MODEL + "model.log_likelihood()", "likelihood"),
    Job(
        "`run`, a 10³ factorial design with exact ties", "run factorial.json", "search factorial 1000 1003", 8
    ),
    Job("`run`, a grid of 10⁷ points", "run long-grid.json", "search_grid", 8),
    Job("`psd`, a definite CSV of 1,000 rows", "psd definite.csv", "cholesky definite.csv", 2.5),
    Job("`psd`, the same with 5,000 rows", "psd large.csv", "cholesky large.csv"),
    Job("`psd`, condition number 5·10¹⁵", "psd ill-conditioned.csv", "eigenvalues ill-conditioned.csv", 6),
    Job("`psd`, rank 500 of 1,000", "psd singular.csv", "eigenvalues singular.csv", 25),
    Job("`run --digits 20 --json`, M = 10⁴", "run digits.json --digits 20 --json", "search long 0 50"),
    Job("`pesc score`, 2,001 candidates", "pesc score pesc.json", ""),
]


def write_inputs(folder):
    random = np.random.default_rng(0)

    def problem(name, **keys):
        kernel = {"type": "matern", "nu": 2.5, "lengthscale": 0.5}
        base = {"format": "certified-gp/problem/1", "noise_variance": 0.01, "horizon": 50, "coefficients": 2}
        (folder / f"{name}.json").write_text(json.dumps(base | {"kernel": kernel} | keys))

    def arrays(name, x, y):
        np.save(folder / f"{name}-x.npy", x)
        np.save(folder / f"{name}-y.npy", y)
        return {"candidates": {"npy": f"{name}-x.npy"}, "oracle": {"type": "table", "npy": f"{name}-y.npy"}}

    def fingerprints(name, count):
        bits = np.vstack([random.random((10_000, 2048)) < 0.025 for _ in range(count // 10_000)])
        weights = random.normal(size=2048) / 7
        values = np.concatenate([part @ weights for part in np.split(bits, count // 10_000)])
        problem(name, kernel={"type": "tanimoto"}, **arrays(name, bits.astype(np.uint8), values))

    def matrix(name, values):
        np.savetxt(folder / f"{name}.csv", values, fmt="%.17g", delimiter=",")

    fingerprints("fingerprints", 10_000)
    x = random.random((100_000, 6))
    y = np.sin(3 * x).sum(1) / 6**0.5 + np.cos(5 * x[:, 0] * x[:, -1]) - 1
    problem("pool-npy", **arrays("pool", x, y))
    problem("pool-json", candidates=x.tolist(), oracle={"type": "table", "values": y.tolist()})
    np.savetxt(folder / "pool.csv", np.c_[x, y], "%.17g", ",", header="a,b,c,d,e,f,y", comments="")
    column = {"type": "table", "csv": "pool.csv", "column": "y"}
    problem("pool-csv", candidates={"csv": "pool.csv", "columns": list("abcdef")}, oracle=column)
    long = arrays("long", x[:10_000], y[:10_000])
    problem("long-history", horizon=1005, initial=[{"index": i, "y": y[i]} for i in range(1000)], **long)
    problem("digits", **long)

    levels = np.array(list(itertools.product(range(19), repeat=3)))
    bowl, is_observed = ((levels - 9) ** 2).sum(axis=1) / 100, (levels % 2 == 0).all(axis=1)
    order = np.argsort(~is_observed, kind="stable")
    arrays("factorial", levels[order] / 18, (bowl * is_observed)[order])
    problem(
        "factorial",
        horizon=1003,
        initial=[{"index": i, "y": bowl[i]} for i in np.flatnonzero(is_observed).tolist()],
        candidates={"grid": [{"start": 0, "stop": 1, "count": 19}] * 3},
        oracle={"type": "sequence", "values": [0, 0, 0]},
    )
    axis, replies = {"start": 0, "stop": 1, "count": 10**7}, {"type": "sequence", "values": [1, 2, 0]}
    problem("long-grid", horizon=3, candidates={"grid": [axis]}, oracle=replies)

    factor, line = random.integers(-9, 10, (1000, 500)), np.linspace(0, 1, 1000)
    matrix("singular", factor @ factor.T)
    matrix("ill-conditioned", np.exp(-0.5 * (line[:, None] - line) ** 2 / 0.04) + 1e-13 * np.eye(1000))
    for name, size in (("definite", 1000), ("large", 5000)):
        upper = np.triu(random.random((size, size)), 1)
        matrix(name, upper + upper.T + size * np.eye(size))
    fingerprints("many", 100_000)
    pesc = json.loads((HERE.parent / "examples" / "pesc-worked.json").read_text())
    del pesc["minimizers"]
    (folder / "pesc.json").write_text(json.dumps(pesc | {"candidates": {"grid": [axis | {"count": 2001}]}}))


def measured(arguments, folder, checkouts):
    """The median CPU seconds in each checkout, which take turns, and the first one's peak memory in GB."""
    command, turns = [sys.executable, "-S", "-c", _PARENT, sys.executable, *arguments], []

    def once(checkout):
        output = subprocess.check_output(command, cwd=folder, env=os.environ | {"PYTHONPATH": str(checkout)})
        return tuple(map(float, output.split()))

    while len(turns) < 7 and sum(turn[0][0] for turn in turns) < 8:
        turns.append([once(checkout) for checkout in checkouts])
    return np.median(turns, axis=0)[:, 0], max(turn[0][1] for turn in turns) * 1024 / 1e9


def _row(job, folder, unit, other):
    is_source = job.command.startswith("import")
    arguments = ["-c", job.command] if is_source else ["-m", "certified_gp", *job.command.split()]
    (ours, *others), peak = measured(arguments, folder, [HERE.parent, *filter(None, [other])])
    units, baseline, target, met = ours / (unit or ours), "none", "none", ""
    if job.baseline:
        [theirs], _ = measured([HERE / "baselines_commands.py", *job.baseline.split()], folder, [HERE.parent])
        baseline = f"NumPy: {seconds(theirs)}"
    if job.units:
        target, met = f"{job.units} units", "yes" if units <= job.units else "**no**"
    row = [job.title, seconds(ours), f"{units:.1f}", f"{peak:.2f} GB", baseline, target, met]
    for ratio in (ours / time for time in others):
        row.append(f"{ratio:.2f}" if ratio <= ALLOWED else f"**{ratio:.2f}**")
    print(*row, sep="; ", file=sys.stderr)
    return ours, row


def commands(other):
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        unit, first = _row(UNIT, folder, None, other)
        rows = [first, *(_row(job, folder, unit, other)[1] for job in JOBS)]
    header = ["job", "time", "units", "peak memory", "baseline", "target", "met"]
    met = [row[6] for row in rows if row[6]]
    conclusion = f"Of the {len(met)} targets, {met.count('yes')} are met."
    if other is not None:
        header.append("ratio to the other checkout")
        slower = sum(row[7].startswith("*") for row in rows)
        conclusion += f" Of the {len(rows)} jobs, {slower} are over 10% slower than in the other checkout."
    return f"""## Whole commands on large inputs

Each time is the median of as many new processes as start within eight seconds, up to seven. So it includes
starting Python and reading the files.
One *unit* is the time of the first job. Unless a row says otherwise, a search has N = 50, the Matérn 5/2
kernel with ℓ = 0.5 and σ² = 0.01, and a posterior has 15 digits. `performance_commands.py` writes the inputs.

The NumPy baseline is a program in `baselines_commands.py` that reads the same data and does the same job in
plain doubles. It proves nothing and writes no certificate. For the last two matrices it computes the
eigenvalues, since a Cholesky factor in doubles cannot settle them.

{table(header, rows)}

{conclusion}"""
