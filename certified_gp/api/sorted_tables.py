"""A journal numbers the candidates as its table did when it was started, however that is sorted later."""

import logging
from contextlib import suppress
from dataclasses import replace

import numpy as np

from certified_gp.formats.journal import Journal
from certified_gp.formats.journal_fingerprint import fingerprint
from certified_gp.formats.row_order import (
    decode_order,
    encode_order,
    find_all,
    rearranged,
    rows_in_order,
    sorted_rows,
)
from certified_gp.formats.source_table import TabledCandidates
from certified_gp.numbers.exact.arrays import Indices
from certified_gp.numbers.exact.errors import InputError
from certified_gp.search.problem.oracles import TableOracle
from certified_gp.search.problem.problem import Problem

RENUMBERED = (
    "the table has been sorted since the journal was started, so an index could mean its row then or now"
)


def recorded_order(problem: Problem) -> str | None:
    """What a journal keeps of the order of a table's rows."""
    return encode_order(_sorted(problem)) if isinstance(problem.candidates, TabledCandidates) else None


def as_started(problem: Problem, journal: Journal) -> tuple[Problem, dict[str, str]]:
    """The problem and its fingerprint, with the rows in the journal's order if only that has changed.

    The fingerprint decides. A wrong order does not give the journal's, and the problem stays as it is.
    """
    header, candidates, digests = journal.header, problem.candidates, fingerprint(problem)
    if header is None or header.order is None or not isinstance(candidates, TabledCandidates):
        return problem, digests
    if header.columns != candidates.names or header.fingerprint.items() <= digests.items():
        return problem, digests
    with suppress(InputError):
        rows = rows_in_order(_sorted(problem), decode_order(header.order, len(candidates)))
        restored = _with_rows(problem, rows)
        if header.fingerprint.items() <= (found := fingerprint(restored)).items():
            logging.getLogger("certified_gp").warning(
                f"{candidates.path.name} has been sorted since {journal.name} was started. The candidates "
                "keep the numbers that they had then, so find an experiment by its inputs, not by its row."
            )
            return restored, found
    return problem, digests


def _sorted(problem: Problem) -> Indices:
    ties = [problem.mean.nearest] if problem.mean.shape == (len(problem.candidates),) else []
    if isinstance(oracle := problem.oracle, TableOracle):
        ties += [
            oracle.values.nearest,
            np.isin(np.arange(len(oracle.values)), list(oracle.missing)).astype(float),
        ]
    return sorted_rows(problem.candidates, ties)


def _with_rows(problem: Problem, rows: Indices) -> Problem:
    candidates, mean, oracle = rearranged(problem.candidates, rows), problem.mean, problem.oracle
    if isinstance(oracle, TableOracle):
        missing = np.flatnonzero(np.isin(rows, list(oracle.missing)))
        oracle = TableOracle(oracle.values.take(rows), frozenset(missing.tolist()))
    found = iter(find_all(candidates, [item.x for item in problem.initial if item.x is not None]))
    initial = [item if item.x is None else replace(item, index=next(found)) for item in problem.initial]
    mean = mean.take(rows) if mean.shape == rows.shape else mean
    return problem.replace(candidates=candidates, initial=initial, mean=mean, oracle=oracle)
