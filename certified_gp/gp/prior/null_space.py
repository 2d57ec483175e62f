"""Exact null vectors of a kernel matrix, whose entries need not be rational (lemmas K3, D3 and Y2)."""

import math
import random
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from certified_gp import kernels
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels import entries
from certified_gp.numbers.arithmetic.float_rounding import machine_is_sound
from certified_gp.numbers.arithmetic.rational_null_space import MOST_BITS, NullSpace, whole_null_space
from certified_gp.numbers.arithmetic.rationals import fmpq, null_vectors
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.multiples import over_one_denominator

_ATTEMPTS = 4
# Up to this many rows, FLINT's own elimination ends in a moment.
_SMALL_TABLE = 64


def repeated_rows(prior: Prior) -> NullSpace:
    """The null vectors that come from equal rows of a table, or from candidates that are one site."""
    keys: Iterable[object] = map(prior.site, range(prior.size))
    if isinstance(prior.kernel, kernels.Matrix):
        keys = (row.tobytes() for row in prior.kernel.values.labels)
    first_at: dict[object, int] = {}
    firsts = [first_at.setdefault(key, index) for index, key in enumerate(keys)]
    return NullSpace.of([{i: fmpq(1), first: fmpq(-1)} for i, first in enumerate(firsts) if first != i])


def null_space(prior: Prior, indices: Sequence[int]) -> NullSpace:
    """Null vectors of the block on `indices`, keyed by position. For a rational kernel none is missed."""
    if isinstance(prior.kernel, kernels.Matrix) and len(indices) > _SMALL_TABLE and machine_is_sound():
        found = _of_table(prior.kernel.values.take(np.ix_(indices, indices)))
        if found is not None:
            return found
    if prior.is_rational:
        return NullSpace.of(null_vectors(prior.rational_block(indices)))
    return NullSpace.of(_cancelling_vectors(prior, indices))


def first_null_vector(prior: Prior, sites: Sequence[int]) -> dict[int, fmpq] | None:
    """A null vector of a PSD kernel on distinct sites, if one is found. It ends as early as it can."""
    if _is_never_singular(prior.kernel, prior.points.shape[1]):
        return None
    # In a PSD matrix, a null vector of a leading block is one of the whole. For a kernel that is not
    # rational it might not cancel formally in the later rows, which the checker asks for.
    size = _SMALL_TABLE if prior.is_rational else len(sites)
    while not (found := null_space(prior, sites[:size])).eliminated and size < len(sites):
        size *= 2
    return next(iter(found.vectors()), None)


def _is_never_singular(kernel: kernels.Kernel, dimension: int) -> bool:
    """Whether a search for null vectors would be in vain. No claim rests on this."""
    if isinstance(kernel, kernels.Sum) and kernel.is_psd_by_theorem(dimension):
        return any(_is_never_singular(part, dimension) for part in kernel.kernels) and not kernel.has_table
    if isinstance(kernel, kernels.Product):
        others = [k for k in kernel.kernels if not (isinstance(k, kernels.Constant) and k.variance > 0)]
        return bool(others) and all(_is_never_singular(part, dimension) for part in others)
    # Mixtures of RBF kernels that read every column are positive definite on distinct points.
    if not isinstance(kernel, kernels.RBF | kernels.Matern | kernels.RationalQuadratic):
        return False
    return kernel.variance > 0 and len({*kernel.columns(dimension)}) == dimension


def _of_table(table: ExactArray) -> NullSpace | None:
    """None if the entries are too long once they are brought to one denominator."""
    distinct, codes = table.tabulated()
    if (found := over_one_denominator(*distinct.ratios(), MOST_BITS)) is None:
        return None
    wholes = (found[0] // (math.gcd(*found[0]) or 1)).tolist()
    return whole_null_space(wholes, codes) if max(map(abs, wholes)).bit_length() <= MOST_BITS else None


def _cancelling_vectors(prior: Prior, indices: Sequence[int]) -> list[dict[int, fmpq]]:
    """Seeded integers stand in for the atoms to find vectors, and those that cancel formally are kept."""
    block = [[prior.entry(i, j) for j in indices] for i in indices]
    stacked: list[list[fmpq]] = []
    for seed in range(_ATTEMPTS):
        values: dict[entries.Monomial, int] = defaultdict(partial(random.Random(seed).randrange, 1, 2**20))
        stacked += [[sum((c * values[m] for m, c in entry), fmpq(0)) for entry in row] for row in block]
        guesses = null_vectors(stacked)
        proved = [vector for vector in guesses if _annihilates(block, vector)]
        if len(proved) == len(guesses):
            break
    return proved


def _annihilates(block: list[list[entries.Entry]], vector: dict[int, fmpq]) -> bool:
    return not any(entries.combination((weight, row[j]) for j, weight in vector.items()) for row in block)
