"""A run and its problem in words, for the person who receives the certificate.

This is written before any rule has been checked, so it takes nothing for granted.
"""

from collections.abc import Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from math import isqrt
from typing import Any

from .candidates import Spaced, written
from .certificate import Pick, Result, Step
from .problem import Problem
from .report import HEADLINE, NOT_CHECKED, brief, counted, quote, show, spread

ENDINGS = {
    "horizon-reached": "The search made all its observations.",
    "score-below-threshold": "The search stopped because no candidate's score was above the threshold.",
    "comparison-undecided": "Two scores could not be told apart.",
    "tolerance-exceeded": "The last pick was refused, because it falls short by more than the tolerance.",
    "no-usable-pick": "The list of picks ran out, or named a candidate that may not be picked.",
    "no-eligible-candidate": "No candidate was left to pick.",
    "covariance-singular": "The covariance matrix of the observations is singular, so there is no posterior.",
    "oracle-unavailable": "The last pick has no observed value, so the run ends there.",
    "oracle-raised": "The last pick has no observed value, so the run ends there.",
    "oracle-not-finite": "The value observed at the last pick is not a finite number.",
}
FLAGS = {
    "minimize": "Smaller values are better.",
    "no_repeats": "No point is picked twice.",
    "average_replicates": "Rows with equal coordinates give the mean of their values.",
    "refit": "The model may be fitted again. If it was, the result lists the fits.",
    "assume_true_model": "The data are declared to follow the model.",
}


def _column(problem: Problem, n: int) -> str:
    values = problem.points.columns[n]
    name = quote(problem.names[n]) if problem.names else f"column {n}"
    if n in problem.labels:
        return f"{name} has the labels {brief([*map(quote, problem.labels[n])], 12)}"
    ends = [values[0], values[len(values) - 1]] if isinstance(values, Spaced) else values
    return f"{name} is {spread(ends)}" + f", in {counted(len(values), 'value')}" * problem.points.is_grid


def _candidate(problem: Problem, j: int) -> str:
    if not 0 <= j < problem.count:
        return f"candidate {j}"
    cells = [quote(cell) if type(cell) is str else show(cell) for cell in problem.points.cells(j)[:9]]
    # A name of more than one word is quoted, so that it cannot pass for what is said of the candidate.
    names = (name if name.isidentifier() and len(name) <= 40 else quote(name) for name in problem.names)
    cells = [f"{name} {cell}" for name, cell in zip(names, cells, strict=False)] or cells
    return f"candidate {j} ({brief(cells, 8)[1:-1]})"


def _for_each(values: Sequence[Any]) -> str:
    return spread(written(values), "candidate")


def _score(problem: Problem) -> str:
    parts = [f"{name} {show(value)}" for name, value in problem.parameters.items() if value is not None]
    if problem.delta is not None and problem.kind.uses_coefficients:
        parts.append(f"the GP-UCB schedule for delta {show(problem.delta)}")
    elif problem.kind.uses_coefficients:
        roots = [_root(beta) for beta in problem.betas]
        parts.append(
            f"beta {spread(problem.betas)}" if None in roots else f"the coefficient b {spread(roots)}"
        )
    return f"{problem.kind.name}, with {' and '.join(parts)}"


def _root(beta: Any) -> Fraction | None:
    root = Fraction(isqrt(abs(beta.numerator)), isqrt(beta.denominator)) if type(beta) is Fraction else None
    return root if root is not None and root * root == beta else None


def _selector(problem: Problem) -> str:
    within = "" if problem.tolerance is None else f", within {show(problem.tolerance)} of the best score"
    return {
        "exact": "the first candidate with the best score",
        "approximate": f"any candidate{within[1:]}",
        "replay": f"the listed candidates {brief(problem.replay)}{within}",
    }[problem.selector]


def describe_problem(problem: Problem) -> dict[str, str]:
    points, initial = problem.points, problem.initial
    columns = [_column(problem, n) for n in range(len(points.columns) if problem.count else 0)]
    options = [text for name, text in FLAGS.items() if name in problem.flags]
    if problem.selectable < problem.count:
        options.append(f"Only the first {counted(problem.selectable, 'candidate')} may be picked.")
    if any(written(problem.added)):
        options.append(f"The variance that is added to each prediction is {_for_each(problem.added)}.")
    if problem.stop_below is not None:
        options.append(f"The search stops once no score is above {show(problem.stop_below)}.")
    data = (
        f", with y {spread([o.y for o in initial])} and noise variance {spread([o.noise for o in initial])}"
    )
    oracle = f"a {problem.oracle} of {counted(len(problem.values), 'value')}, {spread(problem.values)}"
    found = {
        "description": problem.description and quote(problem.description),
        "numbers": f"decimals are rounded to {problem.reading}" * (problem.reading != "exact"),
        "candidates": "\n".join([f"{problem.count:,}" + " on a grid" * points.is_grid, *columns]),
        "mean": _for_each(problem.mean),
        "kernel": problem.kernel.describe(problem.width),
        "noise_variance": show(problem.noise),
        "horizon": f"{show(problem.horizon)} observations in all",
        "acquisition": _score(problem),
        "initial": counted(len(initial), "observation") + data * bool(initial),
        "oracle": "none, so a pick cannot be observed" if problem.oracle == "none" else oracle,
        "selector": _selector(problem),
        "options": "\n".join(options),
    }
    return {name: text for name, text in found.items() if text}


def _shortfall(pick: Pick, rival: int | None) -> str:
    least, most = show(pick.floor, ROUND_FLOOR), show(pick.delta, ROUND_CEILING)
    if pick.floor > 0:
        return f"scored at least {least} below candidate {rival}, and at most {most} below the best"
    return f"scored at most {most} below the best" if pick.delta else "had the best score"


def _headline(problem: Problem, result: Result, judged: list[tuple[Pick, int | None]]) -> str:
    """It is shown only if every rule holds."""
    refused = result.reason == "tolerance-exceeded"
    n = len(judged) - 1 if refused else max(range(len(judged)), key=lambda n: judged[n][0].floor)
    pick, rival = judged[n]
    if refused or pick.floor > 0:
        side = "more than" if refused else "within"
        note = (
            "" if problem.tolerance is None else f" That is {side} the tolerance, {show(problem.tolerance)}."
        )
        miss = f"candidate {pick.candidate} {_shortfall(pick, rival)}"
        return f"The pick of step {n} was NOT the best: {miss}.{note}"
    worst = _shortfall(max((pick for pick, _ in judged), key=lambda pick: pick.delta), None)
    return f"Among the candidates that could be picked, each pick {worst} under the model in force."


def describe_result(
    problem: Problem, result: Result, picks: list[Pick], steps: list[Step], answers: list[Any]
) -> dict[str, str]:
    ending = ENDINGS.get(result.reason, "The problem or its posterior was not shown to be usable.")
    count = counted(len(result.trace), "observation")
    found = {"status": f"{result.status} ({result.reason}), with {count}\n{ending}", HEADLINE: ending}
    if result.trace:
        j, y = max(result.trace, key=lambda item: problem.direction * item[1])
        found["best observation"] = f"{show(y)}, at {_candidate(problem, j)}"
    if judged := [(pick, step.rival) for pick, step in zip(picks, steps, strict=False)]:
        ys = [f", and gave {show(y)}" for y in answers] + [""] * len(judged)
        found["picks"] = "\n".join(
            f"step {n}: {_candidate(problem, pick.candidate)} {_shortfall(pick, rival)}{ys[n]}"
            for n, (pick, rival) in enumerate(judged)
        )
        largest = show(max(pick.delta for pick in picks), ROUND_CEILING)
        found["largest delta"] = f"{largest}, which is the bound on how far a pick scored below the best"
        found[HEADLINE] = _headline(problem, result, judged)
    unchecked = ["whether the model fits the data, or the search found the real optimum"]
    if result.reason == "oracle-raised":
        unchecked.append("that the oracle raised an error; it is proved only that it gave no value")
    return found | {NOT_CHECKED: "\n".join(unchecked)}
