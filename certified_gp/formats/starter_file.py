"""The commented TOML problem that `certified-gp init` writes, and the account of its choices."""

import os
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Array, Float, Item, Trivia

from certified_gp.acquisitions import EI, PI, UCB, Acquisition
from certified_gp.formats.documents import parse_toml
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.formats.starter import Survey
from certified_gp.formats.writing import check_writable, write_text
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, counted, exact_text, floor_log
from certified_gp.search.problem.problem import FORMAT

DEFAULT_STEPS = 30
_ACQUISITIONS: dict[str, type[Acquisition]] = {kind.type: kind for kind in (EI, PI, UCB)}


@dataclass(frozen=True, kw_only=True)
class Wishes:
    """What the user asked for. In a `campaign` the measured rows are initial data, and there is no oracle."""

    minimize: bool
    average_replicates: bool
    no_repeats: bool
    refit: bool
    acquisition: str
    campaign: bool
    horizon: int | None
    decimal: str | None
    exact_labels: bool

    def __post_init__(self) -> None:
        if self.acquisition not in _ACQUISITIONS:
            raise InputError(f"--acquisition takes one of {', '.join(_ACQUISITIONS)}")
        if self.decimal not in (None, ".", ","):
            raise InputError('--decimal takes "." or ","')


def write_starter(survey: Survey, wishes: Wishes, table: Path, output: Path, overwrite: bool) -> None:
    """Nothing is written unless it loads."""
    if output.suffix.lower() != ".toml":
        raise InputError(f"{output}: the problem is written as TOML, so its name must end in .toml")
    check_writable(output, table)
    text = starter_text(survey, wishes, _relative(table, output.parent))
    problem_from_dict(parse_toml(text), output.parent)
    if os.path.lexists(output) and not overwrite:
        raise InputError(f"{output} exists; choose another --output, or replace it with --force")
    write_text(output, text, replacing="problem" if overwrite else None)


def choices(survey: Survey, wishes: Wishes) -> list[str]:
    """What was decided for the user, and what else they may want."""
    numeric = [_named(column.name) for column in survey.inputs if not column.labels]
    text = [f"{_named(c.name)} ({counted(len(c.labels), 'label')})" for c in survey.inputs if c.labels]
    aim, length = "least" if wishes.minimize else "greatest", horizon(survey, wishes)
    lines = [
        f"The search looks for the {aim} {_named(survey.target)} among {counted(survey.rows, 'row')}, "
        f"and stops at {counted(length, 'observation')}."
    ]
    lines += [f"Inputs: {', '.join(numeric)}."] if numeric else []
    lines += [f"Text inputs, encoded one-hot: {', '.join(text)}."] if text else []
    lines += [f"Left out {_named(name)}: {reason}." for name, reason in survey.left_out]
    if wishes.campaign:
        known = counted(len(survey.measured), "row")
        lines.append(
            f"It starts from the {known} with a value." if survey.measured else "No row has a value yet."
        )
    elif gaps := survey.rows - len(survey.measured):
        lines.append(
            f"There is no value in {counted(gaps, 'row')}, and a run that picks one of those ends there. "
            "To be told which to measure, add --campaign."
        )
    if survey.sites < survey.rows:
        averaged = wishes.average_replicates or wishes.campaign
        effect = "their values are averaged" if averaged else "only the first of them is read"
        lines.append(
            f"Rows with equal inputs are one site, and {effect}. That makes {counted(survey.sites, 'site')}."
        )
    if wishes.no_repeats and not _unvisited(survey, wishes):
        lines.append("Every site has a value, so nothing is left to pick. Add rows, or allow --repeats.")
    elif length < (wishes.horizon or 0):
        lines.append("The horizon was lowered, since no site is picked twice. --repeats allows that.")
    rule = f"Each pick has the highest {_ACQUISITIONS[wishes.acquisition].title}"
    if wishes.refit:
        return [
            *lines,
            f"{rule}, under a model that is refitted as data arrive. The fit is not certified.",
        ]
    return [*lines, f"{rule}, under a model whose values come from rules of thumb and are never fitted."]


def horizon(survey: Survey, wishes: Wishes) -> int:
    known = len(survey.measured) if wishes.campaign else 0
    if wishes.horizon is not None and wishes.horizon < known:
        raise InputError(f"--horizon counts the {counted(known, 'measured row')} too, so it cannot be less")
    wanted = known + min(DEFAULT_STEPS, survey.sites) if wishes.horizon is None else wishes.horizon
    return min(wanted, known + _unvisited(survey, wishes)) if wishes.no_repeats else wanted


def _unvisited(survey: Survey, wishes: Wishes) -> int:
    return survey.sites - (int(len(survey.measured) / survey.replicates) if wishes.campaign else 0)


def starter_text(survey: Survey, wishes: Wishes, table: str) -> str:
    origin = "The mean, the variances and the length scales below are starting values, from rules of thumb. "
    origin += (
        "Fitted values replace them as soon as two observations differ."
        if wishes.refit
        else "A run proves what follows from them, not that they suit your experiment."
    )
    document = tomlkit.document()
    for paragraph in [*choices(survey, wishes), origin]:
        for line in textwrap.wrap(paragraph, 106):
            document.add(tomlkit.comment(line))
    document.add(tomlkit.nl())

    variance = survey.variance or Fraction(1)
    source = _present(csv=table, decimal=wishes.decimal)
    weight = _noted(2, "b, the weight of the standard deviation in a score: more explores more")
    kernel = {
        "type": "matern",
        "nu": 2.5,
        "variance": _noted(
            _rounded(variance), "the target's variance" if survey.variance else "a placeholder"
        ),
        "lengthscale": _lengthscales(survey, _number if wishes.refit else _rounded),
    }
    options = {
        "minimize": wishes.minimize,
        "average_replicates": wishes.average_replicates and not wishes.campaign,
        "no_repeats": wishes.no_repeats,
        "refit": wishes.refit,
        "one_hot": [column.name for column in survey.inputs if column.labels],
    }
    columns = [column.name for column in survey.inputs]
    document.update(
        _present(
            format=FORMAT,
            target=survey.target,
            horizon=_noted(horizon(survey, wishes), "observations in all"),
            coefficients=weight if _ACQUISITIONS[wishes.acquisition].uses_coefficients else None,
            mean=_mean(survey),
            noise_variance=_noise(survey, wishes, variance),
            initial=_initial(survey) if wishes.campaign else None,
            acquisition={"type": wishes.acquisition},
            candidates=_present(**source, exact_labels=wishes.exact_labels or None, columns=columns),
            kernel=kernel,
            oracle=None if wishes.campaign else {"type": "table", **source, "column": survey.target},
            options=options,
        )
    )
    return tomlkit.dumps(document)


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _noted(value: Any, comment: str) -> Item:
    item: Item = tomlkit.item(value)
    return item.comment(comment)


def _named(text: str) -> str:
    """A column's name on one line, which is harmless in a comment or a terminal."""
    return '"' + "".join(c if c.isprintable() else repr(c)[1:-1] for c in text) + '"'


def _relative(table: Path, folder: Path) -> str:
    absolute = table.parent.resolve() / table.name
    # A path that climbs to the root would break as soon as the problem file moved.
    near = any(absolute.is_relative_to(up) for up in [folder.resolve(), *folder.resolve().parents][:-1])
    return (Path(os.path.relpath(absolute, folder.resolve())) if near else absolute).as_posix()


def _lengthscales(survey: Survey, spelled: Callable[[Fraction], Item]) -> Array:
    """Before a fit they are best left unrounded, so that no pick depends on a column's unit."""
    lengths = tomlkit.array()
    for column in survey.inputs:
        values = [spelled(column.extent / 2 or Fraction(1)) for _ in column.labels or [""]]
        rule = "1 for each label of" if column.labels else "half the range of"
        lengths.add_line(*values, comment=f"{rule} {_named(column.name)}")
    lengths.add_line(indent="")
    return lengths


def _mean(survey: Survey) -> Item:
    if survey.mean is None:
        return _noted(0, "a placeholder")
    mean = survey.mean
    if survey.variance:
        # Rounded relative to the spread, since a large offset would swallow a fixed number of digits.
        quantum = Fraction(10) ** (floor_log(survey.variance, 10) // 2 - 1)
        mean = round(mean / quantum) * quantum
    return _noted(_number(mean), "the target's mean")


def _noise(survey: Survey, wishes: Wishes, variance: Fraction) -> Item:
    if survey.replicate_variance is None:
        return _noted(_rounded(variance / 100), "1% of the kernel's variance, since no replicates differ")
    if wishes.average_replicates and not wishes.campaign:
        noise = _rounded(survey.replicate_variance / survey.replicates)
        return _noted(noise, "the variance among replicates, divided by their mean number")
    return _noted(_rounded(survey.replicate_variance), "the variance among replicates")


def _initial(survey: Survey) -> Item:
    """Each value stands with its inputs, so the table may be sorted."""
    spelled = cache(
        lambda value: (tomlkit.string(value) if isinstance(value, str) else _number(value)).as_string()
    )
    lines = [
        f"    {{x = [{', '.join(spelled(column.at(row)) for column in survey.inputs)}], y = {spelled(y)}}},\n"
        for row, y in survey.measured.items()
    ]
    # tomlkit is slow to build thousands of rows, but writes the spelling of a Float as it is given.
    text = f"[\n{''.join(lines)}]" if lines else "[]"
    return _noted(
        Float(0, Trivia(), text), "the measured rows, with their inputs in the order of the columns"
    )


def _rounded(value: Fraction) -> Item:
    return _number(Fraction(brief(value, 2)))


def _number(value: Fraction) -> Item:
    """Spelled exactly. Ratios, and integers past TOML's 64 bits, become strings."""
    text = exact_text(value)
    quoted = "/" in text or (value.denominator == 1 and "e" not in text and len(text) > 18)
    return tomlkit.string(text) if quoted else tomlkit.value(text)
