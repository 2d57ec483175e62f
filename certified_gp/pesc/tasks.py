"""The validated GPs of a problem and their data, before any arithmetic is chosen."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

from certified_gp.gp.posterior import Posterior, Solver
from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.gp.rungs.ball import BallRung
from certified_gp.gp.rungs.base import FineRung
from certified_gp.gp.rungs.float64 import kernel_in_range
from certified_gp.kernels import entries
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.exact.scalars import finite
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.problem import PescProblem
from certified_gp.records import Stop
from certified_gp.search.conditioning import initial_data, solver_for
from certified_gp.search.problem.problem import Problem
from certified_gp.status import Backend


class TaskModel:
    """One task under one hyperparameter sample. `data` grows during a run.

    `known` holds values that the model fixes exactly: those observed without noise, and any found later.
    """

    def __init__(self, problem: Problem, name: str) -> None:
        solver = solver_for(problem)
        if isinstance(solver, Stop):
            raise Failure.of(solver, name)
        self.problem, self.name, self.prior = problem, name, solver.prior
        self.noise = finite(problem.noise_variance)
        self.data = initial_data(problem)
        self.known = {index: y for index, y, noise in self.data if noise == 0}
        # A budget below the first ball rung is meant for the proof, and must not starve the floats.
        bits = problem.max_precision and max(problem.max_precision, FIRST_BITS)
        self._solver = Solver(self.prior, Backend.AUTO, bits, len(self.data), self.prior.size)
        self._latest: Posterior | None = None

    def observe(self, index: int, y: Fraction) -> None:
        self.data.append((index, y, self.noise))
        if self.noise == 0:
            self.known[index] = y

    @property
    def input_count(self) -> int:
        return len({index for index, _, _ in self.data})

    def posterior(self) -> Posterior:
        """The posterior given all data so far. Each new observation costs one more row of the factor."""
        while self._latest is None or self._latest.t < len(self.data):
            old = self._latest
            new = self._solver.posterior(self.data) if old is None else old.after(*self.data[old.t])
            if isinstance(new, Stop):
                raise Failure.of(new, self.name)
            self._latest = new
        return self._latest

    def ball_rung(self, bits: int) -> BallRung:
        rung = self.posterior().fine_rung(bits)
        if not isinstance(rung, BallRung):
            # If no precision within the problem's own budget proves C definite, that is the reason to give.
            solver = Solver(self.prior, Backend.BALL, self.problem.max_precision, 0, self.prior.size)
            if isinstance(stop := solver.posterior(self.data), Stop):
                raise Failure.of(stop, self.name)
            raise Failure(PescReason.PROOF_FAILED, f"the posterior of {self.name} was not enclosed")
        return rung

    @cached_property
    def float_kernel(self) -> FloatKernel | None:
        """The kernel in doubles and in pairs of doubles, if their error bounds apply to this prior."""
        return kernel_in_range(self.prior)

    def exact_value(self, index: int) -> Fraction | None:
        """The value at a candidate, if its variance is proved to be 0."""
        if self.prior.variance(index) == 0:
            return self.prior.mean(index)
        posterior = self.posterior()
        for site, residual in posterior.noiseless.items():
            if self.move_together(index, site):
                return self.prior.mean(index) + residual
        moments = posterior.exact_moments(index, self._rational_rung())
        return moments[0] if moments is not None and moments[1] == 0 else None

    def exact_difference(self, index: int, star: int) -> Fraction | None:
        """f(index) − f(star), if its variance is proved to be 0."""
        if self.move_together(index, star):
            return self.prior.mean(index) - self.prior.mean(star)
        first, second = self.exact_value(index), self.exact_value(star)
        if first is not None and second is not None:
            return first - second
        rung = self._rational_rung()
        moments = [self.posterior().exact_moments(each, rung) for each in (index, star)]
        if rung is None or moments[0] is None or moments[1] is None:
            return None
        together = moments[0][1] + moments[1][1] == 2 * rung.covariance(index, star).low
        return moments[0][0] - moments[1][0] if together else None

    def _rational_rung(self) -> FineRung | None:
        return self.posterior().fine_rung(None) if self.prior.is_rational else None

    def move_together(self, first: int, second: int) -> bool:
        """Whether the prior variance of the difference of two values is formally 0."""
        entry = self.prior.entry
        terms = [(1, entry(first, first)), (1, entry(second, second)), (-2, entry(first, second))]
        return entries.combination(terms) == entries.ZERO


class TaskSet:
    """All tasks under one hyperparameter sample, the objective first."""

    def __init__(self, tasks: Sequence[TaskModel]) -> None:
        self.tasks = tasks
        self._copies: dict[int, list[int]] = {}
        self._inputs: tuple[int, list[int]] = (0, [])

    def copies(self, index: int) -> list[int]:
        """The candidates that are one input with `index`, in order.

        They have its coordinates, and no task's table or mean tells them apart from it.
        """
        if index not in self._copies:
            self._copies[index] = [
                other
                for other in self.tasks[0].prior.points.equal_rows(index).tolist()
                if other == index
                or all(
                    task.prior.mean(other) == task.prior.mean(index) and task.move_together(other, index)
                    for task in self.tasks
                )
            ]
        return self._copies[index]

    def all_copies(self, indices: Sequence[int]) -> list[int]:
        return [copy for index in indices for copy in self.copies(index)]

    def observed_inputs(self) -> list[int]:
        """The objective's distinct observed inputs, each named by its first candidate."""
        data = self.tasks[0].data
        if self._inputs[0] != len(data):
            self._inputs = len(data), sorted({self.copies(index)[0] for index, _, _ in data})
        return self._inputs[1]

    def represented(self, star: int) -> list[int]:
        """The inputs that carry a factor: the observed ones other than x*, then x*."""
        first = self.copies(star)[0]
        return [*(index for index in self.observed_inputs() if index != first), first]


def admitted(problem: PescProblem) -> list[TaskSet]:
    """The tasks under each hyperparameter sample. Samples that agree on a task share its model."""
    models: dict[int, TaskModel] = {}
    for sample in problem.models:
        for task, name in zip(sample, problem.names, strict=True):
            if id(task) not in models:
                models[id(task)] = TaskModel(task, name)
    size, given = len(problem.candidates), problem.minimizers
    if given is not None and not (given and all(0 <= index < size for index in given)):
        raise Failure(
            PescReason.INVALID_MINIMIZERS,
            f"minimizers must list one or more indices from 0 to {size - 1}. Omit it to sample them.",
        )
    return [TaskSet([models[id(task)] for task in sample]) for sample in problem.models]
