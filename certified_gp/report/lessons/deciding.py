"""The comparison that decides a step. Its verdict is the search's own; the working is for the reader."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from certified_gp.gp.posterior import Pending
from certified_gp.gp.rungs.base import FineRung
from certified_gp.judging import words
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.records import Step, Stop
from certified_gp.report.lessons import algebra
from certified_gp.report.lessons.notation import bounds, is_short, number, paragraph, root, surd
from certified_gp.search.problem.selectors import Approximate, Exact, Selector
from certified_gp.status import Reason


class Contest:
    """The scores of one step, with `moments` as the mean and variance of each candidate."""

    def __init__(self, selection: Selection, moments: Mapping[int, tuple[Enclosure, Enclosure]]) -> None:
        self.posterior, self.acquisition, self.moments = selection.posterior, selection.acquisition, moments
        self.selection, everyone = selection, np.ones(self.posterior.size, dtype=bool)
        self.eligible = everyone if selection.eligible is None else selection.eligible

    def score(self, index: int) -> str:
        exact = self._exact(index)
        return self.score_bounds(index) if exact is None else surd(*exact)

    def score_bounds(self, index: int) -> str:
        exact = self._exact(index)
        if exact is not None and (whole := root(exact[1])) is not None:
            return bounds(Enclosure.point(exact[0] + whole))
        return bounds(algebra.score_bounds(self.acquisition, *self.moments[index]))

    def decision(self, selector: Selector, ending: Step | Stop) -> list[str]:
        step = ending if isinstance(ending, Step) else ending.refused
        if step is None:
            if isinstance(ending, Stop) and ending.reason is not Reason.NO_USABLE_PICK:
                return paragraph(ending.message)
            return ["The selector names no candidate that may be picked."]
        if isinstance(ending, Stop) and ending.reason is Reason.COMPARISON_UNDECIDED:
            return self._undecided(
                step, ending, Fraction(0) if isinstance(selector, Exact) else selector.tolerance
            )
        if isinstance(selector, Exact):
            return self._against_runner_up(step.index)
        lines = [f"The selector names candidate {step.index}."]
        best = self.selection.maximiser().indices[0]
        if isinstance(selector, Approximate):
            subject = Question.carried(self.selection, in_scores=True).subject
            claim = words.claim("within-tolerance", [(subject, selector.tolerance)])
            lines = paragraph(f"The selector names candidate {step.index}, and {claim}.")
        if best == step.index:
            return lines + self._against_runner_up(best)
        return lines + self._compared(best, step.index, selector.tolerance or Fraction(0))

    def _exact(self, index: int) -> tuple[Fraction, Fraction] | None:
        """The score as offset + √square, if both are fractions that can be read."""
        mean, variance = self.moments[index]
        parts = (
            None if mean.width or variance.width else self.acquisition.exact_surd((mean.low, variance.low))
        )
        return parts if parts and all(map(is_short, parts)) else None

    def _against_runner_up(self, pick: int) -> list[str]:
        others = self.eligible & (np.arange(len(self.eligible)) != pick)
        if not others.any():
            return [f"Candidate {pick} is the only one that may be picked."]
        rival = Selection(self.posterior, self.acquisition, others).maximiser().indices[0]
        return self._compared(pick, rival, Fraction(0), " A tie goes to the least index.")

    def _sign(self, first: int, second: int, offset: Fraction) -> tuple[int | None, Enclosure | None]:
        scores, sign, gap = self.selection.scores, None, None

        def finely(rung: FineRung, pending: list[int]) -> Pending:
            nonlocal sign, gap
            sign, gap = scores.sign(rung, first, second, offset), scores.gap(rung, first, second)
            return pending if sign is None else ()

        self.posterior.climb([first], finely=finely)
        return sign, gap

    def _compared(self, first: int, second: int, offset: Fraction, on_tie: str = "") -> list[str]:
        sign, gap = self._sign(first, second, offset)
        left, right = f"a({first})", f"a({second})" + (f" + {number(offset)}" if offset else "")
        a, b, working = self._exact(first), self._exact(second), []
        heading = f"Compare {left} with {right}" + (", the pick's score plus the tolerance" if offset else "")
        if a is not None and b is not None:
            working = [f"The left side is {surd(*a)}, and the right side is {surd(b[0] + offset, b[1])}."]
            working += algebra.compare_surds(*a, b[0] + offset, b[1])
        elif sign == 0 and not offset:
            working = [
                "The model and the data look the same from both candidates, so their scores are exactly "
                "equal. No number of digits could have shown that."
            ]
        elif gap is not None:
            shown = f"in {bounds(gap)}" if bounds(gap).startswith("[") else bounds(gap)
            working = [f"The difference a({first}) − a({second}) is {shown}."]
        verdict = (
            "That does not show which side is larger."
            if sign is None
            else f"So {left} {'<=>'[sign + 1]} {right}."
        )
        working.append(verdict + (on_tie if sign == 0 else ""))
        return [f"{heading}:", *(f"  {line}" for step in working for line in paragraph(step, 4))]

    def _undecided(self, step: Step, stop: Stop, tolerance: Fraction | None) -> list[str]:
        leaders = stop.contenders or self.selection.maximiser().indices
        rival = next((index for index in leaders if index != step.index), None)
        return [] if rival is None else self._compared(rival, step.index, tolerance or Fraction(0))
