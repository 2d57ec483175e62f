"""PESC from its definitions in mpmath, and the small problems that the tests share.

It shares no formula with the package: EP is sequential, q is held on all the values
themselves, and the moments come from differentiating log Z numerically.
"""

from fractions import Fraction

import mpmath as mp

import certified_gp as cgp
from certified_gp import pesc

WORKED_X = ["0.1", "0.25", "0.45", "0.55", "0.65", "0.78", "0.9"]
WORKED_F = [(0, "0.5"), (2, "-0.2"), (6, "0.3")]
WORKED_C = [(0, "0.4"), (2, "-0.1"), (6, "0.6")]


def task(initial=(), noise="0.1", lengthscale="0.15", **more):
    more.setdefault("kernel", cgp.kernels.RBF(lengthscale))
    return pesc.Task(noise_variance=noise, initial=initial, **more)


def problem(objective=None, constraints=None, candidates=WORKED_X, **settings):
    return pesc.PescProblem(
        candidates=candidates,
        objective=objective or task(WORKED_F),
        constraints=[task(WORKED_C)] if constraints is None else constraints,
        **settings,
    )


def real(value):
    value = Fraction(value)
    return mp.mpf(value.numerator) / value.denominator


def fraction(value):
    mantissa, exponent = abs(value).man_exp
    return int(mp.sign(value)) * int(mantissa) * Fraction(2) ** int(exponent)


def _posterior(x, given):
    length, size = real(given.kernel.lengthscale[0]), len(x)
    covariance = mp.matrix([[mp.exp(-(((a - b) / length) ** 2) / 2) for b in x] for a in x])
    mean = mp.ones(size, 1) * real(given.mean)
    for index, y in given.initial:
        gain = covariance[:, index] / (covariance[index, index] + real(given.noise_variance))
        mean += gain * (real(y) - mean[index])
        covariance -= gain * covariance[index, :]
    return mean, covariance


def _tilted(log_z, means, variances):
    """Each variable's moments after a factor, and the second derivative of log Z in its mean."""
    for k, (m, v) in enumerate(zip(means, variances, strict=True)):

        def along(t, k=k):
            return log_z([*means[:k], t, *means[k + 1 :]], variances)

        _, first, second = mp.diffs(along, m, 2)
        yield m + v * first, v + v * v * second, second


def _optimality(means, variances):
    z = [m / mp.sqrt(v) for m, v in zip(means, variances, strict=True)]
    return mp.log(1 - mp.ncdf(-z[0]) * mp.fprod(map(mp.ncdf, z[1:])))


def _feasibility(means, variances):
    return mp.log(mp.ncdf(means[0] / mp.sqrt(variances[0])))


def literal_scores(given, star, step=1):
    """[task][candidate] to about 40 digits, for distinct candidates on a line, RBF kernels and some noise."""
    with mp.workdps(55):
        x = [real(given.candidates.given(index)[0]) for index in range(len(given.candidates))]
        tasks = [given.objective, *given.constraints]
        before = [_posterior(x, each) for each in tasks]
        q = [(mean.copy(), covariance.copy()) for mean, covariance in before]
        unit = mp.eye(len(x))
        observed = sorted({index for index, _ in given.objective.initial} - {star})

        def variables(at):
            return [(k, unit[:, at] if k else unit[:, at] - unit[:, star]) for k in range(len(tasks))]

        def moments(k, u):
            return (u.T * q[k][0])[0], (u.T * q[k][1] * u)[0]

        factors = [(_optimality, variables(at)) for at in observed]
        factors += [(_feasibility, [each]) for each in variables(star)[1:]]
        sites = [[(0, 0)] * len(touched) for _, touched in factors]
        change, waits = 1, 0
        while change > mp.mpf(10) ** -42:
            change = 0
            for (log_z, touched), own in zip(factors, sites, strict=True):
                marginals = [moments(*each) for each in touched]
                natural = [(1 / v - a, m / v - b) for (m, v), (a, b) in zip(marginals, own, strict=True)]
                if min(a for a, _ in natural) <= 0:
                    waits += 1
                    assert waits < 100, "a cavity stays improper"
                    change = 1
                    continue
                tilted = _tilted(log_z, [b / a for a, b in natural], [1 / a for a, _ in natural])
                for i, ((k, u), (m, v), (new_m, new_v, _)) in enumerate(
                    zip(touched, marginals, tilted, strict=True)
                ):
                    precision = step / new_v + (1 - step) / v
                    new_m, new_v = (step * new_m / new_v + (1 - step) * m / v) / precision, 1 / precision
                    own[i] = 1 / new_v - natural[i][0], new_m / new_v - natural[i][1]
                    slope = q[k][1] * u / v
                    q[k] = q[k][0] + slope * (new_m - m), q[k][1] + slope * slope.T * (new_v - v)
                    change = max(change, abs(new_m - m), abs(new_v - v))

        scores = [[] for _ in tasks]
        for at in range(len(x)):
            after = [covariance[at, at] for _, covariance in q]
            if at != star and at not in observed:
                means, variances = zip(*(moments(*each) for each in variables(at)), strict=True)
                tilted = _tilted(_optimality, list(means), variances)
                for (k, u), (_, _, second) in zip(variables(at), tilted, strict=True):
                    after[k] += (q[k][1] * u)[at] ** 2 * second
            for k, each in enumerate(tasks):
                noise = real(each.noise_variance)
                scores[k].append(fraction(mp.log((before[k][1][at, at] + noise) / (after[k] + noise)) / 2))
        return scores
