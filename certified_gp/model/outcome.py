"""What a search returns, as data that can be pickled."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from certified_gp.model.enclosure import Enclosure, Enclosures
from certified_gp.model.numbers import exact_text
from certified_gp.model.oracles import SequenceOracle
from certified_gp.model.problem import Problem
from certified_gp.model.selectors import Custom, Replay
from certified_gp.model.status import Backend, Reason, Status

SURROGATE_ONLY = (
    "This result describes the surrogate model only. It makes no claim about regret, a global optimum, "
    "or whether the model fits the process that made the data."
)
TRUE_MODEL_DECLARED = (
    " The problem declares that the data follow the model; if so, the state is their true posterior. "
    "That cannot be checked."
)


class Observation(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index, which means nothing here
    y: Fraction


@dataclass(frozen=True)
class Witness:
    """A vector u, zero outside `indices`.

    Against a kernel, the indices are candidates and uᵀKu < 0. Against C_t, they are positions in the trace
    and C_t u = 0. Against symmetry, they are a pair (i, j) with K_ij ≠ K_ji, and the vector is empty.
    """

    indices: tuple[int, ...]
    vector: tuple[Fraction, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"indices": list(self.indices), "vector": [exact_text(value) for value in self.vector]}


@dataclass(frozen=True)
class State:
    """The posterior mean and variance of every candidate after `t` observations."""

    t: int
    mean: Enclosures
    variance: Enclosures
    digits: int | None = None

    def to_dict(self) -> dict[str, Any]:
        mean, variance = self.mean.to_json(self.digits), self.variance.to_json(self.digits)
        return {"t": self.t, "mean": mean, "variance": variance}


@dataclass(frozen=True)
class Step:
    """One selection, made at history length `t`.

    The pick's shortfall from the best score lies in [delta_floor, delta]. `rival` scores at least
    `delta_floor` more than the pick. `rung` names the arithmetic that settled the step.
    """

    t: int
    index: int
    delta: Fraction
    delta_floor: Fraction = Fraction(0)
    rival: int | None = None
    rung: str = field(default="", compare=False)

    @property
    def shortfall(self) -> Enclosure:
        return Enclosure(self.delta_floor, self.delta)


@dataclass(frozen=True)
class Stop:
    """Why a search ends. `refused` is a pick not taken, and `contenders` what could not be ordered."""

    reason: Reason
    message: str
    witness: Witness | None = None
    refused: Step | None = None
    contenders: tuple[int, ...] = ()
    error: Exception | None = field(default=None, compare=False)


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
        return SURROGATE_ONLY + (TRUE_MODEL_DECLARED if self.problem.assume_true_model else "")

    @property
    def judged_steps(self) -> list[Step]:
        """The recorded steps, then the refused one if there is one."""
        return [*self.steps, *filter(None, [self.stop.refused])]

    def stored_problem(self) -> Problem:
        """The problem, with what a Python oracle or selector returned in place of the function."""
        problem = self.problem
        if callable(problem.oracle):
            values: list[Any] = [y for _, y in self.trace[len(problem.initial) :]]
            values += ["nan"] if self.reason is Reason.ORACLE_NOT_FINITE else []
            problem = problem.replace(oracle=SequenceOracle(values))
        if isinstance(problem.selector, Custom):
            picks = [step.index for step in self.judged_steps]
            problem = problem.replace(selector=Replay(picks, problem.selector.tolerance))
        return problem

    def __getstate__(self) -> dict[str, Any]:
        # A local function cannot be pickled, and worker processes return results that way.
        return {**vars(self), "problem": self.stored_problem()}

    def to_dict(self) -> dict[str, Any]:
        """What `certified-gp run --json` prints."""
        refused, unobserved = self.stop.refused, self.status is Status.OBSERVATION_UNAVAILABLE
        return {
            "status": self.status.value,
            "reason": self.reason.value,
            "message": self.message,
            "trace": [{"index": index, "y": exact_text(y)} for index, y in self.trace],
            "deltas": [exact_text(delta) for delta in self.deltas],
            "delta_floors": [exact_text(step.delta_floor) for step in self.steps],
            "unobserved": self.steps[-1].index if unobserved else None,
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
            "extensions": list(self.problem.extensions),
            "scope": self.scope,
        }
