"""Whole searches: the float64 rung changes the time, and nothing else."""

import json
import os
import subprocess
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from float_reference import all_kernels

import certified_gp as cgp
from certified_gp.gp import posterior

REPORTS = Path(__file__).resolve().parents[2] / "reports"


@pytest.fixture
def workloads(monkeypatch):
    monkeypatch.syspath_prepend(REPORTS)
    import workloads

    return workloads


def scattered(count=60, **changes):
    generator = np.random.default_rng(0)
    points = generator.integers(0, 1000, (count, 2))
    arguments = {
        "candidates": points.astype(object) * Fraction(1, 1000),
        "kernel": cgp.kernels.RBF("0.4"),
        "noise_variance": "0.01",
        "horizon": 10,
        "coefficients": 2,
        "initial": [(3, "0.5")],
        "oracle": np.sin(points @ [0.003, 0.005]),
    }
    return cgp.Problem(**arguments | changes)


def assert_same_without_floats(problem):
    fast, slow = cgp.run(problem), cgp.run(problem, backend="ball")
    assert (fast.reason, fast.indices) == (slow.reason, slow.indices)
    for ours, theirs in ((fast.state.mean, slow.state.mean), (fast.state.variance, slow.state.variance)):
        assert all(a.overlaps(b) for a, b in zip(ours, theirs, strict=True))
    assert all(a.shortfall.overlaps(b.shortfall) for a, b in zip(fast.steps, slow.steps, strict=True))
    return fast


def rungs(result):
    return {step.rung for step in result.steps}


def assert_checked(result, folder):
    result.save_certificate(folder / "run.json")
    command = [sys.executable, "-S", "-m", "certified_gp.checker", str(folder / "run.json")]
    checked = subprocess.run(command, cwd=REPORTS.parent, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


@pytest.mark.parametrize("kernel", all_kernels(), ids=repr)
def test_each_kernel_picks_the_same(kernel):
    result = assert_same_without_floats(scattered(40, kernel=kernel, horizon=6))
    assert result.state_rung == "float64"


@pytest.mark.parametrize(
    "changes",
    [
        {"minimize": True},
        {"coefficients": 0, "horizon": 30},
        {"coefficients": {"schedule": "gp-ucb"}},
        {"noise_variance": 0},
        {"noise_variance": "1e-14", "horizon": 25},
        {"no_repeats": True, "selectable": 20},
        {"mean": lambda x: 3 * x[0] ** 2 - x[1], "initial": []},
        {"mean": "1e12", "oracle": [10**12 + Fraction(n * n % 17, 10) for n in range(60)], "initial": []},
        {"added_variance": [Fraction(n % 7, 30) for n in range(60)]},
        {"selector": {"type": "approximate", "tolerance": "0.05"}},
        {"selector": {"type": "replay", "indices": range(20, 29)}},
    ],
    ids=lambda changes: "-".join(changes),
)
def test_each_option_picks_the_same(changes):
    assert rungs(assert_same_without_floats(scattered(**changes))) <= {"prior", "float64"}


def test_pairs_of_doubles_take_over_and_then_balls(tmp_path):
    x = np.random.default_rng(0).random(60)
    changes = {
        "candidates": x,
        "oracle": np.sin(3 * x),
        "noise_variance": 0,
        "no_repeats": True,
        "horizon": 22,
    }
    result = assert_same_without_floats(scattered(**changes))
    decided = [step.t for step in result.steps if step.rung == "float64"]
    sites = x[result.indices[: decided[-1]]] / 0.4
    assert np.linalg.cond(np.exp(-(np.subtract.outer(sites, sites) ** 2) / 2)) > 1e16
    assert result.steps[-1].rung.startswith("ball")
    assert_checked(result, tmp_path)


def test_digits_come_from_pairs_of_doubles(tmp_path):
    result = cgp.run(scattered(noise_variance="1e-6", horizon=14), digits=12)
    assert result.state_rung == "float64"
    assert all(item.width * 10**12 <= item.magnitude for item in [*result.state.mean, *result.state.variance])
    assert_checked(result, tmp_path)


def test_a_coefficient_past_the_doubles_goes_to_balls():
    problem = scattered(coefficients="1e400", horizon=3, selector={"type": "approximate", "tolerance": 1})
    assert "float64" not in rungs(assert_same_without_floats(problem))


def test_a_machine_that_fails_the_probe_goes_to_balls(monkeypatch):
    expected = cgp.run(scattered(20))
    monkeypatch.setattr(posterior, "machine_is_sound", lambda: False)
    result = cgp.run(scattered(20))
    assert (result.indices, rungs(result)) == (expected.indices, {"ball-128"})


def test_numpy_error_settings_do_not_matter(workloads):
    problem = workloads.far_grid(11, 8).problem()
    with np.errstate(all="raise"):
        assert cgp.run(problem, digits=9).indices == cgp.run(problem, backend="ball").indices


@pytest.mark.parametrize("level", [False, True])
def test_far_apart_on_a_grid(workloads, level, tmp_path):
    assert_checked(assert_same_without_floats(workloads.far_grid(11, 10, level).problem()), tmp_path)


@pytest.mark.slow
def test_threads_do_not_change_the_picks():
    script = """
import json, workloads, certified_gp as cgp
runs = [workloads.hartmann(10**5, 60), workloads.branin(), workloads.far_grid()]
print(json.dumps([[result.reason, result.indices] for result in (cgp.run(run.problem()) for run in runs)]))
"""
    outputs = [
        subprocess.check_output(
            [sys.executable, "-c", script],
            cwd=REPORTS,
            env={**os.environ, "OMP_NUM_THREADS": threads, "OPENBLAS_NUM_THREADS": threads},
        )
        for threads in "12"
    ]
    assert outputs[0] == outputs[1]
    assert [len(indices) for _, indices in json.loads(outputs[0])] == [60, 100, 50]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hartmann", "branin"])
def test_longer_searches_pick_the_same(workloads, name):
    assert rungs(assert_same_without_floats(getattr(workloads, name)(300, 80).problem())) == {"float64"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["hartmann", "branin", "far_grid", pytest.param("barrel", marks=pytest.mark.shared)]
)
def test_the_checker_accepts_the_timed_searches(workloads, name, tmp_path):
    assert_checked(cgp.run(getattr(workloads, name)().problem()), tmp_path)
