"""The scores of all candidates for a problem's initial data."""

from collections.abc import Callable
from functools import partial

import numpy as np

from certified_gp.pesc.approx_scores import FloatModels
from certified_gp.pesc.certified_scores import enclose_scores, require_certifiable
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import CORRECTED, Formulas
from certified_gp.pesc.problem import PescProblem, require_problem
from certified_gp.pesc.results import ScoresOutcome, about
from certified_gp.pesc.sampling import Minimizers, given_minimizers
from certified_gp.pesc.tasks import admitted


def score(
    problem: PescProblem,
    *,
    certify: bool = True,
    on_minimizer: Callable[[int], None] | None = None,
    formulas: Formulas = CORRECTED,
) -> ScoresOutcome:
    """See `certified_gp.pesc.score`. `formulas` is for studying a misprint, and only floats follow it."""
    require_problem(problem)
    result = partial(ScoresOutcome, **about(problem), certified=bool(certify))
    found: tuple[Minimizers, ...] = ()
    try:
        sets = admitted(problem)
        if not certify:
            models = FloatModels(problem, sets, formulas=formulas)
            found = given_minimizers(problem) or models.sample()
            values, _ = models.scores(found)
            message = "The scores were computed in floating point, and are uncertified."
            return result(reason=PescReason.SCORED, message=message, values=values, minimizers=found)
        require_certifiable(problem, sets)
        found = given_minimizers(problem) or FloatModels(problem, sets).sample()
        enclosures, bits = enclose_scores(problem, sets, found, on_minimizer or (lambda done: None))
    except Failure as failure:
        return result(
            reason=failure.reason, message=failure.message, witness=failure.witness, minimizers=found
        )
    return result(
        reason=PescReason.SCORED,
        message=f"Every score is enclosed in a proved interval at most 1e-12 wide, using {bits} bits.",
        values=np.array([row.midpoints() for row in enclosures]),
        enclosures=enclosures,
        minimizers=found,
        bits=bits,
    )
