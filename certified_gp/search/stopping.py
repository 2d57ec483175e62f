"""When a fitted model has seen enough for its expected improvement to be a reason to stop."""

from collections.abc import Sequence

from certified_gp.records import Observation
from certified_gp.search.problem.problem import Problem


def observations_needed(problem: Problem) -> int:
    """Three for each fitted value: a length scale for each column, the mean and two variances."""
    return 3 * (problem.candidates.columns.shape[1] + 3)


def may_stop(problem: Problem, trace: Sequence[Observation]) -> bool:
    """Whether `stop_below` is in force. A model that the user gave is trusted from the start.

    A fit takes its scale from the values so far, and expects little while they are few or mostly on a floor,
    such as a yield of 0. So only those that are better than the worst count.
    """
    if not problem.refit:
        return True
    values = [y for _, y in trace]
    worst = (max if problem.minimize else min)(values, default=None)
    return sum(y != worst for y in values) >= observations_needed(problem)
