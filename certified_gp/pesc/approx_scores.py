"""Everything that PESC does in floats at one step: posteriors, minimisers, scores and a recommendation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.limits import require_at_most
from certified_gp.pesc import conditioning
from certified_gp.pesc.approx_arithmetic import FLOATS
from certified_gp.pesc.approx_bases import Basis, basis_for
from certified_gp.pesc.approx_ep import FloatEp
from certified_gp.pesc.approx_posterior import FloatPosterior, FloatPrior
from certified_gp.pesc.failures import Failure
from certified_gp.pesc.formulas import CORRECTED, Formulas
from certified_gp.pesc.problem import PescProblem, Sampler
from certified_gp.pesc.results import Recommendation
from certified_gp.pesc.sampling import Minimizers, sample_minimizers
from certified_gp.pesc.tasks import TaskModel, TaskSet

TOLERANCE = 1e-6
MAX_INPUTS = 2000
MAX_ENTRIES = 200_000_000
_BATCH, _BATCH_ENTRIES = 16, 2**22  # minimisers swept together, and entries of their covariances


class FloatModels:
    """The float state of a problem. Kernel rows and bases are kept from one observation to the next."""

    def __init__(
        self, problem: PescProblem, sets: Sequence[TaskSet], steps: int = 0, formulas: Formulas = CORRECTED
    ) -> None:
        self.problem, self.sets, self._formulas = problem, sets, formulas
        models = dict.fromkeys(task for each in sets for task in each.tasks)
        size = len(problem.candidates)
        inputs = min(size, steps + max(task.input_count for task in models))
        require_at_most(inputs, MAX_INPUTS, "the number of distinct inputs that a task observes")
        require_at_most(size * (inputs + 1) * len(models), MAX_ENTRIES, "candidates × observed inputs × GPs")
        self._generator = np.random.default_rng(problem.seed)
        self._priors = {task: FloatPrior(task) for task in models}
        self._bases: dict[TaskModel, Basis] = {}
        self._posteriors: dict[TaskModel, FloatPosterior] = {}

    def observe(self, position: int, index: int, y: Fraction) -> None:
        """Give the task at this position a value, under every hyperparameter sample."""
        for task in {each.tasks[position] for each in self.sets}:
            task.observe(index, y)
            self._posteriors.pop(task, None)

    def posteriors(self, tasks: TaskSet) -> list[FloatPosterior]:
        for task in tasks.tasks:
            if task not in self._posteriors:
                self._posteriors[task] = FloatPosterior(task, self._priors[task])
        return [self._posteriors[task] for task in tasks.tasks]

    def bases(self, tasks: TaskSet) -> list[Basis]:
        sampler, features = Sampler(self.problem.sampler), self.problem.features
        for task in tasks.tasks:
            if task not in self._bases:
                self._bases[task] = basis_for(self._priors[task], sampler, features, self._generator)
        return [self._bases[task] for task in tasks.tasks]

    @np.errstate(all="ignore")
    def sample(self) -> tuple[Minimizers, ...]:
        """New minimisers under each hyperparameter sample."""
        return tuple(
            sample_minimizers(self.posteriors(each), self.bases(each), self.problem.samples, self._generator)
            for each in self.sets
        )

    @np.errstate(all="ignore")
    def scores(
        self, minimizers: Sequence[Minimizers], leave_out: bool = False
    ) -> tuple[Floats, tuple[Minimizers, ...]]:
        """[task, candidate], averaged over the minimisers and then over the hyperparameter samples.

        With `leave_out`, a sampled minimiser for which EP fails is recorded in the minimisers that are
        returned, and the average is over the others. With no others, the failure is raised all the same.
        """
        total, recorded = np.zeros((len(self.problem.names), len(self.problem.candidates))), []
        for each, found in zip(self.sets, minimizers, strict=True):
            counts, goes_on = Counter(found.indices), leave_out and found.draws > 0
            summed, failures = self._summed(each, counts, goes_on)
            failed = [star for star in counts if star in failures]
            if failed and not goes_on:
                raise failures[failed[0]].at_minimizer(failed[0])
            if len(failed) == len(counts):
                raise failures[failed[-1]].at_minimizer(failed[-1])
            total += summed / (counts.total() - sum(counts[star] for star in failed))
            left_out = tuple((star, failures[star].reason.value) for star in failed)
            recorded.append(replace(found, left_out=left_out))
        return total / len(self.sets), tuple(recorded)

    def _summed(
        self, tasks: TaskSet, counts: Counter[int], goes_on: bool
    ) -> tuple[Floats, dict[int, Failure]]:
        """The scores summed over the minimisers for which EP succeeds, and why it fails for the others."""
        posteriors, inputs, stars = self.posteriors(tasks), tasks.observed_inputs(), list(counts)
        summed, failures = np.zeros((len(posteriors), len(self.problem.candidates))), {}
        entries = max(len(posteriors) * (len(inputs) + 1) ** 2, summed.size)
        size = min(max(_BATCH_ENTRIES // entries, 1), _BATCH)
        for start in range(0, len(stars), size):
            batch, gaussians = {star: tasks.represented(star) for star in stars[start : start + size]}, {}
            for posterior in posteriors:
                posterior.prepare(inputs, [points[-1] for points in batch.values()])
            for star, points in batch.items():
                try:
                    gaussians[star] = conditioning.gaussians_at(posteriors, points)
                except Failure as failure:
                    failures[star] = failure
            ep = FloatEp(gaussians, TOLERANCE, self.problem.max_sweeps, self._formulas)
            for star, given in gaussians.items():
                try:
                    absorbed = conditioning.absorb_sites(given, ep.sites(star), FLOATS)
                    points, settled = batch[star], tasks.all_copies(batch[star])
                    drops = conditioning.entropy_drops(posteriors, points, absorbed, settled, self._formulas)
                    summed += counts[star] * drops
                except Failure as failure:
                    failures[star] = failure
            if failures and not goes_on:
                break
        return summed, failures

    def recommend(self) -> Recommendation | None:
        """The lowest posterior mean among candidates that meet each constraint with enough probability."""
        samples = [self.posteriors(each) for each in self.sets]
        mean = np.mean([tasks[0].mean for tasks in samples], axis=0)
        each_sample = [[task.probability_nonnegative() for task in tasks[1:]] for tasks in samples]
        chances = np.mean(each_sample, axis=0).reshape(-1, len(mean))
        safe = np.flatnonzero((chances >= self.problem.confidence).all(axis=0))
        if not len(safe):
            return None
        index = int(safe[np.argmin(mean[safe])])
        x = tuple(self.problem.candidates.texts(index))
        return Recommendation(index, x, float(mean[index]), tuple(chances[:, index].tolist()))
