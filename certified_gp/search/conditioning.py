"""The posteriors of a problem's model on its candidates. The search, and all who look at one, start here."""

from certified_gp.gp.posterior import Datum, Posterior, Solver, admit
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.numbers.exact.scalars import finite
from certified_gp.records import Stop
from certified_gp.search.problem.problem import Problem
from certified_gp.search.validation import first_fault
from certified_gp.status import Backend


def solver_for(problem: Problem, backend: Backend = Backend.AUTO) -> Solver | Stop:
    """A solver for the problem's model, or the reason why the problem is inadmissible."""
    if fault := first_fault(problem):
        return fault
    # Repeats are merged once they are half of the rows.
    rows = min(int(problem.horizon), 2 * len(problem.candidates) + 8)
    size = len(problem.candidates)
    # The float rung reserves a double for each candidate and site, and a dozen more for each candidate.
    require_memory(8 * size * (min(rows, size) + 12), "this run", "lower the horizon or use fewer candidates")
    return admit(problem.prior(), backend, problem.max_precision, expected_rows=rows)


def posterior_of(problem: Problem, backend: Backend = Backend.AUTO) -> Posterior | Stop:
    """The posterior given the problem's initial data, or the reason why there is none."""
    solver = solver_for(problem, backend)
    return solver if isinstance(solver, Stop) else solver.posterior(initial_data(problem))


def initial_data(problem: Problem) -> list[Datum]:
    """The initial observations of a validated problem, each with its noise variance."""
    shared = problem.noise_variance
    return [
        (item.index, finite(item.y), finite(shared if item.noise_variance is None else item.noise_variance))
        for item in problem.initial
        if item.index is not None
    ]
