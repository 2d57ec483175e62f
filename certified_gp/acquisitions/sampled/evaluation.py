"""From loadings to the heights of a sampled score (proofs/sampled.md, lemmas M3 to M5)."""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from certified_gp.acquisitions.cells import Vertices
from certified_gp.acquisitions.sampled import smoothing
from certified_gp.acquisitions.sampled.samples import LARGEST, TINY, Linear, strips
from certified_gp.acquisitions.sampled.smoothing import Terms
from certified_gp.acquisitions.score import Marginal, combined
from certified_gp.numbers.arithmetic.float_functions import log
from certified_gp.numbers.arithmetic.float_rounding import U, outward
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import finite, nearest_float

if TYPE_CHECKING:
    from certified_gp.acquisitions.sampled.definition import Sampled

Part: TypeAlias = tuple[Floats, Floats]
STORED_BOXES = "the hypervolume is that inside the stored boxes, which are taken as given"
_ONES = np.ones((2, 1, 1, 1))
_LOST = 2.0**-960  # more than underflow takes from a product of factors that are at most 1
_DIFFERENCE = 1e-7


class Form(NamedTuple):
    """Σ weight · channel + constant. The score rises with it."""

    weights: Floats
    constant: float

    def approx(self, samples: Floats) -> Floats:
        """From the axes: channel, point, position and draw, to those of `Linear`."""
        terms = (each if a == 1 else a * each for a, each in zip(self.weights, samples, strict=True) if a)
        values: Floats = sum(terms, np.full(samples.shape[1:], self.constant))[:, :, None]
        return values


class Evaluation:
    """A score with its anchors' samples. It bounds heights from `side`, or guesses if that is 0.

    The `forms` are the objectives, less what they must improve on, and then the margins of the limits.
    `at_anchors` gives a bound on a form for each anchor and draw, as `Linear` does for one point.
    """

    def __init__(
        self,
        score: "Sampled",
        origins: Mapping[int, Fraction],
        at_anchors: Callable[[Form, int], Floats],
        side: int,
    ) -> None:
        self.score, self.side, self.count = score, side, len(score.objectives)
        levels = [*(combined(channel.weights, origins) for channel in score.channels), Fraction(1)]
        if not score.is_nonnegative:
            levels[:-1] = [Fraction(0)] * len(score.channels)
        rows = [[score.sign * value for value in row] for row in score.objectives]
        rows += [[-value for value in row] for row in score.limits]
        constants = [sum((a * b for a, b in zip(row, levels, strict=True)), Fraction(0)) for row in rows]
        start = constants[0]
        if score.utility == "improvement":
            constants[0] = (0 if score.best is None else start - score.sign * score.best) - score.xi
        self.forms = [
            Form(np.array(list(map(nearest_float, row[:-1]))), nearest_float(constant))
            for row, constant in zip(rows, constants, strict=True)
        ]
        self.is_crude = False
        """For upper bounds only: whether a plain hinge above P will do, and a hard minimum."""
        self.bests = np.zeros(score.draw_count)
        self._floors: Terms | None = None
        self._anchor_size = np.zeros(1)
        if score.is_noisy:
            self.bests = self._bests(at_anchors, start)
        elif score.anchors_compete:
            values = [at_anchors(form, side) for form in self.forms]
            self._anchor_size = size = np.abs(values).max(keepdims=True).ravel()
            known = [value if size <= LARGEST else np.zeros_like(value) for value in values]
            floors, top = self._terms(known, rough=False).levelled()
            floors = np.maximum(floors.max(axis=1, keepdims=True) + side * self._lost(size), 0)
            self._floors = Terms(floors, top.reshape(1, 1, 1, 1) if top.any() else None)

    def _bests(self, at_anchors: Callable[[Form, int], Floats], start: Fraction) -> Floats:
        """A bound from the other side on what each draw must improve on."""
        score, side = self.score, -self.side
        values, otherwise = at_anchors(self.forms[0]._replace(constant=0.0), side), np.full(1, -np.inf)
        if score.fallback is not None:
            otherwise = outward(np.array([nearest_float(score.sign * finite(score.fallback) - start)]), side)
        surely = possibly = np.ones(values.shape, dtype=bool)
        for form in self.forms[1:]:
            surely = surely & (at_anchors(form, -abs(side)) >= 0)
            possibly = possibly & ~(at_anchors(form, abs(side)) < 0)
        either = (np.maximum if side > 0 else np.minimum)(values, otherwise)
        bests: Floats = np.where(surely, values, np.where(possibly, either, otherwise)).max(axis=(0, 1, 2))
        return bests

    def linear(self, loadings: Sequence[Floats], number: int, side: int) -> Linear:
        """One of the forms."""
        bests = [(_ONES, -self.bests[None])] if number == 0 else []
        return Linear([*parts_of(self.score, loadings, self.forms[number]), *bests], side)

    def heights(self, loadings: Sequence[Floats], rough: bool = False) -> Floats:
        if not self.score.is_nonnegative:
            return self.signed(*(self.linear(loadings, 0, side) for side in (-1, 1)))
        return self.logarithms([self.linear(loadings, i, self.side) for i in range(len(self.forms))], rough)

    # Scores that are never negative.

    def logarithms(self, forms: Sequence[Linear], rough: bool = False) -> Floats:
        """Limits whose forms are left out count as met."""
        score, size = self.score, reduce(np.maximum, [form.size for form in forms], self._anchor_size)
        totals, tops, lost = np.empty(len(size)), np.empty(len(size)), self._lost(size)
        for strip in strips(len(size), score.entries):
            terms, tops[strip] = self._of_draws([form[strip] for form in forms], lost[strip], rough)
            totals[strip] = terms.sum(axis=1)
        is_sum = score.utility == "improvement" and not (score.tau or score.limits or any(score.floors))
        means = totals / score.draw_count + self.side * lost
        room = (2**17 * (len(self.forms) + score.positions) + 4 * score.entries) * U
        bound = outward(logarithm_of(means, room, self.side) + tops, self.side)
        # A sum of hinges that are all 0 has met no rounding.
        bound[(means <= 0) | ((totals == 0) & is_sum & (self._floors is None))] = -np.inf
        return self._known(bound, size, np.isfinite(means))

    def _known(self, bound: Floats, size: Floats, holds: Mask | bool = True) -> Floats:
        known = (size <= LARGEST) & holds & ~np.isnan(bound) & self.score.fits_doubles
        return np.where(known, bound, np.inf if self.side > 0 else -np.inf)

    def _lost(self, size: Floats) -> Floats:
        score = self.score
        lost: Floats = _LOST * score.box_count * (2 + size + score.largest_offset) ** self.count
        return lost

    def _terms(self, values: Sequence[Floats], rough: bool) -> Terms:
        """With the axes of `Linear`. Boxes are added up unless their exponents differ."""
        score, side, factors = self.score, self.side, []
        tau, tau_max = nearest_float(score.tau), nearest_float(score.tau_max)
        for number, (gains, floor) in enumerate(zip(values, score.floors, strict=False)):
            if self.is_crude:
                factors.append(self._crude_side(gains, number))
            elif score.boxes is None:
                factors.append(smoothing.positive_part(gains, tau, score.fat, nearest_float(floor)))
            else:
                lower, lengths = score.boxes[:, number]
                own = gains - (lower - side * 8 * U * np.abs(lower))
                own_sides = smoothing.positive_part(own, tau, score.fat, nearest_float(floor))
                factors.append(smoothing.capped(own_sides, lengths, tau_max, score.fat, side, rough))
        if score.boxes is not None:
            volumes = reduce(Terms.times, factors)
            is_level = volumes.exponent is None
            factors = [Terms(volumes.size.sum(axis=2, keepdims=True)) if is_level else volumes]
        for margins, eta, fat in zip(values[self.count :], score.eta, score.fat_limits, strict=False):
            factors.append(smoothing.chance(margins, nearest_float(eta), fat))
        return smoothing.moved(reduce(Terms.times, factors), 3 * len(self.forms), side)

    def _crude_side(self, gains: Floats, number: int) -> Terms:
        excess = smoothing.EXCESS * nearest_float(self.score.tau)
        if self.score.boxes is None:
            return Terms(np.maximum(gains + excess, excess))
        lower, lengths = self.score.boxes[:, number]
        sides = gains - (lower - 8 * U * np.abs(lower) - excess)
        return Terms(np.minimum(np.maximum(sides, excess, out=sides), lengths, out=sides))

    def _of_draws(self, values: Sequence[Floats], lost: Floats, rough: bool) -> tuple[Floats, Floats]:
        """Each point's term for each draw over e^top, and top."""
        score, terms = self.score, self._terms(values, rough)
        if score.positions > 1 and score.tau_max and (self.side or not rough):
            terms = terms._replace(size=terms.size + self.side * lost[:, None, None, None])
            terms = smoothing.smooth_maximum(terms, nearest_float(score.tau_max), score.fat, self.side)
        if (floors := self._floors) is not None:
            shape = (len(lost), *floors.size.shape[1:])
            floors = floors._replace(size=np.broadcast_to(floors.size, shape))
            are_level = terms.exponent is None and floors.exponent is None
            terms = Terms(
                np.concatenate([terms.size, floors.size], axis=1),
                None if are_level else np.concatenate([terms.exponents(), floors.exponents()], axis=1),
            )
        sizes, tops = terms.levelled()
        sizes = sizes.sum(axis=2) if sizes.shape[2] > 1 else sizes[:, :, 0]
        return sizes.max(axis=1) if sizes.shape[1] > 1 else sizes[:, 0], tops

    # Scores that can be negative.

    def signed(self, low: Linear, high: Linear) -> Floats:
        score, size = self.score, np.maximum(low.size, high.size)
        means = np.empty(len(size))
        for strip in strips(len(size), score.entries):
            means[strip] = self._signed_terms(low[strip], high[strip]).max(axis=(1, 2)).mean(axis=1)
        room = (4 * score.draw_count + 32) * U * (1 + 2 * nearest_float(score.spread)) * (size + TINY)
        return self._known(outward(means + self.side * room, self.side), size)

    def _signed_terms(self, low: Floats, high: Floats) -> Floats:
        near, far = (high, low) if self.side > 0 else (low, high)
        if self.score.utility == "value":
            return near
        centre, other = near.mean(axis=3, keepdims=True), far.mean(axis=3, keepdims=True)
        distances = np.maximum(np.maximum(near - other, centre - far), 0)
        terms: Floats = centre + nearest_float(self.score.spread) * distances
        return terms

    # Guesses.

    def approx_forms(self, samples: Floats) -> list[Floats]:
        values = [form.approx(samples) for form in self.forms]
        values[0] -= self.bests
        return values

    def approx_heights(self, values: Sequence[Floats], rough: bool) -> Floats:
        """From the values of the forms."""
        if not self.score.is_nonnegative:
            return np.asarray(self._signed_terms(values[0], values[0]).max(axis=(1, 2)).mean(axis=1))
        terms, tops = self._of_draws(values, np.zeros(len(values[0])), rough)
        return np.asarray(np.log(terms.mean(axis=1)) + tops)

    def approx_slopes(self, values: Sequence[Floats]) -> Floats:
        """The derivatives of the height in the samples, with the axes: channel, point, position and draw."""
        slopes = self._approx_rises(values) if self.score.is_nonnegative else [self._of_signed(values[0])]
        return np.tensordot(np.transpose([form.weights for form in self.forms]), slopes, 1)[:, :, :, 0]

    def _of_signed(self, values: Floats) -> Floats:
        terms = self._signed_terms(values, values)
        leads: Floats = (terms == terms.max(axis=1, keepdims=True)) / self.score.draw_count
        if self.score.utility == "value":
            return leads
        pulls = leads * nearest_float(self.score.spread) * np.sign(values - values.mean(3, keepdims=True))
        return np.asarray(pulls + (leads - pulls).mean(3, keepdims=True))

    def _approx_rises(self, values: Sequence[Floats]) -> list[Floats]:
        slopes, nothing = [np.empty_like(each) for each in values], np.zeros(len(values[0]))
        here, tops = self._of_draws(values, nothing, True)
        for number, position in np.ndindex(len(values), self.score.positions):
            # Draws do not interact, so one step in all of them at once gives all their derivatives.
            moved = values[number].copy()
            steps = _DIFFERENCE * np.abs(moved[:, position, 0]).mean(axis=1, keepdims=True)
            moved[:, position, 0] += steps
            there, levels = self._of_draws([*values[:number], moved, *values[number + 1 :]], nothing, True)
            change = there * np.exp(levels - tops)[:, None] - here
            slopes[number][:, position, 0] = change / (steps * here.sum(axis=1, keepdims=True))
        return slopes


def parts_of(score: "Sampled", loadings: Sequence[Floats], form: Form) -> list[Part]:
    each = zip(loadings, form.weights, score.rows, strict=True)
    constant = np.ones((2, *loadings[0].shape[1:3], 1)), np.full((1, score.draw_count), form.constant)
    return [*((ends, weight * rows) for ends, weight, rows in each if weight), constant]


def from_loadings(score: "Sampled", known: Mapping[int, Marginal | Vertices], side: int) -> Evaluation:
    """For bounds. A form that is out of range at an anchor is NaN there."""

    def at_anchors(form: Form, side: int) -> Floats:
        anchors = [np.asarray(known[channel.lead].anchor_loadings)[:, None] for channel in score.channels]
        linear = Linear(parts_of(score, anchors, form), side)
        return linear[:] + np.where(linear.size <= LARGEST, 0, np.nan)

    return Evaluation(score, {j: known[j].origin for j in score.outputs}, at_anchors, side)


def from_samples(score: "Sampled", origins: Mapping[int, Fraction], anchors: Floats) -> Evaluation:
    """For guesses, from the anchors' samples."""
    return Evaluation(score, origins, lambda form, _: form.approx(anchors[:, None]), 0)


def logarithm_of(values: Floats, room: float, side: int) -> Floats:
    """A bound on the logarithms of positive, finite values that have a relative error of `room`/2."""
    logarithm = log(np.where((values > 0) & (values < np.inf), values, 1))
    return outward(logarithm + side * (room + 32 * U * np.abs(logarithm)), side)
