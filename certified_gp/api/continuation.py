"""A new run that starts from the observations of an earlier one."""

import logging
from collections.abc import Mapping, Sequence

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten
from certified_gp.records import Observation
from certified_gp.search.problem.matching import Coordinates, coordinates, find_all
from certified_gp.search.problem.oracles import SequenceOracle
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Replay


def after(problem: Problem, observations: Sequence[Observation]) -> Problem:
    """`problem` with `observations` after its initial data. A sequence or a replay goes on from there."""
    if not observations:
        return problem
    oracle, selector, count = problem.oracle, problem.selector, len(observations)
    if isinstance(oracle, SequenceOracle):
        oracle = SequenceOracle([oracle.at(call) for call in range(count, len(oracle.values))])
    if isinstance(selector, Replay):
        selector = Replay(selector.indices[count:], selector.tolerance)
    return problem.replace(initial=[*problem.initial, *observations], oracle=oracle, selector=selector)


def new_indices(candidates: Candidates, sites: Mapping[int, Sequence[str]]) -> dict[int, int | None]:
    """For each candidate of an earlier run, given with its coordinates as text, its index in this list."""

    def read(x: Sequence[str]) -> Coordinates:
        try:
            return coordinates(candidates, x)
        except InputError:  # a label, in a column that now holds numbers
            return ()

    return dict(zip(sites, find_all(candidates, list(map(read, sites.values())), list(sites)), strict=True))


def no_longer_listed(x: Sequence[str]) -> InputError:
    return InputError(
        f"the earlier run observed x = {shorten(list(x))}, which is not among the candidates; "
        "keep every observed site in the list"
    )


def name_dropped_picks(waiting: Mapping[int, Sequence[str]], candidates: Candidates) -> None:
    """Warn of the earlier run's unanswered picks, which may be under way in the laboratory."""
    named = []
    for index, now in new_indices(candidates, waiting).items():
        moved = ", no longer in the list" if now is None else f", now candidate {now}" * (now != index)
        named.append(f"candidate {index} at ({', '.join(waiting[index])}){moved}")
    if named:
        logging.getLogger("certified_gp").warning(
            f"These picks were still waiting in the earlier run, and are not carried over: "
            f"{'; '.join(named)}. If you run one of them, tell its value as unplanned."
        )
