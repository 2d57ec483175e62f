"""Write reports/checker.md. It takes a few minutes. With `boxes`, only that part is measured again."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import re
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from baselines import sklearn_loop, sklearn_model
from measuring import HERE, cpu_time, machine, seconds, table, write
from scipy.stats import norm
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.cli.app import app

# The check runs in a process of its own, without site-packages, so that its peak memory can be read.
CHECK = """
import sys, time
from certified_gp.checker import check
def finish(*verdict):
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(time.process_time() - start, peak.split()[1], *verdict)
    sys.exit()
start, limit = time.process_time(), float(sys.argv[2])
watch = lambda *_: time.process_time() - start > limit and finish("stopped", "at the limit")
report = check(sys.argv[1], progress=watch)
finish(report.verdict, report.message)
"""
INTRODUCTION = """# What a check costs

Made by `python reports/checker.py`. Times are CPU seconds on one thread, with the default certificate
and the standard library alone. They include reading the file. The *evidence* is the hints, and the rest
of a file is the problem and the enclosures of its final state.

## Whole runs

These are the [workloads](performance.md), with M ≈ 10⁴ candidates and N = 100 observations unless the
row says otherwise. The yardstick is scikit-learn's uncertified loop, which fits and predicts at each
step. The target is a check within twice its time. Each of the two is the least of three tries, taken in
turn, or of one for the two largest rows."""
REFITS = """## Refits

Each table has about 10⁴ rows, and is run as `init` sets it up: 30 picks by expected improvement, with a new
fit before each. The target is a check within three times that of the same run without refits. Each time is
the least of two tries, taken in turn."""
KERNELS = """## Other kernels

Each row has 2,000 candidates in four dimensions and 50 observations, without repeats. The last column is
the time for each candidate and observation."""

BOXES = """## Boxes

Each model is BoTorch's default, with the kernel of its row, fitted to the Styblinski–Tang function at 10d
random points in d columns. The certificate is that of `maximize` for expected improvement, with its default
tolerance and budget. No model here was used to tune the checker. The *forecast* is the time that the checker
gives on standard error before it starts on the vertices, if that is 3 seconds or more. The target is a check
within a minute and 500 MB. A check is stopped after a minute, and its peak memory is then that so far."""


def checked(path, said=None, limit="inf"):
    """The CPU time, and the peak memory in MB. Standard error is appended to the list `said`."""
    command = [sys.executable, "-S", "-c", CHECK, str(path), str(limit)]
    done = subprocess.run(command, cwd=HERE.parent, capture_output=True, text=True, check=True)
    if said is not None:
        said.append(done.stderr)
    time, peak, verdict, message = done.stdout.split(maxsplit=3)
    if verdict not in ("proved", "stopped"):
        raise AssertionError(message)
    return float(time), int(peak) / 1000


def sklearn_ei_loop(workload):
    model, trace = sklearn_model(workload), list(range(workload.initial))
    while len(trace) < workload.horizon:
        model.fit(workload.points[trace], workload.values[trace])
        mean, deviation = model.predict(workload.points, return_std=True)
        gain = mean - workload.values[trace].max()
        scores = gain * norm.cdf(gain / deviation) + deviation * norm.pdf(gain / deviation)
        scores[trace] = -np.inf
        trace.append(int(scores.argmax()))


def run_row(path, name, workload, improvement=False, tries=3):
    problem = workload.problem()
    result = cgp.run(problem.replace(acquisition=cgp.acquisitions.EI()) if improvement else problem)
    writing, _ = cpu_time(partial(result.save_certificate, path), 1)
    loop = partial(sklearn_ei_loop if improvement else sklearn_loop, workload)
    ours, peak, theirs = map(
        min, zip(*[(*checked(path), cpu_time(loop, 1)[0]) for _ in range(tries)], strict=True)
    )
    evidence = json.dumps(json.loads(path.read_text())["evidence"])
    sizes = [f"{size / 1e6:.2f} MB" for size in (len(evidence), path.stat().st_size)]
    cells = [name, *map(seconds, (writing, ours, theirs)), f"{ours / theirs:.1f}×", f"{peak:.0f} MB", *sizes]
    print(*cells, sep="; ", file=sys.stderr)
    return cells


def kernel_row(path, name, kernel):
    points = workloads.sobol(2000, 4)
    problem = workloads.hartmann(2000, 50, no_repeats=True).problem()
    problem = cgp.Problem(
        candidates=points,
        kernel=kernel,
        noise_variance=1e-2,
        horizon=50,
        coefficients=2,
        oracle=problem.oracle,
        no_repeats=True,
    )
    cgp.run(problem).save_certificate(path)
    time = checked(path)[0]
    return [name, seconds(time), f"{time / (2000 * 50) * 1e6:.1f} µs"]


def refit_row(folder, name, workload):
    source, paths = folder / f"{name}.csv", [folder / "fixed.json", folder / "refit.json"]
    header = ",".join([*"abcdef"[: workload.points.shape[1]], "y"])
    np.savetxt(source, np.c_[workload.points, workload.values], "%.5f", ",", header=header, comments="")
    command = ["init", source, "--target", "y", "--output", source.with_suffix(".toml")]
    CliRunner().invoke(app, [*map(str, command)], catch_exceptions=False)
    problem = cgp.load_problem(source.with_suffix(".toml"))
    for path, refit in zip(paths, (False, True), strict=True):
        cgp.run(problem.replace(refit=refit)).save_certificate(path)
    fixed, refitted = np.min([[checked(path)[0] for path in paths] for _ in range(2)], axis=0)
    return [name, seconds(fixed), seconds(refitted), f"{refitted / fixed:.1f}×"]


def refits(folder):
    tables = {"Hartmann-6": workloads.hartmann(), "Branin": workloads.branin()}
    rows = [refit_row(folder, *item) for item in tables.items()]
    return [REFITS, table(["table", "without refits", "with refits", "ratio"], rows)]


def box_row(path, name, nu, dimension):
    """The cells of the row, and whether it meets the target."""
    import box_runs
    import torch

    torch.manual_seed(100 + dimension)
    x = torch.rand(10 * dimension, dimension).double()
    model = box_runs.fitted(x, box_runs.objective("StyblinskiTang", dimension)[0](x), nu=nu)
    proving, found = box_runs.timed(box_runs.maximum, box_runs.as_data(model))
    found.save_certificate(path)
    cells = sum(len(layer["marks"]) for layer in json.loads(path.read_text())["evidence"]["layers"])
    time, peak = checked(path, said := [], 60)
    forecast = re.search(r"take about (.*) of", said[0])
    row = [
        name,
        str(dimension),
        "yes" if found.status == "complete" else "no",
        f"{cells:,}",
        seconds(proving),
    ]
    row += [forecast[1] if forecast else "", seconds(time) if time < 60 else "over 60 s", f"{peak:.0f} MB"]
    print(*row, sep="; ", file=sys.stderr)
    return row, time < 60 and peak < 500


def boxes(path):
    kinds = {"RBF": None, "Matérn 5/2": 2.5}
    rows, met = zip(*(box_row(path, *kind, d) for kind in kinds.items() for d in range(2, 7)), strict=True)
    header = ["kernel", "d", "closed", "cells", "proving", "forecast", "checking", "peak memory"]
    return [BOXES, table(header, rows), f"{sum(met)} of these {len(met)} checks meet the target."]


def only_boxes():
    text, last = (HERE / "checker.md").read_text(encoding="utf-8").rstrip().rsplit("\n\n", 1)
    with tempfile.TemporaryDirectory() as folder:
        write("checker.md", [text.split("\n\n## Boxes")[0], *boxes(Path(folder) / "box.json"), last])


def audit_step(path):
    workload = workloads.hartmann(5050)
    model = sklearn_model(workload).fit(workload.points[5000:], workload.values[5000:])
    (step,) = cgp.audit(model, workload.points[:5000], kappa=2).steps
    path.write_text(json.dumps(step.certificate()))
    return min(checked(path)[0] for _ in range(3))


def main():
    runs = [
        ("Hartmann-6", workloads.hartmann(horizon=100)),
        ("Hartmann-6, no repeats", workloads.hartmann(horizon=100, no_repeats=True)),
        ("Hartmann-6, no repeats, EI", workloads.hartmann(horizon=100, no_repeats=True), True),
        ("Branin", workloads.branin()),
        ("far grid, N = 50", workloads.far_grid()),
        ("Hartmann-6, no repeats, N = 300", workloads.hartmann(horizon=300, no_repeats=True), False, 1),
        ("Hartmann-6, no repeats, M = 10⁵", workloads.hartmann(100_000, 100, no_repeats=True), False, 1),
    ]
    others = {
        "RBF": kernels.RBF(0.5),
        "Matérn 1/2": kernels.Matern(0.5, 0.5),
        "rational quadratic, α = 0.75": kernels.RationalQuadratic(lengthscale=0.5, alpha=0.75),
        "periodic": kernels.Periodic(lengthscale=1, period=1.5),
        "polynomial, degree 3": kernels.Polynomial(degree=3, offset=1),
        "Tanimoto": kernels.Tanimoto(),
        "2 × RBF + Matérn 3/2": kernels.Constant(2) * kernels.RBF(0.5) + kernels.Matern(1.5, 0.2),
    }
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "run.json"
        kernel_rows = [kernel_row(path, *item) for item in others.items()]
        audit, refit_parts = audit_step(path), refits(Path(folder))
        rows = [run_row(path, *run) for run in runs]
        box_parts = boxes(path)
    header = [
        "workload",
        "writing",
        "checking",
        "scikit-learn's loop",
        "ratio",
        "peak memory",
        "evidence",
        "whole file",
    ]
    parts = [
        INTRODUCTION,
        table(header, rows),
        f"One step of an audit, with 5,000 candidates and 50 observations, is checked in {seconds(audit)}.",
        *refit_parts,
        KERNELS,
        table(["kernel", "checking", "each"], kernel_rows),
        *box_parts,
        machine("scikit-learn"),
    ]
    write("checker.md", parts)


if __name__ == "__main__":
    (only_boxes if sys.argv[1:] == ["boxes"] else main)()
