"""Definiteness of one matrix."""

from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

from certified_gp import kernels
from certified_gp.formats.certificate import write_certificate
from certified_gp.gp.definiteness.asymmetry import Asymmetry, asymmetry
from certified_gp.gp.definiteness.decision import decide, table_prior
from certified_gp.gp.definiteness.wording import describe
from certified_gp.judging.evidence.hints import as_certificate
from certified_gp.judging.evidence.matrices import matrix_evidence
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import Reading, brief, counted
from certified_gp.status import Backend, Verdict

_PART_IS = {
    Verdict.POSITIVE_DEFINITE: "is positive definite",
    Verdict.POSITIVE_SEMIDEFINITE: "is positive semidefinite and singular",
    Verdict.INDEFINITE: "is not positive semidefinite either",
    Verdict.UNDECIDED: "could not be decided within the limits",
}


class PsdResult:
    """A `verdict`, with a `witness` if it is a refutation. `positive-semidefinite` means singular too.

    A matrix that is `not-symmetric` also has an `asymmetry` and a `symmetric_part`.

    Rounding can break symmetry, as it often does in `numpy.corrcoef`. The verdict is then `not-symmetric`.
    The result also gives the `asymmetry`, which is the largest difference between two mirrored entries, and
    a result of its own for the `symmetric_part` (A + Aᵀ)/2. That part is formed without rounding, and it has
    the same quadratic form as A.
    """

    def __init__(self, table: kernels.Matrix, backend: Backend, numbers: Reading) -> None:
        self._values, self._backend, self.numbers = table.values, backend, numbers
        self._decision = decide(table_prior(table.values), backend)
        self.verdict, self.witness = self._decision.verdict, self._decision.witness

    @cached_property
    def _asymmetry(self) -> Asymmetry | None:
        return asymmetry(self._values) if self.verdict is Verdict.NOT_SYMMETRIC else None

    @property
    def asymmetry(self) -> Fraction:
        """The largest difference between an entry and its mirror image across the diagonal."""
        return Fraction(0) if self._asymmetry is None else self._asymmetry.largest

    @cached_property
    def symmetric_part(self) -> "PsdResult | None":
        """The result for (A + Aᵀ)/2, formed exactly. None if A is symmetric, or if that is past a limit."""
        if self._asymmetry is None:
            return None
        try:
            return PsdResult(kernels.Matrix(self._asymmetry.symmetric_part), self._backend, self.numbers)
        except LimitError:
            return None

    @property
    def message(self) -> str:
        if self._asymmetry is None or self.witness is None:
            return describe(self._decision)
        (i, j), part = self.witness.indices, self.symmetric_part
        return (
            f"The matrix is not symmetric: entries [{i}][{j}] and [{j}][{i}] differ. It has "
            f"{counted(self._asymmetry.pairs, 'such pair')}, and the largest difference is "
            f"{brief(self.asymmetry, 3)}. Its symmetric part (A + Aᵀ)/2, formed without rounding, "
            f"{_PART_IS[Verdict.UNDECIDED if part is None else part.verdict]}."
        )

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def to_dict(self) -> dict[str, Any]:
        if self._asymmetry is None:
            return self._claims()
        part = self.symmetric_part
        return self._claims() | {
            "asymmetry": Enclosure.point(self.asymmetry).to_json(),
            "symmetric_part": None if part is None else part.to_dict(),
        }

    def _claims(self) -> dict[str, Any]:
        """What a certificate of this matrix states. The symmetric part has a certificate of its own."""
        return {
            "verdict": self.verdict.value,
            "witness": None if self.witness is None else self.witness.to_dict(),
            "message": self.message,
            "numbers": self.numbers.value,
        }

    def certificate(self) -> dict[str, Any]:
        problem = {"format": "certified-gp/matrix/1", "values": self._values.to_json()}
        evidence = matrix_evidence(self._decision) if self._decision.is_psd else None
        return as_certificate(problem, self._claims(), evidence)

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
