"""The problem of a box certificate, and its result and evidence. Nothing here judges a claim."""

from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from . import limits
from .acquisitions import EI, PI, UCB, Acquisition
from .box_cells import Box, by_column
from .certificate import read_factor
from .kernels import read_kernel
from .limits import Malformed
from .reading import choice, fields, index, items, nullable, rational, typed
from .report import HEADLINE, brief, show, spread

FORMAT = "certified-gp/box/1"
PARAMETERS = {"ucb": "beta", "ei": "best xi", "pi": "best xi"}
OPEN, BY_VERTICES, BY_FLOOR, FAR = "svpf"


class BoxProblem:
    def __init__(self, value: Any) -> None:
        keys = "format box kernel mean noise_variance x y acquisition minimize added_variance tolerance"
        choice(fields(value, "problem", keys)["format"], "problem.format", [FORMAT])
        self.box = Box(value["box"])
        self.kernel = read_kernel(value["kernel"], self.box.width, rational)
        if len(self.kernel.leaves()) > limits.KERNEL_PARTS:
            raise Malformed(f"the kernel has more than {limits.KERNEL_PARTS} parts")
        self.x, self.y = (
            items(value["x"], "x", partial(items, read=rational)),
            items(value["y"], "y", rational),
        )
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

    def describe(self) -> dict[str, str]:
        parameters = ", ".join(f"{name} {show(value)}" for name, value in self.parameters.items())
        aim = "maximised" if self.direction > 0 else "minimised"
        return {
            "box": self.box.describe(),
            "kernel": self.kernel.describe(),
            "mean": show(self.mean),
            "x": f"{len(self.x)} points: {brief([brief(x) for x in self.x[:7]])}",
            "y": f"{spread(self.y)}, to be {aim}",
            "noise_variance": spread(self.noises),
            "acquisition": f"{self.rule} with {parameters}, and {show(self.added)} added to each variance",
            "tolerance": show(self.tolerance),
        }


def _enclosure(value: Any, where: str) -> list[Fraction]:
    if len(typed(value, list, where)) != 2:
        raise Malformed(f"{where}: an enclosure is [low, high]")
    return items(value, where, rational)


class BoxResult:
    def __init__(self, value: Any) -> None:
        fields(value, "result", "status x value log_value")
        self.status = choice(value["status"], "status", ["complete", "acquisition-inconclusive"])
        self.x, self.value = items(value["x"], "result.x", rational), _enclosure(value["value"], "value")
        self.log_value = nullable(_enclosure)(value["log_value"], "log_value")

    def describe(self) -> dict[str, str]:
        value = _between(self.value)
        logarithm = {"its logarithm": _between(self.log_value)} if self.log_value else {}
        close = "That is" if self.status == "complete" else "That is NOT claimed to be"
        headline = (
            f"The largest score in the box is {value}, and the point scores at least the low end. "
            f"{close} within the tolerance."
        )
        point = brief(self.x, 50)
        return {
            "status": self.status,
            "largest score": value,
            **logarithm,
            "point": point,
            HEADLINE: headline,
        }


def _between(ends: list[Fraction]) -> str:
    return f"between {show(ends[0], ROUND_FLOOR)} and {show(ends[1], ROUND_CEILING)}"


class Layer(NamedTuple):
    marks: str
    split: int | None


def _layer(value: Any, where: str) -> Layer:
    marks = typed(fields(value, where, "marks split")["marks"], str, "marks")
    if len(marks) > limits.CANDIDATES or marks.strip(OPEN + BY_VERTICES + BY_FLOOR + FAR):
        raise Malformed(f"a layer has at most {limits.CANDIDATES} marks, each of them s, v, p or f")
    # One letter stands for several vertices.
    limits.earn(16 * len(marks))
    return Layer(marks, nullable(index)(value["split"], "split"))


class BoxEvidence:
    def __init__(self, value: Any, width: int) -> None:
        fields(value, "evidence", "factor reach depth layers")
        self.factor = nullable(read_factor)(value["factor"], "factor")
        if self.factor and self.factor.precision is None:
            raise Malformed("the factor of a box certificate needs a precision")
        reach = by_column(value["reach"], "reach", width)
        self.reach = {column: abs(rational(length, "reach")) for column, length in reach.items()}
        self.depth = nullable(index)(value["depth"], "depth")
        if self.depth is not None and not 1 <= self.depth <= 10**4:
            raise Malformed("depth must be null, or between 1 and 10,000")
        self.layers = items(value["layers"], "layers", _layer)
