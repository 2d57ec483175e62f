"""The charts of one audited step. They are approximate, and prove nothing."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp.auditing import questions
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import StepAudit
from certified_gp.domains.box import Box
from certified_gp.domains.domain import PointList, Space
from certified_gp.domains.parameters import Category, Parameter
from certified_gp.judging.boxes.approx_model import ApproxScore
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.model import Model
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.arrays import ExactArray, Floats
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
def draw(step: StepAudit, snapshot: Snapshot) -> Drawing | None:
    """None if the step has no posterior, or is of a batch, whose score is no function of one point."""
    if snapshot.rule is not None and snapshot.rule.score.rest_of_batch is not None:
        return None
    if snapshot.surrogate.space is not None and step.chosen is not None and step.best_point is not None:
        return _of_box(step, snapshot, step.chosen, np.array(list(map(nearest_float, step.best_point))))
    if (true := _on_points(snapshot, snapshot.pool().points)) is None:
        return None
    given, scores = snapshot.predictions, None if step.question is None else snapshot.library_heights()
    library = np.full((3, len(true.heights)), np.nan)
    for row, values in zip(library, (given.mean, given.deviations(), scores), strict=True):
        row[:] = np.nan if values is None else values
    charts, layout, about = _views(step, true, step.chosen, step.best, Curves(*library))
    if step.question is not None and step.chosen is not None and len(true.heights) > 1:
        charts.insert(0, _by_rank(step, true.heights, step.chosen))
    return charts, layout, about


class _Truth(NamedTuple):
    """A model that is listed on some points, their heights, and the score's largest prior deviation there."""

    model: Model
    points: ExactArray
    heights: Floats
    deviation: float = 1


def _on_points(snapshot: Snapshot, points: Sequence[ExactArray], space: Space | None = None) -> _Truth | None:
    """With the `space`, a score that would need balls at every point is guessed instead."""
    if not isinstance(model := questions.listed_on(snapshot.model(), points), Model):
        return None
    if snapshot.rule is None:
        return _Truth(model, points[0], np.full(len(points[0]), np.nan))
    score = model.completed(snapshot.rule.score)
    if space is not None and score.anchors:
        guess = ApproxScore(model, score, space)(points[0].nearest)
        return _Truth(model, points[0], guess[0] if isinstance(guess, tuple) else guess)
    heights = Heights(Question(model, score, PointList(tuple(points))))
    low, high = heights.bounds()
    for table in heights.tables:
        table.sharpen_in_floats(~(high - low <= 1e-3 * (low.max() - high)))
    return _Truth(model, points[0], heights.bounds().mean(axis=0), questions.approx_prior_deviation(heights))


def _in_space(snapshot: Snapshot, space: Space, points: Floats) -> _Truth | None:
    rows = [ExactArray.of(space.approx_read_by(j, points)) for j in range(len(snapshot.surrogates))]
    return _on_points(snapshot, rows, space)


def _views(
    step: StepAudit, truth: _Truth, pick: int | None, best: int | None, library: Curves | None
) -> Drawing:
    """The posterior and the acquisition. A score on a log scale is drawn as a share of the best one."""
    problem, posterior = as_problem(truth.model.outputs[0], truth.points), truth.model.listed[0]
    heights, question = truth.heights, step.question
    view, about = placed_view(problem, len(heights)), "Coordinates are those that the kernel reads. "
    if view is None:
        order = heights if question else curves(posterior, np.arange(len(heights)), None).mean
        view, about = ranked_view(problem, order, "true score" if question else "true mean"), ""
    # The library's curve must pass through its own peak, wherever the pick fell.
    peak = None if library is None else int(np.fmax(library.scores, -np.inf).argmax())
    indices, top = view.indices(pick, best, peak), np.fmax.reduce(heights)

    def shown(values: Floats) -> Floats:
        return np.exp(values - top) if question and question.on_log_scale else values

    true = curves(posterior, indices, None)._replace(scores=shown(heights[indices]))
    library = None if library is None else library._replace(scores=shown(library.scores)).take(indices)
    sites = np.array([item.index for item in problem.initial], np.intp)
    ys = np.array([nearest_float(item.y) for item in problem.initial])
    [charts] = view.draw([Picture(indices, true, sites, ys, pick, best, library)])
    for chart in charts:
        if question is not None and chart.title.startswith("Acquisition"):
            chart.title = f"Acquisition: {question.rule}" + ", as a share of the best" * question.on_log_scale
            chart.title += ", negated so that higher is better" * (
                question.minimize and not question.on_log_scale
            )
        chart.legend = [(style, _marker_names(step).get(style, name)) for style, name in chart.legend]
    return charts, view.layout, about + view.about


def _marker_names(step: StepAudit) -> dict[str, str]:
    on_box, real = step.best_point is not None, step.question is None or step.question.real_pick
    return {
        "pick": "pick" if real else "library's best",
        "best": "best point found" if on_box else "true best",
    }


def _by_rank(step: StepAudit, heights: Floats, pick: int) -> Chart:
    order = np.argsort(-np.fmax(heights, -np.inf), kind="stable")
    place = int(np.flatnonzero(order == pick)[0]) if step.rank_bounds is None else step.rank_bounds[0] - 1
    ranks = np.union1d(np.geomspace(1, len(order), _RANKS).astype(np.intp) - 1, [place])
    ticks = [(float(power), f"{10**power:,}") for power in range(len(str(len(order))))]
    axis = replace(Axis.around([0, np.log10(len(order))], "rank by true score, best first"), ticks=ticks)
    shortfalls = heights[order[0]] - heights[order[ranks]]
    limit = nearest_float(step.tolerance or 0)
    return _shortfall_chart(
        step, axis, np.log10(ranks + 1), shortfalls, int(np.searchsorted(ranks, place)), 0, limit
    )


def _shortfall_chart(
    step: StepAudit, axis: Axis, xs: Floats, shortfalls: Floats, pick: int, best: int, limit: float
) -> Chart:
    """On a logarithmic axis, where a pick shows below the tolerance however small both are."""
    on_log_scale = step.question is not None and step.question.on_log_scale
    shortfalls[pick] = nearest_float((step.least_log_delta if on_log_scale else step.least_delta) or 0)
    # What is far inside the tolerance is drawn as 0, and so is the rounding of these approximate values.
    values = np.append(np.where(shortfalls < limit / 100, 0, shortfalls), limit)
    drawn, heights = np.isfinite(values), np.full(len(values), np.nan)
    up, heights[drawn] = better_up(
        *logarithmic(list(map(Fraction, values[drawn])), "log δ" if on_log_scale else "δ")
    )
    measure = "log(best score / score)" if on_log_scale else "the best score less the score"
    chart = Chart(
        "Shortfall",
        LOW,
        axis,
        up,
        f"Higher is better: the depth is {measure}. A pick below the tolerance is a miss.",
    )
    if step.best_point is None:
        chart.dots("score small", xs, heights[:-1])
    else:
        chart.line("score", xs, heights[:-1])
    chart.line("limit", [axis.low, axis.high], heights[[-1, -1]], "tolerance")
    for style, place in (("pick", pick), ("best", best)):
        chart.spot(style, xs[place], np.nan_to_num(heights[place], nan=up.low), _marker_names(step)[style])
    return chart


def better_up(axis: Axis, places: Floats) -> tuple[Axis, Floats]:
    """An axis of shortfalls and the places on it, turned over so that the best score is at the top."""
    ticks = [(-place, text) for place, text in reversed(axis.ticks)]
    return replace(axis, low=-axis.high, high=-axis.low, ticks=ticks), -places


def _of_box(step: StepAudit, snapshot: Snapshot, pick: int, best: Floats) -> Drawing:
    space = snapshot.space()
    box, x = space.box, snapshot.surrogate.candidates.nearest[pick]
    drawing: Drawing = ([], "lines", "")
    if box.dimension in _GRID:
        grid = np.stack(np.meshgrid(*_sides(box)), axis=-1).reshape(-1, box.dimension)
        if (found := _in_space(snapshot, space, np.vstack([x, best, grid]))) is not None:
            charts, layout, _ = _views(step, found, 0, 1, None)
            if len(own := space.readings[0]) == box.dimension:
                for each in charts:
                    each.x = _in_users_terms(each.x, own[0], box, 0)
                    each.y = _in_users_terms(each.y, own[1], box, 1) if len(own) > 1 else each.y
            keys = charts[0].x.key + charts[0].y.key
            drawing = charts, layout, f"{keys}The posterior is drawn from a grid over the box."
    if (step.least_delta or step.least_log_delta) and (
        chart := _along_segment(step, snapshot, space, x, best)
    ):
        drawing[0].insert(0, chart)
    return drawing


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
    for column, (low, high) in enumerate(zip(box.low, box.high, strict=True)):
        if (values := box.levels.get(column)) is None:
            yield np.linspace(nearest_float(low), nearest_float(high), _GRID[box.dimension])
        else:
            yield np.array(
                [nearest_float(values[int(at)]) for at in spread(len(values), _GRID[box.dimension])]
            )


def _along_segment(
    step: StepAudit, snapshot: Snapshot, space: Space, x: Floats, best: Floats
) -> Chart | None:
    """The straight line from the pick to the better point shows what lies between them, in any dimension."""
    box = space.box
    shares = np.union1d(np.linspace(-_OVERSHOOT, 1 + _OVERSHOOT, _SEGMENT_POINTS).round(6), [0, 1])
    points, (low, high) = x + shares[:, None] * (best - x), np.array([box.low, box.high], dtype=float)
    inside = ((points >= low) & (points <= high)).all(axis=1) | ((shares >= 0) & (shares <= 1))
    shares = shares[inside]
    if (found := _in_space(snapshot, space, points[inside])) is None:
        return None
    heights, (start, end) = found.heights, np.searchsorted(shares, [0, 1]).tolist()
    axis = replace(Axis.around(shares, "along the line between the two"), ticks=[(0, "pick"), (1, "better")])
    unit = 1 if step.question is not None and step.question.on_log_scale else found.deviation
    chart = _shortfall_chart(
        step, axis, shares, heights[end] - heights, start, end, unit * nearest_float(step.tolerance or 0)
    )
    chart.caption += " Between the values of a discrete parameter, the line is not in the box." * bool(
        box.levels
    )
    return chart
