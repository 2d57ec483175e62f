"""Every honest run that ends decided has its own certificate proved, with the default budget."""

import random
from contextlib import nullcontext

import pytest
from forge import fast_path, prove
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import kernels, problems, values

from certified_gp.checker import check

improvements = st.fixed_dictionaries(
    {"type": st.sampled_from(["ei", "pi"])},
    optional={"xi": values | st.just("30"), "best": values | st.just("-30")},
)


@st.composite
def pools(draw):
    """Enough doubles that the prover's float rungs and the checker's fast path do the work."""
    rng, size, width = random.Random(draw(st.integers(0, 99))), draw(st.sampled_from([20, 40, 70])), 2
    spread = draw(st.sampled_from([1, 4, 60]))
    grid = draw(st.booleans())
    return {
        "format": "certified-gp/problem/1",
        "candidates": [
            [(spread * (rng.randrange(-4, 5) / 4 if grid else rng.random())).hex() for _ in range(width)]
            for _ in range(size)
        ],
        "mean": draw(values),
        "kernel": draw(st.booleans().flatmap(lambda rational: kernels(1, width, rational)).filter(_is_named)),
        "noise_variance": draw(st.sampled_from(["1/100", "1e-9", "0"])),
        "horizon": draw(st.sampled_from([4, 13])),
        "coefficients": draw(st.sampled_from(["2", "0", {"schedule": "gp-ucb"}])),
        "initial": [],
        "oracle": {"type": "table", "values": [rng.gauss(0, 1).hex() for _ in range(size)]},
        "options": draw(
            st.fixed_dictionaries({}, optional=dict.fromkeys(["minimize", "no_repeats"], st.just(True)))
        ),
    }


def _is_named(kernel):
    return "matrix" not in str(kernel)


@st.composite
def runs(draw):
    document = draw(pools() | st.booleans().flatmap(lambda rational: problems(rational, options=True)))
    document["acquisition"] = draw(improvements | st.just({"type": "ucb"}))
    extras = {"average_replicates": st.just(True), "assume_true_model": st.just(True)}
    if document["acquisition"]["type"] != "ucb":
        extras["stop_below"] = st.sampled_from(["0", "1e-9", "1/10", "1/2"])
    document["options"] |= draw(st.fixed_dictionaries({}, optional=extras))
    picks = st.lists(st.integers(0, len(document["candidates"]) - 1), min_size=2, max_size=5)
    tolerance = st.sampled_from(["0", "1/10", "3"])
    document["selector"] = draw(
        st.just({"type": "exact"})
        | st.fixed_dictionaries({"type": st.just("approximate"), "tolerance": tolerance})
        | st.fixed_dictionaries(
            {"type": st.just("replay"), "indices": picks}, optional={"tolerance": tolerance}
        )
    )
    return document | {"limits": {"max_precision": 1024}}, draw(st.sampled_from([None, None, 20]))


@pytest.mark.slow
@settings(max_examples=120)
@given(runs(), st.booleans())
def test_honest_runs_are_proved(run, always_fast):
    document, digits = run
    certificate = prove(document, digits=digits)
    with (fast_path if always_fast else nullcontext)():
        report = check(certificate, problem=document)
    assert report.exit_code == 7 * certificate["result"]["reason"].endswith("undecided"), report.message
