"""A plate of experiments: its picks go out as one sheet, and its results come back in that sheet."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from certified_gp.api.sheet_events import FilledRow, News
from certified_gp.api.telling import ONE_OF_THE_TWO, record, usable
from certified_gp.formats.journal import Journal
from certified_gp.formats.rows import NAMED_ROWS, listed_rows
from certified_gp.formats.sheets import Found, find_rows, own_columns
from certified_gp.formats.source_table import TabledCandidates, results_in
from certified_gp.formats.tables import Table, load_table, tidy_label
from certified_gp.formats.workbooks import is_workbook
from certified_gp.formats.writing import check_output, check_writable, write_text
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten
from certified_gp.report.spreadsheet import Cell, csv_text, number
from certified_gp.report.text import column_names
from certified_gp.search.problem.events import Corrected, Failed, Prediction, Told, Unplanned
from certified_gp.search.problem.problem import Problem


@dataclass(frozen=True)
class SheetReceipt:
    """What `Search.tell_from` did. Each list holds numbers of rows, as a spreadsheet counts them.

    `answered` rows gave the value of a waiting pick, and `unplanned` rows that of another experiment.
    `unchanged` rows had been told before. In `rounded` rows, the inputs matched only as rounded or respelled.
    `warnings` point out values that are far from their predictions.
    """

    answered: list[int]
    unplanned: list[int]
    failed: list[int]
    corrected: list[int]
    unchanged: list[int]
    rounded: list[int]
    warnings: list[str]


class Plates:
    """The sheets of one campaign. The journal has to be up to date, and to fit the problem."""

    def __init__(self, problem: Problem, journal: Journal) -> None:
        self.problem, self.journal, self._inputs = problem, journal, column_names(problem.candidates)
        self._target = problem.target or ("result" if "y" in map(str.lower, self._inputs) else "y")
        self._own = own_columns(self._inputs, self._target)

    def save(self, path: Path, prediction: Callable[[int], Prediction | None]) -> None:
        self.require_free(path)
        candidates = self.problem.candidates
        rows: list[Sequence[Cell]] = [list(map(tidy_label, [*self._inputs, self._target, *self._own]))]
        for index, pick in self.journal.ledger.waiting.items():
            x = [tidy_label(v) if isinstance(v, str) else number(v) for v in candidates.given(index)]
            rows.append([*x, None, *map(number, prediction(index) or (None, None)), pick + 1])
        text = csv_text(rows)
        # Without the byte-order mark, Excel takes the file for text in the local code page.
        write_text(path, text if text.isascii() else f"\ufeff{text}", replacing="sheet")

    def require_free(self, path: Path) -> None:
        """Only a sheet is replaced, and only if the journal has everything that was typed into it."""
        if is_workbook(path):
            raise InputError(f"{path}: a sheet is written as CSV, so give it a name that ends in .csv")
        candidates = self.problem.candidates
        check_writable(path, *([candidates.path] if isinstance(candidates, TabledCandidates) else []))
        if path.is_file() and path.stat().st_size:
            try:
                self._require_told(path)
            except InputError as error:
                raise InputError(f"{path} is not overwritten, so name another sheet. {error}") from None
        check_output(path, replacing="sheet")

    def tell(
        self, path: Path, correct: bool, unplanned: bool, target: str | None, decimal: str | None
    ) -> SheetReceipt:
        if correct and unplanned:
            raise InputError(ONE_OF_THE_TWO)
        if decimal not in (None, ".", ","):
            raise InputError('decimal takes "." or ","')
        table = load_table(path, [*self._inputs, target := target or self._target], decimal)
        results = results_in(table, target, self.problem.numbers)
        news = News(self.journal.ledger, correct, unplanned)
        found = self._compare(table, results, results, news)
        if news.faults:
            named = [f"\n  row {row}: {fault}" for row, fault in news.faults[:NAMED_ROWS]]
            more = [f"\n  and {len(news.faults) - NAMED_ROWS:,} more"] * (len(news.faults) > NAMED_ROWS)
            raise InputError(f"nothing was recorded from {path}, because of:{''.join([*named, *more])}")
        rows, events = [row for row, _ in news.events], [event for _, event in news.events]
        # One write, with one wait for the disk. If a kill cuts it short, the same sheet gives the rest.
        remarks = record(self.journal, events) if events else []
        kinds = (Told, Unplanned, Failed, Corrected)
        answered, others, failed, corrected = (
            sorted(n for n, e in news.events if type(e) is k) for k in kinds
        )
        unchanged = sorted({table.rows[index].number for index in results}.difference(rows))
        rounded = [
            table.rows[index].number for index, at in found.items() if isinstance(at, Found) and at.rounded
        ]
        warnings = [f"Row {row}: {remark}" for row, remark in zip(rows, remarks, strict=True) if remark]
        return SheetReceipt(answered, others, failed, corrected, unchanged, rounded, warnings)

    def _compare(
        self, table: Table, rows: Collection[int], results: dict[int, Fraction | None], news: News
    ) -> dict[int, Found | str]:
        """Find the site of each of `rows`, and put what the `results` say into `news`."""
        candidates, picks = self.problem.candidates, [turn.index for turn in self.journal.ledger.turns]
        found = find_rows(table, rows, candidates, self._inputs, self.problem.numbers, picks, self._own[-1])
        filled = []
        for index, y in results.items():
            row = table.rows[index].number
            try:
                usable(y)
                if isinstance(at := found[index], str):
                    raise InputError(at)
                filled.append(FilledRow(row, at.site, at.pick, y))
            except InputError as error:
                news.faults.append((row, str(error)))
        news.find(filled, candidates.sites)
        return found

    def _require_told(self, path: Path) -> None:
        table, news = load_table(path, named := [*self._inputs, self._target]), News(self.journal.ledger)
        results = results_in(table, self._target, self.problem.numbers)
        found = self._compare(table, range(len(table)), results, news)
        if untold := sorted({row for row, _ in [*news.events, *news.faults]}):
            raise InputError(
                f"It has results that the campaign has not been told, in {listed_rows(untold)}; "
                "tell --from records them"
            )
        ours = {table.position(name) for name in [*named, *self._own] if table.has([name])}
        picked = {self.problem.candidates.sites[turn.index] for turn in self.journal.ledger.turns}
        is_sheet = table.has(self._own)
        for index, row in enumerate(table.rows):
            if notes := [cell for position, cell in enumerate(row.cells) if cell and position not in ours]:
                raise InputError(f"Row {row.number} has {shorten(notes[0])} in a column of your own")
            at = found[index]
            if not (is_sheet or index in results) and (isinstance(at, str) or at.site not in picked):
                raise InputError(f"Row {row.number} is no pick of this campaign")
