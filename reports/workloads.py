"""The searches that the reports time. All use the exact selector, and look y up in a table."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from measuring import TABLES
from scipy.stats import qmc

import certified_gp as cgp

BARREL_TABLE = TABLES / "Crossed barrel_dataset.csv"
COEFFICIENT = 2

_HARTMANN_HEIGHTS = (1.0, 1.2, 3.0, 3.2)
_HARTMANN_RATES = (
    (10, 3, 17, 3.5, 1.7, 8),
    (0.05, 10, 17, 0.1, 8, 14),
    (3, 3.5, 1.7, 10, 17, 8),
    (17, 8, 0.05, 10, 0.1, 14),
)
_HARTMANN_CENTRES = (
    (0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886),
    (0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991),
    (0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650),
    (0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381),
)


@dataclass(frozen=True, eq=False)
class Workload:
    """A search in plain floats, for any library. The first `initial` candidates are the initial data.

    `nu` is None for the RBF kernel. `exact_candidates` builds the candidates where doubles cannot hold them.
    The score is UCB with b = 2, unless `uses_ei`.
    """

    name: str
    points: np.ndarray
    values: np.ndarray
    nu: float | None
    lengthscale: Any
    noise_variance: Any
    horizon: int
    initial: int = 10
    variance: float = 1
    mean: float = 0
    no_repeats: bool = False
    exact_candidates: Callable[[], Any] | None = None
    uses_ei: bool = False

    def problem(self) -> "cgp.Problem":
        shared = {"lengthscale": self.lengthscale, "variance": self.variance}
        score = {"acquisition": cgp.acquisitions.EI()} if self.uses_ei else {"coefficients": COEFFICIENT}
        return cgp.Problem(
            candidates=self.exact_candidates() if self.exact_candidates else self.points,
            kernel=cgp.kernels.RBF(**shared) if self.nu is None else cgp.kernels.Matern(self.nu, **shared),
            mean=self.mean,
            noise_variance=self.noise_variance,
            horizon=self.horizon,
            initial=list(enumerate(self.values[: self.initial])),
            oracle=self.values,
            no_repeats=self.no_repeats,
            **score,
        )


def sobol(count: int, dimension: int) -> np.ndarray:
    return qmc.Sobol(dimension, seed=0).random_base2((count - 1).bit_length())[:count].copy()


def hartmann(count: int = 10_000, horizon: int = 200, no_repeats: bool = False) -> Workload:
    points = sobol(count, 6)
    bumps = zip(_HARTMANN_HEIGHTS, _HARTMANN_RATES, _HARTMANN_CENTRES, strict=True)
    values = sum(height * np.exp(-((points - centre) ** 2) @ rates) for height, rates, centre in bumps)
    return Workload("Hartmann-6", points, values, 2.5, 0.5, 1e-4, horizon, no_repeats=no_repeats)


def waves(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Random points in four dimensions, and a smooth function of them."""
    points = np.random.default_rng(count).random((count, 4))
    return points, np.sin(points @ [3, 1, 4, 2]) + np.cos(5 * points[:, 0] * points[:, 1])


def _branin(points: np.ndarray) -> np.ndarray:
    x, y = 15 * points[:, 0] - 5, 15 * points[:, 1]
    valley = y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def branin(count: int = 10_000, horizon: int = 100) -> Workload:
    """Negated and standardised, on the unit square. C_t has a condition number of about 10¹²."""
    points = sobol(count, 2)
    values = _branin(points)
    return Workload("Branin", points, (values.mean() - values) / values.std(), None, 0.25, 1e-10, horizon)


def far_grid(side: int = 101, horizon: int = 50, level: bool = False) -> Workload:
    """A decimal grid with every y below the prior mean, so that each pick is far from all the data.

    With `level`, every y is −1, and the symmetries of the square give exact ties.
    """

    def grid() -> "cgp.Candidates":
        axis = [Fraction(step, side - 1) for step in range(side)]
        return cgp.Candidates.grid(axis, axis)

    points = grid().points.nearest
    values = -1 - (np.zeros(len(points)) if level else _branin(points) / 300)
    return Workload("Grid", points, values, None, "0.02", "0.01", horizon, 0, exact_candidates=grid)


def barrel_document(horizon: int = 200) -> dict[str, Any]:
    """A problem file for the 1,800 crossed-barrel structures of Gongora et al., Sci. Adv. 6 (2020)."""
    return {
        "format": "certified-gp/problem/1",
        "candidates": {"csv": str(BARREL_TABLE), "columns": ["n", "theta", "r", "t"]},
        "kernel": {"type": "matern", "nu": 2.5, "lengthscale": [4, 80, 0.5, 0.5], "variance": 120},
        "mean": 15,
        "noise_variance": 9,
        "horizon": horizon,
        "coefficients": COEFFICIENT,
        "oracle": {"type": "table", "csv": str(BARREL_TABLE), "column": "toughness"},
    }


def barrel(horizon: int = 200) -> Workload:
    """The same search as `barrel_document`, with the table read as doubles."""
    table = np.loadtxt(BARREL_TABLE, delimiter=",", skiprows=1)
    return Workload(
        "Crossed barrel", table[:, :4], table[:, 4], 2.5, [4, 80, 0.5, 0.5], 9, horizon, 0, 120, 15
    )


def definite_matrix(size: int = 2000) -> np.ndarray:
    """The RBF matrix of Sobol points in six dimensions, with 10⁻⁴ added to its diagonal."""
    squared = sum(np.subtract.outer(column, column) ** 2 for column in sobol(size, 6).T)
    return np.exp(-2 * squared) + 1e-4 * np.eye(size)
