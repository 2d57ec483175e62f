"""One step of a search in plain doubles: what a back end is given."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.exact.arrays import ExactArray, Floats
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import shorten
from certified_gp.problem.problem import Problem
from certified_gp.testing.conditioning import Grade, condition_number
from certified_gp.testing.truth import Truth


class Case:
    """Observations `y` at the rows of `x` (t × d), and `candidates` (M × d) to predict at and pick from.

    Every number is stored as its nearest double, and the truth is that of the doubles. `kernel` is given as
    one of `certified_gp.kernels` or as in a problem file, and kept as a mapping that holds floats.
    The score is mean + coefficient · √variance, for the variance of the latent function.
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
        name: str = "",
    ) -> None:
        self.candidates, self.x, self.y = _rows("candidates", candidates), _rows("x", x), _doubles("y", y)
        dimension = self.candidates.shape[1]
        self.x = self.x if len(self.x) else self.x.reshape(0, dimension)
        if not self.candidates.size:
            raise InputError("candidates: give at least one")
        if self.x.shape[1] != dimension:
            raise InputError(f"x has {self.x.shape[1]} columns, but the candidates have {dimension}")
        if self.y.shape not in ((len(self.x),), (len(self.x), 1)):
            raise InputError(f"y: give one value for each of the {len(self.x)} rows of x")
        self.y = self.y.reshape(-1)
        with located("kernel"):
            self.kernel = _in_doubles(kernel if isinstance(kernel, kernels.Kernel) else _kernel_of(kernel))
        self.noise_variance = _double("noise_variance", noise_variance)
        self.prior_mean = _double("prior_mean", prior_mean)
        self.coefficient = _double("coefficient", coefficient)
        self.name = str(name)

    @property
    def problem(self) -> Problem:
        """The same step as a problem. The rows of `x` follow the candidates, and cannot be picked."""
        size = len(self.candidates)
        return Problem(
            candidates=np.vstack([self.candidates, self.x]),
            selectable=size,
            kernel=_kernel_of(self.kernel),
            mean=self.prior_mean,
            noise_variance=self.noise_variance,
            initial=list(enumerate(self.y.tolist(), size)),
            horizon=len(self.y) + 1,
            coefficients=self.coefficient,
        )

    @cached_property
    def condition(self) -> float:
        """The condition number of K + σ²I in the maximum norm, to two digits; infinite with no posterior."""
        truth = Truth(self.problem)
        return condition_number(truth.posterior) if truth.exists else math.inf

    @property
    def grade(self) -> Grade:
        return Grade.of_condition(self.condition)

    def to_dict(self) -> dict[str, Any]:
        """The constructor's arguments as lists and floats."""
        return {
            **({"name": self.name} if self.name else {}),
            "x": self.x.tolist(),
            "y": self.y.tolist(),
            "candidates": self.candidates.tolist(),
            "kernel": self.kernel,
            "noise_variance": self.noise_variance,
            "prior_mean": self.prior_mean,
            "coefficient": self.coefficient,
        }

    def replace(self, **changes: Any) -> "Case":
        """A copy that shares no array, with some of the constructor's arguments changed."""
        return Case(**{**self.to_dict(), **changes})

    def __repr__(self) -> str:
        return f"Case({', '.join(f'{name}={value!r}' for name, value in self.to_dict().items())})"


def _doubles(name: str, values: Any) -> Floats:
    with located(name):
        array = ExactArray.of(values).nearest
        if not np.isfinite(array).all():
            raise InputError("every value must be a finite double")
    return array


def _double(name: str, value: Any) -> float:
    array = _doubles(name, value)
    if array.size != 1:
        raise InputError(f"{name}: give one number; a Problem can hold one for each point")
    return float(array.item())


def _rows(name: str, values: Any) -> Floats:
    array = _doubles(name, values)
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


def _in_doubles(kernel: kernels.Kernel) -> dict[str, Any]:
    if isinstance(kernel, kernels.Combination):
        return {"type": kernel.type, "kernels": [_in_doubles(part) for part in kernel.kernels]}
    if not isinstance(kernel, kernels.Named):
        raise InputError("a table has no values off its own candidates; give the assertion a Problem instead")
    document = kernel.to_dict()
    for name, values in kernel.parameters().items():
        doubles = _doubles(name, list(values)).tolist()
        document[name] = doubles[0] if len(doubles) == 1 else doubles
    return document
