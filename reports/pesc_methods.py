"""The picks of certified-gp's PESC and of its constrained EI, as `pesc_benchmarks.gaps` asks for them."""

from collections import Counter
from fractions import Fraction

import numpy as np
from scipy import special

import certified_gp as cgp
from certified_gp import pesc
from certified_gp.acquisitions import EI
from certified_gp.acquisitions.constrained import Certainty, Constrained
from certified_gp.judging.lists.selection import Selection

FEATURES = 400


def _kernel(model):
    return cgp.kernels.RBF(model.lengthscales.tolist(), variance=model.variance)


class Pesc:
    """`counts` tallies the sampled minimisers, and those that were left out because EP failed."""

    def __init__(self):
        self.counts = Counter()

    def __call__(self, state, count):
        def task(position):
            model = state.models[position]
            return pesc.Task(
                kernel=_kernel(model),
                noise_variance=model.noise,
                initial=list(enumerate(state.y[position].tolist())),
                oracle=lambda index, x: state.measured(state.points[[index]])[position, 0],
            )

        objective, *constraints = map(task, range(len(state.models)))
        problem = pesc.PescProblem(
            candidates=state.points,
            objective=objective,
            constraints=constraints,
            steps=count,
            samples=state.benchmark.samples,
            sampler="features",
            features=FEATURES,
            seed=state.seed,
        )
        result = pesc.run(problem)
        for step in result.trace:
            self.counts["minimizers"] += len(step.minimizers[0].indices)
            self.counts["left out"] += step.minimizers[0].left_out_draws
        if result.reason != "steps-taken":
            self.counts[f"stopped: {result.reason}"] += 1
        return result.indices, [[float(y) for y in step.y] for step in result.trace]


class ConstrainedEi:
    """The selection behind `cgp.choose`, on posteriors that grow by one row with each pick."""

    def __init__(self):
        self.counts = Counter()

    def __call__(self, state, count):
        seen = state.points[: state.y.shape[1]]
        posteriors = [
            cgp.GP(_kernel(model), model.noise).condition(seen, y).on(state.points)
            for model, y in zip(state.models, state.y, strict=True)
        ]
        indices, values, best = [], [], state.best_mean
        while True:
            rule = EI(best, minimize=True) if best < np.inf else Certainty()
            score = Constrained(rule, dict.fromkeys(range(1, len(posteriors)), (0, None)))
            leaders = Selection.of(posteriors, score).maximiser().indices
            self.counts["undecided"] += len(leaders) > 1
            indices.append(int(leaders[0]))
            values.append(state.measured(state.points[indices[-1:]])[:, 0].tolist())
            if len(indices) == count:
                return indices, values
            posteriors = [
                posterior.after(indices[-1], Fraction(y), Fraction(model.noise))
                for posterior, y, model in zip(posteriors, values[-1], state.models, strict=True)
            ]
            best = _lowest_safe_mean(posteriors, state.benchmark.confidence)


def _lowest_safe_mean(posteriors, confidence):
    """The posterior mean at the candidate that would be recommended now."""
    objective, *constraints = (posterior.cheapest_float_rung().bounds() for posterior in posteriors)
    margins = [
        each.mean_low - special.ndtri(confidence) * np.sqrt(each.variance_high) for each in constraints
    ]
    return float(objective.mean_low[(np.array(margins) >= 0).all(axis=0)].min(initial=np.inf))
