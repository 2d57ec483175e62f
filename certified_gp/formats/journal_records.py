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
from dataclasses import MISSING, fields
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal, NamedTuple, TypeVar, get_args

from pydantic import PlainSerializer, Strict, create_model

from certified_gp.formats.documents import parse_json
from certified_gp.formats.schemas import NUMBER_SCHEMA, Part, read_by, validated
from certified_gp.formats.values import read_number
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Reading, exact_text, finite, shorten
from certified_gp.records import Stop
from certified_gp.search.problem.events import Event, Prediction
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


class Line(NamedTuple):
    """An event, with what its line holds for the sake of readers who do not have the problem."""

    event: Event
    t: int | None
    x: tuple[str, ...] | None
    prediction: Prediction | None


def read_line(line: bytes) -> Line:
    record = _parsed(line)
    if not isinstance(name := record.get("event"), str) or name not in _EVENTS:
        raise InputError(f"its event must be one of {', '.join(_EVENTS)}")
    given = vars(validated(_line_schema(name), record))
    if name == "stop":
        given["stop"] = Stop(Reason(given["reason"]), given["message"])
    if (predicted := given.get("prediction")) is not None and len(predicted) != 2:
        raise InputError("a prediction is a mean and a standard deviation")
    event = _EVENTS[name](*(given[key] for key in _EVENTS[name].__match_args__))
    return Line(event, given.get("t"), given.get("x"), predicted and Prediction(*predicted))


def is_torn(line: bytes, is_first: bool) -> bool:
    """Whether an unfinished line is the start of a record, rather than a whole one or a slip of an editor."""
    # After a power cut, a file system may pad the end of a file with zeros.
    written = line.rstrip(b"\0")
    if is_first and not (written and _OPENING.startswith(written[: len(_OPENING)])):
        return False
    if written != line:
        return True
    try:
        json.JSONDecoder().raw_decode(written.decode(errors="replace").lstrip())
    except (ValueError, RecursionError):
        return not written.rstrip().endswith(b"]}" if is_first else b"}")
    return False


def _parsed(line: bytes) -> dict[str, Any]:
    try:
        record = parse_json(line.decode("utf-8-sig"))
    except (UnicodeDecodeError, InputError):
        record = None
    if not isinstance(record, dict):
        raise InputError("it is not one JSON object")
    return record


def read_header(line: bytes) -> Header:
    if f'"{FAMILY}'.encode() not in line[:64]:
        raise InputError("this file is not a journal, and was left as it is. Name a journal or a new file")
    with located("the first line is damaged"):
        record = _parsed(line)
    if record.get("format") != FORMAT:
        raise InputError(f"its format is {shorten(record.get('format'))}, and this release reads {FORMAT!r}")
    with located("the first line is damaged"):
        return validated(Header, record)
