"""Audits of plain arrays: findings and their absence, arguments, and what is printed."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from audit_support import Toy, codes

import certified_gp as cgp
from certified_gp.auditing.verdicts import AuditVerdict

RBF = cgp.kernels.RBF


@pytest.mark.parametrize("noise", [1e-2, 1e-6, 1e-9])
@pytest.mark.parametrize("amplitude", [1e-12, 1, 1e12])
def test_a_sound_solver_is_called_healthy_in_any_units(noise, amplitude):
    toy = Toy(noise=noise, amplitude=amplitude)
    report = toy.audit(kappa=2, **toy.predict())
    assert (report.verdict, report.healthy, report.exit_code()) == ("optimal", True, 0)
    assert report.steps[0].findings == ()
    assert str(report).splitlines()[1].startswith("Healthy")


@pytest.mark.parametrize("pool", [[0.0], [0.0, 1e-70]])
def test_the_default_tolerance_has_no_floor(pool):
    model = {"X": [0.0], "y": [8], "noise_variance": 0.01}
    step = cgp.audit(cgp.kernels.Polynomial(1), pool, kappa=1, chosen=0, **model).steps[0]
    # The mean is 0 and the deviation is x, so the scores' range is the largest x.
    assert step.tolerance <= pool[-1] * 1.001e-9
    assert step.verdict == ("miss" if pool[-1] else "optimal")


@pytest.mark.parametrize("mean", [0, 1e9, 1e15])
def test_the_default_tolerance_is_the_same_at_any_offset(mean):
    model = {"X": [0.0], "y": [mean], "noise_variance": 0.01, "prior_mean": mean}
    step = cgp.audit(cgp.kernels.Polynomial(1), [0, 1e-4, 5e-5], kappa=3, chosen=1, **model).steps[0]
    assert step.tolerance == pytest.approx(3e-13, rel=1e-3, abs=0)


def test_silent_jitter_is_found_with_its_size():
    toy = Toy(noise=1e-10)
    step = toy.step(**toy.predict(jitter=1e-6))
    assert codes(step) == {"jitter"}
    assert "1e-06" in step.findings[0].cause


def test_float32_is_blamed_and_gets_its_own_tolerance():
    toy = Toy(noise=1e-5)
    single, double = (toy.step(kappa=2, **toy.predict(kind)) for kind in (np.float32, np.float64))
    assert codes(single) == {"float32"}
    assert single.tolerance == double.tolerance * 10**5


def test_a_floor_is_found_and_is_not_blamed_on_float32():
    toy = Toy(noise=1e-2)
    given = toy.predict(np.float32)
    assert codes(toy.step(mean=given["mean"], variance=np.maximum(given["variance"], 0.02))) == {
        "variance-floor"
    }


def test_clipped_negative_and_non_finite_variances_are_told_apart():
    toy = Toy()
    for value, code in [(0, "variance-clipped"), (-1e-3, "negative-variance"), (np.nan, "non-finite-output")]:
        variance = toy.predict()["variance"]
        variance[3] = value
        report = toy.audit(variance=variance)
        assert (codes(report.steps[0]), report.exit_code()) == ({code}, 1)


def test_an_error_without_a_known_cause_gets_no_finding():
    toy = Toy()
    step = toy.step(mean=toy.predict()["mean"] + 0.1)
    assert (step.verdict, step.accuracy, step.findings) == ("posterior-only", "inaccurate", ())


def test_decision_and_accuracy_are_judged_separately():
    toy = Toy()
    given = toy.predict()
    shifted = toy.audit(kappa=2, mean=given["mean"] + 0.1, variance=given["variance"])
    assert (shifted.verdict, shifted.accuracy, shifted.healthy) == ("optimal", "inaccurate", False)
    assert (shifted.exit_code(), shifted.exit_code(min_digits=3)) == (0, 1)
    worst = toy.step(kappa=2, chosen=given["mean"].argmin(), **given)
    assert (worst.verdict, worst.accuracy, codes(worst)) == (
        "miss",
        "accurate",
        {"not-the-library-maximiser"},
    )


def test_a_repeated_noiseless_point_leaves_no_posterior():
    report = cgp.audit(RBF(), [0, 1], X=[0.5, 0.2, 0.5], y=[1, 2, 1], noise_variance=0, kappa=2, chosen=0)
    assert (report.verdict, report.exit_code()) == ("posterior-solve-unavailable", 1)
    assert (codes(report.steps[0]), report.steps[0].witness.indices) == ({"singular-covariance"}, (0, 2))


def test_repeats_with_their_own_noise_act_as_their_weighted_mean():
    options = {"kappa": 2, "chosen": 2}
    apart = cgp.audit(RBF(), [0, 1, 2], X=[0.5, 0.5], y=[1, 4], noise_variance=[3, 6], **options).steps[0]
    merged = cgp.audit(RBF(), [0, 1, 2], X=[0.5], y=[2], noise_variance=2, **options).steps[0]
    assert (apart.verdict, apart.best, apart.delta) == ("miss", merged.best, merged.delta)


def test_a_point_as_the_pick_is_found_in_the_pool_or_added_to_it():
    toy = Toy()
    assert toy.step(kappa=2, chosen=[toy.candidates[7]]).chosen == 7
    report = toy.audit(kappa=2, chosen=[9.0])
    assert (report.steps[0].chosen, report.verdict) == (30, "optimal")
    assert "pick_off_pool" in report.steps[0].extensions
    assert "among these 31 points" in str(report)


def test_a_pick_with_named_coordinates_is_matched_by_name():
    pool = pd.DataFrame({"a": [0.0, 1.0, 2.0], "b": [1.0, 0.0, 2.0]})
    for chosen in (pool.iloc[1], pool.iloc[[1]], pool.iloc[1][["b", "a"]], pool.iloc[[1]][["b", "a"]]):
        assert cgp.audit(RBF(), pool, kappa=1, chosen=chosen).steps[0].chosen == 1
    with pytest.raises(cgp.InputError, match="one point"):
        cgp.audit(RBF(), pool, kappa=1, chosen=pool.iloc[:2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kappa": 2, "beta": 4}, "not both"),
        ({"kappa": -1}, "kappa"),
        ({"kappa": np.nan}, "kappa"),
        ({"kappa": 2, "tolerance": -1}, "tolerance"),
        ({"kappa": 2, "chosen": 30}, "0 to 29"),
        ({"kappa": 2, "chosen": -1}, "0 to 29"),
        ({"kappa": 2, "chosen": 0.5}, "integer index"),
        ({"chosen": 0}, "give kappa or beta"),
        ({"kapa": 2}, "unknown option"),
        ({"mean": [1, 2]}, "each of the 30 candidates"),
        ({"std": np.ones(30)}, "not both"),
        ({"y": [1]}, "each of the 8 observed points"),
        ({"noise_variance": None}, "noise_variance"),
        ({"observation_noise": True}, "GPyTorch"),
        ({"mean": None, "variance": None, "kappa": 2}, "nothing to audit"),
    ],
)
def test_misuse_is_named(options, message):
    toy = Toy()
    with pytest.raises(cgp.InputError, match=message):
        toy.audit(**{**toy.predict(), **options})


def test_what_is_no_model_is_refused():
    with pytest.raises(cgp.InputError, match=r"builtins\.dict is not supported"):
        cgp.audit({}, [0], kappa=2)
    with pytest.raises(cgp.InputError, match="audit_logs"):
        cgp.audit("run.jsonl")
    with pytest.raises(cgp.InputError, match="row 1 is not finite"):
        cgp.audit(RBF(), [0, np.nan], kappa=2, chosen=0)


def test_the_result_prints_the_model_and_is_plain_data():
    toy = Toy()
    report = toy.audit(beta=3, minimize=True, **toy.predict())
    for text in ("RBF(lengthscale=0.3)", "8 observations, 30 candidates", "minimise μ − √3 s", "surrogate"):
        assert text in str(report)
    document = json.loads(json.dumps(report.to_dict(), allow_nan=False))
    keys = {"verdict", "chosen", "best", "delta", "mean_digits", "variance_digits", "findings"}
    assert keys <= document["steps"][0].keys()
    assert pickle.loads(pickle.dumps(report)).to_dict() == document


def test_an_undecided_verdict_has_no_truth_value():
    assert AuditVerdict.OPTIMAL
    assert not AuditVerdict.MISS
    with pytest.raises(cgp.UndecidedError):
        bool(AuditVerdict.UNDECIDED)
