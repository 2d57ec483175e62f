"""The kernels that the bundled cases and the strategies use, under the names by which users choose them."""

from collections.abc import Callable, Iterable
from typing import Any

from certified_gp import kernels
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

KERNELS: dict[str, Callable[[Any, float], kernels.Kernel]] = {
    "rbf": lambda scale, variance: kernels.RBF(scale, variance=variance),
    "matern12": lambda scale, variance: kernels.Matern(0.5, scale, variance=variance),
    "matern32": lambda scale, variance: kernels.Matern(1.5, scale, variance=variance),
    "matern52": lambda scale, variance: kernels.Matern(2.5, scale, variance=variance),
    "matern_general": lambda scale, variance: kernels.Matern(1.75, scale, variance=variance),
    "rational_quadratic": lambda scale, variance: kernels.RationalQuadratic(1.5, scale, variance=variance),
    "periodic": lambda scale, variance: kernels.Periodic(scale, 3, variance=variance),
    "polynomial": lambda scale, variance: kernels.Polynomial(3, 1, variance=variance),
    "tanimoto": lambda scale, variance: kernels.Tanimoto(variance=variance),
    "sum": lambda scale, variance: (
        kernels.RBF(scale, variance=variance) + kernels.Matern(2.5, 2, variance=variance / 4)
    ),
    "product": lambda scale, variance: kernels.RBF(scale, variance=variance) * kernels.Matern(1.5, 4),
}
"""Each takes the length scale or scales, and the variance."""

NOT_STATIONARY = ("polynomial", "tanimoto")


def kernel_names(chosen: str | Iterable[str] | None) -> list[str]:
    """In the order of `KERNELS`. The name matern stands for all four of its orders."""
    if chosen is None:
        return list(KERNELS)
    given = [chosen] if isinstance(chosen, str) or not isinstance(chosen, Iterable) else list(chosen)
    wanted = [str(name).strip().lower().replace("-", "_") for name in given]
    for name in wanted or [""]:
        if name not in (*KERNELS, "matern"):
            raise InputError(f"kernels: {shorten(name)} is not one of matern, {', '.join(KERNELS)}")
    return [name for name in KERNELS if name in wanted or ("matern" in wanted and name.startswith("matern"))]
