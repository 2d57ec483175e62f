"""The prior of BoTorch's MultiTaskGP, in which one column of a point names its task."""

from collections.abc import Mapping
from typing import Any

import gpytorch
import numpy as np

from certified_gp.auditing.adapters.agreement import MISREAD, kernel_values, require_agreement
from certified_gp.auditing.adapters.common import doubles, unsupported
from certified_gp.auditing.adapters.exact_forms import Columns
from certified_gp.auditing.adapters.gpytorch_models import ReadPrior
from certified_gp.auditing.adapters.torch_calls import PRECISIONS
from certified_gp.auditing.adapters.torch_modules import Translation, read_mean, read_noise
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import nearest_float


def read_prior(model: Any, points: Any, options: Mapping[str, Any]) -> ReadPrior:
    """Each task's constant mean is put in a column of its own, which has the slope 1."""
    tasks, column, mean = sorted(model._expected_task_values), model._task_feature, model.mean_module
    parts = mean.base_means if type(mean) is gpytorch.means.MultitaskMean else [mean] * len(tasks)
    constants, slopes = zip(*(read_mean(part, Columns(doubles(points))) for part in parts), strict=True)
    if any(each is not None for each in slopes):
        raise unsupported("mean", mean, "in a MultiTaskGP the audit reads a constant for each task")
    means = {task: nearest_float(constant.at()) for task, constant in zip(tasks, constants, strict=True)}
    ours = Translation(model.covar_module, doubles(points), means)
    position = ours.columns.looked_up(column, means)

    firsts = np.unique(doubles(points[:, column]), return_index=True)[1]
    rows = sorted({*firsts.tolist(), len(points) // 2, len(points) - 1})
    theirs, read, precision = model.forward(points[rows]), ours.points[rows], PRECISIONS[points.dtype]
    require_agreement(kernel_values(ours.kernel, read), doubles(theirs.covariance_matrix), precision, MISREAD)
    require_agreement(read[:, position], doubles(theirs.mean), precision, MISREAD)
    return ReadPrior(ours, ExactArray.of(0), ExactArray(np.eye(read.shape[1])[position]), _noise(model))


def _noise(model: Any) -> ExactArray:
    """With a noise for each task, the library is asked which one it gives to each observation."""
    if type(model.likelihood).__name__ != "HadamardGaussianLikelihood":
        return read_noise(model.likelihood)
    noise = model.likelihood._shaped_noise_covar(model.train_targets.shape, list(model.train_inputs))
    return ExactArray(doubles(noise.diagonal(dim1=-2, dim2=-1)))
