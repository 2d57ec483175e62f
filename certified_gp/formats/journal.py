"""The record of a campaign's events, in memory or in a file that only ever grows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from certified_gp.domains.candidates import Candidates
from certified_gp.formats.documents import FILE_BYTES, file_errors
from certified_gp.formats.journal_records import Header, is_torn, read_header, read_line
from certified_gp.formats.writing import append_durably, check_writable
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact_text
from certified_gp.records import Observation
from certified_gp.search.problem.events import (
    Corrected,
    Event,
    Failed,
    Ledger,
    Picked,
    Prediction,
    Stopped,
    Told,
    Unplanned,
)


class Journal:
    """A journal in memory. It checks the order of events, and knows no mathematics.

    `coordinates` are listed by candidate, and `predictions` by the number of the pick. `candidates` are set
    by whoever has the problem. `ledger` is a new object whenever the journal has been read anew.
    """

    name = "the search"
    is_on_disk = False
    candidates: Candidates | None = None

    def __init__(self) -> None:
        self.begin(None)

    def begin(self, header: Header | None) -> None:
        data, failed = ([*header.initial, *header.carried], header.failed) if header else ([], ())
        failures = [Failed(site.index) for site in failed]
        self.ledger = Ledger.of([Observation(item.index, item.y) for item in data], failures)
        self.coordinates = {site.index: site.x for site in [*data, *failed]}
        self.predictions: dict[int, Prediction] = {}
        self.header = header

    def record(self, events: Sequence[Event], predictions: Mapping[int, Prediction | None]) -> None:
        """`predictions` are for the picks among the events, by candidate."""
        with self._appending() as lines:
            for event in events:
                prediction = predictions.get(event.index) if isinstance(event, Picked) else None
                lines.append(self._add(event, self._place(event), prediction))

    def _place(self, event: Event) -> tuple[str, ...] | None:
        """The coordinates for the event's line, if it does not refer to an earlier line that has them."""
        is_answer = isinstance(event, Failed) and event.index in self.ledger.waiting
        if is_answer or not isinstance(event, Picked | Unplanned | Failed):
            return None
        if self.candidates is None:
            return self.coordinates.get(event.index)
        return tuple(self.candidates.texts(event.index))

    def _add(self, event: Event, x: tuple[str, ...] | None, prediction: Prediction | None) -> dict[str, Any]:
        """Take in the event, and return its line."""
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

    def keep_answer(self, events: Sequence[Event]) -> None:
        """Record what an experiment gave. It has been paid for, so Ctrl-C waits until it is written."""
        header, count, last = self.header, len(self.ledger.events), self.ledger.events[-1:]
        try:
            self._record_answer(events)
        except KeyboardInterrupt:
            self.refresh()
            if self.header is None and header is not None:
                self.begin(header)
            is_same = self.header and header and self.header.to_dict() == header.to_dict()
            if is_same and self.ledger.events[count - len(last) :] == last:
                self._record_answer(events)
            raise

    def _record_answer(self, events: Sequence[Event]) -> None:
        try:
            self.record(events, {})
        except InputError as error:
            told = events[0]
            if sum(isinstance(event, Told | Corrected) for event in events) > 1:
                raise InputError(f"{error}. No result is recorded; keep them, and tell them again") from None
            if not isinstance(told, Told | Corrected) or told.y is None:
                raise
            lost = f"The observation y = {exact_text(told.y)} at candidate {told.index} is not recorded"
            raise InputError(f"{error}. {lost}; keep it, and tell it again") from None

    def locked(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _appending(self) -> AbstractContextManager[list[dict[str, Any]]]:
        """Gives a list for the new lines."""
        return nullcontext([])

    def refresh(self) -> None:
        """Take in what other writers have done."""


class JournalFile(Journal):
    """Reading takes no lock and changes nothing. A record is on disk by the time its method returns."""

    def __init__(self, path: str | Path) -> None:
        super().__init__()
        check_writable(path)
        if Path(path).exists() and not Path(path).is_file():
            raise InputError(f"{path} is not a regular file, so it cannot keep a journal")
        # Resolved now, since an oracle may change the working folder and a link may be a second name.
        self.name, self.path = str(path), Path(path).resolve()
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"), timeout=0)
        self._seen: tuple[int, ...] | None = None
        self._end = 0  # the length in bytes, without any torn last line
        self._lacks_line_break = False
        self.refresh()

    @classmethod
    def existing(cls, path: str | Path) -> "JournalFile":
        if not Path(path).exists():
            raise InputError(f"there is no journal {path}; ask starts one")
        return cls(path)

    @property
    def problem_file(self) -> Path | None:
        """Where the first `ask` found the problem. It may have been moved or edited since."""
        return self.path.parent / self.header.problem if self.header and self.header.problem else None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep other writers out. The system drops the lock when its holder dies, so none goes stale."""
        try:
            self._lock.acquire()
        except Timeout:
            raise InputError(f"{self.name} is in use by another writer; wait until it is done") from None
        except OSError as error:
            raise InputError(f"{self.name} cannot be locked: {error.strerror or error}") from None
        try:
            yield
        finally:
            self._lock.release()

    def refresh(self) -> None:
        stamp = self._stamp()
        if stamp == self._seen:
            return
        with located(self.name), file_errors():
            if not stamp and self._end:
                raise InputError("the journal has been moved or deleted; put it back")
            limits.require_at_most(stamp[0] if stamp else 0, FILE_BYTES, "the file's size in bytes")
            self._seen = None  # so that nothing is written after a read that did not finish
            self._read(self.path.read_bytes() if stamp else b"")
        self._seen = stamp

    def _read(self, data: bytes) -> None:
        """A last line that a crash cut short is left out. Any other damage is an error."""
        lines, ends = data.splitlines(keepends=True), (b"\n", b"\r")
        if (
            lines
            and not lines[-1].endswith(ends)
            and is_torn(lines[-1], not any(map(bytes.strip, lines[:-1])))
        ):
            lines.pop()
        filled = [(number, line) for number, line in enumerate(lines, 1) if line.strip()]
        self.begin(read_header(filled[0][1]) if filled else None)
        for number, line in filled[1:]:
            with located(f"line {number} is damaged; correct it or delete it"):
                event, t, x, prediction = read_line(line)
                if self._add(event, x, prediction).get("t") != t:
                    fault = (
                        "follow from the lines before" if event.name == "ask" else "answer a pick that waits"
                    )
                    raise InputError(f"with this t, it does not {fault}")
        self._end, self.is_on_disk = sum(map(len, lines)), bool(filled)
        self._lacks_line_break = bool(lines) and not lines[-1].endswith(ends)

    @contextmanager
    def _appending(self) -> Iterator[list[dict[str, Any]]]:
        """The header is written with the first event, so a problem that yields none can still be edited."""
        with self.locked():
            if self._stamp() != self._seen:
                raise InputError(f"{self.name} was changed by another writer since it was read; ask again")
            # Until the lines are on disk, an error or an interrupt leaves the file to be read anew.
            self._seen = None
            lines = [self.header.to_dict()] if self.header and not self.is_on_disk else []
            yield lines
            text = "\n" * self._lacks_line_break + "".join(f"{json.dumps(line)}\n" for line in lines)
            try:
                self._end = append_durably(self.path, text.encode(), after=self._end)
            except InputError:
                self.refresh()
                raise
            self._lacks_line_break, self.is_on_disk = False, True
            self._seen = self._stamp()

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_size, status.st_mtime_ns, status.st_ino
