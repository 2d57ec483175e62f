"""The kernel between observed sites and all points, stored once for each distinct site."""

from collections.abc import Sequence

import numpy as np

from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.exact.arrays import Floats, Indices


class SiteColumns:
    """Each site gets a *slot*, a row of `values`, and keeps it. So many rungs can share one store."""

    def __init__(self, kernel: FloatKernel, expected_sites: int) -> None:
        self._kernel = kernel
        # The system lends a page only once it is written to.
        self._store = np.empty((min(expected_sites, kernel.size), kernel.size))
        self._slot_of: dict[int, int] = {}

    @property
    def values(self) -> Floats:
        return self._store[: len(self._slot_of)]

    def slots(self, sites: Sequence[int]) -> Indices:
        """The slot of each site. Those that are new are filled first."""
        if new := [site for site in dict.fromkeys(sites) if site not in self._slot_of]:
            start, end = len(self._slot_of), len(self._slot_of) + len(new)
            if end > len(self._store):
                larger = np.empty((min(max(end, 2 * start), self._kernel.size), self._kernel.size))
                larger[:start] = self._store[:start]
                self._store = larger
            self._kernel.block(np.array(new, dtype=np.intp), out=self._store[start:end])
            self._slot_of.update(zip(new, range(start, end), strict=True))
        return np.array([self._slot_of[site] for site in sites], dtype=np.intp)

    def block(self, slots: Indices, points: Indices) -> Floats:
        """A row for each slot and a column for each point."""
        if len(slots) == 1 or (len(slots) and (np.diff(slots) == 1).all()):
            return self._store[slots[0] : slots[-1] + 1].take(points, axis=1)
        return self.values.take(points, axis=1).take(slots, axis=0)


def folded(weights: Floats, slots: Indices) -> Floats:
    """Weights on rows of C as weights on the first slots. Those of one site are added up."""
    if len(weights) > 1 and (slots == np.arange(len(slots))).all():
        return weights
    return np.array([np.bincount(slots, row) for row in weights])
