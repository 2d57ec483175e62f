"""The true answer, from the definitions at 1,200 bits or more. Nothing here uses the package."""

from fractions import Fraction
from functools import cache

import literal
from literal import mp, real

# Two numbers that agree to this share are equal as far as the reference can see.
RESOLUTION = mp.mpf(2) ** -600
# A kernel value below this, or a probability so near 1, can hide a true difference below the resolution.
FAINT, CERTAIN = mp.mpf(2) ** -100, 15
# A product of polynomial kernels at an offset of 10¹⁵ reaches 2⁸⁰⁰, and its solve loses about as many bits.
SOLVING_BITS, ROUNDING = 4000, mp.mpf(2) ** -1500


def number(value):
    return value if isinstance(value, mp.mpf) else real(Fraction(value))


def cleaned(difference):
    """A difference that is only the reference's own rounding counts as 0."""
    return number(difference) if abs(number(difference)) > ROUNDING else mp.zero


class Posterior:
    """By a Cholesky factor, `rows`, which is None if the covariance matrix is singular."""

    @mp.workprec(SOLVING_BITS)
    def __init__(self, model):
        self.model, self.is_faint, self.rows = model, False, []
        self.moments = cache(self._moments)
        for count, x in enumerate(model.x):
            row = self._solved([self.kernel(x, z) for z in model.x[:count]])
            if not (pivot := cleaned(self.kernel(x, x) + number(model.noise) - mp.fdot(row, row))):
                self.rows = None
                return
            self.rows.append([*row, mp.sqrt(pivot)])
        self.residuals = self._solved(
            [number(Fraction(y) - model.prior_mean(x)) for x, y in zip(model.x, model.y, strict=True)]
        )

    def kernel(self, x, z):
        pair = [list(map(Fraction, x)), list(map(Fraction, z))]
        value = number(literal.kernel_value(self.model.kernel, pair, 0, 1))
        # In a sum, a faint term may be all that tells two points apart.
        terms = self.model.kernel["kernels"] if self.model.kernel["type"] == "sum" else []
        values = [value, *(number(literal.kernel_value(term, pair, 0, 1)) for term in terms)]
        self.is_faint |= any(0 < abs(each) < FAINT for each in values)
        return value

    def _solved(self, column):
        found = []
        for row, value in zip(self.rows, column, strict=True):
            found.append((value - mp.fdot(row[:-1], found)) / row[-1])
        return found

    @mp.workprec(SOLVING_BITS)
    def _moments(self, point):
        """The mean, as a Fraction, and the standard deviation."""
        row = self._solved([self.kernel(point, x) for x in self.model.x])
        mean = self.model.prior_mean(point) + literal.as_fraction(cleaned(mp.fdot(row, self.residuals)))
        return mean, mp.sqrt(cleaned(self.kernel(point, point) - mp.fdot(row, row)))


class WeightedSum:
    """Of independent posteriors."""

    def __init__(self, weights, posteriors):
        self.terms = list(zip(weights, posteriors, strict=True))

    def kernel(self, x, z):
        return mp.fsum(number(weight**2) * part.kernel(x, z) for weight, part in self.terms)

    def moments(self, point):
        variance = mp.fsum(number(weight**2) * part.moments(point)[1] ** 2 for weight, part in self.terms)
        return sum(weight * part.moments(point)[0] for weight, part in self.terms), mp.sqrt(variance)


class Truth:
    """`scores` are those of the question's points. They are None if a covariance matrix is singular."""

    def __init__(self, question):
        self.question, self.is_saturated, self.is_at_a_jump = question, False, False
        self.objective = Posterior(question.model)
        self.limits = [(limit, Posterior(limit.model)) for limit in question.limits]
        self.posteriors = [self.objective, *(posterior for _, posterior in self.limits)]
        if question.partner:
            self.posteriors.append(Posterior(question.partner))
            self.objective = WeightedSum(question.weights, [self.objective, self.posteriors[-1]])
        self.score = cache(lambda point: question.score.value(self, point))
        self.scores = None
        if all(posterior.rows is not None for posterior in self.posteriors):
            self.scores = list(map(self.score, question.points))
            self.top = max(self.scores)
            self.deviation = mp.sqrt(max(self.objective.kernel(x, x) for x in question.points))

    def normal_cdf(self, u):
        self.is_saturated |= u > CERTAIN
        return literal.normal_cdf(u)

    def feasibility(self, point):
        return mp.fprod(
            self._probability(limit, *posterior.moments(point)) for limit, posterior in self.limits
        )

    def _probability(self, limit, mean, deviation):
        above, below = (
            mp.inf if end is None else cleaned(sign * (mean - Fraction(end)))
            for sign, end in ((1, limit.low), (-1, limit.high))
        )
        if not deviation:
            self.is_at_a_jump |= not above or not below
            return mp.mpf(above >= 0 and below >= 0)
        near, far = sorted([above / deviation, below / deviation])
        self.is_saturated |= far < mp.inf and far * far - min(near, 0) ** 2 > CERTAIN**2
        return self.normal_cdf(near) - literal.normal_cdf(-far)

    def feasible_values(self):
        def meets(limit, y):
            return (limit.low is None or limit.low <= y) and (limit.high is None or y <= limit.high)

        rows = enumerate(self.question.model.y)
        return [y for row, y in rows if all(meets(limit, limit.model.y[row]) for limit, _ in self.limits)]

    def orders(self, first, second, scale=1):
        """The signs that first − second may have. It is one sign, unless the reference cannot see it."""
        first, second = number(first), number(second)
        if first == second == 0 and not scale:
            return {0}
        if mp.isinf(first) or mp.isinf(second):
            return {int(first > second) - int(first < second)}
        if abs(first - second) > RESOLUTION * max(abs(first), abs(second), scale):
            return {1 if first > second else -1}
        is_blurred = self.is_saturated or any(posterior.is_faint for posterior in self.posteriors)
        return {-1, 0, 1} if is_blurred else {0}

    @property
    def scale(self):
        """What a score's error is measured against, beside itself. EI and PI keep their digits near 0."""
        return 0 if self.question.score.on_log_scale else 1

    def against(self, score):
        """For each point, the signs that its score less this one may have."""
        return [self.orders(other, score, self.scale) for other in self.scores]

    def shortfall(self, own, top):
        """How far a score is below the top, in the terms of a tolerance: for EI and PI, in logarithms."""
        if own >= top or 0 in self.orders(own, top, self.scale):
            return mp.zero
        if not self.question.score.on_log_scale:
            return top - own
        return mp.log(top / own) if own else mp.inf

    def unit(self, on_box):
        return self.deviation if on_box and not self.question.score.on_log_scale else mp.one

    def default_tolerance(self, on_box):
        if on_box:
            return mp.mpf("0.01")
        if self.question.score.on_log_scale:
            return mp.mpf("1e-6")
        return max(self.top - min(self.scores), self.deviation) / 10**9

    def tolerance(self, pick, on_box):
        """The tolerance to ask with. One just beside the true shortfall shows any error in its unit."""
        gap, unit = self.shortfall(self.score(pick), self.top), self.unit(on_box)
        if self.question.share and unit and 1e-30 < gap / unit < 1e30:
            return self.question.share * Fraction(float(gap / unit))
        return self.question.tolerance
