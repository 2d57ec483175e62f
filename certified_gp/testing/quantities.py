"""The truths of a case beyond its means and variances, each with the scale that its error is measured on.

A scale only chooses the allowed error. It decides nothing, so it is taken from midpoints, to three digits.
"""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from itertools import product
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from certified_gp import kernels
from certified_gp.acquisitions import EI, PI
from certified_gp.gp import likelihood
from certified_gp.gp.covariances import Covariances
from certified_gp.gp.model import required
from certified_gp.gp.prior.precision import doubling
from certified_gp.judging.model import Model
from certified_gp.kernels.ball_slopes import kinks, parameters
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.numbers.exact.scalars import finite, round_up
from certified_gp.search.conditioning import posterior_of
from certified_gp.search.problem.problem import Problem
from certified_gp.testing.bands import Allowance, Band, ErrorBand, HeightBand
from certified_gp.testing.conditioning import condition_number
from certified_gp.testing.gradients import Gradients
from certified_gp.testing.truth import Truth, rounded, square_root


class Quantity(NamedTuple):
    """`subject` names one of its numbers. A logarithm has the `score` that it is of."""

    subject: str
    axes: tuple[str, ...] = ()
    score: type[EI | PI] | None = None


LIKELIHOOD_GRADIENT = "log_likelihood_gradient"
QUANTITIES = {
    "mean": Quantity("mean of candidate {}", ("candidates",)),
    "variance": Quantity("variance of candidate {}", ("candidates",)),
    "covariance": Quantity("covariance of candidates {} and {}", ("sample", "sample")),
    "log_likelihood": Quantity("log marginal likelihood"),
    LIKELIHOOD_GRADIENT: Quantity("derivative of the log marginal likelihood"),
    "mean_gradient": Quantity(
        "derivative of the mean of candidate {} along column {}", ("sample", "columns")
    ),
    "variance_gradient": Quantity(
        "derivative of the variance of candidate {} along column {}", ("sample", "columns")
    ),
    "log_ei": Quantity("log EI of candidate {}", ("sample",), EI),
    "log_pi": Quantity("log PI of candidate {}", ("sample",), PI),
}
"""The keys of a back end's answer, apart from its pick. The costly ones are judged at a sample."""
DIGITS = (16, 40, 200, 1000)
"""The steps in which a truth is sharpened."""
SPARE_DIGITS = 6
"""The moments get so many more, since the tails of a score magnify their errors."""

Place: TypeAlias = tuple[int, ...]
"""The indices of one number in a back end's array."""
# Each has a value with its scale. A derivative that may not exist is left out.
_Scaled: TypeAlias = dict[Place, tuple[Enclosure, Fraction]]
_BallsWithScales: TypeAlias = dict[str, dict[Place, tuple[arb, arb]]]


class CaseTruth(Truth):
    """The truth of a `Case.problem`. `threshold` holds the best value and ξ, which log EI and log PI need.

    A quantity is a key of `QUANTITIES`, or for a hyperparameter "log_likelihood_gradient/" and its name.
    """

    def __init__(
        self, problem: Problem, threshold: tuple[float, float], shares_noise: bool, sample: list[int] | None
    ) -> None:
        super().__init__(problem)
        self.count = problem.selectable or len(problem.candidates)
        self.sample = sample or list(range(self.count))
        self._threshold, self._shares_noise = [Fraction(part) for part in threshold], shares_noise
        self._gradients: dict[int, Gradients] = {}
        self._scaled: dict[tuple[str, int], _Scaled] = {}
        self._bands: dict[tuple[str, Fraction, int], dict[Place, Band]] = {}
        self._shortfalls: dict[Fraction, Fraction] = {}

    @cached_property
    def condition(self) -> float:
        return math.inf if self.stop else condition_number(self.posterior)

    @cached_property
    def axes(self) -> dict[str, list[Sequence[int]]]:
        """For each quantity, the indices along each axis at which it is judged."""
        return self._axes(self.sample)

    @cached_property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Those in which a back end returns the quantities."""
        return {name: tuple(map(len, axes)) for name, axes in self._axes(range(self.count)).items()}

    def _axes(self, sample: Sequence[int]) -> dict[str, list[Sequence[int]]]:
        columns = range(self.problem.candidates.points.shape[1])
        spans = {"candidates": range(self.count), "sample": sample, "columns": columns}
        sizes = {name: len(values) for name, values in parameters(self.problem.kernel).items()}
        sizes |= {"noise_variance": 1 if self._shares_noise else len(self.problem.initial), "prior_mean": 1}
        found: dict[str, list[Sequence[int]]] = {}
        for key, quantity in QUANTITIES.items():
            if key == LIKELIHOOD_GRADIENT:
                found |= {f"{key}/{name}": [] if size == 1 else [range(size)] for name, size in sizes.items()}
            else:
                found[key] = [spans[axis] for axis in quantity.axes]
        return found

    def places(self, quantity: str) -> list[Place]:
        """Those that are judged, row by row."""
        return list(product(*self.axes[quantity]))

    def allowance(self, tolerance: Fraction) -> Allowance:
        """For a score. The mean's error also covers the rounding of what is subtracted from it."""
        return Allowance(tolerance * max(self.mean_scale, *map(abs, self._threshold)), tolerance)

    @cached_property
    def twice(self) -> Model:
        """The model of `Favoured`, on the problem's points and then on the candidates once more."""
        problem, points = self.problem, self.problem.candidates.points.nearest
        shared: dict[str, Any] = {
            "candidates": np.vstack([points, points[: self.count]]),
            "kernel": problem.kernel,
        }
        sides = np.repeat([1.0, -1.0], [len(points), self.count])
        outputs = (
            Problem(
                **shared, mean=mean, noise_variance=problem.noise_variance, initial=data, horizon=len(data)
            )
            for mean, data in ((problem.mean, problem.initial), (sides, ()))
        )
        return Model((), tuple(required(posterior_of(output)) for output in outputs))

    def largest_shortfall(self, tolerance: Fraction) -> Fraction | None:
        """The most that a maximiser from moments within `tolerance` can fall short, if lemma O2 bounds it."""
        if (slopes := self.selection.acquisition.largest_slopes()) is None:
            return None if tolerance else Fraction(0)
        if tolerance not in self._shortfalls:
            errors = (
                (tolerance * self.scale("variance", i), self.state.variance[i].low) for i in range(self.count)
            )
            squared = max(
                (error * error / max(error, low) for error, low in errors if error), default=Fraction(0)
            )
            change = slopes[0] * tolerance * self.mean_scale + slopes[1] * square_root(squared).high
            self._shortfalls[tolerance] = round_up(2 * change, 1)
        return self._shortfalls[tolerance]

    def bands(self, quantity: str, tolerance: Fraction, digits: int) -> dict[Place, Band]:
        """The accepted values for each number that is judged, of a quantity other than the moments."""
        if (key := (quantity, tolerance, digits)) in self._bands:
            return self._bands[key]
        if kind := QUANTITIES[quantity.partition("/")[0]].score:
            score, allowance, bits = kind(*self._threshold), self.allowance(tolerance), 8 * digits + 64
            self._bands[key] = {
                (i,): HeightBand(score, moments, self.scale("variance", i), allowance, tolerance, bits)
                for i, moments in self.moments(self.sample, digits + SPARE_DIGITS).items()
            }
        else:
            # The scales are always those of the first step, so that sharpening does not change the claim.
            first, found = self._values(quantity, DIGITS[0]), self._values(quantity, digits)
            self._bands[key] = {at: ErrorBand(found[at][0], tolerance * first[at][1]) for at in first}
        return self._bands[key]

    def _values(self, quantity: str, digits: int) -> _Scaled:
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

    def _covariances(self, digits: int) -> _Scaled:
        indices = self.sample
        limits.require_at_most(len(indices) ** 2, limits.COVARIANCES, "the number of covariances")
        roots = {i: rounded(square_root(self.scale("variance", i)).midpoint) for i in indices}
        rows = zip(indices, Covariances(self.posterior, indices, indices, digits), strict=True)
        lower = {
            (i, j): (row[n], roots[i] * roots[j]) for i, row in rows for n, j in enumerate(indices) if j <= i
        }
        return lower | {(j, i): value for (i, j), value in lower.items()}

    def _log_likelihood(self, digits: int) -> _Scaled:
        value, fit = likelihood.log_likelihood(self.posterior, digits), likelihood.data_fit(self.posterior, 6)
        return {(): (value, rounded(self.posterior.t + fit.midpoint + abs(value.midpoint)))}

    def _sharp(self, compute: Callable[[Gradients], _BallsWithScales], digits: int) -> dict[str, _Scaled]:
        """Raise the precision until each radius is at most 10^-digits of its scale."""
        for bits in doubling(limits.PRECISION, 4 * digits + 64):
            with working_precision(bits):
                if bits not in self._gradients:
                    self._gradients[bits] = Gradients(self.posterior)
                found = compute(self._gradients[bits])
                if all(_is_sharp(*item, digits) for items in found.values() for item in items.values()):
                    return {
                        name: {
                            at: (enclosure(a), rounded(enclosure(b).midpoint)) for at, (a, b) in items.items()
                        }
                        for name, items in found.items()
                    }
        raise LimitError(f"{limits.PRECISION:,} bits do not give the gradients of this case")

    def _in_parameters(self, gradients: Gradients) -> _BallsWithScales:
        size, found = self.posterior.t + abs(gradients.data_fit), {}
        for name, values in parameters(self.problem.kernel).items():
            pairs = zip(gradients.by_kernel[name], values, strict=True)
            found[name] = [(slope, abs(slope) + size / ball(abs(finite(v or 1)))) for slope, v in pairs]
        terms = gradients.by_noise
        if self._shares_noise:
            terms = [(sum((a for a, _ in terms), arb(0)), sum((b for _, b in terms), arb(0)))]
        found["noise_variance"] = [(a - b, a + b) for a, b in terms]
        slope, total = gradients.by_mean
        found["prior_mean"] = [(slope, (total * size).abs_upper().sqrt())]
        named = {f"{LIKELIHOOD_GRADIENT}/{name}": items for name, items in found.items()}
        return {name: dict(zip(self.places(name), items, strict=True)) for name, items in named.items()}

    def _in_points(self, gradients: Gradients) -> _BallsWithScales:
        prior = self.posterior.prior
        points = prior.points.nearest
        rough = kinks(prior.kernel, points[: self.count], points[self.count :])
        smooth = {index: gradients.in_point(index) for index in self.sample if not rough[index]}
        found: _BallsWithScales = {"mean_gradient": {}, "variance_gradient": {}}
        of_means, of_variances = found.values()
        for column, rate in enumerate(map(ball, _rates(prior.kernel, points.shape[1]))):
            steepest = reduce(arb.max, (abs(means[column]) for means, _ in smooth.values()), arb(0))
            for index, (means, variances) in smooth.items():
                # By lemma O5, a noiseless site has the slope 0. No ball would ever show that it rounds to 0.
                slope = arb(0) if prior.site(index) in self.posterior.noiseless else variances[column]
                of_means[index, column] = means[column], steepest + ball(self.mean_scale) * rate
                of_variances[index, column] = slope, abs(slope) + ball(prior.variance(index)) * rate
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
