"""The exact order of a score that is a product over independent posteriors, such as constrained EI.

The score bounds itself, and its key is its height. Ties and near ties are proved factor by factor
(proofs/improvement.md, lemma H10).
"""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from certified_gp.acquisitions.score import ZERO, Marginal, Score, finite_range
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.rungs.base import FineRung, FloatRung
from certified_gp.judging.lists.comparison import ListScores
from certified_gp.kernels.float_distances import Chosen
from certified_gp.numbers.arithmetic import rationals
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.enclosure import Enclosure


class ProductScores(ListScores):
    """All posteriors are on the same points. The climb is one factor's, and the others follow it."""

    def __init__(self, posteriors: Sequence[Posterior], product: Score) -> None:
        # A rational posterior's climb ends at exact numbers, which would leave the others with too few bits.
        factors = sorted(product.factors() or (), key=lambda factor: posteriors[factor[0]].prior.is_rational)
        super().__init__(posteriors[factors[0][0]], factors[0][1])
        self._factors = [ListScores(posteriors[output], rule) for output, rule in factors]
        self._read = {output: posteriors[output] for output, _ in factors}
        self._product, self.has_rough_keys = product, False

    def identity(self, index: int) -> tuple[object, ...]:
        return tuple(factor.identity(index) for factor in self._factors)

    def _find_twins(self, indices: Indices) -> None:
        for factor in self._factors:
            factor._find_twins(indices)

    def are_symmetric(self, first: int, second: int) -> bool:
        return all(
            factor.identity(first) == factor.identity(second) or factor.are_symmetric(first, second)
            for factor in self._factors
        )

    @property
    def all_tie(self) -> bool:
        return all(factor.all_tie for factor in self._factors)

    def cheapest_float_rung(self) -> FloatRung | None:
        rungs = [factor.cheapest_float_rung() for factor in self._factors]
        return None if None in rungs else rungs[0]

    def rough_keys(self, rung: FloatRung, batch: Chosen) -> Floats:
        return self.keys(rung, batch, [1])[0]

    def keys(self, rung: FloatRung, indices: Chosen, sides: Sequence[int] = (-1, 1)) -> list[Floats]:
        marginals = {
            output: Marginal(posterior.float_rung_like(rung).centred(indices), posterior.prior.origin)
            for output, posterior in self._read.items()
        }
        return [self._product.heights(marginals, side) for side in sides]

    def score_range(self, low: float, high: float) -> Enclosure:
        return self._product.scores(float(low), float(high), {})

    def log_range(self, low: float, high: float) -> Enclosure | None:
        return finite_range(low, high)

    def unbeaten_far_away(self, rung: FloatRung, indices: Indices) -> Mask:
        return np.ones(len(indices), dtype=bool)

    def score(self, rung: FineRung, index: int) -> arb:
        return math.prod((factor.score(own, index) for factor, own in self._on(rung)), start=arb(1))

    def exact_score(self, index: int, rung: FineRung | None = None) -> Fraction | None:
        each = self._on(rung) if rung else [(factor, None) for factor in self._factors]
        values = [factor.exact_score(index, own) for factor, own in each]
        if 0 in values:
            return ZERO
        return None if None in values else math.prod(filter(None, values), start=Fraction(1))

    def _exact_sign(self, rung: FineRung, first: int, second: int, offset: Fraction) -> int | None:
        gap = self._exact_gap(rung, first, second)
        return None if gap is None else rationals.sign(gap - offset)

    def _exact_gap(self, rung: FineRung, first: int, second: int) -> Fraction | None:
        a, b = self.exact_score(first, rung), self.exact_score(second, rung)
        return None if a is None or b is None else a - b

    def _cheap_gaps(self, rung: FineRung, first: int, second: int) -> Iterator[arb]:
        yield self.score(rung, first) - self.score(rung, second)

    def _gaps(self, rung: FineRung, first: int, second: int) -> Iterator[arb]:
        yield from self._cheap_gaps(rung, first, second)
        # Changing one factor at a time from the second point's to the first's keeps the digits of each gap.
        gap, before = arb(0), arb(1)
        for factor, own in self._on(rung):
            gap = gap * factor.score(own, second) + before * factor.gap_ball(own, first, second)
            before *= factor.score(own, first)
        yield gap

    def _on(self, rung: FineRung) -> list[tuple[ListScores, FineRung]]:
        first, *others = self._factors
        return [(first, rung), *((factor, factor.posterior.fine_rung_like(rung)) for factor in others)]
