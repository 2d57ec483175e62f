"""The analytic expected hypervolume improvement of independent outputs (proofs/sampled.md, lemma M9)."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from certified_gp.acquisitions.base import deviations
from certified_gp.acquisitions.cells import BY_DRAWS, Ceiling, Vertices
from certified_gp.acquisitions.sampled.ceilings import Spread
from certified_gp.acquisitions.sampled.evaluation import STORED_BOXES, logarithm_of
from certified_gp.acquisitions.sampled.samples import strips
from certified_gp.acquisitions.sampled.smoothing import Terms
from certified_gp.acquisitions.score import Channel, Marginal, Score
from certified_gp.acquisitions.sums import or_infinite
from certified_gp.acquisitions.tables import table
from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, decay
from certified_gp.numbers.arithmetic.float_gaussian import log_improvement
from certified_gp.numbers.arithmetic.float_rounding import U, above, below, outward
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact

_LEAST = -1e290  # stands for the logarithm of 0 in a sum


class EHVI(Score):
    """The expected volume that a point's outputs dominate inside some boxes, all outputs being maximised.

    `lower` and `upper` have a row for each box and a column for each objective, and an upper end may be
    infinite. The boxes should tile the region above the reference point that is not yet dominated; they are
    taken as given. `objectives_of` names the outputs, which are by default the first ones.
    """

    type, title, short_title = "ehvi", "expected hypervolume improvement", "EHVI"
    is_nonnegative = is_checkable = True

    def __init__(self, lower: Any, upper: Any, objectives_of: Any = None, minimize: bool = False) -> None:
        self.lower, self.upper = table("lower", lower), table("upper", upper, infinite=True)
        ends = zip(self.lower.reshape(-1).values(), self.upper.reshape(-1).values(), strict=False)
        if self.lower.shape != self.upper.shape or any(low > high for low, high in ends):
            raise InputError("upper: give an end for each entry of lower, and none that is below it")
        count = self.lower.shape[1]
        self.cost = len(self.lower) * count / 8
        named = ExactArray.of(list(range(count)) if objectives_of is None else objectives_of).reshape(-1)
        self.outputs = tuple(int(j) for j in named.values() if 0 <= j < 2**31 and j == int(j))
        if not len(set(self.outputs)) == len(named) == count:
            raise InputError(f"objectives_of: give the positions of {count} different outputs")
        if minimize:
            raise InputError("minimize: a hypervolume is of objectives that are maximised")

    @cached_property
    def ceiling_outputs(self) -> tuple[int, ...]:
        return self.outputs

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        ends = [
            np.array([[own.moments.mean(end), deviations(own.moments, end)] for end in (-1, 1)])
            for own in map(marginals.__getitem__, self.outputs)
        ]
        return self._heights(ends, [marginals[j].origin for j in self.outputs], side)

    @np.errstate(all="ignore")
    def _heights(self, ends: Sequence[Floats], origins: Sequence[Fraction], side: int) -> Floats:
        """`ends` has for each objective the axes: low or high, mean or s, and point."""
        heights = np.empty(ends[0].shape[2])
        for strip in strips(len(heights), len(self.lower)):
            total = np.zeros(1)
            for column, own in enumerate(ends):
                origin = (above if side > 0 else below)(origins[column])
                total = outward(total + self._sides(column, own[..., strip, None], origin, side), side)
            total = np.maximum(or_infinite(total, side), _LEAST)
            is_bounded = (total < np.inf).all(axis=1)
            total[~is_bounded] = 0
            terms, top = Terms(np.ones(1), total[:, None, None]).levelled()
            room = (4 * len(self.lower) + 4096) * U
            found = outward(logarithm_of(terms.sum(axis=(1, 2, 3)), room, side) + top, side)
            heights[strip] = np.where(is_bounded & ((top > _LEAST) | (side > 0)), found, side * np.inf)
        return heights

    def _sides(self, column: int, ends: Floats, origin: float, side: int) -> Floats:
        """A bound on log(EI(lower) − EI(upper)) for each point and box. Boxes share most of their corners."""
        mean, parts = outward(ends[int(side > 0), 0] + origin, side), []
        for corners, end in ((self.lower, side), (self.upper, -side)):
            levels, places = np.unique(corners.nearest[:, column], return_inverse=True)
            gains = outward(mean - outward(levels, -end), end)
            found = log_improvement(gains, np.broadcast_to(ends[int(end > 0), 1], gains.shape), end)
            if corners is self.upper:
                is_open = [corners.at(int(i), column) == np.inf for i in range(len(corners))]
                parts.append(np.where(is_open, -np.inf, found[:, places]))
            else:
                parts.append(np.maximum(found[:, places], _LEAST if side > 0 else -np.inf))
        gaps = np.fmax(outward(np.clip(parts[0] - parts[1], 0, EXP_LIMIT), side), 0)
        shares = 1 - decay(np.minimum(gaps, EXP_LIMIT)) + side * 8 * U
        if side > 0:
            shares[np.isnan(parts[0] - parts[1])] = 1
        logarithms = outward(parts[0] + logarithm_of(shares, 8 * U, side), side)
        return np.where(shares > 0, logarithms, -np.inf)

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        return (BY_DRAWS,)

    @np.errstate(all="ignore")
    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        cells = (Spread(Channel({j: Fraction(1)}, {}, {}), vertices).of_cells() for j in self.outputs)
        ends = [each[:, :, 0].transpose(0, 2, 1) for each in cells]
        return Ceiling(self._heights(ends, [vertices[j].origin for j in self.outputs], 1), for_each_cell=True)

    def details(self) -> list[str]:
        return [STORED_BOXES]

    def role(self, output: int) -> str:
        return "an objective" if output in self.outputs else super().role(output)

    def fields(self) -> dict[str, Any]:
        outputs = ExactArray.of_numbers(list(map(exact, self.outputs)))
        return {"type": self.type, "lower": self.lower, "upper": self.upper, "objectives_of": outputs}

    def stored(self) -> dict[str, Any]:
        return super().stored() | {"objectives_of": list(self.outputs)}
