"""The posterior at each history length, as far as the listed factors show it."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, lru_cache
from typing import NamedTuple

from .certificate import Factor
from .factors import QUICK_BITS, Exact, Rounded, Vector, working_bits
from .formal import ZERO, Matrix, add, constant, enclose, exact_sum
from .intervals import Interval
from .kernels import entries
from .limits import require, size, spend, spend_dividing
from .problem import Observation, Problem


class Row(NamedTuple):
    site: int
    residual: Fraction
    noise: Fraction


@dataclass
class Estimate:
    """μ = mean + shift and v = variance - drop. A departure is kept apart, as it may be like exp(-10¹²)."""

    mean: Fraction
    variance: Fraction
    shift: Interval
    drop: Interval

    @staticmethod
    def exactly(mean: Fraction, variance: Fraction, bits: int) -> "Estimate":
        return Estimate(mean, variance, Interval(0, 0, 0, bits), Interval(0, 0, 0, bits))

    @cached_property
    def deviation(self) -> Interval:
        return (Interval.of(self.variance, self.drop.bits) - self.drop).sqrt()

    @cached_property
    def fall(self) -> Interval:
        """√variance - √v, without cancellation."""
        root = Interval.of(self.variance, self.drop.bits).sqrt()
        return root if root.zero else self.drop / (root + self.deviation)


class History:
    """The observations of a run whose problem is valid."""

    def __init__(self, problem: Problem, trace: list[tuple[int, Fraction]], picked: set[int]) -> None:
        self.problem, self.kernel = problem, entries(problem.kernel, problem.points)
        later = [Observation(site, y, problem.noise) for site, y in trace[len(problem.initial) :]]
        self.rows = [
            Row(problem.site(j), y - problem.mean[j], noise) for j, y, noise in problem.initial + later
        ]
        self.visited = {problem.twin[j]: t for t, (j, _) in reversed(list(enumerate(trace)))}
        self.noiseless = {row.site: t for t, row in reversed(list(enumerate(self.rows))) if row.noise == 0}
        self.picked = picked
        self.prior_variance = lru_cache(maxsize=1024)(self._prior_variance)
        self.enclosure = lru_cache(maxsize=4096)(lambda i, j, bits: enclose(self.kernel(i, j), bits))

    def _prior_variance(self, j: int) -> Fraction:
        variance: Fraction = self.kernel(j, j).get((), ZERO) + self.problem.added[j]  # rational by lemma K3
        return variance

    def eligible(self, j: int, t: int) -> bool:
        problem = self.problem
        if not 0 <= j < problem.selectable:
            return False
        return "no_repeats" not in problem.flags or self.visited.get(problem.twin[j], t) >= t

    def merged(self, t: int) -> list[Row]:
        """Lemma P2: one row for each site among the first t observations."""
        groups = defaultdict(list)
        spend(40 * len(self.rows))
        for row in self.rows[:t]:
            groups[row.site].append(row)
        return [group[0] if len(group) == 1 else _merge(group) for group in groups.values()]

    def covariance(self, rows: list[Row]) -> Matrix:
        return lambda i, j: add(
            self.kernel(rows[i].site, rows[j].site), constant(rows[i].noise if i == j else ZERO)
        )

    def known(self, j: int, t: int, bits: int) -> Estimate | None:
        """Lemma P4, at a site that was observed without noise."""
        when = self.noiseless.get(self.problem.site(j), t)
        if when >= t:
            return None
        return Estimate.exactly(self.problem.mean[j] + self.rows[when].residual, self.problem.added[j], bits)


def _merge(group: list[Row]) -> Row:
    noiseless = [row for row in group if row.noise == 0]
    require(len(noiseless) < 2, "P1", "a site is observed twice without noise", at=group[0].site)
    if noiseless:
        return noiseless[0]
    noise = 1 / exact_sum(1 / row.noise for row in group)
    return Row(group[0].site, noise * exact_sum(row.residual / row.noise for row in group), noise)


class RoundedView:
    """Enclosures by lemma P3, from one factor at one working precision."""

    def __init__(self, history: History, rows: list[Row], factor: Factor, bits: int) -> None:
        self.history, self.rows, self.bits = history, rows, bits
        self.factor = Rounded(history.covariance(rows), factor, bits)
        self._columns: dict[int, Vector] = {}
        self._latest = -1
        self._residuals = Vector(self.factor, [])

    def residuals(self, n: int) -> Vector:
        if len(self._residuals.entries) < n:
            rows = self.rows[: len(self.factor.rows)]
            self._residuals = Vector(self.factor, [Interval.of(row.residual, self.bits) for row in rows])
        return self._residuals

    def column(self, j: int, n: int) -> Vector:
        """k_t(x_j). Those of the picks and of the latest other candidate are kept."""
        if j not in self.history.picked and j != self._latest:
            self._columns.pop(self._latest, None)
            self._latest = j
        if j not in self._columns or len(self._columns[j].entries) < n:
            enclosure, bits = self.history.enclosure, self.bits
            self._columns[j] = Vector(self.factor, [enclosure(row.site, j, bits) for row in self.rows[:n]])
        return self._columns[j]

    def estimate(self, j: int, n: int) -> Estimate:
        k, inner = self.column(j, n), self.factor.inner
        shift, drop = inner(k, self.residuals(n), n), inner(k, k, n).nonnegative()
        return Estimate(self.history.problem.mean[j], self.history.prior_variance(j), shift, drop)

    def differences(self, i: int, j: int, n: int) -> tuple[Interval, Interval]:
        """Lemma C3: the shift and the drop of i, less those of j. Here k_i + k_j = 2 k_i - Δk."""
        kernel, inner = self.history.kernel, self.factor.inner
        gaps = [add(kernel(row.site, i), kernel(row.site, j), -1) for row in self.rows[:n]]
        gap = Vector(self.factor, [enclose(entry, self.bits) for entry in gaps])
        drop = inner(gap, self.column(i, n), n).times(2) - inner(gap, gap, n)
        return inner(gap, self.residuals(n), n), drop


class ExactView:
    """Exact values by lemma D2, for the candidates whose entries are rational."""

    bits = QUICK_BITS + 1  # its place among the views: after the quick ones

    def __init__(self, history: History, rows: list[Row], factor: Factor) -> None:
        self.history, self.rows, self.factor = history, rows, Exact(history.covariance(rows), factor)
        self._residuals = lru_cache(maxsize=None)(
            lambda n: self.factor.image([constant(r.residual) for r in rows[:n]])
        )

    def estimate(self, j: int, n: int) -> Estimate | None:
        z = self.factor.image([self.history.kernel(row.site, j) for row in self.rows[:n]])
        if z is None:
            return None
        mean = self.history.problem.mean[j] + self.factor.inner(z, self._residuals(n) or [])
        variance = self.history.prior_variance(j) - self.factor.inner(z, z)
        spend_dividing(4, size(mean, variance))
        return Estimate.exactly(mean, variance, self.bits)


View = RoundedView | ExactView


class Views:
    """The views of each factor. They are shared, so a later step only adds rows to an earlier one's work."""

    def __init__(self, history: History, factors: list[Factor]) -> None:
        self.history, self.factors = history, factors
        self._views: dict[int, list[View]] = {}

    def of(self, position: int) -> list[View]:
        if position not in self._views:
            history, factor = self.history, self.factors[position]
            rows = history.merged(factor.merged) + history.rows[factor.merged :]
            if factor.precision is None:
                self._views[position] = [ExactView(history, rows, factor)]
            else:
                self._views[position] = [
                    RoundedView(history, rows, factor, w) for w in working_bits(factor.precision)
                ]
        return self._views[position]


class Posterior:
    """The posterior after t observations. To construct it is to check rule P1."""

    def __init__(self, views: Views, t: int, listed: list[int], step: int | None) -> None:
        self.history, self.t = views.history, t
        self._views: list[tuple[View, int]] = []
        require(bool(listed) == (t > 0), "P1", "factors are listed exactly when t >= 1", step)
        for position in dict.fromkeys(listed):
            usable = 0 <= position < len(views.factors) and 0 <= views.factors[position].merged <= t
            require(usable, "P1", f"there is no factor {position} for t = {t}", step)
            own = views.of(position)
            n = len(own[0].rows) - (len(self.history.rows) - t)
            proved = any(view.factor.definite(n) for view in own)
            require(proved, "P1", f"factor {position} does not show that C_{t} is positive definite", step)
            self._views += [(view, n) for view in own]
        self._views.sort(key=lambda item: item[0].bits)
        if t == 0:
            self._views = [(ExactView(self.history, [], Factor(0, None, [])), 0)]

    def views(self) -> Iterator[tuple[View, int]]:
        """Each view that works, cheapest first, with its number of rows."""
        return ((view, n) for view, n in self._views if view.factor.definite(n))

    def estimate(self, view: View, n: int, j: int) -> Estimate | None:
        return self.history.known(j, self.t, view.bits) or view.estimate(j, n)
