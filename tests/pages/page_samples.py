"""Runs and audits of every shape that a page has to draw."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

import certified_gp as cgp

ROOT = Path(__file__).resolve().parents[2]
CASES = sorted(path.stem for path in (ROOT / "tests/cases").glob("*.json") if "." not in path.stem)
MARKUP = "<img src=x onerror=alert(1)></p></svg><script>document.title='ran'</script>&amp; {{ 7*7 }}"
LENGTHSCALE, NOISE = 0.2, 1e-4


def case(name):
    return cgp.run(cgp.load_problem(ROOT / "tests/cases" / f"{name}.json"))


def hill(x):
    return float(np.sin(5 * np.atleast_1d(x) + 0.3).sum())


def pool(size, columns):
    if columns == 1:
        return np.linspace(0, 1, size)[:, None]
    return np.random.default_rng(columns).random((size, columns))


def search(candidates, horizon=8, oracle=lambda index, x: hill(x), **changes):
    settings = {
        "kernel": cgp.kernels.RBF(lengthscale=LENGTHSCALE),
        "noise_variance": NOISE,
        "coefficients": 2,
    }
    return cgp.run(cgp.Problem(candidates=candidates, horizon=horizon, **{**settings, **changes}), oracle)


def matrix_search():
    table = np.minimum.outer(np.arange(1, 21), np.arange(1, 21))
    return search(np.arange(20), oracle=np.sin(np.arange(20)), kernel=cgp.kernels.Matrix(table))


TARGET, SOLVENT = "isolated yield after the second column (%)", "N,N-dimethylformamide <anhydrous>"


@cache
def open_campaign(columns=2):
    """Two values, two failures side by side, and three picks that wait."""
    rows = [
        [heat, solvent][:columns] for heat in range(20, 120, 5) for solvent in ("water", SOLVENT)[:columns]
    ]
    problem = cgp.Problem(
        candidates=cgp.Candidates.of(rows, [1][: columns - 1], ["heat", "solvent"][:columns]),
        kernel=cgp.kernels.Matern(2.5, 30),
        noise_variance="0.01",
        horizon=9,
        acquisition=cgp.acquisitions.EI(),
        initial=[(0, 12), (9, 57)],
        failed=rows[-2:],
        target=TARGET,
        refit=True,
    )
    campaign = cgp.Search(problem)
    campaign.ask(3)
    return campaign.so_far()


RUNS = {
    "line": lambda: search(pool(101, 1)),
    "grid": lambda: search(cgp.Candidates.grid(*[np.linspace(0, 1, 15)] * 2), initial=[(17, 0.5)]),
    "scatter": lambda: search(pool(80, 2), no_repeats=True, minimize=True),
    "space": lambda: search(pool(500, 5)),
    "matrix": matrix_search,
    "labels": lambda: cgp.run(cgp.load_problem(ROOT / "examples/yields.toml")),
    "replay": lambda: search(pool(101, 1), 6, selector=cgp.selectors.Replay([3, 40, 41, 90, 20, 25])),
}


@cache
def run(name):
    return RUNS[name]()


def textbook(candidates, sites, ys, lengthscale=LENGTHSCALE, noise=NOISE):
    """The posterior mean and variance of an RBF model, in plain NumPy."""

    def kernel(a, b):
        return np.exp(-(((a[:, None] - b[None]) / lengthscale) ** 2).sum(axis=-1) / 2)

    cross = kernel(sites, candidates)
    weights = np.linalg.solve(kernel(sites, sites) + noise * np.eye(len(sites)), cross)
    return np.asarray(ys) @ weights, 1 - (weights * cross).sum(axis=0)


def step_options(candidates, sites, faulty=False):
    """One step of a library. A faulty one predicts with a lengthscale other than the model's."""
    ys = [hill(x) for x in sites]
    mean, variance = textbook(candidates, sites, ys, LENGTHSCALE * (2.5 if faulty else 1))
    return {"X": sites, "y": ys, "noise_variance": NOISE, "kappa": 2, "mean": mean, "variance": variance}


def audit(size=101, columns=1, faulty=False, **changes):
    candidates = pool(size, columns)
    options = step_options(candidates, candidates[[size // 20, size // 3, size // 2]], faulty)
    return cgp.audit(cgp.kernels.RBF(lengthscale=LENGTHSCALE), candidates, **{**options, **changes})


def record(path, size=101, columns=1, steps=6, faulty=(3,), label="round {}"):
    """Log a library's whole run, and return the options of each step."""
    candidates, recorder, logged = pool(size, columns), cgp.Recorder(path), []
    sites = candidates[[size // 20]]
    for number in range(steps):
        options = step_options(candidates, sites, number in faulty)
        kernel = cgp.kernels.RBF(lengthscale=LENGTHSCALE)
        recorder.record(kernel, candidates, label=label.replace("{}", str(number)), **options)
        sites = np.vstack([sites, candidates[(options["mean"] + 2 * np.sqrt(options["variance"])).argmax()]])
        logged.append(options)
    return logged


def repeated(result, count):
    return replace(result, steps=result.steps * count)


AUDITS = {
    "optimal": audit,
    "miss": lambda: audit(faulty=True),
    "within-tolerance": lambda: audit(faulty=True, tolerance=100),
    "posterior-only": lambda: audit(kappa=None),
    "pick-only": lambda: audit(chosen=7, mean=None, variance=None),
    "not-finite": lambda: audit(mean=np.full(101, np.nan)),
    "off-pool": lambda: audit(chosen=[0.123456], mean=None, variance=None),
    "plane": lambda: audit(200, 2, faulty=True),
    "plane-posterior-only": lambda: audit(200, 2, kappa=None),
    "space": lambda: audit(500, 4, faulty=True),
    "posterior-solve-unavailable": lambda: audit(X=[[0.5]] * 3, noise_variance=0),
    "inadmissible-model": lambda: audit(noise_variance=-1),
}
