"""One call of an oracle, and what its answer means."""

from fractions import Fraction
from typing import Any

from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, exact, is_masked, shorten
from certified_gp.records import Stop
from certified_gp.search.problem.oracles import SequenceOracle, TableOracle
from certified_gp.search.problem.problem import Problem
from certified_gp.status import Reason


def call_oracle(problem: Problem, index: int, call: int) -> Fraction | Stop:
    """The observation at candidate `index`, on call number `call` from 0."""
    oracle = problem.oracle
    if oracle is None:
        message = f"There is no oracle to observe candidate {index}. Give one, or use ask and tell."
        return Stop(Reason.ORACLE_UNAVAILABLE, message)
    if isinstance(oracle, SequenceOracle):
        return observation(oracle.at(call), index)
    if isinstance(oracle, TableOracle):
        return observation(_table_value(problem, oracle, index), index)
    try:
        value = oracle(index, problem.candidates.for_oracle(index))
    except Exception as error:
        message = (
            f"The oracle raised {shorten(error)} at candidate {index}. The exception is kept as result.error."
        )
        return Stop(Reason.ORACLE_RAISED, message, error=error)
    try:
        return observation(value, index)
    except InputError as error:
        message = (
            f"The oracle's value at candidate {index} is not a finite real: {error}. Return a number or None."
        )
        return Stop(Reason.ORACLE_NOT_FINITE, message, error=error)


def observation(value: Any, index: int) -> Fraction | Stop:
    """None or a masked value means unavailable. What is no number at all raises."""
    advice = "The trace so far can start a new run."
    if value is None or is_masked(value):
        return Stop(Reason.ORACLE_UNAVAILABLE, f"No observation is available at candidate {index}. {advice}")
    number = exact(value)
    if isinstance(number, float):
        message = f"The observation at candidate {index} is {number}, which is not finite. {advice}"
        return Stop(Reason.ORACLE_NOT_FINITE, message)
    return number


def _table_value(problem: Problem, table: TableOracle, index: int) -> Number | None:
    if not problem.average_replicates:
        return table.at(index)
    rows = problem.candidates.columns.equal_rows(index).tolist()
    values = [value for row in rows if (value := table.at(row)) is not None]
    for value in values:
        if isinstance(value, float):
            return value
    return sum(values, Fraction(0)) / len(values) if values else None
