"""Write reports/library_pools.md. It takes about ten minutes."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import sys
import warnings
from collections import Counter
from functools import partial
from statistics import median_low
from typing import NamedTuple

import library_models as models
import numpy as np
import pandas as pd
import workloads
from measuring import TABLES, machine, table, write

import certified_gp as cgp
from certified_gp.report.audit_summary import digits_text

INITIAL, SYNTHETIC_STEPS, TABLE_STEPS = 10, 40, 10
FILES = {
    "crossed barrel": ("Crossed barrel_dataset.csv", 1),
    "AgNP": ("AgNP_dataset.csv", -1),
    "P3HT": ("P3HT_dataset.csv", 1),
    "perovskite": ("Perovskite_dataset.csv", -1),
    "arylation": ("experiment_index.csv", 1),
}
# GPyTorch comes before BoTorch, whose import changes its settings.
SETUPS = {
    "scikit-learn, Matérn + white noise (control)": models.sklearn_with_noise,
    "scikit-learn, defaults": models.sklearn_default,
    "scikit-optimize, defaults": models.skopt_default,
    "bayesian-optimization, defaults": models.bayes_opt_default,
    "GPyTorch, float64 (control)": models.gpytorch_model,
    "GPyTorch, float32": partial(models.gpytorch_model, dtype="float32"),
}
BOTORCH = {
    "BoTorch, defaults (control)": models.botorch_default,
    "BoTorch, y × 10⁻⁵": partial(models.botorch_default, unit=1e-5),
}


class Pool(NamedTuple):
    points: np.ndarray
    values: np.ndarray
    steps: int


def from_table(file, sign):
    frame = pd.read_csv(TABLES / file).drop(columns="entry", errors="ignore")
    points = pd.get_dummies(frame.iloc[:, :-1]).to_numpy(float)
    points = (points - points.min(axis=0)) / np.ptp(points, axis=0)
    return Pool(points, sign * frame.iloc[:, -1].to_numpy(float), TABLE_STEPS)


def audited_run(fit, pool, initial=INITIAL):
    """The library's own search, in which each row is measured at most once."""
    order = np.random.default_rng(0).permutation(len(pool.points)).tolist()
    seen, left = order[:initial], order[initial:]
    for _ in range(pool.steps):
        model, options = fit(pool.points[seen], pool.values[seen])
        (step,) = cgp.audit(model, pool.points[left], kappa=2, **options).steps
        seen.append(left.pop(step.chosen))
        yield step


def summarised(setup, problem, steps):
    def digits(name):
        known = [getattr(step, name) for step in steps if getattr(step, name) is not None]
        return f"{digits_text(min(known))} / {digits_text(median_low(known))}" if known else "none"

    def listed(names):
        return ", ".join(f"{name} {count}" for name, count in Counter(names).most_common())

    row = [
        setup,
        problem,
        f"{sum(step.healthy for step in steps)} of {len(steps)}",
        listed(step.verdict for step in steps),
        digits("mean_digits"),
        digits("variance_digits"),
        listed(finding.code for step in steps for finding in step.findings),
    ]
    print(*row, sep="; ", file=sys.stderr)
    return row


def whole_runs():
    synthetic = {"Branin": workloads.branin(1000), "Hartmann-6": workloads.hartmann(1000)}
    groups = {name: [Pool(each.points, each.values, SYNTHETIC_STEPS)] for name, each in synthetic.items()}
    tables = {name: from_table(*source) for name, source in FILES.items()}
    groups["five tables"] = list(tables.values())

    def rows_of(setups):
        return [
            summarised(setup, name, [step for pool in pools for step in audited_run(fit, pool)])
            for setup, fit in setups.items()
            for name, pools in groups.items()
        ]

    rows = rows_of(SETUPS)
    long_run = audited_run(models.gpytorch_model, tables["AgNP"]._replace(steps=8), initial=797)
    rows.append(summarised("GPyTorch, float64", "AgNP, t = 797 to 804", list(long_run)))
    rows += rows_of(BOTORCH)
    header = ["set-up", "problem", "healthy steps", "verdicts", "mean digits", "variance digits", "findings"]
    return f"""## Whole runs

Each library refits its hyperparameters at every step and picks by μ + 2σ among the candidates not yet
measured, starting from {INITIAL} random ones. Branin (standardised) and Hartmann-6 have 1,000 Sobol
candidates, no noise and {SYNTHETIC_STEPS} steps. Each table has {TABLE_STEPS} steps, with its inputs scaled
to the unit cube and y in its own units. There is one seed, and the set-ups are in `library_models.py`.

Digits are proved lower bounds, as the fewest / the median over the steps. A figure of 7 or more may
understate the truth. Under a collapsed length scale, means that underflow to 0 have no correct digit, though
their error is harmless. Findings are counted by step.

{table(header, rows)}

A miss is about arithmetic: the library did not pick the maximiser of its own model. Whether that worsens the
final result of a search was not measured. Which steps miss can vary with the processor and BLAS.

The tables are by Gongora et al. (crossed barrel, 2020), Mekki-Berrada et al. (AgNP, 2021), Bash et al. (P3HT,
2021) and Sun et al. (perovskite, 2021), as collected by Liang et al. (2021), and by Shields et al. (direct
arylation, 2021)."""


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    parts = [whole_runs()]
    versions = ("scikit-learn", "scikit-optimize", "bayesian-optimization", "gpytorch", "botorch", "torch")
    title = "# Libraries' arithmetic in pools\n\nMade by `python reports/library_pools.py`."
    write("library_pools.md", [f"{title} {machine(*versions)}", *parts])
