import csv
import datetime
import io
import json
from fractions import Fraction

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from certified_gp.cli.app import app
from certified_gp.formats.cells import CellReader
from certified_gp.formats.problem_file import load_problem
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Reading

CLEAN = "Dose (mg),salt,Yield\n0.5,Na Cl,1.125\n1200.25,KCl,-2\n3,Na Cl,\n"
EXPECTED = (
    [[Fraction(1, 2), "Na Cl"], [Fraction(4801, 4), "KCl"], [3, "Na Cl"]],
    [Fraction(9, 8), -2, None],
)


def read(folder, text, columns=("x",), target="y", one_hot=(), values=None, top=None, name="t.csv", **extra):
    (folder / "t.csv").write_bytes(text.encode())
    if values is not None:
        (folder / "v.csv").write_text(values)
    document = {
        "format": "certified-gp/problem/1",
        "candidates": {"csv": name, "columns": list(columns), **extra},
        "oracle": {"type": "table", "csv": f"./{name}" if values is None else "v.csv", "column": target},
        "options": {"one_hot": list(one_hot)},
        "kernel": {"type": "rbf"},
        **dict.fromkeys(["noise_variance", "horizon", "coefficients"], 1),
        **(top or {}),
    }
    (folder / "p.json").write_text(json.dumps(document))
    problem = load_problem(folder / "p.json")
    indices = range(len(problem.candidates))
    return [problem.candidates.given(i) for i in indices], [problem.oracle.at(i) for i in indices]


def rewritten(delimiter, mark=".", **options):
    rows = [[cell.replace(".", mark) for cell in line.split(",")] for line in CLEAN.splitlines()]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, **options).writerows(rows)
    return text.getvalue()


SAVED_AS = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "tabs": rewritten("\t"),
    "tabs, decimal commas": rewritten("\t", ","),
    "semicolons": rewritten(";"),
    "semicolons, decimal commas": rewritten(";", ","),
    "quoted decimal commas": rewritten(",", ","),
    "all quoted": rewritten(",", quoting=csv.QUOTE_ALL),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n,,\n \n"),
    "title": 'Trial 3; "final", May\nExported,2024\n\n' + CLEAN,
    "title that is a column's name": "Yield;;\n" + rewritten(";", ","),
    "separator line": "sep=;\n" + rewritten(";", ","),
    "case and spaces": CLEAN.replace("Dose (mg),salt,Yield", " DOSE(mg) ,Salt,\u00a0yield"),
    "padded cells": CLEAN.replace(",", " , "),
    "separator at each end of line": CLEAN.replace("\n", ",\n"),
    "short last row": CLEAN.replace("Cl,\n", "Cl\n"),
    "notes in a column with no name": CLEAN.replace("\n", ",\n").replace("-2,", '-2,"redo,\nsoon"'),
    "grouped thousands": CLEAN.replace("1200.25", '"1,200.25"'),
    "grouped thousands, decimal commas": rewritten(";", ",").replace("1200", "1.200"),
    "spaced thousands": rewritten(";", ",").replace("1200", "1\u202f200"),
    "typographic minus": CLEAN.replace("-", "−"),
    "NA": CLEAN.replace("Cl,\n", "Cl,NA\n"),
    "no-break space in a label": CLEAN.replace("Na Cl", "Na\u00a0Cl", 1),
}


@pytest.mark.parametrize("style", SAVED_AS)
def test_every_way_of_saving_gives_the_clean_table(tmp_path, style):
    assert read(tmp_path, SAVED_AS[style], ["Dose (mg)", "salt"], "Yield", ["SALT"]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\nx,y\n1,2\n\nabc,3\n", "t.csv: row 5, column 'x': 'abc' is not a number"),
        ("x,y\n1,2\n,3\n", "row 3, column 'x': the cell is empty"),
        ("x,y\n1,5%\n", "row 2, column 'y': '5%' is not a number"),
        ("x;y\n1,234;2\n", "row 2, column 'x': '1,234' could be 1234 or 1.234"),
        ("x;y\n1.234;2\n", "'1.234' could be 1234 or 1.234"),
        ("x;y\n1.234;2,5\n", "'1.234' could be 1234 or 1.234"),
        ("x\ty\n0,5\t1\n1.234\t2\n", "'1.234' could be 1234 or 1.234"),
        ('x,y\n"1,234",0.5\n', "'1,234' could be 1234 or 1.234"),
        ("x;y\n0.5;1\n0,25;2\n", "row 3, column 'x': '0,25' has a decimal comma"),
        ("x,y\n1,5,2\n", "row 2 has 3 cells, but the header has 2"),
        ("x,y,\n1,5,2,\n", "row 2 has 3 cells"),
        ('x,y,note\n1,2,"open\n3,4,b\n5,6,c\n', "row 2: .* quotation mark"),
        ('x,y,note\n1,2,"a\n3,4,"b\n', "row 2: .* quotation mark"),
        ("x,x,y\n1,2,3\n", "columns 1 and 2 are both called 'x'"),
        ("dose,y\n1,2\n", "no column 'x'; the columns are 'dose', 'y'"),
        ("1,2\nx,y\n3,4\n", "row 1 holds numbers, but the header is below it"),
        ("x,y\n1,2\nx,y\n3,4\n", "row 3, column 'x'"),
        ("id,x,y\n1,2,3\nMean,2,3\n", "row 3 is a summary"),
        (",,\n", "no header row"),
    ],
)
def test_a_bad_or_ambiguous_table_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "extra", "x"),
    [
        ("x;y\n1,234;0,5\n", {}, "1.234"),
        ("x;y\n1.234;0.5\n", {}, "1.234"),
        ("x,y\n1.234,2\n", {}, "1.234"),
        ("x;y\n1,234;2\n", {"decimal": ","}, "1.234"),
        ("x;y\n1.234;2\n", {"decimal": ","}, "1234"),
        ("x;y\n1,234;2\n", {"decimal": "."}, "1234"),
        ("x;y\n1.234.567;2\n", {}, "1234567"),
        ("x;y\n1,5E-3;2\n", {}, "0.0015"),
        ("x,y\n1/3,2\n", {}, "1/3"),
    ],
)
def test_other_cells_or_the_user_settle_the_decimal_mark(tmp_path, text, extra, x):
    assert read(tmp_path, text, **extra)[0] == [[Fraction(x)]]


def test_names_that_differ_only_in_case_stay_apart(tmp_path):
    assert read(tmp_path, "T,t,y\n1,2,3\n", ["t", "T"]) == ([[2, 1]], [3])


def test_labels_that_look_alike_need_a_word_from_the_user(tmp_path):
    text = "x,y\nCo,1\nCO,2\n"
    with pytest.raises(InputError, match="row 3, column 'x': 'CO' looks like the label 'Co'"):
        read(tmp_path, text, one_hot=["x"])
    assert read(tmp_path, text, one_hot=["x"], exact_labels=True)[0] == [["Co"], ["CO"]]


def test_accents_are_one_label_however_they_are_stored(tmp_path):
    assert read(tmp_path, "x,y\ne\u0301,1\né,2\n", one_hot=[0])[0] == [["é"], ["é"]]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("y\n\n5\n6\n\n7\n\n", [5, 6, 7]),
        ("y\n5\n\n7\n", [5, None, 7]),
        ("y\n5\n\n7\n\n\n", [5, None, 7]),
        ('y\n5\n6\n""\n', [5, 6, None]),
        ("y\n0,5\n1,25\n2\n", [0.5, 1.25, 2]),
    ],
)
def test_values_in_a_file_of_their_own(tmp_path, values, expected):
    assert read(tmp_path, "x\n1\n2\n3\n", values=values)[1] == expected


def test_blank_rows_that_cannot_be_placed_are_an_error(tmp_path):
    with pytest.raises(InputError, match="2 values for 3 candidates"):
        read(tmp_path, "x\n1\n2\n3\n", values="y\n5\n\n\n7\n")


def test_blank_rows_never_shift_candidates_against_their_values(tmp_path):
    @given(st.lists(st.sampled_from(["", ",", "gap", "full"]), max_size=12))
    def check(kinds):
        lines = [{"gap": f"{n},", "full": f"{n},{10 * n}"}.get(kind, kind) for n, kind in enumerate(kinds)]
        kept = [(n, kind) for n, kind in enumerate(kinds) if kind in ("gap", "full")]
        expected = [[n] for n, _ in kept], [10 * n if kind == "full" else None for n, kind in kept]
        assert read(tmp_path, "\n".join(["x,y", *lines])) == expected

    check()


@pytest.mark.parametrize("text", ["x,y\n0.1,0.3\n", "x;y\n0,1;0,3\n"])
def test_the_reading_rounds_cells(tmp_path, text):
    assert read(tmp_path, text, top={"numbers": "binary64"}) == ([[Fraction(0.1)]], [Fraction(0.3)])


@given(st.integers(-(10**30), 10**30), st.integers(1000, 10**30), st.integers(-360, 330))
def test_the_quick_binary64_reading_agrees_with_exact_rounding(whole, fraction, exponent):
    cell = f"{whole}.{fraction}e{exponent}"

    def value(text):
        return CellReader(lambda: [[text]], set, "\t").array([text], Reading.BINARY64, str).at(0)

    assert value(cell) == value(cell.replace(".", ","))


YIELDS = "solvent,x,y\nw,40,10.0\ne,50,46.5\nw,60,83.0\n"


@pytest.mark.parametrize(
    "last",
    [
        "Total,150,139.5",
        "TOTAL:,,139.5",
        "Grand Total,1,2",
        "Average,50,46.5",
        "mean,,46.5\nSD,,36.5",
        ",Sum,139.5",
    ],
)
def test_a_summary_below_labels_is_named(tmp_path, last):
    with pytest.raises(InputError, match="row 5 is a summary"):
        read(tmp_path, YIELDS + last, ["solvent", "x"], one_hot=[0])


@pytest.mark.parametrize(
    "text", ["p,x,y\nmax,1,5\nmin,2,6\nmean,3,7\n", "p,x,y\nsum,1,5\nmax,2,6\nsum,3,11\n"]
)
def test_a_label_may_be_the_name_of_a_statistic(tmp_path, text):
    assert len(read(tmp_path, text, ["p", "x"], one_hot=[0])[0]) == 3


@pytest.mark.parametrize(
    ("name", "cells", "named"),
    [
        ("x", "3/1 3/2", "row 2.*'3/1'"),
        ("x", "3/4 3/5 3/6", "row 4.*'3/6'"),
        ("x", "01/02 01/03", "row 2"),
        ("x", "1/2024", "row 2"),
        ("Start date", "1/2 1/3", "row 2"),
    ],
)
def test_short_dates_are_not_read_as_fractions(tmp_path, name, cells, named):
    text = f"{name},y\n" + "".join(f"{cell},1\n" for cell in cells.split())
    with pytest.raises(InputError, match=f"{named}.* could be a date or a fraction"):
        read(tmp_path, text, [name])
    fractions = [[Fraction(*map(int, cell.split("/")))] for cell in cells.split()]
    assert read(tmp_path, text.replace("/", " / "), [name])[0] == fractions


@pytest.mark.parametrize("cells", ["1/2 1/3 2/3", "3/2 1 1/2", "3/2 1/100"])
def test_fractions_are_still_read(tmp_path, cells):
    text = "x,y\n" + "".join(f"{cell},1\n" for cell in cells.split())
    assert read(tmp_path, text)[0] == [[Fraction(cell)] for cell in cells.split()]


@pytest.mark.parametrize(
    ("text", "note"),
    [
        (
            "x,y\n1,5\n2,PENDING\n3,pending\n",
            "'PENDING' is read as an empty cell, which means not measured (2 rows)",
        ),
        ("NAME,x,y\nTYPE,DATA,DATA\n0,1,5\n1,2,\n2,3,\n", "Row 2 gives the TYPE of each column"),
    ],
)
def test_the_forms_of_edbo_and_summit_are_read_with_a_note(tmp_path, caplog, text, note):
    assert read(tmp_path, text) == ([[1], [2], [3]], [5, None, None])
    assert [note in message for message in caplog.messages] == [True]


def test_a_row_of_units_is_named(tmp_path):
    with pytest.raises(InputError, match=r"row 2 has '°C' above a column of numbers.*remove it"):
        read(tmp_path, "x,y\n°C,%\n1,2\n3,4\n")


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


SHEET = [["Trial 3"], [], [None, "x", "salt", "y"], [None, 0.1, "Na Cl", 1.234], [], [None, 2, 5, "#N/A"]]


def test_a_workbook_gives_the_numbers_that_were_typed(tmp_path):
    workbook(tmp_path / "b.xlsx", About=[["Notes"]], Data=SHEET, Empty=[])
    expected = [[Fraction("0.1"), "Na Cl"], [2, "5"]], [Fraction("1.234"), None]
    assert read(tmp_path, "", ["x", "salt"], one_hot=[1], name="b.xlsx") == expected
    with pytest.raises(InputError, match="leave out decimal"):
        read(tmp_path, "", name="b.xlsx", decimal=",")


def test_two_sheets_that_fit_need_a_choice(tmp_path):
    workbook(tmp_path / "b.xlsx", May=[["x", "y"], [1, 2]], June=[["x", "y"], [3, 4]])
    with pytest.raises(InputError, match=r"choose from 'May', 'June' .* as 'b\.xlsx#May'"):
        read(tmp_path, "", name="b.xlsx")
    assert read(tmp_path, "", name="b.xlsx#june") == ([[3]], [4])


@pytest.mark.parametrize(
    ("cell", "shown"), [(datetime.date(2024, 3, 1), "2024-03-01"), ("#DIV/0!", "#DIV/0!"), (True, "TRUE")]
)
def test_a_cell_of_a_workbook_that_is_no_number_is_named(tmp_path, cell, shown):
    workbook(tmp_path / "b.xlsx", Data=[["x", "y"], [1, cell]])
    with pytest.raises(InputError, match=f"row 2, column 'y': '{shown}' is not a number"):
        read(tmp_path, "", name="b.xlsx")


def test_a_file_that_is_no_workbook_is_refused(tmp_path):
    (tmp_path / "b.xls").write_text("x,y\n1,2\n")
    with pytest.raises(InputError, match="the workbook cannot be read"):
        read(tmp_path, "", name="b.xls")


@pytest.mark.parametrize(
    ("text", "message"),
    [(YIELDS + "Total,150,139.5\n", "row 5 is a summary"), ("date,y\n3/1,1\n3/2,2\n", "a date")],
)
def test_init_writes_no_problem_for_totals_or_short_dates(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    done = CliRunner().invoke(
        app, ["init", str(tmp_path / "t.csv"), "--target", "y", "-o", str(tmp_path / "p.toml")]
    )
    assert isinstance(done.exception, InputError)
    assert message in str(done.exception)
    assert not (tmp_path / "p.toml").exists()
