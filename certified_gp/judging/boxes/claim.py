"""What a search proved about the maximum over a box."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.search import Proof
from certified_gp.judging.shortfall import Shortfall
from certified_gp.numbers.arithmetic.float_rounding import outward
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import exact_text, floor_log, nearest_float
from certified_gp.status import Status

ROOM = Fraction(1, 128)
"""The part of the tolerance that is kept for the checker's rounding, and for printing."""


@dataclass(frozen=True, eq=False)
class Claim:
    """`value` encloses the maximum, and `x` scores at least its low end.

    `shortfall` is that of `x`, with room for printing, so it is what a checker can verify.
    """

    status: Status
    shortfall: Shortfall
    x: tuple[Fraction, ...]
    value: Enclosure
    log_value: Enclosure | None
    proof: Proof
    bits: int

    @classmethod
    def of(cls, scorer: Scorer, witness: Scored, proof: Proof, tolerance: Fraction) -> Self | None:
        """For a point of the box. None if the maximum has no finite bounds."""
        score = scorer.score
        if proof.height == math.inf or not (score.is_nonnegative or witness.low > -math.inf):
            return None
        margin = nearest_float(scorer.in_heights(min(tolerance, Fraction(1, 100))).low / 2**20)
        low = float(outward(np.array([witness.low - margin]), -1)[0])
        # Outward from −∞ is NaN, and every double is above it.
        high = float(outward(np.array([max(proof.height, -1e300) + margin]), 1)[0])
        high = min(high, 0) if score.is_probability else high
        heights = Enclosure(Fraction(low), Fraction(high)) if low > -math.inf else None
        shortfall = Shortfall() if heights is None else Shortfall(high=heights.width / (1 - ROOM / 8))
        status = (
            Status.COMPLETE
            if shortfall.is_within(scorer.in_heights(tolerance))
            else Status.ACQUISITION_INCONCLUSIVE
        )
        value, logarithm = score.scores(low, high, scorer.origins), heights if score.is_nonnegative else None
        return cls(status, shortfall, witness.x, value, logarithm, proof, scorer.bits)

    def result(self) -> dict[str, Any]:
        # A large prior mean can use up many digits, and the rounding must stay far below the width.
        more = max(floor_log(self.value.magnitude / self.value.width, 10), 0) if self.value.width else 0
        return {
            "status": self.status.value,
            "x": list(map(exact_text, self.x)),
            "value": self.value.to_json(17 + more),
            "log_value": None if self.log_value is None else self.log_value.to_json(24),
        }
