"""Finite bases for drawing from a centred prior: f = Σ_j w_j basis_j with independent standard normal w."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from certified_gp import kernels
from certified_gp.kernels.ball_profiles import RADIAL
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import Number, nearest_float
from certified_gp.pesc.approx_posterior import MAX_BASIS_ENTRIES, RESOLUTION, FloatPrior, pivoted_factor
from certified_gp.pesc.problem import Sampler

SMALL_LIST = 1000
_CHUNK_ENTRIES = 2**16


class Basis(NamedTuple):
    """Function j is `amplitudes[j]` times row j of the `blocks`, each of which has some of the candidates."""

    kind: Sampler
    amplitudes: Floats
    blocks: Callable[[], Iterable[NDArray[Any]]]

    def draw(self, count: int, generator: np.random.Generator) -> Floats:
        """One function a row."""
        weights = generator.standard_normal((count, len(self.amplitudes))) * self.amplitudes
        return np.hstack([weights @ np.asarray(block, np.float64) for block in self.blocks()])


def basis_for(prior: FloatPrior, sampler: Sampler, features: int, generator: np.random.Generator) -> Basis:
    dimension = prior.exact.points.shape[1]
    stationary = all(_has_spectrum(leaf, dimension) for leaf in prior.exact.kernel.leaves())
    if sampler is Sampler.FEATURES and not stationary:
        raise InputError("sampler: random features need a stationary kernel that is PSD by its form")
    if sampler is Sampler.FEATURES or (sampler is Sampler.AUTO and stationary and prior.size > SMALL_LIST):
        return _features(prior, (features + 1) // 2, generator)
    # A pivoted Cholesky factor of the kernel matrix, taken until only rounding is left.
    rows = pivoted_factor(prior.variance, prior.rows, RESOLUTION / 8 * prior.variance, MAX_BASIS_ENTRIES)
    if rows is None:
        raise LimitError(
            f"exact draws need candidates × the kernel's rank to be at most {MAX_BASIS_ENTRIES:,}. "
            "Use fewer candidates, a stationary kernel with random features, or given minimizers"
        )
    return Basis(Sampler.EXACT, np.ones(len(rows)), lambda: [rows])


def _features(prior: FloatPrior, count: int, generator: np.random.Generator) -> Basis:
    """Random Fourier features: a cosine and a sine at each frequency drawn from the kernel's spectrum."""
    points = prior.exact.points.nearest - prior.exact.points.nearest[0]
    weights, frequencies = _spectrum(prior.exact.kernel, count, points.shape[1], generator)
    cycles, width = frequencies / (2 * math.pi), max(_CHUNK_ENTRIES // (2 * count), 1)

    def waves() -> Iterator[NDArray[np.float32]]:
        # Singles make them several times faster. Whole turns are removed in doubles first, so a wave is off
        # by about 10⁻⁷ whatever its phase, and the square of that is below `RESOLUTION`.
        for start in range(0, len(points), width):
            turns = cycles @ points[start : start + width].T
            turns -= np.rint(turns)
            turns *= 2 * math.pi
            phases = turns.astype(np.float32)
            yield np.concatenate([np.cos(phases), np.sin(phases)])

    kept = list(waves()) if 2 * count * prior.size <= MAX_BASIS_ENTRIES else []
    return Basis(Sampler.FEATURES, np.tile(np.sqrt(weights / count), 2), lambda: kept or waves())


def _has_spectrum(leaf: kernels.Kernel, dimension: int) -> bool:
    """Whether `_spectrum` knows it. Any other kernel is drawn exactly."""
    known = (*RADIAL, kernels.Periodic, kernels.ExpSineSquared, kernels.Constant)
    return isinstance(leaf, known) and leaf.is_psd_by_theorem(dimension)


def _spectrum(
    kernel: kernels.Kernel, count: int, dimension: int, generator: np.random.Generator
) -> tuple[Floats, Floats]:
    """Weights and frequencies such that weight · cos(frequency·(x − x')) has the expectation k(x, x')."""
    if isinstance(kernel, kernels.Combination):
        parts = [_spectrum(part, count, dimension, generator) for part in kernel.kernels]
        weights, frequencies = (np.array(each) for each in zip(*parts, strict=True))
        if isinstance(kernel, kernels.Product):
            return weights.prod(axis=0), frequencies.sum(axis=0)
        # Equal shares, so that a large constant cannot crowd out the part that varies.
        part = (generator.permutation(count) + generator.integers(len(parts))) % len(parts)
        chosen = part, np.arange(count)
        return len(parts) * weights[chosen], frequencies[chosen]
    if not isinstance(kernel, kernels.Named):
        raise TypeError("a table has no spectrum")
    frequencies = np.zeros((count, dimension))
    if isinstance(kernel, kernels.Stationary):
        own = _frequencies(kernel, count, dimension, generator)
        for position, column in enumerate(kernel.columns(dimension)):
            frequencies[:, column] += own[:, position]
    return np.full(count, nearest_float(kernel.variance)), frequencies


def _frequencies(
    kernel: kernels.Stationary, count: int, dimension: int, generator: np.random.Generator
) -> Floats:
    lengths = _doubles(kernel.lengthscales(dimension))
    shape = (count, len(lengths))
    if isinstance(kernel, kernels.Periodic | kernels.ExpSineSquared):
        # exp((cos θ − 1)/ℓ²) is the characteristic function of a difference of two Poisson counts.
        periods = kernel.periods(dimension) if isinstance(kernel, kernels.Periodic) else [kernel.period]
        rate = np.minimum(0.5 / lengths**2, 1e18)  # NumPy draws no larger counts.
        harmonics = generator.poisson(rate, shape) - generator.poisson(rate, shape)
        return 2 * math.pi * harmonics / _doubles(periods)
    # The others are scale mixtures of the RBF.
    precision = np.ones((count, 1))
    if isinstance(kernel, kernels.Matern):
        nu = nearest_float(kernel.nu)
        precision = nu / np.maximum(generator.gamma(nu, size=(count, 1)), 1e-100)  # A small ν underflows.
    elif isinstance(kernel, kernels.RationalQuadratic):
        alpha = nearest_float(kernel.alpha)
        precision = generator.gamma(alpha, size=(count, 1)) / alpha
    frequencies: Floats = generator.standard_normal(shape) * np.sqrt(precision) / lengths
    return frequencies


def _doubles(values: Sequence[Number]) -> Floats:
    return np.array([nearest_float(value) for value in values])
