"""Whether a kernel is PSD on the candidates: by theorem where there is one, else by deciding the matrix."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from operator import or_

import numpy as np

from certified_gp import kernels
from certified_gp.arithmetic.balls import enclosure, working_precision
from certified_gp.arithmetic.rationals import fmpq
from certified_gp.definiteness import float_definiteness, refutation
from certified_gp.exact.arrays import ExactArray
from certified_gp.kernels import entries
from certified_gp.outcomes.records import Witness
from certified_gp.outcomes.status import Backend, Verdict
from certified_gp.prior.null_space import formal_null_vectors
from certified_gp.prior.precision import FIRST_BITS, doubling, precision_budget
from certified_gp.prior.prior import Prior

# Elimination above float64 is cubic in multiple precision; past this many rows it would take hours.
MAX_ELIMINATION = 1500
_LEADING_BLOCK = 128
_SMALL = 12


@dataclass(frozen=True)
class Decision:
    """A verdict on one matrix. For a PSD one, the block that `null_vectors` leave is definite (lemma D3).

    That was proved in float64 if `bits` is 53, in rationals if it is None, and else in balls.
    """

    prior: Prior
    verdict: Verdict
    witness: Witness | None = None
    null_vectors: list[dict[int, fmpq]] = field(default_factory=list)
    bits: int | None = None

    @property
    def is_psd(self) -> bool:
        return self.verdict in (Verdict.POSITIVE_DEFINITE, Verdict.POSITIVE_SEMIDEFINITE)

    @property
    def basis(self) -> list[int]:
        return _remaining(self.prior.size, self.null_vectors)


@dataclass(frozen=True)
class KernelProof:
    """Either theorems and the kernel's PSD `tables`, or a decision on the `whole` matrix."""

    tables: Sequence[Decision] = ()
    whole: Decision | None = None


def table_prior(values: ExactArray) -> Prior:
    return Prior(ExactArray(np.zeros((len(values), 1))), kernels.Matrix(values))


def has_theorem(kernel: kernels.Named, dimension: int) -> bool:
    """The conditions of lemma K1, for parameters that are valid."""
    if isinstance(kernel, kernels.Polynomial) and kernel.offset < 0:
        return False
    if isinstance(kernel, kernels.ExpSineSquared) and len(kernel.columns(dimension)) > 1:
        return False
    return kernel.variance >= 0


def prove_kernel(
    prior: Prior, backend: Backend = Backend.AUTO, max_precision: int | None = None
) -> KernelProof:
    leaves = list(prior.kernel.leaves())
    named = [leaf for leaf in leaves if isinstance(leaf, kernels.Named)]
    if not isinstance(prior.kernel, kernels.Matrix) and all(
        has_theorem(k, prior.points.shape[1]) for k in named
    ):
        tables = [leaf.values for leaf in leaves if isinstance(leaf, kernels.Matrix)]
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
    if floats and (decision := _by_floats(prior)):
        return decision
    first_bits = min(FIRST_BITS, max_precision or FIRST_BITS)
    if not exact_first:
        # A witness often lies among the first few candidates, and then no large matrix is needed.
        found = refutation.by_balls(prior, range(min(prior.size, _LEADING_BLOCK)), first_bits)
        if isinstance(found, Witness) or (found and prior.size <= _LEADING_BLOCK):
            return _decision(prior, found, [], first_bits)
    if prior.size > MAX_ELIMINATION and not isinstance(prior.kernel, kernels.Matrix):
        return Decision(prior, Verdict.UNDECIDED)
    nulls = formal_null_vectors(prior, range(prior.size))
    basis = _remaining(prior.size, nulls)
    if floats and nulls and basis and isinstance(prior.kernel, kernels.Matrix):
        block = prior.kernel.values.take(np.ix_(basis, basis))
        if float_definiteness.proves_definite(block):
            return _decision(prior, True, nulls, 53)
    if len(basis) > MAX_ELIMINATION:
        return Decision(prior, Verdict.UNDECIDED)
    for bits in () if exact_first else doubling(precision_budget(prior, len(basis), max_precision)):
        if found := refutation.by_balls(prior, basis, bits):
            return _decision(prior, found, nulls, bits)
    if prior.is_rational:
        return _decision(prior, refutation.by_rationals(prior, basis), nulls, None)
    return Decision(prior, Verdict.UNDECIDED)


def _decision(
    prior: Prior, found: Witness | bool, nulls: list[dict[int, fmpq]], bits: int | None
) -> Decision:
    if isinstance(found, Witness):
        return Decision(prior, Verdict.INDEFINITE, found, bits=bits)
    verdict = Verdict.POSITIVE_SEMIDEFINITE if nulls else Verdict.POSITIVE_DEFINITE
    return Decision(prior, verdict, None, nulls, bits)


def _remaining(size: int, nulls: list[dict[int, fmpq]]) -> list[int]:
    eliminated = {next(iter(vector)) for vector in nulls}
    return [index for index in range(size) if index not in eliminated]


def _by_floats(prior: Prior) -> Decision | None:
    if isinstance(prior.kernel, kernels.Matrix):
        values = prior.kernel.values
        found = float_definiteness.proves_definite(values) or float_definiteness.refutation(values)
    else:
        found = float_definiteness.prior_proves_definite(prior) or float_definiteness.prior_refutation(prior)
    return _decision(prior, found, [], 53) if found else None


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


def least_eigenvalue_bound(decision: Decision) -> Fraction:
    """uᵀKu/uᵀu rounded up: the least eigenvalue of an indefinite matrix is at most this."""
    if decision.witness is None:
        raise TypeError("only a refutation bounds the least eigenvalue")
    with working_precision(max(2 * FIRST_BITS, 2 * (decision.bits or 0))):
        form = enclosure(refutation.quadratic_form(decision.prior, decision.witness))
    return min(form.high, Fraction(0)) / sum(value * value for value in decision.witness.vector)
