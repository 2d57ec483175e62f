"""Other libraries' kernels written exactly with ours, where a length scale would be an irrational root."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.exact.arrays import Floats
from certified_gp.exact.numbers import Number

_MOST_LABELS = 2000


def lengths_for(weight: Number) -> list[Number]:
    """At most four rational ℓ with Σ 1/ℓ² = `weight`, by Lagrange's theorem. Read a column once for each."""
    from sympy.solvers.diophantine.diophantine import sum_of_four_squares

    if isinstance(weight, float) or weight <= 0:
        return [weight]  # which validation reports
    whole = weight.numerator * weight.denominator
    return [Fraction(weight.denominator, int(root)) for root in sum_of_four_squares(whole) if root]


def weighted(columns: Sequence[int], weights: Sequence[Number]) -> tuple[list[int], list[Number]]:
    """The `dims` and `lengthscale` under which r² = Σ weights[d] · Δ_d²."""
    known = {weight: lengths_for(weight) for weight in set(weights)}
    pairs = [(c, length) for c, weight in zip(columns, weights, strict=True) for length in known[weight]]
    return [column for column, _ in pairs], [length for _, length in pairs]


def reciprocal(value: Number) -> Number:
    return 1 / value if value else value


class Columns:
    """The points that a kernel reads, with a 0/1 column appended for each label of a categorical one."""

    def __init__(self, points: Floats) -> None:
        self.points, self.width = points, points.shape[1]
        self._indicators: dict[int, range] = {}

    def hamming(self, columns: Sequence[int], weights: Sequence[Number]) -> kernels.Kernel:
        """exp(−Σ weights[d] · [x_d ≠ x'_d]). It is an RBF kernel, as two labels differ in two indicators."""
        spread = [(c, w) for column, w in zip(columns, weights, strict=True) for c in self._encoded(column)]
        spread = [(column, weight) for column, weight in spread if weight != 0]
        if not spread:
            return kernels.Constant()
        dims, lengths = weighted([column for column, _ in spread], [weight for _, weight in spread])
        return kernels.RBF(lengths, dims=dims)

    def _encoded(self, column: int) -> range:
        if column not in self._indicators:
            labels, start = np.unique(self.points[:, column]), self.points.shape[1]
            if start + len(labels) > self.width + _MOST_LABELS:
                raise UnsupportedModelError(f"a categorical kernel may have at most {_MOST_LABELS:,} labels")
            self.points = np.column_stack([self.points, self.points[:, [column]] == labels])
            self._indicators[column] = range(start, start + len(labels))
        return self._indicators[column]

    def finish(self, kernel: kernels.Kernel) -> kernels.Kernel:
        """Keep the parts of a newly built kernel that read all columns to the original ones."""
        for leaf in kernel.leaves() if self._indicators else ():
            if isinstance(leaf, kernels.Named) and leaf.dims is None:
                leaf.dims = tuple(range(self.width))
        return kernel

    @property
    def note(self) -> str:
        return "categorical columns encoded one-hot" if self._indicators else ""
