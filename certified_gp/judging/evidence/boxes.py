"""The factors with which the independent checker bounds the moments at the vertices of a box."""

from typing import Any

from certified_gp.gp.posterior import LONG_HISTORY, Posterior
from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.judging.evidence.runs import SearchEvidence

_FEW_ROWS = 10


def box_factors(observed: Posterior, bits: int) -> dict[str, Any]:
    """The keys of the evidence that hold factors. The proof used at most `bits` bits at any point."""
    rows = len(observed.history.rows)
    evidence = SearchEvidence(long=rows >= LONG_HISTORY)
    # Rationals may then have given moments, such as a variance of 0, that no rounded factor shows.
    exact = observed.prior.is_rational and bits >= (FIRST_BITS if rows <= _FEW_ROWS else observed.budget)
    evidence.listed(observed, [bits, None] if exact else [bits])
    rounded = [factor for factor in evidence.factors() if factor["precision"]]
    found = {"factor": max(rounded, key=lambda factor: factor["precision"], default=None)}
    if exact and rounded:
        found["exact_factor"] = evidence.factors()[-1]
    return found
