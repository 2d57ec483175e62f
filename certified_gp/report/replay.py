"""Finished steps, gone over again for what a page shows and a result does not keep. It decides nothing."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.exact.arrays import Floats, Indices, Mask
from certified_gp.exact.enclosure import Enclosure
from certified_gp.exact.numbers import finite, nearest_float
from certified_gp.gp.posterior import Posterior, Solver
from certified_gp.gp.state import moments
from certified_gp.outcomes.records import Step
from certified_gp.picking.selection import Selection
from certified_gp.problem.outcome import Outcome
from certified_gp.search.loop import initial_data

_DIGITS = 6
_PIXEL = 1e-3  # of a curve's range


class Curves(NamedTuple):
    """Approximate values. A score is NaN where no pick may be made, and so is whatever is not known."""

    mean: Floats
    deviation: Floats
    scores: Floats

    def take(self, positions: Indices) -> "Curves":
        return Curves(*(values[positions] for values in self))


def posteriors(outcome: Outcome) -> Iterator[Posterior]:
    """From the initial data to the last valid state. Each must be used before the next is taken."""
    if outcome.state is None:
        return
    problem, prior = outcome.problem, outcome.problem.prior()
    rows = min(len(outcome.trace), 2 * prior.size + 8)
    posterior = Solver(prior, outcome.backend, problem.max_precision, rows).posterior(initial_data(problem))
    while isinstance(posterior, Posterior):
        yield posterior
        if posterior.t == outcome.state.t:
            return
        posterior = posterior.after(*outcome.trace[posterior.t], finite(problem.noise_variance))


@np.errstate(all="ignore")
def curves(posterior: Posterior, indices: Indices, acquisition: Acquisition | None) -> Curves:
    mean, variance = _moments(posterior, indices)
    deviation, scores = np.sqrt(variance), np.full(len(indices), np.nan)
    if acquisition is not None:
        scores = (
            acquisition.sign * mean + nearest_float(acquisition.coefficient_bounds().midpoint) * deviation
        )
        if acquisition.eligible is not None:
            scores[~acquisition.eligible[indices]] = np.nan
    return Curves(mean, deviation, scores)


def margin(posterior: Posterior, acquisition: Acquisition, step: Step) -> Enclosure | None:
    """The pick's lead over the runner-up. None if the pick is behind, or has no rival but its duplicates.

    Rivals that the cheapest arithmetic cannot tell apart are left unordered, and the first stands for all.
    """
    if step.delta_floor:
        return None
    size, identity = posterior.prior.size, Selection(posterior, acquisition).scores.identity
    rest = np.ones(size, dtype=bool) if acquisition.eligible is None else acquisition.eligible.copy()
    rest[[i for i in posterior.prior.equal_sites(step.index) if identity(i) == identity(step.index)]] = False
    if not rest.any():
        return None
    rivals = Selection(posterior, replace(acquisition, eligible=rest))
    leaders = rivals.screened.indices
    if len(leaders) > 1:
        leaders = rivals.scores.narrow(next(posterior.levels()), leaders)
    pair = np.zeros(size, dtype=bool)
    pair[[step.index, leaders[0]]] = True
    return Selection(posterior, replace(acquisition, eligible=pair)).shortfall(leaders[0])[0].shortfall


def _moments(posterior: Posterior, indices: Indices) -> tuple[Floats, Floats]:
    """Middles of enclosures that are thinner than a drawn line, however ill-conditioned the step is."""
    bounds = np.full((4, len(indices)), np.nan)
    if (screen := posterior.screen()) is not None:
        bounds[:] = screen.moment_bounds(sharp=True, indices=indices)
    blurred = _blurred(bounds)
    if (sharper := posterior.sharper_screen(int(blurred.sum()))) is not None:
        bounds[:, blurred] = sharper.moment_bounds(indices=indices[blurred])
        blurred = _blurred(bounds)
    mean, variance = bounds[::2] / 2 + bounds[1::2] / 2
    found = moments(posterior, indices[blurred].tolist(), _DIGITS)[0]
    for position in np.flatnonzero(blurred):
        mean[position], variance[position] = (nearest_float(e.midpoint) for e in found[indices[position]])
    return mean, variance


def _blurred(bounds: Floats) -> Mask:
    sharp = np.ones(bounds.shape[1], dtype=bool)
    for low, high in (bounds[:2], np.sqrt(bounds[2:])):
        # Where a curve is all but constant, its own size sets the scale of the axis.
        extent = max(low.max() - high.min(), 1e-9 * np.abs(low).max())
        sharp &= high - low <= _PIXEL * extent
    return ~sharp
