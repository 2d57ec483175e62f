"""Rule E1: the enclosures of the final state hold the true means and variances."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import tee

from .acquisitions import Signs
from .certificate import State
from .fast import Bounds
from .intervals import Interval
from .limits import announce, size, spend, spend_dividing
from .posterior import Estimate, Posterior
from .reading import nearest_double, rational
from .scores import demand


def _unsettled(claims: list[list[str]], lows: list[float], highs: list[float]) -> Iterator[tuple[int, int]]:
    """(candidate, end) for the ends that doubles do not prove. Rounding cannot make a strict order false."""
    spend(20 * len(claims))
    for j, ((low, high), least, most) in enumerate(zip(claims, lows, highs, strict=False)):
        if not nearest_double(low) < least:
            yield j, 0
        if not nearest_double(high) > most:
            yield j, 1
    yield from ((j, end) for j in range(len(lows), len(claims)) for end in (0, 1))


def _margins(estimates: Iterator[Estimate], name: str, value: Fraction, end: int) -> Iterator[Signs]:
    """The sign of the distance by which the true value is inside this end."""
    for a in estimates:
        base, departure = (a.mean, a.shift) if name == "mean" else (a.variance, -a.drop)
        spend_dividing(8, size(base, value))
        margin = Interval.of(base - value, departure.bits) + departure
        yield (-margin if end else margin).signs()


def rule_e1_enclosures(posterior: Posterior, state: State, found: Bounds) -> None:
    """`found` has bounds for the first candidates, or for all of them."""
    history, claims = posterior.history, {"mean": state.mean, "variance": state.variance}
    left = [(j, "mean", end) for j, end in _unsettled(state.mean, *found[:2])]
    left += [(j, "variance", end) for j, end in _unsettled(state.variance, *found[2:])]
    latest, estimates = -1, iter(list[Estimate]())
    for done, (j, name, end) in enumerate(sorted(left)):
        announce("Checking the final enclosures", done, len(left))
        value = rational(claims[name][j][end], name)
        if name == "variance" and (
            value >= history.prior_variance(j) if end else value <= history.pool.added[j]
        ):
            continue  # lemma P1
        estimates, own = tee(estimates if j == latest else posterior.estimates(j))
        claim, latest = f"the {name} is {'at most its upper' if end else 'at least its lower'} end", j
        demand(_margins(own, name, value, end), 0, "E1", claim, None, j)
