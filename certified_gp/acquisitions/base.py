"""The score a = sign · μ + √(β v), over the eligible candidates."""

from dataclasses import dataclass
from fractions import Fraction

from certified_gp.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.exact.arrays import Mask
from certified_gp.exact.enclosure import Enclosure
from certified_gp.problem.coefficients import Beta


@dataclass(frozen=True, eq=False)
class Acquisition:
    """`sign` is −1 when minimising. `eligible` is None when every candidate is."""

    beta: Beta
    sign: int = 1
    eligible: Mask | None = None

    def coefficient(self) -> arb:
        """b = √β at the current precision."""
        if isinstance(self.beta, Fraction):
            return ball(self.beta).sqrt()
        return (2 * (ball(self.beta.ratio) * arb.pi() * arb.pi()).log()).sqrt()

    def coefficient_bounds(self) -> Enclosure:
        with working_precision(64):
            return enclosure(self.coefficient())
