"""Findings: a cause and a remedy, each given only where there is evidence for it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.remedies import remedy, remedy_for_collapse
from certified_gp.auditing.approx_blame import Evidence
from certified_gp.auditing.description import kernel_text, output_name
from certified_gp.auditing.digits import Digits
from certified_gp.auditing.fit_findings import of_fit
from certified_gp.auditing.likelihood import LikelihoodAudit
from certified_gp.auditing.repeats import of_repeat
from certified_gp.auditing.snapshot import MAX_PRECISION, Snapshot
from certified_gp.auditing.symptoms import of_lost_digits, reported, warned_of_jitter
from certified_gp.auditing.verdicts import OBSERVED_RIVAL, SCORE_OFF, Accuracy, Blame, Finding, StepAudit
from certified_gp.gp.moment_table import MomentTable
from certified_gp.gp.posterior import Posterior
from certified_gp.judging.judge import MAY_BE_FORBIDDEN
from certified_gp.judging.judgement import Judgement
from certified_gp.kernels.approx import against
from certified_gp.numbers.exact.scalars import brief, round_down
from certified_gp.records import Stop
from certified_gp.status import Reason

_UNCORRELATED = 1e-6
_SAMPLED_CANDIDATES, _SAMPLED_SITES = 500, 64
_WRONG_SCORES, _UNEXPLAINED = "wrong-scores", "unexplained-miss"
_TAKE_THE_BEST = "Pick the better point instead, which the audit names as best or best_x."
_SEARCH_HARDER = f"{_TAKE_THE_BEST} More restarts of the optimiser make such misses rarer."
_DELIBERATE = {
    "avoid-duplicates": "The library's own best point had been observed already, so it chose another.",
    "random": "The library drew this point at random, and did not ask its model.",
    "simplified": "The library gave up some of its score, to change fewer parameters from their targets.",
}


def without_posterior(snapshot: Snapshot, position: int, stop: Stop) -> tuple[Finding, ...]:
    stopped = _of_output(snapshot, position, _stopped(snapshot, stop))
    return _distinct([stopped, *reported(snapshot), *warned_of_jitter(snapshot)])


def unproved(snapshot: Snapshot, reason: str) -> tuple[Finding, ...]:
    cause = f"The audit could not finish its proof: {reason.rstrip('.')}."
    return (Finding("undecided", cause, remedy("undecided", snapshot.library)), *reported(snapshot))


def of_open_pick(found: Judgement[Any]) -> Finding:
    if found.why_open == MAY_BE_FORBIDDEN:
        advice = "To have the pick judged, give record() the allowed points, or a Box that states them."
        return Finding("domain-unknown", found.why_open, advice)
    if found.best_batch:
        advice = "To have each point proved, use qLogNoisyExpectedImprovement with sequential=True."
        return Finding("undecided-pick", found.why_open, advice)
    if not found.why_open:
        cause = (
            "The pick's shortfall is so close to the tolerance that the audit cannot tell which is larger."
        )
        return Finding("undecided-pick", cause, "Give a slightly larger tolerance.")
    points, climbs = found.searched
    how = f" It scored {points:,} points, and climbed from {climbs:,} starts, the pick among them." * bool(
        climbs
    )
    return Finding(
        "undecided-pick",
        f"A local search found no point that beats the pick by more than the tolerance.{how} That is no "
        f"proof that there is none. {found.why_open}",
        "To have the pick proved best among finitely many points, pass those to audit() or record() in "
        "place of the box.",
    )


def of_observed_rival(row: int) -> Finding:
    return Finding(
        OBSERVED_RIVAL,
        f"The point of observation {row} scores more than the pick, by over the tolerance. It is not in the "
        "pool, so the optimiser may not have been allowed to pick it, and it proves no miss.",
        "If the optimiser could pick it, add it to the pool, or give a certified_gp.Box instead.",
    )


def of_assumed_domain() -> Finding:
    return Finding(
        "domain-unknown",
        "The library did not store which points it was allowed to pick, so the better point may have been "
        "forbidden, and nobody is blamed.",
        "State the pool, the box or the fixed parameters of this pick, or record it as it is made.",
    )


def of_unknown_rule(snapshot: Snapshot, step: StepAudit, rule: str, verdict: str) -> tuple[Finding, ...]:
    """It takes the place of the findings that blame someone for a miss."""
    cause = (
        f"The library did not store which rule made this pick, and several fit. The verdict is "
        f"{step.verdict} under the likeliest, to which the figures refer, but {verdict} under {rule}."
    )
    blaming = ("optimiser-miss", "not-the-library-maximiser", _WRONG_SCORES, _UNEXPLAINED)
    kept = [finding for finding in step.findings if finding.code not in blaming]
    return (Finding("rule-unknown", cause, remedy("rule-unknown", snapshot.library)), *kept)


def of_miss(snapshot: Snapshot, evidence: Evidence, is_local_maximum: bool | None) -> Iterator[Finding]:
    library, on_box = snapshot.library, snapshot.surrogate.space is not None
    if snapshot.deliberate is not None:
        yield Finding(
            "deliberate-choice", _DELIBERATE[snapshot.deliberate], remedy("deliberate-choice", library)
        )
    if evidence.underflow:
        cause = f"Even the best score is too small for {library.precision}, so the scores cannot be ranked."
        yield Finding("score-underflow", cause, remedy("score-underflow", library))
    if evidence.preferred is not None:
        cause = f"The library's own scores put candidate {evidence.preferred} above the pick."
        advice = remedy("not-the-library-maximiser", library)
        yield Finding("not-the-library-maximiser", cause, _SEARCH_HARDER if snapshot.off_pool else advice)
    elif evidence.blame is Blame.OPTIMISER:
        cause = "The library's optimiser did not find the best point."
        if evidence.error < 0.5:
            cause = "The library's scores are right, but its optimiser did not find the best point."
        if is_local_maximum is not None:
            peaks = "It climbed a lower peak." if is_local_maximum else "It stopped short of a peak."
            cause = f"{cause} {peaks}"
        yield Finding(
            "optimiser-miss", cause, remedy("optimiser-miss", library) if on_box else _SEARCH_HARDER
        )
    if evidence.blame is None:
        cause = "The library's scores are not known, so the miss may be its arithmetic's or its optimiser's."
        yield Finding(_UNEXPLAINED, cause, _TAKE_THE_BEST)
    if evidence.blame is Blame.ARITHMETIC and not evidence.underflow:
        size = f"by up to {evidence.error:.2g} times the size of the miss"
        cause = f"The library's scores are off {size if math.isfinite(evidence.error) else 'or not finite'}."
        yield Finding(_WRONG_SCORES, cause, _TAKE_THE_BEST)


def of_predictions(
    snapshot: Snapshot, position: int, part: Snapshot, table: MomentTable, digits: Digits, missed: bool
) -> Iterator[Finding]:
    """`part` is the output at `position`. `missed` says that its predictions may have caused a miss."""
    serious = missed or digits.accuracy is Accuracy.INACCURATE
    for finding in (*reported(part), *of_lost_digits(part, table, digits, serious)):
        yield _of_output(snapshot, position, finding)


def of_likelihood(snapshot: Snapshot, found: LikelihoodAudit) -> Iterator[Finding]:
    if found.accuracy not in (Accuracy.INACCURATE, Accuracy.UNUSABLE):
        return
    rows, library = len(snapshot.surrogate.y), snapshot.library
    wrong = (
        "not finite"
        if found.accuracy is Accuracy.UNUSABLE
        else f"off by at least {brief(round_down(found.error, 3))}"
    )
    cause = f"The library's log marginal likelihood is {wrong}, so a fit that relies on it may go astray."
    if library.solver == "iterative":
        cause += f" With {rows:,} rows, the library estimates it from random numbers."
    code = "likelihood-estimated" if library.solver == "iterative" else "likelihood-inaccurate"
    yield Finding(code, cause, remedy(code, library, rows=rows))


def completed(step: StepAudit, snapshot: Snapshot, posteriors: Sequence[Posterior]) -> tuple[Finding, ...]:
    """One finding of each kind. The vague ones about a miss stay only if nothing more is known."""
    found = list(step.findings)
    if any(
        finding.code not in (_WRONG_SCORES, _UNEXPLAINED, SCORE_OFF, "not-the-library-maximiser")
        for finding in found
    ):
        found = [finding for finding in found if finding.code not in (_WRONG_SCORES, _UNEXPLAINED)]
    if step.question is not None or snapshot.predictions.arrays():
        found += _collapsed(snapshot, posteriors[0])
    for position, (model, posterior) in enumerate(zip(snapshot.surrogates, posteriors, strict=True)):
        found += (_of_output(snapshot, position, each) for each in of_fit(model, posterior, snapshot.library))
    return _distinct([*found, *of_repeat(snapshot)])


def _distinct(found: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple({finding.code: finding for finding in found}.values())


def _of_output(snapshot: Snapshot, position: int, finding: Finding) -> Finding:
    return (
        replace(finding, cause=f"In {output_name(snapshot, position)}: {finding.cause}")
        if position
        else finding
    )


def _stopped(snapshot: Snapshot, stop: Stop) -> Finding:
    if stop.reason is Reason.KERNEL_INDEFINITE:
        return Finding(
            "kernel-not-psd",
            "The kernel is not positive semidefinite on the candidates and observed points, so it defines no "
            "Gaussian process, and true variances can be negative. The witness u has uᵀKu < 0.",
            remedy("kernel-not-psd", snapshot.library),
        )
    if stop.reason is Reason.COVARIANCE_SINGULAR and stop.witness is not None:
        rows = ", ".join(map(str, stop.witness.indices[:8])) + ", ..." * (len(stop.witness.indices) > 8)
        return Finding(
            "singular-covariance",
            f"The observations' covariance matrix is exactly singular: without noise, observations {rows} "
            "depend on one another. So there is no posterior, and whatever the library returned comes from "
            "rounding or jitter.",
            remedy("singular-covariance", snapshot.library),
        )
    if stop.reason.undecided:
        what = "The kernel was neither proved positive semidefinite nor refuted"
        if stop.reason is Reason.COVARIANCE_UNDECIDED:
            what = (
                "The observations' covariance matrix was neither proved positive definite nor shown singular"
            )
        advice = "Use a kernel that is positive semidefinite by its form, and some noise."
        return Finding(stop.reason.value, f"{what} within {MAX_PRECISION:,} bits.", advice)
    fault, _, advice = stop.message.replace("initial[", "observations[").rpartition(". ")
    return Finding(
        stop.reason.value, f"{fault}." if fault else advice, advice if fault else "Correct the model."
    )


def _collapsed(snapshot: Snapshot, posterior: Posterior) -> Iterator[Finding]:
    """Parts of the kernel under which most observations tell nothing of one another or of the candidates."""
    points, size = posterior.prior.points, len(snapshot.surrogate.candidates)
    sites = points.take([row.site for row in posterior.history.rows]).nearest
    if len(sites) < 2:
        return
    sample = points.take(np.s_[: size : -(-size // _SAMPLED_CANDIDATES)]).nearest
    for leaf in posterior.prior.kernel.leaves():
        if isinstance(leaf, kernels.RBF | kernels.Matern | kernels.RationalQuadratic) and leaf.variance > 0:
            if _isolated(leaf, sites, sites[:_SAMPLED_SITES]) < 0.5:
                continue
            if (share := _isolated(leaf, sites, sample)) >= 0.9:
                yield Finding(
                    "collapsed-length-scale",
                    f"The model is degenerate: under {kernel_text(leaf)}, {share:.0%} of the unobserved "
                    f"candidates have a correlation below {_UNCORRELATED:g} with every observation. That "
                    "length scale has collapsed, so they tie or nearly tie.",
                    remedy_for_collapse(snapshot.library, sites.shape[1]),
                )


@np.errstate(all="ignore")
def _isolated(leaf: kernels.Stationary, sites: np.ndarray, others: np.ndarray) -> float:
    """The share of `others` that are uncorrelated with each site that they do not coincide with."""
    shape = type(leaf)(**{name: getattr(leaf, name) for name in leaf.parameter_names}, dims=leaf.dims)
    correlations = against(shape, others)(sites).cross
    apart = correlations < 1 - 1e-12
    isolated = apart.any(axis=0) & (np.where(apart, correlations, 0).max(axis=0) < _UNCORRELATED)
    return float(isolated.mean())
