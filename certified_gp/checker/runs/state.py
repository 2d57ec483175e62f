"""The final state of a run, and rule E1: its enclosures hold the true means and variances."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import tee
from typing import Any, NamedTuple

from .. import limits
from ..arithmetic.intervals import Interval
from ..limits import announce, size, spend_dividing
from ..model.acquisitions import Signs
from ..model.comparisons import demand
from ..model.posterior import Estimate, Posterior
from ..reading import enclosure, fields, index, is_plain, items, rational

End = tuple[int, str, int]  # a candidate, "mean" or "variance", and 0 for the lower end or 1 for the upper


class State(NamedTuple):
    t: int
    mean: list[list[str]]  # most ends are never needed exactly, so they stay as they were written
    variance: list[list[str]]


def _spelled_enclosure(value: Any, where: str) -> list[str]:
    if type(value) is not list or len(value) != 2 or not (is_plain(value[0]) and is_plain(value[1])):
        enclosure(value, where)
    return value  # type: ignore[no-any-return]


def read_state(value: Any, where: str) -> State:
    t = index(fields(value, where, "t mean variance")["t"], "state.t")
    mean, variance = (items(value[key], f"state.{key}", _spelled_enclosure) for key in ("mean", "variance"))
    limits.earn(40 * (len(mean) + len(variance)))
    return State(t, mean, variance)


class Final(NamedTuple):
    posterior: Posterior
    state: State


def _margins(estimates: Iterator[Estimate], name: str, value: Fraction, end: int) -> Iterator[Signs]:
    """The sign of the distance by which the true value is inside this end."""
    for a in estimates:
        base, departure = (a.mean, a.shift) if name == "mean" else (a.variance, -a.drop)
        spend_dividing(8, size(base, value))
        margin = Interval.of(base - value, departure.bits) + departure
        yield (-margin if end else margin).signs()


def rule_e1_enclosures(final: Final, ends: Iterable[End]) -> None:
    """These ends of the state's enclosures are on the right side of the true means and variances."""
    (posterior, state), history = final, final.posterior.history
    latest, estimates, added = -1, iter(list[Estimate]()), history.pool.added
    for j, name, end in ends:
        announce("Checking the final enclosures", j, len(state.mean))
        value = rational(getattr(state, name)[j][end], name)
        if name == "variance" and (value >= history.prior_variance(j) if end else value <= added[j]):
            continue  # lemma P1
        estimates, own = tee(estimates if j == latest else posterior.estimates(j))
        claim, latest = f"the {name} is {'at most its upper' if end else 'at least its lower'} end", j
        demand(_margins(own, name, value, end), 0, "E1", claim, None, j)
