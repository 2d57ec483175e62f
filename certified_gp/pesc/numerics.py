"""What the PESC algorithms need of a number type."""

from typing import Protocol

from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.pesc.equations import Arithmetic, Number, Solving


class ArrayArithmetic(Arithmetic, Protocol):
    """An `Arithmetic` whose arrays can be filled with constants."""

    zero: Number
    one: Number


class Numerics(ArrayArithmetic, Solving, Protocol):
    """An `Arithmetic` that can also be iterated in."""

    def floats(self, x: Number) -> Floats:
        """Nearby floats, to steer an iteration. They prove nothing."""

    def point(self, x: Number) -> Number:
        """A nearby value without a radius."""

    def is_zero(self, x: Number) -> Mask:
        """Where a value is exactly 0."""
