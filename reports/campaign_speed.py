"""A section of reports/campaigns.md: the command `ask` on a long table, against NumPy without a fit."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
from campaign_tables import Task, started
from measuring import machine, seconds, table

KNOWN, COLUMNS, REPEATS, AIM = 3000, 6, 3, 4
FLOOR = """
import sys
import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import ndtr

def matern(a, b):
    z = cdist(a, b) * np.sqrt(5)
    return (1 + z * (1 + z / 3)) * np.exp(-z)

rows = np.genfromtxt(sys.argv[1], delimiter=",", skip_header=1)
known = np.isfinite(rows[:, -1])
x, y, rest = rows[known, :-1], rows[known, -1], rows[~known, :-1]
root = cholesky(matern(x, x) + 0.01 * np.eye(len(x)), lower=True)
images = solve_triangular(root, matern(x, rest), lower=True)
gain = solve_triangular(root, y - y.mean(), lower=True) @ images + y.mean() - y.max()
s = np.sqrt(1 - np.einsum("ij,ij->j", images, images))
print((gain * ndtr(gain / s) + s * np.exp(-((gain / s) ** 2) / 2) / np.sqrt(2 * np.pi)).argmax())
"""
METHOD = f"""\
The table has {COLUMNS} columns, and {KNOWN:,} of its rows are measured. Ours is the first `certified-gp
ask`, which reads the table, fits the model, proves a pick and writes the journal. The NumPy program reads
the table and takes the largest expected improvement among the other rows, with SciPy's Cholesky factor,
no fit and no proof. Each figure is the median of {REPEATS} whole processes on one thread, imports
included. They run in a row after one that is not counted, which compiles the Python files as an
installation would."""


def cost(folder, *arguments):
    """The CPU time in seconds and the peak memory in MB."""
    environment = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment |= {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, env=environment
    ) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1000


def section(_tables, folder, _cache):
    rows, ratios = [], {}
    for size in (4000, 10_000):
        random = np.random.default_rng(size)
        x = random.random((size, COLUMNS)).round(3)
        y = (np.sin(3 * x).sum(axis=1) + x[:, 0] * x[:, 1] + random.normal(0, 0.05, size)).round(3)
        problem = started(Task(pd.DataFrame(x).add_prefix("x"), y, y, KNOWN, False), folder, KNOWN + 30)
        ask = ("-m", "certified_gp", "ask", problem, "--journal")
        # In turns, the larger program alone would pay for memory that a virtual machine must first obtain.
        runs = [
            [cost(folder, *ask, folder / f"{size}-{n}.jsonl") for n in range(1 + REPEATS)],
            [cost(folder, "-c", FLOOR, folder / "table.csv") for _ in range(1 + REPEATS)],
        ]
        ours, floor = np.median(np.array(runs)[:, 1:], axis=1)
        ratios[size] = ours[0] / floor[0]
        times = [seconds(ours[0]), seconds(floor[0]), f"{ours[0] / floor[0]:.1f}"]
        rows.append([f"{size:,}", *times, f"{ours[1]:,.0f} MB", f"{floor[1]:,.0f} MB"])
    header = ["rows", "our CPU time", "NumPy's", "ratio", "our memory", "NumPy's"]
    aims = [
        f"with {size:,} rows it is {'met' if ratio < AIM else 'missed'}" for size, ratio in ratios.items()
    ]
    conclusion = f"The aim is a ratio below {AIM}: {', and '.join(aims)}."
    return [METHOD, table(header, rows), conclusion, machine("scipy")]
