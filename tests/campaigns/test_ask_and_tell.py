import json
import tempfile
from fractions import Fraction
from pathlib import Path

import literal
import numpy as np
import pytest
from campaign_support import CASES, DOCUMENT, TABLED, VALUES, answer, measure, problem
from hypothesis import given
from small_problems import problems

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.search import loop

EXPECTED = literal.run(TABLED)[1]


@given(problems(options=True))
def test_a_campaign_reopened_at_every_step_follows_the_literal_algorithm(document):
    values = document["oracle"]["values"]
    model = problem_from_dict({key: value for key, value in document.items() if key != "oracle"})
    with tempfile.TemporaryDirectory() as folder:
        journal = Path(folder) / "journal"
        while (pick := cgp.Search(model, journal).ask()) is not None:
            cgp.Search(model, journal).tell(values[pick.index])
        result = cgp.Search(model, journal).result()
    assert (result.status, list(result.trace)) == literal.run(document)
    assert cgp.check(result.certificate())


@pytest.mark.parametrize("case", sorted(CASES.glob("[fr]*.expected.json")), ids=lambda path: path.name[:-14])
def test_a_journal_changes_neither_result_nor_certificate(case, tmp_path):
    model = cgp.load_problem(str(case).replace(".expected", ""))
    plain = cgp.run(model)
    assert plain.status == json.loads(case.read_text())["status"]
    for _ in range(2):
        assert cgp.run(model, journal=tmp_path / "journal").certificate() == plain.certificate()


def test_asking_twice_gives_the_same_pick_with_an_oracles_arguments():
    search = answer(cgp.Search(problem(candidates=[x for [x] in DOCUMENT["candidates"]])), 1)
    assert search.ask() == search.ask() == (EXPECTED[1][0], float(DOCUMENT["candidates"][EXPECTED[1][0]][0]))
    assert search.trace == EXPECTED[:1]


def test_misuse_raises_and_changes_nothing():
    search = cgp.Search(problem())
    with pytest.raises(cgp.InputError, match="ask first"):
        search.tell(1)
    answer(search, 1)
    with pytest.raises(cgp.InputError, match="already has y = -1/3; ask first"):
        search.tell(1)
    with pytest.raises(cgp.InputError, match="has not ended"):
        search.result()
    for mistake in ("1,5", [1, 2], True):
        with pytest.raises(cgp.InputError, match="not a number"):
            search.tell(mistake)
    assert list(answer(search).result().trace) == EXPECTED
    with pytest.raises(cgp.InputError, match="not a Problem"):
        cgp.Search("problem.toml", "journal")


def test_a_float_is_journalled_as_its_exact_value(tmp_path):
    search = cgp.Search(problem(numbers="binary32"), tmp_path / "journal")
    for value in (0.1, np.float32(0.1), 5e-324):
        search.ask()
        search.tell(value)
    reopened = cgp.Search(problem(numbers="binary32"), tmp_path / "journal")
    assert [y for _, y in reopened.trace] == [Fraction(0.1), Fraction(13421773, 2**27), Fraction(1, 2**1074)]


def test_no_observation_ends_the_run_for_good(tmp_path):
    search = answer(cgp.Search(problem(TABLED), tmp_path / "journal"), 2)
    search.ask()
    search.tell(None)
    for ended in (search, cgp.Search(problem(TABLED), tmp_path / "journal")):
        assert ended.ask() is None
        result = ended.result()
        assert (result.status, result.reason) == ("observation-unavailable", "oracle-unavailable")
        assert (list(result.trace), len(result.deltas)) == (EXPECTED[:2], 3)
        assert cgp.check(result.certificate())
        with pytest.raises(cgp.InputError, match="has ended"):
            ended.tell(1)


def test_an_oracle_that_raised_is_not_called_again(tmp_path):
    def broken(index, x):
        raise RuntimeError("the pump jammed")

    first = cgp.run(problem(), broken, journal=tmp_path / "journal")
    again = cgp.run(problem(), measure, journal=tmp_path / "journal")
    assert isinstance(first.error, RuntimeError)
    assert again.to_dict() == first.to_dict()
    assert (again.reason, "the pump jammed" in again.message) == ("oracle-raised", True)


def test_the_certificate_has_what_was_told_rather_than_the_problems_table():
    search = cgp.Search(problem(TABLED, horizon=2))
    while search.ask():
        search.tell(9)
    certificate = search.result().certificate()
    assert certificate["problem"]["oracle"] == {"type": "sequence", "values": ["9", "9"]}
    assert cgp.check(certificate)


def test_running_without_an_oracle_shows_the_campaign_and_leaves_it_open(tmp_path):
    answer(cgp.Search(problem(), tmp_path / "journal"), 2)
    search = cgp.Search(problem(), tmp_path / "journal")
    so_far = search.run()
    assert (so_far.status, list(so_far.trace)) == ("observation-unavailable", EXPECTED[:2])
    assert cgp.check(so_far.certificate())
    assert list(answer(search).result().trace) == EXPECTED


def test_telling_computes_nothing(tmp_path, monkeypatch):
    cgp.Search(problem(), tmp_path / "journal").ask()
    monkeypatch.delattr(loop.Loop, "ask")
    cgp.Search(problem(), tmp_path / "journal").tell("2/3")
    assert json.loads((tmp_path / "journal").read_text().splitlines()[-1])["y"] == "2/3"


def test_a_problem_that_yields_no_pick_leaves_no_journal(tmp_path):
    assert cgp.Search(problem(noise_variance=-1), tmp_path / "journal").result().reason == "negative-noise"
    assert not (tmp_path / "journal").exists()


def test_a_stale_search_cannot_attach_its_value_to_another_pick(tmp_path):
    first, second = (cgp.Search(problem(), tmp_path / "journal") for _ in range(2))
    assert first.ask().index == second.ask().index
    answer(first, 1).ask()
    with pytest.raises(cgp.InputError, match=r"another writer.*y = 77 at candidate 0 is not recorded"):
        second.tell(77)
    assert list(answer(second).result().trace) == EXPECTED


def test_a_run_keeps_other_writers_out_under_any_name(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "journal")

    def oracle(index, x):
        other = cgp.Search(problem(), tmp_path / "link")
        for intrusion in (other.ask, lambda: other.tell(77), lambda: other.run(measure)):
            with pytest.raises(cgp.InputError, match="in use by another writer"):
                intrusion()
        return measure(index)

    assert list(cgp.run(problem(), oracle, journal=tmp_path / "journal").trace) == EXPECTED


def test_a_selector_that_does_not_repeat_its_picks_is_caught(tmp_path):
    cgp.run(problem(), measure, selector=lambda view: view.t, journal=tmp_path / "journal")
    same = cgp.run(problem(), selector=lambda view: view.t, journal=tmp_path / "journal")
    assert (same.status, same.indices) == ("complete", [0, 1, 2, 3, 4])
    with pytest.raises(
        cgp.InputError, match="candidate 1 as the pick at t = 1, but the search picks candidate 0"
    ):
        cgp.run(problem(), measure, selector=lambda view: 0, journal=tmp_path / "journal")


@pytest.mark.parametrize(
    "extra",
    [
        {"oracle": TABLED["oracle"]},
        {"oracle": TABLED["oracle"], "initial": [{"index": 3, "y": "1", "noise_variance": "1/4"}]},
        {
            "oracle": {"type": "sequence", "values": VALUES},
            "selector": {"type": "replay", "indices": [4, 2, 6, 1, 2]},
        },
    ],
)
def test_runs_that_start_from_each_other_equal_one_long_run(extra, tmp_path):
    whole = cgp.run(problem(**extra))
    chained = cgp.run(cgp.run(cgp.run(problem(**extra, horizon=2)).continued(horizon=3)).continued(horizon=5))
    cgp.run(problem(**extra, horizon=2), journal=tmp_path / "a")
    cgp.run(problem(**extra, horizon=3), journal=tmp_path / "b", start_from=tmp_path / "a")
    cgp.Search(problem(**extra), tmp_path / "c", start_from=tmp_path / "b").ask()
    (tmp_path / "b").unlink()
    for result in (chained, cgp.run(problem(**extra), journal=tmp_path / "c")):
        assert (result.status, result.trace, result.steps) == ("complete", whole.trace, whole.steps[-2:])
        assert cgp.check(result.certificate())


def test_a_new_run_finds_old_sites_by_their_coordinates(tmp_path):
    search = answer(cgp.Search(problem(), tmp_path / "old"), 2)
    search.ask()
    search.tell(None)
    assert search.result().indices == [0, 6]
    fewer = [["1"], ["0.3"], ["0"]]
    for model in (
        search.result().continued(candidates=fewer),
        cgp.Search(problem(candidates=fewer), start_from=tmp_path / "old").problem,
    ):
        assert [(item.index, item.y) for item in model.initial] == [(2, Fraction(-1, 3)), (0, -2)]
    with pytest.raises(cgp.InputError, match=r"observed x = \['0'\], which is not among the candidates"):
        search.result().continued(candidates=fewer[:2])
    with pytest.raises(cgp.InputError, match="not among the candidates"):
        cgp.Search(problem(candidates=fewer[:2]), start_from=tmp_path / "old")


def test_start_from_may_be_repeated_but_not_changed(tmp_path):
    answer(cgp.Search(problem(), tmp_path / "old"), 2)
    answer(cgp.Search(problem(), tmp_path / "other"), 1)
    for _ in range(2):
        assert cgp.Search(problem(), tmp_path / "new", start_from=tmp_path / "old").ask()[0] == EXPECTED[2][0]
    with pytest.raises(cgp.InputError, match="already been started, from other observations"):
        cgp.Search(problem(), tmp_path / "new", start_from=tmp_path / "other")
