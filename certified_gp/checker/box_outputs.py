"""One output of a model over a box: its posterior, its norm and its remainders (proofs/boxes.md)."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cache, cached_property
from typing import NamedTuple

from .box_cells import Box
from .box_clearance import Clearance
from .box_features import NOTHING, Features, Remainder
from .box_grid import Codes, Grid
from .candidates import Repeated, point_key
from .certificate import Factor
from .formal import ZERO
from .intervals import Interval
from .kernels import Kernel, is_valid_by_theorem
from .limits import Rejected, require, spend
from .posterior import History, Observation, Pool, Posterior, Proofs, RoundedView, Views

Point = list[Fraction]


class Data(NamedTuple):
    """The kernel reads a · x + b for a column x of the box, where (a, b) is `maps[column]`, or else x.

    An *anchor* is a fixed point, with a jitter, whose covariances with the vertices a score needs. The
    factors then have a further row for each, as for an observation with the jitter as its noise.
    """

    kernel: Kernel
    x: list[Point]  # as the kernel reads them
    y: list[Fraction]
    noises: list[Fraction]
    mean: Fraction
    added: Fraction
    maps: dict[int, tuple[Fraction, Fraction]]
    anchors: Sequence[tuple[Point, Fraction]] = ()

    def read(self, column: int, value: Fraction) -> Fraction:
        return value * self.maps[column][0] + self.maps[column][1] if column in self.maps else value


class Output:
    """To construct it is to check rule B1. All means have the prior mean taken off.

    `variance` is V of lemma X8, `fit` is F, and `norm` is N. `depth` is T of lemma X10.
    """

    def __init__(self, data: Data, factors: list[Factor], depth: int | None, box: Box) -> None:
        self.data, self.count, self._factors, self._depth = (
            data,
            len(data.x) + len(data.anchors),
            factors,
            depth,
        )
        self._fixed = data.x + [x for x, _ in data.anchors]
        self._noises = data.noises + [jitter for _, jitter in data.anchors]
        sized = len(data.x) == len(data.y) == len(data.noises) and all(
            len(x) == box.width for x in self._fixed
        )
        require(sized, "B1", "the sizes of x, y, noise_variance and the box do not agree")
        require(min([*self._noises, data.added]) >= 0, "B1", "a variance is negative")
        for leaf in data.kernel.leaves():
            valid = is_valid_by_theorem(leaf, box.width)
            require(valid, "B1", f"lemma K1 does not cover this {leaf.type} kernel")
        fixed = {c: data.read(c, low) for c, low in enumerate(box.low) if low == box.high[c]}
        self.features = Features(data.kernel, box.width, fixed)
        self._proofs: Proofs = {}
        self._first = {point_key(x): j for j, x in reversed(list(enumerate(self._fixed)))}
        corner = [max(abs(a), abs(b)) for a, b in zip(*self.read([box.low, box.high]), strict=True)]
        self.posterior = self.at([corner])
        self.variance = self.posterior.history.diagonal(self.count)
        rounded = [(view, n) for view, n in self.posterior.views() if isinstance(view, RoundedView)]
        self.view = rounded[-1][0] if rounded else None
        self._rows = rounded[-1][1] if rounded else 0
        self.fit = self.norm = NOTHING
        if self.view:
            residuals = self.view.residuals(self._rows)
            self.fit = self.view.factor.inner(residuals, residuals, self._rows)
            self.norm = self._norm(self.view) if depth is None else self.fit.sqrt()

    def read(self, points: list[Point]) -> list[Point]:
        """Points of the box, as the kernel reads them."""
        spend(40 * len(points) * len(self.data.maps))
        return [[*map(self.data.read, range(len(x)), x)] for x in points] if self.data.maps else points

    def at(self, points: list[Point], with_anchors: bool = False) -> Posterior:
        """For points as the kernel reads them. They are numbered from `count`, after sites and anchors."""
        data, rows = self.data, self._fixed + points
        # A point that repeats an observed one is the same site, so lemma P4 may give its moments exactly.
        site: Callable[[int], int] = cache(lambda j: self._first.get(point_key(rows[j]), int(j)))
        pool = Pool(data.kernel, rows, Repeated(ZERO, len(rows)), Repeated(data.added, len(rows)), site)
        residuals = [y - data.mean for y in data.y] + [ZERO] * len(data.anchors)
        history = History(pool, [*map(Observation, range(self.count), residuals, self._noises)])
        t = self.count if with_anchors else len(data.x)
        listed = [*range(len(self._factors))] if t or not data.anchors else []
        return Posterior(Views(history, self._factors, self._proofs), t, listed, None)

    def _norm(self, view: RoundedView) -> Interval:
        """Lemma X5."""
        square = self.fit
        for site, residual, noise in view.rows[: self._rows]:
            if noise:
                misfit = abs(Interval.of(residual, view.bits) - view.estimate(site, self._rows).shift)
                square -= (misfit * misfit).times(1 / noise)
        return square.upper().sqrt()

    @cached_property
    def inverse_size(self) -> Interval:
        """Λ, for lemmas X8 and X10. Both need a mixture."""
        self.features.require_mixture(everywhere=True)
        if self.view is None:
            raise Rejected("B4", "a reach or a depth needs observations")
        factor, count = self.view.factor, self._rows
        spend(count * count * 20)
        columns = map(self.view.unit_vector, range(count))
        return sum((factor.inner(column, column, count) for column in columns), NOTHING).times(count).sqrt()

    def remainders(
        self, widths: dict[int, Fraction], grid: Grid, vertices: Codes
    ) -> Iterator[tuple[Remainder | None, Codes]]:
        """The vertices of cells with these widths, by remainder. Cells that are only vertices have none."""
        maps, clearance = self.data.maps, self._clearance
        own = {c: width * abs(maps[c][0]) if c in maps else width for c, width in widths.items()}
        plain = self.features.remainder(own) if own else None
        if clearance and plain:
            points = (self.read(grid.points([code]))[0] for code in vertices)
            yield from clearance.by_remainder(zip(vertices, points, strict=True), own, plain)
        else:
            yield plain, vertices

    def remainder_cost(self) -> int:
        """For each vertex."""
        return 5000 + 1000 * self.count if self._clearance else 0

    @cached_property
    def _clearance(self) -> Clearance | None:
        if self._depth is None:
            return None
        return Clearance(self.data.kernel, self.features, self.data.x, self.inverse_size, self._depth)
