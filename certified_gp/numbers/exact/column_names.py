"""Which column of one table or frame is which column of another. Names decide, never positions."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import Any

from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))


def folded(name: str) -> str:
    """The name without what people and spreadsheets vary: letter case, spacing and an apostrophe in front."""
    plain = name.translate(INVISIBLE).rstrip("\0").removeprefix("'")
    return "".join(unicodedata.normalize("NFKC", plain).casefold().split())


def matched(names: Sequence[str], given: Sequence[str]) -> list[int | None]:
    """Where each of `names` stands in `given`. Another spelling counts only where it leaves no doubt."""
    if list(names) == list(given):
        return list(range(len(given)))
    found: list[int | None] = [None] * len(names)
    for spelling in (str, folded):
        taken = set(found)
        free = [(spelling(name), place) for place, name in enumerate(given) if place not in taken]
        wanted = [(spelling(name), n) for n, name in enumerate(names) if found[n] is None]
        places, counts = dict(free), Counter(key for key, _ in free + wanted)
        for key, n in wanted:
            if key in places and counts[key] > 2:
                raise InputError(f"two columns have one name, {shorten(names[n])}. Rename one")
            found[n] = places.get(key)
    return found


def column_order(old: Sequence[str], new: Sequence[str]) -> list[int]:
    """For each new column, its position among the old ones. One column may have been renamed."""
    order = matched(new, old)
    if len(old) != len(new) or order.count(None) > 1:
        raise InputError(
            f"the earlier columns are {', '.join(map(shorten, old[:12]))}, but the new ones are "
            f"{', '.join(map(shorten, new[:12]))}. Observations are matched by name, so keep the names, "
            "or change one at a time"
        )
    return [
        min(set(range(len(old))).difference(order)) if position is None else position for position in order
    ]


def column_names(values: Any) -> tuple[str, ...] | None:
    """The names of a frame's columns, or of the entries of a list's first row, if that is a pandas Series."""
    if hasattr(values, "get_columns") or (hasattr(values, "iloc") and values.ndim == 2):
        return tuple(map(str, values.columns))
    return tuple(map(str, values[0].index)) if _is_list_of_series(values) else None


def in_order(values: Any, names: Sequence[str] | None) -> Any:
    """The columns of `values` that have these names, in their order. Without names, `values` as they are."""
    given = column_names(values)
    if names is None or given is None:
        return values
    if _is_list_of_series(values):
        return [row.iloc[positions_of(names, tuple(map(str, row.index)))] for row in values]
    positions = positions_of(names, given)
    return values.iloc[:, positions] if hasattr(values, "iloc") else values[:, positions]


def positions_of(names: Sequence[str], given: Sequence[str]) -> list[int]:
    """Where each of `names` stands in `given`. Columns that nobody named stay where they are."""
    places = matched(names, given)
    missing = [name for name, place in zip(names, places, strict=True) if place is None]
    unnamed = _are_defaults(names), _are_defaults(given)
    if all(unnamed) or (missing and any(unnamed)):
        return list(range(len(given)))
    if missing:
        raise InputError(
            f"there is no column {shorten(missing[0])}. X has {shorten(list(names))}, and this has "
            f"{shorten(list(given))}. Rename the columns, or give an array to match them by position"
        )
    return [place for place in places if place is not None]


def _are_defaults(names: Sequence[str]) -> bool:
    """Whether these are the names that pandas or polars gives to the columns of an array."""
    return all(name in (str(place), f"column_{place}") for place, name in enumerate(names))


def _is_list_of_series(values: Any) -> bool:
    rows = values if isinstance(values, list | tuple) else ()
    return bool(rows) and all(hasattr(row, "iloc") and row.ndim == 1 for row in rows)
