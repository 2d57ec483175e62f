"""Findings about the model itself: it has no posterior, is degenerate, or asks for what it knows already."""

from collections.abc import Iterator

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.description import kernel_text
from certified_gp.auditing.findings.finding import REPEATED, Finding
from certified_gp.auditing.findings.remedies import advised, remedy_for_collapse
from certified_gp.auditing.snapshot import MAX_PRECISION, Library, Snapshot, Surrogate
from certified_gp.gp.posterior import Posterior
from certified_gp.judging.words import first_few
from certified_gp.kernels.approx import against
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.records import Stop
from certified_gp.status import Reason

_UNCORRELATED = 1e-6
_SAMPLED_CANDIDATES, _SAMPLED_SITES = 500, 64
# Two coordinates are the same within this share of their column's range, which allows for a transform.
_SAME = 1e-9
# Noise is negligible below this share of the observations' variance. A fit seldom takes it much lower than
# the first, and one who states more than the second means it.
_FITTED_NOISE, _STATED_NOISE = 1e-3, 2e-5


def of_stop(stop: Stop, library: Library) -> Finding:
    if stop.reason is Reason.KERNEL_INDEFINITE:
        cause = (
            "The kernel is not positive semidefinite on the candidates and observed points, so it defines no "
            "Gaussian process, and true variances can be negative. The witness u has uᵀKu < 0."
        )
        return advised("kernel-not-psd", cause, library)
    if stop.reason is Reason.COVARIANCE_SINGULAR and stop.witness is not None:
        cause = (
            "The observations' covariance matrix is exactly singular: without noise, observations "
            f"{first_few(map(str, stop.witness.indices))} depend on one another. So there is no posterior, "
            "and whatever the library returned comes from rounding or jitter."
        )
        return advised("singular-covariance", cause, library)
    if stop.reason.undecided:
        what = "The kernel was neither proved positive semidefinite nor refuted"
        if stop.reason is Reason.COVARIANCE_UNDECIDED:
            what = (
                "The observations' covariance matrix was neither proved positive definite nor shown singular"
            )
        advice = "Use a kernel that is positive semidefinite by its form, and some noise."
        return Finding(stop.reason.value, f"{what} within {MAX_PRECISION:,} bits.", advice)
    fault, _, advice = stop.message.replace("initial[", "observations[").rpartition(". ")
    return Finding(
        stop.reason.value, f"{fault}." if fault else advice, advice if fault else "Correct the model."
    )


def of_collapse(snapshot: Snapshot, posterior: Posterior) -> Iterator[Finding]:
    """Parts of the kernel under which most observations tell nothing of one another or of the candidates."""
    points, size = posterior.prior.points, len(snapshot.surrogate.candidates)
    sites = points.take([row.site for row in posterior.history.rows]).nearest
    if len(sites) < 2:
        return
    sample = points.take(np.s_[: size : -(-size // _SAMPLED_CANDIDATES)]).nearest
    for leaf in posterior.prior.kernel.leaves():
        if isinstance(leaf, kernels.RBF | kernels.Matern | kernels.RationalQuadratic) and leaf.variance > 0:
            if _isolated(leaf, sites, sites[:_SAMPLED_SITES]) < 0.5:
                continue
            if (share := _isolated(leaf, sites, sample)) >= 0.9:
                yield Finding(
                    "collapsed-length-scale",
                    f"The model is degenerate: under {kernel_text(leaf)}, {share:.0%} of the unobserved "
                    f"candidates have a correlation below {_UNCORRELATED:g} with every observation. That "
                    "length scale has collapsed, so they tie or nearly tie.",
                    remedy_for_collapse(snapshot.library, sites.shape[1]),
                )


@np.errstate(all="ignore")
def _isolated(leaf: kernels.Stationary, sites: Floats, others: Floats) -> float:
    """The share of `others` that are uncorrelated with each site that they do not coincide with."""
    shape = type(leaf)(**{name: getattr(leaf, name) for name in leaf.parameter_names}, dims=leaf.dims)
    correlations = against(shape, others)(sites).cross
    apart = correlations < 1 - 1e-12
    isolated = apart.any(axis=0) & (np.where(apart, correlations, 0).max(axis=0) < _UNCORRELATED)
    return float(isolated.mean())


@np.errstate(all="ignore")
def of_repeat(snapshot: Snapshot) -> list[Finding]:
    """A replicate under noise is worth making, so each output must show that it has none."""
    if snapshot.chosen is None or snapshot.deliberate == "random":
        return []
    rows = [_rows_at(model, snapshot.chosen) for model in snapshot.surrogates]
    if not all(map(len, rows)):
        return []
    reasons = [next(_why_useless(*pair), None) for pair in zip(snapshot.surrogates, rows, strict=True)]
    if None in reasons:
        return []
    times = f", a point that has been measured {len(rows[0]):,} times" * (len(rows[0]) > 1)
    cause = (
        f"The pick repeats observation {rows[0][0]}{times}. {reasons[0]}, so another adds next to nothing."
    )
    return [advised(REPEATED, cause, snapshot.library)]


def _rows_at(model: Surrogate, pick: int) -> Indices:
    x, point = model.x.nearest, model.candidates.nearest[pick]
    room = _SAME * np.ptp(np.vstack([x, point]), axis=0)
    return np.flatnonzero((np.abs(x - point) <= room).all(axis=1))


def _why_useless(model: Surrogate, rows: Indices) -> Iterator[str]:
    x, y = model.x.nearest, model.y.nearest
    sites, results = (len(np.unique(table, axis=0)) for table in (x, np.column_stack([x, y])))
    if results > sites:
        return
    is_fitted = model.fit is not None and any(each.role == "noise" for each in model.fit.hyperparameters)
    noise = np.broadcast_to(model.noise_variance.nearest, len(y))[rows].min()
    if sites < len(x):
        yield "Every repeat so far gave the same value again"
    elif noise <= (_FITTED_NOISE if is_fitted else _STATED_NOISE) * y.var():
        yield "The model has next to no noise"
