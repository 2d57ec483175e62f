"""Whole arrays of balls whose centres are pairs of doubles (proofs/pesc.md, lemmas 6 and 7).

Every result contains the exact one. Where no bound can be given, as after an overflow or a division by a ball
that holds 0, the entry is NaN, and so is everything computed from it. Use them with NumPy's warnings off.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.numbers.arithmetic import float_functions
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, LOG_ERROR, decay
from certified_gp.numbers.arithmetic.float_gaussian import DENSITY_AT_ZERO, moment
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Multiplier, Pair, exact_sum
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import require_subnormals

_TINY = 2.0**-380  # It is added to every radius, and covers all underflow.
_LEAST_DIVISOR = 2.0**-360
_FAR = 17.0  # Half its square is past EXP_LIMIT.


@dataclass(frozen=True, slots=True)
class PairBalls:
    """It is indexed and broadcast like a NumPy array, and works with `np.stack` and `np.where`.

    Plain doubles and small integers may be mixed in, and are exact. ±∞ may be negated, or given to
    `normal_cdf` and `normal_pdf`.
    """

    centre: Pair
    radius: Floats

    __array_ufunc__ = None  # So NumPy leaves the operators to this class.

    @staticmethod
    def of(value: Any) -> "PairBalls":
        if isinstance(value, PairBalls):
            return value
        doubles = np.asarray(value, dtype=np.float64)
        return PairBalls(Pair.exactly(doubles), np.zeros(doubles.shape))

    @staticmethod
    def of_parts(high: Floats, low: Floats, radius: Floats) -> "PairBalls":
        return PairBalls(Pair(high, low), radius)

    @staticmethod
    def around(centre: Pair, error: Floats | float) -> "PairBalls":
        """`error` may itself have been computed in doubles, from terms that are not negative."""
        return PairBalls(centre, np.broadcast_to(error * SLACK + _TINY, np.shape(centre.high)))

    @staticmethod
    def of_arb(balls: Any) -> "PairBalls":
        """From an Arb ball or an object array of them, at the current precision."""
        given = np.asarray(balls, dtype=object)
        parts = np.array([_split(each) for each in given.flat]).reshape(*given.shape, 3)
        return PairBalls.around(exact_sum(parts[..., 0], parts[..., 1]), parts[..., 2])

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> "PairBalls":
        if function is np.stack:
            return _joined(arguments[0], lambda parts: np.stack(parts, **options))
        if function is np.where:
            return _joined(arguments[1:], lambda parts: np.where(arguments[0], *parts))
        raise TypeError(f"{function.__name__} is not defined for PairBalls")

    def __getitem__(self, index: Any) -> "PairBalls":
        return PairBalls(self.centre[index], self.radius[index])

    def __setitem__(self, index: Any, balls: "PairBalls") -> None:
        self.centre[index], self.radius[index] = balls.centre, balls.radius

    def __len__(self) -> int:
        return len(self.radius)

    def __iter__(self) -> Iterator["PairBalls"]:
        return (self[position] for position in range(len(self)))

    def transpose(self) -> "PairBalls":
        return PairBalls(self.centre.transposed(), self.radius.T)

    def end(self, side: int) -> Floats:
        """The upper ends for `side` 1 and the lower ends for −1, as doubles."""
        reach = (np.abs(self.centre.low) + self.radius) * SLACK
        return np.nextafter(self.centre.high + side * reach, side * np.inf)

    def enclosure(self, place: int | tuple[int, int]) -> Enclosure:
        """The exact ends of one entry (lemma Y5)."""
        require_subnormals()
        parts = self.centre.high, self.centre.low, self.radius
        # The denominators are powers of two, so the largest is a multiple of the others.
        ratios = [part.item(place).as_integer_ratio() for part in parts]
        common = max(bottom for _, bottom in ratios)
        high, low, radius = (top * (common // bottom) for top, bottom in ratios)
        return Enclosure(Fraction(high + low - radius, common), Fraction(high + low + radius, common))

    def __neg__(self) -> "PairBalls":
        return PairBalls(-self.centre, self.radius)

    def __add__(self, value: Any) -> "PairBalls":
        other = PairBalls.of(value)
        error = PAIR_ERROR * (self._size() + other._size()) + self.radius + other.radius
        return PairBalls.around(self.centre + other.centre, error)

    def __sub__(self, value: Any) -> "PairBalls":
        return self + -PairBalls.of(value)

    def __mul__(self, value: Any) -> "PairBalls":
        other = PairBalls.of(value)
        product = self.centre * other.centre
        spread = self._size() * other.radius + self.radius * (other._size() + other.radius)
        return PairBalls.around(product, spread + PAIR_ERROR * np.abs(product.high))

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, value: Any) -> "PairBalls":
        other = PairBalls.of(value)
        quotient = self.centre / other.centre
        size = np.abs(quotient.high)
        error = (self.radius + (size + _TINY) * other.radius) * (2 / other._size()) + PAIR_ERROR * size
        return PairBalls.around(quotient, np.where(other._is_clear(other._size()), error, np.nan))

    def __matmul__(self, other: "PairBalls") -> "PairBalls":
        """For two matrices, with at least one and at most 2²⁰ terms in each sum."""
        multiplier, left, right = Multiplier(self.centre), self._size(), other._size()
        # Each largest term is NaN if any entry of its row or column is, whatever BLAS does with zeros.
        rows = np.maximum((left + self.radius).max(axis=1, keepdims=True), 2.0**-300)
        columns = np.maximum((right + other.radius).max(axis=0, keepdims=True), 2.0**-300)
        spread = left @ other.radius + self.radius @ (right + other.radius)
        return PairBalls.around(multiplier @ other.centre, rows * columns * multiplier.error + spread)

    def sum(self, axis: int) -> "PairBalls":
        """The sums down the columns of a matrix."""
        if axis not in (0, -2) or self.radius.ndim != 2:
            raise TypeError("only the columns of a matrix are summed")
        error = (len(self) * PAIR_ERROR * self._size() + self.radius).sum(axis=0)
        return PairBalls.around(self.centre.total(), error)

    def sqrt(self) -> "PairBalls":
        root = self.centre.sqrt()
        error = self.radius / root.high + PAIR_ERROR * root.high
        return PairBalls.around(root, np.where(self._is_clear(self.centre.high), error, np.nan))

    def log(self) -> "PairBalls":
        """This and the two below are only as accurate as doubles."""
        low, high = self.end(-1), self.end(1)
        known = (low > 0) & (high < np.inf)
        low, high = (float_functions.log(np.where(known, each, 1)) for each in (low, high))
        room = LOG_ERROR + 4 * U
        return _between(low - room * np.abs(low), high + room * np.abs(high), known)

    def normal_pdf(self) -> "PairBalls":
        low, high, known = self._finite_ends()
        nearest, farthest = np.maximum(np.maximum(low, -high), 0), np.maximum(-low, high)
        return _between(_density(farthest, -1), _density(nearest, 1), known)

    def normal_cdf(self) -> "PairBalls":
        low, high, known = self._finite_ends()
        return _between(_distribution(low, -1), _distribution(high, 1), known)

    def _size(self) -> Floats:
        return np.abs(self.centre.high)

    def _is_clear(self, size: Floats) -> Any:
        """Whether the balls, whose centres have this size, keep well away from 0."""
        return (size >= _LEAST_DIVISOR) & (4 * self.radius <= size) & (size < np.inf)

    def _finite_ends(self) -> tuple[Floats, Floats, Any]:
        """The ends, moved into [−_FAR, _FAR], and where they are no NaN."""
        low, high = self.end(-1), self.end(1)
        known = low <= high
        return np.where(known, low, 0).clip(-_FAR, _FAR), np.where(known, high, 0).clip(-_FAR, _FAR), known


def _split(ball: arb) -> tuple[float, float, float]:
    """Two doubles, and nearly a bound on how far the ball reaches from their sum."""
    if not abs(ball) < 2.0**500:
        return np.nan, np.nan, np.nan
    high = float(ball)
    rest = ball - high
    low = float(rest)
    return high, low, float((rest - low).abs_upper())


def _joined(values: Sequence[Any], join: Callable[[list[Floats]], Floats]) -> PairBalls:
    parts = [(each.centre.high, each.centre.low, each.radius) for each in map(PairBalls.of, values)]
    return PairBalls.of_parts(*(join(list(each)) for each in zip(*parts, strict=True)))


def _between(low: Floats, high: Floats, known: Any) -> PairBalls:
    middle = (low + high) * 0.5
    reach = np.maximum(high - middle, middle - low)
    return PairBalls.around(Pair.exactly(middle), np.where(known, reach, np.nan))


# In the next two, `side` is 1 for an upper bound and −1 for a lower one.


def _density(distance: Floats, side: int) -> Floats:
    exponent = distance * distance * (0.5 - side * 2 * U)
    bound = decay(np.minimum(exponent, EXP_LIMIT)) * DENSITY_AT_ZERO * (1 + side * 8 * U)
    return bound if side > 0 else np.where(exponent > EXP_LIMIT, 0, bound)


def _distribution(x: Floats, side: int) -> Floats:
    """Φ(−t) = φ(t) J₀(t) for t ≥ 0, and Φ(t) = 1 − Φ(−t)."""
    distance = np.abs(x)
    ratio = moment(0, distance)
    tail, opposite = (_density(distance, each) * ratio * (1 + each * 36 * U) for each in (side, -side))
    return np.where(x <= 0, tail, np.nextafter(1 - opposite, side * np.inf))
