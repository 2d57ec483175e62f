"""A model that the caller spells out: one of our kernels, with the data as arrays."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import point_rows
from certified_gp.auditing.snapshot import Library, Surrogate
from certified_gp.domains.parameters import Parameters
from certified_gp.kernels.definitions import Kernel
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located


class Arrays(Adapter):
    name = "one of certified_gp.kernels"
    options = ("X", "y", "noise_variance", "prior_mean", "added_variance")

    def matches(self, model: Any) -> bool:
        return isinstance(model, Kernel)

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        return [LibraryStep(partial(_read, model, request.options))]


def column(given: Mapping[str, Any], name: str, default: Any = 0) -> ExactArray:
    """An option that is a number or a vector, which may stand upright."""
    with located(name):
        array = ExactArray.of(given.get(name, default))
    return array.reshape(len(array)) if set(array.shape[1:]) == {1} else array


def _read(kernel: Kernel, given: Mapping[str, Any], pool: ExactArray, space: Parameters | None) -> Adapted:
    if ("X" in given) != ("y" in given):
        raise InputError("give the observed points as X= together with their values as y=")
    y, width = column(given, "y", []), pool.shape[1]
    if y.nearest.size and "noise_variance" not in given:
        raise InputError("noise_variance: give the variance that was added to the diagonal, or 0")
    surrogate = Surrogate(
        candidates=pool,
        x=point_rows(given["X"], width, "X") if y.nearest.size else ExactArray(np.zeros((0, width))),
        y=y,
        kernel=kernel,
        noise_variance=column(given, "noise_variance"),
        mean=column(given, "prior_mean"),
        added=column(given, "added_variance"),
        space=space,
    )
    return Adapted((surrogate,), Library("plain arrays"))
