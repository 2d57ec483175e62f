"""Sampled scores at points, against their definitions in mpmath."""

import json
from fractions import Fraction

import numpy as np
import pytest
from sampled_cases import KINDS, Case
from sampled_reference import mp, real

import certified_gp as cgp
from certified_gp.acquisitions import EHVI, Sampled
from certified_gp.acquisitions.registry import score_of
from certified_gp.judging.boxes.approx_model import ApproxScore
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.judging.judge import judge
from certified_gp.judging.lists.heights import Heights


def assert_encloses(case, points, width=1e-8):
    heights = Heights(case.on_list(points))
    rough = heights.bounds()
    heights.sharpen(np.ones(len(points), dtype=bool))
    for x, wide, (low, high) in zip(points, rough.T, heights.bounds().T, strict=True):
        true = case.height(x)
        assert wide[0] <= true <= wide[1]
        assert low <= true <= high
        assert high < -200 if true == -mp.inf else high - low <= width * (1 + abs(true))


@pytest.mark.parametrize("kind", KINDS)
def test_heights_are_enclosed_closely(kind):
    case = Case(kind, added=1e-12 * kind.startswith("running"))
    assert_encloses(case, case.random.random((2, 1)))


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_a_long_list_and_a_box_give_the_same_heights_with_fewer_digits(kind):
    case = Case(kind, seed=1, width=2)
    points, question = case.random.random((70, 2)), case.on_box()
    scorer = Scorer(case.model, case.score, question.domain)
    scored = scorer.scored([tuple(map(Fraction, x)) for x in points[:3]], 1e-7)
    offset = 0 if case.score.is_nonnegative else real(case.score.offset(scorer.origins))
    for x, (low, high), found in zip(points, Heights(case.on_list(points)).bounds().T, scored, strict=False):
        true = case.height(x)
        assert low <= true <= high
        assert found.low <= true - offset <= found.high
        assert true == -mp.inf or (
            high - low < 1e-3 * (1 + abs(true)) and found.high - found.low < 1e-6 * (1 + abs(true))
        )


@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("kind", ["wide-bend", "one-sum", "batch"])
def test_anchors_may_repeat_be_observed_without_noise_or_be_the_point_itself(kind, noise):
    observed = Case(kind).x[0].tolist()
    more = {"pending": [[0.75], [0.5]]} if kind == "batch" else {}
    case = Case(kind, noise=noise, anchors=[[0.5], observed, [0.5], [0.625]], draws=4, **more)
    assert_encloses(case, [[0.5], observed, [0.75]], width=1e-6)


@pytest.mark.slow
def test_anchors_that_doubles_cannot_factor_are_enclosed_too():
    case = Case("qLogNEI", anchors=[[0.5 + i / 1024] for i in range(12)], draws=4)
    assert_encloses(case, [[0.25], [0.51]], width=1e-6)
    [found] = Scorer(case.model, case.score, case.on_box().domain).scored([(Fraction(1, 4),)], 1e-6)
    assert found.low <= case.height([0.25]) <= found.high <= found.low + 1e-6


def test_an_infeasible_baseline_without_a_fallback_bounds_nothing():
    case = Case("logistic", anchors=2, limits=[[0, 0, 1]], best=None)
    assert Heights(case.on_list([[0.5]])).bounds().ravel().tolist() == [-np.inf, np.inf]


@pytest.mark.parametrize(
    "kind", ["qLogNEI", "constrained", "one-sum", "qEHVI", "qUCB-of-two", "qEI-batch", "qPI"]
)
def test_the_guess_is_the_height_and_its_gradient(kind):
    case = Case(kind, width=2, draws=4)
    guess, x = ApproxScore(case.model, case.score, case.on_box().domain), case.x[case.y[0].argmax()] + 0.05
    (height,), (gradient,) = guess(x[None])
    differences = [(case.height(x + step) - case.height(x - step)) / 2e-7 for step in np.eye(2) * 1e-7]
    assert not case.score.is_nonnegative or height == pytest.approx(float(case.height(x)), abs=1e-6)
    assert gradient == pytest.approx(list(map(float, differences)), rel=1e-2, abs=1e-3)


@pytest.mark.parametrize("kind", ["qLogNEI", "qLogEHVI", "pending", "EHVI"])
def test_a_pick_from_a_list_is_judged(kind):
    case = Case(kind, draws=4)
    points = case.random.random((4, 1))
    true = list(map(case.height, points))
    best, worst = (judge(case.on_list(points, true.index(end(true)))) for end in (max, min))
    assert (best.verdict, worst.verdict, worst.best) == ("optimal", "miss", true.index(max(true)))
    assert real(worst.shortfall.low) <= max(true) - min(true) <= real(worst.shortfall.high)


def test_a_joint_batch_is_not_judged_against_a_list():
    with pytest.raises(cgp.InputError, match="against a box"):
        judge(Case("qEI-batch").on_list([[0.5], [0.25]], 0))


@pytest.mark.parametrize("kind", KINDS)
def test_a_score_is_made_again_from_its_data(kind):
    score = Case(kind).score
    stored = json.loads(json.dumps(score.stored()))
    assert score_of(score.fields()).stored() == score_of(stored).stored() == stored
    assert score_of(score.fields()).minimize == score.minimize


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"utility": "thompson"}, "not one of"),
        ({"draws": []}, "a table for each channel"),
        ({"draws": [[[1, 2]]]}, "with 1 number in"),
        ({"draws": [[[np.nan]]]}, "finite"),
        ({"sums": [[0]]}, "not 0"),
        ({"draws": [[[1]]] * 2, "sums": [[1], [1]]}, "twice"),
        ({"objectives": [[0, 1]]}, "not 0"),
        ({"limits": [[1, 0]]}, "eta"),
        ({"limits": [[1, 0]], "eta": 0}, "above 0"),
        ({"tau": -1}, "not negative"),
        ({"tau": 1, "floor": 1}, "hinge"),
        ({"batch": 2}, "batch"),
        ({"fallback": 1}, "fallback"),
        ({"anchors_compete": True}, "anchors"),
        ({"utility": "ucb", "limits": [[1, 0]], "eta": 1}, "does not go with"),
        ({"utility": "feasibility"}, "needs one"),
        ({"utility": "hypervolume", "lower": [[0]], "lengths": [[-1]]}, "lower and lengths"),
        ({"draws": [[[1, 2]]], "anchors": [[[0]], [[0]]]}, "the one output"),
    ],
)
def test_bad_data_are_refused(keys, message):
    with pytest.raises(cgp.InputError, match=message):
        Sampled(**{"draws": [[[1]]], **keys})


def test_bad_boxes_are_refused():
    with pytest.raises(cgp.InputError, match="upper"):
        EHVI([[0, 0]], [[1, -1]])
    with pytest.raises(cgp.InputError, match="different outputs"):
        EHVI([[0, 0]], [[1, 1]], objectives_of=[1, 1])


@pytest.mark.parametrize("kind", ["qLogNEI", "qUCB", "qLogEHVI"])
def test_choose_takes_a_sampled_score(kind):
    case = Case(kind, draws=4)
    points = np.tile(case.random.random((3, 1)), (2, 1))
    true = list(map(case.height, points[:3]))
    found = cgp.choose(case.posteriors[: len(case.score.outputs)], case.score, points)
    assert (found.status, found.index, found.delta) == ("complete", true.index(max(true)), 0)
    claimed = found.log_score if case.score.is_nonnegative else found.score
    assert real(claimed.low) <= max(true) <= real(claimed.high) <= max(true) + 1e-8


def test_choose_says_so_if_it_cannot_order_two_mirror_images():
    posterior = cgp.GP(cgp.kernels.RBF(0.5), 0.01).condition([0], [0])
    found = cgp.choose(posterior, Sampled(draws=[[[1], [-1]]]), [0.25, -1, 1])
    assert (found.status, found.index) == ("acquisition-inconclusive", 1)
    assert 0 < found.delta < 1e-9
