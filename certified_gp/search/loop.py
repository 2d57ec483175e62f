"""The search. Running, asking and telling, and the lessons all drive this one loop."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import finite, shorten
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import state
from certified_gp.outcomes.records import Observation, Step, Stop
from certified_gp.outcomes.status import Backend, Reason
from certified_gp.problem.outcome import Outcome
from certified_gp.problem.problem import Problem
from certified_gp.search.conditioning import initial_data, initial_trace, solver_for
from certified_gp.search.oracles import call_oracle
from certified_gp.search.selectors import select


class Loop:
    """`ask` advances to the next oracle call, and `tell` answers it. `posterior` is the last valid one."""

    def __init__(self, problem: Problem, backend: Backend | str = Backend.AUTO) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"{shorten(problem)} is not a Problem; read a file with load_problem")
        self.problem, self.backend = problem, Backend.of(backend)
        self.trace: list[Observation] = []
        self.steps: list[Step] = []
        self.posterior: Posterior | None = None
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
        solver = solver_for(self.problem, self.backend)
        if isinstance(solver, Stop):
            return solver
        self.trace = initial_trace(self.problem)
        return solver.posterior(initial_data(self.problem))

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
        ended = Outcome(self.problem, stop, tuple(self.trace), tuple(self.steps), None, self.backend)
        if self.posterior is None:
            return ended
        found, rung = state(self.posterior, digits)
        name, bits = ("prior", 0) if rung is None else (rung.name, rung.bits)
        return replace(ended, state=found, state_rung=name, state_bits=bits)
