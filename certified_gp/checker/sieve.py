"""Which comparisons the exact rules have to make. In a plain check, that is all of them."""

from collections.abc import Iterable, Iterator
from itertools import product

from .box_ceiling import Batch, Ceiling, Vertex
from .posterior import Posterior
from .scores import End, Final, Scores

Rivals = Iterable[tuple[int, list[Scores]]]  # candidates in order, each with the steps that leave it open


class Sieve:
    """The fast path's subclass proves most comparisons itself, and gives only the rest."""

    slowness = 30  # multiplies the budget for work

    def of_list(self, steps: list[Scores], final: Final | None, count: int) -> tuple[Rivals, Iterable[End]]:
        """For steps and a state that have one history. The longest is first, as the others reuse its work."""
        rivals = ((j, [scores for scores in steps[::-1] if scores.eligible(j)]) for j in range(count))
        return rivals, product(range(count if final else 0), ("mean", "variance"), (0, 1))

    def of_box(
        self, ceiling: Ceiling, posterior: Posterior, batches: list[Batch], by_floor: bool
    ) -> Iterator[Vertex]:
        return ((j, batch.remainder) for batch in batches for j in batch.indices)
