"""What a failed assertion raises, and the small file that replays it."""

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.formats.writing import write_text
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, UndecidedError
from certified_gp.search.problem.problem import Problem

FORMAT = "certified-gp/failure/1"
FOLDER_VARIABLE = "CERTIFIED_GP_FAILURES"
DEFAULT_FOLDER = "certified-gp-failures"
_LISTED, _NAMED = 12, 3  # kinds of failure, and cases of each
Folder = str | Path | None


class OracleFailure(AssertionError):
    """A claim is not proved. `candidate` is the worst one, and `path` the file that replays the failure.

    From `assert_backend`, `failures` holds one such error for each case that failed, with its name in `case`
    and what failed in `quantities`. The error that is raised has the fields of the first, and in `causes`
    what experiments suggest is behind them.

    Only the first failure's file is written at once, and any other when you read its `path`. The files go in
    `certified-gp-failures/`, or in the folder that `save_to=` or the environment variable
    `CERTIFIED_GP_FAILURES` names.
    """

    candidate: int | None = None
    case: str = ""
    quantities: tuple[str, ...] = ()
    failures: tuple["OracleFailure", ...] = ()
    causes: tuple[str, ...] = ()
    is_refuted = False
    # A single claim as a file stores it, and the candidates that it rests on, if those are not all.
    claim: dict[str, Any] | None = None
    involved: tuple[int, ...] = ()
    unsaved: tuple[dict[str, Any], Path] | None = None

    @cached_property
    def path(self) -> Path | None:
        """The file is written when this is first read, so that a run leaves only those that are wanted."""
        return None if self.unsaved is None else _save(*self.unsaved)


class Mismatch(OracleFailure):
    """The claim is proved false."""

    is_refuted = True


class Undecided(OracleFailure, UndecidedError):
    """The claim was neither proved nor refuted, which is no pass."""


def failure(
    is_refuted: bool, claim: str, figures: Mapping[str, str] | None = None, end: str = ""
) -> OracleFailure:
    rows = (f"\n  {name:<10}{text}" for name, text in (figures or {}).items())
    return (Mismatch if is_refuted else Undecided)(claim + "".join(rows) + end)


def refuted_first(failures: Iterable[OracleFailure | None]) -> list[OracleFailure]:
    return sorted(filter(None, failures), key=lambda error: not error.is_refuted)


def with_record(error: OracleFailure, record: dict[str, Any], folder: Folder) -> OracleFailure:
    """The same error, which can now save a file that replays it."""
    if not is_shrinking():
        target = Path(folder or os.environ.get(FOLDER_VARIABLE) or DEFAULT_FOLDER).absolute()
        error.unsaved = {"format": FORMAT, "message": str(error), **record}, target
    return error


def saved(error: OracleFailure) -> OracleFailure:
    """The same error, with its file written and named in its message."""
    try:
        path = error.path
        note = f"\nTo see this failure again, run certified_gp.testing.replay({str(path)!r})" if path else ""
    except (OSError, InputError) as fault:
        error.path, note = None, f"\nThe replay file could not be saved: {fault}"
    error.args = (f"{error}{note}",)
    return error


def gathered(failures: Sequence[OracleFailure], total: int, causes: Sequence[str]) -> OracleFailure:
    """One error for a run on `total` cases. It is a `Mismatch` if any claim is proved false."""
    ordered = refuted_first(failures)
    first = saved(ordered[0])
    lines, alike = [str(first)], defaultdict(list)
    if total > 1:
        lines.append(f"\n{len(ordered):,} of {total:,} cases did not pass. This is what failed in them:")
        for item in ordered:
            what = ", ".join(item.quantities) + ("" if item.is_refuted else " (undecided)")
            alike[str(item).partition("\n")[0][:100] if what == "answer" else what].append(item.case)
        for what, names in list(alike.items())[:_LISTED]:
            more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
            lines.append(f"  {', '.join(names[:_NAMED])}{more}: {what}")
        lines += ["  ..."] * (len(alike) > _LISTED)
    error = type(first)("\n".join([*lines, *[""] * bool(causes), *causes]))
    vars(error).update(vars(first), failures=tuple(ordered), causes=tuple(causes))
    return error


def _save(document: dict[str, Any], folder: Path) -> Path:
    """The file is named by its contents, so no failure overwrites another."""
    text = json.dumps(document, allow_nan=False) + "\n"
    path = folder / f"{document['kind']}-{hashlib.sha256(text.encode()).hexdigest()[:12]}.json"
    folder.mkdir(parents=True, exist_ok=True)
    if not path.exists():
        write_text(path, text)
    return path


def is_shrinking() -> bool:
    """Hypothesis fails hundreds of times on its way to the example that it reports, which it runs last."""
    control = sys.modules.get("hypothesis.control")
    if control is None or not control.currently_in_test_context():
        return False
    return not control.current_build_context().is_final


def claim_record(problem: Problem, error: OracleFailure) -> dict[str, Any]:
    """The claim with only the candidates that it rests on, and their indices in the whole problem."""
    problem, claim, numbering = problem.replace(oracle=None, selector=None), error.claim, None
    # A schedule's coefficient depends on all candidates. So does the value to improve on, without any data.
    needs_all = problem.coefficients.kind == "schedule" or not (
        problem.acquisition.is_complete or problem.initial
    )
    if claim is not None and error.involved and not needs_all:
        observed = (item.index for item in problem.initial if item.index is not None)
        numbering = sorted({*error.involved, *observed})
        problem, claim = _restricted(problem, numbering), {**claim, "index": numbering.index(claim["index"])}
    return {"kind": "claim", "claim": claim, "numbering": numbering, "problem": problem.to_dict()}


def _restricted(problem: Problem, kept: Sequence[int]) -> Problem:
    def entries(values: ExactArray | None) -> ExactArray | None:
        return values.take(list(kept)) if values is not None and values.shape else values

    positions: dict[int | None, int] = {index: position for position, index in enumerate(kept)}
    return problem.replace(
        candidates=problem.candidates.points.take(list(kept)),
        kernel=_restricted_kernel(problem.kernel, kept),
        mean=entries(problem.mean),
        added_variance=entries(problem.added_variance),
        initial=[replace(item, index=positions[item.index], x=None) for item in problem.initial],
        selectable=problem.selectable and (sum(index < problem.selectable for index in kept) or None),
    )


def _restricted_kernel(kernel: kernels.Kernel, kept: Sequence[int]) -> kernels.Kernel:
    if isinstance(kernel, kernels.Matrix):
        return kernels.Matrix(kernel.values.take(np.ix_(kept, kept)))
    if isinstance(kernel, kernels.Combination):
        return type(kernel)([_restricted_kernel(part, kept) for part in kernel.kernels])
    return kernel
