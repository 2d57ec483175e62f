"""The search for a better batch than one that was chosen jointly. Finding one proves a miss (lemma M10)."""

import math
from typing import TypeAlias

import numpy as np

from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.linear import Point
from certified_gp.judging.boxes.approx_model import ApproxScore
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.witnesses import Witnesses
from certified_gp.numbers.exact.arrays import ExactArray, Floats

Batch: TypeAlias = tuple[Point, ...]

_SWEEPS = 3
_STARTS, _SAMPLES = 3, 128


def better_batch(
    scorer: Scorer, witnesses: Witnesses, chosen: Batch, tolerance: float
) -> tuple[Batch, Scored]:
    """The best batch that is found from this one, and its height."""
    model, score, space = scorer.model, scorer.score, scorer.space
    guess = _Guess(ApproxScore(model, score, space, len(chosen)), np.array(list(map(approx_doubles, chosen))))
    guess.improve(witnesses, tolerance)
    first, *others = batch = tuple(map(space.nearest, guess.batch))
    rest = ExactArray.of_numbers([value for point in others for value in point]).reshape(len(others), -1)
    score = score.with_batch({j: space.read_by(j, rest) for j in score.outputs})
    return batch, Scorer(model, score, space).scored([first], witnesses.width)[0]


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
                seed = sweep * len(self.batch) + place
                guesses = search.promising(_STARTS, _SAMPLES, seed, witnesses.observed)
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
