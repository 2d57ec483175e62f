"""The numbers of a linear function that is stored as code, such as an objective or an outcome constraint."""

from collections.abc import Callable
from fractions import Fraction
from typing import Any

import numpy as np
import torch

from certified_gp.auditing.adapters.common import UnsupportedModelError, attempt, doubles

# A weight times this is exact, and so large that adding the constant leaves it as it is.
_HUGE_POWER = {torch.float64: 300, torch.float32: 80}
_SCALES = 2.0 ** np.arange(-32, 48, 2)
_EACH_SCALE = 8


class _UnreadablePoints(torch.Tensor):  # type: ignore[misc]
    """They show only their shape and type. No probes could find every region that code treats differently."""

    @classmethod
    def __torch_function__(cls, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, call = function.__name__, super().__torch_function__
        if name in ("to", "type_as") and type(args[0]) is not cls:
            return call(function, types, args, kwargs).as_subclass(torch.Tensor)
        if name not in ("__get__", "__len__", "size", "dim"):
            raise TypeError("it reads the points")
        return call(function, types, args, kwargs)


def linear_rows(function: Callable[[Any, Any], Any], typical: Any, points: Any, name: str) -> list[list[Any]]:
    """A row for each value that `function(samples, points)` gives: a weight for each output, and a constant.

    `typical` has a row of outputs for each of the `points`. The rows are confirmed at samples of all sizes
    around those, so a function with a kink, or one that reads the points, is refused.
    """
    count, huge = typical.shape[-1], 2.0 ** _HUGE_POWER[typical.dtype]
    refusal = (
        f"{name} is not a linear function of the model's outputs, so its score cannot be read. The audit "
        "reads linear objectives, with linear functions as constraints=. Give the rule's .model to audit the "
        "predictions alone"
    )

    def values(samples: Any, at: Any) -> Any:
        # The code expects samples × batches × q × outputs.
        shape = (*samples.shape[:3], -1)
        hidden = at.clone().as_subclass(_UnreadablePoints)
        found, error, _ = attempt(lambda: doubles(function(samples.clone(), hidden).reshape(shape)))
        if found is None:
            raise UnsupportedModelError(f"{refusal} (trying it raised {error})")
        return found

    units = torch.cat([huge * torch.eye(count).to(typical), typical.new_zeros(1, count)])
    *far, constants = values(units[:, None, None], points[:1, None])[:, 0, 0]
    weights = (np.array(far) - constants) / huge

    rows = np.linspace(0, len(points) - 1, 32).astype(int).reshape(-1, 2)
    scales = np.repeat(_SCALES, _EACH_SCALE)[:, None, None, None]
    noise = scales * np.random.default_rng(0).normal(size=(len(scales), *rows.shape, count))
    samples = typical[rows] + torch.tensor(noise).to(typical)
    given = doubles(samples)
    room = 64 * count * torch.finfo(typical.dtype).eps * (np.abs(given) @ np.abs(weights) + np.abs(constants))
    if not (np.abs(values(samples, points[rows]) - (given @ weights + constants)) <= room).all():
        raise UnsupportedModelError(refusal)
    return [list(map(Fraction, row)) for row in np.vstack([weights, constants]).T.tolist()]
