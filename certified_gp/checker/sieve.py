"""Which comparisons the exact rules have to make. In a plain check, that is all of them."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import product

from .boxes.ceiling import Ceiling, VertexScreen
from .boxes.grid import Codes, Grid
from .boxes.outputs import BoxOutput
from .boxes.proof import Stages
from .limits import Beyond
from .model.bounds import Bounds, Loadings, in_doubles, last_entries, require_sharp
from .model.comparisons import Scores
from .model.posterior import Posterior
from .runs.state import End, Final

Rivals = Iterable[tuple[int, list[Scores]]]  # candidates in order, each with the steps that leave it open


class Sieve:
    """The fast path's subclass proves most comparisons itself, and gives only the rest."""

    slowness = 30  # multiplies the budget for work

    def of_list(self, steps: list[Scores], final: Final | None, count: int) -> tuple[Rivals, Iterable[End]]:
        """For steps and a state that have one history. The longest is first, as the others reuse its work."""
        rivals = ((j, [scores for scores in steps[::-1] if scores.eligible(j)]) for j in range(count))
        return rivals, product(range(count if final else 0), ("mean", "variance"), (0, 1))

    def of_points(self, posterior: Posterior, indices: Sequence[int]) -> Bounds:
        found = Bounds([], [], [], [])
        for j in indices:
            found.add(posterior.estimates(j))
        return found

    def of_anchors(self, joint: Posterior, indices: Sequence[int], count: int) -> Loadings:
        """The loadings of some points on the last `count` rows, which is at least one."""
        if not (found := joint.finest()):
            raise Beyond("anchors need a rounded factor")
        view, n = found
        require_sharp(view.factor, n)
        return in_doubles([last_entries(view.column(j, n), n, count) for j in indices])

    def of_box(self, ceiling: Ceiling) -> VertexScreen | None:
        return None

    def of_vertices(self, output: BoxOutput, grid: Grid, count: int) -> Stages:
        """For a score that will ask for the bounds at about `count` vertices."""
        n = len(output.data.y) + output.anchors
        return 200_000 + n * (40_000 + 60 * n), [partial(Sieve().at_vertices, output, grid)]

    def at_vertices(self, output: BoxOutput, grid: Grid, vertices: Codes) -> Bounds:
        points = output.read(grid.points(vertices))
        found = self.of_points(*output.at(points))
        if output.joint:
            return Bounds(*found[:4], *self.of_anchors(*output.at(points, output.joint), output.anchors))
        return found
