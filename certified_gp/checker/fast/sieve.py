"""What the bounds in doubles leave to the exact rules."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from math import inf, nan, nextafter, sqrt

from ..box_ceiling import NOTHING, Batch, Ceiling, Vertex
from ..box_cells import rounded
from ..box_features import BITS, Remainder
from ..intervals import Interval
from ..limits import spend
from ..posterior import Posterior
from ..scores import End, Final, Scores
from ..sieve import Rivals, Sieve
from .moments import Bounds, Reader, bounds, scan
from .rough import Rough
from .screen import Screen, survivors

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

    def of_box(
        self, ceiling: Ceiling, posterior: Posterior, batches: list[Batch], by_floor: bool
    ) -> Iterator[Vertex]:
        """A vertex that is below a passed one in both raised numbers needs no score."""
        spend(40 * sum(len(batch.indices) for batch in batches))
        points = [
            (root, lift, j, batch.remainder) if root + abs(lift) < inf else (inf, inf, j, batch.remainder)
            for batch in batches
            for j, (root, lift) in zip(
                batch.indices, _raised(ceiling, posterior, batch, by_floor), strict=True
            )
        ]
        passed = -inf
        for root, lift, j, remainder in sorted(points, reverse=True):
            if lift <= passed:
                continue
            if lift < inf and ceiling.passes(_exactly(lift), _exactly(root), by_floor):
                passed = lift
            else:
                yield j, remainder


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


def _raised(
    ceiling: Ceiling, posterior: Posterior, batch: Batch, by_floor: bool
) -> Iterator[tuple[float, float]]:
    """The raised s' or D', and the raised lift, in doubles. They may not be finite."""
    found, remainder = bounds(posterior, batch.indices), batch.remainder or Remainder(NOTHING, NOTHING)
    parts = (*remainder, ceiling.norm * remainder.error)
    stretch, error, more = (rounded(Fraction(part.at(-1100)[1], 2**1100), 1) for part in parts)
    total, factor = rounded(ceiling.total, 1), _up(1 + stretch)
    lifts = found.mean_high if ceiling.acquisition.direction > 0 else [-mean for mean in found.mean_low]
    squares = [_up(total - v) for v in found.variance_low] if by_floor else found.variance_high
    for square, lift in zip(squares, lifts, strict=True):
        yield (
            _up(_up(_up(sqrt(max(square, 0))) * factor) + error),
            _up(_up(max(lift, _up(lift * factor))) + more),
        )


def _up(value: float) -> float:
    return nextafter(value, inf)


def _exactly(value: float) -> Interval:
    return Interval.of(Fraction(value), BITS)
