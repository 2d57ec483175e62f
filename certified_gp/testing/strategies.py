"""Hypothesis strategies for cases that are hard on floating point. They shrink towards small, round ones.

`cases(kernels)` draws small cases with little or no noise, and a condition number up to
`max_condition=1e10`. Each may have any of four hazards. `near_duplicates`, `ties`, `far_from_origin` and
`unusual_units` each draw one of them every time. All five take `dtype`, `acquisition` and
`noise_per_observation`, and the limits `max_observations`, `max_candidates` and `max_dimension`.
"""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

try:
    from hypothesis import strategies as st
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        "the strategies need Hypothesis: pip install 'certified-gp[testing]'"
    ) from error

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact, whole_number
from certified_gp.testing.case import SCORES, Case, acquisition_name
from certified_gp.testing.conditioning import dtype_name, largest_condition
from certified_gp.testing.kernel_choices import KERNELS, NOT_STATIONARY, kernel_names

__all__ = ["HAZARDS", "cases", "far_from_origin", "near_duplicates", "ties", "unusual_units"]

HAZARDS = ("near-duplicates", "ties", "far-from-origin", "unusual-units")


def cases(
    kernels: str | Iterable[str] | None = None,
    *,
    hazards: str | Iterable[str] | st.SearchStrategy[dict[str, bool]] = HAZARDS,
    max_condition: float = 1e10,
    max_observations: int = 8,
    max_candidates: int = 8,
    max_dimension: int = 3,
    dtype: Any = "float64",
    acquisition: str = "ucb",
    noise_per_observation: bool = False,
) -> st.SearchStrategy[Case]:
    """Cases with little or no noise, each of which may have any of the `hazards`.

    In place of their names, `hazards` may be a strategy that draws for some of them whether they are present.

    Each has a proved posterior: the noise is raised until the condition number is at most `max_condition`,
    and in float32 at most 10⁴. With the `acquisition` "ei" or "pi", `best` may lie far above the data.
    """
    if not isinstance(hazards, st.SearchStrategy):
        allowed = [hazards] if isinstance(hazards, str) else list(hazards)
        for hazard in set(allowed) - set(HAZARDS):
            raise InputError(f"hazards: {hazard!r} is not one of {', '.join(HAZARDS)}")
        hazards = st.fixed_dictionaries({hazard: st.booleans() for hazard in HAZARDS if hazard in allowed})
    sizes = {"observations": (max_observations, 2), "candidates": (max_candidates, 2)}
    for name, (value, least) in {**sizes, "dimension": (max_dimension, 1)}.items():
        with located(f"max_{name}"):
            if whole_number(value) < least:
                raise InputError(f"it must be at least {least}")
    if not exact(max_condition) >= 10:
        raise InputError("max_condition: it must be at least 10")
    shape = int(max_observations), int(max_candidates), int(max_dimension)
    kind = dtype_name(dtype), acquisition_name(acquisition), bool(noise_per_observation)
    limit = min(float(max_condition), largest_condition("float32") if kind[0] == "float32" else math.inf)
    drawn = _cases(st.sampled_from(kernel_names(kernels)), hazards, *shape, *kind)
    return drawn.map(lambda case: _with_enough_noise(case, limit))


def near_duplicates(kernels: str | Iterable[str] | None = None, **bounds: Any) -> st.SearchStrategy[Case]:
    """The last site is close to the first, or equal to it. `bounds` are the other options of `cases`."""
    return cases(kernels, hazards=st.just({"near-duplicates": True}), **bounds)


def ties(kernels: str | Iterable[str] | None = None, **bounds: Any) -> st.SearchStrategy[Case]:
    """The data and the candidates are their own mirror image, so the best score is reached twice."""
    return cases(kernels, hazards=st.just({"ties": True}), **bounds)


def far_from_origin(kernels: str | Iterable[str] | None = None, **bounds: Any) -> st.SearchStrategy[Case]:
    """Coordinates like timestamps, for stationary kernels. Expanding a squared distance cancels there."""
    names = [name for name in kernel_names(kernels) if name not in NOT_STATIONARY]
    if not names:
        raise InputError("kernels: far_from_origin needs a stationary kernel")
    return cases(names, hazards=st.just({"far-from-origin": True}), **bounds)


def unusual_units(kernels: str | Iterable[str] | None = None, **bounds: Any) -> st.SearchStrategy[Case]:
    """y in units from 10⁻¹² to 10¹², where an absolute jitter or variance floor shows."""
    return cases(kernels, hazards=st.just({"unusual-units": True}), **bounds)


def _numbers(bound: int) -> st.SearchStrategy[float]:
    """Whole numbers, which shrink well, or decimals, which are not exact in binary."""
    return st.one_of(
        st.integers(-bound, bound).map(float),
        st.integers(-1000 * bound, 1000 * bound).map(lambda n: n / 1000),
    )


def _powers_of_ten(exponents: Iterable[int]) -> st.SearchStrategy[float]:
    return st.sampled_from([float(f"1e{exponent}") for exponent in exponents])


@st.composite
def _cases(
    draw: st.DrawFn,
    kernels: st.SearchStrategy[str],
    hazards: st.SearchStrategy[dict[str, bool]],
    max_observations: int,
    max_candidates: int,
    max_dimension: int,
    dtype: str,
    acquisition: str,
    noise_per_observation: bool,
) -> Case:
    kernel, has = draw(kernels), {name for name, present in draw(hazards).items() if present}
    dimension = draw(st.integers(1, max_dimension))
    coordinate = st.sampled_from([0.0, 1.0]) if kernel == "tanimoto" else _numbers(2)
    point = st.lists(coordinate, min_size=dimension, max_size=dimension)
    copies = 2 if "ties" in has else 1
    most = max_observations // copies
    paired = "near-duplicates" in has and most >= 2
    data = draw(st.lists(st.tuples(point, _numbers(3)), min_size=2 * paired, max_size=most))
    x, y = np.array([site for site, _ in data]).reshape(-1, dimension), np.array([y for _, y in data])
    candidate = st.one_of(point, st.sampled_from([site for site, _ in data])) if data else point
    candidates = np.array(draw(st.lists(candidate, min_size=1, max_size=max_candidates // copies)))
    # Drawn whether used or not, so that dropping a hazard while shrinking leaves the other draws in place.
    gap = draw(st.just(0.0) | _powers_of_ten(range(-2, -13, -1)))
    is_single = dtype == "float32"
    origin = draw(_powers_of_ten(range(3, 6 if is_single else 13)))
    unit = draw(_powers_of_ten([-3, 3, -6, 6] + ([] if is_single else [-9, 9, -12, 12])))
    if paired:
        x[-1] = x[0] + (0 if kernel == "tanimoto" else gap)
    if "ties" in has:
        x, y, candidates = _mirrored(x, kernel), np.tile(y, 2), _mirrored(candidates, kernel)
    # Powers of two, so that a back end may divide by them before it subtracts.
    scale = st.sampled_from([1.0, 2.0, 0.5, 4.0, 0.25, 16.0, 0.0625, 256.0])
    lengthscale = draw(scale | st.lists(scale, min_size=dimension, max_size=dimension))
    if "far-from-origin" in has and kernel not in NOT_STATIONARY:
        x, candidates = x + origin, candidates + origin
    unit = unit if "unusual-units" in has else 1.0
    variance = draw(st.sampled_from([1.0, 2.0, 0.3, 25.0])) * unit * unit
    # The noise shrinks towards 1. A noise of 0 is raised to a tiny one, which few small cases can show.
    level = _powers_of_ten(range(0, -17, -1)) | st.just(0.0)
    noise: Any = draw(level)
    prior_mean, coefficient = draw(_numbers(3)), draw(st.sampled_from([1.0, 2.0, 0.0, 0.1, 10.0]))
    if noise_per_observation:
        # An observation and its mirror image share their noise, so that the tie stays.
        noise = np.tile(draw(st.lists(level, min_size=len(data), max_size=len(data))), copies)
    best, xi = None, 0.0
    if "best" in SCORES[acquisition].parameter_names:
        best = draw(st.sampled_from([None, -10.0, 5.0, 40.0, 1e3, 1e6]))
        xi = draw(st.sampled_from([0.0, 0.01, 1.0, -0.5]))
    return Case(
        x=x,
        y=y * unit,
        candidates=candidates,
        kernel=KERNELS[kernel](lengthscale, variance),
        noise_variance=noise * variance,
        prior_mean=prior_mean * unit,
        coefficient=coefficient,
        acquisition=acquisition,
        best=best and best * unit,
        xi=xi * unit,
        dtype=dtype,
    )


def _mirrored(points: Floats, kernel: str) -> Floats:
    """The points and their images under a map that keeps the kernel's values."""
    return np.vstack([points, points[:, ::-1] if kernel == "tanimoto" else 0.0 - points])


def _with_enough_noise(case: Case, max_condition: float) -> Case:
    variance = case.kernel.get("kernels", [case.kernel])[0]["variance"]
    limit = min(max_condition, 1e300)  # an infinite condition number means that there is no posterior
    while case.condition > limit:
        least = float(f"{variance / min(limit, 1e20):.0e}")
        # Raising only the smaller noises brings the condition number down even when they differ widely.
        floor = float(f"{max(10 * float(np.min(case.noise_variance)), least):.0e}")
        case = case.replace(noise_variance=np.maximum(case.noise_variance, floor))
    return case
