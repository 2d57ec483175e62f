"""A constrained minimisation problem on a finite list: minimise f subject to every c_k ≥ 0."""

import dataclasses
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from certified_gp.domains.candidates import Candidates
from certified_gp.gp.prior.precision import checked_precision
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.keywords import Keyword
from certified_gp.numbers.exact.limits import require_at_most
from certified_gp.numbers.exact.scalars import Reading, exact, nearest_float, shorten, whole_number
from certified_gp.search.problem.problem import Problem

FORMAT = "certified-gp/pesc/1"

MAX_CONSTRAINTS = 100
MAX_SAMPLES = 10_000  # minimisers, over all hyperparameter samples
MAX_HYPERPARAMETER_SAMPLES = 1000
MAX_FEATURES = 20_000
MAX_STEPS = 10_000
MAX_SWEEPS = 100_000
_HYPERPARAMETERS = ("kernel", "mean", "noise_variance")


class Sampler(Keyword):
    """How functions are drawn. `auto` is `features` for a stationary kernel on a long list, else `exact`."""

    AUTO = "auto"
    EXACT = "exact"
    FEATURES = "features"


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """The objective or one constraint: its own GP, data and oracle, each given as to `Problem`.

    Each of `hyperparameter_samples` is a mapping that replaces some of `kernel`, `mean` and
    `noise_variance`. Sample j of the problem takes entry j from every task that has such a list.
    """

    kernel: Any
    noise_variance: Any
    mean: Any = 0
    initial: Sequence[Any] = ()
    oracle: Any = None
    name: str = ""
    hyperparameter_samples: Sequence[Mapping[str, Any]] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class PescProblem:
    """The tasks on their shared candidates, and the settings, which are the keys of a PESC file.

    `models[j][i]` is task i under hyperparameter sample j, as a `Problem` with no step to take.

    These are the most that a problem may have:

    - constraints: 100.
    - steps: 10,000.
    - minimisers, over all hyperparameter samples: 10,000.
    - distinct observed inputs of a task: 2,000.
    - candidates × observed inputs × GPs: 2·10⁸.
    - for exact draws, candidates × the kernel's numerical rank: 2.5·10⁷.
    - for certified scores, tasks × observed inputs of f: 1,500.
    - for certified scores, candidates × rows of covariances: 2·10⁷.
    """

    candidates: Any
    objective: Task
    constraints: Sequence[Task] = ()
    minimizers: Sequence[int] | None = None
    samples: int = 10
    seed: int = 0
    sampler: Sampler | str = Sampler.AUTO
    features: int = 1000
    steps: int = 20
    decoupled: bool = False
    opening: int = 3
    confidence: Any = 0.975
    max_sweeps: int = 1000
    max_precision: int | None = None
    description: str = ""
    numbers: Reading = Reading.EXACT
    names: tuple[str, ...] = field(init=False)
    minimizer_count: int = field(init=False, repr=False)
    models: tuple[tuple[Problem, ...], ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        store = partial(object.__setattr__, self)
        for name, read in _READERS.items():
            with located(name):
                store(name, read(getattr(self, name)))
        require_at_most(len(self.constraints), MAX_CONSTRAINTS, "the number of constraints")
        tasks = {
            "objective": self.objective,
            **{f"constraints[{k}]": c for k, c in enumerate(self.constraints)},
        }
        for place, task in tasks.items():
            if not isinstance(task, Task):
                raise InputError(f"{place}: {shorten(task)} is not a pesc.Task")
        store("names", tuple(str(task.name or place) for place, task in tasks.items()))
        if len(set(self.names)) < len(self.names):
            raise InputError("two tasks have the same name")
        counts = {len(task.hyperparameter_samples or ()) for task in tasks.values()} - {0}
        if len(counts) > 1:
            raise InputError("hyperparameter_samples: give every task that has them the same number")
        count = max(counts, default=1)
        require_at_most(count, MAX_HYPERPARAMETER_SAMPLES, "the number of hyperparameter samples")
        store("minimizer_count", count * (self.samples if self.minimizers is None else len(self.minimizers)))
        require_at_most(self.minimizer_count, MAX_SAMPLES, "minimisers × hyperparameter samples")
        by_task = [self._models(task, place, count) for place, task in tasks.items()]
        store("models", tuple(zip(*by_task, strict=True)))

    def replace(self, **changes: Any) -> "PescProblem":
        """A copy with some of the constructor's arguments changed."""
        return dataclasses.replace(self, **changes)

    def _models(self, task: Task, place: str, count: int) -> list[Problem]:
        with located(place):
            base = Problem(
                candidates=self.candidates,
                kernel=task.kernel,
                mean=task.mean,
                noise_variance=task.noise_variance,
                initial=task.initial,
                oracle=task.oracle,
                horizon=0,
                coefficients=None,
                limits={"max_precision": self.max_precision},
                numbers=self.numbers,
            )
            base = base.conditioned_on(base.initial)
        models = []
        for position, sample in enumerate(task.hyperparameter_samples or ()):
            with located(f"{place}.hyperparameter_samples[{position}]"):
                if not isinstance(sample, Mapping) or not set(sample) <= set(_HYPERPARAMETERS):
                    raise InputError(f"give a mapping with some of the keys {', '.join(_HYPERPARAMETERS)}")
                models.append(base.replace(**sample))
        return models or [base] * count


def _count(least: int, most: int, value: Any) -> int:
    number = whole_number(value)
    if number < least:
        raise InputError(f"give a whole number, {least} or more")
    require_at_most(number, most, "it")
    return number


def _listed(values: Any, what: str) -> tuple[Any, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"give a list of {what}")
    return tuple(values)


def _flag(value: Any) -> bool:
    if value not in (True, False):
        raise InputError("give True or False")
    return bool(value)


def _probability(value: Any) -> float:
    if not 0 < (number := nearest_float(exact(value))) <= 1:
        raise InputError("give a probability above 0")
    return number


_READERS: dict[str, Callable[[Any], Any]] = {
    "candidates": Candidates.of,
    "constraints": lambda tasks: (tasks,) if isinstance(tasks, Task) else _listed(tasks, "tasks"),
    "minimizers": lambda at: None if at is None else (*map(whole_number, _listed(at, "candidate indices")),),
    "samples": partial(_count, 1, MAX_SAMPLES),
    "seed": partial(_count, 0, 2**128),
    "sampler": Sampler.of,
    "features": partial(_count, 2, MAX_FEATURES),
    "steps": partial(_count, 0, MAX_STEPS),
    "decoupled": _flag,
    "opening": partial(_count, 0, MAX_STEPS),
    "confidence": _probability,
    "max_sweeps": partial(_count, 1, MAX_SWEEPS),
    "max_precision": checked_precision,
    "description": str,
    "numbers": Reading.of,
}


def require_problem(problem: object) -> None:
    if not isinstance(problem, PescProblem):
        raise InputError(f"{shorten(problem)} is not a PescProblem; read a file with certified_gp.load_pesc")
