"""Hints for the independent checker, as proofs/certificate-format.md describes them."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.gp.rungs.ball import BallRung
from certified_gp.gp.rungs.base import FineRung, Rung
from certified_gp.gp.rungs.float64 import Float64Rung, SecondOrderRung, kernel_in_range
from certified_gp.gp.rungs.pair_factor import pair_factor
from certified_gp.gp.rungs.pairs import scaled_covariance
from certified_gp.gp.rungs.rational import RationalRung
from certified_gp.judging.evidence.hints import GUARD_BITS, ball_hints, float_hints, whole_hints
from certified_gp.judging.lists.selection import Best, Selection
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.arithmetic.float_pairs import exact_sum
from certified_gp.records import Step

_FROM_DOUBLES = 0  # in the place of a precision
_LARGEST_DEFECT = 2.0**-30
# The proved bound on the error of the computed E. Near this limit, the true error is about 10⁻²⁰.
_LARGEST_DOUBT = 2.0**-44


class SearchEvidence:
    """Collects the factors of one run. Hand it the posteriors in order, and then ask for `factors`.

    If the run is `long`, what plain doubles decided gets a factor that is made in whole arrays.
    """

    def __init__(self, long: bool) -> None:
        self._long = long
        self._factors: list[dict[str, Any]] = []
        self._positions: dict[tuple[int, int | None], int] = {}
        # Such a factor is made once, for the last posterior that lists it. The others use its leading blocks.
        self._unwritten: dict[int, Posterior] = {}

    def factors(self) -> list[dict[str, Any]]:
        while self._unwritten:
            position, posterior = self._unwritten.popitem()
            bits, rows = FIRST_BITS, _approx_hints_from_doubles(posterior)
            if rows is None:
                rung = _fine_rung(posterior, FIRST_BITS)
                bits, rows = rung.precision, _hints(rung, 0)
            self._factors[position] |= {"precision": bits, "rows": rows}
        return self._factors

    def start_stretch(self) -> None:
        """The next posterior does not extend the last one, so it needs factors of its own."""
        self._factors, self._positions = self.factors(), {}

    def step(self, selection: Selection, step: Step | None, threshold: Fraction | None) -> dict[str, Any]:
        """Hints for the best score and, if there is a `step`, for both bounds on its pick's shortfall."""
        best, ties = selection.best(threshold), []
        needed = [
            _rung_for_best(selection, best, threshold),
            _rung_for_shortfall(selection, step) if step else None,
        ]
        if step is not None:
            ties = [
                {"index": index, "permutation": permutation}
                for (first, other), permutation in selection.scores.permutations.items()
                if first == step.index and permutation is not None and permutation != sorted(permutation)
                for index in selection.duplicates(other)
            ]
        factors = self.listed(selection.posterior, [rung.bits for rung in needed if rung is not None])
        leader = {} if step and step.index == best.score.leader else {"leader": best.score.leader}
        return {"factors": factors, "ties": ties, "rival": step and step.rival, **leader}

    def listed(self, posterior: Posterior, precisions: Sequence[int | None]) -> list[int]:
        """The cheapest factor that proves C definite, then one for each of `precisions`."""
        if posterior.t == 0:
            return []
        cheapest = posterior.cheapest_float_rung() or posterior.climb([0], finely=lambda *_: ())[1]
        wanted = [(cheapest and cheapest.bits) or FIRST_BITS, *precisions]
        return list(dict.fromkeys(self._factor(posterior, bits) for bits in dict.fromkeys(wanted)))

    def _factor(self, posterior: Posterior, bits: int | None) -> int:
        in_doubles = bits in (Float64Rung.bits, SecondOrderRung.bits) and not posterior.has_used_pairs
        rung = None if self._long and in_doubles else _fine_rung(posterior, bits)
        merged, bits = posterior.history.merged, _FROM_DOUBLES if rung is None else rung.bits
        position = self._positions.setdefault((merged, bits), len(self._factors))
        if position == len(self._factors):
            self._factors.append({"merged": merged, "precision": bits, "rows": []})
        if rung is None:
            self._unwritten[position] = posterior
        else:
            rows = self._factors[position]["rows"]
            rows += _hints(rung, len(rows))
        return position


def _fine_rung(posterior: Posterior, bits: int | None) -> FineRung:
    if bits is not None:
        bits = max(bits, FIRST_BITS)
        # Rationals may have proved C definite, and the guard must lie above what balls need for that.
        while (
            posterior.prior.is_rational
            and not posterior.cheapest_float_rung()
            and not posterior.fine_rung(bits)
        ):
            bits *= 2
        bits += GUARD_BITS
    while (rung := posterior.fine_rung(bits)) is None:
        if bits is None:
            raise ArithmeticError("exact elimination contradicts the proof that C is positive definite")
        bits *= 2
    return rung


def _hints(rung: FineRung, start: int) -> list[list[str]]:
    if isinstance(rung, RationalRung):
        return list(map(whole_hints, rung.factor.rows[start:]))
    if not isinstance(rung, BallRung):
        raise TypeError("this rung has no factor")
    with working_precision(rung.precision):
        return [ball_hints(rung.factor, i) for i in range(start, rung.factor.size)]


@np.errstate(under="ignore")
def _approx_hints_from_doubles(posterior: Posterior) -> list[list[str]] | None:
    """A factor whose error is far below that of any bound in plain doubles, if pairs of doubles give one.

    The checker's bounds grow with E = W C Wᵀ − I, and a W of doubles leaves E too large for them. With T the
    lower triangle of E, its diagonal halved, (I − T) W leaves only terms of the size of E².
    """
    kernel = kernel_in_range(posterior.prior)
    if kernel is None:
        return None
    covariance, shrink = scaled_covariance(kernel, posterior.history.rows)
    factor = pair_factor(covariance, kernel.paired_error, _LARGEST_DEFECT)
    if factor is None or factor.measured > _LARGEST_DEFECT or factor.doubt > _LARGEST_DOUBT:
        return None
    triangle = np.tril(factor.defects) - np.diag(factor.defects.diagonal() / 2)
    refined = exact_sum(factor.inverse, -triangle @ factor.inverse)
    return float_hints(refined, np.frexp(shrink[:, 0])[1].astype(np.intp) - 1, 80)


def _balls_for_rationals(posterior: Posterior) -> FineRung | None:
    """A small problem is solved in rationals to get a plain state, but exact factors are slow to check."""
    solver = posterior.solver
    in_rationals = posterior.t and next(solver.precisions(posterior.history), 0) is None
    return posterior.fine_rung(FIRST_BITS) if in_rationals else None


def _rung_for_best(selection: Selection, best: Best, threshold: Fraction | None) -> Rung | None:
    """Balls do if they are far narrower than the room that is left around the best score."""
    balls, score = _balls_for_rationals(selection.posterior), best.score.score
    if balls is None or (threshold is not None and score.low <= threshold <= score.high):
        return best.rung
    with working_precision(balls.precision):
        contenders = selection.scores.narrow(balls, selection.screened.indices)
        accuracy = min(selection.scores.score(balls, index).rel_accuracy_bits() for index in contenders)
    return balls if accuracy >= GUARD_BITS else best.rung


def _rung_for_shortfall(selection: Selection, step: Step) -> Rung | None:
    """The selector may have compared through a third candidate, but the checker compares with the pick."""
    posterior, scores, pick = selection.posterior, selection.scores, step.index
    rivals = selection.without_mirror_images(pick, selection.rivals(pick))
    floor_is_open = step.rival is not None

    def finely(rung: FineRung, pending: list[int]) -> Pending:
        nonlocal rivals, floor_is_open
        contenders = scores.narrow(rung, [pick, *rivals])
        rivals = [index for index in contenders if scores.sign(rung, index, pick, step.delta) is None]
        if floor_is_open and step.rival is not None:
            floor_is_open = scores.sign(rung, step.rival, pick, step.delta_floor) is None
        return pending if rivals or floor_is_open else ()

    pending = [pick] if posterior.t and (rivals or floor_is_open) else []
    if pending and (balls := _balls_for_rationals(posterior)):
        with working_precision(balls.precision):
            if not len(finely(balls, pending)):
                return balls
    return posterior.climb(pending, finely=finely, budget=2 * posterior.budget)[1]
