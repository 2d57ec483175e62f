"""Running a search from Python."""

from collections.abc import Callable
from typing import Any

from certified_gp.api.result import Result
from certified_gp.certify.state import check_digits
from certified_gp.model.problem import Problem
from certified_gp.model.status import Backend
from certified_gp.search.loop import Loop


def run(
    problem: Problem,
    oracle: Any = None,
    *,
    selector: Any = None,
    digits: int | None = None,
    backend: Backend | str = Backend.AUTO,
    on_step: Callable[[int], None] | None = None,
) -> Result:
    """Run the search to its end. Statuses are returned; only misuse raises.

    `oracle` and `selector` replace the problem's own. An oracle is a function (index, x) that returns a
    number, or None for unavailable, and is called once a step. `digits` sharpens the enclosures of the final
    state. `on_step` is told the length of the trace after each call.
    """
    check_digits(digits)
    changes = {
        name: value for name, value in (("oracle", oracle), ("selector", selector)) if value is not None
    }
    loop = Loop(problem.replace(**changes) if changes and isinstance(problem, Problem) else problem, backend)
    loop.run(on_step)
    return Result.of(loop.outcome(digits))
