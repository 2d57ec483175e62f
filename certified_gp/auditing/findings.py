"""Findings: a cause and a remedy, each given only where there is evidence for it."""

from collections.abc import Iterable, Iterator

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.decision import Decision
from certified_gp.auditing.description import kernel_text
from certified_gp.auditing.digits import Digits
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.step_problem import MAX_PRECISION
from certified_gp.auditing.symptoms import of_lost_digits, reported, warned_of_jitter
from certified_gp.auditing.verdicts import Accuracy, AuditVerdict, Finding
from certified_gp.exact.arrays import ExactArray
from certified_gp.gp.moment_table import MomentTable
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.outcomes.records import Stop
from certified_gp.outcomes.status import Reason

_UNCORRELATED = 1e-6
_SAMPLED_CANDIDATES, _SAMPLED_SITES = 500, 64


def without_posterior(snapshot: Snapshot, stop: Stop) -> tuple[Finding, ...]:
    return _distinct([_stopped(snapshot, stop), *reported(snapshot), *warned_of_jitter(snapshot)])


def with_posterior(
    snapshot: Snapshot, table: MomentTable, decision: Decision, digits: Digits
) -> tuple[Finding, ...]:
    missed = decision.verdict is AuditVerdict.MISS
    other_rule = list(_other_rule(snapshot, decision)) if missed else []
    found = [*other_rule, *reported(snapshot)]
    serious = (missed and not other_rule) or digits.accuracy is Accuracy.INACCURATE
    found += of_lost_digits(snapshot, table, digits, serious)
    found += _collapsed(table, len(snapshot.surrogate.candidates))
    return _distinct(found)


def _distinct(found: Iterable[Finding]) -> tuple[Finding, ...]:
    return tuple({finding.code: finding for finding in found}.values())


def _stopped(snapshot: Snapshot, stop: Stop) -> Finding:
    if stop.reason is Reason.KERNEL_INDEFINITE:
        return Finding(
            "kernel-not-psd",
            "The kernel is not PSD on the candidates and observed points, so it defines no Gaussian process "
            "and true variances can be negative. The witness u has uᵀKu < 0.",
            "Use a kernel that is PSD by its form. ExpSineSquared is so in one dimension only: in more, "
            "multiply one periodic kernel for each column.",
        )
    if stop.reason is Reason.COVARIANCE_SINGULAR and stop.witness is not None:
        rows = ", ".join(map(str, stop.witness.indices[:8])) + ", ..." * (len(stop.witness.indices) > 8)
        return Finding(
            "singular-covariance",
            f"C_t is exactly singular: without noise, observations {rows} depend on one another. So there is "
            "no posterior, and whatever the library returned comes from rounding or jitter.",
            "Give the model some noise, or remove repeated points.",
        )
    if stop.reason.undecided:
        what = "The kernel was neither proved PSD nor refuted"
        if stop.reason is Reason.COVARIANCE_UNDECIDED:
            what = "C_t was neither proved positive definite nor shown singular"
        remedy = "Use a kernel that is PSD by its form, and some noise."
        return Finding(stop.reason.value, f"{what} within {MAX_PRECISION:,} bits.", remedy)
    fault, _, remedy = stop.message.rpartition(". ")
    return Finding(stop.reason.value, f"{fault}.".replace("initial[", "observations["), remedy)


def _other_rule(snapshot: Snapshot, decision: Decision) -> Iterator[Finding]:
    scores, pick = snapshot.library_scores(), snapshot.chosen
    if scores is None or pick is None or decision.tolerance is None or not np.isfinite(scores).all():
        return
    if (gap := float(scores.max() - scores[pick])) > decision.tolerance:
        yield Finding(
            "not-the-library-maximiser",
            f"The library's own scores put candidate {scores.argmax()} above the pick, by {gap:.3g}.",
            "Check the coefficient and the direction given to the audit, and leave out candidates that could "
            "not be picked. If an optimiser made the pick, give it more restarts.",
        )


def _collapsed(table: MomentTable, size: int) -> Iterator[Finding]:
    """Parts of the kernel under which most observations tell nothing of one another or of the candidates."""
    points = table.prior.points.nearest
    sites = points[[row.site for row in table.posterior.history.rows]]
    if len(sites) < 2:
        return
    sample = points[:size][:: -(-size // _SAMPLED_CANDIDATES)]
    for leaf in table.prior.kernel.leaves():
        if isinstance(leaf, kernels.RBF | kernels.Matern | kernels.RationalQuadratic) and leaf.variance > 0:
            if _isolated(leaf, sites, sites[:_SAMPLED_SITES]) < 0.5:
                continue
            if (share := _isolated(leaf, sites, sample)) >= 0.9:
                yield Finding(
                    "collapsed-length-scale",
                    f"The model is degenerate: under {kernel_text(leaf)}, {share:.0%} of the unobserved "
                    f"candidates have a correlation below {_UNCORRELATED:g} with every observation. That "
                    "length scale has collapsed, so they tie or nearly tie.",
                    "Standardise y, scale the inputs, or raise the length scale's lower bound.",
                )


def _isolated(leaf: kernels.Stationary, sites: np.ndarray, others: np.ndarray) -> float:
    """The share of `others` that are uncorrelated with each site that they do not coincide with."""
    shape = leaf
    if isinstance(leaf, kernels.Matern) and leaf.nu % 1 != 0.5:
        # Floats cover half-integer orders only, and the lowest of those decays most slowly.
        shape = kernels.Matern(0.5, leaf.lengthscale, variance=leaf.variance, dims=leaf.dims)
    kernel = FloatKernel.build(shape, ExactArray(np.concatenate([sites, others])))
    if kernel is None:
        return 0
    rows = np.arange(len(sites))
    correlations = kernel.block(rows, len(sites) + np.arange(len(others))) / kernel.diagonal
    apart = correlations < 1 - 1e-12
    isolated = apart.any(axis=0) & (np.where(apart, correlations, 0).max(axis=0) < _UNCORRELATED)
    return float(isolated.mean())
