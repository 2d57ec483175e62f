"""Numbers, square roots and tables as a student would write them. Nothing is rounded without saying so."""

import textwrap
from collections.abc import Iterable, Sequence
from fractions import Fraction

from certified_gp.numbers.arithmetic.rationals import fraction, rational, rational_sqrt
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, brief, exact_text, round_down, round_up
from certified_gp.report.terminal import text_width

DIGITS = 4
_LONGEST_BITS = 256


def _width() -> int:
    """Lessons are indented when they are printed."""
    return text_width() - 4


def is_short(value: Fraction) -> bool:
    return value.numerator.bit_length() + value.denominator.bit_length() <= _LONGEST_BITS


def number(value: Number | int) -> str:
    """A fraction in lowest terms, or its first digits if that is too long to read."""
    if not isinstance(value, Fraction):
        return str(value)
    if not is_short(value):
        return bounds(Enclosure.point(value))
    decimal = exact_text(value)
    return decimal if len(str(value)) > max(9, len(decimal) + 3) else str(value)


def bounds(value: Enclosure, digits: int = DIGITS) -> str:
    """The value after ≈ if its first digits are proved, and else an interval around it."""
    low, high = round_down(value.low, digits), round_up(value.high, digits)
    if low == high:
        return brief(low, digits)
    # Rounding keeps order, so whatever lies between two ends that round alike rounds as they do.
    if (rounded := brief(value.low, digits)) == brief(value.high, digits):
        return f"≈{rounded}"
    return (
        f"[{brief(round_down(low, 2), 2)}, {brief(round_up(high, 2), 2)}]"
        if low <= 0 <= high
        else f"[{brief(low)}, {brief(high)}]"
    )


def enclosed(value: Enclosure) -> str:
    return bounds(value) if value.width else number(value.low)


def factor(value: Fraction) -> str:
    """A number that can stand under a root or a square."""
    text = number(value)
    return text if text.isdigit() else f"({text})"


def root(square: Fraction) -> Fraction | None:
    found = rational_sqrt(rational(square))
    return None if found is None else fraction(found)


def surd(offset: Fraction, square: Fraction) -> str:
    """offset + √square."""
    if (whole := root(square)) is not None:
        return number(offset + whole)
    return f"{number(offset)} + √{factor(square)}" if offset else f"√{factor(square)}"


def vector(items: Iterable[object]) -> str:
    return f"({', '.join(map(str, items))})"


def paragraph(text: str, hanging: int = 0) -> list[str]:
    return textwrap.wrap(
        text, _width(), subsequent_indent=" " * hanging, break_long_words=False, break_on_hyphens=False
    )


def labelled(label: str, text: str, column: int = 13) -> list[str]:
    return paragraph(label.ljust(column) + text, column)


def matrix(name: str, rows: Sequence[Sequence[str]]) -> list[str]:
    """One that is too wide is shown a few columns at a time."""
    blocks = _column_blocks(rows, _width() - len(name) - 7)
    lines: list[str] = []
    for columns, texts in blocks:
        if len(blocks) > 1:
            span = f"columns {columns[0]} to {columns[-1]}" if len(columns) > 1 else f"column {columns[0]}"
            lines += [f"{name}, {span}:", *(f"  [ {text} ]" for text in texts)]
        else:
            lines += [f"{' ' * (len(name) + 2) if i else name + ' ='} [ {t} ]" for i, t in enumerate(texts)]
    return lines


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows under a heading row. If they are too wide, the first column is repeated for the rest."""
    width = max(len(row[0]) for row in rows)
    blocks = _column_blocks([row[1:] for row in rows], _width() - width - 3)
    return [
        f"{row[0]:>{width}}   {text}" for _, texts in blocks for row, text in zip(rows, texts, strict=True)
    ]


def _column_blocks(rows: Sequence[Sequence[str]], room: int) -> list[tuple[list[int], list[str]]]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    groups: list[list[int]] = []
    for column, width in enumerate(widths):
        if not groups or sum(widths[c] + 3 for c in groups[-1]) + width > room:
            groups.append([])
        groups[-1].append(column)
    return [(group, ["   ".join(row[c].rjust(widths[c]) for c in group) for row in rows]) for group in groups]
