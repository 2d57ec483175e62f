"""The one way in which files are written, from Python and from the command line alike.

Journals and logs only grow. Any other file is written whole or not at all, and one that is replaced keeps
its permissions. These files are never replaced, and asking for that is an `InputError` (exit 2):

- any file that the same process has read as an input, such as the table of a problem;
- a journal, an audit log or a problem file, although `init --force` may replace a problem file;
- a sheet for results, except by `ask --sheet`, once its results have been told;
- a workbook, or a `.npy`, `.npz` or `.mtx` file;
- a read-only file.

A table that your own code reads, with pandas for example, is not known to be an input. If the program that
reads a command's output closes the pipe, as `head` does, the command exits with the usual status 141.
"""

import mmap
import os
import re
import shutil
import tempfile
import uuid
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Literal, TypeAlias

from certified_gp.numbers.exact.errors import InputError

# Each of our files names its format before that of any file which it embeds.
_FORMAT = re.compile(rb"""format["']?\s*[:=]\s*["']certified-gp\\?/([a-z-]+)""")
_SHEET = re.compile(rb'(?im)[,;\t]"?predicted sd"?[,;\t]"?pick\b')  # the header of `ask --sheet`
_KEPT = {b"journal": "a journal", b"audit-log": "an audit log"}
_PROBLEMS = {b"problem": "a problem file", b"pesc": "a problem file"}
_DATA_SUFFIXES = frozenset({".npy", ".npz", ".mtx", ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})
# What is meant to be replaced: a problem file by `init --force`, or a sheet whose results have been told.
Replacing: TypeAlias = Literal["problem", "sheet"] | None
_inputs: set[Path] = set()


def note_input(path: Path) -> None:
    """Readers call this, so that no later output of this process takes the file's place."""
    _inputs.add(path.resolve())


def check_writable(path: str | Path, *inputs: str | Path) -> None:
    """Refuse a name under which no file can be kept, or which is one of the `inputs`."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if not target.parent.is_dir():
        raise InputError(f"{path} cannot be written: the folder {target.parent} does not exist")
    if any(_same_file(target, Path(other)) for other in inputs):
        raise InputError(f"{path} is already used by this command; choose another name")


def check_output(path: str | Path, *inputs: str | Path, replacing: Replacing = None) -> None:
    """Refuse what `write_text` would refuse, so that a command can do so before its work."""
    check_writable(path, *inputs)
    target = Path(path)
    try:
        if target.is_file():
            _check_replaceable(target, replacing)
        if target.is_file() or not target.exists():
            # A file is written beside its name and then moved there, so its folder must take a new one.
            tempfile.TemporaryFile(dir=target.resolve().parent).close()
    except OSError as error:
        raise _unwritable(path, error) from None


def write_text(path: str | Path, text: str, replacing: Replacing = None) -> None:
    """A file that is replaced keeps its permissions."""
    check_output(path, replacing=replacing)
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        Path(path).write_text(text, encoding="utf-8", newline="")
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name[:40]}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("x", encoding="utf-8", newline="") as file:
            if target.exists():  # before any text is written, so that a private file is never open to others
                with suppress(OSError, AttributeError):
                    os.chown(partial, -1, target.stat().st_gid)
                shutil.copymode(target, partial)
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
        _inputs.discard(target)
    finally:
        partial.unlink(missing_ok=True)


def append_durably(path: str | Path, data: bytes, *, after: int | None = None) -> int:
    """Add `data` to a journal or a log, and return the file's new size once it is on the disk.

    With `after`, what follows that many bytes is dropped first: the unfinished line of a killed writer.
    A write that fails is taken back, so that the same call can be tried again.
    """
    target = Path(path)
    try:
        if target.exists():
            _refuse_read_only(target)
        with FileIO(target, "a") as file:
            start = file.tell() if after is None else file.truncate(after)
            try:
                rest = memoryview(data)
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:
                with suppress(OSError):
                    file.truncate(start)
                raise
    except OSError as error:
        raise _unwritable(path, error) from None
    if start == 0:
        _sync_folder(target.resolve().parent)
    return start + len(data)


def _check_replaceable(target: Path, replacing: Replacing) -> None:
    _refuse_read_only(target)
    if not target.stat().st_size:
        return
    kind = _format_of(target)
    if kind in _PROBLEMS and replacing == "problem":
        return
    if name := (_KEPT | _PROBLEMS).get(kind):
        raise InputError(f"{target} is {name}, and is never overwritten; choose another name")
    if replacing == "sheet":
        return
    with target.open("rb") as file:
        if _SHEET.search(file.read(2**16)):
            raise InputError(f"{target} is a sheet for results, which it may hold; choose another name")
    if any(_same_file(target, other) for other in list(_inputs)):
        raise InputError(f"{target} holds data that was read as an input; choose another name")
    if target.suffix.lower() in _DATA_SUFFIXES:
        raise InputError(f"{target} is a data file, and is never overwritten; choose another name")


def _format_of(target: Path) -> bytes:
    with target.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        # A web page may quote a problem file.
        found = None if content[:1] == b"<" else _FORMAT.search(content)
        return found[1] if found else b""


def _refuse_read_only(target: Path) -> None:
    # The mode is read too, since the system lets an administrator write to any file.
    if not target.stat().st_mode & 0o222 or not os.access(target, os.W_OK):
        raise InputError(f"{target} cannot be written: it is read-only; choose another name, or unlock it")


def _same_file(first: Path, second: Path) -> bool:
    try:
        return first.samefile(second)
    except OSError:
        return first.resolve() == second.resolve()


def _unwritable(path: str | Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be written: {error.strerror or error}")


def _sync_folder(folder: Path) -> None:
    """Make a new file's name durable, on the systems and file systems that let a folder be synced."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
