import io
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

from certified_gp.exact.errors import InputError, LimitError
from certified_gp.exact.numbers import Reading
from certified_gp.formats.matrix_file import load_matrix

MATRIX = [[2, -0.5, 0.25], [-0.5, 1, 0], [0.25, 0, 3]]
PLAIN = pd.DataFrame(MATRIX)
NAMED = pd.DataFrame(MATRIX, list("abc"), list("abc"))


def saved_by_numpy(**options):
    text = io.StringIO()
    np.savetxt(text, MATRIX, **options)
    return text.getvalue()


def rows(folder, text, name="m.csv", reading=Reading.EXACT):
    (folder / name).write_text(text)
    matrix = load_matrix(folder / name, reading)
    return [list(matrix.row(i)) for i in range(len(matrix))]


@pytest.mark.parametrize("frame", [PLAIN, NAMED, NAMED.rename_axis("site")], ids=["plain", "named", "corner"])
@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("dialect", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_whatever_pandas_saves(tmp_path, frame, header, index, dialect):
    assert rows(tmp_path, frame.to_csv(header=header, index=index, **dialect)) == MATRIX


@pytest.mark.parametrize(
    "text",
    [
        saved_by_numpy(),
        saved_by_numpy(delimiter=",", header="my kernel"),
        '"","V1","V2","V3"\n"1",2,-0.5,0.25\n"2",-0.5,1,0\n"3",0.25,0,3\n',
        "Kernel\nExported,2024\n\n2, -1/2, 0.25,\n,,\n-0.5, 1, 0,\n0x1p-2, 0, 3,\n\n",
    ],
)
def test_other_programs_tables(tmp_path, text):
    assert rows(tmp_path, text) == MATRIX


@pytest.mark.parametrize(
    "matrix",
    [
        [[4]],
        [[0, 1], [1, 0]],
        [[0, 1, 2], [1, 5, 0], [2, 0, 5]],
        [[1, 2], [3, 4], [5, 6]],
        [[0, 5]],
        [[0], [5]],
    ],
)
def test_numbers_are_not_mistaken_for_labels(tmp_path, matrix):
    assert rows(tmp_path, "\n".join(",".join(map(str, row)) for row in matrix)) == matrix


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",5\n5,2\n", "row 1, column 1 is empty"),
        ("1.O,1\n1,2\n", "row 1, column 1: '1.O' is not a number"),
        ("a,b\n1,2\n3,x\n", "row 3, column 2: 'x' is not a number"),
        ("1,2\n3\n", "row 2 has 1 cells, but row 1 has 2"),
        (",a,b\nb,1,2\na,2,1\n", "different orders"),
        ("1;1,234\n1,234;2\n", "could be 1234 or 1.234"),
        ("a,b\n", "no row of numbers"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"m\.csv: .*{message}"):
        rows(tmp_path, text)


@pytest.mark.parametrize(("name", "text"), [("m.csv", "0.1"), ("m.JSON", "[[0.1]]")])
def test_the_reading_is_applied(tmp_path, name, text):
    assert rows(tmp_path, text, name) == [[Fraction(1, 10)]]
    assert rows(tmp_path, text, name, Reading.BINARY64) == [[Fraction(0.1)]]


@pytest.mark.parametrize("text", ["1\n" * 6000, "1," * 6000], ids=["tall", "wide"])
def test_a_table_past_the_limit_is_refused(tmp_path, text):
    with pytest.raises(LimitError, match="6,000"):
        rows(tmp_path, text)


def test_npy_integers_are_exact(tmp_path):
    np.save(tmp_path / "m.npy", np.asfortranarray([[2**62 + 1, 1], [0, 3]]))
    assert load_matrix(tmp_path / "m.npy").row(0) == (2**62 + 1, 1)


class Witness:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return type(self.path).touch, (self.path,)


def test_a_pickle_is_never_opened(tmp_path):
    np.save(tmp_path / "m.npy", np.array([[Witness(tmp_path / "opened")]], dtype=object))
    with pytest.raises(InputError, match="not an array of numbers"):
        load_matrix(tmp_path / "m.npy")
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize(
    "array", [np.eye(2, dtype=complex), np.array([["1"]]), np.zeros((2, 2, 2)), np.ones(2)]
)
def test_an_array_that_is_no_real_matrix_is_refused(tmp_path, array):
    np.save(tmp_path / "m.npy", array)
    with pytest.raises(InputError, match=r"m\.npy: "):
        load_matrix(tmp_path / "m.npy")


@pytest.mark.parametrize("length", [0, 5, 40, 140])
def test_a_cut_npy_file_is_refused(tmp_path, length):
    path = tmp_path / "m.npy"
    np.save(path, np.eye(3))
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(InputError, match="not an array of numbers"):
        load_matrix(path)
