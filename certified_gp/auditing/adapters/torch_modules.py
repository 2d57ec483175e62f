"""GPyTorch's kernels, means and likelihoods, read through their constrained properties.

Types are matched by name, so nothing here imports BoTorch, which would change GPyTorch's global settings.
"""

from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.common import UnsupportedModelError, doubles, type_name, unsupported
from certified_gp.auditing.adapters.translation import Table, Translation, reciprocal, weighted
from certified_gp.kernels.definitions import per_column
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import Number, counted, exact

_CATEGORICAL = "botorch.models.kernels.categorical.CategoricalKernel"
_OVER_TASKS = "botorch.models.kernels.positive_index.PositiveIndexKernel"
_KERNELS = (
    "the audit reads RBFKernel, MaternKernel, RQKernel, PeriodicKernel, LinearKernel, PolynomialKernel, "
    "ConstantKernel, CategoricalKernel and ScaleKernel, their sums and products, and no subclass"
)


def reads_categories(model: Any) -> bool:
    return any(type_name(module) == _CATEGORICAL for module in model.modules())


def _name(module: Any, package: str) -> str:
    if len(getattr(module, "batch_shape", ())):
        raise unsupported("batch module", module, "audit each model of the batch on its own")
    return type(module).__name__ if type(module).__module__.startswith(f"gpytorch.{package}.") else ""


def _numbers(tensor: Any) -> list[Number]:
    return [exact(value) for value in doubles(tensor).ravel().tolist()]


def _for_each(tensor: Any, columns: Sequence[int]) -> list[Number]:
    values = _numbers(tensor)
    if len(values) not in (1, len(columns)):
        raise UnsupportedModelError(
            f"a kernel has {counted(len(values), 'length scale')} for {counted(len(columns), 'column')}"
        )
    return list(per_column(tuple(values), len(columns)))


class TorchTranslation(Translation):
    """`holders` are the modules that became our kernel's leaves, in their order.

    `tasks` has the label of each row of a kernel over tasks, with its prior mean, which gets a column too.
    """

    def __init__(self, module: Any, points: Floats, tasks: Table | None = None) -> None:
        self._tasks, self.holders = tasks or {}, list[Any]()
        super().__init__(module, points)

    def translate(self, theirs: Any) -> kernels.Kernel:
        return self._called(theirs, list(range(self.width)))

    def _called(self, module: Any, columns: list[int]) -> kernels.Kernel:
        active = getattr(module, "active_dims", None)
        if active is not None and not all(0 <= column < len(columns) for column in active.tolist()):
            raise UnsupportedModelError(
                f"active_dims of {type_name(module)} names a column that is not there"
            )
        return self._forward(module, columns if active is None else [columns[i] for i in active.tolist()])

    def _forward(self, module: Any, columns: list[int]) -> kernels.Kernel:
        dims = None if columns == list(range(self.width)) else columns
        self.holders += [] if hasattr(module, "kernels") else [module]
        match _name(module, "kernels"):
            case "ScaleKernel":
                # It takes over its base kernel's active_dims and calls `forward`, which selects none again.
                return kernels.Constant(module.outputscale) * self._forward(module.base_kernel, columns)
            case "AdditiveKernel":
                return kernels.Sum([self._called(part, columns) for part in module.kernels])
            case "ProductKernel":
                return kernels.Product([self._called(part, columns) for part in module.kernels])
            case "ConstantKernel":
                return kernels.Constant(module.constant)
            case "RBFKernel":
                return kernels.RBF(_numbers(module.lengthscale), dims=dims)
            case "MaternKernel":
                return kernels.Matern(module.nu, _numbers(module.lengthscale), dims=dims)
            case "RQKernel":
                return kernels.RationalQuadratic(module.alpha, _numbers(module.lengthscale), dims=dims)
            case "PolynomialKernel":
                return kernels.Polynomial(module.power, module.offset, dims=dims)
            case "LinearKernel" if module.variance.numel() == 1:
                return kernels.Polynomial(variance=module.variance, dims=dims)
            case "LinearKernel":
                pairs = zip(columns, _for_each(module.variance, columns), strict=True)
                return kernels.Sum([kernels.Polynomial(variance=v, dims=[column]) for column, v in pairs])
            case "PeriodicKernel":
                # It divides by ℓ where ours divides by ℓ².
                scales = weighted(enumerate(map(reciprocal, _for_each(module.lengthscale, columns))))
                periods, places = _for_each(module.period_length, columns), scales["dims"]
                read = [columns[place] for place in places]
                return kernels.Periodic(scales["lengthscale"], [periods[p] for p in places], dims=read)
        if type_name(module) == _CATEGORICAL:
            weights = (reciprocal(length) / len(columns) for length in _for_each(module.lengthscale, columns))
            return self.hamming(zip(columns, weights, strict=True))
        if type_name(module) == _OVER_TASKS and self._tasks:
            return self._over_tasks(module, *columns)
        raise unsupported("kernel", module, _KERNELS)

    def _over_tasks(self, module: Any, column: int) -> kernels.Kernel:
        """W Wᵀ + diag(v), as dot products of columns that hold each task's row of W and its indicators."""

        def dot(table: Floats, variance: Number = Fraction(1)) -> kernels.Kernel:
            tables = (dict(zip(self._tasks, values, strict=True)) for values in table.T.tolist())
            dims = [self.looked_up(column, each) for each in tables]
            return kernels.Polynomial(variance=variance, dims=dims)

        self.looked_up(column, self._tasks)
        own, indicators = _numbers(module.var), np.eye(len(self._tasks))
        parts = [dot(doubles(module.covar_factor)), *(dot(indicators[:, [t]], v) for t, v in enumerate(own))]
        target = module.target_task_index
        unit = own[target] + sum(entry * entry for entry in _numbers(module.covar_factor[target]))
        return kernels.Constant(1 / unit if module.unit_scale_for_target else 1) * kernels.Sum(parts)


def read_mean(module: Any) -> tuple[Number, list[Number] | None]:
    """The constant, and any slopes."""
    match _name(module, "means"):
        case "ZeroMean":
            return Fraction(0), None
        case "ConstantMean":
            return exact(module.constant), None
        case "LinearMean" if module.weights.ndim == 2:
            return exact(0 if module.bias is None else module.bias), _numbers(module.weights)
    advice = "the audit reads ZeroMean, ConstantMean and LinearMean, and no subclass"
    raise unsupported("mean", module, advice)


def read_noise(likelihood: Any) -> ExactArray:
    """One noise variance, or one for each observation. A fixed one is read after the library's floor."""
    name = _name(likelihood, "likelihoods")
    if name not in ("GaussianLikelihood", "FixedNoiseGaussianLikelihood"):
        advice = "the audit reads GaussianLikelihood and FixedNoiseGaussianLikelihood, and no subclass"
        raise unsupported("likelihood", likelihood, advice)
    total: Any = Fraction(0)
    for module in filter(None, [likelihood.noise_covar, getattr(likelihood, "second_noise_covar", None)]):
        kind = _name(module, "likelihoods")
        if kind not in ("HomoskedasticNoise", "FixedGaussianNoise"):
            raise unsupported("noise model", module, "the noise must be one number, or fixed for each row")
        if module.noise.ndim > 1:
            raise unsupported("batch module", likelihood, "audit each model of the batch on its own")
        values = _numbers(module.noise)
        total = total + (np.array(values, dtype=object) if kind == "FixedGaussianNoise" else values[0])
    return ExactArray.of(total)
