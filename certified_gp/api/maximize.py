"""The maximum of an acquisition over a box, with a proof."""

from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

from certified_gp.acquisitions.registry import score_of
from certified_gp.acquisitions.score import Score
from certified_gp.domains.box import Box
from certified_gp.domains.coordinates import Point
from certified_gp.domains.domain import Space
from certified_gp.formats.certificate import write_certificate
from certified_gp.gp.model import ConditionedGP
from certified_gp.judging import words
from certified_gp.judging.effort import MEMORY, Effort, amount
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import BoxQuestion, Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import nearest_float, shorten
from certified_gp.search.certificates import certificate_of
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
    _found: Judgement[Point] | None = field(default=None, repr=False)

    def certificate(self) -> dict[str, Any]:
        """A self-contained certificate, which `certified_gp.check` verifies."""
        if self._found is None:
            raise InputError(f"there is no maximum to certify, since the status is {self.status}")
        return certificate_of(self._found)

    def save_certificate(self, path: str | Path) -> None:
        write_certificate(self.certificate(), path)

    def to_dict(self) -> dict[str, Any]:
        claim = self._found and self._found.claim
        found = claim.result() if claim else dict.fromkeys(["x", "value", "log_value"])
        return {"status": self.status.value, **found, "message": self.message, "work": self.work}

    def __str__(self) -> str:
        if self._found is None or self._found.question is None or self.value is None:
            return f"{self.status}: {self.message}"
        logarithm = "" if self.log_value is None else f", and its logarithm in {self.log_value}"
        # The point is printed in full, since a rounded one may score far less.
        return (
            f"{self.status}: {self.message}\n"
            f"The largest {self._found.question.score.title} in the box lies in {self.value}{logarithm}.\n"
            f"The point ({', '.join(map(str, self.x or ()))}) scores at least the low end.\n"
            "This describes the surrogate model only, and not the function that was measured."
        )


def maximize(
    posterior: ConditionedGP,
    acquisition: Score | str,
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
    posterior mean. `budget` limits the work of the proof, and that of the local search before it, which gets
    300,000 at least. Its unit is about one evaluation of a posterior with 50 observations, and `memory` is in
    bytes. `added_variance` is added to s² everywhere. Long work writes its progress to standard error, or
    calls `progress(work, budget, open_cells)` if that is a function.
    """
    if not isinstance(posterior, ConditionedGP):
        raise InputError(f"give a posterior from GP(...).condition(X, y), not {shorten(posterior)}")
    if not isinstance(box, Box):
        raise InputError(f"give a Box(low, high), not {shorten(box)}")
    score, tolerance = score_of(acquisition), amount("tolerance", tolerance)
    if not tolerance:
        raise InputError(
            "tolerance: it must be above 0, since a maximum is enclosed and not computed exactly"
        )
    effort = Effort.of(amount("budget", budget), amount("memory", memory), progress=progress)
    if posterior.status is not Status.COMPLETE:
        return Maximum(posterior.status, posterior.message)
    if any(score.outputs):
        raise InputError(f"the {score.title} reads several outputs, but there is one posterior")
    output = Output.of(posterior, added=amount("added_variance", added_variance))
    output.require_columns(box.dimension)
    if not output.kernel.is_psd_by_theorem(box.dimension):
        message = (
            "No theorem makes this kernel positive semidefinite on a whole box, so nothing bounds its scores."
        )
        return Maximum(Status.INADMISSIBLE_MODEL, message)
    question: BoxQuestion = Question(Model((output,)), score, Space(box), None, tolerance)
    found = judge(question, effort)
    x = tuple(double if (double := nearest_float(value)) == value else value for value in found.pick)
    value, logarithm = (found.claim.value, found.claim.log_value) if found.claim else (None, None)
    status = Status.COMPLETE if found.is_good else Status.ACQUISITION_INCONCLUSIVE
    return Maximum(status, words.of_maximum(found, tolerance), x, value, logarithm, found.work, found)
