"""The search. Running, asking and telling, and the lessons all drive this one loop."""

from collections.abc import Callable
from fractions import Fraction

from certified_gp.definiteness.decision import KernelProof, prove_kernel
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import finite, shorten
from certified_gp.gp.posterior import Datum, Posterior, Solver
from certified_gp.gp.state import state
from certified_gp.outcomes.records import Observation, Step, Stop
from certified_gp.outcomes.status import Backend, Reason
from certified_gp.problem.outcome import Outcome
from certified_gp.problem.problem import Problem
from certified_gp.search.oracles import call_oracle
from certified_gp.search.selectors import select
from certified_gp.search.validation import first_fault, kernel_fault


class Loop:
    """`ask` advances to the next oracle call, and `tell` answers it. `posterior` is the last valid one."""

    def __init__(self, problem: Problem, backend: Backend | str = Backend.AUTO) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"{shorten(problem)} is not a Problem; read a file with load_problem")
        self.problem, self.backend = problem, Backend.of(backend)
        self.trace: list[Observation] = []
        self.steps: list[Step] = []
        self.posterior: Posterior | None = None
        self.kernel_proof: KernelProof | None = None
        self.stop: Stop | None = None

    @property
    def pending(self) -> Step | None:
        """The pick that awaits its observation."""
        waiting = self.stop is None and self.steps and self.steps[-1].t == len(self.trace)
        return self.steps[-1] if waiting else None

    def ask(self) -> Step | None:
        """The next pick, with its δ already recorded, or None once the search has ended."""
        if self.stop is None and self.pending is None:
            self.stop = self._advance()
        return self.pending

    def tell(self, y: Fraction | Stop) -> None:
        """Append the observation for the pending pick, or end the search. Nothing is computed here."""
        if self.pending is None:
            raise InputError("no pick awaits an observation; ask first")
        if isinstance(y, Stop):
            self.stop = y
        else:
            self.trace.append(Observation(self.pending.index, y))

    def _advance(self) -> Stop | None:
        posterior = self._start() if self.posterior is None else self.posterior
        if isinstance(posterior, Posterior) and posterior.t < len(self.trace):
            posterior = posterior.after(*self.trace[-1], finite(self.problem.noise_variance))
        if isinstance(posterior, Stop):
            return posterior
        self.posterior = posterior
        if posterior.t == self.problem.horizon:
            return Stop(
                Reason.HORIZON_REACHED, f"The search reached its horizon of {posterior.t} observations."
            )
        step = select(self.problem, posterior, self.trace)
        if isinstance(step, Stop):
            return step
        self.steps.append(step)
        return None

    def _start(self) -> Posterior | Stop:
        problem = self.problem
        if fault := first_fault(problem):
            return fault
        prior = problem.prior()
        rows = min(int(problem.horizon), 2 * prior.size + 8)
        solver = Solver(prior, self.backend, problem.max_precision, rows)
        self.kernel_proof = prove_kernel(prior, self.backend, problem.max_precision)
        if fault := kernel_fault(self.kernel_proof.whole):
            return fault
        data = initial_data(problem)
        self.trace = [Observation(index, y) for index, y, _ in data]
        return solver.posterior(data)

    def run(self, on_step: Callable[[int], None] | None = None) -> None:
        """Answer each pick from the problem's oracle. `on_step` is told the length of the trace."""
        while (step := self.ask()) is not None:
            self.tell(call_oracle(self.problem, step.index, step.t - len(self.problem.initial)))
            if on_step is not None:
                on_step(len(self.trace))

    def ending(self) -> Stop:
        if self.ask() is not None or self.stop is None:
            raise InputError("the search has not ended: a pick awaits its observation")
        return self.stop

    def outcome(self, digits: int | None = None) -> Outcome:
        stop = self.ending()
        found, rung = (None, "") if self.posterior is None else state(self.posterior, digits)
        return Outcome(self.problem, stop, tuple(self.trace), tuple(self.steps), found, self.backend, rung)


def initial_data(problem: Problem) -> list[Datum]:
    """The initial observations of a validated problem, each with its noise variance."""
    shared = problem.noise_variance
    return [
        (item.index, finite(item.y), finite(shared if item.noise_variance is None else item.noise_variance))
        for item in problem.initial
        if item.index is not None
    ]
