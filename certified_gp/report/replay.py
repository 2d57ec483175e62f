"""A finished run, gone over again for what a page shows and a result does not keep. It decides nothing."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from certified_gp.certify.acquisition import Acquisition
from certified_gp.certify.posterior import Posterior, Solver
from certified_gp.certify.prior import Prior
from certified_gp.certify.selection import Selection
from certified_gp.certify.state import moments
from certified_gp.model.arrays import Floats, Indices
from certified_gp.model.enclosure import Enclosure
from certified_gp.model.numbers import finite, nearest_float
from certified_gp.model.outcome import Outcome, Step
from certified_gp.search.loop import initial_data

_DIGITS = 3


@dataclass(frozen=True)
class Snapshot:
    """Approximate values at the ascending `indices`. A score is NaN where no pick may be made."""

    t: int
    step: Step | None
    indices: Indices
    mean: Floats
    deviation: Floats
    scores: Floats


def posteriors(outcome: Outcome) -> Iterator[Posterior]:
    """From the initial data to the last valid state. Each must be used before the next is taken."""
    if outcome.state is None:
        return
    problem, prior = outcome.problem, Prior.of(outcome.problem)
    rows = min(len(outcome.trace), 2 * prior.size + 8)
    posterior = Solver(prior, outcome.backend, problem.max_precision, rows).posterior(initial_data(problem))
    while isinstance(posterior, Posterior):
        yield posterior
        if posterior.t == outcome.state.t:
            return
        posterior = posterior.after(*outcome.trace[posterior.t], finite(problem.noise_variance))


@np.errstate(all="ignore")
def snapshot(
    posterior: Posterior, indices: Indices, step: Step | None, acquisition: Acquisition | None
) -> Snapshot:
    mean, variance = _moments(posterior, indices)
    deviation, scores = np.sqrt(variance), np.full(len(indices), np.nan)
    if acquisition is not None:
        scores = (
            acquisition.sign * mean + nearest_float(acquisition.coefficient_bounds().midpoint) * deviation
        )
        if acquisition.eligible is not None:
            scores[~acquisition.eligible[indices]] = np.nan
    return Snapshot(posterior.t, step, indices, mean, deviation, scores)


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
    if (screen := posterior.screen()) is not None:
        mean_low, mean_high, low, high = screen.moment_bounds(sharp=True, indices=indices)
        return mean_low / 2 + mean_high / 2, low / 2 + high / 2
    found = moments(posterior, indices.tolist(), _DIGITS)[0]
    middles = np.array([[nearest_float(part.midpoint) for part in found[i]] for i in indices.tolist()])
    return middles[:, 0], middles[:, 1]
