"""Local search for high scores in a box, from many starts at once. It finds witnesses, and proves nothing."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from certified_gp.domains.approx_projection import Projection
from certified_gp.domains.axes import Continuous, approx_doubles, approx_points, axes_of
from certified_gp.domains.box import Box
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask

_MATRIX_ENTRIES = 2**23  # of the curvature estimates of all the starts that climb together
_SCORED_TOGETHER = 1024
_FIRST_STEP = 0.25
_FEW_VALUES = 16
_SWEEPS = 4

WithGradients: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]
"""From a row for each point to the scores and their gradients."""


class LocalSearch:
    """`values` gives the scores alone, which is cheaper than `score`.

    `rates` says for each column how fast the score can change, as one over a length. A climb ends once its
    next step promises less than `precision`. `spend` is told each number of points that were scored and of
    curvature estimates that were updated, and all climbing ends once it answers False.
    """

    def __init__(
        self,
        score: WithGradients,
        values: Callable[[Floats], Floats],
        box: Box,
        rates: Floats | None = None,
        precision: float = 1e-9,
        spend: Callable[[int, int], bool] = lambda points, updates: True,
    ) -> None:
        self._score, self._alone, self._precision = score, values, precision
        self.points_scored = self.climbs = 0
        self._axes, self._spend = axes_of(box), spend
        self._smooth = [place for place, axis in enumerate(self._axes) if isinstance(axis, Continuous)]
        self._columns = [self._axes[place].columns[0] for place in self._smooth]
        self._first, self._last = np.array([[axis.first, axis.last] for axis in self._axes]).T
        self._low, self._high = approx_doubles(box.low), approx_doubles(box.high)
        with np.errstate(all="ignore"):
            self._lengths = np.fmin(self._high - self._low, np.inf if rates is None else 1 / rates)
        self._units = (self._last - self._first)[self._smooth]
        self._units = np.where(self._lengths[self._columns] > 0, self._lengths[self._columns], self._units)
        self._movable = np.isin(np.arange(box.dimension), self._columns)
        self._projection = Projection(box.rows, box.low, box.high, self._lengths) if box.rows else None
        self._excluded = {(approx_doubles(point) + 0.0).tobytes() for point in box.excluded}

    @np.errstate(all="ignore")
    def promising(self, count: int, samples: int, seed: int = 0, near: Floats | None = None) -> Floats:
        """The best of some random points: from all over the box, from its faces, and from around `near`."""
        random = np.random.default_rng(seed)
        shares = random.random((2, samples // 2, len(self._low)))
        shares[1] = np.clip(4 * shares[1] - 1.5, 0, 1)
        groups = list(self._low + shares * (self._high - self._low))
        if near is not None and len(near):
            sizes = 10 ** random.uniform(-1.5, 0.25, (samples // 2, 1))
            spreads = self._lengths * sizes / len(self._low) ** 0.5
            groups.append(near[random.integers(len(near), size=len(spreads))] + random.normal(0, spreads))
        starts = [self._positions(group) for group in groups]
        if len(self._smooth) < len(self._axes):
            starts[:2] = [self._mixed(positions, random) for positions in starts[:2]]
        each = -(-count // len(groups))
        best = [self._best(self._relaxed(positions), each) for positions in starts]
        return approx_points(self._axes, np.concatenate(best))

    @np.errstate(all="ignore")
    def best_of(self, points: Floats, count: int) -> Floats:
        return approx_points(self._axes, self._best(self._positions(points), count))

    def _best(self, positions: Floats, count: int) -> Floats:
        # Points on the faces often coincide, and equal scores give them away.
        order = np.unique(-self._values(positions), return_index=True)[1]
        best: Floats = positions[order[:count]]
        return best

    @np.errstate(all="ignore")
    def climb(self, starts: Floats) -> tuple[Floats, Floats]:
        """For each start, in order, the local maximum that it leads to and the score there."""
        positions = self._positions(starts)
        self.climbs += len(starts)
        if not self._allow(positions).all():
            positions = self._relaxed(positions)
        together = max(_MATRIX_ENTRIES // max(len(self._smooth), 1) ** 2, 1)
        for _ in range(_SWEEPS):
            for top in range(0, len(positions) if self._smooth else 0, together):
                if self._spend(0, 0):
                    self._ascend(positions[top : top + together])
            values = self._values(positions)
            if not self._try_neighbours(positions, values):
                break
        return approx_points(self._axes, positions), values

    def _positions(self, points: Floats) -> Floats:
        return np.column_stack([axis.approx_positions(points) for axis in self._axes])

    def _relaxed(self, positions: Floats) -> Floats:
        """Moved towards the constraints as if no column were discrete, and then rounded."""
        if self._projection is None:
            return positions
        points = approx_points(self._axes, positions)
        return self._positions(self._projection.onto(points, np.ones_like(self._movable))[0])

    def _allow(self, positions: Floats) -> Mask:
        """Move the continuous axes onto the constraints, in place. It returns which points are allowed."""
        allowed = np.ones(len(positions), dtype=bool)
        if self._projection is not None:
            points, allowed = self._projection.onto(approx_points(self._axes, positions), self._movable)
            positions[:, self._smooth] = points[:, self._columns]
        if self._excluded:
            rows = approx_points(self._axes, positions) + 0.0
            allowed &= [row.tobytes() not in self._excluded for row in rows]
        return allowed

    def _faces(self, projection: Projection, positions: Floats, slopes: Floats) -> tuple[Floats, Floats]:
        """The projectors of `Projection.along` for the continuous axes, and the multipliers."""
        padded = np.zeros((len(slopes), len(self._movable)))
        padded[:, self._columns] = slopes
        points = approx_points(self._axes, positions)
        projectors, multipliers = projection.along(points, padded, self._movable)
        return projectors[:, self._columns][:, :, self._columns], multipliers

    @np.errstate(all="ignore")
    def multipliers(self, maxima: Floats) -> Floats:
        """For each local maximum, what its score would gain for each unit of each constraint's bound."""
        if self._projection is None or not self._smooth:
            return np.zeros((0, 1))
        positions = self._positions(maxima)
        return self._faces(self._projection, positions, self._slopes(positions)[1])[1]

    @np.errstate(all="ignore")
    def allowed_near(self, points: Floats) -> tuple[Floats, Floats]:
        """The points moved onto the constraints, and their scores."""
        values = self._values(positions := self._positions(points))
        return approx_points(self._axes, positions), values

    # The annotation is quoted, since naming np.random loads it, and a search of a list has no use for it.
    def _mixed(self, positions: Floats, random: "np.random.Generator") -> Floats:
        """Every value of a discrete axis equally often, however the values are spaced."""
        mixed: Floats = np.floor(random.random(positions.shape) * (self._last + 1))
        mixed[:, self._smooth] = positions[:, self._smooth]
        return mixed

    def _values(self, positions: Floats) -> Floats:
        """The scores, after the positions have been moved onto the constraints."""
        allowed = self._allow(positions)
        parts = [positions[at : at + _SCORED_TOGETHER] for at in range(0, len(positions), _SCORED_TOGETHER)]
        values = np.concatenate([self._alone(approx_points(self._axes, part)) for part in parts])
        self.points_scored += len(positions)
        return np.where(allowed, np.fmax(values, -np.inf), -np.inf)

    def _slopes(self, positions: Floats) -> tuple[Floats, Floats]:
        """The scores, and their gradients along the continuous axes in `_units`."""
        values, gradients = self._score(approx_points(self._axes, positions))
        slopes = gradients[:, self._columns] * self._units
        self.points_scored += len(positions)
        return np.fmax(values, -np.inf), np.where(np.isfinite(slopes), slopes, 0)

    def _ascend(self, positions: Floats) -> None:
        """BFGS with a limit on each step's length, along the box's faces. It moves `positions` in place."""
        smooth, units, count = self._smooth, self._units, len(self._smooth)
        first, last = self._first[smooth], self._last[smooth]
        live: Indices = np.arange(len(positions))
        allowed = self._allow(positions)
        here = positions[:, smooth]
        values, slopes = self._slopes(positions)
        slopes[~allowed] = 0
        radii = np.full(len(live), _FIRST_STEP)
        inverses = np.eye(count) * (_FIRST_STEP / (_norms(slopes) + 1e-300))[:, None, None]
        for _ in range(30 + 5 * count):
            if self._projection is None:
                free = np.where(slopes > 0, here < last, here > first)
            else:
                positions[live[:, None], smooth] = here
                free = self._faces(self._projection, positions[live], slopes)[0]
            uphill = _along(free, slopes)
            direction = _along(free, _along(inverses, uphill))
            direction *= np.fmin(radii / _norms(direction), 1)[:, None]
            going = _dots(direction, uphill) > self._precision
            if not going.all():
                positions[live[:, None], smooth] = here
                live, free, direction = live[going], free[going], direction[going]
                here, values, slopes = here[going], values[going], slopes[going]
                radii, inverses = radii[going], inverses[going]
                if not len(live):
                    return
            if not self._spend(len(live), len(live)):
                break
            trial = positions[live]
            trial[:, smooth] = np.minimum(np.maximum(here + direction * units, first), last)
            allowed = self._allow(trial)
            there, (new_values, new_slopes) = trial[:, smooth], self._slopes(trial)
            step, better = (there - here) / units, (new_values > values) & allowed
            _update(inverses, step, _along(free, slopes - new_slopes))
            length = _norms(direction)
            radii = np.where(better, np.maximum(radii, 3 * length), length / 4)
            for old, new in ((here, there), (values, new_values), (slopes, new_slopes)):
                old[better] = new[better]
        positions[live[:, None], smooth] = here

    def _try_neighbours(self, positions: Floats, values: Floats) -> bool:
        """Move each point along each discrete axis in turn, in place. It returns whether any moved."""
        moved, rows = False, np.arange(len(positions))
        for place, axis in enumerate(self._axes):
            count = int(axis.last) + 1
            if isinstance(axis, Continuous) or count == 1:
                continue
            jumps = 2.0 ** np.arange(count.bit_length())
            for _ in range(count.bit_length()):
                few = count <= _FEW_VALUES or len(axis.columns) > 1
                options = np.arange(count)[None] if few else positions[:, place, None] + [*jumps, *-jumps]
                if not self._spend(len(rows) * options.shape[1], 0):
                    return False
                trials = np.repeat(positions[:, None], options.shape[1], axis=1)
                trials[:, :, place] = np.clip(options, 0, axis.last)
                found = self._values(trials.reshape(-1, len(self._axes))).reshape(len(rows), -1)
                best = found.argmax(axis=1)
                better = found[rows, best] > values + self._precision
                positions[better], values[better] = trials[rows, best][better], found[rows, best][better]
                moved |= bool(better.any())
                if few or not better.any():
                    break
        return moved


def approx_maximum(score: WithGradients, box: Box) -> Floats:
    """The best local maximum that is found for any score. `box.nearest` makes such a point exact."""
    search = LocalSearch(score, lambda points: score(points)[0], box)
    points, values = search.climb(search.promising(12, 1024))
    best: Floats = points[values.argmax()]
    return best


def _along(free: Floats | Mask, vectors: Floats) -> Floats:
    """Each vector times its own matrix, or its own mask."""
    found: Floats = vectors * free if free.ndim == 2 else (free @ vectors[:, :, None])[:, :, 0]
    return found


def _dots(first: Floats, second: Floats) -> Floats:
    dots: Floats = np.einsum("ij,ij->i", first, second)
    return dots


def _norms(rows: Floats) -> Floats:
    return np.sqrt(_dots(rows, rows))


def _update(inverses: Floats, step: Floats, change: Floats) -> None:
    """The BFGS update of each inverse Hessian. Where the score curves upward, steps grow instead."""
    curvature = _dots(step, change)
    concave = curvature > 1e-10 * _norms(step) * _norms(change)
    weight = np.where(concave, 1 / curvature, 0)
    image = (inverses @ change[:, :, None])[:, :, 0]
    mixed = (((1 + weight * _dots(change, image)) / 2)[:, None] * step - image) * weight[:, None]
    outer = mixed[:, :, None] * step[:, None, :]
    inverses += outer
    inverses += outer.transpose(0, 2, 1)
    inverses[~concave] *= 3
