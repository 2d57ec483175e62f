"""One output of a model over a box: its posterior, its norm and its remainders (proofs/boxes.md)."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import cache, cached_property

from ..arithmetic.doubles import above, rounded, up
from ..arithmetic.formal import ONE, ZERO, exact_sum
from ..arithmetic.intervals import Interval
from ..limits import Rejected, spend
from ..model.bounds import Bounds
from ..model.candidates import Repeated, point_key
from ..model.kernels import Points
from ..model.outputs import Output, Point
from ..model.posterior import History, Observation, Pool, Posterior, RoundedView
from .axes import Box
from .grid import Codes, Grid
from .raised import Between, Raised
from .remainders import NOTHING, Clearance, Features, Remainder

Maps = dict[int, tuple[Fraction, Fraction]]  # (a, b) for each column x that the kernel reads as a · x + b


class BoxOutput:
    """A valid output as the lemmas see it, with the prior mean taken off all means.

    `variance` is V of lemma X8, `total` is V + a, `fit` is F, and `norm` is N. `depth` is T of lemma X10. A
    `joint` posterior has a further row for each anchor, as for an observation with the jitter as its noise.
    """

    def __init__(
        self,
        output: Output,
        posterior: Posterior,
        box: Box,
        depth: int | None,
        maps: Maps,
        joint: Posterior | None = None,
    ) -> None:
        self.data, self.posterior, self.box, self._depth = output, posterior, box, depth
        self.maps, self.joint, self.anchors = maps, joint, joint.t - posterior.t if joint else 0
        low, high = self.read([box.low, box.high])
        fixed = {column: low[column] for column in range(box.width) if box.low[column] == box.high[column]}
        self.features = Features(output.kernel, box.width, fixed)
        self.variance = self.diagonal([max(abs(a), abs(b)) for a, b in zip(low, high, strict=True)])
        self.total = self.variance + output.added[0]
        # The prior mean at a point x of the box is `output.means[0]` + start + slopes · x.
        lines = [maps.get(column, (ONE, ZERO)) for column in range(box.width)]
        self.slopes = [slope * a for slope, (a, _) in zip(output.slopes, lines, strict=True)]
        self.start = exact_sum(slope * b for slope, (_, b) in zip(output.slopes, lines, strict=True))
        self._finest, self.fit, self.norm = posterior.finest(), NOTHING, NOTHING
        if self._finest:
            view, n = self._finest
            self.fit = view.factor.inner(view.residuals(n), view.residuals(n), n)
            self.norm = self._norm(view, n) if depth is None else self.fit.sqrt()
        self._of_cell = cache(self._cell)

    def coordinate(self, column: int, value: Fraction) -> Fraction:
        return value * self.maps[column][0] + self.maps[column][1] if column in self.maps else value

    def read(self, points: list[list[Fraction]]) -> list[list[Fraction]]:
        """Points of the box, as the kernel reads them."""
        spend(40 * len(points) * len(self.maps))
        return [[*map(self.coordinate, range(len(x)), x)] for x in points] if self.maps else points

    def at(self, points: Points, posterior: Posterior | None = None) -> tuple[Posterior, range]:
        """Its own posterior, or the joint one, at points as the kernel reads them, and their indices."""
        posterior = posterior or self.posterior
        rows = posterior.history.rows
        start = max((row.site + 1 for row in rows), default=0)
        own = [*self.data.pool.points[:start], *points]
        # A point that repeats an observed one is the same site, so lemma P4 may give its moments exactly.
        observed = {point_key(own[row.site]): row.site for row in rows}
        site: Callable[[int], int] = cache(lambda j: observed.get(point_key(own[j]), int(j)))
        means, added = Repeated(ZERO, len(own)), Repeated(self.data.added[0], len(own))
        history = History(Pool(self.data.kernel, own, means, added, site), [*map(Observation._make, rows)])
        return posterior.over(history), range(start, len(own))

    def diagonal(self, point: Point) -> Fraction:
        return History(Pool(self.data.kernel, [point], (), ()), []).diagonal(0)

    def _norm(self, view: RoundedView, n: int) -> Interval:
        """Lemma X5."""
        square = self.fit
        for site, residual, noise in view.rows[:n]:
            if noise:
                misfit = abs(Interval.of(residual, view.bits) - view.estimate(site, n).shift)
                square -= (misfit * misfit).times(1 / noise)
        return square.upper().sqrt()

    @cached_property
    def inverse_size(self) -> Interval:
        """Λ, for lemmas X8 and X10. Both need a mixture."""
        self.features.require_mixture(everywhere=True)
        if self._finest is None:
            raise Rejected("B4", "a reach or a depth needs observations")
        view, n = self._finest
        spend(n * n * 20)
        columns = map(view.unit_vector, range(n))
        return sum((view.factor.inner(column, column, n) for column in columns), NOTHING).times(n).sqrt()

    @cached_property
    def _clearance(self) -> Clearance | None:
        if self._depth is None:
            return None
        return Clearance(self.data.kernel, self.features, self.data.x, self.inverse_size, self._depth)

    def remainder_cost(self) -> int:
        """For each vertex."""
        return 5000 + 1000 * len(self.data.y) if self._clearance else 0

    def _cell(self, *widths: tuple[int, Fraction]) -> tuple[dict[int, Fraction], Remainder, Interval]:
        """The widths that the kernel sees, the remainder without lemma X10, and the diameter Δ."""
        own = {c: width * abs(self.maps[c][0]) if c in self.maps else width for c, width in widths}
        features, remainder = self.features, self.features.remainder(own)
        return own, remainder, (features.at_gap({}) - features.at_gap(own)).times(2).sqrt()

    def remainders(
        self, widths: dict[int, Fraction], grid: Grid, vertices: Codes
    ) -> Iterable[tuple[Remainder | None, Codes]]:
        """The vertices of cells with these widths, by remainder. Cells that are only vertices have none."""
        if not widths:
            return [(None, vertices)]
        own, plain, _ = self._of_cell(*widths.items())
        if not self._clearance:
            return [(plain, vertices)]
        points = self.read(grid.points(vertices))
        return self._clearance.by_remainder(zip(vertices, points, strict=True), own, plain)

    def between(self, widths: dict[int, Fraction], grid: Grid, vertices: Codes) -> Between:
        """For cells with some width. Lemma X10 changes only the error of a remainder."""
        (_, plain, diameter), fit = self._of_cell(*widths.items()), above(self.fit.sqrt())
        errors = [above(plain.error)] * len(vertices)
        if self._clearance:
            by_code: dict[int, float] = {}
            for remainder, codes in self.remainders(widths, grid, vertices):
                by_code |= dict.fromkeys(codes, above((remainder or plain).error))
            errors = [*map(by_code.__getitem__, vertices)]
        return Between(above(plain.stretch), errors, above(self.norm), up(fit * fit), above(diameter))

    def anywhere(self, lift: Interval) -> Raised:
        """Lemma X8: any point whose lift is at most this in size."""
        corners = zip(self.slopes, self.box.low, self.box.high, strict=True)
        terms = [(slope * low, slope * high) for slope, low, high in corners]
        least, most = (exact_sum([self.start, *map(end, terms)]) for end in (min, max))
        ends = Bounds([-above(lift)], [above(lift)], [0], [rounded(self.total, 1)])
        trend = [rounded(least, -1)], [rounded(most, 1)]
        return Raised(ends, self.data.means[0], self.total, None, trend)
