"""A call of one of BoTorch's optimisers: the rule as it was at each pick, and the points it could pick."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from inspect import BoundArguments
from typing import Any, Self

import torch
from botorch.optim.parameter_constraints import evaluate_feasibility

from certified_gp.auditing.adapters.botorch_domains import choices_of_call, space_of_call
from certified_gp.auditing.adapters.common import UnsupportedModelError, attempt, surrounded
from certified_gp.auditing.adapters.torch_calls import copy_of, undisturbed
from certified_gp.domains.domain import Domain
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


class OptimizerCall:
    """`arguments` are the caller's, with defaults. Functions among them are never called for the log."""

    def __init__(self, bound: BoundArguments) -> None:
        self.arguments = {name: each.default for name, each in bound.signature.parameters.items()}
        self.arguments |= {**bound.arguments, **bound.kwargs}
        count, sequence = self.arguments["q"], self.arguments.get("acq_function_sequence")
        self._rules = list(sequence or [self.arguments["acq_function"]] * count)
        # The optimisers over discrete values have no such option, since they always go point by point.
        self._is_sequential = count > 1 and self.arguments.get("sequential", True)
        self._kept: list[tuple[Any, str | None]] = []

    @contextmanager
    def watching(self) -> Iterator[Self]:
        """It surrounds the call."""

        def keep_and_set(set_pending: Callable[..., None], *given: Any, **named: Any) -> None:
            """After each pick the optimiser changes the pending points, which may prune and draw anew."""
            if len(self._kept) < len(self._rules):
                with undisturbed():
                    self._kept.append(attempt(lambda: copy_of(self._rules[len(self._kept)]))[:2])
            set_pending(*given, **named)

        with ExitStack() as hooks:
            for rule in dict.fromkeys(self._rules if self._is_sequential else ()):
                hooks.enter_context(surrounded(rule, "set_X_pending", keep_and_set))
            yield self

    def picks(self, result: Any) -> Iterator[tuple[str, Callable[[], tuple[Any, Any, Any]]]]:
        """Each step's label, and a function that gives its rule, its domain and its pick."""
        points, values = torch.atleast_2d(result[0].detach()), result[1]
        if points.ndim == 3:
            yield f"the best of {len(points)} restarts", lambda: self._step(0, self._best(points, values))
        elif not self._is_sequential:
            yield f"a batch of {len(points)}" * (len(points) > 1), lambda: self._step(0, points)
        else:
            for number in range(len(points)):
                label = f"point {number + 1} of {len(points)}"
                yield label, partial(self._step, number, points[: number + 1])

    def _step(self, number: int, points: Any) -> tuple[Any, Domain, Any]:
        """The first `number` of the points were picked earlier in this call."""
        rule, error = self._kept[number] if self._kept else (self._rules[number], None)
        if rule is None:
            raise UnsupportedModelError(f"the acquisition function could not be copied: {error}")
        if "choices" in self.arguments:
            return rule, *choices_of_call(self.arguments, points)
        return rule, space_of_call(self.arguments, is_joint=len(points) > number + 1), points[number:]

    def _best(self, restarts: Any, values: Any) -> Any:
        with undisturbed():
            values = copy_of(self._rules[0])(restarts) if values is None else values
            allowed = evaluate_feasibility(restarts, *(self.arguments.get(name) for name in _CONSTRAINTS))
            return restarts[values.reshape(-1).where(allowed, -torch.inf).argmax()]
