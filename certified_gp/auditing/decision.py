"""The verdict on a pick among the points of a pool (proofs/audit.md, lemmas U3 and U5)."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.auditing.pool import Pool
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.scores import Ends, Merits
from certified_gp.auditing.verdicts import AuditVerdict
from certified_gp.judging.lists.constrained import Factor
from certified_gp.judging.lists.rank import SPARE_WORK, rank_bounds
from certified_gp.judging.lists.selection import Selection
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.numbers.exact.scalars import (
    Number,
    brief,
    exact,
    finite,
    nearest_float,
    round_down,
    round_up,
)

RELATIVE_TOLERANCE = {"float64": Fraction(1, 10**9), "float32": Fraction(1, 10**4)}
LOG_TOLERANCE = {"float64": Fraction(1, 10**6), "float32": Fraction(1, 10**3)}
ZERO = Fraction(0)
_RANGE_ACCURACY = 1e-4
_NEGLIGIBLE = 5e-13  # in prior standard deviations, or in the logarithm
_RELATIVE_WIDTH = Fraction(1, 10**4)
_DIGITS = (24, 96, 384)
# Python refuses to print a Fraction much longer than this, and users print their deltas.
_LEAST = Fraction(1, 10**4200)


@dataclass(frozen=True)
class Decision:
    """The fields are those of `StepAudit`."""

    verdict: AuditVerdict = AuditVerdict.POSTERIOR_ONLY
    tolerance: Fraction | None = None
    best: int | None = None
    rank: tuple[int, int] | None = None
    delta: Enclosure | None = None
    least_delta: Fraction | None = None
    log_delta: Enclosure | None = None
    least_log_delta: Number | None = None
    log_score: Enclosure | None = None


def decide(pool: Pool, rule: Rule, pick: int) -> Decision:
    merits, step = Merits(pool, rule), pool.step
    if step.tolerance is not None:
        tolerance = finite(step.tolerance)
    elif rule.on_log_scale:
        tolerance = LOG_TOLERANCE[step.library.precision]
    else:
        tolerance = Fraction(brief(RELATIVE_TOLERANCE[step.library.precision] * _scale_of(merits), 4))
    if step.is_weighted or rule.samples is not None:
        return _by_merits(merits, pick, tolerance)
    # The other rules can also be ordered exactly, ties included.
    everyone = _selection(pool, rule, merits.acquisition)
    crowded = len(everyone.screened.indices) * len(pool.posteriors[0].history.rows) > SPARE_WORK
    if crowded and (decision := _negligible(merits, pick, tolerance)):
        return replace(decision, rank=rank_bounds(everyone, pick))
    leaders = everyone.maximiser().indices
    best = leaders[0] if len(leaders) == 1 else None
    is_best = best == pick or everyone.is_within(pick, ZERO)
    if rule.on_log_scale:
        decision = _by_merits(merits, pick, tolerance, is_best)
    else:
        decision = _optimal(tolerance, rule) if is_best else _by_selection(everyone, pick, tolerance)
    low, high = (1, 1) if is_best else rank_bounds(everyone, pick)
    return replace(decision, best=best, rank=(max(low, 1 + (is_best is False)), high))


def _selection(pool: Pool, rule: Rule, acquisition: Acquisition) -> Selection:
    outputs = zip(pool.posteriors[1:], pool.step.outputs, strict=True)
    factors: list[Factor] = [
        (posterior, output.constraint()) for posterior, output in outputs if output.is_constraint
    ]
    first, *others = factors if rule.kind == "feasibility" else [(pool.posteriors[0], acquisition), *factors]
    return Selection(*first, constraints=others)


def _optimal(tolerance: Fraction, rule: Rule) -> Decision:
    decision = Decision(AuditVerdict.OPTIMAL, tolerance, None, (1, 1), Enclosure.point(ZERO), ZERO)
    return (
        replace(decision, log_delta=decision.delta, least_log_delta=ZERO) if rule.on_log_scale else decision
    )


def _by_selection(selection: Selection, pick: int, tolerance: Fraction) -> Decision:
    step, within = selection.shortfall(pick)[0], selection.is_within(pick, tolerance)
    verdict = {True: AuditVerdict.WITHIN_TOLERANCE, False: AuditVerdict.MISS, None: AuditVerdict.UNDECIDED}[
        within
    ]
    delta = cut_at_tolerance(step.shortfall, verdict, tolerance)
    return Decision(verdict, tolerance, delta=delta, least_delta=delta.low)


def cut_at_tolerance(shortfall: Enclosure, verdict: AuditVerdict, tolerance: Fraction) -> Enclosure:
    """The part of an enclosure that agrees with a proved verdict."""
    low = max(shortfall.low, tolerance) if verdict is AuditVerdict.MISS else shortfall.low
    return Enclosure(
        low, min(shortfall.high, tolerance) if verdict is AuditVerdict.WITHIN_TOLERANCE else shortfall.high
    )


def _negligible(merits: Merits, pick: int, tolerance: Fraction) -> Decision | None:
    """A shortfall that is too small to be worth ordering a crowd of near ties for."""
    standing = _Standing(merits, pick)
    unit = 1 if merits.rule.on_log_scale else np.sqrt(merits.pool.tables[0].prior_variance[0, pick])
    if (most := standing.shortfall()[1]) > float(_NEGLIGIBLE * unit) or most > tolerance:
        return None
    return standing.decision(AuditVerdict.WITHIN_TOLERANCE, tolerance)


def _by_merits(merits: Merits, pick: int, tolerance: Fraction, is_best: bool | None = None) -> Decision:
    """`is_best` is what is already proved about the pick's being a maximiser."""
    standing, rows = _Standing(merits, pick), sum(len(p.history.rows) for p in merits.pool.posteriors)
    for digits in () if is_best else _DIGITS:
        least, most = standing.shortfall()
        decided = most <= tolerance or least > tolerance
        # Among near ties, a first look in balls often still finds the maximiser.
        negligible = most <= _NEGLIGIBLE and (digits > _DIGITS[0] or is_best is not None)
        sharp = lead(most, least) <= _RELATIVE_WIDTH * min(least, 1) or negligible
        if decided and (sharp or len(standing.rivals) * rows > SPARE_WORK):
            break
        standing.refine(digits)
    least, most = standing.shortfall()
    if is_best or most == 0:
        best = None if standing.ties_earlier() else pick
        return replace(_optimal(tolerance, merits.rule), best=best, log_score=standing.log_score())
    if least > tolerance or (is_best is False and not tolerance):
        return standing.decision(AuditVerdict.MISS, tolerance)
    return standing.decision(
        AuditVerdict.WITHIN_TOLERANCE if most <= tolerance else AuditVerdict.UNDECIDED, tolerance
    )


class _Standing:
    """The merit of the pick, and of the `rivals`: the other points that may have the best merit."""

    def __init__(self, merits: Merits, pick: int) -> None:
        self.merits, self.pick, self._twins = merits, pick, merits.pool.twins(pick)
        merits.sharpen(self._in_reach(merits.bounds()) | self._twins)
        self._bounds = merits.bounds()
        rivals = np.flatnonzero(self._in_reach(self._bounds)).tolist()
        self.rivals = {index: self._ends(index) for index in rivals}
        self.own = self._ends(pick)

    def _in_reach(self, bounds: Floats) -> Mask:
        in_reach: Mask = (bounds[1] >= bounds[0].max()) & ~self._twins
        return in_reach

    def _ends(self, index: int) -> Ends:
        return exact(self._bounds[0, index]), exact(self._bounds[1, index])

    def refine(self, digits: int) -> None:
        finer = self.merits.finely([self.pick, *self.rivals], digits)
        self.own = finer.pop(self.pick, self.own)
        self.rivals.update(finer)
        floor = self.best_merit()[0]
        self.rivals = {index: ends for index, ends in self.rivals.items() if ends[1] >= floor}

    def best_merit(self) -> Ends:
        lows, highs = zip(self.own, *self.rivals.values(), strict=True)
        return max(lows), max(highs)

    def shortfall(self) -> Ends:
        lows, highs = zip((-math.inf, -math.inf), *self.rivals.values(), strict=True)
        return lead(max(lows), self.own[1]), lead(max(highs), self.own[0])

    def ties_earlier(self) -> bool:
        """Whether a point before the pick may have the best merit too."""
        return any(index < self.pick for index in self.rivals) or bool(self._twins[: self.pick].any())

    def log_score(self) -> Enclosure | None:
        return between(*self.own) if self.merits.rule.on_log_scale else None

    def decision(self, verdict: AuditVerdict, tolerance: Fraction) -> Decision:
        least, most = self.shortfall()
        rival = max(self.rivals, key=lambda index: self.rivals[index][0], default=None)
        alone = least > 0 and rival is not None and self.merits.pool.twins(rival)[list(self.rivals)].all()
        low, high = self._bounds[:, ~self._twins]
        better, close = (
            int((low > self._bounds[1, self.pick]).sum()),
            int((high > self._bounds[0, self.pick]).sum()),
        )
        found = Decision(
            verdict,
            tolerance,
            best=min(self.rivals) if alone else None,
            rank=(1 + max(better, least > 0), 1 + close),
        )
        return with_shortfall(found, self.merits.rule, self.own, self.best_merit(), (least, most))


def with_shortfall(decision: Decision, rule: Rule, own: Ends, best: Ends, shortfall: Ends) -> Decision:
    """`decision` with δ and its logarithm, from the pick's merit, the best merit and their difference."""
    least, bounds = _rounded(shortfall)
    if decision.tolerance is not None and bounds is not None:
        bounds = cut_at_tolerance(bounds, decision.verdict, decision.tolerance)
        least = bounds.low
    if not rule.on_log_scale:
        return replace(decision, delta=bounds, least_delta=finite(least))
    # δ = best·(1 − e^(−log δ)), which rises with both the best score and log δ.
    with working_precision(64 + _whole_bits(best)):
        ends = [
            math.inf if merit == math.inf else enclosure(_exp(merit) * -_expm1(-gap))
            for merit, gap in zip(best, shortfall, strict=True)
        ]
    low, high = ends
    floor, delta = _rounded(
        (
            ZERO if isinstance(low, float) else max(low.low, ZERO),
            high if isinstance(high, float) else high.high,
        )
    )
    return replace(
        decision,
        delta=delta,
        least_delta=finite(floor),
        log_delta=bounds,
        least_log_delta=least,
        log_score=between(*own),
    )


def lead(first: Number, second: Number) -> Number:
    """How far one merit is above another, or 0. Two scores of 0 have equal merits of −∞."""
    if first <= second:
        return ZERO
    return math.inf if isinstance(first, float) or isinstance(second, float) else first - second


def between(low: Number, high: Number) -> Enclosure | None:
    return None if isinstance(low, float) or isinstance(high, float) else Enclosure(low, high)


def _rounded(ends: Ends) -> tuple[Number, Enclosure | None]:
    """The low end of a shortfall, and its enclosure if it has one, rounded outward to seven digits."""
    low, high = ends
    if not isinstance(low, float):
        low = round_down(low, 7) if low >= _LEAST else ZERO
    if not isinstance(high, float):
        high = high and max(round_up(high, 7), _LEAST)
    return low, between(low, high)


def _whole_bits(ends: Ends) -> int:
    return max((min(int(abs(end)).bit_length(), 64) for end in ends if not isinstance(end, float)), default=0)


def _exp(value: Number) -> arb:
    return arb(0) if isinstance(value, float) else ball(value).exp()


def _expm1(value: Number) -> arb:
    return arb(-1) if isinstance(value, float) else ball(value).expm1()


def _scale_of(merits: Merits) -> Fraction:
    """The larger of the scores' range and the largest prior standard deviation, to about four digits."""
    tables, deviation = merits.pool.tables, prior_deviation(merits.pool)
    while True:
        low, high = merits.bounds()
        least = max(float(low.max()) - float(high.min()), deviation)
        most, slack = max(float(high.max()) - float(low.min()), deviation), _RANGE_ACCURACY * least
        if not np.isfinite(most):
            raise LimitError("the scores are past the range of doubles, so give a tolerance")
        wanted = (high > float(low.max()) + slack / 2) | (low < float(high.min()) - slack / 2)
        if most <= least + slack or not sum(table.sharpen(wanted, high - low) for table in tables):
            return Fraction(least)


@np.errstate(all="ignore")
def prior_deviation(pool: Pool) -> float:
    """The objective's largest prior standard deviation in the pool, to a few roundings."""
    parts = zip(pool.step.weights, pool.tables, strict=True)
    return float(
        np.sqrt(np.max(sum(nearest_float(w * w) * table.prior_variance[1] for w, table in parts if w)))
    )
