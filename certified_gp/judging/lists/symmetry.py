"""Ties by symmetry: a permutation of the observations that carries one candidate to another (lemma C2)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.history import Row
from certified_gp.kernels.blocks import equal_entries, first_pairs
from certified_gp.kernels.entries import Entry
from certified_gp.numbers.exact.arrays import Indices

# The search is exponential at worst. Giving up leaves a tie unproved, which is safe.
_TRIALS_PER_ROW = 200
_STRIP = 64
_COLUMN_ENTRIES = 2**20


def first_with_equal_column(prior: Prior, rows: Sequence[Row], indices: Indices) -> Indices:
    """For each of `indices`, the first of them that is proved to have the same prior and the same k_t(x).

    Such candidates have equal posterior means and variances (lemma Y3).
    """
    sites = np.unique([row.site for row in rows]).astype(np.intp)
    terms = [values.take(indices).labels for values in (prior.means, prior.added) if values.shape]
    if not prior.has_constant_diagonal:
        numbers: dict[object, int] = {}
        terms.append(
            np.array([numbers.setdefault(prior.variance(i), len(numbers)) for i in indices.tolist()])
        )
    groups = np.zeros(len(indices), dtype=np.intp)
    if terms:
        groups = _split(groups, np.array([np.unique(term, return_inverse=True)[1] for term in terms]))
    # A few sites often tell nearly all candidates apart, and those that are alone need no more sites.
    pending, top = np.arange(len(indices)), 0
    while top < len(sites) and len(pending := pending[np.bincount(groups)[groups[pending]] > 1]):
        strip = sites[top : top + max(min(2 * top, _COLUMN_ENTRIES // len(pending)), 2)]
        codes = equal_entries(prior.kernel, prior.points, strip, indices[pending])
        groups[pending] = groups.max() + 1 + _split(groups[pending], codes)
        top += len(strip)
    _, firsts, groups = np.unique(groups, return_index=True, return_inverse=True)
    return indices[firsts[groups]]


def _split(groups: Indices, codes: Indices) -> Indices:
    """Group numbers that are equal only where the old ones and the columns of `codes` are."""
    for row in codes:
        groups = np.unique(groups * (int(row.max()) + 1) + row, return_inverse=True)[1]
    return groups


class Symmetries:
    """The search for permutations of one list of merged rows."""

    def __init__(self, prior: Prior, rows: Sequence[Row]) -> None:
        self._prior, self._rows = prior, rows
        self._sites = np.array([row.site for row in rows], dtype=np.intp)
        self._numbers: dict[Entry, int] = {}
        self._strips: dict[int, Indices] = {}
        self._colours: dict[int, list[tuple[int, int]]] = {}

    def tie_permutation(self, first: int, second: int) -> list[int] | None:
        """A π that keeps C and the residuals, with k(row π(i), second) = k(row i, first), if one is found."""
        images = defaultdict(list)
        for position, colour in enumerate(self._colours_for(second)):
            images[colour].append(position)
        choices = []
        for position, colour in enumerate(self._colours_for(first)):
            if colour not in images:
                return None
            choices.append(sorted(images[colour], key=position.__ne__))
        if all(alike[0] == position for position, alike in enumerate(choices)):
            return list(range(len(choices)))
        return self._search(choices)

    def _colours_for(self, candidate: int) -> list[tuple[int, int]]:
        """What a row must share with its image: its own terms, and its entry with the candidate."""
        if candidate not in self._colours:
            column = (self._number(row.site, candidate) for row in self._rows)
            self._colours[candidate] = list(zip(self._row_kinds, column, strict=True))
        return self._colours[candidate]

    @cached_property
    def _row_kinds(self) -> list[int]:
        kinds: dict[object, int] = {}
        terms = ((row.residual, row.noise, self._prior.variance(row.site)) for row in self._rows)
        return [kinds.setdefault(term, len(kinds)) for term in terms]

    def _number(self, first: int, second: int) -> int:
        """Two pairs get one number exactly if their entries are formally equal."""
        return self._numbers.setdefault(self._prior.entry(first, second), len(self._numbers))

    def _numbered_row(self, position: int) -> Indices:
        """The numbers of one row of K on the observed sites."""
        strip, place = divmod(position, _STRIP)
        if strip not in self._strips:
            sites = self._sites[strip * _STRIP : (strip + 1) * _STRIP]
            codes = equal_entries(self._prior.kernel, self._prior.points, sites, self._sites)
            numbers = [self._number(*pair) for pair in first_pairs(codes, sites, self._sites)]
            self._strips[strip] = np.array(numbers, dtype=np.intp)[codes]
        row: Indices = self._strips[strip][place]
        return row

    def _search(self, choices: list[list[int]]) -> list[int] | None:
        """Backtrack over the rows, most constrained first. Each entry of K is checked once it is placed."""
        size = len(choices)
        order = np.array(sorted(range(size), key=lambda position: len(choices[position])))
        # The first `placed` rows of `order` have their images at the same places of `images`.
        images, placed, taken = order.copy(), 0, [False] * size

        def fits(source: int, image: int) -> bool:
            if taken[image]:
                return False
            others, other_images = order[:placed], images[:placed]
            if source == image and (others == other_images).all():
                return True
            return bool((self._numbered_row(source)[others] == self._numbered_row(image)[other_images]).all())

        untried: list[Iterator[int]] = []
        for _ in range(_TRIALS_PER_ROW * (size + 1)):
            if placed == size:
                permutation: list[int] = images[np.argsort(order)].tolist()
                return permutation
            source = int(order[placed])
            if len(untried) == placed:
                untried.append(iter(choices[source]))
            image = next((image for image in untried[-1] if fits(source, image)), None)
            if image is not None:
                images[placed], taken[image] = image, True
                placed += 1
            elif placed:
                untried.pop()
                placed -= 1
                taken[images[placed]] = False
            else:
                break
        return None
