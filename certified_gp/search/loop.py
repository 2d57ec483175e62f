"""The search. Running, asking and telling, and the lessons all drive this one loop."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import islice

from certified_gp.acquisitions import EI
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import state
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted, each_of, finite, shorten
from certified_gp.records import BestScore, Observation, Step, Stop
from certified_gp.search import guesses
from certified_gp.search.approx_failures import assumption
from certified_gp.search.fitting.fitter import Fitter, fittable
from certified_gp.search.oracles import call_oracle
from certified_gp.search.problem.events import (
    Assumed,
    Event,
    Failed,
    Fitted,
    Ledger,
    Picked,
    Prediction,
    answer,
)
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Approximate, Exact
from certified_gp.search.selectors import select, selection_for
from certified_gp.search.stretches import Stretches, fitted_model, given_model, with_fit
from certified_gp.status import Backend, Reason, Status

# A fit is due after each of the first hundred observations, and then whenever the data have grown by 2%.
_GROWTH = 50


class Loop:
    """`ask` advances to the next oracle call, and `tell` answers it. `add` takes any other event.

    Nothing is computed until a pick or the outcome is asked for. `steps` has the proof of each pick.
    """

    def __init__(self, problem: Problem, backend: Backend | str = Backend.AUTO) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"{shorten(problem)} is not a Problem; read a file with load_problem")
        self.problem, self.backend = problem, Backend.of(backend)
        self.ledger = Ledger.of(problem.initial_trace(), map(Failed, problem.failed_indices))
        self.steps: list[Step] = []
        self.halt: Stop | None = None  # why no pick can follow the events so far
        self._stand_ins: tuple[Posterior | None, dict[tuple[int, bool], Fraction]] = (None, {})

    @cached_property
    def _stretches(self) -> Stretches:
        stretches = Stretches(self.problem, self.backend, self.ledger)
        if self.problem.refit and stretches.fault is None:
            given_model(self.problem)
        return stretches

    @property
    def fault(self) -> Stop | None:
        """Why the problem is inadmissible, if it is."""
        return self._stretches.fault

    @property
    def trace(self) -> list[Observation]:
        return [] if self.fault else self.ledger.trace

    @property
    def posterior(self) -> Posterior | None:
        """The last valid one."""
        return self._stretches.last_valid

    @property
    def stop(self) -> Stop | None:
        """Why the search has ended. While a pick waits, only an unavailable observation can end it."""
        return self.ledger.stopped.stop if self.ledger.stopped else None if self.ledger.waiting else self.halt

    @property
    def current(self) -> Problem:
        """The problem, with the latest fit as its model."""
        return with_fit(self.problem, self.ledger.fitted)

    def ask(self) -> Step | None:
        """The oldest pick that waits, with its δ already recorded, or None once the search has ended."""
        return next(iter(self.batch(1)), None)

    def batch(self, count: int) -> list[Step]:
        """The oldest `count` picks that wait. As many are made as that takes, if they can be."""
        ledger = self.ledger
        while len(ledger.waiting) < count and not (self.halt or ledger.stopped):
            found = self.pick()
            self.halt = found if isinstance(found, Stop) else None
        return [] if ledger.stopped else [self.steps[n] for n in islice(ledger.waiting.values(), count)]

    def tell(self, y: Fraction | Stop) -> None:
        """Answer the oldest pick that waits."""
        if not self.ledger.waiting:
            raise InputError("no pick awaits an observation; ask first")
        self.add(answer(next(iter(self.ledger.waiting)), y))

    def add(self, event: Event) -> None:
        if isinstance(event, Fitted):
            self._check(event)
        sign = -1 if self.problem.minimize else 1
        if isinstance(event, Assumed) and any(sign * event.y > sign * y for _, y in self.ledger.trace):
            raise InputError("it assumes a value for failures that is better than one that was measured")
        self.ledger.add(event)
        self.halt = None

    def prediction(self, index: int) -> Prediction | None:
        posterior = self._predictive()
        if posterior is None:
            return None
        return guesses.prediction(posterior, self._stretches.noise_variance, index)

    def expected_improvement(self) -> BestScore | None:
        """The largest of any candidate that may still be run, on the best observation, whatever the score.

        Picks that wait are among those candidates. A region that fails counts as it does for a pick.
        """
        trace, observed = self.ledger.trace, self._predictive()
        if observed is None or not trace:
            return None
        posterior = self._stretches.assuming(self._assumption(observed))
        if isinstance(posterior, Stop):
            return None
        selection = selection_for(self.problem, posterior, trace, self.ledger.failed, EI())
        return selection.best(None)[0] if selection.eligible is None or selection.eligible.any() else None

    def _predictive(self) -> Posterior | None:
        """None without a posterior, and while a fit has too few different values to have a scale."""
        posterior, ledger = self._stretches.observed(), self.ledger
        is_flat = all(y == ledger.trace[0].y for _, y in ledger.trace)
        unscaled = self.problem.refit and (ledger.fitted is None or is_flat)
        return None if isinstance(posterior, Stop) or unscaled else posterior

    def pick(self, assumed: Sequence[Fraction] | None = None) -> Step | Stop:
        """The next pick, which is recorded. A fit and all stand-ins are made as needed.

        To prove a recorded pick again, give the stand-ins that it `assumed`. Then nothing is guessed.
        """
        problem, ledger = self.problem, self.ledger
        if self.fault:
            return self.fault
        is_full = ledger.t >= problem.horizon
        if assumed is None and not (is_full and ledger.waiting):
            self.refit()
        posterior = self._stretches.observed()
        if isinstance(posterior, Stop):
            return posterior
        if is_full:
            message = f"The search reached its horizon of {counted(int(problem.horizon), 'observation')}."
            return Stop(Reason.HORIZON_REACHED, message)
        history = ledger.trace
        if ledger.failed or ledger.waiting:
            if assumed is None:
                if (failed := self._assumption(posterior)) and failed is not ledger.assumption:
                    ledger.add(failed)
                if isinstance(posterior := self._stretches.assuming(failed), Stop):
                    return posterior
                assumed = self._stand_ins_from(posterior)
            stand_ins = ledger.stand_ins(assumed)
            posterior, history = self._stretches.assuming(ledger.assumption, stand_ins), history + stand_ins
            if isinstance(posterior, Stop):
                return posterior
        if isinstance(found := select(problem, posterior, ledger, history), Step):
            self.steps.append(found)
            ledger.add(Picked(found.index, tuple(assumed or ())))
        return found

    def _assumption(self, observed: Posterior) -> Assumed | None:
        """What steers picks away from a region that fails. Picks from elsewhere face the data alone."""
        problem, ledger = self.problem, self.ledger
        if ledger.assumption or not (ledger.failed and isinstance(problem.selector, Exact | Approximate)):
            return ledger.assumption
        return assumption(problem, observed, self._stretches.noise_variance, ledger)

    def _stand_ins_from(self, posterior: Posterior) -> list[Fraction]:
        """They are kept for the rest of the batch."""
        if self._stand_ins[0] is not posterior:
            self._stand_ins = posterior, {}
        problem, known, waiting = self.problem, self._stand_ins[1], list(self.ledger.waiting)
        crowded = guesses.are_crowded(problem.candidates.points.nearest, waiting) if waiting else []
        picks = list(zip(waiting, crowded, strict=True))
        for pick in set(picks) - known.keys():
            known[pick] = guesses.stand_in(posterior, self.ledger.trace, *pick, problem.minimize)
        return [known[pick] for pick in picks]

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.problem.candidates, given_model(self.problem))

    def refit(self) -> None:
        """Fit the model, if the problem asks for that and a fit is due."""
        ledger, count = self.ledger, self.ledger.fitted_on
        due = len(ledger.trace) >= (count or 0) + max((count or 0) // _GROWTH, 1)
        if not (self.problem.refit and due):
            return
        # After a correction, the last fit may be far off, and is no place to start from.
        start = fitted_model(self.problem, ledger.fitted) if ledger.fitted and count else None
        kernel, noise, mean = self._fitter.fit(self._stretches.data(), start)
        kernel = fittable(kernel)
        ledger.add(Fitted(tuple(map(finite, kernel.lengthscale)), finite(kernel.variance), noise, mean))

    def _check(self, fitted: Fitted) -> None:
        if not self.problem.refit:
            raise InputError("it holds a fit, but the problem does not have the option refit")
        width = len(fittable(self.problem.kernel).columns(self.problem.candidates.dimension))
        positive = all(length > 0 for length in fitted.lengthscale)
        if len(fitted.lengthscale) not in (1, width) or not positive:
            raise InputError(f"a fit must have a positive length scale for {each_of(width, 'column')}")
        if min(fitted.variance, fitted.noise_variance) < 0:
            raise InputError("a fit cannot have a negative variance")

    def run(self, on_step: Callable[[int], None] | None = None) -> None:
        """Answer each pick from the problem's oracle. `on_step` is told the length of the trace."""
        while (step := self.ask()) is not None:
            self.tell(call_oracle(self.problem, step.index, self.ledger.waiting[step.index]))
            if on_step is not None:
                on_step(len(self.trace))

    def ending(self) -> Stop:
        if self.ask() is not None or self.stop is None:
            raise InputError("the search has not ended: a pick awaits its observation")
        return self.stop

    def outcome(self, digits: int | None = None) -> Outcome:
        """The result so far. While picks wait, it says that their observations are not available."""
        ledger = self.ledger
        self.ask()
        if self.fault:
            return Outcome(self.problem, self.fault, backend=self.backend)
        listed = ", ".join(map(str, ledger.waiting))
        noun = "observation at candidate" if len(ledger.waiting) == 1 else "observations at candidates"
        waits = Stop(
            Reason.ORACLE_UNAVAILABLE, f"The campaign is still open. It waits for the {noun} {listed}."
        )
        observed = self._stretches.observed()
        stop = observed if isinstance(observed, Stop) else self.stop or waits
        record = tuple(ledger.trace), tuple(self.steps)
        ended = Outcome(self.problem, stop, *record, backend=self.backend, events=tuple(ledger.events))
        # In a campaign, the last valid posterior may belong to another model, or to data since corrected.
        if self.posterior is None or (
            ended.status is Status.POSTERIOR_SOLVE_UNAVAILABLE and ended.is_campaign
        ):
            return ended
        found, rung = state(self.posterior, digits)
        name, bits = ("prior", 0) if rung is None else (rung.name, rung.bits)
        return replace(ended, state=found, state_rung=name, state_bits=bits)
