"""The audit of one step. It asks `certify` the questions that the search asks."""

from dataclasses import replace

from certified_gp.auditing import findings
from certified_gp.auditing.decision import Decision, decide
from certified_gp.auditing.description import describe
from certified_gp.auditing.digits import Digits, measure
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.step_problem import step_problem
from certified_gp.auditing.verdicts import Accuracy, AuditVerdict, StepAudit
from certified_gp.gp.moment_table import MomentTable
from certified_gp.problem.selectors import Replay
from certified_gp.search.loop import Loop
from certified_gp.search.selectors import acquisition_for


def audit_step(snapshot: Snapshot) -> StepAudit:
    pick, size = snapshot.pick(), len(snapshot.surrogate.candidates)
    problem = step_problem(snapshot, pick)
    facts = StepAudit(
        AuditVerdict.UNDECIDED,
        chosen=pick,
        t=len(problem.initial),
        candidates=size,
        model=describe(snapshot),
        library=snapshot.library,
        extensions=problem.extensions + ("pick_off_pool",) * snapshot.off_pool,
        numbers=snapshot.numbers,
        label=snapshot.label,
        problem=problem,
        snapshot=snapshot,
    )
    loop = Loop(problem.conditioned_on(problem.initial))
    stop, posterior = loop.ending(), loop.posterior
    if posterior is None:
        return replace(
            facts,
            verdict=AuditVerdict.UNDECIDED if stop.reason.undecided else AuditVerdict(stop.reason.status),
            findings=findings.without_posterior(snapshot, stop),
            reason=stop.reason,
            witness=stop.witness,
        )
    table, decision = MomentTable(posterior), Decision()
    if pick is not None:
        decision = decide(snapshot, acquisition_for(problem, loop.trace), table, pick)
        problem = problem.replace(selector=Replay([pick], decision.replay_tolerance))
    elif snapshot.rule is not None:
        decision = Decision(AuditVerdict.UNDECIDED)
    failed = snapshot.library.error is not None
    digits = Digits(Accuracy.UNUSABLE) if failed else measure(table, snapshot.predictions, size)
    return replace(
        facts,
        verdict=decision.verdict,
        accuracy=digits.accuracy,
        best=decision.best,
        rank_bounds=decision.rank,
        delta=decision.delta,
        tolerance=decision.tolerance,
        mean_digits=digits.mean,
        variance_digits=digits.variance,
        variance_digits_of_prior=digits.variance_of_prior,
        findings=findings.with_posterior(snapshot, table, decision, digits),
        problem=problem,
    )
