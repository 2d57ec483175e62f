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
import json
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import accumulate
from os import PathLike
from pathlib import Path
from typing import TypeAlias

from certified_gp.auditing.outcome import AuditOutcome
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


def audit_rows(outcome: AuditOutcome) -> Iterator[list[Cell]]:
    """A row for each step. What was not asked, or not proved, is left empty."""
    for position, step in enumerate(outcome.steps):
        rank, delta = step.rank_bounds or (None, None), step.delta
        question, floor = step.question, step.least_log_delta
        cells: dict[str, Cell] = {
            "step": position,
            "t": step.t,
            "verdict": step.verdict.value,
            "accuracy": step.accuracy.value,
            "chosen": step.chosen,
            "best": step.best,
            "rank_low": rank[0],
            "rank_high": rank[1],
            "delta": None if delta is None else Decimal(at_most(delta.high)),
            "delta_floor": None if step.least_delta is None else Decimal(at_least(step.least_delta)),
            "tolerance": number(step.tolerance),
            "mean_digits": number(step.mean_digits),
            "variance_digits": number(step.variance_digits),
            "variance_digits_of_prior": number(step.variance_digits_of_prior),
            "findings": " ".join(finding.code for finding in step.findings),
            "label": step.label,
            "log": step.log,
            "line": step.line,
            "log_delta": None if step.log_delta is None else Decimal(at_most(step.log_delta.high)),
            "log_delta_floor": Decimal(at_least(floor)) if isinstance(floor, Fraction) else number(floor),
            "rule": None if question is None else question.rule,
            "among": None if question is None else question.among,
            "real_pick": None if question is None else int(question.real_pick),
            "blame": step.blame and step.blame.value,
            "chosen_x": None if step.chosen_x is None else json.dumps(step.chosen_x, ensure_ascii=False),
            "best_x": None if step.best_x is None else json.dumps(step.best_x, ensure_ascii=False),
            "log_likelihood_digits": number(step.log_likelihood_digits),
        }
        if position == 0:
            yield list(cells)
        yield list(cells.values())


def _inert(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = visible(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_SIGNS) else text
