"""Pictures of the posterior and the acquisition: along a line, or as maps of a plane."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from certified_gp.model.arrays import Floats, Indices
from certified_gp.model.candidates import Candidates
from certified_gp.model.numbers import nearest_float
from certified_gp.model.outcome import Outcome, State
from certified_gp.report.charts import Axis, Box, Chart, drawable, rough, spread
from certified_gp.report.heatmap import heatmap
from certified_gp.report.replay import Snapshot
from certified_gp.report.text import clipped, column_names

_WIDE, _LOW, _SQUARE = Box(980, 290), Box(980, 190), Box(340, 312, left=66)
_LINE_POINTS, _RANKED_POINTS, _SEPARATE_POINTS = 240, 100, 12
_FINE_PIXELS, _COARSE_PIXELS, _FEW_SITES = 128, 56, 150
_EARLY_FRAMES, _LATER_FRAMES = 20, 40
_NO_PICK = "No pick is made here."


class LineView:
    """Candidates along one axis. Where neighbours on it are unrelated, they are not joined."""

    layout = "lines"

    def __init__(self, outcome: Outcome, places: Floats, axis: Axis, joined: bool, about: str = "") -> None:
        self._outcome, self._places, self._axis = outcome, places, axis
        self._joined, self.about = joined, about
        order, count = np.argsort(places, kind="stable"), _LINE_POINTS if joined else _RANKED_POINTS
        if len(order) > count:
            # Half go by position and half by rank, so neither a cluster nor a sparse stretch is missed.
            targets = np.linspace(places.min(), places.max(), count // 2)
            nearest = np.searchsorted(places[order], targets).clip(max=len(order) - 1)
            between = (np.arange(count // 2) * 2 + 1) * len(order) // count
            order = order[np.union1d(nearest, between)]
        self.shown: Indices = np.unique(order)

    @np.errstate(all="ignore")
    def frames(self, snapshots: Sequence[Snapshot]) -> list[list[Chart]]:
        ys = np.array([nearest_float(y) for _, y in self._outcome.trace])
        edges = [shot.mean + side * shot.deviation for shot in snapshots for side in (-2, 2)]
        heights = Axis.around(np.concatenate([ys, *edges]), "y")
        sites = self._places[self._outcome.indices]
        return [self._charts(shot, heights, sites[: shot.t], ys[: shot.t]) for shot in snapshots]

    def _charts(self, shot: Snapshot, heights: Axis, sites: Floats, ys: Floats) -> list[Chart]:
        order = np.argsort(self._places[shot.indices], kind="stable")
        xs, mean, reach = self._places[shot.indices][order], shot.mean[order], 2 * shot.deviation[order]
        posterior = Chart("Posterior", _WIDE, self._axis, heights)
        scores = Chart(
            _score_title(self._outcome), _LOW, self._axis, Axis.around(shot.scores, "score", pad=0.1)
        )
        if self._joined:
            posterior.band("band", xs, mean - reach, mean + reach, "± 2 standard deviations")
            posterior.line("mean", xs, mean, "mean")
            scores.line("score", xs, shot.scores[order])
        else:
            posterior.bars("bar", xs, mean - reach, mean + reach, "± 2 standard deviations")
            posterior.dots("mean small", xs, mean, "mean")
            scores.dots("score small", xs, shot.scores[order])
        posterior.dots("observed", sites, ys, "observations")
        if shot.step is not None:
            x, position = self._places[shot.step.index], np.searchsorted(shot.indices, shot.step.index)
            posterior.rule("rule", x)
            scores.rule("rule", x)
            scores.rings("pick", [x], [shot.scores[position]], "pick")
        else:
            scores.note = _NO_PICK
        return [posterior, scores]


class MapView:
    """Each pixel takes the colour of the nearest candidate, so a scatter is drawn like a grid."""

    layout = "maps"

    def __init__(self, outcome: Outcome) -> None:
        from scipy.spatial import KDTree  # slow to import, and only maps need it

        candidates = outcome.problem.candidates
        self.about = "Each point of a map has the colour of the nearest candidate."
        if outcome.problem.no_repeats or outcome.problem.selectable:
            self.about += " Grey ones could not be picked."
        self._outcome, self._points = outcome, candidates.columns.nearest
        self._axes = [_column_axis(candidates, column, 3) for column in (0, 1)]
        low, high = np.array([[axis.low, axis.high] for axis in self._axes]).T
        sites, firsts = np.unique((self._points - low) / (high - low), axis=0, return_index=True)
        side = _FINE_PIXELS if len(sites) <= _FEW_SITES else _COARSE_PIXELS
        centres = (np.arange(side) + 0.5) / side
        pixels = np.stack(np.meshgrid(centres, centres[::-1]), axis=-1)
        for column in candidates.categories:
            # A label has no neighbours, so its strip borrows no colour from the next.
            sites[:, column] *= 100
            count = len(candidates.categories[column])
            pixels[..., column] = (np.floor(pixels[..., column] * count) + 0.5) / count * 100
        self._owners: Indices = firsts[KDTree(sites).query(pixels)[1]]
        self.shown: Indices = np.unique(self._owners)

    def frames(self, snapshots: Sequence[Snapshot]) -> list[list[Chart]]:
        titles = ("Posterior mean", "Standard deviation", _score_title(self._outcome))
        sites = self._points[self._outcome.indices]
        frames = []
        for shot in snapshots:
            layers = zip(titles, (shot.mean, shot.deviation, shot.scores), strict=True)
            frames.append([self._map(title, shot, values, sites[: shot.t]) for title, values in layers])
            frames[-1][-1].note = _NO_PICK if shot.step is None else ""
        return frames

    def _map(self, title: str, shot: Snapshot, values: Floats, sites: Floats) -> Chart:
        chart = Chart(title, _SQUARE, self._axes[0], self._axes[1])
        if drawable(values).any():
            chart.image, low, high = heatmap(values[np.searchsorted(shot.indices, self._owners)])
            chart.ramp = rough(low), rough(high)
        chart.dots("rim", sites[:, 0], sites[:, 1])
        chart.dots("site", sites[:, 0], sites[:, 1], "observed")
        if shot.step is not None:
            x, y = self._points[shot.step.index]
            chart.rings("halo", [x], [y])
            chart.rings("pick", [x], [y], "pick")
        return chart


def view_of(outcome: Outcome, state: State) -> LineView | MapView:
    candidates = outcome.problem.candidates
    points = candidates.columns.nearest
    if points.shape[1] == 2 and drawable(points).all():
        return MapView(outcome)
    if points.shape[1] == 1 and drawable(points).all():
        joined = not candidates.categories and len(points) > _SEPARATE_POINTS
        return LineView(outcome, points[:, 0], _column_axis(candidates, 0, 8), joined)
    return _ranked(outcome, state.mean.midpoints())


def _ranked(outcome: Outcome, means: Floats) -> LineView:
    order = np.argsort(means if outcome.problem.minimize else -means, kind="stable")
    places, label = np.argsort(order) + 1.0, "rank by final mean, best first"
    axis = Axis.around(places, label, whole=True, pad=0.02, count=8)
    if len(places) > _RANKED_POINTS:
        # The picks gather among the first few ranks, which a linear axis would squeeze into one pixel.
        places = np.log10(places)
        ticks = [(float(power), f"{10**power:,}") for power in range(int(places.max()) + 1)]
        axis = replace(Axis.around(places, label, pad=0.02), ticks=ticks)
    return LineView(outcome, places, axis, False, "Candidates are lined up by their final posterior mean.")


def frame_times(outcome: Outcome, state: State) -> set[int]:
    """The early history lengths, at which most changes, a spread of the later ones, and the last two."""
    times = range(len(outcome.problem.initial), state.t + 1)
    later = times[_EARLY_FRAMES:-1]
    return {*times[:_EARLY_FRAMES], *(later[place] for place in spread(len(later), _LATER_FRAMES)), state.t}


def _column_axis(candidates: Candidates, column: int, ticks: int) -> Axis:
    name = clipped(column_names(candidates)[column], 36)
    if column in candidates.categories:
        return Axis.of_labels(candidates.categories[column], name)
    values = np.unique(candidates.columns.nearest[:, column])
    # Half a cell of a grid, so that the cells at its edge are as wide as the others.
    return Axis.around(values, name, pad=max(0.5 / max(len(values) - 1, 1), 0.02), count=ticks + 1)


def _score_title(outcome: Outcome) -> str:
    return "Acquisition, −μ + b·s" if outcome.problem.minimize else "Acquisition, μ + b·s"
