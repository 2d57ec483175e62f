"""The kernels. Combine them with +, - and *, and scale them with a number."""

from certified_gp.model.kernels import (
    RBF,
    Constant,
    ExpSineSquared,
    Kernel,
    Matern,
    Matrix,
    Periodic,
    Polynomial,
    Product,
    RationalQuadratic,
    Sum,
    Tanimoto,
)

__all__ = [
    "RBF",
    "Constant",
    "ExpSineSquared",
    "Kernel",
    "Matern",
    "Matrix",
    "Periodic",
    "Polynomial",
    "Product",
    "RationalQuadratic",
    "Sum",
    "Tanimoto",
]
