"""Arrays in the files of NumPy and SciPy (.npy, .npz) and in Matrix Market files (.mtx, .mtx.gz).

`psd`, `check --matrix` and the `matrix` kernel choose the reader by the ending of the file's name. Wherever
a problem file takes the key `npy`, it also takes the second and third of these.

- `.npy` holds an array from `numpy.save`.
- `.npz` holds an array from `numpy.savez`, or a matrix from `scipy.sparse.save_npz`. Choose among several
  arrays with `data.npz#K`.
- `.mtx`, `.mm` or `.mtx.gz` holds a real, integer or pattern matrix in the Matrix Market format, with each
  entry given once.
- `.json` holds a list of rows.
- A workbook or any other file holds a table of numbers. They may be separated by spaces, and may have the
  header row and index column that pandas and R write.

In the first two a number means its exact binary value, and in the others the decimal as it is spelled.

A sparse matrix is spread out in full when it is read, so it has the same limits as a dense one.
"""

import gzip
import io
import zlib
from fractions import Fraction
from pathlib import Path
from tokenize import TokenError
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from certified_gp.formats.documents import FILE_BYTES, chosen_part, file_and_part, file_errors, opening
from certified_gp.formats.values import read_cells
from certified_gp.formats.writing import note_input
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Reading, counted

_MARKET = (".mtx", ".mtx.gz", ".mm")
_DAMAGED = (ValueError, OverflowError, SyntaxError, TokenError, BadZipFile, zlib.error, EOFError, KeyError)


def is_array_file(path: Path) -> bool:
    return file_and_part(path)[0].name.lower().endswith((".npy", ".npz", *_MARKET))


def load_array(path: Path, reading: Reading = Reading.EXACT) -> ExactArray:
    """An array of real numbers. Nothing is ever unpickled. `reading` applies to Matrix Market's decimals."""
    name = file_and_part(path)[0].name.lower()
    with located(str(path)):
        try:
            if name.endswith(_MARKET):
                kind = "a Matrix Market file"
                return _load_market(path, reading)
            kind = "an array of numbers written by numpy.save, numpy.savez or scipy.sparse.save_npz"
            array = _load_npz(path) if name.endswith(".npz") else _load_npy(path)
        except InputError:
            raise
        except _DAMAGED as error:
            raise InputError(f"not {kind}: {error}") from None
        if array.dtype.kind not in "biuf":
            raise InputError(f"the array holds {array.dtype.name}, not real numbers")
        if array.ndim > 2:
            raise InputError(f"the array has {array.ndim} axes, where 1 or 2 are expected")
        return ExactArray.of(array)


def _load_npy(path: Path) -> Any:
    """It is mapped, so a false header allocates nothing."""
    with file_errors():
        note_input(path)
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def _load_npz(path: Path) -> Any:
    file, _ = file_and_part(path)
    with opening(file), ZipFile(file) as archive:
        members = {item.filename.removesuffix(".npy"): item for item in archive.infolist()}
        sparse = {"format", "shape", "data"} <= set(members)
        wanted = list(members) if sparse else [chosen_part(path, list(members), "array")]
        size = sum(members[name].file_size for name in wanted)
        limits.require_at_most(size, 8 * limits.COORDINATES, "the size in bytes when unpacked")
        if not sparse:
            with archive.open(members[wanted[0]]) as stream:
                return np.lib.format.read_array(stream, allow_pickle=False)
        from scipy.sparse import load_npz

        matrix = load_npz(file)
        if hasattr(matrix, "check_format"):  # SciPy otherwise follows the stored indices unchecked
            matrix.check_format(full_check=True)
        return matrix


def _load_market(path: Path, reading: Reading) -> ExactArray:
    """SciPy would round the decimals, so it places the entries' serial numbers in their stead."""
    from scipy.io import mminfo, mmread

    with opening(path), (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        content = file.read(FILE_BYTES + 1)
    limits.require_at_most(len(content), FILE_BYTES, "the size in bytes when unpacked")
    lines = [line for line in map(str.strip, content.decode("utf-8-sig").split("\n")) if line]
    del content
    banner, lines = "".join(lines[:1]), [line for line in lines if not line.startswith("%")]
    sizes, lines = "".join(lines[:1]), lines[1:]
    rows, columns, stated, layout, field, symmetry = mminfo(io.StringIO(f"{banner}\n{sizes}\n"))
    if field == "complex":
        raise InputError("the matrix holds complex numbers, not real ones")
    limits.require_at_most(max(rows * columns, len(lines)), limits.CELLS, "the number of entries")
    if layout == "coordinate" and stated != len(lines):
        raise ValueError(f"it gives its number of entries as {stated:,}, but has {len(lines):,}")
    places = 2 * (layout == "coordinate")
    texts, numbered = [], [f"%%MatrixMarket matrix {layout} integer {symmetry}", sizes]
    for serial, line in enumerate(lines, 1):
        words = line.split() + ["1"] * (field == "pattern")
        if len(words) != places + 1:
            found = counted(len(line.split()), "number")
            raise InputError(f"entry {serial} has {found}, unlike what the first line says")
        texts.append(words.pop())
        numbered.append(" ".join([*words, str(serial)]))
    if layout == "array" and symmetry != "general":
        # SciPy does not notice that such a file has been cut short.
        expected = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
        if rows != columns or len(texts) != expected:
            raise InputError(
                f"it has {counted(len(texts), 'value')}, which is no triangle of a {rows} × {columns} matrix"
            )
    values = read_cells(["0", *texts], reading, "entry {}".format)
    if not rows * columns:
        return ExactArray(np.zeros((rows, columns)))
    serials = mmread(io.StringIO("\n".join([*numbered, ""])))
    if layout == "coordinate":
        stored = serials.nnz
        serials.sum_duplicates()
        if serials.nnz < stored:
            raise InputError("an entry is given twice; a symmetric file lists one triangle only")
        serials = serials.toarray()
    if symmetry == "skew-symmetric":
        values = ExactArray.joined([values, values.affine(Fraction(-1)).take(np.s_[:0:-1])])
    return values.take(serials)
