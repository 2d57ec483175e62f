"""Whether a kernel is PSD on the candidates: by theorem where there is one, else by deciding the matrix."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from certified_gp import kernels
from certified_gp.gp.definiteness import refutation
from certified_gp.gp.definiteness.float_definiteness import proved_factor, proved_witness, proves_definite
from certified_gp.gp.prior.null_space import null_space, repeated_rows
from certified_gp.gp.prior.precision import FIRST_BITS, doubling, precision_budget
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels import entries
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.arithmetic.rational_null_space import NullSpace
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.records import Witness
from certified_gp.status import Backend, Verdict

# Elimination above float64 is cubic in multiple precision; past this many rows it would take hours.
MAX_ELIMINATION = 1500
_LEADING_BLOCK = 128
_SMALL = 12
# For a block with fewer rows than this, balls are about as quick as pairs of doubles.
WORTH_PAIRS = 64
_NO_NULLS = NullSpace()


@dataclass(frozen=True)
class Decision:
    """A verdict on one matrix. For a PSD one, the block that `nulls` leaves is definite (lemma D3).

    That was proved in doubles or pairs of them if `in_floats`, else in balls of `bits` bits, or in rationals
    if `bits` is None.
    """

    prior: Prior
    verdict: Verdict
    witness: Witness | None = None
    nulls: NullSpace = _NO_NULLS
    bits: int | None = None
    in_floats: bool = False

    @property
    def is_psd(self) -> bool:
        return self.verdict in (Verdict.POSITIVE_DEFINITE, Verdict.POSITIVE_SEMIDEFINITE)

    @property
    def basis(self) -> list[int]:
        return self.nulls.remaining(self.prior.size)


@dataclass(frozen=True)
class KernelProof:
    """Either theorems and the kernel's PSD `tables`, or a decision on the `whole` matrix."""

    tables: Sequence[Decision] = ()
    whole: Decision | None = None


def table_prior(values: ExactArray) -> Prior:
    return Prior(ExactArray(np.zeros((len(values), 1))), kernels.Matrix(values))


def prove_kernel(
    prior: Prior, backend: Backend = Backend.AUTO, max_precision: int | None = None
) -> KernelProof:
    if prior.kernel.is_psd_by_theorem(prior.points.shape[1]):
        tables = [leaf.values for leaf in prior.kernel.leaves() if isinstance(leaf, kernels.Matrix)]
        decisions = [decide(table_prior(values), backend, max_precision) for values in tables]
        if all(decision.is_psd for decision in decisions):
            return KernelProof(decisions)
    return KernelProof(whole=decide(prior, backend, max_precision))


def decide(prior: Prior, backend: Backend = Backend.AUTO, max_precision: int | None = None) -> Decision:
    """Decide the kernel's matrix on all candidates."""
    if asymmetric := _asymmetry(prior, max_precision):
        return asymmetric
    exact_first = prior.is_rational and (
        backend is Backend.EXACT or (backend is Backend.AUTO and prior.size <= _SMALL)
    )
    floats = backend is Backend.AUTO and not exact_first and (max_precision or FIRST_BITS) >= FIRST_BITS
    if floats and (shown := proves_definite(prior) or proved_witness(prior)):
        return _decision(prior, shown, _NO_NULLS, in_floats=True)
    repeats = repeated_rows(prior) if floats and prior.size <= limits.TABLE_SIZE else None
    if repeats is not None and _is_definite_in_floats(prior, repeats):
        return _decision(prior, True, repeats, in_floats=True)
    first_bits = min(FIRST_BITS, max_precision or FIRST_BITS)
    if not exact_first:
        # A witness often lies among the first few candidates, and then no large matrix is needed.
        found = refutation.by_balls(prior, range(min(prior.size, _LEADING_BLOCK)), first_bits)
        if isinstance(found, Witness) or (found and prior.size <= _LEADING_BLOCK):
            return _decision(prior, found, _NO_NULLS, first_bits)
    if prior.size > MAX_ELIMINATION and not isinstance(prior.kernel, kernels.Matrix):
        return Decision(prior, Verdict.UNDECIDED)
    nulls = null_space(prior, range(prior.size))
    basis = nulls.remaining(prior.size)
    is_new = repeats is not None and list(nulls.eliminated) != list(repeats.eliminated)
    if is_new and _is_definite_in_floats(prior, nulls):
        return _decision(prior, True, nulls, in_floats=True)
    if len(basis) > MAX_ELIMINATION:
        return Decision(prior, Verdict.UNDECIDED)
    for bits in () if exact_first else doubling(precision_budget(prior, len(basis), max_precision)):
        if found := refutation.by_balls(prior, basis, bits):
            return _decision(prior, found, nulls, bits)
    if prior.is_rational:
        return _decision(prior, refutation.by_rationals(prior, basis), nulls, None)
    return Decision(prior, Verdict.UNDECIDED)


def _decision(
    prior: Prior, found: Witness | bool, nulls: NullSpace, bits: int | None = None, in_floats: bool = False
) -> Decision:
    if isinstance(found, Witness):
        return Decision(prior, Verdict.INDEFINITE, found, bits=bits, in_floats=in_floats)
    verdict = Verdict.POSITIVE_SEMIDEFINITE if nulls.eliminated else Verdict.POSITIVE_DEFINITE
    return Decision(prior, verdict, None, nulls, bits, in_floats)


def _is_definite_in_floats(prior: Prior, nulls: NullSpace) -> bool:
    """Whether doubles or pairs prove definite the block that `nulls` leaves. Doubles failed on the whole."""
    basis = np.array(nulls.remaining(prior.size), dtype=np.intp)
    if nulls.eliminated and len(basis) and proves_definite(prior, basis):
        return True
    return len(basis) > WORTH_PAIRS and proved_factor(prior, basis) is not None


def _asymmetry(prior: Prior, max_precision: int | None) -> Decision | None:
    """None if the matrix is formally symmetric. Only a table can break that."""
    tables = [leaf.values.labels for leaf in prior.kernel.leaves() if isinstance(leaf, kernels.Matrix)]
    if not tables or not (differs := reduce(or_, (table != table.T for table in tables))).any():
        return None
    undecided = None
    for i, j in np.argwhere(np.triu(differs)):
        pair = (int(i), int(j))
        difference = entries.combination([(1, prior.entry(*pair)), (-1, prior.entry(*pair[::-1]))])
        for bits in doubling(precision_budget(prior, 1, max_precision)) if difference else ():
            with working_precision(bits):
                value = entries.evaluate(difference)
            if value > 0 or value < 0:
                return Decision(prior, Verdict.NOT_SYMMETRIC, Witness(pair, ()))
            undecided = Decision(prior, Verdict.UNDECIDED)
    return undecided
