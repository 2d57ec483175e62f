"""The whole-array paths for long histories and many ties, against the paths that take one entry at a time."""

import itertools
from fractions import Fraction

import literal
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from small_problems import problems

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs import float64, pairs
from certified_gp.gp.rungs.history import Row
from certified_gp.gp.rungs.refined import RefinedRung
from certified_gp.judging.lists.symmetry import Symmetries, first_with_equal_column
from certified_gp.kernels.blocks import ball_block, equal_entries
from certified_gp.numbers.arithmetic.balls import enclosure, working_precision
from certified_gp.numbers.exact import memory
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.search.conditioning import posterior_of

K = cgp.kernels


@pytest.mark.slow
@settings(max_examples=60)
@given(problems())
def test_blocks_agree_with_the_literal_kernel(document):
    prior, truth = problem_from_dict(document).prior(), literal.kernel_matrix(document)
    rows = np.arange(prior.size)
    codes = equal_entries(prior.kernel, prior.points, rows, rows[::-1])[:, ::-1]
    with working_precision(128):
        balls = ball_block(prior.kernel, prior.points, rows, rows[::-1])[:, ::-1]
    first_with = {}
    for i, j in itertools.product(range(prior.size), repeat=2):
        assert first_with.setdefault(codes[i, j], prior.entry(i, j)) == prior.entry(i, j)
        found, room = enclosure(balls[i, j]), literal.NOISE
        assert found.low - room <= truth[i][j] <= found.high + room
        assert found.width <= (1 + abs(truth[i][j])) / Fraction(2**100)


@pytest.mark.parametrize(
    "kernel",
    [
        K.Matern("3/2", [0.3, "1/7"]),
        K.Tanimoto(dims=[1, 0, 1]),
        K.Polynomial(degree=2, offset=1) * K.RationalQuadratic("1/2", 2),
        K.Periodic(1, period=[3, "0.7"]) + K.RBF(5, dims=[]),
    ],
)
@pytest.mark.parametrize("unit", [1, 2**26, 2**60, 0.1, Fraction(1, 10**400), Fraction(1, 10**700)])
def test_keys_are_exact_at_every_size_of_coordinate(kernel, unit):
    whole = [[0, 0], [3, 4], [-3, 4], [5, 0], [2**26 + 1, 2], [2**26, 2], [6, 8], [0, 0]]
    prior, rows = Prior(ExactArray.of(np.array(whole, dtype=object) * unit), kernel), np.arange(len(whole))
    codes, first_with = equal_entries(kernel, prior.points, rows, rows), {}
    with working_precision(200):
        balls = ball_block(kernel, prior.points, rows, rows)
        for i, j in itertools.product(rows.tolist(), repeat=2):
            assert first_with.setdefault(codes[i, j], prior.entry(i, j)) == prior.entry(i, j)
            assert balls[i, j].overlaps(prior.ball(i, j))
            assert balls[i, j].rad() <= abs(balls[i, j]).upper() * 2.0**-20 or abs(balls[i, j]) < 1e-300


def fingerprints(count, density=0.03):
    return (np.random.default_rng(0).random((count, 96)) < density).astype(np.uint8)


def test_tanimoto_entries_of_fingerprints_in_bytes():
    bits = fingerprints(30) * np.uint8(200)
    prior, wide = Prior(ExactArray.of(bits), K.Tanimoto(variance=3)), bits.astype(int)
    dots = (wide @ wide.T).tolist()
    for i, j in itertools.product(range(30), repeat=2):
        union = dots[i][i] + dots[j][j] - dots[i][j]
        assert str(prior.rational_entry(i, j)) == str(3 * Fraction(dots[i][j], union) if union else 3)


def test_twins_are_the_candidates_with_one_prior_and_one_column():
    random = np.random.default_rng(1)
    means, added = (ExactArray.of(random.integers(0, 2, 150)) for _ in range(2))
    prior = Prior(ExactArray.of(fingerprints(150)), K.Tanimoto() + K.Polynomial(degree=1), means, added)
    rows, indices = [Row(site, Fraction(1), Fraction(1)) for site in range(0, 150, 19)], np.arange(5, 150)
    first_with, expected = {}, []
    for i in indices.tolist():
        column = tuple(prior.entry(row.site, i) for row in rows)
        key = prior.mean(i), prior.added_variance(i), prior.variance(i), column
        expected.append(first_with.setdefault(key, i))
    assert first_with_equal_column(prior, rows, indices).tolist() == expected
    assert 10 < len(first_with) < 130


@pytest.mark.parametrize("no_repeats", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_many_ties_change_no_pick_and_the_checker_follows(no_repeats):
    bits = fingerprints(120)
    values = -1 - bits @ np.arange(96) % 3
    arguments = {"noise_variance": "0.01", "horizon": 5, "coefficients": 2, "no_repeats": no_repeats}
    problem = cgp.Problem(candidates=bits, kernel=K.Tanimoto(), oracle=values, **arguments)
    result = cgp.run(problem)
    kernel = np.vectorize(lambda i, j: float(problem_prior.rational_entry(int(i), int(j))))
    problem_prior = problem.prior()
    for t in range(1, 5):
        seen = np.array(result.indices[:t])
        columns = kernel(seen[:, None], np.arange(120))
        solved = np.linalg.solve(columns[:, seen] + 0.01 * np.eye(t), columns)
        scores = values[seen] @ solved + 2 * np.sqrt(1 - (columns * solved).sum(axis=0))
        best = np.flatnonzero(scores > scores.max() - 1e-12)
        assert len(best) > 32
        assert result.indices[t] == best[0]
    assert cgp.check(result.certificate()).exit_code == 0


@settings(max_examples=30)
@given(st.lists(st.integers(0, 8), min_size=1, max_size=5, unique=True), st.integers(0, 8), st.integers(0, 8))
def test_a_permutation_is_found_exactly_if_there_is_one(sites, first, second):
    prior = Prior(
        ExactArray.of(list(itertools.product(range(3), repeat=2))), K.RBF(1, dims=[0]) * K.RBF(1, dims=[1])
    )
    rows = [Row(site, Fraction(site % 2), Fraction(1)) for site in sites]

    def is_symmetry(order):
        images = [sites[position] for position in order]
        moves = list(zip([*sites, first], [*images, second], strict=True))
        return [site % 2 for site in sites] == [site % 2 for site in images] and all(
            prior.entry(a, b) == prior.entry(c, d) for (a, c), (b, d) in itertools.product(moves, repeat=2)
        )

    found = Symmetries(prior, rows).tie_permutation(first, second)
    orders = [list(order) for order in itertools.permutations(range(len(sites))) if is_symmetry(order)]
    assert found in orders if orders else found is None


def observed(count, noise, scale=1, lengthscale=0.4, horizon=None):
    """The last two candidates are 10⁻³⁰ apart, and the one before them is far from all data."""
    random = np.random.default_rng(count)
    near = [["0.5", "0.5"], ["0.5", Fraction(1, 2) + Fraction(1, 10**30)]]
    points = [*random.random((count + 60, 2)).tolist(), [900, 0], *near]
    values = scale * np.sin(5 * np.array(points[: count + 60])).sum(axis=1)
    return cgp.Problem(
        candidates=points,
        kernel=K.RBF(lengthscale, variance=scale * scale),
        noise_variance=noise * scale * scale,
        horizon=horizon or count,
        coefficients=2,
        initial=[(i % (count - 2), values[i]) for i in range(count)],
        oracle=[*values, 0, 0, 0],
    )


@pytest.mark.parametrize(("noise", "scale"), [(1e-2, 1), (1e-9, 1e30), (1e-17, 1e-30)])
def test_balls_from_residuals_contain_those_from_a_finer_factor(noise, scale):
    posterior = posterior_of(observed(50, noise, scale, 0.9))
    refined, factored = RefinedRung(posterior.cheapest_float_rung(), 256), posterior.fine_rung(600)
    assert posterior.has_used_pairs == (noise < 1e-16)

    def answers(rung):
        with working_precision(rung.precision):
            balls = [
                *rung.departure(3),
                *rung.departure(70),
                *rung.departure(110),
                *rung.difference(111, 112),
                *itertools.chain(*rung.each_departure([3, 70, 110])),
            ]
            return balls, rung.covariance(70, 71)

    (found, covariance), (truths, true_covariance) = answers(refined), answers(factored)
    for ball, truth in zip(found, truths, strict=True):
        assert ball.contains(truth)
        assert ball.rel_accuracy_bits() > 50
    assert true_covariance in covariance
    assert covariance.width < covariance.magnitude / 2**100


@pytest.mark.parametrize("digits", [20, *(pytest.param(d, marks=pytest.mark.slow) for d in (14, 24))])
def test_digits_from_pairs_contain_the_balls(digits):
    problem = observed(8, 1e-3)
    found, truth = cgp.posterior(problem, digits=digits), cgp.posterior(problem, digits=60, backend="ball")
    for enclosed, true in zip([*found.mean, *found.variance], [*truth.mean, *truth.variance], strict=True):
        assert enclosed.low <= true.midpoint <= enclosed.high
        assert enclosed.low <= 0 <= enclosed.high or enclosed.width * 10**digits <= abs(true.midpoint)


@pytest.mark.slow
@pytest.mark.parametrize("noise", [1e-2, 1e-6, 1e-16])
def test_a_long_history_has_the_answers_of_balls_alone(noise):
    problem = observed(110, noise, horizon=113)
    found, truth = cgp.posterior(problem, digits=30), cgp.posterior(problem, digits=50, backend="ball")
    answers = [[*p.at(120), p.covariance(120, 121), p.log_likelihood()] for p in (found, truth)]
    for enclosed, true in zip(*answers, strict=True):
        assert true.midpoint in enclosed
        assert enclosed.width * 10**30 <= abs(true.midpoint)
    result = cgp.run(problem)
    assert result.indices == cgp.run(problem, backend="ball").indices
    assert cgp.check(result.certificate()).exit_code == 0


@pytest.mark.slow
def test_ties_on_a_large_factorial_design_need_no_balls():
    design = list(itertools.product(range(0, 21, 2), repeat=2))
    problem = cgp.Problem(
        candidates=list(itertools.product(range(21), repeat=2)),
        kernel=K.Matern("5/2", 10),
        noise_variance="0.01",
        horizon=len(design) + 2,
        coefficients=2,
        initial=[(21 * a + b, Fraction((a - 10) ** 2 + (b - 10) ** 2, 100)) for a, b in design],
        oracle=np.zeros(441),
    )
    result = cgp.run(problem)
    assert result.indices == cgp.run(problem, backend="ball").indices
    assert {step.rung for step in result.steps} == {"float64"}
    certificate = result.certificate()
    assert len(certificate["evidence"]["steps"][0]["ties"]) == 3
    assert [factor["precision"] for factor in certificate["evidence"]["factors"]] == [128]
    assert cgp.check(certificate).exit_code == 0


def test_a_symmetry_of_the_objective_alone_is_no_tie_under_a_constraint():
    x, points = np.arange(-50, 51)[:, None], [[-80], [80]]
    objective = cgp.GP(K.RBF(3), "0.01").condition(x, np.zeros(101))
    constraints = [cgp.Constraint(cgp.GP(K.RBF(3), "0.01").condition([110], [1]), 0, None)]
    assert cgp.choose(objective, cgp.acquisitions.EI(), points).index == 0
    assert cgp.choose(objective, cgp.acquisitions.EI(best=0), points, constraints=constraints).index == 1


def test_a_singular_history_names_its_first_dependent_observation():
    model = cgp.GP(K.Polynomial(degree=2, offset=1), 0).condition(np.arange(70), np.zeros(70))
    # On a line, a quadratic is fixed by three values, and its third difference is 0.
    assert (model.reason, model.witness.indices) == ("covariance-singular", (0, 1, 2, 3))
    assert [abs(weight) for weight in model.witness.vector] == [1, 3, 3, 1]


def test_digits_that_cannot_fit_the_memory_are_refused_before_the_search(monkeypatch):
    monkeypatch.setattr(memory, "memory_size", lambda: 10**7)
    problem = cgp.Problem(
        candidates=np.arange(5000), kernel=K.RBF(), noise_variance=1, horizon=1, coefficients=1
    )
    with pytest.raises(cgp.LimitError, match="5,000 points with 1,000 digits"):
        cgp.run(problem, oracle=lambda *_: pytest.fail("the oracle was called"), digits=1000)
    with pytest.raises(cgp.LimitError, match="100 sites at 8,192 bits"):
        posterior_of(observed(102, 1e-2)).fine_rung(8192)


def test_a_model_factors_its_observations_once_for_all_queries(monkeypatch):
    x = np.random.default_rng(0).random((160, 2))
    gp, made, factor = cgp.GP(K.Matern("5/2", 0.5), 0.01), [], pairs.pair_factor
    fresh = gp.condition(x[:100], x[:100, 0]).predict(x[150:])
    monkeypatch.setattr(pairs, "pair_factor", lambda *given: made.append(1) or factor(*given))
    model = gp.condition(x[:100], x[:100, 0])
    model.predict(x[100:150])
    model.log_likelihood()
    assert model.predict(x[150:]) == fresh
    assert len(made) == 1
    longer = model.on(x[150:]).after(0, Fraction(1), Fraction(1, 100))
    assert len(longer._pairs.inverse_factor()) == 101


def test_covariances_from_pairs_contain_the_balls(monkeypatch):
    monkeypatch.setattr(float64, "_BATCH_WIDTH", 4)
    monkeypatch.setattr(float64, "_BATCH_ENTRIES", 4)
    x = np.random.default_rng(0).random((20, 2))
    gp = cgp.GP(K.Matern("3/2", 0.5) + K.Polynomial(degree=1), [0, *[0.01] * 7])
    model, balls = (gp.condition(x[:8], x[:8, 0], backend=backend) for backend in ("auto", "ball"))
    for points, others in ((x[[0, 1, *range(8, 16)]], None), (x[8:14], x[9:])):
        found, truth = model.covariance(points, others, 18), balls.covariance(points, others, 40)
        for enclosed, true in zip(itertools.chain(*found), itertools.chain(*truth), strict=True):
            assert true in enclosed
            assert enclosed.width * 10**18 <= abs(true.midpoint)
    assert pairs.PairsRung.bits in model._memo._kept


@pytest.mark.parametrize("kernel", [K.Matern(2.5, [0.3, 0.3, 0.7]), K.RBF(0.5) * K.Periodic(1, 3)], ids=repr)
def test_a_grid_of_doubles_has_the_codes_and_balls_of_its_formal_entries(kernel):
    points = np.array(list(itertools.product(np.linspace(0, 1, 4), np.linspace(0, 1, 4), [0.1, 0.7])))
    prior, rows, columns = Prior(ExactArray.of(points), kernel), np.arange(20), np.arange(32)[::-1]
    codes, entries = equal_entries(kernel, prior.points, rows, columns), {}
    with working_precision(128):
        balls = prior.ball_block(rows.tolist(), columns.tolist())
        for i, j in np.ndindex(codes.shape):
            entry = prior.entry(i, 31 - j)
            assert entries.setdefault(codes[i, j], entry) == entry
            assert abs(balls[i, j] - prior.ball(i, 31 - j)) < 1e-35
    assert sorted(entries) == list(range(len(entries)))
    assert len(entries) < 100


@pytest.mark.parametrize(("entry", "expected"), [(1, [1, 0, 2]), (2, None)])
def test_a_permutation_must_keep_the_entries_between_rows(entry, expected):
    table = [[20, 0, 1, 3, 4], [0, 20, entry, 4, 3], [1, entry, 20, 5, 5], [3, 4, 5, 20, 0], [4, 3, 5, 0, 20]]
    prior = Prior(ExactArray.of(np.zeros((5, 1))), K.Matrix(table))
    rows = [Row(site, Fraction(1), Fraction(1)) for site in range(3)]
    assert Symmetries(prior, rows).tie_permutation(3, 4) == expected
