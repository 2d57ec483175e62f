"""Hints for the independent checker, as proofs/certificate-format.md describes them."""

from collections.abc import Sequence
from typing import Any

from certified_gp.acquisitions.base import Acquisition
from certified_gp.arithmetic.balls import working_precision
from certified_gp.certificate.hints import GUARD_BITS, ball_hints, whole_hints
from certified_gp.gp.posterior import Level, Posterior
from certified_gp.outcomes.records import Step
from certified_gp.picking.selection import Selection
from certified_gp.prior.precision import FIRST_BITS
from certified_gp.rungs.ball import BallLevel


class SearchEvidence:
    """Collects the factors of one run. Hand it the posteriors in order."""

    def __init__(self) -> None:
        self.factors: list[dict[str, Any]] = []
        self._positions: dict[tuple[int, int | None], int] = {}

    def step(self, posterior: Posterior, acquisition: Acquisition, step: Step) -> dict[str, Any]:
        """Hints that no candidate beats the pick by more than δ, and that the rival does by its floor."""
        selection = Selection(posterior, acquisition)
        scores, pick = selection.scores, step.index
        identity = scores.identity(pick)
        open_rivals = [index for index in selection.screened.indices if scores.identity(index) != identity]
        rival, needed = step.rival, []
        if posterior.t and (open_rivals or rival is not None):
            # The selector may have compared through a third candidate; the checker compares with the pick.
            for level in posterior.levels(2 * posterior.solver.budget(posterior.history)):
                contenders = scores.narrow(level, [pick, *open_rivals])
                open_rivals = [i for i in contenders if scores.sign(level, i, pick, step.delta) is None]
                if rival is not None and scores.sign(level, rival, pick, step.delta_floor) is not None:
                    rival = None
                needed = [level]
                if not open_rivals and rival is None:
                    break
        ties = [
            {"index": index, "permutation": permutation}
            for (first, other), permutation in scores.permutations.items()
            if first == pick and permutation is not None and permutation != sorted(permutation)
            for index in selection.duplicates(other)
        ]
        return {"factors": self.listed(posterior, needed), "ties": ties, "rival": step.rival}

    def state(self, posterior: Posterior, rung: str) -> list[int]:
        """Factors for a state whose finest enclosures came from `rung`."""
        if posterior.t == 0 or rung in ("prior", "float64"):
            return self.listed(posterior, [])
        bits = None if rung == "exact" else int(rung.removeprefix("ball-"))
        level = posterior.solver.level(posterior.history, bits)
        return self.listed(posterior, [] if level is None else [level])

    def listed(self, posterior: Posterior, needed: Sequence[Level]) -> list[int]:
        """The cheapest factor that proves C definite, then those for the `needed` levels."""
        if posterior.t == 0:
            return []
        cheapest = FIRST_BITS if posterior.screen() is not None else _bits(next(posterior.levels()))
        precisions = dict.fromkeys([cheapest, *map(_bits, needed)])
        return list(dict.fromkeys(self._factor(posterior, bits) for bits in precisions))

    def _factor(self, posterior: Posterior, bits: int | None) -> int:
        history = posterior.history
        bits = None if bits is None else max(bits, FIRST_BITS) + GUARD_BITS
        while (level := posterior.solver.level(history, bits)) is None and bits is not None:
            bits *= 2
        position = self._positions.setdefault((history.merged, bits), len(self.factors))
        if position == len(self.factors):
            self.factors.append({"merged": history.merged, "precision": bits, "rows": []})
        rows = self.factors[position]["rows"]
        if isinstance(level, BallLevel):
            with working_precision(level.bits):
                rows += [ball_hints(level.factor, i) for i in range(len(rows), level.factor.size)]
        elif level is not None:
            rows += map(whole_hints, level.factor.rows[len(rows) :])
        return position


def _bits(level: Level) -> int | None:
    return level.bits if isinstance(level, BallLevel) else None
