"""The bounds in doubles of a judgement hold, and are close, against exact sums and mpmath."""

import math
from fractions import Fraction

import pytest
from forge import budget
from hypothesis import given
from hypothesis import strategies as st
from literal import mp

from certified_gp.checker.arithmetic.functions import log_one_plus, logarithm
from certified_gp.checker.boxes.raised import Between, Raised
from certified_gp.checker.judgements.cells import Cells
from certified_gp.checker.judgements.formulas import Columns, Table, exactly
from certified_gp.checker.judgements.sampled_ceilings import Spread
from certified_gp.checker.limits import Beyond
from certified_gp.checker.model.bounds import Bounds

entries = st.floats(-1e6, 1e6) | st.floats(-1e-200, 1e-200)


@given(st.lists(st.tuples(entries, st.tuples(entries, entries, entries)), min_size=1, max_size=5))
def test_columns_bound_their_combination_closely(terms):
    weights, columns = zip(*terms, strict=True)
    true = [sum(Fraction(weight) * Fraction(column[k]) for weight, column in terms) for k in range(3)]
    room = (
        sum(abs(weight) * max(2.0**-400, *map(abs, column)) for weight, column in terms) / 2**23 + 2.0**-420
    )
    with budget():
        packed = Columns(columns)
        assert all(
            0 <= Fraction(high) - value <= room
            for high, value in zip(packed.above(weights), true, strict=True)
        )
        assert 0 <= Fraction(packed.mean_gain(weights)) - sum(max(value, 0) for value in true) / 3 <= room


@given(st.lists(st.floats(1, 1.1) | st.floats(1e-300, 1e300), max_size=30), st.sampled_from([0, 2.0**-6]))
def test_a_table_never_answers_too_low(arguments, accuracy):
    table = Table(logarithm)
    with budget():
        for x in arguments:
            assert 0 <= table(x, accuracy) - mp.log(x) <= accuracy + 1e-12


@given(st.floats(1e-300, 10))
def test_a_logarithm_next_to_one_keeps_its_digits(x):
    with budget():
        found = log_one_plus(exactly(x))
    low, high = (mp.ldexp(end, found.exponent) for end in (found.low, found.high))
    assert low <= mp.log1p(x) <= high <= low * (1 + 1e-9)


@pytest.mark.parametrize("x", [0.0, math.inf, -math.inf, math.nan])
def test_a_table_gives_nothing_outside_its_domain(x):
    with budget(), pytest.raises(Beyond):
        Table(logarithm)(x, 1)


def test_a_weight_past_the_range_of_doubles_gives_nothing():
    with budget(), pytest.raises(Beyond):
        Columns([[1.0]]).above([math.nan])


def test_long_sums_keep_their_small_terms():
    """Added one at a time to 1, each of the small terms would be rounded away."""
    count, one = 1000, Fraction(1)
    with budget():
        outputs = {
            j: Raised(
                Bounds([0.0], [0.0], [4.0], [4.0]),
                one,
                4 * one,
                Between(0, [2.0**-54 if j else 1.0], 0, 0, 0),
            )
            for j in range(count + 1)
        }
        spread = Spread(
            dict.fromkeys(outputs, one), Cells(outputs, [[0]], None), [[1.0]] + [[2.0**-27]] * count
        )
    true = 1 + Fraction(count, 2**54)
    assert true <= Fraction(spread.error[0]) <= true + Fraction(1, 2**40)
    assert true <= Fraction(spread.length[0]) ** 2 <= true + Fraction(1, 2**40)
