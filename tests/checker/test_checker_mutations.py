"""Whatever the checker accepts is true by `literal`, and it accepts what the prover writes."""

import copy
import random
import re
from contextlib import nullcontext
from fractions import Fraction

import literal
import pytest
from forge import certify, fast_path, prove, put, true_state
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import problems

from certified_gp.checker import check
from certified_gp.checker.runs.result import REASONS

ROUNDING = Fraction(1, 2**800)  # of `literal`, where the kernel is not rational
JUNK = [
    None,
    True,
    -1,
    0,
    2**70,
    1.5,
    "",
    "x",
    "nan",
    "-1",
    "0",
    "1e99999",
    "0x1p99999999999",
    [],
    [0],
    [[]],
    {},
]
selectors = st.sampled_from([{"type": "exact"}] * 2 + [{"type": "approximate", "tolerance": "1/2"}, None])
seeds = st.integers(0, 2**32).map(random.Random)


def tables_in(kernel):
    parts = [found for part in kernel.get("kernels", []) for found in tables_in(part)]
    return [kernel["values"]] if kernel["type"] == "matrix" else parts


def assert_true(certificate):
    """Each claim of the result, by the definitions. Mutations keep named kernels PSD by theorem."""
    problem, result = certificate["problem"], certificate["result"]
    kernel, reason, selector = literal.kernel_matrix(problem), result["reason"], problem["selector"]
    assert all(
        literal.psd_verdict([[*map(Fraction, row)] for row in t]).startswith("positive")
        for t in tables_in(problem["kernel"])
    )
    trace = [(item["index"], Fraction(item["y"])) for item in result["trace"]]
    s, t, values = len(problem["initial"]), len(trace), problem["oracle"]["values"]
    assert trace[:s] == [(item["index"], Fraction(item["y"])) for item in problem["initial"]]
    assert all(y == Fraction(values[j]) for j, y in trace[s:])
    assert result["unobserved"] is result["refused"] is None
    for n, (delta, floor) in enumerate(zip(result["deltas"], result["delta_floors"], strict=True)):
        gaps, pick = literal.shortfalls(problem, trace[: s + n], kernel), trace[s + n][0]
        assert Fraction(floor) - ROUNDING <= gaps[pick] <= Fraction(delta) + ROUNDING
        assert Fraction(delta) <= Fraction(selector.get("tolerance", 0)) or selector["type"] == "replay"
        assert selector["type"] != "exact" or pick == gaps.index(0)
        assert selector["type"] != "replay" or pick == selector["indices"][n]
    assert len(result["deltas"]) == t - s
    assert reason in REASONS[result["status"]]
    if reason == "covariance-singular":
        assert literal.posterior(problem, trace, kernel) is None
        t -= 1
    elif reason == "horizon-reached":
        assert t == problem["horizon"]
    else:
        gaps = literal.shortfalls(problem, trace, kernel)
        offered = range(len(gaps)) if reason == "no-eligible-candidate" else selector["indices"][t - s :][:1]
        assert reason in ("no-eligible-candidate", "no-usable-pick")
        assert t < problem["horizon"]
        assert all(gaps[j] is None for j in offered if 0 <= j < len(gaps))
    assert (result["state"] is None) == (t < s)
    if result["state"]:
        assert result["state"]["t"] == t
        for name, truths in true_state(problem, trace[:t], kernel).items():
            for (low, high), value in zip(result["state"][name], truths, strict=True):
                assert Fraction(low) - ROUNDING <= value <= Fraction(high) + ROUNDING


def places(value, path):
    yield path, value
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, f"{path}.{key}")


def nudged(path, value, rng):
    """A plausible other value, or the same one where the key is not a claim or a number."""
    if path.endswith("reason"):
        return rng.choice([name for names in REASONS.values() for name in names])
    if type(value) is int:
        return value if "dims" in path else value + rng.choice([-1, 1])
    if isinstance(value, str) and (hint := re.fullmatch(r"(-?0x\w+?)(p.*)?", value)):
        whole = int(hint[1], 16)
        return hex(whole + (whole >> rng.choice([0, 3, 10, 30, 50, 70])) + 1) + (hint[2] or "")
    if isinstance(value, str) and re.fullmatch(r"[-\d./e]+", value) and not path.endswith("nu"):
        step = Fraction(rng.choice([-1, 1]), 2 * 10 ** rng.choice([0, 2, 8, 12, 14, 16, 25]))
        return str(Fraction(value) * (1 + step) if Fraction(value) else step)
    return value


def mutant(certificate, rng):
    copied = copy.deepcopy(certificate)
    for part in rng.choices(["problem", "result", "result", "evidence"], k=rng.choice([1, 1, 2, 3])):
        path, value = rng.choice(
            [place for place in places(copied[part], part) if type(place[1]) in (int, str)]
            or [(part, copied[part])]
        )
        put(copied, path, nudged(path, value, rng))
    return copied


def genuine(document, selector, rng):
    picks = [rng.randrange(len(document["candidates"])) for _ in range(document["horizon"])]
    document["selector"] = selector or {"type": "replay", "indices": picks[len(document["initial"]) :]}
    certificate = prove(document | {"limits": {"max_precision": 512}})
    assert check(certificate, problem=document).exit_code == 7 * certificate["result"]["reason"].endswith(
        "undecided"
    )
    return certificate | {"problem": document}


def assert_mutants_are_true_or_refused(document, selector, rng):
    certificate = genuine(document, selector, rng)
    for candidate in [certificate, *(mutant(certificate, rng) for _ in range(12))]:
        with rng.choice([fast_path, nullcontext])():
            report = check(candidate)
        if report.exit_code == 0:
            assert_true(candidate)


any_problem = st.booleans().flatmap(lambda rational: problems(rational, options=True))


@given(any_problem, selectors, seeds)
def test_accepted_mutants_are_true(document, selector, rng):
    assert_mutants_are_true_or_refused(document, selector, rng)


@pytest.mark.slow
@settings(max_examples=600)
@given(any_problem, selectors, seeds)
def test_many_more_accepted_mutants_are_true(document, selector, rng):
    assert_mutants_are_true_or_refused(document, selector, rng)


@settings(max_examples=60)
@given(problems(options=True, noises=("1/100", "1")), seeds)
def test_a_forger_with_any_picks_and_poor_factors_gains_nothing(document, rng):
    """Here all the parts agree with each other, so only the arithmetic can notice."""
    document["options"].pop("no_repeats", None)
    document["initial"] = [{"index": item["index"], "y": item["y"]} for item in document["initial"]]
    picks = [
        rng.randrange(len(document["candidates"]))
        for _ in range(document["horizon"] - len(document["initial"]))
    ]
    document["selector"] = rng.choice([{"type": "exact"}, *[{"type": "replay", "indices": picks}] * 3])
    document["options"].pop("selectable", None)
    if not tables_in(document["kernel"]):
        bits = rng.choice([12, 30, 50, 70])
        pad = Fraction(rng.choice([-1, 1]), 2 ** (bits + rng.choice([-12, 0, 12])))
        certificate = certify(document, picks, bits=bits, pad=pad)
        # A wide state, so that a delta just under the shortfall is the only fault.
        for name in ("mean", "variance"):
            certificate["result"]["state"][name] = [["-1e9", "1e9"]] * len(document["candidates"])
        del certificate["result"]["best_scores"]
        certificate["result"]["delta_floors"] = ["0"] * len(picks)
        if check(certificate).exit_code == 0:
            assert_true(certificate)


@given(any_problem, selectors, seeds)
def test_junk_in_any_place_ends_with_a_verdict(document, selector, rng):
    certificate = genuine(document, selector, rng)
    everywhere = [
        path for part in ("problem", "result", "evidence") for path, _ in places(certificate[part], part)
    ]
    for path in rng.choices(everywhere, k=25):
        report = check(put(copy.deepcopy(certificate), path, rng.choice(JUNK)), effort=0.05)
        assert report.exit_code in (0, 1, 2, 7)
        assert report.message in str(report)
