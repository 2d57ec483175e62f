"""Write reports/checker.md. It takes a few minutes."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import sys
import tempfile
from functools import partial
from pathlib import Path

import workloads
from baselines import sklearn_loop
from measuring import HERE, cpu_time, machine, seconds, table, write

import certified_gp as cgp


def row(name, workload, path):
    result = cgp.run(workload.problem())
    writing, _ = cpu_time(partial(result.save_certificate, path), 1)
    checking, report = cpu_time(partial(cgp.check, path), 1)
    if report.verdict != "proved":
        raise AssertionError(report.message)
    theirs, _ = cpu_time(partial(sklearn_loop, workload), 5)
    evidence = json.dumps(json.loads(path.read_text())["evidence"])
    sizes = [f"{size / 1e6:.2f} MB" for size in (len(evidence), path.stat().st_size)]
    cells = [name, *map(seconds, (writing, checking, theirs)), f"{checking / theirs:.1f}×", *sizes]
    print(*cells, sep="; ", file=sys.stderr)
    return cells


def main():
    runs = {
        "Hartmann-6": workloads.hartmann(horizon=100),
        "Hartmann-6, no repeats": workloads.hartmann(horizon=100, no_repeats=True),
        "Branin": workloads.branin(),
        "far grid, N = 50": workloads.far_grid(),
    }
    with tempfile.TemporaryDirectory() as folder:
        rows = [row(name, workload, Path(folder) / "run.json") for name, workload in runs.items()]
    sources = sorted((HERE.parent / "certified_gp" / "checker").glob("*.py"))
    lines = sum(bool(line.strip()) for path in sources for line in path.read_text().splitlines())
    header = ["workload", "writing", "checking", "scikit-learn's loop", "ratio", "evidence", "whole file"]
    introduction = """# What a check costs

Made by `python reports/checker.py`, on the [workloads](performance.md) with M ≈ 10⁴ and N = 100. Times are
CPU seconds on one thread. The targets are a check within 40 times scikit-learn's uncertified loop, and
evidence under 1 MB. The rest of a file is the problem and the enclosures of its state."""
    size = f"The checker has {lines:,} lines that are not blank, in {len(sources)} files."
    write("checker.md", [introduction, table(header, rows), size, machine("scikit-learn")])


if __name__ == "__main__":
    main()
