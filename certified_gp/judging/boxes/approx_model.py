"""The scores in plain floats, with gradients. They guide searches, and prove nothing."""

from collections.abc import Callable, Mapping

import numpy as np

from certified_gp.acquisitions.score import ApproxMarginal, Channel, Score
from certified_gp.domains.domain import Space
from certified_gp.gp.approx import ApproxPosterior
from certified_gp.judging.model import Model, Output
from certified_gp.kernels import Kernel
from certified_gp.kernels.approx import against, rates
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float

_DIFFERENCE = 1e-6
_TOGETHER = 96  # points whose kernel matrix is made at once


class ApproxScore:
    """From points of a space to their heights and their gradients.

    With a `batch`, a row holds that many points one after another, and they replace the score's own.
    """

    def __init__(self, model: Model, score: Score, space: Space, batch: int = 1) -> None:
        self._score, self._space, self._batch = score, space, batch
        outputs = {j: _ApproxOutput(model.outputs[j], space.box_of(j).dimension) for j in score.outputs}
        self._outputs = outputs
        self._channels = {each.lead: _ApproxChannel(each, outputs, space) for each in score.channels}
        sampled = {j for channel in score.channels for j in channel.weights}
        self._plain = {j: output for j, output in outputs.items() if j not in sampled}
        nothing = np.zeros(0)
        self._sampled = {j: ApproxMarginal(nothing, nothing, outputs[j].posterior.origin) for j in sampled}

    def __call__(self, points: Floats) -> tuple[Floats, Floats]:
        return self._at(points, True)

    def heights(self, points: Floats) -> Floats:
        return self._at(points, False)[0]

    def _at(self, points: Floats, wants_slopes: bool) -> tuple[Floats, Floats]:
        found = {j: output.at(self._space.approx_read_by(j, points)) for j, output in self._plain.items()}
        plain = {j: marginal._replace(wants_slopes=wants_slopes) for j, (marginal, _) in found.items()}
        marginals, changes = self._sampled | plain, {}
        for j, channel in self._channels.items():
            loadings, changes[j] = channel.at(points.reshape(len(points), self._batch, -1), wants_slopes)
            marginals[j] = ApproxMarginal(*marginals[j][:3], loadings, channel.anchors, wants_slopes)
        heights, slopes = self._score.approx_heights(marginals)
        if not wants_slopes:
            return heights, np.zeros(0)
        if any(j not in slopes for j in (*plain, *changes)):
            steps = np.tile(_steps(self._outputs, self._space), self._batch)
            return heights, _with_differences(self.heights, points, steps)[1].T
        first, *others = (
            np.einsum("pqc,dpqc->pd", np.concatenate(own, axis=-1), changes[j])
            if j in changes
            else self._space.approx_pulled_back(j, found[j][1](*own))
            for j, own in slopes.items()
        )
        return heights, sum(others, first)


class _ApproxOutput:
    def __init__(self, output: Output, dimension: int) -> None:
        self.posterior, self.added = ApproxPosterior(output.level, dimension), float(output.added.nearest)
        self.kernel, self._slopes = output.kernel, None if output.slopes is None else output.slopes.nearest
        self.rates = rates(output.kernel, dimension)

    def with_trend(self, shift: Floats, points: Floats) -> Floats:
        return shift if self._slopes is None else shift + points @ self._slopes

    def at(self, points: Floats) -> tuple[ApproxMarginal, Callable[[Floats, Floats], Floats]]:
        """The marginal, and the gradient of a · mean + b · deviation as a function of a and b."""
        shift, variance, pull = self.posterior.moments(points)
        s = np.sqrt(variance + self.added)

        def gradient(a: Floats, b: Floats) -> Floats:
            found = pull(a, b / (2 * s))
            return found if self._slopes is None else found + a[:, None] * self._slopes

        return ApproxMarginal(self.with_trend(shift, points), s, self.posterior.origin), gradient


class _ApproxChannel:
    """Loadings cost far less than the draws do, so their derivatives are taken by differences."""

    @np.errstate(all="ignore")
    def __init__(self, channel: Channel, outputs: Mapping[int, _ApproxOutput], space: Space) -> None:
        self._channel, self._space, count = channel, space, channel.anchor_count
        self._outputs = {j: (nearest_float(weight), outputs[j]) for j, weight in channel.weights.items()}
        means, square, self._anchors = np.zeros(count), np.eye(count) * nearest_float(channel.jitter), {}
        for j, points in channel.anchors.items():
            (weight, output), sites = self._outputs[j], points.nearest
            shift, _, explained = output.posterior.explained(sites)
            self._anchors[j] = kernel, _ = against(output.kernel, sites), explained
            means += weight * output.with_trend(shift, sites)
            square += weight * weight * (kernel(sites).cross - explained @ explained.T)
        lower, positions = _rough_factors(square[None])[0], 1 + len(channel.pending.get(channel.lead, ()))
        self._whiten = np.linalg.pinv(np.nan_to_num(lower), rcond=1e-12).T
        self.anchors = np.column_stack([means, lower, np.zeros((count, positions))])
        self._steps = _steps({j: outputs[j] for j in channel.weights}, space)

    def at(self, batches: Floats, wants_slopes: bool) -> tuple[Floats, Floats]:
        """The loadings, and their derivatives in each coordinate of a batch."""
        steps = np.tile(self._steps, batches.shape[1])[: batches[0].size * wants_slopes]
        return _with_differences(self._loadings, batches, steps)

    def _loadings(self, batches: Floats) -> Floats:
        count, size = len(batches), self.anchors.shape[1] - len(self.anchors) - 1
        means, shared = np.zeros((count, size, 1)), np.zeros((count, size, len(self.anchors)))
        square = np.zeros((count, size, size))
        for j, (weight, output) in self._outputs.items():
            points = self._space.approx_read_by(j, batches.reshape(-1, batches.shape[2]))
            if size > 1:
                rest = np.tile(self._channel.pending[j].nearest[batches.shape[1] - 1 :], (count, 1, 1))
                points = np.hstack([points.reshape(count, -1, rest.shape[2]), rest]).reshape(count * size, -1)
            shift, prior, explained = output.posterior.explained(points)
            means += weight * output.with_trend(shift, points).reshape(means.shape)
            if self._anchors:
                kernel, theirs = self._anchors[j]
                shared += (
                    weight * weight * (kernel(points).cross - explained @ theirs.T).reshape(shared.shape)
                )
            explained = explained.reshape(count, size, -1)
            prior = prior[:, None, None] if size == 1 else _within(output.kernel, points, size)
            square += (
                weight * weight * (prior - explained @ explained.swapaxes(1, 2) + output.added * np.eye(size))
            )
        shared = (shared.reshape(count * size, -1) @ self._whiten).reshape(shared.shape)
        return np.concatenate(
            [means, shared, _rough_factors(square - shared @ shared.swapaxes(1, 2))], axis=2
        )


@np.errstate(all="ignore")
def _steps(outputs: Mapping[int, _ApproxOutput], space: Space) -> Floats:
    """For each column, a step over which no output changes much."""
    fastest = np.max([space.approx_pulled_back(j, output.rates) for j, output in outputs.items()], axis=0)
    sides = np.array([nearest_float(b - a) for a, b in zip(space.box.low, space.box.high, strict=True)])
    steps: Floats = _DIFFERENCE * np.fmin(1 / fastest, np.where(sides > 0, sides, 1))
    return steps


def _with_differences(
    function: Callable[[Floats], Floats], at: Floats, steps: Floats
) -> tuple[Floats, Floats]:
    """The values, and in a first axis their derivatives in each coordinate that has a step."""
    moves = np.eye(len(steps) + 1, at[0].size, -1) * np.append(0, steps)[:, None]
    found = function((at + moves.reshape(-1, 1, *at.shape[1:])).reshape(-1, *at.shape[1:]))
    found = found.reshape(len(moves), len(at), *found.shape[1:])
    return found[0], ((found[1:] - found[0]).T / steps).T


def _within(kernel: Kernel, points: Floats, size: int) -> Floats:
    """The kernel's matrix on each run of `size` points."""
    blocks, step = [], max(_TOGETHER // size, 1) * size
    for part in (points[top : top + step] for top in range(0, len(points), step)):
        whole = against(kernel, part)(part).cross.reshape(len(part) // size, size, -1, size)
        blocks.append(np.einsum("iaib->iab", whole))
    return np.concatenate(blocks)


def _rough_factors(covariances: Floats) -> Floats:
    """Cholesky factors, with a column of zeros wherever the pivot is lost in rounding."""
    lower, rest = np.zeros_like(covariances), covariances.copy()
    for j in range(rest.shape[1]):
        pivots = np.where(rest[:, j, j] > 1e-12 * np.abs(covariances[:, j, j]), rest[:, j, j], np.inf)
        lower[:, j:, j] = rest[:, j:, j] / np.sqrt(pivots)[:, None]
        rest -= lower[:, :, None, j] * lower[:, None, :, j]
    return lower
