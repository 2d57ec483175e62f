"""The whole-array proofs for large matrices, against exact elimination and the independent checker."""

from fractions import Fraction

import flint
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp.gp.definiteness.decision import decide, table_prior
from certified_gp.gp.definiteness.float_definiteness import proved_factor
from certified_gp.numbers.arithmetic import rational_null_space
from certified_gp.numbers.arithmetic.rational_null_space import whole_null_space
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray


def assert_null_space(matrix):
    size = len(matrix)
    found = whole_null_space(matrix.ravel().tolist(), np.arange(size * size).reshape(size, size))
    assert len(found.eliminated) == size - flint.fmpz_mat(matrix.tolist()).rank()
    for column, vector in zip(found.eliminated, found.vectors(), strict=True):
        assert next(iter(vector)) == column
        assert vector[column] > 0
        assert set(vector) & set(found.eliminated) == {column}
        assert not any(sum(matrix[:, j] * weight for j, weight in vector.items()))


@settings(max_examples=30)
@given(st.integers(1, 30), st.integers(0, 12), st.sampled_from([1, 4, 30, 62]), st.integers(0, 99))
def test_lifting_finds_the_whole_null_space(size, rank, bits, seed):
    random = np.random.default_rng(seed)
    factor = random.integers(-(2**bits), 2**bits, (size, rank)).astype(object)
    assert_null_space((factor * random.choice([-1, 1], rank)) @ factor.T + np.zeros((size, size), object))


def test_a_prime_that_hides_part_of_the_rank_is_passed_over():
    prime = next(rational_null_space._primes(3, 25))
    matrix = np.array([[1, 1, 0], [1, 1 + prime, 0], [0, 0, 0]], dtype=object)
    assert next(rational_null_space._primes(3, (1 + prime).bit_length())) == prime
    assert_null_space(matrix)


def test_a_wrong_guess_at_the_denominator_proves_nothing(monkeypatch):
    true_guess, wrong = rational_null_space._System.approx_denominator, [1, 3]
    monkeypatch.setattr(
        rational_null_space._System,
        "approx_denominator",
        lambda system, columns: wrong.pop() if wrong else true_guess(system, columns),
    )
    assert_null_space(np.outer([7, 2, 5], [7, 2, 5]).astype(object))
    assert not wrong


def test_a_rank_that_would_take_too_long_is_refused(monkeypatch):
    monkeypatch.setattr(limits, "SINGULAR_PRODUCTS", 10**5)
    factor = np.random.default_rng(0).integers(-9, 10, (70, 30))
    with pytest.raises(cgp.LimitError, match="prove the rank"):
        cgp.certify_psd(factor @ factor.T)


def with_least_eigenvalue(size, least, seed=0):
    """A singular Gram matrix plus `least` times I, in badly matched units, as fractions."""
    random = np.random.default_rng(seed)
    factor = random.integers(-3, 4, (size, size // 2))
    units = np.array([Fraction(10) ** int(power) for power in random.integers(-40, 40, size)])
    return (factor @ factor.T + least * np.eye(size, dtype=object)) * units * units[:, None]


@settings(max_examples=25)
@given(st.integers(2, 12), st.integers(5, 34), st.sampled_from([-1, 0, 1]), st.integers(0, 99))
def test_pairs_prove_definite_only_what_is(size, digits, sign, seed):
    matrix = with_least_eigenvalue(size, Fraction(sign, 10**digits), seed)
    found = proved_factor(table_prior(ExactArray.of(matrix)), np.arange(size))
    if found is None:
        assert sign <= 0 or digits > 20
        return
    assert sign > 0
    factor = np.vectorize(Fraction)(found[0]) * np.array([Fraction(2) ** int(power) for power in found[1]])
    defects = factor @ matrix @ factor.T - np.eye(size, dtype=object)
    assert (defects * defects).sum() <= Fraction(1, 4)


def ill_conditioned(size):
    x = np.linspace(0, 1, size)
    return np.exp(-0.5 * (x[:, None] - x) ** 2 / 0.04) + 1e-14 * np.eye(size)


def gram(size, rank):
    factor = np.random.default_rng(0).integers(-3, 4, (size, rank))
    return factor @ factor.T


REPEATS = np.ix_(*[[*range(66), 3, 3, 65]] * 2)


@pytest.mark.parametrize(
    ("matrix", "verdict"),
    [
        (ill_conditioned(70), "positive-definite"),
        (ill_conditioned(66)[REPEATS], "positive-semidefinite"),
        (gram(68, 3) * Fraction(1, 30), "positive-semidefinite"),
        (np.zeros((65, 65)), "positive-semidefinite"),
        pytest.param(ill_conditioned(140), "positive-definite", marks=pytest.mark.slow),
        pytest.param(gram(140, 70), "positive-semidefinite", marks=pytest.mark.slow),
    ],
)
def test_the_checker_accepts_what_whole_arrays_proved(matrix, verdict):
    result = cgp.certify_psd(matrix)
    assert result.verdict == verdict
    assert result._decision.in_floats or not matrix.any()
    assert cgp.check(result.certificate()).exit_code == 0


def test_a_kernel_without_theorem_is_proved_in_pairs_despite_repeated_candidates():
    kernel = cgp.kernels.Matern("5/2", 3) - cgp.kernels.Matern("5/2", 3, variance="0.5")
    points = np.array([*range(70), 5]) / 64
    problem = cgp.Problem(candidates=points, kernel=kernel, noise_variance=1, horizon=0, coefficients=1)
    decision = decide(problem.prior())
    assert (decision.verdict, decision.in_floats) == ("positive-semidefinite", True)
    assert list(decision.nulls.eliminated) == [70]


@pytest.mark.parametrize(("samples", "verdict"), [(50, "positive-definite"), (4, "indefinite")])
def test_a_rounded_correlation_matrix_has_its_symmetric_part_decided(samples, verdict):
    matrix = np.corrcoef(np.random.default_rng(0).normal(size=(15, samples)))
    exact = np.vectorize(Fraction)(matrix)
    result = cgp.certify_psd(matrix)
    assert (result.verdict, result.symmetric_part.verdict) == ("not-symmetric", verdict)
    assert result.asymmetry == abs(exact - exact.T).max() > 0
    assert f"{(matrix != matrix.T).sum() // 2} such pairs" in result.message
    part = result.symmetric_part.certificate()
    stored = ExactArray.of(part["problem"]["values"])
    assert stored.values() == ((exact + exact.T) / 2).ravel().tolist()
    assert result.to_dict()["symmetric_part"]["verdict"] == verdict
    assert cgp.check(result.certificate()).exit_code == cgp.check(part).exit_code == 0
