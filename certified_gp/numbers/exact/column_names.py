"""Which column of one table is which column of another. Names decide, never positions."""

import unicodedata
from collections import Counter
from collections.abc import Sequence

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
