"""The proved truths against mpmath, where each derivative is a difference of values."""

import copy
import math
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from oracle_references import (
    Wide,
    as_fraction,
    kernel_value,
    wide_covariance,
    wide_log_likelihood,
    wide_posterior,
)

from certified_gp import Enclosure, kernels, testing
from certified_gp.acquisitions import EI, PI
from certified_gp.testing.bands import Allowance, HeightBand

STEP = mpmath.mpf(2) ** -100
QUICK = {
    "matern": kernels.Matern(2.5, [0.6, 1.7], variance=1.3),
    "nested": (kernels.RBF(0.7, dims=[1]) + kernels.Polynomial(2, 0.5)) * kernels.Periodic([0.8, 1.1], 1.9),
}
SLOW = {
    "rbf": kernels.RBF([0.6, 1.7], variance=0.4),
    "matern12": kernels.Matern(0.5, 0.8),
    "matern32": kernels.Matern(1.5, 0.8),
    "rough": kernels.Matern(0.3, [0.6, 1.7]),
    "between": kernels.Matern(0.8, 0.9),
    "whole order": kernels.Matern(1, 0.9),
    "rational_quadratic": kernels.RationalQuadratic(1.5, [0.6, 1.7], variance=2),
    "periodic": kernels.Periodic(0.8, [1.9, 0.7]),
    "exp_sine_squared": kernels.ExpSineSquared(0.8, 1.9, dims=[0]),
    "linear": kernels.Polynomial(1, 0) + kernels.Polynomial(0, 2) + kernels.Constant(0.5),
    "tanimoto": kernels.Tanimoto(variance=1.5) * kernels.Polynomial(3, 1),
    "a column twice": kernels.RBF([0.6, 1.7, 0.9], dims=[1, 0, 1]),
}
KERNELS = [
    *(pytest.param(kernel, id=name) for name, kernel in QUICK.items()),
    *(pytest.param(kernel, id=name, marks=pytest.mark.slow) for name, kernel in SLOW.items()),
]


def small_case(kernel, noise=(0.1, 0.02, 0, 0.3)):
    """It has a repeat, a site without noise, and a candidate at an observed site."""
    return testing.Case(
        x=[[0.1, 0.9], [0.5, 0.2], [0.8, -0.7], [0.1, 0.9]],
        y=[0.3, -1.1, 0.7, 0.5],
        candidates=[[0.35, 0.6], [0.5, 0.2]],
        kernel=kernel,
        noise_variance=noise,
        prior_mean=0.2,
    )


def assert_encloses(case, quantity, expected):
    bands = case.truth.bands(quantity, Fraction(0), 16)
    for band, value in zip(map(bands.get, case.truth.places(quantity)), expected, strict=True):
        if value is None:
            assert band is None
            continue
        (low, high), slack = band.truth, Fraction(1, 10**40)
        assert low - slack <= as_fraction(value) <= high + slack, quantity
        assert high - low < Fraction(1, 10**15)


def difference(function, fields, *path):
    """The central difference in the number at `path`."""
    ends = []
    for step in (STEP, -STEP):
        holder = moved = copy.deepcopy(fields)
        for key in path[:-1]:
            holder = holder[key]
        holder[path[-1]] += step
        ends.append(np.array(function(moved), dtype=object))
    return (ends[0] - ends[1]) / (2 * STEP)


@pytest.mark.parametrize("kernel", KERNELS)
@mpmath.workdps(90)
def test_the_gradient_of_the_likelihood(kernel):
    case = small_case(kernel)
    fields = case.to_dict()
    assert_encloses(case, "log_likelihood", [wide_log_likelihood(fields)])
    for quantity, shape in case.truth.shapes.items():
        if name := quantity.partition("/")[2]:
            *places, name = name.split(".")
            path = [part for place in places for part in ("kernels", int(place))]
            path = [name] if name in fields else ["kernel", *path, name]
            paths = [[*path, i] for i in range(shape[0])] if shape else [path]
            assert_encloses(case, quantity, [difference(wide_log_likelihood, fields, *p) for p in paths])


@pytest.mark.parametrize("kernel", KERNELS)
@mpmath.workdps(90)
def test_the_gradients_in_x(kernel):
    case = small_case(kernel)
    fields, is_rough = case.to_dict(), case.kernel.get("nu", 1) <= 0.5
    found = [
        [None, None]
        if is_rough and row == 1
        else difference(lambda moved: wide_posterior(moved)[:2], fields, "candidates", row, column)[:, row]
        for row, column in np.ndindex(2, 2)
    ]
    assert_encloses(case, "mean_gradient", [mean for mean, _ in found])
    assert_encloses(case, "variance_gradient", [variance for _, variance in found])


@mpmath.workdps(90)
def test_a_shared_noise_and_the_covariance():
    case = small_case(QUICK["matern"], 0.1)
    fields = case.to_dict()
    slope = difference(wide_log_likelihood, fields, "noise_variance")
    assert_encloses(case, "log_likelihood_gradient/noise_variance", [slope])
    points = fields["candidates"]
    prior, cross = (
        mpmath.matrix([[kernel_value(case.kernel, a, b, Wide) for b in points] for a in rows])
        for rows in (points, fields["x"])
    )
    assert_encloses(case, "covariance", list(prior - cross.T * wide_covariance(fields) ** -1 * cross))


def test_tanimoto_has_no_gradient_only_between_two_zero_vectors():
    case = testing.Case(x=[[1, 0]], y=[3], candidates=[[0, 0]], kernel=kernels.Tanimoto(), noise_variance=0.5)
    # Near 0 the kernel is x₀ to first order, and the weight is 3/1.5.
    testing.assert_gradients(case, [[2, 0]], [[0, 0]])
    assert case.replace(x=[[0, 0]]).truth.bands("mean_gradient", Fraction(0), 16) == {}


def wide_log_score(rule, gain, variance):
    gain, variance = (mpmath.mpf(value.numerator) / value.denominator for value in (gain, variance))
    if variance <= 0:
        return mpmath.log(max(gain, 0) if rule == "ei" else int(gain > 0))
    u = gain / mpmath.sqrt(variance)
    return mpmath.log(mpmath.ncdf(u) if rule == "pi" else gain * mpmath.ncdf(u) + gain / u * mpmath.npdf(u))


@pytest.mark.parametrize("rule", ["ei", "pi"])
@pytest.mark.parametrize("gain", ["-1e9", "-1e6", "-40", "-1", "-0.001", "0.001", "3", "40"])
@mpmath.workdps(120)
def test_the_band_of_a_log_score_is_its_range_over_the_allowed_errors(rule, gain):
    gain, error, slack = Fraction(gain), Fraction(1, 64), Fraction(1, 1000)
    for variance in (Fraction(2), Fraction(1, 100)):
        moments, score = (Enclosure.point(gain), Enclosure.point(variance)), {"ei": EI, "pi": PI}[rule](0)
        band = HeightBand(score, moments, Fraction(2), Allowance(error, error / 2), slack, 192)
        steps = [error * n / 2 for n in range(-2, 3)]
        values = [wide_log_score(rule, gain + a, variance + b) for a in steps for b in steps]
        ends = (min(values), -slack), (max(values), slack), (values[12], 0)
        spans = *band.ends, band.truth
        for (value, step), (low, high) in zip(ends, spans, strict=True):
            if value == -mpmath.inf:
                assert low == high == -math.inf
            else:
                assert low - Fraction(1, 10**70) <= as_fraction(value) + step <= high + Fraction(1, 10**70)
                assert high - low < Fraction(1, 10**25)


@pytest.mark.parametrize(("slack", "count"), [(Fraction(0), 0), (Fraction(1, 4), 19)])
def test_a_wide_enclosure_of_the_moments_accepts_only_what_all_moments_in_it_do(slack, count):
    wide, error = Enclosure(Fraction(1), Fraction(2)), Fraction(1, 4)
    band = HeightBand(EI(0), (wide, wide), Fraction(1), Allowance(error, error), slack, 64)
    least, most = (as_fraction(wide_log_score("ei", end, end)) for end in (2 - error, 1 + error))
    values = [Fraction(n, 100) for n in range(-200, 200)]
    accepted = [value for value in values if band.accepts(value)]
    right = [value for value in values if least - slack <= value <= most + slack]
    assert {*right[1:-1]} <= {*accepted} <= {*right}
    assert len(right) == count
    assert band.outer[0] < band.truth[0] < band.truth[1] < band.outer[1]
