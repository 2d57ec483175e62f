"""The keys of one line of an audit log. Docstrings here become the descriptions in its JSON Schema."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, ConfigDict, Field, RootModel

from certified_gp.auditing.fit import Role
from certified_gp.auditing.snapshot import Deliberate, Precision, Solver
from certified_gp.domains.domain import Source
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
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Reading, nearest_float

SAME = "same"
_MOST_LABELS = 4096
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


def as_rows(points: ExactArray) -> ExactArray:
    """A flat list holds points of one coordinate."""
    return points.take(np.s_[:, None]) if len(points.shape) == 1 else points


def _candidates(values: Any, reading: Reading) -> ExactArray | None:
    return None if values == SAME else as_rows(_array(values, reading))


def _predicted(values: Any, reading: Reading) -> ExactArray:
    # JSON writers commonly put null for NaN.
    listed = ["nan" if value is None else value for value in values] if isinstance(values, list) else values
    return _array(listed, reading)


def _fields(value: Any, reading: Reading) -> dict[str, Any]:
    if not isinstance(value, dict) or any(isinstance(item, dict) for item in value.values()):
        raise InputError("give an object whose values are numbers, lists, rows of numbers, true or false")
    if value.keys() & {"type", "samples", "sampled", "objective", "constraints"}:
        raise InputError("type, samples, weights and constraints have keys of their own")
    return {
        name: item
        if isinstance(item, bool)
        else _array(item, reading)
        if isinstance(item, list)
        else _array([item], reading).at(0)
        for name, item in value.items()
    }


def _label(value: Any, _reading: Reading) -> Any:
    if isinstance(value, list | dict):
        raise InputError("a label is text, a number, true, false or null")
    return float(value) if isinstance(value, Numeral) else value


Points = Annotated[ExactArray, read_by(_array, {"anyOf": [_ROW, list_of(_ROW)]})]
Rows = Annotated[Points, AfterValidator(as_rows)]
RowsOrSame = Annotated[
    ExactArray | None, read_by(_candidates, {"anyOf": [_ROW, list_of(_ROW), {"const": SAME}]})
]
Double = Annotated[Real, AfterValidator(nearest_float)]
Predicted = Annotated[ExactArray, read_by(_predicted, list_of({"type": ["number", "string", "null"]}))]
ScoreFields = Annotated[dict[str, Any], read_by(_fields, {"type": "object"})]
Label = Annotated[Any, read_by(_label, {"type": ["string", "number", "boolean", "null"]})]


class LoggedAxis(Part):
    """One parameter of a box: a number from low to high, or one of several labels.

    Between the ends of a number, what the kernel reads is linear in it or, with `log`, in its logarithm.
    """

    exactly_one_of = ("low", "labels")

    name: str = ""
    low: Real | None = None
    high: Real | None = None
    log: bool = Field(default=False, description="The kernel reads the logarithm, rescaled.")
    step: Real | None = Field(default=None, description="Only low, low + step, ... are allowed.")
    labels: list[Label] | None = Field(default=None, min_length=1, max_length=_MOST_LABELS)
    reads: Points | None = Field(
        default=None,
        description="What the kernel reads at low and at high (by default, those), or a row for each label "
        "(by default, a one-hot code).",
    )
    warp: RealList | None = Field(
        default=None,
        description="[a, b, first, last, margin]: between its ends, what the kernel reads is linear in "
        "1 − (1 − u^a)^b, where u runs from first to last and is held margin away from 0 and 1.",
    )
    is_implied: bool = Field(
        default=False,
        alias="implied",
        description="The program fills in this one label itself, so it is no parameter.",
    )


class LoggedCondition(Part):
    """A linear constraint on the space, in the user's values."""

    exactly_one_of = ("at_most", "equals")

    terms: list[RealOrList] = Field(
        description="For each axis, a coefficient, or a list with the term of each label. 0 leaves it out."
    )
    at_most: Real | None = None
    equals: Real | None = None


class LoggedHyperparameter(Part):
    """A positive number that the program's fit was free to move between low and high."""

    name: str
    role: Role
    value: Real
    low: Real | None = None
    high: Real | None = None
    part: Whole = Field(default=0, description="The kernel's leaf that it belongs to, from left to right.")
    columns: list[Whole] = Field(default=[], description="The columns that it is for. By default, all.")
    power: Real | None = Field(default=None, description="The leaf's entries go with this power of it.")
    prior: RealList | None = Field(
        default=None, description="The log prior's coefficients of log v, log² v, v, v² and 1/v."
    )


class LoggedFit(Part):
    """The program maximised the log likelihood plus the log priors over these hyperparameters."""

    hyperparameters: list[LoggedHyperparameter]
    is_assumed: bool = Field(default=False, description="The values may have been set by hand instead.")


class LoggedModel(Part):
    """The prior and the data, in the program's own units. Users see offset + scale · value."""

    kernel: KernelSpec
    x: Rows = Field(description="The observed points, which need not be candidates.")
    y: RealList
    noise_variance: RealOrList = Field(description="One number, or one for each observation.")
    mean: DefaultedRealOrList = Field(
        default=None,
        alias="prior_mean",
        description="One number (default 0), or one for each candidate and then each observation.",
    )
    slopes: RealList | None = Field(default=None, description="slopes · x is added to the prior mean.")
    added: DefaultedRealOrList = Field(
        default=None,
        alias="added_variance",
        description="What the predicted variance holds beyond the latent one.",
    )
    offset: DefaultedReal = Field(
        default=None,
        description="For a program that standardises y. The rest of the line is in the user's units.",
    )
    scale: DefaultedReal = None
    description: str = ""
    space: list[LoggedAxis] | None = Field(default=None, description="The box to judge the pick against.")
    names: list[LoggedAxis] | None = Field(default=None, description="Parameters that name a pool's points.")
    fit: LoggedFit | None = None


class LoggedPredictions(Part):
    """What the program computed for each candidate, in the user's units. Give variance or std."""

    mean: Predicted | None = Field(
        default=None, description="Each list has a number for each candidate, with `null` for NaN."
    )
    variance: Predicted | None = None
    std: Predicted | None = None
    scores: Predicted | None = Field(default=None, description="Larger is better, also when minimising.")
    rounded: list[Literal["mean", "variance", "std", "scores"]] = Field(
        default=[], description="The lists that hold only the doubles nearest to what it computed."
    )


class LoggedOutput(Part):
    """A further, independent model: a constraint with low or high, or a weighted part of the objective."""

    name: str = ""
    model: LoggedModel
    candidates: Rows | None = Field(default=None, description="Needed if this kernel reads a pool otherwise.")
    predictions: LoggedPredictions | None = None
    low: Real | None = None
    high: Real | None = None
    weight: DefaultedReal = None


class LoggedSamples(Part):
    """A short form of `sampled`, for a Monte Carlo expected improvement."""

    draws: Rows = Field(description="A row for each sample: a number for each baseline point, and one more.")
    tau: Real = Field(description="The width over which an improvement is smoothed, in the units of y.")
    fat: bool = True
    baseline: Rows | None = Field(
        default=None, description="The baseline points of a noisy expected improvement."
    )


class LoggedSampled(Part):
    """The keywords of `acquisitions.Sampled`, which is any Monte Carlo rule with its stored draws."""

    utility: Literal["improvement", "hypervolume", "feasibility", "ucb", "value"] = "improvement"
    draws: list[Points] = Field(description="A table for each channel, with a row for each draw.")
    sums: Points | None = None
    objectives: Points | None = None
    limits: Points | None = None
    eta: Points | None = None
    fat_limits: list[bool] | None = None
    anchors: list[Points] | None = None
    jitter: Points | None = None
    pending: list[Points] | None = None
    batch: Whole = 1
    best: Real | None = None
    xi: DefaultedReal = None
    fallback: Real | None = None
    anchors_compete: bool = False
    tau: DefaultedReal = None
    fat: bool = False
    floor: Points | None = None
    tau_max: DefaultedReal = None
    lower: Points | None = None
    lengths: Points | None = None
    spread: DefaultedReal = None


class LoggedAlternative(Part):
    """Another rule that may have made the pick. It has the same direction."""

    type: Literal["ucb", "ei", "pi"]
    name: str = ""
    kappa: Real | None = None
    best: Real | None = None
    xi: DefaultedReal = None


class LoggedAcquisition(Part):
    """The rule that scored the candidates. Without it, kappa or beta makes it an upper confidence bound."""

    type: str = Field(description="ucb, ei, pi, feasibility, sampled, ehvi, or a score of your own.")
    name: str = Field(default="", description="What the program calls the rule.")
    best: Real | None = Field(
        default=None,
        description="By default, the best observation. It must be given with constraints or weights.",
    )
    xi: DefaultedReal = Field(
        default=None, description="The gain is μ − best − xi, or best − μ − xi when minimising."
    )
    log_scores: bool = Field(default=False, description="The predicted scores are logarithms.")
    samples: LoggedSamples | None = None
    sampled: LoggedSampled | None = None
    parameters: ScoreFields = Field(
        default={},
        description="Any further fields of the score, such as the keywords of `EHVI`. The `type` of your "
        "own score must be defined when the log is read.",
    )
    alternatives: list[LoggedAlternative] = Field(
        default=[],
        max_length=8,
        description="The verdict is `undecided` unless all of these agree on whether the pick is a miss.",
    )


class LoggedLikelihood(Part):
    """The program's log marginal likelihood L, given as value = (L + added) / divisor."""

    value: Double
    added: Double = 0.0
    divisor: Whole = 1
    with_constant: bool = Field(default=True, description="L holds its term −(t/2)·log 2π.")
    all_outputs: bool = Field(default=False, description="L is summed over the further outputs too.")


class LoggedLibrary(Part):
    """What is known of the program. It shapes the findings and the default tolerance."""

    name: str = ""
    version: str = ""
    precision: Precision | None = None
    solver: Solver | None = None
    variance_floor: Double | None = None
    stale_cache: bool = False
    error: str | None = Field(default=None, description="What was raised instead of predictions.")
    warnings: list[str] = Field(default=[])
    settings: list[str] = Field(default=[], description="The settings under which it predicted.")


class LoggedStep(Part):
    """One step. A number is a literal or a string: a decimal, a ratio, a hex float, nan or inf."""

    format: Literal["certified-gp/audit-log/1"]
    numbers: Literal["exact", "binary64", "binary32"] = Field(description="What a decimal literal means.")
    label: str = ""
    model: LoggedModel
    candidates: RowsOrSame = Field(
        description='Rows of coordinates as the kernel reads them, or `"same"` for those of the line before.'
    )
    acquisition: LoggedAcquisition | None = None
    kappa: Real | None = Field(default=None, description="The score is μ + κs.")
    beta: Real | None = Field(default=None, description="The score is μ + √β·s.")
    minimize: bool = Field(default=False, description="Smaller values of y are better.")
    chosen: Whole | None = Field(default=None, description="The pick's index among the candidates, from 0.")
    off_pool: bool = Field(default=False, description="The last candidate is a pick from outside the pool.")
    source: Source = Field(
        default="stated",
        alias="domain",
        description="How the pool or the space is known. An assumed one blames nobody. An enclosing one may "
        "hold points that were not allowed, so it proves no miss.",
    )
    linear_constraints: list[LoggedCondition] = Field(default=[], description="Constraints on the space.")
    excluded: list[list[Label]] = Field(
        default=[], description="Points that could not be picked, each with a value or a label for each axis."
    )
    forbidden: list[Whole] = Field(default=[], description="The candidates that could not be picked.")
    deliberate: Deliberate | None = Field(
        default=None, description="Why the program set its own best point aside."
    )
    outputs: list[LoggedOutput] = Field(default=[])
    weight: DefaultedReal = Field(
        default=None, description="The objective is shift + weight · model + the weighted outputs."
    )
    shift: DefaultedReal = None
    likelihood: LoggedLikelihood | None = None
    tolerance: Real | None = Field(default=None, description="The largest shortfall that is not a miss.")
    predictions: LoggedPredictions | None = None
    library: LoggedLibrary | None = None


class LoggedGap(Part):
    """A pick that could not be logged as a step. An audit counts it as undecided."""

    format: Literal["certified-gp/audit-log/1"]
    label: str = ""
    not_logged: str = Field(description="Why not.")
    withdraws: bool = Field(default=False, description="It replaces the last earlier line with this label.")


class LoggedLine(RootModel[LoggedStep | LoggedGap]):
    """One line of a log."""

    model_config = ConfigDict(title="certified-gp audit log line", defer_build=True)
