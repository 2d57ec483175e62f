"""What the reports share: a clock, tables, figures, and a description of the machine."""

import os
import platform
import subprocess
import time
from importlib.metadata import version
from pathlib import Path

import matplotlib as mpl
import numpy as np
from threadpoolctl import threadpool_info

HERE = Path(__file__).parent
TABLES = HERE.resolve().parents[1] / "shared" / "data"


def cpu_time(function, repeats):
    """The median CPU time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        result = function()
        times.append(time.process_time() - start)
    return float(np.median(times)), result


def timed(function, warm_up=None, runs=7):
    """The median of up to `runs` runs, or of as many as start within three seconds, and the last result.

    `warm_up`, or else a first run that is not timed, imports modules and fills tables of constants.
    """
    (warm_up or function)()
    times = []
    while len(times) < runs and sum(times) < 3:
        spent, result = cpu_time(function, 1)
        times.append(spent)
    return float(np.median(times)), result


def seconds(value):
    return f"{value:.3g} s" if value < 100 else f"{value:,.0f} s"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def save(figure, name):
    with mpl.rc_context({"svg.hashsalt": name, "svg.fonttype": "none"}):
        figure.savefig(HERE / name, metadata={"Date": None, "Creator": None})


def write(name, parts):
    (HERE / name).write_text("\n\n".join(parts) + "\n", encoding="utf-8")


def machine(*packages):
    blas = sorted(
        {
            f"{pool['internal_api']} {pool['version']} with its {pool.get('architecture')} kernel"
            for pool in threadpool_info()
            if pool["user_api"] == "blas"
        }
    )
    versions = ", ".join(f"{name} {version(name)}" for name in ("numpy", "python-flint", *packages))
    return (
        f"Measured on a shared {platform.system()} {platform.machine()} machine with {os.cpu_count()} cores: "
        f"Python {platform.python_version()}, {versions}; {' and '.join(blas)}."
    )


def at_commit(checkout):
    """A clause that names the commit of a checkout, if it has one."""
    command = ["git", "-C", str(checkout), "rev-parse", "--short", "HEAD"]
    commit = subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()
    return f", at commit {commit}," * bool(commit)
