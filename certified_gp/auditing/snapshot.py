"""One step of someone else's run, as plain data. Adapters and logs both produce it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Literal, Self, TypeAlias

import numpy as np

from certified_gp.acquisitions.feasibility import Feasibility
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.space import Axis, Range
from certified_gp.kernels.definitions import Kernel
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, Reading, finite, nearest_float

Precision: TypeAlias = Literal["float64", "float32"]
Solver: TypeAlias = Literal["cholesky", "explicit-inverse", "iterative"]
Deliberate: TypeAlias = Literal["avoid-duplicates", "random"]
_PREDICTED = ("mean", "variance", "std", "scores")
ZERO = ExactArray.of(0.0)


@dataclass(frozen=True, eq=False)
class Surrogate:
    """The model that the library meant. `candidates` and `x` are what its kernel reads.

    All else is in the library's own units, of which the user sees `offset` + `scale` · value. The prior
    mean is `prior_mean` + `slopes` · x, where a list has the candidates' values and then the observations'.
    `space` is the box that the pick was free to come from. Its axes fill the kernel's columns in order.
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
    space: tuple[Axis, ...] | None = None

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
        if self.space is not None and sum(axis.width for axis in self.space) != width:
            raise InputError(f"the box must fill the {width} columns that the model reads")
        if self.space is not None and (self.prior_mean.shape or self.added_variance.shape):
            raise InputError("on a box, the prior mean and the added variance must each be one number")


@dataclass(frozen=True, eq=False)
class Predictions:
    """What the library returned for each candidate, in the user's units. Larger `scores` are better.

    `rounded` names the arrays that were given more finely than doubles, and hold the nearest ones.
    """

    mean: Floats | None = None
    variance: Floats | None = None
    std: Floats | None = None
    scores: Floats | None = None
    rounded: tuple[str, ...] = field(default=(), kw_only=True)

    @classmethod
    def of(cls, arrays: Mapping[str, ExactArray], rounded: Collection[str] = ()) -> Self:
        mean, variance, std, scores = (
            arrays[name].nearest if name in arrays else None for name in _PREDICTED
        )
        inexact = tuple(name for name, array in arrays.items() if name in rounded or not array.are_doubles)
        return cls(mean, variance, std, scores, rounded=inexact)

    def __post_init__(self) -> None:
        if self.variance is not None and self.std is not None:
            raise InputError("give the predicted variance or std, not both")

    def arrays(self) -> dict[str, Floats]:
        return {name: values for name in _PREDICTED if (values := getattr(self, name)) is not None}

    def are_finite(self) -> bool:
        """A score of −∞ counts as finite here, since it is the logarithm of a score of 0."""
        return not any(self.non_finite(name).any() for name in self.arrays())

    def non_finite(self, name: str) -> Mask:
        values = self.arrays()[name]
        bad: Mask = ~(values < np.inf) if name == "scores" else ~np.isfinite(values)
        return bad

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
    """What is known of the program. It shapes the findings and the default tolerance, never a proof.

    `settings` are those under which it predicted, each as text such as "fast_pred_var=True".
    """

    name: str = ""
    version: str = ""
    precision: Precision = "float64"
    solver: Solver | None = None
    variance_floor: float | None = None
    stale_cache: bool = False
    error: str | None = None
    warnings: tuple[str, ...] = ()
    settings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.variance_floor is not None and not np.isfinite(self.variance_floor):
            raise InputError("library.variance_floor: give a finite number")


@dataclass(frozen=True, eq=False)
class Output:
    """A further model, independent of the others, with the same candidates in the same order.

    With `low` or `high` it is a constraint, which is met between them. With a `weight`, that multiple of
    it is added to the objective.
    """

    surrogate: Surrogate
    predictions: Predictions = field(default_factory=Predictions)
    low: Number | None = None
    high: Number | None = None
    weight: Number = Fraction(0)
    name: str = ""

    def __post_init__(self) -> None:
        _require_predictions(self.surrogate, self.predictions)
        if any(isinstance(value, float) for value in (self.low, self.high, self.weight)):
            raise InputError("a constraint's bounds and a weight must be finite; leave out an infinite bound")
        if self.is_constraint:
            self.constraint()
        if self.is_constraint and self.weight:
            raise InputError("an output is a constraint or a part of the objective, but not both")

    def constraint(self) -> Feasibility:
        return Feasibility(self.low, self.high)

    @property
    def is_constraint(self) -> bool:
        return self.low is not None or self.high is not None


@dataclass(frozen=True)
class Likelihood:
    """The log marginal likelihood as a library gives it: `value` stands for (L + `added`) / `divisor`.

    L is the log marginal likelihood of `y`, in the library's own units. `added` holds log priors and the
    like, which are taken as given. Without `with_constant`, L lacks its term −(t/2)·log 2π. With
    `all_outputs`, L is the sum over the further outputs too.
    """

    value: float
    added: float = 0.0
    divisor: int = 1
    with_constant: bool = True
    all_outputs: bool = False

    def __post_init__(self) -> None:
        if self.divisor < 1 or not np.isfinite(self.added):
            raise InputError("likelihood: the divisor must be at least 1, and what is added must be finite")


@dataclass(frozen=True, eq=False)
class Snapshot:
    """One step. Without a `rule`, only the predictions and the likelihood are audited.

    `chosen` is the index of the pick that was really made. Without it, the audit judges the candidate with
    the library's best score, and says so. `off_pool` says that the last candidate is a pick which an
    optimiser found outside the pool; the observed points then compete too. If the surrogate has a `space`,
    the pick is judged against all of it, and the candidates are only the points at which the library was
    asked for predictions. `deliberate` says why the library set its own best point aside, if it did.

    The objective is `shift` + `weight` · the surrogate, plus the weighted `outputs`.
    """

    surrogate: Surrogate
    predictions: Predictions = field(default_factory=Predictions)
    library: Library = Library()
    rule: Rule | None = None
    chosen: int | None = None
    off_pool: bool = False
    deliberate: Deliberate | None = None
    outputs: tuple[Output, ...] = ()
    weight: Number = Fraction(1)
    shift: Number = Fraction(0)
    likelihood: Likelihood | None = None
    tolerance: Number | None = None
    label: str = ""
    numbers: Reading = Reading.EXACT

    def __post_init__(self) -> None:
        size = len(self.surrogate.candidates)
        _require_predictions(self.surrogate, self.predictions)
        if self.tolerance is not None and (isinstance(self.tolerance, float) or self.tolerance < 0):
            raise InputError("tolerance: give a finite number, 0 or more")
        if isinstance(self.weight, float) or isinstance(self.shift, float):
            raise InputError("the objective's weight and shift must be finite")
        if self.chosen is not None and not 0 <= self.chosen < size:
            raise InputError(f"chosen: a candidate's index runs from 0 to {size - 1}")
        if self.chosen is not None and self.rule is None:
            raise InputError("chosen: a pick is judged by a rule, so give kappa or beta, or an acquisition")
        reported = self.predictions.arrays() or self.library.error is not None or self.likelihood is not None
        if self.chosen is None and not reported:
            raise InputError("there is nothing to audit: give the predicted mean and variance, or chosen")
        for output in self.outputs:
            if len(output.surrogate.candidates) != size:
                raise InputError(f"outputs: each needs the same {size} candidates")
            if _outline(output.surrogate.space) != _outline(self.surrogate.space):
                raise InputError(
                    "outputs: each needs the same space, though its kernel may read it otherwise"
                )
        if self.rule is not None:
            self._require_fit(self.rule)

    def _require_fit(self, rule: Rule) -> None:
        if self.constraints and (rule.kind == "ucb" or rule.samples is not None):
            raise InputError("constraints go with the analytic forms of EI and PI only")
        if rule.kind == "feasibility" and not self.constraints:
            raise InputError("the probability of feasibility needs a constraint")
        model, baseline = self.surrogate, None if rule.samples is None else rule.samples.baseline
        if baseline is not None and baseline.shape[1:] != model.x.shape[1:]:
            raise InputError("baseline: its points must have as many coordinates as the candidates")
        if baseline is not None and (self.is_weighted or rule.best is not None):
            raise InputError(
                "baseline: it takes the place of best, and goes with an objective that has no weights"
            )
        if baseline is not None and (model.prior_mean.shape or model.added_variance.shape):
            raise InputError("baseline: the prior mean and the added variance must each be one number")
        if model.space is not None and self.chosen is None:
            raise InputError("chosen: give the pick that is to be judged against the box")
        if rule.takes_best and rule.best is None and (self.is_weighted or self.constraints):
            raise InputError("best: with constraints or weights there is no default, so give it")

    @property
    def surrogates(self) -> tuple[Surrogate, ...]:
        """The objective's surrogate, and then that of each further output."""
        return (self.surrogate, *(output.surrogate for output in self.outputs))

    @property
    def weights(self) -> list[Fraction]:
        """What each of the `surrogates` is multiplied by in the objective."""
        return [finite(weight) for weight in (self.weight, *(output.weight for output in self.outputs))]

    @property
    def is_plain(self) -> bool:
        """Whether the score is an analytic function of the first surrogate's mean and variance alone."""
        return not (self.constraints or self.is_weighted or (self.rule and self.rule.samples))

    def by_output(self) -> dict[int, "Snapshot"]:
        """Each of the `surrogates` that the library was asked about, by position, as a step of its own."""
        parts = {0: self} if self.predictions.arrays() or self.library.error is not None else {}
        for position, output in enumerate(self.outputs, 1):
            if output.predictions.arrays():
                parts[position] = Snapshot(
                    output.surrogate, output.predictions, replace(self.library, error=None)
                )
        return parts

    @property
    def constraints(self) -> tuple[Output, ...]:
        return tuple(output for output in self.outputs if output.is_constraint)

    @property
    def is_weighted(self) -> bool:
        return (self.weight, self.shift) != (1, 0) or any(output.weight for output in self.outputs)

    @np.errstate(all="ignore")
    def library_scores(self) -> Floats | None:
        """The library's own scores, or else those that its predictions give, in its precision.

        For EI and PI, the latter are logarithms.
        """
        mean, deviations, rule = self.predictions.mean, self.predictions.deviations(), self.rule
        if self.predictions.scores is not None or mean is None or deviations is None or rule is None:
            return self.predictions.scores
        if not self.is_plain:
            return None
        if rule.on_log_scale:
            model = self.surrogate
            seen = model.y.affine(model.scale, model.offset).nearest if len(model.y) else mean
            best = (
                np.nan_to_num(seen.min() if rule.minimize else seen.max()) if rule.best is None else rule.best
            )
            return rule.acquisition().replace(best=best).approx_scores(mean, deviations)
        kind = np.dtype(self.library.precision).type
        b = nearest_float(rule.kappa or 0) if rule.beta is None else np.sqrt(nearest_float(rule.beta))
        signed = (-mean if rule.minimize else mean).astype(kind)
        scores: Floats = (signed + kind(b) * deviations.astype(kind)).astype(np.float64)
        return scores

    def pick(self) -> int | None:
        """`chosen`, or the library's first maximiser. Like `argmax` in NumPy and torch, it stops at a NaN."""
        if self.chosen is not None or self.rule is None:
            return self.chosen
        scores = self.library_scores()
        return None if scores is None else int(scores.argmax())


def _require_predictions(surrogate: Surrogate, predictions: Predictions) -> None:
    for name, values in predictions.arrays().items():
        size = len(surrogate.candidates)
        require_length(f"the predicted {name}", values.shape, size, "candidates", single=False)


def _outline(space: tuple[Axis, ...] | None) -> list[object] | None:
    """What the user sees of a space."""
    if space is None:
        return None
    return [(a.low, a.high, a.log, a.step) if isinstance(a, Range) else a.labels for a in space]


def require_length(name: str, shape: tuple[int, ...], count: int, of: str, single: bool = True) -> None:
    if shape != (count,) and (shape or not single):
        found = " × ".join(map(str, shape)) or "a single number"
        choice = "one number, or one" if single else "one number"
        raise InputError(f"{name}: give {choice} for each of the {count} {of}, not {found}")
