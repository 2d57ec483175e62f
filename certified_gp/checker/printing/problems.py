"""A problem in words, as the checker understood it. It may be one that breaks the rules."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import chain
from math import isqrt
from typing import Any

from ..box_cells import Box
from ..box_problem import BoxProblem
from ..box_rules import BoxCertificate
from ..candidates import Spaced, written
from ..kernels import Kernel
from ..matrices import MatrixCertificate
from ..problem import Problem
from ..reading import quote
from ..rules import RunCertificate
from .figures import brief, counted, show, spread

UNITS = {
    "log": "in the logarithm of the score",
    "score": "in the score",
    "prior-deviation": "prior standard deviations",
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


def _run(problem: Problem) -> dict[str, str]:
    points, initial = problem.points, problem.initial
    columns = [_column(problem, n) for n in range(len(points.columns) if problem.count else 0)]
    options = [text for name, text in FLAGS.items() if name in problem.flags]
    if problem.selectable < problem.count:
        options.append(f"Only the first {counted(problem.selectable, 'candidate')} may be picked.")
    if any(written(problem.added)):
        options.append(f"The variance that is added to each prediction is {_for_each(problem.added)}.")
    if problem.stop_below is not None:
        when = " the fit has enough data and" * ("refit" in problem.flags)
        options.append(f"The search stops once{when} no score is above {show(problem.stop_below)}.")
    data = (
        f", with y {spread([o.y for o in initial])} and noise variance {spread([o.noise for o in initial])}"
    )
    oracle = f"a {problem.oracle} of {counted(len(problem.values), 'value')}, {spread(problem.values)}"
    found = {
        "description": problem.description and quote(problem.description),
        "target": problem.target and quote(problem.target),
        "numbers": f"decimals are rounded to {problem.reading}" * (problem.reading != "exact"),
        "candidates": "\n".join([f"{problem.count:,}" + " on a grid" * points.is_grid, *columns]),
        "mean": _for_each(problem.mean),
        "kernel": describe_kernel(problem.kernel, problem.width),
        "noise_variance": show(problem.noise),
        "horizon": f"{show(problem.horizon)} observations in all",
        "acquisition": _score(problem),
        "initial": counted(len(initial), "observation") + data * bool(initial),
        "oracle": "none is stored" if problem.oracle == "none" else oracle,
        "selector": _selector(problem),
        "options": "\n".join(options),
    }
    return {name: text for name, text in found.items() if text}


def describe_kernel(kernel: Kernel, width: int) -> str:
    if kernel.parts:
        return (
            f"{kernel.type} of {' and '.join(f'({describe_kernel(part, width)})' for part in kernel.parts)}"
        )
    if kernel.type == "matrix":
        return _table(kernel.table)
    shown = [f"{name} {show(value)}" for name, value in kernel.numbers.items()]
    for name, values in kernel.scales.items():
        varied = 1 < len(values) <= 12 and values != values[:1] * len(values)
        shown.append(f"{name} {brief(values, 12) if varied else spread(values)}")
    if kernel.dims != [*range(width)]:
        shown.append(f"on the columns {brief(kernel.dims, 12)}")
    return f"{kernel.type} with {', '.join(shown)}"


def _table(rows: list[list[Any]]) -> str:
    first = brief([brief(row, 3) for row in rows[:4]], 3)
    return f"a table of {counted(len(rows), 'row')}, with entries {spread([*chain(*rows)])}: {first}"


def describe_box(box: Box) -> str:
    kinds = [f"{counted(box.width, 'column')}, from {brief(box.low, 50)} to {brief(box.high, 50)}"]
    kinds += [f"steps of {brief([step])} in column {column}" for column, step in box.steps.items()]
    kinds += [f"only {brief(values)} in column {column}" for column, values in box.values.items()]
    kinds += [f"one-hot columns {group}" for group in box.groups]
    for relation, rows in (("<=", box.inequalities), ("=", box.equalities)):
        kinds += [f"{brief(a, 50)} · x {relation} {show(b)}" for a, b in rows]
    kinds += [f"not {brief([*point], 50)}" for point in sorted(box.excluded)]
    return "; ".join(kinds)


def _box(problem: BoxProblem) -> dict[str, str]:
    box, unit = problem.box, "prior-deviation" if problem.rule == "ucb" else "log"
    parameters = ", ".join(f"{name} {show(value)}" for name, value in problem.parameters.items())
    return {
        "box": describe_box(box),
        "kernel": describe_kernel(problem.kernel, box.width),
        "mean": show(problem.mean),
        "x": f"{counted(len(problem.x), 'point')}: {brief([brief(x) for x in problem.x[:7]])}",
        "y": f"{spread(problem.y)}, to be {'maximised' if problem.direction > 0 else 'minimised'}",
        "noise_variance": spread(problem.noises),
        "acquisition": f"{problem.rule} with {parameters}, and {show(problem.added)} added to each variance",
        "tolerance": f"{show(problem.tolerance)} {UNITS[unit]}",
    }


def describe_problem(subject: RunCertificate | BoxCertificate | MatrixCertificate) -> dict[str, str]:
    if isinstance(subject, MatrixCertificate):
        return {"values": _table(subject.table)}
    return _box(subject.problem) if isinstance(subject.problem, BoxProblem) else _run(subject.problem)
