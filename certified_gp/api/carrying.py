"""An earlier journal's observations, moved to a problem that may have been edited since."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction

from certified_gp.api.continuation import index_among
from certified_gp.formats.journal import Journal
from certified_gp.formats.journal_fingerprint import fingerprint
from certified_gp.formats.journal_records import Measurement, Site
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, exact_text, shorten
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

    Refuses what would falsify the data unseen: shifted rows, values given twice, and a correction undone.
    """
    if (header := journal.header) is None:
        return (), ()
    candidates, ledger, known = problem.candidates, journal.ledger, journal.contents.coordinates
    unplaced = {*(index for index, _ in ledger.trace), *ledger.failed} - known.keys()
    if unplaced and header.fingerprint.get("candidates") != fingerprint(problem)["candidates"]:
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
        if first.y != item.y and added[first.x, first.y]:
            raise InputError(
                f"the initial y = {brief(first.y)} at index {item.index} was corrected to "
                f"{exact_text(item.y)} in {journal.name}; correct it in the problem too"
            )
        if gone[item.x, item.y] and (item.index, item.y) in by_index:
            raise InputError(
                f"the initial observation with index {item.index} was at x = {shorten(list(item.x))} in "
                f"{journal.name}, but that index is now another site; correct it, or give the site as x"
            )
    for item in carried:
        if added[item.x, item.y]:
            raise InputError(
                f"y = {brief(item.y)} at x = {shorten(list(item.x))} is in {journal.name} and now in the "
                "initial data too, so it would count twice; give it in one place only"
            )
    failed = []
    for index in ledger.failed:
        with suppress(InputError):  # a site that is no longer listed cannot be picked anyway
            failed.append(Site(index_among(candidates, index, known[index]), known[index]))
    moved = [replace(item, index=index_among(candidates, item.index, item.x)) for item in carried]
    return tuple(moved), tuple(failed)


def require_candidates(journal: Journal, problem: Problem, indices: Iterable[int]) -> None:
    for index in indices:
        if not 0 <= index < len(problem.candidates):
            raise InputError(
                f"{journal.name} has a line for candidate {index}, but the candidates are counted from 0 to "
                f"{len(problem.candidates) - 1}; correct that line or delete it"
            )


def _tally(measurements: Iterable[Measurement]) -> Counter[tuple[tuple[str, ...], Fraction]]:
    return Counter((item.x, item.y) for item in measurements)
