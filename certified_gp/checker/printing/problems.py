"""A problem in words, as the checker understood it. It may be one that breaks the rules."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import chain
from math import isqrt
from typing import Any

from ..boxes.axes import Box
from ..boxes.maximum import BoxCertificate
from ..model.acquisitions import ACQUISITIONS
from ..model.candidates import Spaced, written
from ..model.kernels import Kernel
from ..model.matrices import MatrixCertificate
from ..reading import quote
from ..runs.problem import Problem
from ..runs.rules import RunCertificate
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
    if not problem.is_ucb:
        given = f"xi {show(problem.xi)}" + f" and best {show(problem.best)}" * (problem.best is not None)
    elif problem.delta is not None:
        given = f"the GP-UCB schedule for delta {show(problem.delta)}"
    else:
        roots = [_root(beta) for beta in problem.betas]
        given = f"beta {spread(problem.betas)}" if None in roots else f"the coefficient b {spread(roots)}"
    return f"{ACQUISITIONS[problem.rule].name}, with {given}"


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


def run_problem(run: RunCertificate) -> dict[str, str]:
    problem, points, initial = run.problem, run.problem.points, run.problem.initial
    columns = [_column(problem, n) for n in range(len(points.columns) if problem.count else 0)]
    options = [text for name, text in FLAGS.items() if name in problem.flags]
    if problem.selectable < problem.count:
        options.append(f"Only the first {counted(problem.selectable, 'candidate')} may be picked.")
    if any(written(problem.added)):
        options.append(f"The variance that is added to each prediction is {_for_each(problem.added)}.")
    if problem.stop_below is not None:
        when = " the fit has enough data and" * ("refit" in problem.flags)
        options.append(f"The search stops once{when} no score is above {show(problem.stop_below)}.")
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
        "initial": describe_data([item.y for item in initial], [item.noise for item in initial]),
        "oracle": "none is stored" if problem.oracle == "none" else oracle,
        "selector": _selector(problem),
        "options": "\n".join(options),
    }
    return {name: text for name, text in found.items() if text}


def describe_data(ys: list[Any], noises: list[Any]) -> str:
    values = f", with y {spread(ys)} and noise variance {spread(noises)}" if ys else ""
    return counted(len(ys), "observation") + values


def describe_kernel(kernel: Kernel, width: int) -> str:
    if kernel.parts:
        parts = (f"({describe_kernel(part, width)})" for part in kernel.parts)
        return f"{kernel.type} of {' and '.join(parts)}"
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


def matrix_problem(matrix: MatrixCertificate) -> dict[str, str]:
    return {"values": _table(matrix.table)}


def box_problem(maximum: BoxCertificate) -> dict[str, str]:
    problem, box = maximum.problem, maximum.problem.box
    unit = "prior-deviation" if problem.rule == "ucb" else "log"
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
