"""The kernels of scikit-learn and scikit-optimize."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.common import UnsupportedModelError, type_name, unsupported
from certified_gp.auditing.adapters.translation import Translation, reciprocal, weighted
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import Number, brief, exact

_MODULES = ("sklearn.gaussian_process.kernels", "skopt.learning.gaussian_process.kernels")
_SUPPORTED = (
    "the audit reads RBF, Matern, RationalQuadratic, ExpSineSquared, DotProduct, ConstantKernel, WhiteKernel "
    "and HammingKernel, their sums, products and powers, and no subclass"
)


def name_of(kernel: Any) -> str:
    module, _, name = type_name(kernel).rpartition(".")
    return name if module in _MODULES else ""


def parts_of(kernel: Any) -> list[Any]:
    """The kernel and all that it is built from."""
    name = name_of(kernel)
    below = [kernel.k1, kernel.k2] if name in ("Sum", "Product") else []
    below += [kernel.kernel] if name == "Exponentiation" else []
    return [kernel, *(part for child in below for part in parts_of(child))]


class ScikitTranslation(Translation):
    """A WhiteKernel goes by row and not by site, so it is 0 in `kernel`.

    What it adds to k(x, x), even from inside a product or a power, is `white`: noise at an observation, and
    added variance at a candidate.
    """

    def __init__(self, theirs: Any, points: Floats) -> None:
        super().__init__(theirs, points)
        self.white = ExactArray.of(self._white(theirs))

    def translate(self, theirs: Any) -> kernels.Kernel:
        return self._signal(theirs) or kernels.Constant(0)

    def _signal(self, kernel: Any) -> kernels.Kernel | None:
        """None stands for 0."""
        match name_of(kernel):
            case "Sum":
                first, second = self._signal(kernel.k1), self._signal(kernel.k2)
                return first + second if first and second else first or second
            case "Product":
                first, second = self._signal(kernel.k1), self._signal(kernel.k2)
                return first * second if first and second else None
            case "Exponentiation":
                return self._power(self._signal(kernel.kernel), exact(kernel.exponent))
            case "WhiteKernel":
                return None
            case "ConstantKernel":
                return kernels.Constant(kernel.constant_value)
            case "DotProduct":
                return kernels.Polynomial(1, exact(kernel.sigma_0) ** 2)
            case "Matern" if kernel.nu != math.inf:
                return kernels.Matern(kernel.nu, np.squeeze(kernel.length_scale))
            case "RBF" | "Matern":
                return kernels.RBF(np.squeeze(kernel.length_scale))
            case "RationalQuadratic":
                return kernels.RationalQuadratic(kernel.alpha, kernel.length_scale)
            case "ExpSineSquared":
                return kernels.ExpSineSquared(kernel.length_scale, kernel.periodicity)
            case "HammingKernel":
                # Here the "length scale" multiplies the distance.
                weights = np.broadcast_to(np.ravel(kernel.length_scale), self.width)
                return self.hamming(enumerate(map(exact, weights)))
        raise unsupported("kernel", kernel, _SUPPORTED)

    def _power(self, base: kernels.Kernel | None, exponent: Number) -> kernels.Kernel | None:
        if exponent == 0:
            return kernels.Constant()
        match base:
            case _ if isinstance(exponent, float) or exponent < 0:
                pass
            case None:
                return None
            case kernels.Polynomial() if exponent % 1 == 0:
                return kernels.Polynomial(base.degree * exponent, base.offset)
            case _ if exponent % 1 == 0 and exponent <= limits.DEGREE:
                return kernels.Product([base] * int(exponent))
            case kernels.Matern() if base.nu == 0.5:
                lengths = [scale / exponent for scale in base.lengthscale]
                return kernels.Matern(base.nu, lengths, dims=base.dims)
            case kernels.RBF() | kernels.RationalQuadratic():
                weights = [exponent * reciprocal(scale) ** 2 for scale in base.lengthscales(self.width)]
                scales = weighted(zip(base.columns(self.width), weights, strict=True))
                if isinstance(base, kernels.RBF):
                    return kernels.RBF(**scales)
                return kernels.RationalQuadratic(base.alpha * exponent, **scales)
        raise UnsupportedModelError(
            f"the kernel Exponentiation with exponent {brief(exponent)} is not supported; the exponent "
            f"must be whole, from 0 to {limits.DEGREE}, or positive and applied to RBF, RationalQuadratic or "
            "Matern(nu=0.5)"
        )

    def _white(self, kernel: Any) -> Any:
        if not any(name_of(part) == "WhiteKernel" for part in parts_of(kernel)):
            return Fraction(0)
        if name_of(kernel) == "Sum":
            return self._white(kernel.k1) + self._white(kernel.k2)
        return self._diagonal(kernel, white=True) - self._diagonal(kernel, white=False)

    def _diagonal(self, kernel: Any, white: bool) -> Any:
        """k(x, x) exactly: one number, or an array with one for each point."""
        match name_of(kernel):
            case "Sum":
                return self._diagonal(kernel.k1, white) + self._diagonal(kernel.k2, white)
            case "Product":
                return self._diagonal(kernel.k1, white) * self._diagonal(kernel.k2, white)
            case "Exponentiation":
                base = self._diagonal(kernel.kernel, white)
                if kernel.exponent % 1 and np.any(base != 1):
                    raise unsupported("kernel", kernel, "a power of a WhiteKernel must be whole")
                return base ** int(kernel.exponent)
            case "WhiteKernel":
                return exact(kernel.noise_level) if white else Fraction(0)
            case "ConstantKernel":
                return exact(kernel.constant_value)
            case "DotProduct":
                rows = self.points.tolist()
                squares = np.array([sum(exact(x) ** 2 for x in row) for row in rows], dtype=object)
                return squares + exact(kernel.sigma_0) ** 2
        return Fraction(1)
