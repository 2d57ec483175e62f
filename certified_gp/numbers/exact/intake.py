"""Python's lists, arrays, tensors, frames and sparse matrices as one NumPy array, with no value changed."""

from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import MASKED, is_masked, require_subnormals


def as_numpy(values: Any) -> NDArray[Any]:
    require_subnormals()
    if hasattr(values, "detach"):
        values = _from_torch(values.detach().cpu())
    elif hasattr(values, "iloc"):
        values = _from_pandas(values)
    elif hasattr(values, "tocoo"):
        values = _from_sparse(values)
    elif hasattr(values, "get_columns"):  # a frame of polars
        values = _side_by_side(values.get_columns(), values.shape)
    elif hasattr(values, "to_numpy"):
        values = values.to_numpy()
    if is_masked(values) or _has_masked_row(values):
        raise InputError(MASKED)
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "mM":
            raise InputError("dates and durations are not numbers; convert them to a unit, such as days")
        return np.asarray(values)
    try:
        return np.array(values, dtype=object)
    except ValueError:
        raise InputError("the rows are not all of one length") from None


def fits_doubles(array: NDArray[Any]) -> bool:
    if array.size == 0 or array.dtype.kind == "b":
        return True
    if array.dtype.kind == "f":
        return array.dtype.itemsize <= 8
    if array.dtype.kind in "iu":
        return max(-int(array.min()), int(array.max())) <= 2**53
    return array.dtype.kind == "O" and all(
        isinstance(item, float) or (type(item) is int and abs(item) <= 2**53) for item in array.flat
    )


def _has_masked_row(values: Any) -> bool:
    """NumPy drops the masks of the arrays in a list when it joins them."""
    rows = values if isinstance(values, list | tuple) else ()
    # Most lists hold plain numbers or lists of them, which one look at the types shows.
    kinds = set(map(type, rows))
    if kinds and kinds <= {list, tuple}:
        kinds = set(map(type, chain.from_iterable(rows)))
    return not kinds <= {float, int, str} and any(is_masked(row) or _has_masked_row(row) for row in rows)


def _from_torch(tensor: Any) -> NDArray[Any]:
    limits.require_at_most(tensor.numel(), limits.COORDINATES, "the number of array entries")
    if hasattr(tensor, "get_mask"):
        return np.ma.array(_from_torch(tensor.get_data()), mask=~tensor.get_mask().to_dense().numpy())
    tensor = tensor.to_dense()
    return np.asarray((tensor.double() if tensor.is_floating_point() else tensor).numpy())


def _from_sparse(matrix: Any) -> NDArray[Any]:
    """An entry that is stored twice has the value that SciPy gives it, which is a rounded sum."""
    size = int(np.prod(matrix.shape, dtype=object))
    limits.require_at_most(size, limits.COORDINATES, "the number of entries of the sparse matrix")
    entries = matrix.tocoo(copy=True)
    entries.sum_duplicates()
    # Fingerprints are spread out in bytes, which takes an eighth of the memory.
    small = entries.dtype.kind in "iuf" and np.isin(entries.data, (0, 1)).all()
    return np.asarray((entries.astype(np.uint8) if small else entries).toarray())


def _from_pandas(values: Any) -> NDArray[Any]:
    if values.ndim == 1:
        if values.dtype.kind == "f" or not values.isna().any():
            return np.asarray(values.to_numpy())
        return np.where(values.isna(), np.nan, values.astype(object).to_numpy())
    types = list(set(values.dtypes))
    if len(types) == 1 and isinstance(types[0], np.dtype) and types[0].kind in "biuf":
        return np.asarray(values.to_numpy())
    return _side_by_side([column for _, column in values.items()], values.shape)


def _side_by_side(series: list[Any], shape: tuple[int, int]) -> NDArray[Any]:
    """A frame column by column, since the common type that its library would choose rounds large integers."""
    columns = [as_numpy(column) for column in series]
    columns = [c.astype(np.float64) if c.dtype.kind in "biuf" and fits_doubles(c) else c for c in columns]
    if any(column.dtype != np.float64 for column in columns):
        columns = [column.astype(object) for column in columns]
    return np.column_stack(columns) if columns else np.empty(shape)
