"""Steps under every rule as lines of a log, with their true scores in mpmath from the textbook formulas."""

import json

import numpy as np
from audit_support import mp

from certified_gp.auditing.steps import audit_step
from certified_gp.formats.audit_log_line import snapshot_from_dict
from certified_gp.formats.documents import parse_json
from certified_gp.judging.effort import Effort


class Model:
    """An RBF model of a few random points in the unit cube, in the units offset + scale · y."""

    def __init__(self, seed, rows=5, width=1, noise=1e-3, lengthscale=0.3, offset=0.0, scale=1.0, x=None):
        random = np.random.default_rng(seed)
        self.x = random.random((rows, width)) if x is None else np.array(x, float)
        self.y = random.normal(size=len(self.x))
        self.noise, self.lengthscale, self.offset, self.scale = noise, lengthscale, offset, scale
        self._inverse = (self._block(self.x, self.x) + noise * mp.eye(len(self.x))) ** -1

    def _block(self, first, second):
        def entry(a, b):
            return mp.exp(
                -sum((mp.mpf(p) - mp.mpf(q)) ** 2 for p, q in zip(a, b, strict=True))
                / 2
                / mp.mpf(self.lengthscale) ** 2
            )

        return mp.matrix([[entry(a, b) for b in second] for a in first])

    def joint(self, points):
        cross = self._block(self.x, points)
        means = cross.T * (self._inverse * mp.matrix(self.y.tolist()))
        covariance = self._block(points, points) - cross.T * self._inverse * cross
        return [self.offset + self.scale * mean for mean in means], covariance * mp.mpf(self.scale) ** 2

    def moments(self, point):
        (mean,), covariance = self.joint([point])
        return mean, mp.sqrt(covariance[0, 0])

    def observed(self):
        return [self.offset + self.scale * mp.mpf(y) for y in self.y]

    def log_likelihood(self):
        y = mp.matrix(self.y.tolist())
        return (
            -(y.T * self._inverse * y)[0] + mp.log(mp.det(self._inverse)) - len(y) * mp.log(2 * mp.pi)
        ) / 2

    def logged(self, **more):
        data = {"x": self.x.tolist(), "y": self.y.tolist(), "noise_variance": self.noise}
        kernel = {"type": "rbf", "lengthscale": self.lengthscale}
        return {"kernel": kernel, **data, "offset": self.offset, "scale": self.scale, **more}


def analytic(kind, gain, deviation):
    u = gain / deviation
    return mp.ncdf(u) if kind == "pi" else deviation * (mp.npdf(u) + u * mp.ncdf(u))


def feasibility(model, point, low, high):
    mean, deviation = model.moments(point)
    a, b = (
        -mp.inf if low is None else (low - mean) / deviation,
        mp.inf if high is None else (high - mean) / deviation,
    )
    return mp.ncdf(-a) - mp.ncdf(-b) if a > 0 else mp.ncdf(b) - mp.ncdf(a)


def sampled(model, point, draws, tau, fat, best=None, baseline=(), sign=1):
    means, covariance = model.joint([*baseline, point])
    lower, total = mp.cholesky(covariance, tol=0), 0
    for draw in draws:
        *others, own = (sign * value for value in mp.matrix(means) + lower * mp.matrix(list(draw)))
        t = (own - (max(others) if others else sign * best)) / tau
        total += mp.log1p(mp.exp(t)) + fat / (10 + 10 * t * t)
    return tau * total / len(draws)


def line(model, candidates, space=None, **keys):
    logged = model.logged(**({} if space is None else {"space": space}))
    points = np.asarray(candidates).tolist()
    return {
        "format": "certified-gp/audit-log/1",
        "numbers": "binary64",
        "model": logged,
        "candidates": points,
        **keys,
    }


def snapshot(document):
    return snapshot_from_dict(parse_json(json.dumps(document)))


def judged(document, **options):
    return audit_step(snapshot(document), Effort.of(**options))
