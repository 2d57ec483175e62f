"""JSON and TOML read without loss: a number keeps its spelling, and a repeated key is an error."""

import gc
import json
import os
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from certified_gp.formats.writing import note_input
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError, LimitError, located
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.numbers.exact.scalars import shorten

FILE_BYTES = 1_000_000_000


class Numeral(str):
    """An unquoted number other than an integer, as the file spells it. `exact` gives its value."""

    __slots__ = ()


def load_document(path: str | Path) -> Any:
    """The contents of a file: TOML if its name ends in .toml, else JSON. Errors name the file."""
    with located(str(path)):
        text = read_text(Path(path))
        limits.require_at_most(values := text.count(","), limits.CELLS, "the number of values")
        needed = len(text) + 16 * values + 100 * text.count(".")
        require_memory(needed, "reading this file", "save its numbers as .npy files instead")
        return parse_toml(text) if Path(path).suffix.lower() == ".toml" else parse_json(text)


def read_text(path: Path) -> str:
    with opening(path):
        text = "" if path.is_char_device() else path.read_text(encoding="utf-8-sig")
    if not text or text.isspace():
        raise InputError("the file is empty")
    return text


def read_lines(path: Path, most: int) -> list[str]:
    """Unlike str.splitlines, it breaks at no form feed or other control character that a cell may hold."""
    with opening(path), path.open(encoding="utf-8-sig") as file:
        lines = [] if path.is_char_device() else list(islice(file, most + 1))
    if len(lines) > most:
        raise LimitError(f"the number of lines is past the limit of {most:,}")
    if all(map(str.isspace, lines)):
        raise InputError("the file is empty")
    return lines


def file_and_part(path: Path) -> tuple[Path, str | None]:
    """A name such as results.xlsx#May stands for one sheet of a workbook, or one array of an .npz file."""
    named = re.fullmatch(r"(.+?\.(?:xls[xmb]?|ods|npz))#(.+)", path.name, re.IGNORECASE)
    return (path.with_name(named[1]), named[2]) if named and not os.path.lexists(path) else (path, None)


def chosen_part(path: Path, names: Sequence[str], noun: str) -> str:
    """The one of a file's sheets or arrays that `path` names. It need not name the only one."""
    file, part = file_and_part(path)
    fitting = [name for name in names if part is None or name.strip().lower() == part.strip().lower()]
    if part in names or len(fitting) == 1:
        return str(part) if part in names else fitting[0]
    if not names:
        raise InputError(f"the file holds no {noun}")
    listed = ", ".join(map(shorten, names[:12])) + ", ..." * (len(names) > 12)
    cause = f"more than one {noun} could be meant" if part is None else f"there is no {noun} {shorten(part)}"
    example = shorten(f"{file.name}#{names[0]}")
    raise InputError(f"{cause}; choose from {listed} by writing the file's name as {example}")


@contextmanager
def without_collection() -> Iterator[None]:
    """A large file makes millions of objects with no cycle, which Python would search again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def opening(path: Path) -> Iterator[None]:
    """Surrounds the reading of every input file, which no output may then replace."""
    with file_errors():
        limits.require_at_most(path.stat().st_size, FILE_BYTES, "the file's size in bytes")
        note_input(path)
        yield


@contextmanager
def file_errors() -> Iterator[None]:
    """Turn the failures of opening and decoding a file into input errors."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read the file: {error.strerror or error}") from None
    except UnicodeDecodeError:
        raise InputError("the file is not UTF-8 text; save it as UTF-8 (a table as 'CSV UTF-8')") from None


def parse_json(text: str) -> Any:
    """Integers become `int`, and all other numbers `Numeral`."""
    faults: list[InputError] = []

    def fault(message: str) -> InputError:
        # It is left in the document, since the parser does not tell its hooks where they are.
        faults.append(InputError(message))
        return faults[-1]

    def constant(literal: str) -> InputError:
        return fault(f'{literal} is not valid JSON; write it in quotes, "{literal}", or null for no value')

    def mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any] | InputError:
        if len(result := dict(pairs)) == len(pairs):
            return result
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        return fault(f"the key {shorten(key)} is repeated")

    try:
        document = json.loads(
            text, parse_float=Numeral, parse_int=_integer, parse_constant=constant, object_pairs_hook=mapping
        )
        if faults:
            _raise_first_fault(document, ())
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: not valid JSON: {error.msg}") from None
    except RecursionError:
        raise LimitError("the lists or objects are nested too deeply") from None
    return document


def parse_toml(text: str) -> dict[str, Any]:
    """Integers become `int`, and all other numbers `Numeral`."""
    try:
        return tomllib.loads(text, parse_float=lambda literal: Numeral(literal.replace("_", "")))
    except tomllib.TOMLDecodeError as error:
        # The message for a repeated key does not name it, so the line is quoted.
        place = re.search(r"at line (\d+)", str(error))
        line = text.split("\n")[int(place[1]) - 1] if place else text.rstrip().rpartition("\n")[2]
        cause = str(error).replace("Cannot overwrite a value", "a key is repeated")
        raise InputError(f"not valid TOML: {cause}: {shorten(line.strip())}") from None
    except RecursionError:
        raise LimitError("the lists or tables are nested too deeply") from None
    except ValueError:
        raise LimitError(f"an integer may have at most {limits.NUMBER_DIGITS:,} digits") from None


def at_key(keys: Iterable[str | int], message: str) -> str:
    """The message behind a path such as kernel.kernels[1].nu."""
    steps = (f".{key}" if str(key).isidentifier() else f"[{shorten(key)}]" for key in keys)
    path = "".join(steps).removeprefix(".")
    return f"{path}: {message}" if path else message


def _integer(literal: str) -> int | Numeral:
    # An overlong one is refused later, where its key is known.
    return int(literal) if len(literal) <= limits.NUMBER_DIGITS else Numeral(literal)


def _raise_first_fault(value: Any, keys: tuple[str | int, ...]) -> None:
    if isinstance(value, InputError):
        raise InputError(at_key(keys, str(value)))
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            _raise_first_fault(item, (*keys, key))
