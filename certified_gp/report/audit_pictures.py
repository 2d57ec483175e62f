"""The charts of one audited step. They are approximate, and prove nothing."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from certified_gp.auditing.approx_blame import library_merits
from certified_gp.auditing.approx_witness import approx_merits
from certified_gp.auditing.coordinates import approx_transferred, box_around, named, snapped
from certified_gp.auditing.decision import prior_deviation
from certified_gp.auditing.pool import Pool, among, pool_of, with_rivals
from certified_gp.auditing.posteriors import as_problem
from certified_gp.auditing.scores import Merits
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.space import Axis as Parameter
from certified_gp.auditing.verdicts import StepAudit
from certified_gp.domains.box import Box
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import nearest_float
from certified_gp.report.charts import LOW, Axis, Chart, logarithmic, rough, spread
from certified_gp.report.replay import Curves, curves
from certified_gp.report.text import clipped
from certified_gp.report.views import Picture, placed_view, ranked_view

Drawing = tuple[list[Chart], str, str]
"""The charts, the CSS class that arranges them, and a sentence on how to read them."""

_GRID = {1: 240, 2: 48}  # points along each side of a box
_SEGMENT_POINTS, _OVERSHOOT, _RANKS = 161, 0.3, 120


@np.errstate(all="ignore")
def draw(step: StepAudit, snapshot: Snapshot) -> Drawing | None:
    """None if the step has no posterior."""
    if snapshot.surrogate.space is not None and step.chosen is not None and step.best_point is not None:
        return _of_box(step, snapshot, step.chosen, np.array(list(map(nearest_float, step.best_point))))
    if not isinstance(pool := pool_of(with_rivals(snapshot, step.chosen)), Pool):
        return None
    merits = np.full(pool.size, np.nan) if step.question is None else _merits(pool)
    given, scores = snapshot.predictions, None if step.question is None else library_merits(snapshot)
    library = np.full((3, pool.size), np.nan)
    for row, values in zip(library, (given.mean, given.deviations(), scores), strict=True):
        row[: len(snapshot.surrogate.candidates)] = np.nan if values is None else values
    charts, layout, about = _views(step, pool, merits, step.chosen, step.best, Curves(*library))
    if step.question is not None and step.chosen is not None and pool.size > 1:
        charts.insert(0, _by_rank(step, merits, step.chosen))
    return charts, layout, about


def _merits(pool: Pool) -> Floats:
    if (rule := pool.step.rule) is None:
        return np.full(pool.size, np.nan)
    merits = Merits(pool, rule)
    low, high = merits.bounds()
    blurred = ~(high - low <= 1e-3 * (low.max() - high))
    for table in pool.tables:
        table.sharpen_in_floats(blurred)
    return np.asarray(merits.bounds().mean(axis=0))


def _views(
    step: StepAudit, pool: Pool, merits: Floats, pick: int | None, best: int | None, library: Curves | None
) -> Drawing:
    """The posterior and the acquisition. A score on a log scale is drawn as a share of the best one."""
    problem, posterior, question = as_problem(pool.step.surrogate), pool.posteriors[0], step.question
    view, about = placed_view(problem, pool.size), "Coordinates are those that the kernel reads. "
    if view is None:
        order = merits if question else curves(posterior, np.arange(pool.size), None).mean
        view, about = ranked_view(problem, order, "true score" if question else "true mean"), ""
    # The library's curve must pass through its own peak, wherever the pick fell.
    peak = None if library is None else int(np.fmax(library.scores, -np.inf).argmax())
    indices, top = view.indices(pick, best, peak), np.fmax.reduce(merits)

    def shown(values: Floats) -> Floats:
        return np.exp(values - top) if question and question.on_log_scale else values

    true = curves(posterior, indices, None)._replace(scores=shown(merits[indices]))
    library = None if library is None else library._replace(scores=shown(library.scores)).take(indices)
    sites = np.array([item.index for item in problem.initial], np.intp)
    ys = np.array([nearest_float(item.y) for item in problem.initial])
    [charts] = view.draw([Picture(indices, true, sites, ys, pick, best, library)])
    for chart in charts:
        if question is not None and chart.title.startswith("Acquisition"):
            chart.title = f"Acquisition: {question.rule}" + ", as a share of the best" * question.on_log_scale
        chart.legend = [(style, _marker_names(step).get(style, name)) for style, name in chart.legend]
    return charts, view.layout, about + view.about


def _marker_names(step: StepAudit) -> dict[str, str]:
    on_box, real = step.best_point is not None, step.question is None or step.question.real_pick
    return {
        "pick": "pick" if real else "library's best",
        "best": "best point found" if on_box else "true best",
    }


def _by_rank(step: StepAudit, merits: Floats, pick: int) -> Chart:
    order = np.argsort(-np.fmax(merits, -np.inf), kind="stable")
    place = int(np.flatnonzero(order == pick)[0]) if step.rank_bounds is None else step.rank_bounds[0] - 1
    ranks = np.union1d(np.geomspace(1, len(order), _RANKS).astype(np.intp) - 1, [place])
    ticks = [(float(power), f"{10**power:,}") for power in range(len(str(len(order))))]
    axis = replace(Axis.around([0, np.log10(len(order))], "rank by true score, best first"), ticks=ticks)
    shortfalls = merits[order[0]] - merits[order[ranks]]
    limit = nearest_float(step.tolerance or 0)
    return _shortfall_chart(
        step, axis, np.log10(ranks + 1), shortfalls, int(np.searchsorted(ranks, place)), 0, limit
    )


def _shortfall_chart(
    step: StepAudit, axis: Axis, xs: Floats, shortfalls: Floats, pick: int, best: int, limit: float
) -> Chart:
    """On a logarithmic axis, where a pick shows above the tolerance however small both are."""
    on_log_scale = step.question is not None and step.question.on_log_scale
    shortfalls[pick] = nearest_float((step.least_log_delta if on_log_scale else step.least_delta) or 0)
    # What is far inside the tolerance is drawn as 0, and so is the rounding of these approximate values.
    values = np.append(np.where(shortfalls < limit / 100, 0, shortfalls), limit)
    drawn, heights = np.isfinite(values), np.full(len(values), np.nan)
    up, heights[drawn] = logarithmic(list(map(Fraction, values[drawn])), "log δ" if on_log_scale else "δ")
    measure = "log(best score / score)" if on_log_scale else "the best score less the score"
    chart = Chart(
        "Shortfall", LOW, axis, up, f"The height is {measure}. A pick above the tolerance is a miss."
    )
    if step.best_point is None:
        chart.dots("score small", xs, heights[:-1])
    else:
        chart.line("score", xs, heights[:-1])
    chart.line("limit", [axis.low, axis.high], heights[[-1, -1]], "tolerance")
    for style, place in (("pick", pick), ("best", best)):
        chart.spot(style, xs[place], np.nan_to_num(heights[place], nan=up.high), _marker_names(step)[style])
    return chart


def _of_box(step: StepAudit, snapshot: Snapshot, pick: int, best: Floats) -> Drawing:
    box, x = box_around(snapshot.surrogate.space or ()), snapshot.surrogate.candidates.nearest[pick]
    drawing: Drawing = ([], "lines", "")
    if box.dimension in _GRID:
        grid = np.stack(np.meshgrid(*_sides(box)), axis=-1).reshape(-1, box.dimension)
        if (found := _on_points(snapshot, np.vstack([x, best, grid]))) is not None:
            charts, layout, _ = _views(step, *found, 0, 1, None)
            drawing = charts, layout, "The posterior is drawn from a grid over the box."
            if len(space := snapshot.surrogate.space or ()) == box.dimension:
                for each in charts:
                    each.x = _in_users_terms(each.x, space[0], box, 0)
                    each.y = _in_users_terms(each.y, space[1], box, 1) if len(space) > 1 else each.y
    if (step.least_delta or step.least_log_delta) and (chart := _along_segment(step, snapshot, box, x, best)):
        drawing[0].insert(0, chart)
    return drawing


def _in_users_terms(axis: Axis, parameter: Parameter, box: Box, column: int) -> Axis:
    """The axis of a column, with ticks at the user's values of its parameter."""
    low, high = box.low[column], box.high[column]
    places = {snapped([parameter], (low + (high - low) * Fraction(part, 4),)) for part in range(5)}
    values = {nearest_float(place[0]): named([parameter], place)[0] for place in sorted(places)}
    ticks = [
        (at, rough(value) if isinstance(value, float) else clipped(str(value), 9))
        for at, value in values.items()
    ]
    return replace(axis, ticks=ticks, label=clipped(parameter.name, 36) or axis.label)


def _sides(box: Box) -> Iterator[Floats]:
    for column, (low, high) in enumerate(zip(box.low, box.high, strict=True)):
        if (levels := box.levels.get(column)) is None:
            yield np.linspace(nearest_float(low), nearest_float(high), _GRID[box.dimension])
        else:
            yield np.array(
                [nearest_float(levels[int(at)]) for at in spread(len(levels), _GRID[box.dimension])]
            )


def _along_segment(step: StepAudit, snapshot: Snapshot, box: Box, x: Floats, best: Floats) -> Chart | None:
    """The straight line from the pick to the better point shows what lies between them, in any dimension."""
    shares = np.union1d(np.linspace(-_OVERSHOOT, 1 + _OVERSHOOT, _SEGMENT_POINTS).round(6), [0, 1])
    points, (low, high) = x + shares[:, None] * (best - x), np.array([box.low, box.high], dtype=float)
    inside = ((points >= low) & (points <= high)).all(axis=1) | ((shares >= 0) & (shares <= 1))
    shares = shares[inside]
    if (found := _on_points(snapshot, points[inside])) is None:
        return None
    (pool, merits), (start, end) = found, np.searchsorted(shares, [0, 1]).tolist()
    axis = replace(Axis.around(shares, "along the line between the two"), ticks=[(0, "pick"), (1, "better")])
    unit = 1 if step.question is not None and step.question.on_log_scale else prior_deviation(pool)
    chart = _shortfall_chart(
        step, axis, shares, merits[end] - merits, start, end, unit * nearest_float(step.tolerance or 0)
    )
    chart.caption += " Between the values of a discrete parameter, the line is not in the box." * bool(
        box.levels
    )
    return chart


def _on_points(snapshot: Snapshot, points: Floats) -> tuple[Pool, Floats] | None:
    """Other points of the box as a pool, and their merits."""
    space = snapshot.surrogate.space or ()
    rows = [
        points,
        *(approx_transferred(points, space, model.space or ()) for model in snapshot.surrogates[1:]),
    ]
    if not isinstance(pool := pool_of(among(snapshot, list(map(ExactArray.of, rows)), 0)), Pool):
        return None
    if (rule := snapshot.rule) is not None and rule.samples is not None:
        return pool, approx_merits(snapshot, rule, pool.acquisition(rule))(points)
    return pool, _merits(pool)
