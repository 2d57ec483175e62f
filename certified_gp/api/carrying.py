"""An earlier journal's observations, moved to a problem that may have been edited since."""

import logging
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from certified_gp.api.continuation import index_among
from certified_gp.formats.documents import load_document
from certified_gp.formats.journal import Journal, JournalFile
from certified_gp.formats.journal_fingerprint import fingerprint
from certified_gp.formats.journal_records import Measurement, Site
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.numbers.exact.column_names import column_order, folded
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import brief, exact_text, shorten
from certified_gp.search.problem.events import Told
from certified_gp.search.problem.problem import Problem


def initial_measurements(problem: Problem) -> tuple[Measurement, ...]:
    """The initial data with their coordinates. An invalid one is left for the search to report."""
    candidates = problem.candidates
    return tuple(
        Measurement(item.index, tuple(candidates.texts(item.index)), item.y)
        for item in problem.initial
        if item.index is not None and 0 <= item.index < len(candidates) and isinstance(item.y, Fraction)
    )


def carried_over(journal: Journal, problem: Problem) -> tuple[tuple[Measurement, ...], tuple[Site, ...]]:
    """The journal's observations as corrected, and the sites that it gave up.

    A value that has become initial data since is counted once. Shifted rows and a correction undone, which
    would falsify the data unseen, are refused.
    """
    if (header := journal.header) is None:
        return (), ()
    candidates, ledger, known = problem.candidates, journal.ledger, coordinates_for(journal, problem)
    unplaced = {*(index for index, _ in ledger.trace), *ledger.failed} - known.keys()
    if unplaced and not (_lists_the_same(journal, problem) and header.columns in (None, candidates.names)):
        raise InputError(
            f"{journal.name} has no coordinates for candidate {min(unplaced)}, and the list has changed. "
            "Start a new journal from it with the old candidates, which records them, and go on from that one"
        )
    require_candidates(journal, problem, unplaced)
    known = known | {index: tuple(candidates.texts(index)) for index in unplaced}
    trace = [Measurement(index, known[index], y) for index, y in ledger.trace]
    initial, carried = trace[: len(header.initial)], trace[len(header.initial) :]
    old, new = _tally(initial), _tally(initial_measurements(problem))
    gone, added = old - new, new - old
    by_index = {(item.index, item.y) for item in problem.initial if item.x is None}
    for first, item in zip(header.initial, initial, strict=True):
        if first.y != item.y and added[item.x, first.y]:
            raise InputError(
                f"the initial y = {brief(first.y)} at index {item.index} was corrected to "
                f"{exact_text(item.y)} in {journal.name}; correct it in the problem too"
            )
        if gone[item.x, item.y] and (item.index, item.y) in by_index:
            raise InputError(
                f"the initial observation with index {item.index} was at x = {shorten(list(item.x))} in "
                f"{journal.name}, but that index is now another site; correct it, or give the site as x"
            )
    fresh = []
    for item in carried:
        added[item.x, item.y] -= 1
        if added[item.x, item.y] < 0:
            fresh.append(item)
    replaced = {(known[e.index], e.y) for e in ledger.events if isinstance(e, Told) and e.index in known}
    replaced -= {(item.x, item.y) for item in carried}
    for (x, y), count in added.items():
        if count > 0 and (x, y) in replaced:
            raise InputError(
                f"the initial y = {brief(y)} at x = {shorten(list(x))} was corrected in {journal.name}; "
                "correct it in the problem too"
            )
    failed = []
    for index in ledger.failed:
        with suppress(InputError):  # a site that is no longer listed cannot be picked anyway
            failed.append(Site(index_among(candidates, index, known[index]), known[index]))
    moved = [replace(item, index=index_among(candidates, item.index, item.x)) for item in fresh]
    return tuple(moved), tuple(failed)


def coordinates_for(journal: Journal, problem: Problem) -> dict[int, tuple[str, ...]]:
    """The coordinates that the journal has for its candidates, in the order of the problem's columns."""
    known, new = journal.contents.coordinates, problem.candidates.names
    if new is None or (old := _column_names(journal)) is None:
        return known
    is_renamed = set(map(folded, old)).isdisjoint(map(folded, new)) and _lists_the_same(journal, problem)
    with located(journal.name):
        order = range(len(new)) if is_renamed else column_order(old, new)
    return {index: tuple(x[c] for c in order) if len(x) == len(old) else x for index, x in known.items()}


def name_positional_columns(journal: Journal, problem: Problem) -> None:
    names = problem.candidates.names or ()
    if (
        len(names) > 1
        and journal.header
        and not (_column_names(journal) or _lists_the_same(journal, problem))
    ):
        logging.getLogger("certified_gp").warning(
            f"{journal.name} does not name its columns, so they are matched by position. "
            f"Check that they were {', '.join(map(shorten, names))}, in this order."
        )


def _column_names(journal: Journal) -> tuple[str, ...] | None:
    """Journals up to version 0.2.0 have none, but their problem file may still be as it was."""
    header = journal.header
    if header and header.columns is None and header.problem and isinstance(journal, JournalFile):
        with suppress(InputError):
            path = journal.path.parent / header.problem
            problem = problem_from_dict(load_document(path), path.parent)
            return problem.candidates.names if _lists_the_same(journal, problem) else None
    return header.columns if header else None


def _lists_the_same(journal: Journal, problem: Problem) -> bool:
    header = journal.header
    return header is not None and header.fingerprint.get("candidates") == fingerprint(problem)["candidates"]


def require_candidates(journal: Journal, problem: Problem, indices: Iterable[int]) -> None:
    for index in indices:
        if not 0 <= index < len(problem.candidates):
            raise InputError(
                f"{journal.name} has a line for candidate {index}, but the candidates are counted from 0 to "
                f"{len(problem.candidates) - 1}; correct that line or delete it"
            )


def _tally(measurements: Iterable[Measurement]) -> Counter[tuple[tuple[str, ...], Fraction]]:
    return Counter((item.x, item.y) for item in measurements)
