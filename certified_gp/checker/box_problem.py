"""The problem of a box certificate, and its result and evidence. Nothing here judges a claim."""

from fractions import Fraction
from string import digits
from typing import Any, NamedTuple

from . import limits
from .acquisitions import EI, PI, UCB, Acquisition
from .box_cells import Box, by_column
from .certificate import read_factor
from .kernels import read_kernel
from .limits import Malformed
from .reading import choice, enclosure, fields, index, items, nullable, rational, table, typed

FORMAT = "certified-gp/box/1"
PARAMETERS = {"ucb": "beta", "ei": "best xi", "pi": "best xi"}
OPEN, BY_VERTICES, BY_FLOOR, FAR, OUTSIDE = "svpfo"


class BoxProblem:
    def __init__(self, value: Any) -> None:
        keys = "format box kernel mean noise_variance x y acquisition minimize added_variance tolerance"
        choice(fields(value, "problem", keys)["format"], "problem.format", [FORMAT])
        self.box = Box(value["box"])
        self.kernel = read_kernel(value["kernel"], self.box.width, rational)
        self.x, self.y = table(value["x"], "x", rational), items(value["y"], "y", rational)
        noise = value["noise_variance"]
        self.noises = items(
            noise if type(noise) is list else [noise] * len(self.y), "noise_variance", rational
        )
        self.mean, self.added, self.tolerance = (
            rational(value[key], key) for key in ("mean", "added_variance", "tolerance")
        )
        self.direction = -1 if typed(value["minimize"], bool, "minimize") else 1
        given = typed(value["acquisition"], dict, "acquisition")
        self.rule = choice(given.get("type"), "acquisition.type", PARAMETERS)
        fields(given, "acquisition", f"type {PARAMETERS[self.rule]}")
        self.parameters = {name: rational(given[name], name) for name in PARAMETERS[self.rule].split()}

    def centred(self) -> tuple[Acquisition, Fraction]:
        """The acquisition for means without the prior mean, and what that takes off each score."""
        if self.rule == "ucb":
            return UCB(self.direction, self.parameters["beta"]), self.direction * self.mean
        kind = EI if self.rule == "ei" else PI
        return kind(self.direction, self.parameters["best"] - self.mean, self.parameters["xi"]), Fraction(0)

    def by_value(self) -> dict[str, Any]:
        return {
            "box": self.box.by_value(),
            "kernel": self.kernel,
            "mean": self.mean,
            "observations": [self.x, self.y, self.noises],
            "acquisition": [self.rule, self.parameters, self.direction, self.added],
            "tolerance": self.tolerance,
        }


class BoxResult:
    def __init__(self, value: Any) -> None:
        fields(value, "result", "status x value log_value")
        self.status = choice(value["status"], "status", ["complete", "acquisition-inconclusive"])
        self.x, self.value = items(value["x"], "result.x", rational), enclosure(value["value"], "value")
        self.log_value = nullable(enclosure)(value["log_value"], "log_value")


class Layer(NamedTuple):
    marks: str
    split: int | None
    tilts: str  # empty, or a digit for each cell


def read_layers(value: Any, closing: str) -> list[Layer]:
    """`closing` has the marks of the score's own ways to close a cell."""
    letters = OPEN + closing + FAR + OUTSIDE

    def layer(value: Any, where: str) -> Layer:
        marks = typed(fields(value, where, "marks split", "tilts")["marks"], str, "marks")
        if len(marks) > limits.CANDIDATES or marks.strip(letters):
            allowed = f"{', '.join(letters[:-1])} or {letters[-1]}"
            raise Malformed(f"a layer has at most {limits.CANDIDATES} marks, each of them {allowed}")
        tilts = typed(value.get("tilts", ""), str, "tilts")
        if len(tilts) not in (0, len(marks)) or tilts.strip(digits):
            raise Malformed("the tilts of a layer are one digit for each of its marks")
        # One letter stands for several vertices.
        limits.earn(16 * len(marks))
        return Layer(marks, nullable(index)(value["split"], "split"), tilts)

    return items(value, "layers", layer)


class BoxEvidence:
    def __init__(self, value: Any, width: int) -> None:
        fields(value, "evidence", "factor reach depth layers", "exact_factor multipliers")
        factor = nullable(read_factor)(value["factor"], "factor")
        if factor and factor.precision is None:
            raise Malformed("the factor of a box certificate needs a precision")
        exact = nullable(read_factor)(value.get("exact_factor"), "exact_factor")
        self.factors = [factor, *filter(None, [exact])] if factor else []
        reach = by_column(value["reach"], "reach", width)
        self.reach = {column: abs(rational(length, "reach")) for column, length in reach.items()}
        self.depth = nullable(index)(value["depth"], "depth")
        if self.depth is not None and not 1 <= self.depth <= 10**4:
            raise Malformed("depth must be null, or between 1 and 10,000")
        self.layers = read_layers(value["layers"], BY_VERTICES + BY_FLOOR)
        self.multipliers = table(value.get("multipliers", []), "multipliers", rational)
