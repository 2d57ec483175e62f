"""The finitely many points of a step, with the true posterior of each output at them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.auditing.posteriors import asked_at, posterior_at_candidates, with_observed_points
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Predictions, Snapshot, Surrogate
from certified_gp.gp.moment_table import MomentTable
from certified_gp.gp.posterior import Posterior
from certified_gp.numbers.exact.arrays import ExactArray, Mask
from certified_gp.numbers.exact.scalars import finite
from certified_gp.records import Stop


@dataclass(frozen=True, eq=False)
class Pool:
    """The candidates of `step` are the points that compete. `posteriors` follow its `surrogates`."""

    step: Snapshot
    posteriors: tuple[Posterior, ...]

    @property
    def size(self) -> int:
        return len(self.step.surrogate.candidates)

    @cached_property
    def tables(self) -> list[MomentTable]:
        return [MomentTable(posterior) for posterior in self.posteriors]

    def acquisition(self, rule: Rule) -> Acquisition:
        """The rule of the objective alone, with its default for `best` filled in."""
        model, means = self.step.surrogate, self.posteriors[0].prior.means
        observed = (finite(model.offset + model.scale * y) for y in model.y.values())
        return rule.acquisition().given(observed, means.take(np.s_[: self.size]) if means.shape else means)

    def twins(self, index: int) -> Mask:
        """The points at which every output has the moments of point `index`, because it is the same point."""
        same = np.ones(self.size, dtype=bool)
        for prior in (posterior.prior for posterior in self.posteriors):
            equal = np.array([index, *(other for other in prior.equal_sites(index) if other < self.size)])
            same &= np.isin(np.arange(self.size), equal[prior.like_first(equal)])
        return same


def pool_of(step: Snapshot) -> Pool | tuple[int, Stop]:
    """The pool, or the position of the first surrogate that has no posterior, and why it has none."""
    posteriors = []
    for position, model in enumerate(step.surrogates):
        if isinstance(posterior := posterior_at_candidates(model), Stop):
            return position, posterior
        posteriors.append(posterior)
    return Pool(step, tuple(posteriors))


def with_rivals(snapshot: Snapshot, pick: int | None) -> Snapshot:
    """The step with all the points that compete as its candidates.

    An optimiser that left the pool could as well have picked an observed point, so those compete too.
    """
    model = snapshot.surrogate
    if pick is None or not snapshot.off_pool or model.space is not None or not len(model.x):
        return snapshot
    extended = [with_observed_points(each) for each in snapshot.surrogates]
    models = [each for each in extended if each is not None and len(each.x) == len(model.x)]
    # Another output can score the objective's observed points only if its kernel reads them alike.
    if len(models) < len(extended) or not all(
        each.candidates.same_as(models[0].candidates) for each in models
    ):
        return snapshot
    return _with_surrogates(snapshot, models, pick)


def among(snapshot: Snapshot, points: list[ExactArray], pick: int) -> Snapshot:
    """The step on other candidates, which are given as each of its surrogates reads them."""
    models = [asked_at(model, rows) for model, rows in zip(snapshot.surrogates, points, strict=True)]
    return _with_surrogates(snapshot, models, pick)


def _with_surrogates(snapshot: Snapshot, models: list[Surrogate], pick: int) -> Snapshot:
    outputs = tuple(
        replace(output, surrogate=model, predictions=Predictions())
        for output, model in zip(snapshot.outputs, models[1:], strict=True)
    )
    return replace(snapshot, surrogate=models[0], predictions=Predictions(), outputs=outputs, chosen=pick)
