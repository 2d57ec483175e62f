"""The maximum of an acquisition over a box, with a proof."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

from certified_gp.acquisitions.constrained import Certainty
from certified_gp.acquisitions.registry import score_of
from certified_gp.acquisitions.score import Score
from certified_gp.acquisitions.weighted import Weighted
from certified_gp.api.choose import Constraint, aligned, constrained_score
from certified_gp.domains.box import Box
from certified_gp.domains.domain import Space
from certified_gp.domains.linear import Point
from certified_gp.formats.certificate import write_certificate
from certified_gp.gp.model import ConditionedGP, number_or_list
from certified_gp.judging import words
from certified_gp.judging.effort import MEMORY, Effort, amount, positive_tolerance
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import BoxQuestion, Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import nearest_float, shorten
from certified_gp.search.certificates import certificate_of
from certified_gp.status import Status

BUDGET = 10_000_000


@dataclass(frozen=True, eq=False)
class Maximum:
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
    models = list(posterior) if isinstance(posterior, list | tuple) and posterior else [posterior]
    parts = [model for model in models if isinstance(model, ConditionedGP)]
    if len(parts) < len(models):
        raise InputError(f"give a posterior from GP(...).condition(X, y), not {shorten(posterior)}")
    if not isinstance(box, Box):
        raise InputError(f"give a Box(low, high), not {shorten(box)}")
    parts, limits = [part.in_columns_of(parts[0]) for part in parts], aligned(constraints, parts[0])
    score, tolerance = (
        _objective(acquisition, weights, len(parts), bool(limits)),
        positive_tolerance(tolerance),
    )
    effort = Effort.of(budget, memory, usual=BUDGET, most_axes=box.dimension, progress=progress)
    for model in (*parts, *(limit.posterior for limit in limits)):
        if model.status is not Status.COMPLETE:
            return Maximum(model.status, model.message)
    added = amount("added_variance", added_variance)
    outputs = (*(Output.of(p, added=added) for p in parts), *(Output.of(limit.posterior) for limit in limits))
    for output in outputs:
        output.require_columns(box.dimension)
    if not all(output.kernel.is_psd_by_theorem(box.dimension) for output in outputs):
        message = (
            "No theorem makes this kernel positive semidefinite on a whole box, so nothing bounds its scores."
        )
        return Maximum(Status.INADMISSIBLE_MODEL, message)
    if not (score.is_complete or len(outputs[0].x) or outputs[0].slopes is None):
        raise InputError("best: with slopes and no observations there is no default, so give it")
    score, _ = constrained_score(score, parts[0], outputs[0].mean, limits, len(parts))
    question: BoxQuestion = Question(Model(outputs), score, Space(box), None, tolerance)
    found = judge(question, effort)
    x = tuple(double if (double := nearest_float(value)) == value else value for value in found.pick)
    value, logarithm = (found.claim.value, found.claim.log_value) if found.claim else (None, None)
    status = Status.COMPLETE if found.is_good else Status.ACQUISITION_INCONCLUSIVE
    return Maximum(status, words.of_maximum(found, tolerance), x, value, logarithm, found.work, found)


def _objective(acquisition: Any, weights: Any, count: int, has_constraints: bool) -> Score:
    """The score of `count` posteriors, before any constraints."""
    score = Certainty() if acquisition == Certainty.type else score_of(acquisition)
    if not (score.outputs or has_constraints):
        score.require_usable()
    if weights is not None:
        with located("weights"):
            if (given := number_or_list(weights)).shape != (count,) or score.outputs != (0,):
                raise InputError("give one for each posterior, and an acquisition of one output")
        return Weighted(score, dict(enumerate(given.values())))
    if (read := max(score.outputs, default=0) + 1) > count:
        raise InputError(f"the {score.title} reads several outputs, so give a list of {read} posteriors")
    if read < count:
        raise InputError("weights: give one for each posterior in the list")
    return score
