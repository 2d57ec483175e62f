"""The lines of a journal: a header, then one for each event.

A journal is JSON Lines, and only grows. Numbers are exact strings. A last line that a crash cut short is
ignored; other damage is an error that names the line. The first line has these keys, of which `failed` and
those after it are optional:

- `format`, `numbers`: `"certified-gp/journal/1"`, and how the problem reads its numbers.
- `fingerprint`: a digest of each part of the problem, apart from any Python oracle or selector.
- `initial`, `carried`: the problem's observations, and those from earlier journals, each as `{"index", "x",
  "y"}`.
- `failed`: the candidates that the problem or earlier journals gave up, each as `{"index", "x"}`.
- `candidates`, `problem`: the number of candidates, and the path of the problem file from the journal's
  folder.
- `columns`, `target`, `order`: the names of the coordinates and of y, and for a table, its rows as they come
  when sorted by their inputs: the differences of their indices, as 32-bit little-endian integers, in zlib
  and Base64.

Each later line is one event, as in a certificate (proofs/campaigns.md), with some further keys:

- `ask`: `t`, the number of observations and waiting picks before it; the coordinates `x`; and perhaps a
  `prediction`, as a mean and a standard deviation.
- `tell`: the `t` of its pick.
- `stop`: the `t` of its pick, a `reason` and a `message`.
- `unplanned`, `fail`: `x`, if it was known and the candidate was not waiting.
"""

import json
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, NamedTuple

from certified_gp.formats.documents import parse_json
from certified_gp.formats.schemas import Part, Unrounded, validated
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Reading, exact_text, finite, shorten
from certified_gp.records import Observation, Stop
from certified_gp.search.problem.events import (
    Assumed,
    Corrected,
    Event,
    Failed,
    Fitted,
    Ledger,
    Picked,
    Prediction,
    Stopped,
    Told,
)
from certified_gp.status import Reason

FAMILY = "certified-gp/journal/"
FORMAT = FAMILY + "1"
_OPENING = json.dumps({"format": FORMAT})[:-1].encode()
_NOT_A_JOURNAL = "this file is not a journal, and was left as it is. Name a journal or a new file"


@dataclass(frozen=True)
class Site:
    """A candidate that can be found in another problem, in which it may have another index."""

    index: int
    x: tuple[str, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"index": self.index, "x": self.x}


@dataclass(frozen=True)
class Measurement(Site):
    y: Fraction

    def to_dict(self) -> dict[str, Any]:
        return {**super().to_dict(), "y": exact_text(self.y)}


@dataclass(frozen=True)
class Header:
    """`carried` and `failed` come from earlier runs, and follow the problem's own `initial` data.

    `candidates` is their number. `problem` is the path of the problem file, from the journal's folder.
    `columns` and `target` name x and y, and `order` lets a table that is sorted later be put back.
    """

    numbers: Reading
    fingerprint: dict[str, str]
    initial: tuple[Measurement, ...]
    carried: tuple[Measurement, ...]
    failed: tuple[Site, ...] = ()
    candidates: int | None = None
    problem: str | None = None
    columns: tuple[str, ...] | None = None
    order: str | None = None
    target: str | None = None

    def to_dict(self) -> dict[str, Any]:
        failed = [site.to_dict() for site in self.failed]
        optional: dict[str, Any] = {"problem": self.problem, "candidates": self.candidates, "failed": failed}
        optional |= {"columns": list(self.columns or ()), "order": self.order, "target": self.target}
        return {
            "format": FORMAT,
            "numbers": self.numbers.value,
            "fingerprint": self.fingerprint,
            **{key: value for key, value in optional.items() if value},
            "initial": [item.to_dict() for item in self.initial],
            "carried": [item.to_dict() for item in self.carried],
        }


class EventLine(NamedTuple):
    """An event, with what its line holds for the sake of readers who do not have the problem."""

    event: Event
    x: tuple[str, ...] | None = None
    prediction: Prediction | None = None


@dataclass
class Contents:
    """`end` is the length in bytes without any torn last line, and `open_line` a missing last line break.

    `coordinates` are listed by candidate, and `predictions` by the number of the pick.
    """

    header: Header | None = None
    ledger: Ledger = field(default_factory=lambda: Ledger.of([]))
    coordinates: dict[int, tuple[str, ...]] = field(default_factory=dict)
    predictions: dict[int, Prediction] = field(default_factory=dict)
    end: int = 0
    open_line: bool = False
    has_header: bool = False  # in the file

    def begin(self, header: Header) -> None:
        data = [*header.initial, *header.carried]
        failures = [Failed(site.index) for site in header.failed]
        self.ledger = Ledger.of([Observation(item.index, item.y) for item in data], failures)
        self.coordinates = {site.index: site.x for site in [*data, *header.failed]}
        self.header = header

    def add(self, entry: EventLine) -> dict[str, Any]:
        """Take in the entry, and return its line."""
        event, ledger = entry.event, self.ledger
        line = event.to_dict()
        if isinstance(event, Picked):
            line = {"event": "ask", "t": ledger.t, **line}
        elif line["event"] in ("tell", "stop") and line["index"] in ledger.waiting:
            line = {"event": line["event"], "t": ledger.turns[ledger.waiting[line["index"]]].t, **line}
        ledger.add(event)
        if isinstance(event, Stopped):
            line |= {"reason": event.stop.reason, "message": event.stop.message}
        if entry.x is not None:
            line["x"] = self.coordinates[line["index"]] = entry.x
        if entry.prediction is not None:
            self.predictions[len(ledger.turns) - 1] = entry.prediction
            line["prediction"] = [exact_text(value) for value in entry.prediction]
        return line


class _Site(Part):
    index: int
    x: list[str]


class _Measured(_Site):
    y: Unrounded


class _Header(Part):
    format: str
    numbers: str
    fingerprint: dict[str, str]
    initial: list[_Measured]
    carried: list[_Measured]
    failed: list[_Site] | None = None
    candidates: int | None = None
    problem: str | None = None
    columns: list[str] | None = None
    order: str | None = None
    target: str | None = None


class _Line(Part):
    event: str

    def entry(self) -> EventLine:
        raise NotImplementedError


class _Fit(_Line):
    lengthscale: list[Unrounded]
    variance: Unrounded
    noise_variance: Unrounded
    mean: Unrounded

    def entry(self) -> EventLine:
        values = map(finite, (self.variance, self.noise_variance, self.mean))
        return EventLine(Fitted(tuple(map(finite, self.lengthscale)), *values))


class _Ask(_Line):
    t: int
    index: int
    x: list[str]
    assumed: list[Unrounded] | None = None
    prediction: list[Unrounded] | None = None

    def entry(self) -> EventLine:
        if self.prediction is not None and len(self.prediction) != 2:
            raise InputError("a prediction is a mean and a standard deviation")
        prediction = Prediction(*map(finite, self.prediction)) if self.prediction else None
        return EventLine(
            Picked(self.index, tuple(map(finite, self.assumed or ()))), tuple(self.x), prediction
        )


class _Tell(_Line):
    t: int
    index: int
    y: Unrounded

    def entry(self) -> EventLine:
        return EventLine(Told(self.index, finite(self.y)))


class _Stop(_Line):
    t: int
    index: int
    reason: Literal["oracle-unavailable", "oracle-not-finite", "oracle-raised"]
    message: str

    def entry(self) -> EventLine:
        return EventLine(Stopped(self.index, Stop(Reason(self.reason), self.message)))


class _Unplanned(_Line):
    index: int
    y: Unrounded
    x: list[str] | None = None

    def entry(self) -> EventLine:
        return EventLine(Told(self.index, finite(self.y), planned=False), tuple(self.x) if self.x else None)


class _Fail(_Line):
    index: int
    x: list[str] | None = None

    def entry(self) -> EventLine:
        return EventLine(Failed(self.index), tuple(self.x) if self.x else None)


class _Assume(_Line):
    indices: list[int]
    y: Unrounded
    noise_variance: Unrounded

    def entry(self) -> EventLine:
        return EventLine(Assumed(tuple(self.indices), finite(self.y), finite(self.noise_variance)))


class _Correct(_Line):
    position: int
    index: int
    y: Unrounded | None

    def entry(self) -> EventLine:
        return EventLine(Corrected(self.position, self.index, None if self.y is None else finite(self.y)))


_LINES: dict[str, type[_Line]] = {
    "ask": _Ask,
    "tell": _Tell,
    "stop": _Stop,
    "fit": _Fit,
    "unplanned": _Unplanned,
    "fail": _Fail,
    "assume": _Assume,
    "correct": _Correct,
}


def encode(line: dict[str, Any]) -> bytes:
    return json.dumps(line).encode() + b"\n"


def is_journal(opening: bytes) -> bool:
    """Whether a file that starts with these bytes is a journal, of any version."""
    return f'"{FAMILY}'.encode() in opening[:64]


def decode(data: bytes) -> Contents:
    """A last line that a crash cut short is left out. Any other damage is an error."""
    contents = Contents()
    for number, line in enumerate(data.splitlines(keepends=True), 1):
        unfinished = not line.endswith((b"\n", b"\r"))
        if unfinished and _is_torn(line, contents):
            break
        if line.strip() and contents.header is None:
            contents.begin(_header(line))
            contents.has_header = True
        elif line.strip():
            with located(f"line {number} is damaged; correct it or delete it"):
                _add_event(contents, _parsed(line))
        contents.end, contents.open_line = contents.end + len(line), unfinished
    return contents


def _is_torn(line: bytes, contents: Contents) -> bool:
    """Whether an unfinished line is the start of a record, rather than a whole one or a slip of an editor."""
    # After a power cut, a file system may pad the end of a file with zeros.
    written = line.rstrip(b"\0")
    if contents.header is None and not (written and _OPENING.startswith(written[: len(_OPENING)])):
        return False
    if written != line:
        return True
    try:
        json.JSONDecoder().raw_decode(written.decode(errors="replace").lstrip())
    except (ValueError, RecursionError):
        return not written.rstrip().endswith(b"]}" if contents.header is None else b"}")
    return False


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        record = parse_json(line.decode("utf-8-sig"))
    except (UnicodeDecodeError, InputError):
        record = None
    if not isinstance(record, dict):
        raise InputError("it is not one JSON object")
    return record


def _header(line: bytes) -> Header:
    if not is_journal(line):
        raise InputError(_NOT_A_JOURNAL)
    with located("the first line is damaged"):
        record = _parsed(line)
    if record.get("format") != FORMAT:
        raise InputError(f"its format is {shorten(record.get('format'))}, and this release reads {FORMAT!r}")
    with located("the first line is damaged"):
        given = validated(_Header, record)
        initial, carried = (
            tuple(Measurement(item.index, tuple(item.x), finite(item.y)) for item in items)
            for items in (given.initial, given.carried)
        )
        failed = tuple(Site(site.index, tuple(site.x)) for site in given.failed or ())
        reading = Reading.of(given.numbers)
        table = given.candidates, given.problem, tuple(given.columns or ()) or None, given.order
        return Header(reading, given.fingerprint, initial, carried, failed, *table, given.target)


def _add_event(contents: Contents, record: dict[str, Any]) -> None:
    kind = record.get("event")
    if not isinstance(kind, str) or kind not in _LINES:
        raise InputError(f"its event must be one of {', '.join(_LINES)}")
    given = validated(_LINES[kind], record)
    if contents.add(given.entry()).get("t") != getattr(given, "t", None):
        fault = "follow from the lines before" if kind == "ask" else "answer a pick that waits"
        raise InputError(f"with this t, it does not {fault}")
