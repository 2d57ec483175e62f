"""Why many means and variances are wrong. A cause is named only if the model with that fault gives them too.

These are experiments in floating point. They prove nothing, and decide no verdict.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from certified_gp.auditing.control import Control
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.errors import InputError
from certified_gp.testing.answers import Reply
from certified_gp.testing.case import Case
from certified_gp.testing.conditioning import largest_condition
from certified_gp.testing.truth import MOMENTS

_WORST, _TRIED, _MOST_ROWS = 4, 6, 300
_LEAST_VALUES = 4  # a fault whose size is fitted could match fewer by chance
_ALIKE = 30  # two errors are of one size within this factor


class WrongCase:
    """A failed case at its worst candidates. Arrays have a row of means and a row of variances."""

    @np.errstate(all="ignore")
    def __init__(self, case: Case, answer: Reply) -> None:
        truth, missing = case.truth, np.full(len(case.candidates), np.nan)
        given = np.array(
            [answer.values[name].nearest if name in answer.values else missing for name in MOMENTS]
        )
        true = _moments(case)
        allowed = np.array([truth.allowed_errors(name, case.tolerance)[: truth.count] for name in MOMENTS])
        excess = np.nan_to_num(np.abs(given - true) / allowed)
        self.case, self.excess = case, float(excess.max())
        self.indices = np.unique(np.argsort(-excess, kind="stable")[:, :_WORST])
        self.given, self.true, self.allowed = (each[:, self.indices] for each in (given, true, allowed))
        self.wrong: Mask = excess[:, self.indices] > 1
        # Every fault that drowns the data gives the prior, so numbers near it do not tell such faults apart.
        prior = np.array(
            [np.full(len(self.indices), case.prior_mean), truth.table.prior_variance[0, self.indices]]
        )
        self.telling: Mask = self.wrong & (np.abs(self.given - prior) > _ALIKE * self.allowed)

    def of_model(self, **changes: Any) -> Floats | None:
        """The moments of the case with some of its arguments changed."""
        try:
            changed = self.case.replace(candidates=self.case.candidates[self.indices], **changes)
        except InputError:
            return None
        return None if changed.truth.stop else _moments(changed)

    def with_jitter(self, jitter: Any) -> Floats | None:
        return None if self.control is None else self.control.moments(jitter=jitter)

    @cached_property
    def control(self) -> Control | None:
        return Control.build(self.case.truth.table, self.indices) if len(self.case.y) <= _MOST_ROWS else None

    def match(self, moments: Floats | None) -> Mask | None:
        """Which rows were wrong and are explained. None if the fault would not show in this case."""
        if moments is None or not (np.abs(moments - self.true) > self.allowed).any():
            return None
        # The experiment has its own rounding errors. It must still take away most of the error.
        room = np.minimum(2 * self.allowed, np.maximum(np.abs(self.given - self.true) / 2, self.allowed))
        agrees = (np.abs(moments - self.given) <= room).all(axis=1)
        return np.asarray(agrees & self.wrong.any(axis=1))


class _Cause(NamedTuple):
    words: str
    test: Callable[[WrongCase], Mask | None]


@np.errstate(all="ignore")
def likely_causes(evidence: Sequence[WrongCase]) -> list[tuple[str, list[WrongCase]]]:
    """Each cause in words, with the cases that it explains. The one that explains most comes first."""
    left = {each: np.asarray(each.wrong.any(axis=1)) for each in evidence if each.wrong.any()}
    least_cases, found = min(len(left), 2), []
    while left:
        results = [(cause.words, _explained(cause, left)) for cause in _causes(list(left))]
        words, best = max(results, key=lambda result: sum(rows.sum() for rows in result[1].values()))
        if len(best) < least_cases:
            break
        found.append((words, list(best)))
        left = {
            each: rest for each, rows in left.items() if (rest := rows & ~best.get(each, np.False_)).any()
        }
    return found


def _explained(cause: _Cause, left: dict[WrongCase, Mask]) -> dict[WrongCase, Mask]:
    """Nothing, unless the cause fits most of the cases in which it would show."""
    found, misses = {}, 0
    for each, rows in left.items():
        if (matched := cause.test(each)) is not None and (matched & rows).any():
            found[each] = matched & rows
        elif matched is not None and (misses := misses + 1) > len(found) + _TRIED:
            return {}
    telling = sum(each.telling[rows].sum() for each, rows in found.items())
    return found if len(found) >= misses and telling >= _LEAST_VALUES else {}


def _causes(evidence: list[WrongCase]) -> Iterator[_Cause]:
    def cause(words: str, moments: Callable[[WrongCase], Floats | None]) -> _Cause:
        return _Cause(words, lambda each: each.match(moments(each)))

    for words, moments in _FAULTS.items():
        yield cause(words, moments)
    clearest = sorted(evidence, key=lambda each: -each.excess)
    clearest = [*clearest[:2], *clearest[2 :: len(clearest) // 4 + 1]]
    jitters = [(each.case, jitter) for each in clearest if (jitter := _fitted_jitter(each))]
    for size in _roundings([jitter for _, jitter in jitters]):
        words = f"{size:g} is added to the noise variance, as jitter or as white noise."
        yield cause(words, partial(WrongCase.with_jitter, jitter=size))
    for size in _roundings([jitter / case.kernel.get("variance", np.nan) for case, jitter in jitters]):
        words = f"{size:g} times the kernel's variance is added to the noise variance, as jitter."
        yield cause(words, partial(_with_relative_jitter, size))
    for size in _roundings([jitter + np.mean(case.noise_variance) for case, jitter in jitters]):
        yield cause(f"The noise variance is raised to at least {size:g}.", partial(_with_least_noise, size))
    for size in _roundings([each.given[1].min() for each in clearest]):
        yield cause(f"Variances are raised to at least {size:g}.", partial(_with_least_variance, size))
    yield _Cause('It computes in float32. If that is meant, pass dtype="float32".', _like_float32)


def _with_relative_jitter(size: float, each: WrongCase) -> Floats | None:
    return each.with_jitter(size * each.case.kernel.get("variance", 0))


def _with_least_noise(size: float, each: WrongCase) -> Floats | None:
    return each.with_jitter(np.maximum(size - each.case.noise_variance, 0))


def _with_least_variance(size: float, each: WrongCase) -> Floats:
    return np.array([each.true[0], np.maximum(each.true[1], size)])


def _with_kernel(name: str, change: Callable[[Any], Any], each: WrongCase) -> Floats | None:
    kernel = each.case.kernel
    return each.of_model(kernel={**kernel, name: change(np.array(kernel[name]))}) if name in kernel else None


def _with_noise(change: Callable[[Any], Any], each: WrongCase) -> Floats | None:
    return each.of_model(noise_variance=change(each.case.noise_variance))


_LENGTH = partial(partial, _with_kernel, "lengthscale")
_FAULTS: dict[str, Callable[[WrongCase], Floats | None]] = {
    "The prior mean is ignored.": lambda each: each.of_model(prior_mean=0),
    "The prior mean is taken off y, but is not added back to the mean.": (
        lambda each: each.true - [[each.case.prior_mean], [0]]
    ),
    "The prior mean is added to the mean, but is not taken off y.": (
        lambda each: each.of_model(y=each.case.y + each.case.prior_mean)
    ),
    "The average of y takes the place of the prior mean.": (
        lambda each: each.of_model(prior_mean=each.case.y.mean()) if len(each.case.y) else None
    ),
    "The variance includes the noise. Return that of the latent function.": (
        lambda each: np.array([each.true[0], each.true[1] + np.mean(each.case.noise_variance)])
    ),
    "The standard deviation is returned in place of the variance.": (
        lambda each: np.array([each.true[0], np.sqrt(each.true[1])])
    ),
    "The noise variance is squared, as if it were a standard deviation.": partial(_with_noise, np.square),
    "The root of the noise variance is used in its place.": partial(_with_noise, np.sqrt),
    "The observations' noise variances are averaged.": partial(_with_noise, np.mean),
    "The kernel's variance is taken to be 1.": partial(_with_kernel, "variance", np.ones_like),
    "The kernel's variance is squared, as if it were an amplitude.": partial(
        _with_kernel, "variance", np.square
    ),
    "The root of the kernel's variance is used in its place.": partial(_with_kernel, "variance", np.sqrt),
    "The length scale ℓ is used where ℓ² belongs.": _LENGTH(np.sqrt),
    "The square of the length scale ℓ is used where ℓ belongs.": _LENGTH(np.square),
    "Distances are multiplied by the length scale, and not divided by it.": _LENGTH(np.reciprocal),
    "The length scale acts as ℓ/√2, as in exp(−d²/ℓ²) for exp(−d²/(2ℓ²)).": _LENGTH(
        lambda scale: scale / 2**0.5
    ),
    "The length scale acts as √2 ℓ.": _LENGTH(lambda scale: scale * 2**0.5),
    "The first length scale serves for every column.": _LENGTH(lambda scale: scale.flat[0]),
    "The Matérn kernel lacks its factor √(2ν) on the distance.": lambda each: _with_kernel(
        "lengthscale", lambda scale: scale * (2 * each.case.kernel.get("nu", 0.5)) ** 0.5, each
    ),
}


def _like_float32(each: WrongCase) -> Mask | None:
    if (
        each.control is None
        or each.case.dtype == "float32"
        or each.case.condition > largest_condition("float32")
    ):
        return None  # past that condition number, float32 could give any error
    error, single = (np.abs(m - each.true).max(axis=1) for m in (each.given, each.control.moments("float32")))
    is_rounded = (each.given.astype(np.float32) == each.given).all(axis=1)
    alike: Mask = (error <= _ALIKE * single) & (is_rounded | (single <= _ALIKE * error))
    return alike & each.wrong.any(axis=1) if np.isfinite(single).all() else None


def _fitted_jitter(each: WrongCase) -> float | None:
    """The addition to the noise variance that comes nearest to the answer."""
    from scipy.optimize import minimize_scalar

    if (control := each.control) is None:
        return None

    def misfit(power: float) -> float:
        gaps = (control.moments(jitter=control.scale * 10**power) - each.given) / each.allowed
        return float(np.log1p(min(np.nansum(gaps**2), 1e300)))

    start = min(range(-16, 15), key=misfit)
    best = minimize_scalar(misfit, bounds=(start - 1, start + 1), options={"xatol": 1e-7})
    jitter = float(control.scale * 10**best.x)
    explained = each.match(control.moments(jitter=float(f"{jitter:.3g}")))
    return jitter if misfit(-np.inf) - best.fun > 10 or (explained is not None and explained.any()) else None


def _roundings(sizes: Sequence[float]) -> list[float]:
    """Those with the fewest digits come first, and so win a tie."""
    rounded = (float(f"{size:.{digits}g}") for digits in (1, 2, 3, 4) for size in sizes if 0 < size < np.inf)
    return list(dict.fromkeys(rounded))


def _moments(case: Case) -> Floats:
    table = case.truth.table
    table.sharpen_in_floats(np.arange(table.size) < case.truth.count)
    return np.array([table.mean.mean(axis=0), table.variance.mean(axis=0)])[:, : case.truth.count]
