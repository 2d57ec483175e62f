"""Small models with three outputs, and a score of every kind on them."""

import math
from fractions import Fraction

import numpy as np
from sampled_reference import hypervolume_score, mp, real, sampled_score

import certified_gp as cgp
from certified_gp.acquisitions import EHVI, Sampled
from certified_gp.domains.domain import PointList, Space
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.arrays import ExactArray

LOWER, UPPER = [[-2, 0.5], [-0.25, -0.5], [0.75, -2]], [[-0.25, math.inf], [0.75, math.inf], [math.inf] * 2]
FAT = {"tau": 1e-6, "fat": True}
LIMIT = {"limits": [[0, 1, -0.25]], "eta": [1e-3]}
VOLUME = {"utility": "hypervolume", "objectives": [[1, 0, 0], [0, -1, 0.125]], "channels": 2}
KINDS = {
    "qLogEI": {"best": 0.75, **FAT},
    "far-below": {"best": 30, **FAT},
    "softplus": {"best": 0.5, "tau": 0.25, "xi": Fraction(1, 10), "minimize": True},
    "softplus-far-below": {"best": 30, "tau": 1e-3},
    "qEI": {"best": 0.25},
    "qLogNEI": {"anchors": 3, **FAT},
    "wide-bend": {"anchors": 2, "tau": Fraction(1, 3), "fat": True},
    "qNEI-minimised": {"anchors": 2, "sums": [[-1]]},
    "one-sum": {"anchors": 3, "sums": [[0.5, 0, Fraction(-1, 3)]], **FAT},
    "own-draws": {"anchors": 2, "channels": 2, "objectives": [[-0.5, 2, 7]], **FAT},
    "constrained": {"anchors": 3, "channels": 2, "fallback": -3, "fat_limits": [True], **LIMIT, **FAT},
    "logistic": {"best": 0, "channels": 2, **LIMIT},
    "feasibility": {"utility": "feasibility", "channels": 2, **LIMIT, "eta": [0.1], "fat_limits": [True]},
    "qPI": {"utility": "feasibility", "limits": [[-1, 1.5]], "eta": [0.01]},
    "qUCB": {"utility": "ucb", "spread": 1.75},
    "qUCB-of-two": {"utility": "ucb", "spread": 0.5, "channels": 2, "objectives": [[1, -2, 3]]},
    "qSimpleRegret": {"utility": "value", "minimize": True},
    "running": {"anchors": 2, "best": 0.5, "floor": 1e-12, "jitter": [1e-12], "anchors_compete": True},
    "running-constrained": {
        **{"anchors": 2, "channels": 2, "best": 0, "floor": 1e-12, "jitter": [1e-12] * 2},
        **{"anchors_compete": True, **LIMIT, "eta": [0.01]},
    },
    "qLogEHVI": {**VOLUME, **FAT, "tau_max": 0.01},
    "thin-tailed-volume": {**VOLUME, "tau": 0.01, "tau_max": 0.1},
    "qLogNEHVI": {**VOLUME, **FAT, "tau_max": 1e-3, "anchors": 2, **LIMIT, "fat_limits": [True]},
    "qEHVI": {**VOLUME, "floor": 1e-12},
    "EHVI": {},
    "pending": {"best": 0.5, "pending": 2, "tau_max": 0.01, **FAT},
    "batch": {
        "anchors": 2,
        "pending": 2,
        "batch": 3,
        "channels": 2,
        "fallback": -3,
        "tau_max": 0.01,
        **LIMIT,
        **FAT,
    },
    "thin-tailed-batch": {"best": 3, "pending": 1, "batch": 2, "tau": 0.01, "tau_max": 0.1},
    "qEI-batch": {"best": -2, "pending": 1, "batch": 2},
    "qUCB-batch": {"utility": "ucb", "spread": 1.75, "pending": 2, "batch": 2},
}
BOUNDED = [name for name, keys in KINDS.items() if "pending" not in keys]


class Case:
    def __init__(
        self, kind, seed=0, width=1, noise=1e-3, added=0, draws=8, kernel=cgp.kernels.RBF, **changes
    ):
        self.random = random = np.random.default_rng(seed)
        self.x, self.width, self.noise, self.added = (
            random.random((4 + 2 * width, width)),
            width,
            noise,
            added,
        )
        self.y, self.scales, self.means = (
            random.normal(size=(3, len(self.x))),
            (0.25, 0.375, 0.5),
            (0, 0.5, -1),
        )
        self.posteriors = [
            cgp.GP(kernel(lengthscale=scale), noise, mean).condition(self.x, y)
            for y, scale, mean in zip(self.y, self.scales, self.means, strict=True)
        ]
        self.model = Model(tuple(Output.of(each, added=Fraction(added)) for each in self.posteriors))
        self._inverses, self.keys = {}, {**KINDS[kind], **changes}
        if kind == "EHVI":
            self.score = EHVI(LOWER, UPPER)
            return
        keys, channels = self.keys, self.keys.pop("channels", 1)
        outputs = len(keys["sums"][0]) if "sums" in keys else channels
        for name, pool in (
            ("anchors", self.x[np.argsort(-self.y[0])]),
            ("pending", random.random((3, width))),
        ):
            if name in keys:
                keys[name] = [
                    pool[: keys[name]].tolist() if type(keys[name]) is int else keys[name]
                ] * outputs
        columns = 1 + sum(len(keys[name][0]) for name in ("anchors", "pending") if name in keys)
        keys["draws"] = random.normal(size=(channels, draws, columns)).tolist()
        if keys.get("utility") == "hypervolume":
            shifts = random.normal(size=(draws, 1)) / 8 if "anchors" in keys else np.zeros((1, 1))
            keys["lower"] = (np.append(LOWER, [0, 0]) + shifts).tolist()
            keys["lengths"] = [[*np.subtract(UPPER, LOWER).ravel().tolist(), 0, 0]] * len(shifts)
        self.score = Sampled(**keys)

    def _block(self, j, first, second):
        def entry(a, b):
            squared = sum((real(p) - real(q)) ** 2 for p, q in zip(a, b, strict=True))
            return mp.exp(-squared / 2 / real(self.scales[j]) ** 2)

        return mp.matrix([[entry(a, b) for b in second] for a in first])

    def joint(self, j, points):
        if j not in self._inverses:
            self._inverses[j] = (self._block(j, self.x, self.x) + self.noise * mp.eye(len(self.x))) ** -1
        cross = self._block(j, self.x, points)
        weights = cross.T * self._inverses[j]
        shifts = weights * mp.matrix([real(y) - self.means[j] for y in self.y[j]])
        return [self.means[j] + each for each in shifts], self._block(j, points, points) - weights * cross

    def height(self, x, **changes):
        if isinstance(self.score, EHVI):
            return mp.log(hypervolume_score(self.joint, x, LOWER, UPPER))
        value = sampled_score(self.joint, x, {**self.keys, **changes}, self.added)
        return mp.log(value) if self.score.is_nonnegative else value

    def on_list(self, points, pick=None):
        points = ExactArray.of(points)
        model = Model(self.model.outputs, tuple(output.on(points) for output in self.model.outputs))
        return Question(model, self.score, PointList((points,) * 3), pick, Fraction(1, 10**6))

    def on_box(self, pick=None):
        space = Space(cgp.Box([0] * self.width, [1] * self.width))
        pick = None if pick is None else tuple(map(Fraction, pick))
        return Question(self.model, self.score, space, pick, Fraction(1, 100))
