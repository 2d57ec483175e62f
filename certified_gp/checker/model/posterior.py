"""The posterior at each history length, as far as the listed factors show it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, cached_property, lru_cache
from typing import Any, NamedTuple

from ..arithmetic.formal import LADDER, ZERO, Matrix, add, constant, enclose, exact_sum, rational_value
from ..arithmetic.intervals import Interval
from ..limits import Beyond, require, size, spend, spend_dividing
from .factors import QUICK_BITS, Exact, Factor, Rounded, Vector, working_bits
from .kernels import Kernel, Points, entries


class Pool(NamedTuple):
    """A prior on a finite list of points. The caller has shown that the kernel is valid, and PSD on them."""

    kernel: Kernel
    points: Points
    mean: Sequence[Fraction]
    added: Sequence[Fraction]  # variances, added to those of the posterior
    site: Callable[[int], int] = int  # one index for all the points that lemma P2 calls one site


class Observation(NamedTuple):
    site: int
    y: Any
    noise: Any


class Row(NamedTuple):
    site: int
    residual: Fraction
    noise: Fraction


@dataclass(eq=False)
class Estimate:
    """μ = mean + shift and v = variance - drop. A departure is kept apart, as it may be like exp(-10¹²)."""

    mean: Fraction
    variance: Fraction
    shift: Interval
    drop: Interval

    @staticmethod
    def exactly(mean: Fraction, variance: Fraction, bits: int) -> "Estimate":
        return Estimate(mean, variance, Interval(0, 0, 0, bits), Interval(0, 0, 0, bits))

    def sharper(self) -> Iterator["Estimate"]:
        """The same moments with more bits, if they are exact, since then no factor limits the precision."""
        ladder = LADDER[1:5] if self.shift.zero and self.drop.zero else ()
        return (Estimate.exactly(self.mean, self.variance, bits) for bits in ladder)

    @property
    def full_mean(self) -> Interval:
        return Interval.of(self.mean, self.shift.bits) + self.shift

    @property
    def full_variance(self) -> Interval:
        return Interval.of(self.variance, self.drop.bits) - self.drop

    @cached_property
    def deviation(self) -> Interval:
        return self.full_variance.sqrt()

    @cached_property
    def fall(self) -> Interval:
        """√variance - √v, without cancellation."""
        root = Interval.of(self.variance, self.drop.bits).sqrt()
        return root if root.zero else self.drop / (root + self.deviation)


class History:
    """Observations at points of a pool. The columns of the `kept` points are computed only once."""

    def __init__(self, pool: Pool, observations: Sequence[Observation], kept: Collection[int] = ()) -> None:
        self.pool, self.kernel, self.kept = pool, entries(pool.kernel, pool.points), set(kept)
        self.rows = [Row(pool.site(j), y - pool.mean[j], noise) for j, y, noise in observations]
        self.noiseless = {row.site: t for t, row in reversed(list(enumerate(self.rows))) if row.noise == 0}
        self.prior_variance = lru_cache(maxsize=1024)(lambda j: self.prior_variances([j])[0])
        self._enclosure = lru_cache(maxsize=2**16)(lambda i, j, bits: enclose(self.kernel(i, j), bits))

    def enclosure(self, i: int, j: int, bits: int) -> Interval:
        return self._enclosure(i, j, bits) if i < j else self._enclosure(j, i, bits)

    def prior_variances(self, indices: Sequence[int]) -> list[Fraction]:
        """With the added variances. Where those are one object and the diagonal is constant, so are these."""
        added = [self.pool.added[j] for j in indices]
        if not self.pool.kernel.constant_diagonal():
            return [self.diagonal(j) + own for j, own in zip(indices, added, strict=True)]
        spend(3 * len(added))
        sums = {key: self.diagonal(0) + own for key, own in {id(own): own for own in added}.items()}
        return [sums[id(own)] for own in added]

    def diagonal(self, j: int) -> Fraction:
        variance = rational_value(self.kernel(j, j))
        if variance is None:  # lemma K3 excludes it for the kernels that it lists
            raise Beyond("a prior variance is not rational")
        return variance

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
        when = self.noiseless.get(self.pool.site(j), t)
        if when >= t:
            return None
        return Estimate.exactly(self.pool.mean[j] + self.rows[when].residual, self.pool.added[j], bits)


def _merge(group: list[Row]) -> Row:
    noiseless = [row for row in group if row.noise == 0]
    require(len(noiseless) < 2, "S3", "a site is observed twice without noise", at=group[0].site)
    if noiseless:
        return noiseless[0]
    noise = 1 / exact_sum(1 / row.noise for row in group)
    return Row(group[0].site, noise * exact_sum(row.residual / row.noise for row in group), noise)


class RoundedView:
    """Enclosures by lemma P3, from one factor at one working precision."""

    def __init__(self, history: History, rows: list[Row], factor: Rounded) -> None:
        self.history, self.rows, self.factor, self.bits = history, rows, factor, factor.bits
        self._columns: dict[int, Vector] = {}
        self._latest = -1
        self._units: dict[int, Vector] = {}
        self._residuals = Vector(self.factor, [])

    def residuals(self, n: int) -> Vector:
        if len(self._residuals.entries) < n:
            rows = self.rows[: len(self.factor.rows)]
            self._residuals = Vector(self.factor, [Interval.of(row.residual, self.bits) for row in rows])
        return self._residuals

    def unit_vector(self, i: int) -> Vector:
        count = len(self.factor.rows)
        return Vector(self.factor, [Interval(n == i, n == i, 0, self.bits) for n in range(count)])

    def weights(self, n: int) -> list[Interval]:
        """C⁻¹r, for the first n rows."""
        for i in range(n):
            if i not in self._units or len(self._units[i].entries) < n:
                self._units[i] = self.unit_vector(i)
        return [self.factor.inner(self._units[i], self.residuals(n), n) for i in range(n)]

    def column(self, j: int, n: int) -> Vector:
        """k_t(x_j). Those of the kept points and of the latest other one are stored."""
        if j not in self.history.kept and j != self._latest:
            self._columns.pop(self._latest, None)
            self._latest = j
        if j not in self._columns or len(self._columns[j].entries) < n:
            enclosure, bits = self.history.enclosure, self.bits
            self._columns[j] = Vector(self.factor, [enclosure(row.site, j, bits) for row in self.rows[:n]])
        return self._columns[j]

    def estimate(self, j: int, n: int) -> Estimate:
        k, inner = self.column(j, n), self.factor.inner
        shift, drop = inner(k, self.residuals(n), n), inner(k, k, n).nonnegative()
        return Estimate(self.history.pool.mean[j], self.history.prior_variance(j), shift, drop)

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

    def __init__(self, history: History, rows: list[Row], factor: Exact) -> None:
        self.history, self.rows, self.factor = history, rows, factor
        self._residuals = cache(lambda n: factor.image([constant(row.residual) for row in rows[:n]]))

    def estimate(self, j: int, n: int) -> Estimate | None:
        z = self.factor.image([self.history.kernel(row.site, j) for row in self.rows[:n]])
        if z is None:
            return None
        mean = self.history.pool.mean[j] + self.factor.inner(z, self._residuals(n) or [])
        variance = self.history.prior_variance(j) - self.factor.inner(z, z)
        spend_dividing(4, size(mean, variance))
        return Estimate.exactly(mean, variance, self.bits)


View = RoundedView | ExactView
Proofs = dict[int, tuple[list[Row], Sequence[Rounded | Exact]]]  # for each factor, what has been shown of it


class Views:
    """The views of each factor. They are shared, so a later step only adds rows to an earlier one's work.

    Histories with the same observations, at the same points and indices, may share their `proofs`.
    """

    def __init__(self, history: History, factors: list[Factor], proofs: Proofs | None = None) -> None:
        self.history, self.factors, self.proofs = history, factors, {} if proofs is None else proofs
        self._views: dict[int, list[View]] = {}

    def of(self, position: int) -> list[View]:
        history, factor = self.history, self.factors[position]
        if position not in self.proofs:
            rows = history.merged(factor.merged) + history.rows[factor.merged :]
            matrix, bits = history.covariance(rows), factor.precision
            rounded = [] if bits is None else [Rounded(matrix, factor, w) for w in working_bits(bits)]
            self.proofs[position] = rows, rounded or [Exact(matrix, factor)]
        if position not in self._views:
            rows, proofs = self.proofs[position]
            self._views[position] = [
                RoundedView(history, rows, own) if isinstance(own, Rounded) else ExactView(history, rows, own)
                for own in proofs
            ]
        return self._views[position]


class Posterior:
    """The posterior after t observations. To construct it is to check rule S3."""

    def __init__(self, views: Views, t: int, listed: list[int], step: int | None) -> None:
        self.history, self.t, self._source, self._listed = views.history, t, views, listed
        self._views: list[tuple[View, int]] = []
        require(bool(listed) == (t > 0), "S3", "factors are listed exactly when t >= 1", step)
        for position in dict.fromkeys(listed):
            usable = 0 <= position < len(views.factors) and 0 <= views.factors[position].merged <= t
            require(usable, "S3", f"there is no factor {position} for t = {t}", step)
            own = views.of(position)
            n = len(own[0].rows) - (len(self.history.rows) - t)
            proved = any(view.factor.definite(n) for view in own)
            require(proved, "S3", f"factor {position} does not show that C_{t} is positive definite", step)
            self._views += [(view, n) for view in own]
        self._views.sort(key=lambda item: item[0].bits)
        if t == 0:
            self._views = [(ExactView(self.history, [], Exact(self.history.kernel, Factor(0, None, []))), 0)]

    def over(self, history: History) -> "Posterior":
        """The same posterior on another pool, whose history has the same rows at the same points."""
        views = Views(history, self._source.factors, self._source.proofs)
        return Posterior(views, self.t, self._listed, None)

    def views(self) -> Iterator[tuple[View, int]]:
        """Each view that works, cheapest first, with its number of rows."""
        return ((view, n) for view, n in self._views if view.factor.definite(n))

    def finest(self) -> tuple[RoundedView, int] | None:
        """The last of those that are rounded."""
        rounded = [(view, n) for view, n in self.views() if isinstance(view, RoundedView)]
        return rounded[-1] if rounded else None

    def estimate(self, view: View, n: int, j: int) -> Estimate | None:
        return self.history.known(j, self.t, view.bits) or view.estimate(j, n)

    def estimates(self, j: int) -> Iterator[Estimate]:
        """The moments of point j from each view in turn, the cheapest first."""
        return filter(None, (self.estimate(view, n, j) for view, n in self.views()))


def condition(history: History, factors: list[Factor]) -> Posterior:
    """The posterior after all the observations. Each factor must show that their C is positive definite."""
    return Posterior(Views(history, factors), len(history.rows), [*range(len(factors))], None)
