import json
import math
import random
from collections import Counter
from fractions import Fraction

import mpmath
import numpy as np
import pytest
from oracle_references import EXAMPLE_SOURCE, as_fraction, backend_from, sound_backend, wide_posterior
from typer.testing import CliRunner

from certified_gp import Enclosure, InputError, testing
from certified_gp.cli.app import app
from certified_gp.kernels.definitions import Constant
from certified_gp.testing.vectors import document, nearest_double, vector


@pytest.fixture(scope="module")
def bundled():
    return testing.cases(max_observations=30, max_candidates=20, thinned=True)


def check_against_mpmath(item):
    # mpmath's Bessel function is slow, so it gets too few digits to confirm an exact 0 to the last subnormal.
    digits = 110 if item["name"].startswith("matern_general") else 420
    with mpmath.workdps(digits):
        means, variances, scores = ([as_fraction(v) for v in part] for part in wide_posterior(item["case"]))
    slack = Fraction(1, 10 ** (digits - 60))
    for quantity, truths in (("mean", means), ("variance", variances)):
        answers = zip(truths, item[quantity]["nearest"], item[quantity]["enclosure"], strict=True)
        for truth, nearest, ends in answers:
            low, high = map(Fraction, ends)
            assert low - slack <= truth <= high + slack
            assert high - low <= max(abs(truth) / 10**23, Fraction(2, 10**330))
            for direction in (-math.inf, math.inf):
                neighbour = Fraction(math.nextafter(nearest, direction))
                assert abs(Fraction(nearest) - truth) <= abs(neighbour - truth) + slack
    shortfalls = [max(scores) - score for score in scores]
    picks, allowed = item["picks"], Fraction(item["allowed"]["shortfall"])
    tied = [index for index, shortfall in enumerate(shortfalls) if shortfall**2 <= slack]
    assert set(picks["maximisers"]) <= set(tied)
    if "far-candidates" not in item["name"] and "short-lengthscale" not in item["name"]:
        assert picks["maximisers"] == tied  # those two have gaps that are too small for the reference
    assert picks["first_maximiser"] == min(picks["maximisers"])
    assert picks["acceptable"] == [
        index for index, shortfall in enumerate(shortfalls) if shortfall <= allowed
    ]


def written(cases):
    return json.loads(document(map(vector, cases)))["vectors"]


def test_there_are_enough_cases_of_every_grade(bundled):
    assert len({case.name for case in bundled}) == len(bundled) > 100
    grades = Counter(case.grade for case in bundled)
    assert list(grades) == list(testing.Grade)
    assert min(grades.values()) >= 3


def test_a_sample_agrees_with_mpmath(bundled):
    small = [case for case in bundled if len(case.y) <= 8 and "general" not in case.name]
    for item in written(random.Random(0).sample(small, 12)):
        check_against_mpmath(item)


@pytest.mark.slow
def test_every_vector_agrees_with_mpmath(bundled):
    for item in written(bundled):
        check_against_mpmath(item)


@pytest.mark.slow
def test_a_sound_back_end_can_be_tested_from_the_file_alone(bundled):
    for item in written(case for case in bundled if case.name.startswith("rbf/") and case.condition <= 1e10):
        mean, variance, pick = sound_backend(testing.Case(**item["case"]))
        assert all(abs(mean - item["mean"]["nearest"]) <= item["allowed"]["mean_error"])
        assert all(abs(variance - item["variance"]["nearest"]) <= item["allowed"]["variance_error"])
        assert pick in item["picks"]["acceptable"]


def test_ties_and_near_ties_are_told_apart():
    tie, near = written(
        next(
            case
            for case in testing.cases("matern12", max_observations=4, max_candidates=12)
            if name in case.name
        )
        for name in ("mirror-tie", "near-tie")
    )
    assert tie["picks"]["maximisers"] == sorted({8 - index for index in tie["picks"]["maximisers"]})
    assert len(near["picks"]["maximisers"]) == 1
    assert len(near["picks"]["acceptable"]) == 2


def test_a_double_is_given_only_when_its_rounding_is_proved():
    middle, hair = 1 + Fraction(1, 2**53), Fraction(1, 2**200)
    assert nearest_double(Enclosure(middle - hair, middle + hair)) is None
    assert nearest_double(Enclosure.point(middle)) == 1.0
    assert nearest_double(Enclosure(middle + hair, middle + 2 * hair)) == math.nextafter(1, 2)
    assert repr(nearest_double(Enclosure(Fraction(-1, 2**1076), Fraction(1, 2**1076)))) == "0.0"
    assert nearest_double(Enclosure(Fraction(0), Fraction(3, 2**1076))) is None


def test_a_mean_halfway_between_two_doubles_rounds_to_even():
    halfway = testing.Case(
        x=[0], y=[1 + 3 * 2**-52], candidates=[1], kernel=Constant(), noise_variance=1, prior_mean=1
    )
    assert vector(halfway)["mean"]["nearest"] == [1 + 2 * 2**-52]


def test_the_inputs_never_change():
    """Users keep these names in their own test suites."""
    case = next(case for case in testing.cases("rbf", max_observations=0) if case.name == "rbf/prior/1")
    assert (case.candidates[0, 0], case.kernel["variance"]) == (0.03674340613841642, 2.1806859171307567)


def test_the_command_writes_what_it_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chosen = ["vectors", "--kernel", "RBF", "--grade", "Severe", "--max-observations", "4"]
    printed = CliRunner().invoke(app, [*chosen, "--json"]).stdout
    assert not list(tmp_path.iterdir())
    found = json.loads(printed)
    assert found["format"] == "certified-gp/vectors/1"
    assert {item["grade"] for item in found["vectors"]} == {"severe"}
    assert f"Wrote {len(found['vectors'])} vectors" in CliRunner().invoke(app, chosen).stdout
    assert (tmp_path / "certified-gp-vectors.json").read_text() == printed
    summary = json.loads(CliRunner().invoke(app, [*chosen, "-o", "v.json", "--json"]).stdout)
    assert (summary["file"], summary["vectors"]) == ("v.json", len(found["vectors"]))


@pytest.mark.parametrize(
    "options",
    [
        ["--kernel", "gauss"],
        ["--grade", "tough"],
        ["-o", "missing/v.json"],
        ["--dtype", "float16"],
        ["--kernel=tanimoto", "--grade=severe", "--max-observations=24"],
    ],
)
def test_the_command_refuses_bad_options(options, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert isinstance(CliRunner().invoke(app, ["vectors", *options]).exception, InputError)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "choices",
    [
        pytest.param(
            ["--acquisition=ei", "--noise-per-observation", "--max-observations=20"], marks=pytest.mark.slow
        ),
        ["--dtype=float32", "--acquisition=pi", "--max-observations=1"],
    ],
)
def test_every_quantity_can_be_tested_from_the_file_alone(choices):
    printed = CliRunner().invoke(app, ["vectors", "--kernel=rbf", "--grade=easy", "--json", *choices]).stdout
    for item in json.loads(printed)["vectors"]:
        case, allowed = testing.Case(**item["case"]), item["allowed"]
        answer = backend_from(EXAMPLE_SOURCE)(case)
        assert item["improvement"] == {"best": case.best, "xi": case.xi}
        assert answer["pick"] in item["picks"]["acceptable"]
        for name in ("covariance", "log_likelihood", "mean_gradient", "variance_gradient"):
            assert np.all(abs(answer[name] - np.array(item[name]["nearest"])) <= allowed[f"{name}_error"])
        for name, nearest in item["log_likelihood_gradient"]["nearest"].items():
            error = abs(answer["log_likelihood_gradient"][name] - np.array(nearest))
            assert np.all(error <= allowed["log_likelihood_gradient_error"][name])
        for name in ("log_ei", "log_pi"):
            for value, nearest, ends in zip(
                answer[name], item[name]["nearest"], allowed[f"{name}_range"], strict=True
            ):
                low, middle, high = (-math.inf if end is None else end for end in (ends[0], nearest, ends[1]))
                assert low <= min(value, middle) <= max(value, middle) <= high
