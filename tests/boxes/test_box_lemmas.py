"""The remainders of lemmas X3, X4 and X10, against the true errors of interpolation."""

from fractions import Fraction
from itertools import product
from math import prod

import numpy as np
import pytest
from box_reference import Reference, kernel_value, precision, real, sampled
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.acquisitions import UCB
from certified_gp.judging.boxes.clearance import Clearance
from certified_gp.judging.boxes.interpolation import Features
from certified_gp.judging.boxes.outputs import BoxOutput
from certified_gp.judging.model import Output

KERNELS = [
    kernels.RBF([1, 0.5], variance=3),
    2 * kernels.RBF(1, dims=[0]) * kernels.RBF([2, 1, 3], dims=[0, 1, 1]),
    kernels.RBF(1) + 0.5,
    kernels.Matern(0.5, [1, 2]),
    kernels.Matern(1.5, 1),
    kernels.Matern(2.5, [2, 1], variance=0.25),
    kernels.RationalQuadratic(0.5, 1),
    kernels.Matern(3.5, 1, dims=[0]) * kernels.Matern(0.5, 4, dims=[1]) + kernels.RBF(0.3),
]


def true_error(kernel, widths, shares, stretch):
    """The least ‖ψ(x) − c·E ψ(v)‖ with 1 ≤ c ≤ 1 + stretch."""
    x = [real(width * share) for width, share in zip(widths, shares, strict=True)]
    ends = [((real(0), real(1 - s)), (real(w), real(s))) for w, s in zip(widths, shares, strict=True)]
    vertices = [([end for end, _ in v], prod(weight for _, weight in v)) for v in product(*ends)]
    a = sum(weight * kernel_value(kernel, x, v) for v, weight in vertices)
    b = sum(p * q * kernel_value(kernel, v, w) for v, p in vertices for w, q in vertices)
    c = min(max((a / b).mid(), real(1)), 1 + real(stretch))
    return abs((kernel_value(kernel, x, x) - 2 * c * a + c * c * b).mid()).sqrt()


sizes = st.builds(lambda m, e: Fraction(m, 8) * Fraction(2) ** e, st.integers(8, 15), st.integers(-16, 4))


@settings(max_examples=60)
@given(
    st.sampled_from(KERNELS),
    st.tuples(sizes, sizes),
    st.tuples(*[st.fractions(0, 1, max_denominator=40)] * 2),
)
def test_no_point_of_a_cell_is_further_than_the_remainder(kernel, widths, shares):
    remainder = Features(kernel, 2).remainder(dict(enumerate(widths)))
    if remainder is None:
        assert kernel in KERNELS[:2]
        assert max(widths) > 0.8
        return
    with precision(400):
        assert true_error(kernel, widths, shares, remainder.stretch) <= real(remainder.error)


@pytest.mark.parametrize("kernel", KERNELS, ids=repr)
def test_the_remainder_is_nearly_attained_at_the_centre(kernel):
    widths = Fraction(1, 16), Fraction(1, 32)
    remainder = Features(kernel, 2).remainder(dict(enumerate(widths)))
    with precision(400):
        ratio = real(remainder.error) / true_error(kernel, widths, [Fraction(1, 2)] * 2, remainder.stretch)
    assert 1 <= ratio < (1.5 if "nu=0.5" in repr(kernel) else 1.2)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.sampled_from([KERNELS[3], KERNELS[7]]), st.integers(0, 9), st.integers(3, 30), st.integers(3, 9))
def test_clear_cells_bend_no_more_than_their_remainder(kernel, seed, power, steps):
    """The cell lies a few of its own widths from an observation, where the posterior bends most."""
    posterior, width = sampled(kernel, 3, 2, noise=0, seed=seed), 2.0**-power
    output = BoxOutput(Output.of(posterior), cgp.Box([-9, -9], 9))
    corner = np.round(posterior.x.nearest[0] / width + 2.0**steps) * width
    vertices = corner + width * np.array([*product((0, 1), repeat=2)])
    clearance, widths = Clearance(output, 1e-9), dict.fromkeys((0, 1), Fraction(width))
    error = clearance.errors(clearance.distances(vertices), widths).min()
    mean, both = Reference(posterior, UCB(0)), Reference(posterior, UCB(1))
    with precision(200):
        bends = [
            score(corner + width / 2) - sum(map(score, vertices)) / 4 for score in (mean.score, both.score)
        ]
        assert abs(bends[0]) <= output.norm * error
        assert bends[1] - bends[0] <= error
    assert power < 20 or steps < 7 or error < output.features.remainder(widths).error / 20
