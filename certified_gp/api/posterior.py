"""The posterior on its own, without a search."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from certified_gp.exact.enclosure import Enclosure, Enclosures
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import whole_number
from certified_gp.gp import state as enclose
from certified_gp.gp.posterior import Posterior
from certified_gp.outcomes.records import State, Stop
from certified_gp.outcomes.status import Backend
from certified_gp.problem.problem import Problem
from certified_gp.search.loop import Loop


class CertifiedPosterior:
    """Enclosures, computed when first asked for. Without the status `complete` there are none."""

    def __init__(self, stop: Stop, proved: Posterior | None, digits: int) -> None:
        self.status, self.reason = stop.reason.status, stop.reason
        self.message = stop.message if proved is None else "C_t is proved positive definite."
        self.witness, self.digits, self._proved = stop.witness, digits, proved

    @cached_property
    def state(self) -> State | None:
        return None if self._proved is None else enclose.state(self._proved, self.digits)[0]

    @property
    def mean(self) -> Enclosures:
        return self._state().mean

    @property
    def variance(self) -> Enclosures:
        return self._state().variance

    def at(self, index: int, digits: int | None = None) -> tuple[Enclosure, Enclosure]:
        """The mean and variance of one candidate."""
        enclose.check_digits(digits)
        index = self._candidate(index)
        return enclose.moments(self._posterior(), [index], digits or self.digits)[0][index]

    def covariance(self, first: int, second: int, digits: int | None = None) -> Enclosure:
        """The covariance of the latent function at two candidates."""
        enclose.check_digits(digits)
        pair = self._candidate(first), self._candidate(second)
        return enclose.covariance(self._posterior(), *pair, digits or self.digits)

    def _state(self) -> State:
        if self.state is None:
            raise self._missing()
        return self.state

    def _posterior(self) -> Posterior:
        if self._proved is None:
            raise self._missing()
        return self._proved

    def _missing(self) -> InputError:
        return InputError(f"there is no posterior, since the status is {self.status}. {self.message}")

    def _candidate(self, given: Any) -> int:
        index, size = whole_number(given), self._posterior().prior.size
        if not 0 <= index < size:
            raise InputError(f"{index} is not a candidate's index; they run from 0 to {size - 1}")
        return index

    def __repr__(self) -> str:
        return f"CertifiedPosterior({self.status}, {self.reason})"


def posterior(
    problem: Problem,
    observations: Iterable[Any] | None = None,
    *,
    digits: int = 15,
    backend: Backend | str = Backend.AUTO,
) -> CertifiedPosterior:
    """The posterior of the problem's model, given `observations` or else its initial data.

    Observations take the forms of `initial`, so a result's `trace` will do. The horizon plays no part.
    """
    enclose.check_digits(digits)
    if isinstance(problem, Problem):
        problem = problem.conditioned_on(problem.initial if observations is None else observations)
    loop = Loop(problem, backend)
    return CertifiedPosterior(loop.ending(), loop.posterior, digits)
