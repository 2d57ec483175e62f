"""What can happen in a campaign, and the ledger that works out the data after each event."""

from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, TypeAlias

from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, exact_text
from certified_gp.records import Observation, Stop

PRACTICES = {
    "batches": "some picks were made while others still waited for their observations",
    "corrections": "some values were corrected afterwards",
    "failing_regions": "some failures were taken for a region that fails, and counted with a poor value",
    "failures": "some candidates were given up",
    "unplanned": "some experiments had not been suggested",
}


class _Event:
    """Certificates and journals store an event as its `name` and its fields, less those at their default."""

    name: ClassVar[str]
    practice: ClassVar[str | None] = None  # one of `PRACTICES`, if the source algorithm has no such event

    def to_dict(self) -> dict[str, Any]:
        given = {key: v for key, v in vars(self).items() if v != getattr(type(self), key, MISSING)}
        return {"event": self.name} | {key: _stored(value) for key, value in given.items()}


def _stored(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(map(_stored, value))
    return exact_text(value) if isinstance(value, Fraction) else value


@dataclass(frozen=True)
class Fitted(_Event):
    """New values for the problem's kernel, noise and mean. They hold until the next fit."""

    name = "fit"
    lengthscale: tuple[Fraction, ...]
    variance: Fraction
    noise_variance: Fraction
    mean: Fraction


@dataclass(frozen=True)
class Picked(_Event):
    """`assumed` has a stand-in value for each earlier pick that was still waiting, the oldest first."""

    name = "ask"
    index: int
    assumed: tuple[Fraction, ...] = ()


@dataclass(frozen=True)
class Told(_Event):
    """The observation for a pick that waits."""

    name = "tell"
    index: int
    y: Fraction


class Unplanned(Told):
    """The observation of any other experiment."""

    name = practice = "unplanned"


@dataclass(frozen=True)
class Failed(_Event):
    """The candidate's site is given up. If it was a pick that waited, it waits no longer."""

    name, practice = "fail", "failures"
    index: int


@dataclass(frozen=True)
class Assumed(_Event):
    """The picks that follow at once are made as if these failed candidates had given `y`, with this noise."""

    name, practice = "assume", "failing_regions"
    indices: tuple[int, ...]
    y: Fraction
    noise_variance: Fraction


@dataclass(frozen=True)
class Corrected(_Event):
    """Entry `position` of the trace, which is at candidate `index`, becomes `y`. None takes it out."""

    name, practice = "correct", "corrections"
    position: int
    index: int
    y: Fraction | None


@dataclass(frozen=True)
class Stopped(_Event):
    """A pick's observation is unavailable, so no further pick is made."""

    name = "stop"
    index: int
    stop: Stop

    def to_dict(self) -> dict[str, Any]:
        return {"event": self.name, "index": self.index}


Event: TypeAlias = Fitted | Picked | Told | Unplanned | Failed | Assumed | Corrected | Stopped


def answer(index: int, y: Fraction | Stop) -> Told | Stopped:
    return Stopped(index, y) if isinstance(y, Stop) else Told(index, y)


def practices(events: Iterable[Event]) -> set[str]:
    """Which of `PRACTICES` are among the events."""
    found = ("batches" if isinstance(event, Picked) and event.assumed else event.practice for event in events)
    return set(filter(None, found))


class Prediction(NamedTuple):
    """Roughly what a measurement should give: its mean and standard deviation, noise included."""

    mean: Fraction
    deviation: Fraction

    def __str__(self) -> str:
        return f"{brief(self.mean, 17)} ± {brief(self.deviation, 2)}"


class Turn(NamedTuple):
    """A pick, and the length of the history on which it was made, picks that waited included."""

    index: int  # type: ignore[assignment]  # hides tuple.index, which means nothing here
    t: int


@dataclass
class Ledger:
    """The state of a campaign. It checks the order of the events, and knows no mathematics.

    Picks are numbered from 0. `origins` has, for each entry of the trace, the number of the pick that it
    answers, and `waiting` has the number of each unanswered pick under its candidate, the oldest first.
    `fitted_on` counts the observations behind the latest fit, and is None once one has been corrected.
    `stopped_at` is the number of the pick whose observation was unavailable. `assumption` is in force until
    any event but a pick.
    """

    trace: list[Observation]
    initial: int
    origins: list[int | None]
    events: list[Event] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    waiting: dict[int, int] = field(default_factory=dict)
    failed: list[int] = field(default_factory=list)
    corrections: int = 0
    fitted: Fitted | None = None
    fitted_on: int | None = None
    stopped: Stopped | None = None
    stopped_at: int = 0
    assumption: Assumed | None = None

    @classmethod
    def of(cls, initial: Iterable[Observation], events: Iterable[Event] = ()) -> "Ledger":
        trace = list(initial)
        ledger = cls(trace, len(trace), [None] * len(trace))
        for event in events:
            ledger.add(event)
        return ledger

    @property
    def t(self) -> int:
        """The length of the history for the next pick."""
        return len(self.trace) + len(self.waiting)

    @property
    def barred(self) -> list[int]:
        """The candidates whose sites the next pick must avoid."""
        return [*self.waiting, *self.failed]

    def stand_ins(self, assumed: Iterable[Fraction]) -> list[Observation]:
        return [Observation(*pair) for pair in zip(self.waiting, assumed, strict=True)]

    def add(self, event: Event) -> None:
        """Take in the event. One that cannot happen now raises, and changes nothing."""
        match event:
            case Told(index, y):
                self.origins.append(None if isinstance(event, Unplanned) else self._answered(index))
                self.trace.append(Observation(index, y))
            case Picked(index, assumed):
                if self.stopped or index in self.waiting or len(assumed) != len(self.waiting):
                    raise InputError("the pick does not follow from the picks and observations before it")
                self.turns.append(Turn(index, self.t))
                self.waiting[index] = len(self.turns) - 1
            case Fitted():
                self.fitted, self.fitted_on = event, len(self.trace)
            case Failed(index):
                self.waiting.pop(index, None)
                self.failed.append(index)
            case Assumed(indices, _, noise):
                if not (indices and set(indices) <= set(self.failed) and len(set(indices)) == len(indices)):
                    raise InputError("it does not name candidates that were given up, each once")
                if noise <= 0:
                    raise InputError("its noise variance is not positive")
            case Corrected():
                self._correct(event)
            case Stopped(index):
                number = self._answered(index)
                if self.stopped is None:
                    self.stopped, self.stopped_at = event, number
        if not isinstance(event, Picked):
            self.assumption = event if isinstance(event, Assumed) else None
        self.events.append(event)

    def _answered(self, index: int) -> int:
        if index not in self.waiting:
            raise InputError("it does not answer a pick that waits")
        return self.waiting.pop(index)

    def _correct(self, event: Corrected) -> None:
        position = event.position
        least = self.initial if event.y is None else 0
        if not least <= position < len(self.trace) or self.trace[position].index != event.index:
            raise InputError("it does not name an observation that can be corrected")
        if event.y is None:
            del self.trace[position], self.origins[position]
        else:
            self.trace[position] = Observation(event.index, event.y)
        self.corrections, self.fitted_on = self.corrections + 1, None
