"""The kernel between the observed sites and all candidates, stored once for each distinct site."""

from collections.abc import Sequence

import numpy as np

from certified_gp.exact.arrays import Floats, Indices
from certified_gp.kernels.float_kernels import FloatKernel


class SiteColumns:
    """`values[slots[i]]` is for row i of C. Slots are in order of first appearance, which merging keeps."""

    def __init__(self, kernel: FloatKernel, expected_sites: int) -> None:
        self._kernel = kernel
        # The system lends a page only once it is written to.
        self._store = np.empty((min(expected_sites, kernel.size), kernel.size))
        self._stored: list[int] = []
        self._slot_of: dict[int, int] = {}
        self.sites = self.slots = np.zeros(0, dtype=np.intp)

    @property
    def values(self) -> Floats:
        return self._store[: len(self._slot_of)]

    def replace_from(self, start: int, sites: Sequence[int]) -> None:
        """Keep the first `start` rows and continue with `sites`."""
        if start < len(self.sites):
            kept = int(self.slots[:start].max(initial=-1)) + 1
            self._slot_of = {site: slot for slot, site in enumerate(self._stored[:kept])}
        ready = len(self._slot_of)
        slots = [self._slot_of.setdefault(site, len(self._slot_of)) for site in sites]
        self.sites = np.concatenate([self.sites[:start], np.array(sites, dtype=np.intp)])
        self.slots = np.concatenate([self.slots[:start], np.array(slots, dtype=np.intp)])
        wanted = list(self._slot_of)
        while ready < min(len(wanted), len(self._stored)) and wanted[ready] == self._stored[ready]:
            ready += 1
        if ready < len(wanted):
            self._reserve(ready, len(wanted))
            self._stored = wanted[:ready]
            self._kernel.block(np.array(wanted[ready:], dtype=np.intp), out=self.values[ready:])
            self._stored = wanted

    def _reserve(self, kept: int, count: int) -> None:
        if count > len(self._store):
            larger = np.empty((min(max(count, 2 * kept), self._kernel.size), self._kernel.size))
            larger[:kept] = self._store[:kept]
            self._store = larger

    def of(self, candidates: Indices, start: int = 0) -> Floats:
        """k_t(x) for each of `candidates`, from row `start` on."""
        if len(self.slots) - start == 1:
            return self._store[self.slots[start] : self.slots[start] + 1].take(candidates, axis=1)
        return self.values.take(candidates, axis=1).take(self.slots[start:], axis=0)

    def folded(self, weights: Floats) -> Floats:
        """Weights on the first rows of C as weights on the first `values`: those of one site are added up."""
        if len(self._slot_of) == len(self.slots):
            return weights
        return np.array([np.bincount(self.slots[: len(row)], row) for row in weights])
