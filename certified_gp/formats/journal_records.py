"""The lines of a journal: a header, then each pick and its answer (docs/campaigns.md)."""

import json
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any, Literal

from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Reading, exact_text, finite, shorten
from certified_gp.formats.documents import parse_json
from certified_gp.formats.schemas import Part, Unrounded, validated
from certified_gp.outcomes.records import Stop
from certified_gp.outcomes.status import Reason

FAMILY = "certified-gp/journal/"
FORMAT = FAMILY + "1"
_OPENING = json.dumps({"format": FORMAT})[:-1].encode()
_NOT_A_JOURNAL = "this file is not a journal, and was left as it is. Name a journal or a new file"


@dataclass(frozen=True)
class Measurement:
    """An observation that can move to another problem, in which its site may have another index."""

    index: int
    x: tuple[str, ...]
    y: Fraction

    def to_dict(self) -> dict[str, Any]:
        return {"index": self.index, "x": self.x, "y": exact_text(self.y)}


@dataclass(frozen=True)
class Header:
    """`carried` are the observations of earlier runs, which follow the problem's own `initial` data."""

    numbers: Reading
    fingerprint: dict[str, str]
    initial: tuple[Measurement, ...]
    carried: tuple[Measurement, ...]

    def to_dict(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "numbers": self.numbers.value,
            "fingerprint": self.fingerprint,
            "initial": [item.to_dict() for item in self.initial],
            "carried": [item.to_dict() for item in self.carried],
        }


@dataclass(frozen=True)
class Entry:
    """The pick at history length `t`. Its answer is None while it is awaited."""

    t: int
    index: int
    x: tuple[str, ...]
    answer: Fraction | Stop | None = None

    def to_dict(self) -> dict[str, Any]:
        """The entry's latest line."""
        place = {"t": self.t, "index": self.index}
        if self.answer is None:
            return {"event": "ask", **place, "x": self.x}
        if isinstance(self.answer, Stop):
            return {"event": "stop", **place, "reason": self.answer.reason, "message": self.answer.message}
        return {"event": "tell", **place, "y": exact_text(self.answer)}


@dataclass
class Contents:
    """`end` is the length in bytes without any torn last line, and `open_line` a missing last line break."""

    header: Header | None = None
    entries: list[Entry] = field(default_factory=list)
    end: int = 0
    open_line: bool = False


class _Measured(Part):
    index: int
    x: list[str]
    y: Unrounded


class _Header(Part):
    format: str
    numbers: str
    fingerprint: dict[str, str]
    initial: list[_Measured]
    carried: list[_Measured]


class _Event(Part):
    event: str
    t: int
    index: int


class _Ask(_Event):
    x: list[str]


class _Tell(_Event):
    y: Unrounded


class _Stop(_Event):
    reason: Literal["oracle-unavailable", "oracle-not-finite", "oracle-raised"]
    message: str


def encode(record: Header | Entry) -> bytes:
    return json.dumps(record.to_dict()).encode() + b"\n"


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
            contents.header = _header(line)
        elif line.strip():
            with located(f"line {number} is damaged; correct it or delete it"):
                _add_event(contents.entries, _parsed(line))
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
        return Header(Reading.of(given.numbers), given.fingerprint, initial, carried)


def _add_event(entries: list[Entry], record: dict[str, Any]) -> None:
    last = entries[-1] if entries else None
    if record.get("event") == "ask":
        ask = validated(_Ask, record)
        if last is not None and (not isinstance(last.answer, Fraction) or ask.t != last.t + 1):
            raise InputError(f"the pick for t = {ask.t} does not follow an observation for t = {ask.t - 1}")
        entries.append(Entry(ask.t, ask.index, tuple(ask.x)))
        return
    if record.get("event") not in ("tell", "stop"):
        raise InputError('its event must be "ask", "tell" or "stop"')
    told = validated(_Tell, record) if record["event"] == "tell" else validated(_Stop, record)
    if last is None or last.answer is not None or (told.t, told.index) != (last.t, last.index):
        raise InputError("it does not answer the pick on the line before")
    answer = finite(told.y) if isinstance(told, _Tell) else Stop(Reason(told.reason), told.message)
    entries[-1] = replace(last, answer=answer)
