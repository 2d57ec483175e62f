"""The true posterior of a surrogate, in the user's units (proofs/audit.md, lemma U1)."""

import math
from dataclasses import replace

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.snapshot import Surrogate
from certified_gp.gp.model import GP, ConditionedGP
from certified_gp.gp.posterior import Posterior
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.records import Stop
from certified_gp.search.conditioning import posterior_of
from certified_gp.search.problem.problem import InitialObservation, Problem

# A tie that is still open here is far inside any tolerance, and more bits would only cost time.
MAX_PRECISION = 2048


def posterior_at_candidates(model: Surrogate) -> Posterior | Stop:
    if model.kernel.has_table:
        return posterior_of(as_problem(model))
    means = _prior_means(model, ExactArray.joined([model.candidates, model.x]))
    return conditioned(model).on(model.candidates, means=means, added=added_variance(model))


def conditioned(model: Surrogate) -> ConditionedGP:
    """Its own prior mean is the surrogate's only if that is constant. Otherwise `on` must be given it."""
    mean = 0 if model.prior_mean.shape else model.offset + model.scale * model.prior_mean.at()
    gp = GP(_kernel(model), model.noise_variance.affine(model.scale * model.scale), mean)
    return gp.condition(model.x, model.y.affine(model.scale, model.offset), max_precision=MAX_PRECISION)


def added_variance(model: Surrogate) -> ExactArray:
    return model.added_variance.affine(model.scale * model.scale)


def asked_at(model: Surrogate, points: ExactArray) -> Surrogate:
    """The same model with other candidates. Its prior mean and added variance must not be lists."""
    return replace(model, candidates=points, space=None)


def with_observed_points(model: Surrogate) -> Surrogate | None:
    """The observed points follow the candidates. None if the model does not say how to score them."""
    added = model.added_variance.distinct()
    if len(added) > 1 or model.kernel.has_table:
        return None
    means = model.prior_mean
    if means.shape:
        means = ExactArray.joined([means, means.take(np.s_[len(model.candidates) :])])
    points = ExactArray.joined([model.candidates, model.x])
    return replace(model, candidates=points, prior_mean=means, added_variance=ExactArray.of(added[0]))


def as_problem(model: Surrogate) -> Problem:
    """A search problem with no step left, which is the form that a certificate stores.

    A problem's observations are at candidates, so the observed points follow them and may not be picked.
    """
    size, (points, sites) = len(model.candidates), _points_and_sites(model)
    noises = model.noise_variance.affine(model.scale * model.scale)
    shared = not noises.shape or len(noises.distinct()) <= 1
    initial = [
        InitialObservation(
            site, model.offset + model.scale * model.y.at(row), None, None if shared else noises.at(row)
        )
        for row, site in enumerate(sites)
    ]
    added = added_variance(model)
    if added.shape:
        # The appended points are never scored, so any value will do for them.
        added = added.take(np.minimum(np.arange(len(points)), size - 1))
    return Problem(
        candidates=points,
        kernel=_kernel(model),
        mean=_prior_means(model, points),
        noise_variance=next(iter(noises.distinct()), 0) if shared else 0,
        initial=initial,
        horizon=len(initial),
        coefficients=None,
        limits={"max_precision": MAX_PRECISION},
        selectable=size if len(points) > size else None,
        added_variance=added if any(added.distinct()) else None,
    )


def _kernel(model: Surrogate) -> kernels.Kernel:
    return model.kernel if model.scale == 1 else kernels.Constant(model.scale * model.scale) * model.kernel


def _points_and_sites(model: Surrogate) -> tuple[ExactArray, list[int]]:
    size, t = len(model.candidates), len(model.x)
    points = ExactArray.joined([model.candidates, model.x])
    if not model.kernel.has_table:
        return points, list(range(size, size + t))
    sites = [min(points.equal_rows(size + row).tolist(), default=size) for row in range(t)]
    if any(site >= size for site in sites):
        raise InputError(
            "a matrix kernel has values at the candidates only, so each observation must be at one"
        )
    return points.take(np.s_[:size]), sites


def _prior_means(model: Surrogate, points: ExactArray) -> ExactArray:
    means = model.prior_mean.take(np.s_[: len(points)]) if model.prior_mean.shape else model.prior_mean
    if model.slopes is not None:
        if points.first_non_finite() is not None:
            return ExactArray.of(math.nan)
        slopes = model.slopes.values()
        means = ExactArray.of_numbers(
            [
                sum(
                    (slope * x for slope, x in zip(slopes, points.row(index), strict=True) if slope),
                    means.at(index) if means.shape else means.at(),
                )
                for index in range(len(points))
            ]
        )
    return means.affine(model.scale, model.offset)
