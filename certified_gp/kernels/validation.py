"""The faults that a kernel's parameters can have, in the order of rule V1 of the certificate format."""

import math
from collections.abc import Iterator, Mapping
from fractions import Fraction

import numpy as np

from certified_gp import kernels
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import Number, brief, each_of
from certified_gp.records import Stop
from certified_gp.status import Reason


def non_finite_places(kernel: kernels.Kernel, arrays: Mapping[str, ExactArray]) -> Iterator[str]:
    """Where `arrays` or the kernel hold NaN or an infinity."""
    leaves = list(kernel.leaves())
    tables = [("The kernel's matrix", leaf.values) for leaf in leaves if isinstance(leaf, kernels.Matrix)]
    for name, array in [*arrays.items(), *tables]:
        if (position := array.first_non_finite()) is not None:
            yield name + "".join(f"[{index}]" for index in position)
    for leaf in leaves:
        for name, values in leaf.parameters().items() if isinstance(leaf, kernels.Named) else ():
            if any(isinstance(value, float) for value in values):
                yield f"The {leaf.type} kernel's {name}"


def kernel_faults(kernel: kernels.Kernel, size: int, dimension: int) -> Iterator[Stop]:
    """For finite parameters, on `size` points with `dimension` columns."""
    for leaf in kernel.leaves():
        for message in _size_faults(leaf, size, dimension):
            yield Stop(Reason.SIZE_MISMATCH, message)
    for leaf in kernel.leaves():
        for message in _parameter_faults(leaf):
            yield Stop(Reason.INVALID_KERNEL_PARAMETER, message)


def require_short_entries(kernel: kernels.Kernel, points: ExactArray) -> None:
    digits = _entry_digits(kernel, points)
    limits.require_at_most(digits, limits.KERNEL_ENTRY_DIGITS, "kernel: the digits in an exact entry")


def _size_faults(leaf: kernels.Kernel, size: int, dimension: int) -> Iterator[str]:
    if isinstance(leaf, kernels.Matrix) and leaf.values.shape != (size, size):
        rows, columns = leaf.values.shape
        yield (
            f"The kernel's matrix is {rows} × {columns}. Give one row and column for each of the {size} "
            "candidates."
        )
    if isinstance(leaf, kernels.Named):
        read = leaf.columns(dimension)
        if not all(0 <= column < dimension for column in read):
            yield f"The {leaf.type} kernel's dims name a column that is not there. Use 0 to {dimension - 1}."
        single = isinstance(leaf, kernels.ExpSineSquared)
        for name, values in leaf.parameters().items():
            if len(values) != 1 and (single or len(values) != len(read)):
                choice = "" if single else f", or one for {each_of(len(read), 'column')} that it reads"
                yield f"The {leaf.type} kernel's {name} has {len(values)} values. Give one number{choice}."


def _parameter_faults(leaf: kernels.Kernel) -> Iterator[str]:
    for name, values in leaf.parameters().items() if isinstance(leaf, kernels.Named) else ():
        for value in values:
            if name == "degree" and (value < 0 or value % 1):
                yield f"The polynomial kernel's degree is {brief(value)}. Give a whole number, 0 or more."
            if name in ("lengthscale", "period", "nu", "alpha") and value <= 0:
                yield f"The {leaf.type} kernel's {name} is {brief(value)}. Give a positive number."


def _entry_digits(kernel: kernels.Kernel, points: ExactArray) -> int:
    """Roughly how long an exact entry can get, since powers and products multiply lengths."""
    if isinstance(kernel, kernels.Combination):
        parts = [_entry_digits(part, points) for part in kernel.kernels]
        return sum(parts) if isinstance(kernel, kernels.Product) else max(parts)
    if not isinstance(kernel, kernels.Named):
        return 0
    own = max(_digits(value) for values in kernel.parameters().values() for value in values)
    if isinstance(kernel, kernels.Polynomial):
        return own + int(kernel.degree) * (own + 2 * _coordinate_digits(points))
    if isinstance(kernel, kernels.RationalQuadratic) and kernel.is_rational:
        return own + int(kernel.alpha) * 2 * (own + _coordinate_digits(points))
    return own


def _digits(value: Number) -> int:
    return math.ceil(max(map(abs, Fraction(value).as_integer_ratio())).bit_length() * math.log10(2))


def _coordinate_digits(points: ExactArray) -> int:
    if not points.are_doubles:
        return math.ceil(points.longest_integer() * math.log10(2))
    exponents = 8 if points.compact.dtype == np.uint8 else np.abs(np.frexp(points.nearest)[1]).max()
    return math.ceil((53 + int(exponents)) * math.log10(2))
