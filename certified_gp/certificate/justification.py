"""A certificate for a finished search. The run keeps no hints, so they are found by going over its trace."""

from typing import Any

from certified_gp.certificate.evidence import SearchEvidence
from certified_gp.certificate.matrix_evidence import kernel_evidence
from certified_gp.definiteness.decision import prove_kernel
from certified_gp.exact.numbers import finite
from certified_gp.gp.posterior import Posterior, Solver
from certified_gp.outcomes.status import Status
from certified_gp.problem.outcome import Outcome
from certified_gp.search.loop import initial_data
from certified_gp.search.selectors import acquisition_for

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
    prior = problem.prior()
    evidence["kernel"] = kernel_evidence(prove_kernel(prior, outcome.backend, problem.max_precision))
    if outcome.state is None:
        return evidence
    solver = Solver(
        prior, outcome.backend, problem.max_precision, min(len(outcome.trace), 2 * prior.size + 8)
    )
    steps = {step.t: step for step in outcome.judged_steps}
    posterior = solver.posterior(initial_data(problem))
    while isinstance(posterior, Posterior):
        if step := steps.get(posterior.t):
            evidence["steps"].append(
                hints.step(posterior, acquisition_for(problem, outcome.trace[: step.t]), step)
            )
        if posterior.t == outcome.state.t:
            evidence["state"] = hints.state(posterior, outcome.state_rung)
            break
        posterior = posterior.after(*outcome.trace[posterior.t], finite(problem.noise_variance))
    return evidence
