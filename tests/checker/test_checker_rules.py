"""The clauses of the rules one by one: a true certificate, and the smallest change that makes it false."""

import json
from fractions import Fraction
from pathlib import Path

import pytest
from forge import (
    accepted,
    bare,
    certify,
    diagonal,
    hints,
    matrix_certificate,
    matrix_proof,
    problem,
    prove,
    put,
    rejected,
    table,
    witness,
)

from certified_gp.checker import check
from certified_gp.checker.runs.result import FAULTS

STORED = Path(__file__).parent / "stored"
ONE = [{"index": 0, "y": "1"}]


def stored(name):
    return json.loads((STORED / f"{name}.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("path", sorted(STORED.glob("*.json")), ids=lambda path: path.stem)
def test_stored_certificates_verify_for_ever(path):
    """Never regenerate these files: they are what users of version 1 have on their disks."""
    accepted(path)


FAULTY = [
    ("no-candidates", {"candidates": [], "mean": 0}),
    ("no-candidates", {"candidates": {"grid": [{"start": 0, "stop": 1, "count": 0}]}, "mean": 0}),
    *[("invalid-horizon", {"horizon": horizon}) for horizon in (-1, "5/2", "nan", "inf")],
    ("too-much-initial-data", {"initial": ONE * 4}),
    ("not-finite", {"candidates": [0, 1, 2, 3, "inf"]}),
    ("not-finite", {"candidates": {"grid": [{"start": 0, "stop": "inf", "count": 5}]}}),
    ("not-finite", {"mean": "1e39", "numbers": "binary32"}),
    ("not-finite", {"noise_variance": float("nan")}),
    ("not-finite", {"options": {"added_variance": "inf"}}),
    ("not-finite", {"coefficients": ["-inf", 1, 1], "initial": ONE}),
    ("not-finite", {"coefficients": {"schedule": "gp-ucb", "delta": "nan"}}),
    ("not-finite", {"initial": [{"index": 0, "y": "nan"}]}),
    ("not-finite", {"kernel": {"type": "rbf", "variance": "inf"}}),
    ("not-finite", {"kernel": {"type": "rbf", "lengthscale": "inf"}}),
    ("not-finite", {"kernel": table(diagonal(1, 1, 1, 1, "nan"))}),
    *[
        ("site-not-a-candidate", {"initial": [site | {"y": 0}]})
        for site in ({"index": 5}, {"index": -1}, {"x": [1]}, {"x": [0, 0]})
    ],
    ("size-mismatch", {"mean": [0]}),
    ("size-mismatch", {"options": {"added_variance": [0] * 6}}),
    ("size-mismatch", {"kernel": table(diagonal(1, 1, 1, 1))}),
    ("size-mismatch", {"kernel": table([*diagonal(1, 1, 1, 1, 1)[:4], [1]])}),
    *[("size-mismatch", {"kernel": {"type": "rbf", "dims": [column]}}) for column in (1, -1)],
    *[("size-mismatch", {"kernel": {"type": "periodic", "period": scales}}) for scales in ([], [1, 1])],
    ("size-mismatch", {"kernel": {"type": "exp_sine_squared", "dims": [0, 0], "period": [1, 1]}}),
    *[
        (
            "invalid-kernel-parameter",
            {"kernel": {"type": "product", "kernels": [{"type": kind, name: value}]}},
        )
        for kind, name, value in [
            ("rbf", "lengthscale", 0),
            ("periodic", "period", [-1]),
            ("matern", "nu", 0),
            ("rational_quadratic", "alpha", 0),
            ("polynomial", "degree", "1/2"),
            ("polynomial", "degree", -1),
        ]
    ],
    ("negative-noise", {"noise_variance": "-1e-999"}),
    ("negative-noise", {"initial": [{"index": 0, "y": 0, "noise_variance": -1}]}),
    *[
        ("invalid-coefficient", {"coefficients": b})
        for b in (None, -1, {"beta": -1}, [1, 1], [1, None, 1], [1, 1, -1])
    ],
    *[("invalid-coefficient", {"coefficients": {"schedule": "gp-ucb", "delta": delta}}) for delta in (0, 1)],
]


@pytest.mark.parametrize(("reason", "changes"), FAULTY)
def test_v1_each_fault(reason, changes):
    accepted(bare(problem(**changes), reason))
    rejected(bare(problem(**changes), "horizon-reached"), "V1", reason)


@pytest.mark.parametrize("reason", FAULTS)
@pytest.mark.parametrize(
    "changes",
    [
        {"coefficients": [None, 0, 1], "initial": ONE, "noise_variance": 0},
        {"coefficients": -1, "initial": ONE * 3, "kernel": {"type": "rbf", "dims": [], "lengthscale": []}},
        {"noise_variance": "-1e-999", "numbers": "binary64", "horizon": "1e100"},
    ],
)
def test_v1_a_fault_that_is_not_there(reason, changes):
    rejected(bare(problem(**changes), reason), "V1", "does not have")


@pytest.mark.parametrize(
    ("name", "path", "value", "rule"),
    [
        ("invalid-nan-observation", "result.trace", [{"index": 0, "y": "0"}], "S1"),
        ("invalid-nan-observation", "result.status", "complete", "S1"),
        ("invalid-nan-observation", "evidence.kernel", {"tables": []}, "S1"),
        ("invalid-euclidean-periodic", "result.witness", None, "S1"),
        ("invalid-euclidean-periodic", "result.witness", witness([0], [1]), "V4"),
        ("invalid-euclidean-periodic", "result.witness.indices.0", -1, "V4"),
        ("invalid-euclidean-periodic", "result.witness.indices", [0, 1, 1], "V4"),
        ("invalid-euclidean-periodic", "result.reason", "kernel-not-symmetric", "V4"),
        ("psd-without-theorem", "evidence.kernel", {"tables": []}, "V2"),
        ("psd-without-theorem", "evidence.kernel", None, "V2"),
        ("psd-without-theorem", "evidence.kernel.whole.rows", [], "V3"),
        ("psd-without-theorem", "evidence.kernel.whole.precision", None, "V3"),
        ("psd-without-theorem", "problem.kernel.kernels.1.variance", "-0.9", "V3"),
        ("tie-rational", "evidence.kernel", {"tables": []}, "V2"),
        ("tie-rational", "evidence.steps.0.factors", [0], "S3"),
        ("tie-rational", "evidence.steps", [], "T3"),
        ("tie-rational", "result.delta_floors", [], "T3"),
        ("tie-rational", "result.delta_floors.0", "-1", "A4"),
        ("tie-rational", "result.trace", [{"index": 0, "y": "0"}] * 2, "T1"),
        ("tie-rational", "result.trace.0.index", -1, "T1"),
        ("tie-rational", "result.state", None, "S1"),
        ("tie-rational", "result.state.t", 0, "S1"),
        ("tie-rational", "result.state.mean", [["-9", "9"]], "E1"),
        ("tie-rational", "result.numbers", "binary64", "S1"),
        ("tie-rational", "result.extensions", ["minimize"], "S1"),
        ("tie-rational", "result.witness", witness([0], [1]), "S1"),
        ("tie-rational", "evidence.state", [], "S3"),
        ("tie-rational", "evidence.state", [-1], "S3"),
        ("tie-rational", "evidence.factors.0.merged", 2, "S3"),
        ("tie-rational", "evidence.factors.0.rows", [], "S3"),
        ("flow-rank-one", "result.witness.vector", ["0", "0"], "S2"),
        ("flow-rank-one", "problem.noise_variance", "1e-999", "S2"),
        ("flow-rank-one", "result.state.t", 2, "S1"),
        ("flow-observation-unavailable", "problem.oracle.values.1", "3", "S1"),
        ("flow-observation-unavailable", "problem.oracle.values.1", "nan", "S1"),
        ("flow-observation-unavailable", "result.reason", "oracle-not-finite", "S1"),
        ("replay-over-tolerance", "problem.selector.tolerance", None, "S1"),
        ("replay-over-tolerance", "problem.selector.tolerance", "100", "S1"),
        ("replay-over-tolerance", "problem.selector", {"type": "approximate", "tolerance": 1}, "S1"),
        ("replay-over-tolerance", "result.refused.delta", "1", "A1"),
        ("replay-over-tolerance", "result.refused.delta_floor", "100", "A4"),
        ("replay-over-tolerance", "evidence.steps.1.rival", None, "A4"),
        ("replay-over-tolerance", "evidence.steps.1.rival", -1, "A4"),
        ("tie-after-merging-repeats", "evidence.steps.0.ties", [], "A1"),
        ("tie-after-merging-repeats", "evidence.steps.0.ties.0.permutation", [0, 1], "A1"),
        ("tie-after-merging-repeats", "evidence.steps.0.ties.0.permutation", [1, 1], "A1"),
        ("tie-after-merging-repeats", "evidence.steps.0.ties.0.index", -1, "A1"),
        ("matrix-singular", "result.verdict", "indefinite", "M1"),
        ("matrix-singular", "result.witness", witness([0], [1]), "M1"),
        ("matrix-indefinite", "result.verdict", "not-symmetric", "V4"),
    ],
)
def test_one_changed_value(name, path, value, rule):
    rejected(put(stored(name), path, value), rule)


@pytest.mark.parametrize(
    "kernel",
    [
        {"type": "polynomial", "degree": 1, "offset": -1},
        {"type": "exp_sine_squared", "dims": [0, 0], "period": 3},
    ],
)
def test_v2_the_conditions_of_the_theorem(kernel):
    rejected(certify(problem(kernel=kernel, horizon=0)), "V2", "lemma K1")


@pytest.mark.parametrize(
    ("rows", "null", "words"),
    [
        (diagonal(-1, 0), [([0, 1], [0, 1])], "starts with 0"),
        ([[-1, -1], [-1, -1]], [([0, 1], [1, -1]), ([1, 0], [1, -1])], "another null vector"),
        (diagonal(-1, 1), [([0, 0], [1, -1])], "one entry for each index"),
    ],
)
def test_v3_null_vectors_that_would_hide_a_negative_direction(rows, null, words):
    rejected(matrix_certificate(rows, "positive-semidefinite", matrix_proof([["0x1"]], null)), "V3", words)


@pytest.mark.parametrize("precision", [None, 64])
@pytest.mark.parametrize("corner", [2, "1e3000"])
def test_v3_a_positive_diagonal_is_not_enough(precision, corner):
    proof = matrix_proof(hints(diagonal(1, 1)), precision=precision)
    rejected(matrix_certificate([[1, corner], [corner, 1]], "positive-definite", proof), "V3")


def test_v4_not_symmetric():
    rows = [[1, 0, 0], [0, 1, "1e-999"], [0, 0, 1]]
    for indices, verdict in (([2, 1], accepted), ([0, 1], lambda c: rejected(c, "V4", "equal"))):
        verdict(matrix_certificate(rows, "not-symmetric", witness=witness(indices, [])))
        document = problem(candidates=[0, 1, 2], mean=0, kernel=table(rows), oracle=None)
        verdict(bare(document, "kernel-not-symmetric", witness=witness(indices, [])))


def test_v4_a_form_that_needs_more_bits():
    kernel = {
        "type": "sum",
        "kernels": [{"type": "rbf"}, {"type": "rbf", "lengthscale": "1e-1", "variance": -1}],
    }
    document = problem(candidates=[0, "1e-40"], mean=0, kernel=kernel, oracle=None)
    accepted(bare(document, "kernel-indefinite", witness=witness([0, 1], [1, -1])))
    rejected(bare(document, "kernel-indefinite", witness=witness([0, 1], [1, 1])), "V4")


def test_s1_no_usable_pick():
    def replay(indices):
        return certify(problem(selector={"type": "replay", "indices": indices}), [1], "no-usable-pick")

    for indices in ([1], [1, 5], [1, -1]):
        accepted(replay(indices))
    rejected(replay([1, 4]), "S1")
    rejected(certify(problem(), [], "no-usable-pick"), "S1")


def test_s1_a_shortfall_equal_to_the_tolerance_is_within_it():
    def refusal(tolerance):
        selector = {"type": "replay", "indices": [0], "tolerance": tolerance}
        return certify(problem(selector=selector), [0], "tolerance-exceeded")

    accepted(refusal("0.29999999999999999999999999999"))
    rejected(refusal("0.3"), "S1", "is false")


def test_s1_there_is_no_solve_without_data():
    rejected(bare(problem(), "covariance-undecided"), "S1", "t = 0")


def test_s3_a_noiseless_repeat_cannot_be_merged_away():
    certificate = certify(problem(initial=ONE * 2, horizon=2))
    put(put(certificate, "problem.noise_variance", 0), "evidence.factors.0.merged", 2)
    rejected(certificate, "S3", "twice without noise")


def test_s3_equal_coordinates_are_not_one_site_under_a_table():
    initial = [{"index": j, "y": "1"} for j in (0, 1)]
    document = problem(
        candidates=[0, 0], mean=0, kernel=table(diagonal(1, 1)), initial=initial, horizon=2, oracle=None
    )
    accepted(
        put(certify(document, tables=[matrix_proof(hints(diagonal(1, 1)))]), "evidence.factors.0.merged", 2)
    )


def test_s3_no_factor_without_a_state():
    certificate = prove(problem(initial=ONE * 2, noise_variance=0))
    accepted(certificate)
    rejected(put(certificate, "evidence.state", [0]), "S3")


MIRROR = {
    "candidates": [-1, 1, -2, 2],
    "mean": 0,
    "horizon": 3,
    "oracle": {"type": "sequence", "values": ["0"]},
}


@pytest.mark.parametrize(
    "changes",
    [
        {"mean": [0, 0, 0, "1e-60"]},
        {"options": {"added_variance": [0, 0, 0, "1e-60"]}},
        {"initial": [{"index": 0, "y": "1"}, {"index": 1, "y": "1", "noise_variance": "0.0100001"}]},
        {"candidates": [-1, 1, -2, "2.0000000001"]},
    ],
)
def test_a1_each_condition_of_a_tie(changes):
    def tied(document):
        return put(certify(document, [2]), "evidence.steps.0.ties", [{"index": 3, "permutation": [1, 0]}])

    document = problem(**MIRROR, initial=[{"index": j, "y": "1"} for j in (0, 1)])
    accepted(tied(document))
    rejected(tied(document | changes), "A1", "lemma C2")


def test_a1_a_tie_must_keep_the_covariances_among_the_rows():
    """The two candidates have mirrored columns, but a third observation sits nearer to one of the pair."""
    rows = [[9, 0, 1, 2, 1], [0, 9, 0, 1, 2], [1, 0, 9, 1, 1], [2, 1, 1, 9, 0], [1, 2, 1, 0, 9]]
    initial = [{"index": j, "y": "0"} for j in range(3)]
    certificate = prove(problem(kernel=table(rows), mean=0, initial=initial, horizon=4))
    other = 7 - certificate["result"]["trace"][3]["index"]
    rejected(
        put(certificate, "evidence.steps.0.ties", [{"index": other, "permutation": [1, 0, 2]}]), "A1", "C2"
    )


def test_an_exact_factor_serves_only_rational_columns():
    certificate = certify(problem(initial=ONE, horizon=2))
    del certificate["result"]["best_scores"]
    exact = {"merged": 0, "precision": None, "rows": [["0x1"]]}
    certificate["evidence"]["factors"].append(exact)
    accepted(put(certificate, "evidence.steps.0.factors", [0, 1]))
    rejected(put(certificate, "evidence.steps.0.factors", [1]), "A1", "not shown")
    certificate = certify(problem(initial=ONE, horizon=1))
    rejected(put(certificate, "evidence.factors.0", exact), "E1", "not shown")


def test_what_is_undecided_has_no_truth_value():
    undecided = [
        matrix_certificate([[1]], "undecided"),
        bare(problem(), "kernel-psd-undecided"),
        certify(problem(), [], "comparison-undecided"),
        certify(problem(), [2], "covariance-undecided"),
        put(certify(problem(horizon=1)), "problem.kernel", {"type": "matern", "nu": "0.7"}),
    ]
    for certificate in undecided:
        report = check(certificate)
        assert (report.exit_code, report.verdict, report.refuted) == (7, "undecided", [])
        assert report.open
        for value in (report, report.verdict):
            with pytest.raises(TypeError, match="no truth value"):
                bool(value)
    rejected(put(undecided[-1], "result.trace.0.y", "9"), "T2")
    assert check(stored("tie-rational"))
    assert not check({})


def test_the_same_problem_in_other_words():
    labelled = {"one_hot": [1], "average_replicates": True, "assume_true_model": True}
    given = problem(
        candidates=[[x, label, 7] for x in (0, "0.5") for label in "bab"],
        mean="0.1",
        numbers="binary64",
        kernel={"type": "matern"},
        coefficients=[None, "3/2", 1.5],
        initial=[{"x": ["1/2", "b", 7], "y": 1}],
        oracle={"type": "table", "values": [1, None, 2, 5, "nan", None]},
        options=labelled,
    )
    plain = problem(
        candidates=[[x, label, 7] for x in (0, "0x1.0p-1") for label in "bab"],
        options=labelled,
        mean=[(0.1).hex()] * 6,
        kernel={"type": "matern", "nu": "2.5", "lengthscale": [1] * 4, "dims": [0, 1, 2, 3], "variance": 1},
        coefficients={"beta": "+.225E1"},
        initial=[{"index": 3, "y": "1."}],
        oracle={"type": "table", "values": ["3/2", None, "3/2", 4, "nan", 6]},
    )
    accepted(prove(plain), problem=given)
    accepted(prove(given) | {"problem": given}, problem=plain)
    rejected(prove(plain), "Q1", "mean", problem=given | {"numbers": "exact"})


@pytest.mark.parametrize(
    "changes",
    [
        {"kernel": {"type": "rbf", "lengthscale": 2}},
        {"noise_variance": 0},
        {"horizon": 4},
        {"description": "another"},
        {"mean": [0]},
        {"candidates": [0], "mean": 0, "oracle": None},
        {"acquisition": {"type": "ei"}},
        {"coefficients": [2, 2, 3]},
        {"coefficients": [2, 2]},
        {"initial": ONE},
        {"oracle": None},
        {"selector": {"type": "approximate", "tolerance": 0}},
        *[
            {"options": {name: value}}
            for name, value in (
                ("minimize", True),
                ("selectable", 4),
                ("added_variance", 1),
                ("assume_true_model", True),
            )
        ],
    ],
)
def test_q1_each_part_of_the_problem_counts(changes):
    rejected(certify(problem()), "Q1", problem=problem(**changes))


def test_q1_a_stored_sequence_is_compared_on_the_calls_made():
    answers = problem()["oracle"]["values"]
    certificate = prove(problem(oracle=None), oracle=lambda index, x: Fraction(answers[index]))
    assert certificate["problem"]["oracle"]["type"] == "sequence"
    accepted(certificate, problem=problem(oracle=None))
    accepted(certificate, problem=problem())
    last = certificate["result"]["trace"][-1]["index"]
    assert rejected(certificate, "Q1", problem=put(problem(), f"oracle.values.{last}", "9")).step == 2


def test_q1_a_grid_runs_fastest_along_its_last_axis():
    listed = problem(
        candidates=[[x, y, 4] for x in ("1", "2/3", "1/3", "0") for y in (5, 6)], mean=0, oracle=None
    )
    axes = [{"start": 1, "stop": 0, "count": 4}, [5, 6], {"start": 4, "stop": 4, "count": 1}]
    accepted(certify(listed | {"horizon": 0}), problem=listed | {"horizon": 0, "candidates": {"grid": axes}})


def test_q1_matrices():
    certificate = stored("matrix-indefinite")
    same = {"format": "certified-gp/matrix/1", "values": [[1, "4/2"], [2.0, 1]]}
    accepted(certificate, problem=same)
    rejected(certificate, "Q1", problem=put(same, "values.1.1", 2))
    rejected(certificate, "Q1", problem=problem())


def test_equal_points_of_a_grid_give_the_mean_of_their_values():
    oracle = {"type": "table", "values": ["1", "4", "7"]}
    grid = problem(candidates={"grid": [["0", "0", "1"]]}, mean="0", horizon=1, oracle=oracle)
    certificate = prove(grid | {"options": {"average_replicates": True}})
    assert Fraction(certificate["result"]["trace"][0]["y"]) == Fraction(5, 2)
    accepted(certificate)
    certificate["problem"]["candidates"] = {"grid": [["0", "0", "1"]]}
    certificate["problem"]["oracle"]["values"] = ["1", "5", "7"]
    rejected(certificate, "T2")
