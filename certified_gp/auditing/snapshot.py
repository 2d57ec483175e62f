"""One step of someone else's run, as plain data. Adapters and logs both produce it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Literal, Self, TypeAlias

import numpy as np

from certified_gp.acquisitions.score import Score
from certified_gp.auditing.fit import Fit
from certified_gp.auditing.rule import Rule
from certified_gp.domains.domain import UNMAPPED, PointList, Source, Space
from certified_gp.domains.parameters import Parameter, outline
from certified_gp.domains.restrictions import UNRESTRICTED, Restrictions
from certified_gp.judging.model import Model, Output
from certified_gp.kernels.definitions import Constant
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, Reading, counted

Precision: TypeAlias = Literal["float64", "float32"]
Solver: TypeAlias = Literal["cholesky", "explicit-inverse", "iterative"]
Deliberate: TypeAlias = Literal["avoid-duplicates", "random", "simplified"]
_PREDICTED = ("mean", "variance", "std", "scores")
# A tie that is still open here is far inside any tolerance, and more bits would only cost time.
MAX_PRECISION = 2048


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
        inexact = tuple(name for name, array in arrays.items() if name in rounded or not array.are_doubles)
        return cls(**{name: array.nearest for name, array in arrays.items()}, rounded=inexact)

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


@dataclass(frozen=True, eq=False, kw_only=True)
class Surrogate(Output):
    """One output as the library meant it, in the library's own units.

    The user sees `offset` + `scale` · value. `candidates` and `x` are what its kernel reads. `space` is the
    box that the pick was free to come from, whose parameters fill the kernel's columns in order.
    """

    candidates: ExactArray
    predictions: Predictions = field(default_factory=Predictions)
    offset: Number = Fraction(0)
    scale: Number = Fraction(1)
    description: str = ""
    space: tuple[Parameter, ...] | None = None
    names: tuple[Parameter, ...] | None = None
    """For a pool that the user never saw, the parameters by which a result names its points."""
    fit: Fit | None = None
    """How the library chose the hyperparameters, where that is known."""

    def __post_init__(self) -> None:
        if len(self.candidates.shape) != 2 or 0 in self.candidates.shape:
            raise InputError("candidates: give at least one, as a row of coordinates")
        (size, width), rows = self.candidates.shape, len(self.x)
        if self.x.shape != (rows, width):
            raise InputError(
                f"the observed points must have {counted(width, 'coordinate')} each, like the candidates"
            )
        _require_length("y", self.y.shape, rows, "observed points", single=False)
        _require_length("noise_variance", self.noise_variance.shape, rows, "observations")
        _require_length("prior_mean", self.mean.shape, size + rows, "candidates and observations")
        _require_length("added_variance", self.added.shape, size, "candidates")
        for name, values in self.predictions.arrays().items():
            _require_length(f"the predicted {name}", values.shape, size, "candidates", single=False)
        if self.slopes is not None:
            _require_length("slopes", self.slopes.shape, width, "columns", single=False)
        if self.fit is not None:
            self.fit.require_parts(self.kernel)
        if self.scale <= 0:
            raise InputError("scale: it must be positive")
        if any(sum(a.width for a in axes) != width for axes in (self.space, self.names) if axes is not None):
            raise InputError(f"the box must fill the {counted(width, 'column')} that the model reads")
        if self.space is not None and (self.mean.shape or self.added.shape):
            raise InputError("on a box, the prior mean and the added variance must each be one number")

    def in_users_units(self) -> Output:
        """The output that scores, predictions and tolerances refer to (proofs/audit.md, lemma U1)."""
        scale, square = self.scale, self.scale * self.scale
        return Output(
            kernel=self.kernel if scale == 1 else Constant(square) * self.kernel,
            x=self.x,
            y=self.y.affine(scale, self.offset),
            noise_variance=self.noise_variance.affine(square),
            mean=self.mean.affine(scale, self.offset),
            slopes=None if self.slopes is None else self.slopes.affine(scale),
            added=self.added.affine(square),
            max_precision=MAX_PRECISION,
            name=self.name,
        )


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

    The first of the `surrogates` is the objective. Any others are independent of it, and have the same
    candidates in the same order.

    `chosen` is the index of the pick that was really made. Without it, the audit judges the candidate with
    the library's best score, and says so. `off_pool` says that the last candidate is a pick which an
    optimiser found outside the pool. If the surrogate has a `space`,
    the pick is judged against all of it, and the candidates are only the points at which the library was
    asked for predictions. `deliberate` says why the library set its own best point aside, if it did.

    `source` says how the pool or the space is known. `forbidden` has the candidates of a pool that could not
    be picked.
    """

    surrogates: tuple[Surrogate, ...]
    library: Library = Library()
    rule: Rule | None = None
    chosen: int | None = None
    off_pool: bool = False
    deliberate: Deliberate | None = None
    source: Source = "stated"
    likelihood: Likelihood | None = None
    tolerance: Number | None = None
    label: str = ""
    numbers: Reading = Reading.EXACT
    forbidden: tuple[int, ...] = ()
    restrictions: Restrictions = UNRESTRICTED
    """The linear constraints and the excluded points of the space."""

    def __post_init__(self) -> None:
        size = len(self.surrogate.candidates)
        if self.tolerance is not None and (isinstance(self.tolerance, float) or self.tolerance < 0):
            raise InputError("tolerance: give a finite number, 0 or more")
        if self.chosen is not None and not 0 <= self.chosen < size:
            raise InputError(f"chosen: a candidate's index runs from 0 to {size - 1}")
        if self.forbidden and (self.chosen is None or self.surrogate.space is not None):
            raise InputError("forbidden: it goes with chosen, and with no space")
        if self.chosen in self.forbidden or not all(0 <= index < size for index in self.forbidden):
            raise InputError(f"forbidden: give indices from 0 to {size - 1}, other than the pick's")
        if self.chosen is not None and self.rule is None:
            raise InputError("chosen: a pick is judged by a rule, so give kappa or beta, or an acquisition")
        reported = self.predictions.arrays() or self.library.error is not None or self.likelihood is not None
        if self.chosen is None and not reported:
            raise InputError("there is nothing to audit: give the predicted mean and variance, or chosen")
        for other in self.surrogates[1:]:
            if len(other.candidates) != size:
                raise InputError(f"outputs: each needs the same {counted(size, 'candidate')}")
            if outline(other.space or ()) != outline(self.surrogate.space or ()):
                raise InputError(f"outputs: {UNMAPPED}")
        if self.restrictions and self.surrogate.space is None:
            raise InputError("linear constraints and excluded points go with a model that has a space")
        if self.rule is not None:
            self._require_fit(self.rule.score)

    def _require_fit(self, score: Score) -> None:
        score.require_usable()
        if max(score.outputs) >= len(self.surrogates):
            raise InputError(f"outputs: the {score.title} reads {max(score.outputs) + 1} models")
        for position, anchors in score.anchors.items():
            model = self.surrogates[position]
            if anchors.shape[1:] != model.x.shape[1:]:
                raise InputError("baseline: its points must have as many coordinates as the candidates")
            if model.mean.shape or model.added.shape:
                raise InputError("baseline: the prior mean and the added variance must each be one number")
        if score.rest_of_batch is not None and score.rest_of_batch.shape[1:] != self.surrogate.x.shape[1:]:
            raise InputError("pending: its points must have as many coordinates as the candidates")
        if self.surrogate.space is not None and self.chosen is None:
            raise InputError("chosen: give the pick that is to be judged against the box")

    @property
    def surrogate(self) -> Surrogate:
        """The objective's."""
        return self.surrogates[0]

    @property
    def predictions(self) -> Predictions:
        """The objective's, which hold the library's scores."""
        return self.surrogate.predictions

    def model(self) -> Model:
        return Model(tuple(each.in_users_units() for each in self.surrogates))

    def pool(self) -> PointList:
        """The candidates, as each of the `surrogates` reads them."""
        rows = range(len(self.surrogate.candidates))
        eligible = ~np.isin(rows, self.forbidden) if self.forbidden else None
        return PointList(tuple(each.candidates for each in self.surrogates), eligible, source=self.source)

    def space(self) -> Space:
        """For a step on a box."""
        return Space.of([each.space or () for each in self.surrogates], self.source, self.restrictions)

    @np.errstate(all="ignore")
    def library_scores(self) -> Floats | None:
        """The library's own scores, or else those that its predictions give, in its precision.

        The latter are logarithms if the score is never negative.
        """
        mean, deviations, rule = self.predictions.mean, self.predictions.deviations(), self.rule
        if self.predictions.scores is not None or mean is None or deviations is None or rule is None:
            return self.predictions.scores
        score, model = rule.score, self.surrogate
        if not score.is_complete:
            seen = model.y.affine(model.scale, model.offset).nearest if len(model.y) else mean
            score = score.given(map(Fraction, np.nan_to_num(seen)), ExactArray.of(0.0))
        # A logarithm would lose nothing in the library's own precision that it does not lose in the moments.
        kind = "float64" if score.is_nonnegative else self.library.precision
        scores = score.approx_scores(mean.astype(kind), deviations.astype(kind))
        return None if scores is None else scores.astype(np.float64)

    @np.errstate(all="ignore")
    def approx_library_heights(self) -> Floats | None:
        """Those scores on the scale of the tolerance: their logarithms, if they are never negative."""
        scores, rule = self.predictions.scores, self.rule
        if scores is not None and rule is not None and rule.score.is_nonnegative and not rule.log_scores:
            return np.asarray(np.log(np.maximum(scores, 0)))
        return self.library_scores()

    def pick(self) -> int | None:
        """`chosen`, or the library's first maximiser. Like `argmax` in NumPy and torch, it stops at a NaN."""
        if self.chosen is not None or self.rule is None:
            return self.chosen
        scores = self.library_scores()
        return None if scores is None else int(scores.argmax())


def _require_length(name: str, shape: tuple[int, ...], count: int, of: str, single: bool = True) -> None:
    if shape != (count,) and (shape or not single):
        found = " × ".join(map(str, shape)) or "a single number"
        choice = "one number, or one" if single else "one number"
        raise InputError(f"{name}: give {choice} for each of the {count} {of}, not {found}")
