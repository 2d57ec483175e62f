"""What must not end a campaign, and what a new one must remember of the last."""

from fractions import Fraction

import numpy as np
import pytest
from campaign_support import TABLED, answer, command, measure, problem, save

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict

REFIT = {"acquisition": {"type": "ei"}, "coefficients": None, "options": {"refit": True, "no_repeats": True}}
ASK, TELL = ("ask", "problem.json", "--journal", "j"), ("tell", "--journal", "j")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "problem.json", **REFIT)
    return tmp_path


@pytest.mark.parametrize("value", [np.nan, np.float32("inf"), "-inf", np.ma.masked])
def test_a_value_that_is_not_finite_is_refused_and_the_pick_still_waits(value):
    search = cgp.Search(problem())
    pick = search.ask()
    with pytest.raises(cgp.InputError, match="failed=True"):
        search.tell(value)
    assert search.ask() == pick


@pytest.mark.parametrize(
    ("typed", "advice"),
    [("NaN", "--failed"), ("-inf", "--failed"), ("1e3999", "typing error"), ("-1e-3000", "typing error")],
)
def test_the_command_refuses_a_value_that_would_end_or_break_the_campaign(typed, advice, folder):
    command(*ASK)
    before, done = (folder / "j").read_bytes(), command(*TELL, "--y", typed)
    assert (done.code, advice in done.err, (folder / "j").read_bytes()) == (2, True, before)


def test_the_longest_values_that_are_taken_do_not_break_the_next_batch(folder):
    for typed in ("9e899", f"1/{3**1880}", f"-1/{7**1060}"):
        assert (command(*ASK).code, command(*TELL, "--y", typed).code) == (0, 0)
    assert len(command(*ASK, "--count", 2, "--json").json) == 2


def test_initial_data_that_cannot_be_fitted_are_named():
    with pytest.raises(cgp.InputError, match="from 1 to 1e3999"):
        cgp.Search(problem(**REFIT).replace(initial=[(0, 1), (1, "1e3999")])).ask()


@pytest.mark.parametrize(("horizon", "words"), [(3, "fill the horizon of 3"), (9, "no other candidate")])
def test_a_short_batch_says_why(horizon, words, folder):
    save(folder / "problem.json", horizon=horizon)
    printed = command(*ASK, "--count", 8).out
    assert (words in printed, "before these are answered" in printed) == (True, False)


@pytest.mark.parametrize(
    ("values", "minimize", "length"),
    [
        (range(30), False, 13),
        ([0] * 6 + [*range(1, 25)], False, 18),
        ([0] * 6 + [*range(1, 25)], True, 13),
        ([5] * 30, False, 20),
    ],
)
def test_a_fitted_model_stops_only_once_twelve_values_beat_the_worst(values, minimize, length):
    model = problem(**REFIT, candidates=[str(n * n) for n in range(30)], horizon=20)
    model = model.replace(kernel=cgp.kernels.RBF(300), stop_below=1000, minimize=minimize)
    result = cgp.run(model, {"type": "sequence", "values": list(values)})
    assert len(result.trace) == length
    assert result.reason == ("score-below-threshold" if length < 20 else "horizon-reached")
    assert cgp.check(result.certificate())
    first = cgp.Search(model)
    assert first.ask() is not None
    assert cgp.check(first.so_far().certificate())


def test_a_continued_problem_keeps_failures_through_files_journals_and_new_candidates(tmp_path, caplog):
    search = answer(cgp.Search(problem()), 1)
    assert search.ask().index == 6
    search.tell(failed=True)
    waiting = search.ask().index
    longer = search.so_far().continued(horizon=20)
    assert f"not carried over: candidate {waiting} at" in caplog.text
    assert longer.failed == ((Fraction(1),),)
    for model in (longer, problem_from_dict(longer.to_dict())):
        for _ in range(2):
            assert {pick.index for pick in cgp.Search(model, tmp_path / "j").ask(7)} == set(range(6))
    for oracle in (measure, problem(TABLED).oracle):
        result = cgp.run(longer.replace(horizon=6), oracle)
        assert (6 in result.indices, result.continued().failed) == (False, longer.failed)
        assert cgp.check(result.certificate())
    assert longer.replace(candidates=[1, 0]).failed_indices == (0,)
    assert longer.replace(candidates=[2, 0]).failed == ()
    with pytest.raises(cgp.InputError, match="was started, in: failed"):
        cgp.Search(longer.replace(failed=["0.3"]), tmp_path / "j")
    with pytest.raises(cgp.InputError, match="failed: no candidate has the coordinates"):
        longer.replace(failed=[7])


def test_a_new_journal_names_the_picks_that_it_drops(tmp_path, caplog):
    assert [pick.index for pick in cgp.Search(problem(), tmp_path / "old").ask(2)] == [0, 6]
    cgp.Search(problem(candidates=[1, 2]), start_from=tmp_path / "old")
    assert "candidate 0 at (0), no longer in the list; candidate 6 at (1), now candidate 0" in caplog.text
