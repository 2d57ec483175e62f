"""Picks that repeat an experiment whose result is known already."""

from collections.abc import Iterator

import numpy as np

from certified_gp.auditing.adapters.remedies import remedy
from certified_gp.auditing.snapshot import Snapshot, Surrogate
from certified_gp.auditing.verdicts import REPEATED, Finding
from certified_gp.numbers.exact.arrays import Indices

# Two coordinates are the same within this share of their column's range, which allows for a transform.
_SAME = 1e-9
# Noise is negligible below this share of the observations' variance. A fit seldom takes it much lower than
# the first, and one who states more than the second means it.
_FITTED_NOISE, _STATED_NOISE = 1e-3, 2e-5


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
    return [Finding(REPEATED, cause, remedy(REPEATED, snapshot.library))]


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
