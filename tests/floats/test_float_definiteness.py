from fractions import Fraction

import numpy as np
import pytest
from float_reference import BITS
from hypothesis import given, settings
from hypothesis import strategies as st

from certified_gp import kernels
from certified_gp.gp.definiteness import float_definiteness as floats
from certified_gp.gp.definiteness.decision import table_prior
from certified_gp.gp.prior.prior import Prior
from certified_gp.numbers.arithmetic.balls import arb, ball, working_precision
from certified_gp.numbers.arithmetic.float_forms import form_enclosures
from certified_gp.numbers.exact.arrays import ExactArray


def proves_definite(values):
    return floats.proves_definite(table_prior(values))


def refutation(values):
    return floats.proved_witness(table_prior(values))


def exact_form(values, witness):
    assert list(witness.indices) == sorted(set(witness.indices))
    terms = list(zip(witness.indices, witness.vector, strict=True))
    return sum(a * sum(b * values.at(i, j) for j, b in terms) for i, a in terms)


def is_definite(values):
    rows = [list(values.row(i)) for i in range(len(values))]
    while rows and rows[0][0] > 0:
        first, *rest = rows
        rows = [[a - row[0] * b / first[0] for a, b in zip(row[1:], first[1:], strict=True)] for row in rest]
    return not rows


def rbf(count, length=0.3):
    x = np.linspace(0, 1, count) / length
    return np.exp(-(np.subtract.outer(x, x) ** 2) / 2)


@given(st.data(), st.integers(1, 4))
def test_forms_are_exact(data, size):
    entries = st.floats(allow_nan=False, allow_infinity=False)
    matrix = np.array(data.draw(st.lists(entries, min_size=size**2, max_size=size**2))).reshape(size, size)
    vector = data.draw(st.lists(st.integers(-(2**1100), 2**1100), min_size=size, max_size=size))
    truth = sum(Fraction(value) * vector[i] * vector[j] for (i, j), value in np.ndenumerate(matrix))
    forms = list(form_enclosures(matrix, vector))
    assert all(form.low <= truth <= form.high for form in forms)
    assert forms[-1].width == 0


@settings(max_examples=150)
@given(
    st.integers(0, 2**32), st.integers(2, 7), st.integers(3, 20), st.sampled_from([-1, 0, 1]), st.booleans()
)
def test_verdicts_near_singular_matrices_are_true(seed, size, digits, side, rounded):
    generator = np.random.default_rng(seed)
    factor = generator.integers(-99, 99, (size, size - 1)).astype(object) * Fraction(1, 70)
    matrix = factor @ factor.T + np.eye(size, dtype=object) * Fraction(side, 10**digits)
    scales = np.array([Fraction(10) ** power for power in generator.integers(-120, 120, size).tolist()])
    matrix = matrix * np.outer(scales, scales)
    values = ExactArray.of(matrix.astype(float) if rounded else matrix)
    proved, witness = proves_definite(values), refutation(values)
    assert not proved or is_definite(values)
    assert witness is None or exact_form(values, witness) < 0
    if digits <= 12 and side:
        assert (proved, witness is None) == (side > 0, side > 0)


@pytest.mark.parametrize("scale", [5e-324, 1e-300, 1, 1e300])
def test_scale_does_not_matter(scale):
    assert proves_definite(ExactArray.of(np.array([[2, 1], [1, 2]]) * scale))
    assert not proves_definite(ExactArray.of(np.ones((2, 2)) * scale))
    assert refutation(ExactArray.of(np.ones((2, 2)) * scale)) is None
    assert refutation(ExactArray.of(np.array([[1, 2], [2, 1]]) * scale)).vector == (1, -1)


@pytest.mark.parametrize("jitter", [1e-6, 1e-11])
def test_a_jittered_kernel_matrix_is_proved(jitter):
    assert proves_definite(ExactArray.of(rbf(450) + jitter * np.eye(450)))


def test_lapack_is_not_trusted(monkeypatch):
    matrix = np.eye(400)
    matrix[399, 0] = matrix[0, 399] = 1
    monkeypatch.setattr(np.linalg, "cholesky", lambda given, upper: np.diag(np.sqrt(given.diagonal())))
    assert proves_definite(ExactArray.of(np.eye(400)))
    assert not proves_definite(ExactArray.of(matrix))


@pytest.mark.parametrize("count", [20, 100, 600])
@pytest.mark.parametrize("spelling", [None, "{!r}", "{:.6f}"])
def test_a_rounded_kernel_matrix_gets_a_short_witness(count, spelling):
    matrix = rbf(count)
    if spelling:
        distinct, codes = np.unique(matrix, return_inverse=True)
        values = ExactArray.of_numbers([Fraction(spelling.format(v)) for v in distinct.tolist()]).take(codes)
    else:
        values = ExactArray.of(matrix)
    witness = refutation(values)
    assert len(witness.indices) <= 30
    assert exact_form(values, witness) < 0


@pytest.mark.parametrize(
    ("matrix", "length"),
    [
        ([[1, 0], [0, -1e-300]], 1),
        ([[0, 1], [1, 0]], 2),
        ([[0, 1e-9], [1e-9, 1]], 2),
        (2.5 * np.eye(3) - 1, 3),
    ],
)
def test_small_witnesses(matrix, length):
    values = ExactArray.of(matrix)
    witness = refutation(values)
    assert len(witness.indices) == length
    assert exact_form(values, witness) < 0


def test_what_doubles_cannot_see_is_left_open():
    for matrix in ([[0, 0], [0, 0]], [["1e400", 1], [1, 1]], [["0.01", "0.07"], ["0.07", "0.49"]]):
        assert not proves_definite(ExactArray.of(matrix))
        assert refutation(ExactArray.of(matrix)) is None


def test_kernels_without_a_theorem():
    points = ExactArray.of(np.random.default_rng(0).random((200, 2)))
    definite = Prior(points, kernels.Matern(0.5, "0.1") - kernels.Constant("0.001"))
    assert floats.proves_definite(definite)
    assert floats.proved_witness(definite) is None
    assert floats.proved_witness(Prior(points, kernels.RBF() - kernels.RBF(variance="0.9"))) is None
    indefinite = Prior(points, kernels.ExpSineSquared(1, "0.6"))
    assert not floats.proves_definite(indefinite)
    witness = floats.proved_witness(indefinite)
    terms = list(zip(witness.indices, witness.vector, strict=True))
    assert len(terms) < 10
    with working_precision(BITS):
        assert sum((ball(a * b) * indefinite.ball(i, j) for i, a in terms for j, b in terms), arb(0)) < 0
