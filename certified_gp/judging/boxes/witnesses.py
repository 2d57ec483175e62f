"""The best point found in a box. Guesses come from a local search, and are then scored with proof."""

from fractions import Fraction

import numpy as np

from certified_gp.judging.boxes.approx_model import ApproxPosterior
from certified_gp.judging.boxes.approx_search import LocalSearch
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.kernels.approx import rates
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float

_BEST_OBSERVED = 4
_PROVED_GUESSES = 2


class Witnesses:
    """`best` is a point of the box with the highest proved low end so far.

    Its height is known to `width`, which is what the small tolerance `precision` amounts to.
    """

    best: Scored

    def __init__(self, scorer: Scorer, tolerance: Fraction) -> None:
        self._scorer, box = scorer, scorer.box
        fine = min(tolerance, Fraction(1, 100)) / 1024
        self.precision, self.width = nearest_float(fine), nearest_float(scorer.in_heights(fine).low)
        self.rates = rates(scorer.conditioned.gp.kernel, box.dimension)
        model = ApproxPosterior(scorer.conditioned, box.dimension)
        score = model.score(scorer.acquisition, nearest_float(scorer.added))
        self._search = LocalSearch(score, box, gradient=True, rates=self.rates, precision=self.width / 16)

    def explore(self, starts: Floats, hints: Floats | None = None) -> tuple[Floats, Floats]:
        """Local maxima and their rough heights. The first of them are those that `starts` lead to."""
        conditioned, dimension = self._scorer.conditioned, self._scorer.box.dimension
        order = np.argsort(-self._scorer.acquisition.sign * conditioned.y.nearest, kind="stable")
        observed = conditioned.x.nearest.reshape(len(order), dimension)[order[: 2 * _BEST_OBSERVED]]
        # In a few columns the vertices of the proof will soon find whatever this search leaves out.
        count, samples = (6, 256) if dimension <= 3 else (24, 1024) if dimension <= 6 else (36, 2048)
        guesses = self._search.promising(count, samples, near=observed)
        if hints is not None:
            guesses = np.concatenate([guesses, self._search.best_of(hints, _BEST_OBSERVED)])
        return self._search.climb(np.concatenate([starts, guesses, observed[:_BEST_OBSERVED]]))

    def begin(self, points: Floats, heights: Floats, others: list[tuple[Fraction, ...]]) -> list[Scored]:
        """Take the best guess as the first witness. It returns `others`, scored in the same pass."""
        found = self._scorer.scored([*others, *self._leading(points, heights)], self.width)
        inside = [item for item in found[: len(others)] if item.x in self._scorer.box]
        self.best = max([*inside, *found[len(others) :]], key=lambda item: item.low)
        return found[: len(others)]

    def improve(self, starts: Floats, vertex: tuple[Fraction, ...]) -> None:
        """Try a vertex as it is, since rough heights can mislead, and the maxima that `starts` lead to."""
        points = [self._scorer.box.nearest(vertex), *self._leading(*self._search.climb(starts))]
        self.best = max([self.best, *self._scorer.scored(points, self.width)], key=lambda item: item.low)

    def _leading(self, points: Floats, heights: Floats) -> list[tuple[Fraction, ...]]:
        order = np.argsort(-heights, kind="stable")[:_PROVED_GUESSES]
        return list(dict.fromkeys(self._scorer.box.nearest(point) for point in points[order]))
