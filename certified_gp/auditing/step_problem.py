"""A snapshot as a search problem with one step left, in the user's units."""

import math
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.snapshot import Snapshot, Surrogate
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError
from certified_gp.problem.problem import InitialObservation, Problem
from certified_gp.problem.selectors import Replay

# A tie that is still open here is far inside any tolerance, and more bits would only cost time.
MAX_PRECISION = 2048


def step_problem(snapshot: Snapshot, pick: int | None) -> Problem:
    """The observed points follow the candidates, and may not be picked. Without a pick there is no step."""
    model = snapshot.surrogate
    size, t, squared_scale = len(model.candidates), len(model.y), model.scale * model.scale
    points, sites = _points_and_sites(model)
    noises = model.noise_variance.affine(squared_scale)
    shared = not noises.shape or len(noises.distinct()) <= 1
    initial = [
        InitialObservation(
            site, model.offset + model.scale * model.y.at(row), None, None if shared else noises.at(row)
        )
        for row, site in enumerate(sites)
    ]
    added = model.added_variance.affine(squared_scale)
    if added.shape:
        # The appended points are never scored, so any value will do for them.
        added = added.take(np.minimum(np.arange(len(points)), size - 1))
    rule = snapshot.rule
    coefficients: Any = rule and (rule.kappa if rule.beta is None else {"beta": rule.beta})
    return Problem(
        candidates=points,
        kernel=model.kernel if squared_scale == 1 else kernels.Constant(squared_scale) * model.kernel,
        mean=_prior_means(model, points).affine(model.scale, model.offset),
        noise_variance=next(iter(noises.distinct()), 0) if shared else 0,
        initial=initial,
        horizon=t + (pick is not None),
        coefficients=None if pick is None else coefficients,
        selector=None if pick is None else Replay([pick]),
        limits={"max_precision": MAX_PRECISION},
        minimize=rule is not None and rule.minimize and pick is not None,
        selectable=size if len(points) > size else None,
        added_variance=added if any(added.distinct()) else None,
    )


def _points_and_sites(model: Surrogate) -> tuple[ExactArray, list[int]]:
    size, t = len(model.candidates), len(model.x)
    points = stacked(model.candidates, model.x)
    if not any(isinstance(leaf, kernels.Matrix) for leaf in model.kernel.leaves()):
        return points, list(range(size, size + t))
    sites = [min(points.equal_rows(size + row).tolist(), default=size) for row in range(t)]
    if any(site >= size for site in sites):
        raise InputError(
            "a matrix kernel has values at the candidates only, so each observation must be at one"
        )
    return points.take(np.s_[:size]), sites


def stacked(first: ExactArray, second: ExactArray) -> ExactArray:
    return ExactArray.joined([first, second])


def _prior_means(model: Surrogate, points: ExactArray) -> ExactArray:
    means = model.prior_mean.take(np.s_[: len(points)]) if model.prior_mean.shape else model.prior_mean
    if model.slopes is None:
        return means
    if points.first_non_finite() is not None:
        return ExactArray.of(math.nan)
    slopes = [model.slopes.at(column) for column in range(len(model.slopes))]
    values = [
        sum(
            (slope * x for slope, x in zip(slopes, points.row(index), strict=True) if slope),
            means.at(index) if means.shape else means.at(),
        )
        for index in range(len(points))
    ]
    return ExactArray.of_numbers(values)
