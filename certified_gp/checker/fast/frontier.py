"""Chords under the moments at which a score reaches a bar (L2)."""

from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from functools import cache
from math import inf

from ..arithmetic.doubles import down
from ..model.acquisitions import Acquisition
from .moments import LARGEST, ROUNDING


class Frontier:
    """A *knot* is a signed mean and a deviation that `passes` proves to be low enough, by the exact rules.

    The pairs that pass must be a convex set, which a lower mean does not leave. For a deviation, `guess`
    gives about the largest gain that passes.
    """

    def __init__(
        self,
        acquisition: Acquisition,
        guess: Callable[[float], float],
        passes: Callable[[Fraction, float], bool],
    ) -> None:
        self._origin, self._guess, self._passes = acquisition.direction * acquisition.origin, guess, passes
        self.knot, self.chord = cache(self._knot), cache(self._chord)

    def _knot(self, deviation: float) -> Fraction | None:
        with suppress(ArithmeticError, ValueError):
            guess = self._guess(deviation)
            for room in (2.0**-46, 2.0**-36, 2.0**-20):
                gain = Fraction(min(guess, LARGEST) - room * (abs(guess) + deviation) - 2.0**-700)
                if self._passes(self._origin + gain, deviation):
                    return self._origin + gain
        return None

    def _chord(self, start: float, end: float, reach: float = 0) -> tuple[float, float]:
        """(b, c): between these deviations, a signed mean x passes if x + b s < c in doubles.

        There is also room for the roundings of numbers of the size `reach`.
        """
        first, second = self.knot(start), self.knot(end)
        if first is None or second is None or max(abs(first), abs(second)) > LARGEST:
            return 0.0, -inf
        slope = float(first - second) / max(end - start, 2.0**-350)
        level = min(first + Fraction(slope) * Fraction(start), second + Fraction(slope) * Fraction(end))
        rounding = 8 * ROUNDING * (reach + abs(slope) * end) + 2.0**-700
        return slope, down(float(level - Fraction(rounding)))
