"""The audit of one step: its pick, its predictions and its likelihood, each against the true posterior."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from certified_gp.auditing import questions
from certified_gp.auditing.description import describe, extensions, output_name
from certified_gp.auditing.digits import Accuracy, Digits, measure, worst_of
from certified_gp.auditing.findings import fits, models, picks, predictions, scores
from certified_gp.auditing.findings.finding import SCORE_OFF, UNFINISHED, Finding
from certified_gp.auditing.findings.remedies import advised
from certified_gp.auditing.likelihood import audit_likelihood
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Predictions, Snapshot, Surrogate
from certified_gp.auditing.verdicts import AuditVerdict, Blame, StepAudit
from certified_gp.domains.domain import Space
from certified_gp.judging.effort import Effort
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.model import Model
from certified_gp.judging.question import BoxQuestion, Question
from certified_gp.numbers.exact.errors import InputError, UndecidedError
from certified_gp.records import Stop


def audit_step(snapshot: Snapshot, effort: Effort | None = None) -> StepAudit:
    first, library, rule = snapshot.surrogate, snapshot.library, snapshot.rule
    effort = replace(effort or Effort(), ranks=True, hints=first.candidates.nearest)
    bare = StepAudit(
        AuditVerdict.POSTERIOR_ONLY if rule is None else AuditVerdict.UNDECIDED,
        chosen=snapshot.pick(),
        t=len(first.y),
        candidates=len(first.candidates),
        model=describe(snapshot),
        library=library,
        extensions=extensions(snapshot),
        numbers=snapshot.numbers,
        label=snapshot.label,
        snapshot=snapshot,
    )
    try:
        if not isinstance(model := questions.listed_on(snapshot.model(), snapshot.pool().points), Model):
            return _stopped(bare, snapshot, *model)
        step = bare
        if rule is not None and bare.chosen is not None:
            step = _with_judgement(bare, snapshot, model, rule, bare.chosen, effort)
        step = _with_digits(step, snapshot, model)
        step = replace(step, findings=_distinct(_all_findings(step, snapshot, model)))
        return _if_agreed(step, snapshot, effort)
    except UndecidedError as error:
        cause = f"The audit could not finish its proof: {str(error).rstrip('.')}."
        found = (advised(UNFINISHED, cause, library), *predictions.reported(first, library))
        return replace(bare, verdict=AuditVerdict.UNDECIDED, findings=found)


def _stopped(step: StepAudit, snapshot: Snapshot, position: int, stop: Stop) -> StepAudit:
    """The output at this position has no posterior, or none that could be proved."""
    first, library = snapshot.surrogate, snapshot.library
    found = [*_in_output(snapshot, position, [models.of_stop(stop, library)])]
    found += [*predictions.reported(first, library), *predictions.warned_of_jitter(first, library)]
    return replace(
        step,
        verdict=AuditVerdict.UNDECIDED if stop.reason.undecided else AuditVerdict(stop.reason.status),
        findings=_distinct(found),
        reason=stop.reason,
        witness=stop.witness,
        stopped_output=position,
    )


def _with_judgement(
    step: StepAudit, snapshot: Snapshot, model: Model, rule: Rule, pick: int, effort: Effort
) -> StepAudit:
    first, listed = snapshot.surrogate, Question(model, model.completed(rule.score), snapshot.pool(), pick)
    question = questions.question_of(snapshot, listed, pick)
    found = judge(question, effort)
    if first.space is not None and found.is_good is not None:
        _require_true_names(question, found, effort)
    blame, findings = picks.of_pick(snapshot, rule, question if first.space is None else listed, pick, found)
    parameters, chosen_x, best_x = _named(first, question, found)
    return replace(
        step,
        verdict=AuditVerdict(found.verdict),
        judgement=replace(found, question=question.as_data()),
        question=replace(question.subject, remark=rule.remark, real_pick=snapshot.chosen is not None),
        tolerance=question.tolerance,
        parameters=parameters,
        chosen_x=chosen_x,
        best_x=best_x,
        blame=blame,
        findings=(*findings, *scores.of_score(snapshot, listed, pick, found)),
    )


def _require_true_names(question: BoxQuestion, found: Judgement[Any], effort: Effort) -> None:
    """A result names a pick by the nearest labels and numbers, so its verdict must hold there too."""
    named = tuple(map(question.domain.as_named, batch := question.score.batch_with(found.pick)))
    if named != batch and judge(question.about(named), effort).is_good is not found.is_good:
        raise InputError(
            "chosen: the pick is outside the box. It is near an allowed value, but its verdict is not proved "
            "for that label or number, so it is no rounding of it. Give what the kernel reads at that value"
        )


def _named(
    first: Surrogate, question: Question[Any, Any], found: Judgement[Any]
) -> tuple[tuple[str, ...], Any, Any]:
    """The user's parameters, with their values at the pick and at the best point, if the step has any."""
    if first.space is not None:
        space, pick, best = question.domain, found.pick, found.best
    elif first.names is not None and found.best is not None:
        space, pick, best = Space.of([first.names]), *map(first.candidates.row, (found.pick, found.best))
    else:
        return (), None, None
    if question.score.rest_of_batch is None:
        return space.names, space.named(pick), space.named(best)
    batch = tuple(map(space.named, question.score.batch_with(pick)))
    return space.names, batch, tuple(map(space.named, found.best_batch)) or batch


def _with_digits(step: StepAudit, snapshot: Snapshot, model: Model) -> StepAudit:
    """The fewest digits over all the outputs and those of the likelihood, with what is wrong with each."""
    found, measured = list(step.findings), []
    is_suspect = step.verdict is AuditVerdict.MISS and step.blame in (Blame.ARITHMETIC, None)
    is_suspect |= SCORE_OFF in step.codes and step.codes.isdisjoint(scores.OF_BASELINE)
    for position, own in enumerate(snapshot.surrogates):
        # An error of the library is reported once, with the objective.
        library = replace(snapshot.library, error=None) if position else snapshot.library
        if library.error is not None:
            digits = Digits(Accuracy.UNUSABLE)
        elif own.predictions.arrays():
            digits = measure(model.tables[position], own.predictions, len(own.candidates))
        else:
            continue
        wrong = predictions.of_predictions(own, library, model.tables[position], digits, is_suspect)
        found += _in_output(snapshot, position, wrong)
        measured.append(digits)
    digits = worst_of(measured)
    likelihood = audit_likelihood(snapshot.likelihood, snapshot.surrogates, model.listed)
    return replace(
        step,
        prediction_accuracy=digits.accuracy,
        mean_digits=digits.mean,
        variance_digits=digits.variance,
        variance_digits_of_prior=digits.variance_of_prior,
        log_likelihood=likelihood.total,
        log_likelihood_digits=likelihood.digits,
        likelihood_accuracy=likelihood.accuracy,
        findings=(
            *found,
            *predictions.of_likelihood(likelihood, snapshot.library, len(snapshot.surrogate.y)),
        ),
    )


def _all_findings(step: StepAudit, snapshot: Snapshot, model: Model) -> Iterator[Finding]:
    """The step's own so far, and then those about its model."""
    has_cause = not step.codes <= {*picks.VAGUE, picks.PASSED_OVER, SCORE_OFF}
    yield from (each for each in step.findings if not (has_cause and each.code in picks.VAGUE))
    if step.question is not None or snapshot.predictions.arrays():
        yield from models.of_collapse(snapshot, model.listed[0])
    for position, (own, posterior) in enumerate(zip(snapshot.surrogates, model.listed, strict=True)):
        yield from _in_output(snapshot, position, fits.of_fit(own, posterior, snapshot.library))
    yield from models.of_repeat(snapshot)


def _if_agreed(step: StepAudit, snapshot: Snapshot, effort: Effort) -> StepAudit:
    """Where several rules may have made a pick, none of them alone can blame it or clear it."""
    if snapshot.rule is None or step.question is None or step.verdict is AuditVerdict.UNDECIDED:
        return step
    for rule in snapshot.rule.alternatives:
        plain = tuple(replace(own, fit=None, predictions=Predictions()) for own in snapshot.surrogates)
        rival = replace(snapshot, surrogates=plain, rule=rule, chosen=step.chosen, likelihood=None)
        other = audit_step(rival, effort).verdict
        if other is AuditVerdict.UNDECIDED or other.is_fault != step.verdict.is_fault:
            found = picks.of_unknown_rule(step, rule.score.short_title, other)
            return replace(step, verdict=AuditVerdict.UNDECIDED, blame=None, findings=found)
        step = replace(step, verdict=max(step.verdict, other, key=lambda verdict: verdict.severity))
    return step


def _in_output(snapshot: Snapshot, position: int, found: Iterable[Finding]) -> Iterator[Finding]:
    place = f"In {output_name(snapshot, position)}: " if position else ""
    return (replace(each, cause=place + each.cause) for each in found)


def _distinct(found: Iterable[Finding]) -> tuple[Finding, ...]:
    """One of each kind."""
    return tuple({finding.code: finding for finding in found}.values())
