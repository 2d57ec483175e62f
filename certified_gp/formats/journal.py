"""The record of a campaign's events, in memory or in a file that only ever grows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from certified_gp.domains.candidates import Candidates
from certified_gp.formats.documents import FILE_BYTES, file_errors
from certified_gp.formats.journal_records import Contents, Header, decode
from certified_gp.formats.writing import append_durably, check_writable
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact_text
from certified_gp.search.problem.events import (
    Corrected,
    Event,
    Failed,
    Ledger,
    Picked,
    Prediction,
    Told,
    Unplanned,
)


class Journal:
    """A journal in memory. It checks the order of events, and knows no mathematics."""

    name = "the search"

    def __init__(self) -> None:
        self.contents = Contents()

    @property
    def header(self) -> Header | None:
        return self.contents.header

    @property
    def ledger(self) -> Ledger:
        """A new object whenever the journal has been read anew."""
        return self.contents.ledger

    def record(
        self,
        events: Sequence[Event],
        candidates: Candidates | None,
        predictions: Mapping[int, Prediction | None],
    ) -> list[dict[str, Any]]:
        """Take in the events, and return their lines. `predictions` are for the picks, by candidate."""
        contents, lines = self.contents, []
        for event in events:
            x = prediction = None
            if isinstance(event, Picked):
                prediction = predictions.get(event.index)
            if isinstance(event, Picked | Unplanned) or (
                isinstance(event, Failed) and event.index not in contents.ledger.waiting
            ):
                x = (
                    tuple(candidates.texts(event.index))
                    if candidates
                    else contents.coordinates.get(event.index)
                )
            lines.append(contents.add(event, x, prediction))
        return lines

    def keep_answer(self, events: Sequence[Event], candidates: Candidates | None) -> None:
        """Record what an experiment gave. It has been paid for, so Ctrl-C waits until it is written."""
        header, count, last = self.header, len(self.ledger.events), self.ledger.events[-1:]
        try:
            self._record_answer(events, candidates)
        except KeyboardInterrupt:
            self.refresh()
            if self.header is None and header is not None:
                self.contents.begin(header)
            is_same = self.header and header and self.header.to_dict() == header.to_dict()
            if is_same and self.ledger.events[count - len(last) :] == last:
                self._record_answer(events, candidates)
            raise

    def _record_answer(self, events: Sequence[Event], candidates: Candidates | None) -> None:
        try:
            self.record(events, candidates, {})
        except InputError as error:
            told = events[0]
            if sum(isinstance(event, Told | Corrected) for event in events) > 1:
                raise InputError(f"{error}. No result is recorded; keep them, and tell them again") from None
            if not isinstance(told, Told | Corrected) or told.y is None:
                raise
            lost = f"The observation y = {exact_text(told.y)} at candidate {told.index} is not recorded"
            raise InputError(f"{error}. {lost}; keep it, and tell it again") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        yield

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
            if not stamp and self.contents.end:
                raise InputError("the journal has been moved or deleted; put it back")
            limits.require_at_most(stamp[0] if stamp else 0, FILE_BYTES, "the file's size in bytes")
            self.contents = decode(self.path.read_bytes() if stamp else b"")
        self._seen = stamp

    def record(
        self,
        events: Sequence[Event],
        candidates: Candidates | None,
        predictions: Mapping[int, Prediction | None],
    ) -> list[dict[str, Any]]:
        """The header is written with the first event, so a problem that yields none can still be edited."""
        contents = self.contents
        with self.locked():
            if self._stamp() != self._seen:
                raise InputError(f"{self.name} was changed by another writer since it was read; ask again")
            # Until the lines are on disk, an error or an interrupt leaves the file to be read anew.
            self._seen = None
            header = [contents.header.to_dict()] if contents.header and not contents.has_header else []
            lines = [*header, *super().record(events, candidates, predictions)]
            data = ("\n" * contents.open_line + "".join(f"{json.dumps(line)}\n" for line in lines)).encode()
            try:
                contents.end = append_durably(self.path, data, after=contents.end)
            except InputError:
                self.refresh()
                raise
            contents.open_line, contents.has_header = False, True
            self._seen = self._stamp()
            return lines

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_size, status.st_mtime_ns, status.st_ino
