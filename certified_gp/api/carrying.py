"""An earlier journal's observations, moved to a problem that may have been edited since."""

import logging
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress

from certified_gp.api.continuation import name_dropped_picks, new_indices, no_longer_listed
from certified_gp.formats.documents import load_document
from certified_gp.formats.journal import Journal, JournalFile
from certified_gp.formats.journal_fingerprint import lists_the_same
from certified_gp.formats.journal_records import Header, Measurement, Site
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.numbers.exact.column_names import column_order, folded
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import brief, exact_text, shorten
from certified_gp.records import Observation
from certified_gp.search.problem.events import Told
from certified_gp.search.problem.problem import Problem


def carried_over(journal: JournalFile, problem: Problem, warn: bool) -> tuple[list[Measurement], list[Site]]:
    """The journal's observations as corrected, and the sites that it gave up.

    With `warn`, the user is told of picks that are dropped, and of columns that are matched by position.
    """
    if (header := journal.header) is None:
        return [], []
    ledger, known = journal.ledger, _coordinates(journal, header, problem, warn)
    fresh, failed = _not_yet_initial(journal, header, problem, known), []
    now = new_indices(problem.candidates, {i: known[i] for i in [*dict(fresh), *ledger.failed]})
    for index in ledger.failed:
        if (moved := now[index]) is not None:  # a site that is no longer listed cannot be picked anyway
            failed.append(Site(index=moved, x=known[index]))
    carried = []
    for index, y in fresh:
        if (moved := now[index]) is None:
            raise no_longer_listed(known[index])
        carried.append(Measurement(index=moved, x=known[index], y=y))
    if warn:
        name_dropped_picks({index: known[index] for index in ledger.waiting}, problem.candidates)
    return carried, failed


def _not_yet_initial(
    journal: Journal, header: Header, problem: Problem, known: Mapping[int, tuple[str, ...]]
) -> list[Observation]:
    """A value that has become initial data since is counted once.

    Shifted rows and a correction undone, which would falsify the data unseen, are refused.
    """
    ledger = journal.ledger
    initial, later = ledger.trace[: len(header.initial)], ledger.trace[len(header.initial) :]
    old = Counter((known[index], y) for index, y in initial)
    new = Counter((tuple(problem.candidates.texts(index)), y) for index, y in problem.initial_trace())
    gone, added = old - new, new - old
    by_index = {(item.index, item.y) for item in problem.initial if item.x is None}
    for first, (index, y) in zip(header.initial, initial, strict=True):
        if first.y != y and added[known[index], first.y]:
            raise InputError(
                f"the initial y = {brief(first.y)} at index {index} was corrected to "
                f"{exact_text(y)} in {journal.name}; correct it in the problem too"
            )
        if gone[known[index], y] and (index, y) in by_index:
            raise InputError(
                f"the initial observation with index {index} was at x = {shorten(list(known[index]))} in "
                f"{journal.name}, but that index is now another site; correct it, or give the site as x"
            )
    fresh = []
    for item in later:
        added[known[item.index], item.y] -= 1
        if added[known[item.index], item.y] < 0:
            fresh.append(item)
    replaced = {(known[e.index], e.y) for e in ledger.events if isinstance(e, Told) and e.index in known}
    replaced -= {(known[index], y) for index, y in later}
    for x, y in (item for item, count in added.items() if count > 0 and item in replaced):
        raise InputError(
            f"the initial y = {brief(y)} at x = {shorten(list(x))} was corrected in {journal.name}; "
            "correct it in the problem too"
        )
    return fresh


def _coordinates(
    journal: JournalFile, header: Header, problem: Problem, warn: bool
) -> dict[int, tuple[str, ...]]:
    """Those of the candidates that the journal names, in the order of the problem's columns."""
    known, is_same = journal.coordinates, lists_the_same(problem, header.fingerprint)
    old, new = header.columns or _names_in_problem_file(journal, header), problem.candidates.names
    if old and new and not (is_same and set(map(folded, old)).isdisjoint(map(folded, new))):
        with located(journal.name):
            order = column_order(old, new)
        known = {i: tuple(x[c] for c in order) if len(x) == len(old) else x for i, x in known.items()}
    elif warn and new and len(new) > 1 and not (old or is_same):
        logging.getLogger("certified_gp").warning(
            f"{journal.name} does not name its columns, so they are matched by position. "
            f"Check that they were {', '.join(map(shorten, new))}, in this order."
        )
    unplaced = {*(index for index, _ in journal.ledger.trace), *journal.ledger.failed} - known.keys()
    if unplaced and not (is_same and header.columns in (None, new)):
        raise InputError(
            f"{journal.name} has no coordinates for candidate {min(unplaced)}, and the list has changed. "
            "Start a new journal from it with the old candidates, which records them, and go on from that one"
        )
    require_candidates(journal, problem, unplaced)
    return known | {index: tuple(problem.candidates.texts(index)) for index in unplaced}


def _names_in_problem_file(journal: JournalFile, header: Header) -> tuple[str, ...] | None:
    """Journals up to version 0.2.0 name no columns, but their problem file may still be as it was."""
    if path := journal.problem_file:
        with suppress(InputError):
            problem = problem_from_dict(load_document(path), path.parent)
            return problem.candidates.names if lists_the_same(problem, header.fingerprint) else None
    return None


def require_candidates(journal: Journal, problem: Problem, indices: Iterable[int]) -> None:
    for index in indices:
        if not 0 <= index < len(problem.candidates):
            raise InputError(
                f"{journal.name} has a line for candidate {index}, but the candidates are counted from 0 to "
                f"{len(problem.candidates) - 1}; correct that line or delete it"
            )
