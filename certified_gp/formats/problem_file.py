"""Problem files, and the parts of them that other files share."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.acquisitions.base import KINDS
from certified_gp.domains.candidates import Candidates, evenly_spaced
from certified_gp.formats import problem_schema as schema
from certified_gp.formats.array_files import load_array
from certified_gp.formats.documents import load_document, without_collection
from certified_gp.formats.matrix_file import load_matrix
from certified_gp.formats.schemas import Part, reading_of, validated
from certified_gp.formats.source_table import TabledCandidates, compared, target_in_comment
from certified_gp.formats.tables import ColumnNames, Table, load_table, tidy_label
from certified_gp.formats.values import read_array, read_cells, read_number, read_whole_number, row_length
from certified_gp.formats.workbooks import is_workbook, refuse_decimal_comma
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Number, Reading, shorten
from certified_gp.search.problem.matching import Coordinates, are_same, rearranged, sorted_rows
from certified_gp.search.problem.oracles import SequenceOracle, StoredOracle, TableOracle
from certified_gp.search.problem.problem import FORMAT, InitialObservation, Problem


@without_collection()
def load_problem(path: str | Path) -> Problem:
    """Read a JSON or TOML problem file. Whether the problem is admissible is for a run to say."""
    document = load_document(path)
    if Path(path).suffix.lower() == ".toml" and "target" not in document and Path(path).is_file():
        document["target"] = target_in_comment(Path(path))
    with located(str(path)):
        return problem_from_dict(document, Path(path).parent, logging.getLogger("certified_gp").warning)


def problem_from_dict(
    document: Any, base_folder: str | Path | None = None, say: Callable[[str], None] = lambda note: None
) -> Problem:
    """The problem that a parsed file holds. Without `base_folder` it may refer to no other file.

    `say` is told what was done to read its tables, such as skipping a row.
    """
    require_format(document, FORMAT)
    parts = PartReader(None if base_folder is None else Path(base_folder), reading_of(document))
    spec = validated(schema.ProblemFile, document, parts.reading)
    needs_coefficients = spec.acquisition is None or KINDS[spec.acquisition.type].uses_coefficients
    if needs_coefficients and "coefficients" not in document:
        raise InputError("the key 'coefficients' is missing; the default acquisition, ucb, needs it")
    # Most parts are already in a form that `Problem` takes. The rest may refer to files, or to the columns.
    given: dict[str, Any] = {key: part.given() if isinstance(part, Part) else part for key, part in spec}
    options = given.pop("options") or {}
    del given["format"], given["json_schema"], given["columns"]
    candidates = parts.candidates(spec.candidates, options.pop("one_hot", ()))
    with located("failed"):
        given["failed"] = [parts.coordinates(x, candidates) for x in spec.failed]
    initial, oracle = parts.initial(spec.initial, candidates), parts.oracle(spec.oracle, candidates)
    if parts.source and isinstance(candidates, TabledCandidates):
        results = oracle if isinstance(oracle, TableOracle) else spec.target
        candidates = compared(candidates, parts.source[0], initial, results, parts.reading)
    given["candidates"] = candidates if spec.columns is None else candidates.named(spec.columns)
    given |= {
        "initial": initial,
        "oracle": oracle,
        "mean": parts.mean(spec.mean),
        "kernel": parts.kernel(spec.kernel),
    }
    problem = Problem(**given, **options)
    for note in parts.notes():
        say(note)
    return problem


def require_format(document: Any, expected: str) -> None:
    """Checked before all else, since another kind of file would fail on some key that explains nothing."""
    if not isinstance(document, dict):
        raise InputError(f'the file must hold one object, with "format": "{expected}"')
    if "format" not in document:
        raise InputError(f"the key 'format' is missing; it must be \"{expected}\"")
    if document["format"] != expected:
        found = shorten(document["format"]) if isinstance(document["format"], str) else "not text"
        raise InputError(f'format: it must be "{expected}", but is {found}')


@dataclass
class PartReader:
    """Builds the model's objects from validated parts of one file. Each table is read once."""

    base_folder: Path | None
    reading: Reading = Reading.EXACT
    _tables: dict[Path, list[Table]] = field(default_factory=dict)
    source: tuple[Table, schema.CsvColumns, Candidates] | None = None  # if the candidates are a table's rows

    def candidates(self, spec: schema.CandidatesSpec, one_hot: Sequence[int | str] = ()) -> Candidates:
        with located("candidates"):
            if isinstance(spec, schema.CsvColumns):
                table = self._table(spec.csv, spec.columns, spec.decimal)
                candidates = self._rows_of(
                    table, spec, _text_columns(one_hot, len(spec.columns), spec.columns)
                )
                self.source = table, spec, candidates
                return candidates
            if isinstance(spec, list):
                return self._listed_candidates(spec, one_hot)
            if not isinstance(spec, schema.Grid | schema.NpyFile):
                raise InputError(schema.CANDIDATE_FORMS)
            if one_hot:
                raise InputError("options.one_hot needs candidates from a list or a csv file")
            if isinstance(spec, schema.NpyFile):
                return Candidates.of(self._array(spec.npy))
            sizes = [axis.count if isinstance(axis, schema.Span) else len(axis) for axis in spec.grid]
            limits.require_at_most(
                math.prod(max(size, 1) for size in sizes), limits.CANDIDATES, "the grid's size"
            )
            return Candidates.grid(*(_axis(axis, position) for position, axis in enumerate(spec.grid)))

    def mean(self, spec: schema.MeanSpec | None) -> ExactArray:
        with located("mean"):
            if isinstance(spec, schema.NpyFile):
                return self._array(spec.npy)
            if isinstance(spec, schema.CsvColumn):
                table = self._table(spec.csv, [spec.column], spec.decimal)
                return self._in_step(table).numbers(table.position(spec.column), self.reading)
        return ExactArray.of(0) if spec is None else spec

    def kernel(self, spec: schema.KernelSpec, place: str = "kernel") -> kernels.Kernel:
        if isinstance(spec, schema.CombinedKernel):
            parts = [self.kernel(part, f"{place}.kernels[{i}]") for i, part in enumerate(spec.kernels)]
            with located(place):
                return kernels.Sum(parts) if spec.type == "sum" else kernels.Product(parts)
        with located(place):
            if isinstance(spec, schema.NamedKernel):
                given = spec.given()
                return kernels.NAMED[given.pop("type")](**given)
            if name := spec.csv or spec.npy:
                return kernels.Matrix(load_matrix(self.path(name), self.reading, spec.decimal))
            return kernels.Matrix(spec.values)

    def initial(
        self, specs: Sequence[schema.ObservationSpec], candidates: Candidates
    ) -> list[InitialObservation]:
        initial = []
        for position, spec in enumerate(specs):
            with located(f"initial[{position}].x"):
                x = None if spec.x is None else self.coordinates(spec.x, candidates)
            initial.append(InitialObservation(spec.index, spec.y, x, spec.noise_variance))
        return initial

    def coordinates(self, given: Any, candidates: Candidates) -> Coordinates:
        def read(column: int, value: Any) -> Number | str:
            if column not in candidates.categories:
                return read_number(value, self.reading)
            # Candidates have names if they came from a table, whose labels are tidied.
            return _label(value) if candidates.names is None else tidy_label(_label(value))

        return tuple(read(*item) for item in enumerate(given if isinstance(given, list) else [given]))

    def oracle(self, spec: schema.OracleSpec | None, candidates: Candidates) -> StoredOracle | None:
        if spec is None:
            return None
        if isinstance(spec, schema.SequenceOracleSpec):
            return SequenceOracle(*spec.values)
        with located("oracle"):
            if spec.csv is None and spec.column is None:
                return TableOracle(*spec.values) if spec.values else TableOracle(self._array(str(spec.npy)))
            if spec.csv is None or spec.column is None:
                raise InputError("the keys csv and column go together")
            table = self._table(spec.csv, [spec.column], spec.decimal)
            if len(table) < len(candidates):
                # In a file of its own, a value that is missing leaves a blank row.
                table = table.with_blank_rows(len(candidates))
            return TableOracle(*self._in_step(table).observations(table.position(spec.column), self.reading))

    def path(self, name: str) -> Path:
        if self.base_folder is None:
            raise InputError(f"it refers to the file {shorten(name)}, but has to be self-contained")
        return self.base_folder / name

    def notes(self) -> list[str]:
        """What was done to read the tables."""
        tables = (table for tables in self._tables.values() for table in tables)
        noted = (f"{shorten(table.path.name)}: {note}" for table in tables for note in table.notes)
        return list(dict.fromkeys(noted))

    def _array(self, name: str) -> ExactArray:
        return load_array(self.path(name), self.reading)

    def _table(self, name: str, columns: Sequence[str], decimal: str | None) -> Table:
        # Sharing one table keeps the rows of the candidates and of their values in step.
        path = self.path(name)
        tables = self._tables.setdefault(path.resolve(), [])
        # Columns that a workbook's sheet lacks may be on another one.
        fitting = [table for table in tables if not is_workbook(path) or table.has(columns)]
        if not fitting:
            tables += (fitting := [load_table(path, columns, decimal)])
        elif is_workbook(path):
            refuse_decimal_comma(decimal)
        return fitting[0] if decimal is None else replace(fitting[0], decimal=decimal)

    def _in_step(self, table: Table) -> Table:
        """A table of values, in the order of the candidates if it has their columns too."""
        if self.source is None:
            return table
        source, spec, candidates = self.source
        if table.rows is source.rows or not table.has(spec.columns) or len(table) != len(source):
            return table
        with suppress(InputError):
            own = self._rows_of(table, spec, set(candidates.categories))
            own, rows = rearranged(own, sorted_rows(own), sorted_rows(candidates))
            if are_same(own, candidates):
                return replace(table, rows=[table.rows[row] for row in rows.tolist()])
        table.notes.append("Its inputs are not those of the candidates, so its rows are taken by position.")
        return table

    def _rows_of(self, table: Table, spec: schema.CsvColumns, text: set[int]) -> Candidates:
        positions = [table.position(name) for name in spec.columns]
        columns = [
            table.labels(position, spec.exact_labels)
            if column in text
            else table.numbers(position, self.reading)
            for column, position in enumerate(positions)
        ]
        return TabledCandidates(*_coded(columns), tuple(map(str, spec.columns)), path=table.path)

    def _listed_candidates(self, listed: list[Any], one_hot: Sequence[int | str]) -> Candidates:
        if not one_hot or not listed:
            return Candidates.of(read_array(listed, self.reading))
        rows = listed if isinstance(listed[0], list) else [[value] for value in listed]
        text = _text_columns(one_hot, row_length(rows), [])
        columns: list[ExactArray | list[str]] = []
        for column, cells in enumerate(zip(*rows, strict=True)):
            if column in text:
                columns.append([_label(cell) for cell in cells])
            else:
                columns.append(read_cells(cells, self.reading, f"entry [{{}}][{column}]".format))
        return Candidates(*_coded(columns))


def _axis(spec: schema.Axis, position: int) -> ExactArray:
    with located(f"grid[{position}]"):
        return evenly_spaced(spec.start, spec.stop, spec.count) if isinstance(spec, schema.Span) else spec


def _label(value: Any) -> str:
    if not isinstance(value, str) and type(value) is not int:
        raise InputError("a one-hot column holds text; write each label in quotes")
    return str(value if isinstance(value, str) else read_whole_number(value))


def _text_columns(one_hot: Sequence[int | str], width: int, names: Sequence[str]) -> set[int]:
    header = ColumnNames(names)
    with located("options.one_hot"):
        for chosen in one_hot:
            if isinstance(chosen, int) and not 0 <= chosen < width:
                raise InputError(f"a column's position must be from 0 to {width - 1}")
            if isinstance(chosen, str) and not names:
                raise InputError(
                    f"listed candidates have no column names; give the position of {shorten(chosen)}"
                )
        return {chosen if isinstance(chosen, int) else header.position(chosen) for chosen in one_hot}


def _coded(columns: Sequence[ExactArray | list[str]]) -> tuple[ExactArray, dict[int, tuple[str, ...]]]:
    """Columns of numbers and columns of labels, as `Candidates` keeps them."""
    vectors = []
    categories = {}
    for position, column in enumerate(columns):
        if isinstance(column, ExactArray):
            vectors.append(column)
            continue
        ranks: dict[str, int] = {}
        vectors.append(ExactArray(np.array([ranks.setdefault(label, len(ranks)) for label in column], float)))
        categories[position] = tuple(ranks)
    return ExactArray.joined([vector.reshape(-1, 1) for vector in vectors], axis=1), categories
