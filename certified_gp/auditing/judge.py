"""The audit of one step: its pick, its predictions and its likelihood, each against the true posterior."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any, Literal

from certified_gp.auditing import findings
from certified_gp.auditing.approx_blame import weigh
from certified_gp.auditing.box_decision import BoxDecision, decide_on_box, pick_and_rival
from certified_gp.auditing.certificates import Replayed
from certified_gp.auditing.coordinates import named
from certified_gp.auditing.decision import ZERO, Decision, decide
from certified_gp.auditing.description import describe, rule_remark, rule_title
from certified_gp.auditing.digits import Digits, measure, worst_of
from certified_gp.auditing.likelihood import audit_likelihood
from certified_gp.auditing.pool import Pool, pool_of, with_rivals
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.scores import Merits
from certified_gp.auditing.snapshot import Predictions, Snapshot
from certified_gp.auditing.verdicts import Accuracy, AuditVerdict, Blame, Question, StepAudit
from certified_gp.numbers.exact.errors import UndecidedError


def audit_step(snapshot: Snapshot, budget: Fraction | None = None) -> StepAudit:
    """`budget` limits the work of a proof over a box."""
    pick = snapshot.pick()
    step = StepAudit(
        AuditVerdict.POSTERIOR_ONLY if snapshot.rule is None else AuditVerdict.UNDECIDED,
        chosen=pick,
        t=len(snapshot.surrogate.y),
        candidates=len(snapshot.surrogate.candidates),
        model=describe(snapshot),
        library=snapshot.library,
        extensions=tuple(_extensions(snapshot)),
        numbers=snapshot.numbers,
        label=snapshot.label,
        snapshot=snapshot,
    )
    try:
        return _if_agreed(_audited(step, snapshot, pick, budget), snapshot, budget)
    except UndecidedError as error:
        return replace(step, verdict=AuditVerdict.UNDECIDED, findings=findings.unproved(snapshot, str(error)))


def _if_agreed(step: StepAudit, snapshot: Snapshot, budget: Fraction | None) -> StepAudit:
    """Where several rules may have made a pick, none of them alone can blame it or clear it."""
    if snapshot.rule is None or step.question is None or step.verdict is AuditVerdict.UNDECIDED:
        return step
    for rule in snapshot.rule.alternatives:
        plain = replace(snapshot, rule=rule, chosen=step.chosen, predictions=Predictions(), likelihood=None)
        other = audit_step(plain, budget).verdict
        if other is AuditVerdict.UNDECIDED or other.is_fault != step.verdict.is_fault:
            found = findings.of_unknown_rule(snapshot, step, rule_title(snapshot, rule), other)
            return replace(step, verdict=AuditVerdict.UNDECIDED, blame=None, findings=found)
        step = replace(step, verdict=max(step.verdict, other, key=lambda verdict: verdict.severity))
    return step


def _audited(step: StepAudit, snapshot: Snapshot, pick: int | None, budget: Fraction | None) -> StepAudit:
    if not isinstance(pool := pool_of(with_rivals(snapshot, pick)), Pool):
        position, stop = pool
        return replace(
            step,
            verdict=AuditVerdict.UNDECIDED if stop.reason.undecided else AuditVerdict(stop.reason.status),
            findings=findings.without_posterior(snapshot, position, stop),
            reason=stop.reason,
            witness=stop.witness,
            certifier=Replayed(snapshot.surrogates[position], "The model of an audited step."),
        )
    if snapshot.rule is not None and pick is not None:
        step = _with_decision(step, snapshot, pool, snapshot.rule, pick, budget)
    else:
        step = replace(step, certifier=Replayed(snapshot.surrogate, "The model of an audited step."))
    step = _with_digits(step, snapshot, pool)
    if snapshot.likelihood is not None:
        found = audit_likelihood(snapshot.likelihood, snapshot.surrogates, pool.posteriors)
        step = replace(
            step,
            log_likelihood=found.total,
            log_likelihood_digits=found.digits,
            likelihood_accuracy=found.accuracy,
            findings=(*step.findings, *findings.of_likelihood(snapshot, found)),
        )
    return replace(step, findings=findings.completed(step, snapshot, pool.posteriors[0]))


def _with_decision(
    step: StepAudit, snapshot: Snapshot, pool: Pool, rule: Rule, pick: int, budget: Fraction | None
) -> StepAudit:
    space, on_box = snapshot.surrogate.space, None
    if space is None:
        decision = decide(pool, rule, pick)
    else:
        on_box = decide_on_box(pool, rule, pick, budget)
        decision, point = on_box.decision, partial(named, space)
        chosen_x, best_x = point(snapshot.surrogate.candidates.row(pick)), point(on_box.best)
        names = tuple(axis.name for axis in space)
        step = replace(step, parameters=names, chosen_x=chosen_x, best_x=best_x, best_point=on_box.best)
    step = replace(
        step,
        verdict=decision.verdict,
        question=_question(snapshot, pool, rule),
        best=decision.best,
        rank_bounds=decision.rank,
        delta=decision.delta,
        least_delta=decision.least_delta,
        log_delta=decision.log_delta,
        least_log_delta=decision.least_log_delta,
        log_score=decision.log_score,
        tolerance=decision.tolerance,
        certifier=_certifier(pool, rule, pick, decision, on_box),
    )
    if decision.verdict is AuditVerdict.MISS:
        evidence = weigh(snapshot, rule, pick, decision, Merits(pool, rule).bounds())
        return replace(
            step, blame=evidence.blame, findings=tuple(findings.of_miss(snapshot, evidence, on_box))
        )
    if decision.verdict is AuditVerdict.UNDECIDED:
        return replace(step, findings=(findings.of_open_pick(on_box),))
    return step


def _question(snapshot: Snapshot, pool: Pool, rule: Rule) -> Question:
    among: Literal["pool", "pool-and-observed", "box"] = (
        "pool" if pool.step is snapshot else "pool-and-observed"
    )
    on_box = snapshot.surrogate.space is not None
    return Question(
        rule=rule_title(snapshot, rule),
        remark=rule_remark(snapshot, rule),
        minimize=rule.minimize,
        real_pick=snapshot.chosen is not None,
        among="box" if on_box else among,
        points=None if on_box else pool.size,
        unit="log" if rule.on_log_scale else "prior-deviation" if on_box else "score",
    )


def _certifier(
    pool: Pool, rule: Rule, pick: int, decision: Decision, on_box: BoxDecision | None
) -> Callable[[], dict[str, Any]] | None:
    """The checker knows one output under an analytic rule. Of a box, a miss needs only two points."""
    if not pool.step.is_plain:
        return None
    if on_box is not None and decision.verdict is not AuditVerdict.MISS:
        good = decision.verdict is AuditVerdict.WITHIN_TOLERANCE
        return on_box.claim.certificate if good and on_box.claim is not None else None
    # A problem would take the default for `best` over the observed points that it appends, too.
    rule = replace(rule, best=getattr(pool.acquisition(rule), "best", None))
    if on_box is None:
        description = f"An audited step. Candidate {pick} was judged, and nothing is observed after it."
        return Replayed(pool.step.surrogate, description, rule, pick, decision, decision.tolerance)
    description = "An audited step on a box. Candidate 0 is the pick, and candidate 1 is a better point."
    pair = pick_and_rival(pool.step, pick, on_box.best).surrogate
    return Replayed(pair, description, rule, 0, decision, decision.tolerance if rule.on_log_scale else ZERO)


def _with_digits(step: StepAudit, snapshot: Snapshot, pool: Pool) -> StepAudit:
    """The fewest digits over all the outputs, and what is wrong with each one's predictions."""
    found, measured, size = list(step.findings), [], len(snapshot.surrogate.candidates)
    unexplained = step.verdict is AuditVerdict.MISS and step.blame in (Blame.ARITHMETIC, None)
    for position, part in snapshot.by_output().items():
        failed = part.library.error is not None
        digits = (
            Digits(Accuracy.UNUSABLE) if failed else measure(pool.tables[position], part.predictions, size)
        )
        found += findings.of_predictions(snapshot, position, part, pool.tables[position], digits, unexplained)
        measured.append(digits)
    digits = worst_of(measured)
    return replace(
        step,
        prediction_accuracy=digits.accuracy,
        mean_digits=digits.mean,
        variance_digits=digits.variance,
        variance_digits_of_prior=digits.variance_of_prior,
        findings=tuple(found),
    )


def _extensions(snapshot: Snapshot) -> Iterator[str]:
    """The features in use that go beyond the source algorithm."""
    model, rule = snapshot.surrogate, snapshot.rule
    used = {
        "added_variance": any(model.added_variance.distinct()),
        "box": model.space is not None,
        "constraints": bool(snapshot.constraints),
        "expected_improvement": rule is not None and rule.kind == "ei",
        "minimize": rule is not None and rule.minimize,
        "noise_per_observation": len(model.noise_variance.distinct()) > 1,
        "pick_off_pool": snapshot.off_pool and model.space is None,
        "probability_of_improvement": rule is not None and rule.kind == "pi",
    }
    return (name for name, present in used.items() if present)
