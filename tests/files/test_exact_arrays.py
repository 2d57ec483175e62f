"""An ExactArray behaves as the list of Fractions that it stands for, however it stores them."""

import copy
import pickle
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from certified_gp.domains.candidates import Candidates, evenly_spaced
from certified_gp.formats.journal_fingerprint import _array_digest
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import nearest_float

TENTH = Fraction(1, 10)
# Several of these share a nearest double, and some are out of the range of doubles.
AWKWARD = [TENTH, Fraction(0.1), TENTH + Fraction(1, 10**30), Fraction(1, 2), Fraction(0), Fraction(-1, 3)]
EXTREME = [Fraction(1, 10**400), Fraction(-1, 10**400), Fraction(10**400), Fraction(2 * 10**400)]
NUMBERS = st.sampled_from(AWKWARD + EXTREME) | st.fractions(-3, 3, max_denominator=12)


@st.composite
def vectors(draw, numbers=NUMBERS):
    """An array that is joined from lists and progressions, and its values."""
    arrays, values = [], []
    for _ in range(draw(st.integers(1, 3))):
        if draw(st.booleans()):
            part = draw(st.lists(numbers, min_size=1, max_size=6))
            arrays.append(ExactArray.of(part))
        else:
            first, step, size = draw(numbers), draw(numbers), draw(st.integers(1, 6))
            part = [first + step * i for i in range(size)]
            arrays.append(ExactArray.progression(first, step, size))
        values += part
    return ExactArray.joined(arrays), values


def assert_stands_for(array, values):
    assert array.values() == [array.at(i) for i in range(len(array))] == values
    assert array.nearest.tolist() == [nearest_float(value) for value in values]
    assert [[a == b for a in array.labels] for b in array.labels] == [
        [a == b for a in values] for b in values
    ]
    assert sorted(array.distinct()) == sorted(set(values))
    assert list(map(Fraction, *array.ratios())) == values
    assert array.first_negative() == next(((i,) for i, value in enumerate(values) if value < 0), None)
    assert array.first_non_finite() is None
    assert array.longest_integer() == max(
        n.bit_length() for value in values for n in value.as_integer_ratio()
    )
    assert array.extremes() == (min(values), max(values))
    assert not array.are_doubles or array.nearest.tolist() == values
    assert ExactArray.of(array.to_json()).same_as(array)


@given(vectors(), NUMBERS, NUMBERS, st.data())
def test_every_operation_agrees_with_fractions(vector, factor, offset, data):
    array, values = vector
    assert_stands_for(array, values)
    chosen = data.draw(st.lists(st.integers(0, len(values) - 1), min_size=2, max_size=24))
    assert_stands_for(array.take(np.array(chosen)), [values[i] for i in chosen])
    assert_stands_for(array.affine(factor, offset), [offset + factor * value for value in values])
    assert array.same_as(array.take(np.s_[::-1])) == (values == values[::-1])
    rows = [(values[i], values[j]) for i, j in pairwise(chosen)]
    matrix = array.take(np.column_stack([chosen[:-1], chosen[1:]]))
    assert matrix.equal_rows(0).tolist() == [i for i, row in enumerate(rows) if row == rows[0]]
    assert matrix.row(0) == rows[0]
    assert matrix.first_equal_rows().tolist() == list(map(rows.index, rows))


@pytest.mark.slow
@given(vectors(st.sampled_from(AWKWARD) | st.fractions(-(10**20), 10**20)))
def test_remainders_are_rounded_to_nearest(vector):
    array, values = vector
    assert array.remainders().tolist() == [float(value - Fraction(float(value))) for value in values]


def test_a_progression_of_doubles_is_known_to_be_one():
    assert ExactArray.progression(Fraction(-3), Fraction(3, 4), 9).are_doubles
    assert not ExactArray.progression(Fraction(2**53), Fraction(1), 2).are_doubles


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32, np.float64])
def test_fingerprints_take_a_byte_each(dtype):
    bits = np.random.default_rng(0).random((5, 70)) < 0.5
    array = ExactArray.of(bits.astype(dtype))
    assert array.compact.nbytes == bits.size
    assert array.nearest.dtype == np.float64
    assert array.values() == bits.ravel().tolist()
    assert array.to_json() == bits.astype(int).astype(str).tolist()


@pytest.mark.parametrize("odd", [-1, 256, 0.5, np.inf])
def test_a_wide_matrix_keeps_a_value_that_is_no_byte(odd):
    assert ExactArray.of([[1] * 69 + [odd]]).at(0, 69) == odd


@pytest.mark.parametrize("again", [lambda a: a, copy.deepcopy, lambda a: pickle.loads(pickle.dumps(a))])
def test_an_array_cannot_be_changed(again):
    source = np.array([1.0, 2.0])
    for array in map(again, [ExactArray.of(source), ExactArray.of(["0.1", Fraction(0.1)])]):
        for held in (array.nearest, array.compact, array.labels, array.take([0, 1]).nearest):
            with pytest.raises(ValueError, match="read-only"):
                held[0] = 5
    array = ExactArray.of(source)
    source[0] = 7
    assert array.at(0) == 1


def test_journals_of_the_first_release_recognise_the_same_values():
    """The digests were computed by version 0.1.0."""
    texts = [
        "0.1",
        "0.10",
        "-0",
        "0.5",
        "1e400",
        "-1e-400",
        "nan",
        "-inf",
        "1/3",
        "0.10000000000000001",
        "1e22",
    ]
    digests = {
        "9570756fb42a44c6": ExactArray.of([*texts, 0.1]),
        "b804f6451d779ae8": Candidates.grid(evenly_spaced(-1, 1, 7), evenly_spaced(0, "0.5", 3)).columns,
        "b9594f50fd02fd62": ExactArray.of(np.eye(70, dtype=bool)),
        "8f49371992e13885": ExactArray.of(["0.1", "2"]).take(np.s_[1:]),
        "a1ae8cbe65111d1c": ExactArray.of("0.3"),
    }
    assert [_array_digest(array)[:16] for array in digests.values()] == list(digests)
