import pickle
from fractions import Fraction

import literal
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import gram_tables, problems

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.gp.definiteness.decision import decide


@st.composite
def borderline_matrices(draw):
    """Gram matrices, nudged by amounts that no fixed precision sees, and badly scaled."""
    size = draw(st.integers(1, 5))
    matrix = [[Fraction(value) for value in row] for row in draw(gram_tables(size))]
    for _ in range(draw(st.integers(0, 2))):
        i, j = draw(st.integers(0, size - 1)), draw(st.integers(0, size - 1))
        matrix[i][j] += draw(st.sampled_from([-1, 1])) * Fraction(
            1, 10 ** draw(st.sampled_from([0, 17, 60, 400]))
        )
        if draw(st.integers(0, 9)):
            matrix[j][i] = matrix[i][j]
    units = [Fraction(10) ** draw(st.sampled_from([0, 0, -150, 150])) for _ in range(size)]
    return [[matrix[i][j] * units[i] * units[j] for j in range(size)] for i in range(size)]


def assert_witness_refutes(result, matrix):
    witness = result.to_dict()["witness"]
    assert literal.quadratic_form(matrix, witness["indices"], witness["vector"]) < 0


@settings(max_examples=200)
@given(borderline_matrices(), st.sampled_from(["auto", "ball", "exact"]))
def test_verdicts_are_those_of_the_principal_minors(matrix, backend):
    result = cgp.certify_psd(matrix, backend=backend)
    assert result.verdict == literal.psd_verdict(matrix)
    if result.verdict == "indefinite":
        assert_witness_refutes(result, matrix)


@given(problems())
def test_deciding_a_kernel_never_contradicts_its_theorem(document):
    decision = decide(problem_from_dict(document).prior(), max_precision=512)
    assert decision.is_psd or decision.verdict == "undecided"
    kernel = literal.kernel_matrix(document)
    if decision.is_psd:
        assert (decision.verdict == "positive-definite") == (literal.solve(kernel, []) is not None)


@pytest.mark.parametrize("size", [12, 40, 200])
def test_a_rounded_rbf_table_is_refuted_with_advice(size):
    x = np.linspace(0, 1, size)
    table = np.exp(-((x[:, None] - x) ** 2) / 8)
    result = cgp.certify_psd(table)
    assert result.verdict == "indefinite"
    assert_witness_refutes(result, [list(map(Fraction, row)) for row in table.tolist()])
    assert "least eigenvalue is at most -" in result.message
    assert "name that kernel" in result.message


@pytest.mark.parametrize(("size", "rank"), [(60, 7), (200, 199)])
def test_large_singular_tables_are_proved_with_their_rank(size, rank):
    factor = np.random.default_rng(0).integers(-3, 4, (size, rank))
    result = cgp.certify_psd(factor @ factor.T)
    assert result.verdict == "positive-semidefinite"
    assert f"rank {np.linalg.matrix_rank(factor)}" in result.message


def test_more_bits_settle_what_few_leave_undecided():
    kernel = cgp.kernels.RBF(1) + cgp.kernels.Constant(variance="-1e-80")
    arguments = {"candidates": [Fraction(i, 100) for i in range(8)], "noise_variance": 1, "horizon": 0}
    few, enough = (
        cgp.run(cgp.Problem(**arguments, kernel=kernel, coefficients=1, limits={"max_precision": bits}))
        for bits in (32, 1024)
    )
    assert (few.status, few.reason) == ("inadmissible-model", "kernel-psd-undecided")
    assert enough.status == "complete"


def test_repeated_candidates_do_not_block_a_kernel_without_theorem():
    kernel = cgp.kernels.RBF(1) - cgp.kernels.RBF(3, variance="0.1")
    problem = cgp.Problem(candidates=[0, 2, 2, 4], kernel=kernel, noise_variance=1, horizon=0, coefficients=1)
    assert cgp.run(problem).status == "complete"


def test_tables_that_are_only_psd_together_are_admitted():
    kernel = cgp.kernels.Matrix([[1, 2], [0, -1]]) + cgp.kernels.Matrix([[1, -2], [0, 3]])
    problem = cgp.Problem(candidates=[0, 1], kernel=kernel, noise_variance=0, horizon=0, coefficients=1)
    assert [v.low for v in cgp.run(problem).state.variance] == [2, 2]


def test_verdicts_have_truth_values_only_when_decided():
    assert cgp.certify_psd([[0]]).verdict
    assert not cgp.certify_psd([[-1]])
    with pytest.raises(cgp.UndecidedError):
        bool(cgp.Verdict.UNDECIDED)
    assert pickle.loads(pickle.dumps(cgp.certify_psd([[1, 1], [1, 1]]))).verdict == "positive-semidefinite"


@pytest.mark.parametrize("matrix", [[], [[1, 2]], [[1], [2, 3]], [[float("nan")]], [1, 2], "text", [[True]]])
def test_what_is_no_square_matrix_is_an_error(matrix):
    with pytest.raises(cgp.InputError):
        cgp.certify_psd(matrix)
