"""The question and the answer that a judgement states. Nothing here judges a claim."""

from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from ..arithmetic.formal import exact_sum
from ..boxes.axes import Box
from ..limits import Malformed, hold, spend_dividing
from ..model.kernels import read_kernel
from ..model.outputs import Output, Point
from ..reading import choice, enclosure, fields, index, items, nullable, rational, read_points, table, typed
from .model import Spot
from .sampled import Sampled
from .scores import Analytic, Certain, Constrained, Hypervolume, read_length

VERDICTS = ("optimal", "within-tolerance", "miss", "undecided")
SCORES: dict[str, Any] = dict.fromkeys(["ucb", "ei", "pi"], Analytic)
SCORES |= {"feasibility": Certain, "ehvi": Hypervolume, "sampled": Sampled}


class Reading(NamedTuple):
    """How an output reads some columns of the box: along a line, or as the nearest row of a table."""

    columns: list[int]
    line: tuple[Fraction, Fraction] | None
    rows: list[list[Fraction]]
    values: list[list[Fraction]]

    def of(self, point: Point) -> list[Fraction]:
        own = [point[column] for column in self.columns]
        spend_dividing(2 * len(own) * (1 + len(self.rows)), 128)
        if self.line:
            return [self.line[0] * x + self.line[1] for x in own]
        gaps = [exact_sum(abs(a - b) for a, b in zip(own, row, strict=True)) for row in self.rows]
        return self.values[gaps.index(min(gaps))]

    @property
    def width(self) -> int:
        return len(self.columns if self.line else self.values[0])


def _reading(width: int, value: Any, where: str) -> Reading:
    is_line = "scale" in typed(value, dict, where)
    fields(value, where, "columns scale shift" if is_line else "columns rows values")
    columns = items(value["columns"], where, index)
    rows, values = (table(value.get(key, []), where, rational) for key in ("rows", "values"))
    widths = {*map(len, rows)}, len({*map(len, values)})
    shaped = len(rows) == len(values) and widths == ({len(columns)}, 1)
    if not (is_line or shaped) or not all(0 <= column < width for column in columns):
        raise Malformed("reads must name columns of the box, and give a row of values for each of its rows")
    line = (rational(value["scale"], where), rational(value["shift"], where)) if is_line else None
    return Reading(columns, line, rows, values)


def _each(value: Any, where: str, count: int) -> list[Fraction]:
    found = items(value, where, rational) if type(value) is list else [rational(value, where)] * count
    if len(found) != count:
        raise Malformed(f"{where} must be one number, or a list of {count}")
    return found


def _output(value: Any, width: int, listed: Sequence[Point]) -> Output:
    """`listed` has the points of a list as its kernel reads them. Only those may have their own prior."""
    fields(value, "output", "kernel x y noise_variance mean added_variance", "slopes points reads")
    kernel = read_kernel(value["kernel"], width, rational)
    x, y = table(value["x"], "x", rational), items(value["y"], "y", rational)
    hold(3 * len(listed) + width)
    varying = {key for key in ("mean", "added_variance") if type(value[key]) is list}
    if len(x) != len(y) or (varying and not listed):
        raise Malformed("an output needs a y for each x, and on a box one mean and one added variance")
    noises = _each(value["noise_variance"], "noise_variance", len(y))
    means = _each(value["mean"], "mean", len(listed) + len(y) or 1)
    added = _each(value["added_variance"], "added_variance", len(listed) or 1)
    slopes = _each(value.get("slopes", "0"), "slopes", width)
    return Output(kernel, x, y, noises, means, added, slopes, listed, varying)


class Question:
    """It has a `box`, or a list of `size` points, which each output holds after its observed ones."""

    def __init__(self, value: Any) -> None:
        domain = "box" if "box" in typed(value, dict, "problem") else "points forbidden"
        fields(value, "problem", f"format outputs score {domain} pick tolerance unit")
        self.box = Box(value["box"]) if "box" in value else None
        shared = read_points(value.get("points", []), "points")
        self.size, self.forbidden = len(shared), {*items(value.get("forbidden", []), "forbidden", index)}
        self.outputs, self.reads = list[Output](), list[list[Reading]]()
        for given in typed(value["outputs"], list, "outputs"):
            self._add_output(typed(given, dict, "output"), shared)
        score = typed(value["score"], dict, "score")
        self.type = choice(score.get("type"), "score.type", SCORES)
        if not self.outputs:
            raise Malformed("a model needs an output")
        self.score = Constrained(SCORES[self.type](score, self.outputs), score, self.outputs)
        self.written_score = score
        if self.score.batch > 1 and not self.box:
            raise Malformed("a joint batch is judged against a box")
        self.pick = self._read_pick(value["pick"])
        self.tolerance = rational(value["tolerance"], "tolerance")
        units = ["score", "log" if self.score.never_negative else "prior-deviation"]
        self.unit = choice(value["unit"], "unit", units)
        kernels = (self.outputs[j].kernel for j in self.score.weights)
        if self.unit == "prior-deviation" and not all(kernel.constant_diagonal() for kernel in kernels):
            raise Malformed("the unit prior-deviation needs one prior variance for all points")

    def _read_pick(self, value: Any) -> Any:
        if self.box is None:
            return index(value, "pick")
        if len(point := items(value, "pick", rational)) != self.box.width:
            raise Malformed("the pick needs a coordinate for each column of the box")
        return point

    def _add_output(self, given: dict[str, Any], shared: list[list[Any]]) -> None:
        own = read_points(given["points"], "points") if "points" in given else shared
        if len(own) != self.size or not (own or self.box) or ("points" if self.box else "reads") in given:
            raise Malformed("a list has equally many points for each output, and only a box has reads")
        width = self.box.width if self.box else len(own[0])
        reads = items(given.get("reads", []), "reads", partial(_reading, width))
        self.outputs.append(_output(given, sum(part.width for part in reads) if reads else width, own))
        self.reads.append(reads)

    def read_by(self, output: int, point: Point) -> Point:
        return [x for part in reads for x in part.of(point)] if (reads := self.reads[output]) else point

    def spot(self, point: Any) -> Spot:
        """Of a position in the list, or of a point with the columns of the box."""
        if self.box is None:
            return [len(output.y) + point for output in self.outputs]
        return [output.place(self.read_by(j, point)) for j, output in enumerate(self.outputs)]

    def allows(self, point: Any) -> bool:
        return self.box.holds(point) if self.box else 0 <= point < self.size and point not in self.forbidden

    def by_value(self) -> dict[str, Any]:
        listed = [output.listed for output in self.outputs]
        return {
            "outputs": [self.outputs, self.reads],
            "domain": self.box.by_value() if self.box else [self.forbidden, *listed],
            "score": self.written_score,
            "pick": self.pick,
            "tolerance": [self.tolerance, self.unit],
        }


class Answer:
    """On a box, a `witness` is a list of points: one, or a whole joint batch."""

    def __init__(self, value: Any, on_box: bool) -> None:
        fields(value, "result", "verdict shortfall witness height is_first")
        self.verdict = choice(value["verdict"], "verdict", VERDICTS)
        if len(ends := typed(value["shortfall"], list, "shortfall")) != 2:
            raise Malformed("shortfall is [low, high]")
        self.low, self.high = rational(ends[0], "shortfall"), read_length(ends[1], "shortfall")
        read: Any = partial(table, read=rational) if on_box else index
        self.witness: Any = nullable(read)(value["witness"], "witness")
        self.height = nullable(enclosure)(value["height"], "height")
        self.is_first = typed(value["is_first"], bool, "is_first")
