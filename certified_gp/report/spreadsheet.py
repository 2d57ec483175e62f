"""Steps as CSV. A number is a plain decimal, and no text can be taken for a formula.

These are the columns.

- A run: `t`, `kind` (`initial`, `pick`, `unobserved` or `refused`, and in a campaign also `unplanned`,
  `waiting` or `failed`), `index`, the coordinates, `y`, `best_y`, `delta`, `delta_floor`.
- An audit: `step`, `t`, `verdict`, `accuracy`, `chosen`, `best`, `rank_low`, `rank_high`, `delta`,
  `delta_floor`, `tolerance`, the three figures for digits, `findings`, `label`, `log`, `line`, `log_delta`,
  `log_delta_floor`, `rule`, `among`, `real_pick`, `blame`, `chosen_x`, `best_x`, `log_likelihood_digits`.

Numbers are plain decimals, with bounds rounded outward; `--json` has the exact ones. Text that a spreadsheet
would take for a formula gets a leading apostrophe.
"""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from certified_gp.domains.candidates import Candidates
from certified_gp.formats.writing import write_text
from certified_gp.numbers.exact.scalars import Number
from certified_gp.report.text import at_least, at_most, column_names, decimal, visible
from certified_gp.search.problem.outcome import Outcome

Cell: TypeAlias = str | int | Decimal | None
_FORMULA_SIGNS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def csv_text(rows: Iterable[Sequence[Cell]], path: str | PathLike[str] | None = None) -> str:
    """The text is also written to `path`, if one is given."""
    # All text is quoted, so that no other separator, such as a semicolon, can start a cell inside it.
    stream = io.StringIO()
    csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC).writerows(map(_inert, row) for row in rows)
    text = stream.getvalue()
    if path is not None:
        write_text(Path(path), text)
    return text


def number(value: Number | None) -> Decimal | None:
    return None if value is None else Decimal(decimal(value))


def header(candidates: Candidates, before: Sequence[str], after: Sequence[str]) -> list[Cell]:
    """The candidates' columns between our own. One that has the name of one of ours gets a prefix."""
    names = [f"x.{name}" if name in (*before, *after) else name for name in column_names(candidates)]
    return [*before, *names, *after]


def coordinates(candidates: Candidates, index: int) -> list[Cell]:
    return [value if isinstance(value, str) else number(value) for value in candidates.given(index)]


def run_rows(outcome: Outcome) -> Iterator[list[Cell]]:
    """A row for each observation, and one for each pick that has none."""
    candidates, steps = outcome.problem.candidates, outcome.judged_steps
    yield header(candidates, ["t", "kind", "index"], ["y", "best_y", "delta", "delta_floor"])
    bests = list(accumulate((y for _, y in outcome.trace), min if outcome.problem.minimize else max))
    for t, kind, index, y, turn in outcome.rows():
        step = None if turn is None else steps[turn]
        values = [number(y), None if y is None or t is None else number(bests[t])]
        values += [Decimal(at_most(step.delta)), Decimal(at_least(step.delta_floor))] if step else [None] * 2
        yield [t, kind, index, *coordinates(candidates, index), *values]


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = visible(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
