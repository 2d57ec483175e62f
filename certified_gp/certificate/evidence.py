"""Hints for the independent checker, as proofs/certificate-format.md describes them."""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from certified_gp.arithmetic.balls import working_precision
from certified_gp.certificate.hints import GUARD_BITS, ball_hints, whole_hints
from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.outcomes.records import Step
from certified_gp.picking.selection import Selection
from certified_gp.prior.precision import FIRST_BITS
from certified_gp.rungs.ball import BallRung
from certified_gp.rungs.base import FineRung, Rung
from certified_gp.rungs.rational import RationalRung


class SearchEvidence:
    """Collects the factors of one run. Hand it the posteriors in order."""

    def __init__(self) -> None:
        self.factors: list[dict[str, Any]] = []
        self._positions: dict[tuple[int, int | None], int] = {}

    def start_stretch(self) -> None:
        """The next posterior does not extend the last one, so it needs factors of its own."""
        self._positions = {}

    def step(self, selection: Selection, step: Step | None, threshold: Fraction | None) -> dict[str, Any]:
        """Hints for the best score and, if there is a `step`, for both bounds on its pick's shortfall."""
        best, ties = selection.best(threshold), []
        needed = [best.rung, _rung_for_shortfall(selection, step) if step else None]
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
        wanted = [FIRST_BITS if cheapest is None else cheapest.bits, *precisions]
        return list(dict.fromkeys(self._factor(posterior, bits) for bits in dict.fromkeys(wanted)))

    def _factor(self, posterior: Posterior, bits: int | None) -> int:
        merged = posterior.history.merged
        bits = None if bits is None else max(bits, FIRST_BITS) + GUARD_BITS
        while (rung := posterior.fine_rung(bits)) is None and bits is not None:
            bits *= 2
        position = self._positions.setdefault((merged, bits), len(self.factors))
        if position == len(self.factors):
            self.factors.append({"merged": merged, "precision": bits, "rows": []})
        rows = self.factors[position]["rows"]
        if isinstance(rung, BallRung):
            with working_precision(rung.precision):
                rows += [ball_hints(rung.factor, i) for i in range(len(rows), rung.factor.size)]
        elif isinstance(rung, RationalRung):
            rows += map(whole_hints, rung.factor.rows[len(rows) :])
        return position


def _rung_for_shortfall(selection: Selection, step: Step) -> Rung | None:
    """The selector may have compared through a third candidate, but the checker compares with the pick."""
    posterior, scores, pick = selection.posterior, selection.scores, step.index
    rivals, floor_is_open = selection.rivals(pick), step.rival is not None

    def finely(rung: FineRung, pending: list[int]) -> Pending:
        nonlocal rivals, floor_is_open
        contenders = scores.narrow(rung, [pick, *rivals])
        rivals = [index for index in contenders if scores.sign(rung, index, pick, step.delta) is None]
        if floor_is_open and step.rival is not None:
            floor_is_open = scores.sign(rung, step.rival, pick, step.delta_floor) is None
        return pending if rivals or floor_is_open else ()

    pending = [pick] if posterior.t and (rivals or floor_is_open) else []
    return posterior.climb(pending, finely=finely, budget=2 * posterior.budget)[1]
