"""Findings about the numbers that a library returned: what is wrong with them, and how to mend it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from certified_gp.auditing.adapters.remedies import remedy
from certified_gp.auditing.causes import cause, jitter_finding, noise_finding
from certified_gp.auditing.digits import Digits
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import Accuracy, Finding
from certified_gp.gp.moment_table import MomentTable
from certified_gp.numbers.exact.arrays import Mask
from certified_gp.numbers.exact.scalars import shorten

# With fewer digits than this, causes are sought even if the step is healthy.
_FEW_DIGITS = 3
_FEW_DIGITS_WHEN_ITERATIVE = 7
_SAMPLED_SITES = 64


def of_lost_digits(
    snapshot: Snapshot, table: MomentTable, digits: Digits, serious: bool
) -> Iterator[Finding]:
    """Why predictions are off. `serious` says that they are inaccurate, or that they caused a miss."""
    few = _FEW_DIGITS_WHEN_ITERATIVE if snapshot.library.solver == "iterative" else _FEW_DIGITS
    if serious or digits.fewest < few or digits.accuracy is Accuracy.UNUSABLE:
        # The warning alone shows no harm: it may be from a fit, or of a factor that predictions never use.
        yield from warned_of_jitter(snapshot)
        floored = _floored(snapshot, table)
        if snapshot.library.stale_cache:
            # These are the predictions of another model, so they show nothing more about this one.
            return
        named = cause(snapshot, table, floored, serious)
        for finding in _floor_findings(snapshot, table, floored):
            # Clipping is a symptom, and is cured with its cause.
            is_symptom = finding.code == "variance-clipped"
            yield replace(finding, remedy=named.remedy) if named and is_symptom else finding
        if named is not None:
            yield named


def reported(snapshot: Snapshot) -> Iterator[Finding]:
    """What the library's own output shows, whatever the truth is."""
    library, given = snapshot.library, snapshot.predictions
    if library.error is not None:
        yield Finding(
            "prediction-failed",
            f"The library raised an error instead of predicting: {library.error}",
            remedy("prediction-failed", library),
        )
    for name in reversed(given.arrays()):
        if (bad := given.non_finite(name)).any():
            yield Finding(
                "non-finite-output",
                f"The predicted {name} is NaN or infinite at {_share(bad)}.",
                remedy("non-finite-output", library),
            )
    if (variances := given.variances()) is not None and (variances < 0).any():
        yield Finding(
            "negative-variance",
            f"The predicted variance is negative at {_share(variances < 0)}, down to "
            f"{np.nanmin(variances):.3g}.",
            remedy("negative-variance", library),
        )
    if library.stale_cache:
        yield Finding(
            "stale-cache",
            "The model predicts from a cache that its present parameters, data and settings do not give.",
            remedy("stale-cache", library),
        )


def warned_of_jitter(snapshot: Snapshot) -> Iterator[Finding]:
    for warning in snapshot.library.warnings:
        if "added jitter" in warning.lower():
            yield jitter_finding(snapshot, f"The library warned: {shorten(warning.rpartition(': ')[2])}.")


def _floored(snapshot: Snapshot, table: MomentTable) -> Mask:
    """Variances that are 0, at the library's floor, or share the least value though the true ones differ."""
    size, variances = len(snapshot.surrogate.candidates), snapshot.predictions.variances()
    if variances is None:
        return np.zeros(size, dtype=bool)
    floored: Mask = variances == 0
    if (floor := snapshot.library.variance_floor) is not None:
        floored |= np.isclose(variances, floor, rtol=1e-6, atol=0)
        return floored
    least = variances == variances.min()
    low, high = table.variance[:, :size][:, least]
    if len(low) > 2 and high.max() < variances.min() and high.min() < 0.99 * low.max():
        floored |= least
    return floored


def _floor_findings(snapshot: Snapshot, table: MomentTable, floored: Mask) -> Iterator[Finding]:
    variances = snapshot.predictions.variances()
    if variances is None:
        return
    table.settle(np.flatnonzero(floored)[:_SAMPLED_SITES])
    low, high = table.variance[:, : len(floored)]
    if (raised := floored & (high < 0.99 * variances)).any():
        # A floor of 10⁻⁸ of the largest variance moves no s by more than 10⁻⁴ of the largest s.
        floor, lowest = (
            variances[raised].max(),
            _approx_decade_below(max(high[raised].min(), 1e-8 * high.max())),
        )
        factor = 1 / _approx_decade_below(np.sqrt(lowest / floor))
        yield Finding(
            "variance-floor",
            f"Variances were raised to a floor of {floor:.3g} at {_share(floored)}, "
            f"where true ones are as small as {high[raised].min():.3g}. The floor is in the units of y, so "
            "picks depend on those units.",
            remedy("variance-floor", snapshot.library, lowest=lowest, factor=factor),
        )
    if (clipped := floored & (low > 1.01 * variances)).any():
        yield noise_finding(
            snapshot,
            "variance-clipped",
            f"Variances came out negative or next to 0 at {_share(floored)}, and were clipped to "
            f"{variances[clipped].max():.3g}. The true ones there are as large as {low[clipped].max():.3g}.",
        )


def _approx_decade_below(value: float) -> float:
    return float(10 ** np.floor(np.log10(max(value, 1e-300))))


def _share(mask: Mask) -> str:
    return f"{mask.sum():,} of {len(mask):,} candidates"
