"""Findings about the verdict on a pick, and whose a miss is. Scores are compared in floats, unproved."""

import math
from typing import Any

import numpy as np

from certified_gp.auditing.findings.finding import OBSERVED_RIVAL, OPEN_PICK, Finding
from certified_gp.auditing.findings.remedies import advised
from certified_gp.auditing.questions import with_observed_points
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import Blame, StepAudit
from certified_gp.domains.domain import Space
from certified_gp.judging import words
from certified_gp.judging.boxes.faces import Faces
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.question import ListQuestion
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float

VAGUE = _WRONG_SCORES, _UNEXPLAINED = "wrong-scores", "unexplained-miss"
"""These explain a miss only if nothing more is known."""
PASSED_OVER = "not-the-library-maximiser"
_TAKE_THE_BEST = "Pick the better point instead, which the audit names as best or best_x."
_SEARCH_HARDER = f"{_TAKE_THE_BEST} More restarts of the optimiser make such misses rarer."
_DELIBERATE = {
    "avoid-duplicates": "The library's own best point had been observed already, so it chose another.",
    "random": "The library drew this point at random, and did not ask its model.",
    "simplified": "The library gave up some of its score, to change fewer parameters from their targets.",
}


def of_pick(
    snapshot: Snapshot, rule: Rule, listed: ListQuestion, pick: int, found: Judgement[Any]
) -> tuple[Blame | None, list[Finding]]:
    """`listed` asks about the snapshot's candidates, of which `pick` is one. `found` may be about a box."""
    if found.is_good is None:
        return None, [_of_open_pick(found)]
    if found.is_good:
        return None, _observed_rival(listed) if snapshot.off_pool and snapshot.surrogate.space is None else []
    if not listed.domain.is_known:
        cause = (
            "The library did not store which points it was allowed to pick, so the better point may have "
            "been forbidden, and nobody is blamed."
        )
        advice = "State the pool, the box or the fixed parameters of this pick, or record it as it is made."
        return None, [Finding("domain-unknown", cause, advice)]
    if snapshot.deliberate is not None:
        cause = _DELIBERATE[snapshot.deliberate]
        return Blame.DELIBERATE, [advised("deliberate-choice", cause, snapshot.library)]
    if (given := snapshot.approx_library_heights()) is None:
        cause = "The library's scores are not known, so the miss may be its arithmetic's or its optimiser's."
        return None, [Finding(_UNEXPLAINED, cause, _TAKE_THE_BEST)]
    eligible, bounds = listed.domain.eligible, Heights(listed).bounds()
    if found.question is not None and isinstance(space := found.question.domain, Space) and space.box.rows:
        eligible = ~Faces(space.box).broken(snapshot.surrogate.candidates)
    if eligible is not None:
        # The pick's own numbers take the place of those of the points that could not be picked.
        rows = np.where(eligible, range(len(eligible)), pick)
        given, bounds = given[rows], bounds[:, rows]
    return _approx_blame(snapshot, rule, pick, found, given, bounds)


@np.errstate(all="ignore")
def _approx_blame(
    snapshot: Snapshot, rule: Rule, pick: int, found: Judgement[Any], given: Floats, bounds: Floats
) -> tuple[Blame, list[Finding]]:
    """`given` are the library's heights of the candidates, and `bounds` hold the true ones."""
    library, on_box = snapshot.library, snapshot.surrogate.space is not None
    miss = nearest_float(found.shortfall.low)
    best = float(np.fmax(bounds[1, pick] + min(miss, 1e300), bounds[0].max()))
    is_plain = rule.score.is_nonnegative and snapshot.predictions.scores is not None and not rule.log_scores
    if is_plain and best < math.log(np.finfo(library.precision).smallest_normal):
        cause = f"Even the best score is too small for {library.precision}, so the scores cannot be ranked."
        return Blame.ARITHMETIC, [advised("score-underflow", cause, library)]
    leader = int(np.fmax(given, -np.inf).argmax())
    is_preferred = not on_box and given[leader] - given[pick] > nearest_float(found.allowed.high)
    given, true = given - best, bounds[1] - best
    if rule.score.is_nonnegative:
        # On the scores' own scale, an error where the score is negligible is negligible too.
        given, true, miss = np.exp(given), np.exp(true), -math.expm1(-miss)
    error = float(np.nan_to_num(np.abs(given - true), nan=np.inf, posinf=np.inf).max() / np.float64(miss))
    size = f"by up to {error:.2g} times the size of the miss" if math.isfinite(error) else "or not finite"
    wrong = Finding(_WRONG_SCORES, f"The library's scores are off {size}.", _TAKE_THE_BEST)
    if snapshot.chosen is None:
        return Blame.ARITHMETIC, [wrong]
    # It is the optimiser's if the library's scores show most of the miss, or are too good to have hidden it.
    is_shown = given[leader] - given[pick] >= miss / 2
    if is_preferred:
        cause = f"The library's own scores put candidate {leader} above the pick."
        passed = (
            Finding(PASSED_OVER, cause, _SEARCH_HARDER)
            if snapshot.off_pool
            else advised(PASSED_OVER, cause, library)
        )
        return (Blame.OPTIMISER, [passed]) if is_shown else (Blame.ARITHMETIC, [passed, wrong])
    if not (on_box and (is_shown or error < 0.5)):
        return Blame.ARITHMETIC, [wrong]
    cause = "The library's optimiser did not find the best point."
    if error < 0.5:
        cause = "The library's scores are right, but its optimiser did not find the best point."
    if found.is_local_maximum is not None:
        cause += " It climbed a lower peak." if found.is_local_maximum else " It stopped short of a peak."
    return Blame.OPTIMISER, [advised("optimiser-miss", cause, library)]


def _of_open_pick(found: Judgement[Any]) -> Finding:
    if found.why_open == words.MAY_BE_FORBIDDEN:
        advice = "To have the pick judged, give record() the allowed points, or a Box that states them."
        return Finding("domain-unknown", found.why_open, advice)
    if found.best_batch:
        advice = "To have each point proved, use qLogNoisyExpectedImprovement with sequential=True."
        return Finding(OPEN_PICK, found.why_open, advice)
    if not found.why_open:
        cause = (
            "The pick's shortfall is so close to the tolerance that the audit cannot tell which is larger."
        )
        return Finding(OPEN_PICK, cause, "Give a slightly larger tolerance.")
    advice = (
        "To have the pick proved best among finitely many points, pass those to audit() or record() in "
        "place of the box."
    )
    return Finding(OPEN_PICK, f"A {words.local_search([found])} {found.why_open}", advice)


def _observed_rival(question: ListQuestion) -> list[Finding]:
    """An optimiser that left the pool may have been free to pick an observed point, or it may not."""
    if (wider := with_observed_points(question)) is None or (found := judge(wider)).is_good is not False:
        return []
    # The pick is good in the pool, so the judge's witness is one of the observed points that follow it.
    row = None if found.rival is None else found.rival - len(question.domain.points[0])
    advice = "If the optimiser could pick it, add it to the pool, or give a certified_gp.Box instead."
    return [Finding(OBSERVED_RIVAL, words.of_observed_rival(row), advice)]


def of_unknown_rule(step: StepAudit, rule: str, verdict: str) -> tuple[Finding, ...]:
    """The step's findings, with this one in the place of those that blame someone for a miss."""
    cause = (
        f"The library did not store which rule made this pick, and several fit. The verdict is "
        f"{step.verdict} under the likeliest, to which the figures refer, but {verdict} under {rule}."
    )
    kept = (each for each in step.findings if each.code not in ("optimiser-miss", PASSED_OVER, *VAGUE))
    return (advised("rule-unknown", cause, step.library), *kept)
