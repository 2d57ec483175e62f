"""An earlier journal's observations, moved to a problem that may have been edited since."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction

from certified_gp.api.continuation import index_among
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import brief, shorten
from certified_gp.formats.journal import Journal
from certified_gp.formats.journal_records import Measurement
from certified_gp.problem.problem import Problem


def initial_measurements(problem: Problem) -> tuple[Measurement, ...]:
    """The initial data with their coordinates. An invalid one is left for the search to report."""
    candidates = problem.candidates
    return tuple(
        Measurement(item.index, tuple(candidates.texts(item.index)), item.y)
        for item in problem.initial
        if item.index is not None and 0 <= item.index < len(candidates) and isinstance(item.y, Fraction)
    )


def carried_over(journal: Journal, problem: Problem) -> tuple[Measurement, ...]:
    """Refuses the two edits that would falsify the data unseen: shifted rows, and values given twice."""
    before, carried = journal.header.initial if journal.header else (), journal.measurements()
    old, new = _tally(before), _tally(initial_measurements(problem))
    gone, added = old - new, new - old
    by_index = {(item.index, item.y) for item in problem.initial if item.x is None}
    for item in before:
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
    return tuple(replace(item, index=index_among(problem.candidates, item.index, item.x)) for item in carried)


def _tally(measurements: Iterable[Measurement]) -> Counter[tuple[tuple[str, ...], Fraction]]:
    return Counter((item.x, item.y) for item in measurements)
