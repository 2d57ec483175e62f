"""The course of a run: its events, and the model and data that they leave at each pick (proofs/campaigns.md).

A plain run is a campaign whose events follow from its trace.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any, NamedTuple

from ..limits import hold, require, spend
from ..model.candidates import Repeated
from ..model.kernels import is_valid_by_theorem, psd_by_theorem
from ..model.posterior import Observation, Pool
from .problem import Problem
from .result import Event, Fit, Result


def implied_events(result: Result, initial: int) -> Iterator[Event]:
    """Each pick is answered at once, but for a last one that has no value."""
    for j, y in result.trace[initial:]:
        yield from (Event("ask", j), Event("tell", j, y))
    if result.unobserved is not None:
        yield Event("ask", result.unobserved)


class Stretch(NamedTuple):
    """A model, and a list of observations of which each of its steps sees the first so many."""

    pool: Pool
    observations: list[Observation]


class Moment(NamedTuple):
    """Step `t` of stretch number `stretch`. No pick may have the coordinates in `excluded`.

    The first `observed` entries of its history are the trace. The next `failures` stand in for failures, and
    the rest for picks that wait.
    """

    stretch: int
    t: int
    observed: int
    failures: int
    excluded: frozenset[tuple[str, ...]]


class Course:
    """Plays the events of a valid problem in order. Picks are numbered from 0."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.pool, self.noise = problem, problem.pool(), problem.noise
        self.trace = [*problem.initial]
        self.waiting: dict[int, int] = {}  # the number of the pick, by candidate, the oldest first
        self.failed: list[int] = []
        self.answers = dict[int, tuple[int, Any]]()  # by pick: its candidate, and the value told
        self.assumption: list[Observation] = []  # the stand-ins for failures that are in force
        self.stops: list[int] = []  # the picks that were told to have no value
        self.replaced: list[Fraction] = []  # for each correction, the value before it
        self.stretches: list[Stretch] = []
        self.moments: list[Moment] = []  # one for each pick
        self._key = lru_cache(maxsize=2**15)(problem.points.point_key)

    def play(self, event: Event, name: str) -> None:
        """Rule T1, for one event."""
        kind, j, y = event[:3]

        def need(condition: bool, fault: str) -> None:
            require(condition, "T1", f"{name} {fault}", at=j)

        spend(20)
        need(0 <= j < self.problem.count, "names no candidate")
        if kind != "ask":
            self.assumption = []
        if event.fit:
            self.rule_j2_fit(event.fit, name)
        elif kind == "assume":
            self.rule_j9_assumption(event, name)
        elif kind == "ask":
            need(not self.stops, "has a pick after the run has ended")
            need(len(event.assumed) == len(self.waiting), "has not one stand-in for each pick that waits")
            self.moments.append(self.moment(self.assumption, event.assumed))
            need(len(self.trace) + len(self.waiting) < self.problem.horizon, "has a pick past the horizon")
            self.waiting[j] = len(self.moments) - 1
        elif kind in ("tell", "stop"):
            need(j in self.waiting, "answers no pick that waits")
            self.stops += [self.waiting[j]] * (kind == "stop")
            self.answers[self.waiting.pop(j)] = j, y
        elif kind == "fail":
            self.waiting.pop(j, None)
            self.failed.append(j)
        elif kind == "correct":
            least, at = len(self.problem.initial) if y is None else 0, event.position
            need(least <= at < len(self.trace) and self.trace[at].site == j, "names nothing to correct")
            spend(len(self.trace))
            self.replaced.append(self.trace[at].y)
            self.trace[at : at + 1] = [] if y is None else [self.trace[at]._replace(y=y)]
        if kind in ("tell", "unplanned"):
            self.trace.append(Observation(j, y, self.noise))

    def rule_j2_fit(self, fit: Fit, name: str) -> None:
        problem, given = self.problem, self.problem.kernel
        require("refit" in problem.flags, "J2", f"{name} is a fit, but the problem has no refit")
        fittable = given.type in ("rbf", "matern") and psd_by_theorem(given)
        require(fittable, "J2", "only an rbf or a matern kernel with a variance >= 0 can be fitted")
        spend(200 + 20 * len(given.dims) + 20 * len(self.trace))
        hold(len(given.dims))
        lengths = fit.lengthscale * max(len(given.dims), 1) if len(fit.lengthscale) == 1 else fit.lengthscale
        numbers = given.numbers | {"variance": fit.variance}
        kernel = replace(given, numbers=numbers, scales={"lengthscale": lengths})
        valid = is_valid_by_theorem(kernel, problem.width) and fit.noise >= 0
        require(valid, "J2", f"the fit of {name} is no valid model")
        self.pool = self.pool._replace(kernel=kernel, mean=Repeated(fit.mean, problem.count))
        self.noise, own = fit.noise, problem.own_noise  # no initial observation ever leaves its place
        self.trace = [
            item if n in own else item._replace(noise=fit.noise) for n, item in enumerate(self.trace)
        ]

    def rule_j9_assumption(self, event: Event, name: str) -> None:
        spend(20 * (len(event.indices) + len(self.failed) + len(self.trace)))
        named = set(event.indices)
        given_up = 0 < len(named) == len(event.indices) and named <= set(self.failed)
        require(given_up, "J9", f"{name} does not name candidates that were given up, each once")
        poor = all(self.problem.direction * (item.y - event.y) >= 0 for item in self.trace)
        require(poor, "J9", f"{name} assumes a value that is better than one in the trace")
        require(event.noise > 0, "J9", f"the noise variance of {name} is not positive")
        self.assumption = [Observation(j, event.y, event.noise) for j in event.indices]

    def values(self, moment: Moment) -> list[Fraction]:
        """Those of the trace and of the picks that wait, from which an acquisition takes t and `best`."""
        spend(10 * moment.t)
        ys = [item.y for item in self.stretches[moment.stretch].observations[: moment.t]]
        return ys[: moment.observed] + ys[moment.observed + moment.failures :]

    def moment(self, failures: list[Observation], assumed: Sequence[Fraction] = ()) -> Moment:
        """The present, with stand-ins for `failures` and for the first so many of the picks that wait."""
        spend(4 * len(self.trace) + 40 * (len(self.waiting) + len(self.failed)))
        waiting = [Observation(j, y, self.noise) for j, y in zip(self.waiting, assumed, strict=False)]
        history = self.trace + failures + waiting
        pool, earlier = self.stretches[-1] if self.stretches else (None, [])
        if pool is self.pool and history[: len(earlier)] == earlier:  # lemma J6
            self.stretches.pop()
        self.stretches.append(Stretch(self.pool, history))
        observed = [item.site for item in self.trace] if "no_repeats" in self.problem.flags else []
        excluded = frozenset(map(self._key, [*observed, *self.waiting, *self.failed]))
        return Moment(len(self.stretches) - 1, len(history), len(self.trace), len(failures), excluded)

    def must_stop(self, moment: Moment) -> bool:
        """Whether `stop_below` binds. With refits it waits for enough values that beat the worst one."""
        problem = self.problem
        if "refit" not in problem.flags:
            return True
        ys = [problem.direction * y for y in self.values(moment)[: moment.observed]]
        return len(ys) - ys.count(min(ys, default=Fraction(0))) >= 3 * (len(problem.points.columns) + 3)

    def eligible(self, moment: Moment, j: int) -> bool:
        allowed = 0 <= j < self.problem.selectable
        return allowed and not (moment.excluded and self._key(j) in moment.excluded)
