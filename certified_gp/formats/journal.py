"""The record of a campaign's events, in memory or in a file that only ever grows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from certified_gp.formats.documents import FILE_BYTES, file_errors
from certified_gp.formats.journal_records import Contents, EventLine, Header, decode, encode
from certified_gp.formats.writing import append_durably, check_writable
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact_text
from certified_gp.search.problem.events import Corrected, Ledger, Told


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

    def record(self, entries: Sequence[EventLine]) -> None:
        for entry in entries:
            self.contents.add(entry)

    def keep_answer(self, entries: Sequence[EventLine]) -> None:
        """Record what an experiment gave. It has been paid for, so Ctrl-C waits until it is written."""
        header, count, last = self.header, len(self.ledger.events), self.ledger.events[-1:]
        try:
            self._record_answer(entries)
        except KeyboardInterrupt:
            self.refresh()
            if self.header is None and header is not None:
                self.contents.begin(header)
            if self.header == header and self.ledger.events[count - len(last) :] == last:
                self._record_answer(entries)
            raise

    def _record_answer(self, entries: Sequence[EventLine]) -> None:
        try:
            self.record(entries)
        except InputError as error:
            told = entries[0].event
            if sum(isinstance(entry.event, Told | Corrected) for entry in entries) > 1:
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

    def record(self, entries: Sequence[EventLine]) -> None:
        """The header is written with the first event, so a problem that yields none can still be edited."""
        contents = self.contents
        with self.locked():
            if self._stamp() != self._seen:
                raise InputError(f"{self.name} was changed by another writer since it was read; ask again")
            # Until the lines are on disk, an error or an interrupt leaves the file to be read anew.
            self._seen = None
            header = [contents.header.to_dict()] if contents.header and not contents.has_header else []
            lines = [*header, *map(contents.add, entries)]
            data = b"\n" * contents.open_line + b"".join(map(encode, lines))
            try:
                contents.end = append_durably(self.path, data, after=contents.end)
            except InputError:
                self.refresh()
                raise
            contents.open_line, contents.has_header = False, True
            self._seen = self._stamp()

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self.path.stat()
        except FileNotFoundError:
            return ()
        return status.st_size, status.st_mtime_ns, status.st_ino
