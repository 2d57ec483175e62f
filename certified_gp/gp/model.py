"""A Gaussian process that can be conditioned on any points, and asked about any others."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from certified_gp.gp import likelihood, state
from certified_gp.gp.covariances import Covariances
from certified_gp.gp.posterior import Posterior, admit
from certified_gp.gp.prior.precision import checked_precision
from certified_gp.gp.prior.prior import NO_OFFSET, Prior
from certified_gp.gp.rungs.memo import FactorMemo
from certified_gp.kernels import Kernel
from certified_gp.kernels.validation import kernel_faults, non_finite_places, require_short_entries
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.column_names import column_names, in_order, positions_of
from certified_gp.numbers.exact.enclosure import Enclosure, Enclosures
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Number, counted, each_of, exact, finite, shorten
from certified_gp.records import Stop, Witness
from certified_gp.status import Backend, Reason, Status


class GP(Frozen):
    """A kernel, a noise variance and a prior mean. Floats mean their exact binary values.

    `noise_variance` is one number, or one for each observation. `mean` is a number, or a function that is
    given one point as an array of doubles. With `slopes`, one for each column, the prior mean is `mean` +
    `slopes` · x. Unlike a function, that is exact, and can be bounded over a box.

    In `condition`, `X` has a row for each observation, and a flat list means points on a line. The noise
    variance may be 0. A `Matrix` kernel has values at its own candidates only, so it needs
    `posterior(problem)` instead.

    If `X` is a pandas or polars frame, the columns of a frame of points are matched to it by name. Other
    columns are ignored, and a missing one is an error. The columns of a constraint are matched to the
    objective's in the same way. An array, or a frame whose columns were never named, is taken in the order
    of `X`.
    """

    def __init__(self, kernel: Kernel, noise_variance: Any, mean: Any = 0, *, slopes: Any = None) -> None:
        if not isinstance(kernel, Kernel):
            raise InputError(f"kernel: {shorten(kernel)} is not one of certified_gp.kernels")
        if kernel.has_table:
            raise InputError(
                "kernel: a matrix has values at its own candidates only. Put it in a Problem, and use "
                "certified_gp.posterior(problem)"
            )
        self.kernel = kernel
        with located("noise_variance"):
            self.noise_variance = number_or_list(noise_variance)
        with located("mean"):
            self.mean: Number | Callable[[Any], Any] = mean if callable(mean) else exact(mean)
        with located("slopes"):
            self.slopes = None if slopes is None else number_or_list(slopes).reshape(-1)
            if self.slopes is not None and self.slopes.first_non_finite() is not None:
                raise InputError("they must be finite")

    def condition(
        self, x: Any, y: Any, *, backend: Backend | str = Backend.AUTO, max_precision: int | None = None
    ) -> "ConditionedGP":
        """The posterior after observing `y` at the rows of `x`. A flat `x` is a list of points on a line."""
        return ConditionedGP(self, x, y, Backend.of(backend), max_precision)

    def __repr__(self) -> str:
        return f"GP({self.kernel!r})"


class ConditionedGP(Frozen):
    """The posterior of `gp`. Unless its `status` is `complete` there is none, and `message` says why.

    If X was a frame, `columns` holds its names, and the columns of a frame of points are matched to them.

    An enclosure with `digits=D` is at most 10⁻ᴰ of its value wide. If it contains 0, it is at most 10⁻²ᴰ of
    the prior variance wide, or for a mean, of the prior standard deviation. With `digits=None` you get the
    cheapest proof, which is much faster for many points and is usually about 10⁻⁹ of the prior variance
    wide.

    A table of covariances makes an exact number only when you read it. Covariances are often tiny, and 15
    digits of a tiny one need a slower arithmetic, which also waits until you read such an entry. So if you
    will read all of a large table, ask for `digits=None` or for fewer digits. `midpoints()` turns a table,
    or the means or the variances, into an array of approximate values.
    """

    def __init__(self, gp: GP, x: Any, y: Any, backend: Backend, max_precision: int | None) -> None:
        self.gp, self._backend = gp, backend
        with located("max_precision"):
            self._max_precision = checked_precision(max_precision)
        with located("X"):
            self.columns = column_names(x)
            self.x = _points(in_order(x, self.columns))
        with located("y"):
            self.y = number_or_list(y)
        count, noise = len(self.x), gp.noise_variance
        if self.y.shape != (count,):
            raise InputError(f"y: give a list with one value for {each_of(count, 'row')} of X")
        if noise.shape not in ((), (count,)):
            raise InputError(f"noise_variance: give one number, or one for {each_of(count, 'row')} of X")
        if count and gp.slopes is not None and len(gp.slopes) != self.x.shape[1]:
            raise InputError(f"slopes: give one for {each_of(self.x.shape[1], 'column')} of X")
        limits.require_at_most(count, limits.HORIZON, "the number of observations")
        if count > limits.SITES:
            sites = len(np.unique(self.x.labels + 0, axis=0))
            limits.require_at_most(sites, limits.SITES, "the number of distinct observed points")

    @property
    def status(self) -> Status:
        return self._stop.reason.status if self._stop else Status.COMPLETE

    @property
    def reason(self) -> Reason | None:
        return self._stop.reason if self._stop else None

    @property
    def message(self) -> str:
        return self._stop.message if self._stop else "The covariance matrix is proved positive definite."

    @property
    def witness(self) -> Witness | None:
        return self._stop.witness if self._stop else None

    def predict(self, points: Any, digits: int | None = 15) -> tuple[Enclosures, Enclosures]:
        """The means and the variances of the latent function, which has no noise, at the rows of `points`."""
        state.check_digits(digits)
        found = state.state(required(self.on(points)), digits)[0]
        return found.mean, found.variance

    def covariance(self, points: Any, others: Any = None, digits: int | None = 15) -> Covariances:
        """A table of the covariance of row i of `points` with row j of `others`, or of `points` again."""
        state.check_digits(digits)
        first = self._query(points)
        both = first
        if others is not None:
            second = self._query(others, first.shape[1] if len(first) else None)
            both = ExactArray.joined([first, second]) if len(first) else second
        columns = range(0 if others is None else len(first), len(both))
        limits.require_at_most(len(first) * len(columns), limits.COVARIANCES, "the number of covariances")
        return Covariances(required(self.on(both)), range(len(first)), columns, digits)

    def log_likelihood(self, digits: int | None = 15) -> Enclosure:
        """The log marginal likelihood, −½ rᵀC⁻¹r − ½ log det C − (t/2) log 2π.

        Here t is the number of observations, C is their covariance matrix with the noise included, and r
        holds the observations less their prior means. A point that was observed several times counts every
        time.
        """
        state.check_digits(digits)
        return likelihood.log_likelihood(required(self.observed), digits)

    def in_columns_of(self, other: "ConditionedGP") -> "ConditionedGP":
        """The same posterior with the columns of `other`, so that one list or box of points serves both."""
        if other.columns is None or other.columns == self.columns:
            return self
        width = len(other.columns)
        with located("constraints"):
            if len(self.x) and self.x.shape[1] != width:
                raise InputError(f"condition each on the {counted(width, 'column')} of the objective's X")
            order = positions_of(other.columns, self.columns or other.columns)
        gp, x = self.gp, self.x
        if len(order) == width and order != sorted(order) and not self._stop:
            places, mean = np.argsort(order), gp.mean
            moved = (lambda point: mean(point[places])) if callable(mean) else mean
            slopes = None if gp.slopes is None else gp.slopes.take(order)
            gp = GP(gp.kernel.moved(places.tolist()), gp.noise_variance, moved, slopes=slopes)
            x = x.take(np.s_[:, order])
        found = ConditionedGP(gp, x, self.y, self._backend, self._max_precision)
        vars(found)["columns"] = other.columns
        return found

    @cached_property
    def observed(self) -> Posterior | Stop:
        """The posterior on no points but the observed ones."""
        return self.on(np.zeros((0, self.x.shape[1])) if len(self.x) else np.zeros((0, self._least_width())))

    def on(
        self, points: Any, *, means: ExactArray | None = None, added: ExactArray = NO_OFFSET
    ) -> Posterior | Stop:
        """The posterior on a finite list, whose indices are the rows of `points`.

        `means` replaces the GP's prior mean. It is one number, or the values at `points` and then at the
        observed points. `added` is added to the variances: one number, or one for each of `points`.
        """
        query, count = self._query(points), len(self.x)
        everywhere = ExactArray.joined([query, self.x]) if count else query
        limits.require_at_most(len(query) * min(count, limits.SITES), limits.CROSS_ENTRIES, "points × sites")
        if not len(everywhere):
            everywhere = ExactArray.of(np.zeros((1, query.shape[1])))
        if added.shape:
            # The observed points are never asked about, so any value will do for them.
            added = added.take(np.minimum(np.arange(len(everywhere)), len(query) - 1))
        if means is None:
            mean = self.gp.mean
            with located("mean"):
                means = number_or_list(
                    [mean(x.copy()) for x in everywhere.nearest] if callable(mean) else mean
                )
            if self.gp.slopes is not None:
                means = linear_values(means, self.gp.slopes, everywhere)
        if fault := self._fault(query, means, added):
            return fault
        require_short_entries(self.gp.kernel, everywhere)
        prior = Prior(everywhere, self.gp.kernel, means, added)
        solver = admit(prior, self._backend, self._max_precision, expected_rows=count, size=len(query))
        if isinstance(solver, Stop):
            return solver
        solver.memo = self._memo
        return solver.posterior([(len(query) + row, *datum) for row, datum in enumerate(self.data)])

    @cached_property
    def _memo(self) -> FactorMemo:
        return FactorMemo()

    @cached_property
    def data(self) -> list[tuple[Fraction, Fraction]]:
        """Each observed value with its noise variance."""
        noise = self.gp.noise_variance
        return [
            (finite(self.y.at(row)), finite(noise.at(row) if noise.shape else noise.at()))
            for row in range(len(self.y))
        ]

    @property
    def _stop(self) -> Stop | None:
        return self.observed if isinstance(self.observed, Stop) else None

    def _query(self, points: Any, width: int | None = None) -> ExactArray:
        """With no observations, the points have the `width` that is given, or any."""
        with located("points"):
            query = _points(in_order(points, self.columns))
            width = self.x.shape[1] if len(self.x) else width or query.shape[1]
            width = width if self.gp.slopes is None else len(self.gp.slopes)
            if not len(query):
                return ExactArray.of(np.zeros((0, width)))
            if query.shape[1] != width:
                source = " as in X" if len(self.x) else ""
                raise InputError(f"give a list of rows, each with {counted(width, 'coordinate')}{source}")
        return query

    def _least_width(self) -> int:
        """With no observations, X may not say how many columns there are."""
        leaves = [vars(leaf) for leaf in self.gp.kernel.leaves()]
        widths = [
            max(leaf["dims"], default=0) + 1
            if leaf["dims"] is not None
            else max(len(value) for value in [(0,), *leaf.values()] if isinstance(value, tuple))
            for leaf in leaves
        ]
        return max(*widths, self.x.shape[1])

    def _fault(self, query: ExactArray, means: ExactArray, added: ExactArray) -> Stop | None:
        variances = {"noise_variance": self.gp.noise_variance, "added_variance": added}
        arrays = {"X": self.x, "y": self.y, "points": query, "mean": means, **variances}
        for place in non_finite_places(self.gp.kernel, arrays):
            return Stop.not_finite(place)
        for name, values in variances.items():
            if values.first_negative() is not None:
                return Stop(Reason.NEGATIVE_NOISE, f"{name} is negative. A variance must be 0 or more.")
        return next(kernel_faults(self.gp.kernel, len(query), query.shape[1]), None)

    def __getstate__(self) -> dict[str, Any]:
        # Rungs hold FLINT's objects, which cannot be pickled.
        return {name: value for name, value in vars(self).items() if name not in ("observed", "_memo")}

    def __repr__(self) -> str:
        return f"ConditionedGP({self.gp.kernel!r}, {counted(len(self.x), 'observation')})"


def required(posterior: Posterior | Stop) -> Posterior:
    """For a caller who asked for numbers, which a status cannot stand in for."""
    if isinstance(posterior, Stop):
        status = posterior.reason.status
        raise InputError(f"there is no posterior, since the status is {status}. {posterior.message}")
    return posterior


def linear_values(starts: ExactArray, slopes: ExactArray, points: ExactArray) -> ExactArray:
    """For each point, its start plus `slopes` · x."""
    if points.first_non_finite() is not None:
        return ExactArray(np.full(len(points), math.nan))
    factors = slopes.values()
    return ExactArray.of_numbers(
        [
            sum(
                (factor * x for factor, x in zip(factors, points.row(index), strict=True) if factor),
                starts.at(index) if starts.shape else starts.at(),
            )
            for index in range(len(points))
        ]
    )


def number_or_list(values: Any) -> ExactArray:
    """One number or a flat list. A single column counts as a list."""
    array = ExactArray.of(values)
    if array.shape[1:] == (1,):
        return array.take(np.s_[:, 0])
    if len(array.shape) > 1:
        raise InputError("give a number, or a flat list of numbers")
    return array


def _points(values: Any) -> ExactArray:
    array = ExactArray.of(values)
    if len(array.shape) not in (1, 2) or (len(array) and 0 in array.shape):
        raise InputError("give a list of numbers, or a list of coordinate lists of one length")
    return array.take(np.s_[:, None]) if len(array.shape) == 1 else array
