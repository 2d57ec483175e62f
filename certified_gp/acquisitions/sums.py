"""Bounds in doubles on weighted sums, squares and roots (proofs/audit.md, lemma U5)."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from functools import reduce

import numpy as np

from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic.float_rounding import UNDERFLOW, U, above, below, outward
from certified_gp.numbers.exact.arrays import Floats


def total(terms: Iterable[tuple[Fraction | int, Floats]], side: int) -> Floats:
    """A bound on Σ weight · values. It is NaN where it is unknown."""
    extreme = np.maximum if side > 0 else np.minimum
    parts = (
        v if w == 1 else outward(extreme(below(Fraction(w)) * v, above(Fraction(w)) * v), side)
        for w, v in terms
    )
    return reduce(lambda first, second: outward(first + second, side), parts)


def moments_of_sum(
    weights: Mapping[int, Fraction], parts: Mapping[int, Moments], side: int
) -> tuple[Floats, Floats]:
    """Of independent outputs, whose means add with the weights, and whose variances with their squares."""
    mean = total(((w, parts[j].mean(side if w > 0 else -side)) for j, w in weights.items()), side)
    return mean, total(((w * w, parts[j].variance(side)) for j, w in weights.items()), side)


@np.errstate(all="ignore")
def log_product(logarithms: Sequence[Floats], side: int) -> Floats:
    """A bound on the logarithm of a product, from bounds on those of its factors."""
    return or_infinite(total(((1, term) for term in logarithms), side), side)


def or_infinite(bounds: Floats, side: int) -> Floats:
    """A bound that is NaN says nothing, so it becomes the infinite one."""
    return np.where(np.isnan(bounds), side * np.inf, bounds)


def squares(ends: Floats, side: int) -> Floats:
    """A bound on the squared length of vectors in the last axis, which lie between two ends."""
    sizes = np.maximum(ends[1], -ends[0]) if side > 0 else np.maximum(np.maximum(ends[0], -ends[1]), 0)
    found: Floats = np.einsum("...i,...i->...", sizes, sizes) * (1 + side * (2 * ends.shape[-1] + 8) * U)
    return found + side * UNDERFLOW


def roots(values: Floats, side: int) -> Floats:
    """A bound on roots of numbers that a theorem makes non-negative. An upper bound may be NaN."""
    found: Floats = np.sqrt(np.maximum(values, 0) if side > 0 else np.fmax(values, 0)) * (1 + side * 4 * U)
    return found
