"""The geometry of charts. The templates do the drawing, and stretch it to fit without stretching text."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from certified_gp.numbers.exact.arrays import Floats, Indices, Mask

_LARGEST = 1e300  # so that no difference or padding overflows
_NARROWEST = 1e-12  # of a range, relative to its ends, that doubles can still divide into ticks
_MOST_DOTS = 400
_MOST_LABELS = 12
_LONGEST_TICK, _TICK_ROOM, _LONGEST_NAME = 7, 30, 32  # characters that fit a phone's chart


class Area(NamedTuple):
    """The plotting area in whole units, none much larger than a pixel. `name` is its CSS class."""

    name: str
    width: int
    height: int


WIDE, LOW, STRIP = Area("wide", 900, 720), Area("low", 900, 420), Area("strip", 900, 22)
SMALL, SQUARE = Area("compact", 400, 190), Area("square", 250, 250)


@dataclass(frozen=True)
class Axis:
    """`key` spells out what is too long to be written on the axis itself."""

    low: float
    high: float
    ticks: Sequence[tuple[float, str]]
    label: str = ""
    key: str = ""

    @classmethod
    def around(
        cls, values: ArrayLike, label: str = "", *, whole: bool = False, pad: float = 0.04, count: int = 5
    ) -> Self:
        """A range that holds the drawable `values`, with about `count` round ticks."""
        given = np.asarray(values, dtype=float)
        given = given[drawable(given)]
        low, high = (float(given.min()), float(given.max())) if given.size else (0.0, 1.0)
        if high - low <= max(_NARROWEST * max(-low, high), 1 / _LARGEST):
            room = 1 if whole or abs(low) < 1e-290 else abs(low) / 10
        else:
            room = (high - low) * pad
        low, high = low - room, high + room
        return cls(low, high, _round_ticks(low, high, count, whole), label)

    @classmethod
    def of_labels(cls, labels: Sequence[str], label: str) -> Self:
        """Labels that would not fit side by side are numbered, and the key has them whole."""
        fit = max(map(len, labels)) <= min(_LONGEST_TICK, _TICK_ROOM // len(labels)) and len(labels) <= 6
        ticks = [(float(place), text if fit else str(place + 1)) for place, text in enumerate(labels)]
        numbered = ", ".join(f"{number} is {text}" for number, text in enumerate(labels, 1))
        stride = -(-len(labels) // _MOST_LABELS)
        return cls(
            -0.5, len(labels) - 0.5, ticks[::stride], label, "" if fit else f"For {label}, {numbered}. "
        )

    def fitted(self, short: str) -> Self:
        """With a `short` name in place of one that would not fit, and the whole name in the key."""
        if len(self.label) <= _LONGEST_NAME:
            return self
        return replace(self, label=short, key=f"The axis {short} is {self.label}. {self.key}")

    def share(self, values: ArrayLike) -> Floats:
        shares: Floats = np.clip((np.asarray(values, dtype=float) - self.low) / (self.high - self.low), 0, 1)
        return shares


class Spot(NamedTuple):
    """A marker that keeps its shape, at percentages from the left and from the top."""

    style: str
    x: float
    y: float


@dataclass
class Chart:
    """`marks` are pairs of a CSS class and a path. A `note` stands in for a chart with nothing to draw."""

    title: str
    box: Area
    x: Axis
    y: Axis
    caption: str = ""
    note: str = ""
    image: str = ""
    ramp: tuple[str, str] | None = None
    marks: list[tuple[str, str]] = field(default_factory=list)
    spots: list[Spot] = field(default_factory=list)
    legend: list[tuple[str, str]] = field(default_factory=list)

    @property
    def x_ticks(self) -> list[tuple[float, str]]:
        return [(_percent(self.x.share(at)), text) for at, text in self.x.ticks]

    @property
    def y_ticks(self) -> list[tuple[float, str]]:
        return [(_percent(1 - self.y.share(at)), text) for at, text in self.y.ticks]

    def line(self, style: str, xs: ArrayLike, ys: ArrayLike, name: str = "") -> None:
        """It breaks off at each NaN."""
        gaps = np.flatnonzero(np.isnan(ys))
        pieces = zip(np.split(np.asarray(xs), gaps), np.split(np.asarray(ys), gaps), strict=True)
        self._add(style, "".join(_polyline(_extremes(self._points(*piece))) for piece in pieces), name)

    def stairs(self, style: str, xs: ArrayLike, ys: ArrayLike, name: str = "") -> None:
        """A line that keeps each value until the next x."""
        self.line(style, np.repeat(xs, 2)[1:], np.repeat(ys, 2)[:-1], name)

    def band(self, style: str, xs: Floats, low: Floats, high: Floats, name: str = "") -> None:
        outline = np.vstack([self._points(xs, high), self._points(xs, low)[::-1]])
        self._add(style, _polyline(outline), name)

    def bars(self, style: str, xs: Floats, low: Floats, high: Floats, name: str = "") -> None:
        kept = drawable(low) & drawable(high)
        pairs = zip(self._points(xs[kept], low[kept]), self._points(xs[kept], high[kept]), strict=True)
        self._add(style, "".join(f"M{x} {y}V{top}" for (x, y), (_, top) in pairs), name)

    def dots(self, style: str, xs: ArrayLike, ys: ArrayLike, name: str = "") -> None:
        """Strokes of no length, which round caps turn into discs. Of a crowd, the outline is kept."""
        points = np.unique(self._points(xs, ys), axis=0)
        if len(points) > _MOST_DOTS:
            points = np.unique(np.vstack([_extremes(points, 4), points[spread(len(points), 200)]]), axis=0)
        self._add(style, "".join(f"M{x} {y}h0" for x, y in points.tolist()), name)

    def hollow(self, style: str, xs: ArrayLike, ys: ArrayLike, name: str) -> None:
        """Open squares, for values that were never measured."""
        self.dots(f"{style} hollow", xs, ys, name)
        self.dots("hole", xs, ys)

    def cells(self, style: str, xs: Floats, name: str) -> None:
        """Blocks of full height and unit width, none so thin that it vanishes."""
        starts, ends = (np.rint(self.x.share(xs + half) * self.box.width).astype(int) for half in (-0.5, 0.5))
        gap = int(self.box.width / (self.x.high - self.x.low) > 8) * 2
        blocks = dict(zip(starts.tolist(), np.maximum(ends - starts - gap, 2).tolist(), strict=True))
        height = self.box.height
        self._add(style, "".join(f"M{x} 0v{height}h{width}V0z" for x, width in blocks.items()), name)

    def spot(self, style: str, x: float, y: float, name: str) -> None:
        if drawable(np.array([x, y])).all():
            self.spots.append(Spot(style, _percent(self.x.share(x)), _percent(1 - self.y.share(y))))
            self.legend.append((style, name))

    def rule(self, style: str, x: float) -> None:
        self.line(style, [x, x], [self.y.low, self.y.high])

    def _points(self, xs: ArrayLike, ys: ArrayLike) -> Indices:
        x, y, box = np.asarray(xs, dtype=float), np.asarray(ys, dtype=float), self.box
        kept = (np.abs(x) < 4 * _LARGEST) & (drawable(y) | (y == self.y.low) | (y == self.y.high))
        across, down = self.x.share(x[kept]) * box.width, (1 - self.y.share(y[kept])) * box.height
        return np.rint(np.column_stack([across, down])).astype(np.intp)

    def _add(self, style: str, path: str, name: str) -> None:
        if path:
            self.marks.append((style, path))
            self.legend += [(style, name)] if name else []


def drawable(values: Floats) -> Mask:
    return np.abs(values) <= _LARGEST


def spread(size: int, count: int) -> Indices:
    """At most `count` positions below `size`, evenly spaced, with the first and the last."""
    return np.unique(np.linspace(0, size - 1, min(size, count)).round().astype(np.intp))


def logarithmic(values: Sequence[Fraction], label: str = "") -> tuple[Axis, Floats]:
    """An axis in powers of ten with a line of its own for 0, and the values' heights on it.

    The logarithms come from the exact values, which may lie far outside the range of doubles.
    """
    logs = np.array([math.log10(v.numerator) - math.log10(v.denominator) if v else -np.inf for v in values])
    if not np.isfinite(logs).any():
        return Axis(-1, 1, [(0, "0")], label), np.zeros(len(logs))
    low, high = math.floor(logs[np.isfinite(logs)].min()), math.floor(logs.max()) + 1
    ticks = [(at, _power_of_ten(round(at))) for at, _ in _round_ticks(low, high, 4, whole=True)]
    floor, pad = float(low), (high - low) * 0.05
    if np.isinf(logs).any():
        floor -= (high - low) * 0.25
        ticks.insert(0, (floor, "0"))
    return Axis(floor - pad, high + pad, ticks, label), np.maximum(logs, floor)


def rough(value: float, digits: int = 4) -> str:
    return f"{value:.{digits}g}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")


def _percent(share: Floats) -> float:
    return round(100 * float(share), 1)


def _power_of_ten(exponent: int) -> str:
    return rough(10.0**exponent) if abs(exponent) <= 3 else f"1e{exponent}"


def _round_ticks(low: float, high: float, count: int, whole: bool) -> list[tuple[float, str]]:
    """Multiples of 1, 2 or 5 times a power of ten. Matplotlib is too heavy to install for these few lines."""
    least = max((high - low) / (count + 1), 1.0 if whole else 0.0)
    power = 10.0 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= least)
    values = [step * multiple for multiple in range(math.ceil(low / step), math.floor(high / step) + 1)]
    digits = math.floor(math.log10(max(-low, high))) - math.floor(math.log10(step) + 1e-9) + 1
    if digits > 6 and len(values) > 1:
        # Such labels would be too long, so all but the first give their distance from it.
        return [(v, f"+{rough(step * n)}" if n else f"{v:.{digits}g}") for n, v in enumerate(values)]
    return [(v, rough(v, 6)) for v in values]


def _extremes(points: Indices, width: int = 1) -> Indices:
    """Of each run of points in one column, the first, the last, the highest and the lowest."""
    if len(points) <= _MOST_DOTS:
        return points
    starts = np.flatnonzero(np.diff(points[:, 0] // width, prepend=-1)).tolist()
    kept: set[int] = set()
    for start, end in zip(starts, [*starts[1:], len(points)], strict=True):
        heights = points[start:end, 1]
        kept.update((start, end - 1, start + int(heights.argmin()), start + int(heights.argmax())))
    return points[sorted(kept)]


def _polyline(points: Indices) -> str:
    if not len(points):
        return ""
    moves = " ".join(f"{dx} {dy}" for dx, dy in np.diff(points, axis=0).tolist() if dx or dy)
    return f"M{points[0, 0]} {points[0, 1]}l{moves or '0 0'}".replace(" -", "-")
