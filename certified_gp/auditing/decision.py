"""The verdict on a pick: its shortfall against a tolerance that follows the units of y."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import AuditVerdict
from certified_gp.exact.arrays import Mask
from certified_gp.exact.enclosure import Enclosure
from certified_gp.exact.errors import LimitError
from certified_gp.exact.numbers import brief, finite, round_up
from certified_gp.gp.moment_table import MomentTable
from certified_gp.picking.rank import SPARE_WORK, rank_bounds
from certified_gp.picking.selection import Selection

RELATIVE_TOLERANCE = {"float64": Fraction(1, 10**9), "float32": Fraction(1, 10**4)}
_RANGE_ACCURACY = 1e-4
_NEGLIGIBLE = 5e-13  # prior standard deviations


@dataclass(frozen=True)
class Decision:
    """A replay of the pick with `replay_tolerance` records the same δ, and so certifies the verdict."""

    verdict: AuditVerdict = AuditVerdict.POSTERIOR_ONLY
    best: int | None = None
    delta: Enclosure | None = None
    rank: tuple[int, int] | None = None
    tolerance: Fraction | None = None
    replay_tolerance: Fraction | None = None


def decide(snapshot: Snapshot, acquisition: Acquisition, table: MomentTable, pick: int) -> Decision:
    size = len(snapshot.surrogate.candidates)
    if snapshot.tolerance is None:
        scale = _acquisition_scale(table, acquisition, size)
        tolerance = Fraction(brief(RELATIVE_TOLERANCE[snapshot.library.precision] * scale, 4))
    else:
        tolerance = finite(snapshot.tolerance)
    # The table has already ruled out most candidates, and the ladder need not do so again.
    floors, ceilings = table.keys(acquisition)
    in_reach = ~(ceilings < floors[:size].max()) & (np.arange(len(floors)) < size)
    selection = Selection(table.posterior, acquisition, in_reach)
    crowded = len(selection.screened.indices) * len(table.posterior.history.rows) > SPARE_WORK
    if crowded and (bound := _negligible_shortfall(table, acquisition, in_reach, pick, tolerance)):
        rank = rank_bounds(Selection(table.posterior, acquisition, np.arange(table.size) < size), pick)
        delta = Enclosure(Fraction(0), bound)
        return Decision(AuditVerdict.WITHIN_TOLERANCE, None, delta, rank, tolerance, tolerance)
    leaders = selection.maximiser().indices
    best = leaders[0] if len(leaders) == 1 else None
    if best == pick or selection.is_within(pick, Fraction(0)):
        return Decision(
            AuditVerdict.OPTIMAL, best, Enclosure.point(Fraction(0)), (1, 1), tolerance, Fraction(0)
        )
    step, within = selection.shortfall(pick)[0], selection.is_within(pick, tolerance)
    low, high = rank_bounds(Selection(table.posterior, acquisition, np.arange(table.size) < size), pick)
    rank = (max(low, 1 + (step.delta_floor > 0)), high)
    if within:
        delta = Enclosure(step.delta_floor, min(step.delta, tolerance))
        return Decision(AuditVerdict.WITHIN_TOLERANCE, best, delta, rank, tolerance, tolerance)
    if within is None:
        return Decision(AuditVerdict.UNDECIDED, best, step.shortfall, rank, tolerance)
    if step.delta_floor > tolerance:
        return Decision(AuditVerdict.MISS, best, step.shortfall, rank, tolerance)
    return Decision(AuditVerdict.MISS, best, Enclosure(tolerance, step.delta), rank, tolerance, tolerance)


def _negligible_shortfall(
    table: MomentTable, acquisition: Acquisition, in_reach: Mask, pick: int, tolerance: Fraction
) -> Fraction | None:
    """A bound on δ that is too small to be worth ordering a crowd of near ties for."""
    table.sharpen_in_floats(in_reach)
    floors, ceilings = table.keys(acquisition)
    gap = float(np.nextafter(ceilings[in_reach].max() - floors[pick], np.inf))
    if not gap <= _NEGLIGIBLE * np.sqrt(table.prior_variance[0, pick]):
        return None
    bound = round_up(Fraction(gap), 2)
    return bound if bound <= tolerance else None


def _acquisition_scale(table: MomentTable, acquisition: Acquisition, size: int) -> Fraction:
    """The larger of the scores' range and the largest prior standard deviation, to about four digits."""
    deviation = float(np.sqrt(table.prior_variance[1, :size].max()))
    wanted = np.zeros(table.prior.size, dtype=bool)
    while True:
        scores = table.keys(acquisition)
        low, high = scores[:, :size]
        least = max(float(low.max()) - float(high.min()), deviation)
        most, slack = max(float(high.max()) - float(low.min()), deviation), _RANGE_ACCURACY * least
        if not np.isfinite(most):
            raise LimitError("the scores are past the range of doubles, so give a tolerance")
        wanted[:size] = (high > float(low.max()) + slack / 2) | (low < float(high.min()) - slack / 2)
        if most <= least + slack or not table.sharpen(wanted, scores[1] - scores[0]):
            return Fraction(least)
