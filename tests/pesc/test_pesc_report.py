"""The report's references and misprints, on inputs small enough to check."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from pesc_literal import problem

from certified_gp.pesc import scoring


@pytest.fixture
def report_module(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "reports")
    return importlib.import_module


@pytest.mark.slow
def test_every_misprint_shows_on_the_worked_example_but_the_decoupled_one(report_module):
    worked = problem(minimizers=[4])
    true = scoring.score(worked, certify=False, formulas=report_module("pesc_misprints").NO_MISPRINT).values
    np.testing.assert_allclose(true, scoring.score(worked, certify=False).values, atol=1e-5)
    found = {
        id: scoring.score(worked, certify=False, formulas=each).values
        for id, each in report_module("pesc_misprints").MISPRINTS.items()
    }
    assert [id for id, values in found.items() if values is not None and np.allclose(values, true)] == ["X7"]
    np.testing.assert_allclose(found["M16"], 2 * true, atol=1e-14)


@pytest.mark.slow
@pytest.mark.parametrize("decoupled", [False, True])
def test_the_toy_problem_is_solved(report_module, decoupled):
    outcome = report_module("pesc_toy").Toy(41).pesc(seed=0, steps=30, decoupled=decoupled)
    assert (outcome.reason, outcome.gaps[-1]) == ("steps-taken", 0)
    assert outcome.gaps[0] > 0.1
