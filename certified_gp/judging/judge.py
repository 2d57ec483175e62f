"""The one judge. Every claim about a pick comes from here."""

from dataclasses import replace
from typing import Any

from certified_gp.domains.domain import Space
from certified_gp.judging.boxes.judging import judge_box
from certified_gp.judging.effort import Effort
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.judging import judge_list
from certified_gp.judging.question import D, P, Question
from certified_gp.judging.shortfall import Shortfall
from certified_gp.judging.words import MAY_BE_FORBIDDEN

_USUAL = Effort()


def judge(question: Question[D, P], effort: Effort = _USUAL) -> Judgement[P]:
    """The model must have a posterior. What `effort` does not buy is left undecided."""
    asked: Question[Any, Any] = question
    if not asked.score.is_complete:
        asked = replace(asked, score=asked.model.completed(asked.score))
    found: Judgement[Any] = (judge_box if isinstance(asked.domain, Space) else judge_list)(asked, effort)
    is_in_doubt = asked.domain.source == "enclosing" and found.shortfall.is_positive
    return _without_witness(found) if is_in_doubt else found


def _without_witness(found: Judgement[P]) -> Judgement[P]:
    """The better point may not be allowed, but what bounds all the points bounds the allowed ones too."""
    pick, shortfall = found.pick, Shortfall(high=found.shortfall.high)
    delta = found.delta and Shortfall(high=found.delta.high)
    bare = Judgement(pick, shortfall, found.allowed, delta, found.log_score, pick, work=found.work)
    if bare.is_good:
        return replace(bare, claim=found.claim, question=found.question)
    return replace(bare, why_open=MAY_BE_FORBIDDEN)
