"""True certificates that need the checker's finer tools, each with a false neighbour where there is one."""

from fractions import Fraction
from pathlib import Path

import literal
import pytest
from forge import (
    accepted,
    budget,
    certify,
    diagonal,
    matrix_proof,
    problem,
    prove,
    put,
    rejected,
    table,
)

import certified_gp as cgp
from certified_gp.checker.arithmetic.formal import enclose
from certified_gp.checker.model.kernels import entries
from certified_gp.checker.runs.problem import Problem

CASES = sorted(p for p in (Path(__file__).parents[1] / "cases").glob("*.json") if ".expected" not in p.name)
ZEROS = {"type": "sequence", "values": ["0"] * 3}


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_each_known_case(path):
    given = cgp.load_problem(path)
    result = cgp.run(given, digits=15)
    beyond = path.stem == "hard-general-matern" or result.to_dict()["reason"].endswith("-undecided")
    assert cgp.check(result.certificate(), problem=given.to_dict()).exit_code == 7 * beyond


@pytest.mark.parametrize(
    "kernel",
    [
        {"type": "rbf", "lengthscale": ["0.7", 3], "variance": "2/3"},
        {"type": "rbf", "dims": [1, 1]},
        {"type": "rbf", "variance": 0},
        {"type": "constant", "variance": 3},
        *[{"type": "matern", "nu": nu} for nu in ("1/2", "3/2", "5/2")],
        *[{"type": "rational_quadratic", "alpha": alpha} for alpha in (2, "0.75", 65)],
        *[{"type": "periodic", "period": [period, "1.7"], "lengthscale": [2, "0.5"]} for period in (12, 18)],
        {"type": "exp_sine_squared", "period": 20, "lengthscale": "0.9", "variance": 2},
        {"type": "polynomial", "degree": 3, "offset": "1/3"},
        {"type": "polynomial", "degree": 0},
        {"type": "tanimoto"},
        {
            "type": "product",
            "kernels": [{"type": "sum", "kernels": [{"type": "rbf"}, {"type": "tanimoto"}]}] * 2,
        },
    ],
)
def test_kernels_agree_with_their_definitions(kernel):
    document = problem(candidates=[[0, 0], [3, 4], [6, "1/3"], ["-2", "0.1"], [0, 0]], kernel=kernel)
    with budget():
        read = Problem(document)
        matrix = entries(read.kernel, read.points)
        for i, row in enumerate(literal.kernel_matrix(document)):
            for j, value in enumerate(row):
                found = enclose(matrix(i, j), 200)
                low, high = (end * Fraction(2) ** found.exponent for end in (found.low, found.high))
                assert low - literal.NOISE <= value <= high + literal.NOISE
                assert high - low <= abs(value) / 2**190


def with_another_pick(certificate, index):
    """The run stopped at an unavailable observation, so the pick is all that changes."""
    return put(certificate, "result.unobserved", index)


def one_step(**changes):
    document = problem(mean=0, oracle=None) | changes
    return prove(document | {"horizon": len(document["initial"]) + 1})


@pytest.mark.parametrize("lengthscale", ["1/50", "1e-6", "1e-300"])
@pytest.mark.parametrize("kind", ["rbf", "matern"])
def test_departures_far_below_any_precision(kind, lengthscale):
    """With y at the mean, the farthest candidate wins by the square of a kernel value."""
    kernel = {"type": kind, "lengthscale": lengthscale}
    certificate = one_step(candidates=[0, 1, 3, 2], kernel=kernel, initial=[{"index": 0, "y": 0}])
    if certificate["result"]["reason"] == "comparison-undecided":
        assert lengthscale == "1e-300"
        return
    assert certificate["result"]["unobserved"] == 2
    accepted(certificate)
    for other in (1, 3):
        rejected(with_another_pick(certificate, other), "A1", "is false")


def test_a_later_observation_that_is_much_nearer():
    accepted(
        prove(
            problem(
                candidates=[0, 300, 301, 150, 90],
                mean=0,
                horizon=4,
                oracle={"type": "table", "values": [-1] * 5},
            )
        )
    )


def test_a_known_value_against_a_distant_prior():
    """2 + 0 at the observed site, against 0 + 2 √1 plus a departure of exp(-5000)."""
    certificate = one_step(candidates=[0, 100], noise_variance=0, initial=[{"index": 0, "y": 2}])
    assert certificate["result"]["unobserved"] == 1
    accepted(certificate)
    rejected(with_another_pick(certificate, 0), "A1", "is false")


def test_the_difference_of_two_columns():
    initial = [{"index": j, "y": 1} for j in (0, 1)]
    certificate = one_step(candidates=[0, 200, -1, 1], initial=initial)
    accepted(certificate)
    rejected(with_another_pick(certificate, 5 - certificate["result"]["unobserved"]), "A1", "is false")


def test_a_near_tie_that_needs_a_finer_factor():
    initial = [{"index": j, "y": 1} for j in (0, 1)]
    certificate = one_step(candidates=[0, 40, -1, 39], initial=initial)
    assert max(factor["precision"] for factor in certificate["evidence"]["factors"]) > 1000
    accepted(certificate)
    rejected(with_another_pick(certificate, 5 - certificate["result"]["unobserved"]), "A1", "is false")


@pytest.mark.parametrize("error", [1, -1])
def test_the_schedule_against_a_close_fraction(error):
    """√β_0 is transcendental, and the other candidate's mean is within 10^-60 of it."""
    document = problem(
        candidates=[0, 1],
        kernel=table(diagonal(0, 1)),
        coefficients={"schedule": "gp-ucb"},
        horizon=1,
        oracle=ZEROS,
    )
    root = literal.as_fraction(literal.mp.sqrt(literal.real(literal.beta(document, 0))))
    document["mean"] = [str(root + Fraction(error, 10**60)), "0"]
    tables, best = [matrix_proof([["0x1"]], [([0], [1])])], int(error < 0)
    accepted(certify(document, [best], tables=tables))
    rejected(certify(document, [1 - best], tables=tables), "A1", "is false")


def test_an_exact_tie_through_an_exact_factor():
    """The columns differ and no permutation relates them: 1 + 2 √(9/4) = 0 + 2 √4."""
    rows = [[2, 1, 0], [1, "5/2", 0], [0, 0, 4]]
    certificate = one_step(
        candidates=[0, 1, 2],
        kernel=table(rows),
        noise_variance=2,
        mean=[-9, 1, 0],
        initial=[{"index": 0, "y": -9}],
    )
    assert certificate["result"]["unobserved"] == 1
    accepted(certificate)
    rejected(with_another_pick(certificate, 2), "A2", "is false")


def test_a_matrix_too_ill_conditioned_for_the_quick_pass():
    initial = [{"index": j, "y": "1"} for j in (0, 1)]
    for gap in ("1e-15", "1e-25"):
        document = problem(
            candidates=["0", gap, "1", "2.5"], mean=0, noise_variance=0, initial=initial, oracle=ZEROS
        )
        accepted(certify(document, bits=400))
        rejected(certify(document, [2], bits=400), "A1", "is false")


def test_a_factor_too_poor_to_screen_with_still_proves_wide_claims():
    accepted(certify(problem(), bits=30, pad=Fraction(1, 1000)))
    rejected(put(certify(problem(), bits=30), "result.best_scores", [["-9", "9"]] * 3), "E1", "not shown")


def test_balls_never_prove_a_tie():
    """After one noiseless observation of a line through 0, each score is exactly 0."""
    line = {"type": "polynomial", "degree": 1}
    document = problem(candidates=[3, 2, 0], mean=0, kernel=line, noise_variance=0, horizon=2, oracle=None)
    certificate = certify(document | {"initial": [{"index": 0, "y": "0"}]}, [0], "oracle-unavailable")
    exact = {"merged": 0, "precision": None, "rows": [["0x1"]]}
    certificate["evidence"]["factors"].append(exact)
    accepted(put(certificate, "evidence.steps.0.factors", [0, 1]))
    rejected(put(certificate, "evidence.steps.0.factors", [0]), "A1", "not shown")


def test_repeats_with_their_own_noise_merge():
    noises = ["1", "1/3", "0", "2", "1/7"]
    initial = [{"index": n // 3, "y": str(n), "noise_variance": noise} for n, noise in enumerate(noises)]
    document = problem(initial=initial, horizon=5)
    certificate = certify(document)
    merged = [{"index": 0, "y": "2", "noise_variance": "0"}, {"index": 1, "y": "0", "noise_variance": "2/15"}]
    factor = certify(problem(initial=merged, horizon=2))["evidence"]["factors"][0]
    accepted(put(certificate, "evidence.factors.0", factor | {"merged": 5}))


def test_an_exact_factor_with_fractions():
    proof = matrix_proof([["0x1p-3"], ["-0x1p-1", "0x1"]])
    accepted(
        certify(
            problem(candidates=[0, 1], mean=0, kernel=table([[2, 1], [1, 2]]), horizon=0, oracle=None),
            tables=[proof],
        )
    )


def test_a_state_to_a_thousand_digits():
    certificate = prove(problem(kernel={"type": "matern"}), digits=1000)
    accepted(certificate)
    low, high = map(Fraction, certificate["result"]["state"]["mean"][1])
    assert 0 < high - low < Fraction(1, 10**1000)
    moved = [str(high), str(2 * high - low)]
    rejected(put(certificate, "result.state.mean.1", moved), "E1", "is false")


@pytest.mark.slow
def test_a_factor_of_131072_bits():
    initial = [{"index": j, "y": 1} for j in (0, 1)]
    certificate = one_step(candidates=[0, 400, -1, 399], initial=initial, limits={"max_precision": 131072})
    assert max(factor["precision"] for factor in certificate["evidence"]["factors"]) >= 131072
    accepted(certificate)
