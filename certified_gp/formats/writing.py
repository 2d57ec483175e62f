"""Output files, written whole or not at all."""

import os
from pathlib import Path

from certified_gp.exact.errors import InputError


def check_writable(path: str | Path, *inputs: str | Path) -> None:
    """Refuse a bad output path before the work is done, and never overwrite one of the `inputs`."""
    target = Path(path)
    if target.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file")
    if not target.parent.is_dir():
        raise InputError(f"{path} cannot be written: the folder {target.parent} does not exist")
    if any(target.resolve() == Path(other).resolve() for other in inputs):
        raise InputError(f"{path} is already used by this command; choose another name")


def write_text(path: str | Path, text: str) -> None:
    check_writable(path)
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        Path(path).write_text(text, encoding="utf-8", newline="")
        return
    target = Path(path).resolve()
    partial = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        partial.write_text(text, encoding="utf-8", newline="")
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
