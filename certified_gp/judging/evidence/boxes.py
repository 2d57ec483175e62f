"""The certificate of a maximum over a box, and the parts that a judgement shares (proofs/boxes.md)."""

from fractions import Fraction
from typing import Any

from certified_gp.gp.model import required
from certified_gp.gp.posterior import LONG_HISTORY, Posterior
from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.judging.boxes.claim import Claim
from certified_gp.judging.boxes.search import Proof
from certified_gp.judging.evidence.hints import as_certificate
from certified_gp.judging.evidence.runs import SearchEvidence
from certified_gp.judging.model import Output
from certified_gp.judging.question import BoxQuestion
from certified_gp.numbers.exact.scalars import exact_text

_FEW_ROWS = 10


def maximum_certificate(claim: Claim, question: BoxQuestion) -> dict[str, Any]:
    """For UCB, EI or PI of one output that has no slopes."""
    output, score = question.model.outputs[0], question.score
    problem = {
        "format": "certified-gp/box/1",
        "box": question.domain.box.to_dict(),
        **stored_output(output),
        "acquisition": score.stored(),
        "minimize": score.minimize,
        "tolerance": exact_text(question.tolerance or Fraction(0)),
    }
    factors = _factors(required(output.level.observed), claim.bits)
    depth = dict(claim.proof.depths).get(0)
    return as_certificate(problem, claim.result(), factors | stored_cells(claim.proof, depth))


def stored_output(output: Output) -> dict[str, Any]:
    arrays = {"x": output.x, "y": output.y, "slopes": output.slopes}
    shared = {"noise_variance": output.noise_variance, "mean": output.mean, "added_variance": output.added}
    for name, values in shared.items():
        is_uniform = values.shape and len(values.distinct()) == 1
        arrays[name] = values.take(0) if is_uniform else values
    return {"kernel": output.kernel.to_dict()} | {
        name: own.to_json() for name, own in arrays.items() if own is not None
    }


def stored_cells(proof: Proof, depth: object) -> dict[str, Any]:
    """The tree of cells, with what closes them."""
    layers = [
        {"marks": marks.decode(), "split": column} | ({"tilts": tilts.decode()} if tilts else {})
        for marks, column, tilts in proof.layers
    ]
    reach = {str(column): length.hex() for column, length in (proof.reach or {}).items()}
    multipliers = [[value.hex() for value in own] for own in proof.multipliers]
    found = {"reach": reach, "depth": depth, "layers": layers}
    return found | ({"multipliers": multipliers} if multipliers else {})


def _factors(observed: Posterior, bits: int) -> dict[str, Any]:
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
