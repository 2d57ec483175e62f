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
from dataclasses import MISSING, dataclass, field, fields
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args

from pydantic import PlainSerializer, Strict, create_model

from certified_gp.formats.documents import parse_json
from certified_gp.formats.schemas import NUMBER_SCHEMA, Part, read_by, validated
from certified_gp.formats.values import read_number
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Reading, exact_text, finite, shorten
from certified_gp.records import Observation, Stop
from certified_gp.search.problem.events import Event, Failed, Ledger, Picked, Prediction, Stopped
from certified_gp.status import Reason

FAMILY = "certified-gp/journal/"
FORMAT = FAMILY + "1"
_OPENING = json.dumps({"format": FORMAT})[:-1].encode()

_Item = TypeVar("_Item")
_Tuple = Annotated[tuple[_Item, ...], Strict(False)]  # in the file it is a list
_Exact = Annotated[
    Fraction,
    read_by(lambda value, reading: finite(read_number(value, reading)), NUMBER_SCHEMA),
    PlainSerializer(exact_text),
]


class Site(Part):
    """A candidate that can be found in another problem, in which it may have another index."""

    index: int
    x: _Tuple[str]


class Measurement(Site):
    y: _Exact


class Header(Part):
    """The first line. It ends with a list, which is how a torn one is told from a whole one."""

    format: str
    numbers: Annotated[Reading, Strict(False)]
    fingerprint: dict[str, str]
    problem: str | None = None
    candidates: int | None = None
    failed: _Tuple[Site] = ()
    columns: _Tuple[str] | None = None
    order: str | None = None
    target: str | None = None
    initial: _Tuple[Measurement]
    carried: _Tuple[Measurement]

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True)


_EVENTS = {kind.name: kind for kind in get_args(Event)}
# A line has the fields of its event, whose types are read in these forms, and then some further keys.
_FORMS: dict[Any, Any] = {
    int: int,
    tuple[int, ...]: _Tuple[int],
    Fraction: _Exact,
    Fraction | None: _Exact | None,
    tuple[Fraction, ...]: _Tuple[_Exact],
}
_FURTHER_KEYS: dict[str, dict[str, Any]] = {
    "ask": {"t": int, "x": _Tuple[str], "prediction": (_Tuple[_Exact] | None, None)},
    "tell": {"t": int},
    "stop": {
        "t": int,
        "reason": Literal["oracle-unavailable", "oracle-not-finite", "oracle-raised"],
        "message": str,
    },
    "unplanned": {"x": (_Tuple[str] | None, None)},
    "fail": {"x": (_Tuple[str] | None, None)},
}


@cache
def _line_schema(name: str) -> type[Part]:
    stored = (key for key in fields(_EVENTS[name]) if key.type is not Stop)
    own = {key.name: (_FORMS[key.type], ... if key.default is MISSING else key.default) for key in stored}
    keys: dict[str, Any] = {"event": str, **own, **_FURTHER_KEYS.get(name, {})}
    return create_model(name, __base__=Part, **keys)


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

    def add(self, event: Event, x: tuple[str, ...] | None, prediction: Prediction | None) -> dict[str, Any]:
        """Take in the event, and return its line. The rest is for readers who do not have the problem."""
        ledger, line = self.ledger, event.to_dict()
        if isinstance(event, Picked):
            line = {"event": event.name, "t": ledger.t, **line}
        elif event.name in ("tell", "stop") and line["index"] in ledger.waiting:
            line = {"event": event.name, "t": ledger.turns[ledger.waiting[line["index"]]].t, **line}
        ledger.add(event)
        if isinstance(event, Stopped):
            line |= {"reason": event.stop.reason, "message": event.stop.message}
        if x:
            line["x"] = self.coordinates[line["index"]] = x
        if prediction:
            self.predictions[len(ledger.turns) - 1] = prediction
            line["prediction"] = [exact_text(value) for value in prediction]
        return line

    def read(self, line: dict[str, Any]) -> None:
        if not isinstance(name := line.get("event"), str) or name not in _EVENTS:
            raise InputError(f"its event must be one of {', '.join(_EVENTS)}")
        given = dict(validated(_line_schema(name), line))
        if name == "stop":
            given["stop"] = Stop(Reason(given["reason"]), given["message"])
        if (predicted := given.get("prediction")) is not None and len(predicted) != 2:
            raise InputError("a prediction is a mean and a standard deviation")
        event = _EVENTS[name](*(given[key.name] for key in fields(_EVENTS[name])))
        if self.add(event, given.get("x"), predicted and Prediction(*predicted)).get("t") != given.get("t"):
            fault = "follow from the lines before" if name == "ask" else "answer a pick that waits"
            raise InputError(f"with this t, it does not {fault}")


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
                contents.read(_parsed(line))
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
        raise InputError("this file is not a journal, and was left as it is. Name a journal or a new file")
    with located("the first line is damaged"):
        record = _parsed(line)
    if record.get("format") != FORMAT:
        raise InputError(f"its format is {shorten(record.get('format'))}, and this release reads {FORMAT!r}")
    with located("the first line is damaged"):
        return validated(Header, record)
