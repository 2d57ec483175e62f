"""Every verdict on a pick has a certificate that the checker proves, for every kind of score."""

from dataclasses import replace
from fractions import Fraction
from functools import partial
from unittest.mock import patch

import numpy as np
import pytest
from judged import EVERY_KIND, case_of, certified, changed, ends, honest, in_list, on_box, proved
from literal import mp
from sampled.sampled_cases import KINDS, Case

import certified_gp as cgp
from certified_gp.acquisitions import EHVI, EI, PI, UCB, Sampled
from certified_gp.acquisitions.constrained import Constrained
from certified_gp.checker import check, limits
from certified_gp.checker.judgements import rules
from certified_gp.domains.domain import Space
from certified_gp.domains.parameters import Category, Range
from certified_gp.kernels import RBF, Matern, Polynomial
from certified_gp.numbers.exact.arrays import ExactArray

QUICK = ("constrained-ei", "qLogNEI")
BATCHES = [kind for kind, keys in KINDS.items() if "batch" in keys]
slow = pytest.mark.slow


def kinds(names):
    return pytest.mark.parametrize("kind", [pytest.param(k, marks=() if k in QUICK else slow) for k in names])


@kinds([kind for kind in EVERY_KIND if kind not in BATCHES])
def test_the_verdicts_in_a_list_are_proved(kind):
    assert proved(honest(kind, "best")).result in ("optimal", "within-tolerance")
    assert proved(honest(kind, "miss"), plain=True).result == (
        "miss" if kind != "weighted-pi" else "within-tolerance"
    )


@kinds([kind for kind in EVERY_KIND if "pending" not in KINDS.get(kind, {}) and kind != "softplus-far-below"])
def test_a_maximum_over_a_box_is_proved_and_a_lower_one_is_not(kind):
    certificate = honest(kind, "box")
    assert proved(certificate).result == "within-tolerance"
    near = Fraction(certificate["problem"]["pick"][0])
    near += Fraction(1, 16) if near < 0.5 else Fraction(-1, 16)
    case = case_of(kind)
    if on_box(case, [near])["result"]["verdict"] == "miss":
        forged = changed(certificate, {"problem.pick": [str(near)], "result.height": None})
        ends(forged, "refuted", "R5")


@kinds(KINDS)
def test_the_height_of_a_pick_is_that_of_the_definition(kind):
    """The reference is mpmath, and the enclosure is far narrower than the prover's."""
    case, certificate = case_of(kind), honest(kind, "box-miss")
    proved(certificate)
    true = case.height([Fraction(certificate["problem"]["pick"][0])])
    if true > -np.inf:
        true = Fraction(str(true))
        room = (1 + abs(true)) / 10**20
        certificate["result"]["shortfall"][1], certificate["evidence"] = "inf", None
        certificate["result"]["verdict"] = "undecided"
        proved(changed(certificate, {"result.height": [str(true - room), str(true + room)]}))
        ends(changed(certificate, {"result.height": [str(true + room), str(true + 1)]}), "refuted", "R3")
        ends(changed(certificate, {"result.height": [str(true - 1), str(true - room)]}), "refuted", "R3")


def marks(certificate):
    return set("".join(layer["marks"] for layer in certificate["evidence"]["layers"]))


def limited(x, kernel=None, noise=0.01, y=None):
    """An objective, and a constraint on a cost."""
    gp = cgp.GP(kernel or RBF(0.3), noise)
    return gp.condition(x, y or [1] * len(x)), [cgp.Constraint(gp.condition(x, [0] * len(x)), -1, 0.5)]


@slow
def test_choose_proves_the_first_of_two_mirror_images():
    value, costs = limited([-1, 1])
    points = [3, -0.75, 0.75, -0.75]
    assert (
        proved(cgp.choose(value, EI(), points).certificate())
        .details["picks"]
        .startswith("step 0: candidate 1")
    )
    certificate = cgp.choose(value, EI(), points, constraints=costs).certificate()
    report = proved(certificate)
    assert "each earlier one scores less" in report.headline
    assert report.problem["pick"] == "point 1 (-0.75)"
    ends(changed(certificate, {"problem.pick": 3}), "refuted", "beats this earlier point is false")
    ends(changed(certificate, {"evidence.ties.0.permutation": [0, 1]}), "refuted", "does not give this tie")


@slow
@pytest.mark.parametrize("acquisition", [EI(0), PI(0), PI(9)])
def test_points_far_from_the_data_are_ordered_by_their_factors(acquisition):
    """Their scores agree to 10⁷ digits. The nearest has the highest mean, and the least doubt of the cost."""
    value, costs = limited([0], RBF(0.001))
    certificate = cgp.choose(value, acquisition, [9, 7, 8], constraints=costs).certificate()
    assert (proved(certificate).result, certificate["problem"]["pick"]) == ("optimal", 1)
    ends(changed(certificate, {"problem.pick": 2, "result.is_first": False}), "refuted", "R5")


@slow
def test_a_tie_that_nothing_explains_is_left_open():
    value, costs = limited([-1, 1])
    certificate = cgp.choose(value, EI(), [-0.75, 0.75], constraints=costs).certificate()
    ends(changed(certificate, {"evidence.ties": []}), "undecided", "neither shown nor refuted")


def test_a_choice_without_a_posterior_has_no_certificate():
    with pytest.raises(cgp.InputError, match="no choice to certify"):
        cgp.choose(cgp.GP(RBF(), 0).condition([0, 0], [1, 2]), EI(), [1]).certificate()


@slow
def test_scores_that_are_exactly_zero_tie():
    """Two observations without noise fix a line, which is infeasible at each point."""
    line = cgp.GP(Polynomial(1, 1), 0).condition([0, 1], [2, 3])
    choice = cgp.choose(line, EI(0), [2, 3, 4], constraints=[cgp.Constraint(line, high=1)])
    certificate = choice.certificate()
    assert proved(certificate).result == "optimal"
    singular = {"problem.outputs.1.x.1": ["0"]}
    ends(changed(certificate, singular), "refuted", "observed twice")
    ends(changed(certificate, {"problem.outputs.1.kernel.degree": "0"}), "undecided", "positive definite")


@slow
@pytest.mark.parametrize("kind", ["qLogNEI", "one-sum", "constrained", "qEI-batch"])
@pytest.mark.parametrize("added", [0, 1e-3])
def test_anchors_that_the_data_fix_have_columns_of_zeros(kind, added):
    """One anchor is a site without noise, and one repeats another."""
    case = case_of(kind)
    fixed = [[0.3], case.x[0].tolist(), [0.3]]
    case = Case(kind, noise=0, added=added, **{"pending" if "batch" in kind else "anchors": fixed})
    assert proved(on_box(case, [0.3])).result in ("miss", "within-tolerance")
    if "batch" not in kind:
        assert proved(in_list(case, count=20)).result in ("optimal", "within-tolerance")
        assert proved(on_box(case)).result == "within-tolerance"


@slow
def test_a_long_list_is_screened_in_doubles():
    certificate = in_list(case_of("qLogNEI", width=2, draws=32), rank=1, count=200)
    fast, plain = proved(certificate), proved(certificate, plain=True)
    assert (fast.result, fast.details) == ("miss", plain.details)
    assert fast.work < plain.work


@slow
@pytest.mark.parametrize(
    ("kind", "options", "box", "expected"),
    [
        ("constrained-ei", {"width": 2}, {"inequalities": [([1, 1], 0.5)]}, "ot"),
        ("qLogNEI", {"width": 2, "slopes": [1, -2]}, {"equalities": [([1, 1], 1)]}, "ov"),
        ("weighted-ucb", {"width": 2, "slopes": [3, 3]}, {"inequalities": [([1, 2], 1)]}, "ov"),
        ("constrained-pi", {"width": 2}, {}, "v"),
        ("constrained-ei", {"kernel": partial(Matern, 0.5), "noise": 0}, {}, ""),
        ("qLogEI", {"kernel": partial(Matern, 0.5)}, {}, "v"),
        ("qLogNEI", {"width": 2}, {"steps": {0: 0.25, 1: 0.5}, "excluded": [[0, 0]]}, "v"),
        ("constrained", {"width": 2}, {"steps": {0: 0.25, 1: 0.5}}, "v"),
    ],
)
def test_each_way_to_close_a_cell_is_checked(kind, options, box, expected):
    case = case_of(kind, **options)
    certificate = on_box(case, box=cgp.Box([0] * case.width, 1, **box))
    assert proved(certificate).result == "within-tolerance"
    assert marks(certificate) >= set(expected)
    lower = {"problem.tolerance": "0", "result.shortfall": ["0", "0"], "result.height": None}
    assert (check(changed(certificate, lower)).verdict == "proved") == ("steps" in box)


@slow
def test_constraints_go_around_a_sampled_score():
    case = case_of("qLogEI")
    case.score = Constrained(case.score, {1: (None, 0)})
    assert proved(on_box(case)).result == "within-tolerance"


@slow
def test_cells_far_from_the_data_and_bounds_without_cells_are_checked():
    spike = cgp.GP(RBF(1e-4), 0.01).condition([0.3], [2])
    far = cgp.maximize([spike], EI(1), cgp.Box(0, 1), 0.01, weights=[1]).certificate()
    assert (proved(far).result, "f" in marks(far)) == ("within-tolerance", True)
    ends(changed(far, {"evidence.reach.0": "1e-5"}), "refuted", "far cells")
    prior = cgp.GP(RBF(), 0, slopes=[2]).condition([], [])
    for acquisition in (UCB(1), EI(1), PI(-99)):
        certificate = cgp.maximize(prior, acquisition, cgp.Box(-1, 1), 0.01).certificate()
        assert (proved(certificate).result, marks(certificate)) == ("within-tolerance", set())


@slow
def test_a_pick_is_judged_where_it_is_and_the_words_say_so():
    certificate = on_box(case_of("ei", slopes=[99]), [Fraction(1) + Fraction(1, 10**9)])
    report = proved(certificate)
    assert report.result == "within-tolerance"
    assert "NOT an allowed point exactly" in report.headline


@slow
def test_each_output_reads_the_box_in_its_own_way():
    def reading(ends, codes):
        return Range(Fraction(0), Fraction(1), tuple(map(Fraction, ends))), Category(
            ("a", "b"), ExactArray.of(codes)
        )

    case, first = case_of("constrained-ei", width=2), reading((0, 1), [[0], [1]])

    def judged(second, pick=None):
        return certified(replace(case.on_box(pick), domain=Space.of([first, second, first])))

    along_a_line = judged(reading((-1, 3), [[0], [1]]))
    assert "coordinates of its own" in proved(along_a_line).problem["output 1"]
    assert check(changed(along_a_line, {"problem.outputs.1.reads.0.shift": "0"})).verdict == "refuted"
    table = reading((0, 1), [[0.25], [0.5]])
    assert proved(judged(table, [0.5, 1])).result == "miss"
    ends(judged(table), "undecided", "along a line")


@slow
def test_a_polynomial_of_fixed_columns_counts_as_a_constant():
    tasks = RBF(0.3, dims=[0]) * (Polynomial(1, 1, dims=[1]) + Polynomial(2, 0, dims=[1]))
    value, box = cgp.GP(tasks, 0.01).condition([[0.2, 0], [0.6, 2]], [1, 0]), cgp.Box([0, 2], [1, 2])
    for options in ({}, {"weights": [2]}):
        certificate = cgp.maximize(value, UCB(1), box, 0.01, **options).certificate()
        proved(certificate)
        ends(changed(certificate, {"problem.box.high.1": "2.5"}), "refuted", "does not cover")


@slow
@pytest.mark.parametrize(
    ("kind", "changes", "words"),
    [
        ("softplus-far-below", {}, "past the range of doubles"),
        ("qLogNEI", {"problem.score.objectives.0.0": "1e70"}, "past the range of doubles"),
        ("qLogNEI", {"problem.score.draws.0.0.0": "1e70"}, "past the range of doubles"),
        ("ei", {"problem.outputs.0.slopes": ["1e70"]}, "past the range of doubles"),
        ("constrained", {"problem.score.limits.0.2": "99", "problem.score.fallback": None}, "no anchor"),
        ("qLogNEI", {"problem.outputs.0.kernel": {"type": "constant"}}, "anchors is not shown"),
    ],
)
def test_what_doubles_cannot_hold_or_no_lemma_defines_is_left_open(kind, changes, words):
    certificate = changed(honest(kind, "box"), {**changes, "result.height": None})
    certificate["problem"]["score"] = {
        k: v for k, v in certificate["problem"]["score"].items() if v is not None
    }
    ends(certificate, "undecided", words)


def test_a_check_that_would_take_too_long_says_so_first(monkeypatch):
    monkeypatch.setattr(limits, "WORK_PER_ITEM", 0)
    report = ends(honest("qLogNEI", "box"), "undecided", "--effort", effort=0.0005)
    assert "would take about" in report.message


@slow
def test_a_ceiling_that_fails_by_rounding_alone_refutes_nothing():
    """One draw is 0, and so at the limit exactly. The error of its sample is far above the limit's width."""
    score = Sampled("feasibility", draws=[[[0], [1]]], limits=[[1, 0]], eta=[1])
    prior = cgp.GP(Polynomial(1, 1e30), 0).condition([], [])
    certificate = on_box(case_of("qPI"), box=cgp.Box(0, 1))
    certificate["problem"] |= {"outputs": [{**certificate["problem"]["outputs"][0], "x": [], "y": []}]}
    changes = {
        "problem.outputs.0.kernel": prior.gp.kernel.to_dict(),
        "problem.score": {**score.stored(), "minimize": False},
    }
    changes |= {
        "evidence.layers": [],
        "result.height": None,
        "result.shortfall.1": "0.8",
        "result.verdict": "undecided",
    }
    ends(changed(certificate, changes), "undecided", "rounding error")


@slow
@pytest.mark.parametrize("kind", ["weighted-ucb", "weighted-constrained", "qEI"])
def test_a_tie_of_two_different_points_is_left_open(kind):
    """With no data, the scores are equal everywhere. No factors compare these, and a box has none."""
    certificate = changed(
        honest(kind, "best"), {"result.height": None, "result.witness": 0, "problem.pick": 1}
    )
    for output in certificate["problem"]["outputs"]:
        output |= {"x": [], "y": [], "kernel": {"type": "rbf", "variance": "2"}}
    with patch.object(rules, "PRECISIONS", (120, 384)):
        ends(certificate, "undecided", "neither shown nor refuted")
        del certificate["problem"]["points"], certificate["problem"]["forbidden"]
        changes = {
            "problem.box": {"low": ["0"], "high": ["1"]},
            "problem.pick": ["0"],
            "result.witness": [["1"]],
        }
        changes |= {"evidence": None, "result.verdict": "undecided", "result.shortfall.1": "inf"}
        ends(changed(certificate, changes), "undecided", "neither shown nor refuted")


@slow
def test_a_point_that_nothing_is_correlated_with_and_a_term_of_zero_are_scored():
    """The kernel x·x' is 0 at the origin. So a pending point there gains nothing, in any draw."""
    draws = [[[0.5, 1, -1], [-1, 0.25, 2]]]
    score = Sampled(draws=draws, anchors=[[[1, 0]]], pending=[[[0, 0]]], best=0, tau_max=0.01)
    prior = cgp.GP(Polynomial(1, 0), 0).condition(np.zeros((0, 2)), [])
    certificate = cgp.choose(prior, score, [[0, 1], [1, 1]]).certificate()
    assert (proved(certificate).result, certificate["problem"]["pick"]) == ("optimal", 1)
    true = Fraction(str(mp.log(0.75)))
    proved(
        changed(
            certificate, {"result.height": [str(true - Fraction(1, 10**20)), str(true + Fraction(1, 10**20))]}
        )
    )


@slow
def test_the_fallback_changes_sign_with_the_objective():
    case = case_of("constrained", minimize=True, fallback=3, limits=[[0, 1, 9]])
    certificate, true = on_box(case, [0.5]), Fraction(str(case.height([0.5])))
    proved(
        changed(
            certificate, {"result.height": [str(true - Fraction(1, 10**9)), str(true + Fraction(1, 10**9))]}
        )
    )


def test_a_hypervolume_is_at_most_the_volume_of_its_boxes():
    # The mean at the observation is far above the box, and the prior deviation is far longer than a side.
    posterior = cgp.GP(RBF(0.1, variance=10**4), 1e-6).condition([0.5], [1000])
    found = cgp.maximize([posterior] * 2, EHVI([[0, 0]], [[1, 1]]), cgp.Box(0, 1), 0.01)
    assert found.value.low <= 1 <= found.value.high <= 1.02
    assert proved(found.certificate()).result == "within-tolerance"


def test_a_hypervolume_below_all_doubles_is_left_open():
    posterior = cgp.GP(RBF(1), 0.01, mean=-100).condition([0.5], [-99])
    found = cgp.maximize([posterior] * 2, EHVI([[0, 0]], [[1, 1]]), cgp.Box(0, 1), 1, budget=10**5)
    ends(found.certificate(), "undecided", "past the range of doubles")


def test_cells_that_the_cheap_attempts_leave_are_closed_by_the_costly_ones(monkeypatch):
    monkeypatch.setattr("certified_gp.checker.judgements.box.CHEAP", [])
    certificate = honest("constrained-ei", "box")
    assert proved(certificate).result == "within-tolerance"
    ends(changed(certificate, {"result.shortfall": ["0", "0"]}), "refuted", "closed cell")
