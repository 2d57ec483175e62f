"""The binary readings, against the nearest of the neighbours that NumPy lists."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.scalars import Reading, round_to_format
from certified_gp.search.problem.matching import find_all

FORMATS = [(Reading.BINARY32, np.float32, np.uint32), (Reading.BINARY64, np.float64, np.uint64)]


@pytest.mark.parametrize(("reading", "real", "bits"), FORMATS)
def test_rounding_is_to_nearest_with_ties_to_even(reading, real, bits):
    last = int(np.finfo(real).max.view(bits)) - 1
    one, normal = (int(real(value).view(bits)) for value in (1, np.finfo(real).smallest_normal))

    @given(st.integers(0, last))
    @example(0)
    @example(normal - 1)
    @example(one - 1)
    @example(last)
    def check(pattern):
        low, high = (Fraction(float(bits(pattern + step).view(real))) for step in (0, 1))
        middle, nudge = (low + high) / 2, (high - low) / 3**90
        expected = {low: low, middle - nudge: low, middle: high if pattern % 2 else low, middle + nudge: high}
        for value, rounded in expected.items():
            assert round_to_format(value, reading) == rounded
            assert round_to_format(-value, reading) == -rounded

    check()


@pytest.mark.parametrize(("reading", "real", "_bits"), FORMATS)
def test_overflow_begins_half_a_step_past_the_largest_number(reading, real, _bits):
    largest = Fraction(float(np.finfo(real).max))
    threshold = (largest + 2 ** int(np.finfo(real).maxexp)) / 2
    assert round_to_format(threshold - 1, reading) == largest
    assert round_to_format(-threshold, reading) == -math.inf


def test_candidates_with_one_nearest_double_are_told_apart():
    values = [0.1, Fraction(1, 10), Fraction(10**400), Fraction(10**401)]
    candidates = Candidates.of(values)
    assert find_all(candidates, [(Fraction(value),) for value in values]) == [0, 1, 2, 3]
    assert find_all(candidates, [(Fraction(1, 10) + Fraction(1, 10**40),)]) == [None]
