"""Refits, batches, failed and unplanned experiments, and corrections, from Python."""

import csv
import io
import itertools
import pickle
import tempfile
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from campaign_support import TABLED, answer, measure, problem
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import certified_gp as cgp
from certified_gp.report.lessons.walkthrough import walk_through
from certified_gp.search.fitting.fitter import Fitter

EI = {"acquisition": {"type": "ei"}, "coefficients": None}
REFIT = {**EI, "options": {"refit": True, "no_repeats": True}}
X = np.array([0, 0.1, 0.3, 0.45, 0.6, 0.8, 1])


def plain_scores(model, history, ei, assumption=None):
    """The means and scores by the textbook's formulas, in floats."""
    length, variance, noise, mean = (float(Fraction(value)) for value in model)
    kernel = variance * np.exp(-(np.subtract.outer(X, X) ** 2) / 2 / length**2)
    data = [(index, y, noise) for index, y in history]
    data += (
        [(i, assumption["y"], assumption["noise_variance"]) for i in assumption["indices"]]
        if assumption
        else []
    )
    sites = [index for index, _, _ in data]
    ys, noises = (np.array([float(Fraction(item[part])) for item in data]) for part in (1, 2))
    weights = np.linalg.solve(kernel[np.ix_(sites, sites)] + np.diag(noises), kernel[sites])
    mu, s = mean + (ys - mean) @ weights, np.sqrt(variance - (weights * kernel[sites]).sum(axis=0))
    gain = mu - max(ys[: len(history)], default=mean)
    return mu, gain * norm.cdf(gain / s) + s * norm.pdf(gain / s) if ei else mu + 2 * s


def cautious(model, trace, waiting, assumption):
    """The mean, but a tenth of the range short of the best. No two candidates here are at one spot."""
    ys = [float(Fraction(y)) for _, y in trace]
    if all(y == float(Fraction(model[3])) for y in ys):
        return [float(Fraction(model[3]))] * len(waiting)
    return np.minimum(plain_scores(model, trace, True, assumption)[0][waiting], max(ys) - np.ptp(ys) / 10)


def assert_picks_are_best(events, ei, no_repeats):
    model, trace, waiting, failed = ("0.2", 1, "0.01", 0), [], [], []
    assumption = None
    for event in events:
        kind, index = event["event"], event.get("index")
        if kind != "ask":
            assumption = event if kind == "assume" else None
        if kind == "fit":
            model = (*event["lengthscale"], event["variance"], event["noise_variance"], event["mean"])
        elif kind == "ask":
            stand_ins = list(zip(waiting, event.get("assumed", []), strict=True))
            believed = cautious(model, trace, waiting, assumption)
            assert [float(Fraction(y)) for _, y in stand_ins] == pytest.approx(believed, abs=1e-2)
            scores = plain_scores(model, trace + stand_ins, ei, assumption)[1]
            scores[waiting + failed + [site for site, _ in trace if no_repeats]] = -np.inf
            assert scores[index] >= scores.max() - 1e-9 * abs(scores.max())
            waiting.append(index)
        elif kind == "correct":
            trace[event["position"] : event["position"] + 1] = [(index, event["y"])] * bool(event["y"])
        elif kind != "assume":
            waiting = [other for other in waiting if other != index]
            trace += [(index, event["y"])] if "y" in event else []
            failed += [index] * (kind == "fail")


ACTIONS = st.tuples(
    st.sampled_from(
        ["ask", "ask", "tell", "tell", "tell", "fail", "fail", "unplanned", "correct", "take back"]
    ),
    st.integers(0, 6),
    st.integers(-5, 5),
)


def follows_its_record(changes, actions):
    model, expected = problem(horizon=6, **changes), []
    with tempfile.TemporaryDirectory() as folder:
        journal, kept = Path(folder) / "journal", cgp.Search(model)
        for action, n, y in [("ask", 1, 0), *actions]:
            waiting = [pick.index for pick in kept.waiting]
            index = waiting[n % len(waiting)] if waiting else None
            site = expected[n % len(expected)][0] if expected else None
            last = max((place for place, item in enumerate(expected) if item[0] == site), default=0)
            call = None
            if action == "ask":
                assert len({repr(s.ask(n % 3 + 1)) for s in (kept, cgp.Search(model, journal))}) == 1
            elif action == "tell" and waiting:
                call, expected = {"y": y, "index": index}, [*expected, (index, y)]
            elif action == "fail" and waiting:
                call = {"index": index, "failed": True}
            elif action == "unplanned":
                call, expected = {"y": y, "index": n, "unplanned": True}, [*expected, (n, y)]
            elif action == "correct" and expected:
                call, expected[last] = {"y": y, "index": site, "correct": True}, (site, y)
            elif action == "take back" and expected:
                call = {"index": expected.pop(last)[0], "correct": True, "failed": True}
            for search in (kept, cgp.Search(model, journal)) if call else ():
                search.tell(**call)
        result = cgp.Search(model, journal).so_far()
    certificate = result.certificate()
    assert list(result.trace) == expected
    assert (result.events, result.deltas) == (kept.so_far().events, kept.so_far().deltas)
    assert_picks_are_best(certificate["result"]["events"], bool(changes), model.no_repeats)
    assert cgp.check(certificate).verdict == "proved"
    return result


@pytest.mark.slow
@settings(max_examples=60)
@given(st.sampled_from([{}, EI, REFIT]), st.lists(ACTIONS, min_size=4, max_size=16))
def test_any_campaign_follows_its_record_whether_or_not_it_is_reopened(changes, actions):
    result = follows_its_record(changes, actions)
    with tempfile.TemporaryDirectory() as folder:
        result.save_report(Path(folder) / "page.html")


def test_a_campaign_with_every_kind_of_event_is_told_truly(tmp_path):
    actions = [("tell", 1, 4), ("unplanned", 2, -3), ("ask", 2, 0), ("fail", 0, 0), ("correct", 0, 1)]
    result = follows_its_record(REFIT, actions)
    rows = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert [(row["kind"], row["y"]) for row in rows] == [
        *[("pick", "1"), ("unplanned", "-3")],
        *[("failed", ""), ("waiting", ""), ("waiting", "")],
    ]
    result.save_report(tmp_path / "page.html")
    for text in (str(result), (tmp_path / "page.html").read_text()):
        for words in (
            "is still open",
            "fit of the model is not certified",
            "stand-in",
            "became 1",
            "Given up",
        ):
            assert words in text
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_a_batch_is_of_different_sites_and_stays_until_answered():
    search = cgp.Search(problem(candidates=[0, 0, 1, 1, 2], coefficients=0, mean=[9, 9, 5, 5, 1], horizon=9))
    assert [pick.index for pick in search.ask(5)] == [0, 2, 4]
    assert (search.ask(), search.ask(2)) == (search.waiting[0], search.waiting[:2])
    with pytest.raises(cgp.InputError, match="several picks await"):
        search.tell(1)
    search.tell(index=0, failed=True)
    search.tell(5, index=2)
    assert [pick.index for pick in search.ask(3)] == [4, 2]


def test_a_batch_ends_at_the_horizon_and_no_later_measurement_is_refused():
    search = cgp.Search(problem(horizon=2))
    picks = search.ask(4)
    search.tell(7, index=3, unplanned=True)
    for pick in picks:
        search.tell(measure(*pick), index=pick.index)
    assert (len(picks), search.ask(4), len(search.result().trace)) == (2, [], 3)
    assert cgp.check(search.result().certificate())


def test_the_rest_of_a_batch_can_be_told_after_the_run_has_ended():
    search = cgp.Search(problem())
    first, second = search.ask(2)
    search.tell(None, index=second.index)
    search.tell(3, index=first.index)
    result = search.result()
    assert (result.status, result.unobserved, result.indices) == (
        "observation-unavailable",
        second.index,
        [0],
    )
    assert cgp.check(result.certificate())


def test_a_journal_replays_without_fitting(tmp_path, monkeypatch):
    whole = cgp.run(problem(**REFIT), measure, journal=tmp_path / "journal")
    assert whole.to_dict() == cgp.run(problem(**REFIT), measure).to_dict()
    assert (len(whole.fits), len(set(whole.indices))) == (5, 5)
    assert cgp.check(whole.certificate(), problem=problem(TABLED, **REFIT).to_dict())
    monkeypatch.delattr(Fitter, "fit")
    assert cgp.Search(problem(**REFIT), tmp_path / "journal").result().to_dict() == whole.to_dict()


def test_a_walk_through_shows_the_posterior_of_the_fitted_model():
    three = {"candidates": X[:3].tolist(), "oracle": {"type": "table", "values": [3, 5, 4]}}
    sections, outcome = walk_through(problem(**REFIT, **three, horizon=2))
    fit, last = outcome.fits[-1], sections[-2]
    means = plain_scores((*fit.lengthscale, fit.variance, fit.noise_variance, fit.mean), outcome.trace, True)[
        0
    ]
    assert "not certified" in last.lines[0]
    assert [float(text.lstrip("≈")) for text in last.values["mean"]] == pytest.approx(means[:3], rel=5e-4)


def test_a_search_in_memory_proves_each_pick_once():
    seen = []
    model = problem(**REFIT).replace(selector=lambda view: seen.append(view.t) or view.t)
    assert answer(cgp.Search(model)).result().indices == seen == [0, 1, 2, 3, 4]


@pytest.mark.slow
def test_a_journal_cut_anywhere_in_a_batch_gives_the_same_picks(tmp_path):
    model, path = problem(**REFIT), tmp_path / "journal"
    search = answer(cgp.Search(model, path), 2)
    start, picks, whole = path.stat().st_size, repr(search.ask(3)), path.read_bytes()
    for cut in range(start, len(whole), 5):
        path.write_bytes(whole[:cut])
        assert repr(cgp.Search(model, path).ask(3)) == picks
        assert path.read_bytes().rstrip() == whole.rstrip()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"lengthscale": ["', '"lengthscale": ["-', "positive length scale"),
        ('"lengthscale": ["', '"lengthscale": ["1", "', "positive length scale"),
        ('"variance": "', '"variance": "-', "negative variance"),
        ('"assumed": ["', '"assumed": ["1", "', "line 9 is damaged"),
        ('"event": "unplanned", "index": 0', '"event": "unplanned", "index": 7', "line for candidate 7"),
    ],
)
def test_a_damaged_new_line_is_named(old, new, message, tmp_path):
    search = answer(cgp.Search(problem(**REFIT), tmp_path / "journal"), 2)
    search.ask(2)
    search.tell(1, index=0, unplanned=True)
    (tmp_path / "journal").write_text((tmp_path / "journal").read_text().replace(old, new))
    with pytest.raises(cgp.InputError, match=message):
        cgp.Search(problem(**REFIT), tmp_path / "journal").ask()


def test_a_new_journal_keeps_corrections_and_failures(tmp_path):
    model = problem(initial=[{"index": 3, "y": "-10"}])
    search = answer(cgp.Search(model, tmp_path / "old"), 1)
    given_up, measured = search.ask().index, search.trace[1].index
    search.tell(failed=True)
    search.tell(8, index=measured, correct=True)
    search.tell(1, index=3, correct=True)
    with pytest.raises(cgp.InputError, match=r"corrected to 1 in .*; correct it in the problem too"):
        cgp.Search(model, start_from=tmp_path / "old")
    longer = model.replace(initial=[(3, 1)], horizon=20)
    cgp.Search(longer, tmp_path / "new", start_from=tmp_path / "old").ask()
    reopened = cgp.Search(longer, tmp_path / "new")
    assert reopened.trace == [(3, 1), (measured, 8)]
    assert {pick.index for pick in reopened.ask(7)} == set(range(7)) - {given_up}
    assert [item.y for item in search.so_far().continued().initial] == [1, 8]


def test_a_surprising_value_is_recorded_logged_and_returned(caplog):
    search = answer(cgp.Search(problem(**REFIT)), 3)
    index = search.ask().index
    assert "far outside" in search.tell(415)
    assert search.tell("0.415", index=index, correct=True) is None
    assert "far outside" in search.tell(-300, index=1, unplanned=True)
    assert (len(caplog.records), [y for _, y in search.trace[3:]]) == (2, [Fraction("0.415"), -300])


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"kernel": {"type": "periodic"}}, "can be fitted"), ({"mean": [0] * 7}, "one number as the mean")],
)
def test_a_model_that_cannot_be_fitted_is_refused_before_any_pick(changes, message):
    with pytest.raises(cgp.InputError, match=message):
        cgp.Search(problem(**REFIT, **changes)).ask()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("levels", "batch", "value"),
    [*itertools.product([(2, 2, 2, 2), (3, 3, 3), (5, 5)], [1, 6], [lambda x: 0, sum, max, lambda x: x[0]])],
)
def test_the_ties_of_a_symmetric_design_never_end_a_campaign(levels, batch, value):
    model = problem(**REFIT, candidates={"grid": [list(range(n)) for n in levels]}, kernel={"type": "matern"})
    search = cgp.Search(model.replace(horizon=16))
    while picks := search.ask(batch):
        assert len(picks) == min(batch, 16 - len(search.trace))
        for index, x in picks:
            search.tell(value(x), index=index)
    assert search.result().status == "complete"
    assert cgp.check(search.result().certificate())
