"""The truths of a case beyond its means and variances, each with the scale that its error is measured on.

A scale only chooses the allowed error. It decides nothing, so it is taken from midpoints, to three digits.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

from certified_gp import kernels
from certified_gp.gp import likelihood, state
from certified_gp.gp.moment_table import MomentTable
from certified_gp.gp.prior.precision import doubling
from certified_gp.kernels.ball_slopes import kinks, parameters
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.numbers.exact.scalars import brief, finite
from certified_gp.search.problem.problem import Problem
from certified_gp.testing.bands import Band, ErrorBand, LogScoreBand
from certified_gp.testing.conditioning import condition_number
from certified_gp.testing.gradients import Gradients
from certified_gp.testing.truth import Truth, square_root

LIKELIHOOD_GRADIENT = "log_likelihood_gradient"
TITLES = {
    "mean": "mean",
    "variance": "variance",
    "covariance": "covariance",
    "log_likelihood": "log marginal likelihood",
    LIKELIHOOD_GRADIENT: "derivative of the log marginal likelihood",
    "mean_gradient": "derivative of the mean",
    "variance_gradient": "derivative of the variance",
    "log_ei": "log EI",
    "log_pi": "log PI",
}
"""The keys of a back end's answer, apart from its pick."""
SAMPLED = {"covariance": 2, "mean_gradient": 1, "variance_gradient": 1, "log_ei": 1, "log_pi": 1}
"""The costly quantities, each with the number of its axes that run over the candidates."""
DIGITS = (16, 40, 200, 1000)
"""The steps in which a truth is sharpened."""

# One item for each number of a quantity, row by row. None stands for a derivative that may not exist.
Scaled: TypeAlias = list[tuple[Enclosure, Fraction] | None]
_BallsWithScales: TypeAlias = dict[str, list[tuple[arb, arb] | None]]


class CaseTruth(Truth):
    """The truth of a `Case.problem`. `threshold` holds the best value and ξ, which log EI and log PI need.

    A quantity is a key of `TITLES`, or for a hyperparameter "log_likelihood_gradient/" and its name. Those in
    `SAMPLED` are judged at the candidates of `sample`, and their bands are for those alone.
    """

    def __init__(
        self, problem: Problem, threshold: tuple[float, float], shares_noise: bool, sample: list[int] | None
    ) -> None:
        super().__init__(problem)
        self.count = problem.selectable or len(problem.candidates)
        self.sample = sample or list(range(self.count))
        self._threshold, self._shares_noise = [Fraction(part) for part in threshold], shares_noise
        self._gradients: dict[int, Gradients] = {}
        self._scaled: dict[tuple[str, int], Scaled] = {}
        self._bands: dict[tuple[str, Fraction, int], Sequence[Band | None]] = {}

    @cached_property
    def condition(self) -> float:
        return condition_number(self.posterior) if self.exists else math.inf

    @cached_property
    def table(self) -> MomentTable:
        return MomentTable(self.posterior)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Those in which a back end returns the quantities."""
        count, columns = self.count, self.problem.candidates.points.shape[1]
        sizes = {name: len(values) for name, values in parameters(self.problem.kernel).items()}
        sizes |= {"noise_variance": 1 if self._shares_noise else len(self.problem.initial), "prior_mean": 1}
        return {
            **dict.fromkeys(("mean", "variance"), (count,)),
            "covariance": (count, count),
            "log_likelihood": (),
            **{f"{LIKELIHOOD_GRADIENT}/{name}": () if size == 1 else (size,) for name, size in sizes.items()},
            **dict.fromkeys(("mean_gradient", "variance_gradient"), (count, columns)),
            **dict.fromkeys(("log_ei", "log_pi"), (count,)),
        }

    @cached_property
    def judged_shapes(self) -> dict[str, tuple[int, ...]]:
        sampled = {
            name: (len(self.sample),) * axes + self.shapes[name][axes:] for name, axes in SAMPLED.items()
        }
        return self.shapes | sampled

    def bands(self, quantity: str, tolerance: Fraction, digits: int) -> Sequence[Band | None]:
        """The accepted values for each number of `quantity` that is judged, row by row."""
        key = quantity, tolerance, digits
        if key in self._bands:
            return self._bands[key]
        if quantity in ("log_ei", "log_pi"):
            self._bands[key] = self.log_bands(quantity.removeprefix("log_"), tolerance, digits, self.sample)
        else:
            # The scales are always those of the first step, so that sharpening does not change the claim.
            found = zip(self._values(quantity, digits), self._values(quantity, DIGITS[0]), strict=True)
            self._bands[key] = [
                new and first and ErrorBand(new[0], tolerance * first[1]) for new, first in found
            ]
        return self._bands[key]

    def log_bands(self, rule: str, tolerance: Fraction, digits: int, indices: Sequence[int]) -> list[Band]:
        threshold, prior = sum(self._threshold), self.posterior.prior
        gain_error = tolerance * max(self.mean_scale, *map(abs, self._threshold))
        # The tails magnify errors, so the moments get more digits than are asked of the logarithms.
        moments = self.moments(indices, digits + 6)
        return [
            LogScoreBand(
                rule,
                Enclosure(moments[index][0].low - threshold, moments[index][0].high - threshold),
                moments[index][1],
                gain_error,
                tolerance * prior.variance(index),
                tolerance,
                8 * digits + 64,
            )
            for index in indices
        ]

    def _values(self, quantity: str, digits: int) -> Scaled:
        if (quantity, digits) not in self._scaled:
            if quantity == "covariance":
                found = {quantity: self._covariances(digits)}
            elif quantity == "log_likelihood":
                found = {quantity: self._log_likelihood(digits)}
            else:
                in_x = not quantity.startswith(LIKELIHOOD_GRADIENT)
                found = self._sharp(self._in_points if in_x else self._in_parameters, digits)
            self._scaled |= {(name, digits): values for name, values in found.items()}
        return self._scaled[quantity, digits]

    def _covariances(self, digits: int) -> Scaled:
        indices = self.sample
        limits.require_at_most(len(indices) ** 2, limits.COVARIANCES, "the number of covariances")
        roots = [_rounded(square_root(self.posterior.prior.variance(index)).midpoint) for index in indices]
        rows = state.covariances(self.posterior, indices, indices, digits)
        return [(rows[i][j], a * b) for i, a in enumerate(roots) for j, b in enumerate(roots)]

    def _log_likelihood(self, digits: int) -> Scaled:
        value, fit = likelihood.log_likelihood(self.posterior, digits), likelihood.data_fit(self.posterior, 6)
        return [(value, _rounded(self.posterior.t + fit.midpoint + abs(value.midpoint)))]

    def _sharp(self, compute: Callable[[Gradients], _BallsWithScales], digits: int) -> dict[str, Scaled]:
        """Raise the precision until each radius is at most 10^-digits of its scale."""
        for bits in doubling(limits.PRECISION, 4 * digits + 64):
            with working_precision(bits):
                if bits not in self._gradients:
                    self._gradients[bits] = Gradients(self.posterior)
                found = compute(self._gradients[bits])
                if all(_is_sharp(*item, digits) for items in found.values() for item in items if item):
                    return {
                        name: [
                            item and (enclosure(item[0]), _rounded(enclosure(item[1]).midpoint))
                            for item in items
                        ]
                        for name, items in found.items()
                    }
        raise LimitError(f"{limits.PRECISION:,} bits do not give the gradients of this case")

    def _in_parameters(self, gradients: Gradients) -> _BallsWithScales:
        size = self.posterior.t + abs(gradients.data_fit)
        found: _BallsWithScales = {}
        for name, values in parameters(self.problem.kernel).items():
            pairs = zip(gradients.by_kernel[name], values, strict=True)
            found[name] = [
                (slope, abs(slope) + size / ball(abs(finite(value or 1)))) for slope, value in pairs
            ]
        terms = gradients.by_noise
        if self._shares_noise:
            terms = [(sum((a for a, _ in terms), arb(0)), sum((b for _, b in terms), arb(0)))]
        found["noise_variance"] = [(a - b, a + b) for a, b in terms]
        slope, total = gradients.by_mean
        found["prior_mean"] = [(slope, (total * size).abs_upper().sqrt())]
        return {f"{LIKELIHOOD_GRADIENT}/{name}": items for name, items in found.items()}

    def _in_points(self, gradients: Gradients) -> _BallsWithScales:
        prior = self.posterior.prior
        points = prior.points.nearest
        rough = kinks(prior.kernel, points[: self.count], points[self.count :])
        smooth = {index: gradients.in_point(index) for index in self.sample if not rough[index]}
        rates = [ball(rate) for rate in _rates(prior.kernel, points.shape[1])]
        steepest = [_largest(both[0][column] for both in smooth.values()) for column in range(len(rates))]
        found: _BallsWithScales = {"mean_gradient": [], "variance_gradient": []}
        for index in self.sample:
            for column, rate in enumerate(rates):
                of_mean = of_variance = None
                if index in smooth:
                    mean, variance = (slopes[column] for slopes in smooth[index])
                    if prior.site(index) in self.posterior.noiseless:
                        variance = arb(0)  # lemma O5. No ball would ever show that it rounds to 0.
                    of_mean = mean, steepest[column] + ball(self.mean_scale) * rate
                    of_variance = variance, abs(variance) + ball(prior.variance(index)) * rate
                found["mean_gradient"].append(of_mean)
                found["variance_gradient"].append(of_variance)
        return found


def _rates(kernel: kernels.Kernel, dimension: int) -> list[Fraction]:
    """For each column, about one over the shortest distance along it in which the kernel changes much."""
    rates = [Fraction(0)] * dimension
    for leaf in kernel.leaves():
        if isinstance(leaf, kernels.Named) and not isinstance(leaf, kernels.Constant):
            own = leaf.parameters()
            for position, column in enumerate(leaf.columns(dimension)):
                rate = Fraction(6 if "period" in own else 1)
                for values in (own[name] for name in ("lengthscale", "period") if name in own):
                    rate /= finite(values[position % len(values)])
                rates[column] = max(rates[column], rate)
    return rates


def _is_sharp(value: arb, scale: arb, digits: int) -> bool:
    return bool(
        value.is_finite() and scale.is_finite() and (scale.is_zero() or value.rad() * 10**digits <= scale)
    )


def _largest(values: Iterable[arb]) -> arb:
    largest = arb(0)
    for value in values:
        largest = largest.max(abs(value))
    return largest


def _rounded(scale: Fraction) -> Fraction:
    return Fraction(brief(scale, 3))
