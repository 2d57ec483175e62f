"""What in a case sets off a bug. The back end is run again with one trait of the case taken away."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from certified_gp.testing.case import Case
from certified_gp.testing.failures import OracleFailure

_CASES = 4


def cures(failed: Sequence[tuple[Case, OracleFailure]], passes: Callable[[Case, Case], bool]) -> list[str]:
    """The changes after which each of a few failed cases passes. `passes` takes it, and its changed copy."""
    found: list[str] | None = None
    for case, error in failed[:: -(-len(failed) // _CASES)]:
        found = [
            words
            for words, changes in _changes(case, error)
            if (found is None or words in found) and passes(case, case.replace(**changes))
        ]
    return found or []


def _changes(case: Case, error: OracleFailure) -> Iterator[tuple[str, dict[str, Any]]]:
    def rows(kept: Any) -> dict[str, Any]:
        noise = case.noise_variance
        return {
            "x": case.x[kept],
            "y": case.y[kept],
            "noise_variance": noise[kept] if np.ndim(noise) else noise,
        }

    if case.prior_mean:
        shifted = {"y": case.y - case.prior_mean, "best": case.best - case.prior_mean}
        yield "the prior mean is 0", {"prior_mean": 0, **shifted}
    firsts = np.unique(case.x, axis=0, return_index=True)[1]
    if len(firsts) < len(case.x):
        yield "no point is observed twice", rows(np.sort(firsts))
    elif (firsts != np.sort(firsts)).any():
        yield "the observations are sorted by x", rows(firsts)
    if len(case.x) > 16:
        yield "there are only 16 observations", rows(slice(16))
    if len(case.candidates) > 1 and error.candidate is not None and error.quantities != ("pick",):
        yield (
            "the candidate that was wrong is the only one",
            {"candidates": case.candidates[[error.candidate]]},
        )
    least = np.vstack([case.x, case.candidates]).min(axis=0)
    if (least < 0).any() or (least > 100 * np.ptp(np.vstack([case.x, case.candidates]))).any():
        yield (
            "the coordinates are moved to start at 0",
            {"x": case.x - least, "candidates": case.candidates - least},
        )
    if isinstance(lengths := case.kernel.get("lengthscale"), list):
        yield "all columns have one length scale", {"kernel": {**case.kernel, "lengthscale": min(lengths)}}
    if np.ndim(case.noise_variance) and len(case.y):
        yield "all observations have one noise variance", {"noise_variance": case.noise_variance.max()}
    if case.xi:
        yield "xi is 0", {"xi": 0}
