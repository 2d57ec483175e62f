"""A result in words. Every rule has passed, and each sentence says only what one of them showed."""

from collections import Counter, defaultdict
from decimal import ROUND_CEILING, ROUND_FLOOR
from itertools import chain
from typing import NamedTuple

from ..boxes.maximum import BoxCertificate
from ..model.comparisons import Pick
from ..model.matrices import MatrixCertificate
from ..reading import quote
from ..runs.problem import Problem
from ..runs.result import PRACTICES
from ..runs.rules import RunCertificate
from .figures import between, brief, counted, digest, show, spread

ENDINGS = {
    "horizon-reached": "The search made all its observations.",
    "score-below-threshold": "The search stopped because no eligible score was above the threshold.",
    "tolerance-exceeded": "The last pick was refused, because it falls short by more than the tolerance.",
    "no-usable-pick": "The list of picks ran out, or named a candidate that may not be picked.",
    "no-eligible-candidate": "No candidate was left to pick.",
    "covariance-singular": "The covariance matrix of the observations is singular, so there is no posterior.",
    "kernel-indefinite": "The kernel is not positive semidefinite on the candidates.",
    "kernel-not-symmetric": "The kernel is not symmetric on the candidates.",
}
PROSE = "the result's own prose, which is not shown"
TRUE_FIT = "whether the model fits the data, or the search found the real optimum"
TRUE_POSTERIOR = (
    "whether the state is a true posterior. Besides data that follow the model, that needs initial sites "
    "that were fixed beforehand, a deterministic selector, and availability that depends only on the history "
    "and the site"
)


class Words(NamedTuple):
    headline: str
    details: dict[str, str]
    not_checked: list[str]


def matrix_result(matrix: MatrixCertificate) -> Words:
    unchecked = "how the matrix's own file was read; the values above are the exact ones that were judged"
    return Words(f"The matrix is {matrix.verdict}.", {"status": matrix.verdict}, [PROSE, unchecked])


def box_result(maximum: BoxCertificate) -> Words:
    box, value = maximum.problem.box, between(maximum.value)
    logarithm = {"its logarithm": between(maximum.log_value)} if maximum.log_value else {}
    close = "is" if maximum.status == "complete" else "is NOT claimed to be"
    is_restricted = box.inequalities or box.equalities or box.excluded
    where = "among the box's allowed points" if is_restricted else "in the box"
    return Words(
        f"The largest score {where} is {value}, and the point scores at least the low end. "
        f"The point's score {close} within the tolerance of the largest.",
        {"status": maximum.status, "largest score": value, **logarithm, "point": brief(maximum.x, 50)},
        [PROSE, TRUE_FIT],
    )


def _candidate(problem: Problem, j: int) -> str:
    cells = [quote(cell) if type(cell) is str else show(cell) for cell in problem.points.cells(j)[:9]]
    # A name of more than one word is quoted, so that it cannot pass for what is said of the candidate.
    names = (name if name.isidentifier() and len(name) <= 40 else quote(name) for name in problem.names)
    cells = [f"{name} {cell}" for name, cell in zip(names, cells, strict=False)] or cells
    return f"candidate {j} ({brief(cells, 8)[1:-1]})"


def _shortfall(pick: Pick, rival: int | None) -> str:
    least, most = show(pick.floor, ROUND_FLOOR), show(pick.delta, ROUND_CEILING)
    if pick.floor > 0:
        return f"scored at least {least} below candidate {rival}, and at most {most} below the best"
    return f"scored at most {most} below the best" if pick.delta else "had the best score"


def _headline(run: RunCertificate) -> str:
    picks, tolerance, refused = run.picks, run.problem.tolerance, run.result.refused
    n = len(picks) - 1 if refused else max(range(len(picks)), key=lambda n: picks[n].floor)
    if refused or picks[n].floor > 0:
        side = "more than" if refused else "within"
        note = "" if tolerance is None else f" That is {side} the tolerance, {show(tolerance)}."
        miss = f"candidate {picks[n].candidate} {_shortfall(picks[n], run.evidence.steps[n].rival)}"
        return f"The pick of step {n} was NOT the best: {miss}.{note}"
    worst = _shortfall(max(picks, key=lambda pick: pick.delta), None)
    return f"Among the candidates that could be picked, each pick {worst} under the model in force."


def _unanswered(run: RunCertificate) -> list[str]:
    """A sentence for the picks that were stopped, and one for those that wait. None is left out."""
    stops, waiting = [run.calls[n] for n in run.course.stops], [*run.course.waiting]
    is_open = run.is_campaign and not stops and run.result.unobserved is not None
    starts = (
        "The run ended with no value for",
        "The campaign is open, and waits for" if is_open else "No value is recorded for",
    )
    named = (", ".join(f"candidate {j}" for j in picks) for picks in (stops, waiting))
    return [f"{start} {names}." for start, names in zip(starts, named, strict=True) if names]


def _run(run: RunCertificate) -> Words:
    problem, result, reason, unchecked = run.problem, run.result, f" ({run.result.reason})", [PROSE, TRUE_FIT]
    if result.status == "inadmissible-model":
        ending = ENDINGS.get(result.reason, f"The problem has the fault {result.reason}.")
        return Words(ending, {"status": f"{result.status}{reason}, with 0 observations\n{ending}"}, [PROSE])
    if "assume_true_model" in problem.flags:
        unchecked.append(TRUE_POSTERIOR)
    if result.unobserved is not None and run.course.stops and problem.oracle == "none":
        reason, unchecked = "", [*unchecked, "why a pick got no value"]
    elif result.reason == "oracle-raised":
        reason, unchecked = "", [*unchecked, "that the oracle raised an error, and not just gave no value"]
    endings = [*filter(None, [ENDINGS.get(result.reason)]), *_unanswered(run)]
    status = f"{result.status}{reason}, with {counted(run.t, 'observation')}"
    found = {"status": "\n".join([status, *endings])}
    if result.trace:
        j, y = max(result.trace, key=lambda item: problem.direction * item[1])
        found["observed values"] = spread([y for _, y in result.trace])
        found["best observation"] = f"{show(y)}, at {_candidate(problem, j)}"
    if not run.picks:
        return Words(endings[0], found, unchecked)
    gave = {n: f", and gave {show(y)}" for n, (_, y) in run.course.answers.items() if y is not None}
    found["picks"] = "\n".join(
        f"step {n}: {_candidate(problem, pick.candidate)} {_shortfall(pick, step.rival)}{gave.get(n, '')}"
        for n, (pick, step) in enumerate(zip(run.picks, run.evidence.steps, strict=False))
    )
    largest = show(max(pick.delta for pick in run.picks), ROUND_CEILING)
    found["largest delta"] = f"{largest}, which is the bound on how far a pick scored below the best"
    return Words(_headline(run), found, unchecked)


def _taken_as_given(run: RunCertificate) -> dict[str, str]:
    """Whoever chooses these can make almost any pick the best, so none of them may hide behind another."""
    found: dict[str, list[str]] = defaultdict(list)
    if fits := [event.fit for event in run.events if event.fit]:
        lengths, *others = zip(*fits, strict=True)
        names, values = ("lengthscale", "variance", "noise_variance", "mean"), ([*chain(*lengths)], *others)
        found["fits"] = [f"{name} {spread(own)}" for name, own in zip(names, values, strict=True)]
    if assumed := [y for event in run.events for y in event.assumed]:
        found["stand-ins"] = [spread(assumed)]
    if assumptions := [event for event in run.events if event.kind == "assume"]:
        sites = sorted({j for event in assumptions for j in event.indices})
        found["failing regions"] = [
            f"{counted(len(sites), 'candidate')}: {brief(sites, 50)}",
            f"y {spread([event.y for event in assumptions])}",
            f"noise_variance {spread([event.noise for event in assumptions])}",
        ]
    # A value that is no longer in the trace may have steered picks, and a long list is cut short.
    if gone := [*run.course.replaced, *(event.y for event in run.events if event.kind == "unplanned")]:
        found["outside values"] = [f"{spread(gone)}, which were corrected or unplanned"]
    picks, replaced = 0, map(show, run.course.replaced)
    for kind, j, y, *_ in run.events:
        picks += kind == "ask"
        when = f"after {counted(picks, 'pick')}"
        if kind == "fail":
            found["given up"].append(f"candidate {j}, {when}")
        elif kind == "unplanned":
            found[PRACTICES[kind]].append(f"candidate {j} gave {show(y)}, {when}")
        elif kind == "correct":
            change = "was taken back" if y is None else f"became {show(y)}"
            found[PRACTICES[kind]].append(f"{next(replaced)} at candidate {j} {change}, {when}")
    return {name: "\n".join(lines) for name, lines in found.items()}


def run_result(run: RunCertificate) -> Words:
    """A campaign adds what its events took as given."""
    words = _run(run)
    if not run.is_campaign:
        return words
    counts, unchecked = Counter(event.kind for event in run.events), words.not_checked
    events = ", ".join(f"{count} {kind}" for kind, count in counts.items()) or "none"
    lines = [words.headline, "Each pick is judged on the values as they stood when it was made."]
    if run.problem.oracle == "none":
        unchecked.append("the measured values, of which the events are the only record")
    if counts["correct"]:
        lines.append(f"The record has {counted(counts['correct'], 'correction')} of those values.")
    if failed := len({*run.course.failed}):
        lines.append(f"The campaign gave up {counted(failed, 'candidate')}, which no later pick had to beat.")
    if counts["fit"]:
        unchecked.append("how the recorded fits were found; other fits would give other picks")
        lines.append("The models are recorded fits, which are NOT certified.")
    if "batches" in run.practices:
        unchecked.append("how the stand-in values were found; others would give other picks")
        lines.append("Picks that still waited count with recorded stand-in values, NOT certified.")
    if counts["assume"]:
        unchecked.append("that the failures with stand-in values lie in a region that always fails")
        lines.append("Some failures count with a recorded stand-in value, which is NOT a measurement.")
    given = {"events": events, **_taken_as_given(run), "events digest": digest(run.result.written_events)}
    return Words("\n".join(lines), words.details | given, unchecked)
