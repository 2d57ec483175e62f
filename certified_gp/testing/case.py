"""One step of a search in plain floating-point numbers: what a back end is given."""

from collections.abc import Mapping
from copy import deepcopy
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.acquisitions import EI, PI, UCB, Acquisition
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import counted, each_of, shorten, whole_number
from certified_gp.search.problem.problem import Problem
from certified_gp.testing.conditioning import Grade, dtype_name, tolerance_for
from certified_gp.testing.quantities import CaseTruth

SCORES = {score.type: score for score in (UCB, EI, PI)}
"""Those of which lemma O6 is proved."""
DEFAULTS = {"acquisition": UCB.type, "best": None, "xi": 0, "dtype": "float64"}
"""Of the arguments that a stored case and the name of a bundled one leave out at their defaults."""


class Case:
    """Observations `y` at the rows of `x` (t × d), and `candidates` (M × d) to predict at and pick from.

    Every number is rounded to `dtype`, float64 or float32, and the truth is that of the rounded numbers.
    `kernel` is given as one of `certified_gp.kernels` or as in a problem file, and kept as a mapping that
    holds floats. `noise_variance` is one number, or one for each observation.

    A pick maximises the `acquisition`. For "ucb" the score is mean + coefficient · √variance, with the
    variance of the latent function. "ei" and "pi" score the gain, mean − best − xi. `best` defaults to the
    largest y or, with no observations, to the prior mean.

    `sample` lists the candidates at which the covariance, the gradients in x, log EI and log PI are judged,
    since those are costly to prove. By default that is all. Means, variances and picks always take in all.

    The arrays have the type `dtype`. There may be no observation, and a point may repeat. A kernel's
    `lengthscale` is a number, or a list with one for each column. `prior_mean` is a number. `name` is the
    case's name, and `condition`, `grade` and `tolerance` say how hard it is.
    """

    def __init__(
        self,
        *,
        x: Any,
        y: Any,
        candidates: Any,
        kernel: Any,
        noise_variance: Any,
        prior_mean: Any = 0.0,
        coefficient: Any = 2.0,
        acquisition: str = "ucb",
        best: Any = None,
        xi: Any = 0.0,
        dtype: Any = "float64",
        name: str = "",
        sample: Any = None,
    ) -> None:
        self.dtype = dtype = dtype_name(dtype)
        self.candidates, self.x = _rows("candidates", candidates, dtype), _rows("x", x, dtype)
        dimension, count = self.candidates.shape[1], len(self.x)
        self.x = self.x if count else self.x.reshape(0, dimension)
        if not self.candidates.size:
            raise InputError("candidates: give at least one")
        if self.x.shape[1] != dimension:
            raise InputError(
                f"x has {counted(self.x.shape[1], 'column')}, but the candidates have {dimension}"
            )
        self.y = _column("y", y, count, dtype, "one value")
        with located("kernel"):
            self.kernel = _in_floats(
                kernel if isinstance(kernel, kernels.Kernel) else _kernel_of(kernel), dtype
            )
        noise = _floats("noise_variance", noise_variance, dtype)
        self.noise_variance: Any = (
            float(noise.item())
            if noise.size == 1
            else _column("noise_variance", noise, count, dtype, "one number, or one")
        )
        self.prior_mean = _float("prior_mean", prior_mean, dtype)
        self.coefficient = _float("coefficient", coefficient, dtype)
        self.acquisition = acquisition_name(acquisition)
        self._best, self.xi = None if best is None else _float("best", best, dtype), _float("xi", xi, dtype)
        self.name = str(name)
        self.sample = None if sample is None else _indices(sample, len(self.candidates))
        self._known: tuple[list[Any], CaseTruth] | None = None

    @property
    def best(self) -> float:
        """The value that EI and PI try to improve on."""
        return max(self.y.tolist(), default=self.prior_mean) if self._best is None else self._best

    @property
    def score(self) -> Acquisition:
        """What a pick maximises. A problem gives it the `coefficient`, if it takes one."""
        kind = SCORES[self.acquisition]
        return kind(**{name: getattr(self, name) for name in kind.parameter_names})

    @property
    def problem(self) -> Problem:
        """The same step as a problem. The rows of `x` follow the candidates, and cannot be picked."""
        size = len(self.candidates)
        initial = [{"index": index, "y": y} for index, y in enumerate(self.y.tolist(), size)]
        if not self._shares_noise:
            noises = self.noise_variance.tolist()
            initial = [{**item, "noise_variance": noise} for item, noise in zip(initial, noises, strict=True)]
        return Problem(
            candidates=np.vstack([self.candidates, self.x], dtype=np.float64),
            selectable=size,
            kernel=_kernel_of(self.kernel),
            mean=self.prior_mean,
            noise_variance=self.noise_variance if self._shares_noise else 0,
            initial=initial,
            horizon=len(self.y) + 1,
            coefficients=self.coefficient,
            acquisition=self.score,
        )

    @property
    def truth(self) -> CaseTruth:
        """The oracle's own record of the answers. It is kept, so that a second back end costs little."""
        # A case can be changed in place, so what is known holds only while its fields are the same.
        fields = [_frozen(value) for name, value in vars(self).items() if name != "_known"]
        if self._known is None or self._known[0] != fields:
            copy = self.replace()
            self._known = (
                fields,
                CaseTruth(copy.problem, (copy.best, copy.xi), copy._shares_noise, copy.sample),
            )
        return self._known[1]

    @property
    def condition(self) -> float:
        """The condition number of K + σ²I in the maximum norm, to two digits; infinite with no posterior."""
        return self.truth.condition

    @property
    def grade(self) -> Grade:
        return Grade.of_condition(self.condition)

    @property
    def tolerance(self) -> Fraction:
        """The default tolerance, which grows with the condition number and depends on `dtype`."""
        return tolerance_for(self.condition, self.dtype)

    def to_dict(self) -> dict[str, Any]:
        """The constructor's arguments as lists and floats. The rarer ones are left out at their defaults."""
        given = {"acquisition": self.acquisition, "best": self._best, "xi": self.xi, "dtype": self.dtype}
        return {
            **({"name": self.name} if self.name else {}),
            "x": self.x.tolist(),
            "y": self.y.tolist(),
            "candidates": self.candidates.tolist(),
            "kernel": deepcopy(self.kernel),
            "noise_variance": np.asarray(self.noise_variance).tolist(),
            "prior_mean": self.prior_mean,
            "coefficient": self.coefficient,
            **{name: value for name, value in given.items() if value != DEFAULTS[name]},
            **({} if self.sample is None else {"sample": list(self.sample)}),
        }

    def replace(self, **changes: Any) -> "Case":
        """A copy that shares no array, with some of the constructor's arguments changed."""
        arrays = {"x": self.x, "y": self.y, "candidates": self.candidates}  # these are read faster than lists
        sample = None if "candidates" in changes else self.sample
        return Case(**{**self.to_dict(), **arrays, "sample": sample, **changes})

    @property
    def __name__(self) -> str | None:
        """pytest names a parameter by this."""
        return self.name or None

    @property
    def _shares_noise(self) -> bool:
        return np.ndim(self.noise_variance) == 0

    def __getstate__(self) -> dict[str, Any]:
        # The truth holds FLINT's objects, which cannot be pickled.
        return {**vars(self), "_known": None}

    def __repr__(self) -> str:
        return f"Case({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"


def acquisition_name(given: Any) -> str:
    name = given.strip().lower() if isinstance(given, str) else ""
    if name not in SCORES:
        raise InputError(f"acquisition: {shorten(given)} is not one of the names {', '.join(SCORES)}")
    return name


def _frozen(field: Any) -> Any:
    return (field.shape, field.dtype, field.tobytes()) if isinstance(field, np.ndarray) else deepcopy(field)


def _indices(given: Any, count: int) -> list[int]:
    with located("sample"):
        indices = sorted(set(map(whole_number, np.ravel(given).tolist())))
        if not indices or indices[0] < 0 or indices[-1] >= count:
            raise InputError(f"give one or more indices of candidates, from 0 to {count - 1}")
    return indices


def _floats(name: str, values: Any, dtype: str) -> Floats:
    with located(name), np.errstate(all="ignore"):
        array: Floats = ExactArray.of(values).nearest.astype(dtype)
        if not np.isfinite(array).all():
            raise InputError(f"every value must be finite in {dtype}")
    return array


def _float(name: str, value: Any, dtype: str) -> float:
    array = _floats(name, value, dtype)
    if array.size != 1:
        raise InputError(f"{name}: give one number")
    return float(array.item())


def _column(name: str, values: Any, count: int, dtype: str, wanted: str) -> Floats:
    array = _floats(name, values, dtype)
    if array.shape not in ((count,), (count, 1)):
        raise InputError(f"{name}: give {wanted} for {each_of(count, 'row')} of x")
    return array.reshape(-1)


def _rows(name: str, values: Any, dtype: str) -> Floats:
    array = _floats(name, values, dtype)
    if array.ndim not in (1, 2):
        raise InputError(f"{name}: give a list of numbers, or one row for each point")
    return array[:, None] if array.ndim == 1 else array


def _kernel_of(given: Any) -> kernels.Kernel:
    fields = dict(given) if isinstance(given, Mapping) else {}
    kind = str(fields.pop("type", None))
    if kind in ("sum", "product") and set(fields) == {"kernels"}:
        parts = [_kernel_of(part) for part in fields["kernels"]]
        return kernels.Sum(parts) if kind == "sum" else kernels.Product(parts)
    if kind not in kernels.NAMED:
        raise InputError(f"{shorten(given)} is not a named kernel, nor a sum or product of them")
    for name in set(fields) - {*kernels.NAMED[kind].parameter_names, "variance", "dims"}:
        raise InputError(f"the {kind} kernel has no parameter {shorten(name)}")
    return kernels.NAMED[kind](**fields)


def _in_floats(kernel: kernels.Kernel, dtype: str) -> dict[str, Any]:
    if isinstance(kernel, kernels.Combination):
        return {"type": kernel.type, "kernels": [_in_floats(part, dtype) for part in kernel.kernels]}
    if not isinstance(kernel, kernels.Named):
        raise InputError("a table has no values off its own candidates; give the assertion a Problem instead")
    document = kernel.to_dict()
    for name, values in kernel.parameters().items():
        floats = _floats(name, list(values), dtype).tolist()
        document[name] = floats[0] if len(floats) == 1 else floats
    return document
