"""The Monte Carlo scores, written a second time (proofs/judgements.md, G13)."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, cached_property, partial, reduce
from itertools import chain, repeat
from operator import mul, neg
from typing import Any, NamedTuple

from ..arithmetic.doubles import above, rounded, up
from ..arithmetic.formal import ONE, ZERO, exact_sum
from ..arithmetic.functions import exponential, log_one_plus, logarithm
from ..arithmetic.intervals import Interval, larger, one_like, smaller
from ..limits import Beyond, Malformed, spend
from ..model.acquisitions import read_direction
from ..model.kernels import Points
from ..model.outputs import Output
from ..reading import choice, each, fields, index, items, nullable, rational, read_points, table, typed
from .channels import Channel
from .formulas import ACCURACIES, Columns, Doubles, Intervals, Table
from .model import Model, Spot
from .scores import AROUND, Score, read_length

SMOOTHED = "tau fat tau_max limits eta fat_limits anchors jitter"
UTILITIES = {
    "improvement": f"{SMOOTHED} objectives floor best xi fallback anchors_compete pending",
    "hypervolume": f"{SMOOTHED} objectives floor lower lengths",
    "feasibility": f"{SMOOTHED} objectives anchors_compete pending",
    "ucb": "objectives spread pending",
    "value": "objectives pending",
}
Spans = Sequence[tuple[float, float]]  # the ends of a channel's mean less its origin, and of each loading


class Form(NamedTuple):
    """constant + Σ weight · (channel less its origin)."""

    weights: tuple[Fraction, ...]
    constant: Fraction

    def __neg__(self) -> "Form":
        return Form(tuple(-weight for weight in self.weights), -self.constant)


Samples = Callable[[Form], list[Any]]  # at one point, a form's value in each draw


def _numbers(value: dict[str, Any], key: str, rows: Sequence[Any]) -> list[Fraction]:
    found = items(value.get(key, ["0"] * len(rows)), key, rational)
    if len(found) != len(rows) or any(number < 0 for number in found):
        raise Malformed(f"{key} needs {len(rows)} numbers, none of them negative")
    return found


def _placed(outputs: list[Output], tables: Sequence[Points]) -> list[Spot]:
    """Each table has the points as one output reads them."""
    return [[*map(Output.place, outputs, rows)] for rows in zip(*tables, strict=True)]


class Sampled(Score):
    def __init__(self, value: Any, outputs: list[Output]) -> None:
        self.utility = choice(value.get("utility"), "utility", UTILITIES)
        optional = f"batch {AROUND} {UTILITIES[self.utility]}"
        fields(value, "score", "type minimize utility sums draws", optional)

        rows, flag = partial(table, read=rational), lambda given, where: typed(given, bool, where)
        self.never_negative, self.direction = self.utility not in ("ucb", "value"), read_direction(value)
        self.sums = [{j: a for j, a in enumerate(row) if a} for row in table(value["sums"], "sums", rational)]
        self.draws = items(value["draws"], "draws", rows)
        self.objectives, self.limits, self.lower = each(value, "objectives limits lower", rows, [])
        self.fat, self.compete = each(value, "fat anchors_compete", flag, False)
        self.fat_limits = items(value.get("fat_limits", []), "fat_limits", flag)
        self.tau, self.tau_max, self.spread, self.xi = each(value, "tau tau_max spread xi", rational, "0")
        self.best, self.fallback = each(value, "best fallback", nullable(rational))
        self.eta, self.jitter = _numbers(value, "eta", self.limits), _numbers(value, "jitter", self.sums)
        self.floors = _numbers(value, "floor", self.objectives)
        self.batch = index(value.get("batch", 1), "batch")
        self.lengths = table(value.get("lengths", []), "lengths", read_length)
        self.is_noisy = self.utility == "improvement" and self.best is None
        anchors, pending = (items(value.get(key, []), key, read_points) for key in ("anchors", "pending"))
        self._require_consistent(outputs, anchors, pending)
        self.anchors, self.pending = _placed(outputs, anchors), _placed(outputs, pending)
        self._centre(outputs)
        self.most_excess = self.tau * 4 / 5 or max(self.floors, default=ZERO)  # of P(g) over max(g, 0)
        leading = sorted(range(len(self.sums)), key=lambda c: not any(row[c] for row in self.objectives))
        self.outputs = [j for c in leading for j in self.sums[c]]
        self._excess_table, self._ratio_table = Table(self._excess, 1), Table(self._closeness, 1)
        self._power_table, self._shrink_table = Table(self._power, 1), Table(self._shrink, 1)
        self._gates = [Table(partial(_gate, *own), 1) for own in zip(self.eta, self.fat_limits, strict=True)]
        self.channels, self.of_anchors = cache(self._channels), cache(self._of_anchors)
        self._whole_draws, self._boxes = cache(self._fixed_draws), cache(self._converted_boxes)

    def _require_consistent(self, outputs: list[Output], anchors: list[Any], pending: list[Any]) -> None:
        used, count, sides = [*chain(*self.sums)], len(self.objectives), [*map(len, self.lower)]
        fixed = [tables for tables in (anchors, pending) if tables]
        shapes = {(len(rows), len(row)) for rows in self.draws for row in rows or [[]]}
        self.count = len(self.draws[0]) if self.draws else 0
        if not (
            len(self.sums) == len(self.draws)
            and shapes == {(self.count, 1 + sum(len(tables[0]) for tables in fixed))}
            and all(self.sums)
            and len(set(used) & set(range(len(outputs)))) == len(used)
            and all(max(used) < len(own) <= len(outputs) and len({*map(len, own)}) == 1 for own in fixed)
            and not (pending and any(outputs[j].varying for j in used))
            and not (anchors and any("mean" in outputs[j].varying for j in used))
            and all(len(row) == len(self.sums) + 1 for row in self.objectives + self.limits)
            and (count > 0 if self.utility == "hypervolume" else count == (self.utility != "feasibility"))
            and all(self.eta)
            and len(self.fat_limits) == len(self.limits)
            and min(self.tau, self.spread) >= 0 <= self.tau_max <= 1
            and 1 <= self.batch <= 1 + sum(map(len, pending[:1]))
            and (anchors and anchors[0] if self.is_noisy else self.fallback is None)
            and not (self.compete and (self.is_noisy or self.tau_max))
            and (self.utility != "hypervolume" or len(sides) in (1, self.count))
            and sides == [*map(len, self.lengths)]
            and not any(side % count or not side for side in sides)
            and all(length is None or length >= 0 for length in chain(*self.lengths))
        ):
            raise Malformed("the parts of the sampled score do not fit together")

    def _centre(self, outputs: list[Output]) -> None:
        """Every form is measured from a value near its own, so that doubles keep their digits."""
        self.origins = [exact_sum(a * outputs[j].means[0] for j, a in own.items()) for own in self.sums]

        def form(row: list[Fraction], sign: int) -> Form:
            constant = exact_sum([row[-1], *map(mul, row, self.origins)])
            return Form(tuple(sign * weight for weight in row[:-1]), sign * constant)

        self.margins = [form(row, -1) for row in self.limits]
        forms = [form(row, self.direction) for row in self.objectives]
        self.levels = [own.constant for own in forms]
        if self.best is not None:
            self.levels = [self.direction * self.best + self.xi]
        self.gains = [Form(a, b - level) for (a, b), level in zip(forms, self.levels, strict=True)]
        rows = zip(forms[0].weights, self.sums, strict=True) if forms else ()
        self.weights = {j: c * a for c, own in rows for j, a in own.items()}

    # Each of the next four never falls as its argument grows.

    def _excess(self, gain: Interval) -> Interval:
        """P(gain) for a gain of at most 0, which is also P(g) - g at g = -gain."""
        t, one = gain.times(1 / self.tau), one_like(gain)
        tail = one / (one + abs(t) * abs(t)).times(10) if self.fat else Interval(0, 0, 0, t.bits)
        return (log_one_plus(exponential(t)) + tail).times(self.tau)

    def _closeness(self, ratio: Interval) -> Interval:
        """K(log(1 / ratio) / tau_max), where a ratio above 1 counts as 1."""
        if ratio.zero:
            return ratio
        d, one = (-logarithm(ratio)).nonnegative().times(1 / self.tau_max), one_like(ratio)
        return one / (one + d + (d * d).times(Fraction(1, 2))) if self.fat else exponential(-d)

    def _power(self, total: Interval) -> Interval:
        return one_like(total) / exponential(-logarithm(total).times(self.tau_max))

    def _shrink(self, ratio: Interval) -> Interval:
        return one_like(ratio) / self._power(one_like(ratio) + self._closeness(one_like(ratio) / ratio))

    def _hinge(self, ops: Intervals, objective: int) -> Callable[[Any], Any]:
        floor, plus, most = ops.number(ZERO if self.tau else self.floors[objective]), ops.plus, ops.most
        excess = ops.rising(self._excess_table)
        return (lambda g: plus(most(g, floor), excess(-abs(g)))) if self.tau else (lambda g: most(g, floor))

    def _converted_boxes(self, ops: Intervals) -> list[list[list[tuple[Any, Any]]]]:
        """For each draw, box and objective: its level less the lower corner, and the length."""

        def box(lower: list[Fraction], lengths: list[Any]) -> list[tuple[Any, Any]]:
            sides = zip(self.levels, lower, lengths, strict=True)
            return [(ops.number(level - low), length and ops.number(length)) for level, low, length in sides]

        count, found = len(self.levels), []
        for lower, lengths in zip(self.lower, self.lengths, strict=True):
            spend(100 * len(lower), ops.bits)
            parts = (slice(start, start + count) for start in range(0, len(lower), count))
            found.append([box(lower[part], lengths[part]) for part in parts if 0 not in lengths[part]])
        return found * (self.count // len(found))

    def _rough_volumes(self, ops: Doubles, gains: list[list[float]]) -> list[float]:
        """G14: without the smoothing, which only lowers a side. It is many times quicker."""
        excess, volumes = max(ops.number(self.most_excess), 2.0**-100), []
        spend(len(self.lower[0]) * self.count * 3)
        for boxes, *own in zip(self._boxes(ops), *gains, strict=True):
            sides = [1.0] * len(boxes)
            for gain, ends in zip(own, zip(*boxes, strict=True), strict=False):
                gain = up(gain + excess)
                sides = [
                    side * (excess if p < excess else p if length is None or p < length else length + excess)
                    for side, (corner, length) in zip(sides, ends, strict=True)
                    for p in [gain + corner]
                ]
            volumes.append(sum(sides) * (1 + 2.0**-28))
        return volumes

    def _volumes(self, ops: Intervals, gains: list[list[Any]]) -> list[Any]:
        if isinstance(ops, Doubles) and ops.accuracy >= ACCURACIES[0] and len(gains) <= 8:
            return self._rough_volumes(ops, gains)
        hinges, shrink = [self._hinge(ops, i) for i in range(len(gains))], ops.rising(self._shrink_table)
        plus, times, least, zero = ops.plus, ops.times, ops.least, ops.number(ZERO)

        def side(hinge: Callable[[Any], Any], gain: Any, box: tuple[Any, Any]) -> Any:
            p, length = hinge(plus(gain, box[0])), box[1]
            if length is None or ops.is_zero(p):
                return p
            less = least(p, length)
            return times(less, shrink(ops.over(ops.most(p, length), less))) if self.tau_max else less

        spend(10 * ops.cost * sum(map(len, self.lower)) * self.count // len(self.lower), ops.bits)
        return [
            reduce(plus, (reduce(times, map(side, hinges, own, box)) for box in boxes), zero)
            for boxes, *own in zip(self._boxes(ops), *gains, strict=True)
        ]

    def _terms(self, ops: Intervals, at: Samples, lowered: list[Any], gated: bool = True) -> list[Any]:
        """T in each draw at one point. `lowered` is what the best anchor of each draw takes off the gain."""
        gains, plus = [*map(at, self.gains)], ops.plus
        spend(5 * ops.cost * self.count * (1 + len(self.limits)), ops.bits)
        if self.utility == "value":
            return gains[0]
        if self.utility == "ucb":
            # Both signs of the samples are bounded from above, and so then is their distance from the mean.
            spread, falls = ops.number(self.spread), at(-self.gains[0])
            mean, fall = _mean(ops, gains[0]), _mean(ops, falls)
            distances = map(ops.most, map(plus, gains[0], repeat(fall)), map(plus, falls, repeat(mean)))
            return [plus(mean, ops.times(spread, distance)) for distance in distances]
        if self.utility == "improvement":
            terms = [*map(self._hinge(ops, 0), map(plus, gains[0], lowered) if lowered else gains[0])]
        else:
            terms = self._volumes(ops, gains) if gains else [ops.number(ONE)] * self.count
        for margin, gate in zip(self.margins, self._gates, strict=True) if gated else ():
            terms = [*map(ops.times, terms, map(ops.rising(gate), at(margin)))]
        return terms

    def _largest(self, ops: Intervals, terms: Sequence[Any]) -> Any:
        top = reduce(ops.most, terms)
        if not self.tau_max or len(terms) == 1 or ops.is_zero(top):
            return top
        closeness = ops.rising(self._ratio_table)
        total = reduce(ops.plus, (closeness(ops.over(term, top)) for term in terms))
        return ops.times(top, ops.rising(self._power_table)(total))

    def mean(self, ops: Intervals, model: Model, points: list[Samples], gated: bool = True) -> Any:
        """From the samples at the point and at each pending one. A score with a sign lacks its level."""
        lowered, rivals = self.of_anchors(model, ops)
        terms = zip(*(self._terms(ops, at, lowered, gated) for at in points), *rivals, strict=True)
        return _mean(ops, [self._largest(ops, own) for own in terms])

    def _of_anchors(self, model: Model, ops: Intervals) -> tuple[list[Any], list[list[Any]]]:
        """For each draw, -(b + xi) if the anchors give b, and their largest T if they compete."""
        if ops is not model.ops:
            lowered, rivals = self.of_anchors(model, model.ops)
            return [*map(above, lowered)], [[*map(above, own)] for own in rivals]
        anchors: list[Samples] = []
        for n, spot in enumerate(self.anchors if self.is_noisy or self.compete else ()):
            rows = [channel.anchor_loadings(n) for channel in self.channels(model)]
            anchors.append(partial(self._enclosed, self._with_means(model, spot, rows)))
        if self.is_noisy:
            samples = (zip(at(self.gains[0]), *map(at, self.margins), strict=True) for at in anchors)
            return [-(self._best(ops, draw) + ops.number(self.xi)) for draw in zip(*samples, strict=True)], []
        draws = zip(*(self._terms(ops, at, []) for at in anchors), strict=True)
        return [], [[reduce(larger, terms) for terms in draws]] if anchors else []

    def _best(self, ops: Intervals, anchors: Sequence[Sequence[Interval]]) -> Interval:
        """b in one draw, from the gain and the margins of each anchor."""
        given = self.fallback
        fallback = [] if given is None else [ops.number(self.direction * given - self.levels[0])]
        sure, possible = list[Interval](), list[Interval]()
        for gain, *margins in anchors:
            meets, breaks = all(m.low >= 0 for m in margins), any(m.high < 0 for m in margins)
            possible += [gain] * (not breaks) + fallback * (not meets)
            sure += [gain] if meets else fallback if breaks else [smaller(gain, low) for low in fallback]
        if not sure:
            raise Beyond("a draw has no anchor that is shown to be feasible, and there is no fallback")
        return reduce(larger, sure).hull(reduce(larger, possible), ops.bits)

    def _channels(self, model: Model) -> list[Channel]:
        pairs = zip(self.sums, self.jitter, strict=True)
        return [Channel(model, weights, self.anchors, jitter) for weights, jitter in pairs]

    def _with_means(self, model: Model, spot: Spot, rows: Sequence[list[Interval]]) -> list[list[Interval]]:
        """For each channel, its mean less the origin, and then its row of the factor."""
        moments = map(model.weighted, self.sums, repeat(spot), map(neg, self.origins))
        return [[a.full_mean, *row] for a, row in zip(moments, rows, strict=True)]

    def _fixed_draws(self, bits: int) -> list[list[tuple[list[int], int]]]:
        """Each draw rounded down at `bits` bits, with a bound on the sum of its sizes."""
        spend(10 * len(self.draws) * self.count * len(self.draws[0][0]), bits)
        whole = (([(x.numerator << bits) // x.denominator for x in row] for row in own) for own in self.draws)
        return [[(row, sum(map(abs, row)) + len(row)) for row in rows] for rows in whole]

    def _enclosed(self, loadings: list[list[Interval]], form: Form) -> list[Interval]:
        bits = loadings[0][0].bits
        found = [Interval.of(form.constant, bits)] * self.count
        for weight, row, draws in zip(form.weights, loadings, self._whole_draws(bits), strict=True):
            if weight:
                spend(self.count * (len(row) + 100), bits)
                mean, *rest = (entry.times(weight) for entry in row)
                exponent = max((entry.top for entry in rest if not entry.zero), default=0) - bits
                ends = [(0, 0) if entry.zero else entry.at(exponent) for entry in rest]
                lows, width = [low for low, _ in ends], max((high - low for low, high in ends), default=0)
                sizes, parts = sum(map(abs, lows)), []
                for draw, size in draws:
                    centre, error = sum(map(mul, lows, draw)), sizes + width * size
                    parts.append(mean + Interval(centre - error, centre + error, exponent - bits, bits))
                found = [*map(Interval.__add__, found, parts)]
        return found

    def loadings(self, model: Model, spots: list[Spot]) -> list[list[list[Interval]]]:
        """For each point of the batch, and then each other that is pending."""
        spots = [*spots, *self.pending[len(spots) - 1 :]]
        rows = zip(*(channel.loadings(spots) for channel in self.channels(model)), strict=True)
        return [self._with_means(model, spot, own) for spot, own in zip(spots, rows, strict=True)]

    def value(self, model: Model, spots: list[Spot]) -> Interval:
        points: list[Samples] = [partial(self._enclosed, own) for own in self.loadings(model, spots)]
        mean: Interval = self.mean(model.ops, model, points)
        return mean if self.never_negative else mean + Interval.of(self.levels[0], model.bits)

    @cached_property
    def _columns(self) -> Columns:
        """Ones; and for each channel's mean and each column of its draws, that column and its sizes."""
        ones = [1.0] * self.count
        columns = chain(*([ones, *zip(*rows, strict=True)] for rows in self.draws))
        return Columns([ones, *chain(*((own, [*map(abs, own)]) for own in columns))])

    def above(self, ops: Doubles, model: Model, points: Sequence[Sequence[Spans]]) -> float:
        """A bound on the score, where each point's loadings range independently within their ends."""

        def samples(loadings: Sequence[Spans], form: Form) -> list[float]:
            weights = [rounded(form.constant, 1)]
            for weight, spans in zip(form.weights, loadings, strict=True):
                half = rounded(weight / 2, 1)
                weights += chain(*((half * (low + high), abs(half) * (high - low)) for low, high in spans))
            return self._columns.above(weights, ops.lean)

        return self.mean(ops, model, [partial(samples, own) for own in points])  # type: ignore[no-any-return]


def _mean(ops: Intervals, values: list[Any]) -> Any:
    return ops.over(reduce(ops.plus, values), ops.number(Fraction(len(values))))


def _gate(eta: Fraction, fat: bool, margin: Interval) -> Interval:
    """The weight of a draw that meets a limit by this margin."""
    t, one = margin.times(1 / eta), one_like(margin)
    if fat:  # two thirds of a Cauchy density below 0, and its mirror image above
        moved = abs(t) + Interval.of(Fraction(1, 3), t.bits).sqrt()
        low = (one / (one + moved * moved)).times(Fraction(2, 3))
    else:
        low = exponential(-abs(t))
        low = low / (one + low)
    return low if t.high <= 0 else one - low if t.low >= 0 else low.hull(one - low, t.bits)
