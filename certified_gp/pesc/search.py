"""The whole PESC search, in floats."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from certified_gp.pesc.approx_scores import FloatModels
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import CORRECTED, Formulas
from certified_gp.pesc.picking import IDENTIFIED, Identified, pick
from certified_gp.pesc.problem import PescProblem, require_problem
from certified_gp.pesc.results import Evaluation, Recommendation, Run, about
from certified_gp.pesc.sampling import given_minimizers
from certified_gp.pesc.tasks import admitted
from certified_gp.records import Stop
from certified_gp.search.oracles import call_oracle
from certified_gp.status import Reason


def run(
    problem: PescProblem,
    *,
    on_step: Callable[[Evaluation], None] | None = None,
    formulas: Formulas = CORRECTED,
) -> Run:
    """See `certified_gp.pesc.run`."""
    require_problem(problem)
    trace: list[Evaluation] = []
    step: Evaluation | None = None
    recommendation: Recommendation | None = None
    try:
        models = FloatModels(problem, admitted(problem), problem.steps, formulas)
        recommendation = models.recommend()
        for each in models.sets if problem.steps else ():
            models.bases(each)  # Input past a limit is refused before any oracle is called.
        while len(trace) < problem.steps:
            picked = pick(models, () if trace else given_minimizers(problem))
            if isinstance(picked, Identified):
                recommendation = models.recommend()  # The pick may have looked up some values.
                raise Failure(PescReason.MINIMIZER_IDENTIFIED, _summary(trace, problem.steps, picked.leader))
            step = picked
            for position in step.tasks:
                tasks = dict.fromkeys(each.tasks[position] for each in models.sets)
                first = next(iter(tasks))
                if first.problem.oracle is None:
                    message = f"{first.name} has no oracle to observe candidate {step.index}. Give it one"
                    raise Failure(
                        Reason.ORACLE_UNAVAILABLE, f"{message}, or add the value to its initial data."
                    )
                y = call_oracle(first.problem, step.index, len(first.data) - len(first.problem.initial))
                if isinstance(y, Stop):
                    raise Failure.of(y, first.name)
                step = replace(step, y=(*step.y, y))
                for task in tasks:
                    task.observe(step.index, y)
            # The observation is in the trace before anything else can fail.
            trace.append(step)
            step = None
            recommendation = models.recommend()
            trace[-1] = replace(trace[-1], recommendation=recommendation)
            if on_step is not None:
                on_step(trace[-1])
        ending = Failure(PescReason.STEPS_TAKEN, _summary(trace, problem.steps))
    except Failure as failure:
        ending = failure
    return Run(
        reason=ending.reason,
        message=ending.message,
        witness=ending.witness,
        error=ending.error,
        **about(problem),
        confidence=problem.confidence,
        decoupled=problem.decoupled,
        trace=tuple(trace),
        unobserved=step,
        recommendation=recommendation,
    )


def _summary(trace: Sequence[Evaluation], steps: int, identified: int | None = None) -> str:
    found = [each for step in trace for each in step.minimizers]
    if identified is None:
        message = f"The search took its {steps} step{'s' * (steps != 1)}."
    else:
        message = (
            f"The search stopped after {len(trace)} of its {steps} steps, since candidate {identified} is "
            "identified as a minimiser. Under the model, the probability that it breaks a constraint, or "
            f"that a feasible candidate is lower, is at most {IDENTIFIED:g}, as computed in floating point."
        )
    if left_out := sum(each.left_out_draws for each in found):
        sampled = sum(len(each.indices) for each in found)
        message += f" EP failed for {left_out:,} of {sampled:,} minimisers, which the scores leave out."
    return message
