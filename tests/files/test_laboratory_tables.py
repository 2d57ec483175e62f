"""Tables as laboratories and other programs leave them: merged cells, durations, formulas and bookkeeping."""

import datetime
import json
import tracemalloc
import zipfile
from fractions import Fraction
from itertools import product
from pathlib import Path

import openpyxl
import pytest
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.cli.app import app

RUNS = list(product((40, 60, 80), (0.5, 1.5)))
ROWS = [
    [*run, solvent, 10 * n + m]
    for n, solvent in enumerate(("water", "ethanol"))
    for m, run in enumerate(RUNS)
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def init(table, *flags, target="y"):
    arguments = ["init", table, "--target", target, "--json", *flags]
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    return json.loads(result.stdout), cgp.load_problem("t.toml")


def text(header, rows):
    Path("t.csv").write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return "t.csv"


def book(cells=(), merged=(), rewrite=None):
    workbook = openpyxl.Workbook()
    for row in [["heat", "time", "solvent", "y"], *ROWS]:
        workbook.active.append(row)
    for place, value in dict(cells).items():
        workbook.active[place] = value
    for span in merged:
        workbook.active.merge_cells(span)
    workbook.save("t.xlsx")
    if rewrite:
        with zipfile.ZipFile("t.xlsx") as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        with zipfile.ZipFile("t.xlsx", "w") as archive:
            for name, content in members.items():
                archive.writestr(name, rewrite(content))
    return "t.xlsx"


def rows_of(problem):
    return [[*problem.candidates.given(n), problem.oracle.at(n)] for n in range(len(problem.candidates))]


@pytest.mark.parametrize("stray", [{}, {"ZZ40000": " "}])
def test_a_merged_input_holds_for_each_of_its_rows(stray):
    assert rows_of(init(book(stray, ["C2:C7", "C8:C99", "A2:A3", "A12:A13"]))[1]) == ROWS


def test_a_merged_result_is_not_copied():
    with pytest.raises(cgp.InputError, match="row 3, column 'y': the cell is merged"):
        init(book(merged=["D2:D3"]))


def test_merged_cells_saved_as_text_are_not_taken_for_notes():
    rows = [[heat, time, solvent * (n % 6 == 0), y] for n, (heat, time, solvent, y) in enumerate(ROWS)]
    with pytest.raises(cgp.InputError, match=r"row 3, column 'solvent'.*merged cells"):
        init(text("heat,time,solvent,y", rows))
    rows = [[*row, {0: "cloudy", 7: "redo"}.get(n, "")] for n, row in enumerate(ROWS)]
    assert rows_of(init(text("heat,time,solvent,y,note", rows))[1]) == ROWS


@pytest.mark.parametrize(
    ("cell", "seconds"),
    [
        (lambda n: datetime.timedelta(hours=5 * n, minutes=15), lambda n: 18000 * n + 900),
        (lambda n: datetime.time(n % 2, 30), lambda n: 3600 * (n % 2) + 1800),
        (lambda n: f"{n + 1}:15", lambda n: 3600 * n + 4500),
        (lambda n: f"{n} days 00:00:01.5", lambda n: 86400 * n + Fraction(3, 2)),
    ],
)
def test_durations_are_numbers_of_seconds(cell, seconds):
    told, problem = init(book({f"B{n + 2}": cell(n) for n in range(12)}))
    assert [row[1] for row in rows_of(problem)] == [seconds(n) for n in range(12)]
    assert "in seconds" in told["notes"][0]


def test_a_duration_may_be_the_target_and_a_ratio_stays_a_label():
    _, problem = init(text("mix,y", [["1:10", "0:01:30"], ["1:20", ""], ["1:10", "1:00:00"]]))
    assert rows_of(problem) == [["1:10", 90], ["1:20", None], ["1:10", 3600]]


@pytest.mark.parametrize("cells", [["15min", "1h30min", "2h"], ["0:15:00", "0:30:00", "45"]])
def test_durations_that_cannot_be_read_are_named(cells):
    with pytest.raises(cgp.InputError, match=r"row \d, column 'time'"):
        init(text("x,time,y", [[n / 2, cell, n] for n, cell in enumerate(cells)]))


def saved_as(value):
    return lambda xml: (
        xml.replace(b"</f><v />", b"</f><v/>")
        .replace(b"</f><v></v>", b"</f><v/>")
        .replace(b"</f><v/>", b"</f>" + value)
    )


@pytest.mark.parametrize("value", [b"<v/>", b"", b"<v>0</v>"])
@pytest.mark.parametrize(("place", "named"), [("D3", "row 3, column 'y'"), ("A13", "row 13, column 'heat'")])
def test_a_formula_without_a_saved_value_is_named(place, named, value):
    with pytest.raises(cgp.InputError, match=f"{named} is a formula without a saved value"):
        init(book({place: "=B2*4"}, rewrite=saved_as(value)))


def test_a_saved_formula_is_its_value_and_an_ignored_one_does_no_harm():
    assert init(book({"D3": "=B2*4"}, rewrite=saved_as(b"<v>2</v>")))[1].oracle.at(1) == 2
    assert rows_of(init(book({"E1": "cost", "E2": "=A2"}), "--ignore", "cost", "--force")[1]) == ROWS


@pytest.mark.parametrize("place", ["ZZ40000", "XFD1048576", "XFD3"])
def test_a_space_far_away_costs_nothing(place):
    init(book({place: " "}))
    tracemalloc.start()
    problem = cgp.load_problem("t.toml")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (rows_of(problem), peak < 10**7) == (ROWS, True)


def test_text_far_away_is_named_by_its_own_row():
    with pytest.raises(cgp.InputError, match="row 4000, column 'heat'"):
        init(book({"ZZ4000": "x"}))


def test_two_targets_are_refused():
    with pytest.raises(cgp.InputError, match="one target"):
        init(text("x,cost,y", [[1, 2, 3], [2, 1, 5]]), "--target", "cost")


@pytest.mark.parametrize("numbers", [[0, 1, 2], [17, 3, 40, 9], [5]])
@pytest.mark.parametrize(
    ("header", "row", "inputs"),
    [
        (
            "number,y,datetime_start,duration,params_x,user_attrs_loss,state",
            "{n},{x},2024-01-01 10:00:{n:02},0 days 00:00:{n:02}.5,{x},{x},{state}",
            ["params_x"],
        ),
        (
            "trial_index,arm_name,trial_status,generation_node,y,x",
            "{half},{n}_0,{state},{state},{x},{x}",
            ["x"],
        ),
        ("Run number,start time,x,y", "{n},09:{n:02}:00,{x},{x}", ["x"]),
    ],
)
def test_bookkeeping_is_no_input(header, row, inputs, numbers):
    rows = [[row.format(n=n, x=n / 8, half=n // 2, state=["DONE", "PRUNED"][n % 2])] for n in numbers]
    assert init(text(header, rows))[0]["columns"] == inputs


@pytest.mark.parametrize(
    ("name", "letters", "inputs"),
    [("vial", "AB", ["x"]), ("where", "ABCDEFGH", ["x"]), ("ligand id", "L", ["ligand id", "x"])],
)
def test_wells_are_no_input_even_on_several_plates(name, letters, inputs):
    wells = [f"{letter}{n}" for letter in letters for n in range(1, 13)] * 2
    assert (
        init(text(f"{name},x,y", [[well, n / 8, n] for n, well in enumerate(wells)]))[0]["columns"] == inputs
    )


def test_a_plates_number_goes_with_its_wells():
    rows = [[plate, f"A{n}", plate * n / 8, n] for plate in (1, 2) for n in (1, 2, 3)]
    assert init(text("plate,well,x,y", rows))[0]["columns"] == ["x"]


@pytest.mark.parametrize(("divisor", "inputs"), [(1, ["a", "b"]), (8, ["b"])])
def test_a_sorted_count_is_told_from_a_latin_hypercube(divisor, inputs):
    rows = [[7 * n % 20, 3 * n % 20 / divisor, n] for n in range(20)]
    assert init(text("a,b,y", rows))[0]["columns"] == inputs


@pytest.mark.parametrize("target", ["y", "0.1", "7"])
@pytest.mark.parametrize("first", ["0.1,0.1,water,7", "0.1,0.3,water,7", "0.1,0.1,water,"])
def test_a_missing_header_is_named(first, target):
    with pytest.raises(cgp.InputError, match="the header is missing: row 1"):
        init(text(first, [[0.2, 0.5, "oil", 8], [0.3, 0.1, "oil", 9]]), target=target)


@pytest.mark.parametrize(("header", "target"), [("0,1,2", "2"), ("400,500,y", "y")])
def test_columns_may_be_named_by_numbers(header, target):
    assert (
        init(text(header, [[0.2, 0.5, 8], [0.3, 0.1, 9]]), target=target)[0]["columns"]
        == header.split(",")[:2]
    )
