"""The ceilings of sampled scores, against dense samples of their cells, and the searches that they close."""

import math
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sampled_cases import BOUNDED, Case
from sampled_reference import mp, real

import certified_gp as cgp
from certified_gp.acquisitions.cells import Links
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.judging.judge import judge
from certified_gp.numbers.exact.arrays import ExactArray

KERNELS = [cgp.kernels.RBF, partial(cgp.kernels.Matern, nu=1.5)]


def ceilings(scorer, lows, side, target=math.nan):
    """For each mark, the ceilings of the cubes with these low corners."""
    offsets = np.array(list(product([0, side], repeat=lows.shape[1])))
    ends = scorer.moments(
        ExactArray.of((lows[:, None] + offsets).reshape(-1, lows.shape[1])), 1e-6, -math.inf
    )
    widths = dict.fromkeys(range(lows.shape[1]), Fraction(side))
    remainders = {j: output.features.remainder(widths) for j, output in scorer.outputs.items()}
    cells = Links.apart(*np.shape(lows))
    for mark in scorer.score.ceiling_marks(0):
        heights, for_each_cell = scorer.ceiling(ends, remainders, mark, cells, target=target)
        yield heights if for_each_cell else cells.largest(heights)


def assert_bounds_its_cells(case, side, count=6):
    scorer = Scorer(case.model, case.score, case.on_box().domain)
    # Half of the cells hold an observed point, where s may vanish.
    around = np.vstack(
        [case.x[np.argsort(-case.y[0])[: count // 2]], case.random.random((count // 2, case.width))]
    )
    lows = np.floor(around / side) * side
    inside = lows[:, None] + side * case.random.random((count, 60, case.width))
    inside[:, 0] = around
    ends = scorer.moments(ExactArray.of(inside.reshape(-1, case.width)), 1e-2, -math.inf, budget=0)
    dense = scorer.heights(ends, -1).reshape(count, -1).max(axis=1)
    found = np.array(list(ceilings(scorer, lows, side)))
    assert (dense <= found).all()
    return dense, found.min(axis=0)


@pytest.mark.parametrize("kind", BOUNDED)
def test_a_ceiling_is_above_its_cell_and_comes_down_to_it(kind):
    dense, found = assert_bounds_its_cells(Case(kind), 2.0**-18)
    assert found[dense.argmax()] <= dense.max() + 0.01 * (1 + abs(dense.max()))


@pytest.mark.slow
@settings(max_examples=150, deadline=None)
@given(
    st.sampled_from(BOUNDED),
    st.integers(0, 10**6),
    st.integers(1, 2),
    st.sampled_from([0, 1e-6, 0.1]),
    st.sampled_from([1, 2, 16]),
    st.sampled_from(KERNELS),
    st.integers(2, 9),
)
def test_no_point_of_a_cell_is_above_its_ceiling(kind, seed, width, noise, draws, kernel, depth):
    assert_bounds_its_cells(Case(kind, seed, width, noise, draws=draws, kernel=kernel), 2.0**-depth)


@pytest.mark.parametrize("kind", ["qLogEI", "qEI", "qLogNEI", "own-draws", "wide-bend", "far-below"])
def test_screening_raises_a_ceiling_but_never_across_the_target(kind):
    case = Case(kind, width=2, draws=64)
    scorer, lows = (
        Scorer(case.model, case.score, case.on_box().domain),
        case.random.integers(0, 64, (200, 2)) / 64,
    )
    [plain] = ceilings(scorer, lows, 1 / 64)
    target = float(np.quantile(plain, 0.9))
    [screened] = ceilings(scorer, lows, 1 / 64, target)
    assert (screened >= plain - 1e-9).all()
    assert ((screened <= target) == (plain <= target)).all()


@pytest.mark.slow
@pytest.mark.parametrize("kind", BOUNDED)
def test_a_box_of_two_columns_is_closed(kind):
    case = Case(kind, seed=2, width=2, noise=0.01, draws=32)
    found = judge(case.on_box())
    true = case.height(found.pick)
    claimed = found.claim.log_value if case.score.is_nonnegative else found.claim.value
    assert real(claimed.low) <= true <= real(claimed.high)
    assert all(case.height(x) <= real(claimed.high) for x in case.random.random((2, 2)))
    assert found.verdict == "within-tolerance" or kind == "softplus-far-below"


def test_maximize_takes_a_sampled_score():
    case = Case("qLogNEI")
    found = cgp.maximize(case.posteriors[0], case.score, cgp.Box(0, 1))
    best = max(case.height([x]) for x in [*np.linspace(0, 1, 12), *found.x])
    assert found.status == "complete"
    assert real(found.log_value.low) <= best <= real(found.log_value.high) <= best + 1e-3


@pytest.mark.parametrize("kind", ["constrained", "qLogEHVI", "qLogNEHVI", "thin-tailed-volume"])
def test_hinges_raise_the_ceiling_of_a_cell_and_are_tightened_near_the_target(kind):
    case = Case(kind, width=2, draws=16)
    scorer, lows = (
        Scorer(case.model, case.score, case.on_box().domain),
        case.random.integers(0, 64, (99, 2)) / 64,
    )
    *_, plain = ceilings(scorer, lows, 1 / 64)
    target = float(np.quantile(plain, 0.9))
    *_, screened = ceilings(scorer, lows, 1 / 64, target)
    assert (screened >= plain - 1e-9).all()
    assert (screened > plain + 1e-9).any()
    assert ((screened <= target) == (plain <= target)).all()


def test_the_fat_softplus_rises_and_is_convex():
    for t in np.linspace(-12, 12, 97):
        slope, bend = (mp.diff(lambda t: mp.log1p(mp.exp(t)) + 1 / (10 + 10 * t * t), t, n) for n in (1, 2))
        assert slope > 0
        assert bend > 0


@pytest.mark.slow
def test_a_maximum_among_crowded_anchors_is_closed():
    """Late in a search the anchors lie so close that plain doubles blur their loadings."""
    random = np.random.default_rng(0)
    x = np.vstack([random.random((8, 2)), 0.5 + random.normal(size=(16, 2)) / 100])
    posterior = cgp.GP(cgp.kernels.RBF(0.4), 1e-4).condition(x, 1 - 8 * ((x - 0.5) ** 2).sum(axis=1))
    score = cgp.acquisitions.Sampled(
        draws=random.normal(size=(1, 256, 17)), anchors=[x[8:]], tau=1e-6, fat=True
    )
    assert cgp.maximize(posterior, score, cgp.Box([0, 0], 1), 0.01, budget=500_000).status == "complete"
