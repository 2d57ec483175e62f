"""Audit logs: JSON Lines, one step a line. docs/audit-log.md describes them."""

import json
import mmap
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Library, Predictions, Snapshot, Surrogate
from certified_gp.exact import limits
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Number, Reading, exact, nearest_float, stored_text
from certified_gp.formats.audit_log_schema import SAME, LoggedLibrary, LoggedStep
from certified_gp.formats.documents import FILE_BYTES, file_errors, parse_json
from certified_gp.formats.problem_file import PartReader, require_format
from certified_gp.formats.schemas import reading_of, validated
from certified_gp.formats.writing import check_writable

FORMAT = "certified-gp/audit-log/1"
_OPENING = b'{"format":"' + FORMAT.encode()


@dataclass(frozen=True)
class Entry:
    """A line of a log: its step, or why it cannot be read."""

    log: str
    line: int
    content: Snapshot | InputError


class LogReader:
    """The steps that a log holds when it is opened. A bad line does not end the reading.

    `torn` is the number of an unfinished last line, which a killed run leaves and which is no step.
    """

    def __init__(self, path: str | Path) -> None:
        self.path, self.count = Path(path), 0
        self.torn: int | None = None
        with located(str(path)), file_errors():
            if self.path.exists() and not self.path.is_file():
                raise InputError("a log must be a regular file")
            for number, line in self._lines():
                if not line.endswith(b"\n") and _is_torn(line):
                    self.torn = number
                    break
                if not self.count:
                    _require_log(line)
                self.count += 1
            if not self.count:
                raise InputError("the log holds no finished step")

    def _lines(self) -> Iterator[tuple[int, bytes]]:
        with self.path.open("rb") as file:
            for number, line in enumerate(iter(lambda: file.readline(FILE_BYTES + 1), b""), 1):
                limits.require_at_most(len(line), FILE_BYTES, "the size of a line in bytes")
                if not line.isspace():
                    yield number, line

    def __iter__(self) -> Iterator[Entry]:
        previous = None
        for _, (number, line) in zip(range(self.count), self._lines(), strict=False):
            content: Snapshot | InputError
            document = None
            try:
                document = _parsed(line)
                content = snapshot_from_dict(document, previous)
                previous = content.surrogate.candidates
            except InputError as error:
                content = error
                # Later lines must not take older candidates for those of this line.
                previous = (
                    previous if isinstance(document, dict) and document.get("candidates") == SAME else None
                )
            yield Entry(str(self.path), number, content)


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


def snapshot_from_dict(document: Any, previous: ExactArray | None = None) -> Snapshot:
    """The step that a parsed line holds. `previous` are the candidates of the line before."""
    require_format(document, FORMAT)
    reading = reading_of(document)
    step = validated(LoggedStep, document, reading)
    candidates = previous if step.candidates is None else _rows(step.candidates)
    if candidates is None:
        raise InputError(f'candidates: "{SAME}" needs a readable line before this one')
    parts = {name: value for name, value in step.model if value is not None}
    parts["kernel"] = PartReader(None, reading).kernel(step.model.kernel, "model.kernel")
    parts["x"] = _rows(step.model.x) if len(step.model.x) else candidates.take(np.s_[:0])
    return Snapshot(
        Surrogate(candidates=candidates, **parts),
        Predictions(
            **{name: values.nearest for name, values in step.predictions or () if values is not None}
        ),
        _library(step.library or LoggedLibrary(), reading),
        None
        if step.kappa is None and step.beta is None
        else Rule("ucb", step.kappa, step.beta, minimize=step.minimize),
        step.chosen,
        step.off_pool,
        tolerance=step.tolerance,
        label=str(step.label),
        numbers=reading,
    )


def _rows(points: ExactArray) -> ExactArray:
    return points.take(np.s_[:, None]) if len(points.shape) == 1 else points


def _library(logged: LoggedLibrary, reading: Reading) -> Library:
    return Library(
        str(logged.name),
        str(logged.version),
        logged.precision or ("float32" if reading is Reading.BINARY32 else "float64"),
        logged.solver,
        None if logged.variance_floor is None else nearest_float(logged.variance_floor),
        logged.stale_cache,
        logged.error and str(logged.error),
        tuple(map(str, logged.warnings)),
    )


def snapshot_to_dict(snapshot: Snapshot, same_candidates: bool = False) -> dict[str, Any]:
    """Doubles are written with the fewest digits that give them back, and other numbers as ratios."""
    model = snapshot.surrogate
    prior = {
        "kernel": _kernel_dict(model.kernel.to_dict()),
        **{name: _listed(getattr(model, name)) for name in ("x", "y", "noise_variance", "prior_mean")},
        "slopes": None if model.slopes is None else _listed(model.slopes),
        "added_variance": _listed(model.added_variance),
        "offset": _number(model.offset),
        "scale": _number(model.scale),
        "description": model.description,
    }
    return _present(
        {
            "format": FORMAT,
            "numbers": Reading.BINARY64.value,
            "label": snapshot.label,
            "model": _present(prior),
            "candidates": SAME if same_candidates else _listed(model.candidates),
            **{name: _number(getattr(snapshot.rule, name, None)) for name in ("kappa", "beta")},
            "tolerance": _number(snapshot.tolerance),
            "minimize": snapshot.rule and snapshot.rule.minimize,
            "chosen": snapshot.chosen,
            "off_pool": snapshot.off_pool,
            "predictions": {
                name: _listed(ExactArray(v)) for name, v in snapshot.predictions.arrays().items()
            },
            "library": _present(
                {**asdict(snapshot.library), "warnings": list(snapshot.library.warnings), "settings": None}
            ),
        }
    )


def _kernel_dict(value: Any, key: str = "") -> Any:
    """A kernel's exact spelling, with its doubles shortened."""
    if isinstance(value, dict):
        return {name: _kernel_dict(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_kernel_dict(item) for item in value]
    return _number(exact(value)) if isinstance(value, str) and key != "type" else value


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not False and value not in (None, "")}


def _number(value: Number | None) -> float | str | None:
    if value is None:
        return None
    is_double = not isinstance(value, float) and nearest_float(value) == value
    return float(value) if is_double else stored_text(value, Reading.BINARY64)


def _listed(array: ExactArray) -> Any:
    if not array.are_doubles:
        return array.mapped(_number).tolist()
    finite = np.isfinite(array.nearest)
    if finite.all():
        return array.nearest.tolist()
    return np.where(finite, array.nearest.astype(object), array.nearest.astype(str)).tolist()


class LogWriter:
    """Appends to a log, which has one writer at a time. A step is on the disk when `append` returns."""

    def __init__(self, path: str | Path) -> None:
        check_writable(path)
        self.path = Path(path).absolute()
        self._written: tuple[int, ExactArray] | None = None
        self._prepare()

    def append(self, snapshot: Snapshot) -> None:
        candidates, same = snapshot.surrogate.candidates, False
        if self._written is not None and self.path.exists() and self.path.stat().st_size == self._written[0]:
            same = candidates.same_as(self._written[1])
        else:
            self._prepare()
        line = json.dumps(snapshot_to_dict(snapshot, same), allow_nan=False, separators=(",", ":"))
        with self.path.open("ab") as file:
            file.write(line.encode() + b"\n")
            file.flush()
            os.fsync(file.fileno())
            self._written = (file.tell(), candidates)

    def _prepare(self) -> None:
        """Refuse a file that is not a log, and remove the unfinished line of a killed run."""
        with located(str(self.path)):
            if self.path.exists() and not self.path.is_file():
                raise InputError("a log must be a regular file")
            if not self.path.exists() or not self.path.stat().st_size:
                return
            with self.path.open("r+b") as file:
                with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
                    # Without its 0, rfind would search from the current position only.
                    first, start = content.readline(), content.rfind(b"\n", 0) + 1
                    tail = content[start:]
                if not _OPENING.startswith(first[: len(_OPENING)]):
                    _require_log(first)
                if tail and _is_torn(tail):
                    file.truncate(start)
                elif tail:
                    file.seek(0, os.SEEK_END)
                    file.write(b"\n")
