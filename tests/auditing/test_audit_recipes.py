"""Runs with known outcomes: from frozen logs, and through the installed libraries."""

import subprocess
import sys
from fractions import Fraction

import audit_recipes
import pytest
from audit_recipes import FROZEN, RECIPES, one_central_point, sine_fit
from audit_support import codes

import certified_gp as cgp


@pytest.fixture(params=["frozen", pytest.param("live", marks=pytest.mark.libraries)])
def steps_of(request, tmp_path):
    def steps(name):
        if request.param == "frozen":
            return cgp.audit_logs(FROZEN / f"{name}.jsonl").steps
        if name != "many-rows":
            return [cgp.audit(*run, kappa=2).steps[0] for run in RECIPES[name]()]
        # Once BoTorch is imported, GPyTorch no longer solves iteratively.
        subprocess.run([sys.executable, audit_recipes.__file__, tmp_path, name], check=True)
        return cgp.audit_logs(tmp_path / f"{name}.jsonl").steps

    return steps


def assert_shortfall(step, text, last_place):
    value = Fraction(text)
    assert step.delta.low - Fraction(last_place) / 2 <= value <= step.delta.high + Fraction(last_place) / 2
    assert step.delta.width < value / 1000


def test_an_explicit_inverse_loses_the_variances_that_triangular_solves_keep(steps_of):
    inverse, triangular = steps_of("explicit-inverse")
    assert (inverse.best, inverse.accuracy) == (52, "inaccurate")
    assert codes(inverse) == {"explicit-inverse", "variance-clipped"}
    assert (triangular.chosen, triangular.verdict, triangular.findings) == (52, "optimal", ())
    assert triangular.healthy


def test_the_frozen_explicit_inverse_picks_the_runner_up():
    step = cgp.audit_logs(FROZEN / "explicit-inverse.jsonl").steps[0]
    assert (step.verdict, step.chosen, step.best, step.rank) == ("miss", 51, 52, 2)
    assert_shortfall(step, "3.08784e-4", "1e-9")
    assert "62 of 100" in step.findings[0].cause


@pytest.mark.libraries
def test_the_runner_up_has_its_shortfall_whatever_this_processor_picks():
    assert_shortfall(cgp.audit(*sine_fit("skopt"), kappa=2, chosen=51).steps[0], "3.08784e-4", "1e-9")


def test_a_variance_floor_makes_the_pick_depend_on_the_units_of_y(steps_of):
    unit, small = steps_of("units-of-y")
    assert (unit.chosen, unit.verdict, unit.healthy, unit.findings) == (10, "optimal", True, ())
    assert (small.chosen, small.best, small.verdict, codes(small)) == (1, 10, "miss", {"variance-floor"})
    assert_shortfall(small, "4.903e-6", "1e-9")


def test_one_more_row_switches_to_an_iterative_solver(steps_of):
    direct, iterative = steps_of("many-rows")
    assert (direct.healthy, direct.findings) == (True, ())
    assert 7 <= direct.mean_digits < 15
    assert 1.7 <= iterative.mean_digits < 3.5
    assert iterative.accuracy == "inaccurate"
    assert codes(iterative) == {"iterative-solver", "variance-clipped"}


def test_a_periodic_kernel_of_the_euclidean_distance_is_inadmissible(steps_of):
    (step,) = steps_of("periodic-in-the-plane")
    assert (step.verdict, codes(step)) == ("inadmissible-model", {"kernel-not-psd"})
    assert sorted(step.witness.indices) == [0, 1, 2]


def test_a_collapsed_length_scale_is_named_and_raises_no_alarm(steps_of):
    (step,) = steps_of("collapsed")
    assert (step.verdict, step.healthy, codes(step)) == ("within-tolerance", True, {"collapsed-length-scale"})
    assert "degenerate" in step.findings[0].message


def test_rounding_among_mirrored_candidates_raises_no_alarm(steps_of):
    steps = steps_of("near-ties")
    assert all(step.healthy and not step.findings and step.delta.high < 1e-16 for step in steps)
    assert {step.verdict for step in steps} == {"optimal", "within-tolerance"}


@pytest.mark.libraries
def test_no_odd_grid_up_to_101_raises_an_alarm():
    assert all(cgp.audit(*one_central_point(count), kappa=2).healthy for count in range(33, 102, 2))


def test_white_noise_and_alpha_are_each_right_for_their_own_model(steps_of):
    assert [(step.chosen, step.verdict, step.healthy, step.findings) for step in steps_of("replicates")] == [
        (50, "optimal", True, ()),
        (53, "optimal", True, ()),
    ]


@pytest.mark.parametrize("name", [*sorted(RECIPES.keys() - {"many-rows"})])
def test_the_checker_accepts_the_certificate_of_each_step(name, tmp_path):
    for step in cgp.audit_logs(FROZEN / f"{name}.jsonl", certificates=tmp_path).steps:
        report = cgp.check(step.certificate_file)
        assert report.verdict == "proved", report.message
