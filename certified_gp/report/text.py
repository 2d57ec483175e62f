"""Numbers and users' words, as pages and spreadsheets show them."""

import math
import sys
import unicodedata
from fractions import Fraction

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, brief, exact_text, nearest_float, round_down, round_up
from certified_gp.records import BestScore

_DIGITS = 17  # enough to tell any two doubles apart
_LONGEST_EXACT = 40
_TINY_LOGARITHM = -700  # near the least positive double
# Those that reorder the text around them. Other format characters, such as joiners, belong to words.
_REORDERING = frozenset("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def decimal(value: Number) -> str:
    """Never a ratio, which a spreadsheet takes for a date. A double gets its usual shortest spelling."""
    if isinstance(value, float):
        return str(value)
    text, double = exact_text(value), nearest_float(value)
    terminates = "/" not in text
    if terminates and len(text) <= _DIGITS:
        return text
    if sys.float_info.min <= abs(double) < math.inf and double == value and value.denominator > 1:
        return repr(double)
    return text if terminates and len(text) <= _LONGEST_EXACT else brief(value, _DIGITS)


def at_most(value: Fraction, digits: int = 7) -> str:
    """An upper bound, as a decimal that is still one."""
    return brief(round_up(value, digits), digits)


def at_least(value: Fraction, digits: int = 7) -> str:
    return brief(round_down(value, digits), digits)


def score_text(best: BestScore, digits: int = 4) -> str:
    """A best score, to about as many `digits` as are known. A tiny one is shown by its logarithm."""
    if best.log is not None and best.log.high < _TINY_LOGARITHM:
        return f"exp({_rounded(best.log, digits + 2)})"
    return _rounded(best.score, digits)


def _rounded(value: Enclosure, digits: int) -> str:
    if value.width * 10**digits <= value.magnitude:
        return brief(value.midpoint, digits)
    return f"{at_least(value.low, digits)} to {at_most(value.high, digits)}"


def visible(text: str) -> str:
    """`text` with its control characters spelled out, and with nothing that UTF-8 cannot hold."""
    if text.isprintable():
        return text
    return "".join(
        repr(c)[1:-1] if c in _REORDERING or (c != "\n" and unicodedata.category(c) in ("Cc", "Cs")) else c
        for c in text
    )


def clipped(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def column_names(candidates: Candidates) -> list[str]:
    width = candidates.columns.shape[1]
    return list(candidates.names or (["x"] if width == 1 else [f"x{column}" for column in range(width)]))
