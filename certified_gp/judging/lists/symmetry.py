"""Ties by symmetry: a permutation of the observations that carries one candidate to another (lemma C2)."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.history import Row
from certified_gp.kernels.blocks import equal_entries, first_pairs
from certified_gp.kernels.entries import Entry
from certified_gp.numbers.exact.arrays import Indices

# The search is exponential at worst. Giving up leaves a tie unproved, which is safe.
_TRIALS_PER_ROW = 50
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
        self._numbered_rows: dict[int, Indices] = {}
        self._height = _STRIP
        self._columns: dict[int, Indices] = {}

    def tie_permutation(self, first: int, second: int) -> list[int] | None:
        """A π that keeps C and the residuals, with k(row π(i), second) = k(row i, first), if one is found."""
        kinds = np.array([self._row_kinds] * 2, dtype=np.intp)
        colours = _refined(kinds, np.array([self._column(first), self._column(second)], dtype=np.intp))
        if colours is None:
            return None
        return list(range(len(self._rows))) if (colours[0] == colours[1]).all() else self._search(colours)

    def _column(self, candidate: int) -> Indices:
        if candidate not in self._columns:
            # The prior keeps single entries for the steps to come, which pays in a short history.
            if len(self._rows) < _STRIP:
                self._columns[candidate] = np.array([self._number(r.site, candidate) for r in self._rows])
            else:
                self._columns[candidate] = self._numbered(np.array([candidate]))[0]
        return self._columns[candidate]

    @cached_property
    def _row_kinds(self) -> list[int]:
        kinds: dict[object, int] = {}
        terms = ((row.residual, row.noise, self._prior.variance(row.site)) for row in self._rows)
        return [kinds.setdefault(term, len(kinds)) for term in terms]

    def _number(self, first: int, second: int) -> int:
        """Two pairs get one number exactly if their entries are formally equal."""
        return self._numbers.setdefault(self._prior.entry(first, second), len(self._numbers))

    def _numbered(self, points: Indices) -> Indices:
        """The numbers of the entries between some points and the observed sites."""
        codes = equal_entries(self._prior.kernel, self._prior.points, points, self._sites)
        numbers = [self._number(*pair) for pair in first_pairs(codes, points, self._sites)]
        return np.array(numbers, dtype=np.intp)[codes]

    def _numbered_row(self, position: int) -> Indices:
        """The numbers of one row of K on the observed sites."""
        if position not in self._numbered_rows:
            top = position - position % self._height
            strip = self._numbered(self._sites[top : top + self._height])
            self._numbered_rows.update(enumerate(strip, top))
            if 8 * len(self._numbers) < strip.size:
                # Few entries differ, as on a grid, and each is looked up again in every strip.
                self._height = max(_COLUMN_ENTRIES // len(self._sites), _STRIP)
        return self._numbered_rows[position]

    def _search(self, start: Indices) -> list[int] | None:
        """Backtrack until each row has a colour of its own, which on a grid takes a few steps. Then check K.

        Colours have a line for the rows and a line for their images. A row goes to an image of its colour.
        """
        untried: list[Iterator[Indices | None]] = [iter([start])]
        for _ in range(_TRIALS_PER_ROW * (len(self._rows) + 1)):
            while untried and not (trial := list(islice(untried[-1], 1))):
                untried.pop()
            if not untried:
                break
            if (colours := trial[0]) is None:
                continue
            if colours.max() + 1 < len(self._rows):
                untried.append(self._placements(colours))
            elif self._keeps_entries(images := np.argsort(colours[1])[colours[0]]):
                permutation: list[int] = images.tolist()
                return permutation
        return None

    def _placements(self, colours: Indices) -> Iterator[Indices | None]:
        """The colours that result from each image of one row, among those that have the fewest."""
        choices = np.bincount(colours[0])[colours[0]]
        source = int(np.where(choices > 1, choices, len(choices) + 1).argmin())
        for image in sorted(np.flatnonzero(colours[1] == colours[0, source]).tolist(), key=source.__ne__):
            marks = np.array([self._numbered_row(source), self._numbered_row(image)]) + 1
            marks[0, source] = marks[1, image] = 0
            yield _refined(colours, marks)

    def _keeps_entries(self, images: Indices) -> bool:
        """K is symmetric, so the rows that move hold every entry that does."""
        moved = np.flatnonzero(images != np.arange(len(images))).tolist()
        return all((self._numbered_row(i) == self._numbered_row(images.item(i))[images]).all() for i in moved)


def _refined(colours: Indices, marks: Indices) -> Indices | None:
    """Colours from 0 on that also tell marks apart, or None if one is not equally common in both lines."""
    keys = colours * (marks.max(initial=0) + 1) + marks
    ordered = np.sort(keys, axis=1)
    return np.searchsorted(np.unique(ordered[0]), keys) if (ordered[0] == ordered[1]).all() else None
