"""A task's posterior, enclosed from the ball rung: in Arb at some candidates, or in pairs of doubles at all.

The rung gives z(x) = V k(x) for a matrix V with VᵀV = C⁻¹ (proofs/pesc.md, lemma 5). The posterior covariance
is then k(x, x') − z(x)·z(x'). Build and use these classes inside one `working_precision`.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.gp.rungs.ball import BallRung
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.arithmetic.balls import ball
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Pair
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.arrays import Indices, Mask
from certified_gp.pesc.ball_numerics import BALLS
from certified_gp.pesc.equations import Arithmetic, Number
from certified_gp.pesc.formulas import Signs
from certified_gp.pesc.pair_numerics import PAIRS
from certified_gp.pesc.tasks import TaskModel

_TILE_ENTRIES = 2**13  # so that the temporaries of a kernel in pairs stay in cache


class _EnclosedPosterior:
    """`whitened` holds z(x) in its columns, and is None without data."""

    mean: Number
    variance: Number
    _ops: Arithmetic

    def __init__(self, rung: BallRung, inputs: Sequence[int]) -> None:
        """The subclass has set the prior's mean and variance. `inputs` are asked about again and again."""
        self._inputs = frozenset(inputs)
        self._covariances: dict[int, Number] = {}
        self.whitened: Number = None
        self._site_rows: dict[int, Number] = {}
        if rung.rows:
            sites = [row.site for row in rung.rows]
            columns = self._kernel_rows(sites)
            self._site_rows = dict(zip(sites, columns, strict=True))
            self.whitened, residuals = self._whiten(rung, columns)
            self.mean = self.mean + self._ops.matmul(residuals, self.whitened)[0]
            self.variance = self.variance - (self.whitened * self.whitened).sum(axis=0)

    def covariance(self, rows: Sequence[int], columns: Indices | slice) -> Number:
        if missing := [index for index in rows if index not in self._covariances]:
            known = (self._site_rows.get(self._candidate(index)) for index in missing)
            found = np.stack(
                [
                    self._kernel_rows([self._candidate(index)])[0] if row is None else row
                    for index, row in zip(missing, known, strict=True)
                ]
            )
            if self.whitened is not None:
                found = found - self._ops.matmul(self.whitened[:, missing].transpose(), self.whitened)
            kept = self._inputs.union(rows)
            self._covariances = {index: row for index, row in self._covariances.items() if index in kept}
            self._covariances.update(zip(missing, found, strict=True))
        return np.stack([self._covariances[index][columns] for index in rows])

    def resolved(self, variance: Number) -> Number:
        return variance

    def _candidate(self, position: int) -> int:
        return position

    def _kernel_rows(self, candidates: Sequence[int]) -> Number:
        raise NotImplementedError

    def _whiten(self, rung: BallRung, columns: Number) -> tuple[Number, Number]:
        """V times the columns, and V times the residuals as a matrix with one row."""
        raise NotImplementedError


class BallPosterior(_EnclosedPosterior):
    """Indices are positions in `candidates`. A variable is certain only by an exact argument."""

    _ops = BALLS

    def __init__(
        self, task: TaskModel, rung: BallRung, candidates: Sequence[int], inputs: Sequence[int] = ()
    ) -> None:
        self._task, self._candidates = task, candidates
        self.noise = ball(task.noise)
        self.mean = np.array([ball(task.prior.mean(index)) for index in candidates])
        self.variance = np.array([ball(task.prior.variance(index)) for index in candidates])
        super().__init__(rung, inputs)

    @cached_property
    def certain(self) -> Mask:
        certain: Mask = self.signs(np.arange(len(self.mean)), self.mean, self.variance) != 0
        return certain

    def signs(self, at: Indices, mean: Number, variance: Number) -> Signs:
        signs = (
            0 if v > 0 else _sign(self._task.exact_value(self._candidates[position]))
            for position, v in zip(at.tolist(), variance, strict=True)
        )
        return np.fromiter(signs, np.int8)

    def difference_signs(self, star: int, at: Indices, mean: Number, variance: Number) -> Signs:
        difference, candidates = self._task.exact_difference, self._candidates
        signs = (
            0 if v > 0 else _sign(difference(candidates[position], candidates[star]))
            for position, v in zip(at.tolist(), variance, strict=True)
        )
        return np.fromiter(signs, np.int8)

    def _candidate(self, position: int) -> int:
        return self._candidates[position]

    def _kernel_rows(self, candidates: Sequence[int]) -> Number:
        return self._task.prior.ball_block(candidates, self._candidates)

    def _whiten(self, rung: BallRung, columns: Number) -> tuple[Number, Number]:
        images = np.array(rung.factor.whiten_exactly([*columns.T.tolist(), _residuals(rung)]))
        return images[:-1].T, images[-1:]


class PairPosterior(_EnclosedPosterior):
    """Every candidate at once. Nothing is certain here: dividing by a variance of 0 simply gives NaN."""

    _ops = PAIRS

    def __init__(
        self, task: TaskModel, rung: BallRung, kernel: FloatKernel, inputs: Sequence[int] = ()
    ) -> None:
        self._kernel, self._everywhere = kernel, np.arange(task.prior.size)
        self.certain: Mask = np.zeros(task.prior.size, dtype=bool)
        self.noise = PairBalls.of_arb(ball(task.noise))
        means = Pair.of_array(task.prior.means)
        self.mean = PairBalls.around(means, PAIR_ERROR * np.abs(means.high)) + np.zeros(task.prior.size)
        self.variance = self._entries(self._everywhere, self._everywhere)
        super().__init__(rung, inputs)

    def signs(self, at: Indices, mean: Number, variance: Number) -> Signs:
        return np.zeros(len(at), np.int8)

    def difference_signs(self, star: int, at: Indices, mean: Number, variance: Number) -> Signs:
        return self.signs(at, mean, variance)

    def _entries(self, first: Indices, second: Indices) -> PairBalls:
        """By lemma G4."""
        scales = of_each(self._kernel.scales, first) * of_each(self._kernel.scales, second)
        return PairBalls.around(self._kernel.paired(first, second), scales * self._kernel.paired_error)

    def _kernel_rows(self, candidates: Sequence[int]) -> Number:
        sites, height = np.array(candidates)[:, None], max(_TILE_ENTRIES // len(self._everywhere), 1)
        tiles = (sites[top : top + height] for top in range(0, len(sites), height))
        rows: list[Number] = [row for tile in tiles for row in self._entries(tile, self._everywhere[None])]
        return np.stack(rows)

    def _whiten(self, rung: BallRung, columns: Number) -> tuple[Number, Number]:
        identity = BALLS.point(np.identity(len(rung.rows))).tolist()
        images = PairBalls.of_arb(rung.factor.whiten_exactly([*identity, _residuals(rung)]))
        return images[:-1].transpose() @ columns, images[-1:]


def _residuals(rung: BallRung) -> Number:
    return [ball(row.residual) for row in rung.rows]


def _sign(value: Fraction | None) -> int:
    return 0 if value is None else 1 if value >= 0 else -1
