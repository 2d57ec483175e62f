"""The events of a campaign, and the data and model that they leave at each pick (proofs/campaigns.md)."""

from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple

from .candidates import Repeated
from .kernels import kernel_faults, psd_by_theorem
from .limits import require, spend
from .posterior import Observation, Pool
from .problem import Problem
from .reading import choice, fields, index, items, nullable, rational, typed

KEYS = {
    "fit": ("lengthscale variance noise_variance mean", ""),
    "ask": ("index", "assumed"),
    "tell": ("index y", ""),
    "unplanned": ("index y", ""),
    "fail": ("index", ""),
    "correct": ("position index y", ""),
    "stop": ("index", ""),
}
PRACTICES = {"unplanned": "unplanned", "fail": "failures", "correct": "corrections"}


class Fit(NamedTuple):
    lengthscale: list[Fraction]
    variance: Fraction
    noise: Fraction
    mean: Fraction


class Event(NamedTuple):
    kind: str
    candidate: int
    y: Any
    position: int
    assumed: list[Fraction]
    fit: Fit | None

    @property
    def practice(self) -> str | None:
        """The name under which the result must own up to this event."""
        return "batches" if self.assumed else PRACTICES.get(self.kind)


def read_event(value: Any, where: str) -> Event:
    kind = choice(typed(value, dict, where).get("event"), "event", KEYS)
    fields(value, where, f"event {KEYS[kind][0]}", KEYS[kind][1])
    fit = None
    if kind == "fit":
        numbers = (rational(value[key], key) for key in ("variance", "noise_variance", "mean"))
        fit = Fit(items(value["lengthscale"], "lengthscale", rational), *numbers)
    read = nullable(rational) if kind == "correct" else rational
    y = read(value["y"], "events.y") if "y" in value else None
    candidate, position = (index(value.get(key, 0), f"events.{key}") for key in ("index", "position"))
    return Event(kind, candidate, y, position, items(value.get("assumed", []), "assumed", rational), fit)


class Stretch(NamedTuple):
    """A model, and a list of observations of which each of its steps sees the first so many."""

    pool: Pool
    observations: list[Observation]


class Moment(NamedTuple):
    """Step `t` of stretch number `stretch`. No pick may have the coordinates in `excluded`."""

    stretch: int
    t: int
    excluded: frozenset[tuple[str, ...]]


class Course:
    """Plays the events of a valid problem in order. `own` says which initial data have their own noise."""

    def __init__(self, problem: Problem, own: list[bool]) -> None:
        self.problem, self.pool, self.noise = problem, problem.pool(), problem.noise
        pairs = zip(problem.initial, own, strict=True)
        # A noise of None is that of the model in force.
        self.trace = [item if has_own else item._replace(noise=None) for item, has_own in pairs]
        self.waiting: dict[int, int] = {}  # the number of the pick, by candidate, the oldest first
        self.failed: list[int] = []
        self.stops: list[tuple[int, int]] = []  # the number of the pick, and its candidate
        self.answers: list[tuple[int, int, Fraction]] = []  # the same, with the value first told
        self.stretches: list[Stretch] = []
        self.moments: list[Moment] = []  # one for each pick

    def rule_j1_event(self, event: Event, place: int) -> None:
        kind, j, y = event[:3]

        def need(condition: bool, claim: str) -> None:
            require(condition, "J1", f"event {place} {claim}", at=j)

        spend(20)
        need(0 <= j < self.problem.count, "names no candidate")
        if kind in ("tell", "stop"):
            need(j in self.waiting, "answers no pick that waits")
        if event.fit:
            self.rule_j2_fit(event.fit, place)
        elif kind == "ask":
            need(not self.stops, "is a pick after the run has ended")
            need(len(event.assumed) == len(self.waiting), "has not one stand-in for each pick that waits")
            self.moments.append(self.moment(event.assumed))
            need(self.moments[-1].t < self.problem.horizon, "is a pick past the horizon")
            self.waiting[j] = len(self.moments) - 1
        elif kind == "stop":
            self.stops.append((self.waiting.pop(j), j))
        elif kind == "fail":
            self.waiting.pop(j, None)
            self.failed.append(j)
        elif kind == "correct":
            least, at = len(self.problem.initial) if y is None else 0, event.position
            need(least <= at < len(self.trace) and self.trace[at].site == j, "names nothing to correct")
            spend(len(self.trace))
            self.trace[at : at + 1] = [] if y is None else [self.trace[at]._replace(y=y)]
        else:
            self.answers += [(self.waiting.pop(j), j, y)] if kind == "tell" else []
            self.trace.append(Observation(j, y, None))

    def rule_j2_fit(self, fit: Fit, place: int) -> None:
        problem, given = self.problem, self.problem.kernel
        require("refit" in problem.flags, "J2", f"event {place} is a fit, but the problem has no refit")
        fittable = given.type in ("rbf", "matern") and psd_by_theorem(given)
        require(fittable, "J2", "only an rbf or a matern kernel with a variance >= 0 can be fitted")
        spend(200 + 20 * len(given.dims))
        lengths = fit.lengthscale * max(len(given.dims), 1) if len(fit.lengthscale) == 1 else fit.lengthscale
        kernel = replace(
            given, numbers={**given.numbers, "variance": fit.variance}, scales={"lengthscale": lengths}
        )
        faulty = any(applies for _, applies in kernel_faults(kernel, problem.count, problem.width))
        valid = not faulty and psd_by_theorem(kernel) and fit.noise >= 0
        require(valid, "J2", f"the fit of event {place} is no valid model")
        self.pool, self.noise = (
            self.pool._replace(kernel=kernel, mean=Repeated(fit.mean, problem.count)),
            fit.noise,
        )

    def moment(self, assumed: list[Fraction]) -> Moment:
        """The present, with a stand-in value for the first so many of the picks that wait."""
        spend(40 * (len(self.trace) + len(self.waiting) + len(self.failed)))
        stand_ins = [Observation(j, y, None) for j, y in zip(self.waiting, assumed, strict=False)]
        history = [Observation(j, y, self.noise if v is None else v) for j, y, v in self.trace + stand_ins]
        pool, earlier = self.stretches[-1] if self.stretches else (None, [])
        if pool is self.pool and history[: len(earlier)] == earlier:  # lemma J6
            self.stretches.pop()
        self.stretches.append(Stretch(self.pool, history))
        observed = [item.site for item in self.trace] if "no_repeats" in self.problem.flags else []
        excluded = frozenset(
            self.problem.points.point_key(j) for j in [*observed, *self.waiting, *self.failed]
        )
        return Moment(len(self.stretches) - 1, len(history), excluded)
