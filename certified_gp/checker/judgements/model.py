"""The outputs of a judged model, conditioned at one precision (proofs/judgements.md, G11).

A judgement holds no factors. The checker guesses its own, and verifies them like anyone else's.
"""

from fractions import Fraction
from math import isqrt
from operator import mul

from ..arithmetic.formal import ONE, ZERO, Matrix, enclose, exact_sum, over_one_denominator, rational_value
from ..limits import Beyond, Rejected, size, spend, spend_dividing
from ..model.factors import QUICK_BITS, Factor, Rounded
from ..model.outputs import Output
from ..model.posterior import Estimate, ExactView, Posterior, condition
from .formulas import Intervals

Spot = list[int]  # one point, by its index in each output's pool
EXACT_ROWS = 16
GUARD = 64  # the bits that a view adds to the precision of its factor


def approx_factor(matrix: Matrix, count: int, merged: int, bits: int) -> Factor:
    """A guess at the inverse of the Cholesky factor. It has too few rows if the guess breaks down."""
    spend(count**3 // 3, bits)
    rows: list[list[int]] = []
    columns: list[list[int]] = []
    scales: list[int] = []
    for i in range(count):
        entries = [enclose(matrix(i, j), bits) for j in range(i + 1)]
        scales.append(entries[i].top // 2)
        a = [entry.at(scales[i] + scale - bits)[0] for entry, scale in zip(entries, scales, strict=True)]
        z = [sum(map(mul, row, a)) >> bits for row in rows]
        root = isqrt(max((a[i] << bits) - sum(map(mul, z, z)), 0))
        if root.bit_length() < 3 * bits // 5:  # what is left of the diagonal may be mere rounding
            break
        sums = (-sum(map(mul, z[j:], column)) for j, column in enumerate(columns))
        rows.append([total // root for total in (*sums, 1 << 2 * bits)])
        columns.append([])
        for column, entry in zip(columns, rows[i], strict=True):
            column.append(entry)
    hints = [[(entry, -bits - scale) for entry, scale in zip(row, scales, strict=False)] for row in rows]
    return Factor(merged, bits - GUARD, hints)


def approx_exact_factor(matrix: Matrix, count: int, merged: int) -> list[Factor]:
    """A hint for lemma D2, if the matrix is small and rational. Only that shows some variances to be 0."""
    rows, pivots = list[list[Fraction]](), list[Fraction]()
    for i in range(count if count <= EXACT_ROWS else 0):
        a = [value for j in range(i + 1) if (value := rational_value(matrix(i, j))) is not None]
        row = [ZERO] * i + [ONE]
        for earlier, pivot in zip(rows, pivots, strict=True):
            share = exact_sum(map(mul, earlier, a)) / pivot
            spend_dividing(2 * i, size(share))
            row[: len(earlier)] = [x - share * y for x, y in zip(row, earlier, strict=False)]
        rows.append(row)
        pivots.append(exact_sum(map(mul, row, a)))
        if len(a) <= i or pivots[i] <= 0:
            return []
    hints = [[(entry, 0) for entry in over_one_denominator(row)[0]] for row in rows]
    return [Factor(merged, None, hints)] if rows else []


class Model:
    """The posteriors of valid outputs. To construct it is to prove that each C is positive definite."""

    def __init__(self, outputs: list[Output], bits: int) -> None:
        self.outputs, self.bits, self.ops = outputs, bits, Intervals(bits)
        self.posteriors = [*map(self._conditioned, outputs)]

    def _conditioned(self, output: Output) -> Posterior:
        matrix, count, t = output.history.covariance(output.rows), len(output.rows), len(output.y)
        factors = [approx_factor(matrix, count, t, self.bits)] if t else []
        factors += approx_exact_factor(matrix, count, t) if self.bits > QUICK_BITS else []
        try:
            return condition(output.history, factors)
        except Rejected:
            raise Beyond("a covariance matrix is not shown to be positive definite") from None

    def proofs(self) -> list[Rounded]:
        return [found[0].factor for found in map(Posterior.finest, self.posteriors) if found]

    def estimate(self, output: int, j: int) -> Estimate:
        posterior = self.posteriors[output]
        views = sorted(posterior.views(), key=lambda own: (not isinstance(own[0], ExactView), -own[0].bits))
        a = next(filter(None, (posterior.estimate(view, n, j) for view, n in views)))
        return Estimate.exactly(a.mean, a.variance, self.bits) if a.shift.zero and a.drop.zero else a

    def weighted(self, weights: dict[int, Fraction], spot: Spot, shift: Fraction = ZERO) -> Estimate:
        """The moments of shift + Σ weight · output."""
        total = Estimate.exactly(shift, ZERO, self.bits)
        for output, weight in weights.items():
            a, square = self.estimate(output, spot[output]), weight * weight
            total = Estimate(
                exact_sum([total.mean, weight * a.mean]),
                exact_sum([total.variance, square * a.variance]),
                total.shift + a.shift.times(weight),
                total.drop + a.drop.times(square),
            )
        return total
