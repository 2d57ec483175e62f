"""The bundled cases: each kernel in each situation that suits it."""

from collections.abc import Iterable, Iterator
from typing import Any

from certified_gp.numbers.exact.errors import located
from certified_gp.numbers.exact.scalars import whole_number
from certified_gp.testing.case import DEFAULTS, Case, acquisition_name
from certified_gp.testing.conditioning import Grade, dtype_name, largest_condition
from certified_gp.testing.kernel_choices import KERNELS, NOT_STATIONARY, kernel_names
from certified_gp.testing.situations import SMALL, Situation, arguments, for_float32, situations

CHOICES = ("kernels", "dtype", "acquisition", "noise_per_observation", "max_observations", "max_candidates")
DEFAULT_OBSERVATIONS = 300
_COMMON = ("rbf", "matern52")  # nearly every back end has them


def cases(
    kernels: str | Iterable[str] | None = None,
    grades: str | Iterable[str] | None = None,
    *,
    dtype: Any = "float64",
    acquisition: str = "ucb",
    noise_per_observation: bool = False,
    max_observations: int | None = None,
    max_candidates: int | None = None,
    thinned: bool = False,
) -> list[Case]:
    """The bundled cases with these kernels and grades, or all of them, from the easiest grade up.

    With `dtype="float32"`, the cases are made for that type. `acquisition` is the rule by which a pick is
    judged. `noise_per_observation` adds cases whose `noise_variance` is an array. `thinned` keeps every
    situation once for the two common kernels, and has the other kernels take turns.
    """
    names, dtype, acquisition = kernel_names(kernels), dtype_name(dtype), acquisition_name(acquisition)
    order = list(Grade)
    wanted = order if grades is None else list(map(Grade.of, [grades] if isinstance(grades, str) else grades))
    rows, columns = _limit("max_observations", max_observations), _limit("max_candidates", max_candidates)
    kept = [
        for_float32(situation) if dtype == "float32" else situation
        for situation in situations()
        if (noise_per_observation or not situation.uneven_noise)
        and situation.observations <= rows
        and situation.candidates <= columns
    ]
    made = (case for name in names for case in _cases_of(name, kept, dtype, acquisition, thinned))
    chosen = [case for case in made if case.grade in wanted and (dtype == "float64" or _is_fair(case))]
    return sorted(chosen, key=lambda case: order.index(case.grade))


def default_cases(
    kernels: str | Iterable[str] | None = None,
    *,
    max_observations: int | None = DEFAULT_OBSERVATIONS,
    **choices: Any,
) -> list[Case]:
    """The cases that `assert_backend` runs: those that a sound back end passes. `choices` go to `cases`.

    `assert_backend` takes the same choices:

    - `kernels`: One or more of `rbf`, `matern12`, `matern32`, `matern52`, `matern_general`,
      `rational_quadratic`, `periodic`, `polynomial`, `tanimoto`, `sum` and `product`. The name `matern`
      means all four. The default is all.
    - `dtype`: `"float32"` gives cases and tolerances that are made for that type. The default is
      `"float64"`.
    - `acquisition`: The score by which a pick is judged. The default is `"ucb"`.
    - `noise_per_observation`: `True` adds cases whose `noise_variance` is an array. The default is `False`.
    - `max_observations`: Leaves out longer histories. `None` adds those with 810 observations, whose
      gradients are slow to prove. The default is 300.
    - `max_candidates`: Leaves out cases with more candidates. Use it if your back end cannot hold 4,100 of
      them. The default is `None`.

    In the cases named `mixed`, every two values of these traits meet:

    - observations: 1, 6, 18 or 132.
    - candidates: 1, 6, 18, or from 1,030 to 4,100.
    - columns: 1, 2, 5 or 20, with one length scale or one for each.
    - points: repeated or not; sharing some coordinates or not; shuffled, rising or falling.
    - coordinates: positive, negative or both; near 0 or near 1.7·10⁹, like timestamps; in units of 2⁻³⁰, 1
      or 2²⁰.
    - values: smooth, rounded so that some tie, or constant; in units of 10⁻⁹, 1 or 10⁹; with a prior mean
      that is 0, positive or negative.
    - noise: none, small or large, and one for each observation if you ask for that.
    - score: a `coefficient` of 0, 0.7 or 2; an `xi` that is 0 or not.

    Further cases have no observations, near ties, nearly singular matrices, extreme length scales, or a
    `best` up to 10⁹ standard deviations above the mean, where plain EI underflows. Others have just over 256
    and 800 observations, since back ends often change their method there.

    The cases past 256 observations, and those with the farthest tails, exist for `rbf` and `matern52` only.
    `matern_general` has at most 18 observations and 18 candidates. A kernel goes without a trait that means
    nothing for it, as an offset does for `tanimoto`.
    """
    return [case for case in cases(kernels, max_observations=max_observations, **choices) if _is_fair(case)]


def _is_fair(case: Case) -> bool:
    return case.condition <= largest_condition(case.dtype)


def _limit(name: str, given: Any) -> float:
    with located(name):
        return float("inf") if given is None else whole_number(given)


def _cases_of(
    kernel: str, kept: list[Situation], dtype: str, acquisition: str, thinned: bool
) -> Iterator[Case]:
    suffix = "".join(f"/{part}" for part in (dtype, acquisition) if part not in DEFAULTS.values())
    if thinned and kernel not in _COMMON:
        others = [name for name in KERNELS if name not in _COMMON]
        kept = kept[others.index(kernel) :: len(others)]
    for situation in kept:
        if _suits(kernel, situation):
            is_cheap_hazard = situation.layout != "spread" and situation.observations <= SMALL
            for draw in range(2 if kernel in _COMMON and is_cheap_hazard and not thinned else 1):
                name = f"{kernel}/{situation.name}/{draw}"
                fields = arguments(kernel, situation, name)
                yield Case(**fields, name=name + suffix, dtype=dtype, acquisition=acquisition)


def _suits(kernel: str, situation: Situation) -> bool:
    if (situation.stationary_only and kernel in NOT_STATIONARY) or (
        situation.common_only and kernel not in _COMMON
    ):
        return False
    if kernel == "matern_general":  # its Bessel function would take most of a run's time
        return max(situation.observations, situation.candidates) <= SMALL
    # Fingerprints are bits, so they have no geometry to vary.
    return kernel != "tanimoto" or not (situation.gap or situation.layout == "mirror" or situation.reach > 1)
