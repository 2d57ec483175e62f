"""Dismissing the candidates that are clearly below a step's best, so that few need the exact rules."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache, partial, reduce
from math import frexp, sqrt
from operator import add
from typing import NamedTuple

from ..arithmetic.doubles import down
from ..arithmetic.formal import ZERO, enclose
from ..arithmetic.gaussian import exp
from ..arithmetic.intervals import Interval, smaller
from ..limits import spend
from ..model.acquisitions import Pair
from ..model.comparisons import Scores
from ..model.kernels import KINDS, Kernel
from ..model.posterior import Estimate, History
from .frontier import Frontier
from .kernels import distances, radial
from .lanes import SQUARE_BITS
from .moments import ROUNDING, Moments, blocks, screening_view

CROWD = 32  # with more candidates left open than this, it pays to look at their distances from the data


class Open(NamedTuple):
    """A candidate with upper bounds on its deviation and on its signed mean."""

    deviation: float
    mean: float
    candidate: int


def power_above(x: float) -> float:
    """A power of 2 that exceeds x > 0. It lets blocks with similar bounds share one chord."""
    return 2.0 ** frexp(x)[1]


class Screen:
    """Lemma L2, for one step."""

    def __init__(self, scores: Scores, candidates: Sequence[int], shortest: float = 2.0**-20) -> None:
        self.scores, self.acquisition, self.candidates = scores, scores.acquisition, candidates
        self.shortest = shortest  # of a chord, relative to its deviations
        self.open: list[int] = []
        self.bounded: list[Open] = []  # instead, where the frontier is curved
        self.seen = 0  # the candidates from here on have not been screened
        self.chord = Frontier(self.acquisition, self._guess, self._is_knot).chord
        self._bar = cache(self._lowest_bar)

    def _lowest_bar(self) -> tuple[Interval | None, Estimate | None]:
        """A number, and the favourite's moments. Every claim holds for a score below either of them.

        For the favourite that rests on `survivors`, which always leaves it to the exact rules.
        """
        scores, pick = self.scores, self.scores.pick
        levels = [exp(x.value, 64) if x.logarithmic else Interval.of(x.value, 64) for x in scores.ceilings]
        # Only a step that has a view for every candidate is screened.
        favourite = None if scores.favourite is None else next(scores.estimates(scores.favourite))
        if pick:
            score = self.acquisition.score(next(scores.estimates(pick.candidate)))
            levels.append(score + Interval.of(pick.delta, 64))
        return reduce(smaller, levels) if levels else None, favourite

    def beaten(self, a: Estimate) -> bool:
        """Whether these moments score strictly less than the bar, or than the favourite."""
        bar, favourite = self._bar()
        if bar and (bar - self.acquisition.score(a)).low > 0:
            return True
        signs = self.acquisition.lead(Pair.of(favourite, a), ZERO) if favourite else ()
        return next((low > 0 for low, high in signs if low == high), False)

    def _guess(self, deviation: float) -> float:
        return self.acquisition.approx_frontier(*self._bar(), deviation)

    def _is_knot(self, signed_mean: Fraction, deviation: float) -> bool:
        mean = self.acquisition.direction * signed_mean
        return self.beaten(Estimate.exactly(mean, Fraction(deviation) ** 2, 64))

    def take(self, found: Moments) -> None:
        block, shifts, variances, errors = found
        spend(3 * len(shifts))
        sign, reach = self.acquisition.direction, block.largest_mean + errors.largest_shift
        error = 1.01 * errors.shift + 4 * ROUNDING * reach
        end = 1.125 * power_above(0.9 * sqrt(block.largest_variance + errors.variance))  # at least every s
        slope, level = self.chord(0.0, end, power_above(reach + error))
        if slope < 0 and not self.acquisition.rises_with_deviation:  # then the least possible s counts
            variances = [max(v - errors.variance, 0.0) for v in variances]
        common = block.means[0] if block.one_mean else 0.0
        own = shifts if block.one_mean else [*map(add, block.means, shifts)]
        level, factor = down(down(level - error) - sign * common), float(sign)
        triples = zip(range(len(own)), own, variances, strict=True)
        left = [n for n, x, v in triples if factor * x + slope * sqrt(v) >= level]
        if self.acquisition.curved:
            self.bounded += [
                Open(sqrt(variances[n]), sign * (common + own[n]) + error, block.indices[n]) for n in left
            ]
        else:
            self.open += [block.indices[n] for n in left]
        self.seen += len(shifts)

    def refined(self, ordered: list[Open]) -> Iterator[Open]:
        """Where the frontier is curved, shorter chords dismiss more."""
        if ordered:
            start, end = ordered[0].deviation, ordered[-1].deviation
            slope, level = self.chord(start, end, max(abs(item.mean) for item in ordered))
            left = [item for item in ordered if item.mean + slope * item.deviation >= level]
            if len(left) == len(ordered) and (end - start) <= self.shortest * end:
                yield from left
            else:
                middle = bisect_left(left, (start + end) / 2, key=lambda item: item.deviation)
                yield from self.refined(left[:middle])
                yield from self.refined(left[middle:])

    def survivors(self) -> list[int]:
        """Every eligible candidate that is not dismissed, other than the favourite, and perhaps some more."""
        eligible, favourite = self.scores.eligible, self.scores.favourite
        ordered = sorted(
            item for item in self.bounded if item.candidate != favourite and eligible(item.candidate)
        )
        refined = [item.candidate for item in self.refined(ordered)]
        return [*refined, *self.open, *self.candidates[self.seen :]]


def survivors(screens: list[Screen]) -> dict[int, list[Scores]]:
    """For each candidate, the steps that leave it open. The longest history is first, as others reuse it."""
    left = {screen: screen.survivors() for screen in screens}
    crowded = {s: js for s, js in left.items() if len(js) > CROWD and s.seen and s.scores.posterior.t}
    if crowded:
        dismiss_by_distance(crowded)
    found = defaultdict(list)
    for screen, candidates in reversed((left | crowded).items()):
        scores = screen.scores
        eligible = [*filter(scores.eligible, candidates)]
        favourite = [] if scores.favourite is None else [scores.favourite]
        for j in {*favourite, *(eligible if scores.posterior.t else without_equals(scores, eligible))}:
            found[j].append(scores)
    return found


def _kinds(history: History, candidates: list[int]) -> list[tuple[int, int]]:
    """Two candidates get the same key only if they have the same prior mean and variance."""
    means, variances = [history.pool.mean[j] for j in candidates], history.prior_variances(candidates)
    return list(zip(map(id, means), map(id, variances), strict=True))


def without_equals(scores: Scores, candidates: list[int]) -> list[int]:
    """Before any observation, the first candidate with some prior moments stands for all the later ones."""
    picks = [scores.pick.candidate] if scores.pick else []
    others = sorted(set(candidates) - {*picks}, reverse=True)
    return picks + list(dict(zip(_kinds(scores.posterior.history, others), others, strict=True)).values())


def dismiss_by_distance(crowded: dict[Screen, list[int]]) -> None:
    """N18: far from the data, doubles tell no scores apart, but the distance to the nearest site does."""
    history = next(iter(crowded)).scores.posterior.history
    steps = {screen.scores.posterior.t: screen for screen in crowded}
    last = {j: t for t in sorted(steps) for j in crowded[steps[t]]}  # the last step that leaves each open
    kernel, everyone = radial(history.pool.kernel), sorted(last, key=last.__getitem__)
    if not kernel or len(set(_kinds(history, everyone))) > 1:
        return
    nearest: dict[int, dict[int, float]] = {t: {} for t in steps}
    slack = 0.0
    for block in blocks(history, everyone):
        sites = [row.site for row in history.rows[: last[block[-1]]]]
        squares, least = distances(kernel, history.pool.points, block, sites), [2.0] * len(block)
        if squares.exponent > 600:
            return
        unit = 2.0 ** (squares.exponent + SQUARE_BITS)
        slack = max(slack, unit * 2.0**-50)
        for t in range(1, len(sites) + 1):
            latest = next(squares.doubles(len(block) + t - 1))
            least = [a if a < b else b for a, b in zip(least, latest, strict=True)]
            if t in steps:
                nearest[t].update(zip(block, [(a - 1.0) * unit for a in least], strict=True))
    for t, screen in steps.items():
        if weights := _weight(screen):
            squared, (weight, side) = nearest[t], weights
            ordered = sorted(crowded[screen], key=squared.__getitem__, reverse=side > 0)
            beaten = partial(_beaten_at, screen, kernel, weight, everyone[0])
            cut = bisect_left(ordered, True, key=lambda j: not beaten(squared[j] - side * slack))
            if cut and beaten(squared[ordered[cut - 1]] - side * slack):
                crowded[screen] = ordered[cut:]


def _weight(screen: Screen) -> tuple[Interval, int] | None:
    """(w, side): the signed shift is at most w times the largest kernel value, and side is the sign of w."""
    found = screening_view(screen.scores.posterior)
    if not found or not screen.acquisition.rises_with_deviation:
        return None
    view, n = found
    zero = Interval(0, 0, 0, view.bits)
    alphas = [screen.acquisition.signed(alpha).upper() for alpha in view.weights(n)]
    if any(alpha.high > 0 for alpha in alphas):
        return sum((alpha.nonnegative() for alpha in alphas), zero).upper(), 1
    weight = alphas[0]
    for alpha in alphas:
        weight = weight.hull(alpha, view.bits).upper()
    return weight, -1


def _beaten_at(screen: Screen, kernel: Kernel, weight: Interval, j: int, squared: float) -> bool:
    """Whether a candidate like j is beaten if its nearest site is at this squared distance."""
    history, bits = screen.scores.posterior.history, weight.bits
    rows = history.rows[: screen.scores.posterior.t]
    profile = KINDS[kernel.type].profile
    value = enclose(profile(kernel, *max(squared, 0.0).as_integer_ratio()), bits)  # type: ignore[misc]
    value, drop = value.times(kernel.numbers["variance"]), Interval(0, 0, 0, bits)
    if weight.high <= 0:
        drop = (value * value).times(1 / (kernel.numbers["variance"] + max(row.noise for row in rows)))
    shift = screen.acquisition.signed((weight * value).upper())
    return screen.beaten(Estimate(history.pool.mean[j], history.prior_variance(j), shift, drop.lower()))
