"""Exact null vectors of a kernel matrix, whose entries need not be rational (lemmas K3 and D3)."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from certified_gp.arithmetic.rationals import fmpq, null_vectors
from certified_gp.kernels import entries
from certified_gp.prior.prior import Prior

_ATTEMPTS = 4


def formal_null_vectors(prior: Prior, indices: Sequence[int]) -> list[dict[int, fmpq]]:
    """Null vectors of the block on `indices`, keyed by position. Each eliminates its first key.

    For a rational kernel they span the null space. Otherwise, seeded integers stand in for the atoms to find
    vectors, and only those whose terms cancel formally are kept.
    """
    if prior.is_rational:
        return null_vectors(prior.rational_block(indices))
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
