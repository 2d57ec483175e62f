"""Which comparisons the exact rules have to make. In a plain check, that is all of them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import product

from .box_bounds import Loadings, VertexBounds, ends
from .box_ceiling import Batch, Ceiling
from .box_grid import Grid
from .box_outputs import Output
from .posterior import Posterior
from .scores import End, Final, Scores

Rivals = Iterable[tuple[int, list[Scores]]]  # candidates in order, each with the steps that leave it open
Filter = Callable[[Iterable[Batch]], Iterable[Batch]]  # gives the vertices that it leaves open


class Sieve:
    """The fast path's subclass proves most comparisons itself, and gives only the rest."""

    slowness = 30  # multiplies the budget for work

    def of_list(self, steps: list[Scores], final: Final | None, count: int) -> tuple[Rivals, Iterable[End]]:
        """For steps and a state that have one history. The longest is first, as the others reuse its work."""
        rivals = ((j, [scores for scores in steps[::-1] if scores.eligible(j)]) for j in range(count))
        return rivals, product(range(count if final else 0), ("mean", "variance"), (0, 1))

    def of_points(self, posterior: Posterior, indices: Sequence[int]) -> Sequence[Sequence[float]]:
        """The low and high ends of the means, and then of the variances, in doubles."""
        return [*zip(*(ends(next(posterior.estimates(j))) for j in indices), strict=True)]

    def of_anchors(self, joint: Posterior, count: int, indices: Sequence[int]) -> Loadings | None:
        """The loadings of some points on the last `count` rows, if there is a quick way to them."""
        return None

    def of_box(self, ceiling: Ceiling, count: int) -> tuple[int, Filter]:
        """For `count` vertices: roughly the work that each will take, and a filter."""
        return self.of_vertices(ceiling.output, ceiling.grid, count).cost, iter

    def of_vertices(self, output: Output, grid: Grid, count: int) -> VertexBounds:
        """For a score that will ask for the bounds at about `count` vertices."""
        return VertexBounds(output, grid)
