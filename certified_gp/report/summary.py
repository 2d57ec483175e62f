"""A result in a few lines of text."""

from collections.abc import Iterator

from certified_gp.numbers.exact.scalars import Reading, exact_text
from certified_gp.report import campaign_text, names
from certified_gp.report.claims import proved, score_definition
from certified_gp.report.terminal import aligned, both_ends
from certified_gp.report.text import score_text
from certified_gp.search.problem.outcome import Outcome, Outlook

_SHOWN_STEPS = 20
_LEGEND = "t counts the earlier observations, and δ bounds how far the pick's score is below the best score."
READINGS = {
    Reading.EXACT: "read exactly as written",
    Reading.BINARY64: "decimals rounded to binary64",
    Reading.BINARY32: "decimals rounded to binary32",
}


def summary(outcome: Outcome) -> str:
    status = [f"Status: {outcome.status} ({outcome.reason})", outcome.message]
    lines = list(campaign_text.progress(outcome.problem, outcome.trace, outcome.outlook))
    if outcome.outlook and outcome.is_open:
        lines += [*_next_experiments(outcome, outcome.outlook), "", *status]
    else:
        lines = status + lines
    if (witness := outcome.witness) is not None:
        vector = f", vector ({names.listed([*map(exact_text, witness.vector)])})" * bool(witness.vector)
        lines.append(f"Witness: indices ({names.listed([*map(str, witness.indices)])}){vector}")
    lines += [f"{title}: {text}" for title, text in campaign_text.notes(outcome)]
    if outcome.steps:
        lines += ["", *_table(outcome), "", _LEGEND]
    if outcome.best_scores:
        lines += [""] * (not outcome.steps) + [score_definition(outcome.problem)]
    if claims := proved(outcome):
        lines += ["", "Proved:", *(f"  - {claim}" for claim in claims)]
    lines += ["", f"Numbers: {READINGS[outcome.problem.numbers]}."]
    if extensions := outcome.extension_meanings():
        lines.append(f"Options in use: {'; '.join(extensions.values())}.")
    return "\n".join([*lines, f"Not claimed: {outcome.scope}"])


def _next_experiments(outcome: Outcome, outlook: Outlook) -> Iterator[str]:
    yield "Run next:"
    for index, prediction in outlook.waiting.items():
        predicted = f" (predicted {names.target(outcome.problem)} {prediction})" if prediction else ""
        yield f"  - candidate {index}, {names.settings(outcome.problem.candidates, index)}{predicted}"


def _table(outcome: Outcome) -> list[str]:
    answers, candidates = campaign_text.answers(outcome), outcome.problem.candidates

    def cells(number: int) -> list[str]:
        step = outcome.steps[number]
        return [
            str(step.t),
            str(step.index),
            *names.cells(candidates, step.index),
            answers[number],
            score_text(step.best) if step.best else "",
            exact_text(step.delta),
        ]

    header = ["t", "pick", *names.headings(candidates), names.target(outcome.problem), "best score", "δ"]
    shown, _ = both_ends(range(len(outcome.steps)), _SHOWN_STEPS)
    return aligned([header, *(["..."] if number is None else cells(number) for number in shown)])
