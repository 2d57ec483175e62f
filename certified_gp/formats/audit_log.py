"""Audit logs: JSON Lines, one step a line. docs/audit-log.md describes them."""

import json
import mmap
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from certified_gp.auditing.snapshot import Snapshot
from certified_gp.formats.audit_log_line import FORMAT, snapshot_from_dict, snapshot_to_dict
from certified_gp.formats.audit_log_schema import SAME, LoggedGap
from certified_gp.formats.documents import FILE_BYTES, file_errors, parse_json
from certified_gp.formats.problem_file import require_format
from certified_gp.formats.schemas import validated
from certified_gp.formats.writing import append_durably, check_writable
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located

_OPENING = b'{"format":"' + FORMAT.encode()


@dataclass(frozen=True)
class Entry:
    """A line of a log: its step, or why it cannot be read."""

    log: str
    line: int
    content: Snapshot | LoggedGap | InputError


class LogReader:
    """The steps that a log holds when it is opened. A bad line does not end the reading.

    `torn` is the number of an unfinished last line, which a killed run leaves and which is no step.
    """

    def __init__(self, path: str | Path) -> None:
        self.path, self.count = Path(path), 0
        self.torn: int | None = None
        may_withdraw = False
        with located(str(path)), file_errors():
            _require_regular(self.path)
            for number, line in self._lines():
                if not line.endswith(b"\n") and _is_torn(line):
                    self.torn = number
                    break
                if not self.count:
                    _require_log(line)
                self.count += 1
                may_withdraw |= b'"withdraws"' in line
            if not self.count:
                raise InputError(
                    "the log holds no finished step. A line is written for each pick that a model makes, and "
                    "most libraries make their first 5 to 10 picks without one"
                )
            self._withdrawn = self._withdrawals() if may_withdraw else set()
            self._length, self.count = self.count, self.count - len(self._withdrawn)

    def _withdrawals(self) -> set[int]:
        latest: dict[str, int] = {}
        found = set()
        for number, line in islice(self._lines(), self.count):
            with suppress(InputError):
                if isinstance(document := _parsed(line), dict):
                    label = str(document.get("label", ""))
                    if _is_gap(document) and validated(LoggedGap, document).withdraws and label in latest:
                        found.add(latest[label])
                    latest[label] = number
        return found

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        with self.path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(FILE_BYTES + 1), b""), 1):
                limits.require_at_most(len(line), FILE_BYTES, "the size of a line in bytes")
                if not line.isspace():
                    yield number, line

    def __iter__(self) -> Iterator[Entry]:
        previous = None
        for number, line in islice(self._lines(), self._length):
            content: Snapshot | LoggedGap | InputError
            document = None
            try:
                document = _parsed(line)
                content = (
                    validated(LoggedGap, document)
                    if _is_gap(document)
                    else snapshot_from_dict(document, previous)
                )
                previous = previous if isinstance(content, LoggedGap) else content.surrogate.candidates
            except InputError as error:
                content = error
                # Later lines must not take older candidates for those of this line.
                previous = (
                    previous if isinstance(document, dict) and document.get("candidates") == SAME else None
                )
            if number not in self._withdrawn:
                yield Entry(str(self.path), number, content)


def _require_regular(path: Path) -> None:
    if path.exists() and not path.is_file():
        raise InputError("a log must be a regular file")


def _is_gap(document: Any) -> bool:
    return isinstance(document, dict) and "not_logged" in document


def _parsed(line: bytes) -> Any:
    with file_errors():
        text = line.decode("utf-8-sig")
    try:
        return parse_json(text.rstrip())
    except InputError as error:
        raise type(error)(str(error).removeprefix("line 1, ")) from None


def _require_log(first_line: bytes) -> None:
    """Another kind of file is refused as a whole, rather than line by line."""
    if b"audit-log" in first_line and FORMAT.encode() in first_line.replace(b"\\/", b"/"):
        return
    try:
        document = _parsed(first_line)
    except InputError as error:
        raise InputError(f"not an audit log, which has one JSON object on each line: {error}") from None
    require_format(document, FORMAT)


def _is_torn(line: bytes) -> bool:
    """No proper beginning of a JSON object is valid JSON."""
    try:
        json.loads(line, parse_int=str)
    except (ValueError, RecursionError):
        return line.lstrip().startswith(b"{")
    return False


class LogWriter:
    """Appends to a log, which has one writer at a time. A step is on the disk when `append` returns."""

    def __init__(self, path: str | Path) -> None:
        check_writable(path)
        self.path = Path(path).absolute()
        self._written: tuple[int, ExactArray] | None = None
        self._prepare()
        # A run in which no model picks then leaves a log that says so.
        append_durably(self.path, b"")

    def append_gap(self, label: str, reason: str, withdraws: bool) -> None:
        """A pick that could not be logged. It `withdraws` a step that turned out not to be a real pick."""
        self._prepare()
        keys = {"format": FORMAT, "label": label, "not_logged": reason, "withdraws": withdraws}
        self._append({name: value for name, value in keys.items() if value})

    def append(self, snapshot: Snapshot) -> None:
        candidates, same = snapshot.surrogate.candidates, False
        if self._written is not None and self.path.exists() and self.path.stat().st_size == self._written[0]:
            same = candidates.same_as(self._written[1])
        else:
            self._prepare()
        self._written = (self._append(snapshot_to_dict(snapshot, same)), candidates)

    def _append(self, document: dict[str, Any]) -> int:
        line = json.dumps(document, allow_nan=False, separators=(",", ":"))
        return append_durably(self.path, line.encode() + b"\n")

    def _prepare(self) -> None:
        """Refuse a file that is not a log, and remove the unfinished line of a killed run."""
        with located(str(self.path)), file_errors():
            _require_regular(self.path)
            if not self.path.exists() or not self.path.stat().st_size:
                return
            with (
                self.path.open("rb") as file,
                mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content,
            ):
                # Without its 0, rfind would search from the current position only.
                first, start = content.readline(), content.rfind(b"\n", 0) + 1
                tail = content[start:]
            if not _OPENING.startswith(first[: len(_OPENING)]):
                _require_log(first)
        if tail and _is_torn(tail):
            append_durably(self.path, b"", after=start)
        elif tail:
            append_durably(self.path, b"\n")
