"""Test vectors for back ends in any language: the bundled cases with their proved answers.

The file is `{"format": "certified-gp/vectors/1", "about", "vectors": [...]}`. Each JSON number stands for
the double nearest to it, so read it with a parser that rounds correctly and keeps subnormal numbers. Indices
start at 0. The inputs and the `nearest` values are the same on every machine.

- `name`, `grade`, `condition`: The name is `kernel/situation/draw`, followed by any `/float32`, `/ei` or
  `/pi`. The condition number has two digits.
- `case`: The arguments of a `Case`. `acquisition`, `best`, `xi` and `dtype` are left out at their defaults.
  Past 40 candidates it has a `sample`, and the costly quantities below are for those candidates only.
- `improvement`: The `best` and `xi` that log EI and log PI use.
- `Q.nearest`, for each quantity Q that a back end can return: The true values, correctly rounded to doubles
  (lemma O1). Zero has no sign. `null` is −∞ in a logarithm, and in a gradient it marks a derivative that is
  not judged.
- `mean.enclosure`, `variance.enclosure`: `[low, high]` around each true value, as decimal strings of 25
  digits, in steps no finer than 10⁻³³⁰.
- `picks.maximisers`, `picks.first_maximiser`: Every candidate whose score is exactly the best, and the first
  of them.
- `picks.acceptable`: Every pick that the default tolerance accepts. For UCB, those are within
  `allowed.shortfall` of the best score.
- `allowed.Q_error`: The absolute errors that the default tolerance allows, in the shape of Q. `mean_error`
  is one number for all candidates.
- `allowed.log_ei_range`, `allowed.log_pi_range`: `[low, high]` for each candidate, in place of an error.
"""

import json
import math
from collections.abc import Iterable
from decimal import Decimal
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.judging.effort import Effort
from certified_gp.judging.judge import judge
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import UndecidedError
from certified_gp.numbers.exact.scalars import Number, floor_log, nearest_float
from certified_gp.status import Backend
from certified_gp.testing.answers import nested
from certified_gp.testing.bands import Band, ErrorBand, HeightBand
from certified_gp.testing.case import Case
from certified_gp.testing.picks import excusing
from certified_gp.testing.quantities import DIGITS, CaseTruth, Place
from certified_gp.testing.truth import MOMENTS, Truth

FORMAT = "certified-gp/vectors/1"
_PRINTED_DIGITS = 25
# Below half of the least subnormal, so an enclosure of 0 still shows which double is nearest.
_FINEST_EXPONENT = -330
_WORKING_DIGITS = (32, 200, 1000)
# Up to here the moments are found without BLAS, so that even their last digits are the same on every machine.
_BALL_ROWS = 64
_BARE = Effort(verdict_only=True)
_ABOUT = (
    "Each JSON number stands for the double nearest to it; each string is an exact decimal. Indices start at "
    "0. With C = K(x, x) + noise_variance I: mean = prior_mean + k' C^-1 (y - prior_mean), variance = "
    "k(c, c) - k' C^-1 k, score = mean + coefficient sqrt(variance). The nearest doubles are rounded to "
    "nearest, ties to even. A back end in the case's dtype (float64 if it has none) should stay within the "
    "allowed errors up to the grade hard. With gain = mean - best - xi, s = sqrt(variance) and u = gain / s: "
    "EI = gain Phi(u) + s phi(u) and PI = Phi(u). In their logarithms, null stands for minus infinity. In a "
    "gradient, null marks a point where the kernel has no derivative. If a case has a sample, the "
    "covariance, the gradients in x and the logarithms are given for those candidates only."
)


def document(vectors: Iterable[dict[str, Any]]) -> str:
    """One JSON object with one vector a line, so that it can be searched and compared."""
    lines = ",\n".join(json.dumps(item, allow_nan=False) for item in vectors)
    return f'{{"format": "{FORMAT}",\n"about": {json.dumps(_ABOUT)},\n"vectors": [\n{lines}\n]}}\n'


def vector(case: Case) -> dict[str, Any]:
    """A case with its answers. Anything that is not proved raises; nothing is guessed."""
    truth, indices, tolerance = case.truth, range(len(case.candidates)), case.tolerance
    if truth.stop:
        raise UndecidedError(f"{case.name}: {truth.stop.message}")
    is_small = len(case.y) <= _BALL_ROWS and case.sample is None
    moments = _roundable_moments(Truth(truth.problem, Backend.BALL) if is_small else truth, indices)
    means, variances = zip(*moments, strict=True)
    acceptable = _good_picks(excusing(truth, index, tolerance) for index in indices)
    maximisers = _good_picks(
        Question.carried(truth.selection, i, Fraction(0), in_scores=True) for i in acceptable
    )
    allowed: dict[str, Any] = {
        "mean_error": float(tolerance * truth.mean_scale),
        "variance_error": [float(tolerance * truth.scale("variance", index)) for index in indices],
    }
    if (shortfall := truth.largest_shortfall(tolerance)) is not None:
        allowed["shortfall"] = float(shortfall)
    nearest, errors = _other_quantities(truth, tolerance)
    inputs = case.to_dict()
    return {
        "name": inputs.pop("name", ""),
        "grade": case.grade.value,
        "condition": case.condition,
        "case": inputs,
        "mean": _answers(means),
        "variance": _answers(variances),
        "picks": {"first_maximiser": maximisers[0], "maximisers": maximisers, "acceptable": acceptable},
        "improvement": {"best": case.best, "xi": case.xi},
        **{name: {"nearest": values} for name, values in nearest.items()},
        "allowed": allowed | errors,
    }


def _other_quantities(truth: CaseTruth, tolerance: Fraction) -> tuple[dict[str, Any], dict[str, Any]]:
    """Their nearest doubles, and what the tolerance allows for each."""
    nearest, errors, ranges = {}, {}, {}
    for quantity, axes in truth.axes.items():
        if quantity in MOMENTS:
            continue
        bands, shape = _roundable_bands(truth, quantity, tolerance), tuple(map(len, axes))
        values, allowed = [], []
        for band in map(bands.get, truth.places(quantity)):
            values.append(band and _json_double(band.truth[0]))
            allowed.append(_json_double(band.absolute) if isinstance(band, ErrorBand) else None)
        nearest[quantity] = _nested_list(values, shape)
        if outer := [band.outer for band in bands.values() if isinstance(band, HeightBand)]:
            ranges[f"{quantity}_range"] = [list(map(_json_double, ends)) for ends in outer]
        else:
            errors[quantity] = _nested_list(allowed, shape)
    return nested(nearest), {f"{name}_error": values for name, values in nested(errors).items()} | ranges


def _roundable_bands(truth: CaseTruth, quantity: str, tolerance: Fraction) -> dict[Place, Band]:
    """Bands whose truths have two ends that round to one double (lemma O1)."""
    for digits in DIGITS:
        bands = truth.bands(quantity, tolerance, digits)
        if all(nearest_float(band.truth[0]) == nearest_float(band.truth[1]) for band in bands.values()):
            return bands
    raise UndecidedError(f"a value of {quantity} lies too close to the midpoint of two doubles to round it")


def _json_double(value: Number) -> float | None:
    """JSON has no infinity."""
    double = nearest_float(value)
    return double + 0.0 if math.isfinite(double) else None


def _nested_list(values: list[Any], shape: tuple[int, ...]) -> Any:
    return np.array(values, dtype=object).reshape(shape).tolist()


def nearest_double(value: Enclosure) -> float | None:
    """The correctly rounded double, if both ends round to it (lemma O1). Zero is given no sign."""
    low, high = nearest_float(value.low), nearest_float(value.high)
    return low + 0.0 if low == high else None


def _roundable_moments(truth: Truth, indices: range) -> list[tuple[Enclosure, Enclosure]]:
    found: dict[int, tuple[Enclosure, Enclosure]] = {}
    for digits in _WORKING_DIGITS:
        finer = truth.moments([index for index in indices if index not in found], digits)
        found |= {i: pair for i, pair in finer.items() if None not in map(nearest_double, pair)}
        if len(found) == len(indices):
            return [found[index] for index in indices]
    if truth.posterior.prior.is_rational:
        # The value may be a midpoint exactly, and then no ball around it rounds one way.
        exact = Truth(truth.problem, Backend.EXACT).moments(indices, _WORKING_DIGITS[-1])
        return [exact[index] for index in indices]
    raise UndecidedError("a value lies too close to the midpoint of two doubles to prove its rounding")


def _good_picks(questions: Iterable[ListQuestion]) -> list[int]:
    verdicts = {found.pick: found.is_good for found in (judge(each, _BARE) for each in questions)}
    for pick in (pick for pick, is_good in verdicts.items() if is_good is None):
        raise UndecidedError(f"candidate {pick} is neither proved acceptable nor refuted")
    return [pick for pick, is_good in verdicts.items() if is_good]


def _answers(values: Iterable[Enclosure]) -> dict[str, Any]:
    listed = list(values)
    return {"nearest": list(map(nearest_double, listed)), "enclosure": list(map(_decimal_ends, listed))}


def _decimal_ends(value: Enclosure) -> list[str]:
    """Always decimals, since few languages read a ratio."""
    leading = floor_log(value.magnitude, 10) if value.magnitude else 0
    exponent = max(leading + 1 - _PRINTED_DIGITS, _FINEST_EXPONENT)
    quantum = Fraction(10) ** exponent
    ends = math.floor(value.low / quantum), math.ceil(value.high / quantum)
    return [f"{Decimal(f'{end}e{exponent}'):e}" if end else "0" for end in ends]
