"""Pictures of the posterior and the acquisition: along a line, or as maps of a plane."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.report import names
from certified_gp.report.charts import LOW, SQUARE, WIDE, Axis, Chart, drawable, rough
from certified_gp.report.heatmap import heatmap
from certified_gp.report.replay import Curves
from certified_gp.search.problem.problem import Problem

_LINE_POINTS, _RANKED_POINTS, _SEPARATE_POINTS = 240, 100, 12
_FINE_PIXELS, _COARSE_PIXELS, _FEW_SITES = 128, 56, 150
_NO_PICK = "No pick is made here."


class StandIns(NamedTuple):
    """Values that were not measured, between their CSS class and their name."""

    style: str
    sites: Indices
    ys: Floats
    name: str


@dataclass(frozen=True)
class Picture:
    """The `curves` at the ascending `indices`, given `ys` at the candidates `sites`.

    An audit adds the curves of the `library` that made the pick, and the true maximiser `best`. A campaign
    adds its `stand_ins`, and the other candidates that have `failed`.
    """

    indices: Indices
    curves: Curves
    sites: Indices
    ys: Floats
    pick: int | None
    best: int | None = None
    library: Curves | None = None
    stand_ins: Sequence[StandIns] = ()
    failed: Sequence[int] = ()

    def markers(self) -> Iterator[tuple[str, int, str]]:
        """Each marked candidate, between its CSS class and its name."""
        if self.pick is not None:
            yield "pick", self.pick, "pick" if self.library is None else "library's pick"
        if self.best is not None:
            yield "best", self.best, "true maximiser"


class View:
    """Of `size` candidates, those in `shown` are enough to fill the picture."""

    layout = ""

    def __init__(self, problem: Problem, size: int, shown: Indices, about: str) -> None:
        self._shown = np.unique(shown)
        rule = problem.acquisition.replace(minimize=problem.minimize)
        self._formula = (
            f"{rule.type.upper()} as a share of the best" if rule.is_nonnegative else rule.formula()
        )
        thinned = f"The plots are drawn from a sample of the {size:,} candidates. " * (
            len(self._shown) < size
        )
        self.about = thinned + about

    def indices(self, *also: int | None) -> Indices:
        return np.union1d(self._shown, np.array([index for index in also if index is not None], np.intp))


class LineView(View):
    """Candidates along one axis. Where neighbours on it are unrelated, they are not joined."""

    layout = "lines"

    def __init__(
        self, problem: Problem, size: int, places: Floats, axis: Axis, joined: bool, about: str = ""
    ) -> None:
        self._places, self._axis, self._joined = places, axis, joined
        order, count = np.argsort(places[:size], kind="stable"), _LINE_POINTS if joined else _RANKED_POINTS
        if size > count:
            # Half go by position and half by rank, so neither a cluster nor a sparse stretch is missed.
            targets = np.linspace(places[order[0]], places[order[-1]], count // 2)
            nearest = np.searchsorted(places[order], targets).clip(max=size - 1)
            between = (np.arange(count // 2) * 2 + 1) * size // count
            order = order[np.union1d(nearest, between)]
        self._target = Axis(0, 1, (), names.target(problem)).fitted("y")
        super().__init__(problem, size, order, axis.key + self._target.key + about)

    @np.errstate(all="ignore")
    def draw(self, pictures: Sequence[Picture]) -> list[list[Chart]]:
        """All pictures share the posterior's scale, so that stepping through them shows it shrink."""
        edges = [p.curves.mean + side * p.curves.deviation for p in pictures for side in (-2, 2)]
        edges += [p.library.mean for p in pictures if p.library is not None]
        edges += [group.ys for p in pictures for group in p.stand_ins]
        heights = Axis.around(np.concatenate([*(p.ys for p in pictures), *edges]), self._target.label)
        return [[self._posterior(p, heights), *self._deviations(p), self._acquisition(p)] for p in pictures]

    def _posterior(self, picture: Picture, heights: Axis) -> Chart:
        chart, (xs, order) = Chart("Posterior", WIDE, self._axis, heights), self._lined_up(picture)
        mean, deviation, _ = picture.curves.take(order)
        shade, style = (chart.band, "band") if self._joined else (chart.bars, "bar")
        shade(style, xs, mean - 2 * deviation, mean + 2 * deviation, "± 2 standard deviations")
        self._curve(chart, "mean", xs, mean, "mean" if picture.library is None else "true mean")
        if picture.library is not None:
            self._curve(chart, "library", xs, picture.library.mean[order], "library's mean")
        chart.dots("observed", self._places[picture.sites], picture.ys, "observations")
        for style, sites, ys, name in picture.stand_ins:
            chart.hollow(style, self._places[sites], ys, name)
        chart.dots(
            "failed", self._places[list(picture.failed)], [heights.low] * len(picture.failed), "failed"
        )
        self._rules(chart, picture)
        return chart

    def _deviations(self, picture: Picture) -> Iterator[Chart]:
        """On their own scale, since a library errs most in deviations too small to show as a band."""
        if picture.library is None or np.isnan(picture.library.deviation).all():
            return
        xs, order = self._lined_up(picture)
        true, given = picture.curves.deviation[order], picture.library.deviation[order]
        chart = Chart("Standard deviation", LOW, self._axis, Axis.around([0, *true, *given], "s", count=3))
        self._curve(chart, "mean", xs, true, "true")
        self._curve(chart, "library", xs, given, "library's")
        self._rules(chart, picture)
        yield chart

    def _acquisition(self, picture: Picture) -> Chart:
        (xs, order), scores, library = self._lined_up(picture), picture.curves.scores, picture.library
        heights = Axis.around([scores, scores if library is None else library.scores], "score", pad=0.1)
        chart = Chart(f"Acquisition, {self._formula}", LOW, self._axis, heights)
        chart.note = _NO_PICK if picture.pick is None else ""
        self._curve(chart, "score", xs, scores[order], "" if library is None else "true")
        if library is not None:
            self._curve(chart, "library", xs, library.scores[order], "library's")
        self._rules(chart, picture)
        for style, index, name in picture.markers():
            chart.spot(style, self._places[index], scores[np.searchsorted(picture.indices, index)], name)
        return chart

    def _lined_up(self, picture: Picture) -> tuple[Floats, Indices]:
        order = np.argsort(self._places[picture.indices], kind="stable")
        return self._places[picture.indices][order], order

    def _curve(self, chart: Chart, style: str, xs: Floats, ys: Floats, name: str) -> None:
        if self._joined:
            chart.line(style, xs, ys, name)
        else:
            chart.dots(f"{style} small", xs, ys, name)

    def _rules(self, chart: Chart, picture: Picture) -> None:
        for style, index, _ in picture.markers():
            if style == "pick" or index != picture.pick:
                chart.rule("rule" if style == "pick" else "rule true", self._places[index])


class MapView(View):
    """Each pixel takes the colour of the nearest candidate, so a scatter is drawn like a grid."""

    layout = "maps"

    def __init__(self, problem: Problem, size: int) -> None:
        from scipy.spatial import KDTree  # slow to import, and only maps need it

        candidates = problem.candidates
        self._points, self._target = candidates.columns.nearest, names.target(problem)
        self._axes = [_column_axis(candidates, size, column, 3) for column in (0, 1)]
        scaled = np.column_stack([self._axes[column].share(self._points[:size, column]) for column in (0, 1)])
        sites, firsts = np.unique(scaled, axis=0, return_index=True)
        side = _FINE_PIXELS if len(sites) <= _FEW_SITES else _COARSE_PIXELS
        centres = (np.arange(side) + 0.5) / side
        pixels = np.stack(np.meshgrid(centres, centres[::-1]), axis=-1)
        for column in candidates.categories:
            # A label has no neighbours, so its strip borrows no colour from the next.
            sites[:, column] *= 100
            count = len(candidates.categories[column])
            pixels[..., column] = (np.floor(pixels[..., column] * count) + 0.5) / count * 100
        self._owners: Indices = firsts[KDTree(sites).query(pixels)[1]]
        about = "Each point of a map has the colour of the nearest candidate, and each map has its own scale."
        if problem.no_repeats or (problem.selectable or size) < size:
            about += " Grey candidates could not be picked."
        super().__init__(problem, size, self._owners, "".join(axis.key for axis in self._axes) + about)

    def draw(self, pictures: Sequence[Picture]) -> list[list[Chart]]:
        return [list(self._maps(picture)) for picture in pictures]

    def _maps(self, picture: Picture) -> Iterator[Chart]:
        if picture.library is None:
            mean = "Posterior mean" + f" of {self._target}" * (self._target != "y")
            rows = [(picture.curves, (mean, "Standard deviation", f"Acquisition, {self._formula}"))]
        else:
            rows = [
                (curves, (f"{whose} mean", f"{whose} standard deviation", f"{whose} acquisition"))
                for curves, whose in ((picture.curves, "True"), (picture.library, "Library's"))
                if curves is picture.curves or not np.isnan(curves).all()
            ]
        for curves, titles in rows:
            charts = [self._map(title, picture, values) for title, values in zip(titles, curves, strict=True)]
            if picture.pick is None:
                charts[-1].note = _NO_PICK
            yield from charts

    def _map(self, title: str, picture: Picture, values: Floats) -> Chart:
        chart = Chart(title, SQUARE, self._axes[0], self._axes[1])
        if drawable(values).any():
            chart.image, low, high = heatmap(values[np.searchsorted(picture.indices, self._owners)])
            chart.ramp = rough(low), rough(high)
        else:
            chart.note = "There are no finite values."
        xs, ys = self._points.T
        chart.dots("rim", xs[picture.sites], ys[picture.sites])
        chart.dots("site", xs[picture.sites], ys[picture.sites], "observed")
        for style, sites, _, name in picture.stand_ins:
            chart.hollow(style, xs[sites], ys[sites], name)
        chart.dots("failed", xs[list(picture.failed)], ys[list(picture.failed)], "failed")
        for style, index, name in picture.markers():
            chart.spot(style, xs[index], ys[index], name)
        return chart


def placed_view(problem: Problem, size: int) -> LineView | MapView | None:
    """The first `size` candidates at their coordinates, if they have one or two that can be drawn."""
    candidates = problem.candidates
    points = candidates.columns.nearest
    if points.shape[1] > 2 or not drawable(points).all():
        return None
    if points.shape[1] == 2:
        return MapView(problem, size)
    # A table's entries owe nothing to how close two candidates are.
    tabled = any(leaf.type == "matrix" for leaf in problem.kernel.leaves())
    joined = not candidates.categories and not tabled and size > _SEPARATE_POINTS
    return LineView(problem, size, points[:, 0], _column_axis(candidates, size, 0, 8), joined)


def ranked_view(problem: Problem, merits: Floats, name: str) -> LineView:
    """The first candidates, one for each of the `merits`, from the highest down. Others have no place."""
    size, label = len(merits), f"rank by {name}, best first"
    places = np.full(len(problem.candidates), np.nan)
    places[np.argsort(-merits, kind="stable")] = np.arange(size) + 1
    axis = Axis.around(places, label, whole=True, pad=0.02, count=8)
    if size > _RANKED_POINTS:
        # The picks gather among the first few ranks, which a linear axis would squeeze into one pixel.
        places[:size] = np.log10(places[:size])
        ticks = [(float(power), f"{10**power:,}") for power in range(len(str(size)))]
        axis = replace(Axis.around(places, label, pad=0.02), ticks=ticks)
    return LineView(problem, size, places, axis, False, f"Candidates are lined up by their {name}.")


def _column_axis(candidates: Candidates, size: int, column: int, ticks: int) -> Axis:
    name, short = names.columns(candidates)[column], f"x{column}"
    if column in candidates.categories:
        return Axis.of_labels(candidates.categories[column], name).fitted(short)
    values = candidates.columns.nearest[:, column]
    # Half a cell of a grid, so that the cells at its edge are as wide as the others.
    cells = len(np.unique(values[:size]))
    return Axis.around(values, name, pad=max(0.5 / max(cells - 1, 1), 0.02), count=ticks + 1).fitted(short)
