"""The commented TOML problem that `certified-gp init` writes, and the account of its choices."""

import os
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import brief, exact_text, floor_log
from certified_gp.formats.documents import parse_toml
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.formats.starter import Survey
from certified_gp.formats.writing import check_writable, write_text
from certified_gp.problem.problem import FORMAT

DEFAULT_STEPS = 30


@dataclass(frozen=True)
class Wishes:
    """What the user asked for. In a `campaign` the measured rows are initial data, and there is no oracle."""

    minimize: bool = False
    average_replicates: bool = False
    no_repeats: bool = False
    campaign: bool = False
    horizon: int | None = None
    decimal: str | None = None
    exact_labels: bool = False


def write_starter(survey: Survey, wishes: Wishes, table: Path, output: Path, overwrite: bool) -> None:
    """Nothing is written unless it loads."""
    if output.suffix.lower() != ".toml":
        raise InputError(f"{output}: the problem is written as TOML, so its name must end in .toml")
    check_writable(output, table)
    text = starter_text(survey, wishes, _relative(table, output.parent))
    problem_from_dict(parse_toml(text), output.parent)
    if os.path.lexists(output) and not overwrite:
        raise InputError(f"{output} exists; choose another --output, or replace it with --force")
    write_text(output, text, replace_problem=overwrite)


def choices(survey: Survey, wishes: Wishes) -> list[str]:
    """What was decided for the user, and what else they may want."""
    numeric = [quoted(column.name) for column in survey.inputs if not column.labels]
    text = [f"{quoted(c.name)} ({len(c.labels):,} labels)" for c in survey.inputs if c.labels]
    aim = "Minimises" if wishes.minimize else "Maximises"
    lines = [
        f"{aim} {quoted(survey.target)} over {survey.rows:,} rows, "
        f"up to a horizon of {horizon(survey, wishes):,} observations."
    ]
    lines += [f"Inputs: {', '.join(numeric)}."] if numeric else []
    lines += [f"Text inputs, encoded one-hot: {', '.join(text)}."] if text else []
    lines += [f"Left out {quoted(name)}: {reason}." for name, reason in survey.left_out]
    gaps = survey.rows - len(survey.measured)
    if wishes.campaign:
        lines.append(f"The {len(survey.measured):,} rows with a value are the initial data.")
        return lines
    if survey.sites < survey.rows:
        effect = "are averaged" if wishes.average_replicates else "tie, so only the first is read"
        advice = "" if wishes.average_replicates else " (--average-replicates takes their mean)"
        lines.append(f"The rows are {survey.sites:,} distinct sites. Replicates {effect}{advice}.")
    if gaps:
        lines.append(
            f"Rows with no value: {gaps:,}. A run that picks one ends as observation-unavailable "
            "(--campaign starts from the measured rows)."
        )
    if not wishes.no_repeats:
        lines.append("A site can be picked again, and then gives the same value (--no-repeats forbids that).")
    return lines


def horizon(survey: Survey, wishes: Wishes) -> int:
    known = len(survey.measured) if wishes.campaign else 0
    unvisited = survey.sites - int(known / survey.replicates)
    if wishes.horizon is None:
        return known + min(DEFAULT_STEPS, unvisited if wishes.no_repeats else survey.sites)
    if wishes.horizon < known:
        raise InputError(f"--horizon counts the {known:,} measured rows too, so it cannot be less")
    if wishes.no_repeats and wishes.horizon > known + unvisited:
        raise InputError(f"with --no-repeats the sites allow a horizon of at most {known + unvisited:,}")
    return wishes.horizon


def starter_text(survey: Survey, wishes: Wishes, table: str) -> str:
    source = [f"csv = {quoted(table)}", *([f"decimal = {quoted(wishes.decimal)}"] if wishes.decimal else [])]
    variance = survey.variance or Fraction(1)
    origin = "the target's variance" if survey.variance else "a placeholder: the target does not vary yet"
    lines = [
        "# The mean, the variances and the length scales are starting values, taken from the whole table",
        "# by rules of thumb. They are not fitted. A run proves what follows from them, not that they suit",
        "# your experiment, so replace them with what you know.",
        "#",
        *(f"# {line}" for line in choices(survey, wishes)),
        "",
        f"format = {quoted(FORMAT)}",
        "",
        f"horizon = {horizon(survey, wishes)}  # observations in all",
        "coefficients = 2  # b, the weight of the standard deviation in a score: more explores more",
        f"mean = {_mean(survey)}",
        f"noise_variance = {_noise(survey, wishes, variance)}",
        *(_initial(survey) if wishes.campaign else []),
        "",
        "[candidates]",
        *source,
        *(["exact_labels = true"] if wishes.exact_labels else []),
        f"columns = [{', '.join(quoted(column.name) for column in survey.inputs)}]",
        "",
        "[kernel]",
        'type = "matern"',
        "nu = 2.5",
        f"variance = {_rounded(variance)}  # {origin}",
        "lengthscale = [  # half of each column's range, and 1 for each label of a text column",
        *(
            f"    {f'{_rounded(c.extent / 2 or Fraction(1))}, ' * (len(c.labels) or 1)} # {quoted(c.name)}"
            for c in survey.inputs
        ),
        "]",
    ]
    if not wishes.campaign:
        lines += ["", "[oracle]", 'type = "table"', *source, f"column = {quoted(survey.target)}"]
    text = ", ".join(quoted(column.name) for column in survey.inputs if column.labels)
    lines += [
        "",
        "[options]  # these go beyond the source algorithm, and a result names the ones in use",
        *(
            f"{name} = {str(getattr(wishes, name)).lower()}"
            for name in ("minimize", "average_replicates", "no_repeats")
        ),
        f"one_hot = [{text}]",
    ]
    return "\n".join(lines) + "\n"


def quoted(text: str) -> str:
    """A TOML string on one line, which is as harmless in a comment or a terminal."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + "".join(c if c.isprintable() else f"\\U{ord(c):08X}" for c in escaped) + '"'


def _relative(table: Path, folder: Path) -> str:
    absolute = table.parent.resolve() / table.name
    # A path that climbs to the root would break as soon as the problem file moved.
    near = any(absolute.is_relative_to(up) for up in [folder.resolve(), *folder.resolve().parents][:-1])
    return (Path(os.path.relpath(absolute, folder.resolve())) if near else absolute).as_posix()


def _mean(survey: Survey) -> str:
    if survey.mean is None:
        return "0  # a placeholder: the target has no values yet"
    mean = survey.mean
    if survey.variance:
        # Rounded relative to the spread, since a large offset would swallow a fixed number of digits.
        quantum = Fraction(10) ** (floor_log(survey.variance, 10) // 2 - 1)
        mean = round(mean / quantum) * quantum
    return f"{_literal(exact_text(mean))}  # the target's mean"


def _noise(survey: Survey, wishes: Wishes, variance: Fraction) -> str:
    if survey.replicate_variance is None:
        return (
            f"{_rounded(variance / 100)}  # 1% of the kernel's variance, for want of replicates that differ"
        )
    if wishes.average_replicates:
        noise = _rounded(survey.replicate_variance / survey.replicates)
        return f"{noise}  # the variance among replicates, over their mean number"
    return f"{_rounded(survey.replicate_variance)}  # the variance among replicates"


def _initial(survey: Survey) -> list[str]:
    items = (f"    {{ index = {row}, y = {_literal(exact_text(y))} }}," for row, y in survey.measured.items())
    return ["initial = [  # the measured rows, counted from 0", *items, "]"]


def _rounded(value: Fraction) -> str:
    return _literal(brief(value, 2))


def _literal(number: str) -> str:
    """Ratios, and integers past TOML's 64 bits, are quoted."""
    return quoted(number) if "/" in number or (number.lstrip("-").isdigit() and len(number) > 18) else number
