"""Running a search from Python."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from certified_gp.api.result import Result
from certified_gp.gp.state import check_digits
from certified_gp.search.loop import Loop
from certified_gp.search.problem.problem import Problem
from certified_gp.status import Backend


def run(
    problem: Problem,
    oracle: Any = None,
    *,
    selector: Any = None,
    journal: str | Path | None = None,
    start_from: str | Path | None = None,
    digits: int | None = None,
    backend: Backend | str = Backend.AUTO,
    on_step: Callable[[int], None] | None = None,
) -> Result:
    """Run the search to its end. Statuses are returned; only misuse raises.

    `oracle` and `selector` replace the problem's own. An oracle is a function (index, x) that returns a
    number, or None for unavailable, and is called once a step. `digits` sharpens the enclosures of the final
    state. `on_step` is told the length of the trace after each call.

    With a `journal` file, a run that was interrupted resumes without repeating a finished call. `start_from`
    is an earlier run's journal, whose observations follow the problem's initial data.

    The oracle's `x` is a double or an array of doubles, unless the candidates were given as Fractions or
    hold text. Returning `None`, returning something not finite, or raising ends the run as
    `observation-unavailable` with the trace intact; an exception is kept as `result.error`.
    """
    check_digits(digits, len(problem.candidates) if isinstance(problem, Problem) else 1)
    if journal is None and start_from is None:
        loop = Loop(_changed(problem, oracle=oracle, selector=selector), backend)
        if getattr(problem.candidates, "results", ()):  # they were typed into the problem's table
            from certified_gp.formats.source_table import name_untold_results

            name_untold_results(problem, loop.ledger.events)
        loop.run(on_step)
        return Result.of(loop.outcome(digits))

    from certified_gp.api.search import Search  # only journals need the file readers and the lock

    # A function only answers, as a person does with `tell`, so it is no part of the journal's problem.
    function, stored = (oracle, None) if callable(oracle) else (None, oracle)
    problem = _changed(problem, oracle=stored, selector=selector)
    search = Search(problem, journal, start_from=start_from, backend=backend, on_step=on_step)
    return search.run(function, digits)


def _changed(problem: Problem, **given: Any) -> Problem:
    changes = {name: value for name, value in given.items() if value is not None}
    return problem.replace(**changes) if changes and isinstance(problem, Problem) else problem
