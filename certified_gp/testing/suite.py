"""The bundled cases: each kernel in each situation that back ends are known to get wrong.

They are the same on every machine. Their inputs come from `random.random`, whose sequence for a seed Python
keeps fixed, and from + − × ÷ alone, which IEEE 754 fixes.
"""

import random
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from certified_gp.numbers.exact.errors import located
from certified_gp.numbers.exact.scalars import whole_number
from certified_gp.testing.case import Case, acquisition_name
from certified_gp.testing.conditioning import Grade, dtype_name, largest_condition
from certified_gp.testing.kernel_choices import KERNELS, NOT_STATIONARY, kernel_names

Points = list[list[float]]


@dataclass(frozen=True)
class Situation:
    """Sites and candidates in the unit cube, moved by `origin`. `noise` is relative to the variance."""

    name: str
    observations: int
    noise: float
    layout: Literal["scattered", "grid", "mirror", "repeats"] = "scattered"
    dimension: int = 1
    lengthscale: float | tuple[float, ...] = 0.3
    gap: float = 0  # between the first two sites, or between the y of a mirror pair
    unit: float = 1  # of y
    prior_mean: float = 0
    coefficient: float = 2
    origin: float = 0
    reach: float = 1  # of the candidates
    stationary_only: bool = False
    common_only: bool = False  # for the two kernels that nearly every back end has
    uneven_noise: bool = False  # each observation has from 1 to 101 times `noise`
    best: float | None = None  # above the prior mean, in units of y
    xi: float = 0


SITUATIONS = (
    Situation("prior", 0, 1e-2, prior_mean=0.75),
    Situation("one-observation", 1, 0.25),
    Situation("noisy", 6, 0.1),
    Situation("plane", 12, 1e-2, dimension=2),
    Situation("lengthscale-per-column", 12, 1e-4, dimension=3, lengthscale=(0.2, 0.9, 5.0)),
    Situation("six-dimensions", 24, 1e-6, dimension=6, lengthscale=1.3),
    Situation("prior-mean", 6, 1e-3, prior_mean=-40.5),
    Situation("greedy", 6, 1e-3, coefficient=0),
    Situation("repeats", 9, 1e-5, "repeats"),
    Situation("mirror-tie", 4, 1e-2, "mirror"),
    Situation("near-tie", 4, 1e-2, "mirror", gap=2**-50),
    Situation("tiny-units", 6, 1e-3, unit=1e-9),
    Situation("huge-units", 6, 1e-3, unit=1e9),
    Situation("noise-free", 4, 0, "grid"),
    Situation("noise-1e-5", 16, 1e-5, "grid"),
    Situation("noise-1e-8", 16, 1e-8, "grid"),
    Situation("noise-1e-11", 16, 1e-11, "grid"),
    Situation("noise-1e-16", 16, 1e-16, "grid", lengthscale=1.0),
    Situation("close-pair-1e-3", 4, 0, "grid", gap=1e-3),
    Situation("close-pair-1e-6", 4, 0, "grid", gap=1e-6),
    Situation("close-pair-1e-10", 4, 0, "grid", gap=1e-10),
    Situation("long-lengthscale", 8, 1e-7, lengthscale=100.0, stationary_only=True),
    Situation("short-lengthscale", 8, 1e-4, lengthscale=0.02, stationary_only=True),
    Situation("far-candidates", 5, 1e-3, reach=16),
    # Dividing by this length scale is exact, so only expanding the squared distance loses digits.
    Situation("timestamps", 6, 1e-2, lengthscale=0.25, origin=1.7e9, stationary_only=True),
    Situation("twenty-dimensions", 30, 1e-2, dimension=20, lengthscale=tuple(1 + d / 8 for d in range(20))),
    # Plain EI and PI underflow at 38 standard deviations, and libraries change their formulas along the way.
    Situation("tail-4", 6, 0.1, best=4, xi=0.25, reach=2),
    Situation("tail-40", 6, 0.1, best=40, reach=2),
    Situation("tail-1e3", 6, 0.1, best=1e3, reach=2, common_only=True),
    Situation("tail-1e6", 6, 0.1, best=1e6, reach=2, common_only=True),
    Situation("tail-1e9", 6, 0.1, best=1e9, reach=2, common_only=True),
    Situation("sure-improvement", 6, 0.1, best=-12, reach=2, common_only=True),
    Situation("uneven-noise", 10, 1e-2, dimension=2, uneven_noise=True),
    Situation("uneven-noise-repeats", 9, 1e-2, "repeats", uneven_noise=True),
    # Back ends work in blocks, or turn to iterative solvers, past 128, 256 and 800 observations.
    Situation("past-128", 140, 0.05, dimension=3, lengthscale=(0.3, 0.4, 0.5)),
    Situation("past-128-twenty-dimensions", 132, 1e-2, dimension=20, lengthscale=1.5, common_only=True),
    Situation("past-128-uneven-noise", 136, 1e-2, dimension=2, uneven_noise=True, common_only=True),
    Situation("past-256", 264, 0.05, dimension=4, lengthscale=0.4, common_only=True),
    Situation("past-800", 810, 0.05, dimension=4, lengthscale=0.25, common_only=True),
)
CHOICES = ("kernels", "dtype", "acquisition", "noise_per_observation", "max_observations")
DEFAULT_OBSERVATIONS = 300
_LONG = 128
_CANDIDATES = 9
_BITS = 16
# The two kernels that nearly every back end has are drawn twice.
_DRAWS = {"rbf": 2, "matern52": 2}


def cases(
    kernels: str | Iterable[str] | None = None,
    grades: str | Iterable[str] | None = None,
    *,
    dtype: Any = "float64",
    acquisition: str = "ucb",
    noise_per_observation: bool = False,
    max_observations: int | None = None,
) -> list[Case]:
    """The bundled cases with these kernels and grades, or all of them, from the easiest grade up.

    With `dtype="float32"`, the cases are made for that type. `acquisition` is the rule by which a pick is
    judged. `noise_per_observation` adds cases whose `noise_variance` is an array.
    """
    names, dtype, acquisition = kernel_names(kernels), dtype_name(dtype), acquisition_name(acquisition)
    order = list(Grade)
    wanted = order if grades is None else list(map(Grade.of, [grades] if isinstance(grades, str) else grades))
    with located("max_observations"):
        most = None if max_observations is None else whole_number(max_observations)
    situations = [
        _for_float32(situation) if dtype == "float32" else situation
        for situation in SITUATIONS
        if (noise_per_observation or not situation.uneven_noise)
        and (most is None or situation.observations <= most)
    ]
    made = (case for name in names for case in _cases_of(name, situations, dtype, acquisition))
    chosen = [case for case in made if case.grade in wanted and (dtype == "float64" or _is_fair(case))]
    return sorted(chosen, key=lambda case: order.index(case.grade))


def default_cases(
    kernels: str | Iterable[str] | None = None,
    *,
    max_observations: int | None = DEFAULT_OBSERVATIONS,
    **choices: Any,
) -> list[Case]:
    """The cases that `assert_backend` runs: those that a sound back end passes. `choices` go to `cases`."""
    return [case for case in cases(kernels, max_observations=max_observations, **choices) if _is_fair(case)]


def _is_fair(case: Case) -> bool:
    return case.condition <= largest_condition(case.dtype)


def _for_float32(situation: Situation) -> Situation:
    """The same hazard, at a size that 24 bits can hold."""
    return replace(
        situation,
        noise=situation.noise and max(situation.noise, situation.observations / 1000),
        gap=situation.gap and max(situation.gap, 2**-20),
        unit=min(max(situation.unit, 1e-4), 1e4),
        origin=min(situation.origin, 1024),
    )


def _cases_of(kernel: str, situations: list[Situation], dtype: str, acquisition: str) -> Iterator[Case]:
    suffix = "".join(f"/{part}" for part in (dtype, acquisition) if part not in ("float64", "ucb"))
    for situation in situations:
        if _suits(kernel, situation):
            for draw in range(_DRAWS.get(kernel, 1) if situation.observations < _LONG else 1):
                name = f"{kernel}/{situation.name}/{draw}"
                fields = _fields(kernel, situation, name)
                yield Case(**fields, name=name + suffix, dtype=dtype, acquisition=acquisition)


def _suits(kernel: str, situation: Situation) -> bool:
    if (situation.stationary_only and kernel in NOT_STATIONARY) or (
        situation.common_only and kernel not in _DRAWS
    ):
        return False
    if situation.observations > _LONG:
        return kernel != "matern_general"  # its Bessel function would take most of a run's time
    # Fingerprints are bits, so they have no geometry to vary.
    geometric = (
        situation.gap or situation.layout == "mirror" or situation.dimension > 1 or situation.reach > 1
    )
    return kernel != "tanimoto" or not geometric


def _fields(kernel: str, situation: Situation, name: str) -> dict[str, Any]:
    source = random.Random(zlib.crc32(name.encode()))
    x, candidates = (_fingerprints if kernel == "tanimoto" else _points)(situation, source)
    y = _values(situation, x, source)
    variance = (0.5 + 2 * source.random()) * situation.unit * situation.unit
    noise = situation.noise * variance
    uneven = [noise * (1 + 100 * source.random() * source.random()) for _ in y]
    return {
        "x": [[situation.origin + value for value in row] for row in x],
        "y": [situation.prior_mean + situation.unit * value for value in y],
        "candidates": [[situation.origin + value for value in row] for row in candidates],
        "kernel": KERNELS[kernel](situation.lengthscale, variance),
        "noise_variance": uneven if situation.uneven_noise else noise,
        "prior_mean": situation.prior_mean,
        "coefficient": situation.coefficient,
        "best": situation.best and situation.prior_mean + situation.unit * situation.best,
        "xi": situation.unit * situation.xi,
    }


def _points(situation: Situation, source: random.Random) -> tuple[Points, Points]:
    def scattered(count: int, reach: float = 1) -> Points:
        return [[reach * source.random() for _ in range(situation.dimension)] for _ in range(count)]

    count = situation.observations
    if situation.layout == "mirror":
        half = scattered(count // 2)
        return [*half, *([-row[0]] for row in half)], [[step / 4] for step in range(-4, 5)]
    x = [[step / (count - 1)] for step in range(count)] if situation.layout == "grid" else scattered(count)
    if situation.layout == "repeats":
        x = [x[position % 4] for position in range(count)]
    if situation.gap:
        x[0] = [x[1][0] - situation.gap]
    return x, _with_awkward(scattered(_CANDIDATES, situation.reach), x)


def _fingerprints(situation: Situation, source: random.Random) -> tuple[Points, Points]:
    def drawn(count: int) -> Points:
        return [[float(source.random() < 0.4) for _ in range(_BITS)] for _ in range(count)]

    x = drawn(situation.observations)
    if situation.layout == "repeats":
        x = [x[position % 4] for position in range(len(x))]
    return x, _with_awkward([*drawn(_CANDIDATES - 1), [0.0] * _BITS], x)


def _with_awkward(candidates: Points, x: Points) -> Points:
    """Add a duplicate, which ties, and two observed sites, where the variance cancels."""
    return [*candidates, candidates[0], *x[1:3]]


def _values(situation: Situation, x: Points, source: random.Random) -> list[float]:
    """A smooth function, made rough only where the model has the noise to explain that."""
    a, b, c = (4 * source.random() - 2 for _ in range(3))
    rough = 0.3 if situation.noise >= 1e-3 or situation.layout == "repeats" else 0
    y = [a + u * (b + 3 * u * c * (1 - row[0])) + rough * source.random() for row in x for u in row[-1:]]
    if situation.layout == "mirror":
        y = y[: len(y) // 2] * 2
        y[-1] += situation.gap * abs(y[-1])
    return y
