"""The interval product that orders far candidates, against exact fractions."""

from fractions import Fraction

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from certified_gp.judging.lists.far_away import _product

INTERVALS = st.lists(st.integers(-30, 30).map(lambda n: n / 7), min_size=2, max_size=2).map(sorted)


@given(INTERVALS, INTERVALS)
def test_the_product_holds_every_corner_and_little_more(factor, ends):
    corners = [Fraction(a) * Fraction(b) for a in factor for b in ends]
    (low,), (high,) = _product(tuple(factor), np.array(ends)[:, None])
    assert min(corners) - Fraction(1, 10**13) < low <= min(corners)
    assert max(corners) <= high < max(corners) + Fraction(1, 10**13)
