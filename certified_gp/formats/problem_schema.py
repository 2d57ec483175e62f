"""The keys of a problem file. Docstrings here become the descriptions in its JSON Schema."""

from typing import Annotated, Any, Literal, Union

from pydantic import ConfigDict, Field, create_model

from certified_gp.acquisitions.base import KINDS
from certified_gp.formats.schemas import (
    NUMBER_SCHEMA,
    DefaultedReal,
    DefaultedRealOrList,
    GappedList,
    Part,
    Real,
    RealList,
    RealOrGappedList,
    RealOrList,
    RealRows,
    Unrounded,
    Whole,
    by_key,
    by_type,
    list_of,
    read_by,
)
from certified_gp.formats.values import read_whole_number
from certified_gp.kernels.definitions import NAMED, Named
from certified_gp.numbers.exact.scalars import brief
from certified_gp.search.problem.options import OPTIONS

FileName = Annotated[str, Field(pattern=r"^[^\x00]+$", description="A path, relative to this file.")]
DecimalMark = Annotated[
    Literal[".", ","] | None, Field(description="The table's decimal mark, where its cells leave it open.")
]

# Which coordinates are numbers depends on options.one_hot, so these are read after validation.
_ROW = list_of(NUMBER_SCHEMA)
ListedCandidates = Annotated[Any, read_by(lambda value, _: value, {"anyOf": [_ROW, list_of(_ROW)]})]
Coordinates = Annotated[Any, read_by(lambda value, _: value, {"anyOf": [NUMBER_SCHEMA, _ROW]})]


def _column(value: Any, _reading: object) -> int | str:
    return value if type(value) is str else read_whole_number(value)


Column = Annotated[int | str, read_by(_column, {"type": ["integer", "string"]})]


class NpyFile(Part):
    """An array written by numpy.save."""

    npy: FileName


class CsvColumns(Part):
    """One candidate for each row of a table."""

    csv: FileName
    columns: list[str] = Field(min_length=1)
    decimal: DecimalMark = None
    exact_labels: bool = Field(default=False, description="Labels such as Co and CO are meant to differ.")


class CsvColumn(Part):
    """One value for each row of a table."""

    csv: FileName
    column: str
    decimal: DecimalMark = None


class Span(Part):
    """Evenly spaced values, with both ends."""

    start: Real
    stop: Real
    count: Whole


Axis = Annotated[RealList | Span, by_key("give a list, or an object with the keys start, stop and count")]


class Grid(Part):
    """Every combination of the axes' values, the last axis varying fastest."""

    grid: list[Axis] = Field(min_length=1)


class NamedKernel(Part):
    type: str
    variance: DefaultedReal = Field(default=None, description="A factor. The default is 1.")
    dims: list[Whole] | None = Field(default=None, description="The columns that it reads. By default, all.")


_MEANINGS = {
    "lengthscale": "ℓ, as one number or one for each column read. r² = Σ ((x_d − x'_d)/ℓ_d)². ",
    "nu": "Orders other than 1/2, 3/2, 5/2, ... are slow, and beyond the checker. ",
}


def _named_kernel(kind: type[Named]) -> type[Part]:
    """Its keys are the parameters of its class. Those that the class keeps as tuples may be lists."""
    keys: dict[str, Any] = {"type": Literal[kind.type]}
    for name in kind.parameter_names:
        default = getattr(kind(), name)
        is_list = isinstance(default, tuple)
        meaning = f"{_MEANINGS.get(name, '')}The default is {brief(default[0] if is_list else default)}."
        keys[name] = DefaultedRealOrList if is_list else DefaultedReal, Field(None, description=meaning)
    return create_model(f"{kind.__name__}Kernel", __base__=NamedKernel, __doc__=kind.__doc__, **keys)


class MatrixKernel(Part):
    """A table with a row and a column for each candidate: one of values, csv and npy."""

    exactly_one_of = ("values", "csv", "npy")

    type: Literal["matrix"]
    values: RealRows | None = None
    csv: FileName | None = None
    decimal: DecimalMark = None
    npy: FileName | None = None


class CombinedKernel(Part):
    """The sum or the product of kernels."""

    type: Literal["sum", "product"]
    kernels: list["KernelSpec"] = Field(min_length=1)


class Beta(Part):
    """b = √β, kept exact."""

    beta: RealOrGappedList


class Schedule(Part):
    """β_t = 2 log(M (t+1)² π²/(6δ))."""

    schedule: Literal["gp-ucb"]
    delta: DefaultedReal = None


class ObservationSpec(Part):
    """A value y at a candidate, which one of index and x gives."""

    exactly_one_of = ("index", "x")

    index: Whole | None = None
    x: Coordinates | None = None
    y: Real
    noise_variance: Real | None = None


class TableOracleSpec(Part):
    """One value for each candidate: one of values, csv with column, and npy."""

    exactly_one_of = ("values", "csv", "npy")

    type: Literal["table"]
    values: GappedList | None = None
    csv: FileName | None = None
    column: str | None = None
    decimal: DecimalMark = None
    npy: FileName | None = None


class SequenceOracleSpec(Part):
    """Values in the order of the calls."""

    type: Literal["sequence"]
    values: GappedList


class ExactSelector(Part):
    """The maximiser of least index."""

    type: Literal["exact"]


class ApproximateSelector(Part):
    """A candidate whose score is within the tolerance of the maximum."""

    type: Literal["approximate"]
    tolerance: Real


class ReplaySelector(Part):
    """Picks made elsewhere, one for each step after the initial data."""

    type: Literal["replay"]
    indices: list[Whole]
    tolerance: Real | None = None


class Limits(Part):
    """Budgets. max_precision is in bits."""

    max_precision: Whole | None = None


_FORMS = {"flag": bool, "whole": Whole | None, "number": Real | None, "numbers": RealOrList | None}
_OPTIONS: dict[str, Any] = {
    name: (
        _FORMS[option.form],
        Field(False if option.form == "flag" else None, description=f"With it, {option.meaning}."),
    )
    for name, option in OPTIONS.items()
}
Options: Any = create_model(
    "Options",
    __base__=Part,
    __doc__="Features that go beyond the source algorithm. Results name the ones in use.",
    one_hot=(list[Column], Field(default=[], description="Text columns, by position or by name.")),
    **_OPTIONS,
)


def _acquisition(name: str) -> type[Part]:
    kind = KINDS[name]
    keys: dict[str, Any] = {"type": Literal[name], **dict.fromkeys(kind.parameter_names, (Real | None, None))}
    return create_model(kind.__name__, __base__=Part, __doc__=f"The {kind.title}.", **keys)


AcquisitionSpec: Any = Annotated[Union[*map(_acquisition, KINDS)], by_type()]
CANDIDATE_FORMS = "give a list, or an object with the key csv, npy or grid"
CandidatesSpec = Annotated[ListedCandidates | CsvColumns | NpyFile | Grid, by_key(CANDIDATE_FORMS)]
MeanSpec = Annotated[
    RealOrList | CsvColumn | NpyFile, by_key("give a number, a list, or an object with the key csv or npy")
]
KernelSpec: Any = Annotated[
    Union[*map(_named_kernel, NAMED.values()), MatrixKernel, CombinedKernel], by_type()
]
CoefficientsSpec = Annotated[
    RealOrGappedList | Beta | Schedule,
    by_key("give a number, a list, or an object with the key beta or schedule"),
]
OracleSpec = Annotated[TableOracleSpec | SequenceOracleSpec, by_type()]
SelectorSpec = Annotated[ExactSelector | ApproximateSelector | ReplaySelector, by_type()]


class ProblemFile(Part):
    """A search problem. A number is a literal or a string: a decimal, a ratio, a hex float, nan or inf."""

    model_config = ConfigDict(title="certified-gp problem")

    format: Literal["certified-gp/problem/1"]
    json_schema: str | None = Field(default=None, alias="$schema", description="For editors; never fetched.")
    description: str = ""
    numbers: Literal["exact", "binary64", "binary32"] = Field(
        default="exact",
        description="What a decimal means: what it spells, or the nearest float of this format.",
    )
    candidates: CandidatesSpec = Field(
        description='A list of numbers or of coordinate lists; `{"csv", "columns"}`; `{"npy"}`; or '
        '`{"grid": [axis, ...]}` with the last axis fastest, where an axis is a list or '
        '`{"start", "stop", "count"}`.'
    )
    columns: list[str] | None = Field(default=None, description="Names for the candidates' columns.")
    target: str = Field(default="", description="A name for the observed quantity.")
    mean: MeanSpec = Field(
        default=0,
        validate_default=True,
        description='A number (default 0), one for each candidate, `{"csv", "column"}` or `{"npy"}`.',
    )
    kernel: KernelSpec
    noise_variance: Real = Field(description="σ², which may be 0.")
    horizon: Unrounded = Field(description="N, the final number of observations, initial data included.")
    acquisition: AcquisitionSpec | None = Field(default=None, description="The score. The default is `ucb`.")
    coefficients: CoefficientsSpec = Field(
        default=None,
        description="For `ucb` only: its b, or a list of N in which entry t serves history length t and "
        "unused ones may be `null`. `beta` takes the same forms.",
    )
    initial: list[ObservationSpec] = Field(
        default=[],
        description='A list of `{"index", "y"}` or `{"x", "y"}`, each with its own `noise_variance` if '
        "that differs. Indices start at 0.",
    )
    failed: list[Coordinates] = Field(
        default=[],
        description="The coordinates of candidates whose experiments failed. They are never picked.",
    )
    oracle: OracleSpec | None = Field(
        default=None,
        description="Where observations come from. `null`, an empty cell or the end of a sequence means "
        "unavailable.",
    )
    selector: SelectorSpec | None = Field(
        default=None, description="The rule that picks. The default is `exact`."
    )
    limits: Limits | None = None
    options: Options | None = None
