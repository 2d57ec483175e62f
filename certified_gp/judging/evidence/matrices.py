"""Hints with which the independent checker proves again that a matrix is positive semidefinite."""

from typing import Any

import numpy as np

from certified_gp.gp.definiteness import refutation
from certified_gp.gp.definiteness.decision import WORTH_PAIRS, Decision, KernelProof
from certified_gp.gp.definiteness.float_definiteness import proved_factor
from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.judging.evidence.hints import GUARD_BITS, ball_hints, float_hints, whole_hints
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.arithmetic.float_pairs import Pair

_FLOAT_BITS = 60


def kernel_evidence(proof: KernelProof) -> dict[str, Any]:
    if proof.whole is not None:
        return {"whole": matrix_evidence(proof.whole)}
    return {"tables": [matrix_evidence(decision) for decision in proof.tables]}


def matrix_evidence(decision: Decision) -> dict[str, Any]:
    """A matrix proof, for a PSD verdict."""
    prior, basis = decision.prior, decision.basis
    nulls = [{"indices": list(u), "vector": whole_hints(list(u.values()))} for u in decision.nulls.vectors()]
    if decision.in_floats and len(basis) > WORTH_PAIRS and (found := proved_factor(prior, np.array(basis))):
        rows = float_hints(Pair.exactly(found[0]), found[1], _FLOAT_BITS)
        return {"null": nulls, "precision": FIRST_BITS, "rows": rows}
    if decision.bits is None and not decision.in_floats:
        rows = [whole_hints(row) for row in refutation.rational_factor(prior, basis).rows]
        return {"null": nulls, "precision": None, "rows": rows}
    bits = max(decision.bits or 0, FIRST_BITS) + GUARD_BITS
    with working_precision(bits):
        factor = refutation.ball_factor(prior, basis)
        rows = [ball_hints(factor, i) for i in range(factor.size)]
    return {"null": nulls, "precision": bits, "rows": rows}
