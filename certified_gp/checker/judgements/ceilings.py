"""Bounds on a judgement's score over cells, by lemmas X6, X7 and X14 to X16 (proofs/judgements.md, G18)."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cache, partial, reduce
from itertools import repeat
from math import inf, nextafter
from operator import truediv

from ..arithmetic.doubles import (
    Floats,
    above,
    below,
    down,
    grown,
    products_up,
    rounded,
    scaled_by,
    sums_up,
    up,
    ups,
)
from ..arithmetic.formal import ONE, ZERO
from ..arithmetic.functions import exponential, logarithm
from ..arithmetic.gaussian import cdf, tail
from ..arithmetic.intervals import Interval, one_like
from ..limits import Beyond, Rejected, require, spend
from ..model.acquisitions import EI, UCB, Acquisition
from .cells import Cells
from .channels import Channel
from .formulas import ACCURACIES, Doubles, Function, Table
from .model import Model, Spot
from .sampled import Sampled
from .sampled_ceilings import SampledCeiling, Spread
from .scores import Analytic, Constrained, Hypervolume

STEEPEST = 2.0**80  # the largest ratio of a gain to a deviation that is looked up
LOG_ROOT_OF_TWO_PI = 0.918938533204672, 0.918938533204673
LEAST_SAMPLED = -300  # the logarithm of the least mean over draws that doubles bound closely
Tangent = tuple[float, Floats]  # a level, and a rise at each corner


def _improvement(u: Interval) -> Interval:
    return u.nonnegative() + tail(u, one_like(u)).excess


class Rising:
    """Bounds from above (side 1) and from below (side -1) on a function that never falls."""

    def __init__(self, function: Function, floor: float | None = None) -> None:
        self.above, self._below = Table(function, floor), Table(lambda x: -function(-x), floor)

    def __call__(self, x: float, side: int, accuracy: float) -> float:
        return self.above(x, accuracy) if side > 0 else -self._below(-x, accuracy)


def _gains(cells: Cells, weights: dict[int, Fraction], start: Fraction, side: int) -> Floats:
    """Values whose average is at least side · (start + Σ weight · μ)."""
    signed = {j: side * weight for j, weight in weights.items()}
    return cells.lift(signed, side * (start + cells.origin(weights)))


def _chance(
    cells: Cells, weights: dict[int, Fraction], shift: Fraction, rules: Iterable[Acquisition], side: int
) -> list[Floats]:
    """At each vertex: s', f, and the one or two raised margins that have to be positive."""
    margins = (_gains(cells, weights, shift - rule.origin, side * rule.direction) for rule in rules)
    return [cells.highs(weights), cells.floors(weights), *margins]


class Ceilings:
    """Whether scores are below `bar`, of which `target` is the height.

    A height is the logarithm of a score that is never negative, and any other score less `offset`.
    """

    def __init__(self, score: Constrained, model: Model, bar: Interval) -> None:
        self.score, self.model, inner, self.accuracy = score, model, score.inner, 0.0
        self._doubles = cache(Doubles)
        self.sampled = SampledCeiling(inner, model) if isinstance(inner, Sampled) else None
        self.offset = ZERO
        if isinstance(inner, Sampled) and not inner.never_negative:
            self.offset = inner.levels[0]
        elif isinstance(inner, Analytic) and not inner.never_negative:
            means = (a * model.outputs[j].means[0] for j, a in inner.weights.items())
            self.offset = inner.acquisition.direction * sum(means, inner.shift)
        self.target = -inf
        if not (score.never_negative and bar.zero):
            offset = Interval.of(self.offset, bar.bits)
            self.target = down(below(logarithm(bar.lower()) if score.never_negative else bar - offset))
        is_convex = self.sampled.is_convex if self.sampled else isinstance(inner, Analytic)
        # If so, each vertex of a cell with the mark v may be taken as a cell of its own.
        self.is_convex = is_convex and not (score.limits or score.is_probability)
        self._log, self._log_cdf = Table(logarithm), Rising(lambda u: logarithm(cdf(u)))
        self._log_gain, self._gain = Table(lambda u: logarithm(_improvement(u))), Rising(_improvement, 1)
        self._log_rest = Rising(lambda d: logarithm(one_like(d) - exponential(-d)))
        self._exp = Rising(lambda z: one_like(z) / exponential(-z) if z.low > 0 else exponential(z), 1)

    def cost(self, vertices: int, cells: int, corners: int) -> int:
        """Roughly the work for some vertices, and for some cells that are bounded as a whole."""
        inner, outputs = self.score.inner, len(self.score.outputs)
        vertex, cell = 5000 * outputs, (1000 * corners + 10_000) * outputs
        if isinstance(inner, Sampled):
            vertex += inner.count * (50 + 8 * len(inner.anchors))
            cell += inner.count * (1000 * (2 + len(inner.limits)) + 200 * sum(map(len, inner.lower[:1])))
        return vertices * vertex + cells * cell

    def channel_of(self, output: int) -> Channel | None:
        """The channel that samples it together with anchors."""
        inner = self.score.inner
        channels = inner.channels(self.model) if isinstance(inner, Sampled) and inner.anchors else ()
        return next((channel for channel in channels if output in channel.weights), None)

    def left_open(self, cells: Cells, mark: str, accuracy: float) -> list[int]:
        """The cells in which the score is not shown to be strictly below the bar, the highest first."""
        heights = self._heights(cells, mark, self._doubles(accuracy), self.target)
        left = [n for n, height in enumerate(heights) if not height <= self.target]
        return sorted(left, key=heights.__getitem__, reverse=True)

    def require_below(self, cells: Cells, mark: str, fault: str) -> None:
        """The last word on some cells. Where rounding may be to blame, nothing is refuted."""
        if not self.left_open(cells, mark, 0):
            return
        is_summed = self.sampled or isinstance(self.score.inner, Hypervolume)  # and not as logarithms
        if is_summed and self.score.never_negative and self.target < LEAST_SAMPLED:
            raise Beyond("the pick's score is past the range of doubles")
        excess = max(self._heights(cells, mark, Doubles(0, -(2**10)), self.target)) - self.target
        if excess < 2.0**-20 * (abs(self.target) + self.score.never_negative) + 2.0**-300:
            raise Beyond(f"{fault}, if only by a rounding error")
        raise Rejected("R5", fault)

    def is_below(self, score: Sampled, spot: Spot) -> bool:
        """The same for one point of a score with pending points, without its constraints."""
        loadings = score.loadings(self.model, [spot])
        points = [[[(below(x), above(x)) for x in row] for row in own] for own in loadings]
        bounds = (score.above(self._doubles(accuracy), self.model, points) for accuracy in ACCURACIES[:3])
        return any((self._log(up(x), 0) if score.never_negative else x) <= self.target for x in bounds)

    def _heights(self, cells: Cells, mark: str, ops: Doubles, target: float) -> list[float]:
        """A bound for each cell. One that is at most `target` need not be the lowest that could be shown."""
        self.accuracy, inner = ops.accuracy, self.score.inner
        spend(12 * len(cells.corners) * len(cells.corners[0]) * (1 + len(self.score.limits)))
        chances = [_chance(cells, {own.output: ONE}, ZERO, own.breaches, -1) for own in self.score.limits]
        logarithms = None  # at each vertex, of an EI
        if isinstance(inner, Analytic) and inner.is_probability:
            chances.append(_chance(cells, inner.weights, inner.shift, [inner.acquisition], 1))
        elif isinstance(inner, Analytic):
            logarithms = self._at_vertices(inner, cells)
        if mark == "t":
            has_tangents = inner.is_probability or (logarithms and inner.never_negative)
            require(has_tangents, "R5", "this score has no tangents")
            options = [map(self._tangents, *map(cells.tables, own)) for own in chances]
            options += [map(self._of_logarithms, cells.tables(logarithms))] if logarithms else []
            return [_lowest(own, target) for own in zip(*options, strict=True)]
        terms: list[Iterable[float]] = [map(self._flat, *map(cells.tables, own)) for own in chances]
        if logarithms:
            terms.append(cells.largest(logarithms))
        elif isinstance(inner, Hypervolume):
            terms.append(self.logarithms(self._volumes(inner, cells)))
        elif self.sampled and inner.never_negative:
            bar = 0 if terms or abs(target) > 100 else self._exp(target, -1, 0)
            terms.append(self.logarithms(self.sampled.scores(cells, mark, ops, bar), bar, target))
        elif self.sampled:
            terms.append(self.sampled.scores(cells, mark, ops, target))
        return sums_up(*terms)

    def logarithms(self, values: Iterable[float], bar: float = 0, target: float = -inf) -> list[float]:
        """A value of at most `bar` is known to have a logarithm of at most `target`."""
        return [target if value <= bar else self._log(value, self.accuracy) for value in values]

    def _at_vertices(self, score: Analytic, cells: Cells) -> list[float]:
        rule, highs, accuracy = score.acquisition, cells.highs(score.weights), repeat(self.accuracy)
        origin = rule.origin if isinstance(rule, EI) else rule.direction * self.offset
        gains = _gains(cells, score.weights, score.shift - origin, rule.direction)
        if isinstance(rule, UCB):
            return sums_up(gains, grown(scaled_by(above(rule.root_beta(80)), highs)))
        highs = [*map(max, highs, [abs(gain) / STEEPEST for gain in gains])]
        ratios = ups(map(truediv, gains, highs))
        return sums_up(map(self._log, highs, accuracy), map(self._log_gain, ratios, accuracy))

    def _log_chance(self, ratios: Floats, side: int) -> float:
        """A bound on the logarithm of Φ(t), or of Φ(t₁) + Φ(t₂) - 1. No ratio is past STEEPEST in size."""
        first = self._log_cdf(min(ratios), side, self.accuracy)
        if len(ratios) == 1:
            return first
        gap = min(nextafter(first - self._log_cdf(-max(ratios), -side, self.accuracy), side * inf), 64)
        rest = self._log_rest(max(gap, 2.0**-60), side, self.accuracy) if gap < 64 or side < 0 else 0
        return -inf if side < 0 and gap < 2.0**-60 else nextafter(first + rest, side * inf)

    def _flat(self, highs: Floats, floors: Floats, *margins: Floats) -> float:
        """Lemma X15, in one cell."""
        ratios = []
        for margin in margins:
            if max(margin) < 0:
                ratios.append(max(up(max(map(truediv, margin, highs))), -STEEPEST))
            else:
                ratios.append(up(max(map(truediv, margin, floors))) if all(floors) else inf)
        ratios = [t for t in ratios if t <= STEEPEST]  # to leave a margin out only raises the chance
        return min(self._log_chance(ratios, 1), 0) if ratios else 0

    def _tangents(self, highs: Floats, floors: Floats, *margins: Floats) -> list[Tangent]:
        """Lemma X16, for a probability in one cell: the flat form, and the tangent if it applies."""
        found: list[Tangent] = [(self._flat(highs, floors, *margins), [0.0] * len(highs))]
        ratios = ([*map(truediv, margin, highs)] for margin in margins)
        points = [min(max((min(own) + max(own)) / 2, -1000), 1000) for own in ratios]
        lowest = self._log_chance(points, -1)
        if not all(floors) or lowest + min(t * t for t in points) / 2 < -64:  # the slope would be of no use
            return found
        level, rise = self._log_chance(points, 1), found[0][1]
        for margin, t in zip(margins, points, strict=True):
            most = up(-down(down(t * t / 2) + LOG_ROOT_OF_TWO_PI[0]) - lowest)
            least = down(-up(up(t * t / 2) + LOG_ROOT_OF_TWO_PI[1]) - level)
            steep = up(self._exp(most, 1, self.accuracy) / min(floors))
            gentle = down(self._exp(least, -1, self.accuracy) / max(highs))
            leads = sums_up(margin, products_up(floors if t > 0 else highs, repeat(-t)))
            rise = sums_up(rise, ups([lead * (steep if lead > 0 else gentle) for lead in leads]))
        return [*found, (level, rise)]

    def _of_logarithms(self, heights: Floats) -> list[Tangent]:
        """Lemma X16, for EI in one cell."""
        top = max(heights)
        level = (top + max(min(heights), top - 4 / 3)) / 2
        rises = ups([max(height - level, -64) for height in heights])
        return [(up(level - 1), [self._exp.above(rise, self.accuracy) for rise in rises])]

    def _volumes(self, score: Hypervolume, cells: Cells) -> Floats:
        """A side is at most EI(μ - lower, s) - EI(μ - upper, s'), for a high μ and s and a low s'."""
        ends, sides = {end for box in score.boxes for end in box}, {}
        spend(40 * len(cells.corners[0]) * len(score.boxes) * len(score.objectives))
        for j in score.objectives:
            spread, origin = Spread({j: ONE}, cells), cells.outputs[j].origin
            means, (lows, highs) = cells.largest(cells.lift({j: ONE})), spread.deviations()
            for _, lower, upper in (end for end in ends if end[0] == j):
                side = [*map(partial(self._expected, 1, rounded(origin - lower, 1)), means, highs)]
                if upper is not None:
                    less = map(partial(self._expected, -1, rounded(origin - upper, -1)), means, lows)
                    length = rounded(upper - lower, 1)  # a side is the mean of a value that is cut off here
                    side = [max(min(up(a - b), length), 0) for a, b in zip(side, less, strict=True)]
                sides[j, lower, upper] = side
        return reduce(sums_up, (products_up(*map(sides.__getitem__, box)) for box in score.boxes))

    def _expected(self, side: int, start: float, mean: float, deviation: float) -> float:
        """A bound on EI(start + mean, deviation), from above for side 1 and from below for side -1."""
        gain = nextafter(mean + start, side * inf)
        if side < 0 and deviation * STEEPEST <= abs(gain):
            return max(gain, 0)
        deviation = max(deviation, abs(gain) / STEEPEST)
        ratio = nextafter(gain / deviation, side * inf)
        return nextafter(deviation * self._gain(ratio, side, self.accuracy), side * inf)


def _lowest(factors: tuple[list[Tangent], ...], target: float) -> float:
    """Each factor takes the form that is lower on average. If that fails, each in turn takes its other."""
    forms = [sorted(own, key=lambda form: form[0] + sum(form[1]) / len(form[1])) for own in factors]
    found = inf
    for other in range(-1, len(forms)):
        levels, rises = zip(*(own[-(n == other)] for n, own in enumerate(forms)), strict=True)
        rise = max(sums_up(*rises))
        found = min(found, reduce(lambda a, b: up(a + b), levels, rise))
        if found <= target:
            break
    return found
