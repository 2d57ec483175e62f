"""Another library's kernel, written exactly with ours."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.agreement import kernel_values, require_prior
from certified_gp.auditing.adapters.common import UnsupportedModelError, doubles
from certified_gp.auditing.adapters.spaces import MOST_LABELS, encoded, undeclared_category
from certified_gp.auditing.snapshot import Surrogate
from certified_gp.domains.parameters import Parameters, Warp
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import Number, exact, nearest_float

Table: TypeAlias = dict[int, float]
_PROBES = 4


@lru_cache(maxsize=256)
def _lengths_for(weight: Number) -> list[Number]:
    """At most four rational ℓ with Σ 1/ℓ² = `weight`, by Lagrange's theorem."""
    from sympy.solvers.diophantine.diophantine import sum_of_four_squares

    if isinstance(weight, float) or weight <= 0:
        return [weight]  # which validation reports
    whole = weight.numerator * weight.denominator
    return [Fraction(weight.denominator, int(root)) for root in sum_of_four_squares(whole) if root]


def weighted(weights: Iterable[tuple[int, Number]]) -> dict[str, Any]:
    """The keywords of a kernel with r² = Σ weight · Δ², for pairs of a column and its weight.

    A single length scale would be an irrational root, so each column is read several times.
    """
    pairs = [(column, length) for column, weight in weights for length in _lengths_for(weight)]
    return {"dims": [column for column, _ in pairs], "lengthscale": [length for _, length in pairs]}


def reciprocal(value: Number) -> Number:
    return 1 / value if value else value


class Translation:
    """Our `kernel` for one of theirs, and the columns that it reads. A subclass gives `translate`.

    A categorical column becomes a 0/1 indicator for each label that it has among the `points`.
    """

    def __init__(self, theirs: Any, points: Floats) -> None:
        self.points, self.width = points, points.shape[1]
        # Each of our columns is a column of the points, or says whether that has a label, or looks it up.
        self._layout: list[tuple[int, float | Table | None]] = [(c, None) for c in range(self.width)]
        self._labels: dict[int, list[float]] = {}
        self.kernel = self._arranged(self.translate(theirs))
        self.sources = [column for column, _ in self._layout]
        """The column of the points that each of ours comes from."""

    def translate(self, theirs: Any) -> kernels.Kernel:
        """It reads the columns of the points, and those that `indicators` and `looked_up` give."""
        raise NotImplementedError

    def looked_up(self, column: int, entry: float | Table) -> int:
        """The position of our column that compares `column` with a label, or looks it up in a table."""
        if (column, entry) not in self._layout:
            self._layout.append((column, entry))
        return self._layout.index((column, entry))

    def indicators(self, column: int, weight: Number) -> list[tuple[int, Number]]:
        """Columns and weights whose weighted squared differences add up to weight · [x ≠ x']."""
        labels = self._labels[column] = np.unique(self.points[:, column]).tolist()
        if labels == [0, 1]:
            return [(column, weight)]
        if len(self._layout) + len(labels) > self.width + MOST_LABELS:
            raise UnsupportedModelError(f"a categorical kernel may have at most {MOST_LABELS:,} labels")
        # Two different labels differ in two indicators.
        return [(self.looked_up(column, label), weight / 2) for label in labels]

    def hamming(self, weights: Iterable[tuple[int, Number]]) -> kernels.Kernel:
        """exp(−Σ weight · [x ≠ x']), as an RBF kernel."""
        pairs = [pair for column, weight in weights if weight for pair in self.indicators(column, 2 * weight)]
        return kernels.RBF(**weighted(pairs)) if pairs else kernels.Constant()

    def _arranged(self, kernel: kernels.Kernel) -> kernels.Kernel:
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

    def encode(self, points: Floats) -> Floats:
        """The kernel is right only at the labels that it was built for, so any other is refused."""
        for column, labels in self._labels.items():
            if not (np.isin(points[:, column], labels) | np.isnan(points[:, column])).all():
                raise undeclared_category(column)
        if all(label is None for _, label in self._layout):
            return points
        return np.column_stack([_encoded(points[:, c], label) for c, label in self._layout]).astype(float)

    def slopes(self, slopes: Sequence[Number]) -> list[Number]:
        """A linear function of the points, as one of our columns."""
        plain = {column for column, label in self._layout if label is None}
        return [
            slopes[column] * (1 if label is None else 0 if column in plain else exact(label))
            for column, label in self._layout
        ]

    def probes(self) -> Floats:
        """A few points about one length scale apart, where a misread kernel shows and rounding does not."""
        width = len(self.sources)
        scales = np.full(width, np.inf)
        for leaf in self.kernel.leaves():
            if isinstance(leaf, kernels.Stationary):
                lengths = (
                    leaf.periods(width) if isinstance(leaf, kernels.Periodic) else leaf.lengthscales(width)
                )
                lengths = (leaf.period,) * width if isinstance(leaf, kernels.ExpSineSquared) else lengths
                for column, length in zip(leaf.columns(width), lengths, strict=False):
                    if column < width:
                        scales[column] = min(scales[column], nearest_float(length))
        pattern = np.add.outer(5 * np.arange(_PROBES), 3 * np.arange(width)) % 7 / 8
        points: Floats = pattern * np.where((scales > 0) & (scales < np.inf), scales, 1) / np.sqrt(width)
        return points[:, np.unique(self.sources, return_index=True)[1]]

    def require_values(self, points: Floats, theirs: Callable[[], Any], precision: str = "float64") -> None:
        """`theirs` gives the library's matrix at the points. It is called only for valid parameters."""
        if (ours := kernel_values(self.kernel, self.encode(points))) is not None:
            require_prior(ours, doubles(theirs()), precision)

    def surrogate(
        self,
        data: tuple[Floats, Floats, Floats],
        space: Parameters | None,
        *notes: str,
        transform: Callable[[Floats], Floats] = lambda inputs: inputs,
        precision: str = "float64",
        warps: Mapping[int, Warp] | None = None,
        **fields: Any,
    ) -> Surrogate:
        """`data` has the candidates and the observed points as their kernel reads them, and the targets.

        The `space` is in the model's inputs, which the `transform` takes to their kernel's.
        """
        (candidates, x, y), is_one_hot = data, any(isinstance(label, float) for _, label in self._layout)
        if space is not None:
            space = encoded(space, lambda x: self.encode(transform(x)), self.sources, precision, warps or {})
        return Surrogate(
            kernel=self.kernel,
            candidates=ExactArray(self.encode(candidates)),
            x=ExactArray(self.encode(x)),
            y=ExactArray(y),
            space=space,
            description=", ".join(filter(None, [*notes, "categorical columns encoded one-hot" * is_one_hot])),
            **fields,
        )


def _encoded(values: Floats, label: float | Table | None) -> Any:
    if isinstance(label, dict):
        return [label[int(value)] for value in values]
    return values if label is None else values == label
