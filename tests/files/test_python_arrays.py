"""NumPy arrays and pandas objects as a problem's inputs."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import certified_gp as cgp

POINTS = [[0.1, 3], [0.7, 1], [0.4, 2]]
VALUES = [0.3, -1.5, 2.25]


def problem(**given):
    plain = {"candidates": POINTS, "kernel": cgp.kernels.RBF(), "oracle": VALUES}
    return cgp.Problem(**{**plain, "noise_variance": 1, "horizon": 3, "coefficients": 2, **given})


def rows(candidates, **given):
    found = problem(candidates=candidates, oracle=None, **given).candidates
    return [found.given(index) for index in range(len(found))]


@pytest.mark.parametrize(
    ("table", "vector"),
    [
        (np.array, np.array),
        (np.asfortranarray, lambda values: np.array(values)[:, None]),
        (pd.DataFrame, pd.Series),
        (lambda points: pd.DataFrame(points).convert_dtypes(), pd.DataFrame),
        (lambda points: pd.DataFrame(points, [9, 5, 7]), lambda values: pd.Series(values, [9, 5, 7])),
    ],
)
def test_arrays_and_frames_give_the_problem_and_picks_of_lists(table, vector):
    given = problem(candidates=table(POINTS), oracle=vector(VALUES), mean=vector(VALUES))
    plain = problem(mean=VALUES)
    names = {"columns": ["0", "1"]} if isinstance(table(POINTS), pd.DataFrame) else {}
    assert given.to_dict() == plain.to_dict() | names
    assert given.candidates.given(0) == [Fraction(3602879701896397, 2**55), 3]
    assert cgp.run(given).indices == cgp.run(plain).indices


def test_series_serve_as_length_scales_and_coefficients():
    given = problem(kernel=cgp.kernels.RBF(pd.Series({"a": 0.5, "b": 2})), coefficients=pd.Series([1, 2, 3]))
    assert given.kernel.lengthscale == (Fraction(1, 2), 2)
    assert given.coefficients.values == (1, 2, 3)


def test_no_column_of_a_frame_is_rounded_to_suit_another():
    frame = pd.DataFrame({"a": np.float32([0.1]), "b": [2**60 + 1], "c": [True]})
    assert rows(frame) == [[Fraction(13421773, 2**27), 2**60 + 1, 1]]


def test_a_gap_in_nullable_integers_rounds_none_of_the_others():
    oracle = problem(oracle=pd.Series([2**60 + 1, None, 3], dtype="Int64")).oracle
    assert oracle.at(0) == 2**60 + 1
    assert np.isnan(oracle.at(1))


def test_a_gap_in_a_series_is_an_unavailable_observation():
    assert cgp.run(problem(oracle=pd.Series([None, 1.0, 2.0]))).status == "observation-unavailable"


def test_text_columns_are_named_or_numbered():
    frame = pd.DataFrame({"dose": [0.5, 1], "salt": pd.Categorical(["Na", "K"]), "batch": [7, 8]})
    assert rows(frame, one_hot="salt") == [[0.5, "Na", 7], [1, "K", 8]]
    assert rows(frame, one_hot=[1, "batch"]) == [[0.5, "Na", "7"], [1, "K", "8"]]
    assert rows(frame["salt"], one_hot=["salt"]) == [["Na"], ["K"]]


@pytest.mark.parametrize(
    ("candidates", "one_hot", "message"),
    [
        (pd.DataFrame({"s": ["u", None]}), ["s"], "missing label"),
        (pd.DataFrame({"a": [1.0], "s": ["u"]}), [], r"entry \[0, 1\]: 'u' is not a number"),
        (pd.DataFrame({"day": pd.date_range("2020", periods=2)}), [], "dates and durations"),
        (np.array([5], dtype="m8[s]"), [], "dates and durations"),
        (np.ma.array([1.0, 2.0], mask=[0, 1]), [], "masked"),
    ],
)
def test_what_is_no_number_is_refused(candidates, one_hot, message):
    with pytest.raises(cgp.InputError, match=message):
        rows(candidates, one_hot=one_hot)


def test_changing_an_array_later_does_not_change_the_problem():
    points = np.array(POINTS)
    given = problem(candidates=points)
    points[0, 1] = 99
    assert given.candidates.given(0)[1] == 3


def test_a_polars_frame_keeps_its_large_integers():
    class Frame:
        """What is used of polars.DataFrame, whose `to_numpy` turns mixed columns into doubles."""

        shape = (2, 2)

        def get_columns(self):
            return [np.array([2**60 + 1, 2**60 + 2]), np.array([0.5, 0.5])]

        def to_numpy(self):
            return np.column_stack(self.get_columns())

    assert cgp.Candidates.of(Frame()).columns.values() == [2**60 + 1, 0.5, 2**60 + 2, 0.5]
