"""The charts of one audited step. They are approximate, and prove nothing."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp.auditing import questions
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import StepAudit
from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.box import Box
from certified_gp.domains.domain import PointList, Space
from certified_gp.domains.parameters import Category, Parameter
from certified_gp.judging.boxes.approx_model import ApproxScore
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.model import Model
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import UndecidedError
from certified_gp.numbers.exact.scalars import nearest_float
from certified_gp.report.charts import LOW, Axis, Chart, logarithmic, rough, spread
from certified_gp.report.replay import Curves, curves
from certified_gp.report.views import Picture, placed_view, ranked_view
from certified_gp.search.certificates import as_problem

Drawing = tuple[list[Chart], str, str]
"""The charts, the CSS class that arranges them, and a sentence on how to read them."""

_GRID = {1: 240, 2: 48}  # points along each side of a box
_SEGMENT_POINTS, _OVERSHOOT, _RANKS = 161, 0.3, 120


@np.errstate(all="ignore")
def draw(step: StepAudit, snapshot: Snapshot) -> Drawing:
    """Nothing is drawn without a posterior, or of a batch, whose score is no function of one point."""
    if snapshot.rule is not None and snapshot.rule.score.rest_of_batch is not None:
        return [], "", ""
    try:
        painter = _Painter(step, snapshot)
        if step.chosen is None or step.best_point is None:
            return painter.of_pool()
        return painter.of_box(
            snapshot.surrogate.candidates.nearest[step.chosen], approx_doubles(step.best_point)
        )
    except UndecidedError:
        return [], "", ""


def shortfall_axis(values: Iterable[Fraction], label: str = "") -> tuple[Axis, Floats]:
    """A logarithmic axis and the places of the values on it, with the best score at the top."""
    axis, places = logarithmic(list(values), label)
    ticks = [(-place, text) for place, text in reversed(axis.ticks)]
    return replace(axis, low=-axis.high, high=-axis.low, ticks=ticks), -places


class _Scored(NamedTuple):
    """The model, listed on some points, their heights, and the score's largest prior deviation there."""

    model: Model
    points: ExactArray
    heights: Floats
    deviation: float = 1


class _Painter:
    def __init__(self, step: StepAudit, snapshot: Snapshot) -> None:
        self.step, self.snapshot, self.model = step, snapshot, snapshot.model()
        self.on_log_scale = step.question is not None and step.question.on_log_scale
        self.shortfall = 0 if step.judgement is None else step.judgement.shortfall.low
        self.tolerance, self.on_box = nearest_float(step.tolerance or 0), step.best_point is not None
        is_real = step.question is None or step.question.real_pick
        self.marker_names = {
            "pick": "pick" if is_real else "library's best",
            "best": "best point found" if self.on_box else "true best",
        }

    def of_pool(self) -> Drawing:
        step, given, pool = self.step, self.snapshot.predictions, self.snapshot.pool()
        if (true := self._scored(pool.points)) is None:
            return [], "", ""
        if pool.eligible is not None:
            true.heights[~pool.eligible] = np.nan
        scores = None if step.question is None else self.snapshot.approx_library_heights()
        missing = np.full(len(true.heights), np.nan)
        library = Curves(
            *(missing if each is None else each for each in (given.mean, given.deviations(), scores))
        )
        charts, layout, about = self._views(true, step.chosen, step.best, library)
        if step.question is not None and step.chosen is not None and len(true.heights) > 1:
            charts.insert(0, self._by_rank(true.heights, step.chosen))
        return charts, layout, about

    def of_box(self, x: Floats, best: Floats) -> Drawing:
        space = self.snapshot.space()
        box, charts = space.box, list(self._along_segment(space, x, best)) if self.shortfall else []
        if box.dimension not in _GRID:
            return charts, "lines", ""
        grid = np.stack(np.meshgrid(*_sides(box)), axis=-1).reshape(-1, box.dimension)
        if (true := self._scored_in(space, np.vstack([x, best, grid]))) is None:
            return charts, "lines", ""
        views, layout, _ = self._views(true, 0, 1, None)
        if len(own := space.parameters) == box.dimension:
            for each in views:
                each.x = _in_users_terms(each.x, own[0], box, 0)
                each.y = _in_users_terms(each.y, own[1], box, 1) if len(own) > 1 else each.y
        keys = views[0].x.key + views[0].y.key
        return charts + views, layout, f"{keys}The posterior is drawn from a grid over the box."

    def _scored(self, points: Sequence[ExactArray], space: Space | None = None) -> _Scored | None:
        """With the `space`, a score that would need balls at every point is guessed instead."""
        if not isinstance(model := questions.listed_on(self.model, points), Model):
            return None
        if self.snapshot.rule is None:
            return _Scored(model, points[0], np.full(len(points[0]), np.nan))
        score = model.completed(self.snapshot.rule.score)
        if space is not None and score.anchors:
            return _Scored(model, points[0], ApproxScore(model, score, space).heights(points[0].nearest))
        heights = Heights(Question(model, score, PointList(tuple(points))))
        low, high = heights.bounds()
        for table in heights.tables:
            table.sharpen_in_floats(~(high - low <= 1e-3 * (low.max() - high)))
        return _Scored(
            model, points[0], heights.bounds().mean(axis=0), questions.approx_prior_deviation(heights)
        )

    def _scored_in(self, space: Space, points: Floats) -> _Scored | None:
        outputs = range(len(self.model.outputs))
        return self._scored([ExactArray.of(space.approx_read_by(j, points)) for j in outputs], space)

    def _views(self, true: _Scored, pick: int | None, best: int | None, library: Curves | None) -> Drawing:
        """The posterior and the acquisition. A score on a log scale is drawn as a share of the best one."""
        problem, posterior = as_problem(true.model.outputs[0], true.points), true.model.listed[0]
        heights, question = true.heights, self.step.question
        view, about = placed_view(problem, len(heights)), "Coordinates are those that the kernel reads. "
        if view is None:
            order = heights if question else curves(posterior, np.arange(len(heights)), None).mean
            view, about = ranked_view(problem, order, "true score" if question else "true mean"), ""
        # The library's curve must pass through its own peak, wherever the pick fell.
        peak = None if library is None else int(np.fmax(library.scores, -np.inf).argmax())
        indices, top = view.indices(pick, best, peak), np.fmax.reduce(heights)

        def shown(values: Floats) -> Floats:
            return np.exp(values - top) if self.on_log_scale else values

        own = curves(posterior, indices, None)._replace(scores=shown(heights[indices]))
        library = None if library is None else library._replace(scores=shown(library.scores)).take(indices)
        sites = np.array([item.index for item in problem.initial], np.intp)
        [charts] = view.draw(
            [Picture(indices, own, sites, true.model.outputs[0].y.nearest, pick, best, library)]
        )
        for chart in charts:
            if question is not None and chart.title.startswith("Acquisition"):
                negated = ", negated so that higher is better" * question.minimize
                scale = ", as a share of the best" if self.on_log_scale else negated
                chart.title = f"Acquisition: {question.rule}{scale}"
            chart.legend = [(style, self.marker_names.get(style, name)) for style, name in chart.legend]
        return charts, view.layout, about + view.about

    def _by_rank(self, heights: Floats, pick: int) -> Chart:
        order, bounds = np.argsort(-np.fmax(heights, -np.inf), kind="stable"), self.step.rank_bounds
        place = int(np.flatnonzero(order == pick)[0]) if bounds is None else bounds[0] - 1
        ranks = np.union1d(np.geomspace(1, len(order), _RANKS).astype(np.intp) - 1, [place])
        ticks = [(float(power), f"{10**power:,}") for power in range(len(str(len(order))))]
        axis = replace(Axis.around([0, np.log10(len(order))], "rank by true score, best first"), ticks=ticks)
        pick = int(np.searchsorted(ranks, place))
        return self._shortfalls(axis, np.log10(ranks + 1), heights[order[ranks]], pick, 0, self.tolerance)

    def _along_segment(self, space: Space, x: Floats, best: Floats) -> Iterator[Chart]:
        """The straight line from the pick to the better point shows what lies between, in any dimension."""
        shares = np.union1d(np.linspace(-_OVERSHOOT, 1 + _OVERSHOOT, _SEGMENT_POINTS).round(6), [0, 1])
        points, (low, high) = (
            x + shares[:, None] * (best - x),
            map(approx_doubles, (space.box.low, space.box.high)),
        )
        inside = ((points >= low) & (points <= high)).all(axis=1) | ((shares >= 0) & (shares <= 1))
        if (true := self._scored_in(space, points[inside])) is None:
            return
        start, end = np.searchsorted(shares := shares[inside], [0, 1]).tolist()
        axis = replace(
            Axis.around(shares, "along the line between the two"), ticks=[(0, "pick"), (1, "better")]
        )
        limit = self.tolerance * (1 if self.on_log_scale else true.deviation)
        chart = self._shortfalls(axis, shares, true.heights, start, end, limit)
        if space.box.levels:
            chart.caption += " Between the values of a discrete parameter, the line is not in the box."
        yield chart

    def _shortfalls(
        self, axis: Axis, xs: Floats, heights: Floats, pick: int, best: int, limit: float
    ) -> Chart:
        """On a logarithmic axis, where a pick shows below the tolerance however small both are."""
        shortfalls = heights[best] - heights
        shortfalls[pick] = nearest_float(self.shortfall)
        # What is far inside the tolerance is drawn as 0, and so is the rounding of these approximate values.
        values = np.append(np.where(shortfalls < limit / 100, 0, shortfalls), limit)
        drawn, ys = np.isfinite(values), np.full(len(values), np.nan)
        up, ys[drawn] = shortfall_axis(map(Fraction, values[drawn]), "log δ" if self.on_log_scale else "δ")
        measure = "log(best score / score)" if self.on_log_scale else "the best score less the score"
        caption = f"Higher is better: the depth is {measure}. A pick below the tolerance is a miss."
        chart = Chart("Shortfall", LOW, axis, up, caption)
        if self.on_box:
            chart.line("score", xs, ys[:-1])
        else:
            chart.dots("score small", xs, ys[:-1])
        chart.line("limit", [axis.low, axis.high], ys[[-1, -1]], "tolerance")
        for style, place in (("pick", pick), ("best", best)):
            chart.spot(style, xs[place], np.nan_to_num(ys[place], nan=up.low), self.marker_names[style])
        return chart


def _in_users_terms(axis: Axis, parameter: Parameter, box: Box, column: int) -> Axis:
    """The axis of a column, with ticks at the user's values of its parameter."""
    short = f"x{column}"
    if isinstance(parameter, Category):
        own = Axis.of_labels(list(map(str, parameter.labels)), parameter.name or short)
        ticks = sorted((float(parameter.reads.nearest[int(at), 0]), text) for at, text in own.ticks)
        return replace(axis, ticks=ticks, label=own.label, key=own.key).fitted(short)
    low, high = box.low[column], box.high[column]
    places = {parameter.snapped((low + (high - low) * Fraction(part, 4),)) for part in range(5)}
    values = {nearest_float(place[0]): parameter.named(place) for place in sorted(places)}
    ticks = [(at, rough(value) if isinstance(value, float) else str(value)) for at, value in values.items()]
    return replace(axis, ticks=ticks, label=parameter.name or axis.label).fitted(short)


def _sides(box: Box) -> Iterator[Floats]:
    count = _GRID[box.dimension]
    for column, (low, high) in enumerate(zip(box.low, box.high, strict=True)):
        if (values := box.levels.get(column)) is None:
            yield np.linspace(nearest_float(low), nearest_float(high), count)
        else:
            yield approx_doubles([values[int(at)] for at in spread(len(values), count)])
