"""A box holds exactly the points that its description names."""

import json
from fractions import Fraction

import numpy as np
import pytest

import certified_gp as cgp

MIXED = cgp.Box(
    [0, -1.5, 0, 0, 0, "0.1", 1],
    [1, 3.5, 1, 1, 1, "0.75", 9],
    integer=[1],
    categorical=[[2, 3, 4]],
    steps={5: "0.2"},
    values={6: [8, 2, 4, 4]},
)


def test_membership_is_exact():
    inside = [0.3, -1, 0, 1, 0, "0.7", 4]
    assert inside in MIXED
    for column, value in [(0, 1.01), (1, 0.5), (1, -2), (2, 1), (3, 0), (3, 0.5), (5, 0.7), (6, 3), (6, 9)]:
        assert [*inside[:column], value, *inside[column + 1 :]] not in MIXED


def test_discrete_ranges_shrink_to_their_values():
    assert [(MIXED.low[c], MIXED.high[c]) for c in (1, 6)] == [(-1, 3), (2, 8)]
    assert MIXED.high[5] == Fraction(7, 10)


def test_the_nearest_point_is_in_the_box():
    assert MIXED.nearest(np.array([[2, 1.6, 0.2, 0.1, 0.3, 0.41, 6.1]])) == (1, 2, 0, 0, 1, 0.5, 8)


def test_a_box_survives_json():
    assert cgp.Box(**json.loads(json.dumps(MIXED.to_dict()))) == MIXED


@pytest.mark.parametrize(
    ("low", "high", "options", "message"),
    [
        ([0, 2], [1, 1], {}, "in column 1, low = 2 is above"),
        ([0, 0], [1, 1, 1], {}, "one for each of the 2 columns"),
        ([], [], {}, "one or more numbers"),
        (0, float("inf"), {}, "not a finite number"),
        (0, 1e200, {}, "past the limit"),
        (0.2, 0.8, {"integer": [0]}, "no whole number"),
        (0, 1, {"integer": [1]}, "there is no column 1"),
        (0, 1, {"integer": 0}, "give a list"),
        (0, 1, {"integer": [0], "categorical": [0]}, "described twice"),
        (0, [1, 0], {"categorical": [[0, 1]]}, "low below high"),
        (0, 1, {"steps": {0: 0.1}}, "just miss the high end"),
        (0, 1, {"steps": {0: 0}}, "must be positive"),
        (0, 1, {"values": {0: [2]}}, "do not all lie between"),
        (0, 1, {"values": [0.5]}, "give a dictionary"),
    ],
)
def test_a_bad_box_is_refused_with_its_cause(low, high, options, message):
    with pytest.raises(cgp.InputError, match=message):
        cgp.Box(low, high, **options)
