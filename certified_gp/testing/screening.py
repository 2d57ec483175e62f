"""Means and variances at thousands of candidates, of which doubles prove nearly all at once (lemma O7)."""

from fractions import Fraction
from typing import Literal

import numpy as np

from certified_gp.numbers.arithmetic.float_rounding import below
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.testing.judging import MomentClaim, Objection, judge_moments
from certified_gp.testing.quantities import CaseTruth

_AT_ONCE = 64


def judge_all(
    truth: CaseTruth, quantity: Literal["mean", "variance"], values: ExactArray, tolerance: Fraction
) -> Objection | None:
    """What doubles do not prove is judged in fractions, the worst first."""
    excess = _excess(truth, quantity, values, tolerance)
    if (excess > 0).any():
        truth.table.sharpen_in_floats(np.pad(excess > 0, (0, truth.table.size - truth.count)))
        excess = _excess(truth, quantity, values, tolerance)
    pending, undecided = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)].tolist(), None
    scale = truth.posterior.prior.variance if quantity == "variance" else lambda _: truth.mean_scale
    for start in range(0, len(pending), _AT_ONCE):
        indices = sorted(pending[start : start + _AT_ONCE])
        finding = judge_moments(
            truth, [MomentClaim(quantity, i, values.at(i), tolerance * scale(i)) for i in indices]
        )
        if finding and not finding.undecided:
            return finding
        undecided = undecided or finding
    return undecided


@np.errstate(all="ignore")
def allowed_errors(truth: CaseTruth, quantity: str, tolerance: Fraction) -> Floats:
    """A lower bound for each candidate."""
    if quantity == "mean":
        return np.full(truth.count, below(tolerance * truth.mean_scale))
    return np.maximum(np.nextafter(below(tolerance) * truth.table.prior_variance[0, : truth.count], 0), 0)


@np.errstate(all="ignore")
def _excess(truth: CaseTruth, quantity: str, values: ExactArray, tolerance: Fraction) -> Floats:
    """0 where a value is proved right, and else about its error in allowed errors."""
    low, high = (truth.table.mean if quantity == "mean" else truth.table.variance)[:, : truth.count]
    error = np.maximum(values.nearest - low, high - values.nearest)
    allowed = allowed_errors(truth, quantity, tolerance)
    return np.where(
        values.are_doubles & (error < allowed), 0, np.fmax(np.nan_to_num(error / allowed, nan=np.inf), 1)
    )
