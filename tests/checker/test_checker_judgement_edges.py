"""Judgements written by hand, whose truth is known from a closed form or from mpmath."""

from fractions import Fraction

import pytest
from judged import case_of, changed, ends, on_box, proved
from sampled_reference import mp

CLOSE = Fraction(1, 10**60)


def output(kernel, x=(), y=(), **more):
    plain = {"noise_variance": "0", "mean": "0", "added_variance": "0"}
    return {"kernel": kernel, "x": [*x], "y": [*y], **plain, **more}


def judgement(problem, result, evidence):
    plain = {"verdict": "undecided", "shortfall": ["0", "inf"], "witness": None, "height": None}
    return {
        "format": "certified-gp/certificate/1",
        "problem": {"format": "certified-gp/judgement/1", "tolerance": "0", "unit": "score", **problem},
        "result": {**plain, "is_first": False, **result},
        "evidence": evidence,
    }


def in_list(outputs, score, points, result, **problem):
    listed = {"outputs": outputs, "score": score, "points": points, "forbidden": [], "pick": 0}
    return judgement({**listed, **problem}, result, {"ties": []})


@pytest.mark.parametrize("deviation", [Fraction(1, 3), Fraction(1), Fraction(3)])
@pytest.mark.parametrize("gap", [-CLOSE, CLOSE])
def test_a_miss_by_a_hair_is_measured_in_prior_deviations(deviation, gap):
    """The witness has the same variance as the pick, and a mean that is higher by deviation + gap."""
    prior = output({"type": "rbf", "variance": str(deviation**2)}, mean=["0", str(deviation + gap)])
    certificate = in_list(
        [prior],
        {"type": "ucb", "minimize": False, "beta": "2"},
        [["0"], ["1"]],
        {"verdict": "miss", "witness": 1},
        tolerance="1",
        unit="prior-deviation",
    )
    if gap > 0:
        proved(certificate)
    else:
        ends(certificate, "refuted", "more than the tolerance is false")


def test_a_fallback_changes_sign_with_the_objective():
    case = case_of("constrained", minimize=True, fallback=3, limits=[[0, 1, 9]])
    certificate = on_box(case, [0.5])
    true, room = Fraction(str(case.height([0.5]))), Fraction(1, 10**20)
    only_height = {"result.verdict": "undecided", "result.shortfall": ["0", "inf"], "result.witness": None}
    certificate = changed(certificate, {**only_height, "evidence": None})
    proved(changed(certificate, {"result.height": [str(true - room), str(true + room)]}))


def test_a_point_repeats_an_anchor_only_if_the_same_outputs_are_known_at_both():
    """Output 0 reads the point as the anchor. Output 1 is known at the point, but not at the anchor.

    So the sum has the variance 1 at the point, 1 + v at the anchor, and the covariance 1 between them.
    """
    rbf = {"type": "rbf"}
    score = {
        "type": "sampled",
        "minimize": False,
        "utility": "improvement",
        "best": "0",
        "sums": [["1", "1"]],
    }
    score |= {"objectives": [["1", "0"]], "anchors": [[["0"]], [["1"]]], "draws": [[["0", "1"]]]}
    v = 1 - mp.exp(-1)
    true = Fraction(str(mp.log(1 + mp.sqrt(1 - 1 / (1 + v)))))
    height = [str(true - Fraction(1, 10**20)), str(true + Fraction(1, 10**20))]
    outputs = [output(rbf), output(rbf, [["0"]], ["1"])]
    proved(in_list(outputs, score, [["0"]], {"height": height}))
    ends(in_list(outputs, score, [["0"]], {"height": ["-1e-9", "1e-9"]}), "refuted", "R3")


@pytest.mark.parametrize("deviation", [1, 10**65])
def test_a_batch_is_not_proved_best_by_moving_its_first_point_alone(deviation):
    """The batch (a, b) scores max(a - 9, b). The larger variance is past the range of doubles."""
    prior = output({"type": "constant", "variance": "0"}, slopes=["1"], added_variance=str(deviation**2))
    score = {"type": "sampled", "minimize": False, "utility": "value", "sums": [["1"]], "batch": 2}
    score |= {"objectives": [["1", "0"]], "pending": [[["0"]]], "draws": [[[f"-9/{deviation}", "0"]]]}
    box = {"low": ["0"], "high": ["1"], "steps": {"0": "1"}}
    problem = {"outputs": [prior], "score": score, "box": box, "pick": ["0"], "tolerance": "1/2"}
    proved(judgement(problem, {"verdict": "miss", "witness": [["0"], ["1"]]}, None))
    cells = {"reach": {}, "depth": {}, "layers": [{"marks": "v", "split": None}]}
    good = {"verdict": "within-tolerance", "shortfall": ["0", "1/2"]}
    ends(judgement(problem, good, cells), "refuted", "joint batches")


@pytest.mark.parametrize("draw", ["-1e-330", "1e-330"])
def test_a_draw_below_all_doubles_still_counts_under_a_huge_weight(draw):
    """The deviation at (a, 0) is a, so the score there is a · 10⁻³⁰. The pending point scores 0."""
    prior = output({"type": "polynomial", "degree": "1", "offset": "0"})
    score = {"type": "sampled", "minimize": False, "utility": "value", "sums": [["1"]]}
    score |= {"objectives": [[draw.replace("-330", "300"), "0"]], "draws": [[[draw, "0"]]]}
    score |= {"pending": [[["0", "1"]]]}
    points, best = [["1", "0"], ["2", "0"]], {"verdict": "optimal", "shortfall": ["0", "0"]}
    proved(in_list([prior], score, points, best, pick=1))
    ends(in_list([prior], score, points, best), "refuted", "R5")


@pytest.mark.parametrize("data", [(), ([["0", "1"]], ["1"])])
def test_a_table_that_reads_no_column_is_still_a_table(data):
    reads = [{"columns": [], "rows": [[]], "values": [["5"]]}, {"columns": [0], "scale": "1", "shift": "0"}]
    problem = {"outputs": [output({"type": "rbf"}, *data, reads=reads)], "box": {"low": ["0"], "high": ["1"]}}
    problem |= {"score": {"type": "ucb", "minimize": False, "beta": "1"}, "pick": ["0"]}
    cells = {"reach": {}, "depth": {}, "layers": []}
    ends(judgement(problem, {"shortfall": ["0", "9"]}, cells), "undecided", "along a line")
