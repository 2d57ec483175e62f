"""A local search for better points under the rules that no bound covers on a box. It proves nothing."""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.acquisitions.improvement import Improvement
from certified_gp.auditing.coordinates import approx_transferred
from certified_gp.auditing.posteriors import added_variance, conditioned
from certified_gp.auditing.rule import Rule, Samples
from certified_gp.auditing.scores import merit_bounds, objective_bounds
from certified_gp.auditing.snapshot import Snapshot, Surrogate
from certified_gp.domains.box import Box
from certified_gp.gp.rungs.base import Bounds
from certified_gp.judging.boxes.approx_model import ApproxPosterior
from certified_gp.judging.boxes.approx_search import local_maxima
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import nearest_float

_OBSERVED_STARTS = 4


class _Output:
    """One surrogate in floats. A slope in its prior mean is taken from the data and added to each mean."""

    def __init__(self, model: Surrogate) -> None:
        width = model.x.shape[1]
        slopes = np.zeros(width) if model.slopes is None else model.slopes.nearest
        level = replace(model, y=ExactArray.of(model.y.nearest - model.x.nearest @ slopes), slopes=None)
        self.posterior, self._slopes = (
            ApproxPosterior(conditioned(level), width),
            slopes * nearest_float(model.scale),
        )
        self._added = float(added_variance(model).nearest)

    def moments(self, points: Floats) -> Bounds:
        shift, variance, _ = self.posterior.moments(points)
        mean = nearest_float(self.posterior.origin) + shift + points @ self._slopes
        return Bounds(mean, mean, variance + self._added, variance + self._added)


@np.errstate(all="ignore")
def best_points(snapshot: Snapshot, rule: Rule, acquisition: Acquisition, box: Box, pick: int) -> Floats:
    """Local maxima of the rule, best first, as the objective's kernel reads them."""
    merits, model = approx_merits(snapshot, rule, acquisition), snapshot.surrogate
    starts = [
        model.candidates.nearest[[pick, int(np.fmax(merits(model.candidates.nearest), -np.inf).argmax())]]
    ]
    if len(model.x):
        starts.append(model.x.nearest[np.argsort(-merits(model.x.nearest), kind="stable")[:_OBSERVED_STARTS]])
    return local_maxima(merits, box, starts=np.concatenate(starts))[0]


def approx_merits(snapshot: Snapshot, rule: Rule, acquisition: Acquisition) -> Callable[[Floats], Floats]:
    outputs = [_Output(model) for model in snapshot.surrogates]
    space, *others = (model.space or () for model in snapshot.surrogates)

    def moments(points: Floats) -> list[Bounds]:
        rows = [points, *(approx_transferred(points, space, other) for other in others)]
        return [output.moments(own) for output, own in zip(outputs, rows, strict=True)]

    if (samples := rule.samples) is None or not isinstance(acquisition, Improvement):
        return lambda points: merit_bounds(snapshot, acquisition, moments(points), -1)
    draws, sign = samples.draws.nearest, acquisition.sign
    if samples.baseline is None:
        start = nearest_float(acquisition.gain(Fraction(0)))

        def gains(points: Floats) -> Floats:
            mean, _, variance, _ = objective_bounds(snapshot, moments(points))
            return start + sign * (mean[:, None] + np.sqrt(variance)[:, None] * draws[:, 0])

    else:
        baseline, posterior = samples.baseline.nearest, outputs[0].posterior
        lower, whiten = _rough_factor(posterior.covariance(baseline, baseline))
        values = outputs[0].moments(baseline).mean_low[:, None] + lower @ draws[:, :-1].T
        bests = (sign * values).max(axis=0) + nearest_float(rule.xi)

        def gains(points: Floats) -> Floats:
            mean, _, variance, _ = outputs[0].moments(points)
            shared = posterior.covariance(points, baseline) @ whiten
            own = np.sqrt(np.maximum(variance - (shared * shared).sum(axis=1), 0))
            return np.asarray(sign * (mean[:, None] + np.column_stack([shared, own]) @ draws.T) - bests)

    return lambda points: _log_smoothed_mean(gains(points), samples)


def _rough_factor(covariance: Floats) -> tuple[Floats, Floats]:
    """A Cholesky factor L, with a column of zeros wherever the pivot is lost in rounding, and L⁻ᵀ."""
    lower, rest = np.zeros_like(covariance), covariance.copy()
    for j in range(len(rest)):
        if rest[j, j] > 1e-12 * abs(covariance[j, j]):
            lower[j:, j] = rest[j:, j] / np.sqrt(rest[j, j])
            rest -= np.outer(lower[:, j], lower[:, j])
    return lower, np.linalg.pinv(np.nan_to_num(lower), rcond=1e-12).T


def _log_smoothed_mean(gains: Floats, samples: Samples) -> Floats:
    """Up to a constant. The bend of the softplus, a few τ wide, is left out where it is not all there is."""
    t = gains / nearest_float(samples.tau)
    if samples.fat:
        return np.asarray(np.log((np.maximum(t, 0) + 0.1 / (1 + t * t)).sum(axis=1)))
    return np.asarray(np.where(t.max(axis=1) > 1, np.log(np.maximum(t, 0).sum(axis=1)), t.max(axis=1) - 1))
