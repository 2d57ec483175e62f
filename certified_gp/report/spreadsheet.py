"""Steps as CSV. A number is a plain decimal, and no text can be taken for a formula."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import accumulate
from typing import TypeAlias

from certified_gp.model.numbers import Number
from certified_gp.model.outcome import Outcome
from certified_gp.report.text import at_least, at_most, column_names, decimal, visible

Cell: TypeAlias = str | int | Decimal | None
_FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")
_BEFORE, _AFTER = ("t", "kind", "index"), ("y", "best_y", "delta", "delta_floor")


def csv_text(rows: Iterable[Sequence[Cell]]) -> str:
    # All text is quoted, so that no other separator, such as a semicolon, can start a cell inside it.
    stream = io.StringIO()
    csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    return stream.getvalue()


def number(value: Number | None) -> Decimal | None:
    return None if value is None else Decimal(decimal(value))


def run_rows(outcome: Outcome) -> Iterator[list[Cell]]:
    """A row for each observation, and one for a last pick that got none or was refused."""
    candidates, trace = outcome.problem.candidates, outcome.trace
    names = [f"x.{name}" if name in (*_BEFORE, *_AFTER) else name for name in column_names(candidates)]
    yield [*_BEFORE, *names, *_AFTER]
    refused = outcome.stop.refused
    steps = {step.t: step for step in (*outcome.steps, refused) if step is not None}
    bests = list(accumulate((y for _, y in trace), min if outcome.problem.minimize else max))
    for t in range(len(trace) + (len(trace) in steps)):
        step = steps.get(t)
        if t < len(trace):
            kind, (index, y) = "initial" if step is None else "pick", trace[t]
            values = [number(y), number(bests[t])]
        else:
            kind, index, values = "unobserved" if refused is None else "refused", steps[t].index, [None, None]
        x = [value if isinstance(value, str) else number(value) for value in candidates.given(index)]
        values += [Decimal(at_most(step.delta)), Decimal(at_least(step.delta_floor))] if step else [None] * 2
        yield [t, kind, index, *x, *values]


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = visible(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
