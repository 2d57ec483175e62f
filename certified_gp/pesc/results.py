"""What `score` and `run` return, as data that can be pickled."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import reduce
from typing import Any, TypeAlias

import numpy as np

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosures
from certified_gp.numbers.exact.errors import InputError, UndecidedError
from certified_gp.numbers.exact.scalars import Reading, exact_text, shorten
from certified_gp.pesc.failures import PescReason
from certified_gp.pesc.problem import PescProblem
from certified_gp.pesc.sampling import INFEASIBLE_RULE, TIE_RULE, Minimizers
from certified_gp.records import Witness
from certified_gp.search.problem.outcome import SURROGATE_ONLY
from certified_gp.status import Reason, Status

Tasks: TypeAlias = Iterable[int | str] | None
"""Some tasks, each by its name or position, the objective being 0. None stands for all."""
CERTIFIED_SCOPE = (
    "Each score is proved to lie in its enclosure, for the listed minimisers. A score is the value of "
    "PESC's approximation at a fixed point of expectation propagation (EP). It is no bound on the mutual "
    "information."
)
NOTHING_PROVED = "Nothing is proved about the scores."
FLOAT_SCOPE = (
    "The scores are uncertified: they were computed in floating point, with no bound on rounding errors. "
    "They are PESC's approximation, and not the mutual information itself."
)
BEYOND_PAPER = {
    "opening": "The objective was observed at its best new candidate, since it had too few observed inputs "
    "for its scores to compete with those of the constraints.",
    "doubt": "Every score had vanished, so the run observed the value that was most in doubt.",
}
"""The rules by which a run picks, other than by the highest "score" as in the papers."""


@dataclass(frozen=True, kw_only=True, eq=False)
class _Result:
    reason: PescReason | Reason
    message: str
    tasks: tuple[str, ...]
    seed: int
    numbers: Reading
    candidates: Candidates = field(repr=False)
    description: str = ""
    certified: bool = False
    witness: Witness | None = None

    @property
    def status(self) -> Status:
        return self.reason.status

    @property
    def scope(self) -> str:
        proved = CERTIFIED_SCOPE if self.status is Status.COMPLETE else NOTHING_PROVED
        return f"{proved if self.certified else FLOAT_SCOPE} {SURROGATE_ONLY}"

    def _document(self, **own: Any) -> dict[str, Any]:
        return {
            "status": self.status.value,
            "reason": self.reason.value,
            "message": self.message,
            "certified": self.certified and self.status is Status.COMPLETE,
            "tasks": list(self.tasks),
            **own,
            "seed": self.seed,
            "rules": {"ties": TIE_RULE, "infeasible_draws": INFEASIBLE_RULE},
            "witness": None if self.witness is None else self.witness.to_dict(),
            "numbers": self.numbers.value,
            "scope": self.scope,
        }


def about(problem: PescProblem) -> dict[str, Any]:
    """The fields that every result takes from its problem. It keeps no oracle, which might not pickle."""
    names = ("seed", "numbers", "candidates", "description")
    return {"tasks": problem.names, **{name: getattr(problem, name) for name in names}}


def task_positions(names: Sequence[str], chosen: Tasks | int) -> list[int]:
    if chosen is None:
        return list(range(len(names)))
    known: dict[int | str, int] = {key: i for i in range(len(names)) for key in (i, str(i))}
    known |= {name: position for position, name in enumerate(names)}
    listed = [chosen] if isinstance(chosen, int | str) else list(chosen)
    for task in listed:
        if task not in known:
            options = f"{', '.join(names)}, or a position from 0 to {len(names) - 1}"
            raise InputError(f"{shorten(task)} is not a task; give one of {options}")
    return sorted({known[task] for task in listed})


@dataclass(frozen=True, kw_only=True, eq=False)
class ScoresOutcome(_Result):
    """`values[task, candidate]` are doubles for plots and picks. `enclosures` are the certified scores.

    Both are None unless the status is `complete`. `minimizers` has one entry for each hyperparameter sample.
    """

    values: Floats | None = field(default=None, repr=False)
    enclosures: tuple[Enclosures, ...] | None = field(default=None, repr=False)
    minimizers: tuple[Minimizers, ...] = ()
    bits: int | None = None

    def total(self, tasks: Tasks = None) -> Floats:
        """The score of observing these tasks together, or all of them, as doubles."""
        if self.values is None:
            raise UndecidedError(f"there are no scores: {self.message}")
        total: Floats = np.sum(self.values[task_positions(self.tasks, tasks)], axis=0)
        return total

    def enclosed_total(self, tasks: Tasks = None) -> Enclosures:
        """`total` as enclosures."""
        if self.enclosures is None:
            raise UndecidedError(f"there are no certified scores: {self.message}")
        rows = [self.enclosures[position] for position in task_positions(self.tasks, tasks)]
        size = len(self.enclosures[0])
        return reduce(Enclosures.plus, rows) if rows else Enclosures(np.zeros(size), np.zeros(size))

    def to_dict(self, tasks: Tasks = None) -> dict[str, Any]:
        """What `pesc score --json` prints. `tasks` are those summed in `total`."""
        positions = task_positions(self.tasks, tasks)
        scores: Any = None
        total: Any = None
        if self.enclosures is not None:
            scores = [row.to_json() for row in self.enclosures]
            total = self.enclosed_total(positions).to_json()
        elif self.values is not None:
            scores = [list(map(repr, row)) for row in self.values.tolist()]
            total = list(map(repr, self.total(positions).tolist()))
        return self._document(
            scores=scores,
            total=total,
            summed=positions,
            bits=self.bits,
            samples=[each.to_dict() for each in self.minimizers],
        )


@dataclass(frozen=True)
class Recommendation:
    """A candidate, its objective's posterior mean, and the probability that it meets each constraint."""

    index: int
    x: tuple[str, ...]
    mean: float
    probabilities: tuple[float, ...]

    def to_dict(self) -> dict[str, Any]:
        probabilities = list(map(repr, self.probabilities))
        return {
            "index": self.index,
            "x": list(self.x),
            "mean": repr(self.mean),
            "probabilities": probabilities,
        }


@dataclass(frozen=True)
class RunStep:
    """One step: the pick, and what was observed there for the first of its `tasks`, normally all.

    `recommendation` is the one that held after it. `rule` is "score", or a key of `BEYOND_PAPER`.
    """

    index: int
    x: tuple[str, ...]
    tasks: tuple[int, ...]
    score: float
    minimizers: tuple[Minimizers, ...]
    y: tuple[Fraction, ...] = ()
    recommendation: Recommendation | None = None
    rule: str = "score"

    def to_dict(self) -> dict[str, Any]:
        return {
            "index": self.index,
            "x": list(self.x),
            "tasks": list(self.tasks),
            "y": list(map(exact_text, self.y)),
            "score": repr(self.score),
            "rule": self.rule,
            "recommended": None if self.recommendation is None else self.recommendation.index,
            "samples": [each.to_dict() for each in self.minimizers],
        }


@dataclass(frozen=True, kw_only=True, eq=False)
class RunOutcome(_Result):
    """A whole search. `unobserved` is a pick at which an oracle failed, with the values it did get.

    `recommendation` is from the last valid posterior, and None if no candidate is safe enough.
    """

    decoupled: bool
    confidence: float
    trace: tuple[RunStep, ...] = field(default=(), repr=False)
    unobserved: RunStep | None = None
    recommendation: Recommendation | None = None
    error: Exception | None = None

    @property
    def indices(self) -> list[int]:
        """The picks, without the initial data."""
        return [step.index for step in self.trace]

    @property
    def steps(self) -> list[RunStep]:
        """The trace, and then any pick at which an oracle failed."""
        return [*self.trace, *([self.unobserved] if self.unobserved else [])]

    @property
    def beyond_paper(self) -> dict[str, str]:
        """The rules that this run used and that the papers do not have, each with what it did."""
        return {rule: text for rule, text in BEYOND_PAPER.items() if any(s.rule == rule for s in self.steps)}

    @property
    def evaluations(self) -> list[int]:
        """How often each task was observed, without the initial data."""
        observed = [task for step in self.steps for task in step.tasks[: len(step.y)]]
        return [observed.count(task) for task in range(len(self.tasks))]

    @property
    def infeasible_draws(self) -> int:
        return sum(each.infeasible_draws for step in self.trace for each in step.minimizers)

    def to_dict(self) -> dict[str, Any]:
        """What `pesc run --json` prints."""
        return self._document(
            decoupled=self.decoupled,
            beyond_paper=self.beyond_paper,
            trace=[step.to_dict() for step in self.trace],
            unobserved=None if self.unobserved is None else self.unobserved.to_dict(),
            evaluations=self.evaluations,
            infeasible_draws=self.infeasible_draws,
            recommendation=None if self.recommendation is None else self.recommendation.to_dict(),
        )
