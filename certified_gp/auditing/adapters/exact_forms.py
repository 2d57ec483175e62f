"""Other libraries' kernels written exactly with ours, where a length scale would be an irrational root."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.agreement import probe_points
from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.auditing.adapters.spaces import MOST_LABELS, undeclared_category
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import Number, exact

Table: TypeAlias = dict[int, float]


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
    """The columns that our kernel reads. A categorical one becomes a 0/1 indicator for each of its labels.

    Build the kernel on the columns of `points` and on those that `indicators` gives, and then call `finish`.
    """

    def __init__(self, points: Floats) -> None:
        self.points, self.width = points, points.shape[1]
        # Each of our columns is a column of the points, or says whether that has a label, or looks it up.
        self._layout: list[tuple[int, float | Table | None]] = [(c, None) for c in range(self.width)]
        self._labels: dict[int, list[float]] = {}

    def looked_up(self, column: int, table: Table) -> int:
        """The position of the column that holds the table's value for the whole number in `column`."""
        if (column, table) not in self._layout:
            self._layout.append((column, table))
        return self._layout.index((column, table))

    def indicators(self, columns: Sequence[int], weights: Sequence[Number]) -> tuple[list[int], list[Number]]:
        """Columns and weights whose weighted squared differences add up to Σ weights[d] · [x_d ≠ x'_d]."""
        pairs: list[tuple[int, Number]] = []
        for column, weight in zip(columns, weights, strict=True):
            labels = self._labels[column] = np.unique(self.points[:, column]).tolist()
            if labels == [0, 1]:
                pairs.append((column, weight))
                continue
            if len(self._layout) + len(labels) > self.width + MOST_LABELS:
                raise UnsupportedModelError(f"a categorical kernel may have at most {MOST_LABELS:,} labels")
            known = {label for c, label in self._layout if c == column}
            self._layout += [(column, label) for label in labels if label not in known]
            # Two different labels differ in two indicators.
            positions = [p for p, (c, label) in enumerate(self._layout) if c == column and label is not None]
            pairs += [(position, weight / 2) for position in positions]
        return [column for column, _ in pairs], [weight for _, weight in pairs]

    def hamming(self, columns: Sequence[int], weights: Sequence[Number]) -> kernels.Kernel:
        """exp(−Σ weights[d] · [x_d ≠ x'_d]), as an RBF kernel."""
        pairs = [(column, 2 * weight) for column, weight in zip(columns, weights, strict=True) if weight != 0]
        if not pairs:
            return kernels.Constant()
        dims, lengths = weighted(*self.indicators(*zip(*pairs, strict=True)))
        return kernels.RBF(lengths, dims=dims)

    def finish(self, kernel: kernels.Kernel) -> kernels.Kernel:
        """Put each column's indicators in its place, or behind it if the kernel reads the column too."""
        categorical = {column for column, _ in self._layout[self.width :]}
        if not categorical:
            return kernel
        readers = [leaf for leaf in kernel.leaves() if not isinstance(leaf, kernels.Constant)]
        read = {c for leaf in readers if isinstance(leaf, kernels.Named) for c in leaf.columns(self.width)}
        kept = [position for position in range(len(self._layout)) if position not in categorical - read]
        kept.sort(key=lambda position: self._layout[position][0])
        self._layout = [self._layout[position] for position in kept]
        return self._renumbered(kernel, {old: new for new, old in enumerate(kept)})

    def _renumbered(self, kernel: kernels.Kernel, positions: dict[int, int]) -> kernels.Kernel:
        if isinstance(kernel, kernels.Combination):
            return type(kernel)([self._renumbered(part, positions) for part in kernel.kernels])
        if isinstance(kernel, kernels.Constant) or not isinstance(kernel, kernels.Named):
            return kernel
        parameters = {name: getattr(kernel, name) for name in (*kernel.parameter_names, "variance")}
        return type(kernel)(**parameters, dims=[positions[column] for column in kernel.columns(self.width)])

    @property
    def sources(self) -> list[int]:
        """The column of the points that each of ours comes from."""
        return [column for column, _ in self._layout]

    @property
    def _is_encoded(self) -> bool:
        return any(label is not None for _, label in self._layout)

    def encode(self, points: Floats) -> Floats:
        """The kernel is right only at the labels that it was built for, so any other is refused."""
        for column, labels in self._labels.items():
            if not (np.isin(points[:, column], labels) | np.isnan(points[:, column])).all():
                raise undeclared_category(column)
        if not self._is_encoded:
            return points
        return np.column_stack([_encoded(points[:, c], label) for c, label in self._layout]).astype(float)

    def probes(self, kernel: kernels.Kernel) -> Floats:
        """Points on which to compare the finished kernel with the library's."""
        firsts = np.unique(self.sources, return_index=True)[1]
        return probe_points(kernel, len(self._layout))[:, firsts]

    def slopes(self, slopes: Sequence[Number]) -> list[Number]:
        """A linear function of the points, as one of our columns."""
        plain = {column for column, label in self._layout if label is None}
        return [
            slopes[column] * (1 if label is None else 0 if column in plain else exact(label))
            for column, label in self._layout
        ]

    @property
    def note(self) -> str:
        one_hot = any(isinstance(label, float) for _, label in self._layout)
        return "categorical columns encoded one-hot" if one_hot else ""


def _encoded(values: Floats, label: float | Table | None) -> Any:
    if isinstance(label, dict):
        return [label[int(value)] for value in values]
    return values if label is None else values == label
