"""The record of a campaign's picks and answers, in memory or in a file that only ever grows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from io import FileIO
from pathlib import Path

from filelock import FileLock, Timeout

from certified_gp.exact import limits
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import exact_text
from certified_gp.formats.documents import FILE_BYTES, file_errors
from certified_gp.formats.journal_records import Contents, Entry, Header, Measurement, decode, encode
from certified_gp.formats.writing import check_writable
from certified_gp.outcomes.records import Stop


class Journal:
    """A journal in memory. It checks the order of asking and telling, and knows no mathematics."""

    name = "the search"

    def __init__(self) -> None:
        self._contents = Contents()

    @property
    def header(self) -> Header | None:
        return self._contents.header

    @property
    def entries(self) -> list[Entry]:
        return self._contents.entries

    def measurements(self) -> list[Measurement]:
        """Every observation, those carried from earlier runs first."""
        own = [Measurement(e.index, e.x, e.answer) for e in self.entries if isinstance(e.answer, Fraction)]
        return [*(self.header.carried if self.header else ()), *own]

    def pending(self) -> Entry:
        """The pick that awaits its answer."""
        if not self.entries:
            raise InputError(f"{self.name} has no pick that awaits an observation; ask first")
        last = self.entries[-1]
        if isinstance(last.answer, Stop):
            raise InputError(
                f"{self.name} has ended, with no observation at candidate {last.index}; "
                "start a new run from its trace"
            )
        if last.answer is not None:
            raise InputError(
                f"{self.name} has no pick that awaits an observation: the last one, candidate {last.index}, "
                f"already has y = {exact_text(last.answer)}; ask first"
            )
        return last

    def record_pick(self, entry: Entry, header: Header | None) -> None:
        """The header is written with the first pick, so a problem that yields none can still be edited."""
        with self._appending([header, entry] if self.header is None and header is not None else [entry]):
            self._contents.header = self.header or header
            self.entries.append(entry)

    def record_answer(self, answer: Fraction | Stop) -> None:
        entry = replace(self.pending(), answer=answer)
        try:
            with self._appending([entry]):
                self.entries[-1] = entry
        except InputError as error:
            if isinstance(answer, Stop):
                raise
            lost = f"The observation y = {exact_text(answer)} at candidate {entry.index} is not recorded"
            raise InputError(f"{error}. {lost}; keep it, and tell it again if it is asked for") from None

    @contextmanager
    def locked(self) -> Iterator[None]:
        yield

    def refresh(self) -> bool:
        """Take in what other writers have done. True if the contents were read anew."""
        return False

    @contextmanager
    def _appending(self, records: list[Header | Entry]) -> Iterator[None]:
        """Store the records; the body then brings the contents in memory up to date."""
        yield


class JournalFile(Journal):
    """Reading takes no lock and changes nothing. A record is on disk by the time its method returns."""

    def __init__(self, path: str | Path) -> None:
        super().__init__()
        check_writable(path)
        if Path(path).exists() and not Path(path).is_file():
            raise InputError(f"{path} is not a regular file, so it cannot keep a journal")
        # Resolved now, since an oracle may change the working folder and a link may be a second name.
        self.name, self._path = str(path), Path(path).resolve()
        self._lock = FileLock(self._path.with_name(f".{self._path.name}.lock"), timeout=0)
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

    def refresh(self) -> bool:
        stamp = self._stamp()
        if stamp == self._seen:
            return False
        with located(self.name), file_errors():
            if not stamp and self.header is not None:
                raise InputError("the journal has been moved or deleted; put it back")
            limits.require_at_most(stamp[0] if stamp else 0, FILE_BYTES, "the file's size in bytes")
            self._contents = decode(self._path.read_bytes() if stamp else b"")
        self._seen = stamp
        return True

    def _stamp(self) -> tuple[int, ...]:
        try:
            status = self._path.stat()
        except FileNotFoundError:
            return ()
        return status.st_size, status.st_mtime_ns, status.st_ino

    @contextmanager
    def _appending(self, records: list[Header | Entry]) -> Iterator[None]:
        contents = self._contents
        data = b"\n" * contents.open_line + b"".join(map(encode, records))
        with self.locked():
            if self._stamp() != self._seen:
                raise InputError(f"{self.name} was changed by another writer since it was read; ask again")
            try:
                with FileIO(self._path, "a") as file:
                    self._write(file, contents.end, data)
            except OSError as error:
                raise InputError(f"{self.name} cannot be written: {error.strerror or error}") from None
            contents.end, contents.open_line = contents.end + len(data), False
            yield
            # Last, so that after an interrupt anywhere above, the file counts as changed and is read anew.
            self._seen = self._stamp()

    def _write(self, file: FileIO, end: int, data: bytes) -> None:
        try:
            file.truncate(end)
            while data:
                data = data[file.write(data) :]
            os.fsync(file.fileno())
            if end == 0:
                _sync_folder(self._path.parent)
        except OSError:
            # Taken back, so that the file agrees with the error and the same call can be tried again.
            with suppress(OSError):
                file.truncate(end)
                self._seen = self._stamp()
            raise


def _sync_folder(folder: Path) -> None:
    """Make a new file's name durable, on the systems and file systems that let a folder be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
