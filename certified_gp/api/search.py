"""A search whose observations arrive as they are made, perhaps days apart and in different processes."""

import logging
import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, overload

from certified_gp.api.binding import RENUMBERED, START_AFRESH, Binding
from certified_gp.api.carrying import require_candidates
from certified_gp.api.continuation import after
from certified_gp.api.plates import Plates, SheetReceipt
from certified_gp.api.result import Result
from certified_gp.api.telling import Telling, ToldEvent, record, surprise
from certified_gp.formats.journal import Journal, JournalFile
from certified_gp.formats.source_table import name_untold_results
from certified_gp.gp.state import check_digits
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import counted, exact, finite, is_masked, whole_number
from certified_gp.records import Observation, Step, Stop
from certified_gp.search.loop import Loop
from certified_gp.search.oracles import call_oracle
from certified_gp.search.problem import events
from certified_gp.search.problem.events import Event, Ledger, Picked, Prediction
from certified_gp.search.problem.outcome import Outcome, Outlook
from certified_gp.search.problem.problem import Problem
from certified_gp.status import Backend, Reason


class Pick(NamedTuple):
    """The candidate to observe. These are the two arguments that an oracle is called with."""

    index: int  # type: ignore[assignment]  # hides tuple.index, which means nothing here
    x: Any


class Search:
    """`ask` for a pick, `tell` its observation, and take the `result` once `ask` returns None.

    With a `journal` file, each observation is on disk before `tell` returns, and a new `Search` on that file
    carries on where this one stopped. `start_from` is an earlier run's journal, whose observations follow
    the problem's initial data. `on_step` is told the length of the trace as the search takes in each answer.
    A new journal notes the `problem_file`, if one is named, for the command `tell`. The problem's own
    oracle is not called.

    **The horizon** counts observations, and picks that wait. A batch is cut short where it would pass the
    horizon, or where no further pick can be made before the others are answered. An unplanned value is never
    refused, even past the horizon.

    **Batches.** A pick is made as if each waiting one had given a stand-in value. That is the model's
    prediction, but it stays a tenth of the observed range short of the best observation. For a pick nearer
    than 0.05 to an earlier one, with columns scaled to run from 0 to 1, it is no better than the mean of the
    observations.

    **Failures.** One failure is taken for an accident, and rules out only its own site. Once there are
    several, a failure is taken for part of a *region that fails* if another failure is among the two nearest
    sites that were tried, or if the model expects a value there in the worse half of those seen. A site that
    also has a measurement never is. Distances are measured with each column scaled to run from 0 to 1. Until
    two values differ, no place is more promising than another, so every failure counts.

    Picks are then made as if those failures had given a poor *stand-in value*. It lies a quarter of the
    observed range beyond the worst observation, or at the prior mean if that is worse, and has 1% of the
    kernel's variance as extra noise. While the range is 0, it lies one standard deviation of the prior
    beyond both. This is decided anew for each batch, from the latest 500 failures, so later successes nearby
    can clear a failure. The journal records it, `ask` and the report show it, and the checker verifies each
    pick with it. The fit, the predictions and the state use the measurements alone, and so do a replay and a
    Python selector.

    **Surprising values.** A value more than five standard deviations from its prediction is recorded, and
    pointed out. The prediction is rounded, and is only a guide. A model that is refitted predicts nothing
    until two values differ. An unplanned value can be compared only if the problem file is still where the
    first `ask` found it, or if you name it with `--problem`. A journal from version 0.1.0 does not know its
    problem file, so it asks for `--problem` when it cannot check an index.
    """

    def __init__(
        self,
        problem: Problem,
        journal: str | Path | None = None,
        *,
        start_from: str | Path | None = None,
        backend: Backend | str = Backend.AUTO,
        on_step: Callable[[int], None] | None = None,
        problem_file: str | Path | None = None,
    ) -> None:
        self._loop = Loop(problem, backend)
        self._journal = Journal() if journal is None else JournalFile(journal)
        self._binding = Binding(problem, self._journal, start_from, problem_file)
        self._on_step, self._has_read_table = on_step, False
        # A program's own loop over a fixed model has no typing errors to catch, so it pays for no prediction.
        self._predicts = journal is not None or problem.refit
        # The loop has taken in the first `_taken` events of the ledger `_followed`.
        self._followed: Ledger | None = None
        self._taken = 0
        self._open()

    @property
    def problem(self) -> Problem:
        """The problem, with any carried observations among its initial data."""
        return self._loop.problem

    @property
    def trace(self) -> list[Observation]:
        """The observations so far, as corrected, initial data included."""
        return list(self._journal.ledger.trace)

    @property
    def waiting(self) -> list[Pick]:
        """The picks that await their observations, the oldest first."""
        return [self._pick(index) for index in self._journal.ledger.waiting]

    @overload
    def ask(self, count: None = None) -> Pick | None: ...
    @overload
    def ask(self, count: int) -> list[Pick]: ...
    def ask(self, count: int | None = None) -> Pick | list[Pick] | None:
        """The next pick, which stays the same until it is answered, or None once the search has ended.

        With `count`, a list of that many different picks to run together, starting with those that wait
        already. It is shorter if no further pick can be made, and empty once the search has ended.
        """
        with located("count"):
            if count is not None and whole_number(count) < 1:
                raise InputError("it must be at least 1")
        picks = [self._pick(step.index) for step in self._steps(whole_number(count or 1), predict=True)]
        return next(iter(picks), None) if count is None else picks

    def tell(
        self,
        y: Any = ...,
        *,
        index: int | None = None,
        unplanned: bool = False,
        failed: bool = False,
        correct: bool = False,
        was: Any = None,
    ) -> str | None:
        """Record the observation for a pick. `index` says which, and is needed if several wait.

        None, for unavailable, ends the search. NaN is refused: `failed`, with no `y`, gives up the
        candidate and lets the search go on. An `unplanned` experiment was never suggested. `correct` replaces
        the candidate's latest value, or the one that `was` there, and with `failed` takes it back.

        A value far outside the model's prediction is recorded too. With a journal or with refits, a remark
        on it is logged and returned.

        A failure is no observation, and rules out all candidates with those coordinates. It may be
        `unplanned`. A pick whose value is taken back has failed. After None, the rest of a batch can still
        be told.
        """
        if failed != (y is ...):
            raise InputError("give either a value or failed=True")
        with located("index"):
            index = None if index is None else whole_number(index)
        value = None if failed or y is None else exact(math.nan if is_masked(y) else y)
        told = Telling(index, value, failed, unplanned, correct, None if was is None else finite(exact(was)))
        if index is not None:  # then the value cannot land on a pick that another writer made
            self._open()
        remark = self.record(told)[1]
        if remark:
            logging.getLogger("certified_gp").warning(remark)
        return remark

    def save_sheet(self, path: str | Path, count: int | None = None) -> list[Pick]:
        """Write the waiting picks to a CSV file, one to a row, with an empty column for their results.

        Picks are made until `count` wait, or one. A file that holds results which have not been told is never
        replaced: that raises before any pick is made. The sheet's picks are returned, or none at the end.
        """
        self._open()
        Plates(self.problem, self._journal).require_free(Path(path))
        if not self.ask(1 if count is None else count):
            return []
        Plates(self.problem, self._journal).save(Path(path), self.prediction)
        return self.waiting

    def tell_from(
        self,
        path: str | Path,
        *,
        correct: bool = False,
        unplanned: bool = False,
        target: str | None = None,
        decimal: str | None = None,
    ) -> SheetReceipt:
        """Record every filled row of a sheet, or of the problem's own table, by its named inputs.

        What has been told before is passed over. A value that differs from the recorded one replaces it with
        `correct`, and is a further measurement with `unplanned`. One bad row raises, and nothing is recorded.
        `target` names the column of results, if the problem does not, and `decimal` the decimal mark.

        What happens depends on what a row holds:

        - no result: Its pick goes on waiting.
        - a value, or the word `failed`: That answers the pick with these inputs. If none waits, it is
          recorded as an unplanned experiment.
        - what has been told before: Nothing. So a sheet can be told again as it fills up, or after a crash.
        - another value than the one that was told: It is refused. `--correct` replaces the old value, and
          `--unplanned` keeps both as replicates.
        - inputs of no candidate, or a result that is no number: The row is named, and nothing at all is
          recorded.

        Rows are matched by their inputs, under the columns' names. A number may have been rounded to the
        digits that its column shows, and a label such as `007` may have become `7`, as long as one pick or
        candidate fits. A whole number stands only for values within 5% of it, so a control with `0` is never
        taken for `0.5`. The column `pick` may be left out. It settles which pick is meant where rounding
        leaves a doubt, or where a setting has been picked before. Without it, a value that the setting
        already has counts as told. For a replicate, copy the row and give the copy its own value.
        """
        with self._journal.locked():
            self._open()
            journal, ledger = self._journal, self._journal.ledger
            if not journal.is_on_disk:
                self._require_admissible()
            require_candidates(journal, self.problem, [index for index, _ in [*ledger.trace, *ledger.turns]])
            receipt = Plates(self.problem, journal).tell(Path(path), correct, unplanned, target, decimal)
        for remark in receipt.warnings:
            logging.getLogger("certified_gp").warning(remark)
        return receipt

    def record(self, told: Telling) -> tuple[list[ToldEvent], str | None]:
        """`tell`, for arguments that have been read. It returns the new events, and any remark."""
        journal = self._journal
        if journal.ledger is not self._followed:
            self._binding.header()
        if self._binding.is_renumbered and told.unplanned and told.index not in journal.coordinates:
            raise InputError(f"{RENUMBERED}. Type the result into the table, and record it with tell --from")
        new = told.events(journal)
        if not isinstance(first := new[0], events.Unplanned):
            return new, record(journal, new)[0]
        self._require_admissible()
        record(journal, new)
        # The prediction needs only the model and the data, so the earlier picks are not proved for it.
        loop = Loop(self.problem, self._loop.backend)
        with suppress(InputError):  # what is wrong with an earlier line is for `ask` to say
            for event in journal.ledger.events[len(loop.ledger.events) : -1]:
                self._require_candidate(event)
                loop.add(event)
            loop.refit()
            return new, surprise(first.y, loop.prediction(first.index))
        return new, None

    def prediction(self, index: int) -> Prediction | None:
        """What the model expected of a pick that waits, roughly. None if it had no basis for that yet."""
        number = self._journal.ledger.waiting[index]
        return self._journal.predictions.get(number) or self._loop.prediction(index)

    def outlook(self) -> Outlook:
        """The picks that wait with their predictions, and how much improvement the model still expects."""
        waiting = list(self._journal.ledger.waiting) if self._steps(1, predict=True) else []
        predictions = {index: self.prediction(index) for index in waiting}
        return Outlook(predictions, self._loop.expected_improvement(), self._loop.ledger.assumption)

    @property
    def halt(self) -> Stop | None:
        """Why the last `ask` gave fewer picks than it was asked for, if it did."""
        return self._loop.halt

    def result(self, digits: int | None = None) -> Result:
        """The result of a search that has ended. `digits` sharpens the enclosures of its state."""
        check_digits(digits)
        if self._steps(1, predict=True):
            raise InputError("the search has not ended: a pick awaits its observation. Use so_far instead")
        return self.so_far(digits)

    def so_far(self, digits: int | None = None) -> Result:
        """The result up to now, with the pick that `ask` would give. The search stays open."""
        check_digits(digits)
        return self._result(self.problem, digits, self.outlook())

    def run(self, oracle: Callable[[int, Any], Any] | None = None, digits: int | None = None) -> Result:
        """Answer every remaining pick from `oracle`, or else the problem's, with other writers kept out."""
        check_digits(digits)
        if self._binding.is_renumbered and (oracle is not None or callable(self.problem.oracle)):
            raise InputError(f"{RENUMBERED}. Undo that, or {START_AFRESH}")
        with self._journal.locked():
            steps = self._steps(1)
            source = self.problem if oracle is None else self.problem.replace(oracle=oracle)
            while steps:
                index = steps[0].index
                answer = call_oracle(source, index, self._loop.ledger.waiting[index])
                if source.oracle is None:
                    # No oracle was called, so the journal stays open for the observation to be told.
                    self._loop.tell(answer)
                    break
                self._journal.keep_answer([events.answer(index, answer)])
                steps = self._steps(1)
            return self._result(source, digits)

    def _pick(self, index: int) -> Pick:
        return Pick(index, self.problem.candidates.for_oracle(index))

    def _require_admissible(self) -> None:
        if self._loop.fault is not None:
            raise InputError(f"the problem cannot be searched: {self._loop.fault.message}")

    def _open(self) -> None:
        """Read what is new in the journal. A loop that no longer follows it is started again."""
        self._journal.refresh()
        if self._journal.ledger is self._followed and self._taken == len(self._loop.ledger.events):
            return
        observations = [Observation(item.index, item.y) for item in self._binding.header().carried]
        self._loop = Loop(after(self._binding.problem, observations), self._loop.backend)
        self._followed, self._taken = self._journal.ledger, len(self._loop.ledger.events)

    def _steps(self, count: int, predict: bool = False) -> list[Step]:
        """Bring the loop level with the journal, and record the picks that it takes for `count` to wait."""
        with self._journal.locked():
            self._open()
            journal, loop = self._journal, self._loop
            if not self._has_read_table:
                name_untold_results(self.problem, journal.ledger.events)
            self._has_read_table = True
            self._followed = None  # so that an interrupt at any line below leaves a loop to be started again
            for event in journal.ledger.events[self._taken :]:
                self._take(event)
            steps = loop.batch(count)
            new = loop.ledger.events[self._taken :]
            # A fit alone does not start a journal, so a problem that yields no pick can still be edited.
            if new and (loop.steps or journal.is_on_disk):
                picks = [e.index for e in new if isinstance(e, Picked)] if predict and self._predicts else []
                journal.record(new, {index: loop.prediction(index) for index in picks})
                self._taken += len(new)
            self._followed = journal.ledger
            return steps

    def _take(self, event: Event) -> None:
        """A fit is taken as recorded. A pick is proved again, never taken on trust."""
        loop, name = self._loop, self._journal.name
        self._require_candidate(event)
        t = loop.ledger.t
        if not isinstance(event, Picked):
            with located(name):
                loop.add(event)
        elif isinstance(found := loop.pick(event.assumed), Stop) or found.index != event.index:
            instead = (
                f"ends as {found.reason.status}"
                if isinstance(found, Stop)
                else f"picks candidate {found.index}"
            )
            raise InputError(
                f"{name} has candidate {event.index} as the pick at t = {t}, but the search {instead}. "
                "The journal was edited, or a Python selector did not repeat its picks. "
                f"Restore it, or {START_AFRESH}"
            )
        self._taken += 1
        if self._on_step is not None and isinstance(event, events.Told | events.Stopped):
            self._on_step(len(loop.trace))

    def _require_candidate(self, event: Event) -> None:
        if not isinstance(event, events.Fitted | events.Assumed):
            require_candidates(self._journal, self.problem, [event.index])

    def _result(self, problem: Problem, digits: int | None, outlook: Outlook | None = None) -> Result:
        outcome = self._loop.outcome(digits)
        return Result.of(replace(outcome, problem=_as_observed(problem, outcome), outlook=outlook))

    def __repr__(self) -> str:
        return f"Search({self.problem!r}, {counted(len(self.trace), 'observation')})"


def _as_observed(problem: Problem, outcome: Outcome) -> Problem:
    """The problem with no oracle that contradicts the trace, as a certificate needs, whoever answered."""
    if callable(problem.oracle):
        return problem
    ledger = outcome.ledger()
    told: dict[int | None, object] = {n: y for n, (_, y) in zip(ledger.origins, ledger.trace, strict=True)}
    if ledger.stopped:
        told[ledger.stopped_at] = ledger.stopped.stop.reason
    own = (call_oracle(problem, index, call) for call, (index, _) in enumerate(ledger.turns))
    agrees = all(
        told.get(call, Reason.ORACLE_UNAVAILABLE) == (y.reason if isinstance(y, Stop) else y)
        for call, y in enumerate(own)
    )
    if not outcome.is_campaign:
        return problem if agrees else problem.replace(oracle=outcome.answers())
    is_plain = events.practices(outcome.events[len(problem.failed) :]) <= {"batches", "failing_regions"}
    return problem if agrees and is_plain and not ledger.waiting else problem.replace(oracle=None)
