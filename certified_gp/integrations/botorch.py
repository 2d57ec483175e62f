"""A replacement for BoTorch's `optimize_acqf` that proves how close its point is to the best one."""

import math
import warnings
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction

from certified_gp.api.maximize import Maximum, maximize
from certified_gp.auditing.adapters import botorch_rules
from certified_gp.auditing.adapters.base import Request
from certified_gp.auditing.adapters.botorch_steps import acquisition_step
from certified_gp.auditing.adapters.spaces import space_of
from certified_gp.auditing.coordinates import box_around, named
from certified_gp.auditing.posteriors import conditioned
from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.box import Box
from certified_gp.judging.boxes.approx_search import local_maxima
from certified_gp.judging.boxes.effort import amount
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import nearest_float, shorten

BUDGET = 3_000_000
# These only steer BoTorch's own search, or make no difference to one point.
_UNUSED = ("batch_initial_conditions", "gen_candidates", "ic_generator", "retry_on_optimization_warning")
_NO_BOUND = (
    "No bound over a box is known for constraints, several weighted outputs or a prior mean with a slope."
)
_ROUNDED = (
    "The best point lost too much when it was rounded to the type of `bounds`. Use float64, or move the "
    "origin of the inputs into the box."
)


class GapWarning(UserWarning):
    """The point is the best that was found, but it is not proved to be within the tolerance."""


def optimize_acqf(
    acq_function: AcquisitionFunction,
    bounds: Any,
    q: int = 1,
    num_restarts: int | None = None,
    raw_samples: int | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    fixed_features: Mapping[int, float] | None = None,
    integer: Sequence[int] = (),
    tolerance: Any = Fraction(1, 1000),
    budget: Any = BUDGET,
    **others: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """A 1 × d tensor and its acquisition value, for an analytic rule. `bounds` is 2 × d, as in BoTorch.

    The point is proved to be within `tolerance` of the maximum, or else a `GapWarning` says that it is not.
    `tolerance` and `budget` are as for `certified_gp.maximize`. `integer` lists columns of whole numbers.
    `num_restarts`, `raw_samples` and `options` are accepted so that a call need not change, and are not used.
    """
    _require_supported(acq_function, q, others)
    bounds = bounds if isinstance(bounds, torch.Tensor) else torch.tensor(bounds, dtype=torch.float64)
    bounds = bounds if bounds.is_floating_point() else bounds.double()
    box = _box(bounds, fixed_features or {}, integer)
    step = acquisition_step(acq_function, Request(predict=False, number_type=bounds.dtype))
    read = step.read(ExactArray.of([box.low]), space_of(box))
    model, point, gap = read.surrogate, None, _NO_BOUND
    if (
        step.rule is not None
        and step.rule.kind != "feasibility"
        and not read.outputs
        and model.slopes is None
    ):
        space = model.space or ()
        problem = conditioned(model), step.rule.acquisition(), box_around(space)
        found = maximize(*problem, tolerance, budget=budget)
        gap = "" if found.status == "complete" else found.message
        if found.x is not None:
            point = named(space, tuple(Fraction(value) for value in found.x))
            gap = gap and f"The largest score is only known to lie in {found.value}. {gap}"
            rounded = ExactArray.of(torch.tensor([point], dtype=torch.float64).to(bounds))
            if not gap and (x := step.read(rounded, None).surrogate.candidates.row(0)) != found.x:
                gap = "" if _is_within(Scorer(*problem, Fraction(0)), x, found, tolerance) else _ROUNDED
    if point is None:
        point = tuple(approx_doubles(box.nearest(_approx_best(acq_function, box, bounds))).tolist())
    if gap:
        warnings.warn(f"The point is not proved to be within the tolerance. {gap}", GapWarning, stacklevel=2)
    candidate = torch.tensor([point], dtype=torch.float64).to(bounds)
    with torch.no_grad():
        return candidate, acq_function(candidate[None]).reshape(())


def _is_within(scorer: Scorer, x: tuple[Fraction, ...], found: Maximum, tolerance: Any) -> bool:
    """Whether the score at x is proved within the tolerance of the maximum that was found."""
    allowed = scorer.in_heights(amount("tolerance", tolerance)).low
    [own] = scorer.scored([x], nearest_float(allowed / 2**12))
    if found.value is None or not math.isfinite(own.high - own.low):
        return False
    if found.log_value is not None:
        return found.log_value.high - Fraction(own.low) <= allowed
    return found.value.high - scorer.scores(own.low, own.high).low <= allowed


def _require_supported(acq_function: Any, q: int, others: Mapping[str, Any]) -> None:
    if not isinstance(acq_function, AcquisitionFunction):
        raise InputError(f"give one of BoTorch's acquisition functions, not {shorten(acq_function)}")
    if q != 1 or botorch_rules.is_sampled(acq_function):
        raise InputError(
            "a maximum is proved for one point and an analytic rule, such as LogExpectedImprovement with "
            "q=1. For batches and Monte Carlo rules, use BoTorch's own optimize_acqf"
        )
    for name, value in others.items():
        harmless = (
            value is None or (isinstance(value, list) and not value) or name in (*_UNUSED, "sequential")
        )
        if not harmless and (name, value) != ("return_best_only", True):
            raise InputError(f"{name}: this option is not supported; use BoTorch's own optimize_acqf for it")


def _box(bounds: torch.Tensor, fixed: Mapping[int, float], integer: Sequence[int]) -> Box:
    if bounds.ndim != 2 or len(bounds) != 2:
        raise InputError("bounds: give a 2 × d tensor, with the low ends in its first row")
    ends = bounds.detach().clone()
    for column, value in fixed.items():
        if not -ends.shape[1] <= column < ends.shape[1]:
            raise InputError(f"fixed_features: there is no column {column}")
        ends[:, column] = value
    with located("bounds"):
        return Box(ends[0], ends[1], integer=integer)


def _approx_best(acq_function: AcquisitionFunction, box: Box, like: torch.Tensor) -> Floats:
    """By a local search of BoTorch's own scores."""

    def score(points: Floats) -> tuple[Floats, Floats]:
        with torch.enable_grad():
            inputs = torch.tensor(points).to(like).requires_grad_()
            values = acq_function(inputs[:, None])
            [slopes] = torch.autograd.grad(values.sum(), inputs)
        return values.detach().double().cpu().numpy(), slopes.double().cpu().numpy()

    return np.asarray(local_maxima(score, box, gradient=True)[0][0])
