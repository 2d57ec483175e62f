"""Which rows of a sheet are news to a campaign, and the events that record them.

A row that names its pick is compared with that pick's answer. The other rows of a site are compared with its
other values as two bags, in which equal values cancel. So a sheet may be told twice, in any order of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple

from certified_gp.numbers.exact.arrays import Indices
from certified_gp.numbers.exact.scalars import brief
from certified_gp.search.problem.events import Corrected, Failed, Ledger, Told, Unplanned

_AS_CORRECTION = "add --correct (correct=True in Python)"


class FilledRow(NamedTuple):
    number: int  # as a spreadsheet counts
    site: int
    pick: int | None
    y: Fraction | None  # None if the experiment failed


@dataclass
class News:
    """`events` and `faults` are listed with the numbers of their rows.

    A value that differs from the recorded one replaces it with `correct`, and is a further measurement with
    `unplanned`.
    """

    ledger: Ledger
    correct: bool = False
    unplanned: bool = False
    events: list[tuple[int, Told | Failed | Corrected]] = field(default_factory=list)
    faults: list[tuple[int, str]] = field(default_factory=list)

    def find(self, rows: Sequence[FilledRow], sites: Indices) -> None:
        failed = {sites[index] for index in self.ledger.failed}
        by_site = {row.site: _SiteRows(row.site, self, self.ledger, row.site in failed) for row in rows}
        for position, (index, _) in enumerate(self.ledger.trace):
            if site := by_site.get(sites[index]):
                site.held.append(position)
        for index in self.ledger.waiting:
            if site := by_site.get(sites[index]):
                site.waiting.append(index)
        for row in rows:
            by_site[row.site].rows.append(row)
        for site in by_site.values():
            site.compare()
        self.events.sort(key=lambda item: self._turn(item[1]))
        self.faults.sort()

    def _turn(self, event: Told | Failed | Corrected) -> tuple[int, int]:
        """Answers go in the order of the picks, so that no later pick depends on how the sheet is sorted.

        Taking a value back shifts the later ones, so those go last, from the end.
        """
        if isinstance(event, Corrected):
            return (0, event.position) if event.y is not None else (3, -event.position)
        if isinstance(event, Unplanned):
            return 2, event.index
        return (
            (1, self.ledger.waiting[event.index]) if event.index in self.ledger.waiting else (4, event.index)
        )


@dataclass
class _SiteRows:
    """The rows of one site, with what the campaign has there: positions in the trace, and waiting picks."""

    index: int
    news: News
    ledger: Ledger
    has_failed: bool
    rows: list[FilledRow] = field(default_factory=list)
    held: list[int] = field(default_factory=list)
    waiting: list[int] = field(default_factory=list)

    def compare(self) -> None:
        rest: list[FilledRow] = []
        for pick in dict.fromkeys(row.pick for row in self.rows):
            rows = [row for row in self.rows if row.pick == pick]
            rest += rows if pick is None else self._compare_pick(pick, rows)
        fresh = []
        for row in [row for row in rest if row.y is not None]:
            same = [position for position in self._rivals(row) if self.ledger.trace[position].y == row.y]
            if same:
                self.held.remove(same[-1])
            else:
                fresh.append(row)
        for row in fresh:
            self._new_value(row, len(fresh))
        # One replicate that failed does not condemn a setting that another one measured.
        if rest and all(row.y is None for row in self.rows):
            self._failure(rest[0])

    def _compare_pick(self, pick: int, rows: list[FilledRow]) -> list[FilledRow]:
        """Let one of the rows answer the pick. The others are replicates, and are returned."""
        ledger, index = self.ledger, self.ledger.turns[pick].index
        position = next((p for p in self.held if ledger.origins[p] == pick), None)
        recorded = None if position is None else ledger.trace[position].y
        row, *others = sorted(rows, key=lambda row: (row.y is None, row.y != recorded))
        if position is not None:
            self.held.remove(position)
            if row.y != recorded and self.news.unplanned and row.y is not None:
                return rows
            if row.y != recorded:
                self._change(row, position)
        elif ledger.waiting.get(index) == pick:
            self._answer(row, index)
        else:
            return rows
        for other in others:
            is_told = any(ledger.trace[p].y == other.y for p in self._rivals(other))
            if other.y is not None and other.y == row.y and not (self.news.unplanned or is_told):
                advice = "Remove it, or if it was measured twice, add --unplanned"
                self.news.faults.append((other.number, f"it repeats row {row.number}. {advice}"))
        return others

    def _rivals(self, row: FilledRow) -> list[int]:
        """The values that the row may stand for. A pick's replicate is unplanned, and came after the pick."""
        ledger = self.ledger
        if row.pick is None:
            return list(self.held)
        answer = ledger.origins.index(row.pick) if row.pick in ledger.origins else ledger.initial
        waits = row.pick in ledger.waiting.values()
        return [p for p in self.held if p >= answer and ledger.origins[p] is None and not waits]

    def _answer(self, row: FilledRow, index: int) -> None:
        self.waiting.remove(index)
        self.has_failed = row.y is None
        self.news.events.append((row.number, Failed(index) if row.y is None else Told(index, row.y)))

    def _new_value(self, row: FilledRow, fresh: int) -> None:
        assert row.y is not None
        old = [] if self.news.unplanned else self._rivals(row)
        answers = bool(self.waiting) and row.pick is None
        if answers and not (old and self.news.correct):
            self._answer(row, self.waiting[0])
        elif old and self.news.correct and (answers or len({self.ledger.trace[p].y for p in old}) > fresh):
            fault = "it is not clear which value it replaces; use tell --index with --correct and --was"
            self.news.faults.append((row.number, f"for candidate {self.index}, {fault}"))
        elif old:
            self.held.remove(old[-1])
            self._change(row, old[-1])
        elif self.has_failed and not (self.news.correct or self.news.unplanned or self._is_measured()):
            fault = f"candidate {self.index} was told as failed. To give it this value, {_AS_CORRECTION}"
            self.news.faults.append((row.number, fault))
        else:
            self.news.events.append((row.number, Unplanned(self.index, row.y)))

    def _is_measured(self) -> bool:
        return any(index == self.index for index, _ in self.ledger.trace)

    def _failure(self, row: FilledRow) -> None:
        if self.has_failed:
            return
        old = self._rivals(row)
        if self.waiting and row.pick is None:
            self._answer(row, self.waiting[0])
        elif len(old) > 1:
            fault = "has several values; use tell --index with --failed, --correct and --was"
            self.news.faults.append((row.number, f"candidate {self.index} {fault}"))
        elif old:
            self._change(row, old[0])
        elif not self.waiting:
            self.news.events.append((row.number, Failed(self.index)))

    def _change(self, row: FilledRow, position: int) -> None:
        index, y = self.ledger.trace[position]
        has = f"candidate {index} has the value {brief(y, 17)}"
        if row.y is None and position < self.ledger.initial:
            self.news.faults.append(
                (row.number, f"{has} as initial data, which can be corrected but not removed")
            )
        elif self.news.correct:
            self.news.events.append((row.number, Corrected(position, index, row.y)))
            if row.y is None and not self.has_failed:
                self.has_failed = True
                self.news.events.append((row.number, Failed(index)))
        elif row.y is None:
            self.news.faults.append((row.number, f"{has}. To take it back, {_AS_CORRECTION}"))
        else:
            advice = f"To replace it, {_AS_CORRECTION}; to keep both, --unplanned"
            self.news.faults.append((row.number, f"{has}, not {brief(row.y, 17)}. {advice}"))
