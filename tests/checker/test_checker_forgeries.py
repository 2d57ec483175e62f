"""For each rule, a forgery that it rejects and that every other rule lets through.

`only` shows the second half by silencing the rule. The fault is placed first, in the middle and last.
"""

from fractions import Fraction

import pytest
from forge import (
    POSITIONS,
    accepted,
    bare,
    certify,
    diagonal,
    fast_path,
    hints,
    inverse_cholesky,
    matrix_certificate,
    matrix_proof,
    problem,
    put,
    rejected,
    table,
    witness,
)

from certified_gp.checker import limits
from certified_gp.checker.model import matrices
from certified_gp.checker.runs import rules

everywhere = pytest.mark.parametrize("at", POSITIONS)
HAIR = Fraction(1, 10**20)
REPLAY = {"type": "replay", "indices": [0, 1, 3]}
INITIAL = [{"index": j, "y": y} for j, y in ((0, "1"), (2, "0"), (4, "2"))]
IDENTITY = matrix_proof(hints(diagonal(1, 1, 1)))


@pytest.fixture
def only(monkeypatch):
    def run(rule, certificate, **options):
        claim = rejected(certificate, rule, **options)
        if rule in ("A1", "A2", "A5", "A6", "S4", "E1"):
            with fast_path():
                assert rejected(certificate, rule, **options) == claim
            assert rejected(certificate, rule, plain=True, **options) == claim

        def lenient(holds, name, *details, **place):
            limits.require(holds or name == rule, name, *details, **place)

        with monkeypatch.context() as patch:
            for module in ("runs.rules", "model.matrices", "model.posterior", "model.comparisons"):
                patch.setattr(f"certified_gp.checker.{module}.require", lenient)
            assert rules.require is matrices.require is lenient
            accepted(certificate, **options)
        return claim

    return run


def three(**changes):
    oracle = {"type": "sequence", "values": ["0"]}
    return problem(candidates=["0", "1", "3"], mean="0", horizon=1, oracle=oracle) | changes


def one_of_three(at, odd, usual):
    return [odd if n == at else usual for n in range(3)]


@everywhere
def test_v1_a_hidden_fault(only, at):
    added = one_of_three(at, "-1e-30", "0")
    only("V1", certify(three(options={"added_variance": added})))


@everywhere
def test_v2_a_kernel_that_no_theorem_covers(only, at):
    parts = one_of_three(at, {"type": "constant", "variance": "-0.9"}, {"type": "rbf", "variance": "1/2"})
    only("V2", certify(three(kernel={"type": "sum", "kernels": parts}, horizon=0)))


@everywhere
@pytest.mark.parametrize("precision", [None, 64])
def test_v3_an_indefinite_matrix(only, at, precision):
    proof = IDENTITY | {"precision": precision}
    accepted(matrix_certificate(diagonal(1, 1, 1), "positive-definite", proof))
    only("V3", matrix_certificate(diagonal(*one_of_three(at, -HAIR, 1)), "positive-definite", proof))


@everywhere
def test_v3_a_false_null_vector(only, at):
    proof = matrix_proof([], [([j], [1]) for j in range(3)])
    accepted(matrix_certificate(diagonal(0, 0, 0), "positive-semidefinite", proof))
    only("V3", matrix_certificate(diagonal(*one_of_three(at, -HAIR, 0)), "positive-semidefinite", proof))


@pytest.mark.parametrize("entry", [(0, 1), (0, 2), (1, 2)])
def test_v3_an_upper_triangle_that_differs(only, entry):
    rows = diagonal(1, 1, 1)
    rows[entry[0]][entry[1]] = HAIR
    only("V3", matrix_certificate(rows, "positive-definite", IDENTITY | {"precision": 64}))


@everywhere
def test_v3_one_table_of_several(only, at):
    parts = one_of_three(at, table(diagonal(1, 1, -1)), table(diagonal(1, 1, 1)))
    only("V3", certify(three(kernel={"type": "sum", "kernels": parts}, horizon=0), tables=[IDENTITY] * 3))


@everywhere
def test_v4_a_witness_whose_form_is_zero(only, at):
    def refutation(entries):
        document = three(kernel=table(diagonal(*entries)))
        return bare(document, "kernel-indefinite", witness=witness([0, 1, 2], [1, 1, 1]))

    accepted(refutation(one_of_three(at, 2 - HAIR, -1)))
    only("V4", refutation(one_of_three(at, 2, -1)))


@everywhere
def test_t1_other_initial_data(only, at):
    certificate = certify(problem(initial=INITIAL))
    only("T1", put(certificate, f"result.trace.{at}.y", "7"))


@everywhere
@pytest.mark.parametrize("value", ["0.5000000000000000000001", None, "nan"])
def test_t2_an_invented_observation(only, at, value):
    certificate = certify(problem(oracle={"type": "sequence", "values": ["0.5"] * 3}))
    assert only("T2", put(certificate, f"problem.oracle.values.{at}", value)).step == at


@everywhere
def test_t3_a_pick_that_was_not_replayed(only, at):
    certificate = certify(problem(selector=REPLAY), REPLAY["indices"])
    assert only("T3", put(certificate, f"problem.selector.indices.{at}", 4)).step == at


@everywhere
def test_t3_a_pick_that_is_not_eligible(only, at):
    picks = one_of_three(at, 4, 0)
    document = problem(selector={"type": "replay", "indices": picks}, options={"selectable": 4})
    assert only("T3", put(certify(document, picks), f"result.deltas.{at}", "9")).step == at


@everywhere
def test_s1_a_candidate_is_left(only, at):
    initial = [{"index": j, "y": "0"} for j in range(3) if j != at]
    document = three(initial=initial, horizon=4, options={"no_repeats": True})
    accepted(certify(document, [at], "no-eligible-candidate"))
    only("S1", certify(document, [], "no-eligible-candidate"))


@everywhere
def test_s1_a_run_that_stops_early(only, at):
    picks = [item["index"] for item in certify(problem())["result"]["trace"]]
    only("S1", certify(problem(), picks[:at]))


@everywhere
def test_s2_a_matrix_that_is_nearly_singular(only, at):
    initial = [{"index": 0, "y": "0", "noise_variance": own} for own in one_of_three(at, "1e-99", "0")]
    trace = [{"index": 0, "y": "0"}] * 3
    claim = bare(three(initial=initial, horizon=3), "covariance-singular", trace=trace)
    put(claim, "evidence.kernel", {"tables": []})
    others = [n for n in range(3) if n != at]
    accepted(put(claim, "result.witness", witness(others, [1, -1])))
    only("S2", put(claim, "result.witness", witness([at, others[0]], [1, -1])))


@everywhere
@pytest.mark.parametrize("precision", [None, 192])
def test_s3_a_factor_that_proves_nothing(only, at, precision):
    certificate = certify(problem(initial=INITIAL[:1], horizon=4))
    rows = hints(diagonal(*[1] * at, 0))
    certificate["evidence"]["factors"].append({"merged": 0, "precision": precision, "rows": rows})
    accepted(certificate)
    assert only("S3", put(certificate, f"evidence.steps.{at}.factors", [0, 1])).step == at


@everywhere
def test_a1_a_delta_that_is_too_small(only, at):
    certificate = certify(problem(selector=REPLAY), REPLAY["indices"])
    accepted(certificate)
    short = Fraction(certificate["result"]["deltas"][at]) - HAIR
    claim = only("A1", put(certificate, f"result.deltas.{at}", str(short)))
    assert (claim.step, claim.candidate) == (at, certificate["evidence"]["steps"][at]["rival"])


@pytest.mark.parametrize("better", [0, 2, 4])
@pytest.mark.parametrize("minimize", [{}, {"minimize": True}])
def test_a1_one_better_candidate(only, better, minimize):
    document = problem(
        candidates=["1"] * 5,
        mean=[str(-HAIR if minimize else HAIR) if j == better else "0" for j in range(5)],
        initial=INITIAL[:1],
        horizon=2,
        selector={"type": "approximate", "tolerance": "0"},
        options=minimize,
    )
    accepted(certify(document, [better]))
    assert only("A1", certify(document, [1])).candidate == better


@everywhere
def test_a1_a_false_tie(only, at):
    """Three pairs of observations mirror each other, but for one y. The tie would hide the better pick."""

    def mirrored(ys):
        initial = [{"index": j, "y": y} for j, y in enumerate(["1", "1", "1", *ys])]
        candidates = ["-2", "-3", "-4", "2", "3", "4", "-1/2", "1/2"]
        certificate = certify(three(candidates=candidates, initial=initial, horizon=7), [6])
        return put(certificate, "evidence.steps.0.ties", [{"index": 7, "permutation": [3, 4, 5, 0, 1, 2]}])

    accepted(mirrored(["1", "1", "1"]))
    assert only("A1", mirrored(one_of_three(at, str(1 + HAIR * (-1) ** at), "1"))).candidate == 7


@everywhere
def test_a2_an_earlier_equal(only, at):
    document = problem(candidates=[*one_of_three(at, "5", "0"), "5", "0"], mean="0", horizon=2)
    document["initial"] = [{"index": 4, "y": "0"}]
    accepted(certify(document, [at]))
    assert only("A2", certify(document, [3])).candidate == at


@everywhere
def test_a2_a_delta_under_the_exact_selector(only, at):
    assert only("A2", put(certify(problem()), f"result.deltas.{at}", "1e-99")).step == at


@everywhere
def test_a3_a_delta_past_the_tolerance(only, at):
    certificate = certify(problem(selector={"type": "approximate", "tolerance": "1/10"}))
    accepted(put(certificate, f"result.deltas.{at}", "0.1"))
    assert only("A3", put(certificate, f"result.deltas.{at}", str(Fraction(1, 10) + HAIR))).step == at


@everywhere
def test_a3_a_negative_delta(only, at):
    assert only("A3", put(certify(problem()), f"result.deltas.{at}", "-1e-99")).step == at


@everywhere
def test_a4_a_floor_that_is_too_high(only, at):
    certificate = certify(problem(selector=REPLAY), REPLAY["indices"])
    high = Fraction(certificate["result"]["delta_floors"][at]) + HAIR
    assert only("A4", put(certificate, f"result.delta_floors.{at}", str(high))).step == at


@everywhere
@pytest.mark.parametrize("move", [HAIR, -HAIR])
@pytest.mark.parametrize("kind", ["ucb", *(pytest.param(k, marks=pytest.mark.slow) for k in ("ei", "pi"))])
def test_a5_a_best_score_outside_its_enclosure(only, at, move, kind):
    certificate = certify(problem(selector=REPLAY, acquisition={"type": kind}), REPLAY["indices"])
    ends = certificate["result"]["best_scores"][at]
    ends[:] = [str(Fraction(end) + move) for end in ends]
    assert only("A5", certificate).step == at


@everywhere
@pytest.mark.parametrize("move", [HAIR, -HAIR])
def test_a6_a_logarithm_outside_its_enclosure(only, at, move):
    certificate = certify(problem(acquisition={"type": "ei"}))
    ends = certificate["result"]["log_best_scores"][at]
    ends[:] = [str(Fraction(end) + move) for end in ends]
    assert only("A6", certificate).step == at


@everywhere
def test_s4_a_stop_on_the_wrong_side_of_the_threshold(only, at):
    document = problem(acquisition={"type": "ei"}, oracle={"type": "sequence", "values": ["1", "2", "3"]})
    result = certify(document)["result"]
    picks, score = [item["index"] for item in result["trace"]], Fraction(result["best_scores"][at][0])

    def run(threshold, picks, reason):
        return certify(document | {"options": {"stop_below": str(threshold)}}, picks, reason)

    accepted(run(score + HAIR, picks[:at], "score-below-threshold"))
    assert only("S4", run(score - HAIR, picks[:at], "score-below-threshold")).step == at
    assert only("S4", run(score + HAIR, picks, "horizon-reached")).step == at


@pytest.mark.parametrize("candidate", [0, 2, 4])
@pytest.mark.parametrize("name", ["mean", "variance"])
@pytest.mark.parametrize("move", [HAIR, -HAIR])
def test_e1_an_enclosure_that_misses(only, candidate, name, move):
    certificate = certify(problem())
    ends = certificate["result"]["state"][name][candidate]
    ends[:] = [str(Fraction(end) + move) for end in ends]
    assert only("E1", certificate).candidate == candidate


@pytest.mark.parametrize("entry", [(0, 1), (0, 2), (1, 2)])
def test_m1_indefinite_but_not_symmetric(only, entry):
    rows = diagonal(-1, 1, 1)
    accepted(matrix_certificate(rows, "indefinite", witness=witness([0], [1])))
    rows[entry[0]][entry[1]] = HAIR
    only("M1", matrix_certificate(rows, "indefinite", witness=witness([0], [1])))


@everywhere
def test_m1_singular_called_definite(only, at):
    proof = matrix_proof(inverse_cholesky(diagonal(2, 2)), [([at], [1])], 192)
    rows = diagonal(*one_of_three(at, 0, 2))
    accepted(matrix_certificate(rows, "positive-semidefinite", proof))
    only("M1", matrix_certificate(rows, "positive-definite", proof))


@pytest.mark.parametrize("candidate", [0, 2, 4])
def test_q1_another_problem(only, candidate):
    only("Q1", certify(problem()), problem=put(problem(), f"candidates.{candidate}", "9"))
