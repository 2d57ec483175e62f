"""What the bounds in doubles leave to the exact rules."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from math import nan

from ..arithmetic.doubles import Floats
from ..boxes.ceiling import Ceiling, VertexScreen
from ..boxes.grid import Grid
from ..boxes.outputs import BoxOutput
from ..boxes.proof import Stages
from ..limits import spend
from ..model.bounds import Bounds, Loadings
from ..model.comparisons import Scores
from ..model.posterior import Posterior
from ..runs.state import End, Final
from ..sieve import Rivals, Sieve
from .moments import Reader, Unsuitable, add_bounds, loadings, scan
from .rough import Rough
from .screen import Screen, survivors
from .vertex_screen import BoxScreen
from .vertices import Crude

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
        scan(readers + ([Reader(final.posterior, partial(add_bounds, found))] if final else []), candidates)
        spend(4 * count * len(screens))
        ends: list[End] = []
        if final:
            ends += _unsettled("mean", final.state.mean, *found[:2])
            ends += _unsettled("variance", final.state.variance, *found[2:4])
        return sorted(survivors(screens).items()), sorted(ends)

    def of_points(self, posterior: Posterior, indices: Sequence[int]) -> Bounds:
        """Where the fast path does not work, the cheapest view gives the bounds."""
        found = Bounds([], [], [], [])
        scan([Reader(posterior, partial(add_bounds, found))], indices)
        for j in indices[len(found.mean_low) :]:
            found.add(islice(posterior.estimates(j), 1))
        return found

    def of_anchors(self, joint: Posterior, indices: Sequence[int], count: int) -> Loadings:
        with suppress(Unsuitable):
            return loadings(joint, indices, count)
        return super().of_anchors(joint, indices, count)

    def of_box(self, ceiling: Ceiling) -> VertexScreen:
        return BoxScreen(ceiling)

    def of_vertices(self, output: BoxOutput, grid: Grid, count: int) -> Stages:
        """The count decides whether a table is worth making."""
        n, leaves = len(output.data.y) + output.anchors, len(output.data.kernel.leaves())
        _, stages = super().of_vertices(output, grid, count)
        stages.insert(0, partial(self.at_vertices, output, grid))
        with suppress(Unsuitable):
            return 2000 + n * (160 + 2 * n), [Crude(output, grid, count), *stages]
        return 12_000 + n * (600 * leaves + 6 * n), stages


def _nearest_double(text: str) -> float:
    """For a number that has been read without fault. A ratio or a hex float gives nan, which is no proof."""
    try:
        return float(text)
    except ValueError:
        return nan


def _unsettled(name: str, claims: list[list[str]], lows: Floats, highs: Floats) -> Iterator[End]:
    """The ends that doubles do not prove. Rounding cannot make a strict order false."""
    spend(20 * len(claims))
    for j, ((low, high), least, most) in enumerate(zip(claims, lows, highs, strict=False)):
        if not _nearest_double(low) < least:
            yield j, name, 0
        if not _nearest_double(high) > most:
            yield j, name, 1
    yield from ((j, name, end) for j in range(len(lows), len(claims)) for end in (0, 1))
