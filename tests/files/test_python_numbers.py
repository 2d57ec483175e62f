"""Masked values and flushed subnormal numbers never pass for zero, and candidates cannot be changed."""

import pickle

import numpy as np
import pytest

import certified_gp as cgp
from certified_gp.numbers.exact import scalars

MASKED = np.ma.array([5.0, 7.0, 9.0], mask=[1, 0, 0])
PARTS = {"candidates": [0, 1, 2], "kernel": cgp.kernels.RBF(), "noise_variance": 1, "coefficients": 2}


def problem(**changes):
    return cgp.Problem(**{**PARTS, "horizon": 3, **changes})


@pytest.mark.parametrize(
    "oracle", [lambda i, x: MASKED[i], lambda i, x: MASKED[i : i + 1], MASKED, MASKED[:, None], list(MASKED)]
)
def test_a_masked_value_from_an_oracle_is_unavailable(oracle):
    result = cgp.run(problem(), oracle)
    assert (result.status, result.reason) == ("observation-unavailable", cgp.Reason.ORACLE_UNAVAILABLE)
    assert not result.trace


@pytest.mark.parametrize(
    "changes",
    [
        {"initial": list(enumerate(MASKED))},
        {"initial": [{"x": [MASKED[0]], "y": 1}]},
        {"coefficients": MASKED},
        {"mean": MASKED},
        {"mean": list(MASKED)},
        {"noise_variance": np.ma.masked},
        {"candidates": [MASKED, MASKED]},
        {"candidates": [[1, np.ma.masked], [2, 3]]},
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_a_masked_value_is_an_error_elsewhere(changes):
    with pytest.raises(cgp.InputError, match="masked"):
        problem(**changes)


def test_a_mask_that_hides_nothing_changes_nothing():
    assert cgp.run(problem(horizon=1), np.ma.array([5.0, 7.0, 9.0])).trace[0].y == 5


def entry_points():
    """Calls that are made while subnormal numbers are flushed, on objects that were made before."""
    tiny = problem(mean=np.array([0, 1e-310, 0]), horizon=1, oracle=[0, 0, 0])
    result = cgp.run(tiny)
    assert list(result.indices) == [1]
    indefinite = np.array([[1, 0], [0, -1e-40]], dtype=np.float32)
    return [
        lambda: cgp.certify_psd(indefinite),
        lambda: cgp.certify_psd([[1, "1e-310"], [0, 1]]),
        lambda: cgp.kernels.RBF(lengthscale=1e-310),
        lambda: cgp.run(tiny),
        lambda: cgp.posterior(tiny).at(1),
        lambda: cgp.Search(tiny).ask(),
        lambda: cgp.audit(cgp.kernels.RBF(), [[0.0]], mean=[0.0], variance=[1.0]),
        result.certificate,
        lambda: result.state.mean[1],
    ]


def assert_refused(calls):
    for call in calls:
        with pytest.raises(cgp.InputError, match=r"set_flush_denormal\(False\)"):
            call()


def test_every_entry_point_asks_about_subnormal_numbers(monkeypatch):
    calls = entry_points()
    monkeypatch.setattr(scalars, "_LEAST_DOUBLE", 0.0)
    assert_refused(calls)


@pytest.mark.libraries
def test_flushing_by_torch_is_noticed():
    torch = pytest.importorskip("torch")
    calls = entry_points()
    certificate = cgp.certify_psd([[1]]).certificate()
    assert torch.set_flush_denormal(True)
    try:
        assert_refused(calls)
        report = cgp.check(certificate)
    finally:
        torch.set_flush_denormal(False)
    assert (report.exit_code, "flushes subnormal" in report.message) == (7, True)
    assert cgp.check(certificate).exit_code == 0


def test_candidates_cannot_be_changed():
    made = cgp.Candidates.of([[0.5, "a"], [0.5, "b"], [0.5, "a"]], one_hot=[1])
    for candidates in (made, pickle.loads(pickle.dumps(made))):
        assert candidates.sites.tolist() == [0, 1, 0]
        for held in (
            candidates.points.nearest,
            candidates.columns.nearest,
            candidates.sites,
            candidates.categories,
        ):
            with pytest.raises((ValueError, TypeError)):
                held[1] = 0
        with pytest.raises(AttributeError):
            candidates.flat = True
