"""The maximum of an acquisition over a box, with a proof."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

from certified_gp.acquisitions.score import Score
from certified_gp.api.objective import Certifiable, Constraint, Objective
from certified_gp.domains.box import Box
from certified_gp.domains.domain import Space
from certified_gp.domains.linear import Point
from certified_gp.gp.model import ConditionedGP
from certified_gp.judging import words
from certified_gp.judging.effort import MEMORY, Effort, amount, positive_tolerance
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import BoxQuestion, Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import nearest_float, shorten
from certified_gp.status import Status

BUDGET = 10_000_000


@dataclass(frozen=True, eq=False)
class Maximum(Certifiable):
    """What `maximize` found.

    - `status`: `complete` if `value` is within the tolerance, and `acquisition-inconclusive` if the search
      stopped before that. Any other status means that the model has no posterior on the box.
    - `value`: An interval that is proved to contain the largest score in the box, under either of those two
      statuses.
    - `x`: A point of the box that scores at least `value.low`. A coordinate is a float, or a `Fraction` if
      no float equals it.
    - `log_value`: For EI and PI, an interval around the logarithm of the largest score. It stays useful when
      the score is too small to print.
    - `message`: Why the search stopped, and how to get a tighter interval.
    - `certificate()`, `save_certificate(path)`: The proof, which `certified-gp check` verifies with the
      standard library alone.
    """

    status: Status
    message: str
    x: tuple[float | Fraction, ...] | None = None
    value: Enclosure | None = None
    log_value: Enclosure | None = None
    work: int = 0
    _found: Judgement[Point] | None = field(default=None, repr=False)
    _noun = "maximum"

    def to_dict(self) -> dict[str, Any]:
        claim = self._found and self._found.claim
        found = claim.result() if claim else dict.fromkeys(["x", "value", "log_value"])
        return {"status": self.status.value, **found, "message": self.message, "work": self.work}

    def __str__(self) -> str:
        if self._found is None or self._found.question is None or self.value is None:
            return f"{self.status}: {self.message}"
        logarithm = "" if self.log_value is None else f", and its logarithm in {self.log_value}"
        where = "among the allowed points" if self._found.question.subject.is_restricted else "in the box"
        # The point is printed in full, since a rounded one may score far less.
        return (
            f"{self.status}: {self.message}\n"
            f"The largest {self._found.question.score.title} {where} lies in {self.value}{logarithm}.\n"
            f"The point ({', '.join(map(str, self.x or ()))}) scores at least the low end.\n"
            "This describes the surrogate model only, and not the function that was measured."
        )


def maximize(
    posterior: ConditionedGP | Sequence[ConditionedGP],
    acquisition: Score | str,
    box: Box,
    tolerance: Any = Fraction(1, 1000),
    *,
    constraints: Iterable[Constraint] = (),
    weights: Any = None,
    budget: Any = None,
    memory: Any = MEMORY,
    added_variance: Any = 0,
    progress: bool | Callable[[float, float, int], Any] = True,
) -> Maximum:
    """Find a point of `box` whose score is proved to be within `tolerance` of the largest.

    The tolerance is on the logarithm for EI and PI, and in prior standard deviations for UCB. `UCB(0)` is the
    posterior mean. With `constraints`, the score is multiplied by each one's probability of feasibility, as
    in `choose`, and the acquisition "feasibility" is that product alone. With a list of posteriors and their
    `weights`, the objective is their weighted sum. All posteriors are taken to be independent.

    `budget` limits the work of the proof, and that of the local search before it, which gets 300,000 at
    least. Its unit is about one evaluation of a posterior with 50 observations. By default it is 10,000,000,
    and a proof that is forecast to need far more is not begun. `memory` is in bytes. `added_variance` is
    added to the s² of each posterior of the objective. Long work writes its progress to standard error, or
    calls `progress(work, budget, open_cells)` if that is a function.

    The last round of cells may go somewhat past the budget.

    A model's scale must be at most 10⁴⁰, or `maximize` raises a `LimitError`. That scale is the larger of
    the prior standard deviation and √(rᵀC⁻¹r), for the observations' residuals r and their covariance C. A
    `best` past 10⁹⁰, or a coefficient of UCB past 10⁴⁵, is refused too. Dividing y by its spread usually
    mends that.
    """
    objective = Objective(posterior, acquisition, constraints, weights)
    tolerance = positive_tolerance(tolerance)
    if not isinstance(box, Box):
        raise InputError(f"give a Box(low, high), not {shorten(box)}")
    effort = Effort.of(budget, memory, usual=BUDGET, most_axes=box.dimension, progress=progress)
    for part in objective.posteriors:
        if part.status is not Status.COMPLETE:
            return Maximum(part.status, part.message)
    added = amount("added_variance", added_variance)
    outputs = tuple(
        Output.of(part) if j in objective.limits else Output.of(part, added=added)
        for j, part in enumerate(objective.posteriors)
    )
    for output in outputs:
        output.require_columns(box.dimension)
    if not all(output.kernel.is_psd_by_theorem(box.dimension) for output in outputs):
        message = (
            "No theorem makes this kernel positive semidefinite on a whole box, so nothing bounds its scores."
        )
        return Maximum(Status.INADMISSIBLE_MODEL, message)
    if not (objective.rule.is_complete or len(outputs[0].x) or outputs[0].slopes is None):
        raise InputError("best: with slopes and no observations there is no default, so give it")
    score = objective.score(outputs[0].mean)
    question: BoxQuestion = Question(Model(outputs), score, Space(box), None, tolerance)
    found = judge(question, effort)
    x = tuple(double if (double := nearest_float(value)) == value else value for value in found.pick)
    value, logarithm = (found.claim.value, found.claim.log_value) if found.claim else (None, None)
    status = Status.COMPLETE if found.is_good else Status.ACQUISITION_INCONCLUSIVE
    return Maximum(status, words.of_maximum(found, tolerance), x, value, logarithm, found.work, found)
