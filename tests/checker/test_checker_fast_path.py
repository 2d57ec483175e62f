"""The fast path against the exact rules: its bounds hold and are narrow, and it dismisses no rival."""

import math
from fractions import Fraction

import literal
import pytest
from forge import accepted, budget, certify, fast_path, inverse_cholesky, problem, prove, put, rejected, table
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import kernels

from certified_gp.checker import check
from certified_gp.checker.arithmetic.formal import atom, enclose
from certified_gp.checker.fast import kernels as fast_kernels
from certified_gp.checker.fast import moments as fast
from certified_gp.checker.fast.sieve import FastSieve
from certified_gp.checker.model.comparisons import Scores
from certified_gp.checker.model.factors import read_factor
from certified_gp.checker.model.kernels import KINDS, Kind, entries
from certified_gp.checker.model.posterior import History, Observation, condition
from certified_gp.checker.runs.problem import Problem


@pytest.fixture(autouse=True, scope="module")
def _always_fast():
    with budget(), fast_path():
        yield


def assert_values_hold(kernel, candidates, most):
    read = Problem(problem(candidates=candidates, kernel=kernel, oracle=None))
    everyone, matrix = range(len(candidates)), entries(read.kernel, read.points)
    part = fast_kernels.fast_kernel(read.kernel, read.points, True)
    rows, error = part.values(everyone, everyone[:3])
    assert error <= most
    for i, row in enumerate(rows):
        for j, value in enumerate(row):
            low, high = enclose(matrix(i, j), 200).times(1 / (part.scale or Fraction(1))).at(-100)
            assert not part.scale or value - error << 38 <= low + 1 <= high + 1 <= (value + error << 38) + 2
            assert max(-low, high) <= 2**100 + 1


numbers = st.floats(-3, 3) | st.sampled_from([0, 1, 1 + 2**-30, "1/3"])
pools = st.lists(st.lists(numbers, min_size=2, max_size=2), min_size=5, max_size=5)


@settings(max_examples=40)
@given(st.booleans().flatmap(lambda rational: kernels(5, 2, rational)), pools)
def test_kernel_values_are_within_their_error(kernel, candidates):
    assert_values_hold(kernel, candidates, 2**8 if "polynomial" not in str(kernel) else math.inf)


@pytest.mark.parametrize(
    "kernel",
    [
        *[{"type": "rbf", "lengthscale": scale} for scale in ("1e-300", "1e-6", "0.03", "1e9", "1e300")],
        *[{"type": "matern", "nu": nu, "lengthscale": "0.7"} for nu in ("1/2", "81/2")],
        *[{"type": "rational_quadratic", "alpha": alpha} for alpha in ("1e-9", "1e9")],
        {"type": "periodic", "lengthscale": ["1e-9", "0.3"], "period": "1e-20", "dims": [1, 1]},
        {"type": "exp_sine_squared", "dims": [0, 1], "period": 90},
        *[{"type": "polynomial", "degree": degree, "offset": "1/3"} for degree in (0, 5, 65)],
        {"type": "tanimoto"},
        {"type": "sum", "kernels": [{"type": "rbf", "variance": 0}, {"type": "constant", "variance": 0}]},
        {"type": "product", "kernels": [{"type": "rbf", "dims": []}, {"type": "constant"}]},
    ],
    ids=str,
)
def test_kernel_values_at_the_extremes(kernel):
    assert_values_hold(kernel, [[0, 0], [1, -1], ["1e-30", 0], ["1.00001", -1], [2, "1/7"], [-3, 3]], 2**7)


def test_the_constants_of_interpolation():
    xs, nodes = [Fraction(n, 100) for n in range(401)], fast_kernels.NODES
    bases = [
        [sum(c * x**k for k, c in enumerate(b)) for b in zip(*fast_kernels.LAGRANGE, strict=True)]
        for x in xs[::4]
    ]
    assert bases[25] == [math.factorial(8) * (n == 1) for n in nodes]
    assert 10.9 < max(sum(map(abs, row)) for row in bases) / math.factorial(8) < 11
    assert 4920 < max(abs(math.prod(x - n for n in nodes)) for x in xs) < 4930
    assert (9 / math.e) ** 9 / math.factorial(9) < 0.132
    assert 4930 * 0.132 / 236**9 * 2**62 < 1.4


def misses(document, sites, bits=192):
    """How many true moments lie outside their bounds, and the widest bound."""
    read, trace = Problem(document), [(j, Fraction(1 + n, 3)) for n, j in enumerate(sites)]
    rows = inverse_cholesky(literal.covariance_matrix(document, trace), bits)
    factors = [read_factor({"merged": 0, "precision": 192, "rows": rows}, "")] if sites else []
    posterior = condition(History(read.pool(), [Observation(j, y, read.noise) for j, y in trace]), factors)
    found, (means, covariance) = (
        FastSieve().of_points(posterior, range(read.count)),
        literal.posterior(document, trace),
    )
    cases = [*zip(found[0], means, found[1], strict=True)]
    cases += [(found[2][j], row[j], found[3][j]) for j, row in enumerate(covariance)]
    return sum(not low <= x <= high for low, x, high in cases), max(high - low for low, _, high in cases)


@settings(max_examples=25)
@given(kernels(5, 2, False), pools, st.lists(st.integers(0, 4), max_size=4))
@pytest.mark.slow
def test_moments_lie_within_narrow_bounds(kernel, candidates, sites):
    count, width = misses(problem(candidates=candidates, kernel=kernel), sites)
    assert count == 0
    assert width < 1e-11 or "polynomial" in str(kernel)


CLOSE = problem(candidates=["0", "1e-3", "2e-3", "0.4", "1"], noise_variance="1e-14")


@pytest.mark.parametrize(
    ("term", "document", "bits"),
    [("rounding", problem(), 192), ("kernel", CLOSE, 192), ("slack", problem(), 36)],
)
def test_no_error_term_can_be_left_out(monkeypatch, term, document, bits):
    assert misses(document, [0, 1, 2], bits)[0] == 0
    errors = fast.Whitening.errors

    def careless(self, kernel_error, largest):
        self.slack *= term != "slack"
        return errors(self, kernel_error * (term != "kernel"), largest)

    monkeypatch.setattr(fast.Whitening, "errors", careless)
    monkeypatch.setattr(fast, "ROUNDING", fast.ROUNDING * (term != "rounding"))
    assert misses(document | ({"mean": "1000.1"} if term == "rounding" else {}), [0, 1, 2], bits)[0] > 0


@pytest.mark.parametrize(
    "changes",
    [
        {"mean": "1e200"},
        {"mean": "1e2000"},
        {"kernel": {"type": "rbf", "variance": "1e-200"}},
        {"kernel": {"type": "rbf", "variance": 0}},
        {"candidates": ["0", "1e-20", "2", "3", "4"], "noise_variance": 0},
    ],
)
def test_outside_its_range_the_exact_rules_give_the_bounds(changes):
    assert misses(problem(**changes), [0, 1], 400)[0] == 0


def test_bounds_are_infinite_where_no_factor_serves():
    read = Problem(problem())
    exact = read_factor({"merged": 0, "precision": None, "rows": [["0x1"]]}, "")
    found = FastSieve().of_points(condition(History(read.pool(), [Observation(0, 1, 1)]), [exact]), [1])
    assert found[:4] == ([-math.inf], [math.inf]) * 2


@pytest.fixture
def compared(monkeypatch):
    """The candidates that reach the exact rules."""
    seen, rule = [], Scores.rule_a1_a2_rival
    monkeypatch.setattr(Scores, "rule_a1_a2_rival", lambda self, j: (seen.append(j), rule(self, j)))
    return seen


def line(count, **changes):
    initial = [{"index": j, "y": y} for j, y in ((3, "1"), (count // 2, "0.3"))]
    candidates = [str(Fraction(j * j + 40 * j, 300)) for j in range(count)]
    return problem(candidates=candidates, mean=0, oracle=None, initial=initial, horizon=3) | changes


@pytest.mark.parametrize(
    "rule",
    [
        {"type": "ucb"},
        {"type": "ei"},
        {"type": "ei", "xi": 9},
        {"type": "ei", "best": -9},
        {"type": "pi"},
        {"type": "pi", "best": "-0.4"},
    ],
    ids=str,
)
@pytest.mark.parametrize("options", [{}, {"minimize": True}])
@pytest.mark.slow
def test_the_screen_leaves_few_and_never_the_best(compared, rule, options):
    certificate = certify(line(14, acquisition=rule, options=options), None, "oracle-unavailable", bits=1000)
    del certificate["result"]["best_scores"]
    certificate["result"].pop("log_best_scores", None)
    accepted(certificate)
    assert len(compared) <= 2
    best = certificate["result"]["unobserved"]
    for other in {max(best - 1, 0), min(best + 1, 13)} - {best}:
        put(put(certificate, "result.unobserved", other), "evidence.steps.0.leader", other)
        rejected(certificate, "A1", "is false")


@pytest.mark.parametrize("ys", [("-1", "-2"), ("0", "0"), ("1", "-1")])
@pytest.mark.parametrize("minimize", [False, True])
@pytest.mark.slow
def test_far_from_the_data_few_reach_the_exact_rules(compared, ys, minimize):
    initial = [
        {"index": j, "y": str(Fraction(y) * (1 - 2 * minimize))} for j, y in zip((3, 40), ys, strict=True)
    ]
    document = line(60, kernel={"type": "rbf", "lengthscale": "1e-3"}, initial=initial)
    certificate = prove(document | {"coefficients": 99, "options": {"minimize": minimize}})
    accepted(certificate)
    assert len(compared) <= 4
    best = certificate["result"]["unobserved"]
    certificate["result"].pop("best_scores", None)
    for other in (best - 1, 20):
        put(put(certificate, "result.unobserved", other), "evidence.steps.0.leader", other)
        rejected(certificate, "A1", "is false")


@pytest.mark.parametrize(
    "changes",
    [
        {"acquisition": {"type": "pi"}},
        {"kernel": {"type": "rbf", "lengthscale": "1e-120"}},
        {"kernel": {"type": "sum", "kernels": [{"type": "rbf", "lengthscale": "1e-3"}]}},
    ],
    ids=str,
)
@pytest.mark.slow
def test_crowds_that_distance_does_not_thin(compared, changes):
    initial = [{"index": 3, "y": "-1"}]
    document = line(36, kernel={"type": "rbf", "lengthscale": "1e-3"}, initial=initial, horizon=2)
    picked = certify(document | changes | {"kernel": document["kernel"]}, [35], "oracle-unavailable")
    put(picked, "problem.kernel", changes.get("kernel", document["kernel"]))
    accepted(picked)
    assert len(compared) > 32


def test_equal_candidates_are_compared_once_before_any_observation(compared):
    document = line(20, initial=[], horizon=1)
    accepted(certify(document, [0], "oracle-unavailable"))
    assert compared == [0, 1]
    assert rejected(certify(document, [7], "oracle-unavailable"), "A2").candidate == 0


def test_without_standard_doubles_the_exact_rules_do_everything(compared, monkeypatch):
    monkeypatch.setattr(fast, "doubles_are_standard", lambda: False)
    accepted(certify(line(8), None, "oracle-unavailable"))
    assert compared == [*range(8)]


def test_blocks_give_the_same_bounds(monkeypatch):
    monkeypatch.setattr(fast, "BLOCK", 2)
    assert (
        misses(problem(kernel=table([[2 * (i == j) + 1 for i in range(5)] for j in range(5)])), [4, 0])[0]
        == 0
    )
    accepted(certify(problem(acquisition={"type": "ei"})))


@pytest.mark.slow
def test_constant_factors_do_not_hide_the_distance(compared):
    parts = [{"type": "constant", "variance": 3}, {"type": "matern", "lengthscale": "1e-4"}]
    oracle, kernel = {"type": "sequence", "values": ["-1"] * 2}, {"type": "product", "kernels": parts}
    accepted(prove(line(60, kernel=kernel, initial=[{"index": 3, "y": "-1"}], oracle=oracle)))
    assert len(compared) <= 4


def test_a_new_kernel_is_given_nothing_for_free(monkeypatch):
    """It is not PSD, has no fast form and no rational diagonal until its declaration says so."""
    ones = Kind("", KINDS["constant"].formula)
    certificate = put(certify(problem(kernel={"type": "constant"})), "problem.kernel.type", "new")
    monkeypatch.setitem(KINDS, "new", ones)
    rejected(certificate, "V2")
    monkeypatch.setitem(KINDS, "new", ones._replace(psd=lambda leaf: True))
    accepted(certificate)
    monkeypatch.setitem(KINDS, "new", KINDS["new"]._replace(formula=lambda *_: lambda i, j: atom("E", 1, 9)))
    assert check(certificate).message == "a prior variance is not rational"


@pytest.mark.parametrize("kind", ["ei", "pi"])
def test_scores_that_are_all_0_have_no_frontier(compared, kind):
    """A line through the origin is known everywhere after one noiseless observation."""
    document = line(3, kernel={"type": "polynomial", "degree": 1}, noise_variance=0, horizon=2)
    document |= {"initial": [{"index": 1, "y": "0"}], "acquisition": {"type": kind}}
    accepted(prove(document))
    assert compared == [0, 1, 2]


def test_a_step_without_a_usable_factor_is_not_screened():
    certificate = certify(problem(initial=[{"index": 0, "y": "1"}], horizon=2))
    certificate["evidence"]["factors"].append({"merged": 0, "precision": None, "rows": [["0x1"]]})
    rejected(put(certificate, "evidence.steps.0.factors", [1]), "A5", "not shown")


def test_a_wrong_guess_at_the_frontier_dismisses_nothing(compared, monkeypatch):
    monkeypatch.setattr("certified_gp.checker.model.acquisitions.UCB.approx_frontier", lambda *_: 99.0)
    accepted(certify(line(8), None, "oracle-unavailable"))
    assert compared == [*range(8)]


def test_distance_does_not_dismiss_a_tie(compared):
    document = problem(candidates=[0.0, *[50.0] * 34], mean=0, oracle=None, horizon=2)
    certificate = prove(document | {"initial": [{"index": 0, "y": "-1"}]})
    accepted(put(certificate, "problem.candidates", document["candidates"]))
    assert compared == [*range(1, 35)]


def test_a_polynomial_in_tiny_units_keeps_its_accuracy():
    assert_values_hold({"type": "polynomial", "degree": 4}, [f"{n}e-70" for n in range(5)], 2**7)


def test_an_error_past_the_range_of_doubles_goes_to_the_exact_rules(monkeypatch):
    """Parts of a kernel that almost cancel can have such an error."""
    monkeypatch.setattr(fast_kernels, "_completed", lambda rows, *_: fast_kernels.Values(rows, 2**2000))
    count, width = misses(problem(), [0, 1])
    assert count == 0
    assert width < 1e-14
