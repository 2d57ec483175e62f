"""A search whose observations arrive one at a time, perhaps days apart and in different processes."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from certified_gp.api.carrying import carried_over, initial_measurements
from certified_gp.api.continuation import after
from certified_gp.api.result import Result
from certified_gp.exact.errors import InputError
from certified_gp.formats.journal import Journal, JournalFile
from certified_gp.formats.journal_fingerprint import fingerprint
from certified_gp.formats.journal_records import Entry, Header
from certified_gp.gp.state import check_digits
from certified_gp.outcomes.records import Observation, Step, Stop
from certified_gp.outcomes.status import Backend, Reason
from certified_gp.problem.oracles import SequenceOracle
from certified_gp.problem.outcome import Outcome
from certified_gp.problem.problem import Problem
from certified_gp.search.loop import Loop
from certified_gp.search.oracles import call_oracle, observation

_START_AFRESH = "start a new journal from this one's observations (--start-from, or start_from=)"


class Pick(NamedTuple):
    """The candidate to observe. These are the two arguments that an oracle is called with."""

    index: int  # type: ignore[assignment]  # hides tuple.index, which means nothing here
    x: Any


class Search:
    """`ask` for a pick, `tell` its observation, and take the `result` once `ask` returns None.

    With a `journal` file, each observation is on disk before `tell` returns, and a new `Search` on that file
    carries on where this one stopped. `start_from` is an earlier run's journal, whose observations follow
    the problem's initial data. `on_step` is told the length of the trace as the search takes in each answer.
    The problem's own oracle is not called.
    """

    def __init__(
        self,
        problem: Problem,
        journal: str | Path | None = None,
        *,
        start_from: str | Path | None = None,
        backend: Backend | str = Backend.AUTO,
        on_step: Callable[[int], None] | None = None,
    ) -> None:
        self._loop = Loop(problem, backend)
        self._given, self._on_step = problem, on_step
        self._journal = Journal() if journal is None else JournalFile(journal)
        self._fingerprint = {} if journal is None else fingerprint(problem)
        self._carried = (
            None if start_from is None else carried_over(JournalFile.existing(start_from), problem)
        )
        self._header: Header | None = None
        self._restart()

    @property
    def problem(self) -> Problem:
        """The problem, with any carried observations among its initial data."""
        return self._loop.problem

    @property
    def trace(self) -> list[Observation]:
        """The observations so far, initial data included."""
        pairs: list[tuple[int | None, object]] = [(item.index, item.y) for item in self.problem.initial]
        pairs += [(entry.index, entry.answer) for entry in self._journal.entries]
        return [Observation(index, y) for index, y in pairs if index is not None and isinstance(y, Fraction)]

    def ask(self) -> Pick | None:
        """The next pick, which stays the same until it is answered, or None once the search has ended."""
        step = self._next_step()
        return None if step is None else Pick(step.index, self.problem.candidates.for_oracle(step.index))

    def tell(self, y: Any) -> None:
        """Record the observation for the last pick. None, for unavailable, ends the search. So does NaN."""
        self._record(observation(y, self._journal.pending().index))

    def result(self, digits: int | None = None) -> Result:
        """The result of a search that has ended. `digits` sharpens the enclosures of its state."""
        check_digits(digits)
        self._next_step()
        return self._result(self.problem, digits)

    def run(self, oracle: Callable[[int, Any], Any] | None = None, digits: int | None = None) -> Result:
        """Answer every remaining pick from `oracle`, or else the problem's, with other writers kept out."""
        check_digits(digits)
        with self._journal.locked():
            step = self._next_step()
            source = self.problem if oracle is None else self.problem.replace(oracle=oracle)
            while step is not None and source.oracle is not None:
                self._record(call_oracle(source, step.index, step.t - len(source.initial)))
                step = self._next_step()
            if step is None:
                return self._result(source, digits)
            # No oracle was called, so the journal stays open for the observation to be told.
            try:
                self._loop.tell(call_oracle(source, step.index, step.t - len(source.initial)))
                return self._result(source, digits)
            finally:
                self._loop = Loop(self.problem, self._loop.backend)

    def _restart(self) -> None:
        """Check the journal's header, and start a loop that has yet to prove the journal's picks."""
        header, name = self._journal.header, self._journal.name
        if header is None:
            initial = initial_measurements(self._given) if self._fingerprint else ()
            header = Header(self._given.numbers, self._fingerprint, initial, self._carried or ())
        if edited := [part for part, d in header.fingerprint.items() if self._fingerprint.get(part) != d]:
            raise InputError(
                f"the problem has changed since {name} was started, in: {', '.join(edited)}. "
                f"Undo the edit, or {_START_AFRESH}"
            )
        if self._carried is not None and header.carried != self._carried:
            raise InputError(f"{name} has already been started, from other observations; name a new journal")
        observations = [Observation(item.index, item.y) for item in header.carried]
        self._loop = Loop(after(self._given, observations), self._loop.backend)
        self._header = header

    def _next_step(self) -> Step | None:
        """Bring the loop level with the journal. Each pick is proved again, never taken on trust."""
        with self._journal.locked():
            if self._journal.refresh() or self._header is None:
                self._header = None  # until the new contents have passed their checks
                self._restart()
            loop, entries = self._loop, self._journal.entries
            while (step := loop.ask()) is not None:
                proved = Entry(step.t, step.index, tuple(self.problem.candidates.texts(step.index)))
                if len(loop.steps) > len(entries):
                    self._journal.record_pick(proved, self._header)
                entry = entries[len(loop.steps) - 1]
                if (entry.t, entry.index) != (step.t, step.index):
                    raise self._disagreement(entry, f"picks candidate {step.index} at t = {step.t}")
                if entry.answer is None:
                    return step
                loop.tell(entry.answer)
                if self._on_step is not None:
                    self._on_step(len(loop.trace))
            if len(entries) > len(loop.steps):
                raise self._disagreement(entries[len(loop.steps)], f"ends as {loop.ending().reason.status}")
            return None

    def _disagreement(self, entry: Entry, found: str) -> InputError:
        return InputError(
            f"{self._journal.name} has candidate {entry.index} as the pick at t = {entry.t}, but the search "
            f"{found}. The journal was edited, or a Python selector did not repeat its picks. "
            f"Restore it, or {_START_AFRESH}"
        )

    def _record(self, answer: Fraction | Stop) -> None:
        if self._header is None:
            raise InputError(f"{self._journal.name} no longer fits this search; ask again to see why")
        asked = self._journal.pending()
        try:
            self._journal.record_answer(answer)
        except KeyboardInterrupt:
            # The observation has been paid for, so Ctrl-C waits until it is written.
            if self._journal.refresh():
                self._header = None
            if self._journal.entries[-1:] == [asked]:
                self._journal.record_answer(answer)
            raise

    def _result(self, problem: Problem, digits: int | None) -> Result:
        outcome = replace(self._loop.outcome(digits), problem=problem)
        return Result.of(replace(outcome, problem=_as_observed(outcome)))

    def __repr__(self) -> str:
        return f"Search({self.problem!r}, {len(self.trace)} observations)"


def _as_observed(outcome: Outcome) -> Problem:
    """The problem with an oracle that gives this trace, as a certificate needs, whoever answered."""
    problem = outcome.problem
    if callable(problem.oracle):
        return problem
    values = [y for _, y in outcome.trace[len(problem.initial) :]]
    told = [*values, *[outcome.reason] * (len(outcome.steps) - len(values))]
    own = (call_oracle(problem, step.index, call) for call, step in enumerate(outcome.steps))
    if told == [answer.reason if isinstance(answer, Stop) else answer for answer in own]:
        return problem
    not_finite = ["nan"] if outcome.reason is Reason.ORACLE_NOT_FINITE else []
    return problem.replace(oracle=SequenceOracle([*values, *not_finite]))
