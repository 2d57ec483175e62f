"""The search against the literal implementation."""

from fractions import Fraction

import literal
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import problems

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict

SLACK = Fraction(1, 2**800)


def assert_encloses(enclosure, truth, width):
    assert enclosure.low - SLACK <= truth <= enclosure.high + SLACK
    assert enclosure.width <= width


def assert_follows_literal_run(document, result):
    status, trace = literal.run(document)
    if result.reason == "comparison-undecided":
        # Allowed only for a true tie, which no symmetry explains.
        assert list(result.trace) == trace[: len(result.trace)]
        gaps = literal.shortfalls(document, list(result.trace))
        assert [gaps[index] for index in result.stop.contenders] == [0] * len(result.stop.contenders)
    else:
        assert (result.status, list(result.trace)) == (status, trace)
    assert not any(result.deltas)


@settings(max_examples=120)
@given(problems(options=True), st.sampled_from(["auto", "ball"]))
def test_picks_statuses_and_states_are_those_of_the_definitions(document, backend):
    document["limits"] = {"max_precision": 1024}
    result = cgp.run(problem_from_dict(document), digits=20, backend=backend)
    assert_follows_literal_run(document, result)
    if result.state is not None:
        means, covariance = literal.posterior(document, list(result.trace[: result.state.t]))
        added = literal._each(document["options"].get("added_variance", 0), len(means))
        for x, mean in enumerate(means):
            variance = covariance[x][x] + added[x]
            assert_encloses(result.state.mean[x], mean, abs(mean) / 10**20 + Fraction(1, 10**30))
            assert_encloses(result.state.variance[x], variance, variance / 10**20 + Fraction(1, 10**30))
            assert result.state.variance[x].low >= 0
    if result.reason == "covariance-singular":
        matrix = literal.covariance_matrix(document, list(result.trace))
        assert any(result.witness.vector)
        assert abs(literal.quadratic_form(matrix, result.witness.indices, result.witness.vector)) <= SLACK


@settings(max_examples=60)
@given(problems(rational=True, options=True))
def test_back_ends_agree_and_always_decide_rational_problems(document):
    expected = literal.run(document)
    for backend in ("exact", "ball", "auto"):
        result = cgp.run(problem_from_dict(document), backend=backend)
        assert (result.status, list(result.trace)) == expected


@given(problems(noises=["1/100", "1e-9"]), st.sampled_from([16, 24, 40]))
def test_few_bits_stop_a_run_early_but_never_change_it(document, bits):
    result = cgp.run(problem_from_dict({**document, "limits": {"max_precision": bits}}))
    _, trace = literal.run(document)
    assert list(result.trace) == trace[: len(result.trace)]
    assert result.status == "complete" or result.reason.undecided
    if result.state is not None:
        means, _ = literal.posterior(document, trace[: result.state.t])
        assert all(
            e.low - SLACK <= mean <= e.high + SLACK for e, mean in zip(result.state.mean, means, strict=True)
        )


@settings(max_examples=60)
@given(problems(noises=["1/100"]), st.data(), st.sampled_from([None, "0", "1/2", "1"]), st.booleans())
def test_a_replayed_pick_gets_its_true_shortfall(document, data, tolerance, floats):
    steps = document["horizon"] - len(document["initial"])
    picks = data.draw(
        st.lists(st.integers(0, len(document["candidates"]) - 1), min_size=steps, max_size=steps)
    )
    document["selector"] = {
        "type": "replay",
        "indices": picks,
        **({"tolerance": tolerance} if tolerance else {}),
    }
    document["limits"] = {"max_precision": 512}
    result = cgp.run(problem_from_dict(document), backend="auto" if floats else "ball")
    for step in [*result.steps, *filter(None, [result.stop.refused])]:
        truth = literal.shortfalls(document, list(result.trace[: step.t]))[step.index]
        assert step.delta_floor - SLACK <= truth <= step.delta + SLACK
        assert step.delta <= truth * Fraction(1001, 1000) + Fraction(1, 10**12)
        if tolerance and not result.reason.undecided:
            assert (truth > Fraction(tolerance) + SLACK) == (step is result.stop.refused)
    assert all(delta <= Fraction(tolerance or 10**9) for delta in result.deltas)


@given(problems(noises=["1/100"]), st.sampled_from(["1/1000", "0.37", "5.1"]), st.booleans())
def test_the_approximate_selector_takes_the_first_candidate_within_tolerance(document, tolerance, floats):
    document["selector"] = {"type": "approximate", "tolerance": tolerance}
    result = cgp.run(problem_from_dict(document), backend="auto" if floats else "ball")
    assert result.status == "complete"
    for step in result.steps:
        gaps = literal.shortfalls(document, list(result.trace[: step.t]))
        assert step.index == next(x for x, gap in enumerate(gaps) if gap <= Fraction(tolerance))
        assert gaps[step.index] - SLACK <= step.delta <= Fraction(tolerance)


@given(problems(noises=["1/100", "1e-12"]), st.sampled_from([5, 40, 150]))
def test_covariances_have_the_digits_asked_for(document, digits):
    found = cgp.posterior(problem_from_dict(document), digits=digits)
    kernel = literal.kernel_matrix(document)
    _, covariance = literal.posterior(document, [(item["index"], item["y"]) for item in document["initial"]])
    for x in range(len(kernel)):
        truth, scale = covariance[0][x], max(kernel[0][0], kernel[x][x])
        assert_encloses(found.covariance(0, x), truth, abs(truth) / 10**digits + scale / 100**digits + SLACK)


def test_many_repeats_are_merged_without_changing_the_run():
    document = {
        "format": "certified-gp/problem/1",
        "candidates": [0, "0.4", 1],
        "kernel": {"type": "rbf"},
        "noise_variance": "0.5",
        "horizon": 14,
        "coefficients": 3,
        "oracle": {"type": "table", "values": ["0.2", "0.3", "0.1"]},
    }
    expected = literal.run(document)
    for backend in ("auto", "ball"):
        result = cgp.run(problem_from_dict(document), backend=backend)
        assert (result.status, list(result.trace)) == expected
    assert any(factor["merged"] for factor in result.certificate()["evidence"]["factors"])
