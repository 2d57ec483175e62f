"""A certificate for a search. The run keeps no hints, so they are found by going over its trace."""

from typing import Any

from certified_gp.gp.definiteness.decision import prove_kernel
from certified_gp.gp.posterior import LONG_HISTORY
from certified_gp.judging.evidence.hints import as_certificate
from certified_gp.judging.evidence.matrices import kernel_evidence
from certified_gp.judging.evidence.runs import SearchEvidence
from certified_gp.numbers.exact.errors import InputError
from certified_gp.search.problem.outcome import Outcome
from certified_gp.search.stretches import stages
from certified_gp.status import Status


def certificate(outcome: Outcome) -> dict[str, Any]:
    if not outcome.problem.acquisition.is_checkable:
        raise InputError("the checker has no copy of a score of your own, so this search has no certificate")
    return as_certificate(outcome.stored_problem().to_dict(), outcome.to_dict(), _evidence(outcome))


def _evidence(outcome: Outcome) -> dict[str, Any]:
    problem, sites = outcome.problem, {index for index, _ in outcome.trace}
    hints = SearchEvidence(long=len(sites) >= LONG_HISTORY)
    evidence: dict[str, Any] = {"kernel": None, "factors": [], "steps": [], "state": []}
    if outcome.status is Status.INADMISSIBLE_MODEL:
        return evidence
    evidence["kernel"] = kernel_evidence(
        prove_kernel(problem.prior(), outcome.backend, problem.max_precision)
    )
    for stage in stages(outcome):
        if not stage.extends:
            hints.start_stretch()
        if stage.selection is not None:
            evidence["steps"].append(hints.step(stage.selection, stage.step, problem.stop_below))
        last = stage.posterior
    if outcome.state is not None:
        evidence["state"] = hints.listed(last, [outcome.state_bits])
    return evidence | {"factors": hints.factors()}
