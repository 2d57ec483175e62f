"""Kernels, posteriors and scores by their definitions, in Arb. It shares no arithmetic with the package."""

import json
from contextlib import contextmanager
from fractions import Fraction
from math import factorial, prod
from pathlib import Path

import numpy as np
from flint import arb, arb_mat, ctx, fmpq
from scipy.stats import norm

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.acquisitions import PI, UCB

MODELS = Path(__file__).parent / "models"


@contextmanager
def precision(bits):
    before, ctx.prec = ctx.prec, bits
    try:
        yield
    finally:
        ctx.prec = before


def real(value):
    return arb(fmpq(*Fraction(value).as_integer_ratio()))


def kernel_value(kernel, x, z):
    """For lists of balls."""
    if isinstance(kernel, kernels.Combination):
        parts = [kernel_value(part, x, z) for part in kernel.kernels]
        return sum(parts) if isinstance(kernel, kernels.Sum) else prod(parts)
    columns, variance = kernel.columns(len(x)), real(kernel.variance)
    if isinstance(kernel, kernels.Constant):
        return variance
    if isinstance(kernel, kernels.Polynomial):
        return variance * prod([real(kernel.offset) + sum(x[c] * z[c] for c in columns)] * int(kernel.degree))
    gaps = [x[c] - z[c] for c in columns]
    if isinstance(kernel, kernels.Periodic):
        gaps = [2 * (gap / real(p)).sin_pi() for gap, p in zip(gaps, kernel.periods(len(x)), strict=True)]
    scaled = [gap / real(length) for gap, length in zip(gaps, kernel.lengthscales(len(x)), strict=True)]
    squared = sum(gap * gap for gap in scaled)
    if isinstance(kernel, kernels.RationalQuadratic):
        return variance * (1 + squared / real(2 * kernel.alpha)) ** real(-kernel.alpha)
    if not isinstance(kernel, kernels.Matern):
        return variance * (-squared / 2).exp()
    p, r = int(kernel.nu), (real(2 * kernel.nu) * squared).nonnegative_part().sqrt()
    terms = (
        factorial(p + i) // (factorial(i) * factorial(p - i)) * prod([2 * r] * (p - i)) for i in range(p + 1)
    )
    return variance * (-r).exp() * sum(terms) * factorial(p) / factorial(2 * p)


class Reference:
    def __init__(self, posterior, acquisition, added=0, bits=200):
        self.kernel, self.acquisition, self.added, self.bits = posterior.gp.kernel, acquisition, added, bits
        self.mean, values = posterior.gp.mean, [y for y, _ in posterior.data]
        extreme = min if acquisition.minimize else max
        given = getattr(acquisition, "best", None)
        self.best = extreme(values, default=self.mean) if given is None else given
        with precision(bits):
            self.sites = [list(map(real, posterior.x.row(i))) for i in range(len(values))]
            matrix = [[kernel_value(self.kernel, x, z) for z in self.sites] for x in self.sites]
            for i, (_, noise) in enumerate(posterior.data):
                matrix[i][i] += real(noise)
            self.inverse = arb_mat(matrix).inv() if values else arb_mat(0, 0)
            self.weights = self.inverse * arb_mat(len(values), 1, [real(y - self.mean) for y in values])

    def score(self, point):
        rule = self.acquisition
        with precision(self.bits):
            x = list(map(real, point))
            row = arb_mat(1, len(self.sites), [kernel_value(self.kernel, x, z) for z in self.sites])
            mean = real(self.mean) + (row * self.weights)[0, 0]
            variance = kernel_value(self.kernel, x, x) - (row * self.inverse * row.transpose())[0, 0]
            # A variance of exactly 0 would give a ball around 0, by which nothing can be divided.
            s = (abs(variance.mid()) + real(self.added) + arb(2) ** (-self.bits)).sqrt()
            if isinstance(rule, UCB):
                return rule.sign * mean + real(rule.square).sqrt() * s
            u = (rule.sign * (mean - real(self.best)) - real(rule.xi)).mid() / s
            cdf = (-u / arb(2).sqrt()).erfc() / 2
            return cdf if isinstance(rule, PI) else s * (u * cdf + (-u * u / 2).exp() / (2 * arb.pi()).sqrt())

    def reaches(self, point, low):
        with precision(self.bits):
            return self.score(point) >= real(low)

    def highest(self, box, starts, samples, climbs=2, seed=0):
        """The best score among random points, and after a compass search from the best few. All in Arb."""
        random = np.random.default_rng(seed)
        low, high = (np.array(ends, dtype=float) for ends in (box.low, box.high))
        shares = np.clip(random.uniform(-0.1, 1.1, (samples, box.dimension)), 0, 1)
        points = [box.nearest(x) for x in [*starts, *(low + shares * (high - low))]]
        scored = sorted(((self.score(x).mid(), x) for x in dict.fromkeys(points)), key=lambda pair: pair[0])
        best = scored[-1][0]
        for value, x in scored[-climbs:]:
            step = 0.25
            for _ in range(24):
                moves = np.vstack([np.diag(high - low), -np.diag(high - low)]) * step
                trials = {box.nearest(np.array(x, dtype=float) + move) for move in moves} - {x}
                top = max(((self.score(z).mid(), z) for z in trials), key=lambda pair: pair[0], default=None)
                value, x, step = (*top, step) if top and top[0] > value else (value, x, step / 3)
            best = max(best, value)
        return best

    def confirms(self, found, box, samples=100, starts=()):
        """That no point found scores above the enclosure, and that its point attains the low end."""
        assert found.x in box
        assert self.reaches(found.x, found.value.low)
        highest = self.highest(box, [found.x, *starts], samples)
        with precision(self.bits):
            assert highest <= real(found.value.high)
            if found.log_value is not None:
                assert real(found.log_value.low) <= self.score(found.x).log()
                assert highest.log() <= real(found.log_value.high)
        return True


def stored(name, kernel=kernels.RBF, **changes):
    """A model that BoTorch fitted, its unit cube, and the file's contents."""
    file = json.loads((MODELS / f"{name}.json").read_text(encoding="utf-8")) | changes
    lengths = file["kernel"]["lengthscale"]
    model = cgp.GP(kernel(lengthscale=lengths), file["noise_variance"], file["mean"])
    return model.condition(np.array(file["x"]), file["y"]), cgp.Box([0] * len(lengths), 1), file


def sampled(kernel, count, dimension, noise=1e-3, seed=0, mean=0):
    random = np.random.default_rng(seed)
    x = random.random((count, dimension))
    y = np.sin(5 * x @ random.normal(size=dimension) / dimension**0.5) + np.cos(4 * x[:, 0])
    return cgp.GP(kernel, noise, mean).condition(x, y + mean)


def dense_moments(posterior, points):
    """μ and s in plain floats, for one RBF or Matérn 5/2 kernel with enough noise."""
    gp, sites = posterior.gp, posterior.x.nearest
    lengths = np.array(gp.kernel.lengthscales(sites.shape[1]), dtype=float)
    slopes = np.zeros(len(lengths)) if gp.slopes is None else gp.slopes.nearest

    def covariance(rows):
        r = np.linalg.norm((rows[:, None] - sites) / lengths, axis=2)
        q = 5**0.5 * r
        return (
            (1 + q + q * q / 3) * np.exp(-q) if isinstance(gp.kernel, kernels.Matern) else np.exp(-r * r / 2)
        )

    cross = covariance(points)
    solved = np.linalg.solve(covariance(sites) + np.eye(len(sites)) * gp.noise_variance.nearest, cross.T).T
    mean = float(gp.mean) + points @ slopes + solved @ (posterior.y.nearest - float(gp.mean) - sites @ slopes)
    return mean, np.sqrt(1 - (solved * cross).sum(axis=1))


@np.errstate(divide="ignore", under="ignore")
def dense_heights(points, rule, parts, weights=(1,), limits=()):
    """UCB itself, or the logarithm of any other score. `limits` are triples of a posterior and two bounds."""
    total = np.zeros(len(points))
    if rule is not None:
        moments = np.array([dense_moments(part, points) for part in parts])
        mean, s = np.array(weights) @ moments[:, 0], np.sqrt(np.square(weights) @ moments[:, 1] ** 2)
        if isinstance(rule, UCB):
            return rule.sign * mean + float(rule.kappa) * s
        u = rule.sign * (mean - float(rule.best)) / s
        total += norm.logcdf(u)
        if not isinstance(rule, PI):
            total += np.log(s * (u + np.exp(norm.logpdf(u) - norm.logcdf(u))))
    for posterior, low, high in limits:
        mean, s = dense_moments(posterior, points)
        a, b = (mean - (-np.inf if low is None else low)) / s, ((np.inf if high is None else high) - mean) / s
        inner = norm.logcdf(np.minimum(a, b))
        total += inner + np.log1p(-np.exp(norm.logcdf(-np.maximum(a, b)) - inner))
    return total
