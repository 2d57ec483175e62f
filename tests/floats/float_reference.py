"""Arb values to hold the float64 rung against, and strategies for models."""

from fractions import Fraction

import numpy as np
from hypothesis import strategies as st

from certified_gp import kernels
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.acquisitions.upper_confidence_bound import ScheduledBeta
from certified_gp.domains.candidates import evenly_spaced
from certified_gp.gp.posterior import admit
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.float64 import Float64Rung, kernel_in_range
from certified_gp.gp.rungs.history import Row
from certified_gp.gp.rungs.pairs import PairsRung
from certified_gp.judging.lists.selection import Selection
from certified_gp.numbers.arithmetic.balls import arb, arb_mat, ball, working_precision
from certified_gp.numbers.exact.arrays import ExactArray

BITS = 400


def inside(low, value, high):
    return bool(arb(float(low)) <= value) and bool(value <= arb(float(high)))


def within(value, centre, radius):
    return bool(abs(value - arb(float(centre))) <= arb(float(radius)))


def posterior(prior, rows, candidates):
    """Balls around the shift and the drop of each candidate, by Arb's own solver."""
    if not rows:
        return [(arb(0), arb(0)) for _ in candidates]
    covariance = arb_mat([[prior.ball(a.site, b.site) for b in rows] for a in rows])
    for position, row in enumerate(rows):
        covariance[position, position] += ball(row.noise)
    columns = arb_mat([[prior.ball(row.site, int(index)) for index in candidates] for row in rows])
    weights = covariance.solve(columns)
    return [
        (
            sum((weights[i, j] * ball(row.residual) for i, row in enumerate(rows)), arb(0)),
            sum((weights[i, j] * columns[i, j] for i in range(len(rows))), arb(0)),
        )
        for j in range(len(candidates))
    ]


def stationary_kernels(unit=Fraction(1), variance=Fraction(1)):
    """Each stationary kind, for coordinates that span about `unit`."""
    shared = {"lengthscale": unit * Fraction(3, 10), "variance": variance}
    period = unit * Fraction(7, 10)
    return [
        kernels.RBF(**shared),
        *(kernels.Matern(Fraction(twice, 2), **shared) for twice in (1, 3, 5, 61)),
        *(kernels.RationalQuadratic(alpha, **shared) for alpha in ("0.3", 2, 10**5)),
        kernels.Periodic("0.8", period, variance=variance),
        kernels.ExpSineSquared("0.8", period, variance=variance, dims=[0]),
        kernels.RBF(**shared) * kernels.Periodic(1, period)
        + kernels.Matern(1.5, unit, variance=variance / 7),
    ]


def all_kernels():
    return [
        *stationary_kernels(),
        kernels.Polynomial(3, "0.1", variance="0.7"),
        kernels.Polynomial(1),
        kernels.Polynomial(0),
        kernels.Tanimoto(variance=3),
        kernels.Constant("0.3") + kernels.RBF("0.2", dims=[0]) * kernels.Polynomial(2, 1),
        kernels.RBF(dims=[]) + kernels.Tanimoto(dims=[]) + kernels.Polynomial(2, 1, dims=[]),
    ]


@st.composite
def point_sets(draw, count=8, unit=Fraction(1), offset=Fraction(0)):
    """Decimals or doubles, spread over `unit` or in a cluster, with repeats."""
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = (count, draw(st.integers(1, 4)))
    whole = generator.integers(0, draw(st.sampled_from([4, 1000, 10**6])), shape)
    step = unit / max(int(whole.max()), 1) / draw(st.sampled_from([1, 1, 1000]))
    exact = [[offset + step * value for value in row] for row in whole.tolist()]
    return ExactArray.of(np.array(exact, dtype=float) if draw(st.booleans()) else exact)


def rows_at(sites, noise, size=1, seed=0):
    values = np.random.default_rng(seed).integers(-999, 999, len(sites)).tolist()
    return [
        Row(int(site), size * Fraction(y, 700), Fraction(noise))
        for site, y in zip(sites, values, strict=True)
    ]


def true_moments(prior, rows, indices):
    """Each variance is cut to [0, ∞), where lemma P1 puts it."""
    return [
        (ball(prior.mean(i)) + shift, (ball(prior.total_variance(i)) - drop).nonnegative_part())
        for i, (shift, drop) in zip(indices, posterior(prior, rows, indices), strict=True)
    ]


def escapes(bounds, prior, rows, indices=None):
    """How many true means, and how many true variances, lie outside their bounds."""
    indices = list(range(prior.size)) if indices is None else indices
    mean_low, mean_high, low, high = bounds
    assert np.isfinite(bounds).all()
    with working_precision(BITS):
        truth = true_moments(prior, rows, indices)
        return (
            sum(not inside(mean_low[i], mean, mean_high[i]) for i, (mean, _) in enumerate(truth)),
            sum(not inside(low[i] or -1e-300, variance, high[i]) for i, (_, variance) in enumerate(truth)),
        )


def float64_rung(prior, rows):
    kernel = kernel_in_range(prior)
    return kernel and Float64Rung(prior, kernel, 2).after(rows)


def pairs_rung(prior, rows):
    return PairsRung.of(prior, kernel_in_range(prior), rows)


def selection(prior, rows, acquisition, eligible=None):
    data = [(row.site, row.residual + prior.mean(row.site), row.noise) for row in rows]
    return Selection(admit(prior).posterior(data), acquisition, eligible)


def true_key(rule, mean, deviation):
    """By the definitions, for a deviation whose ball is positive."""
    if isinstance(rule, UCB):
        return rule.sign * mean + rule.coefficient() * deviation
    u = (rule.sign * (mean - ball(rule.best)) - ball(rule.xi)) / deviation
    h = (-u * u / 2).exp() / (2 * arb.pi()).sqrt() + u * (-u / arb(2).sqrt()).erfc() / 2
    return u if isinstance(rule, PI) else (deviation * h).log()


def assert_scores_sound(rung, prior, rows, rule, eligible=None):
    everyone = list(range(prior.size))
    low, high = (rule.keys(rung.centred(slice(None)), side, prior.origin) for side in (-1, 1))
    rough = rule.rough_keys(rung.centred(slice(None)), prior.origin)
    with working_precision(BITS):
        roots = [
            (mean, arb(v.lower()).max(0).sqrt().union(v.upper().sqrt()))
            for mean, v in true_moments(prior, rows, everyone)
        ]
        keys = [true_key(rule, *moments) for moments in roots]
        origin = rule.sign * ball(prior.origin) if isinstance(rule, UCB) else 0
        known = [i for i in everyone if keys[i].is_finite()]
        assert all(inside(low[i], keys[i] - origin, min(high[i], rough[i])) for i in known)
        found = selection(prior, rows, rule, eligible)
        kept, allowed = found.screened.indices, found.eligible_indices().tolist()
        assert kept == sorted(set(kept) & set(allowed))
        if len(known) == prior.size and not found.scores.all_tie:
            twins = {found.scores.identity(index) for index in kept}
            dropped = [i for i in allowed if found.scores.identity(i) not in twins]
            assert all(any(keys[j] > keys[i] for j in kept) for i in dropped)


@st.composite
def acquisitions(draw, size):
    """A rule and the candidates that are eligible."""
    minimize = draw(st.booleans())
    betas = [Fraction(0), Fraction(4), Fraction(1, 3), ScheduledBeta(Fraction(50))]
    rules = [UCB(beta=beta, minimize=minimize) for beta in betas]
    rules += [kind("0.3", xi, minimize=minimize) for kind in (EI, PI) for xi in (0, "2.5")]
    mask = draw(st.none() | st.lists(st.booleans(), min_size=size, max_size=size).filter(any).map(np.array))
    return draw(st.sampled_from(rules)), mask


def crowded(count):
    """Noiseless sites in an interval of one length scale. Each one more costs about three digits."""
    prior = Prior(ExactArray.of([[x] for x in evenly_spaced(0, 1, 2 * count - 1).values()]), kernels.RBF())
    return prior, rows_at(range(0, prior.size, 2), 0)
