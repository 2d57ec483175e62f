"""The PESC arithmetic on whole arrays of balls in pairs of doubles. It serves the candidates, not EP."""

from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.pesc.equations import Number


class PairNumerics:
    """Every result contains the exact one. NaN means unknown."""

    zero: Number = 0.0
    one: Number = 1.0

    def sqrt(self, x: PairBalls) -> Number:
        return x.sqrt()

    def log(self, x: PairBalls) -> Number:
        return x.log()

    def cdf(self, x: PairBalls) -> Number:
        return x.normal_cdf()

    def pdf(self, x: PairBalls) -> Number:
        return x.normal_pdf()

    def ratio(self, numerator: Number, denominator: Number) -> Number:
        return numerator / denominator

    def matmul(self, left: Number, right: Number) -> Number:
        return left @ right


PAIRS = PairNumerics()
