"""Which candidates may be picked. Each restriction carries its own words, so no summary can omit one."""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce

import numpy as np

from certified_gp.numbers.exact.arrays import Mask
from certified_gp.records import Observation
from certified_gp.search.problem.problem import Problem


def eligible_for(problem: Problem, trace: Sequence[Observation], barred: Sequence[int] = ()) -> Mask | None:
    """The candidates that may be picked after `trace`, or None for all. The sites of `barred` may not."""
    masks = [allowed() for _, allowed in _restrictions(problem, trace, barred)]
    return reduce(np.logical_and, masks) if masks else None


def eligible_in_words(problem: Problem, any_barred: bool = False) -> str:
    """The same as a phrase, such as "all 12 candidates"."""
    clauses = [clause for clause, _ in _restrictions(problem, (), [0] * any_barred)]
    size = len(problem.candidates)
    if not clauses:
        return f"all {size:,} candidates" if size != 1 else "the one candidate"
    return f"the candidates that {' and that '.join(clauses)}"


def _restrictions(
    problem: Problem, trace: Sequence[Observation], barred: Sequence[int]
) -> Iterator[tuple[str, Callable[[], Mask]]]:
    """Each one as a clause that follows "the candidates that", and as the mask that it allows."""

    def elsewhere(indices: Sequence[int]) -> Mask:
        sites = problem.candidates.sites
        return ~np.isin(sites, sites[np.array(indices, dtype=np.intp)])

    if (first := problem.selectable) is not None:
        yield f"have an index below {first:,}", lambda: np.arange(len(problem.candidates)) < first
    if problem.no_repeats:
        yield "were not yet observed", lambda: elsewhere([index for index, _ in trace])
    if barred:
        yield "were neither waiting nor given up", lambda: elsewhere(barred)
