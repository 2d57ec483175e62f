"""Samples of the constrained minimiser, from joint posterior draws of all tasks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.pesc.approx_bases import Basis
from certified_gp.pesc.approx_posterior import FloatPosterior
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.problem import PescProblem

DRAWS_PER_SAMPLE = 20
TIE_RULE = "least-index"
INFEASIBLE_RULE = "redraw-then-most-probably-feasible"
_BATCH_ENTRIES = 2**22


@dataclass(frozen=True)
class Minimizers:
    """The x* of one hyperparameter sample, and how they were found. Given ones have no `samplers`.

    A draw with no feasible point is replaced, up to `DRAWS_PER_SAMPLE` draws for each sample asked
    for. If every draw was infeasible, the candidate most probably feasible stands in.
    `left_out` pairs each index that a run's average omits with the reason why EP failed for it.
    """

    indices: tuple[int, ...]
    samplers: tuple[str, ...] = ()
    draws: int = 0
    infeasible_draws: int = 0
    tied_draws: int = 0
    left_out: tuple[tuple[int, str], ...] = ()

    @property
    def stand_in(self) -> bool:
        return 0 < self.draws == self.infeasible_draws

    @property
    def left_out_draws(self) -> int:
        return sum(self.indices.count(index) for index, _ in self.left_out)

    def to_dict(self) -> dict[str, Any]:
        return {
            "minimizers": list(self.indices),
            "samplers": list(self.samplers),
            "draws": self.draws,
            "infeasible_draws": self.infeasible_draws,
            "tied_draws": self.tied_draws,
            "stand_in": self.stand_in,
            "left_out": [{"index": index, "reason": reason} for index, reason in self.left_out],
        }


def given_minimizers(problem: PescProblem) -> tuple[Minimizers, ...]:
    """The problem's own minimisers for each hyperparameter sample, or nothing."""
    return (
        () if problem.minimizers is None else (Minimizers(tuple(problem.minimizers)),) * len(problem.models)
    )


def draw_functions(task: FloatPosterior, basis: Basis, count: int, generator: np.random.Generator) -> Floats:
    # Rounding must not break a tie between candidates that the kernel cannot tell apart.
    first = task.prior.first_alike
    shared = task.mean[first] + (task.prior.mean - task.prior.mean[first])
    draws: Floats = shared + task.departures(lambda: basis.draw(count, generator), count, generator)[:, first]
    if not np.isfinite(draws).all():
        message = "A drawn function leaves the range of float64. Use ordinary units, or give minimizers."
        raise Failure(PescReason.FLOATS_INSUFFICIENT, message)
    return draws


def sample_minimizers(
    tasks: Sequence[FloatPosterior], bases: Sequence[Basis], count: int, generator: np.random.Generator
) -> Minimizers:
    size = len(tasks[0].mean)
    found: list[int] = []
    draws = ties = 0
    while len(found) < count and draws < DRAWS_PER_SAMPLE * count:
        batch = min(count, DRAWS_PER_SAMPLE * count - draws, max(_BATCH_ENTRIES // size, 1))
        feasible = np.ones((batch, size), dtype=bool)
        for task, basis in zip(tasks[1:], bases[1:], strict=True):
            feasible &= draw_functions(task, basis, batch, generator) >= 0
        for values in np.where(feasible, draw_functions(tasks[0], bases[0], batch, generator), np.inf):
            draws += 1
            best = int(np.argmin(values))
            if values[best] < np.inf:
                found.append(best)
                ties += int(np.count_nonzero(values == values[best]) > 1)
            if len(found) == count:
                break
    samplers = tuple(basis.kind.value for basis in bases)
    return Minimizers(
        tuple(found or [_most_probably_feasible(tasks)]), samplers, draws, draws - len(found), ties
    )


def _most_probably_feasible(tasks: Sequence[FloatPosterior]) -> int:
    log_probability = np.sum([task.probability_nonnegative(log=True) for task in tasks[1:]], axis=0)
    if log_probability.max() == -np.inf:
        message = "Every candidate is known to break a constraint, so there is no minimiser to learn about."
        raise Failure(PescReason.NO_FEASIBLE_CANDIDATE, message)
    return int(np.argmax(log_probability))
