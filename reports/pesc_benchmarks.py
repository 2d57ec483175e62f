"""The two test problems of the PESC paper's Figure 2, and what both methods share in a comparison on them.

Everything here is plain NumPy on the unit square: the true functions, the fit of the hyperparameters, the
recommendation and the candidates. Only the picks come from certified-gp.
"""

import itertools
from dataclasses import dataclass

import numpy as np
from scipy import linalg, optimize, stats

# The share of the kernel's variance that a model of noise-free data takes as noise.
NUGGET = 1e-10
LENGTHSCALE_RANGE = (0.05, 10)
SPREAD, NEARBY, NEARBY_RANGE = 500, 250, (1e-3, 1e-1)
HALTON = stats.qmc.Halton(2, scramble=False).random(1000)


@dataclass(frozen=True)
class Model:
    """A GP with mean 0 and an RBF kernel."""

    lengthscales: np.ndarray
    variance: float
    noise: float

    def kernel(self, first, second):
        return self.variance * np.exp(-0.5 * np.square((first[:, None] - second) / self.lengthscales).sum(2))

    def along_axes(self, x, axes):
        """The kernel between the rows of x and the points of a grid is the product of these two factors."""
        return [np.exp(-0.5 * np.square((x[:, [d]] - axes[d]) / self.lengthscales[d])) for d in (0, 1)]


class Posterior:
    def __init__(self, model, x, y):
        self._model, self._x = model, x
        root = np.linalg.cholesky(model.kernel(x, x) + model.noise * np.identity(len(x)))
        self._whitener = linalg.lapack.dtrtri(root, lower=True)[0]
        self._weights = linalg.cho_solve((root, True), y, check_finite=False)

    def mean(self, axes):
        first, second = self._model.along_axes(self._x, axes)
        return self._model.variance * (first.T * self._weights) @ second

    def deviation(self, axes, wanted):
        """At the points of the grid where `wanted` is true."""
        first, second = self._model.along_axes(self._x, axes)
        rows, columns = np.nonzero(wanted)
        whitened = self._whitener @ (first[:, rows] * second[:, columns]) * self._model.variance
        return np.sqrt(np.maximum(self._model.variance - np.einsum("ij,ij->j", whitened, whitened), 0))


def lowest_on_grid(values, axes):
    """The value and the point."""
    grid = values(axes)
    row, column = np.unravel_index(grid.argmin(), grid.shape)
    return grid[row, column], np.array([axes[0][row], axes[1][column]])


def lowest(values, side, also_near=None):
    """The least of `values(axes)` on the square: the best of a coarse grid, refined on four finer ones."""
    found = [lowest_on_grid(values, [np.linspace(0, 1, side)] * 2)]
    if also_near is not None and np.abs(also_near - found[0][1]).max() > 1 / side:
        found.append((np.inf, also_near))
    for position, reach in itertools.product(range(len(found)), 2 / side / 4.0 ** np.arange(4)):
        axes = np.clip(found[position][1][:, None] + np.linspace(-reach, reach, 25), 0, 1)
        found[position] = lowest_on_grid(values, axes)
    return min(found, key=lambda each: each[0])


def recommend(models, x, y, confidence, previous):
    """The lowest posterior mean among the points that meet each constraint with this probability, and its
    point. It is (inf, None) if no point does."""
    objective, *constraints = (Posterior(model, x, each) for model, each in zip(models, y, strict=True))
    margin = stats.norm.ppf(confidence)

    def safe_means(axes):
        means = [constraint.mean(axes) for constraint in constraints]
        safe = (np.array(means) >= 0).all(axis=0)
        for constraint, mean in zip(constraints, means, strict=True):
            safe[safe] = mean[safe] >= margin * constraint.deviation(axes, safe)
        return np.where(safe, objective.mean(axes), np.inf)

    # A lone safe observation can lie between the points of the coarse grid.
    feasible = np.flatnonzero((y[1:] >= 0).all(axis=0))
    if previous is None and len(feasible):
        previous = x[feasible[y[0, feasible].argmin()]]
    value, point = lowest(safe_means, 51, previous)
    return value, point if value < np.inf else None


def candidates(x, recommended, generator):
    """The observed inputs, then new points: most spread over the square, and some near the recommendation."""
    # Points from a slightly larger square are moved onto its edges, where a minimum often lies.
    points = [(HALTON[:SPREAD] + generator.random(2)) % 1 * 1.06 - 0.03]
    if recommended is not None:
        radii = np.exp(generator.uniform(*np.log(NEARBY_RANGE), (NEARBY, 1)))
        points += [recommended[None], recommended + radii * generator.standard_normal((NEARBY, 2))]
    points = np.vstack([x, np.clip(np.vstack(points), 0, 1)])
    first = np.unique(points, axis=0, return_index=True)[1]
    return points[np.union1d(np.arange(len(x)), first)]


class DrawnFunctions:
    """Section 4.2: f and one constraint are drawn from the prior, which the methods know."""

    steps, stretch, samples, confidence, noise = 97, 4, 5, 0.95, 0.01
    _PRIOR = Model(np.array([0.1, 0.1]), 1.0, 0.01)
    _root = None

    def __init__(self, generator):
        if DrawnFunctions._root is None:
            matrix = self._PRIOR.kernel(HALTON, HALTON) + NUGGET * np.identity(1000)
            DrawnFunctions._root = np.linalg.cholesky(matrix)
        # The values at the nodes are L z, so the weights of their posterior mean are L⁻ᵀ z.
        self._weights = linalg.solve_triangular(self._root.T, generator.standard_normal((1000, 2))).T
        self.worst = -lowest(lambda axes: -self._on_grid(axes)[0], 201)[0]
        self.best = lowest(self._feasible_values, 601)[0]

    def _on_grid(self, axes):
        first, second = self._PRIOR.along_axes(HALTON, axes)
        return [(first.T * weights) @ second for weights in self._weights]

    def _feasible_values(self, axes):
        objective, constraint = self._on_grid(axes)
        return np.where(constraint >= 0, objective, np.inf)

    def values(self, points):
        return self._weights @ self._PRIOR.kernel(HALTON, points)

    def models(self, x, y, previous):
        return [self._PRIOR] * 2


class ToyProblem:
    """Section 4.3: noise-free, with the hyperparameters fitted again after every evaluation."""

    steps, stretch, samples, confidence, noise = 37, 1, 10, 0.975, 0
    worst = 2.0

    def __init__(self, generator):
        holds = {"type": "ineq", "fun": lambda x: self.values(x[None])[1:, 0]}
        self.best = optimize.minimize(np.sum, [0.2, 0.41], constraints=holds, tol=1e-12).fun

    @staticmethod
    def values(points):
        x1, x2 = points.T
        wave = 0.5 * np.sin(2 * np.pi * (x1**2 - 2 * x2))
        return np.array([x1 + x2, wave + x1 + 2 * x2 - 1.5, 1.5 - x1**2 - x2**2])

    def models(self, x, y, previous):
        return [most_likely(x, each, last) for each, last in zip(y, previous or [None] * 3, strict=True)]


def most_likely(x, y, previous):
    """Maximum likelihood. For given lengthscales the best variance is yᵀR⁻¹y / n, where R has variance 1."""
    squares, size = np.square(x.T[:, :, None] - x.T[:, None, :]).reshape(2, -1), len(x)

    def solved(logarithms):
        correlations = np.exp(-0.5 * np.exp(-2 * logarithms) @ squares).reshape(size, size)
        root = linalg.lapack.dpotrf(correlations + NUGGET * np.identity(size), lower=True)[0]
        weights = linalg.lapack.dpotrs(root, y, lower=True)[0]
        variance = y @ weights / size
        return size / 2 * np.log(variance) + np.log(root.diagonal()).sum(), correlations, root, weights

    def loss_and_slope(logarithms):
        loss, correlations, root, weights = solved(logarithms)
        inverse = linalg.lapack.dpotrs(root, np.identity(size), lower=True)[0]
        pull = (inverse - np.outer(weights, weights) * size / (y @ weights)) * correlations
        return loss, 0.5 * np.exp(-2 * logarithms) * (squares @ pull.ravel())

    starts = [*itertools.product([0.1, 0.4, 2], repeat=2), *([previous.lengthscales] if previous else [])]
    start = min(np.log(starts), key=lambda each: solved(each)[0])
    options = {"ftol": 1e-4, "maxfun": 25}
    bounds = [np.log(LENGTHSCALE_RANGE)] * 2
    best = optimize.minimize(loss_and_slope, start, jac=True, bounds=bounds, options=options).x
    variance = float(y @ solved(best)[3] / size)
    return Model(np.exp(best), variance, NUGGET * variance)


def gaps(benchmark_class, pick, seed):
    """The numbers of evaluations after the first three, and the gap of the recommendation after each.

    `pick(state, count)` makes `count` picks, and returns their indices and the values seen at each. A seed
    fixes the functions and the first three inputs for every method.
    """
    generator = np.random.default_rng(seed)
    benchmark = benchmark_class(generator)

    def measured(points):
        values = benchmark.values(points)
        return values + np.sqrt(benchmark.noise) * generator.standard_normal(values.shape)

    x = stats.qmc.LatinHypercube(2, seed=generator).random(3)
    y, models, recommended, found = measured(x), None, None, {}
    for _ in range(3 * benchmark.steps):  # A method that stops short is asked again, with new candidates.
        models = benchmark.models(x, y, models)
        best_mean, recommended = recommend(models, x, y, benchmark.confidence, recommended)
        true = None if recommended is None else benchmark.values(recommended[None])[:, 0]
        utility = benchmark.worst if true is None or (true[1:] < 0).any() else true[0]
        found[len(x) - 3] = abs(utility - benchmark.best)
        if len(x) - 3 == benchmark.steps:
            return found
        points = candidates(x, recommended, generator)
        count = (benchmark.steps + 2 - len(x)) % benchmark.stretch + 1
        state = State(benchmark, points, models, y, best_mean, measured, int(generator.integers(2**62)))
        indices, values = pick(state, count)
        x, y = np.vstack([x, points[indices]]), np.column_stack([y, *values])
    raise RuntimeError(f"with seed {seed}, the method keeps making no pick")


@dataclass(frozen=True)
class State:
    """What a method knows. The first rows of `points` are the inputs of y, which is indexed [task, input]."""

    benchmark: object
    points: np.ndarray
    models: list
    y: np.ndarray
    best_mean: float
    measured: object
    seed: int
