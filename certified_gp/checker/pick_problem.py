"""The question and the answer that a judgement states. Nothing here judges a claim."""

from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

from .box_cells import Box
from .formal import exact_sum
from .limits import Malformed, spend_dividing
from .pick_model import Output, Point, Spot, read_points
from .pick_sampled import Sampled
from .pick_scores import Analytic, Certain, Constrained, Hypervolume, read_length
from .reading import choice, enclosure, fields, index, items, nullable, rational, table, typed

FORMAT = "certified-gp/judgement/1"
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
    shaped = (
        len(rows) == len(values) and {*map(len, rows)} == {len(columns)} and len({*map(len, values)}) == 1
    )
    if not (is_line or shaped) or not all(0 <= column < width for column in columns):
        raise Malformed("reads must name columns of the box, and give a row of values for each of its rows")
    line = (rational(value["scale"], where), rational(value["shift"], where)) if is_line else None
    return Reading(columns, line, rows, values)


class Question:
    """It has a `box`, or a list of `size` points, which each output holds after its observed ones."""

    def __init__(self, value: Any) -> None:
        domain = "box" if "box" in typed(value, dict, "problem") else "points forbidden"
        fields(value, "problem", f"format outputs score {domain} pick tolerance unit")
        choice(value["format"], "problem.format", [FORMAT])
        self.box = Box(value["box"]) if "box" in value else None
        shared = read_points(value.get("points", []), "points")
        self.size, self.forbidden = len(shared), {*items(value.get("forbidden", []), "forbidden", index)}
        self.outputs, self.lists, self.reads = list[Output](), list[list[list[Any]]](), list[list[Reading]]()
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
        self.pick: Any = (
            index(value["pick"], "pick") if self.box is None else self._point(value["pick"], self.box)
        )
        self.tolerance = rational(value["tolerance"], "tolerance")
        units = ["score", "log" if self.score.never_negative else "prior-deviation"]
        self.unit = choice(value["unit"], "unit", units)
        kernels = (self.outputs[j].kernel for j in self.score.weights)
        if self.unit == "prior-deviation" and not all(kernel.constant_diagonal() for kernel in kernels):
            raise Malformed("the unit prior-deviation needs one prior variance for all points")

    def _point(self, value: Any, box: Box) -> list[Fraction]:
        if len(point := items(value, "pick", rational)) != box.width:
            raise Malformed("the pick needs a coordinate for each column of the box")
        return point

    def _add_output(self, given: dict[str, Any], shared: list[list[Any]]) -> None:
        own = read_points(given["points"], "points") if "points" in given else shared
        if len(own) != self.size or not (own or self.box) or ("points" if self.box else "reads") in given:
            raise Malformed("a list has equally many points for each output, and only a box has reads")
        width = self.box.width if self.box else len(own[0])
        reads = items(given.get("reads", []), "reads", partial(_reading, width))
        self.outputs.append(Output(given, sum(part.width for part in reads) if reads else width, own))
        self.lists.append(own)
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
        return {
            "outputs": [[output.by_value() for output in self.outputs], self.reads],
            "domain": [self.box and self.box.by_value(), self.lists, self.forbidden],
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
