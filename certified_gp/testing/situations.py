"""The situations of the bundled cases, and the numbers that are drawn for one.

They are the same on every machine. Their inputs come from `random.random`, whose sequence for a seed Python
keeps fixed, and from + − × ÷ alone, which IEEE 754 fixes.
"""

import random
import zlib
from dataclasses import dataclass, replace
from typing import Any, Literal

from certified_gp.testing.kernel_choices import KERNELS, NOT_STATIONARY
from certified_gp.testing.traits import THOUSANDS, Traits, covering

Points = list[list[float]]

SMALL = 40
"""The most candidates at which a bundled case judges every quantity. A larger case has a `sample`."""
_SAMPLE = 12
_BITS = 16
_LENGTHSCALES = {1: 0.25, 2: 0.25, 5: 0.5, 20: 1.0}
# A back end may hold candidates² × columns numbers, so only cases with few columns have the most. Two
# of the counts are multiples of the usual sizes of a chunk, which leaves no remainder.
_THOUSANDS = {1: 4100, 2: 2048, 5: 2000}


@dataclass(frozen=True)
class Situation:
    """Points in a unit cube, which is then moved and stretched. `noise` is relative to the variance."""

    name: str
    observations: int
    noise: float
    layout: Literal["scattered", "grid", "mirror", "spread"] = "scattered"
    candidates: int = 12
    dimension: int = 1
    lengthscale: float = 0.3
    per_column: bool = False  # each column has a length scale of its own
    repeats: bool = False
    shared_coordinates: bool = False  # different points agree in some columns
    order: Literal["shuffled", "rising", "falling"] = "shuffled"
    values: Literal["smooth", "rounded", "constant"] = "smooth"  # rounded ones tie, and may be 0
    low: float = 0  # the least coordinate of the cube, which sets the signs
    origin: float = 0  # an offset like that of timestamps, away from 0
    length_unit: float = 1  # of x
    unit: float = 1  # of y
    gap: float = 0  # between the first two sites, or between the y of a mirror pair
    reach: float = 1  # of the candidates
    prior_mean: float = 0  # in units of y
    uneven_noise: bool = False  # each observation has from 1 to 101 times `noise`
    coefficient: float = 2
    best: float | None = None  # above the prior mean, in units of y
    xi: float = 0
    stationary_only: bool = False
    common_only: bool = False  # for the two kernels that nearly every back end has


HAZARDS = (
    Situation("prior", 0, 1e-2, prior_mean=0.75),
    Situation("mirror-tie", 4, 1e-2, "mirror"),
    Situation("near-tie", 4, 1e-2, "mirror", gap=2**-50),
    Situation("noise-1e-8", 16, 1e-8, "grid"),
    Situation("noise-1e-11", 16, 1e-11, "grid"),
    Situation("noise-1e-16", 16, 1e-16, "grid", lengthscale=1.0),
    Situation("close-pair-1e-3", 4, 0, "grid", gap=1e-3),
    Situation("close-pair-1e-6", 4, 0, "grid", gap=1e-6),
    Situation("close-pair-1e-10", 4, 0, "grid", gap=1e-10),
    Situation("long-lengthscale", 8, 1e-7, lengthscale=100.0, stationary_only=True),
    Situation("short-lengthscale", 8, 1e-4, lengthscale=0.02, stationary_only=True),
    Situation("far-candidates", 5, 1e-3, reach=16),
    # Plain EI and PI underflow at 38 standard deviations, and libraries change their formulas along the way.
    Situation("tail-4", 6, 0.1, best=4, xi=0.25, reach=2),
    Situation("tail-40", 6, 0.1, best=40, reach=2),
    Situation("tail-1e3", 6, 0.1, best=1e3, reach=2, common_only=True),
    Situation("tail-1e6", 6, 0.1, best=1e6, reach=2, common_only=True),
    Situation("tail-1e9", 6, 0.1, best=1e9, reach=2, common_only=True),
    Situation("sure-improvement", 6, 0.1, best=-12, reach=2, common_only=True),
    # Back ends work in blocks, or turn to iterative solvers, past 256 and 800 observations.
    Situation("past-256", 264, 0.05, dimension=4, lengthscale=0.4, common_only=True),
    Situation("past-800", 810, 0.05, dimension=4, lengthscale=0.25, common_only=True),
)
"""What no pair of traits gives."""


def situations() -> list[Situation]:
    """One for each combination of traits, and the hazards, from the smallest up."""
    mixed = (_mixed(number, traits) for number, traits in enumerate(covering()))
    return sorted([*mixed, *HAZARDS], key=lambda each: each.candidates * max(each.observations, 6))


def _mixed(number: int, traits: Traits) -> Situation:
    dimension, count = traits["dimension"], traits["candidates"]
    # Dividing by a power of two is exact, so that far from 0 only an expanded squared distance loses digits.
    lengthscale = _LENGTHSCALES[dimension] * (1 if traits["origin"] else 1.2)
    return replace(
        Situation(f"mixed-{number}", layout="spread", lengthscale=lengthscale, **traits),
        candidates=_THOUSANDS.get(dimension, THOUSANDS) if count == THOUSANDS else count,
    )


def for_float32(situation: Situation) -> Situation:
    """The same hazard, at a size that 24 bits can hold."""
    return replace(
        situation,
        noise=situation.noise and max(situation.noise, situation.observations / 1000),
        gap=situation.gap and max(situation.gap, 2**-20),
        unit=min(max(situation.unit, 1e-4), 1e4),
        length_unit=min(max(situation.length_unit, 2**-10), 2**10),
        origin=min(situation.origin, 1024),
    )


def arguments(kernel: str, situation: Situation, name: str) -> dict[str, Any]:
    """Those of a `Case`. The name is the seed."""
    source, situation = random.Random(zlib.crc32(name.encode())), _adapted(kernel, situation)
    x, candidates = _points(kernel, situation, source)
    y = _values(situation, x, source)
    unit, length = situation.unit, situation.lengthscale * situation.length_unit
    variance = (0.5 + 2 * source.random()) * unit * unit
    noise = situation.noise * variance
    uneven = [noise * (1 + 100 * source.random() * source.random()) for _ in y]
    lengths = [length * 2 ** int(3 * source.random()) for _ in range(situation.dimension)]
    lengths[-1] = length if lengths[0] > length else 2 * length  # so that they are not all equal
    # The first, the last, and one candidate from each stretch between them.
    stretch = len(candidates) / _SAMPLE
    between = (int((part + source.random()) * stretch) for part in range(1, _SAMPLE - 1))
    shift = situation.low + (-situation.origin if situation.low == -1 else situation.origin)
    return {
        "x": [[(shift + value) * situation.length_unit for value in row] for row in x],
        "y": [unit * (situation.prior_mean + value) for value in y],
        "candidates": [[(shift + value) * situation.length_unit for value in row] for row in candidates],
        "kernel": KERNELS[kernel](lengths if situation.per_column else length, variance),
        "noise_variance": uneven if situation.uneven_noise else noise,
        "prior_mean": unit * situation.prior_mean,
        "coefficient": situation.coefficient,
        "best": situation.best and unit * (situation.prior_mean + situation.best),
        "xi": unit * situation.xi,
        "sample": [0, *between, len(candidates) - 1] if len(candidates) > SMALL else None,
    }


def _adapted(kernel: str, situation: Situation) -> Situation:
    """Without the traits that mean nothing for this kernel, or that would leave no posterior."""
    if kernel in (*NOT_STATIONARY, "periodic", "sum", "product"):  # they have lengths that are fixed
        situation = replace(
            situation, length_unit=1, origin=situation.origin * (kernel not in NOT_STATIONARY)
        )
    if kernel == "tanimoto":
        return replace(situation, low=0, shared_coordinates=False)
    if kernel == "polynomial" and not situation.noise and situation.dimension < 5:
        return replace(situation, observations=min(situation.observations, 4))  # its rank on a line
    return situation


def _points(kernel: str, situation: Situation, source: random.Random) -> tuple[Points, Points]:
    def drawn(count: int, reach: float = 1) -> Points:
        if kernel == "tanimoto":
            bits = _BITS + 2 * (situation.dimension - 1)
            return [[float(source.random() < 0.4) for _ in range(bits)] for _ in range(count)]
        return [[reach * source.random() for _ in range(situation.dimension)] for _ in range(count)]

    count = situation.observations
    if situation.layout == "mirror":
        half = drawn(count // 2)
        return [*half, *([-row[0]] for row in half)], [[step / 4] for step in range(-4, 5)]
    is_grid = situation.layout == "grid" and kernel != "tanimoto"
    x = [[step / (count - 1)] for step in range(count)] if is_grid else drawn(count)
    if situation.gap:
        x[0] = [x[1][0] - situation.gap]
    if situation.layout == "spread":
        x = _arranged(x if kernel == "tanimoto" else _spread(x, situation), situation, source)
    # A duplicate ties, and at an observed site the variance cancels.
    observed = x[1:3]
    fresh = max(situation.candidates - 1 - len(observed), 1)
    candidates = drawn(fresh if x else 9, situation.reach)
    if kernel == "tanimoto" and len(candidates) > 1:
        candidates[-1] = [0.0] * len(candidates[0])
    candidates = [*candidates, candidates[0], *observed][: situation.candidates]
    return x, _ordered(candidates, situation)


def _spread(x: Points, situation: Situation) -> Points:
    """Each point gets its own stretch of one column, so that no two are close by chance."""
    spread = []
    for position, row in enumerate(x):
        own = position % len(row)
        point = [round(2 * value) / 2 for value in row] if situation.shared_coordinates else list(row)
        point[own] = (position + 0.25 + row[own] / 2) / len(x)
        spread.append(point)
    return spread


def _arranged(x: Points, situation: Situation, source: random.Random) -> Points:
    x = sorted(x, key=lambda _: source.random())
    if situation.repeats:
        # Sites are seen unequally often, and one of them at least three times.
        kept = len(x) // 2
        again = [x[int(kept * source.random() * source.random())] for _ in x[kept + 2 :]]
        x = sorted([*x[:kept], x[0], x[0], *again], key=lambda _: source.random())
    return _ordered(x, situation)


def _ordered(points: Points, situation: Situation) -> Points:
    return points if situation.order == "shuffled" else sorted(points, reverse=situation.order == "falling")


def _values(situation: Situation, x: Points, source: random.Random) -> list[float]:
    """A smooth function, made rough only where the model has the noise to explain that."""
    a, b, c = (4 * source.random() - 2 for _ in range(3))
    rough = 0.3 if situation.noise >= 1e-3 or situation.repeats else 0
    y = [a + u * (b + 3 * u * c * (1 - row[0])) + rough * source.random() for row in x for u in row[-1:]]
    if situation.layout == "mirror":
        y = y[: len(y) // 2] * 2
        y[-1] += situation.gap * abs(y[-1])
    return {"smooth": y, "rounded": [float(round(value)) for value in y], "constant": y[:1] * len(y)}[
        situation.values
    ]
