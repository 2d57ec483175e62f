"""Regions in which every experiment fails, accidents that are no region, and batches that spread out."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from campaign_support import problem
from scipy.spatial.distance import pdist

import certified_gp as cgp
from certified_gp.search.problem.events import Assumed

RELEASED = Path(__file__).parent / "version-0.2"
REGIONS = {
    "side": lambda a, b: a > 0.72,
    "corner": lambda a, b: a + b > 1.25,
    "disc": lambda a, b: (a - 0.5) ** 2 + (b - 0.5) ** 2 < 0.09,
}


def grid(side=21, unit=1, **changes):
    return problem(
        candidates={"grid": [{"start": 0, "stop": unit, "count": side}] * 2},
        kernel={"type": "matern", "lengthscale": unit / 2},
        acquisition={"type": "ei"},
        coefficients=None,
        options={"refit": True, "no_repeats": True},
        horizon=16,
    ).replace(**changes)


def bowl(a, b):
    return round(100 - 100 * ((a - 0.8) ** 2 + (b - 0.7) ** 2), 6)


def finished(model, fails, value=bowl, batch=1):
    search = cgp.Search(model)
    while picks := search.ask(batch):
        for index, x in picks:
            search.tell(index=index, **({"failed": True} if fails(*x) else {"y": value(*x)}))
    return search.result()


def assumptions(result):
    return [event for event in result.events if isinstance(event, Assumed)]


@pytest.mark.parametrize(
    ("region", "batch"),
    [
        ("side", 1),
        *(pytest.param(*case, marks=pytest.mark.slow) for case in [("corner", 1), ("disc", 1), ("side", 4)]),
    ],
)
def test_a_region_that_fails_costs_no_more_than_under_random_choice(region, batch):
    model = grid()
    failing = sum(REGIONS[region](*x) for x in model.candidates.points.nearest)
    result = finished(model, REGIONS[region], batch=batch)
    assert (result.status, len(result.trace)) == ("complete", 16)
    assert len(result.ledger().failed) <= 16 * failing / (441 - failing + 1)
    assert [step.t for step in result.steps if step.t > 15] == []
    assert cgp.check(result.certificate())


@pytest.mark.slow
def test_the_units_and_the_direction_change_no_pick():
    plain = finished(grid(horizon=9), REGIONS["side"])
    other = finished(
        grid(unit=1024, horizon=9, minimize=True),
        lambda a, b: a > 0.72 * 1024,
        lambda a, b: -4 * bowl(a / 1024, b / 1024),
    )
    assert [step.index for step in plain.steps] == [step.index for step in other.steps]
    # The first one comes before two values differ, so it is in the unit of the placeholder's variance.
    assert [-4 * e.y for e in assumptions(plain)[1:]] == [e.y for e in assumptions(other)[1:]] != []


def test_a_dropped_vial_beside_the_optimum_does_not_hide_it():
    result = finished(grid(horizon=12, failed=[["0.75", "0.7"], [0, 1]]), lambda a, b: False)
    assert result.best.y >= 99.5


def test_one_failure_or_a_failed_replicate_is_no_region():
    search = cgp.Search(problem(initial=[{"index": i, "y": i} for i in (0, 1, 2)]))
    for index in (0, 1, 6):
        search.tell(index=index, failed=True, unplanned=True)
    assert assumptions(search.so_far()) == []
    search.tell(index=5, failed=True, unplanned=True)
    search.ask(2)
    # A quarter of the range below the worst value, with 1% of the prior variance added to the noise.
    assert [event.to_dict() for event in assumptions(search.so_far())] == [
        {"event": "assume", "indices": [6, 5], "y": "-0.5", "noise_variance": "0.02"}
    ]


def test_a_first_pick_that_fails_is_not_followed_by_its_neighbour():
    search = cgp.Search(grid())
    assert search.ask().index == 0
    search.tell(failed=True)
    assert search.ask().index == 440


def test_a_model_without_noise_survives_a_failing_region():
    line = {"kernel": {"type": "polynomial", "degree": 1}, "noise_variance": 0, "failed": ["0.8", "1"]}
    result = cgp.Search(problem(**line)).so_far()
    assert (len(assumptions(result)), len(result.steps)) == (1, 1)
    assert cgp.check(result.certificate())


@pytest.mark.slow
def test_a_stop_at_the_threshold_does_not_wait_for_the_failing_region():
    result = finished(grid(side=31, horizon=60, stop_below=1), REGIONS["side"])
    assert (result.reason, isinstance(result.events[-1], Assumed)) == ("score-below-threshold", True)
    assert f"after {len(result.trace)} observations" in result.message
    assert (result.state.t, cgp.check(result.certificate()).verdict) == (len(result.trace), "proved")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"indices": [5', '"indices": [4', "given up"),
        ('"y": "-1", "noise', '"y": "3", "noise', "better than one"),
        ('"noise_variance": "0.02"', '"noise_variance": "0"', "not positive"),
    ],
)
def test_a_damaged_assumption_is_named(old, new, message, tmp_path):
    model, path = problem(failed=["0.8", "1"], initial=[{"index": 0, "y": 1}]), tmp_path / "journal"
    assert cgp.Search(model, path).ask() == cgp.Search(model, path).ask()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(cgp.InputError, match=message):
        cgp.Search(model, path).ask()


def test_a_released_journal_with_failures_and_batches_replays_unchanged_and_goes_on(tmp_path):
    path = Path(shutil.copy(RELEASED / "open.jsonl", tmp_path))
    then = json.loads((RELEASED / "open.certificate.json").read_text())["result"]
    search = cgp.Search(cgp.load_problem(RELEASED / "problem.json"), path)
    picks, now = search.ask(3), search.so_far().to_dict()
    assert path.read_bytes() == (RELEASED / "open.jsonl").read_bytes()
    assert all(now[key] == then[key] for key in ("events", "trace", "deltas", "status", "extensions"))
    assert repr(search.ask(4)[:3]) == repr(picks)
    assert len(assumptions(search.so_far())) == 1
    assert cgp.check(search.so_far().certificate())


@pytest.mark.parametrize("name", ["open", "early-stop"])
def test_a_released_certificate_is_still_proved(name):
    assert cgp.check(RELEASED / f"{name}.certificate.json")


def test_predictions_after_a_long_history_agree_with_numpy():
    random = np.random.default_rng(0)
    x, y = random.random(150), random.normal(size=120)
    model = problem().replace(candidates=x, initial=list(enumerate(y)), horizon=130, no_repeats=True)
    kernel = np.exp(-(np.subtract.outer(x[:120], x) ** 2) / 2 / 0.2**2)
    weights = np.linalg.solve(kernel[:, :120] + 0.01 * np.eye(120), kernel)
    [(index, (mean, deviation))] = cgp.Search(model).outlook().waiting.items()
    assert float(mean) == pytest.approx((y @ weights)[index], abs=0.005)
    assert float(deviation) == pytest.approx(np.sqrt(1.01 - (weights * kernel).sum(axis=0))[index], abs=0.005)


def test_a_batch_does_not_gather_at_one_spot():
    points = grid(side=51).candidates.points.nearest
    known = np.random.default_rng(0).choice(len(points), 8, replace=False)
    model = grid(side=51, initial=[(int(index), bowl(*points[index])) for index in known])
    batch = points[[pick.index for pick in cgp.Search(model).ask(8)]]
    assert (pdist(batch) < 0.05).sum() <= 1


@pytest.mark.parametrize("sign", [1, -1])
def test_stand_ins_stay_short_of_the_best_and_a_crowded_one_is_the_mean(sign):
    model = problem(candidates=["0", "0.5", "0.51", "0.52", "0.9", "1"], mean=str(9 * sign)).replace(
        initial=[(0, 0), (5, 10 * sign)],
        minimize=sign < 0,
        kernel=cgp.kernels.RBF("0.2"),
        selector=cgp.selectors.Replay([4, 1, 2, 3]),
        horizon=6,
    )
    search = cgp.Search(model)
    search.ask(4)
    near_the_best, alone, crowded = (sign * float(y) for y in search.so_far().events[-1].assumed)
    assert (near_the_best, alone, crowded) == pytest.approx((9, 9 - 8 * np.exp(-25 / 8) / 1.01, 5), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("batch", [1, 5])
@pytest.mark.parametrize("fails", [lambda *x: x[0] == 0, lambda *x: sum(x) % 2 == 0, lambda *x: True])
@pytest.mark.parametrize("value", [lambda *x: 0, lambda *x: sum(x)])
def test_the_ties_of_a_symmetric_design_with_failures_never_end_a_campaign(value, fails, batch):
    model = grid(candidates=cgp.Candidates.grid(*[range(3)] * 3), horizon=8)
    result = finished(model, fails, value, batch)
    assert result.reason == ("horizon-reached" if result.trace else "no-eligible-candidate")
    assert len(result.trace) == 8 or len(result.ledger().failed) == 27
    assert cgp.check(result.certificate())
