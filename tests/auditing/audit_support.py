"""A textbook GP in floats to audit, and its truth in mpmath, which shares no code with the package."""

import json
import subprocess
import sys
from fractions import Fraction

import mpmath
import numpy as np

import certified_gp as cgp

mp = mpmath.mp.clone()
mp.prec = 400


def codes(step):
    return {finding.code for finding in step.findings}


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "certified_gp", *map(str, arguments)], capture_output=True, text=True
    )


def fresh_process(code):
    """What `code` prints as JSON, in a process that has imported nothing."""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def real(value):
    return mp.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else mp.mpf(value)


class Toy:
    """Noisy values of sin 3x under an RBF kernel, on random points of the unit interval."""

    def __init__(self, rows=8, size=30, lengthscale=0.3, noise=1e-4, amplitude=1.0, seed=0):
        random = np.random.default_rng(seed)
        self.x, self.candidates = random.random(rows), random.random(size)
        self.y = (np.sin(3 * self.x) + noise**0.5 * random.normal(size=rows)) * amplitude
        self.lengthscale, self.noise, self.variance = lengthscale, noise * amplitude**2, amplitude**2
        self.kernel = cgp.kernels.RBF(lengthscale, variance=self.variance)

    def predict(self, dtype=np.float64, jitter=0.0, inverse=False):
        def kernel(first, second):
            distances = np.subtract.outer(first, second) / self.lengthscale
            return (self.variance * np.exp(-(distances**2) / 2)).astype(dtype)

        matrix = kernel(self.x, self.x) + (self.noise + jitter) * np.eye(len(self.x), dtype=dtype)
        cross = kernel(self.x, self.candidates)
        weights = np.linalg.inv(matrix) @ cross if inverse else np.linalg.solve(matrix, cross)
        return {"mean": self.y.astype(dtype) @ weights, "variance": self.variance - (weights * cross).sum(0)}

    def truth(self):
        def kernel(first, second):
            distance = (mp.mpf(first) - mp.mpf(second)) / self.lengthscale
            return self.variance * mp.exp(-(distance**2) / 2)

        matrix = mp.matrix([[kernel(a, b) for b in self.x] for a in self.x])
        inverse = (matrix + self.noise * mp.eye(len(self.x))) ** -1
        crosses = [mp.matrix([kernel(a, point) for a in self.x]) for point in self.candidates]
        weights = inverse * mp.matrix(self.y.tolist())
        means = [(cross.T * weights)[0] for cross in crosses]
        return means, [self.variance - (cross.T * inverse * cross)[0] for cross in crosses]

    def options(self, **more):
        return {"X": self.x, "y": self.y, "noise_variance": self.noise, **more}

    def audit(self, **options):
        return cgp.audit(self.kernel, self.candidates, **self.options(**options))

    def step(self, **options):
        return self.audit(**options).steps[0]

    def record(self, recorder, **options):
        recorder.record(self.kernel, self.candidates, **self.options(**{**self.predict(), **options}))


def observations(seed, width):
    """Seven points with their values, and twelve candidates, of which the first was observed."""
    random = np.random.default_rng(seed)
    x = random.random((7, width))
    return x, 1 + random.normal(size=7), np.vstack([x[:1], random.random((11, width))])


def assert_agrees(report, digits=7):
    (step,) = report.steps
    assert step.healthy, str(report)
    assert min(step.mean_digits, step.variance_digits) >= digits, str(report)
