"""Definiteness of one matrix."""

from pathlib import Path
from typing import Any

from certified_gp import kernels
from certified_gp.certificate.justification import FORMAT
from certified_gp.certificate.matrix_evidence import matrix_evidence
from certified_gp.definiteness.decision import decide, table_prior
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import Reading
from certified_gp.formats.certificate import write_certificate
from certified_gp.outcomes.status import Backend
from certified_gp.search.validation import describe


class PsdResult:
    """A `verdict`, with a `witness` if it is a refutation. `positive-semidefinite` means singular too."""

    def __init__(self, table: kernels.Matrix, backend: Backend, numbers: Reading) -> None:
        self._values, self.numbers = table.values, numbers
        self._decision = decide(table_prior(table.values), backend)
        self.verdict, self.witness = self._decision.verdict, self._decision.witness

    @property
    def message(self) -> str:
        return describe(self._decision)

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.value,
            "witness": None if self.witness is None else self.witness.to_dict(),
            "message": self.message,
            "numbers": self.numbers.value,
        }

    def certificate(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "problem": {"format": "certified-gp/matrix/1", "values": self._values.to_json()},
            "result": self.to_dict(),
            "evidence": matrix_evidence(self._decision) if self._decision.is_psd else None,
        }

    def save_certificate(self, path: str | Path) -> None:
        write_certificate(self.certificate(), path)

    def __reduce__(self) -> tuple[Any, ...]:
        # The decision holds FLINT objects, which cannot be pickled.
        return PsdResult, (kernels.Matrix(self._values), Backend.AUTO, self.numbers)

    def __repr__(self) -> str:
        return f"PsdResult({self.verdict})"


def certify_psd(
    matrix: Any, *, backend: Backend | str = Backend.AUTO, numbers: Reading | str = Reading.EXACT
) -> PsdResult:
    """Prove or refute that a square matrix is PSD. Floats mean their exact binary values.

    `numbers` says how entries that are decimal strings are read.
    """
    reading = Reading.of(numbers)
    table = kernels.Matrix(matrix, reading)
    rows, columns = table.values.shape
    if rows != columns or rows == 0:
        raise InputError(f"the matrix is {rows} × {columns}; give a square one with at least one row")
    if (position := table.values.first_non_finite()) is not None:
        raise InputError("entry [{}][{}] of the matrix is not a finite number".format(*position))
    return PsdResult(table, Backend.of(backend), reading)
