from fractions import Fraction

import numpy as np
import pytest
from float_reference import (
    BITS,
    acquisitions,
    all_kernels,
    assert_scores_sound,
    crowded,
    escapes,
    float64_rung,
    point_sets,
    posterior,
    rows_at,
    selection,
    stationary_kernels,
    true_key,
    true_moments,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from certified_gp import kernels
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.domains.candidates import Candidates, evenly_spaced
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs import float64, float_factor
from certified_gp.gp.rungs.float64 import SecondOrderRung
from certified_gp.gp.rungs.float_factor import FloatFactor
from certified_gp.gp.rungs.history import Row, merge
from certified_gp.judging.lists import screening
from certified_gp.numbers.arithmetic.balls import arb, ball, working_precision
from certified_gp.numbers.exact.arrays import ExactArray

TWO_SIGMA = UCB(2)


def conditioned(prior, rows):
    rung = float64_rung(prior, rows)
    assert rung is not None
    return rung


def bounds_of(rung, sharp, indices=None):
    return (SecondOrderRung(rung) if sharp and rung.rows else rung).bounds(indices)


def assert_sound(rung, prior, rows, acquisition=TWO_SIGMA, eligible=None):
    for sharp in (False, True):
        assert escapes(bounds_of(rung, sharp), prior, rows) == (0, 0)
    assert_scores_sound(rung, prior, rows, acquisition, eligible)


@pytest.mark.parametrize("kernel", all_kernels(), ids=repr)
@settings(max_examples=6)
@given(data=st.data())
def test_each_kernel_is_enclosed_tightly(kernel, data):
    lists = st.lists(st.fractions(0, 2, max_denominator=10), min_size=8, max_size=8).map(ExactArray.of)
    extras = lists | st.sampled_from([0, "0.3"]).map(ExactArray.of)
    prior = Prior(data.draw(point_sets()), kernel, data.draw(extras), data.draw(extras))
    rows = rows_at(data.draw(st.lists(st.integers(0, 7), max_size=7)), "0.1")
    rung = conditioned(prior, rows)
    assert_sound(rung, prior, rows, *data.draw(acquisitions(8)))
    mean_low, mean_high, low, high = bounds_of(rung, True)
    assert max((mean_high - mean_low).max(), (high - low).max()) < 1e-9


@settings(max_examples=80)
@given(
    st.data(), st.integers(-300, 300), st.integers(-40, 40), st.sampled_from([0, 10**9]), st.integers(0, 18)
)
def test_any_units_offset_and_conditioning(data, length, height, offset, quiet):
    unit, size = Fraction(10) ** length, Fraction(10) ** height
    points = data.draw(point_sets(8, unit, min(unit * offset, Fraction(10) ** 305)))
    prior = Prior(points, data.draw(st.sampled_from(stationary_kernels(unit, size**2))))
    rows = rows_at(data.draw(st.lists(st.integers(0, 7), max_size=7)), size**2 / 10**quiet, size)
    rung = float64_rung(prior, rows)
    if rung is not None:
        assert_sound(rung, prior, rows, *data.draw(acquisitions(8)))
    else:
        assert quiet > 10


@pytest.mark.parametrize("exponent", range(-300, 301, 30))
@pytest.mark.parametrize("scaled", ["variance", "residual", "noise", "mean", "added"])
def test_one_extreme_scale_is_enclosed_or_declined(scaled, exponent):
    sizes = {"variance": 1, "residual": 1, "noise": Fraction(1, 10), "mean": 0, "added": 0}
    sizes[scaled] = Fraction(10) ** exponent
    points = ExactArray.of([[Fraction(n * n, 10)] for n in range(5)])
    kernel = kernels.Matern(1.5, variance=sizes["variance"])
    prior = Prior(points, kernel, ExactArray.of(sizes["mean"]), ExactArray.of(sizes["added"]))
    rows = rows_at([0, 2, 3], sizes["noise"], sizes["residual"])
    rung = float64_rung(prior, rows)
    if rung is not None:
        assert_sound(rung, prior, rows)
    else:
        assert abs(exponent) > 30


@pytest.mark.parametrize("count", range(2, 12))
def test_steps_aside_past_the_condition_of_doubles(count):
    prior, rows = crowded(count)
    x = prior.points.nearest[::2]
    condition = np.linalg.cond(np.exp(-((x - x.T) ** 2) / 2))
    rung = float64_rung(prior, rows)
    if rung is not None:
        assert condition < 1e16
        assert_sound(rung, prior, rows)
    else:
        assert condition > 1e13


def test_a_singular_covariance_is_never_proved_definite():
    generator = np.random.default_rng(0)
    for _ in range(100):
        points = ExactArray.of(generator.normal(size=(4, 3)) * 10.0 ** generator.integers(-3, 3, (4, 1)))
        prior, rows = Prior(points, kernels.Polynomial(1)), rows_at(range(4), 0)
        assert float64_rung(prior, rows) is None
        rung = float64_rung(prior, rows[:1])
        for count in (2, 3):
            rung = rung.after(rows[:count]) or rung
        assert rung.after(rows) is None


@pytest.mark.parametrize("sharp", [False, True])
def test_zeroed_error_terms_are_noticed(monkeypatch, sharp):
    prior, rows = Prior(ExactArray.of([[Fraction(n, 10)] for n in range(30)]), kernels.RBF()), crowded(6)[1]
    assert escapes(bounds_of(conditioned(prior, rows), sharp), prior, rows) == (0, 0)
    if sharp:
        form = FloatFactor.form
        monkeypatch.setattr(
            FloatFactor, "form", lambda *given: (b := form(*given))._replace(radius=0 * b.radius)
        )
    else:
        # With a little noise, no bound on a variance falls below 0, which would raise an error instead.
        monkeypatch.setattr(float64, "SLACK", 0)
        rows = [row._replace(noise=Fraction(1, 10**9)) for row in rows]
    assert all(escapes(bounds_of(conditioned(prior, rows), sharp), prior, rows))


def test_a_poor_factor_only_widens_the_bounds(monkeypatch):
    prior = Prior(ExactArray.of(np.random.default_rng(0).random((12, 2))), kernels.Matern(1.5, "0.3"))
    rows, cholesky = rows_at(range(6), "0.01"), np.linalg.cholesky
    for blur in (1e-9, 1e-6, 1e-3):
        monkeypatch.setattr(np.linalg, "cholesky", lambda matrix, blur=blur: cholesky(matrix + blur))
        assert_sound(conditioned(prior, rows), prior, rows)
    monkeypatch.setattr(np.linalg, "cholesky", lambda matrix: np.eye(len(matrix)) / 2)
    assert float64_rung(prior, rows) is None


@given(st.lists(st.tuples(st.sampled_from("aaaabmryf"), st.integers(0, 7)), max_size=14))
def test_any_path_to_the_rows_gives_the_same_posterior(moves):
    prior = Prior(ExactArray.of(np.random.default_rng(1).random((8, 2))), kernels.Matern(2.5, "0.4"))
    rung, rows, earlier = conditioned(prior, []), [], []
    for seed, (move, n) in enumerate(moves):
        if move == "f":
            hopeless = (
                [Row(n, Fraction(1), Fraction(0))] * 2 if n % 2 else [Row(n, Fraction(10**99), Fraction(1))]
            )
            assert rung.after(rows[: n + 2] + hopeless) is None
        rows = {
            "a": rows + rows_at([n], "0.01", seed=seed),
            "b": rows + rows_at([n, 7 - n, 3, n], "0.2", seed=seed),
            "m": list(merge(rows)),
            "r": rows[:n],
            "y": [row._replace(residual=row.residual + (i == n)) for i, row in enumerate(rows)],
            "f": rows,
        }[move]
        rung = rung.after(rows)
        assert np.allclose(rung.bounds(), conditioned(prior, rows).bounds(), rtol=0, atol=1e-8)
        earlier.append((rung, rung.bounds()))
    assert_sound(rung, prior, rows)
    # A rung goes on describing its own rows, whatever was made from it since.
    for rung, bounds in earlier:
        assert np.allclose(rung.bounds(), bounds, rtol=0, atol=1e-12)


@pytest.fixture
def as_if_long(monkeypatch):
    """A few rows take the paths that are meant for thousands, with several strips and gatherings."""
    for module in (float64, screening):
        monkeypatch.setattr(module, "MANY_ROWS", 4)
    monkeypatch.setattr(float64, "_GATHERED", 5)
    monkeypatch.setattr(float64, "_STRIP", 4)
    monkeypatch.setattr(float_factor, "_STRIP", 3)
    monkeypatch.setattr(float_factor, "_LARGE_TRIANGLE", 4)


@pytest.mark.usefixtures("as_if_long")
@pytest.mark.parametrize("kernel", [kernels.Matern(2.5, "0.4"), kernels.Polynomial(degree=2)])
@pytest.mark.parametrize("sites", [range(11), [9, 2, 2, 15, 7, 0, 9, 4], range(16)])
@pytest.mark.parametrize("later", [[], [12], [12, 3, 13, 1, 5]])
def test_observed_sites_are_enclosed_whenever_they_are_asked_for(kernel, sites, later):
    prior = Prior(ExactArray.of(np.random.default_rng(2).random((16, 2))), kernel)
    rows, others = rows_at(sites, "0.01"), np.setdiff1d(range(16), sites)
    rung = conditioned(prior, rows)
    for more in ([], rows_at(later, "0.02")):
        rung, rows = rung.after(rows + more), rows + more
        assert escapes(rung.bounds(others), prior, rows, others.tolist()) == (0, 0)
    mean_low, mean_high, low, high = rung.bounds()
    assert escapes(rung.bounds(), prior, rows) == (0, 0)
    assert max((mean_high - mean_low).max(), (high - low).max()) < 1e-7


@pytest.mark.usefixtures("as_if_long")
@pytest.mark.parametrize("barred", [range(11), [0, 3, 20], []])
def test_a_long_history_screens_the_eligible_candidates(barred):
    prior = Prior(ExactArray.of(np.random.default_rng(3).random((30, 2))), kernels.Matern(2.5, "0.4"))
    rows, allowed = rows_at(range(11), "0.01"), np.setdiff1d(range(30), barred).tolist()
    means = [float(mean) for mean, _ in true_moments(prior, rows, allowed)]
    found = selection(prior, rows, UCB(0), np.isin(range(30), allowed))
    assert found.screened.indices == [allowed[np.argmax(means)]]


@pytest.mark.usefixtures("as_if_long")
def test_every_entry_of_a_long_factor_is_measured(monkeypatch):
    prior = Prior(ExactArray.of(np.random.default_rng(2).random((8, 2))), kernels.Matern(1.5, "0.1"))
    rows, honest = rows_at(range(8), "0.01"), float_factor.rough_inverse_factor
    assert not np.triu(conditioned(prior, rows).inverse_factor(), 1).any()
    assert float64_rung(prior, rows_at([0, 1, 2, 3, 3], 0)) is None
    for place in zip(*np.tril_indices(8), strict=True):
        error = np.zeros((8, 8))
        error[place] = 3
        monkeypatch.setattr(float_factor, "rough_inverse_factor", lambda c, error=error: honest(c) + error)
        assert float64_rung(prior, rows) is None


@pytest.mark.slow
def test_hundreds_of_rows_at_once_keep_eight_digits():
    points = np.random.default_rng(0).random((3000, 6))
    prior = Prior(ExactArray.of(points), kernels.Matern(2.5, 0.5))
    rows = [
        Row(site, Fraction(np.sin(points[site].sum())), Fraction(1e-4)) for site in [*range(260), 3, 3, 7]
    ]
    rung = conditioned(prior, rows)
    for sharp, digits in ((False, 7), (True, 9)):
        some = [0, 3, 259, 260, 1500, 2999]
        assert escapes(bounds_of(rung, sharp, np.array(some)), prior, rows, some) == (0, 0)
        mean_low, mean_high, low, high = bounds_of(rung, sharp)
        assert (mean_high - mean_low).max() < 10.0**-digits
        assert np.median((high - low) / high) < 10.0**-digits


def test_a_table_takes_the_rung():
    table = [[Fraction(min(i, j), 10) * 100 ** (i + j) for j in range(6)] for i in range(6)]
    prior = Prior(ExactArray.of(np.zeros((6, 1))), kernels.Matrix(table))
    rows = rows_at([5, 1, 3], 0)
    assert_sound(conditioned(prior, rows), prior, rows)


FAR_KERNELS = [
    kernels.RBF("0.01"),
    kernels.Matern(2.5, "0.002", variance=7),
    kernels.RationalQuadratic(100, "0.005"),
    kernels.RBF("0.01") * kernels.Periodic(1, "0.37") + kernels.Matern(0.5, "0.0005", variance="0.1"),
]


@pytest.mark.parametrize("kernel", FAR_KERNELS, ids=repr)
@pytest.mark.parametrize(
    ("residuals", "beta"), [((-1, -2), 4), ((0, 0), 4), ((-1, -2), 0), (("1e-30", -1), 4)]
)
@pytest.mark.parametrize("sign", [1, -1])
def test_scores_that_are_equal_in_floats_are_ordered(kernel, residuals, beta, sign):
    prior = Prior(
        Candidates.grid(evenly_spaced(0, 1, 7), evenly_spaced(0, "1.1", 6)).points, kernel, ExactArray.of(5)
    )
    rows = [Row(site, Fraction(y), Fraction(1, 100)) for site, y in zip((0, 8), residuals, strict=True)]
    eligible = np.arange(prior.size) > 20
    kept = selection(prior, rows, UCB(beta=beta, minimize=sign < 0), eligible).screened.indices
    with working_precision(BITS):
        variance, indices = ball(prior.variance(0)), np.flatnonzero(eligible).tolist()
        gains = {
            index: sign * shift - arb(beta).sqrt() * drop / (variance.sqrt() + (variance - drop).sqrt())
            for index, (shift, drop) in zip(indices, posterior(prior, rows, indices), strict=True)
        }
        assert all(any(gains[j] > gains[i] for j in kept) for i in indices if i not in kept)
    assert len(kept) == 1


def test_far_candidates_with_different_priors_are_not_compared():
    means = ExactArray.of([0, "1e-40", 0, 0])
    prior = Prior(
        ExactArray.of([[0], [20], [30], [40]]),
        kernels.RBF(),
        ExactArray.of([1 + means.at(i) for i in range(4)]),
    )
    assert 1 in selection(prior, [Row(0, Fraction(-1), Fraction(1))], TWO_SIGMA).screened.indices


def test_a_coefficient_past_the_doubles_is_not_covered():
    assert TWO_SIGMA.fits_doubles
    assert not any(rule.fits_doubles for rule in (UCB(beta=10**700), EI(10**700), PI(0, -(10**700))))


@pytest.mark.parametrize("kernel", FAR_KERNELS[:2], ids=repr)
@pytest.mark.parametrize("residuals", [(-1, -2), (0, 0), ("1e-30", -1)])
@pytest.mark.parametrize("rule", [EI(6), EI(3, minimize=True), PI(6), PI(4), PI(7, minimize=True)], ids=repr)
def test_improvements_that_are_equal_in_floats_are_ordered(kernel, residuals, rule):
    points = Candidates.grid(evenly_spaced(0, 1, 7), evenly_spaced(0, "1.1", 6)).points
    prior, eligible = Prior(points, kernel, ExactArray.of(5)), np.arange(len(points)) > 20
    rows = [Row(site, Fraction(y), Fraction(1, 100)) for site, y in zip((0, 8), residuals, strict=True)]
    [kept] = selection(prior, rows, rule, eligible).screened.indices
    # The departures go down to e^−16000, and the reference subtracts whole scores.
    with working_precision(26_000):
        indices = np.flatnonzero(eligible).tolist()
        moments = zip(indices, true_moments(prior, rows, indices), strict=True)
        keys = {index: true_key(rule, mean, variance.sqrt()) for index, (mean, variance) in moments}
        assert all(keys[kept] > keys[index] for index in indices if index != kept)
