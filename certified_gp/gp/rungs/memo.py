"""Factors of C that are kept while one model is asked about many lists of points (lemma Y5)."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.history import Row, sites_of
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.exact.arrays import ExactArray

T = TypeVar("T")


class FactorMemo:
    """The last factor of each kind of rung. It rests on C, its scales and the kernel's error alone."""

    def __init__(self) -> None:
        self._kept: dict[int, tuple[tuple[Any, ...], ExactArray, Any]] = {}

    def factor(
        self, bits: int, prior: Prior, kernel: FloatKernel, rows: Sequence[Row], make: Callable[[], T]
    ) -> T:
        """What `make` gives, or gave for the same matrix on the rung with these `bits`."""
        if prior.has_table:
            return make()
        sites = sites_of(rows)
        scales, points = of_each(kernel.scales, sites).tolist(), prior.points.take(sites)
        key, kept = (prior.kernel, kernel.error, scales, [row.noise for row in rows]), self._kept.get(bits)
        if kept is None or kept[0] != key or not kept[1].same_as(points):
            kept = self._kept[bits] = key, points, make()
        return cast(T, kept[2])
