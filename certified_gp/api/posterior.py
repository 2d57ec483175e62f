"""The posterior on its own, without a search."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from certified_gp.gp import state as enclose
from certified_gp.gp.covariances import Covariances
from certified_gp.gp.likelihood import log_likelihood
from certified_gp.gp.model import required
from certified_gp.gp.posterior import Posterior
from certified_gp.numbers.exact.enclosure import Enclosure, Enclosures
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten, whole_number
from certified_gp.records import State, Stop
from certified_gp.search.conditioning import posterior_of
from certified_gp.search.problem.problem import Problem
from certified_gp.status import Backend, Reason


class CertifiedPosterior:
    """Enclosures, computed when first asked for. Without the status `complete` there are none."""

    def __init__(self, found: Posterior | Stop, digits: int) -> None:
        proved = Stop(Reason.HORIZON_REACHED, "C_t is proved positive definite.")
        stop = found if isinstance(found, Stop) else proved
        self.status, self.reason, self.message = stop.reason.status, stop.reason, stop.message
        self.witness, self.digits, self._found = stop.witness, digits, found

    @cached_property
    def state(self) -> State | None:
        return None if isinstance(self._found, Stop) else self._state

    @property
    def mean(self) -> Enclosures:
        return self._state.mean

    @property
    def variance(self) -> Enclosures:
        return self._state.variance

    def at(self, index: int, digits: int | None = None) -> tuple[Enclosure, Enclosure]:
        """The mean and variance of one candidate."""
        enclose.check_digits(digits)
        index = self._candidate(index)
        return enclose.moments(required(self._found), [index], digits or self.digits)[index]

    def covariance(self, first: int, second: int, digits: int | None = None) -> Enclosure:
        """The covariance of the latent function at two candidates."""
        enclose.check_digits(digits)
        rows, columns = [self._candidate(first)], [self._candidate(second)]
        return Covariances(required(self._found), rows, columns, digits or self.digits)[0][0]

    def log_likelihood(self, digits: int | None = None) -> Enclosure:
        """The log marginal likelihood of all the observations, repeats included."""
        enclose.check_digits(digits)
        return log_likelihood(required(self._found), digits or self.digits)

    @cached_property
    def _state(self) -> State:
        return enclose.state(required(self._found), self.digits)[0]

    def _candidate(self, given: Any) -> int:
        index, size = whole_number(given), required(self._found).prior.size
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
    if not isinstance(problem, Problem):
        raise InputError(f"{shorten(problem)} is not a Problem; read a file with load_problem")
    problem = problem.conditioned_on(problem.initial if observations is None else observations)
    return CertifiedPosterior(posterior_of(problem, Backend.of(backend)), digits)
