"""Rows are known by their inputs, so a table may be sorted. This finds them again, and their old order."""

import base64
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, nearest_float

_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find_all(candidates: Candidates, sites: Sequence[Sequence[Number | str]]) -> list[int | None]:
    """`candidates.find` for many sites, in one pass over the list."""
    width = candidates.columns.shape[1]
    if not sites or any(len(site) != width for site in sites):
        return [candidates.find(site) for site in sites]
    ranks = {c: {label: n for n, label in enumerate(labels)} for c, labels in candidates.categories.items()}
    doubles = [
        [ranks[c].get(v, -1) if isinstance(v, str) else nearest_float(v) for c, v in enumerate(site)]
        for site in sites
    ]
    wanted, listed = _hashes(np.array(doubles, dtype=np.float64)), _hashes(candidates.columns.compact)
    rows: dict[int, list[int]] = {}
    for row in np.flatnonzero(np.isin(listed, wanted)).tolist():
        rows.setdefault(int(listed[row]), []).append(row)
    return [
        next((row for row in rows.get(key, ()) if candidates.given(row) == list(site)), None)
        for key, site in zip(wanted.tolist(), sites, strict=True)
    ]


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


def rows_in_order(rows: Indices, wanted: Indices) -> Indices:
    """Given `sorted_rows` of two arrangements, the row of the first for each row of the `wanted` one."""
    return rows[np.argsort(wanted)]


def rearranged(candidates: Candidates, rows: Indices) -> Candidates:
    """As if the table had been read with its rows in this order, in which its labels first appear."""
    columns = [candidates.columns.take(np.s_[:, [c]]).take(rows) for c in range(candidates.columns.shape[1])]
    categories = {}
    for column, labels in candidates.categories.items():
        _, first, codes = np.unique(columns[column].nearest.ravel(), return_index=True, return_inverse=True)
        categories[column] = tuple(labels[n] for n in np.argsort(first))
        columns[column] = ExactArray(np.argsort(np.argsort(first))[codes].astype(np.float64)[:, None])
    return replace(candidates, columns=ExactArray.joined(columns, axis=1), categories=categories)


def encode_order(rows: Indices) -> str:
    """As differences, which repeat in a table of all combinations and so take almost no room."""
    return base64.b64encode(zlib.compress(np.diff(rows, prepend=0).astype("<i4").tobytes(), 1)).decode()


def decode_order(text: str, count: int) -> Indices:
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(text), 4 * count + 4)
        rows: Indices = np.cumsum(np.frombuffer(data, dtype="<i4"), dtype=np.intp)
    except (ValueError, zlib.error):
        raise InputError("the recorded order of the rows is damaged") from None
    if not np.array_equal(np.sort(rows), np.arange(count)):
        raise InputError("the recorded order is not one of these rows")
    return rows
