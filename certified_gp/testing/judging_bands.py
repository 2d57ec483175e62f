"""Claims about covariances, likelihoods, gradients and log scores, and the picks made from those."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, brief, nearest_float
from certified_gp.testing.bands import Band, ErrorBand, Extent, can_lead
from certified_gp.testing.judging import Objection, aligned, shown, site
from certified_gp.testing.quantities import DIGITS, LIKELIHOOD_GRADIENT, SAMPLED, TITLES, CaseTruth

_STEPS = DIGITS[:3]
_OPEN = f"is neither proved right nor wrong: {_STEPS[-1]} digits do not settle it. Allow a larger tolerance."


def judge_quantity(
    truth: CaseTruth, quantity: str, values: Sequence[Number], tolerance: Fraction
) -> Objection | None:
    """The worst of the numbers that are found false, or else one that stays open."""
    for digits in _STEPS:
        bands = {i: band for i, band in enumerate(truth.bands(quantity, tolerance, digits)) if band}
        unproved = [i for i, band in bands.items() if not band.inner.holds(values[i])]
        if not unproved:
            return None
        if false := [i for i in unproved if not bands[i].outer.holds(values[i])]:
            break
    worst = max(false, key=lambda i: _excess(values[i], bands[i])) if false else unproved[0]
    position = [int(i) for i in np.unravel_index(worst, truth.judged_shapes[quantity] or (1,))]
    axes = SAMPLED.get(quantity, 0)
    position[:axes] = [truth.sample[place] for place in position[:axes]]
    candidate = None if quantity.startswith("log_likelihood") else position[0]
    rows = {} if candidate is None else {"at": site(truth, candidate)}
    lines = [
        f"{_subject(truth, quantity, position)} {'is wrong.' if false else _OPEN}",
        aligned({**rows, **_figures(values[worst], bands[worst])}),
    ]
    if len(false) > 1:
        lines.append(f"It is the worst of at least {len(false):,} values that fail.")
    return Objection("\n".join(lines), undecided=not false, index=candidate)


def judge_improvement_pick(truth: CaseTruth, rule: str, pick: int, tolerance: Fraction) -> Objection | None:
    """The pick passes if accepted values of log EI or log PI could make it a maximiser (lemma O6)."""
    indices = list(range(truth.count))
    if len(truth.sample) < truth.count:
        # Among so many candidates, the best one alone nearly always settles it.
        if (leaders := truth.selection.maximiser().indices) == [pick]:
            return None
        if can_lead(truth.log_bands(rule, tolerance, _STEPS[0], [pick, leaders[0]]), 0) is False:
            indices = [pick, leaders[0]]
    for digits in _STEPS:
        bands = dict(zip(indices, truth.log_bands(rule, tolerance, digits, indices), strict=True))
        if (verdict := can_lead(list(bands.values()), indices.index(pick))) is not None:
            break
    if verdict:
        return None
    rival, title = max(bands, key=lambda index: bands[index].outer.low), TITLES[f"log_{rule}"]
    rows = {
        label: f"{site(truth, index)}, where {title} is {_true(bands[index].truth, 8)}"
        for label, index in (("pick", pick), ("rival", rival))
    }
    said = f"is wrong. Candidate {rival} beats it by more than the allowed errors can explain."
    message = f"The pick, candidate {pick}, {_OPEN if verdict is None else said}\n{aligned(rows)}"
    return Objection(message, undecided=verdict is None, index=pick)


def _excess(value: Number, band: Band) -> Number:
    """How far the value lies outside the band, in allowed errors if there is one."""
    nearest = band.outer.low if value < band.outer.low else band.outer.high
    if isinstance(value, float) or isinstance(nearest, float):
        return math.inf
    return abs(value - nearest) / ((isinstance(band, ErrorBand) and band.allowed) or 1)


def _subject(truth: CaseTruth, quantity: str, position: list[int]) -> str:
    key, _, name = quantity.partition("/")
    if key == LIKELIHOOD_GRADIENT:
        return f"The {TITLES[key]} in {name}{position if truth.shapes[quantity] else ''}"
    if key == "covariance":
        return "The covariance of candidates {} and {}".format(*position)
    if key.endswith("gradient"):
        return f"The {TITLES[key]} of candidate {position[0]} along column {position[1]}"
    return f"The {TITLES[key]}" + (f" of candidate {position[0]}" if truth.shapes[quantity] else "")


def _figures(value: Number, band: Band) -> dict[str, str]:
    rows = {"got": repr(nearest_float(value)), "true": _true(band.truth, 15)}
    if not isinstance(band, ErrorBand):
        return {**rows, "allowed": "from {!r} to {!r}".format(*map(nearest_float, band.outer))}
    if not isinstance(value, float):
        rows["error"] = brief(abs(value - band.enclosure.midpoint), 3)
    return {**rows, "allowed": brief(band.allowed, 3)}


def _true(span: Extent, digits: int) -> str:
    """To `digits` digits if it has them, and else as an interval."""
    low, high = span
    if isinstance(low, float) or isinstance(high, float):
        return "-inf" if high == -math.inf else f"at most {brief(high, digits)}"
    value = Enclosure(low, high)
    return shown(value, digits) if value.width * 10**digits <= value.magnitude else str(value)
