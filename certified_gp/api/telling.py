"""What a person tells a campaign, turned into events. The command line and `Search` share these rules."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from certified_gp.formats.journal import Journal
from certified_gp.formats.journal_records import EventLine
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, exact_text
from certified_gp.records import Stop
from certified_gp.search.problem.events import Corrected, Event, Failed, Prediction, Stopped, Told
from certified_gp.status import Reason

# A normal value is this many standard deviations off less than once in a million times.
SURPRISING = 5
# A fitted variance is about the square of a difference of two values, and must stay within NUMBER_DIGITS.
VALUE_DIGITS = 900


@dataclass(frozen=True)
class Telling:
    """`y` is None for a failed experiment, and a `Stop` for an observation that is unavailable.

    `was` chooses the value to correct, where a candidate has several.
    """

    index: int | None
    y: Fraction | Stop | None
    unplanned: bool = False
    correct: bool = False
    was: Fraction | None = None


def events_for(journal: Journal, told: Telling, candidates: int | None = None) -> list[Event]:
    """The events to record. Whatever cannot be meant raises. `candidates` is their number, if it is known."""
    index, y = told.index, told.y
    require_usable(y)
    if told.unplanned and told.correct:
        raise InputError("a value is either unplanned or a correction; give one of the two")
    if told.was is not None and not told.correct:
        raise InputError("the old value is only needed for a correction")
    if told.unplanned or told.correct:
        if index is None:
            raise InputError("give the index of the candidate")
        if isinstance(y, Stop):
            raise InputError("give a finite value, or say that the experiment failed")
        _require_candidate(index, candidates or (journal.header.candidates if journal.header else None))
        if told.correct:
            return _correction(journal, index, y, told.was)
    else:
        index = awaited(journal, index)
    if y is None:
        return [Failed(index)]
    return [Stopped(index, y) if isinstance(y, Stop) else Told(index, y, index in journal.ledger.waiting)]


def require_usable(y: Fraction | Stop | None) -> None:
    if isinstance(y, Stop) and y.reason is Reason.ORACLE_NOT_FINITE:
        raise InputError(
            "nothing was recorded; give a finite value. If the experiment gave none, tell it with --failed "
            "(failed=True in Python), and the campaign goes on"
        )
    if isinstance(y, Fraction) and max(abs(y.numerator), y.denominator) >= 10**VALUE_DIGITS:
        raise InputError(
            f"nothing was recorded, since the value {brief(y)} takes more than {VALUE_DIGITS} digits to "
            "write out; check it for a typing error"
        )


def record(
    journal: Journal, events: list[Event], coordinates: Callable[[int], tuple[str, ...]] | None = None
) -> str | None:
    """Write the events, and compare the value with the prediction that its pick's line holds."""
    first, ledger, known = events[0], journal.ledger, journal.contents.coordinates
    x = None
    if isinstance(first, Told | Failed) and first.index not in ledger.waiting:
        x = coordinates(first.index) if coordinates else known.get(first.index)
    journal.keep_answer([EventLine(first, x), *map(EventLine, events[1:])])
    if not isinstance(first, Told | Corrected) or first.y is None:
        return None
    number = ledger.origins[first.position if isinstance(first, Corrected) else -1]
    return None if number is None else surprise(first.y, journal.contents.predictions.get(number))


def awaited(journal: Journal, index: int | None) -> int:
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
    if isinstance(last, Told) and last.planned:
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


def _require_candidate(index: int, count: int | None) -> None:
    if index < 0 or (count is not None and index >= count):
        last = "" if count is None else f" to {count - 1}"
        raise InputError(f"there is no candidate {index}; they are counted from 0{last}")


def _correction(journal: Journal, index: int, y: Fraction | None, was: Fraction | None) -> list[Event]:
    ledger = journal.ledger
    held = [position for position, (site, _) in enumerate(ledger.trace) if site == index]
    if not held and y is not None and was is None and index in ledger.failed:
        return [Told(index, y, planned=False)]  # the experiment had not failed after all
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
