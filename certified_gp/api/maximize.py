"""The maximum of an acquisition over a box, with a proof."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.acquisitions.base import acquisition_of
from certified_gp.domains.box import Box
from certified_gp.formats.certificate import write_certificate
from certified_gp.gp.model import ConditionedGP
from certified_gp.judging.boxes.claim import ROOM, Claim
from certified_gp.judging.boxes.effort import ADVICE, amount, reporter
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.search import MEMORY, Ending, Goal, prove
from certified_gp.judging.boxes.witnesses import Witnesses
from certified_gp.numbers.arithmetic.float_rounding import below
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, nearest_float, shorten
from certified_gp.status import Status

BUDGET = 10_000_000


@dataclass(frozen=True, eq=False)
class Maximum:
    """`value` encloses the largest score in the box, and the point `x` scores at least its low end.

    The status is `complete` if that enclosure is within the tolerance, and `acquisition-inconclusive` if not.
    Any other status says that the model has no posterior on the box, and then `x` and `value` are None.
    `log_value` encloses the logarithm of a positive EI or PI, which may be far too small to print.
    """

    status: Status
    message: str
    x: tuple[float | Fraction, ...] | None = None
    """A coordinate is a float, unless no float equals it."""
    value: Enclosure | None = None
    log_value: Enclosure | None = None
    work: int = 0
    _claim: Claim | None = field(default=None, repr=False)

    def certificate(self) -> dict[str, Any]:
        """A self-contained certificate, which `certified_gp.check` verifies."""
        if self._claim is None:
            raise InputError(f"there is no maximum to certify, since the status is {self.status}")
        return self._claim.certificate()

    def save_certificate(self, path: str | Path) -> None:
        write_certificate(self.certificate(), path)

    def to_dict(self) -> dict[str, Any]:
        found = self._claim.result() if self._claim else dict.fromkeys(["x", "value", "log_value"])
        return {"status": self.status.value, **found, "message": self.message, "work": self.work}

    def __str__(self) -> str:
        if self._claim is None:
            return f"{self.status}: {self.message}"
        logarithm = "" if self.log_value is None else f", and its logarithm in {self.log_value}"
        # The point is printed in full, since a rounded one may score far less.
        return (
            f"{self.status}: {self.message}\n"
            f"The largest {self._claim.acquisition.title} in the box lies in {self.value}{logarithm}.\n"
            f"The point ({', '.join(map(str, self.x or ()))}) scores at least the low end.\n"
            "This describes the surrogate model only, and not the function that was measured."
        )


def maximize(
    posterior: ConditionedGP,
    acquisition: Acquisition | str,
    box: Box,
    tolerance: Any = Fraction(1, 1000),
    *,
    budget: Any = BUDGET,
    memory: Any = MEMORY,
    added_variance: Any = 0,
    progress: bool | Callable[[float, float, int], Any] = True,
) -> Maximum:
    """Find a point of `box` whose score is proved to be within `tolerance` of the largest.

    The tolerance is on the logarithm for EI and PI, and in prior standard deviations for UCB. `UCB(0)` is the
    posterior mean. `budget` limits the work, whose unit is about one evaluation of a posterior with 50
    observations, and `memory` is in bytes. `added_variance` is added to s² everywhere. Long work writes its
    progress to standard error, or calls `progress(work, budget, open_cells)` if that is a function.
    """
    if not isinstance(posterior, ConditionedGP):
        raise InputError(f"give a posterior from GP(...).condition(X, y), not {shorten(posterior)}")
    if not isinstance(box, Box):
        raise InputError(f"give a Box(low, high), not {shorten(box)}")
    rule, tolerance = acquisition_of(acquisition), amount("tolerance", tolerance)
    if not tolerance:
        raise InputError(
            "tolerance: it must be above 0, since a maximum is enclosed and not computed exactly"
        )
    budget, memory = float(amount("budget", budget)), float(amount("memory", memory))
    if posterior.status is not Status.COMPLETE:
        return Maximum(posterior.status, posterior.message)
    scorer = Scorer(posterior, rule, box, amount("added_variance", added_variance))
    if not scorer.is_psd:
        message = (
            "No theorem makes this kernel positive semidefinite on a whole box, so nothing bounds its scores."
        )
        return Maximum(Status.INADMISSIBLE_MODEL, message)
    witnesses, allowed = Witnesses(scorer, tolerance), scorer.in_heights(tolerance).low * (1 - ROOM)
    witnesses.begin(*witnesses.explore(np.zeros((0, box.dimension))), [])

    def aim(best: Scored) -> Goal:
        return Goal(below(Fraction(best.low) + allowed) if best.low > -math.inf else best.low, budget)

    proof = prove(scorer, witnesses, aim, memory, reporter(progress))
    claim = Claim.of(scorer, witnesses.best, proof, tolerance)
    message = ADVICE.get(proof.ending, ADVICE[Ending.PRECISION])
    if claim.status is Status.COMPLETE:
        message = f"The maximum is enclosed to the tolerance of {brief(tolerance)}."
    x = tuple(double if (double := nearest_float(value)) == value else value for value in claim.x)
    return Maximum(claim.status, message, x, claim.value, claim.log_value, math.ceil(scorer.work), claim)
