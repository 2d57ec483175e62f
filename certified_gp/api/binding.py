"""What ties a journal to its problem: the header that it starts with, and the check of that header later."""

import base64
import logging
import os
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from certified_gp.api.carrying import carried_over
from certified_gp.formats.journal import Journal, JournalFile
from certified_gp.formats.journal_fingerprint import fingerprint
from certified_gp.formats.journal_records import FORMAT, Header, Measurement, Site
from certified_gp.formats.source_table import TabledCandidates
from certified_gp.numbers.exact.arrays import Indices
from certified_gp.numbers.exact.errors import InputError
from certified_gp.search.problem.matching import rearranged, sorted_rows
from certified_gp.search.problem.oracles import TableOracle
from certified_gp.search.problem.problem import Problem

START_AFRESH = "start a new journal from this one's observations (--start-from, or start_from=)"
RENUMBERED = (
    "the table has been sorted since the journal was started, so an index could mean its row then or now"
)


class Binding:
    """`problem` numbers the candidates as their table did when the journal was started.

    It `is_renumbered` if the table has been sorted since. A journal in memory needs no fingerprint.
    """

    def __init__(
        self,
        problem: Problem,
        journal: Journal,
        start_from: str | Path | None,
        problem_file: str | Path | None,
    ) -> None:
        self.problem, self.is_renumbered, self._journal = problem, False, journal
        self._fingerprint, self._path = dict[str, str](), None
        if isinstance(journal, JournalFile):
            self._fingerprint = fingerprint(problem)
            self._undo_sorting()
            if problem_file is not None:
                self._path = os.path.relpath(Path(problem_file).resolve(), journal.path.parent)
        journal.candidates, self._carried = self.problem.candidates, None
        if start_from is not None:
            self._carried = carried_over(JournalFile.existing(start_from), self.problem, not journal.header)

    def header(self) -> Header:
        """The journal's header, which must fit the problem. A new journal gets one, in memory for now."""
        header, name, problem = self._journal.header, self._journal.name, self.problem
        if header is None:
            self._journal.begin(header := self._new_header())
        edited = [part for part, d in header.fingerprint.items() if self._fingerprint.get(part) != d]
        if tuple(site.index for site in header.failed[: len(problem.failed)]) != problem.failed_indices:
            edited.append("failed")
        old, new = header.columns or (), problem.candidates.names or ()
        if "candidates" not in edited and any(a != b and b in old for a, b in zip(old, new, strict=False)):
            edited.append("the order of the columns")
        if edited:
            raise InputError(
                f"the problem has changed since {name} was started, in: {', '.join(edited)}. "
                f"Undo the edit, or {START_AFRESH}"
            )
        if self._carried is not None and list(header.carried) != self._carried[0]:
            raise InputError(f"{name} has already been started, from other observations; name a new journal")
        return header

    def _new_header(self) -> Header:
        """Its values need no check, and a search in memory is spared the time to build one."""
        problem, candidates = self.problem, self.problem.candidates
        carried, failed = self._carried or ([], [])
        own = [Site.model_construct(index=i, x=tuple(candidates.texts(i))) for i in problem.failed_indices]
        initial = (
            Measurement.model_construct(index=i, x=tuple(candidates.texts(i)), y=y)
            for i, y in problem.initial_trace()
        )
        is_tabled = self._fingerprint and isinstance(candidates, TabledCandidates)
        return Header.model_construct(
            format=FORMAT,
            numbers=problem.numbers,
            fingerprint=self._fingerprint,
            problem=self._path,
            candidates=len(candidates),
            failed=(*own, *(site for site in failed if site.index not in problem.failed_indices)),
            columns=candidates.names,
            order=_encoded(_sorted(problem)) if is_tabled else None,
            target=problem.target or None,
            initial=tuple(initial),
            carried=tuple(carried),
        )

    def _undo_sorting(self) -> None:
        """The fingerprint decides: a wrong order does not give the journal's, and then nothing changes."""
        header, candidates = self._journal.header, self.problem.candidates
        if header is None or header.order is None or not isinstance(candidates, TabledCandidates):
            return
        if header.columns != candidates.names or header.fingerprint.items() <= self._fingerprint.items():
            return
        with suppress(ValueError, zlib.error):
            restored = _in_order(self.problem, candidates, _decoded(header.order, len(candidates)))
            if header.fingerprint.items() <= (found := fingerprint(restored)).items():
                self.problem, self._fingerprint, self.is_renumbered = restored, found, True
                logging.getLogger("certified_gp").warning(
                    f"{candidates.path.name} has been sorted since {self._journal.name} was started. The "
                    "candidates keep the numbers that they had then, so find an experiment by its inputs, "
                    "not by its row."
                )


def _sorted(problem: Problem) -> Indices:
    ties = [problem.mean.nearest] if problem.mean.shape == (len(problem.candidates),) else []
    if isinstance(oracle := problem.oracle, TableOracle):
        is_missing = np.isin(np.arange(len(oracle.values)), list(oracle.missing))
        ties += [oracle.values.nearest, is_missing.astype(float)]
    return sorted_rows(problem.candidates, ties)


def _in_order(problem: Problem, table: TabledCandidates, order: Indices) -> Problem:
    (candidates, rows), mean, oracle = (
        rearranged(table, _sorted(problem), order),
        problem.mean,
        problem.oracle,
    )
    if isinstance(oracle, TableOracle):
        missing = np.flatnonzero(np.isin(rows, list(oracle.missing)))
        oracle = TableOracle(oracle.values.take(rows), frozenset(missing.tolist()))
    places = np.argsort(rows)
    results = tuple(result._replace(candidate=int(places[result.candidate])) for result in table.results)
    return problem.replace(
        candidates=replace(candidates, results=results),
        initial=[item if item.x is None else replace(item, index=None) for item in problem.initial],
        mean=mean.take(rows) if mean.shape == rows.shape else mean,
        oracle=oracle,
    )


def _encoded(rows: Indices) -> str:
    """As differences, which repeat in a table of all combinations and so take almost no room."""
    return base64.b64encode(zlib.compress(np.diff(rows, prepend=0).astype("<i4").tobytes(), 1)).decode()


def _decoded(text: str, count: int) -> Indices:
    data = zlib.decompressobj().decompress(base64.b64decode(text), 4 * count + 4)
    rows: Indices = np.cumsum(np.frombuffer(data, dtype="<i4"), dtype=np.intp)
    if not np.array_equal(np.sort(rows), np.arange(count)):
        raise InputError("the recorded order is not one of these rows")
    return rows
