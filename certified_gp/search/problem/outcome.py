"""What a search returns, as data that can be pickled."""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

from certified_gp.numbers.exact.scalars import exact_text
from certified_gp.records import BestScore, Observation, State, Step, Stop, Witness
from certified_gp.search.problem.events import (
    PRACTICES,
    Assumed,
    Event,
    Fitted,
    Ledger,
    Prediction,
    Stopped,
    practices,
)
from certified_gp.search.problem.oracles import SequenceOracle
from certified_gp.search.problem.problem import Problem
from certified_gp.search.problem.selectors import Custom, Replay
from certified_gp.status import Backend, Reason, Status

SURROGATE_ONLY = (
    "This result describes the surrogate model only. It makes no claim about regret, a global optimum, "
    "or whether the model fits the process that made the data."
)
TRUE_MODEL_DECLARED = (
    " The problem declares that the data follow the model. The state is their true posterior only if that is "
    "so, the initial sites were fixed before any value was seen, the selector is a deterministic function of "
    "the history, and whether a value is available depends only on the history and the site. "
    "None of that can be checked."
)
NOT_CERTIFIED = {
    "refit": " The fit of the model is not certified: each pick is proved for the values recorded before it.",
    "batches": " The stand-in values for picks that waited are guesses, and are not certified.",
    "failing_regions": " Which failures form a region, and the value that stands in for them, are guesses.",
}


class TraceRow(NamedTuple):
    """An observation at position `t` of the trace, or a pick that has none. `number` counts the picks."""

    t: int | None
    kind: str
    index: int  # type: ignore[assignment]  # hides tuple.index, which means nothing here
    y: Fraction | None
    number: int | None


class Outlook(NamedTuple):
    """The picks that wait, each with its rough prediction, and the largest expected improvement.

    A prediction or the `improvement` is None while the model has no basis for it. `assumption` is the one
    on which the latest picks were made, while it is in force.
    """

    waiting: dict[int, Prediction | None]
    improvement: BestScore | None
    assumption: Assumed | None


@dataclass(frozen=True, eq=False)
class Outcome:
    """The status of a search with its trace, its last valid state and its recorded steps."""

    problem: Problem
    stop: Stop
    trace: tuple[Observation, ...] = ()
    steps: tuple[Step, ...] = ()
    state: State | None = None
    backend: Backend = Backend.AUTO
    state_rung: str = ""
    state_bits: int | None = 0
    """The precision of the rung that gave the state, or None for rationals."""
    events: tuple[Event, ...] = ()
    outlook: Outlook | None = None
    """What the model expects of further experiments, if the result came from asking and telling."""

    @property
    def status(self) -> Status:
        return self.stop.reason.status

    @property
    def reason(self) -> Reason:
        return self.stop.reason

    @property
    def message(self) -> str:
        return self.stop.message

    @property
    def witness(self) -> Witness | None:
        return self.stop.witness

    @property
    def error(self) -> Exception | None:
        """What a Python oracle or selector raised."""
        return self.stop.error

    @property
    def indices(self) -> list[int]:
        """The candidates of the whole trace, initial data included."""
        return [observation.index for observation in self.trace]

    @property
    def deltas(self) -> list[Fraction]:
        return [step.delta for step in self.steps]

    @property
    def best(self) -> Observation | None:
        """The first best observation."""
        sign = -1 if self.problem.minimize else 1
        return max(self.trace, key=lambda observation: sign * observation.y, default=None)

    @property
    def scope(self) -> str:
        used = self.extension_meanings()
        caveats = "".join(text for name, text in NOT_CERTIFIED.items() if name in used)
        # A fitted model depends on the data, and a failure or an unplanned site may say something of them.
        declared = self.problem.assume_true_model and not self.is_campaign
        return SURROGATE_ONLY + caveats + (TRUE_MODEL_DECLARED if declared else "")

    @property
    def is_campaign(self) -> bool:
        """Whether the trace alone does not tell what happened, so that the events are part of the result."""
        return bool(self.fits or practices(self.events))

    @property
    def is_open(self) -> bool:
        """Whether the campaign goes on, so that its status says only that picks are waiting."""
        return bool(self.outlook and self.outlook.waiting)

    @property
    def fits(self) -> list[Fitted]:
        """The fitted models, in order. The last one is that of the state."""
        return [event for event in self.events if isinstance(event, Fitted)]

    def extension_meanings(self) -> dict[str, str]:
        """The problem's extensions of the source algorithm and the campaign's own, each with a phrase."""
        own = {name: PRACTICES[name] for name in practices(self.events)}
        return dict(sorted((self.problem.extension_meanings() | own).items()))

    def ledger(self) -> Ledger:
        return Ledger.of(self.problem.initial_trace() if self.trace else [], self.events)

    @property
    def unobserved(self) -> int | None:
        """The pick at which the search ended for want of an observation, or else the oldest that waits."""
        if self.status is not Status.OBSERVATION_UNAVAILABLE:
            return None
        ledger = self.ledger()
        return ledger.stopped.index if ledger.stopped else next(iter(ledger.waiting))

    def rows(self) -> list[TraceRow]:
        """The trace, then each pick without a value, and then each other candidate that was given up."""
        ledger, rows = self.ledger(), []
        for t, (number, (index, y)) in enumerate(zip(ledger.origins, self.trace, strict=True)):
            kind = "initial" if t < ledger.initial else "unplanned" if number is None else "pick"
            rows.append(TraceRow(t, kind, index, y, number))
        answered, place = set(ledger.origins), None if self.is_campaign else len(self.trace)
        unavailable = {event.index for event in self.events if isinstance(event, Stopped)}
        for number, step in enumerate(self.judged_steps):
            if number not in answered:
                kind = "unobserved" if step.index in unavailable else "failed"
                kind = "waiting" if ledger.waiting.get(step.index) == number else kind
                rows.append(
                    TraceRow(place, kind if number < len(self.steps) else "refused", step.index, None, number)
                )
        listed = {row.index for row in rows if row.kind == "failed"}
        return rows + [
            TraceRow(None, "failed", i, None, None) for i in dict.fromkeys(ledger.failed) if i not in listed
        ]

    @property
    def judged_steps(self) -> list[Step]:
        """The recorded steps, then the refused one if there is one."""
        return [*self.steps, *filter(None, [self.stop.refused])]

    @property
    def best_scores(self) -> list[BestScore]:
        """The best score at each of `judged_steps`, and then the one that was too low to go on for."""
        return [best for best in (*(step.best for step in self.judged_steps), self.stop.best) if best]

    def answers(self) -> SequenceOracle:
        """An oracle that repeats this search, if each pick was answered before the next was made."""
        values = [y for _, y in self.trace[len(self.problem.initial) :]]
        return SequenceOracle([*values, "nan"] if self.reason is Reason.ORACLE_NOT_FINITE else values)

    def stored_problem(self) -> Problem:
        """The problem, with what a Python oracle or selector returned in place of the function."""
        problem = self.problem
        if callable(problem.oracle):  # where no sequence can say what it returned, the events do
            problem = problem.replace(oracle=None if practices(self.events) else self.answers())
        if isinstance(problem.selector, Custom):
            picks = [step.index for step in self.judged_steps]
            problem = problem.replace(selector=Replay(picks, problem.selector.tolerance))
        return problem

    def __getstate__(self) -> dict[str, Any]:
        # A local function cannot be pickled, and worker processes return results that way.
        return {**vars(self), "problem": self.stored_problem()}

    def to_dict(self) -> dict[str, Any]:
        """What `certified-gp run --json` prints."""
        bests, logs = self.best_scores, self.problem.acquisition.is_nonnegative
        logarithms = [None if best.log is None else best.log.to_json() for best in bests]
        refused = self.stop.refused
        return {
            "status": self.status.value,
            "reason": self.reason.value,
            "message": self.message,
            "trace": [{"index": index, "y": exact_text(y)} for index, y in self.trace],
            "deltas": [exact_text(delta) for delta in self.deltas],
            "delta_floors": [exact_text(step.delta_floor) for step in self.steps],
            "best_scores": [best.score.to_json() for best in bests],
            **({"log_best_scores": logarithms} if logs else {}),
            "unobserved": self.unobserved,
            "refused": None
            if refused is None
            else {
                "index": refused.index,
                "delta": exact_text(refused.delta),
                "delta_floor": exact_text(refused.delta_floor),
            },
            "state": None if self.state is None else self.state.to_dict(),
            "witness": None if self.witness is None else self.witness.to_dict(),
            "numbers": self.problem.numbers.value,
            "extensions": list(self.extension_meanings()),
            **({"events": [event.to_dict() for event in self.events]} if self.is_campaign else {}),
            "scope": self.scope,
        }
