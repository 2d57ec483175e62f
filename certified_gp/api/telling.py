"""What a person tells a campaign, turned into events. The command line and `Search` share these rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from certified_gp.formats.journal import Journal
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, brief, exact_text
from certified_gp.search.oracles import observation
from certified_gp.search.problem.events import Corrected, Failed, Prediction, Stopped, Told, Unplanned, answer

ToldEvent: TypeAlias = Told | Failed | Corrected | Stopped
ONE_OF_THE_TWO = "a value is either unplanned or a correction; give one of the two"
# A normal value is this many standard deviations off less than once in a million times.
SURPRISING = 5
# A fitted variance is about the square of a difference of two values, and must stay within NUMBER_DIGITS.
VALUE_DIGITS = 900


@dataclass(frozen=True)
class Telling:
    """`y` is None if the experiment `failed`, or else if its observation is unavailable.

    `was` chooses the value to correct, where a candidate has several.
    """

    index: int | None
    y: Number | None
    failed: bool
    unplanned: bool
    correct: bool
    was: Fraction | None

    def events(self, journal: Journal) -> list[ToldEvent]:
        """The events to record. Whatever cannot be meant raises."""
        index, y = self.index, usable(self.y)
        if self.unplanned and self.correct:
            raise InputError(ONE_OF_THE_TWO)
        if self.was is not None and not self.correct:
            raise InputError("the old value is only needed for a correction")
        if not (self.unplanned or self.correct):
            index = _awaited(journal, index)
            return [Failed(index) if self.failed else answer(index, observation(y, index))]
        if index is None:
            raise InputError("give the index of the candidate")
        if y is None and not self.failed:
            raise InputError("give a finite value, or say that the experiment failed")
        _require_candidate(journal, index, self.unplanned)
        if self.correct:
            return _correction(journal, index, y, self.was)
        if y is None:
            return [Failed(index)]
        return [Told(index, y) if index in journal.ledger.waiting else Unplanned(index, y)]


def usable(y: Number | None) -> Fraction | None:
    if isinstance(y, float):
        raise InputError(
            "nothing was recorded; give a finite value. If the experiment gave none, tell it with --failed "
            "(failed=True in Python), and the campaign goes on"
        )
    if y is not None and max(abs(y.numerator), y.denominator) >= 10**VALUE_DIGITS:
        raise InputError(
            f"nothing was recorded, since the value {brief(y)} takes more than {VALUE_DIGITS} digits to "
            "write out; check it for a typing error"
        )
    return y


def record(journal: Journal, events: Sequence[ToldEvent]) -> list[str | None]:
    """Write the events, and remark on each value that is far from the prediction on its pick's line."""
    ledger, predictions = journal.ledger, journal.predictions

    def remark(event: ToldEvent) -> str | None:
        if not isinstance(event, Told | Corrected) or event.y is None:
            return None
        pick = ledger.waiting.get(event.index) if isinstance(event, Told) else ledger.origins[event.position]
        return None if pick is None else surprise(event.y, predictions.get(pick))

    remarks = list(map(remark, events))
    journal.keep_answer(events)
    return remarks


def _awaited(journal: Journal, index: int | None) -> int:
    """The pick that an answer is for. It need not be named if it is the only one that waits."""
    ledger, name = journal.ledger, journal.name
    waiting = list(ledger.waiting)
    if index in ledger.waiting or (index is None and len(waiting) == 1):
        return waiting[0] if index is None else index
    listed = ", ".join(map(str, waiting))
    if index is None and waiting:
        raise InputError(f"several picks await an observation (candidates {listed}); give the index of one")
    values = [exact_text(y) for site, y in ledger.trace if site == index]
    advice = "" if index is None else ". If the experiment was never suggested, tell it as unplanned"
    advice += f". To replace its value of {values[-1]}, tell it as a correction" if values else ""
    if len(waiting) == 1:
        raise InputError(f"the pick that awaits an observation is candidate {listed}, not {index}{advice}")
    if waiting:
        raise InputError(f"the picks that await an observation are candidates {listed}, not {index}{advice}")
    if ledger.stopped:
        raise InputError(
            f"{name} has ended, with no observation at candidate {ledger.stopped.index}; "
            "start a new run from its trace"
        )
    last = ledger.events[-1] if ledger.events else None
    done = ""
    if type(last) is Told:
        done = f": the last one, candidate {last.index}, already has y = {exact_text(last.y)}"
    raise InputError(f"{name} has no pick that awaits an observation{done}; ask first{advice}")


def surprise(y: Fraction, prediction: Prediction | None) -> str | None:
    """A remark on a value that is far outside the model's prediction."""
    if prediction is None or abs(y - prediction.mean) <= SURPRISING * prediction.deviation:
        return None
    return (
        f"The value {brief(y, 12)} is far outside the model's prediction of {prediction}. "
        "It has been recorded, but please check it for a typing error."
    )


def _require_candidate(journal: Journal, index: int, is_new: bool) -> None:
    """An index past the end of the list would stop every later `ask`."""
    count = (
        len(journal.candidates)
        if journal.candidates
        else journal.header.candidates
        if journal.header
        else None
    )
    seen = [*journal.ledger.waiting, *(site for site, _ in journal.ledger.trace)]
    if count is None and is_new and index > max(seen, default=0):
        raise InputError(
            f"{journal.name} does not say how many candidates there are, so the index {index} cannot be "
            "checked. Name the problem file with --problem"
        )
    if index < 0 or (count is not None and index >= count):
        last = "" if count is None else f" to {count - 1}"
        raise InputError(f"there is no candidate {index}; they are counted from 0{last}")


def _correction(journal: Journal, index: int, y: Fraction | None, was: Fraction | None) -> list[ToldEvent]:
    ledger = journal.ledger
    held = [position for position, (site, _) in enumerate(ledger.trace) if site == index]
    if not held and y is not None and was is None and index in ledger.failed:
        return [Unplanned(index, y)]  # the experiment had not failed after all
    if not held:
        advice = "tell it as an ordinary answer" if index in ledger.waiting else "check the index"
        raise InputError(f"candidate {index} has no value to correct; {advice}")
    matching = [position for position in held if was in (None, ledger.trace[position].y)]
    if not matching:
        values = ", ".join(exact_text(ledger.trace[position].y) for position in held)
        raise InputError(f"candidate {index} has no such value; it has {values}")
    position = matching[-1]
    if y is None and position < ledger.initial:
        raise InputError(
            f"the value at candidate {index} is initial data, which can be corrected but not removed"
        )
    # A pick whose value is taken back has failed. An unplanned value may just have had the wrong index.
    failed = y is None and ledger.origins[position] is not None
    return [Corrected(position, index, y), *([Failed(index)] if failed else [])]
