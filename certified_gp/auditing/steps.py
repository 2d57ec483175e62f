"""The audit of one step: its pick, its predictions and its likelihood, each against the true posterior."""

from dataclasses import replace
from typing import Any

from certified_gp.auditing import findings, questions
from certified_gp.auditing.approx_blame import weigh
from certified_gp.auditing.description import describe
from certified_gp.auditing.digits import Digits, measure, worst_of
from certified_gp.auditing.likelihood import audit_likelihood
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.score_findings import OF_BASELINE, of_score
from certified_gp.auditing.snapshot import Predictions, Snapshot
from certified_gp.auditing.verdicts import SCORE_OFF, Accuracy, AuditVerdict, Blame, StepAudit
from certified_gp.domains.domain import Space
from certified_gp.judging.effort import Effort
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.model import Model
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.exact.errors import UndecidedError


def audit_step(snapshot: Snapshot, effort: Effort | None = None) -> StepAudit:
    effort = replace(effort or Effort(), ranks=True, hints=snapshot.surrogate.candidates.nearest)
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
        return _if_agreed(_audited(step, snapshot, pick, effort), snapshot, effort)
    except UndecidedError as error:
        return replace(step, verdict=AuditVerdict.UNDECIDED, findings=findings.unproved(snapshot, str(error)))


def _if_agreed(step: StepAudit, snapshot: Snapshot, effort: Effort) -> StepAudit:
    """Where several rules may have made a pick, none of them alone can blame it or clear it."""
    if snapshot.rule is None or step.question is None or step.verdict is AuditVerdict.UNDECIDED:
        return step
    for rule in snapshot.rule.alternatives:
        plain = replace(
            snapshot,
            surrogates=tuple(replace(s, fit=None, predictions=Predictions()) for s in snapshot.surrogates),
            rule=rule,
            chosen=step.chosen,
            likelihood=None,
        )
        other = audit_step(plain, effort).verdict
        if other is AuditVerdict.UNDECIDED or other.is_fault != step.verdict.is_fault:
            found = findings.of_unknown_rule(snapshot, step, rule.score.short_title, other)
            return replace(step, verdict=AuditVerdict.UNDECIDED, blame=None, findings=found)
        step = replace(step, verdict=max(step.verdict, other, key=lambda verdict: verdict.severity))
    return step


def _audited(step: StepAudit, snapshot: Snapshot, pick: int | None, effort: Effort) -> StepAudit:
    if not isinstance(model := questions.listed_on(snapshot.model(), snapshot.candidates), Model):
        position, stop = model
        return replace(
            step,
            verdict=AuditVerdict.UNDECIDED if stop.reason.undecided else AuditVerdict(stop.reason.status),
            findings=findings.without_posterior(snapshot, position, stop),
            reason=stop.reason,
            witness=stop.witness,
            stopped_output=position,
        )
    if snapshot.rule is not None and pick is not None:
        step = _with_judgement(step, snapshot, model, snapshot.rule, pick, effort)
    step = _with_digits(_with_names(step, snapshot), snapshot, model)
    if snapshot.likelihood is not None:
        found = audit_likelihood(snapshot.likelihood, snapshot.surrogates, model.listed)
        step = replace(
            step,
            log_likelihood=found.total,
            log_likelihood_digits=found.digits,
            likelihood_accuracy=found.accuracy,
            findings=(*step.findings, *findings.of_likelihood(snapshot, found)),
        )
    return replace(step, findings=findings.completed(step, snapshot, model.listed))


def _with_judgement(
    step: StepAudit, snapshot: Snapshot, model: Model, rule: Rule, pick: int, effort: Effort
) -> StepAudit:
    listed, on_box = (
        questions.about_candidates(snapshot, model, rule.score),
        snapshot.surrogate.space is not None,
    )
    question: Question[Any, Any] = (questions.about_box if on_box else questions.about_pool)(
        snapshot, listed, pick
    )
    found = judge(question, effort)
    step = replace(
        step,
        verdict=AuditVerdict(found.verdict),
        judgement=replace(found, question=question.as_data()),
        question=replace(question.subject, remark=rule.remark, real_pick=snapshot.chosen is not None),
        tolerance=question.tolerance,
    )
    if on_box:
        space = question.domain
        chosen_x, best_x = space.named(found.pick), space.named(found.best)
        if (rest := question.score.rest_of_batch) is not None:
            chosen_x = (chosen_x, *(space.named(rest.row(index)) for index in range(len(rest))))
            best_x = tuple(map(space.named, found.best_batch)) or chosen_x
        step = replace(step, parameters=space.names, chosen_x=chosen_x, best_x=best_x)
    step = _explained(step, snapshot, listed, question, rule, pick, found)
    return replace(step, findings=(*step.findings, *of_score(snapshot, listed, pick, found)))


def _explained(
    step: StepAudit,
    snapshot: Snapshot,
    listed: ListQuestion,
    question: Question[Any, Any],
    rule: Rule,
    pick: int,
    found: Judgement[Any],
) -> StepAudit:
    """With the findings about its verdict, and whose any miss is."""
    if found.is_good is None:
        return replace(step, findings=(findings.of_open_pick(found),))
    if found.is_good:
        row = (
            _better_observation(question) if snapshot.off_pool and snapshot.surrogate.space is None else None
        )
        return step if row is None else replace(step, findings=(findings.of_observed_rival(row),))
    if not question.domain.is_known:
        return replace(step, findings=(findings.of_assumed_domain(),))
    evidence = weigh(snapshot, rule, pick, found, Heights(listed).bounds())
    causes = findings.of_miss(snapshot, evidence, found.is_local_maximum)
    return replace(step, blame=evidence.blame, findings=tuple(causes))


def _better_observation(question: ListQuestion) -> int | None:
    """An optimiser that left the pool may have been free to pick an observed point, or it may not."""
    if (wider := questions.with_observed_points(question)) is None or judge(wider).is_good is not False:
        return None
    return int(Heights(wider).bounds()[0, len(question.domain.points[0]) :].argmax())


def _with_names(step: StepAudit, snapshot: Snapshot) -> StepAudit:
    if (names := snapshot.surrogate.names) is None or step.chosen is None or step.best is None:
        return step
    space, points = Space.of([names]), snapshot.surrogate.candidates
    chosen_x, best_x = (space.named(points.row(index)) for index in (step.chosen, step.best))
    return replace(step, parameters=space.names, chosen_x=chosen_x, best_x=best_x)


def _with_digits(step: StepAudit, snapshot: Snapshot, model: Model) -> StepAudit:
    """The fewest digits over all the outputs, and what is wrong with each one's predictions."""
    found, measured, size = list(step.findings), [], len(snapshot.surrogate.candidates)
    unexplained = step.verdict is AuditVerdict.MISS and step.blame in (Blame.ARITHMETIC, None)
    codes = {finding.code for finding in found}
    unexplained |= SCORE_OFF in codes and codes.isdisjoint(OF_BASELINE)
    for position, part in snapshot.by_output().items():
        failed = part.library.error is not None
        digits = (
            Digits(Accuracy.UNUSABLE) if failed else measure(model.tables[position], part.predictions, size)
        )
        found += findings.of_predictions(
            snapshot, position, part, model.tables[position], digits, unexplained
        )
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


def _extensions(snapshot: Snapshot) -> list[str]:
    """The features in use that go beyond the source algorithm."""
    model, score = snapshot.surrogate, None if snapshot.rule is None else snapshot.rule.score
    used = {
        "added_variance": any(model.added.distinct()),
        "box": model.space is not None,
        "minimize": score is not None and score.minimize,
        "noise_per_observation": len(model.noise_variance.distinct()) > 1,
        "pick_off_pool": snapshot.off_pool and model.space is None,
    }
    return sorted(
        [*(name for name, present in used.items() if present), *(score.extensions if score else ())]
    )
