"""The definitions, taken literally, in Fractions and mpmath. It shares no code with the package.

Everything works on a self-contained problem file as a dict. Values are Fractions wherever the kernel is
rational, and 1,200-bit mpmath numbers elsewhere.
"""

from fractions import Fraction
from functools import reduce
from itertools import combinations
from operator import add, mul

import mpmath

mp = mpmath.mp.clone()
mp.prec = 1200
# Far above the rounding errors of these small problems, and far below their true gaps.
NOISE = Fraction(1, 2**900)


def real(value):
    return mp.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def as_fraction(value):
    if isinstance(value, Fraction):
        return value
    if abs(value) < mp.mpf(2) ** -40000:
        return Fraction(0)
    negative, mantissa, exponent, _ = value._mpf_
    return (-1) ** negative * int(mantissa) * Fraction(2) ** int(exponent)


def _combine(operation, values):
    exact = all(isinstance(value, Fraction) for value in values)
    return reduce(operation, values if exact else map(real, values))


def _each(value, count):
    values = value if isinstance(value, list) else [value]
    return [Fraction(v) for v in (values * count if len(values) == 1 else values)]


def points(problem):
    return [_each(x, 1) for x in problem["candidates"]]


def kernel_value(kernel, xs, i, j):
    kind = kernel["type"]
    if kind == "matrix":
        return Fraction(kernel["values"][i][j])
    if kind in ("sum", "product"):
        return _combine(add if kind == "sum" else mul, [kernel_value(k, xs, i, j) for k in kernel["kernels"]])
    dims = kernel.get("dims", range(len(xs[i])))
    x, y = [xs[i][d] for d in dims], [xs[j][d] for d in dims]
    return _combine(mul, [Fraction(kernel.get("variance", 1)), _named(kernel, x, y)])


def _named(kernel, x, y):
    kind, scales = kernel["type"], _each(kernel.get("lengthscale", 1), len(x))
    dot = sum((a * b for a, b in zip(x, y, strict=True)), Fraction(0))
    r2 = sum((((a - b) / s) ** 2 for a, b, s in zip(x, y, scales, strict=True)), Fraction(0))
    if kind == "polynomial":
        return (Fraction(kernel.get("offset", 0)) + dot) ** int(kernel["degree"])
    if kind == "tanimoto":
        norms = sum(a * a for a in x + y)
        return dot / (norms - dot) if norms else Fraction(1)
    if kind == "constant" or r2 == 0:
        return Fraction(1)
    if kind == "rbf":
        return mp.exp(-real(r2) / 2)
    if kind == "rational_quadratic":
        alpha = Fraction(kernel["alpha"])
        base = 1 + r2 / (2 * alpha)
        return base ** -int(alpha) if alpha.denominator == 1 else real(base) ** -real(alpha)
    if kind == "matern":
        nu = real(Fraction(kernel["nu"]))
        z = mp.sqrt(2 * nu * real(r2))
        closed = {0.5: 1, 1.5: 1 + z, 2.5: 1 + z + z * z / 3}.get(float(nu))
        return closed * mp.exp(-z) if closed else 2 ** (1 - nu) / mp.gamma(nu) * z**nu * mp.besselk(nu, z)
    periods = _each(kernel["period"], len(x))
    if kind == "periodic":
        terms = zip(x, y, periods, scales, strict=True)
        return mp.exp(-2 * sum(mp.sinpi(real((a - b) / p)) ** 2 / real(s * s) for a, b, p, s in terms))
    turns = mp.sqrt(real(r2 * scales[0] ** 2)) / real(periods[0])
    return mp.exp(-2 * mp.sinpi(turns) ** 2 / real(scales[0] ** 2))


def kernel_matrix(problem):
    """Entries that are not rational come as Fractions within 2^-1190 of them."""
    xs = points(problem)
    size = range(len(xs))
    return [[as_fraction(kernel_value(problem["kernel"], xs, i, j)) for j in size] for i in size]


def determinant(matrix):
    if not matrix:
        return Fraction(1)
    minors = ([row[:j] + row[j + 1 :] for row in matrix[1:]] for j in range(len(matrix)))
    return sum((-1) ** j * matrix[0][j] * determinant(minor) for j, minor in enumerate(minors))


def psd_verdict(matrix):
    """By all principal minors."""
    size = range(len(matrix))
    if any(matrix[i][j] != matrix[j][i] for i in size for j in size):
        return "not-symmetric"
    subsets = (subset for count in size for subset in combinations(size, count + 1))
    least = min(determinant([[matrix[i][j] for j in subset] for i in subset]) for subset in subsets)
    return "positive-definite" if least > 0 else "positive-semidefinite" if least == 0 else "indefinite"


def quadratic_form(matrix, indices, vector):
    terms = list(zip(indices, map(Fraction, vector), strict=True))
    return sum(a * b * matrix[i][j] for i, a in terms for j, b in terms)


def solve(matrix, columns):
    """Gauss-Jordan on a PSD matrix. None if it is singular."""
    rows = [[*row, *(column[i] for column in columns)] for i, row in enumerate(matrix)]
    for i, _ in enumerate(rows):
        if rows[i][i] <= NOISE:
            return None
        rows[i] = [_short(value / rows[i][i]) for value in rows[i]]
        for j, row in enumerate(rows):
            if j != i:
                rows[j] = [_short(a - row[i] * b) for a, b in zip(row, rows[i], strict=True)]
    return [[row[len(matrix) + n] for row in rows] for n in range(len(columns))]


def _short(value):
    """Only values that came from mpmath get this long, and they are not exact anyway."""
    return value if value.denominator.bit_length() < 1300 else Fraction(round(value * 2**1299), 2**1299)


def covariance_matrix(problem, trace, kernel=None):
    kernel = kernel or kernel_matrix(problem)
    initial, noise = problem.get("initial", []), problem["noise_variance"]
    noises = [item.get("noise_variance", noise) for item in initial] + [noise] * len(trace)
    return [
        [kernel[i][j] + (Fraction(noises[n]) if n == m else 0) for m, (j, _) in enumerate(trace)]
        for n, (i, _) in enumerate(trace)
    ]


def posterior(problem, trace, kernel=None):
    """(means, covariance matrix) after the (index, y) pairs of `trace`, or None if C_t is singular."""
    kernel = kernel or kernel_matrix(problem)
    size = range(len(kernel))
    prior = _each(problem.get("mean", 0), len(kernel))
    columns = [[kernel[i][x] for i, _ in trace] for x in size]
    weights = solve(covariance_matrix(problem, trace, kernel), columns)
    if weights is None:
        return None
    residuals = [Fraction(y) - prior[i] for i, y in trace]
    means = [prior[x] + sum(map(mul, weights[x], residuals)) for x in size]
    return means, [[kernel[x][z] - sum(map(mul, weights[x], columns[z])) for z in size] for x in size]


def beta(problem, t):
    given = problem["coefficients"]
    if isinstance(given, dict) and "schedule" in given:
        delta = real(Fraction(given.get("delta", "0.1")))
        return as_fraction(2 * mp.log(len(problem["candidates"]) * (t + 1) ** 2 * mp.pi**2 / (6 * delta)))
    values = given["beta"] if isinstance(given, dict) else given
    value = Fraction(values[t] if isinstance(values, list) else values)
    return value if isinstance(given, dict) else value * value


def added_variances(problem):
    return _each(problem.get("options", {}).get("added_variance", 0), len(problem["candidates"]))


def best_value(problem, trace):
    """What EI and PI improve on."""
    given, extreme = problem["acquisition"].get("best"), min if _sign(problem) < 0 else max
    if given is not None:
        return Fraction(given)
    return extreme([Fraction(y) for _, y in trace] or _each(problem.get("mean", 0), 1))


def _sign(problem):
    return -1 if problem.get("options", {}).get("minimize") else 1


def normal_cdf(u):
    return mp.erfc(-u / mp.sqrt(2)) / 2


def score(problem, trace, mean, variance):
    """The acquisition. A variance or a gain that is only rounding counts as 0."""
    kind, variance = problem.get("acquisition", {}).get("type", "ucb"), variance * (variance > NOISE)
    if kind == "ucb":
        return _sign(problem) * mean + as_fraction(mp.sqrt(real(beta(problem, len(trace)) * variance)))
    gain = _sign(problem) * (mean - best_value(problem, trace)) - Fraction(
        problem["acquisition"].get("xi", 0)
    )
    gain *= abs(gain) > NOISE
    if not variance:
        return max(gain, Fraction(0)) if kind == "ei" else Fraction(gain > 0)
    deviation = mp.sqrt(real(variance))
    u = real(gain) / deviation
    return as_fraction(deviation * (mp.npdf(u) + u * normal_cdf(u)) if kind == "ei" else normal_cdf(u))


def scores(problem, trace, kernel=None):
    """The score of each eligible candidate."""
    means, covariance = posterior(problem, trace, kernel)
    options, xs, added = problem.get("options", {}), points(problem), added_variances(problem)
    seen = [xs[index] for index, _ in trace] if options.get("no_repeats") else []
    eligible = [x for x in range(options.get("selectable", len(xs))) if xs[x] not in seen]
    return {x: score(problem, trace, means[x], covariance[x][x] + added[x]) for x in eligible}


def shortfalls(problem, trace, kernel=None):
    """max a − a(x) for each candidate, with what is only rounding set to 0. None where x is not eligible."""
    found = scores(problem, trace, kernel)
    best = max(found.values(), default=None)
    # EI and PI keep their digits however small they are.
    unit = best if best and problem.get("acquisition", {}).get("type", "ucb") != "ucb" else 1
    gaps = {x: best - value for x, value in found.items()}
    size = range(len(problem["candidates"]))
    return [None if x not in gaps else gaps[x] if (gaps[x] / unit) ** 2 > NOISE else 0 for x in size]


def run(problem):
    """(status, trace) of the exact selector, for an admissible problem with a table oracle."""
    kernel = kernel_matrix(problem)
    trace = [(item["index"], Fraction(item["y"])) for item in problem.get("initial", [])]
    while True:
        if posterior(problem, trace, kernel) is None:
            return "posterior-solve-unavailable", trace
        if len(trace) == problem["horizon"]:
            return "complete", trace
        gaps = shortfalls(problem, trace, kernel)
        if 0 not in gaps:
            return "acquisition-inconclusive", trace
        threshold = problem.get("options", {}).get("stop_below")
        if threshold is not None and max(scores(problem, trace, kernel).values()) <= Fraction(threshold):
            return "complete", trace
        y = problem["oracle"]["values"][gaps.index(0)]
        if y is None:
            return "observation-unavailable", trace
        trace.append((gaps.index(0), Fraction(y)))
