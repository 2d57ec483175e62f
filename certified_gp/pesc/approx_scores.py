"""Everything that PESC does in floats at one step: posteriors, minimisers, scores and a recommendation."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.limits import require_at_most
from certified_gp.pesc import approx_ep, conditioning, ep
from certified_gp.pesc.approx_bases import Basis, basis_for
from certified_gp.pesc.approx_numerics import FLOATS
from certified_gp.pesc.approx_posterior import FloatPosterior, FloatPrior
from certified_gp.pesc.ball_numerics import BALLS
from certified_gp.pesc.ep import Factors, Sites
from certified_gp.pesc.failures import Failure
from certified_gp.pesc.formulas import CORRECTED, Formulas
from certified_gp.pesc.problem import PescProblem, Sampler
from certified_gp.pesc.results import Recommendation
from certified_gp.pesc.sampling import Minimizers, sample_minimizers
from certified_gp.pesc.tasks import TaskModel, TaskSet

TOLERANCE = 1e-6
MAX_INPUTS = 2000
MAX_ENTRIES = 200_000_000
# At a depth of z standard deviations a sweep loses a factor z⁶ of its accuracy, so doubles last until here.
_FAR_TAIL = 25
_TAIL_BITS = 256
_BATCH, _BATCH_ENTRIES = 16, 2**22  # minimisers swept together, and entries of their covariances


class FloatModels:
    """The float state of a problem. Kernel rows and bases are kept from one observation to the next."""

    def __init__(
        self, problem: PescProblem, sets: Sequence[TaskSet], steps: int = 0, formulas: Formulas = CORRECTED
    ) -> None:
        self.problem, self.sets, self._formulas = problem, sets, formulas
        models = dict.fromkeys(task for each in sets for task in each.tasks)
        size = len(problem.candidates)
        inputs = min(size, steps + max(len({datum[0] for datum in task.data}) for task in models))
        require_at_most(inputs, MAX_INPUTS, "the number of distinct inputs that a task observes")
        require_at_most(size * (inputs + 1) * len(models), MAX_ENTRIES, "candidates × observed inputs × GPs")
        self._generator = np.random.default_rng(problem.seed)
        self._priors = {task: FloatPrior(task) for task in models}
        self._bases: dict[TaskModel, Basis] = {}
        self._posteriors: dict[TaskModel, tuple[int, FloatPosterior]] = {}

    def posteriors(self, tasks: TaskSet) -> list[FloatPosterior]:
        for task in tasks.tasks:
            if task not in self._posteriors or self._posteriors[task][0] != len(task.data):
                with np.errstate(all="ignore"):
                    self._posteriors[task] = len(task.data), FloatPosterior(task, self._priors[task])
        return [self._posteriors[task][1] for task in tasks.tasks]

    def bases(self, tasks: TaskSet) -> list[Basis]:
        sampler, features = Sampler(self.problem.sampler), self.problem.features
        for task in tasks.tasks:
            if task not in self._bases:
                self._bases[task] = basis_for(self._priors[task], sampler, features, self._generator)
        return [self._bases[task] for task in tasks.tasks]

    def sample(self) -> tuple[Minimizers, ...]:
        """New minimisers under each hyperparameter sample."""
        with np.errstate(all="ignore"):
            return tuple(
                sample_minimizers(
                    self.posteriors(each), self.bases(each), self.problem.samples, self._generator
                )
                for each in self.sets
            )

    def scores(
        self, minimizers: Sequence[Minimizers], leave_out: bool = False
    ) -> tuple[Floats, tuple[Minimizers, ...]]:
        """[task, candidate], averaged over the minimisers and then over the hyperparameter samples.

        With `leave_out`, a sampled minimiser for which EP fails is recorded in the minimisers that are
        returned, and the average is over the others. With no others, the failure is raised all the same.
        """
        total = np.zeros((len(self.problem.names), len(self.problem.candidates)))
        recorded = []
        for each, found in zip(self.sets, minimizers, strict=True):
            counts, left_out = Counter(found.indices), []
            summed, used = np.zeros_like(total), 0
            with np.errstate(all="ignore"):
                for star, drops in self._each_minimizer(each, list(counts)):
                    if isinstance(drops, Failure):
                        left_out.append((star, drops.reason.value))
                        if not (leave_out and found.draws) or len(left_out) == len(counts):
                            raise drops.at_minimizer(star)
                    else:
                        summed += counts[star] * drops
                        used += counts[star]
            total += summed / used
            recorded.append(replace(found, left_out=tuple(left_out)))
        return total / len(self.sets), tuple(recorded)

    def _each_minimizer(self, tasks: TaskSet, stars: list[int]) -> Iterator[tuple[int, Floats | Failure]]:
        """The scores for each minimiser in turn, or why there are none."""
        posteriors, inputs = self.posteriors(tasks), tasks.observed_inputs()
        entries = len(posteriors) * max((len(inputs) + 1) ** 2, len(self.problem.candidates))
        size = min(max(_BATCH_ENTRIES // entries, 1), _BATCH)
        for batch in (stars[start : start + size] for start in range(0, len(stars), size)):
            points = {star: tasks.represented(star) for star in batch}
            for posterior in posteriors:
                posterior.prepare(inputs, [each[-1] for each in points.values()])
            factors, results = {}, dict[int, Floats | Failure]()
            for star in batch:
                try:
                    factors[star] = conditioning.factors_at(posteriors, points[star], FLOATS)
                except Failure as failure:
                    results[star] = failure
            quick = self._quick_sites(factors)
            for star, each in factors.items():
                try:
                    if isinstance(sites := quick.get(star) or self._sites(each), Failure):
                        raise sites
                    absorbed = conditioning.absorb_sites(each, sites, FLOATS)
                    settled = tasks.all_copies(points[star])
                    results[star] = conditioning.entropy_drops(
                        posteriors, points[star], absorbed, settled, FLOATS, self._formulas
                    )
                except Failure as failure:
                    results[star] = failure
            yield from ((star, results[star]) for star in batch)

    def _quick_sites(self, factors: dict[int, Factors]) -> dict[int, Sites | Failure]:
        if self._formulas is not CORRECTED:
            return {}
        ordinary = {star: each for star, each in factors.items() if ep.depths(each).max() < _FAR_TAIL}
        found = approx_ep.fixed_points(list(ordinary.values()), TOLERANCE, self.problem.max_sweeps)
        return dict(zip(ordinary, found, strict=True))

    def _sites(self, factors: Factors) -> Sites:
        sweeps = self.problem.max_sweeps
        if ep.depths(factors).max() < _FAR_TAIL or self._formulas is not CORRECTED:
            return ep.approximate_fixed_point(factors, FLOATS, TOLERANCE, sweeps, self._formulas)
        with working_precision(_TAIL_BITS):
            longer = Factors(BALLS.point(factors.mean), BALLS.point(factors.covariance), factors.signs)
            return Sites(*map(BALLS.floats, ep.approximate_fixed_point(longer, BALLS, TOLERANCE, sweeps)))

    def certain(self) -> Mask:
        """[task, candidate]: where some sample already knows the value, so that observing it is no use."""
        certain: Mask = np.any(
            [[task.certain for task in self.posteriors(each)] for each in self.sets], axis=0
        )
        return certain

    def recommend(self) -> Recommendation | None:
        """The lowest posterior mean among candidates that meet each constraint with enough probability."""
        samples = [self.posteriors(each) for each in self.sets]
        mean = np.mean([tasks[0].mean for tasks in samples], axis=0)
        chances = np.mean(
            [[task.probability_nonnegative() for task in tasks[1:]] for tasks in samples], axis=0
        )
        chances = chances.reshape(-1, len(mean))
        safe = np.flatnonzero((chances >= self.problem.confidence).all(axis=0))
        if not len(safe):
            return None
        index = int(safe[np.argmin(mean[safe])])
        x = tuple(self.problem.candidates.texts(index))
        return Recommendation(index, x, float(mean[index]), tuple(chances[:, index].tolist()))
