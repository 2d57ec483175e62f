"""The toy problem of the PESC paper on a grid, and a constrained EI whose formula can be misprinted."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from scipy.stats import qmc

import certified_gp as cgp
from certified_gp import pesc
from certified_gp.pesc import equations
from certified_gp.pesc.approx_arithmetic import FLOATS
from certified_gp.pesc.approx_scores import FloatModels
from certified_gp.pesc.formulas import CORRECTED
from certified_gp.pesc.tasks import admitted

LENGTHSCALES = {"f": "1", "c1": "0.2", "c2": "1"}
NOISE = "1e-6"


@dataclass(frozen=True)
class Outcome:
    """`gaps[n]` is the gap after n steps. A run that stops early keeps its last recommendation."""

    gaps: np.ndarray
    picks: tuple[int, ...]
    tasks: tuple[tuple[int, ...], ...] = ()
    reason: str = "steps-taken"


class Toy:
    def __init__(self, side=101):
        self.side = side
        axis = [Fraction(i, side - 1) for i in range(side)]
        self.candidates = cgp.Candidates.grid(axis, axis)
        x1, x2 = self.candidates.points.nearest.T
        wave = 0.5 * np.sin(2 * math.pi * (x1**2 - 2 * x2))
        self.values = np.array([x1 + x2, wave + x1 + 2 * x2 - 1.5, 1.5 - x1**2 - x2**2])
        feasible = (self.values[1:] >= 0).all(axis=0)
        self.best, self.worst = self.values[0, feasible].min(), self.values[0].max()
        self._gaps = (np.where(feasible, self.values[0], self.worst) - self.best).round(12)

    def gap(self, recommendation):
        return self.worst - self.best if recommendation is None else self._gaps[recommendation.index]

    def problem(self, seed, points=3, **settings):
        design = np.rint(qmc.LatinHypercube(2, seed=seed).random(points) * (self.side - 1)).astype(int)
        start = (design @ [self.side, 1]).tolist()
        objective, *constraints = (
            pesc.Task(
                name=name,
                kernel=cgp.kernels.RBF(lengthscale),
                noise_variance=NOISE,
                initial=[(index, values[index]) for index in start],
                oracle=values,
            )
            for (name, lengthscale), values in zip(LENGTHSCALES.items(), self.values, strict=True)
        )
        return pesc.PescProblem(
            candidates=self.candidates, objective=objective, constraints=constraints, seed=seed, **settings
        )

    def pesc(self, seed, steps, decoupled=False, formulas=CORRECTED):
        problem = self.problem(seed, steps=steps, decoupled=decoupled)
        start, result = pesc.run(problem.replace(steps=0)), pesc.run(problem, formulas=formulas)
        gaps = [self.gap(each.recommendation) for each in (start, *result.trace)]
        return Outcome(
            np.pad(gaps, (0, steps + 1 - len(gaps)), mode="edge"),
            tuple(result.indices),
            tuple(step.tasks for step in result.trace),
            str(result.reason),
        )

    def baseline(self, seed, steps, pick):
        """A coupled search that calls pick(models), with PESC's GPs and recommendations."""
        problem = self.problem(seed)
        models = FloatModels(problem, admitted(problem), steps)
        gaps, picks = [self.gap(models.recommend())], []
        for _ in range(steps):
            picks.append(pick(models))
            for position, values in enumerate(self.values):
                models.observe(position, picks[-1], Fraction(values[picks[-1]]))
            gaps.append(self.gap(models.recommend()))
        return Outcome(np.array(gaps), tuple(picks))


def corrected_improvement(mean, variance, best):
    return equations.expected_improvement(mean, variance, best, FLOATS)


def constrained_ei(models, improvement=corrected_improvement):
    """EI over the recommendation's mean times the chance of feasibility, or that chance alone without one."""
    objective, *constraints = models.posteriors(models.sets[0])
    scores = np.prod([task.probability_nonnegative() for task in constraints], axis=0)
    if incumbent := models.recommend():
        scores *= improvement(objective.mean, objective.resolved(objective.variance), incumbent.mean)
    return int(np.argmax(scores))
