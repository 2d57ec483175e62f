"""What a failed assertion raises, and the small file that replays it."""

import hashlib
import json
import os
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.formats.writing import write_text
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, UndecidedError
from certified_gp.numbers.exact.scalars import exact_text
from certified_gp.search.problem.problem import Problem
from certified_gp.testing.judging import MomentClaim, Objection, PickClaim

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
    unsaved: tuple[dict[str, Any], Path] | None = None

    @cached_property
    def path(self) -> Path | None:
        """The file is written when this is first read, so that a run leaves only those that are wanted."""
        return None if self.unsaved is None else _save(*self.unsaved)


class Mismatch(OracleFailure):
    """The claim is proved false."""


class Undecided(OracleFailure, UndecidedError):
    """The claim was neither proved nor refuted, which is no pass."""


def failure(finding: Objection, record: dict[str, Any] | None = None, folder: Folder = None) -> OracleFailure:
    """With a `record`, the error can save a file that replays it."""
    error = (Undecided if finding.undecided else Mismatch)(finding.message)
    error.candidate = finding.index if finding.claim is None else finding.claim.index
    error.quantities = finding.quantities
    if record is not None and not is_shrinking():
        target = Path(folder or os.environ.get(FOLDER_VARIABLE) or DEFAULT_FOLDER).absolute()
        error.unsaved = {"format": FORMAT, "message": finding.message, **record}, target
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


def saved_failure(finding: Objection, record: dict[str, Any], folder: Folder) -> OracleFailure:
    return saved(failure(finding, record, folder))


def gathered(failures: Sequence[OracleFailure], total: int, causes: Sequence[str]) -> OracleFailure:
    """One error for a run on `total` cases. It is a `Mismatch` if any claim is proved false."""
    ordered = sorted(failures, key=lambda error: isinstance(error, Undecided))
    first = saved(ordered[0])
    lines, alike = [str(first)], defaultdict(list)
    if total > 1:
        lines.append(f"\n{len(ordered):,} of {total:,} cases did not pass. This is what failed in them:")
        for item in ordered:
            what = ", ".join(item.quantities) + (" (undecided)" if isinstance(item, Undecided) else "")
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


def claim_record(problem: Problem, finding: Objection) -> dict[str, Any]:
    """The claim with only the candidates that it rests on, and their indices in the whole problem."""
    problem, numbering = problem.replace(oracle=None, selector=None), None
    claim = finding.claim
    # A schedule's coefficient depends on all candidates. So does the value to improve on, without any data.
    needs_all = problem.coefficients.kind == "schedule" or not (problem.uses_coefficients or problem.initial)
    if claim is not None and finding.involved is not None and not needs_all:
        observed = (item.index for item in problem.initial if item.index is not None)
        numbering = sorted({*finding.involved, *observed})
        problem, claim = _restricted(problem, numbering), replace(claim, index=numbering.index(claim.index))
    return {
        "kind": "claim",
        "claim": _claim_fields(claim),
        "numbering": numbering,
        "problem": problem.to_dict(),
    }


def _claim_fields(claim: MomentClaim | PickClaim | None) -> dict[str, Any] | None:
    if claim is None:
        return None
    return {
        name: value if isinstance(value, str | int) else exact_text(value)
        for name, value in vars(claim).items()
    }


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
