"""A replacement for BoTorch's `optimize_acqf` that proves how close its point is to the best one."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from typing import Any

import botorch.optim
import torch
from botorch.acquisition import AcquisitionFunction
from botorch.exceptions.errors import BotorchError

from certified_gp.auditing.adapters.base import NO_FINDINGS, Adapted, LibraryStep, Request
from certified_gp.auditing.adapters.botorch_domains import space_of_call
from certified_gp.auditing.adapters.botorch_steps import acquisition_step
from certified_gp.auditing.adapters.torch_calls import PRECISIONS
from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.domain import UNMAPPED, Space, are_mapped
from certified_gp.judging.boxes.approx_search import approx_maximum
from certified_gp.judging.boxes.judging import approx_best_if_too_wide
from certified_gp.judging.effort import Effort, Ending, positive_tolerance
from certified_gp.judging.judge import judge
from certified_gp.judging.model import Model
from certified_gp.judging.question import BoxQuestion, Question
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

BUDGET = 3_000_000
_RESTARTS, _RAW_SAMPLES = 10, 512
_NO_POSTERIOR = "The model has no posterior in exact arithmetic; certified_gp.audit says why."
_JOINT = "No bound is known for a batch that is chosen jointly, so it is BoTorch's own."
_ROUNDED = (
    "The best point lost too much when it was rounded to the type of `bounds`. Use float64, or move the "
    "origin of the inputs into the box."
)
_shown: set[str] = set()


class GapWarning(UserWarning):
    """The point is the best that was found, but it is not proved to be within the tolerance."""


def optimize_acqf(
    acq_function: AcquisitionFunction,
    bounds: Any,
    q: int = 1,
    num_restarts: int | None = None,
    raw_samples: int | None = None,
    options: Mapping[str, Any] | None = None,
    inequality_constraints: Sequence[Any] | None = None,
    equality_constraints: Sequence[Any] | None = None,
    nonlinear_inequality_constraints: Sequence[Any] | None = None,
    fixed_features: Mapping[int, Any] | None = None,
    post_processing_func: Any = None,
    batch_initial_conditions: torch.Tensor | None = None,
    return_best_only: bool = True,
    gen_candidates: Any = None,
    sequential: bool = False,
    acq_function_sequence: Any = None,
    *,
    ic_generator: Any = None,
    timeout_sec: float | None = None,
    return_acq_values: bool = True,
    return_full_tree: bool = False,
    retry_on_optimization_warning: bool = True,
    integer: Sequence[int] = (),
    tolerance: Any = Fraction(1, 1000),
    budget: Any = None,
    memory: Any = None,
    **ic_gen_kwargs: Any,
) -> tuple[torch.Tensor, Any]:
    """A q × d tensor and its acquisition value. The arguments up to `integer` are BoTorch's own.

    The point meets the constraints, and is proved to be within `tolerance` of the maximum. If that proof
    fails, BoTorch's optimiser runs too, the better point is returned, and a `GapWarning` says so. The
    arguments that steer a search, `timeout_sec` among them, go to that run alone.
    `tolerance`, `budget` and `memory` are as for `maximize`, but the budget is 3,000,000 by default.
    `integer` lists columns of whole numbers.

    The proof is about the exact posterior of the fitted model, without the floor that BoTorch puts under
    variances. The point is rounded to the type of `bounds`, and the tolerance is proved for that rounded
    point. It meets the constraints exactly if such floats are found, as they are for inequalities and for a
    mixture, and otherwise but for that rounding.

    Python shows each warning once, unless a filter asks for more. Nothing is proved if the outputs have
    different warps, or if only some of them read a column as a category.
    """
    if not isinstance(acq_function, AcquisitionFunction):
        raise InputError(f"give one of BoTorch's acquisition functions, not {shorten(acq_function)}")
    refused = {
        "nonlinear_inequality_constraints": nonlinear_inequality_constraints,
        "post_processing_func": post_processing_func,
        "return_best_only": not return_best_only,
        "acq_function_sequence": acq_function_sequence,
        "return_full_tree": return_full_tree,
        **dict.fromkeys(ic_gen_kwargs, ic_generator is None),
    }
    for name in filter(refused.get, refused):
        raise InputError(f"{name}: this option is not supported; use BoTorch's own optimize_acqf for it")
    bounds = bounds if isinstance(bounds, torch.Tensor) else torch.tensor(bounds, dtype=torch.float64)
    bounds = bounds if bounds.dtype in PRECISIONS else bounds.double()
    limits = {
        "bounds": bounds,
        "inequality_constraints": inequality_constraints or None,
        "equality_constraints": equality_constraints or None,
        "fixed_features": fixed_features,
    }
    if not (space := space_of_call({**limits, "integer": integer})).is_known:
        raise InputError("fixed_features: give one number for each column that is fixed")
    library = partial(
        botorch.optim.optimize_acqf,
        acq_function,
        **limits,
        num_restarts=num_restarts or _RESTARTS,
        raw_samples=raw_samples or (_RAW_SAMPLES if batch_initial_conditions is None else None),
        options=options,
        batch_initial_conditions=batch_initial_conditions,
        gen_candidates=gen_candidates,
        ic_generator=ic_generator,
        timeout_sec=timeout_sec,
        retry_on_optimization_warning=retry_on_optimization_warning,
        **ic_gen_kwargs,
    )
    effort = Effort.of(budget, memory, usual=BUDGET, progress=True)
    call = _Maximizer(acq_function, space, bounds, library, positive_tolerance(tolerance), effort)
    if q == 1:
        points, values, gap = call.one_point()
    elif q > 1 and hasattr(acq_function, "X_pending"):
        points, values, gap = call.one_by_one(q) if sequential else call.jointly(q)
    else:
        raise InputError("q: an analytic rule scores one point, and a Monte Carlo rule one or more")
    if gap:
        _warn(f"The point is not proved to be within the tolerance. {gap}")
    return points, values if return_acq_values else None


@dataclass
class _Maximizer:
    """Each way to pick returns the points, their scores, and the reason for a gap if there is one."""

    rule: Any
    space: Space
    like: torch.Tensor
    library: Callable[..., Any]
    tolerance: Fraction
    effort: Effort

    def one_point(self) -> tuple[torch.Tensor, torch.Tensor, str]:
        start = self._allowed(self.space.box.low)
        if getattr(getattr(self.rule, "acq_func", self.rule), "sampler", False) is not False:
            self._value(start)  # a Monte Carlo rule makes its draws when it is first called
        step = acquisition_step(self.rule, Request(number_type=self.like.dtype, options={NO_FINDINGS: True}))
        if isinstance(question := self._question(step, start), str):
            point, gap = self._allowed(approx_maximum(self._approx, self.space.box)), question
        elif (guess := approx_best_if_too_wide(question, self.effort)) is not None:
            point, gap = self._allowed(question.domain.named(guess)), Ending.FORECAST.value
        else:
            found = judge(question, self.effort)
            point, gap = self._allowed(question.domain.named(found.pick)), found.why_open
            if not gap and (x := self._read(step, point).surrogates[0].candidates.row(0)) != found.pick:
                is_good = _is_good(replace(question, pick=x), replace(self.effort, proved=found.claim))
                gap = "" if is_good else _ROUNDED
        if gap:
            # BoTorch's sampler can fail on a thin set of allowed points.
            with suppress(BotorchError):
                theirs = self._allowed(self.library(q=1)[0])
                point = max(point, theirs, key=lambda x: float(self._value(x).nan_to_num(-torch.inf)))
        return point, self._value(point), gap

    def one_by_one(self, count: int) -> tuple[torch.Tensor, torch.Tensor, str]:
        pending, picks = self.rule.X_pending, []
        try:
            for _ in range(count):
                picks.append(self.one_point())
                points, values, gaps = zip(*picks, strict=True)
                self.rule.set_X_pending(torch.cat([*points] if pending is None else [pending, *points]))
        finally:
            self.rule.set_X_pending(pending)
        return torch.cat(points), torch.stack(values), next(filter(None, gaps), "")

    def jointly(self, count: int) -> tuple[torch.Tensor, torch.Tensor, str]:
        points = torch.cat(list(map(self._allowed, self.library(q=count)[0])))
        return points, self._value(points), _JOINT

    def _allowed(self, x: Any) -> torch.Tensor:
        """As a row of the type of `bounds`. It is exactly allowed if such floats were found."""
        point = self.space.box.in_floats(self.space.box.nearest(x), PRECISIONS[self.like.dtype])
        return torch.tensor(approx_doubles(point)[None]).to(self.like)

    def _value(self, points: torch.Tensor) -> torch.Tensor:
        with torch.no_grad():
            value: torch.Tensor = self.rule(points[None]).reshape(())
        return value

    def _read(self, step: LibraryStep, point: torch.Tensor) -> Adapted:
        """Always with the space, since the columns that stand for a category depend on its labels."""
        return step.read(ExactArray.of(point), self.space.parameters)

    def _question(self, step: LibraryStep, start: torch.Tensor) -> BoxQuestion | str:
        """Or else the reason why none can be asked."""
        read = self._read(step, start)
        model = Model(tuple(each.in_users_units() for each in read.surrogates))
        if step.rule is None or any(output.level.status != "complete" for output in model.outputs):
            return _NO_POSTERIOR
        if not are_mapped(readings := [each.space or () for each in read.surrogates]):
            return f"For a proof, {UNMAPPED}."
        space = Space.of(readings, restrictions=self.space.restrictions)
        return Question(model, step.rule.within(read.composites).score, space, None, self.tolerance)

    def _approx(self, points: Floats) -> tuple[Floats, Floats]:
        """BoTorch's own scores and their gradients."""
        with torch.enable_grad():
            inputs = torch.tensor(points).to(self.like).requires_grad_()
            values = self.rule(inputs[:, None])
            [slopes] = torch.autograd.grad(values.sum(), inputs)
        return values.detach().double().cpu().numpy(), slopes.double().cpu().numpy()


def _is_good(question: BoxQuestion, effort: Effort) -> bool:
    try:
        return bool(judge(question, effort).is_good)
    except InputError:
        # Rounding took the point so far out of the box that it cannot stand for a point in it.
        return False


def _warn(message: str) -> None:
    """Once for each message, unless a filter asks for more.

    Python would do that itself, but it forgets what it has shown whenever BoTorch changes a filter.
    """
    actions = (
        action
        for action, text, category, _, _ in warnings.filters
        if issubclass(GapWarning, category) and (text is None or text.match(message))
    )
    if next(actions, "default") in ("default", "module", "once"):
        if message in _shown:
            return
        _shown.add(message)
    warnings.warn(message, GapWarning, stacklevel=3)
