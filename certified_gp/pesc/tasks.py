"""The validated GPs of a problem and their data, before any arithmetic is chosen."""

from collections.abc import Sequence
from fractions import Fraction

from certified_gp.exact.numbers import finite
from certified_gp.gp.posterior import Posterior
from certified_gp.kernels import entries
from certified_gp.outcomes.records import Stop
from certified_gp.outcomes.status import Backend
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.problem import PescProblem
from certified_gp.problem.problem import Problem
from certified_gp.search.conditioning import initial_data, solver_for


class TaskModel:
    """One task under one hyperparameter sample. `data` grows during a run."""

    def __init__(self, problem: Problem, name: str) -> None:
        solver = solver_for(problem, Backend.BALL)
        if isinstance(solver, Stop):
            raise Failure.of(solver, name)
        self.problem, self.name, self.prior, self._solver = problem, name, solver.prior, solver
        self.noise = finite(problem.noise_variance)
        self.data = initial_data(problem)

    def observe(self, index: int, y: Fraction) -> None:
        self.data.append((index, y, self.noise))

    def proved_posterior(self) -> Posterior:
        posterior = self._solver.posterior(self.data)
        if isinstance(posterior, Stop):
            raise Failure.of(posterior, self.name)
        return posterior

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
        return sorted({self.copies(index)[0] for index, _, _ in self.tasks[0].data})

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
