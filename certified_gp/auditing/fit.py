"""What a library's fit was free to change, and what it maximised, as plain data (proofs/audit.md, U10)."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Literal, TypeAlias

from certified_gp import kernels
from certified_gp.kernels.definitions import per_column
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number

Role: TypeAlias = Literal["noise", "variance", "lengthscale", "period", "alpha", "offset"]
FLAT = (Fraction(0),) * 5
_MOST_HYPERPARAMETERS = 4096


@dataclass(frozen=True)
class Hyperparameter:
    """A positive number that a fit may move between `low` and `high`, by the library's own name.

    Noise is a term of every noise variance. Any other `role` is a field of the kernel's leaf number `part`,
    whose entries for `columns` (or all, if none is listed) are proportional to the value to the `power`.
    Up to a constant, the log prior of a value v is `prior` · (log v, log² v, v, v², 1/v).
    """

    name: str
    role: Role
    value: Number
    low: Number = Fraction(0)
    high: Number = math.inf
    part: int = 0
    columns: tuple[int, ...] = ()
    power: Number = Fraction(1)
    prior: tuple[Number, ...] = FLAT

    def __post_init__(self) -> None:
        if not (1e-300 < self.value < 1e300 and 0 <= self.low < self.high and self.low < 1e300):
            raise InputError("fit: a value must be positive and finite, and 0 ≤ low < high")
        if abs(self.power) not in (0.5, 1, 2) or (self.role == "noise" and self.power != 1):
            raise InputError("fit: a power is ±1/2, ±1 or ±2, and 1 for noise")
        if len(self.prior) != len(FLAT) or not all(-1e300 < term < 1e300 for term in self.prior):
            raise InputError(f"fit: a prior has {len(FLAT)} finite coefficients")

    def covers(self, leaf: kernels.Named, width: int) -> list[bool]:
        """Which entries of its field follow it, with one for each column where the field has that."""
        if not _goes_by_column(leaf, self.role):
            return [True]
        return [not self.columns or column in self.columns for column in leaf.columns(width)]


@dataclass(frozen=True)
class Fit:
    """The library maximised the log likelihood plus the log priors, over the `hyperparameters`.

    `is_assumed` says that it keeps no record of having done so, and the values may have been set by hand.
    """

    hyperparameters: tuple[Hyperparameter, ...]
    is_assumed: bool = False

    def require_parts(self, kernel: kernels.Kernel) -> None:
        if not 0 < len(self.hyperparameters) <= _MOST_HYPERPARAMETERS:
            raise InputError(f"fit: give from 1 to {_MOST_HYPERPARAMETERS:,} hyperparameters")
        leaves = dict(enumerate(kernel.leaves()))
        for each in self.hyperparameters:
            leaf = leaves.get(each.part)
            if not isinstance(leaf, kernels.Named) or each.role not in ("noise", *leaf.parameters()):
                raise InputError(f"fit: part {each.part} of the kernel has no {each.role}")

    def changed_kernel(self, kernel: kernels.Kernel, width: int, roots: Sequence[Fraction]) -> kernels.Kernel:
        """Each value is multiplied by the square of its root, so that half powers stay rational."""
        leaves = (self.changed_leaf(part, leaf, width, roots) for part, leaf in enumerate(kernel.leaves()))
        return _with_leaves(kernel, leaves)

    def changed_leaf(self, part: int, leaf: Any, width: int, roots: Sequence[Fraction]) -> kernels.Kernel:
        fields = {name: getattr(leaf, name) for name in leaf.parameters()}
        for each, root in zip(self.hyperparameters, roots, strict=True):
            if each.part == part and each.role != "noise":
                factor, covered, old = (
                    root ** int(2 * each.power),
                    each.covers(leaf, width),
                    fields[each.role],
                )
                if isinstance(old, tuple):
                    pairs = zip(per_column(old, len(covered)), covered, strict=True)
                    fields[each.role] = tuple(
                        entry * factor if follows else entry for entry, follows in pairs
                    )
                else:
                    fields[each.role] = old * factor
        changed: kernels.Kernel = type(leaf)(**fields, dims=leaf.dims)
        return changed

    def added_noise(self, roots: Sequence[Fraction]) -> Number:
        pairs = zip(self.hyperparameters, roots, strict=True)
        return sum((each.value * (root**2 - 1) for each, root in pairs if each.role == "noise"), Fraction(0))


def _goes_by_column(leaf: kernels.Named, role: Role) -> bool:
    return role in ("lengthscale", "period") and not isinstance(leaf, kernels.ExpSineSquared)


def _with_leaves(kernel: kernels.Kernel, leaves: Iterator[kernels.Kernel]) -> kernels.Kernel:
    if isinstance(kernel, kernels.Combination):
        return type(kernel)([_with_leaves(part, leaves) for part in kernel.kernels])
    return next(leaves)
