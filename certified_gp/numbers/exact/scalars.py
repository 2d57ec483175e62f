"""Numbers read exactly, and written either exactly or rounded in a stated direction."""

import math
import re
import sys
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Rational
from typing import Any, TypeAlias

from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError, LimitError, located
from certified_gp.numbers.exact.keywords import Keyword

Number: TypeAlias = Fraction | float
"""An input value. It is a float only when it is NaN or infinite, which validation then reports."""


class Reading(Keyword):
    """What a decimal literal means: itself, or the nearest number of a binary format."""

    EXACT = "exact"
    BINARY64 = "binary64"
    BINARY32 = "binary32"


# Significand bits, exponent of the least subnormal, exponent at which the format overflows.
_FORMATS = {Reading.BINARY64: (53, -1074, 1024), Reading.BINARY32: (24, -149, 128)}
_DECIMAL = re.compile(r"([+-]?)(?=\.?\d)(\d*+)\.?(\d*+)(?:e([+-]?\d+))?", re.ASCII)
_HEXADECIMAL = re.compile(r"([+-]?)0x(?=\.?[\da-f])([\da-f]*+)\.?([\da-f]*+)(?:p([+-]?\d+))?", re.ASCII)
_RATIO = re.compile(r"([+-]?\d+) ?/ ?(\d+)", re.ASCII)
_NOT_FINITE = re.compile(r"[+-]?(nan|inf|infinity)")
_TOO_LARGE = 10**limits.NUMBER_DIGITS
_TOO_LONG = f"a numerator or denominator may have at most {limits.NUMBER_DIGITS:,} digits"
_LEAST_DOUBLE = float.fromhex("0x1p-1074")
_ORDINARY = 500  # digits or places, far within what can be printed
HANDY_LENGTH = 24  # a decimal of up to this many characters is printed in preference to a ratio
MASKED = "a masked value is not a number; fill it in or leave it out"


def require_subnormals() -> None:
    """Refuse to work while the processor takes the smallest doubles, the subnormal ones, for zero.

    In that mode even reading or comparing a double can be wrong. It belongs to a thread and can be switched
    on at any time, so this is asked whenever a double or an array is read.
    """
    if not _LEAST_DOUBLE + _LEAST_DOUBLE > 0:
        raise InputError(
            "this thread flushes subnormal numbers (those below about 1e-308) to zero, so nothing can be "
            "proved in it. Call torch.set_flush_denormal(False) first. If you never switched that mode on, "
            "a library compiled with -ffast-math did so on import; work in a process without that library"
        )


def is_masked(value: Any) -> bool:
    """Whether it is NumPy's masked constant, or an array with a masked entry."""
    masks = sys.modules.get("numpy.ma")  # whoever has a masked value has imported it
    return masks is not None and isinstance(value, masks.MaskedArray) and bool(masks.is_masked(value))


def parse_number(text: str, reading: Reading = Reading.EXACT) -> Number:
    """What `text` spells: a decimal, a ratio such as 1/3, a hex float, nan or inf."""
    literal = text.strip().lower()
    if match := _DECIMAL.fullmatch(literal):
        value = _positional(match, 10)
        return value if reading is Reading.EXACT else round_to_format(value, reading)
    if match := _HEXADECIMAL.fullmatch(literal):
        return _positional(match, 16)
    if match := _RATIO.fullmatch(literal):
        numerator, denominator = (_integer(part) for part in match.groups())
        if denominator == 0:
            raise InputError(f"{shorten(text)} divides by zero")
        return Fraction(numerator, denominator)
    if _NOT_FINITE.fullmatch(literal):
        return float(literal)
    raise InputError(f"{shorten(text)} is not a number; write it like 0.25, 1e-6, 1/3 or 0x1p-2")


def _integer(digits: str, base: int = 10) -> int:
    if len(digits.lstrip("+-")) > limits.NUMBER_DIGITS:
        raise LimitError(_TOO_LONG)
    return int(digits, base)


def _positional(match: re.Match[str], base: int) -> Fraction:
    sign, whole, fraction, exponent = match.groups()
    radix, places = (10, len(fraction)) if base == 10 else (2, 4 * len(fraction))
    power = _integer(exponent or "0") - places
    if abs(power) > 8 * limits.NUMBER_DIGITS:
        raise LimitError(f"the exponent is too large: {_TOO_LONG}")
    significand = _integer(sign + whole + fraction, base)
    if power >= 0:
        return _within_limit(Fraction(significand * radix**power))
    return _within_limit(Fraction(significand, radix**-power))


def _within_limit(value: Fraction) -> Fraction:
    if abs(value.numerator) >= _TOO_LARGE or value.denominator >= _TOO_LARGE:
        raise LimitError(_TOO_LONG)
    return value


def round_to_format(value: Fraction, reading: Reading) -> Number:
    """Round once to nearest, ties to even. Going through a double would round a binary32 twice."""
    bits, least, overflow = _FORMATS[reading]
    if value == 0:
        return value
    top, bottom = abs(value.numerator), value.denominator
    exponent = top.bit_length() - bottom.bit_length()
    exponent -= (top << max(-exponent, 0)) < (bottom << max(exponent, 0))  # now ⌊log₂|value|⌋
    quantum = max(exponent + 1 - bits, least)
    up, down = max(-quantum, 0), max(quantum, 0)
    significand, rest = divmod(top << up, bottom << down)
    significand += 2 * rest + significand % 2 > bottom << down
    sign = 1 if value.numerator > 0 else -1
    if significand.bit_length() + quantum > overflow:
        return sign * math.inf
    return Fraction(sign * significand << down, 1 << up)


def exact(value: Any, reading: Reading = Reading.EXACT) -> Number:
    """The exact value of a Python, NumPy or torch scalar, or of a string."""
    if type(value) is Fraction:
        return _within_limit(value)
    if isinstance(value, str | Decimal):
        return parse_number(str(value), reading)
    if isinstance(value, bool):
        raise InputError(f"{value} is not a number")
    if isinstance(value, Integral):
        # int() first: a NumPy integer inside a Fraction would wrap around.
        return _within_limit(Fraction(int(value)))
    if isinstance(value, Rational):
        return _within_limit(Fraction(int(value.numerator), int(value.denominator)))
    require_subnormals()
    if hasattr(value, "as_integer_ratio"):
        try:
            return _within_limit(Fraction(*value.as_integer_ratio()))
        except LimitError:
            raise
        except (OverflowError, ValueError):
            return float(value)
    if is_masked(value):
        raise InputError(MASKED)
    if hasattr(value, "item") and math.prod(getattr(value, "shape", (0,))) == 1:
        return exact(value.item(), reading)
    raise InputError(f"{shorten(value)} is not a number")


def finite(value: Number) -> Fraction:
    """A value that has to be finite here."""
    if isinstance(value, float):
        raise InputError(f"{value} is not a finite number")
    return value


def nonnegative(name: str, given: Any) -> Fraction:
    """A finite number, 0 or more. An error starts with `name`."""
    with located(name):
        if (value := finite(exact(given))) < 0:
            raise InputError("it must not be negative")
    return value


def whole_number(value: Any) -> int:
    number = exact(value)
    if isinstance(number, float) or number.denominator != 1:
        raise InputError(f"{shorten(value)} is not a whole number")
    return number.numerator


def nearest_float(value: Number) -> float:
    """The nearest double, infinite on overflow. For display and for hints, never for a proof."""
    try:
        return float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def floor_log(value: Fraction, base: int) -> int:
    """The e with base^e ≤ value < base^(e+1), for a positive value."""
    return floor_log_of_ratio(value.numerator, value.denominator, base)


def floor_log_of_ratio(top: int, bottom: int, base: int) -> int:
    def reaches(exponent: int) -> bool:
        return bool(top * base ** max(-exponent, 0) >= bottom * base ** max(exponent, 0))

    estimate = int((top.bit_length() - bottom.bit_length()) / math.log2(base))
    while not reaches(estimate):
        estimate -= 1
    while reaches(estimate + 1):
        estimate += 1
    return estimate


def round_up(value: Fraction, digits: int) -> Fraction:
    """The least decimal of `digits` significant digits that is at least `value` and can be printed."""
    if value == 0:
        return value
    count, exponent = _decimal_ceiling(value.numerator, value.denominator, digits)
    return Fraction(count * 10 ** max(exponent, 0), 10 ** max(-exponent, 0))


def rounded_text(value: Fraction, digits: int, side: int) -> str:
    """The text of `value` rounded up (`side` 1) or down (−1). A large state has many, so it uses integers."""
    if not value:
        return "0"
    count, exponent = _decimal_ceiling(side * value.numerator, value.denominator, digits)
    if max(digits, abs(exponent)) > _ORDINARY:
        return exact_text(side * count * Fraction(10) ** exponent)
    text = str(abs(count))
    return "-" * (side * count < 0) + spelled_decimal(text.rstrip("0"), len(text) - 1 + exponent)


def _decimal_ceiling(top: int, bottom: int, digits: int) -> tuple[int, int]:
    """`round_up` of a ratio that is not 0, as a whole number and a power of ten."""
    exponent = max(floor_log_of_ratio(abs(top), bottom, 10) + 1 - digits, -limits.OUTPUT_EXPONENT)
    return -(-top * 10 ** max(-exponent, 0) // (bottom * 10 ** max(exponent, 0))), exponent


def round_down(value: Fraction, digits: int) -> Fraction:
    return -round_up(-value, digits)


def exact_text(value: Number) -> str:
    """`value` as a string that `Fraction` reads back exactly: a decimal or a ratio, whichever is handier."""
    if isinstance(value, float):
        return str(value)
    decimal = _decimal_text(value)
    if decimal is not None and len(decimal) <= HANDY_LENGTH:
        return decimal
    if max(abs(value.numerator), value.denominator) < _TOO_LARGE:
        return str(value) if decimal is None else min(decimal, str(value), key=len)
    if decimal is None:
        raise LimitError(f"a result is too large or too long to print: {_TOO_LONG}")
    return decimal


def _decimal_text(value: Fraction) -> str | None:
    """The terminating decimal of `value`, if it has one of printable length."""
    twos = (value.denominator & -value.denominator).bit_length() - 1
    fives = round(math.log(value.denominator >> twos, 5))
    if value.denominator != 5**fives << twos:
        return None
    places = max(twos, fives)
    # Decimal converts integers of any length, which str does not.
    all_digits = str(Decimal(abs(value.numerator) * 10**places // value.denominator))
    digits = all_digits.rstrip("0") or "0"
    leading = len(all_digits) - 1 - places
    if len(digits) > limits.NUMBER_DIGITS or leading > limits.OUTPUT_EXPONENT:
        return None
    return "-" * (value < 0) + spelled_decimal(digits, leading)


def spelled_decimal(digits: str, leading: int) -> str:
    """The number whose first digit has the place value 10^leading. `digits` has no zeros at either end."""
    if not -6 <= leading <= 20:
        return f"{digits[0]}{'.' * (len(digits) > 1)}{digits[1:]}e{leading}"
    if leading < 0:
        return f"0.{'0' * (-leading - 1)}{digits}"
    whole, fraction = digits[: leading + 1].ljust(leading + 1, "0"), digits[leading + 1 :]
    return f"{whole}.{fraction}" if fraction else whole


def stored_text(value: Number, reading: Reading) -> str:
    """`value` spelled so that a file with this reading gives it back unchanged."""
    if reading is Reading.EXACT or isinstance(value, float) or round_to_format(value, reading) == value:
        return exact_text(value)
    return f"{value.numerator}/{value.denominator}"


def brief(value: Number, digits: int = 6) -> str:
    """`value` to a few digits, for messages."""
    if isinstance(value, float) or value == 0:
        return str(value)
    quantum = Fraction(10) ** (floor_log(abs(value), 10) + 1 - digits)
    return _decimal_text(round(value / quantum) * quantum) or str(nearest_float(value))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def each_of(count: int, noun: str) -> str:
    return f"the one {noun}" if count == 1 else f"each of the {counted(count, noun)}"


def shorten(value: object) -> str:
    """A user's value for a message: quoted, with control characters escaped, and cut to one line."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."
