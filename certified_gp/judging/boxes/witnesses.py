"""The best point found in a box. Guesses come from a local search, and are then scored with proof."""

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from certified_gp.acquisitions.cells import BY_VERTICES
from certified_gp.domains.linear import Point
from certified_gp.judging.boxes.approx_model import ApproxScore
from certified_gp.judging.boxes.approx_search import LocalSearch, WithGradients
from certified_gp.judging.boxes.interpolation import NO_REMAINDER
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.effort import Progress
from certified_gp.kernels.approx import rates
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import nearest_float

_BEST_OBSERVED = 4
_PROVED_GUESSES = 2
_TILTED_MAXIMA = 3
_LONG_WORK = 1_000_000


class Witnesses:
    """`best` is an allowed point with the highest proved low end so far.

    Its height is known to `width`, which is what the small tolerance `precision` amounts to.
    """

    best: Scored

    def __init__(self, scorer: Scorer, tolerance: Fraction, budget: float, progress: Progress) -> None:
        """The local search has a `budget` of its own, in the same units as that of the proof."""
        self._scorer, self._space, space, score = scorer, scorer.space, scorer.space, scorer.score
        self._budget, self._progress, self._work = budget, progress, 0.0
        fine = min(tolerance, Fraction(1, 100)) / 1024
        self.precision, self.width = nearest_float(fine), nearest_float(scorer.in_heights(fine).low)
        own = {j: rates(output.output.kernel, output.box.dimension) for j, output in scorer.outputs.items()}
        self.rates = np.max([space.approx_pulled_back(j, each) for j, each in own.items()], axis=0)
        self.maxima = np.zeros((0, space.box.dimension))
        """Those of the last climb, best first."""
        self._roughly_best, first = -np.inf, scorer.model.outputs[0]
        order = np.argsort(first.y.nearest if score.minimize else -first.y.nearest, kind="stable")
        self.observed = first.x.nearest.reshape(len(order), space.box.dimension)[order[: 2 * _BEST_OBSERVED]]
        guess = ApproxScore(scorer.model, score, space)
        self.search = self.search_of(guess, guess.heights)

    def search_of(self, guess: WithGradients, values: Callable[[Floats], Floats]) -> LocalSearch:
        return LocalSearch(guess, values, self._space.box, self.rates, self.width / 16, self._spend)

    def _spend(self, points: int, updates: int) -> bool:
        columns, before = self._space.box.dimension, self._work
        self._work += points * self._scorer.point_cost * (1 + columns / 50) + updates * columns**2 / 150
        if self._work // _LONG_WORK > before // _LONG_WORK:
            self._progress(min(self._work, self._budget), self._budget, 1)
        return self._work <= self._budget

    def explore(
        self, starts: Floats, hints: Floats | None = None, is_short: bool = False
    ) -> tuple[Floats, Floats]:
        """Local maxima and their rough heights. The first of them are those that `starts` lead to."""
        observed, dimension = self.observed, self._space.box.dimension
        # In a few columns the vertices of the proof will soon find whatever this search leaves out.
        count, samples = (6, 256) if dimension <= 3 else (24, 1024) if dimension <= 6 else (36, 2048)
        count, samples = (9, 1024) if is_short else (count, samples)
        guesses = self.search.promising(count, samples, near=observed)
        if hints is not None and len(hints):
            guesses = np.concatenate([guesses, self.search.best_of(hints, _BEST_OBSERVED)])
        return self._climb(np.concatenate([starts, guesses, observed[:_BEST_OBSERVED]]))

    def _climb(self, starts: Floats) -> tuple[Floats, Floats]:
        points, heights = self.search.climb(starts)
        # Climbs that end on one hill have about one height.
        order = np.argsort(-heights, kind="stable")
        with np.errstate(invalid="ignore"):
            self.maxima = points[order[np.diff(heights[order], prepend=np.inf) < -8 * self.width]]
        self._roughly_best = max(self._roughly_best, float(heights.max()))
        return points, heights

    def multipliers(self) -> Floats:
        """At the best maxima, in units of the mean to which a penalty is added (lemma X13)."""
        maxima, scorer = self.maxima[:_TILTED_MAXIMA], self._scorer
        if not len(maxima) or not (found := self.search.multipliers(maxima)).any():
            return np.zeros((0, len(self._space.box.rows)))
        ends = np.tile(scorer.moments(ExactArray(maxima), math.inf, -math.inf), 2)
        step = 1e-6 * float(scorer.outputs[scorer.score.outputs[0]].deviation.high)
        sharp, penalty = dict.fromkeys(scorer.outputs, NO_REMAINDER), np.repeat([0, -step], len(maxima))
        here, raised = scorer.ceiling(ends, sharp, BY_VERTICES, penalty=penalty).heights.reshape(2, -1)
        with np.errstate(all="ignore"):
            scaled: Floats = found * (step / (raised - here))[:, None]
        return scaled

    def probe(self, points: Floats) -> None:
        """Climb from the allowed points next to some that are not, if those look better than any so far."""
        moved, heights = self.search.allowed_near(points)
        if len(starts := moved[np.argsort(-heights)[: (heights > self._roughly_best + self.width).sum()]]):
            self.improve(starts[:_BEST_OBSERVED], self._space.box.point(starts[0]))

    def begin(self, guesses: list[Point], others: list[Point]) -> list[Scored]:
        """Take the best of some allowed points as the first witness. `others` are scored in the same pass."""
        found = self._scorer.scored([*others, *guesses], self.width)
        self.best = max(found[len(others) :], key=lambda item: item.low)
        return found[: len(others)]

    def improve(self, starts: Floats, vertex: Point) -> None:
        """Try a vertex as it is, since rough heights can mislead, and the maxima that `starts` lead to."""
        points = [self._space.nearest(vertex), *self.leading(*self._climb(starts))]
        self.best = max([self.best, *self._scorer.scored(points, self.width)], key=lambda item: item.low)

    def leading(self, points: Floats, heights: Floats) -> list[Point]:
        order = np.argsort(-heights, kind="stable")[:_PROVED_GUESSES]
        return list(dict.fromkeys(self._space.nearest(point) for point in points[order]))
