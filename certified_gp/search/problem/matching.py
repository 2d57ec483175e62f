"""A candidate is known by its coordinates, and a column by its name, so a list may be rearranged."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate, zip_longest
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from certified_gp.domains.candidates import Candidates
from certified_gp.kernels.definitions import Kernel
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.column_names import column_order
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, exact, nearest_float

Coordinates: TypeAlias = tuple[Number | str, ...]  # exact numbers, and labels in text columns
_Listed = TypeVar("_Listed", bound=Candidates)
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def coordinates(candidates: Candidates, given: Any) -> Coordinates:
    """A number or a row, read as the candidates' columns are."""
    values = enumerate(given if isinstance(given, list | tuple) or np.ndim(given) > 0 else [given])
    return tuple(str(value) if column in candidates.categories else exact(value) for column, value in values)


def find_all(
    candidates: Candidates, sites: Sequence[Coordinates], former: Sequence[int | None] = ()
) -> list[int | None]:
    """The first candidate at each site, or the site's `former` index if that is still there."""
    if not sites:
        return []

    def first(rows: Sequence[int | None], site: Coordinates) -> int | None:
        listed = (row for row in rows if row is not None and 0 <= row < len(candidates))
        return next((row for row in listed if candidates.given(row) == list(site)), None)

    found = [first([index], site) for site, index in zip_longest(sites, former)]
    width = candidates.columns.shape[1]
    sought = [n for n, site in enumerate(sites) if found[n] is None and len(site) == width]
    for n, rows in zip(sought, _alike_in_doubles(candidates, [sites[n] for n in sought]), strict=True):
        found[n] = first(rows, sites[n])
    return found


def _alike_in_doubles(candidates: Candidates, sites: Sequence[Coordinates]) -> list[list[int]]:
    """Equal values have equal doubles, so one pass over the list leaves few rows to compare exactly."""
    if not sites:
        return []
    ranks = {(c, label): n for c, labels in candidates.categories.items() for n, label in enumerate(labels)}
    doubles = np.array(
        [
            [ranks.get((c, v), -1) if isinstance(v, str) else nearest_float(v) for c, v in enumerate(site)]
            for site in sites
        ],
        dtype=np.float64,
    )
    entries, rows = candidates.columns.compact, dict[int, list[int]]()
    near = np.flatnonzero(np.isin(entries[:, 0], doubles[:, 0]))
    wanted, listed = _hashes(doubles), _hashes(entries[near])
    for position in np.flatnonzero(np.isin(listed, wanted)).tolist():
        rows.setdefault(int(listed[position]), []).append(int(near[position]))
    return [rows.get(key, []) for key in wanted.tolist()]


def _hashes(rows: NDArray[Any]) -> NDArray[np.uint64]:
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for column in rows.T:
        hashes = (hashes ^ (column.astype(np.float64) + 0.0).view(np.uint64)) * _MIXER  # −0.0 + 0.0 is 0.0
        hashes ^= hashes >> np.uint64(32)
    return hashes


def sorted_rows(candidates: Candidates, ties: Sequence[Floats] = ()) -> Indices:
    """The rows in an order that owes nothing to the one they have. `ties` order those with equal inputs."""
    keys = list(candidates.columns.compact.T)
    for column, labels in candidates.categories.items():
        keys[column] = np.argsort(np.argsort(np.array(labels, dtype=object)))[keys[column].astype(np.intp)]
    return np.lexsort([*ties, *reversed(keys)])


def rearranged(candidates: _Listed, own: Indices, wanted: Indices) -> tuple[_Listed, Indices]:
    """The list as it would be read in another order, and the row that each of its candidates comes from.

    `own` and `wanted` are the `sorted_rows` of the two orders. Labels are numbered as they first appear.
    """
    rows = own[np.argsort(wanted)]
    columns = [candidates.columns.take(np.s_[:, [c]]).take(rows) for c in range(candidates.columns.shape[1])]
    categories = {}
    for column, labels in candidates.categories.items():
        _, first, codes = np.unique(columns[column].nearest.ravel(), return_index=True, return_inverse=True)
        categories[column] = tuple(labels[n] for n in np.argsort(first))
        columns[column] = ExactArray(np.argsort(np.argsort(first))[codes].astype(np.float64)[:, None])
    return replace(candidates, columns=ExactArray.joined(columns, axis=1), categories=categories), rows


def are_same(first: Candidates, second: Candidates) -> bool:
    return first.columns.same_as(second.columns) and first.categories == second.categories


def moved_columns(old: Candidates, new: Candidates, required: bool) -> list[int] | None:
    """For each new column, its position among the old ones. None if no column has moved, as far as is known.

    If the order is `required`, names that cannot be matched are an error.
    """
    if not (old.names and new.names):
        return None
    try:
        order = column_order(old.names, new.names)
    except InputError:
        numbered = tuple(map(str, range(len(old.names))))  # as pandas names a frame that has no names
        if required and numbered not in (old.names, new.names):
            raise
        return None
    return None if order == sorted(order) else order


def kernel_for(kernel: Kernel, old: Candidates, order: Sequence[int]) -> Kernel:
    """The same kernel, on columns in this order. A text column takes the entries of its labels along."""
    widths = [len(old.categories.get(column, "_")) for column in range(len(order))]
    ends = list(accumulate(widths))
    sources = [entry for c in order for entry in range(ends[c] - widths[c], ends[c])]
    return kernel.moved(sorted(range(len(sources)), key=sources.__getitem__))
