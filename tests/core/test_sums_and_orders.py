"""Two parts that every verdict on a list rests on, against exact arithmetic and a plain search."""

import math
from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from certified_gp.acquisitions.sums import total
from certified_gp.judging.lists.comparison import unbeaten

WEIGHTS = st.fractions() | st.sampled_from([1, -1, 0, Fraction(1, 10**400), -Fraction(10**400)])
DOUBLES = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(st.tuples(WEIGHTS, DOUBLES), min_size=1, max_size=4), st.sampled_from([-1, 1]))
def test_a_weighted_sum_is_bounded_or_left_unknown(terms, side):
    true = sum(weight * Fraction(value) for weight, value in terms)
    with np.errstate(all="ignore"):
        [bound] = total([(weight, np.array([value])) for weight, value in terms], side).tolist()
    assert math.isnan(bound) or side * bound >= side * true
    if all(abs(weight) < 1e100 and abs(value) < 1e100 for weight, value in terms):
        assert abs(bound - true) <= sum(abs(weight * value) for weight, value in terms) * 1e-14 + 1e-200


@given(
    st.lists(st.integers(0, 3), min_size=1, max_size=6), st.sets(st.frozensets(st.integers(0, 5), max_size=2))
)
def test_the_first_maximiser_survives_any_open_comparisons(scores, open_pairs):
    def sign(a, b):
        return None if frozenset((a, b)) in open_pairs else np.sign(scores[a] - scores[b])

    kept, first = unbeaten(range(len(scores)), sign), scores.index(max(scores))
    assert first in kept
    assert kept == sorted(kept)
    assert open_pairs or kept == [first]
