"""What a search proved about a box, and its certificate (proofs/boxes.md has the format)."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from certified_gp.acquisitions import PI, UCB, Acquisition
from certified_gp.domains.box import Box
from certified_gp.gp.model import ConditionedGP, required
from certified_gp.gp.posterior import LONG_HISTORY
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.search import Proof
from certified_gp.judging.evidence.runs import SearchEvidence
from certified_gp.numbers.arithmetic.float_rounding import outward
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import exact, exact_text, floor_log, nearest_float
from certified_gp.status import Status

ROOM = Fraction(1, 128)
"""The part of the tolerance that is kept for the checker's rounding, and for printing."""


@dataclass(frozen=True, eq=False)
class Claim:
    """`value` encloses the maximum, and `x` scores at least its low end."""

    conditioned: ConditionedGP
    acquisition: Acquisition
    box: Box
    added: Fraction
    tolerance: Fraction
    status: Status
    x: tuple[Fraction, ...]
    value: Enclosure
    log_value: Enclosure | None
    proof: Proof
    bits: int

    @classmethod
    def of(cls, scorer: Scorer, witness: Scored, proof: Proof, tolerance: Fraction) -> Self:
        """For a point of the box, and a proof of a finite height."""
        allowed, rule = scorer.in_heights(tolerance).low, scorer.acquisition
        margin = nearest_float(scorer.in_heights(min(tolerance, Fraction(1, 100))).low / 2**20)
        low = float(outward(np.array([witness.low - margin]), -1)[0])
        high = float(outward(np.array([proof.height + margin]), 1)[0])
        high = min(high, 0) if isinstance(rule, PI) else high
        heights = Enclosure(Fraction(low), Fraction(high)) if low > -math.inf else None
        close = heights is not None and heights.width <= allowed * (1 - ROOM / 8)
        status = Status.COMPLETE if close else Status.ACQUISITION_INCONCLUSIVE
        found = (witness.x, scorer.scores(low, high), heights if rule.is_nonnegative else None)
        return cls(
            scorer.conditioned, rule, scorer.box, scorer.added, tolerance, status, *found, proof, scorer.bits
        )

    def result(self) -> dict[str, Any]:
        # A large prior mean can use up many digits, and the rounding must stay far below the width.
        digits = (
            17 + max(floor_log(self.value.magnitude / self.value.width, 10), 0) if self.value.width else 17
        )
        return {
            "status": self.status.value,
            "x": list(map(exact_text, self.x)),
            "value": self.value.to_json(digits),
            "log_value": None if self.log_value is None else self.log_value.to_json(24),
        }

    def certificate(self) -> dict[str, Any]:
        model, rule, proof = self.conditioned, self.acquisition, self.proof
        evidence = SearchEvidence(long=len(model.x) >= LONG_HISTORY)
        evidence.listed(required(model.observed), [self.bits])
        parameters = rule.to_dict()
        if isinstance(rule, UCB) and isinstance(rule.square, Fraction):
            parameters["beta"] = exact_text(rule.square)
        return {
            "format": "certified-gp/certificate/1",
            "problem": {
                "format": "certified-gp/box/1",
                "box": self.box.to_dict(),
                "kernel": model.gp.kernel.to_dict(),
                "mean": exact_text(exact(model.gp.mean)),
                "noise_variance": model.gp.noise_variance.to_json(),
                "x": model.x.to_json(),
                "y": model.y.to_json(),
                "acquisition": parameters,
                "minimize": rule.minimize,
                "added_variance": exact_text(self.added),
                "tolerance": exact_text(self.tolerance),
            },
            "result": self.result(),
            "evidence": {
                "factor": max(evidence.factors(), key=lambda factor: factor["precision"] or 0, default=None),
                "reach": {str(column): length.hex() for column, length in (proof.reach or {}).items()},
                "depth": proof.depth,
                "layers": [{"marks": marks.decode(), "split": column} for marks, column in proof.layers],
            },
        }
