"""What every acquisition offers. It turns moments into scores, and knows nothing of how they were found.

The score depends only on the posterior mean μ and the standard deviation s, so equal moments always tie.
In doubles, an acquisition works with a *key*: a number that rises strictly with the score, and that neither
underflows nor saturates where the score would.
"""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic import rationals
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Number, Reading, brief, shorten, stored_text

ExactMoments: TypeAlias = tuple[Fraction, Fraction]
"""A mean and a variance."""
KINDS: dict[str, type["Acquisition"]] = {}
ZERO = Fraction(0)


class Point(NamedTuple):
    """Moments in balls. μ is `mean` + `shift`, kept apart so that a tiny shift keeps its digits."""

    mean: Fraction
    shift: arb
    deviation: arb


class Change(NamedTuple):
    """μ and s of one point less those of another, known far better than their balls would give."""

    mean: arb
    deviation: arb


class Acquisition(Frozen):
    """A subclass with a `type` can be named in a problem file, with `parameter_names` as its keys.

    Methods in doubles take means from which `origin` has been subtracted, and a `side`: 1 for an upper bound
    and −1 for a lower one. Methods in balls work at the current precision.
    """

    type: ClassVar[str]
    title: ClassVar[str]
    parameter_names: ClassVar[tuple[str, ...]] = ()
    is_nonnegative: ClassVar[bool] = False
    """Whether scores are never negative, so that they have logarithms."""
    has_rough_keys: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        if "type" in vars(cls):
            KINDS.setdefault(cls.type, cls)

    def __init__(self, minimize: bool) -> None:
        self.minimize = bool(minimize)

    @cached_property
    def sign(self) -> int:
        """The score rises with sign · μ."""
        return -1 if self.minimize else 1

    @property
    def uses_variance(self) -> bool:
        return True

    @property
    def fits_doubles(self) -> bool:
        """Whether the parameters are small enough for the methods in doubles."""
        raise NotImplementedError

    def replace(self, **changes: Any) -> Self:
        """A copy with some of the constructor's arguments changed."""
        return type(self)(**{**self._arguments(), **changes})

    def given(self, observed: Iterable[Fraction], prior_means: ExactArray) -> Self:
        """This rule with the defaults filled in that depend on the data."""
        return self

    def formula(self) -> str:
        """The score in symbols, for a reader."""
        raise NotImplementedError

    def approx_scores(self, mean: Floats, deviation: Floats) -> Floats:
        """Scores for plots and guesses, which prove nothing. Those that are never negative are logarithms."""
        raise NotImplementedError

    # In doubles.

    def keys(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        """A bound on each key. It may be infinite, and is never NaN."""
        raise NotImplementedError

    def rough_keys(self, moments: Moments, origin: Fraction = ZERO) -> Floats:
        """Upper bounds for finite moments, except that each may have been rounded once to nearest.

        Rounding keeps order, so they can be compared with any double. With `has_rough_keys` they are looser
        than `keys`.
        """
        return self.keys(moments, 1, origin)

    def log_scores(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        """A bound on the logarithm of each score, for a rule that `is_nonnegative`."""
        raise NotImplementedError

    def score_range(self, low: float, high: float, origin: Fraction = ZERO) -> Enclosure:
        """The scores of the keys from `low` to `high`, which came from finite moments."""
        raise NotImplementedError

    def log_range(self, low: float, high: float) -> Enclosure | None:
        """The logarithms of those scores, if they are proved positive and the rule `is_nonnegative`."""
        return None

    # In balls.

    def score(self, point: Point) -> arb:
        """A finite ball."""
        raise NotImplementedError

    def gaps(self, first: Point, second: Point, change: Change) -> Iterator[arb]:
        """Balls around the first score less the second, each by another formula. One at least is finite."""
        raise NotImplementedError

    def slopes(self, point: Point) -> tuple[arb, arb]:
        """The derivatives in μ and in s of the score, or of any one function that rises strictly with it."""
        raise NotImplementedError

    # In rationals. None means that the answer is not rational, or is not known to be.

    def exact_score(self, moments: ExactMoments) -> Fraction | None:
        return None

    def exact_gap(self, first: ExactMoments, second: ExactMoments) -> Fraction | None:
        a, b = self.exact_score(first), self.exact_score(second)
        return ZERO if first == second else None if a is None or b is None else a - b

    def exact_sign(self, first: ExactMoments, second: ExactMoments, offset: Fraction) -> int | None:
        """The sign of the first score less the second and less `offset`."""
        gap = self.exact_gap(first, second)
        return None if gap is None else rationals.sign(gap - offset)

    # As data.

    def parameters(self) -> dict[str, Number]:
        """The keys of a problem file that are set."""
        return {name: value for name in self.parameter_names if (value := getattr(self, name)) is not None}

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        return {"type": self.type, **{name: stored_text(v, reading) for name, v in self.parameters().items()}}

    def _arguments(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*self.parameter_names, "minimize")}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._arguments() == other._arguments()

    def __hash__(self) -> int:
        return hash((self.title, *self._arguments().values()))

    def __repr__(self) -> str:
        given = [(name, v) for name, v in self._arguments().items() if v is not None and v is not False]
        shown = (f"{name}={brief(v, 17) if isinstance(v, Fraction) else v}" for name, v in given)
        return f"{type(self).__name__}({', '.join(shown)})"


def acquisition_of(given: Any) -> Acquisition:
    """From an acquisition, the name of one, or a problem file's mapping."""
    if isinstance(given, Acquisition):
        return given
    fields = dict(given) if isinstance(given, Mapping) else {"type": given}
    name = fields.pop("type", None)
    kind = KINDS.get(name.lower()) if isinstance(name, str) else None
    if kind is None:
        names = ", ".join(sorted(KINDS))
        raise InputError(
            f"{shorten(name)} is not one of certified_gp.acquisitions, or of their names: {names}"
        )
    for key in fields.keys() - set(kind.parameter_names):
        raise InputError(f"{kind.type} has no key {shorten(key)}")
    return kind(**{key: value for key, value in fields.items() if value is not None})
