"""The rules of proofs/campaigns.md. `only` shows that a forgery passes once its one rule is silenced."""

import copy
from functools import cache

import pytest
from forge import accepted, rejected

import certified_gp as cgp
from certified_gp.checker import limits
from certified_gp.formats.problem_file import problem_from_dict

VALUES = ["1", "3", "4.5", "2", "-1", "0.5", "2.5", "2.5"]
DOCUMENT = {
    "format": "certified-gp/problem/1",
    "candidates": ["0", "0.13", "0.3", "0.45", "0.62", "0.8", "1", "1"],
    "kernel": {"type": "matern", "lengthscale": "0.3"},
    "noise_variance": "0.01",
    "horizon": 5,
    "acquisition": {"type": "ei"},
    "initial": [{"index": 0, "y": "1"}, {"index": 3, "y": "2", "noise_variance": "0.25"}],
    "options": {"refit": True},
}
TABLE = {"type": "table", "values": VALUES}


def search(**changes):
    return cgp.Search(problem_from_dict({**DOCUMENT, **changes}))


def answer(campaign, count=1):
    for pick in reversed(campaign.ask(count)):
        campaign.tell(VALUES[pick.index], index=pick.index)
    return campaign


@cache
def _made(name):
    if name == "run":
        return search(oracle=TABLE).run().certificate()
    campaign = search(horizon=7)
    first, second = campaign.ask(2)
    campaign.tell("40", index=second.index)
    campaign.tell(index=first.index, failed=True)
    campaign.tell("7", index=0, unplanned=True)
    campaign.tell(index=0, correct=True, failed=True)
    campaign.ask()
    campaign.tell(VALUES[second.index], index=second.index, correct=True)
    campaign.ask(2)
    if name == "stopped":
        campaign.tell(None, index=campaign.waiting[1].index)
    return campaign.so_far().certificate()


def made(name):
    """A complete run with refits, or a campaign with every kind of event, which is open or stopped."""
    return copy.deepcopy(_made(name))


def events(certificate, kind):
    return [event for event in certificate["result"]["events"] if event["event"] == kind]


def insert(certificate, before, event, extension=None):
    result = certificate["result"]
    place = next((n for n, other in enumerate(result["events"]) if other is before), len(result["events"]))
    result["events"].insert(place, event)
    result["extensions"] = sorted({*result["extensions"], *filter(None, [extension])})
    return certificate


@pytest.fixture
def only(monkeypatch):
    def run(rule, certificate, words):
        assert words in rejected(certificate, rule).text
        with monkeypatch.context() as patch:
            for module in ("rules", "course"):
                patch.setattr(
                    f"certified_gp.checker.runs.{module}.require",
                    lambda holds, name, *rest, **at: limits.require(holds or name == rule, name, *rest, **at),
                )
            accepted(certificate)

    return run


@pytest.mark.parametrize("name", ["run", "open", "stopped"])
def test_an_honest_campaign_is_proved_and_says_what_was_taken_as_given(name):
    report = cgp.check(made(name), problem=made(name)["problem"])
    assert report.verdict == "proved"
    assert {claim.rule for claim in report.proved} >= {"T1", "J2", "T2", "T3", "S1", "A1", "A2", "E1", "Q1"}
    assert "recorded fits, which are NOT certified" in report.headline
    assert ("stand-in" in report.headline, "is open" in str(report)) == (name != "run", name == "open")


def test_t1_a_trace_that_the_events_do_not_leave(only):
    certificate = made("open")
    certificate["result"]["trace"][-1]["y"] = "40"
    only("T1", certificate, "the trace is not")


def test_t1_a_run_that_forgets_the_failures_of_its_problem(only):
    honest = search(oracle=TABLE, failed=["0.8"], target="yield").run().certificate()
    assert (honest["problem"]["oracle"], accepted(honest).details["given up"]) == (
        TABLE,
        "candidate 5, after 0 picks",
    )
    for changes in ({"failed": []}, {"target": "cost"}):
        rejected(honest, "Q1", problem={**honest["problem"], **changes})
    certificate = made("run")
    certificate["problem"]["failed"] = ["0.8"]
    only("T1", certificate, "failures do not come first")


def test_s4_a_pick_below_the_threshold_once_the_fit_has_enough_data():
    def certificate(count):
        initial = [{"index": n % 7, "y": str(n)} for n in range(count)]
        made = search(initial=initial, horizon=20).so_far().certificate()
        made["problem"]["options"]["stop_below"] = "100"
        made["result"]["extensions"].append("stop_below")
        return made

    accepted(certificate(12))
    rejected(certificate(13), "S4")


def test_t1_a_pick_past_the_horizon(only):
    certificate = made("run")
    certificate["problem"]["horizon"] = 4
    only("T1", certificate, "past the horizon")


def test_t1_a_correction_of_another_site(only):
    certificate = made("open")
    events(certificate, "correct")[-1]["index"] = 0
    only("T1", certificate, "nothing to correct")


@pytest.mark.parametrize(
    ("kind", "change", "words"),
    [
        ("unplanned", {"index": 8}, "names no candidate"),
        ("fail", {"index": -1}, "names no candidate"),
        ("tell", {"index": 0}, "answers no pick"),
        ("stop", {"index": 0}, "answers no pick"),
        ("ask", {"assumed": []}, "one stand-in for each"),
        ("ask", {"assumed": ["1", "1"]}, "one stand-in for each"),
        ("correct", {"position": 9}, "nothing to correct"),
        ("correct", {"position": -1}, "nothing to correct"),
        ("correct", {"position": 0, "index": 0, "y": None}, "nothing to correct"),
    ],
)
def test_t1_an_event_that_cannot_happen(kind, change, words):
    certificate = made("stopped")
    events(certificate, kind)[-1].update(change)
    assert words in rejected(certificate, "T1").text


def test_t1_a_pick_after_the_end_and_events_without_a_model():
    assert "has ended" in rejected(insert(made("stopped"), None, {"event": "ask", "index": 1}), "T1").text
    certificate = search(noise_variance="-1").result().certificate()
    accepted(certificate)
    certificate["result"]["events"] = []
    rejected(certificate, "S1")


def test_j2_a_fit_that_the_problem_does_not_allow(only):
    certificate = made("run")
    del certificate["problem"]["options"]
    certificate["result"]["extensions"].remove("refit")
    only("J2", certificate, "has no refit")


@pytest.mark.parametrize(
    "change", [{"variance": "-1"}, {"noise_variance": "-1e-9"}, {"lengthscale": ["0"]}, {"lengthscale": []}]
)
def test_j2_a_fit_that_is_no_model(change, only):
    certificate = made("run")
    first = events(certificate, "fit")[0]
    only("J2", insert(certificate, first, {**first, **change}), "no valid model")


@pytest.mark.parametrize("kernel", [{"type": "periodic"}, {"type": "rbf", "variance": "-1"}])
def test_j2_a_kernel_that_cannot_be_fitted(kernel):
    certificate = made("run")
    certificate["problem"]["kernel"] = kernel
    assert "can be fitted" in rejected(certificate, "J2").text


@cache
def _failing(rule, stops):
    """The last two sites fail. UCB's list of coefficients shows that failures do not count in t."""
    changes = {"options": {"minimize": True}, "failed": ["0.8", "1"], "horizon": 4}
    if stops:
        changes["options"]["stop_below"] = "100"
    coefficients = [None, None, 1, 9] if rule == "ucb" else None
    campaign = search(acquisition={"type": rule}, coefficients=coefficients, **changes)
    campaign.ask(2)
    return campaign.so_far().certificate()


def failing(rule="ei", stops=False):
    return copy.deepcopy(_failing(rule, stops))


@pytest.mark.parametrize(("rule", "stops"), [("ei", False), ("ucb", False), ("ei", True)])
def test_j9_an_assumption_is_shown_and_each_step_is_judged_on_it(rule, stops):
    certificate = failing(rule, stops)
    report = accepted(certificate)
    # The values so far are 1 and 2, and less is better.
    assert report.details["failing regions"] == "2 candidates: [5, 6]\ny 2.25\nnoise_variance 0.02"
    assert "NOT a measurement" in report.headline
    for change in ({"y": "9"}, {"noise_variance": "5"}, {"indices": [6]}):
        forged = failing(rule, stops)
        events(forged, "assume")[0].update(change)
        assert cgp.check(forged).refuted[0].rule in ("S3", "A1", "A5", "A6")
    certificate["result"]["extensions"].remove("failing_regions")
    rejected(certificate, "S1")


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"indices": [1]}, "given up"),
        ({"indices": [5, 5]}, "each once"),
        ({"indices": []}, "given up"),
        ({"y": "1.99"}, "better than one"),
        ({"noise_variance": "0"}, "not positive"),
    ],
)
def test_j9_an_assumption_that_is_not_allowed(change, words, only):
    certificate = failing()
    honest = events(certificate, "assume")[0]
    only("J9", insert(certificate, honest, {**honest, **change}), words)


def test_j9_an_assumption_does_not_outlast_another_event():
    certificate = failing()
    insert(certificate, events(certificate, "ask")[0], {"event": "fail", "index": 5})
    assert cgp.check(certificate).verdict != "proved"


def test_t2_a_value_that_is_not_the_oracles(only):
    certificate = made("run")
    certificate["problem"]["oracle"]["values"][events(certificate, "tell")[1]["index"]] = "99"
    only("T2", certificate, "does not give this value")


def test_t2_a_correction_that_overrules_the_oracle(only):
    certificate = made("run")
    event = {"event": "correct", "position": 2, **certificate["result"]["trace"][2]}
    only("T2", insert(certificate, None, event, "corrections"), "once and for all")


def test_t3_a_pick_whose_twin_was_given_up(only):
    certificate = answer(search(initial=[{"index": 0, "y": "1"}]), 2).so_far().certificate()
    pick = next(event for event in events(certificate, "ask") if event["index"] == 6)
    forged = insert(certificate, pick, {"event": "fail", "index": 7}, "failures")
    assert rejected(forged, "T3").candidate == 6


def test_t3_a_pick_that_is_not_the_replays(only):
    certificate = search(oracle=TABLE, selector={"type": "replay", "indices": [1, 2, 5]}).run().certificate()
    accepted(certificate)
    certificate["problem"]["selector"]["indices"][1] = 4
    only("T3", certificate, "not the replay's")


def test_t3_the_same_site_twice_in_a_batch_and_a_pick_without_a_delta():
    certificate = made("open")
    first, second = events(certificate, "ask")[-2:]
    second["index"] = first["index"]
    assert "not eligible" in rejected(certificate, "T3").text
    certificate = made("open")
    certificate["result"]["deltas"].pop()
    rejected(certificate, "T3")


def test_s1_an_open_campaign_called_complete(only):
    certificate = made("open")
    certificate["result"].update(status="complete", reason="horizon-reached", unobserved=None)
    only("S1", certificate, "unobserved is not")


def test_s1_a_run_that_stops_early(only):
    certificate = made("run")
    certificate["problem"]["horizon"] = 6
    only("S1", certificate, "horizon is reached exactly")


def test_s1_a_value_withheld_that_the_oracle_has(only):
    certificate = search().so_far().certificate()
    certificate["problem"]["oracle"] = TABLE
    only("S1", certificate, "does not hold")


def test_s1_a_state_that_is_missing_or_follows_a_failed_solve():
    campaign = search(noise_variance="0", options={})
    campaign.ask(2)
    campaign.tell("2", index=0, unplanned=True)
    singular = campaign.so_far().certificate()
    assert (singular["result"]["reason"], singular["result"]["state"]) == ("covariance-singular", None)
    accepted(singular)
    singular["result"]["state"] = made("open")["result"]["state"]
    rejected(singular, "S1")
    certificate = made("open")
    certificate["result"]["state"] = None
    rejected(certificate, "S1")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"options": {"refit": True, "stop_below": "100"}}, "horizon-reached"),
        (
            {"options": {"refit": True, "stop_below": "100"}, "selector": {"type": "replay", "indices": [1]}},
            "no-usable-pick",
        ),
        ({"options": {"refit": True, "no_repeats": True}, "horizon": 9}, "no-eligible-candidate"),
        ({"selector": {"type": "replay", "indices": [1]}}, "no-usable-pick"),
        ({"selector": {"type": "replay", "indices": [2, 0, 0], "tolerance": "1e-9"}}, "tolerance-exceeded"),
        ({"oracle": {"type": "sequence", "values": ["3", "nan"]}}, "oracle-not-finite"),
        ({"oracle": {"type": "sequence", "values": ["3"]}}, "oracle-unavailable"),
        ({"acquisition": {"type": "ucb"}, "coefficients": [None, None, 0, 9, 1]}, "horizon-reached"),
    ],
)
def test_every_ending_of_a_run_with_refits_is_proved(changes, reason):
    result = search(**{"oracle": TABLE, **changes}).run()
    assert result.reason == reason
    accepted(result.certificate())


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("fit", {"mean": "30"}),
        ("fit", {"lengthscale": ["0.01"]}),
        ("ask", {"assumed": ["-50"]}),
        ("tell", {"y": "4.5"}),  # the value as corrected later, which the pick in between did not see
    ],
)
def test_each_pick_is_judged_on_its_own_model_and_values(kind, change):
    certificate = made("open")
    events(certificate, kind)[0 if kind == "fit" else -1].update(change)
    report = cgp.check(certificate)
    assert (report.verdict, report.refuted[0].rule in ("S3", "A1", "A5", "A6")) == ("refuted", True)


@pytest.mark.parametrize("name", ["batches", "corrections", "failures", "refit", "unplanned"])
def test_a_result_cannot_hide_what_it_used(name):
    certificate = made("open")
    certificate["result"]["extensions"].remove(name)
    rejected(certificate, "S1")


def test_q1_knows_refit_and_which_noise_a_fit_replaces():
    own = [{**item, "noise_variance": item.get("noise_variance", "0.01")} for item in DOCUMENT["initial"]]
    for changes in ({"initial": own}, {"options": {}}):
        rejected(made("run"), "Q1", problem={**made("run")["problem"], **changes})


@pytest.mark.parametrize(
    "event", [3, {"event": "pick"}, {"event": "tell", "index": 0, "y": None}, {"event": "fail", "y": "1"}]
)
def test_an_event_of_another_shape_is_malformed(event):
    assert cgp.check(insert(made("run"), None, event)).verdict == "malformed"


def test_t1_events_of_a_faulty_problem_under_another_status():
    certificate = (
        search(initial=[{"index": 99, "y": "1"}], options={"no_repeats": True}).result().certificate()
    )
    certificate["result"].update(status="complete", events=[])
    rejected(certificate, "S1")


def test_a_last_fit_does_not_hide_the_ones_that_made_the_picks():
    certificate = made("run")
    first = events(certificate, "fit")[0]
    honest = accepted(certificate).details
    rigged = accepted(insert(certificate, first, {**first, "mean": "-900"})).details
    assert "mean from -900 to" in rigged["fits"]
    assert honest["events digest"] != rigged["events digest"]


def test_what_could_steer_a_pick_is_shown():
    certificate = made("open")
    report = accepted(certificate)
    failed, (taken_back, mended) = events(certificate, "fail")[0]["index"], events(certificate, "correct")
    assert "gave up 1 candidate, which no later pick had to beat" in report.headline
    assert "2 corrections" in report.headline
    assert report.details["given up"] == f"candidate {failed}, after 2 picks"
    assert report.details["unplanned"] == "candidate 0 gave 7, after 2 picks"
    assert report.details["corrections"].split("\n") == [
        f"7 at candidate {taken_back['index']} was taken back, after 2 picks",
        f"40 at candidate {mended['index']} became {VALUES[mended['index']]}, after 3 picks",
    ]
    assert report.details["stand-ins"].startswith("from ")
