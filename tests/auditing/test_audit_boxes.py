"""Picks against a whole box, with true scores from mpmath."""

import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from audit_support import codes, mp, real
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_support import Model, analytic, feasibility, judged, line, sampled
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.cli.app import app
from certified_gp.domains.domain import Space
from certified_gp.domains.parameters import Category, Range
from certified_gp.numbers.exact.arrays import ExactArray

MODEL, OTHER = Model(4, rows=4, lengthscale=0.15), Model(9, rows=3)
BEST = float(max(MODEL.observed()))
UNIT, GRID = [{"name": "x", "low": 0, "high": 1}], np.linspace(0, 1, 21)[:, None]
DRAWS = np.random.default_rng(1).normal(size=(8, 3))


def ei(x):
    mean, deviation = MODEL.moments(x)
    return analytic("ei", mean - BEST, deviation)


def monte_carlo(draws, **more):
    return {"acquisition": {"type": "ei", "samples": {"draws": draws.tolist(), "tau": 1e-6, **more}}}


EI = {"acquisition": {"type": "ei"}}
RULES = {
    "ei": (EI, ei, "within-tolerance"),
    "constrained": (
        {
            "acquisition": {"type": "ei", "best": BEST},
            "outputs": [{"model": MODEL.logged(space=UNIT), "high": BEST}],
        },
        lambda x: ei(x) * feasibility(MODEL, x, None, BEST),
        "within-tolerance",
    ),
    "idle-constraint": (
        {
            "acquisition": {"type": "ei", "best": BEST},
            "outputs": [{"model": OTHER.logged(space=UNIT), "low": -50}],
        },
        ei,
        "within-tolerance",
    ),
    "sampled": (
        monte_carlo(DRAWS[:, :1]),
        lambda x: sampled(MODEL, x, DRAWS[:, :1], 1e-6, True, BEST),
        "within-tolerance",
    ),
    "noisy": (
        monte_carlo(DRAWS, baseline=MODEL.x[:2].tolist()),
        lambda x: sampled(MODEL, x, DRAWS, 1e-6, True, baseline=MODEL.x[:2]),
        "within-tolerance",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RULES)
def test_a_miss_comes_with_a_better_point_that_is_no_miss(name):
    keys, score, afterwards = RULES[name]
    pick = MODEL.x[MODEL.y.argmin()] + 0.01
    step = judged(line(MODEL, [pick], UNIT, chosen=0, **keys))
    assert (step.verdict, step.parameters, step.chosen_x) == ("miss", ("x",), tuple(pick))
    found = score(step.best_x)
    assert 0.999 * mp.log(found / score(pick)) <= real(step.least_log_delta) <= mp.log(found / score(pick))
    assert real(step.least_delta) <= found - score(pick)
    assert all(score(x) <= 1.0001 * found for x in GRID)
    assert step.log_delta is None or mp.log(found / score(pick)) <= real(step.log_delta.high)
    assert step.log_delta is not None

    again = judged(line(MODEL, [step.best_x], UNIT, chosen=0, **keys))
    assert (again.verdict, codes(again)) == (
        afterwards,
        {"undecided-pick"} if afterwards == "undecided" else set(),
    )


def test_a_slope_in_the_prior_mean_is_searched_for_a_witness():
    document = line(MODEL, [[0.0]], UNIT, chosen=0, kappa=0)
    document["model"].update(slopes=[100], y=(MODEL.y + 100 * MODEL.x[:, 0]).tolist())
    step = judged(document)
    true = 100 + MODEL.moments([1.0])[0] - MODEL.moments([0.0])[0]
    assert (step.verdict, step.best_x) == ("miss", (1.0,))
    assert true <= real(step.delta.high) <= true + 0.01
    assert true * (1 - 1e-4) <= real(step.least_delta) <= true * (1 + 1e-12)


@pytest.mark.parametrize(
    ("given", "more", "blame", "code"),
    [
        (lambda x: float(ei(x)), {}, "optimiser", "optimiser-miss"),
        (lambda x: float(ei(x)) + 5 * (x[0] == 0.5), {}, "arithmetic", "wrong-scores"),
        (lambda x: float(ei(x)), {"deliberate": "avoid-duplicates"}, "deliberate", "deliberate-choice"),
    ],
)
def test_a_miss_says_whose_it_is(given, more, blame, code):
    step = judged(
        line(MODEL, GRID, UNIT, chosen=10, predictions={"scores": list(map(given, GRID))}, **EI, **more)
    )
    assert (step.verdict, step.blame, codes(step)) == (
        "miss",
        blame,
        {code, *["inaccurate-score"] * (code == "wrong-scores")},
    )
    assert judged(line(MODEL, [step.best_x], UNIT, chosen=0, **EI)).healthy


def test_a_miss_without_the_librarys_scores_is_blamed_on_nobody():
    step = judged(line(MODEL, [[0.5]], UNIT, chosen=0, **EI))
    assert (step.verdict, step.blame) == ("miss", None)
    assert "What to do" in str(cgp.Audit((step,)))


@pytest.mark.slow
def test_a_log_of_a_box_gives_certificates_a_page_and_the_users_coordinates(tmp_path):
    space = [{"name": "rate", "low": 1e-4, "high": 1, "log": True, "reads": [0, 1]}]
    missed = judged(line(MODEL, [[0.5]], UNIT, chosen=0, **EI))
    lines = [line(MODEL, [x], space, chosen=0, **EI) for x in ([0.5], missed.best_x)]
    lines.append(line(MODEL, [[0.5]], space, chosen=0, **RULES["noisy"][0]))
    log = tmp_path / "run.jsonl"
    log.write_text("".join(json.dumps(each) + "\n" for each in lines))
    arguments = [log, "--json", "--certificates", tmp_path / "proofs", "--report", tmp_path / "page.html"]
    done = CliRunner().invoke(app, ["audit", *map(str, arguments)], catch_exceptions=False)
    report = json.loads(done.stdout)
    miss, good, noisy = report["steps"]
    assert (done.exit_code, miss["verdict"], good["verdict"]) == (1, "miss", "within-tolerance")
    assert miss["chosen_x"] == pytest.approx([0.01])
    assert miss["best_x"] == pytest.approx([1e-4 * 1e4 ** missed.best_x[0]])
    assert [cgp.check(step["certificate"]).verdict for step in (miss, good, noisy)] == ["proved"] * 3
    assert (tmp_path / "page.html").read_text().count("along the line between the two") >= 2
    assert pickle.loads(pickle.dumps(missed)).certificate() == missed.certificate()


def test_without_a_budget_a_good_pick_is_undecided_and_a_bad_one_still_misses():
    missed = judged(line(MODEL, [[0.5]], UNIT, chosen=0, **EI), budget=0)
    good = judged(line(MODEL, [missed.best_x], UNIT, chosen=0, **EI), budget=0)
    assert (missed.verdict, good.verdict) == ("miss", "undecided")
    assert "budget" in good.findings[0].message


@pytest.mark.slow
@pytest.mark.parametrize("size", [50, 10**6])
def test_a_better_point_on_a_logarithmic_lattice_is_one_of_its_values(size):
    space = [{"low": 1, "high": size, "step": 1, "log": True, "reads": [0, 1]}]
    step = judged(line(MODEL, [[math.log(7) / math.log(size)]], space, chosen=0, **EI))
    (value,) = step.best_x
    assert (step.verdict, step.chosen_x, type(value)) == ("miss", (7,), int)
    assert float(step.best_point[0]) == pytest.approx(math.log(value) / math.log(size), abs=1e-15)


@pytest.mark.parametrize(
    ("space", "keys", "message"),
    [
        (UNIT, {"chosen": 1}, "outside the box"),
        (UNIT, {"predictions": {"mean": [0, 0]}}, "give the pick"),
        (UNIT * 2, {"chosen": 0}, "must fill the 1 column that"),
        ([{"low": 1, "high": 0}], {"chosen": 0}, "above its upper"),
        ([{"low": 0, "high": "inf"}], {"chosen": 0}, "finite"),
        ([{"low": 1, "high": 2, "log": True}], {"chosen": 0}, "reads"),
        ([{"low": 0, "high": 1, "step": 0.3}], {"chosen": 0}, "step"),
        ([{"labels": ["a"], "reads": [0, 1]}], {"chosen": 0}, "a row of coordinates for each"),
    ],
)
def test_a_box_that_makes_no_sense_is_named(space, keys, message):
    with pytest.raises(cgp.InputError, match=message):
        judged(line(MODEL, [[0.5], [3.0]], space, **EI, **keys))


def space_of(shift):
    ends = (Fraction(shift), Fraction(shift + 1))
    return (
        Range(Fraction(-5), Fraction(10), ends),
        Range(Fraction(2), Fraction(20), ends, step=Fraction(3)),
        Range(Fraction(1), Fraction(64), ends, log=True, step=Fraction(1)),
        Range(Fraction(0), Fraction(10**7), ends, step=Fraction(1)),
        Range(Fraction(3), Fraction(3), (ends[0], ends[0])),
        Category(("a", "b", "c"), ExactArray.of(np.eye(3) + shift)),
        Category((8, None), ExactArray.of([[shift + 1], [shift]])),
        Category((True, False), ExactArray.of(np.array([[0, 0], [1, 1]]) + shift)),
    )


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(st.floats(0, 1), min_size=11, max_size=11))
def test_a_point_of_a_space_has_one_name_however_a_kernel_reads_it(coordinates):
    space, other = space_of(0), space_of(2)
    both = Space.of([space, other])
    point = both.rounded(coordinates)
    assert point in both.box
    assert both.rounded(point) == point
    real_value, stepped, logarithmic, many, fixed, *labels = both.named(point)
    assert (real_value, stepped, many, fixed) == (
        float(-5 + 15 * point[0]),
        round(2 + 18 * point[1]),
        10**7 * point[3],
        3,
    )
    assert logarithmic == pytest.approx(64 ** float(point[2]))
    assert labels == ["abc"[point[5:8].index(1)], 8 if point[8] else None, not point[9]]
    moved = both.read_by(1, ExactArray.of([point])).row(0)
    assert (moved, Space.of([other]).named(moved)) == (tuple(x + 2 for x in point), both.named(point))
    assert both.approx_read_by(1, np.array([point], float))[0] == pytest.approx(list(map(float, moved)))


def logged_box(space, x, y, pick, kernel, **keys):
    model = {"kernel": kernel, "x": x, "y": y, "noise_variance": 0, "space": space, **keys.pop("model", {})}
    document = {"format": "certified-gp/audit-log/1", "numbers": "binary64", "model": model}
    return judged({**document, "candidates": [pick], "chosen": 0, **keys})


@pytest.mark.parametrize(
    ("read", "precision"),
    [
        (lambda n: f"{n}/5", "float64"),
        (lambda n: n * 0.2, "float64"),
        (lambda n: float(np.float32(n / 5)), "float32"),
    ],
)
def test_a_value_that_the_library_rounds_otherwise_is_no_better_point(read, precision):
    """PI is 0 at each of the five observed values, so the sixth is the best. Next to value 3 it is ½."""
    space, x = [{"low": 0, "high": 5, "step": 1, "reads": [0, 1]}], [[read(n)] for n in range(5)]
    kernel, keys = {"type": "rbf", "lengthscale": 0.1}, {"library": {"precision": precision}}
    step = logged_box(space, x, [0, 0, 0, 1, 0], [1], kernel, acquisition={"type": "pi"}, **keys)
    assert (step.verdict, step.best_x) == ("within-tolerance", (5,))


@pytest.mark.parametrize(
    ("axis", "pick"),
    [
        ({"low": 0, "high": 4, "step": 1}, [2.4]),
        ({"low": 10**7, "high": 10**7 + 3}, [10**7 + 9]),
        ({"low": 10**7, "high": 10**7 + 3, "step": 1}, [10**7 + 0.4]),
        ({"labels": ["a", "b"]}, [0.6, 0.4]),
    ],
)
def test_a_pick_is_not_judged_under_the_name_of_another_point(axis, pick):
    with pytest.raises(cgp.InputError, match="outside the box"):
        logged_box([axis], [pick], [1], pick, {"type": "rbf"}, kappa=0)


@pytest.mark.slow
@pytest.mark.parametrize(("slope", "verdict"), [(0.009, "within-tolerance"), (0.011, "miss")])
def test_the_tolerance_is_in_the_largest_prior_deviation_of_the_box(slope, verdict):
    """The prior deviation is x and the mean is slope · x, so the pick at 0 is `slope` deviations short."""
    kernel, model = {"type": "polynomial", "degree": 1, "offset": 0}, {"slopes": [slope], "noise_variance": 1}
    assert logged_box(UNIT, [[0]], [0], [0], kernel, model=model, kappa=0).verdict == verdict


@pytest.mark.parametrize(
    ("parameter", "merged", "apart"),
    [
        ({"low": 0, "high": 1}, [0, 0], [0, 1]),
        ({"low": 0, "high": 4, "step": 1}, [1, 1 + 2**-52], [0, 1]),
        ({"labels": ["a", "b"]}, [[0], [0]], [[0], [1]]),
    ],
)
def test_a_value_that_only_a_further_output_tells_apart_is_not_overlooked(parameter, merged, apart):
    """The objective is flat here, and only the far end is likely to be feasible."""
    limit = Model(0, x=[[0], [1]])
    limit.y = np.array([-1.0, 1.0])

    def step(first, further):
        outputs = [{"model": limit.logged(space=[parameter | {"reads": further}]), "low": 0}]
        keys = {"acquisition": {"type": "ei", "best": BEST}, "outputs": outputs, "chosen": 0}
        return judged(line(MODEL, [np.ravel(first)[:1]], [parameter | {"reads": first}], **keys))

    with pytest.raises(cgp.InputError, match="must tell apart"):
        step(merged, apart)
    assert step(apart, apart).verdict == "miss"
    assert step(merged, np.multiply(merged, 2).tolist()).verdict == "within-tolerance"


@pytest.mark.parametrize("values", [[10**12 + 2], [10**12, 10**12 + 2]])
def test_a_pick_beside_a_listed_value_is_named_where_it_is(values):
    pick, box = 10**12 + 1.998, cgp.Box(values[0], values[-1], values={0: values})
    model = {"X": [[pick]], "y": [-1], "noise_variance": 1e-6}
    step = cgp.audit(cgp.kernels.RBF(0.002), box, kappa=0, chosen=[pick], **model).steps[0]
    assert (step.verdict, step.chosen_x) == ("miss", (pick,))
    assert step.best_x[0] in values


def test_a_pick_between_one_hot_codes_is_refused():
    box, model = cgp.Box([0, 0], 1, categorical=[[0, 1]]), {"X": [[0, 1]], "y": [8], "noise_variance": 0.01}
    with pytest.raises(cgp.InputError, match="outside the box"):
        cgp.audit(cgp.kernels.RBF(0.002), box, kappa=0, chosen=[0.005, 1], **model)


@pytest.mark.parametrize("labels", [["a", "b"], [0, 1]])
@pytest.mark.parametrize("codes", [np.eye(2), np.array([[0.0], [2.0]])])
def test_a_verdict_holds_for_the_label_that_names_the_pick(labels, codes):
    """The mean is 8 at the first code, and 0 a few length scales away from it."""

    def step(offset, gap, lengthscale):
        space, site = [{"labels": labels, "reads": (codes + offset).tolist()}], codes[0] + offset
        kernel = {"type": "rbf", "lengthscale": lengthscale}
        return logged_box(space, [site.tolist()], [8], (site + gap).tolist(), kernel, kappa=0)

    for offset, gap in [(0, 0.005), (0, 2**-50), (10**12, 0.005)]:
        with pytest.raises(cgp.InputError, match="not proved for that label"):
            step(offset, gap, gap / 9)
    rounded = step(0, 1e-7, 0.3)
    assert (rounded.verdict, rounded.chosen_x) == ("within-tolerance", (labels[0],))


@pytest.mark.parametrize(("step", "site", "gap"), [({"step": 1}, 0.5, 0.002), ({}, 1.0, 5e-6)])
def test_a_verdict_holds_for_the_number_that_names_the_pick(step, site, gap):
    """The mean is 8 at the allowed value, which is the best, and 0 at the pick beside it."""
    space = [{"low": 0, "high": 4, "reads": [0, 1], **step}]

    def audited(lengthscale):
        kernel = {"type": "rbf", "lengthscale": lengthscale}
        return logged_box(space, [[site]], [8], [site + gap], kernel, kappa=0)

    with pytest.raises(cgp.InputError, match="not proved for that"):
        audited(gap / 9)
    assert ((rounded := audited(0.3)).verdict, rounded.chosen_x) == ("within-tolerance", (4 * site,))


def batch_of_two(space, site, first, second, lengthscale=0.3, **keys):
    """One draw of zeros makes the score the larger of the two means, which peak at the `site`."""
    rule = {"utility": "value", "draws": [[[0, 0]]], "pending": [[second]], "batch": 2}
    kernel, keys = {"type": "rbf", "lengthscale": lengthscale}, {"model": {"noise_variance": 0.01}, **keys}
    return logged_box(
        space, [site], [8], first, kernel, acquisition={"type": "sampled", "sampled": rule}, **keys
    )


def test_each_point_of_a_joint_batch_must_be_allowed():
    limited = {"linear_constraints": [{"terms": [1], "at_most": 0.8}]}
    step = batch_of_two(UNIT, [0.5], [0.0], [0.8], **limited)
    assert (step.verdict, step.chosen_x) == ("miss", ((0.0,), (0.8,)))
    assert real(step.least_delta) <= 8 / mp.mpf(1.01) * (1 - mp.exp(-mp.mpf(0.5))) + 1e-12
    for second, message in [([0.9], "breaks a linear"), ([1.5], "outside the box"), ([0, 0], "coordinates")]:
        with pytest.raises(cgp.InputError, match=message):
            batch_of_two(UNIT, [0.5], [0.0], second, **limited)


def test_a_miss_of_a_joint_batch_holds_for_the_labels_that_name_it():
    space = [{"labels": ["a", "b", "c"], "reads": [[0], [1], [2]]}]
    assert batch_of_two(space, [0], [1], [2 + 1e-9]).verdict == "miss"
    with pytest.raises(cgp.InputError, match="not proved for that label"):
        batch_of_two(space, [0], [1], [0.005], lengthscale=0.0005)


def test_a_further_output_reads_a_joint_batch_by_its_space():
    """The score is the second output's mean, which peaks at the second point of the batch."""
    model = {"kernel": {"type": "rbf", "lengthscale": 0.3}, "x": [[1]], "y": [8], "noise_variance": 0.01}
    outputs = [{"model": model | {"space": [{"low": 0, "high": 1, "reads": [0, 2]}]}}]
    rule = {"utility": "value", "draws": [[[0, 0]]], "sums": [[0, 1]], "batch": 2}
    acquisition = {"type": "sampled", "sampled": rule | {"pending": [[[0.5]], [[0.5]]]}}
    step = judged(line(MODEL, [[0.0]], UNIT, chosen=0, outputs=outputs, acquisition=acquisition))
    assert (step.verdict, step.chosen_x) == ("undecided", ((0.0,), (0.5,)))
    acquisition["sampled"]["pending"][0] = [[0.5, 0.5]]
    with pytest.raises(cgp.InputError, match="coordinates"):
        judged(line(MODEL, [[0.0]], UNIT, chosen=0, outputs=outputs, acquisition=acquisition))


def test_an_excluded_label_is_the_one_that_was_given():
    """The mean is 8 at the excluded label and 0 at the other. Both labels have the same nearest double."""
    space, kernel = [{"labels": [10**17, 10**17 + 1]}], {"type": "rbf", "lengthscale": 0.01}
    step = logged_box(space, [[0, 1]], [8], [1, 0], kernel, kappa=0, excluded=[[10**17 + 1]])
    assert step.verdict == "within-tolerance"
    box = cgp.Box(10**17, 10**17 + 7, values={0: [10**17, 10**17 + 1, 10**17 + 7]}, excluded=[[10**17 + 1]])
    model = {"X": [[10**17 + 1]], "y": [8], "noise_variance": 0}
    with pytest.raises(cgp.InputError, match="several values"):
        cgp.audit(cgp.kernels.RBF(0.01), box, kappa=0, chosen=[10**17], **model)
