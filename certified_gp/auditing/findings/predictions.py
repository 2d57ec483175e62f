"""Findings about the numbers that a library returned: what is wrong with them, and how to mend it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from certified_gp.auditing.digits import Accuracy, Digits
from certified_gp.auditing.findings.causes import approx_cause
from certified_gp.auditing.findings.finding import Finding
from certified_gp.auditing.findings.remedies import advised, cured_by_noise, of_jitter
from certified_gp.auditing.likelihood import LikelihoodAudit
from certified_gp.auditing.snapshot import Library, Surrogate
from certified_gp.gp.moment_table import MomentTable
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import counted, rounded_text, shorten

# With fewer digits than this, causes are sought even if the step is healthy.
_FEW_DIGITS = 3
_FEW_DIGITS_WHEN_ITERATIVE = 7
_SAMPLED_SITES = 64


def reported(model: Surrogate, library: Library) -> Iterator[Finding]:
    """What the library's own output shows, whatever the truth is."""
    given = model.predictions
    if library.error is not None:
        cause = f"The library raised an error instead of predicting: {library.error}"
        yield advised("prediction-failed", cause, library)
    for name in reversed(given.arrays()):
        if (bad := given.non_finite(name)).any():
            cause = f"The predicted {name} is NaN or infinite at {_share(bad)}."
            yield advised("non-finite-output", cause, library)
    if (variances := given.variances()) is not None and (negative := variances < 0).any():
        cause = (
            f"The predicted variance is negative at {_share(negative)}, down to {np.nanmin(variances):.3g}."
        )
        yield advised("negative-variance", cause, library)
    if library.stale_cache:
        cause = "The model predicts from a cache that its present parameters, data and settings do not give."
        yield advised("stale-cache", cause, library)


def warned_of_jitter(model: Surrogate, library: Library) -> Iterator[Finding]:
    for warning in library.warnings:
        if "added jitter" in warning.lower():
            yield of_jitter(f"The library warned: {shorten(warning.rpartition(': ')[2])}.", model, library)


def of_predictions(
    model: Surrogate, library: Library, table: MomentTable, digits: Digits, is_suspect: bool
) -> Iterator[Finding]:
    """Those of one output. `is_suspect` says that they may have caused a miss or a wrong score."""
    yield from reported(model, library)
    serious = is_suspect or digits.accuracy is Accuracy.INACCURATE
    few = _FEW_DIGITS_WHEN_ITERATIVE if library.solver == "iterative" else _FEW_DIGITS
    if not (serious or digits.fewest < few or digits.accuracy is Accuracy.UNUSABLE):
        return
    # The warning alone shows no harm: it may be from a fit, or of a factor that predictions never use.
    yield from warned_of_jitter(model, library)
    if library.stale_cache:
        return  # these are the predictions of another model, so they show nothing more about this one
    if (variances := model.predictions.variances()) is None:
        variances = np.full(len(model.candidates), np.nan)
    floored = _floored(variances, library.variance_floor, table)
    named = approx_cause(model, library, table, floored, serious)
    table.settle(np.flatnonzero(floored)[:_SAMPLED_SITES])
    low, high = table.variance[:, : len(floored)]
    if (raised := floored & (high < 0.99 * variances)).any():
        floor, least = variances[raised].max(), high[raised].min()
        # A floor of 10⁻⁸ of the largest variance moves no s by more than 10⁻⁴ of the largest s.
        lowest = _approx_decade_below(max(least, 1e-8 * high.max()))
        cause = (
            f"Variances were raised to a floor of {floor:.3g} at {_share(floored)}, where true ones are as "
            f"small as {least:.3g}. The floor is in the units of y, so picks depend on those units."
        )
        factor = 1 / _approx_decade_below(np.sqrt(lowest / floor))
        yield advised("variance-floor", cause, library, lowest=lowest, factor=factor)
    if (clipped := floored & (low > 1.01 * variances)).any():
        cause = (
            f"Variances came out negative or next to 0 at {_share(floored)}, and were clipped to "
            f"{variances[clipped].max():.3g}. The true ones there are as large as {low[clipped].max():.3g}."
        )
        # Clipping is a symptom, and is cured with its cause.
        symptom = cured_by_noise("variance-clipped", cause, model, library)
        yield symptom if named is None else replace(symptom, remedy=named.remedy)
    if named is not None:
        yield named


def of_likelihood(found: LikelihoodAudit, library: Library, rows: int) -> Iterator[Finding]:
    if found.accuracy not in (Accuracy.INACCURATE, Accuracy.UNUSABLE):
        return
    is_finite = found.accuracy is Accuracy.INACCURATE
    wrong = f"off by at least {rounded_text(found.error, 3, -1)}" if is_finite else "not finite"
    cause = f"The library's log marginal likelihood is {wrong}, so a fit that relies on it may go astray."
    if library.solver == "iterative":
        cause += f" With {rows:,} rows, the library estimates it from random numbers."
    code = "likelihood-estimated" if library.solver == "iterative" else "likelihood-inaccurate"
    yield advised(code, cause, library, rows=rows)


def _floored(variances: Floats, floor: float | None, table: MomentTable) -> Mask:
    """Variances that are 0, at the library's floor, or share the least value though the true ones differ."""
    floored: Mask = variances == 0
    if floor is not None:
        return floored | np.isclose(variances, floor, rtol=1e-6, atol=0)
    least = variances == variances.min()
    low, high = table.variance[:, : len(variances)][:, least]
    if len(low) > 2 and high.max() < variances.min() and high.min() < 0.99 * low.max():
        floored |= least
    return floored


def _approx_decade_below(value: float) -> float:
    return float(10 ** np.floor(np.log10(max(value, 1e-300))))


def _share(mask: Mask) -> str:
    return f"{mask.sum():,} of {counted(len(mask), 'candidate')}"
