"""A batch that was chosen jointly, and a point that is followed by pending ones."""

import numpy as np
import pytest
from sampled_cases import Case
from sampled_reference import real

import certified_gp as cgp
from certified_gp.judging.judge import judge


@pytest.mark.parametrize("kind", ["qEI-batch", "qUCB-batch", pytest.param("batch", marks=pytest.mark.slow)])
def test_a_better_batch_proves_a_miss_and_is_itself_undecided(kind):
    case = Case(kind)
    pick, pending = case.x[case.y[0].argmin()], case.keys["pending"]
    found = judge(case.on_box(pick))
    first, *rest = found.best_batch
    moved = [[*rest, *own[len(rest) :]] for own in pending]
    lead = case.height(first, pending=moved) - case.height(pick)
    assert found.verdict == "miss"
    assert len(found.best_batch) == case.score.batch
    assert all(point in found.question.domain.box for point in found.best_batch)
    assert lead - 1e-4 <= real(found.shortfall.low) <= lead

    case.score = case.score.replace(pending=moved)
    again = judge(case.on_box(first))
    assert again.verdict == "undecided"
    assert "only a miss" in again.why_open


def test_pending_points_after_the_pick_stay_where_they_are():
    case = Case("pending")
    pick = case.x[case.y[0].argmin()]
    found = judge(case.on_box(pick))
    best = case.height(found.best)
    assert (found.verdict, found.best_batch) == ("miss", ())
    assert best - case.height(pick) - 1e-4 <= real(found.shortfall.low) <= best - case.height(pick)
    assert all(case.height([x]) <= best + 0.01 for x in np.linspace(0, 1, 9))
    assert judge(case.on_box(found.best)).verdict == "undecided"


def test_the_best_batch_is_not_claimed():
    case = Case("qEI-batch")
    with pytest.raises(cgp.InputError, match="can be judged"):
        cgp.maximize(case.posteriors[0], case.score, cgp.Box(0, 1))
