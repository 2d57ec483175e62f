"""What `choose` and `maximize` share: how their arguments become a score, and how a result is certified."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, ClassVar

from certified_gp.acquisitions.constrained import Certainty, Constrained
from certified_gp.acquisitions.feasibility import Feasibility
from certified_gp.acquisitions.registry import score_of
from certified_gp.acquisitions.score import Score
from certified_gp.acquisitions.weighted import Weighted
from certified_gp.formats.certificate import write_certificate
from certified_gp.gp.model import ConditionedGP, number_or_list
from certified_gp.judging.judgement import Judgement
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import counted, shorten
from certified_gp.search.certificates import certificate_of
from certified_gp.status import Status


class Constraint(Frozen):
    """The requirement that the function which `posterior` models lies from `low` to `high`."""

    def __init__(self, posterior: ConditionedGP, low: Any = None, high: Any = None) -> None:
        self.posterior, self.feasibility = _conditioned(posterior), Feasibility(low, high)


class Objective:
    """`posteriors` has one for each output, with columns that are matched by name to those of the first.

    The `rule` reads the first ones, and each of the others has its place in `limits`.
    """

    def __init__(self, posterior: Any, acquisition: Any, constraints: Any, weights: Any = None) -> None:
        own = list(posterior) if isinstance(posterior, list | tuple) and posterior else [posterior]
        given: list[Any] = list(constraints) if isinstance(constraints, Iterable) else [None]
        if not all(isinstance(each, Constraint) for each in given):
            raise InputError(
                "constraints: give a list of certified_gp.Constraint(posterior, low=..., high=...)"
            )
        parts = [*map(_conditioned, own), *(each.posterior for each in given)]
        self.posteriors = [part.in_columns_of(parts[0]) for part in parts]
        self.limits: dict[int, Feasibility] = {j: each.feasibility for j, each in enumerate(given, len(own))}
        with located("acquisition"):
            self.rule = rule = score_of(acquisition)
        if not (rule.outputs or given):
            rule.require_usable()
        if weights is not None:
            with located("weights"):
                if (factors := number_or_list(weights)).shape != (len(own),) or rule.outputs != (0,):
                    raise InputError("give one for each posterior, and an acquisition of one output")
            self.rule = Weighted(rule, dict(enumerate(factors.values())))
        elif (read := max(rule.outputs, default=0) + 1) != len(own):
            advice = ". For a weighted sum, use maximize with weights: give one for each" * (read == 1)
            raise InputError(f"posterior: the {rule.title} reads {counted(read, 'posterior')}{advice}")

    def score(self, prior_means: ExactArray) -> Score:
        """With its constraints. `best` defaults to the best observation that meets them all."""
        rule, first = self.rule, self.posteriors[0]
        observed = [y for y, _ in first.data]
        if not self.limits:
            return rule.given(observed, prior_means)
        if not rule.is_complete:
            if not all(self.posteriors[j].x.same_as(first.x) for j in self.limits):
                raise InputError(
                    "acquisition: the constraints were observed at other points than the objective, so the "
                    "best feasible observation is not known. Give it, as in EI(best=1.5)"
                )
            feasible = [
                y
                for row, y in enumerate(observed)
                if all(limit.holds(self.posteriors[j].data[row][0]) for j, limit in self.limits.items())
            ]
            rule = rule.given(feasible, prior_means) if feasible else Certainty()
        return Constrained(rule, {j: (limit.low, limit.high) for j, limit in self.limits.items()})


class Certifiable:
    status: Status
    _noun: ClassVar[str]
    _found: Judgement[Any] | None

    def certificate(self) -> dict[str, Any]:
        """A self-contained certificate, which `certified_gp.check` verifies."""
        if self._found is None:
            raise InputError(f"there is no {self._noun} to certify, since the status is {self.status}")
        return certificate_of(self._found)

    def save_certificate(self, path: str | Path) -> None:
        write_certificate(self.certificate(), path)


def _conditioned(given: Any) -> ConditionedGP:
    if not isinstance(given, ConditionedGP):
        raise InputError(f"posterior: give a posterior from GP(...).condition(X, y), not {shorten(given)}")
    return given
