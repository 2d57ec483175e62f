"""What the bounds in doubles leave to the exact rules."""

from collections.abc import Iterable, Iterator, Sequence
from math import nan

from ..box_bounds import Loadings, VertexBounds
from ..box_ceiling import Ceiling
from ..box_grid import Grid
from ..box_outputs import Output
from ..limits import spend
from ..posterior import Posterior
from ..scores import End, Final, Scores
from ..sieve import Filter, Rivals, Sieve
from .box_screen import BoxScreen
from .moments import Bounds, Reader, bounds, scan
from .rough import Rough
from .screen import Screen, survivors
from .vertices import FastBounds, fine_loadings

FEW_STEPS = 8  # with more steps on one model, a first pass with rough moments does not pay


class FastSieve(Sieve):
    slowness = 1

    def __init__(self) -> None:
        self._rough: Rough | None = None

    def _worth_screening(self, steps: list[Scores], count: int) -> Sequence[int]:
        """The candidates that rough moments leave open at some step."""
        pool = steps[0].posterior.history.pool
        if len(steps) > FEW_STEPS or not steps[0].posterior.t or not Rough.suits(pool):
            return range(count)
        self._rough = self._rough or Rough(pool.points, pool.kernel.dims)
        screens = [Screen(scores, range(count), shortest=0.5) for scores in steps]
        self._rough.scan([Reader(screen.scores.posterior, screen.take) for screen in screens])
        return sorted({j for screen in screens for j in screen.survivors()})

    def of_list(self, steps: list[Scores], final: Final | None, count: int) -> tuple[Rivals, Iterable[End]]:
        candidates = range(count) if final else self._worth_screening(steps, count)
        screens, found = [Screen(scores, candidates) for scores in steps], Bounds([], [], [], [])
        readers = [Reader(screen.scores.posterior, screen.take) for screen in screens]
        scan(readers + ([Reader(final.posterior, found.take)] if final else []), candidates)
        spend(4 * count * len(screens))
        ends: list[End] = []
        if final:
            ends += _unsettled("mean", final.state.mean, *found[:2])
            ends += _unsettled("variance", final.state.variance, *found[2:])
        return sorted(survivors(screens).items()), sorted(ends)

    def of_points(self, posterior: Posterior, indices: Sequence[int]) -> Sequence[Sequence[float]]:
        return bounds(posterior, indices)

    def of_anchors(self, joint: Posterior, count: int, indices: Sequence[int]) -> Loadings | None:
        return fine_loadings(joint, count, indices, max(joint.history.prior_variances(indices)))

    def of_box(self, ceiling: Ceiling, count: int) -> tuple[int, Filter]:
        found = self.of_vertices(ceiling.output, ceiling.grid, count)
        screen = BoxScreen(ceiling, found.stages[:-1])  # the exact rules take the place of the last stage
        return found.cost, screen.left

    def of_vertices(self, output: Output, grid: Grid, count: int) -> VertexBounds:
        return FastBounds(output, grid, count)


def _nearest_double(text: str) -> float:
    """For a number that has been read without fault. A ratio or a hex float gives nan, which is no proof."""
    try:
        return float(text)
    except ValueError:
        return nan


def _unsettled(name: str, claims: list[list[str]], lows: list[float], highs: list[float]) -> Iterator[End]:
    """The ends that doubles do not prove. Rounding cannot make a strict order false."""
    spend(20 * len(claims))
    for j, ((low, high), least, most) in enumerate(zip(claims, lows, highs, strict=False)):
        if not _nearest_double(low) < least:
            yield j, name, 0
        if not _nearest_double(high) > most:
            yield j, name, 1
    yield from ((j, name, end) for j in range(len(lows), len(claims)) for end in (0, 1))
