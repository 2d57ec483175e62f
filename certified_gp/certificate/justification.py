"""A certificate for a finished search. The run keeps no hints, so they are found by going over its trace."""

from typing import Any

from certified_gp.certificate.evidence import SearchEvidence
from certified_gp.certificate.matrix_evidence import kernel_evidence
from certified_gp.definiteness.decision import prove_kernel
from certified_gp.outcomes.status import Status
from certified_gp.problem.outcome import Outcome
from certified_gp.search.conditioning import posteriors
from certified_gp.search.selectors import selection_for

FORMAT = "certified-gp/certificate/1"


def certificate(outcome: Outcome) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "problem": outcome.stored_problem().to_dict(),
        "result": outcome.to_dict(),
        "evidence": _evidence(outcome),
    }


def _evidence(outcome: Outcome) -> dict[str, Any]:
    problem, hints = outcome.problem, SearchEvidence()
    evidence: dict[str, Any] = {"kernel": None, "factors": hints.factors, "steps": [], "state": []}
    if outcome.status is Status.INADMISSIBLE_MODEL:
        return evidence
    evidence["kernel"] = kernel_evidence(
        prove_kernel(problem.prior(), outcome.backend, problem.max_precision)
    )
    steps = {step.t: step for step in outcome.judged_steps}
    for posterior in posteriors(outcome):
        is_last = outcome.state is not None and posterior.t == outcome.state.t
        if posterior.t in steps or (is_last and outcome.stop.best is not None):
            selection = selection_for(problem, posterior, outcome.trace[: posterior.t])
            evidence["steps"].append(hints.step(selection, steps.get(posterior.t), problem.stop_below))
        if is_last:
            evidence["state"] = hints.listed(posterior, [outcome.state_bits])
    return evidence
