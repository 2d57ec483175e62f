"""The shapes of a run's result and of its evidence. Nothing here judges a claim."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

from ..model.comparisons import Pick, Step
from ..model.factors import read_factor
from ..model.matrices import read_matrix_proof, read_witness
from ..reading import choice, enclosure, fields, index, items, nullable, rational, text, typed
from .state import read_state

FAULTS = (
    *("no-candidates", "invalid-horizon", "too-much-initial-data", "not-finite", "site-not-a-candidate"),
    *("size-mismatch", "invalid-kernel-parameter", "negative-noise", "invalid-coefficient"),
)
REASONS = {
    "complete": ("horizon-reached", "score-below-threshold"),
    "inadmissible-model": (*FAULTS, "kernel-indefinite", "kernel-not-symmetric", "kernel-psd-undecided"),
    "posterior-solve-unavailable": ("covariance-singular", "covariance-undecided"),
    "acquisition-inconclusive": (
        *("tolerance-exceeded", "no-usable-pick", "no-eligible-candidate", "comparison-undecided"),
    ),
    "observation-unavailable": ("oracle-unavailable", "oracle-raised", "oracle-not-finite"),
}
EVENTS = {  # the required and the optional keys of each
    "fit": ("lengthscale variance noise_variance mean", ""),
    "ask": ("index", "assumed"),
    "tell": ("index y", ""),
    "unplanned": ("index y", ""),
    "fail": ("index", ""),
    "assume": ("indices y noise_variance", ""),
    "correct": ("position index y", ""),
    "stop": ("index", ""),
}
PRACTICES = {
    "unplanned": "unplanned",
    "fail": "failures",
    "assume": "failing_regions",
    "correct": "corrections",
}


class Fit(NamedTuple):
    lengthscale: list[Fraction]
    variance: Fraction
    noise: Fraction
    mean: Fraction


class Event(NamedTuple):
    kind: str
    candidate: int
    y: Any = None
    position: int = 0
    assumed: Sequence[Fraction] = ()
    fit: Fit | None = None
    indices: Sequence[int] = ()
    noise: Fraction = Fraction(0)

    @property
    def practice(self) -> str | None:
        """The name under which the result must own up to this event."""
        return "batches" if self.assumed else PRACTICES.get(self.kind)


def _event(value: Any, where: str) -> Event:
    kind = choice(typed(value, dict, where).get("event"), "event", EVENTS)
    fields(value, where, f"event {EVENTS[kind][0]}", EVENTS[kind][1])
    fit = None
    if kind == "fit":
        numbers = (rational(value[key], key) for key in ("variance", "noise_variance", "mean"))
        fit = Fit(items(value["lengthscale"], "lengthscale", rational), *numbers)
    read = nullable(rational) if kind == "correct" else rational
    y = read(value["y"], "events.y") if "y" in value else None
    candidate, position = (index(value.get(key, 0), f"events.{key}") for key in ("index", "position"))
    assumed = items(value.get("assumed", []), "assumed", rational)
    indices = items(value.get("indices", []), "events.indices", index)
    noise = rational(value.get("noise_variance", "0"), "noise_variance")
    return Event(kind, candidate, y, position, assumed, fit, indices, noise)


def _tie(value: Any, where: str) -> tuple[int, list[int]]:
    fields(value, where, "index permutation")
    return index(value["index"], where), items(value["permutation"], where, index)


def read_step(value: Any, where: str) -> Step:
    factors = items(fields(value, where, "factors ties rival", "leader")["factors"], "steps.factors", index)
    rival, leader = (nullable(index)(value.get(key), key) for key in ("rival", "leader"))
    return Step(factors, items(value["ties"], "ties", _tie), rival, leader)


def _trace_item(value: Any, where: str) -> tuple[int, Fraction]:
    return index(fields(value, where, "index y")["index"], where), rational(value["y"], where)


def _refused(value: Any, where: str) -> Pick:
    candidate = index(fields(value, where, "index delta delta_floor")["index"], where)
    return Pick(candidate, rational(value["delta"], where), rational(value["delta_floor"], where))


class Result:
    def __init__(self, value: Any) -> None:
        keys = "status reason trace deltas delta_floors unobserved refused state witness numbers extensions"
        fields(value, "result", f"{keys} message scope", "best_scores log_best_scores events")
        self.status = choice(value["status"], "status", REASONS)
        self.reason = choice(value["reason"], "reason", [*chain(*REASONS.values())])
        self.trace = items(value["trace"], "trace", _trace_item)
        self.deltas = items(value["deltas"], "deltas", rational)
        self.floors = items(value["delta_floors"], "delta_floors", rational)
        self.unobserved = nullable(index)(value["unobserved"], "unobserved")
        self.refused = nullable(_refused)(value["refused"], "refused")
        self.state = nullable(read_state)(value["state"], "state")
        self.witness = nullable(read_witness)(value["witness"], "witness")
        self.reading, *_ = (text(value[key], key) for key in ("numbers", "message", "scope"))
        self.extensions = items(value["extensions"], "extensions", text)
        self.events = items(value["events"], "events", _event) if "events" in value else None
        self.written_events, self.best_scores, self.log_best_scores = value.get("events"), None, None
        if "best_scores" in value:
            self.best_scores = items(value["best_scores"], "best_scores", enclosure)
        if "log_best_scores" in value:
            self.log_best_scores = items(value["log_best_scores"], "log_best_scores", nullable(enclosure))


class Evidence:
    def __init__(self, value: Any) -> None:
        kernel = fields(value, "evidence", "kernel factors steps state")["kernel"]
        self.whole, self.tables = None, None
        if type(kernel) is dict and "whole" in kernel:
            self.whole = read_matrix_proof(fields(kernel, "evidence.kernel", "whole")["whole"], "whole")
        elif kernel is not None:
            fields(kernel, "evidence.kernel", "tables")
            self.tables = items(kernel["tables"], "tables", read_matrix_proof)
        self.factors = items(value["factors"], "factors", read_factor)
        self.steps = items(value["steps"], "steps", read_step)
        self.state = items(value["state"], "evidence.state", index)
