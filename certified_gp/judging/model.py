"""A model: named outputs, each a Gaussian process with its data, and independent of the others."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from certified_gp.acquisitions.score import Score
from certified_gp.gp.model import GP, ConditionedGP, linear_values
from certified_gp.gp.moment_table import MomentTable
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.prior.prior import NO_OFFSET
from certified_gp.kernels import Kernel
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted, finite
from certified_gp.records import Stop


@dataclass(frozen=True, eq=False)
class Output:
    """The prior mean is `mean` + `slopes` · x, and `added` is added to each posterior variance.

    For one list of points, `added` may have a value for each of them, and `mean` a value for each of them and
    then for each observation.
    """

    kernel: Kernel
    x: ExactArray
    y: ExactArray
    noise_variance: ExactArray
    mean: ExactArray = NO_OFFSET
    slopes: ExactArray | None = None
    added: ExactArray = NO_OFFSET
    max_precision: int | None = None
    name: str = ""

    @classmethod
    def of(cls, given: ConditionedGP, means: ExactArray | None = None, added: Fraction = Fraction(0)) -> Self:
        """It shares the rungs of `given`. `means` stands for a prior mean that is a function."""
        gp = given.gp
        if means is None and callable(gp.mean):
            raise InputError(
                "on a box, the prior mean must be one number, with any slopes: a function cannot be bounded"
            )
        mean = ExactArray.of(gp.mean) if means is None else means
        output = cls(gp.kernel, given.x, given.y, gp.noise_variance, mean, added=ExactArray.of(added))
        if means is None and gp.slopes is not None:
            return replace(output, slopes=gp.slopes)
        vars(output)["level"] = given
        return output

    @cached_property
    def level(self) -> ConditionedGP:
        """The process less `slopes` · x. Its own prior mean is right only if `mean` is one number."""
        y = self.y if self.slopes is None else linear_values(self.y, self.slopes.affine(Fraction(-1)), self.x)
        gp = GP(self.kernel, self.noise_variance, 0 if self.mean.shape else self.mean.at())
        return gp.condition(self.x, y, max_precision=self.max_precision)

    def prior_means(self, points: ExactArray) -> ExactArray:
        """If `mean` is a list, these must be the first of the points that it is for."""
        means = self.mean.take(np.s_[: len(points)]) if self.mean.shape else self.mean
        return means if self.slopes is None else linear_values(means, self.slopes, points)

    def on(self, points: ExactArray) -> Posterior | Stop:
        means = self.mean
        if self.slopes is not None:
            size = len(points)
            observed = np.arange(size, size + len(self.x)) * bool(means.shape)
            means = ExactArray.joined([self.prior_means(points), means.reshape(-1).take(observed)])
        return self.level.on(points, means=means, added=self.added)

    def require_columns(self, count: int) -> None:
        width = self.x.shape[1] if len(self.x) else count if self.slopes is None else len(self.slopes)
        if width != count:
            raise InputError(f"the box has {counted(count, 'column')}, but the model's points have {width}")


@dataclass(frozen=True, eq=False)
class Model:
    """For questions about a list, `listed` has each output's posterior on it, with its rungs."""

    outputs: tuple[Output, ...]
    listed: tuple[Posterior, ...] = field(default=(), repr=False)

    @cached_property
    def tables(self) -> list[MomentTable]:
        return [MomentTable(posterior) for posterior in self.listed]

    def completed(self, score: Score) -> Score:
        """The score with its defaults, such as the best observation, filled in from the first output."""
        if score.is_complete:
            return score
        first, means = self.outputs[0], self.outputs[0].mean
        if self.listed and (means := self.listed[0].prior.means).shape:
            means = means.take(np.s_[: self.listed[0].size])
        return score.given(map(finite, first.y.values()), means)
