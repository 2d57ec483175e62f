"""Write reports/pesc.md and its figures. It takes about ten minutes of one core."""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import sys
import time
from collections import Counter
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
import pesc_reference as reference
from matplotlib.figure import Figure
from measuring import HERE, cpu_time, machine, save, table, write
from pesc_misprints import MISPRINTS, NO_MISPRINT, printed_improvement
from pesc_toy import LENGTHSCALES, NOISE, Toy, constrained_ei
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, Matern

import certified_gp as cgp
from certified_gp import pesc
from certified_gp.pesc import scoring

WORKED = cgp.load_pesc(HERE.parent / "examples" / "pesc-worked.json")
STEPS = 37
# From a separate implementation of the corrected equations.
EXPECTED = [["0.46920", "0.24227", "0.33374"], ["0.52814", "0.24442", "0.34057"]]


def standard_error(values):
    return np.std(values, axis=0, ddof=1) / np.sqrt(len(values))


def worked_example():
    x, at = WORKED.candidates.points.nearest[:, 0], [1, 3, 5]
    result = pesc.score(WORKED)
    before = reference.posterior(x)[1].diagonal() + reference.NOISE
    found = (before * np.exp(-2 * result.values) - reference.NOISE)[:, at]
    digits = [[f"{value:.5f}" for value in row] for row in found]
    if digits != EXPECTED:
        raise AssertionError(f"the worked example gives {digits}")
    generator = np.random.default_rng(0)
    batches = [reference.variances_under_factors(x, 4, at, 100_000, generator) for _ in range(10)]
    sampled, error = np.mean(batches, axis=0), standard_error(batches)
    rows = [
        [name, x[index], digits[k][i], EXPECTED[k][i], f"{sampled[k, i]:.3f} ± {error[k, i]:.3f}", score]
        for k, name in enumerate(result.tasks)
        for i, index in enumerate(at)
        for score in [result.enclosures[k][index]]
    ]
    widest = max(each.width for row in result.enclosures for each in row)
    return f"""## A worked example

`examples/pesc-worked.json` has one constraint, RBF kernels with ℓ = 0.15, noise variance 0.1, three
observations and x* = 0.65. The conditioned latent variances follow from the certified scores, whose widest
enclosure is {float(widest):.0e}. They match a separate implementation of the corrected equations in every
digit that it gave.

{table(["task", "x", "variance", "separate implementation", "rejection sampling", "score"], rows)}

Rejection sampling applies the same factors to 10⁶ draws (± one standard error). EP is up to
{np.abs(found / sampled - 1).max():.0%} away from it: that is the approximation's error, which no certificate
covers."""


def against_information():
    x = np.arange(21) / 20
    generator = np.random.default_rng(1)
    batches = [reference.information(x, 25_000, generator) for _ in range(20)]
    shares, rejection, true = map(np.array, zip(*batches, strict=True))
    objective, constraint = (
        replace(task, initial=[{"x": item.x, "y": item.y} for item in task.initial])
        for task in (WORKED.objective, *WORKED.constraints)
    )
    grid = [Fraction(i, 20) for i in range(21)]
    problem = WORKED.replace(candidates=grid, objective=objective, constraints=[constraint])
    each = np.array([pesc.score(problem.replace(minimizers=[star])).values for star in range(21)])
    scores = np.einsum("bs,stx->btx", shares, np.concatenate([each, each.sum(axis=1, keepdims=True)], axis=1))
    methods = {"PESC": scores, "rejection sampling": rejection, "mutual information": true}

    figure, rows = Figure(figsize=(10, 3.3), layout="constrained"), []
    panels = figure.subplots(1, 3, sharey=True)
    for k, (axes, name) in enumerate(zip(panels, ["f", "c", "f and c"], strict=True)):
        for (method, values), marker in zip(methods.items(), "os^", strict=True):
            mean, error = values[:, k].mean(axis=0), 2 * standard_error(values[:, k])
            axes.errorbar(x, mean, error, label=method, marker=marker, markersize=2, linewidth=1, capsize=2)
            truth = true[:, k].mean(axis=0)
            lost = 1 - truth[mean.argmax()] / truth.max()
            peak = f"{mean.max():.4f} ± {error[mean.argmax()]:.4f}"
            rows.append(
                [name, method, x[mean.argmax()], peak, f"{np.abs(mean - truth).max():.3f}", f"{lost:.1%}"]
            )
        axes.set(title=f"observing {name}", xlabel="x")
    panels[0].set(ylabel="nats")
    panels[0].legend()
    save(figure, "pesc-information.svg")
    header = [
        "observed",
        "method",
        "best x",
        "its value",
        "largest distance from the information",
        "information lost",
    ]
    return f"""## Beside the true mutual information

The same model on the 21 candidates 0, 0.05, …, 1. Twenty batches of 25,000 joint draws give the distribution
of x*, and the bars are two standard errors over the batches. Draws with no feasible point are dropped.

- **PESC** is the certified score for each x*, weighted by that distribution.
- **Rejection sampling** uses the variances of the draws that have each x*. Like PESC, it takes them for
independent Gaussians.
- **Mutual information** is I(x*; y), with no Gaussian approximation: the noise is integrated out on a grid of
y.

![PESC, rejection sampling and the mutual information at each candidate](pesc-information.svg)

{table(header, rows)}

"Information lost" is the share of the best candidate's true information that the method's pick gives up."""


def decoupled_runs(seeds=10):
    toy = Toy(41)
    runs = [toy.pesc(seed, STEPS, decoupled=True) for seed in range(seeds)]
    rows = []
    for steps in (10, 20, STEPS):
        counts = np.sum([[run.tasks[:steps].count((k,)) for k in range(3)] for run in runs], axis=0)
        solved = sum(run.gaps[steps] == 0 for run in runs)
        rows.append([steps, *(f"{share:.0%}" for share in counts / counts.sum()), solved])
    return f"""## Decoupled runs on the toy problem

The [toy problem](pesc-paper.md) minimises f = x₁ + x₂ under two constraints, of which only c₁ is active at
the solution. Here the candidates are a 41 × 41 grid. The GPs have mean 0, RBF kernels of variance 1 with the
fixed lengthscales {", ".join(LENGTHSCALES.values())} for f, c₁ and c₂, and the noise variance {NOISE}. Each
of {seeds} seeds starts from three points at which all tasks are observed. After that, each step observes one
task. The table gives each task's share of those steps.

{table(["first steps", *LENGTHSCALES, "runs that then recommend a best candidate"], rows)}"""


def misprints(seeds=8, steps=12):
    toy, true = Toy(21), scoring.score(WORKED, certify=False, formulas=NO_MISPRINT).values

    def row(name, effect, runs, corrected):
        endings = Counter(run.reason for run in runs if run.reason != "steps-taken")
        stopped = ", ".join(f"{count} `{reason}`" for reason, count in endings.items()) or "none"
        same = sum((a.picks, a.tasks) == (b.picks, b.tasks) for a, b in zip(runs, corrected, strict=True))
        taken, gap = np.mean([len(run.picks) for run in runs]), np.mean([run.gaps[-1] for run in runs])
        return [name, effect, stopped, f"{taken:.1f}", same, f"{gap:.3f}"]

    rows, corrected = [], {}
    studies = [
        ("corrected", NO_MISPRINT, False),
        *((id, f, False) for id, f in MISPRINTS.items() if id != "X7"),
    ]
    studies += [("corrected, decoupled", NO_MISPRINT, True), ("X7, decoupled", MISPRINTS["X7"], True)]
    for name, formulas, decoupled in studies:
        worked = scoring.score(WORKED, certify=False, formulas=formulas)
        effect = (
            f"`{worked.reason}`" if worked.values is None else f"{np.abs(worked.values - true).max():.3f}"
        )
        runs = [toy.pesc(seed, steps, decoupled, formulas) for seed in range(seeds)]
        rows.append(row(name, effect, runs, corrected.setdefault(decoupled, runs)))
    printed_ei = partial(constrained_ei, improvement=printed_improvement)
    for name, pick in (("constrained EI", constrained_ei), ("M2, in constrained EI", printed_ei)):
        runs = [toy.baseline(seed, steps, pick) for seed in range(seeds)]
        rows.append(row(name, "", runs, corrected.setdefault("ei", runs)))
    header = [
        "formula",
        "worked example",
        "runs stopped",
        "mean steps",
        "runs with the same picks",
        "mean final gap",
    ]
    return f"""## One misprint at a time

Each row switches in one formula as printed, taken from the [catalogue of caveats](pesc-caveats.md), and
leaves the rest corrected. They are printing errors: nothing here reflects on the papers' experiments. The
second column is the largest change in a score of the worked example, whose scores reach {true.max():.2f}, or
the reason why there are none. The rest is the toy problem with the GPs above on a 21 × 21 grid, for {seeds}
seeds of {steps} steps. A run's gap is how far its recommendation is above the best feasible candidate, where
an infeasible or missing one counts as 2. A stopped run keeps its last recommendation.

{table(header, rows)}

- A number in the second column means that nothing went visibly wrong. M8 and M16 double every score, so they
keep the picks.
- The gaps do not rank the formulas: there are few seeds, and the runs end while corrected PESC is still
mapping c₁.
- The sum in S38 and J65 is no Gaussian site, so it is applied to the natural parameters.
- X7 matters only where a constraint has inputs that the objective lacks.
- X1 is the candidate's conditioned mean, which no score uses, so it has no row."""


def step_timings(problem, kernels):
    points = problem.candidates.points.nearest

    def scikit_learn():
        for task, kernel in zip(problem.models[0], kernels, strict=True):
            model = GaussianProcessRegressor(kernel, alpha=float(task.noise_variance), optimizer=None)
            model.fit(points[[item.index for item in task.initial]], [float(item.y) for item in task.initial])
            model.predict(points, return_std=True)

    theirs = problem.samples * cpu_time(scikit_learn, 15)[0]
    first, rough = cpu_time(partial(pesc.score, problem, certify=False), 5)
    stamps = []
    pesc.run(problem.replace(steps=6), on_step=lambda step: stamps.append(time.process_time()))
    later = np.median(np.diff(stamps))
    proof, proved = cpu_time(partial(pesc.score, problem), 1)
    return [
        len(set(rough.minimizers[0].indices)),
        f"{theirs:.2f} s",
        f"{first:.2f} s ({first / theirs:.1f}×)",
        f"{later:.2f} s ({later / theirs:.1f}×)",
        f"{proof:.1f} s at {proved.bits} bits",
        f"{float(max(each.width for row in proved.enclosures for each in row)):.0e}",
        f"{np.abs(proved.values - rough.values).max():.0e}",
    ]


def timings():
    smooth = Toy(100).problem(0, points=30)
    lengths = [float(length) for length in LENGTHSCALES.values()]
    objective, *constraints = (
        replace(task, kernel=cgp.kernels.Matern(2.5, length), noise_variance="0.01")
        for task, length in zip((smooth.objective, *smooth.constraints), lengths, strict=True)
    )
    noisy = smooth.replace(objective=objective, constraints=constraints)
    columns = [
        step_timings(smooth, [RBF(length) for length in lengths]),
        step_timings(noisy, [Matern(length, nu=2.5) for length in lengths]),
    ]
    names = [
        "distinct minimisers among the 10",
        "scikit-learn: fit and predict three GPs, 10 times",
        "a float step from nothing, with its random features",
        "a later float step of a run",
        "the certified scores",
        "their widest enclosure",
        "largest error of a float score",
    ]
    return f"""## Timings

The toy problem with 10⁴ candidates, 30 observations, 2 constraints and 10 samples. A step is the posteriors,
the sampling, EP and all scores. The aim is at most 5× scikit-learn's fit and predict of the three GPs for
each sample. Times are CPU time on one thread: medians, but for the proof, which is run once.

{table(["", f"RBF, noise {NOISE}", "Matérn 5/2, noise 0.01"], zip(names, *columns, strict=True))}

{machine("scikit-learn")}"""


def main():
    parts = [
        "# PESC on finite candidates\n\nMade by `python reports/pesc.py`. "
        "[The manual](../docs/pesc.md) describes the method and cites its papers, and "
        "[another report](pesc-paper.md) compares it with constrained expected improvement."
    ]
    for section in (worked_example, against_information, decoupled_runs, misprints, timings):
        seconds, text = cpu_time(section, 1)
        print(f"{section.__name__}: {seconds:.0f} s", file=sys.stderr)
        parts.append(text)
    write("pesc.md", parts)


if __name__ == "__main__":
    main()
