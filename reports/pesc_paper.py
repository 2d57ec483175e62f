"""Write reports/pesc-paper.md and its figure. It takes about fifteen minutes of one core.

`python reports/pesc_paper.py FOLDER` keeps each finished run in FOLDER, and skips those that it finds there.
"""

import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import json
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import pesc_benchmarks as setting
from matplotlib.figure import Figure
from measuring import machine, save, table, write
from pesc_benchmarks import DrawnFunctions, ToyProblem, gaps
from pesc_methods import FEATURES, ConstrainedEi, Pesc

SEEDS, RESAMPLES = 100, 4000
LEVEL = 2e-4  # The search for a recommendation resolves gaps to about half of this.
METHODS = {"PESC": Pesc, "constrained EI": ConstrainedEi}
# The logarithms of the paper's gaps for the two methods, read off its Figure 2 to about 0.05.
PAPER = {
    DrawnFunctions: {
        13: (-0.35, -0.3),
        25: (-1.1, -0.85),
        49: (-2.0, -1.45),
        73: (-2.35, -1.65),
        97: (-2.6, -1.75),
    },
    ToyProblem: {
        5: (-0.35, -0.2),
        10: (-0.6, -0.35),
        15: (-0.8, -0.6),
        20: (-1.3, -0.8),
        30: (-2.1, -1.2),
        37: (-2.3, -1.6),
    },
}
SHORTEST, LONGEST = setting.LENGTHSCALE_RANGE
DIFFERENCES = [
    (
        "seeds",
        "500",
        f"{SEEDS}",
    ),
    (
        "where a pick may lie",
        "anywhere in the square",
        f"among {setting.SPREAD} points spread over the square, {setting.NEARBY} near the current "
        "recommendation at scales from 0.001 to 0.1, and the observed inputs",
    ),
    (
        "how often those points are drawn anew",
        "",
        f"every {DrawnFunctions.stretch} evaluations in (a), and after each in (c), by the same rule "
        "for both methods",
    ),
    (
        "samples of the minimiser in (a)",
        "not stated for this figure, and 50 in Figure 1(b)",
        f"{DrawnFunctions.samples}",
    ),
    (
        "samples of the minimiser in (c)",
        "10",
        f"{ToyProblem.samples}",
    ),
    (
        "the basis of the draws",
        "finite, of a size not stated in the main text",
        f"{FEATURES} random features",
    ),
    (
        "the GPs in (c)",
        "no mean, bounds or noise are stated",
        f"mean 0, a lengthscale from {SHORTEST} to {LONGEST} for each axis, and a noise variance of "
        f"{setting.NUGGET:g} times the kernel's",
    ),
    (
        "when no point is safe enough to recommend",
        "not stated",
        "it counts as infeasible, and constrained EI seeks feasibility alone",
    ),
    (
        "what constrained EI improves on",
        "the lowest posterior mean where the constraints are satisfied",
        "the lowest posterior mean among the points that are safe enough to recommend",
    ),
    (
        "further methods",
        "rejection sampling in (a), an augmented Lagrangian in (c)",
        "none",
    ),
]


def one_run(folder, benchmark, method, seed):
    path = folder / f"{benchmark.__name__}-{method.__name__}-{seed}.json"
    if not path.exists():
        pick, start = method(), time.process_time()
        found = gaps(benchmark, pick, seed)
        run = {"gaps": found, "counts": pick.counts, "seconds": time.process_time() - start}
        path.write_text(json.dumps(run))
    return json.loads(path.read_text())


def conclusion(paper, difference, larger, leaders, won):
    """`larger` counts the rows in which each method's gap is above the paper's, and `won` its seeds."""
    ours, theirs = paper[max(paper)]
    text = (
        f"The final difference in log₁₀ is {difference:+.2f}, and in the paper it is {ours - theirs:+.2f}. "
        f"Of the {len(paper)} rows, PESC is ahead in {leaders.count('PESC')} and constrained EI in "
        f"{leaders.count('constrained EI')}. The gap is larger than the paper's in {larger[0]} of them for "
        f"PESC, and in {larger[1]} for constrained EI."
    )
    if 2 * sum(won) < SEEDS:
        text += f" Most seeds tie, so **the difference rests on {sum(won)} runs**, and its size is uncertain."
    return text


class Comparison:
    """Both methods on one benchmark. Arrays are indexed [method, seed or resample, evaluations]."""

    def __init__(self, folder, benchmark, average):
        self.benchmark, self.name = benchmark, average.__name__
        runs = [
            [one_run(folder, benchmark, each, seed) for seed in range(SEEDS)] for each in METHODS.values()
        ]
        self.marks = list(range(benchmark.steps, 0, -benchmark.stretch))[::-1]
        self.gaps = np.array([[[run["gaps"][str(n)] for n in self.marks] for run in each] for each in runs])
        self.counts = [sum((Counter(run["counts"]) for run in each), Counter()) for each in runs]
        self.seconds = [sum(run["seconds"] for run in each) for each in runs]
        self.curves = np.log10(average(self.gaps, axis=1))
        # Both methods get the same resamples of the seeds, which keeps their runs paired.
        chosen = np.random.default_rng(0).integers(SEEDS, size=(RESAMPLES, SEEDS))
        self.resampled = np.log10([average(self.gaps[:, seeds], axis=1) for seeds in chosen]).swapaxes(0, 1)
        self.errors = self.resampled.std(axis=1)
        self.intervals = np.percentile(self.resampled[0] - self.resampled[1], [2.5, 97.5], axis=0)

    def draw(self, axes, title):
        paper = np.array(list(PAPER[self.benchmark].values())).T
        for name, curve, error, theirs, colour in zip(
            METHODS, self.curves, self.errors, paper, ("C1", "k"), strict=True
        ):
            axes.errorbar(self.marks, curve, error, color=colour, label=name, linewidth=1, capsize=1.5)
            axes.plot(list(PAPER[self.benchmark]), theirs, "x:", color=colour, label=f"{name}, in the paper")
        axes.set(
            title=title, xlabel="evaluations after the first three", ylabel=f"log₁₀ of the {self.name} gap"
        )
        axes.legend(fontsize="small")

    def verdict(self, evaluations):
        low, high = self.intervals[:, self.marks.index(evaluations)]
        return "PESC" if high < 0 else "constrained EI" if low > 0 else "neither"

    def summary(self):
        leader, (ours, theirs) = self.verdict(self.marks[-1]), 10 ** self.curves[:, -1]
        finding = "neither method is clearly ahead" if leader == "neither" else f"{leader} is ahead"
        won, lost = self.seeds_won(self.marks[-1])
        return (
            f"**After {self.marks[-1]} evaluations {finding} in the {self.name}, and {SEEDS - won - lost} of "
            f"{SEEDS} seeds tie.** PESC wins {won} seeds and constrained EI {lost}. The {self.name} gap is "
            f"{ours:.2g} for PESC and {theirs:.2g} for constrained EI."
        )

    def seeds_won(self, evaluations):
        ours, theirs = self.gaps[:, :, self.marks.index(evaluations)]
        return (ours < theirs - LEVEL).sum(), (theirs < ours - LEVEL).sum()

    def against_the_paper(self):
        paper = PAPER[self.benchmark]
        here = self.curves[:, [self.marks.index(evaluations) for evaluations in paper]]
        larger = (here > np.array(list(paper.values())).T).sum(axis=1)
        return conclusion(
            paper,
            here[0, -1] - here[1, -1],
            larger,
            list(map(self.verdict, paper)),
            self.seeds_won(max(paper)),
        )

    def rows(self):
        header = ["evaluations", *METHODS, "difference (95% interval)", "ahead", "seeds won by each", "ties"]
        rows = []
        for evaluations, paper in PAPER[self.benchmark].items():
            at = self.marks.index(evaluations)
            (low, high), (won, lost) = self.intervals[:, at], self.seeds_won(evaluations)
            rows.append(
                [
                    evaluations,
                    *(
                        f"{a:.2f} ± {b:.2f}"
                        for a, b in zip(self.curves[:, at], self.errors[:, at], strict=True)
                    ),
                    f"{self.curves[0, at] - self.curves[1, at]:+.2f} ({low:+.2f} to {high:+.2f})",
                    self.verdict(evaluations),
                    f"{won} to {lost}",
                    SEEDS - won - lost,
                    "{} and {}".format(*paper),
                ]
            )
        return table([*header, "the paper's two"], rows)

    def details(self):
        last, counts = self.gaps[:, :, -1], self.counts[0]
        other = np.mean if self.name == "median" else np.median
        stops = sum(count for key, count in counts.items() if key.startswith("stopped"))
        return f"""At the end, the {other.__name__} gap is {other(last[0]):.2g} for PESC and
{other(last[1]):.2g} for constrained EI. The gap is above 0.1 in {(last[0] > 0.1).sum()} and
{(last[1] > 0.1).sum()} of their runs, and the smallest in any run is {last.min():.0e}. EP failed for
{counts["left out"]:,} of {counts["minimizers"]:,} sampled minimisers, which were left out. In {stops} further
steps it failed for all of them, and the step was taken again with new candidates and samples. The runs took
{self.seconds[0]:.0f} s and {self.seconds[1]:.0f} s of CPU time."""


def report(folder):
    drawn, toy = Comparison(folder, DrawnFunctions, np.median), Comparison(folder, ToyProblem, np.mean)
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    drawn.draw(left, "Figure 2(a): functions drawn from the prior")
    toy.draw(right, "Figure 2(c): the toy problem")
    save(figure, "pesc-paper.svg")
    return f"""# PESC against constrained EI, as in the paper

Made by `python reports/pesc_paper.py`. It repeats Figures 2(a) and 2(c) of Hernández-Lobato, Gelbart,
Hoffman, Adams and Ghahramani, "Predictive Entropy Search for Bayesian Optimization with Unknown Constraints"
(ICML 2015). The paper has [PESC](../docs/pesc.md) ahead of constrained expected improvement (EI) in both.

The picks come from `pesc.run` and from this project's certified constrained EI. After some evaluations, a
method recommends the point with the lowest posterior mean of f, among those that meet each constraint with a
given probability. The *gap* is how far f at that point is from the true constrained minimum on the continuous
square. An infeasible recommendation counts as the largest value of f.

![The gap against the number of evaluations, here and in the paper](pesc-paper.svg)

Each curve is over {SEEDS} seeds. A seed gives both methods the same functions and the same three starting
points, from a Latin hypercube. The bars, and each ± below, are one standard error from the bootstrap. The
tables give log₁₀ of the gap, so lower is better. A method counts as ahead when the 95% interval of the
difference, from a bootstrap of the paired runs, excludes 0. The intervals are not adjusted for there being
several rows. A seed is won by a method if its gap is lower by more than {LEVEL:g}, and is otherwise a tie.

## Figure 2(a): functions drawn from the prior

The objective and one constraint are drawn from a GP with an RBF kernel of variance 1 and lengthscale 0.1, on
the unit square. Observations have the noise variance 0.01, and the methods know these hyperparameters. A
recommendation must be feasible with probability 0.95. Like the paper, we report the median over the seeds.

{drawn.summary()}

{drawn.rows()}

{drawn.details()}

{drawn.against_the_paper()}

## Figure 2(c): the toy problem

Minimise x₁ + x₂ on the unit square, subject to c₁ = ½ sin(2π(x₁² − 2x₂)) + x₁ + 2x₂ − 1.5 ≥ 0 and c₂ = 1.5 −
x₁² − x₂² ≥ 0. Observations have no noise. Each task has an RBF kernel, whose hyperparameters are fitted by
maximum likelihood after every evaluation. A recommendation must meet each constraint with probability 0.975.
Like the paper, we report the mean over the seeds, which a few poor runs can dominate.

{toy.summary()}

{toy.rows()}

{toy.details()}

{toy.against_the_paper()}

## What was checked, and what differs

Every setting above was checked against sections 2.1 and 4 to 4.3 of the paper. So was the way in which
functions are drawn: as the posterior mean given a draw at 1,000 Halton points. The paper's curves were read
off its figure. They end at 97 and 37 evaluations, which we take to exclude the first three.
The authors' code was not consulted, so what the paper leaves open could not be checked. We did not isolate
which of the differences below move the curves.

{table(["", "the paper", "here"], DIFFERENCES)}

{machine("scipy")}"""


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write("pesc-paper.md", [report(Path(sys.argv[1] if len(sys.argv) > 1 else scratch))])
