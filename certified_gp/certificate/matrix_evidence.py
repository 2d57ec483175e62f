"""Hints with which the independent checker proves again that a matrix is positive semidefinite."""

from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.arithmetic.balls import arb, working_precision
from certified_gp.certificate.hints import GUARD_BITS, ball_hints, dyadic_hint, whole_hints
from certified_gp.definiteness import refutation
from certified_gp.definiteness.decision import Decision, KernelProof
from certified_gp.prior.precision import FIRST_BITS

_LARGE_TABLE = 100


def kernel_evidence(proof: KernelProof) -> dict[str, Any]:
    if proof.whole is not None:
        return {"whole": matrix_evidence(proof.whole)}
    return {"tables": [matrix_evidence(decision) for decision in proof.tables]}


def matrix_evidence(decision: Decision) -> dict[str, Any]:
    """A matrix proof, for a PSD verdict."""
    prior, basis = decision.prior, decision.basis
    nulls = [{"indices": list(u), "vector": whole_hints(list(u.values()))} for u in decision.null_vectors]
    if decision.bits is None:
        rows = [whole_hints(row) for row in refutation.rational_factor(prior, basis).rows]
        return {"null": nulls, "precision": None, "rows": rows}
    bits = max(decision.bits, FIRST_BITS) + GUARD_BITS
    if decision.bits == 53 and len(basis) > _LARGE_TABLE and isinstance(prior.kernel, kernels.Matrix):
        root = np.linalg.cholesky(prior.kernel.values.nearest[np.ix_(basis, basis)])
        inverse = np.linalg.inv(root).tolist()
        rows = [[dyadic_hint(arb(value)) for value in row[: i + 1]] for i, row in enumerate(inverse)]
        return {"null": nulls, "precision": FIRST_BITS, "rows": rows}
    with working_precision(bits):
        factor = refutation.ball_factor(prior, basis)
        return {
            "null": nulls,
            "precision": bits,
            "rows": [ball_hints(factor, i) for i in range(factor.size)],
        }
