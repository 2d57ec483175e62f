"""Strict JSON, and numbers that mean what they spell."""

import json
import math
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any, TypeVar

from . import limits
from .limits import Malformed, earn, size, spend_dividing

T = TypeVar("T")
Number = Fraction | float  # a float is one of NOT_FINITE
Hint = tuple[int, int]  # an integer, and the power of 2 that multiplies it

NOT_FINITE = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}
BINARY = {"binary64": (53, -1074, 1024), "binary32": (24, -149, 128)}  # bits, least and overflowing power
READINGS = ("exact", *BINARY)
TOO_LONG = 10**4000

_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,5}))?", re.A | re.I)
_HEX = re.compile(r"([+-]?)0x(?=\.?[\da-f])([\da-f]*)(?:\.([\da-f]*))?(?:p([+-]?\d{1,5}))?", re.A | re.I)
_PLAIN = re.compile(r"-?\d{1,40}(?:\.\d{1,40})?(?:e[+-]?\d\d?)?", re.A)
_DOUBLE = re.compile(r"-?0x1\.[\da-f]{1,13}p[+-]\d\d?", re.A)  # these are doubles exactly
_RATIO = re.compile(r"([+-]?\d+)/(0*[1-9]\d*)", re.A)
_HINT = re.compile(r"(-?0x[\da-fA-F]+)(?:p([+-]?\d{1,4000}))?", re.A)


class Literal(str):
    """A JSON number with a point or an exponent, as it was written."""


def quote(value: Any) -> str:
    """Someone else's text, shortened, with control characters spelled out."""
    if not isinstance(value, str):
        return "null" if value is None else f"a value of type {type(value).__name__}"
    return repr(value[:200]) + "..." * (len(value) > 200)


def load(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            data = b"".join(file.read(2**20) for _ in range((limits.FILE_BYTES >> 20) + 1))
        if len(data) > limits.FILE_BYTES:
            raise Malformed(f"the file has more than {limits.FILE_BYTES} bytes")
        return json.loads(
            data, parse_float=Literal, parse_constant=_no_constant, object_pairs_hook=_no_repeats
        )
    except (OSError, ValueError, RecursionError) as error:
        raise Malformed(f"cannot read {quote(str(path))} as JSON: {error}") from None


def _no_constant(name: str) -> None:
    raise Malformed(f"{name} is not JSON")


def _no_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise Malformed(f"the key {quote(key)} is repeated")
        found[key] = value
    return found


def typed(value: Any, kind: type[T], where: str) -> T:
    if type(value) is not kind:
        raise Malformed(f"{where} must be of type {kind.__name__}, not {quote(value)}")
    return value


def fields(value: Any, where: str, required: str, optional: str = "") -> dict[str, Any]:
    """An object with all the keys named in `required`, and no others but those in `optional`."""
    found, needed = typed(value, dict, where), required.split()
    for key in [*needed, *found]:
        if key not in found or key not in needed + optional.split():
            raise Malformed(f"{where}: the key {quote(key)} is {'unknown' if key in found else 'missing'}")
    return found


def choice(value: Any, where: str, allowed: Any) -> str:
    if typed(value, str, where) not in allowed:
        raise Malformed(f"{where} is {quote(value)}, not one of {', '.join(allowed)}")
    return str(value)


def items(value: Any, where: str, read: Callable[[Any, str], T]) -> list[T]:
    return [read(item, where) for item in typed(value, list, where)]


def table(value: Any, where: str, read: Callable[[Any, str], T]) -> list[list[T]]:
    return [items(row, where, read) for row in typed(value, list, where)]


def text(value: Any, where: str) -> str:
    return typed(value, str, where)


def each(value: dict[str, Any], keys: str, read: Callable[[Any, str], T], default: Any = None) -> list[T]:
    """Some keys of an object that are read alike. `default` is what a missing one would have spelled."""
    return [read(value.get(key, default), key) for key in keys.split()]


def nullable(read: Callable[[Any, str], T]) -> Callable[[Any, str], T | None]:
    return lambda value, where: None if value is None else read(value, where)


def index(value: Any, where: str) -> int:
    if typed(value, int, where).bit_length() > 64:
        raise Malformed(f"{where} is past the limit of 64 bits")
    return int(value)


def whole(value: Any, where: str) -> int:
    """An index that is only ever compared, so that even an absurd one can be part of a true claim."""
    if abs(typed(value, int, where)) >= TOO_LONG:
        raise Malformed(f"{where} is past the limit of 4,000 digits")
    return int(value)


def hint(value: Any, where: str) -> Hint:
    match = _HINT.fullmatch(typed(value, str, where))
    if not match:
        raise Malformed(f"{where}: {quote(value)} is not a hint number")
    earn(len(value))
    return int(match[1], 16), int(match[2] or 0)


def _spelled(text: str, where: str) -> Fraction:
    if len(text) > limits.NUMBER_CHARACTERS:
        raise Malformed(f"{where}: a number has more than {limits.NUMBER_CHARACTERS} characters")
    # Decimal reads integers of any length, where int() stops at 4,300 digits.
    if match := _RATIO.fullmatch(text):
        spend_dividing(2, 4 * len(text))
        return Fraction(int(Decimal(match[1])), int(Decimal(match[2])))
    match = _DECIMAL.fullmatch(text) or _HEX.fullmatch(text)
    if not match or abs(int(match[4] or 0)) > 20000:
        raise Malformed(f"{where}: {quote(text)} is not a number, or its exponent is past the limit")
    sign, digits, part, power = match[1], match[2], match[3] or "", int(match[4] or 0)
    spend_dividing(2, 4 * len(text) + abs(power))
    if match.re is _HEX:
        return int(sign + digits + part, 16) * Fraction(2) ** (power - 4 * len(part))
    return Fraction(Decimal(text))


def _held(text: str, where: str) -> Fraction:
    found, work = _spelled(text, where), limits.WORK.get()
    work.bits += size(found)
    if work.bits > limits.NUMBER_BITS:
        raise Malformed(f"the numbers together are past the limit of {limits.NUMBER_BITS} bits")
    return found


def rational(value: Any, where: str) -> Fraction:
    """A string, read exactly. Short ones recur, so each is held once."""
    earn(len(typed(value, str, where)))
    return limits.WORK.get().recall(_held, value, where) if len(value) < 10 else _held(value, where)


def enclosure(value: Any, where: str) -> list[Fraction]:
    if len(typed(value, list, where)) != 2:
        raise Malformed(f"{where}: an enclosure is [low, high]")
    return items(value, where, rational)


def is_plain(value: Any) -> bool:
    """Whether this is a short decimal, which is within every limit."""
    return type(value) is str and _PLAIN.fullmatch(value) is not None


def numbers(values: list[Any], where: str, reading: str = "exact") -> list[Any]:
    """`number` for each value but null. Equal spellings give one object, and common ones are read quickly."""
    found: dict[Any, Any] = {None: None}
    for value in values:
        if type(value) in (str, Literal) or (type(value) is int and abs(value) < 2**60):  # hashes differ
            if value not in found:
                found[value] = _quick(value, reading) or number(value, where, reading)
        elif value is not None:
            return [value if value is None else number(value, where, reading) for value in values]
    earn(10 * len(values))
    return [found[value] for value in values]


def keeping_doubles(values: list[Any], read: Callable[[list[Any]], list[Any]]) -> list[Any]:
    """The same as `read` gives, but a number that is spelled as a double stays one. That is much quicker."""
    doubles = [
        float.fromhex(text) if type(text) is str and _DOUBLE.fullmatch(text) else None for text in values
    ]
    others = iter(read([value for value, double in zip(values, doubles, strict=True) if double is None]))
    earn(10 * len(values))
    return [next(others) if double is None else double for double in doubles]


def read_points(value: Any, where: str) -> list[list[Any]]:
    def row(cells: Any, where: str) -> list[Any]:
        return keeping_doubles(typed(cells, list, where), lambda rest: items(rest, where, rational))

    return items(value, where, row)


def _quick(text: Any, reading: str) -> Fraction | None:
    if type(text) is int:
        return None
    if _DOUBLE.fullmatch(text):
        return Fraction(*float.fromhex(text).as_integer_ratio())
    if reading == "exact" and _PLAIN.fullmatch(text):
        return Fraction(*Decimal(text).as_integer_ratio())
    return None


def number(value: Any, where: str, reading: str = "exact") -> Number:
    """A number of the problem. A Python float, from a caller who parsed the JSON, is its binary value."""
    if type(value) is float:
        value = value.hex()
    elif type(value) is Literal or (type(value) is int and abs(value) < TOO_LONG):
        value = str(value)
    elif type(value) is not str:
        raise Malformed(f"{where} must be a number of at most 4,000 digits, not {quote(value)}")
    if value in NOT_FINITE:
        return NOT_FINITE[value]
    exact = rational(value, where)
    found = nearest(exact, *BINARY[reading]) if reading in BINARY and _DECIMAL.fullmatch(value) else exact
    if isinstance(found, Fraction) and max(abs(found.numerator), found.denominator) >= TOO_LONG:
        raise Malformed(f"{where}: {quote(value)} is past the limit of 4,000 digits")
    return found


def nearest(value: Fraction, bits: int, least: int, overflow: int) -> Number:
    """N9: round to a binary format, to nearest, ties to even, overflowing to infinity."""
    spend_dividing(8, size(value))
    top = value.numerator.bit_length() - value.denominator.bit_length()
    top += abs(value) >= Fraction(2) ** top  # now 2^(top-1) <= |value| < 2^top
    unit = Fraction(2) ** max(top - bits, least)
    rounded = round(value / unit) * unit
    return rounded if abs(rounded) < 2**overflow else NOT_FINITE["inf" if value > 0 else "-inf"]


def finite(value: object) -> bool:
    return not isinstance(value, float) or math.isfinite(value)


def is_count(value: Number) -> bool:
    return isinstance(value, Fraction) and value.denominator == 1 and value >= 0
