"""Why digits were lost. A cause is named only if an experiment on the same model bears it out."""

import numpy as np

from certified_gp.auditing.control import Control
from certified_gp.auditing.digits import THRESHOLD
from certified_gp.auditing.findings.finding import Finding
from certified_gp.auditing.findings.remedies import advised, cured_by_noise, of_jitter
from certified_gp.auditing.snapshot import Library, Surrogate
from certified_gp.gp.moment_table import MomentTable
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.scalars import nearest_float

_SAMPLE = 8
# One error explains another within this factor, and is clearly smaller beyond it.
_CLEARLY = 30
_JITTERS = [10.0**power for power in range(-12, -1)]
_MOST_ROWS_FOR_JITTER = 1500


@np.errstate(all="ignore")
def approx_cause(
    model: Surrogate, library: Library, table: MomentTable, altered: Mask, serious: bool
) -> Finding | None:
    """`altered` variances were raised to a floor, so they say nothing of the solver."""
    given, size = model.predictions, len(altered)
    missing = np.full(size, np.nan)
    variances = given.variances()
    reported = np.array(
        [missing if given.mean is None else given.mean, missing if variances is None else variances]
    )
    # A variance that was clipped from below still shows an error at least as large as the true value.
    reported[1, altered & ~(reported[1] < table.variance[0, :size])] = np.nan
    indices = _worst(table, reported)
    if (control := Control.build(table, indices)) is None:
        return None
    table.settle(indices)
    reported, truth = reported[:, indices], _middles(table)[:, indices]

    def distance(first: Floats, second: Floats) -> Floats:
        """The largest difference of the means, and of the variances, over those that were reported."""
        gaps = np.where(np.isfinite(reported), np.nan_to_num(np.abs(first - second), nan=np.inf), 0)
        return np.asarray(gaps.max(axis=1))

    error, plain = distance(reported, truth), distance(control.moments(), truth)
    # Once a floor is set aside, what is left may be too small to need a cause.
    harm = np.abs(reported - truth) / [np.full(len(indices), 0.1 * np.sqrt(control.scale)), truth[1]]
    if altered.any() and not (harm > THRESHOLD).any():
        return None
    rounding = np.abs(truth).max(axis=1) * 100 * np.finfo(library.precision).eps
    lost = (error > _CLEARLY * plain) & (error > rounding)
    single = distance(control.moments("float32"), truth) if library.precision == "float32" else plain
    unexplained = lost & (error > _CLEARLY * single)
    if unexplained.any() and control.rows <= _MOST_ROWS_FOR_JITTER:
        for jitter in _JITTERS:
            moments = control.moments(jitter=jitter * nearest_float(model.scale**2))
            if (_CLEARLY * distance(reported, moments) < error)[unexplained].all():
                cause = (
                    f"The predictions match those with {jitter:g} added to the covariance matrix's diagonal."
                )
                return of_jitter(cause, model, library, jitter)
    ratios = np.where(error > 0, error / np.maximum(plain, 1e-16 * np.abs(truth).max(axis=1)), 0)
    more = np.log10(np.clip(ratios.max(), 10, 1e16))
    gain = f"A plain float64 Cholesky solve of the same model keeps about {more:.0f} more digits."
    if unexplained.any() and library.solver == "iterative":
        cause = f"With {control.rows:,} rows the library solves iteratively, and it stopped short. {gain}"
        return advised("iterative-solver", cause, library, rows=control.rows)
    if unexplained.any() and library.solver == "explicit-inverse":
        cause = (
            "The library multiplies by an explicit inverse of the observations' covariance matrix, whose "
            f"condition number is about {control.condition_number():.0e}. {gain}"
        )
        return cured_by_noise("explicit-inverse", cause, model, library)
    if library.precision == "float32" and (error > _CLEARLY * plain).any():
        return advised("float32", f"The model computes in float32. {gain}", library)
    if serious and not lost.any() and (error > rounding).any() and control.condition_number() > 1e8:
        cause = (
            "The observations' covariance matrix has a condition number of about "
            f"{control.condition_number():.0e}, and a plain float64 Cholesky solve "
            f"{'loses about as many digits' if np.isfinite(plain).all() else 'fails'}."
        )
        return cured_by_noise("ill-conditioned", cause, model, library)
    return None


def _middles(table: MomentTable) -> Floats:
    return np.array([table.mean.mean(axis=0), table.variance.mean(axis=0)])


def _worst(table: MomentTable, reported: Floats) -> Indices:
    """The candidates whose means, and whose variances, seem furthest off."""
    errors = np.nan_to_num(np.abs(reported - _middles(table)[:, : reported.shape[1]]), nan=-1, posinf=-1)
    return np.unique(np.argsort(-errors, axis=1, kind="stable")[:, :_SAMPLE])
