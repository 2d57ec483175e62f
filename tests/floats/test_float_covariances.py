"""Whole tables of covariances, against Arb's own solver."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from float_reference import BITS, all_kernels, float64_rung, inside, pairs_rung, point_sets, rows_at
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp.gp import covariances
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs import float64
from certified_gp.gp.rungs.float64 import SecondOrderRung
from certified_gp.numbers.arithmetic.balls import arb, arb_mat, ball, enclosure, working_precision
from certified_gp.numbers.exact.arrays import ExactArray


def true_table(prior, sites, noises, rows, columns):
    def block(first, second):
        return arb_mat([[prior.ball(int(i), int(j)) for j in second] for i in first])

    if not len(sites):
        return block(rows, columns)
    matrix = block(sites, sites)
    for i, noise in enumerate(noises):
        matrix[i, i] += ball(Fraction(noise))
    return block(rows, columns) - block(rows, sites) * matrix.solve(block(sites, columns))


@settings(max_examples=60)
@given(st.data(), st.sampled_from(all_kernels()), point_sets(), st.integers(1, 14), st.integers(-30, 30))
def test_each_float_rung_encloses_the_covariances(data, kernel, points, quiet, height):
    size, indices = Fraction(10) ** height, st.lists(st.integers(0, 7), min_size=1, max_size=7).map(np.array)
    prior = Prior(points, kernel * size, added=ExactArray.of(5))
    sites, rows = data.draw(indices), data.draw(indices)
    columns, history = data.draw(indices | st.just(rows)), rows_at(sites, size / 10**quiet)
    first, pairs = float64_rung(prior, history), pairs_rung(prior, history)
    with working_precision(BITS):
        truth = true_table(prior, sites, [row.noise for row in history], rows, columns)
        for rung in filter(None, [first, first and SecondOrderRung(first), pairs]):
            low, high = rung.covariances(rows, columns)
            assert all(inside(low[at], truth[at], high[at]) for at in np.ndindex(len(rows), len(columns)))
            assert quiet > 1 or (high - low).max() < 1e-7 * size
        high, low, radius = pairs.unrounded_covariances(rows, columns)
        for at in np.ndindex(high.shape):
            assert abs(truth[at] - arb(high[at]) - arb(low[at])) <= arb(radius[at])
        assert quiet > 1 or radius.max() < 1e-18 * size


@pytest.mark.parametrize("digits", [None, 6, 12, 15, np.int64(22), 30])
@pytest.mark.parametrize("count", [0, 12, pytest.param(110, marks=pytest.mark.slow)])
def test_a_table_has_its_digits(digits, count, monkeypatch):
    monkeypatch.setattr(covariances, "_TILE", 7)
    monkeypatch.setattr(float64, "_BATCH_WIDTH", 4)
    monkeypatch.setattr(float64, "_BATCH_ENTRIES", 4)
    x = np.random.default_rng(0).random((count + 12, 2))
    x[-1] += 30  # Its covariances are too small for pairs of doubles.
    kernel, noises = cgp.kernels.Matern(2.5, 0.5), [1e-4 * (row > 0) for row in range(count)]
    model = cgp.GP(kernel, noises).condition(x[:count], x[:count, 0])
    rows = [0, *range(count, count + 12), count]
    for columns in (None, rows[5:]):
        table = model.covariance(x[rows], None if columns is None else x[columns], digits)
        with working_precision(BITS):
            truth = true_table(Prior(ExactArray.of(x), kernel), range(count), noises, rows, columns or rows)
            truths = [list(map(enclosure, row)) for row in truth.tolist()]
        single, copy = table[-2][3], pickle.loads(pickle.dumps(table))
        assert copy == table
        assert table[-2][3] == single
        assert table.shape == (len(table), len(table[0])) == (14, len(columns or rows))
        for i, j in np.ndindex(table.shape):
            found, true = table[i][j], truths[i][j]
            assert found.overlaps(true)
            assert true in found or not found.width
            if digits is None:
                assert found.width < 1e-8
            else:
                assert found.width <= max(true.magnitude / 10 ** int(digits), Fraction(1, 100 ** int(digits)))
            assert columns or found == table[j][i]
        middles = [[float(entry.midpoint) for entry in row] for row in table]
        assert table.midpoints() == pytest.approx(np.array(middles), rel=1e-15, abs=0)


@pytest.mark.parametrize("digits", [None, 15])
def test_a_table_may_be_empty(digits):
    model = cgp.GP(cgp.kernels.RBF(), 0.1).condition([0, 1], [1, 2])
    assert model.covariance([], [1], digits) == []
    assert model.covariance([1], [], digits) == [[]]
