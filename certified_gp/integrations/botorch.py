"""A replacement for BoTorch's `optimize_acqf` that proves how close its point is to the best one."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from botorch.acquisition import AcquisitionFunction

from certified_gp.auditing.adapters import botorch_rules
from certified_gp.auditing.adapters.base import LibraryStep, Request
from certified_gp.auditing.adapters.botorch_steps import acquisition_step
from certified_gp.auditing.adapters.spaces import space_of
from certified_gp.auditing.questions import output_of
from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.box import Box
from certified_gp.domains.domain import Space
from certified_gp.judging.boxes.approx_search import local_maxima
from certified_gp.judging.effort import Effort, amount
from certified_gp.judging.judge import judge
from certified_gp.judging.model import Model
from certified_gp.judging.question import BoxQuestion, Question
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import shorten

BUDGET = 3_000_000
# These only steer BoTorch's own search, or make no difference to one point.
_UNUSED = ("batch_initial_conditions", "gen_candidates", "ic_generator", "retry_on_optimization_warning")
_NO_POSTERIOR = "The model has no posterior in exact arithmetic; certified_gp.audit says why."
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
    memory: Any = None,
    **others: Any,
) -> tuple[torch.Tensor, torch.Tensor]:
    """A 1 × d tensor and its acquisition value, for an analytic rule. `bounds` is 2 × d, as in BoTorch.

    The point is proved to be within `tolerance` of the maximum, or else a `GapWarning` says that it is not.
    `tolerance`, `budget` and `memory` are as for `maximize`. `integer` lists columns of whole numbers.
    `num_restarts`, `raw_samples` and `options` are accepted so that a call need not change, and are not used.
    """
    _require_supported(acq_function, q, others)
    bounds = bounds if isinstance(bounds, torch.Tensor) else torch.tensor(bounds, dtype=torch.float64)
    bounds = bounds if bounds.is_floating_point() else bounds.double()
    box = _box(bounds, fixed_features or {}, integer)
    step = acquisition_step(acq_function, Request(predict=False, number_type=bounds.dtype))
    effort, point, gap = Effort.of(budget, memory, progress=True), None, _NO_POSTERIOR
    if (question := _question(step, box, tolerance)) is not None:
        found = judge(question, effort)
        point, gap = question.domain.named(found.pick), found.why_open
        if gap and found.claim is not None:
            gap = f"The largest score is only known to lie in {found.claim.value}. {gap}"
        rounded = ExactArray.of(torch.tensor([point], dtype=torch.float64).to(bounds))
        if not gap and (x := step.read(rounded, None).surrogate.candidates.row(0)) != found.pick:
            gap = "" if _is_good(replace(question, pick=x), replace(effort, proved=found.claim)) else _ROUNDED
    if point is None:
        point = tuple(approx_doubles(box.nearest(_approx_best(acq_function, box, bounds))).tolist())
    if gap:
        warnings.warn(f"The point is not proved to be within the tolerance. {gap}", GapWarning, stacklevel=2)
    candidate = torch.tensor([point], dtype=torch.float64).to(bounds)
    with torch.no_grad():
        return candidate, acq_function(candidate[None]).reshape(())


def _question(step: LibraryStep, box: Box, tolerance: Any) -> BoxQuestion | None:
    """None if the model has no posterior."""
    if not (allowed := amount("tolerance", tolerance)):
        raise InputError(
            "tolerance: it must be above 0, since a maximum is enclosed and not computed exactly"
        )
    read = step.read(ExactArray.of([box.low]), space_of(box))
    surrogates = [read.surrogate, *(output.surrogate for output in read.outputs)]
    model = Model(tuple(map(output_of, surrogates)))
    if step.rule is None or any(output.level.status != "complete" for output in model.outputs):
        return None
    space = Space.of([surrogate.space or () for surrogate in surrogates])
    return Question(model, step.rule.within(read.composites).score, space, None, allowed)


def _is_good(question: BoxQuestion, effort: Effort) -> bool:
    try:
        return bool(judge(question, effort).is_good)
    except InputError:
        # Rounding took the point so far out of the box that it cannot stand for a point in it.
        return False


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
