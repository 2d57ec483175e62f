"""A constrained minimisation problem on a finite list: minimise f subject to every c_k ≥ 0."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from certified_gp.domains.candidates import Candidates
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


@dataclass(frozen=True, eq=False)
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

    _: KW_ONLY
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
    models: tuple[tuple[Problem, ...], ...] = field(init=False, repr=False)

    def __post_init__(self) -> None:
        def store(name: str, value: Any) -> None:
            object.__setattr__(self, name, value)

        with located("candidates"):
            store("candidates", Candidates.of(self.candidates))
        store(
            "constraints", (self.constraints,) if isinstance(self.constraints, Task) else (*self.constraints,)
        )
        require_at_most(len(self.constraints), MAX_CONSTRAINTS, "the number of constraints")
        for name, least, most in (
            ("samples", 1, MAX_SAMPLES),
            ("seed", 0, 2**128),
            ("features", 2, MAX_FEATURES),
            ("steps", 0, MAX_STEPS),
            ("opening", 0, MAX_STEPS),
            ("max_sweeps", 1, MAX_SWEEPS),
        ):
            store(name, _count(name, getattr(self, name), least, most))
        with located("minimizers"):
            if self.minimizers is not None and not isinstance(self.minimizers, Iterable):
                raise InputError("give a list of candidate indices")
            store("minimizers", None if self.minimizers is None else (*map(whole_number, self.minimizers),))
        with located("sampler"):
            store("sampler", Sampler.of(self.sampler))
        with located("confidence"):
            store("confidence", nearest_float(exact(self.confidence)))
            if not 0 < self.confidence <= 1:
                raise InputError("give a probability above 0")

        tasks = (self.objective, *self.constraints)
        places = ["objective", *(f"constraints[{k}]" for k in range(len(self.constraints)))]
        for task, place in zip(tasks, places, strict=True):
            if not isinstance(task, Task):
                raise InputError(f"{place}: {shorten(task)} is not a pesc.Task")
        store("names", tuple(task.name or place for task, place in zip(tasks, places, strict=True)))
        if len(set(self.names)) < len(self.names):
            raise InputError("two tasks have the same name")
        counts = {len(task.hyperparameter_samples) for task in tasks} - {0}
        if len(counts) > 1:
            raise InputError("hyperparameter_samples: give every task that has them the same number")
        count = max(counts, default=1)
        require_at_most(count, MAX_HYPERPARAMETER_SAMPLES, "the number of hyperparameter samples")
        each = self.samples if self.minimizers is None else len(self.minimizers)
        require_at_most(count * each, MAX_SAMPLES, "minimisers × hyperparameter samples")
        by_task = [self._models(task, place, count) for task, place in zip(tasks, places, strict=True)]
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
        for position, sample in enumerate(task.hyperparameter_samples):
            with located(f"{place}.hyperparameter_samples[{position}]"):
                if not isinstance(sample, Mapping) or not set(sample) <= set(_HYPERPARAMETERS):
                    raise InputError(f"give a mapping with some of the keys {', '.join(_HYPERPARAMETERS)}")
                models.append(base.replace(**sample))
        return models or [base] * count


def _count(name: str, value: Any, least: int, most: int) -> int:
    with located(name):
        number = whole_number(value)
        if number < least:
            raise InputError(f"give a whole number, {least} or more")
        require_at_most(number, most, "it")
    return number


def require_problem(problem: object) -> None:
    if not isinstance(problem, PescProblem):
        raise InputError(f"{shorten(problem)} is not a PescProblem; read a file with certified_gp.load_pesc")
