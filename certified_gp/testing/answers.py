"""What a back end returned for a case, read exactly."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import shorten, whole_number
from certified_gp.testing.quantities import LIKELIHOOD_GRADIENT, QUANTITIES, CaseTruth

Shapes = Mapping[str, tuple[int, ...]]


class Reply(NamedTuple):
    """The `values` of some quantities and perhaps a `pick` or, in `fault`, what the back end did instead."""

    values: dict[str, ExactArray]
    pick: int | None = None
    fault: str = ""
    exception: Exception | None = None

    @classmethod
    def of(cls, returned: Any, truth: CaseTruth) -> "Reply":
        """Only the numbers that are judged are kept."""
        answer = cls._shaped(returned, truth.shapes)
        for name, values in answer.values.items():
            if tuple(map(len, truth.axes[name])) != values.shape:
                answer.values[name] = values.take(np.ix_(*truth.axes[name]))
        return answer

    @classmethod
    def _shaped(cls, returned: Any, shapes: Shapes) -> "Reply":
        if isinstance(returned, tuple | list) and len(returned) in (2, 3):
            returned = dict(zip(("mean", "variance", "pick"), returned, strict=False))
        if not isinstance(returned, Mapping) or not returned:
            raise InputError(
                f"{shorten(returned)} is not (mean, variance), (mean, variance, pick) or a dict of quantities"
            )
        given: dict[str, Any] = {}
        for name, value in returned.items():
            if name not in (*QUANTITIES, "pick"):
                raise InputError(f"the key {shorten(name)} is not one of {', '.join(QUANTITIES)} or pick")
            given |= _by_hyperparameter(value, shapes) if name == LIKELIHOOD_GRADIENT else {name: value}
        with located("pick"):
            pick = whole_number(given["pick"]) if "pick" in given else None
        return cls({name: shaped(name, given[name], shapes[name]) for name in shapes if name in given}, pick)

    @classmethod
    def read(cls, fields: dict[str, Any], truth: CaseTruth) -> "Reply":
        if "fault" in fields:
            return cls({}, None, str(fields["fault"]) or "The back end failed.")
        return cls._shaped(fields, {name: tuple(map(len, axes)) for name, axes in truth.axes.items()})

    def to_dict(self) -> dict[str, Any]:
        if self.fault:
            return {"fault": self.fault}
        fields = nested({name: values.to_json() for name, values in self.values.items()})
        return fields if self.pick is None else {**fields, "pick": self.pick}


def nested(by_quantity: Mapping[str, Any]) -> dict[str, Any]:
    """With the derivatives in the hyperparameters gathered under one key, as back ends give them."""
    fields: dict[str, Any] = {}
    for quantity, value in by_quantity.items():
        key, _, name = quantity.partition("/")
        fields[key] = {**fields.get(key, {}), name: value} if name else value
    return fields


def shaped(name: str, given: Any, shape: tuple[int, ...]) -> ExactArray:
    """Axes of length 1 do not matter, since libraries differ in whether they keep them."""
    with located(name):
        array = ExactArray.of(given)
        if [size for size in array.shape if size != 1] != [size for size in shape if size != 1]:
            wanted = f"an array of the shape {shape}" if shape else "one number"
            if name in QUANTITIES and len(shape) == 1:
                wanted = f"one value for each of {shape[0]} candidates"
            raise InputError(f"its shape is {array.shape}; give {wanted}")
    return array.reshape(*shape)


def _by_hyperparameter(given: Any, shapes: Shapes) -> dict[str, Any]:
    prefix = f"{LIKELIHOOD_GRADIENT}/"
    names = [quantity.removeprefix(prefix) for quantity in shapes if quantity.startswith(prefix)]
    if not isinstance(given, Mapping) or not given or not set(given) <= set(names):
        raise InputError(
            f"{LIKELIHOOD_GRADIENT}: give a dict with one or more of the keys {', '.join(names)}"
        )
    return {prefix + name: value for name, value in given.items()}
