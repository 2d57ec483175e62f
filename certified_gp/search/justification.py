"""A certificate for a finished search. The run keeps no hints, so they are found by going over its trace."""

from typing import Any

from certified_gp.certify.definiteness import prove_kernel
from certified_gp.certify.evidence import SearchEvidence, kernel_evidence
from certified_gp.certify.posterior import Posterior, Solver
from certified_gp.certify.prior import Prior
from certified_gp.model.numbers import finite
from certified_gp.model.oracles import SequenceOracle
from certified_gp.model.outcome import Outcome, Step
from certified_gp.model.problem import Problem
from certified_gp.model.selectors import Custom, Replay
from certified_gp.model.status import Reason, Status
from certified_gp.search.loop import initial_data
from certified_gp.search.selectors import acquisition_for

FORMAT = "certified-gp/certificate/1"


def certificate(outcome: Outcome) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "problem": stored_problem(outcome).to_dict(),
        "result": outcome.to_dict(),
        "evidence": _evidence(outcome),
    }


def stored_problem(outcome: Outcome) -> Problem:
    """The problem, with what a Python oracle or selector returned in place of the function."""
    problem = outcome.problem
    if callable(problem.oracle):
        values: list[Any] = [y for _, y in outcome.trace[len(problem.initial) :]]
        values += ["nan"] if outcome.reason is Reason.ORACLE_NOT_FINITE else []
        problem = problem.replace(oracle=SequenceOracle(values))
    if isinstance(problem.selector, Custom):
        picks = [step.index for step in _all_steps(outcome)]
        problem = problem.replace(selector=Replay(picks, problem.selector.tolerance))
    return problem


def _all_steps(outcome: Outcome) -> list[Step]:
    return [*outcome.steps, *filter(None, [outcome.stop.refused])]


def _evidence(outcome: Outcome) -> dict[str, Any]:
    problem, hints = outcome.problem, SearchEvidence()
    evidence: dict[str, Any] = {"kernel": None, "factors": hints.factors, "steps": [], "state": []}
    if outcome.status is Status.INADMISSIBLE_MODEL:
        return evidence
    prior = Prior.of(problem)
    evidence["kernel"] = kernel_evidence(prove_kernel(prior, outcome.backend, problem.max_precision))
    if outcome.state is None:
        return evidence
    solver = Solver(
        prior, outcome.backend, problem.max_precision, min(len(outcome.trace), 2 * prior.size + 8)
    )
    steps = {step.t: step for step in _all_steps(outcome)}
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
