"""The enclosure of the best score, where a long history makes balls too costly for it."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest
from sampled_reference import mp

import certified_gp as cgp
from certified_gp.acquisitions import EI
from certified_gp.judging.lists import selection

X = np.linspace(0, 1, 40)
Y, POINTS, BEST = np.sin(6 * X), [0.26, 0.6, 0.9], 1.002


@cache
def true_logarithm(noise):
    """Of EI at the first point, which is the best. It is deep in the tail, so doubles give few digits."""

    def kernel(rows, columns):
        return mp.matrix([[mp.exp(-8 * (mp.mpf(a) - mp.mpf(b)) ** 2) for b in columns] for a in rows])

    cross = kernel(X, POINTS[:1])
    weights = mp.cholesky_solve(kernel(X, X) + noise * mp.eye(len(X)), cross)
    deviation = mp.sqrt(1 - mp.fdot(weights, cross))
    u = (mp.fdot(weights, Y.tolist()) - BEST) / deviation
    return Fraction(str(mp.log(deviation * (mp.npdf(u) + u * mp.ncdf(u)))))


@pytest.mark.parametrize(
    ("noise", "costly_rows", "least", "most"),
    [(1e-10, len(X), 1e-3, 3 / 8), (1e-10, len(X) + 1, 0, 1e-9), (1e-12, len(X), 0, 1e-9)],
    ids=["doubles-do", "a-short-history", "too-wide-even-so"],
)
def test_a_long_history_may_get_a_wider_enclosure_that_is_true(noise, costly_rows, least, most, monkeypatch):
    monkeypatch.setattr(selection, "_COSTLY_ROWS", costly_rows)
    choice = cgp.choose(cgp.GP(cgp.kernels.RBF(0.25), noise).condition(X, Y), EI(BEST), POINTS)
    found, true = choice.log_score, true_logarithm(noise)
    assert choice.index == 0
    assert found.low <= true <= found.high
    assert least <= found.width / (1 + abs(true)) <= most
    assert cgp.check(choice.certificate()).verdict == "proved"
