"""`ask --sheet` and `tell --from`, on sheets as people and spreadsheets hand them back."""

import csv
from collections import Counter
from fractions import Fraction
from itertools import product
from pathlib import Path

import numpy as np
import openpyxl
import pytest
from campaign_support import command
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp

HEADER = ["heat", "dose", "salt", "yield"]
GRID = list(product((40, 1500), ("0.125", "2.71828"), ("007", "=A", "Na Cl")))
TELL = ("tell", "--journal", "j", "--from")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, rows, **dialect):
    with Path(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, **dialect).writerows(rows)
    return name


def read(name="plate.csv"):
    with Path(name).open(newline="", encoding="utf-8-sig") as file:
        return list(csv.reader(file))


def opened():
    return cgp.Search(cgp.load_problem("t.toml"), "j")


def data(search=None):
    search = search or opened()
    return Counter((*search.problem.candidates.texts(index), y) for index, y in search.trace)


@pytest.fixture
def plate():
    """A sheet of six picks, filled with 10.5, 11.5, ...: its header, its rows, and the data after it."""
    write("t.csv", [HEADER, *([*x, {0: 5, 11: 30}.get(n, "")] for n, x in enumerate(GRID))])
    assert command("init", "t.csv", "--target", "yield", "--campaign", "--no-refit").code == 0
    picks = command("ask", "t.toml", "--journal", "j", "--count", 6, "--sheet", "plate.csv", "--json").json
    header, *rows = read()
    assert header == [*HEADER, "predicted yield", "predicted sd", "pick"]
    assert [row[:4] for row in rows] == [[*(x.replace("=", "'=") for x in p["x"]), ""] for p in picks]
    assert [tuple(map(Fraction, row[4:6])) for row in rows] == [
        opened().prediction(p["index"]) for p in picks
    ]
    for n, row in enumerate(rows):
        row[3] = f"{10 + n}.5"
    return header, rows, data() + Counter((*p["x"], Fraction(21 + 2 * n, 2)) for n, p in enumerate(picks))


def as_a_spreadsheet_shows(row):
    return [f"{int(row[0]):,}", f"{float(row[1]):.2f}", row[2].lstrip("'0"), *row[3:]]


def as_a_workbook(header, rows):
    book = openpyxl.Workbook()
    book.active.append(header)
    for heat, dose, salt, *rest in rows:
        book.active.append([int(heat), float(dose), 7 if salt == "007" else salt, *map(float, rest)])
    book.save("back.xlsx")
    return "back.xlsx"


SAVED = {
    "as it was": lambda header, rows: write("back.csv", [header, *rows]),
    "sorted": lambda header, rows: write("back.csv", [header, *sorted(rows, reverse=True)]),
    "columns moved": lambda header, rows: write("back.csv", [row[3::-1] for row in [header, *rows]]),
    "title and notes": lambda header, rows: write(
        "back.csv", [["Plate 1"], [], [*map(str.upper, header), "well"], *([*row, "A1"] for row in rows)]
    ),
    "decimal commas": lambda header, rows: write(
        "back.csv", [header, *([cell.replace(".", ",") for cell in row] for row in rows)], delimiter=";"
    ),
    "rounded": lambda header, rows: write("back.csv", [header, *map(as_a_spreadsheet_shows, rows)]),
    "rounded, without numbers of picks": lambda header, rows: write(
        "back.csv", [header[:4], *(as_a_spreadsheet_shows(row)[:4] for row in rows)]
    ),
    "scientific and per cent": lambda header, rows: write(
        "back.csv", [header, *([f"{int(h):.2E}", f"{float(d):.1%}", *rest] for h, d, *rest in rows)]
    ),
    "numbers of picks left unsorted": lambda header, rows: write(
        "back.csv", [header, *([*row[:-1], n] for n, row in enumerate(rows[::-1], 1))]
    ),
    "workbook": as_a_workbook,
}


@pytest.mark.parametrize(
    "saved", [pytest.param(name, marks=[pytest.mark.slow] * (n % 2 == 0)) for n, name in enumerate(SAVED)]
)
def test_a_sheet_gives_the_same_journal_however_it_is_saved_and_however_often_it_is_told(plate, saved):
    header, rows, expected = plate
    name, picks = SAVED[saved](header, rows), opened().waiting
    assert command(*TELL, name).code == 0
    assert data() == expected
    assert [index for index, _ in opened().trace[2:]] == [pick.index for pick in picks]
    journal = Path("j").read_bytes()
    again = command(*TELL, name, "--json").json
    assert (len(again["unchanged"]), again["waiting"], Path("j").read_bytes()) == (6, [], journal)


def test_a_sheet_may_come_back_in_parts_with_failures_and_the_certificate_is_proved(plate):
    header, rows, _ = plate
    picks = [pick.index for pick in opened().waiting]
    for row, cell in zip(rows, ["1", "", "Failed", "pending", "0", "N/A"], strict=True):
        row[3] = cell
    told = command(*TELL, write("plate.csv", [header, *rows]), "--json").json
    assert (told["answered"], told["failed"], told["waiting"]) == ([2, 6], [4], picks[1::2])
    rows[1][3] = "900"
    told = command(*TELL, write("plate.csv", [header, *rows]), "--json").json
    assert (told["answered"], told["unchanged"]) == ([3], [2, 4, 6])
    assert "Row 3: The value 900 is far outside" in told["warnings"][0]
    assert cgp.check(opened().so_far().certificate()).verdict == "proved"


@pytest.mark.parametrize(("old", "new"), [("12.5", "13"), ("12.5", "failed"), ("failed", "13")])
@pytest.mark.parametrize("width", [pytest.param(4, marks=pytest.mark.slow), 7])
def test_a_changed_value_needs_correct(plate, old, new, width):
    header, rows, expected = plate

    def tell(cell, *flags):
        rows[2][3] = cell
        return command(*TELL, write("plate.csv", [row[:width] for row in [header, *rows]]), *flags)

    assert tell(old).code == 0
    journal, refused = Path("j").read_bytes(), tell(new)
    assert (refused.code, Path("j").read_bytes()) == (2, journal)
    assert "row 4: candidate" in refused.err
    assert "--correct" in refused.err
    assert tell(new, "--correct").code == 0
    [changed] = [item for item in expected if item[-1] == Fraction("12.5")]
    assert data() == expected - Counter([changed]) + Counter([(*changed[:3], 13)] * (new == "13"))
    journal = Path("j").read_bytes()
    assert (tell(new).code, tell(new, "--correct").code, Path("j").read_bytes()) == (0, 0, journal)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        (0, "41", "no candidate has '41' in column 'heat'"),
        (1, "3", "no candidate has '3' in column 'dose'"),
        (1, "", "an empty cell in column 'dose'"),
        (1, "1e99999999999999999999", "in column 'dose'"),
        (2, "KCl", "no candidate has 'KCl' in column 'salt'"),
        (3, "12 %", "is not a number"),
        (3, "nan", "write failed"),
        (3, "1,234", "could be 1234 or 1.234"),
        (3, "1e3999", "typing error"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_recorded(plate, column, cell, message):
    header, rows, _ = plate
    rows[4][column], journal = cell, Path("j").read_bytes()
    done = command(*TELL, write("plate.csv", [header, *rows]))
    assert (done.code, Path("j").read_bytes()) == (2, journal)
    assert "row 6" in done.err
    assert message in " ".join(done.err.split())


def test_a_sheet_is_replaced_only_once_the_journal_has_all_of_it(plate):
    header, rows, _ = plate
    ask = ("ask", "t.toml", "--journal", "j", "--count", 2, "--sheet")
    assert (command(*ask, "plate.csv").code, len(read())) == (0, 7)
    write("plate.csv", [header, *rows])
    write("notes.csv", [[*header, "note"], *([*row, "cloudy"] for row in rows)])
    write("other.csv", [["a", "b"], [1, 2]])
    assert "has not been told, in rows 2, 3" in " ".join(command(*ask, "plate.csv").err.split())
    assert command(*TELL, "plate.csv").code == 0
    assert "is a sheet" in command(*ask[:-1], "--csv", "notes.csv").err
    files = {path: path.read_bytes() for path in Path().iterdir()}
    for name in ("notes.csv", "other.csv", "t.csv", "t.toml", "j", "new.xlsx"):
        assert command(*ask, name).code == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == files
    assert "Wrote 2 picks" in command(*ask, "plate.csv").out
    assert [row[-1] for row in read()[1:]] == ["7", "8"]


def test_results_typed_into_the_sorted_table_are_pointed_out_and_told(plate, caplog):
    _, rows, expected = plate
    results = {tuple(cell.lstrip("'") for cell in row[:3]): row[3] for row in rows}
    table = [[*row[:3], results.get(tuple(row[:3]), row[3])] for row in read("t.csv")[:0:-1]]
    extra = next(row for row in table if not row[3])
    extra[3] = "2"
    write("t.csv", [HEADER, *table])
    assert command("ask", "t.toml", "--journal", "j").code == 0
    assert "t.csv has results that the campaign has not been told, in rows" in caplog.text
    told = command(*TELL, "t.csv", "--json").json
    assert [len(told[kind]) for kind in ("answered", "unplanned", "unchanged")] == [6, 1, 2]
    assert data() == expected + Counter([(*extra[:3], 2)])
    caplog.clear()
    assert command("ask", "t.toml", "--journal", "j").code == 0
    assert "not been told" not in caplog.text

    # A problem that is written again has them as initial data, and they count once.
    assert command("init", "t.csv", "--target", "yield", "--campaign", "-o", "u.toml").code == 0
    assert data(cgp.Search(cgp.load_problem("u.toml"), start_from="j")) == data()


def test_results_may_be_told_before_the_first_ask(caplog):
    write("t.csv", [["x", "y"], [1, 4], [2, ""], [3, ""], [4, ""]])
    command("init", "t.csv", "--target", "y", "--campaign")
    write("t.csv", [["x", "y"], [1, 4], [2, "failed"], [3, 6], [4, ""]])
    command("run", "t.toml")
    assert "has not been told, in rows 3, 4" in caplog.text
    assert "--problem" in command(*TELL, "t.csv").err
    assert command(*TELL, "t.csv", "--problem", "t.toml").code == 0
    assert (opened().trace, opened().ask().index) == ([(0, 4), (2, 6)], 3)


def test_a_table_whose_results_the_problem_has_is_not_pointed_out(caplog):
    write("t.csv", [["x", "y"], [1, 4], [2, ""], [3, ""], [1, ""]])
    command("init", "t.csv", "--target", "y", "--campaign", "--no-refit")
    write("t.csv", [["x", "y"], [1, 4], [2, ""], [3, 6], [1, "failed"]])
    search = opened()
    assert search.tell_from("t.csv").unplanned == [4]
    cgp.run(search.so_far().continued())
    assert "not been told" not in caplog.text


def search_of(candidates, **more):
    model = {"kernel": cgp.kernels.RBF(1), "noise_variance": 1, "horizon": 20, "coefficients": 2}
    return cgp.Search(cgp.Problem(candidates=candidates, **model, **more))


def filled(name, *cells):
    header, *rows = read()
    return write(name, [header, *([rows[0][0], cell, *rows[0][2:]] for cell in cells)])


def test_a_setting_that_is_picked_again_keeps_each_plates_value_apart():
    search = search_of([1, 1])
    search.save_sheet("plate.csv")
    assert search.tell_from(filled("first.csv", 10)).answered == [2]
    search.save_sheet("plate.csv")
    assert (search.tell_from("first.csv").unchanged, len(search.waiting)) == ([2], 1)
    with pytest.raises(cgp.InputError, match="row 3: it repeats row 2"):
        search.tell_from(filled("second.csv", 10, 10))
    told = search.tell_from(filled("second.csv", 10, 12, "failed"))
    assert (told.answered, told.unplanned, told.failed) == ([2], [3], [])
    assert search.tell_from(filled("second.csv", "failed", 12, 10)).unchanged == [2, 3, 4]
    search.tell_from(write("first.csv", [read("first.csv")[0], [1, 9, "", "", 1]]), correct=True)
    assert [y for _, y in search.trace] == [9, 10, 12]
    with pytest.raises(cgp.InputError, match="not clear which value"):
        search.tell_from(write("bare.csv", [["x", "y"], [1, 7]]), correct=True)
    for _ in range(2):
        search.tell_from("bare.csv", unplanned=True)
    assert [y for _, y in search.trace] == [9, 10, 12, 7]


def test_rounding_never_moves_a_value_to_a_neighbour():
    search = search_of(["0.125", "0.1", "0.14", "5.55"], selector={"type": "replay", "indices": [0, 3]})
    search.save_sheet("plate.csv", 2)
    for rows in ([["0.1", 1, 1]], [["0.1", 1, ""], ["5.6", 2, ""]]):
        with pytest.raises(cgp.InputError, match="row 2"):
            search.tell_from(write("back.csv", [["x", "y", "pick"], *rows]))
    told = search.tell_from(write("back.csv", [["x", "y", "pick"], ["0.1", 1, 1], ["5.6", 2, 2]]))
    assert (search.trace, told.rounded) == ([(0, 1), (3, 2)], [2, 3])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_decimal_is_its_own_float_and_no_rounded_pick(dtype):
    search = search_of(np.array([0.125, 0.1], dtype))
    assert search.ask().index == 0
    assert search.tell_from(write("back.csv", [["x", "y"], ["0.1", 3]])).rounded == []
    assert search.trace == [(1, 3)]


def test_labels_and_names_that_a_spreadsheet_would_compute_stay_apart():
    labels = ["1.1", "1.10", "-", "Co", "CO", "µ"]
    search = search_of(cgp.Candidates.of(labels, [0], ["=pick"]), target="pick")
    picks = search.save_sheet("plate.csv", 6)
    header, *rows = read()
    assert (header[0], "'-" in [row[0] for row in rows]) == ("'=pick", True)
    back = [[row[0].replace("1.10", "1.1"), n, *row[2:]] for n, row in enumerate(rows)]
    search.tell_from(write("plate.csv", [header, *back[::-1]]))
    assert search.trace == [(pick.index, n) for n, pick in enumerate(picks)]


ROWS = st.lists(
    st.tuples(st.integers(0, 2), st.sampled_from([1, 2, "failed"]), st.integers(0, 4)), max_size=5
)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(sheets=st.lists(st.tuples(ROWS, st.sampled_from(["correct", "unplanned", ""])), max_size=3))
def test_any_sheet_is_refused_whole_or_else_is_all_in_the_campaign_and_has_no_news_left(
    tmp_path_factory, sheets
):
    search, path = search_of([0, 1, 2], initial=[(0, 1)]), tmp_path_factory.getbasetemp() / "any.csv"
    for rows, flag in sheets:
        search.ask(2)
        before, flags = (search.trace, len(search.waiting)), {flag: True} if flag else {}
        try:
            search.tell_from(write(path, [["x", "y", "pick"], *rows]), **flags)
        except cgp.InputError:
            assert (search.trace, len(search.waiting)) == before
            continue
        assert Counter((x, y) for x, y, _ in rows if y != "failed") <= Counter(search.trace)
        again = search.tell_from(write(path, [["x", "y", "pick"], *rows[::-1]]), **flags)
        assert len(again.unchanged) == len(rows)


@pytest.mark.parametrize("pick", [1, ""])
@pytest.mark.parametrize(("planned", "typed"), [("0.5", "0"), ("2.5", "3"), ("0.001", "0"), ("1.4", "1")])
def test_a_whole_number_that_was_typed_is_no_rounded_pick(planned, typed, pick):
    search = search_of([planned, 50])
    assert search.ask().index == 0
    with pytest.raises(cgp.InputError, match=f"no candidate has '{typed}'"):
        search.tell_from(write("back.csv", [["x", "y", "pick"], [typed, 7, pick]]))
    assert search.trace == []


@pytest.mark.parametrize("pick", [1, ""])
def test_rounding_in_one_column_does_not_excuse_a_change_in_another(pick):
    search = search_of(cgp.Candidates.of([[0.1 + 0.2, "0.25"], [0.1 + 0.2, "0.3"]], [], ["a", "b"]))
    assert search.ask().index == 0
    with pytest.raises(cgp.InputError, match="in full"):
        search.tell_from(write("back.csv", [["a", "b", "y", "pick"], ["0.3", "0.3", 7, pick]]))
    search.tell_from(write("back.csv", [["a", "b", "y", "pick"], ["0.3", "0.25", 7, pick]]))
    assert search.trace == [(0, 7)]


@pytest.mark.parametrize(
    ("name", "cells", "is_input"),
    [
        ("ligand", ["XPhos", "SPhos", "dppf", "BINAP"], True),
        ("barcode", ["ab", "cd", "ef", "gh"], False),
        ("Reynolds no.", [100, 250, 1000, 4005], True),
        ("notebook no.", [100, 251, 1000, 4005], False),
        ("run no.", [10, 20, 30, 40], False),
    ],
)
def test_an_input_that_differs_in_every_row_is_not_averaged_away(name, cells, is_input):
    write("t.csv", [[name, "heat", "y"], *([cell, n % 2, n] for n, cell in enumerate(cells))])
    assert command("init", "t.csv", "--target", "y", "--campaign").code == 0
    assert cgp.load_problem("t.toml").candidates.names == (name,) * is_input + ("heat",)
