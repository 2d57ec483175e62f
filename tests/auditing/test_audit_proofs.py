"""Digits, shortfalls, ranks and tolerances against mpmath."""

from fractions import Fraction

import numpy as np
import pytest
from audit_support import Toy, mp, real
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp.auditing.digits import Accuracy, Digits, worst_of
from certified_gp.gp import moment_table

toys = st.builds(
    Toy,
    rows=st.integers(1, 10),
    size=st.integers(1, 12),
    lengthscale=st.sampled_from([0.02, 0.2, 1.0]),
    noise=st.sampled_from([1e-13, 1e-10, 1e-6, 1e-2]),
    amplitude=st.sampled_from([1.0, 3e-9, 7e5]),
    seed=st.integers(0, 1000),
)


@pytest.fixture(scope="module", params=["pairs-first", "doubles-first"], autouse=True)
def _first_stage(request):
    """Small problems start with pairs of doubles, so the route of large ones has to be forced."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "doubles-first":
            patch.setattr(moment_table, "_SMALL", 0)
        yield


def assert_digits(claimed, error):
    true = -mp.log10(error) if error else mp.inf
    assert claimed <= true
    assert claimed >= (true - 1 if true < 8 else 7)


@settings(max_examples=60)
@given(toys, st.integers(-2, 17), st.booleans(), st.booleans())
def test_digits_are_lower_bounds_within_one_digit(toy, digits, as_std, from_floats):
    means, variances = toy.truth()
    errors = 1 + np.random.default_rng(digits + 2).normal(size=(2, len(means))) * 10.0**-digits
    mean, variance = toy.predict().values() if from_floats else np.array([means, variances], float) * errors
    spread = np.sqrt(np.abs(variance)) if as_std else variance
    step = toy.step(mean=mean, **{"std" if as_std else "variance": spread})

    gaps = [abs(mp.mpf(a) ** (1 + as_std) - b) for a, b in zip(spread, variances, strict=True)]
    worst_mean = max(abs(a - b) for a, b in zip(mean.tolist(), means, strict=True))
    assert_digits(step.mean_digits, worst_mean / max(map(abs, means)))
    assert_digits(step.variance_digits, max(gap / true for gap, true in zip(gaps, variances, strict=True)))
    assert_digits(step.variance_digits_of_prior, max(gaps) / toy.variance)


@pytest.mark.slow
@settings(max_examples=50)
@given(toys, st.integers(0, 11), st.sampled_from([0, 0.5, 2]), st.booleans(), st.booleans())
def test_the_decision_is_that_of_the_true_scores(toy, pick, kappa, minimize, as_beta):
    pick, sign = pick % len(toy.candidates), -1 if minimize else 1
    coefficient = {"beta": kappa**2} if as_beta else {"kappa": kappa}
    step = toy.step(chosen=pick, minimize=minimize, **coefficient)
    with mp.workprec(4000):
        scores = [sign * mean + kappa * mp.sqrt(v) for mean, v in zip(*toy.truth(), strict=True)]
        shortfall, deviation = max(scores) - scores[pick], mp.sqrt(toy.variance)
        assert step.best == scores.index(max(scores))
        assert real(step.delta.low) <= shortfall <= real(step.delta.high)
    assert real(step.delta.width) <= max(shortfall / 1000, deviation / 10**12)
    assert step.rank_bounds[0] <= 1 + sum(score > scores[pick] for score in scores) <= step.rank_bounds[1]
    assert step.rank is not None or toy.lengthscale < 0.1
    assert float(step.tolerance) == pytest.approx(1e-9 * max(max(scores) - min(scores), deviation), rel=1e-3)
    beyond = shortfall > real(step.tolerance)
    assert step.verdict == ("miss" if beyond else "within-tolerance" if shortfall else "optimal")


@settings(max_examples=10)
@given(toys, st.integers(0, 11))
def test_a_certificate_proves_the_shortfall(toy, pick):
    step = toy.step(chosen=pick % len(toy.candidates), kappa=2)
    certificate = step.certificate()
    assert cgp.check(certificate).verdict == "proved"
    result = certificate["result"]
    assert (result["status"] == "acquisition-inconclusive") == (step.verdict == "miss")
    (delta,) = map(Fraction, result["deltas"] or [result["refused"]["delta"]])
    assert step.delta.low <= delta <= step.delta.high * Fraction(1001, 1000)


def test_a_tolerance_is_met_or_exceeded_exactly():
    # With no data the scores are the prior means plus one constant.
    def verdict(tolerance):
        options = {"prior_mean": ["1/3", "2/3"], "kappa": 1, "chosen": 0, "tolerance": tolerance}
        return cgp.audit(cgp.kernels.RBF(), [0, 1], **options).verdict

    assert verdict("1/3") == "within-tolerance"
    assert verdict(Fraction(1, 3) - Fraction(1, 10**40)) == "miss"


def test_the_later_of_two_tied_candidates_is_optimal_too():
    options = {"X": [0], "y": [1], "noise_variance": 0, "kappa": 2, "chosen": 2}
    (step,) = cgp.audit(cgp.kernels.RBF(), [-1, 0, 1], **options).steps
    assert (step.verdict, step.best, step.rank, step.delta.high) == ("optimal", 0, 1, 0)


def test_a_crowd_of_near_ties_gets_a_verdict_without_being_ordered():
    toy = Toy(rows=30, size=800, lengthscale=1e-6)
    (step,) = cgp.audit(toy.kernel + 1, toy.candidates, **toy.options(kappa=2, chosen=0)).steps
    assert (step.verdict, step.best, step.delta.low) == ("within-tolerance", None, 0)
    assert 0 < step.delta.high <= 1e-12
    assert step.rank_bounds[0] <= step.rank_bounds[1] <= 800


def test_means_that_underflowed_have_no_digits_but_are_accurate():
    toy = Toy(lengthscale=1e-6)
    step = toy.step(**toy.predict())
    assert not toy.predict()["mean"].any()
    assert (step.mean_digits, step.accuracy) == (0, "accurate")


def test_means_that_are_exactly_zero_have_all_digits():
    toy = Toy()
    toy.y[:] = 0
    assert toy.step(**toy.predict()).mean_digits == 16


def test_a_true_variance_of_zero_is_judged_against_the_prior_only():
    options = {"X": [0], "y": [1], "noise_variance": 0, "variance": [1e-12, 1 - np.exp(-1)]}
    (step,) = cgp.audit(cgp.kernels.RBF(), [0, 1], **options).steps
    assert step.variance_digits >= 7
    assert 11 <= step.variance_digits_of_prior <= 12.01


@pytest.mark.parametrize("std", [1e150, 1e155, 1e308, -1.0])
def test_a_standard_deviation_is_judged_even_if_its_square_overflows(std):
    report = cgp.audit(cgp.kernels.RBF(), [0], mean=[0.0], std=[std])
    assert (report.accuracy, report.healthy, report.exit_code()) == ("inaccurate", False, 1)


@pytest.mark.parametrize(
    ("variance", "accuracy"), [(-1e6, "inaccurate"), (-1e-5, "inaccurate"), (-1e-16, "accurate")]
)
def test_a_negative_variance_is_as_wrong_as_it_is_large(variance, accuracy):
    options = {"X": [0], "y": [1], "noise_variance": 1e-10, "variance": [variance, 1.0]}
    assert cgp.audit(cgp.kernels.RBF(), [0, 50], **options).accuracy == accuracy


def test_a_prior_variance_past_the_range_of_doubles_hides_no_error():
    options = {"X": [0], "y": [1], "noise_variance": 0, "added_variance": 1e308, "variance": [1.0]}
    (step,) = cgp.audit(cgp.kernels.RBF(variance=1e308), [0], **options).steps
    assert step.accuracy == "inaccurate"
    assert_digits(step.variance_digits_of_prior, mp.mpf(1) / 2)


def test_a_tiny_prior_variance_is_not_replaced_by_the_largest():
    options = {"X": [[1e-15, 0]], "y": [0], "noise_variance": 0, "variance": [1e-100, 1.0]}
    (step,) = cgp.audit(cgp.kernels.Polynomial(4), [[1e-15, 0], [0, 1]], **options).steps
    assert_digits(step.variance_digits_of_prior, mp.mpf(1e-100) / mp.mpf(1e-15) ** 8)


@pytest.mark.parametrize("text", ["1.000000000000000111", "0.99999999999999995", "1.001"])
def test_a_prediction_finer_than_a_double_keeps_its_error_also_in_a_log(text, tmp_path):
    options = {"X": [0], "y": [1], "noise_variance": 0, "added_variance": 1, "mean": [text], "std": [text]}
    recorder = cgp.Recorder(tmp_path / "run.jsonl")
    recorder.record(cgp.kernels.RBF(), [0], **options)
    for (step,) in (cgp.audit(cgp.kernels.RBF(), [0], **options).steps, recorder.audit().steps):
        assert_digits(step.mean_digits, abs(real(Fraction(text)) - 1))
        assert_digits(step.variance_digits, abs(real(Fraction(text)) ** 2 - 1))


def test_one_output_without_a_count_of_digits_leaves_none_for_the_step():
    good, unbounded = Digits(Accuracy.ACCURATE, 12, 9, 14), Digits(Accuracy.INACCURATE, 11, None, 2)
    assert worst_of([good, unbounded]) == unbounded
    assert worst_of([good, Digits()]) == good
