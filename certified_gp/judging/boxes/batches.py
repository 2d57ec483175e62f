"""A batch that was chosen jointly: its score is enclosed, and a better batch proves a miss (lemma M10)."""

import math

import numpy as np

from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.linear import Point
from certified_gp.judging.boxes.approx_model import ApproxScore
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.witnesses import Witnesses
from certified_gp.judging.effort import BUDGET, Effort, reporter
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.question import BoxQuestion
from certified_gp.judging.shortfall import ZERO, Shortfall, finite_ends
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, finite

_SWEEPS = 3
_STARTS, _SAMPLES = 3, 128
_WHY_OPEN = (
    "No bound is known for all the batches in a box, so only a miss can be proved. A search that moved each "
    "point of the batch in turn found no batch that is better by the tolerance. A batch that is chosen one "
    "point at a time, with the earlier ones in its baseline, can be proved good."
)


def judge_batch(question: BoxQuestion, effort: Effort) -> Judgement[Point]:
    model, score, space, pick = question.model, question.score, question.domain, question.pick
    if pick is None or (rest := score.rest_of_batch) is None:
        raise InputError("a batch that is chosen jointly can be judged, but its maximum cannot be proved")
    scorer, tolerance = Scorer(model, score, space), question.tolerance or ZERO
    witnesses = Witnesses(scorer, model, tolerance, max(effort.budget, BUDGET), reporter(effort.progress))
    chosen = (pick, *(tuple(map(finite, rest.row(index))) for index in range(len(rest))))
    [own], allowed = scorer.scored([pick], witnesses.width), scorer.in_heights(tolerance)
    guess = _Guess(ApproxScore(model, score, space, len(chosen)), np.array(list(map(approx_doubles, chosen))))
    guess.improve(witnesses, float(allowed.high))
    batch = tuple(map(space.nearest, guess.batch))
    rival = _scored(question, batch, witnesses.width)
    top = exact(rival.low), math.inf
    shortfall, is_logarithm = Shortfall.between(top, own.ends), score.is_nonnegative
    best = batch if shortfall.is_positive else chosen
    return Judgement(
        pick,
        shortfall,
        allowed,
        delta=shortfall.in_scores(top) if is_logarithm else None,
        log_score=finite_ends(*own.ends) if is_logarithm else None,
        best=best[0],
        best_batch=best,
        why_open=_WHY_OPEN * (shortfall.is_within(allowed) is None),
        work=math.ceil(scorer.work),
        question=question,
    )


def _scored(question: BoxQuestion, batch: tuple[Point, ...], width: float) -> Scored:
    rest = ExactArray.of_numbers([value for point in batch[1:] for value in point]).reshape(
        len(batch) - 1, -1
    )
    score = question.score.with_batch({j: question.domain.read_by(j, rest) for j in question.score.outputs})
    return Scorer(question.model, score, question.domain).scored([batch[0]], width)[0]


class _Guess:
    """A batch, as a function of the point at one `place` in it."""

    def __init__(self, score: ApproxScore, batch: Floats) -> None:
        self._score, self.batch, self.place = score, batch, 0

    def improve(self, witnesses: Witnesses, tolerance: float) -> None:
        """Put each point in turn where it does most, until a whole sweep gains little."""
        search, height = witnesses.search_of(self, self.heights), -math.inf
        for sweep in range(_SWEEPS):
            before = float(self.heights(self.batch[self.place][None])[0])
            for place in range(len(self.batch)):
                self.place = place
                guesses = search.promising(
                    _STARTS, _SAMPLES, sweep * len(self.batch) + place, witnesses.observed
                )
                points, heights = search.climb(np.vstack([self.batch[place], guesses]))
                self.batch[place], height = points[heights.argmax()], heights.max()
            if not height > before + tolerance / 4:
                break

    def _rows(self, points: Floats) -> Floats:
        rows = np.tile(self.batch, (len(points), 1, 1))
        rows[:, self.place] = points
        return rows.reshape(len(points), -1)

    def heights(self, points: Floats) -> Floats:
        return self._score.heights(self._rows(points))

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        heights, gradients = self._score(self._rows(points))
        return heights, gradients.reshape(len(points), *self.batch.shape)[:, self.place]
