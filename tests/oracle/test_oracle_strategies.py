import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, find, given, settings
from hypothesis import strategies as st
from oracle_references import EXAMPLE_SOURCE, backend_from, sound_backend

from certified_gp import InputError, testing
from certified_gp.testing import strategies

EXAMPLE = Path(__file__).resolve().parents[2] / "examples" / "planted_bug.py"
FEW = settings(max_examples=12)


@given(strategies.cases())
def test_a_sound_back_end_passes_whatever_is_drawn(case):
    assert testing.assert_backend(sound_backend, case) == {case.grade: 1}
    assert case.condition <= 1e10


@pytest.mark.parametrize(
    "options",
    [
        {"acquisition": "ei", "noise_per_observation": True},
        pytest.param({"acquisition": "pi"}, marks=pytest.mark.slow),
        pytest.param({"acquisition": "ei", "dtype": "float32"}, marks=pytest.mark.slow),
    ],
)
@settings(max_examples=8)
@given(st.data())
def test_a_sound_back_end_passes_every_quantity_of_other_kinds_of_case(options, data):
    case = data.draw(strategies.cases(["rbf", "matern52"], max_candidates=4, **options))
    assert (case.acquisition, case.dtype) == (options["acquisition"], options.get("dtype", "float64"))
    assert testing.assert_backend(backend_from(EXAMPLE_SOURCE), case) == {case.grade: 1}


@FEW
@given(strategies.near_duplicates(max_condition=100, max_observations=5, max_candidates=2, max_dimension=2))
def test_the_bounds_hold_and_two_sites_are_close(case):
    assert case.condition <= 100
    assert 2 <= len(case.x) <= 5
    assert max(case.candidates.shape) <= 2
    assert np.abs(case.x[-1] - case.x[0]).max() <= 0.011


@FEW
@given(strategies.ties())
def test_each_candidate_ties_with_its_mirror_image(case):
    swapped = (np.roll(values, len(values) // 2) for values in sound_backend(case)[:2])
    testing.assert_posterior(case, *swapped, tolerance=1e-4)


@FEW
@given(strategies.far_from_origin(), strategies.unusual_units("rbf"))
def test_the_other_hazards_are_present(far, unusual):
    assert far.candidates.min() >= 998
    assert not 1e-4 < unusual.kernel["variance"] < 1e4


def test_cases_get_as_hard_as_is_allowed():
    quick = settings(phases=[Phase.generate], max_examples=300)
    case = find(
        strategies.cases("rbf", max_condition=np.inf), lambda case: case.condition > 1e15, settings=quick
    )
    assert case.grade == "beyond-float64"
    assert np.isfinite(case.condition)


@pytest.mark.parametrize(
    "misuse",
    [
        lambda: strategies.cases("gauss"),
        lambda: strategies.cases(hazards="fire"),
        lambda: strategies.cases(max_condition=0.5),
        lambda: strategies.ties(max_candidates=1),
        lambda: strategies.far_from_origin("polynomial"),
    ],
)
def test_bad_options_are_refused_at_once(misuse):
    with pytest.raises(InputError):
        misuse()


@pytest.mark.slow
def test_the_example_shrinks_its_planted_bug_and_saves_one_file(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CERTIFIED_GP_FAILURES", raising=False)
    example = runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert "3. The fix passes" in capsys.readouterr().out
    [path] = (tmp_path / "certified-gp-failures").iterdir()
    case = json.loads(path.read_text())["case"]
    assert (len(case["x"]), len(case["candidates"])) == (2, 1)
    assert case["x"][0] == case["x"][1]
    assert example["hunt"](example["fixed_backend"]) is None
