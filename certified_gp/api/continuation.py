"""A new run that starts from the observations of an earlier one."""

import logging
from collections.abc import Mapping, Sequence

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, shorten
from certified_gp.records import Observation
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


def name_dropped_picks(waiting: Mapping[int, Sequence[str]], candidates: Candidates) -> None:
    """Warn of the earlier run's unanswered picks, which may be under way in the laboratory."""
    named = []
    for index, x in waiting.items():
        try:
            now = index_among(candidates, index, x)
            moved = "" if now == index else f", now candidate {now}"
        except InputError:
            moved = ", no longer in the list"
        named.append(f"candidate {index} at ({', '.join(x)}){moved}")
    if named:
        logging.getLogger("certified_gp").warning(
            f"These picks were still waiting in the earlier run, and are not carried over: "
            f"{'; '.join(named)}. If you run one of them, tell its value as unplanned."
        )


def index_among(candidates: Candidates, index: int, x: Sequence[str]) -> int:
    """The candidate at `x`. Among equal ones, the one that keeps its old `index` is preferred."""
    try:
        site = [text if column in candidates.categories else exact(text) for column, text in enumerate(x)]
        kept = 0 <= index < len(candidates) and candidates.given(index) == site
        found = index if kept else candidates.find(site)
    except InputError:
        found = None
    if found is None:
        raise InputError(
            f"the earlier run observed x = {shorten(list(x))}, which is not among the candidates; "
            "keep every observed site in the list"
        )
    return found
