"""A search's result as a web page, and as a table for notebooks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import accumulate

import numpy as np

from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import brief, counted, nearest_float
from certified_gp.records import State, Step
from certified_gp.report import campaign_text
from certified_gp.report.charts import SMALL, STRIP, Axis, Chart, logarithmic, spread
from certified_gp.report.claims import proved, score_definition
from certified_gp.report.pages import (
    NOTEBOOK_ROWS,
    PAGE_ROWS,
    Frame,
    Note,
    Overview,
    Stepper,
    Table,
    Tone,
    both_ends,
    render,
)
from certified_gp.report.replay import curves, margin
from certified_gp.report.summary import site
from certified_gp.report.text import at_least, at_most, clipped, column_names, score_text
from certified_gp.report.views import Picture, placed_view, ranked_view
from certified_gp.search.problem.outcome import Outcome, Row
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Approximate, Exact, Replay
from certified_gp.search.stretches import moments, with_fit
from certified_gp.status import Reason, Status

_LISTED = 12
_EARLY_FRAMES, _LATER_FRAMES = 20, 40
_RECENT = 40  # observed sites that a thinned curve is sure to pass through
_LONG_RATIO = re.compile(r"\b\d+/\d{7,}")  # as a double is spelled exactly
Margins = Mapping[int, Enclosure]  # by the number of the pick


def run_page(outcome: Outcome) -> str:
    stepper, margins = (None, {}) if outcome.state is None else _replayed(outcome, outcome.state)
    return render(
        "run.html",
        _overview(outcome, PAGE_ROWS, margins),
        stepper=stepper,
        charts=list(_by_step(outcome, margins)),
        settings=list(_settings(outcome)),
    )


def run_fragment(outcome: Outcome) -> str:
    """It computes nothing, since a notebook asks for it whenever a result is shown."""
    return render("notebook.html", _overview(outcome, NOTEBOOK_ROWS, None))


def _overview(outcome: Outcome, rows: int, margins: Margins | None) -> Overview:
    refuted = outcome.status is not Status.OBSERVATION_UNAVAILABLE and not outcome.reason.undecided
    tone: Tone = "good" if outcome.status is Status.COMPLETE else "bad" if refuted else "open"
    return Overview(
        subject="Search",
        verdict=outcome.status,
        reason=outcome.reason,
        tone=tone,
        message=outcome.message,
        description=clipped(outcome.problem.description, 2000),
        figures=list(_figures(outcome)),
        findings=[Note(*finding) for finding in _findings(outcome)],
        steps=_steps(outcome, rows, margins),
        proved=proved(outcome) or _refutation(outcome),
        not_proved=list(_not_proved(outcome)),
    )


def _figures(outcome: Outcome) -> Iterator[tuple[str, str, str]]:
    problem = outcome.problem
    if (best := outcome.best) is not None:
        yield "Best observation", brief(best.y), f"candidate {best.index}, x = {site(outcome, best.index)}"
    if outcome.status is not Status.INADMISSIBLE_MODEL:
        yield (
            "Observations",
            f"{len(outcome.trace):,} of {problem.horizon:,}",
            f"{len(problem.initial):,} initial",
        )
    yield "Candidates", f"{len(problem.candidates):,}", counted(problem.candidates.columns.shape[1], "column")
    if outcome.steps:
        yield "Largest δ", at_most(max(outcome.deltas), 4), "no pick is further below the best score"


def _findings(outcome: Outcome) -> Iterator[tuple[str, str]]:
    stop = outcome.stop
    if (witness := stop.witness) is not None and witness.vector:
        pairs = list(zip(witness.indices, witness.vector, strict=True))
        entries = ", ".join(f"u[{index}] {_equals(value)}" for index, value in pairs[:_LISTED])
        rest = f", and {len(pairs) - _LISTED:,} more" if len(pairs) > _LISTED else ""
        singular = outcome.reason is Reason.COVARIANCE_SINGULAR
        claim = "C u = 0, indexed by position in the trace" if singular else "uᵀKu < 0, indexed by candidate"
        yield "Witness", f"{claim}: {entries}{rest}. Other entries are 0. The certificate has it exactly."
    elif witness is not None:
        yield "Witness", "K[{0}][{1}] differs from K[{1}][{0}].".format(*witness.indices)
    if stop.contenders:
        named = ", ".join(map(str, stop.contenders[:_LISTED])) + ", …" * (len(stop.contenders) > _LISTED)
        yield "Left unordered", f"The maximiser is one of the candidates {named}."
    if (refused := stop.refused) is not None:
        bounds = f"between {at_least(refused.delta_floor)} and {at_most(refused.delta)}"
        yield "Pick not taken", f"Candidate {refused.index} falls short of the best score by {bounds}."
    if (index := outcome.unobserved) is not None:
        yield "Not observed", f"There is no value for candidate {index}, at x = {site(outcome, index)}."
    yield from campaign_text.notes(outcome)


def _equals(value: Fraction) -> str:
    if max(abs(value.numerator), value.denominator) < 10**12:
        return f"= {value}"
    return f"≈ {brief(value)}"


def _refutation(outcome: Outcome) -> list[str]:
    if outcome.reason.undecided:
        return ["Nothing: the search stopped before computing a posterior."]
    return [f"The problem breaks a rule of the algorithm ({outcome.reason}), so no posterior was computed."]


def _not_proved(outcome: Outcome) -> Iterator[str]:
    if outcome.reason.undecided:
        yield "The question at which the search stopped is neither proved nor refuted."
    yield outcome.scope


def _steps(outcome: Outcome, most: int, margins: Margins | None) -> Table:
    rows = [row for row in outcome.rows() if row.kind != "refused"]

    def cells(row: Row) -> list[str]:
        step = None if row.number is None else outcome.steps[row.number]
        value = brief(row.y) if row.y is not None else "none" if row.kind == "unobserved" else row.kind
        texts = ["" if row.t is None else str(row.t), str(row.index), value]
        texts += (
            [] if margins is None else [_margin_text(None if row.number is None else margins.get(row.number))]
        )
        source = "initial data" if row.kind == "initial" else "not suggested"
        texts += (
            ["", "", source]
            if step is None
            else [score_text(step.best) if step.best else "", at_most(step.delta), step.rung]
        )
        return [*texts, site(outcome, row.index)]

    shown, omitted = both_ends(range(len(rows)), most)
    names = outcome.problem.candidates.names
    x = clipped(", ".join(column_names(outcome.problem.candidates)), 60) if names else "x"
    columns = [
        "t",
        "candidate",
        "y",
        *([] if margins is None else ["margin"]),
        "best score",
        "δ",
        "settled by",
        x,
    ]
    note = (
        "The margin is the lead of the pick over the next best site. " * (margins is not None)
        + '"Settled by" names the arithmetic that proved the pick; ball-128 means intervals of 128 bits.'
    )
    body = [None if n is None else cells(rows[n]) for n in shown]
    return Table(columns, body, omitted, range(len(columns))[-2:], note=note)


def _margin_text(lead: Enclosure | None) -> str:
    if lead is None:
        return ""
    return brief(lead.midpoint, 3) if _is_sharp(lead) else f"≤ {at_most(lead.high, 2)}"


def _is_sharp(lead: Enclosure) -> bool:
    return lead.width * 100 <= lead.low


def _replayed(outcome: Outcome, state: State) -> tuple[Stepper, Margins]:
    problem, means = outcome.problem, state.mean.midpoints()
    view = placed_view(problem, len(problem.candidates)) or ranked_view(
        problem, -means if problem.minimize else means, "final mean"
    )
    shown, answers = _shown_picks(len(outcome.steps)), campaign_text.answers(outcome)
    pictures: list[Picture] = []
    labels, margins, first, states = [], {}, None, 0
    for number, (posterior, history, _, _, selection, step, _) in enumerate(moments(outcome)):
        states += 1
        if number in shown or number >= len(outcome.steps):
            sites, ys = np.array([i for i, _ in history], np.intp), [nearest_float(y) for _, y in history]
            pick = None if step is None else step.index
            indices = view.indices(pick, *sites[-_RECENT:])
            drawn = curves(posterior, indices, selection if step else None)
            first = first if step is None else len(pictures)
            pictures.append(Picture(indices, drawn, sites, np.array(ys), pick))
            labels.append((f"t = {posterior.t}", _sentence(outcome, posterior.t, step, answers.get(number))))
        taken = number < len(outcome.steps)
        if taken and step and selection and (lead := margin(selection, step)) is not None:
            margins[number] = lead
    frames = [
        Frame(*label, charts, view.layout) for label, charts in zip(labels, view.draw(pictures), strict=True)
    ]
    about = f"{len(frames)} of the {states:,} states are shown. " * (len(frames) < states)
    if "batches" in outcome.extension_meanings():
        about += "Within a batch, the stand-in values of the picks that waited are drawn as observations. "
    return Stepper(frames, len(frames) - 1 if first is None else first, about + view.about), margins


def _shown_picks(count: int) -> set[int]:
    """The early picks, at which most changes, and a spread of the later ones that ends with the last."""
    later = range(count)[_EARLY_FRAMES:]
    return {*range(count)[:_EARLY_FRAMES], *(later[place] for place in spread(len(later), _LATER_FRAMES))}


def _sentence(outcome: Outcome, t: int, step: Step | None, answer: str | None) -> str:
    if step is None:
        return f"The last valid state, after {counted(t, 'observation')}."
    pick = f"Candidate {step.index}, at x = {site(outcome, step.index)},"
    if step is outcome.stop.refused:
        return f"{pick} was not taken."
    endings = {"unavailable": "gave no observation", "waiting": "is still waiting", "failed": "failed"}
    ending = endings.get(answer or "", f"gave y = {answer}")
    return f"{pick} was picked with δ = {at_most(step.delta, 4)} and {ending}."


def _by_step(outcome: Outcome, margins: Margins) -> Iterator[Chart]:
    times = Axis.around(
        [0, max([len(outcome.trace) - 1, *(step.t for step in outcome.steps)])], "t", whole=True
    )
    if outcome.trace:
        ys = [nearest_float(y) for _, y in outcome.trace]
        chart = Chart("Best value", SMALL, times, Axis.around(ys, "y"))
        chart.dots("faint", range(len(ys)), ys, "observation")
        bests = list(accumulate(ys, min if outcome.problem.minimize else max))
        chart.stairs("mean", range(len(ys)), bests, "best so far")
        yield chart
    if margins:
        caption = "How far a pick's score is above that of the next best site. A margin of 0 is a tie."
        axis, heights = logarithmic([lead.high for lead in margins.values()])
        chart = Chart("Margin", SMALL, times, axis, caption)
        ts = np.array([outcome.steps[number].t for number in margins])
        sharp = np.array([_is_sharp(lead) for lead in margins.values()])
        chart.dots("score value", ts[sharp], heights[sharp])
        chart.dots("faint", ts[~sharp], heights[~sharp], "an upper bound only")
        yield chart
    if outcome.steps:
        caption = "A proved bound on how far the pick's score falls short of the best."
        caption += "" if any(outcome.deltas) else " It is 0 at every step."
        axis, heights = logarithmic(outcome.deltas)
        chart = Chart("δ", SMALL if any(outcome.deltas) else STRIP, times, axis, caption)
        chart.dots("score value", [step.t for step in outcome.steps], heights)
        yield chart


def _settings(outcome: Outcome) -> Iterator[tuple[str, str]]:
    problem = with_fit(outcome.problem, outcome.ledger().fitted)
    if outcome.fits:
        yield "Model", "the last of the fits, which are not certified"
    kernel = _LONG_RATIO.sub(lambda ratio: brief(Fraction(ratio[0])), repr(problem.kernel))
    yield "Kernel", clipped(kernel, 600)
    yield "Prior mean", "one for each candidate" if problem.mean.shape else brief(problem.mean.at())
    yield "Noise variance", brief(problem.noise_variance)
    yield "Score", score_definition(problem)
    yield "Selector", _selector(problem)
    yield "Goal", "minimise" if problem.minimize else "maximise"
    if extensions := outcome.extension_meanings():
        yield "Options in use", "; ".join(extensions.values())
    yield "Reading of numbers", problem.numbers
    if rungs := Counter(step.rung for step in outcome.steps):
        yield "Picks settled by", ", ".join(f"{rung} ({count:,})" for rung, count in rungs.most_common())


def _selector(problem: Problem) -> str:
    selector = problem.selector
    if isinstance(selector, Exact):
        return "exact"
    kind = {Approximate: "approximate", Replay: "replay"}.get(type(selector), "a Python function")
    return kind if selector.tolerance is None else f"{kind}, tolerance {brief(selector.tolerance)}"
