"""Which column of one list of candidates is which column of another. Names decide, never positions."""

import unicodedata
from collections.abc import Sequence

from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))


def folded(name: str) -> str:
    """The name without what people and spreadsheets vary: letter case, spacing and an apostrophe in front."""
    plain = name.translate(INVISIBLE).rstrip("\0").removeprefix("'")
    return "".join(unicodedata.normalize("NFKC", plain).casefold().split())


def column_order(old: Sequence[str], new: Sequence[str]) -> list[int]:
    """For each new column, its position among the old ones. One column may have been renamed."""
    if list(old) == list(new):
        return list(range(len(old)))
    key = folded if len(set(map(folded, old))) == len(old) else str
    positions = {key(name): position for position, name in enumerate(old)}
    order = [positions.pop(key(name), None) for name in new]
    if len(old) != len(new) or order.count(None) > min(len(positions), 1):
        raise InputError(
            f"the earlier columns are {', '.join(map(shorten, old[:12]))}, but the new ones are "
            f"{', '.join(map(shorten, new[:12]))}. Observations are matched by name, so keep the names, "
            "or change one at a time"
        )
    return [min(positions.values()) if position is None else position for position in order]
