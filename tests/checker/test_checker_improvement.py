"""EI and PI: the Gaussian tail against Arb, the hard comparisons, and the rules about best scores."""

from fractions import Fraction

import pytest
from forge import (
    accepted,
    bare,
    budget,
    certify,
    diagonal,
    improving,
    matrix_proof,
    problem,
    prove,
    put,
    rejected,
    table,
)
from hypothesis import example, given, settings
from hypothesis import strategies as st

from certified_gp.checker import check
from certified_gp.checker.arithmetic.gaussian import cdf, exp, tail
from certified_gp.checker.arithmetic.intervals import Interval
from certified_gp.checker.model.acquisitions import EI, PI, Pair
from certified_gp.checker.model.comparisons import shortcoming
from certified_gp.checker.model.posterior import Estimate
from certified_gp.numbers.arithmetic.balls import arb, ball, working_precision

ZERO, ONE = Fraction(0), Fraction(1)
both = pytest.mark.parametrize("kind", ["ei", "pi"])


@pytest.fixture(autouse=True, scope="module")
def _budget():
    with budget():
        yield


def assert_tight(interval, value, bits):
    scaled = value / arb(2) ** interval.exponent
    assert interval.low <= scaled <= interval.high
    assert (interval.high - interval.low) * arb(2) ** bits <= abs(scaled)


@settings(max_examples=120)
@given(st.floats(-(10**6), 10**6) | st.floats(-20, 20), st.sampled_from([60, 120, 400]))
@example(0, 120)
@example(-(10**6), 120)
@example(10**6, 120)
@example(-7.999, 120)
@example(-8, 120)
def test_the_tail_keeps_its_relative_accuracy(u, bits):
    point, one = Interval.of(Fraction(u), bits), Interval.of(1, bits)
    with working_precision(2000):
        x, kept = abs(arb(u)), bits - 8 - 2 * int(abs(u)).bit_length()
        density, mass = (-x * x / 2).exp() / (2 * arb.pi()).sqrt(), (x / arb(2).sqrt()).erfc() / 2
        if abs(u) > 100:  # there Arb's erfc may return a ball around 0
            mass = density * (x * x / 2).hypgeom_u(0.5, 0.5) / arb(2).sqrt()
        for found, value in zip(tail(point, one), (density, mass, density - x * mass), strict=True):
            assert_tight(found, value, kept)
        if u < 20:  # above, Φ(u) is too near 1 for these balls
            assert_tight(cdf(point), 1 - mass if u > 0 else mass, kept)
        assert_tight(exp(Fraction(u) + Fraction(1, 3), bits), (arb(u) + ball(1) / 3).exp(), bits - 8)


def moments(mean, variance, shift=(0, 0), drop=(0, 0)):
    """A shift or a drop is given as a power of 2, with a sign."""
    small = [Interval(sign, sign, power, 120) for sign, power in (shift, drop)]
    return Estimate(Fraction(mean), Fraction(variance), *small)


def decided(rule, a, b, offset=ZERO):
    return next((low for low, high in rule.lead(Pair.of(a, b), Fraction(offset)) if low == high), None)


FAR = -(10**12)


@pytest.mark.parametrize(
    ("rule", "a", "b", "offset", "sign"),
    [
        (EI, moments(3, 0), moments(2, 0), -1, 0),
        (EI, moments(-3, 0), moments(0, 0), 0, 0),
        (EI, moments(-(10**6), 1), moments(0, 0), 0, 1),
        (EI, moments(10**6, 1), moments(10**6 + 1, 0), 1, 1),
        (EI, moments(-1, 1, (1, FAR)), moments(-1, 1, (1, FAR - 1)), 0, 1),
        (EI, moments(-1, 1, (0, 0), (1, FAR)), moments(-1, 1), 0, -1),
        (EI, moments(-1, 1, (1, FAR), (1, FAR)), moments(-1, 1), 0, 1),
        (EI, moments(-2, 1, (1, FAR), (1, FAR)), moments(-2, 1), 0, -1),
        (EI, moments(1, 1), moments(-1, 1), Fraction(1, 10**100) - 1, 1),
        (EI, moments(1, 2), moments(1, 2), 0, 0),
        (PI, moments(3, 0), moments("1e-99", 0), 0, 0),
        (PI, moments(3, 0), moments(0, 0), -1, 0),
        (PI, moments(3, 0), moments(10**6, 1), 0, 1),
        (PI, moments(10**6, 1), moments(10**6 - 1, 1), 0, 1),
        (PI, moments(0, 5), moments(0, 0), "-1/2", 0),
        (PI, moments(1, 3), moments(2, 12), 0, 0),
        (PI, moments(1, 3), moments(2, 12, (1, FAR)), 0, -1),
        (PI, moments(-1, 3, (0, 0), (1, FAR)), moments(-2, 12), 0, -1),
        (PI, moments(1, 1, (0, 0), (1, FAR)), moments(1, 1), 0, 1),
    ],
)
def test_ties_and_near_ties(rule, a, b, offset, sign):
    assert decided(rule(1, ZERO), a, b, offset) == sign
    assert decided(rule(1, ZERO), b, a, -Fraction(offset)) == -sign
    a, b = (Estimate(5 - x.mean, x.variance, -x.shift, x.drop) for x in (a, b))
    assert decided(rule(-1, Fraction(7), Fraction(2)), a, b, offset) == sign


@pytest.mark.parametrize("rule", [EI, PI])
@given(st.lists(st.integers(-8, 8), min_size=2, max_size=2), st.integers(0, 8), st.integers(0, 8))
def test_wide_moments_give_a_score_that_holds_every_corner(rule, gains, least, width):
    low, high = sorted(gains)
    found = rule(1, ZERO).score(
        Estimate(ZERO, Fraction(least + width, 4), Interval(low, high, -2, 120), Interval(0, width, -2, 120))
    )
    kind = "ei" if rule is EI else "pi"
    corners = [improving(kind, Fraction(g, 4), Fraction(v, 4)) for g in gains for v in (least, least + width)]
    ends = [end * Fraction(2) ** found.exponent for end in (found.low, found.high)]
    assert ends[0] <= min(corners) <= max(corners) <= ends[1]
    assert ends[1] - ends[0] <= 3 * (max(corners) - min(corners)) + Fraction(1, 2**100)


def test_what_no_form_shows_stays_open(monkeypatch):
    monkeypatch.setattr("certified_gp.checker.model.posterior.LADDER", (128, 256))
    equal = EI(1, ZERO).lead(Pair.of(moments(1, 1), moments(-1, 1)), -ONE)
    blurred = Estimate(ONE, ONE, Interval(-3, 3, 0, 120), Interval(0, 0, 0, 120))
    for knowledge in (equal, PI(1, ZERO).lead(Pair.of(blurred, moments(2, 1)), ZERO)):
        assert shortcoming(knowledge, 0) == "is not shown by the evidence"


@pytest.mark.parametrize("xi", ["0", "-1"])
def test_a_logarithm_that_a_poor_factor_cannot_show(xi):
    document = problem(acquisition={"type": "pi", "xi": xi}, initial=[{"index": 0, "y": "1"}], horizon=2)
    document["acquisition"]["best"] = 2
    certificate = certify(document, bits=30)
    del certificate["result"]["best_scores"]
    rejected(certificate, "A6", "not shown")


@both
@pytest.mark.parametrize("given", [{}, {"xi": "-1/10"}, {"best": "1/2", "xi": "1/10"}])
@pytest.mark.parametrize("options", [{}, {"minimize": True, "added_variance": "1/7"}])
@pytest.mark.slow
def test_the_best_pick_passes_and_no_other(kind, given, options):
    document = problem(acquisition={"type": kind, **given}, coefficients=None, options=options)
    certificate = certify(document)
    accepted(certificate)
    picks = [item["index"] for item in certificate["result"]["trace"]]
    rejected(certify(document, [*picks[:2], (picks[2] + 1) % 5]), "A1", "is false")


@both
def test_without_coefficients(kind):
    document = problem(acquisition={"type": kind})
    accepted(certify(document | {"coefficients": [-1]}))
    accepted(bare(document | {"coefficients": "nan"}, "not-finite"))
    for key in ("xi", "best"):
        accepted(bare(problem(acquisition={"type": kind, key: "inf"}), "not-finite"))
    del document["coefficients"]
    accepted(certify(document))
    assert check(bare(document | {"acquisition": {"type": "ucb"}}, "not-finite")).verdict == "malformed"


@pytest.mark.parametrize(("kind", "threshold"), [("ucb", "1"), ("ei", "-1"), ("pi", "inf")])
def test_a_threshold_that_makes_no_sense(kind, threshold):
    document = problem(acquisition={"type": kind}, options={"stop_below": threshold})
    assert check(bare(document, "not-finite")).message.startswith("stop_below must be")


def extreme(kind, mean, ends, log_ends):
    document = problem(
        candidates=[0], mean=mean, horizon=1, oracle=None, acquisition={"type": kind, "best": 0}
    )
    certificate = certify(document, [0], "oracle-unavailable")
    return put(put(certificate, "result.best_scores", [ends]), "result.log_best_scores", [log_ends])


def test_scores_of_exp_minus_a_trillion():
    """log h(-x) is about -x²/2 - 2 log x - 0.92, which is -500000000028.55 at x = 10⁶."""
    accepted(extreme("ei", "-1e6", ["0", "1e-9999"], ["-500000000028.6", "-500000000028.5"]))
    rejected(extreme("ei", "-1e6", ["0", "0"], None), "A5", "is false")
    rejected(extreme("ei", "-1e6", ["0", "1"], ["-500000000028.5", "0"]), "A6", "is false")
    accepted(extreme("pi", "1e6", [str(1 - Fraction(1, 10**999)), "1"], ["-1e-9999", "0"]))
    rejected(extreme("pi", "1e6", ["1", "1"], None), "A5", "is false")
    rejected(extreme("pi", "1e6", ["0", "1"], ["0", "0"]), "A6", "is false")
    rejected(extreme("pi", "1e6", ["0", "1"], ["-1", "-1e-9999"]), "A6", "is false")


def test_the_shape_of_best_scores():
    certificate = certify(problem())
    rejected(put(certify(problem()), "result.best_scores", []), "A5", "one enclosure for each step")
    rejected(put(certify(problem()), "result.log_best_scores", [None] * 3), "A6", "no logarithm")
    rejected(put(certificate, "evidence.steps.1.leader", 5), "A5", "eligible leader")
    rejected(bare(problem(horizon=-1), "invalid-horizon", best_scores=[["0", "1"]]), "S1")


def test_a_score_equal_to_the_threshold_stops_the_run():
    def run(threshold, picks, reason):
        document = problem(candidates=[0], mean="1/4", horizon=1, oracle=None, kernel=table(diagonal(0)))
        document |= {"acquisition": {"type": "ei", "best": 0}, "options": {"stop_below": threshold}}
        return certify(document, picks, reason, tables=[matrix_proof([], [([0], [1])])])

    accepted(run("1/4", [], "score-below-threshold"))
    rejected(run("1/4", [0], "oracle-unavailable"), "S4", "is false")


def test_a_replay_that_runs_out_must_be_above_the_threshold():
    def run(threshold):
        document = problem(acquisition={"type": "pi"}, selector={"type": "replay", "indices": []})
        return certify(document | {"options": {"stop_below": threshold}}, [], "no-usable-pick")

    accepted(run("0.49"))
    rejected(run("0.5"), "S4")


def test_a_stop_needs_a_threshold_and_has_no_ties():
    document = problem(acquisition={"type": "ei"})
    rejected(certify(document, [], "score-below-threshold"), "S1")
    stop = certify(document | {"options": {"stop_below": 1}}, [], "score-below-threshold")
    rejected(put(stop, "evidence.steps.0.ties", [{"index": 0, "permutation": []}]), "A1")


@pytest.mark.slow
def test_scores_that_agree_to_thousands_of_bits_are_told_apart_cheaply():
    document = problem(
        candidates=[f"{j}/18" for j in range(18)],
        mean=0,
        kernel={"type": "matern", "lengthscale": "1e-4"},
        noise_variance=0,
        acquisition={"type": "ei", "xi": "-1"},
        initial=[{"index": 0, "y": "0"}, {"index": 17, "y": "-1"}],
        oracle=None,
    )
    certificate = prove(document)
    assert max(factor["precision"] for factor in certificate["evidence"]["factors"]) > 4000
    accepted(certificate, effort=0.2)
    other = certificate["result"]["unobserved"] + 1
    rejected(put(certificate, "result.unobserved", other), "A1", "is false", effort=0.2)
