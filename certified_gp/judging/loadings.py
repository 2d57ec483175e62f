"""The loadings of a channel that is sampled jointly with fixed points (proofs/sampled.md, lemma M2).

The anchors' factor is made once, in balls. A point's loadings then come from its covariances with the
anchors, in doubles if that is enough, and otherwise in balls too.
"""

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Self, TypeAlias

import numpy as np

from certified_gp.acquisitions.score import Channel, Marginal, Score, combined
from certified_gp.acquisitions.sums import roots, squares, total
from certified_gp.gp import state
from certified_gp.gp.covariances import Covariances
from certified_gp.gp.model import required
from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import FloatRung
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.judging.model import Model
from certified_gp.numbers.arithmetic.balls import (
    arb,
    arb_mat,
    ball,
    hull,
    nonnegative_sqrt,
    working_precision,
)
from certified_gp.numbers.arithmetic.float_rounding import SLACK, UNDERFLOW, U, outward
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, UndecidedError
from certified_gp.numbers.exact.scalars import finite

FLOAT_BITS = (53, 54, 100)
"""The rungs of doubles, from the cheapest."""
_DIGITS = (24, 60, 160, 480)
_SHARP = 2.0**-40
_OPEN = "the posterior covariance of the points that are sampled together is not proved positive definite"

Points: TypeAlias = Mapping[int, ExactArray]
"""As each output's kernel reads them."""
Rows: TypeAlias = list[list[arb]]


class _Joint(NamedTuple):
    """Of the fixed points and then the others: means, variances with the added one, covariances with the
    fixed points, and keys. Equal keys mean equal values, and the key () means a value that is known exactly.
    """

    means: list[arb]
    variances: list[arb]
    covariances: Rows
    keys: list[tuple[tuple[int, int], ...]]


class Loadings:
    """They have the axes: low and high end, point, position, and column. Means are less the `origins`."""

    def __init__(self, model: Model, channel: Channel, origins: Mapping[int, Fraction]) -> None:
        self._outputs, self.channel = {j: model.outputs[j] for j in channel.weights}, channel
        for j, output in self._outputs.items():
            if output.mean.shape or output.added.shape:
                raise InputError("anchors: the prior mean and the added variance must each be one number")
            if len(output.x) and channel.fixed(j).shape[1] != output.x.shape[1]:
                raise InputError("anchors: the points must have as many coordinates as the observed ones")
        self._origin, self._count = combined(channel.weights, origins), channel.anchor_count
        self._fixed = len(channel.fixed(channel.lead))
        self._has_added = any(finite(output.added.at()) for output in self._outputs.values())
        self.shape = self._fixed - self._count + 1, self._fixed + 2
        self._inverses: dict[int, Rows | None] = {}

    @classmethod
    def of(cls, model: Model, score: Score, origins: Mapping[int, Fraction]) -> dict[int, Self]:
        """For the lead of each joint channel of the score."""
        return {each.lead: cls(model, each, origins) for each in score.channels if each.is_joint}

    def added_to(self, marginal: Marginal, ends: Floats) -> Marginal:
        return Marginal(marginal.moments, marginal.origin, ends, self._anchored[0])

    # In doubles.

    @np.errstate(all="ignore")
    def in_floats(self, points: Points, bits: int) -> Floats:
        """The mean is left open, and so is all else if there are pending points or no such rung."""
        found = np.empty((2, len(points[self.channel.lead]), *self.shape))
        found[0], found[1] = -np.inf, np.inf
        terms = []
        for j, weight in self.channel.weights.items():
            if self.channel.pending or (ends := self._covariances(j, points[j], bits)) is None:
                return found
            terms.append((weight * weight, ends))
        low, high = (total(((a, ends[end]) for a, ends in terms), side) for end, side in enumerate((-1, 1)))
        variances, low, high = (low[:, -1], high[:, -1]), low[:, :-1], high[:, :-1]
        inverse = self._anchored[1]
        middle, sizes = (low + high) / 2, np.abs(inverse).max(axis=0)
        spread = inverse[1] - inverse[0] + (2 * self._count + 8) * U * sizes
        radius = ((high - low) @ sizes / 2 + (np.abs(middle) + UNDERFLOW) @ spread) * SLACK
        radius += self._count * UNDERFLOW * (1 + sizes.max(axis=0))
        centre, known = middle @ inverse[0], np.isfinite(radius)
        found[0, :, 0, 1:-1] = np.where(known, outward(centre - radius, -1), -np.inf)
        found[1, :, 0, 1:-1] = np.where(known, outward(centre + radius, 1), np.inf)
        for end, side in enumerate((-1, 1) * (bits > FLOAT_BITS[0])):
            rest = roots(outward(variances[end] - squares(found[:, :, 0, 1:-1], -side), side), side)
            found[end, :, 0, -1] = np.fmin(rest, np.inf)
        return found

    def _covariances(self, j: int, points: ExactArray, bits: int) -> Floats | None:
        """The ends of each point's covariances with the anchors, and then those of its variance.

        The first rung leaves the variance open, since the moments have it already.
        """
        output, both = self._outputs[j], ExactArray.joined([self.channel.fixed(j), points])
        places, found = (np.arange(self._count, len(both)), np.arange(self._count)), []
        if bits == FLOAT_BITS[0] and len(output.x) and output.kernel.is_psd_by_theorem(points.shape[1]):
            first = required(output.level.observed).cheapest_float_rung()
            if isinstance(first, Float64Rung) and (rung := first.on(both)) is not None:
                return np.dstack([rung.covariances(*places), np.full((2, len(points)), np.nan)])

        def in_floats(rung: FloatRung, pending: Indices) -> Pending:
            if rung.bits < bits:
                return pending
            moments = rung.centred(pending)
            found.append(np.dstack([rung.covariances(*places), [moments.variance(-1), moments.variance(1)]]))
            return []

        posterior = required(output.level.on(both, added=output.added))
        posterior.climb(places[0], in_floats, always_pairs=bits == FLOAT_BITS[-1])
        return found[0] if found else None

    # In balls.

    @cached_property
    def _anchored(self) -> list[Floats]:
        """The anchors' loadings, with the axes: end, anchor, and column. Then the ends of V."""
        count = self._count
        ends = np.zeros((2, count, self.shape[1]))

        def attempt(joint: _Joint, inverse: Rows) -> tuple[list[Floats], bool]:
            rows = zip(joint.means, _product(self._square(joint), inverse), strict=False)
            ends[..., : 1 + count] = _ends([[mean, *row] for mean, row in rows])
            ends[..., 1 : 1 + count] *= np.tri(count)
            columns = _ends(inverse)
            return [ends, columns], _is_sharp(ends) and all(map(_is_sharp, columns.transpose(2, 0, 1)))

        return self._sharply({}, attempt) if count else [ends, np.zeros((2, 0, 0))]

    def in_balls(self, points: Points) -> Floats:
        def attempt(joint: _Joint, inverse: Rows) -> tuple[list[Floats], bool]:
            shared = _product([row[: self._count] for row in joint.covariances[self._count :]], inverse)
            batches = [self._batch(joint, shared, index) for index in range(self._fixed, len(joint.means))]
            if not all(batches):
                return [], False
            ends = _ends([row for rows in batches for row in rows]).reshape(2, -1, *self.shape)
            return [ends], _is_sharp(ends)

        return self._sharply(points, attempt)[0]

    def _sharply(
        self, points: Points, attempt: Callable[[_Joint, Rows], tuple[list[Floats], bool]]
    ) -> list[Floats]:
        """Try more and more digits. An `attempt` gives its results, if any, and whether they are sharp."""
        channel, count = self.channel, self._count
        both = {
            j: ExactArray.joined([channel.fixed(j), *([points[j]] if points else [])]) for j in self._outputs
        }
        limits.require_at_most(len(both[channel.lead]) * self._fixed, limits.COVARIANCES, "points × anchors")
        posteriors = {j: required(output.on(both[j])) for j, output in self._outputs.items()}
        for digits in (digits for digits in _DIGITS if self._inverses.get(digits, []) is not None):
            with working_precision(4 * digits + 2 * count):
                joint = self._joint(posteriors, digits)
                if digits not in self._inverses:
                    keys = joint.keys[:count]
                    free = [
                        i for i, key in enumerate(keys) if channel.jitter or (key and keys.index(key) == i)
                    ]
                    self._inverses[digits] = _inverse_factor(self._square(joint), free)
                if (inverse := self._inverses[digits]) is not None:
                    found, is_sharp = attempt(joint, inverse)
                    if is_sharp or (found and digits == _DIGITS[-1]):
                        return found
        raise UndecidedError(_OPEN)

    def _batch(self, joint: _Joint, shared: Rows, index: int) -> Rows:
        """The loadings of one point and the pending ones, or none if a pivot of Cholesky's stays open."""
        count, order = self._count, [index, *range(self._count, self._fixed)]
        seen = {(), *([] if self.channel.jitter else joint.keys[:count])}
        rows = [list(shared[each - count]) for each in order]
        for place, each in enumerate(order):
            own, column = rows[place], [arb(0)] * len(order)
            if self._has_added or joint.keys[each] not in seen:
                pivot = joint.variances[each] - _dot(own, own)
                if place + 1 < len(order) and not pivot > 0:
                    return []
                column[place] = nonnegative_sqrt(pivot)
                for later in range(place + 1, len(order)):
                    rest = joint.covariances[each][order[later]] - _dot(own, rows[later])
                    column[later] = rest / column[place]
            seen.add(joint.keys[each])
            for row, entry in zip(rows, column, strict=True):
                row.append(entry)
        return [[joint.means[each], *row] for each, row in zip(order, rows, strict=True)]

    def _square(self, joint: _Joint) -> Rows:
        square = [row[: self._count] for row in joint.covariances[: self._count]]
        for i, row in enumerate(square):
            row[i] += ball(self.channel.jitter)
        return square

    def _joint(self, posteriors: Mapping[int, Posterior], digits: int) -> _Joint:
        indices, fixed = range(posteriors[self.channel.lead].size), range(self._fixed)
        means, variances, covariances = (arb_mat(len(indices), n) for n in (1, 1, self._fixed))
        for j, posterior in posteriors.items():
            moments, weight = state.moments(posterior, indices, digits), ball(self.channel.weights[j])
            table = Covariances(posterior, indices, fixed, digits)
            means += weight * arb_mat([[_ball(moments[i][0])] for i in indices])
            variances += weight * weight * arb_mat([[_ball(moments[i][1])] for i in indices])
            covariances += weight * weight * arb_mat([list(map(_ball, row)) for row in table])
        sites = [[(j, own.prior.site(i)) for j, own in posteriors.items()] for i in indices]
        keys = [tuple((j, site) for j, site in row if site not in posteriors[j].noiseless) for row in sites]
        centred = [mean - ball(self._origin) for mean in means.entries()]
        return _Joint(centred, variances.entries(), covariances.tolist(), keys)


def _inverse_factor(square: Rows, free: Sequence[int]) -> Rows | None:
    """V = L⁻ᵀ on the `free` rows and columns, and 0 elsewhere. None if a pivot stays open."""
    count = len(square)
    if not count:
        return []
    # Gram–Schmidt on the unit vectors, in the inner product of the square, gives the columns of V.
    matrix, inverse = arb_mat(square), arb_mat(count, count)
    for j in free:
        unit = arb_mat(count, 1)
        unit[j, 0] = 1
        column = unit - inverse * (inverse.transpose() * (matrix * unit))
        if not (pivot := (matrix * column)[j, 0]) > 0:
            return None
        column /= pivot.sqrt()
        for i in range(j + 1):
            inverse[i, j] = column[i, 0]
    return list(inverse.tolist())


def _product(rows: Rows, square: Rows) -> Rows:
    return list((arb_mat(rows) * arb_mat(square)).tolist()) if square else rows


def _dot(first: Sequence[arb], second: Sequence[arb]) -> arb:
    return sum((a * b for a, b in zip(first, second, strict=True)), arb(0))


def _ball(value: Enclosure) -> arb:
    return hull(ball(value.low), ball(value.high))


@np.errstate(all="ignore")
def _ends(rows: Rows) -> Floats:
    """FLINT rounds to the nearest double. Zeros stay exact."""
    parts = np.array([[(float(x.mid()), float(x.rad()), x.is_zero()) for x in row] for row in rows])
    middle, radius, is_zero = parts.transpose(2, 0, 1)
    radius = np.where(is_zero, 0, radius * SLACK + 8 * U * np.abs(middle) + UNDERFLOW)
    return np.array([np.fmax(middle - radius, -np.inf), np.fmin(middle + radius, np.inf)])


def _is_sharp(ends: Floats) -> bool:
    return bool((ends[1] - ends[0]).max() <= _SHARP * np.abs(ends).max())
