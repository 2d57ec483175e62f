"""Where each equation is used, so that a study can replace one and leave the rest."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certified_gp.pesc import equations
from certified_gp.pesc.equations import Arithmetic, Number

Signs: TypeAlias = NDArray[np.int8]
"""For each variable: 0 if it is uncertain, 1 if it is surely ≥ 0, −1 if it is surely < 0."""


class Update(NamedTuple):
    """What one task's sites do to its posterior. Column x of `columns` is their covariance with x.

    `points` are the places of the represented points. `with_star` is the posterior covariance of each
    candidate with the last of them, x*. Only the objective needs it.
    """

    points: list[int]
    columns: Number
    pull: Number
    reduction: Number
    with_star: Number | None


def optimality_derivatives(
    alpha: Number, variance: Number, signs: Signs, ops: Arithmetic
) -> tuple[Number, Number]:
    """(d1, d2) of optimality factors. A certain variable has an infinite alpha, so both are 0."""
    limit = np.where(signs == 0, alpha, np.where(signs > 0, np.inf, -np.inf))
    beta, constraint_betas = equations.optimality_slopes(limit[0], list(limit[1:]), ops)
    return equations.derivatives(alpha, np.stack([beta, *constraint_betas]), variance, ops)


class Formulas:
    """The corrected equations by role. `reports/pesc_misprints.py` overrides one at a time.

    Only float computations accept a subclass. Certified scores always use `CORRECTED`.
    """

    optimality_cavity = staticmethod(equations.cavity)
    optimality_site = staticmethod(equations.site)
    feasibility_cavity = staticmethod(equations.cavity)
    feasibility_slope = staticmethod(equations.feasibility_slope)
    feasibility_site = staticmethod(equations.site)
    damp = staticmethod(equations.damp)
    candidate_derivatives = staticmethod(optimality_derivatives)
    candidate_constraint_variance = staticmethod(equations.tilted_variance)
    entropy_drop = staticmethod(equations.entropy_drop)

    @staticmethod
    def alpha(mc: Number, vc: Number, m: Number, v: Number, ops: Arithmetic) -> Number:
        """Of the cavity (mc, vc) and the marginal (m, v), only the cavity enters."""
        return equations.standardised(mc, vc, ops)

    @staticmethod
    def propagate(task: Number, update: Update) -> tuple[Number, Number, Number]:
        """Each candidate's mean, variance and covariance with x* under q, for a `TaskPosterior`."""
        points, columns, pull, reduction, with_star = update
        mean = equations.propagate_mean(task.mean, columns, pull, task.ops)
        variance = equations.propagate_covariance(task.variance, columns, reduction, columns, task.ops)
        if with_star is not None:
            with_star = equations.propagate_covariance(
                with_star, columns, reduction, columns[:, points[-1:]], task.ops
            )
        return mean, variance, with_star

    @staticmethod
    def predictive_variance(task: Number) -> Number:
        """Each candidate's, before any minimiser is supposed, for a `TaskPosterior`."""
        return equations.predictive_variance(task.variance, task.noise)


CORRECTED = Formulas()
