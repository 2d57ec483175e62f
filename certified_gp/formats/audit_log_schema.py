"""The keys of one line of an audit log. Docstrings here become the descriptions in its JSON Schema."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import ConfigDict, Field

from certified_gp.exact import limits
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import Reading
from certified_gp.formats.documents import Numeral
from certified_gp.formats.problem_schema import KernelSpec
from certified_gp.formats.schemas import (
    NUMBER_SCHEMA,
    DefaultedReal,
    DefaultedRealOrList,
    Part,
    Real,
    RealList,
    RealOrList,
    Whole,
    list_of,
    read_by,
)
from certified_gp.formats.values import read_array

SAME = "same"
_ROW = list_of(NUMBER_SCHEMA)


def _array(values: Any, reading: Reading) -> ExactArray:
    """A list of numbers or of rows. Python's `float` rounds correctly, and is far faster than fractions."""
    if not isinstance(values, list):
        raise InputError("give a list")
    if reading is Reading.BINARY64 and values:
        cells = np.array(values, dtype=object)
        limits.require_at_most(cells.size, limits.COORDINATES, "the number of entries")
        if cells.ndim <= 2 and set(map(type, cells.flat)) <= {Numeral, int}:
            return ExactArray(np.array([float(str(cell)) for cell in cells.flat]).reshape(cells.shape))
    return read_array(values, reading)


def _candidates(values: Any, reading: Reading) -> ExactArray | None:
    return None if values == SAME else _array(values, reading)


def _predicted(values: Any, reading: Reading) -> ExactArray:
    # JSON writers commonly put null for NaN.
    listed = ["nan" if value is None else value for value in values] if isinstance(values, list) else values
    return _array(listed, Reading.BINARY64 if reading is Reading.EXACT else reading)


Points = Annotated[ExactArray, read_by(_array, {"anyOf": [_ROW, list_of(_ROW)]})]
PointsOrSame = Annotated[
    ExactArray | None, read_by(_candidates, {"anyOf": [_ROW, list_of(_ROW), {"const": SAME}]})
]
Predicted = Annotated[ExactArray, read_by(_predicted, list_of({"type": ["number", "string", "null"]}))]


class LoggedModel(Part):
    """The prior and the data, in the program's own units. Users see offset + scale · value."""

    kernel: KernelSpec
    x: Points = Field(description="The observed points, which need not be candidates.")
    y: RealList
    noise_variance: RealOrList = Field(description="One number, or one for each observation.")
    prior_mean: DefaultedRealOrList = Field(
        default=None, description="One number, or one for each candidate and then each observation."
    )
    slopes: RealList | None = Field(default=None, description="slopes · x is added to the prior mean.")
    added_variance: DefaultedRealOrList = Field(
        default=None, description="What the predicted variance holds beyond the latent one."
    )
    offset: DefaultedReal = None
    scale: DefaultedReal = None
    description: str = ""


class LoggedPredictions(Part):
    """What the program computed for each candidate, in the user's units. Give variance or std."""

    mean: Predicted | None = None
    variance: Predicted | None = None
    std: Predicted | None = None
    scores: Predicted | None = Field(default=None, description="Larger is better, also when minimising.")


class LoggedLibrary(Part):
    """What is known of the program. It shapes the findings and the default tolerance."""

    name: str = ""
    version: str = ""
    precision: Literal["float64", "float32"] | None = None
    solver: Literal["cholesky", "explicit-inverse", "iterative"] | None = None
    variance_floor: Real | None = None
    stale_cache: bool = False
    error: str | None = Field(default=None, description="What was raised instead of predictions.")
    warnings: list[str] = Field(default=[])


class LoggedStep(Part):
    """One step. A number is a literal or a string: a decimal, a ratio, a hex float, nan or inf."""

    model_config = ConfigDict(title="certified-gp audit log line")

    format: Literal["certified-gp/audit-log/1"]
    numbers: Literal["exact", "binary64", "binary32"] = Field(description="What a decimal literal means.")
    label: str = ""
    model: LoggedModel
    candidates: PointsOrSame = Field(description='"same" repeats the candidates of the line before.')
    kappa: Real | None = None
    beta: Real | None = None
    minimize: bool = False
    chosen: Whole | None = None
    off_pool: bool = Field(default=False, description="The last candidate is a pick from outside the pool.")
    tolerance: Real | None = None
    predictions: LoggedPredictions | None = None
    library: LoggedLibrary | None = None
