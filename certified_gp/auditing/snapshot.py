"""One step of someone else's run, as plain data. Adapters and logs both produce it."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, TypeAlias

import numpy as np

from certified_gp.exact.arrays import ExactArray, Floats
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import Number, Reading, nearest_float
from certified_gp.kernels.definitions import Kernel

Precision: TypeAlias = Literal["float64", "float32"]
Solver: TypeAlias = Literal["cholesky", "explicit-inverse", "iterative"]
ZERO = ExactArray.of(0.0)


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The model that the library meant. `candidates` and `x` are what its kernel reads.

    All else is in the library's own units, of which the user sees `offset` + `scale` · value. The prior
    mean is `prior_mean` + `slopes` · x, where a list has the candidates' values and then the observations'.
    """

    candidates: ExactArray
    x: ExactArray
    y: ExactArray
    kernel: Kernel
    noise_variance: ExactArray
    prior_mean: ExactArray = ZERO
    slopes: ExactArray | None = None
    added_variance: ExactArray = ZERO
    offset: Number = Fraction(0)
    scale: Number = Fraction(1)
    description: str = ""

    def __post_init__(self) -> None:
        if len(self.candidates.shape) != 2 or 0 in self.candidates.shape:
            raise InputError("candidates: give at least one, as a row of coordinates")
        (size, width), rows = self.candidates.shape, len(self.x)
        if self.x.shape != (rows, width):
            raise InputError(f"the observed points must have {width} coordinates each, like the candidates")
        require_length("y", self.y.shape, rows, "observed points", single=False)
        require_length("noise_variance", self.noise_variance.shape, rows, "observations")
        require_length("prior_mean", self.prior_mean.shape, size + rows, "candidates and observations")
        require_length("added_variance", self.added_variance.shape, size, "candidates")
        if self.slopes is not None:
            require_length("slopes", self.slopes.shape, width, "columns", single=False)
        if self.scale <= 0:
            raise InputError("scale: it must be positive")


@dataclass(frozen=True, eq=False)
class Predictions:
    """What the library returned for each candidate, in the user's units. Larger `scores` are better."""

    mean: Floats | None = None
    variance: Floats | None = None
    std: Floats | None = None
    scores: Floats | None = None

    def __post_init__(self) -> None:
        if self.variance is not None and self.std is not None:
            raise InputError("give the predicted variance or std, not both")

    def arrays(self) -> dict[str, Floats]:
        return {name: values for name, values in vars(self).items() if values is not None}

    @np.errstate(all="ignore")
    def variances(self) -> Floats | None:
        """Within one rounding. A negative `std` stays negative, so that it counts as an error."""
        return self.variance if self.std is None else self.std * np.abs(self.std)

    @np.errstate(all="ignore")
    def deviations(self) -> Floats | None:
        """Within one rounding. A negative variance counts as 0."""
        return self.std if self.variance is None else np.sqrt(np.maximum(self.variance, 0))


@dataclass(frozen=True)
class Library:
    """What is known of the program. It shapes the findings and the default tolerance, never a proof."""

    name: str = ""
    version: str = ""
    precision: Precision = "float64"
    solver: Solver | None = None
    variance_floor: float | None = None
    stale_cache: bool = False
    error: str | None = None
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.variance_floor is not None and not np.isfinite(self.variance_floor):
            raise InputError("library.variance_floor: give a finite number")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`off_pool` says that the last candidate is a pick which an optimiser found outside the pool."""

    surrogate: Surrogate
    predictions: Predictions = field(default_factory=Predictions)
    library: Library = Library()
    kappa: Number | None = None
    beta: Number | None = None
    minimize: bool = False
    chosen: int | None = None
    off_pool: bool = False
    tolerance: Number | None = None
    label: str = ""
    numbers: Reading = Reading.EXACT

    def __post_init__(self) -> None:
        size = len(self.surrogate.candidates)
        for name, values in self.predictions.arrays().items():
            require_length(f"the predicted {name}", values.shape, size, "candidates", single=False)
        if self.kappa is not None and self.beta is not None:
            raise InputError("give kappa or beta, not both: beta is kappa squared")
        for name in ("kappa", "beta", "tolerance"):
            value = getattr(self, name)
            if value is not None and (isinstance(value, float) or value < 0):
                raise InputError(f"{name}: give a finite number, 0 or more")
        if self.chosen is not None and not 0 <= self.chosen < size:
            raise InputError(f"chosen: a candidate's index runs from 0 to {size - 1}")
        if self.chosen is not None and not self.has_coefficient:
            raise InputError("chosen: a pick is judged by its upper confidence bound, so give kappa or beta")
        if self.chosen is None and not self.predictions.arrays() and self.library.error is None:
            raise InputError("there is nothing to audit: give the predicted mean and variance, or chosen")

    @property
    def has_coefficient(self) -> bool:
        return self.kappa is not None or self.beta is not None

    @np.errstate(all="ignore")
    def library_scores(self) -> Floats | None:
        """The library's own scores, or else those that its predictions give in its precision."""
        mean, deviations = self.predictions.mean, self.predictions.deviations()
        if self.predictions.scores is not None or mean is None or deviations is None:
            return self.predictions.scores
        kind = np.dtype(self.library.precision).type
        b = nearest_float(self.kappa or 0) if self.beta is None else np.sqrt(nearest_float(self.beta))
        signed = (-mean if self.minimize else mean).astype(kind)
        scores: Floats = (signed + kind(b) * deviations.astype(kind)).astype(np.float64)
        return scores

    def pick(self) -> int | None:
        """`chosen`, or the library's first maximiser. Like `argmax` in NumPy and torch, it stops at a NaN."""
        if self.chosen is not None or not self.has_coefficient:
            return self.chosen
        scores = self.library_scores()
        return None if scores is None else int(scores.argmax())


def require_length(name: str, shape: tuple[int, ...], count: int, of: str, single: bool = True) -> None:
    if shape != (count,) and (shape or not single):
        found = " × ".join(map(str, shape)) or "a single number"
        choice = "one number, or one" if single else "one number"
        raise InputError(f"{name}: give {choice} for each of the {count} {of}, not {found}")
