"""A search's result as a web page, and as a table for notebooks."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import accumulate

import numpy as np

from certified_gp import kernels
from certified_gp.judging import words
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import brief, counted, nearest_float
from certified_gp.records import State
from certified_gp.report import campaign_text, names
from certified_gp.report.charts import SMALL, STRIP, Axis, Chart, logarithmic, spread
from certified_gp.report.claims import proved, score_definition
from certified_gp.report.pages import (
    NOTEBOOK_ROWS,
    PAGE_ROWS,
    Frame,
    Note,
    Overview,
    PageTable,
    Stepper,
    Tone,
    render,
)
from certified_gp.report.replay import curves, margin
from certified_gp.report.terminal import both_ends
from certified_gp.report.text import at_most, clipped, score_text
from certified_gp.report.views import Picture, StandIns, View, placed_view, ranked_view
from certified_gp.search.problem.outcome import Outcome, Outlook, TraceRow
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Approximate, Exact, Replay
from certified_gp.search.stretches import Stage, stages, with_fit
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
    overview = Overview(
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
    return (
        _in_progress(overview, outcome, outcome.outlook) if outcome.outlook and outcome.is_open else overview
    )


def _in_progress(overview: Overview, outcome: Outcome, outlook: Outlook) -> Overview:
    """Nothing is wrong with a campaign that waits, so its status gives way to its results and next picks."""
    problem, best = outcome.problem, outcome.best
    candidates, target = problem.candidates, names.target(problem)
    headline, message = "No results yet", ""
    if best is not None:
        headline = f"Best {target} so far: {brief(best.y)}"
        message = f"It was measured at {names.settings(candidates, best.index)} (candidate {best.index}). "
    predicts = any(outlook.waiting.values())
    upcoming = PageTable(
        ["candidate", *names.headings(candidates), *[f"predicted {target}"] * predicts],
        [
            [str(index), *names.cells(candidates, index), *[str(prediction or "")] * predicts]
            for index, prediction in outlook.waiting.items()
        ],
        note="The ± is one standard deviation, with noise. " * predicts + "Record each result with tell.",
    )
    message += f"The campaign is still open, and waits for {counted(len(outlook.waiting), 'result')}."
    if outlook.improvement:
        message += f" {campaign_text.expectation(problem, outcome.trace, outlook.improvement)}"
    return replace(
        overview,
        subject="Campaign",
        tone="calm",
        upcoming=upcoming,
        verdict=headline,
        reason="",
        message=message,
    )


def _figures(outcome: Outcome) -> Iterator[tuple[str, str, str]]:
    problem = outcome.problem
    if (best := outcome.best) is not None and not outcome.is_open:
        where = f"candidate {best.index}, {names.settings(problem.candidates, best.index)}"
        yield f"Best {names.target(problem) if problem.target else 'observation'}", brief(best.y), where
    if outcome.outlook and (improvement := outcome.outlook.improvement):
        yield "Expected improvement", score_text(improvement, 2), "from one more experiment"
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
        yield "Left unordered", words.of_contenders(stop.contenders)
    if (refused := stop.refused) is not None:
        yield "Pick not taken", words.of_step_bounds(refused)
    if (index := outcome.unobserved) is not None and not outcome.is_open:
        where = names.settings(outcome.problem.candidates, index)
        yield "Not observed", f"There is no value for candidate {index}, at {where}."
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


def _steps(outcome: Outcome, most: int, margins: Margins | None) -> PageTable:
    rows, candidates = [row for row in outcome.rows() if row.kind != "refused"], outcome.problem.candidates

    def cells(row: TraceRow) -> list[str]:
        step = None if row.number is None else outcome.steps[row.number]
        value = brief(row.y) if row.y is not None else "none" if row.kind == "unobserved" else row.kind
        texts = [
            "" if row.t is None else str(row.t),
            str(row.index),
            *names.cells(candidates, row.index),
            value,
        ]
        if margins is not None:
            texts.append(_margin_text(None if row.number is None else margins.get(row.number)))
        if step is None:
            return [*texts, "", "", "initial data" if row.kind == "initial" else "not suggested"]
        return [*texts, score_text(step.best) if step.best else "", at_most(step.delta), step.rung]

    shown, omitted = both_ends(range(len(rows)), most)
    columns = ["t", "candidate", *names.headings(candidates), names.target(outcome.problem)]
    columns += [*["margin"] * (margins is not None), "best score", "δ", "settled by"]
    note = (
        "The margin is the lead of the pick over the next best site. " * (margins is not None)
        + '"Settled by" names the arithmetic that proved the pick; ball-128 means intervals of 128 bits.'
    )
    body = [None if n is None else cells(rows[n]) for n in shown]
    return PageTable(columns, body, omitted, [len(columns) - 1], note=note)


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
    for number, stage in enumerate(stages(outcome)):
        states, selection, step, t = states + 1, stage.selection, stage.step, len(stage.trace)
        if number in shown or number >= len(outcome.steps):
            first = first if step is None else len(pictures)
            pictures.append(_picture(view, stage))
            waiting = f", with {len(stage.stand_ins)} waiting" * bool(stage.stand_ins)
            labels.append((f"t = {t}{waiting}", _sentence(outcome, stage, answers.get(number))))
        taken = number < len(outcome.steps)
        if taken and step and selection and (lead := margin(selection, step)) is not None:
            margins[number] = lead
    frames = [
        Frame(*label, charts, view.layout) for label, charts in zip(labels, view.draw(pictures), strict=True)
    ]
    about = f"{len(frames)} of the {states:,} states are shown. " * (len(frames) < states)
    if any(picture.stand_ins for picture in pictures):
        about += "An open square is a stand-in value, which was never measured but shapes the next pick. "
    return Stepper(frames, len(frames) - 1 if first is None else first, about + view.about), margins


def _picture(view: View, stage: Stage) -> Picture:
    step, assumption = stage.step, stage.assumption
    assumed = dict.fromkeys(assumption.indices, assumption.y) if assumption else {}
    stand_ins = [
        StandIns(style, *_plotted(data), name)
        for style, data, name in (
            ("waiting", stage.stand_ins, "waiting, with a stand-in"),
            ("failed", [*assumed.items()], "failed, with a stand-in"),
        )
        if data
    ]
    (sites, ys), pick = _plotted(stage.trace), None if step is None else step.index
    indices = view.indices(pick, *sites[-_RECENT:])
    drawn = curves(stage.posterior, indices, stage.selection if step else None)
    failed = [index for index in stage.failed if index not in assumed]
    return Picture(indices, drawn, sites, ys, pick, stand_ins=stand_ins, failed=failed)


def _plotted(data: Sequence[tuple[int, Fraction]]) -> tuple[Indices, Floats]:
    return np.array([index for index, _ in data], np.intp), np.array([nearest_float(y) for _, y in data])


def _shown_picks(count: int) -> set[int]:
    """The early picks, at which most changes, and a spread of the later ones that ends with the last."""
    later = range(count)[_EARLY_FRAMES:]
    return {*range(count)[:_EARLY_FRAMES], *(later[place] for place in spread(len(later), _LATER_FRAMES))}


def _sentence(outcome: Outcome, stage: Stage, answer: str | None) -> str:
    if (step := stage.step) is None:
        state = "The model as it stands" if outcome.is_open else "The last valid state"
        return f"{state}, after {counted(len(stage.trace), 'observation')}."
    pick = f"Candidate {step.index}, at {names.settings(outcome.problem.candidates, step.index)},"
    if step is outcome.stop.refused:
        return f"{pick} was not taken."
    endings = {"unavailable": "gave no observation", "waiting": "is still waiting", "failed": "failed"}
    ending = endings.get(answer or "", f"gave {names.target(outcome.problem)} = {answer}")
    return f"{pick} was picked with δ = {at_most(step.delta, 4)} and {ending}."


def _by_step(outcome: Outcome, margins: Margins) -> Iterator[Chart]:
    times = Axis.around(
        [0, max([len(outcome.trace) - 1, *(step.t for step in outcome.steps)])], "t", whole=True
    )
    if outcome.trace:
        ys = [nearest_float(y) for _, y in outcome.trace]
        heights_of_y = Axis.around(ys, names.target(outcome.problem)).fitted("y")
        chart = Chart("Best value", SMALL, times, heights_of_y, heights_of_y.key)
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
    if outcome.is_open:
        yield "Status", f"{outcome.status}, which here means only that picks are waiting"
    if outcome.fits:
        yield "Model", "the last of the fits, which are not certified"
    kernel = _LONG_RATIO.sub(lambda ratio: brief(Fraction(ratio[0])), repr(problem.kernel))
    yield "Kernel", clipped(kernel, 600)
    if isinstance(problem.kernel, kernels.Stationary) and outcome.status is not Status.INADMISSIBLE_MODEL:
        yield "Length scales", names.length_scales(problem.candidates, problem.kernel)
    yield "Prior mean", "one for each candidate" if problem.mean.shape else brief(problem.mean.at())
    yield "Noise variance", brief(problem.noise_variance)
    yield "Score", score_definition(problem)
    yield "Selector", _selector(problem)
    yield "Goal", f"{'minimise' if problem.minimize else 'maximise'} {names.target(problem)}"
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
