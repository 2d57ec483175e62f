import gzip
import io
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import certified_gp as cgp
from certified_gp.formats.matrix_file import load_matrix
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import Reading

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
        ("1,2\n3\n", "row 2 has 1 cell, but row 1 has 2"),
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


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(
    ("symmetry", "matrix"),
    [
        ("general", [[2, -0.5, 0], [0.25, 1, 7]]),
        ("symmetric", MATRIX),
        ("skew-symmetric", [[0, 1.5], [-1.5, 0]]),
    ],
)
def test_whatever_scipy_saves_as_matrix_market(tmp_path, sparse, symmetry, matrix):
    path = tmp_path / "m.mtx"
    scipy.io.mmwrite(path, (scipy.sparse.coo_array if sparse else np.array)(matrix), symmetry=symmetry)
    (tmp_path / "m.mtx.gz").write_bytes(gzip.compress(path.read_bytes()))
    for name in ("m.mtx", "m.mtx.gz"):
        assert load_matrix(tmp_path / name).nearest.tolist() == matrix


MARKET = "%%MatrixMarket matrix coordinate real symmetric\n% A comment.\n2 2 3\n1 1 1\n2 1 0.1\n2 2 0.01\n"


def test_matrix_market_decimals_mean_what_they_spell(tmp_path):
    (tmp_path / "m.mtx").write_text(MARKET)
    assert cgp.certify_psd(load_matrix(tmp_path / "m.mtx")).verdict == "positive-semidefinite"
    assert cgp.certify_psd(load_matrix(tmp_path / "m.mtx", Reading.BINARY64)).verdict == "indefinite"
    pattern = "%%MatrixMarket matrix coordinate pattern general\r\n2 2 1\r\n\r\n1 2\r\n"
    assert rows(tmp_path, pattern, "m.MTX") == [[0, 1], [0, 0]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (MARKET.replace("2 2 0.01", "1 2 0.1"), "given twice"),
        (MARKET.replace("2 2 0.01\n", ""), "not a Matrix Market file"),
        (MARKET.replace("2 2 0.01", "3 2 0.01"), "not a Matrix Market file"),
        (MARKET.replace("0.1", "0,1"), "entry 2: '0,1' is not a number"),
        (MARKET.replace("real", "complex"), "complex numbers"),
        (MARKET.replace("2 2 3", "90000 90000 3"), "past the limit"),
        (MARKET.replace("2 2 3", "2 2 900000000000"), "not a Matrix Market file"),
        ("%%MatrixMarket matrix array real symmetric\n2 2\n1\n2\n", "no triangle"),
        ("1 2\n3 4\n", "not a Matrix Market file"),
        ("", "not a Matrix Market file"),
    ],
)
def test_a_bad_matrix_market_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        rows(tmp_path, text, "m.mtx")


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dia", "bsr"])
def test_sparse_matrices_in_python_and_in_files(tmp_path, form):
    matrix = scipy.sparse.coo_array([[2, -1, 0], [-1, 2, -1], [0, -1, 2]]).asformat(form)
    scipy.sparse.save_npz(tmp_path / "m.npz", matrix)
    assert load_matrix(tmp_path / "m.npz").nearest.tolist() == matrix.toarray().tolist()
    assert cgp.certify_psd(matrix).verdict == "positive-definite"
    assert cgp.Candidates.of(matrix).given(1) == [-1, 2, -1]


def test_the_arrays_of_an_npz_file(tmp_path):
    np.savez(tmp_path / "one.npz", MATRIX)
    np.savez_compressed(tmp_path / "two.npz", K=MATRIX, other=np.array([Witness(tmp_path / "opened")]))
    for name in ("one.npz", "two.npz#K"):
        assert load_matrix(tmp_path / name).nearest.tolist() == MATRIX
    (tmp_path / "cut.npz").write_bytes((tmp_path / "one.npz").read_bytes()[:-30])
    for name, message in {
        "two.npz": "choose from 'K'",
        "two.npz#other": "not an array",
        "cut.npz": "not an",
    }.items():
        with pytest.raises(InputError, match=message):
            load_matrix(tmp_path / name)
    assert not (tmp_path / "opened").exists()


@pytest.mark.parametrize("frame", [PLAIN, NAMED])
@pytest.mark.parametrize("labels", [True, False])
def test_a_matrix_in_a_workbook(tmp_path, frame, labels):
    frame.to_excel(tmp_path / "m.xlsx", header=labels, index=labels, startrow=2, startcol=1)
    assert load_matrix(tmp_path / "m.xlsx").nearest.tolist() == MATRIX


@pytest.mark.slow
def test_a_matrix_of_several_blocks_names_its_bad_cell(tmp_path):
    matrix = np.arange(270 * 270).reshape(270, 270) % 7 / 4
    text = pd.DataFrame(matrix).to_csv(sep=";", decimal=",")
    (tmp_path / "m.csv").write_text(text)
    assert (load_matrix(tmp_path / "m.csv").nearest == matrix).all()
    with pytest.raises(InputError, match="row 271, column 271"):
        rows(tmp_path, text.rstrip() + "x")
