"""The rules of Optuna's `GPSampler`. All that is read here is private, so all of it is checked."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.acquisitions import EI
from certified_gp.acquisitions.constrained import Certainty
from certified_gp.auditing.adapters.agreement import (
    MISREAD,
    is_solution,
    kernel_values,
    probe_points,
    require_agreement,
)
from certified_gp.auditing.adapters.approx_scores import constraints_field, require_scores
from certified_gp.auditing.adapters.base import Adapted, Adapter, LibraryStep, Request
from certified_gp.auditing.adapters.common import (
    UnsupportedModelError,
    doubles,
    point_rows,
    type_name,
    unsupported,
)
from certified_gp.auditing.adapters.exact_forms import Columns, weighted
from certified_gp.auditing.adapters.spaces import choice_axis, encoded, number_axis
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import FurtherOutput, Library, Likelihood, Predictions, Surrogate
from certified_gp.domains.coordinates import Parameters
from certified_gp.domains.parameters import Parameter
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import exact

_RULES = "optuna._gp.acqf."


class Optuna(Adapter):
    name = "Optuna"

    def matches(self, model: Any) -> bool:
        return type_name(model).startswith(_RULES)

    def has_space(self, model: Any) -> bool:
        return True

    def inputs(self, model: Any, points: Any, name: str) -> Any:
        # Only the number of the trials is read, since their parameters are given.
        return model.search_space.get_normalized_params([None] * len(points), points)

    def steps(self, model: Any, request: Request) -> Iterable[LibraryStep]:
        name = type(model).__name__
        if name not in ("LogEI", "LogCEI"):
            advice = "the audit reads LogEI and LogCEI, which serve one objective while no other trial runs"
            raise unsupported("rule", model, advice)
        objective, limits = (model, []) if name == "LogEI" else (model._acqf, model._constraints_acqf_list)
        # Until a trial is feasible the threshold is −∞, and the library leaves EI out.
        rule = Rule(
            EI(objective._threshold) if np.isfinite(objective._threshold) else Certainty(), name, True
        )
        space = None if request.has_candidates else tuple(self._axes(model))
        return [LibraryStep(partial(_read, model, objective, limits, rule), rule, space=space)]

    def _axes(self, model: Any) -> Iterable[Parameter]:
        laws: Mapping[str, Any] = model.search_space._optuna_search_space
        values = {name: getattr(law, "choices", None) or (law.low, law.high) for name, law in laws.items()}
        base = {name: each[0] for name, each in values.items()}
        for column, (name, law) in enumerate(laws.items()):
            reads = self.inputs(model, [{**base, name: value} for value in values[name]], name)[:, column]
            if hasattr(law, "choices"):
                yield choice_axis(name, law.choices, reads)
            else:
                yield number_axis(name, values[name], reads, law.log, law.step)


def _read(
    whole: Any, objective: Any, limits: list[Any], rule: Rule, points: ExactArray, space: Parameters | None
) -> Adapted:
    import torch

    pool = np.array(point_rows(points, whole.search_space.dim).nearest)
    with torch.no_grad(), torch.device("cpu"):
        surrogate, predictions = _part(objective, pool, space)
        outputs = [
            FurtherOutput(*_part(limit, pool, space), name=f"constraint {index}")
            for index, limit in enumerate(limits)
        ]
        predictions = replace(predictions, scores=doubles(whole.eval_acqf_no_grad(pool)))
        likelihood = Likelihood(float(objective._gpr.marginal_log_likelihood()), with_constant=False)
    constraints = constraints_field((exact(limit._threshold), None) for limit in limits)
    require_scores(rule, predictions, outputs, constraints, "float64")
    library = Library(Optuna.name, version("optuna"), "float64", "cholesky", objective._stabilizing_noise)
    return Adapted(surrogate, library, predictions, tuple(outputs), {"constraints": constraints}, likelihood)


def _part(rule: Any, pool: Floats, space: Parameters | None) -> tuple[Surrogate, Predictions]:
    """One model, in the standardised units that are all that Optuna keeps."""
    import torch

    model = rule._gpr
    x, y, noise = doubles(model._X_train), doubles(model._y_train).ravel(), float(model.noise_var)
    columns = Columns(np.vstack([pool, x]))
    kernel = _kernel(model, columns)
    _check(model, kernel, columns)
    matrix = doubles(model.kernel()) + noise * np.eye(len(x))
    stored = doubles(model._cov_Y_Y_chol), doubles(model._cov_Y_Y_inv_Y)
    if not is_solution(matrix, y, *stored, float(np.finfo(float).eps)):
        raise UnsupportedModelError("Optuna's stored solution is not that of its stored model")
    surrogate = Surrogate(
        candidates=ExactArray(columns.encode(pool)),
        x=ExactArray(columns.encode(x)),
        y=ExactArray(y),
        kernel=kernel,
        noise_variance=ExactArray.of(noise),
        added_variance=ExactArray.of(rule._stabilizing_noise),
        description=", ".join(filter(None, ["GPSampler, maximising standardised values", columns.note])),
        space=encoded(space, columns.encode, columns.sources),
    )
    mean, variance = model.posterior(torch.from_numpy(pool))
    return surrogate, Predictions(doubles(mean), doubles(variance + rule._stabilizing_noise))


def _kernel(model: Any, columns: Columns) -> kernels.Kernel:
    """One Matérn kernel, in whose r² a category adds its weight if the two labels differ."""
    dims, weights = [], []
    stored = doubles(model.inverse_squared_lengthscales).tolist()
    for column, (weight, is_category) in enumerate(zip(stored, model._is_categorical.tolist(), strict=True)):
        read, each = ([column], [exact(weight)])
        if is_category:
            read, each = columns.indicators(read, each)
        dims += read
        weights += each
    dims, lengths = weighted(dims, weights)
    return columns.finish(kernels.Matern(2.5, lengths, variance=float(model.kernel_scale), dims=dims))


def _check(model: Any, kernel: kernels.Kernel, columns: Columns) -> None:
    import torch

    lengths = 1 / np.sqrt(doubles(model.inverse_squared_lengthscales))
    probes = probe_points(kernels.RBF(lengths), columns.width)
    probes = np.where(model._is_categorical.numpy(), np.resize(columns.points, probes.shape), probes)
    theirs = doubles(model.kernel(torch.from_numpy(probes), torch.from_numpy(probes)))
    require_agreement(kernel_values(kernel, columns.encode(probes)), theirs, "float64", MISREAD)
