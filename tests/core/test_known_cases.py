"""Problems whose answers come from a separate implementation at 400 to 64,000 bits."""

import json
from fractions import Fraction
from pathlib import Path

import pytest

import certified_gp as cgp

TESTS = Path(__file__).resolve().parents[1]
LOCAL = sorted(path for path in (TESTS / "cases").glob("*.json") if ".expected" not in path.name)
POOLS = [
    pytest.param(TESTS.parents[1] / "shared" / "cases" / f"pool-{name}.json", marks=pytest.mark.shared)
    for name in ("p3ht", "crossed-barrel")
]


@pytest.mark.parametrize("path", LOCAL + POOLS, ids=lambda path: path.stem)
def test_case(path):
    expected = json.loads(path.with_suffix(".expected.json").read_text())
    result = cgp.run(cgp.load_problem(path), digits=15)
    found = result.to_dict()
    assert cgp.check(result.certificate()).exit_code in (
        (0, 7) if expected.get("checker_may_decline") else (0,)
    )
    if found["status"] == expected.get("also_allowed"):
        assert result.indices == expected["indices"][: len(result.indices)]
        return
    assert found["status"] == expected["status"]
    assert result.indices == expected.get("indices", [])
    assert result.witness is not None or not expected.get("witness")
    for delta, regret in zip(result.deltas, map(Fraction, expected.get("regrets", [])), strict=True):
        assert regret <= delta <= regret * Fraction(1001, 1000)
    if expected["state"] is None:
        assert found["state"] is None
        return
    assert found["state"]["t"] == expected["state"]["t"]
    for name in ("mean", "variance"):
        for ends, text in zip(found["state"][name], expected["state"][name], strict=True):
            (low, high), value = map(Fraction, ends), Fraction(text)
            # The expected values have 30 digits, and are 0 below 10^-250.
            rounding = abs(value) / 10**28 or Fraction(1, 10**250)
            assert low - rounding <= value <= high + rounding
            assert high - low <= (Fraction(1, 10**24) if low <= 0 <= high else max(-low, high) / 10**15)


@pytest.mark.parametrize("path", LOCAL, ids=lambda path: path.stem)
def test_the_ball_back_end_takes_the_same_path(path):
    problem = cgp.load_problem(path).replace(limits={"max_precision": 1024})
    default, balls = cgp.run(problem), cgp.run(problem, backend="ball")
    assert (balls.reason, balls.trace) == (default.reason, default.trace)
