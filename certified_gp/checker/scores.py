"""Comparing scores: a quick screen for clear losers, then the finer tools for the rivals left open."""

from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from operator import mul

from .certificate import Pick
from .formal import refined_sign
from .intervals import Interval, floor_scaled, sign
from .limits import size, spend, spend_dividing
from .posterior import Estimate, Posterior, RoundedView, View

Signs = tuple[int, int]  # the least and the greatest sign that a quantity may have


def surd_sign(d: Fraction, p: Fraction, q: Fraction, beta: Fraction | None) -> int | None:
    """Lemma C1: the sign of d + √(βp) - √(βq). A β of None is positive but not known exactly."""
    e = 0 if beta == 0 else sign(p - q)
    if d == 0 or e in (0, sign(d)):
        return e or sign(d)
    if beta is None:
        return None
    w = beta * (p + q) - d * d
    return -e if w < 0 else e * sign(w * w - 4 * beta * beta * p * q)


class Scores:
    """The scores at one step."""

    def __init__(self, posterior: Posterior, pick: Pick, step: int) -> None:
        self.posterior, self.pick, self.step, self.t = posterior, pick, step, posterior.t
        self.problem = problem = posterior.history.problem
        self.direction = -1 if "minimize" in problem.flags else 1
        self.beta: Fraction | None = problem.beta(self.t)
        self.tied = {pick.candidate}  # rule A1 adds those that lemma C2 proves to tie with the pick
        self.root_beta = lru_cache(maxsize=None)(lambda bits: problem.enclose_beta(self.t, bits).sqrt())
        self._of_pick = lru_cache(maxsize=None)(lambda view, n: posterior.estimate(view, n, pick.candidate))

    def estimate(self, view: View, n: int, j: int) -> Estimate | None:
        return self._of_pick(view, n) if j == self.pick.candidate else self.posterior.estimate(view, n, j)

    def lead(self, i: int, j: int, offset: Fraction) -> Iterator[Signs]:
        """What each tool in turn knows of the sign of a_i - a_j + offset."""
        if i in self.tied and j in self.tied:
            yield sign(offset), sign(offset)
        for view, n in self.posterior.views():
            a, b = self.estimate(view, n, i), self.estimate(view, n, j)
            if a and b:
                yield from self._lead(a, b, offset, a.shift - b.shift, a.drop - b.drop)
            if isinstance(view, RoundedView):
                a, b = view.estimate(i, n), view.estimate(j, n)
                yield from self._lead(a, b, offset, *view.differences(i, j, n))

    def _lead(
        self, a: Estimate, b: Estimate, offset: Fraction, shift: Interval, drop: Interval
    ) -> Iterator[Signs]:
        """The forms of proofs/checker.md, L1. `shift` and `drop` are those of a less those of b."""
        bits = shift.bits
        spend_dividing(20, bits + size(a.mean, b.mean, a.variance, b.variance, offset, self.beta or offset))
        d = self.direction * (a.mean - b.mean) + offset
        base = surd_sign(d, a.variance, b.variance, self.beta)
        same_drop = drop.zero and (a.drop.zero or a.variance == b.variance)
        if shift.zero and (same_drop or self.beta == 0):
            base = self._scheduled_sign(d, a.variance, b.variance) if base is None else base
            yield base, base
        shift, root_beta = shift if self.direction > 0 else -shift, self.root_beta(bits)
        if base == 0:
            yield (shift + root_beta * (b.fall - a.fall)).signs()
        means = Interval.of(d, bits) + shift
        yield (means + root_beta * (a.deviation - b.deviation)).signs()
        variances, both = Interval.of(a.variance - b.variance, bits) - drop, a.deviation + b.deviation
        if variances.zero or both.low > 0:
            yield (means if variances.zero else means + root_beta * variances / both).signs()

    def _scheduled_sign(self, d: Fraction, p: Fraction, q: Fraction) -> int:
        def value(bits: int) -> Interval:
            roots = Interval.of(p, bits).sqrt() + Interval.of(q, bits).sqrt()
            return Interval.of(d, bits) + self.root_beta(bits).times(p - q) / roots

        return refined_sign(value)


class Screen:
    """Rules out, for all the steps that share a view, a candidate that is strictly below pick + δ (L2).

    One product W k serves every step: the shift and the drop at each are sums over a prefix of it.
    """

    def __init__(self, view: RoundedView, steps: list[tuple[Scores, int]]) -> None:
        self.view, self.n = view, max(n for _, n in steps)
        self.direction = steps[0][0].direction
        variance = view.history.prior_variance(steps[0][0].pick.candidate)
        self.unit = Interval.of(variance, view.bits).top // 2 - view.bits
        self.bars = [(scores, n, *self._bar(scores, n)) for scores, n in steps]
        self.bits = max(view.bits, *(value.bit_length() for bar in self.bars for value in bar[2:]))

    def _bar(self, scores: Scores, n: int) -> tuple[int, int]:
        """A lower bound on the pick's score plus δ in the screen's units, and an upper bound on β."""
        bits, j = self.view.bits, scores.pick.candidate
        pick = self.view.history.known(j, scores.t, bits) or self.view.estimate(j, n)
        base = Interval.of(self.direction * pick.mean + scores.pick.delta, bits)
        bar = base + pick.shift.times(self.direction)
        root_beta = scores.root_beta(bits)
        return (bar + root_beta * pick.deviation).at(self.unit)[0], (root_beta * root_beta).at(-bits)[1]

    def survivors(self, j: int) -> list[Scores]:
        view, n, unit, bits = self.view, self.n, self.unit, self.view.bits
        mean = Interval.of(self.direction * view.history.problem.mean[j], bits).at(unit)[1]
        variance = Interval.of(view.history.prior_variance(j), bits).at(2 * unit)[1]
        spend(20 * n + 12 * len(self.bars), max(self.bits, mean.bit_length(), variance.bit_length() // 2))
        k, g = view.column(j, n).image(n), view.residuals(n).image(n)
        shifts = drops = [0] * (n + 1)
        if k:
            power = 2 * (k.exponent - unit)
            variance += floor_scaled(view.factor.error(k, k, n), power) + 1
            drops = _floors(k.squares, power)
        if k and g:
            power = k.exponent + g.exponent - unit
            mean += floor_scaled(view.factor.error(k, g, n), power) + 2
            terms = map(mul, k.z, g.z if self.direction > 0 else [-value for value in g.z])
            shifts = _floors([0, *accumulate(terms)], power)
        return [
            scores
            for scores, rows, bar, beta in self.bars
            if (room := bar - mean - shifts[rows]) <= 0
            or room * room << bits <= beta * (variance - drops[rows])
        ]


def _floors(values: list[int], power: int) -> list[int]:
    left, right = max(power, 0), max(-power, 0)
    return [value << left >> right for value in values]


def screens(steps: list[Scores]) -> tuple[list[Screen], list[Scores]]:
    """Group the steps by their cheapest view with ε < 2^-40. Those with none are returned unscreened."""
    groups: dict[RoundedView, list[tuple[Scores, int]]] = {}
    unscreened = []
    for scores in reversed(steps):  # the longest history first, so that shorter ones reuse its columns
        for view, n in scores.posterior.views():
            if isinstance(view, RoundedView) and view.factor.slack[n] < 1 << view.bits - 40:
                groups.setdefault(view, []).append((scores, n))
                break
        else:
            unscreened.append(scores)
    return [Screen(view, members) for view, members in groups.items()], unscreened
