"""The Monte Carlo scores, written a second time (proofs/judgements.md, G13)."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, cached_property, partial, reduce
from itertools import chain, repeat
from operator import mul
from typing import Any, NamedTuple

from .box_cells import rounded
from .formal import ZERO, exact_sum
from .intervals import Interval
from .limits import Beyond, Malformed, spend
from .pick_arithmetic import (
    ACCURACIES,
    Columns,
    Doubles,
    Intervals,
    Table,
    above,
    exponential,
    larger,
    log_one_plus,
    logarithm,
    up,
)
from .pick_model import Channel, Model, Output, Spot, read_points
from .pick_scores import AROUND, Score, direction_of, read_length
from .reading import choice, fields, index, items, rational, table, typed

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


def _numbers(value: Any, where: str, count: int) -> list[Fraction]:
    found = items(value, where, rational)
    if len(found) != count or any(number < 0 for number in found):
        raise Malformed(f"{where} needs {count} numbers, none of them negative")
    return found


def _one(x: Interval) -> Interval:
    return Interval(1, 1, 0, x.bits)


class Sampled(Score):
    def __init__(self, value: Any, outputs: list[Output]) -> None:
        self.utility = choice(value.get("utility"), "utility", UTILITIES)
        fields(
            value, "score", "type minimize utility sums draws", f"batch {AROUND} {UTILITIES[self.utility]}"
        )
        self.never_negative, self.direction = self.utility not in ("ucb", "value"), direction_of(value)
        self.sums = [{j: a for j, a in enumerate(row) if a} for row in table(value["sums"], "sums", rational)]
        self.draws = items(value["draws"], "draws", partial(table, read=rational))
        self.objectives, self.limits = (
            table(value.get(key, []), key, rational) for key in ("objectives", "limits")
        )
        self.fat, self.compete = (
            typed(value.get(key, False), bool, key) for key in ("fat", "anchors_compete")
        )
        self.fat_limits = items(
            value.get("fat_limits", []), "fat_limits", lambda v, where: typed(v, bool, where)
        )
        self.tau, self.tau_max, self.spread, self.xi = (
            rational(value.get(key, "0"), key) for key in ("tau", "tau_max", "spread", "xi")
        )
        self.best, self.fallback = (
            rational(value[key], key) if key in value else None for key in ("best", "fallback")
        )
        self.eta, self.jitter, self.floors = (
            _numbers(value.get(key, ["0"] * len(rows)), key, len(rows))
            for key, rows in (("eta", self.limits), ("jitter", self.sums), ("floor", self.objectives))
        )
        self.batch = index(value.get("batch", 1), "batch")
        self.lower = table(value.get("lower", []), "lower", rational)
        self.lengths = table(value.get("lengths", []), "lengths", read_length)
        self.points = [items(value.get(key, []), key, read_points) for key in ("anchors", "pending")]
        self.is_noisy = self.utility == "improvement" and self.best is None
        self._require_consistent(outputs)
        self.anchors, self.pending = (
            [[*map(Output.place, outputs, rows)] for rows in zip(*tables, strict=True)]
            for tables in self.points
        )
        self._centre(outputs)
        self.most_excess = self.tau * 4 / 5 or max(self.floors, default=ZERO)  # of P(g) over max(g, 0)
        leading = sorted(range(len(self.sums)), key=lambda c: not any(row[c] for row in self.objectives))
        self.outputs = [j for c in leading for j in self.sums[c]]
        self._excess_table, self._ratio_table = Table(self._excess, 1), Table(self._closeness, 1)
        self._power_table, self._shrink_table = Table(self._power, 1), Table(self._shrink, 1)
        self._gates = [partial(_gate, eta, fat) for eta, fat in zip(self.eta, self.fat_limits, strict=True)]
        self._gate_tables = [Table(gate, 1) for gate in self._gates]
        self.channels, self.of_anchors = cache(self._channels), cache(self._of_anchors)
        self._whole_draws, self._constants = cache(self._fixed_draws), cache(self._converted)

    def _require_consistent(self, outputs: list[Output]) -> None:
        used, count, (anchors, pending) = [*chain(*self.sums)], len(self.objectives), self.points
        columns = sum(len(rows) for tables in self.points for rows in tables[:1]) + 1
        shapes = {(len(rows), len(row)) for rows in self.draws for row in rows or [[]]}
        self.count = len(self.draws[0]) if self.draws else 0
        sides = [*map(len, self.lower)]
        if not (
            len(self.sums) == len(self.draws)
            and shapes == {(self.count, columns)}
            and all(self.sums)
            and len(set(used) & set(range(len(outputs)))) == len(used)
            and all(
                max(used) < len(own) <= len(outputs) and len({*map(len, own)}) == 1
                for own in self.points
                if own
            )
            and not any(
                outputs[j].listed if pending else anchors and "mean" in outputs[j].listed for j in used
            )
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
        self.gains = [
            own._replace(constant=own.constant - level) for own, level in zip(forms, self.levels, strict=True)
        ]
        rows = zip(forms[0].weights, self.sums, strict=True) if forms else ()
        self.weights = {j: c * a for c, own in rows for j, a in own.items()}

    # Each of the next four never falls as its argument grows.

    def _excess(self, gain: Interval) -> Interval:
        """P(gain) for a gain of at most 0, which is also P(g) - g at g = -gain."""
        t = gain.times(1 / self.tau)
        tail = _one(t) / (_one(t) + abs(t) * abs(t)).times(10) if self.fat else Interval(0, 0, 0, t.bits)
        return (log_one_plus(exponential(t)) + tail).times(self.tau)

    def _closeness(self, ratio: Interval) -> Interval:
        """K(log(1 / ratio) / tau_max), where a ratio above 1 counts as 1."""
        if ratio.zero:
            return ratio
        d = (-logarithm(ratio)).nonnegative().times(1 / self.tau_max)
        return _one(d) / (_one(d) + d + (d * d).times(Fraction(1, 2))) if self.fat else exponential(-d)

    def _power(self, total: Interval) -> Interval:
        return _one(total) / exponential(-logarithm(total).times(self.tau_max))

    def _shrink(self, ratio: Interval) -> Interval:
        return _one(ratio) / self._power(_one(ratio) + self._closeness(_one(ratio) / ratio))

    def _hinge(self, ops: Intervals, objective: int) -> Callable[[Any], Any]:
        floor, plus, most = ops.number(ZERO if self.tau else self.floors[objective]), ops.plus, ops.most
        excess = ops.rising(self._excess_table, self._excess)
        return (lambda g: plus(most(g, floor), excess(-abs(g)))) if self.tau else (lambda g: most(g, floor))

    def _converted(self, ops: Intervals) -> list[list[list[tuple[Any, Any]]]]:
        """For each draw, box and objective: its level less the lower corner, and the length."""
        count, found = len(self.levels), []
        for lower, lengths in zip(self.lower, self.lengths, strict=True):
            spend(100 * len(lower), ops.bits)
            boxes = (
                range(n, n + count) for n in range(0, len(lower), count) if 0 not in lengths[n : n + count]
            )
            found.append(
                [
                    [
                        (
                            ops.number(self.levels[n % count] - lower[n]),
                            (end := lengths[n]) and ops.number(end),
                        )
                        for n in box
                    ]
                    for box in boxes
                ]
            )
        return found * (self.count // len(found))

    def _rough_volumes(self, ops: Doubles, gains: list[list[float]]) -> list[float]:
        """G14: without the smoothing, which only lowers a side. It is many times quicker."""
        excess, volumes = max(ops.number(self.most_excess), 2.0**-100), []
        spend(len(self.lower[0]) * self.count * 3)
        for boxes, *own in zip(self._constants(ops), *gains, strict=True):
            sides = [1.0] * len(boxes)
            for gain, ends in zip(own, zip(*boxes, strict=True), strict=False):
                gain = up(gain + excess)
                sides = [
                    side
                    * (
                        excess
                        if (p := gain + corner) < excess
                        else p
                        if length is None or p < length
                        else length + excess
                    )
                    for side, (corner, length) in zip(sides, ends, strict=True)
                ]
            volumes.append(sum(sides) * (1 + 2.0**-28))
        return volumes

    def _volumes(self, ops: Intervals, gains: list[list[Any]]) -> list[Any]:
        if isinstance(ops, Doubles) and ops.accuracy >= ACCURACIES[0] and len(gains) <= 8:
            return self._rough_volumes(ops, gains)
        hinges, shrink = (
            [self._hinge(ops, i) for i in range(len(gains))],
            ops.rising(self._shrink_table, self._shrink),
        )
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
            for boxes, *own in zip(self._constants(ops), *gains, strict=True)
        ]

    def _terms(self, ops: Intervals, at: Samples, lowered: list[Any], gated: bool = True) -> list[Any]:
        """T in each draw at one point. `lowered` is what the best anchor of each draw takes off the gain."""
        gains = [*map(at, self.gains)]
        spend(5 * ops.cost * self.count * (1 + len(self.limits)), ops.bits)
        if not self.never_negative:
            # Both signs of the samples are bounded from above, and so then is their distance from the mean.
            spread, falls = ops.number(self.spread), at(-self.gains[0])
            mean, fall = (_mean(ops, values, self.count) for values in (gains[0], falls))
            distances = map(
                ops.most, map(ops.plus, gains[0], repeat(fall)), map(ops.plus, falls, repeat(mean))
            )
            return (
                [ops.plus(mean, ops.times(spread, d)) for d in distances]
                if self.utility == "ucb"
                else gains[0]
            )
        if self.utility == "improvement":
            terms = [*map(self._hinge(ops, 0), map(ops.plus, gains[0], lowered) if lowered else gains[0])]
        else:
            terms = self._volumes(ops, gains) if gains else [ops.number(Fraction(1))] * self.count
        for margin, table_, gate in (
            zip(self.margins, self._gate_tables, self._gates, strict=True) if gated else ()
        ):
            terms = [*map(ops.times, terms, map(ops.rising(table_, gate), at(margin)))]
        return terms

    def _largest(self, ops: Intervals, terms: Sequence[Any]) -> Any:
        top = reduce(ops.most, terms)
        if not self.tau_max or len(terms) == 1 or ops.is_zero(top):
            return top
        closeness = ops.rising(self._ratio_table, self._closeness)
        total = reduce(ops.plus, (closeness(ops.over(term, top)) for term in terms))
        return ops.times(top, ops.rising(self._power_table, self._power)(total))

    def mean(self, ops: Intervals, model: Model, points: list[Samples], gated: bool = True) -> Any:
        """From the samples at the point and at each pending one. A score with a sign lacks its level."""
        lowered, rivals = self.of_anchors(model, ops)
        terms = zip(*(self._terms(ops, at, lowered, gated) for at in points), *rivals, strict=True)
        return _mean(ops, [self._largest(ops, own) for own in terms], self.count)

    def _of_anchors(self, model: Model, ops: Intervals) -> tuple[list[Any], list[list[Any]]]:
        """For each draw, -(b + xi) if the anchors give b, and their largest T if they compete."""
        if ops is not model.ops:
            lowered, rivals = self.of_anchors(model, model.ops)
            return [*map(above, lowered)], [[*map(above, own)] for own in rivals]
        anchors = [
            partial(
                self._enclosed,
                [
                    [self._centred(model, c, spot), *channel.anchor_loadings(n)]
                    for c, channel in enumerate(self.channels(model))
                ],
            )
            for n, spot in enumerate(self.anchors if self.is_noisy or self.compete else ())
        ]
        if not self.is_noisy:
            return [], [
                [
                    reduce(larger, own)
                    for own in zip(*(self._terms(ops, at, []) for at in anchors), strict=True)
                ]
            ] * bool(anchors)
        fallback = (
            [] if self.fallback is None else [ops.number(self.direction * self.fallback - self.levels[0])]
        )
        lowered = []
        for draw in zip(
            *(zip(at(self.gains[0]), *map(at, self.margins), strict=True) for at in anchors), strict=True
        ):
            sure, possible = list[Interval](), list[Interval]()
            for gain, *margins in draw:
                meets, breaks = all(m.low >= 0 for m in margins), any(m.high < 0 for m in margins)
                possible += [gain] * (not breaks) + fallback * (not meets)
                sure += (
                    [gain] if meets else fallback if breaks else [ops.least(gain, low) for low in fallback]
                )
            if not sure:
                raise Beyond("a draw has no anchor that is shown to be feasible, and there is no fallback")
            best = reduce(larger, sure).hull(reduce(larger, possible), model.bits)
            lowered.append(-(best + ops.number(self.xi)))
        return lowered, []

    def _channels(self, model: Model) -> list[Channel]:
        return [
            Channel(model, own, self.anchors, jitter)
            for own, jitter in zip(self.sums, self.jitter, strict=True)
        ]

    def _centred(self, model: Model, channel: int, spot: Spot) -> Interval:
        a = model.weighted(self.sums[channel], spot, -self.origins[channel])
        return Interval.of(a.mean, model.bits) + a.shift

    def _fixed_draws(self, bits: int) -> list[list[tuple[list[int], int]]]:
        """Each draw rounded down at `bits` bits, with a bound on the sum of its sizes."""
        spend(10 * len(self.draws) * self.count * len(self.draws[0][0]), bits)
        whole = [
            [[(x.numerator << bits) // x.denominator for x in row] for row in rows] for rows in self.draws
        ]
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
        """For each point and channel, the mean less the origin, and then the row of the factor."""
        spots = [*spots, *self.pending[len(spots) - 1 :]]
        rows = [channel.loadings(spots) for channel in self.channels(model)]
        return [
            [[self._centred(model, c, spot), *own[q]] for c, own in enumerate(rows)]
            for q, spot in enumerate(spots)
        ]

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


def _mean(ops: Intervals, values: list[Any], count: int) -> Any:
    return ops.over(reduce(ops.plus, values), ops.number(Fraction(count)))


def _gate(eta: Fraction, fat: bool, margin: Interval) -> Interval:
    """The weight of a draw that meets a limit by this margin."""
    t, one = margin.times(1 / eta), _one(margin)
    if fat:  # two thirds of a Cauchy density below 0, and its mirror image above
        moved = abs(t) + Interval.of(Fraction(1, 3), t.bits).sqrt()
        low = (one / (one + moved * moved)).times(Fraction(2, 3))
    else:
        low = exponential(-abs(t))
        low = low / (one + low)
    return low if t.high <= 0 else one - low if t.low >= 0 else low.hull(one - low, t.bits)
