"""Numbers and lists for people."""

import hashlib
import json
from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN, Context
from fractions import Fraction
from math import isfinite
from typing import Any


def show(value: object, rounding: str = ROUND_HALF_EVEN) -> str:
    """A number for people: exact if that is short, and otherwise six digits marked with ~."""
    if not (isinstance(value, Fraction) or (isinstance(value, float) and isfinite(value))):
        return "null" if value is None else str(value)
    above, below = value.as_integer_ratio()
    rounded, mark = Context(prec=10).divide(above, below), ""
    if Fraction(rounded) != value:
        if max(abs(above), below) < 1000:
            return f"{above}/{below}"
        rounded, mark = Context(prec=6, rounding=rounding).divide(above, below), "~"
    return mark + format(rounded.normalize(Context(prec=10)), "f" if -5 <= rounded.adjusted() < 10 else "e")


def brief(values: Sequence[Any], most: int = 6) -> str:
    return f"[{', '.join(map(show, values[:most]))}{', ...' if len(values) > most else ''}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def spread(values: Sequence[Any], item: str = "") -> str:
    """The range of some numbers, so that none can hide. With `item`, it says where the ends are."""
    numbers = [value for value in values if value is not None and value == value]
    others = f" ({len(values) - len(numbers):,} missing or nan)" * (len(numbers) < len(values))
    ends = [min(numbers, default=None), max(numbers, default=None)]
    if ends[0] == ends[1]:
        return show(ends[0]) + others
    low, high = (show(end) + (item and f" (at {item} {values.index(end)})") for end in ends)
    return f"from {low} to {high}{others}"


def digest(value: Any) -> str:
    """It tells parts of certificates apart where their descriptions agree."""
    return f"SHA-256 {hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()}"


def between(ends: list[Fraction]) -> str:
    return f"between {show(ends[0], ROUND_FLOOR)} and {show(ends[1], ROUND_CEILING)}"
