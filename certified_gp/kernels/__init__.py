"""The kernels. Combine them with +, - and *, and scale them with a number."""

from certified_gp.kernels.definitions import (
    NAMED,
    RBF,
    Combination,
    Constant,
    ExpSineSquared,
    Kernel,
    Matern,
    Matrix,
    Named,
    Periodic,
    Polynomial,
    Product,
    RationalQuadratic,
    Stationary,
    Sum,
    Tanimoto,
)

__all__ = [
    "NAMED",
    "RBF",
    "Combination",
    "Constant",
    "ExpSineSquared",
    "Kernel",
    "Matern",
    "Matrix",
    "Named",
    "Periodic",
    "Polynomial",
    "Product",
    "RationalQuadratic",
    "Stationary",
    "Sum",
    "Tanimoto",
]
