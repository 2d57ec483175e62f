"""What a table says about a first problem for it: its inputs, and starting values of the right size."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from certified_gp.formats.input_columns import choose_inputs, holds_labels
from certified_gp.formats.tables import Table
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Reading, finite, shorten


@dataclass(frozen=True)
class InputColumn:
    """A column of numbers with the width of its range, or a text column with its labels."""

    name: str
    keys: Indices  # equal where the column's values are
    extent: Fraction = Fraction(0)
    labels: tuple[str, ...] = ()
    values: ExactArray | None = None

    def at(self, row: int) -> Fraction | str:
        return self.labels[self.keys[row]] if self.values is None else finite(self.values.at(row))


@dataclass(frozen=True)
class Survey:
    """What a table says about its problem. A figure is None where the data cannot give it."""

    target: str
    inputs: list[InputColumn]
    left_out: list[tuple[str, str]]  # each column's name, and why
    rows: int
    sites: int
    measured: dict[int, Fraction]
    mean: Fraction | None
    variance: Fraction | None
    replicate_variance: Fraction | None
    replicates: Fraction  # measured rows to a measured site


def survey(
    table: Table,
    target: str,
    use: Sequence[str] = (),
    ignore: Sequence[str] = (),
    one_hot: Sequence[str] = (),
    exact_labels: bool = False,
) -> Survey:
    """Without `use`, every column is an input unless it plainly is none."""
    if not len(table):
        raise InputError(f"{table.path}: there are no rows below the header")
    goal = table.position(target)
    used, ignored, text = ([table.position(name) for name in names] for names in (use, ignore, one_hot))
    for position in {*used, *text} & {goal, *ignored}:
        role = "the target" if position == goal else "ignored"
        raise InputError(f"{shorten(table.header.names[position])} cannot be both an input and {role}")
    reasons: dict[int, str] = {}
    if used:
        positions = list(dict.fromkeys(used + text))
    else:
        positions, reasons = choose_inputs(table, {goal, *ignored}, set(text))
    inputs = [_input(table, position, position in text, exact_labels) for position in positions]
    _, sites = np.unique(np.column_stack([column.keys for column in inputs]), axis=0, return_inverse=True)
    values, missing = table.observations(goal, Reading.EXACT)
    _require_finite(table, goal, values)
    measured = {row: finite(values.at(row)) for row in range(len(table)) if row not in missing}
    measured_sites = sites.ravel()[list(measured)]
    return Survey(
        table.header.names[goal],
        inputs,
        [(table.header.names[position], reason) for position, reason in reasons.items()],
        len(table),
        int(sites.max()) + 1,
        measured,
        *_moments(list(measured.values()), measured_sites),
        Fraction(len(measured) or 1, len(set(measured_sites.tolist())) or 1),
    )


def _input(table: Table, position: int, as_text: bool, exact_labels: bool) -> InputColumn:
    name, cells = table.header.names[position], table.cells(position)
    if as_text or holds_labels(name, cells):
        ranks: dict[str, int] = {}
        keys = [ranks.setdefault(label, len(ranks)) for label in table.labels(position, exact_labels)]
        return InputColumn(name, np.array(keys, dtype=np.intp), labels=tuple(ranks))
    try:
        values = table.numbers(position, Reading.EXACT)
        _require_finite(table, position, values)
    except InputError as error:
        raise type(error)(f"{error} (or give this column to --ignore or --one-hot)") from None
    least, largest = values.extremes()
    _, ranked = np.unique(values.labels, return_inverse=True)
    return InputColumn(name, ranked, largest - least, values=values)


def _require_finite(table: Table, position: int, values: ExactArray) -> None:
    if bad := values.first_non_finite():
        raise InputError(f"{table.place(bad[0], position)}: {values.at(*bad)} is not a finite number")


def _moments(
    values: list[Fraction], sites: Indices
) -> tuple[Fraction | None, Fraction | None, Fraction | None]:
    """The mean, the sample variance, and the variance within sites, pooled."""
    if not values:
        return None, None, None
    low = min(values)
    extent = max(values) - low
    if extent == 0:
        return low, None, None
    # Scaled to [0, 1] first, so that doubles serve whatever the offset and the unit.
    scaled: Floats = np.array([float((value - low) / extent) for value in values])
    _, first, groups, sizes = np.unique(sites, return_index=True, return_inverse=True, return_counts=True)
    shifted = scaled - scaled[first][groups]
    residuals = shifted - (np.bincount(groups, shifted) / sizes)[groups]
    within = Fraction(float(residuals @ residuals)) / max(len(values) - len(sizes), 1)
    return (
        low + extent * Fraction(float(scaled.mean())),
        extent**2 * Fraction(float(scaled.var(ddof=1))),
        extent**2 * within or None,
    )
