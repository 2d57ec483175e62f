"""From exact observations to an exact model, by way of a fit in standard units.

The change of units is exact in both directions, and values are rounded while they are in standard units.
So a shift or a change of scale, in any column or in y, gives the same model in the new units.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp import kernels
from certified_gp.domains.candidates import Candidates
from certified_gp.kernels.approx import profile
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.limits import NUMBER_DIGITS
from certified_gp.numbers.exact.scalars import brief, nearest_float

MOST_SITES = 400  # a fit costs the cube of this, and a few hyperparameters need no more
_ORDERS = (Fraction(1, 2), Fraction(3, 2), Fraction(5, 2))
# Two labels are √2 apart once encoded. With this unit they are about as far apart as a column's two ends.
_LABEL_UNIT = Fraction(7, 5)

Measured = tuple[int, Fraction, Fraction | None]
"""A candidate, its value, and its noise variance, which is None unless it is known."""


class FitModel(NamedTuple):
    kernel: kernels.Kernel
    noise_variance: Fraction
    mean: Fraction


def fittable(kernel: kernels.Kernel) -> kernels.RBF | kernels.Matern:
    if isinstance(kernel, kernels.RBF) or (isinstance(kernel, kernels.Matern) and kernel.nu in _ORDERS):
        return kernel
    raise InputError("only one rbf kernel, or one matern kernel with nu = 0.5, 1.5 or 2.5, can be fitted")


def with_values(
    kernel: kernels.RBF | kernels.Matern, lengthscale: Sequence[Fraction], variance: Fraction
) -> kernels.Kernel:
    order = {"nu": kernel.nu} if isinstance(kernel, kernels.Matern) else {}
    return type(kernel)(lengthscale=lengthscale, variance=variance, dims=kernel.dims, **order)


class Fitter:
    """Fits models of the same kind as `given` on valid candidates, by maximum a posteriori.

    It finds the constant mean, the kernel's variance, the noise variance and one length scale for each
    column. All the labels of a text column share one.
    """

    def __init__(self, candidates: Candidates, given: FitModel) -> None:
        self._points, self._sites = candidates.points, candidates.sites
        self._given, self._kernel = given, fittable(given.kernel)
        self._columns = self._kernel.columns(candidates.dimension)
        widths = [len(candidates.categories.get(c, "x")) for c in range(candidates.columns.shape[1])]
        sources = np.repeat(np.arange(len(widths)), widths)[list(self._columns)]
        _, self._firsts, self._owners = np.unique(sources, return_index=True, return_inverse=True)
        self._axes = [
            (Fraction(0), _LABEL_UNIT) if source in candidates.categories else _axis(self._points, column)
            for source, column in zip(sources.tolist(), self._columns, strict=True)
        ]
        self._rows: dict[int, list[float]] = {}

    def fit(self, data: Sequence[Measured], start: FitModel | None = None) -> FitModel:
        """`start` is an earlier fit. Until two values differ there is no scale, so only the mean moves."""
        from certified_gp.search.fitting.approx_density import Density  # SciPy is slow to import

        values = [y for _, y, _ in data]
        low, high = min(values, default=self._given.mean), max(values, default=self._given.mean)
        if low == high or not self._columns:
            return self._given._replace(mean=(low + high) / 2)
        unit = high - low
        if max(unit.numerator, unit.denominator) >= 10 ** (NUMBER_DIGITS // 2 - 50):  # a variance has unit²
            raise InputError(
                f"no model can be fitted to values from {brief(low)} to {brief(high)}, which take too many "
                "digits to write out; correct the one that is wrong, or round them"
            )
        scaled = np.array([float((y - low) / unit) for y in values])
        centre, spread = scaled.mean(), scaled.std(ddof=1)
        known = np.array([0 if v is None else nearest_float(v / unit**2) for _, _, v in data])
        known = np.clip(known / spread**2, 1e-8, 1e8)

        # Replicates that share σ² become one row. An observation with a noise of its own stays alone.
        keys = [self._sites[index] if v is None else -1 - n for n, (index, _, v) in enumerate(data)]
        _, rows, groups, sizes = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)
        standard = (scaled - centre) / spread
        means = np.bincount(groups, standard) / sizes
        shares = np.array([data[row][2] is None for row in rows]) / sizes
        kept = _sample(means)
        density = Density(
            profile(self._kernel),
            np.array([self._row(data[row][0]) for row in rows[kept]]),
            self._owners,
            means[kept],
            shares[kept],
            known[rows[kept]],
            len(data) - len(rows),
            float(np.square(standard - means[groups]).sum()),
        )
        # The given kernel may be in any units, so a fit never starts from it.
        first = (
            self._standard(start, unit, spread)
            if start and fittable(start.kernel).parameters() != self._kernel.parameters()
            else None
        )
        found, mean = density.maximum(first)
        lengths = [_rounded(length) for length in found[:-2]]
        variance, noise = (unit**2 * _rounded(value * spread**2) for value in found[-2:])
        lengthscale = [lengths[n] * width for n, (_, width) in zip(self._owners, self._axes, strict=True)]
        kernel = with_values(self._kernel, lengthscale, variance)
        return FitModel(kernel, noise, low + unit * Fraction(f"{centre + spread * mean:.3f}"))

    def _row(self, index: int) -> list[float]:
        if index not in self._rows:
            point, axes = self._points.row(index), zip(self._columns, self._axes, strict=True)
            self._rows[index] = [float((point[column] - low) / width) for column, (low, width) in axes]
        return self._rows[index]

    def _standard(self, model: FitModel, unit: Fraction, spread: float) -> Floats:
        kernel = fittable(model.kernel)
        lengths = kernel.lengthscales(self._points.shape[1])
        variances = [nearest_float(v / unit**2) / spread**2 for v in (kernel.variance, model.noise_variance)]
        return np.array([*(nearest_float(lengths[n] / self._axes[n][1]) for n in self._firsts), *variances])


def _axis(points: ExactArray, column: int) -> tuple[Fraction, Fraction]:
    """The column's least value and the width of its range, or 1 for a constant column."""
    low, high = points.take(np.s_[:, column]).extremes()
    return low, high - low or Fraction(1)


def _sample(values: Floats) -> Indices:
    """At most MOST_SITES rows, spread evenly from the least value to the greatest."""
    ranks = np.linspace(0, len(values) - 1, min(len(values), MOST_SITES)).round().astype(np.intp)
    return np.argsort(values, kind="stable")[ranks]


def _rounded(value: float) -> Fraction:
    return Fraction(f"{value:.1e}")
