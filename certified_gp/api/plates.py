"""A plate of experiments: its picks go out as one sheet, and its results come back in that sheet."""

import logging
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

from certified_gp.api.sheet_events import FilledRow, News, news_in
from certified_gp.api.telling import require_usable, surprise
from certified_gp.formats.journal import Journal
from certified_gp.formats.journal_records import EventLine
from certified_gp.formats.sheets import Found, find_rows, own_columns
from certified_gp.formats.source_table import TabledCandidates, results_in
from certified_gp.formats.tables import Table, load_table, tidy_label
from certified_gp.formats.workbooks import is_workbook
from certified_gp.formats.writing import check_output, check_writable, write_text
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted, shorten
from certified_gp.report.spreadsheet import Cell, csv_text, number
from certified_gp.report.text import column_names
from certified_gp.search.problem.events import Corrected, Failed, Prediction, Told
from certified_gp.search.problem.problem import Problem

_NAMED_ROWS = 12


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


@dataclass(frozen=True)
class Plates:
    """The sheets of one campaign. The journal has to be up to date, and to fit the problem."""

    problem: Problem
    journal: Journal

    def save(self, path: Path, prediction: Callable[[int], Prediction | None]) -> None:
        self.require_free(path)
        inputs, candidates = self._inputs(), self.problem.candidates
        header = [*inputs, self._target(), *own_columns(inputs, self._target())]
        rows: list[Sequence[Cell]] = [list(map(tidy_label, header))]
        for index, pick in self.journal.ledger.waiting.items():
            x = [tidy_label(v) if isinstance(v, str) else number(v) for v in candidates.given(index)]
            rows.append([*x, None, *map(number, prediction(index) or (None, None)), pick + 1])
        text = csv_text(rows)
        # Without the byte-order mark, Excel takes the file for text in the local code page.
        write_text(path, text if text.isascii() else f"\ufeff{text}", replace_sheet=True)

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
        check_output(path, replace_sheet=True)

    def tell(
        self, path: Path, correct: bool, unplanned: bool, target: str | None, decimal: str | None
    ) -> SheetReceipt:
        if correct and unplanned:
            raise InputError("a value is either unplanned or a correction; give one of the two")
        if decimal not in (None, ".", ","):
            raise InputError('decimal takes "." or ","')
        table = load_table(path, [*self._inputs(), target := target or self._target()], decimal)
        results = results_in(table, table.position(target), self.problem.numbers)
        found = self._find(table, list(results))
        news = self._news(table, results, found, correct, unplanned)
        if news.faults:
            named = [f"\n  row {row}: {fault}" for row, fault in news.faults[:_NAMED_ROWS]]
            more = [f"\n  and {len(news.faults) - _NAMED_ROWS:,} more"] * (len(news.faults) > _NAMED_ROWS)
            raise InputError(f"nothing was recorded from {path}, because of:{''.join([*named, *more])}")
        warnings = [f"Row {row}: {text}" for row, event in news.events if (text := self._surprise(event))]
        if news.events:
            # One write, with one wait for the disk. If a kill cuts it short, the same sheet gives the rest.
            self.journal.keep_answer([self._entry(event) for _, event in news.events])

        def rows(kind: type, planned: bool = True) -> list[int]:
            events = ((row, event) for row, event in news.events if isinstance(event, kind))
            return sorted(row for row, event in events if getattr(event, "planned", True) == planned)

        numbers = {index: table.rows[index].number for index in results}
        return SheetReceipt(
            answered=rows(Told),
            unplanned=rows(Told, planned=False),
            failed=rows(Failed),
            corrected=rows(Corrected),
            unchanged=sorted(set(numbers.values()) - {row for row, _ in news.events}),
            rounded=[numbers[index] for index, at in found.items() if isinstance(at, Found) and at.rounded],
            warnings=warnings,
        )

    def name_untold_results(self) -> None:
        """Warn of results that were typed into the problem's table, and that the campaign never got."""
        if remark := self._untold_in_table():
            logging.getLogger("certified_gp").warning(remark)

    def _untold_in_table(self) -> str | None:
        candidates, ledger = self.problem.candidates, self.journal.ledger
        if not isinstance(candidates, TabledCandidates):
            return None
        if candidates.unreadable:
            return f"The results in the table cannot be compared with the campaign's: {candidates.unreadable}"
        if not candidates.typed:
            return None
        carried = self.journal.header.carried if self.journal.header else ()
        told: Counter[tuple[tuple[str, ...], Fraction | None]] = Counter((item.x, item.y) for item in carried)
        for event in ledger.events:
            if isinstance(event, Told | Corrected | Failed) and 0 <= event.index < len(candidates):
                told[tuple(candidates.texts(event.index)), getattr(event, "y", None)] += 1
        measured = {x for _, x, y in candidates.typed if y is not None}
        rows = []
        for row, x, y in candidates.typed:
            told[x, y] -= y is not None
            if told[x, y] < 0 or (y is None and not told[x, y] and x not in measured):
                rows.append(row)
        if not rows:
            return None
        return (
            f"{candidates.path} has results that the campaign has not been told, in {listed_rows(rows)}. "
            "They are not used until you record them with tell --from (tell_from in Python)."
        )

    def _inputs(self) -> list[str]:
        return column_names(self.problem.candidates)

    def _target(self) -> str:
        return self.problem.target or ("result" if "y" in map(str.lower, self._inputs()) else "y")

    def _find(self, table: Table, rows: Sequence[int]) -> dict[int, Found | str]:
        problem, name = self.problem, own_columns(self._inputs(), self._target())[-1]
        # Of a large table, only the rows in question are read, unless few enough to show how it is rounded.
        kept = rows if len(table) > 10_000 else range(len(table))
        place = {row: position for position, row in enumerate(kept)}
        table = replace(table, rows=[table.rows[row] for row in kept])
        cells = table.cells(table.position(name)) if table.has([name]) else []
        wholes = (cell.replace(",", ".").partition(".")[0] for cell in cells)
        claimed = {
            row: int(text) - 1 for row, text in enumerate(wholes) if text.isdecimal() and len(text) < 9
        }
        picks = [turn.index for turn in self.journal.ledger.turns]
        wanted = [place[row] for row in rows]
        found = find_rows(table, wanted, problem.candidates, self._inputs(), problem.numbers, picks, claimed)
        return {row: found[place[row]] for row in rows}

    def _news(
        self,
        table: Table,
        results: dict[int, Fraction | None],
        found: dict[int, Found | str],
        correct: bool = False,
        unplanned: bool = False,
    ) -> News:
        rows, faults = [], []
        for index, y in results.items():
            row = table.rows[index].number
            try:
                require_usable(y)
                if isinstance(at := found[index], str):
                    raise InputError(at)
                rows.append(FilledRow(row, at.site, at.pick, y))
            except InputError as error:
                faults.append((row, str(error)))
        news = news_in(rows, self.journal.ledger, self.problem.candidates.sites, correct, unplanned)
        return News(news.events, sorted([*faults, *news.faults]))

    def _require_told(self, path: Path) -> None:
        inputs, target, sites = self._inputs(), self._target(), self.problem.candidates.sites
        table = load_table(path, [*inputs, target])
        results = results_in(table, table.position(target), self.problem.numbers)
        found = self._find(table, range(len(table)))
        news = self._news(table, results, found)
        if untold := sorted({row for row, _ in [*news.events, *news.faults]}):
            raise InputError(
                f"It has results that the campaign has not been told, in {listed_rows(untold)}; "
                "tell --from records them"
            )
        own = [*inputs, target, *(name for name in own_columns(inputs, target) if table.has([name]))]
        positions, is_ours = set(map(table.position, own)), table.has(own_columns(inputs, target))
        picked = {sites[turn.index] for turn in self.journal.ledger.turns}
        for index, row in enumerate(table.rows):
            for cell in (
                cell for position, cell in enumerate(row.cells) if cell and position not in positions
            ):
                raise InputError(f"Row {row.number} has {shorten(cell)} in a column of your own")
            at = found[index]
            if not (is_ours or index in results) and (isinstance(at, str) or at.site not in picked):
                raise InputError(f"Row {row.number} is no pick of this campaign")

    def _surprise(self, event: Told | Failed | Corrected) -> str | None:
        ledger = self.journal.ledger
        if isinstance(event, Failed) or event.y is None:
            return None
        pick = (
            ledger.origins[event.position]
            if isinstance(event, Corrected)
            else ledger.waiting.get(event.index)
        )
        return None if pick is None else surprise(event.y, self.journal.contents.predictions.get(pick))

    def _entry(self, event: Told | Failed | Corrected) -> EventLine:
        answers = event.index in self.journal.ledger.waiting and getattr(event, "planned", True)
        is_placed = isinstance(event, Corrected) or answers
        return EventLine(event, None if is_placed else tuple(self.problem.candidates.texts(event.index)))


def listed_rows(rows: Sequence[int]) -> str:
    shown = ", ".join(map(str, rows[:_NAMED_ROWS]))
    if len(rows) > _NAMED_ROWS:
        return f"{counted(len(rows), 'row')} ({shown}, ...)"
    return f"row{'s' * (len(rows) > 1)} {shown}"
