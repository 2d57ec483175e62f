"""The sampled scores from their definitions, in mpmath. It shares no code with the package."""

from fractions import Fraction
from functools import reduce
from math import prod
from operator import add

import mpmath

mp = mpmath.mp.clone()
mp.dps = 200


def real(value):
    return mp.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else mp.mpf(value)


def cholesky(matrix):
    lower = mp.zeros(matrix.rows)
    for j in range(matrix.rows):
        for i in range(j, matrix.rows):
            rest = matrix[i, j] - mp.fsum(lower[i, k] * lower[j, k] for k in range(j))
            if i == j and rest < mp.eps**0.45:
                break
            lower[i, j] = mp.sqrt(rest) if i == j else rest / lower[j, j]
    return lower


def fatmoid(t):
    if t < 0:
        return mp.mpf(2) / 3 / (1 + (t - 1 / mp.sqrt(3)) ** 2)
    return 1 - mp.mpf(2) / 3 / (1 + (t + 1 / mp.sqrt(3)) ** 2)


def smooth_maximum(logarithms, tau, fat):
    top = max(logarithms)
    if not tau or mp.isinf(top):
        return top
    gaps = [(top - each) / tau for each in logarithms]
    return top + tau * mp.log(sum(2 / (2 + 2 * d + d * d) if fat else mp.exp(-d) for d in gaps))


def channel_samples(joint, x, keys, added):
    """For each channel and draw, the samples at the anchors, x and the pending points."""
    count, found = len(keys.get("anchors", [[]])[0]), []
    sums = keys.get("sums") or [
        [int(i == j) for j in range(len(keys["draws"]))] for i in range(len(keys["draws"]))
    ]
    for c, (weights, draws) in enumerate(zip(sums, keys["draws"], strict=True)):
        means, covariances = [], []
        for j, weight in ((j, real(weight)) for j, weight in enumerate(weights) if weight):
            before, after = (keys[name][j] if name in keys else [] for name in ("anchors", "pending"))
            mean, covariance = joint(j, [*before, x, *after])
            extra = mp.diag([0] * count + [real(added)] * (1 + len(after)))
            means.append(weight * mp.matrix([real(each) for each in mean]))
            covariances.append(weight**2 * (mp.matrix(covariance.tolist()) + extra))
        covariance = reduce(add, covariances)
        for i in range(count):
            covariance[i, i] += real(keys["jitter"][c]) if "jitter" in keys else 0
        lower = cholesky(covariance)
        found.append([list(reduce(add, means) + lower * mp.matrix(list(map(real, z)))) for z in draws])
    return found, count


def sampled_score(joint, x, keys, added=0):
    """`joint(output, points)` gives means and a covariance matrix. `keys` are those of `Sampled`."""
    samples, count = channel_samples(joint, x, keys, added)
    utility, sign, fat = (
        keys.get("utility", "improvement"),
        -1 if keys.get("minimize") else 1,
        keys.get("fat", False),
    )
    tau, tau_max, floor, xi = (real(keys.get(name, 0)) for name in ("tau", "tau_max", "floor", "xi"))
    objectives, limits = keys.get("objectives", [[1] + [0] * len(samples)]), keys.get("limits", [])
    draws, places = range(len(samples[0])), range(count, len(samples[0][0]))

    def form(row, k, place):
        return mp.fsum(real(a) * own[k][place] for a, own in zip(row, samples, strict=False)) + real(row[-1])

    def plus(gain):
        if not tau:
            return max(gain, floor)
        return tau * (mp.log1p(mp.exp(gain / tau)) + fat / (10 + 10 * (gain / tau) ** 2))

    def best(k):
        if "best" in keys:
            return sign * real(keys["best"])
        otherwise = sign * real(keys["fallback"]) if "fallback" in keys else -mp.inf
        return max(
            sign * form(objectives[0], k, i) if all(form(row, k, i) <= 0 for row in limits) else otherwise
            for i in range(count)
        )

    def volume(k, place):
        lower, lengths = (keys[name][k % len(keys[name])] for name in ("lower", "lengths"))
        sides = [
            mp.exp(-smooth_maximum([-mp.log(plus(gain)), -mp.log(real(length))], tau_max, fat))
            for i, (low, length) in enumerate(zip(lower, lengths, strict=True))
            for gain in [sign * form(objectives[i % len(objectives)], k, place) - real(low)]
        ]
        return sum(prod(sides[i : i + len(objectives)]) for i in range(0, len(sides), len(objectives)))

    def term(k, place):
        margins = [
            -form(row, k, place) / real(eta) for row, eta in zip(limits, keys.get("eta", []), strict=True)
        ]
        kinds = keys.get("fat_limits", [False] * len(limits))
        weight = prod(fatmoid(t) if f else 1 / (1 + mp.exp(-t)) for t, f in zip(margins, kinds, strict=True))
        if utility == "improvement":
            return weight * plus(sign * form(objectives[0], k, place) - best(k) - xi)
        return weight * (volume(k, place) if utility == "hypervolume" else 1)

    if utility in ("ucb", "value"):
        values = [[sign * form(objectives[0], k, place) for k in draws] for place in places]
        if utility == "ucb":
            centres = [mp.fsum(own) / len(own) for own in values]
            spread = real(keys.get("spread", 0))
            values = [[m + spread * abs(y - m) for y in own] for m, own in zip(centres, values, strict=True)]
        return mp.fsum(max(own[k] for own in values) for k in draws) / len(draws)
    places = range(places.stop) if keys.get("anchors_compete") else places
    terms = [smooth_maximum([mp.log(term(k, place)) for place in places], tau_max, fat) for k in draws]
    return mp.fsum(map(mp.exp, terms)) / len(draws)


def hypervolume_score(joint, x, lower, upper):
    def improvement(j, level):
        (mean,), covariance = joint(j, [x])
        gain, s = real(mean) - real(level), mp.sqrt(max(real(covariance[0, 0]), 0))
        if mp.isinf(gain) or s * s < mp.eps**0.45:
            return max(gain, 0)
        return s * mp.npdf(gain / s) + gain * mp.ncdf(gain / s)

    return sum(
        prod(
            improvement(j, low) - improvement(j, high) for j, (low, high) in enumerate(zip(*box, strict=True))
        )
        for box in zip(lower, upper, strict=True)
    )
