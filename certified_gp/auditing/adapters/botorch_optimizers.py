"""A call of one of BoTorch's optimisers: the rule as it was at each pick, and the points it could pick."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import BoundArguments
from typing import Any

import torch
from botorch.optim.parameter_constraints import evaluate_feasibility

from certified_gp.auditing.adapters.base import Picks
from certified_gp.auditing.adapters.botorch_domains import choices_of_call, space_of_call
from certified_gp.auditing.adapters.common import UnsupportedModelError, attempt, surrounded
from certified_gp.auditing.adapters.torch_calls import copy_of, undisturbed
from certified_gp.numbers.exact.errors import InputError

_OPTIMIZERS = ("optimize_acqf", "optimize_acqf_mixed", "optimize_acqf_discrete")
_CONSTRAINTS = ("inequality_constraints", "equality_constraints", "nonlinear_inequality_constraints")


def require_optimizer(function: Any) -> None:
    package = str(getattr(function, "__module__", "")).partition(".")[0]
    if getattr(function, "__name__", "") not in _OPTIMIZERS or package not in ("botorch", "certified_gp"):
        raise InputError(
            f"wrap takes BoTorch's {', '.join(_OPTIMIZERS)}. After another optimiser, call "
            "record(rule, box, chosen=pick)"
        )


@contextmanager
def watching(bound: BoundArguments) -> Iterator[Picks]:
    """It surrounds the call. No function among the caller's arguments is ever called for the log."""
    arguments = {name: each.default for name, each in bound.signature.parameters.items()}
    arguments |= {**bound.arguments, **bound.kwargs}
    rules = list(arguments.get("acq_function_sequence") or [arguments["acq_function"]] * arguments["q"])
    # The optimisers over discrete values have no such option, since they always go point by point.
    is_sequential = arguments["q"] > 1 and arguments.get("sequential", True)
    kept: list[tuple[Any, str | None]] = []

    def keep_and_set(set_pending: Callable[..., None], *given: Any, **named: Any) -> None:
        """After each pick the optimiser changes the pending points, which may prune and draw anew."""
        if len(kept) < len(rules):
            with undisturbed():
                kept.append(attempt(lambda: copy_of(rules[len(kept)]))[:2])
        set_pending(*given, **named)

    def picks(result: Any) -> Iterator[tuple[str, Any]]:
        points = torch.atleast_2d(result[0].detach())
        if points.ndim == 3:
            steps = [(f"the best of {len(points)} restarts", 0, _best(arguments, points, result[1]))]
        elif is_sequential:
            steps = [(f"point {n + 1} of {len(points)}", n, points[: n + 1]) for n in range(len(points))]
        else:
            steps = [(f"a batch of {len(points)}" * (len(points) > 1), 0, points)]
        return ((each[0], partial(step, *each)) for each in steps)

    def step(label: str, number: int, points: Any) -> dict[str, Any]:
        """The first `number` of the points were picked earlier in this call."""
        rule, error = kept[number] if kept else (rules[number], None)
        if rule is None:
            raise UnsupportedModelError(f"the acquisition function could not be copied: {error}")
        domain, chosen = (
            choices_of_call(arguments, points)
            if "choices" in arguments
            else (space_of_call(arguments, is_joint=len(points) > number + 1), points[number:])
        )
        return {"model": rule, "candidates": domain, "chosen": chosen, "label": label}

    with ExitStack() as hooks:
        for rule in dict.fromkeys(rules if is_sequential else ()):
            hooks.enter_context(surrounded(rule, "set_X_pending", keep_and_set))
        yield picks


def _best(arguments: Mapping[str, Any], restarts: Any, values: Any) -> Any:
    with undisturbed():
        values = copy_of(arguments["acq_function"])(restarts) if values is None else values
        allowed = evaluate_feasibility(restarts, *(arguments.get(name) for name in _CONSTRAINTS))
        return restarts[values.reshape(-1).where(allowed, -torch.inf).argmax()]
