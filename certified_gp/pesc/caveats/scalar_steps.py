"""The steps of expectation propagation and of the score, each with its truth from the definition."""

import sympy as sp

from certified_gp.pesc.caveats.algebra import (
    VARIABLE,
    Cdf,
    Excess,
    Expression,
    Inv,
    Pdf,
    integral_above,
    integral_below,
)
from certified_gp.pesc.caveats.inputs import require, require_positive
from certified_gp.pesc.caveats.step import Input, PescStep, Values
from certified_gp.pesc.caveats.symbols import (
    SAMPLES,
    TASKS,
    V11,
    V12,
    V22,
    M,
    P,
    Z,
    a,
    alpha,
    alpha_k,
    b,
    beta,
    beta_k,
    conditioned,
    d1,
    d2,
    eps,
    eta,
    i,
    j,
    m,
    mc,
    mu,
    mu1,
    mu2,
    new,
    old,
    others,
    s,
    v,
    variance,
    variances,
    vc,
    z,
)

x = VARIABLE


def _log_density(centre: Expression, spread: Expression) -> Expression:
    return -((x - centre) ** 2) / (2 * spread) - sp.log(2 * sp.pi * spread) / 2


def _tilted(centre: Expression, spread: Expression, below: Expression, above: Expression) -> Values:
    """All about N(centre, spread) times a factor that is `below` for x < 0 and `above` for x ≥ 0."""

    def integral(polynomial: Expression) -> Expression:
        lower, upper = integral_below(polynomial, centre, spread), integral_above(polynomial, centre, spread)
        return below * lower + above * upper

    mass = integral(sp.S.One)
    shift = integral(x - centre) / mass
    width = integral((x - centre) ** 2) / mass - shift**2
    # Under the integral sign, Z' / Z = E l' and Z'' / Z = E (l'' + l'^2), where l is the log density.
    log_density, at = _log_density(mc, vc), {mc: centre, vc: spread}
    slope = log_density.diff(mc)
    first, second, in_variance = (
        integral(each.xreplace(at)) / mass
        for each in (slope, slope.diff(mc) + slope**2, log_density.diff(vc))
    )
    return {
        "Z": mass,
        "d1": first,
        "d2": second - first**2,
        "dv": in_variance,
        "a": 1 / width - 1 / spread,
        "b": (centre + shift) / width - centre / spread,
        "mean": centre + shift,
        "variance": width,
    }


def _cavity_truths() -> Values:
    """The log of N(m, v) over the site is a parabola, whose curvature and peak give the moments."""
    slope = (_log_density(m, v) - (-a * x**2 / 2 + b * x)).diff(x)
    spread = -1 / slope.diff(x)
    peak = -slope.xreplace({x: sp.S.Zero}) / slope.diff(x)
    return {"vc": spread, "mc": peak, "alpha_k": peak / sp.sqrt(spread)}


def _complete_cavity(values: Values) -> Values:
    require_positive(values, "v")
    require(values["a"] * values["v"] < 1, "the cavity is no Gaussian unless a < 1/v")
    return {}


CAVITY = PescStep(
    name="cavity",
    definition="The cavity is N(m, v) divided by the site, and alpha_k is its mean in standard deviations.",
    inputs={
        "m": Input("the marginal mean under q"),
        "v": Input("the marginal variance under q"),
        "a": Input("the site's precision"),
        "b": Input("the site's shift"),
    },
    complete=_complete_cavity,
    formulas={"vc": Inv(Inv(v) - a), "mc": vc * (m * Inv(v) - b), "alpha_k": mc / sp.sqrt(vc)},
    truths=_cavity_truths(),
    returns=("mc", "vc"),
    probes=({"m": 3, "v": 1.25, "a": 0.5, "b": 0.75}, {"m": -0.5, "v": 0.375, "a": -1.5, "b": 2.25}),
)

_CONSTRAINT = {"mc": Input("the constraint's cavity mean"), "vc": Input("the constraint's cavity variance")}
_ALPHA = {"alpha": Input("the mean of f(x) - f(x*) in standard deviations")}
_OTHERS = {"others": Input("the probability that the other constraints hold (default 1)", optional=True)}
_SITE = {"a": -Inv(Inv(d2) + vc), "b": (mc - Inv(d2) * d1) * a}
_MOMENTS = {"mean": mc + vc * d1, "variance": Inv(Inv(vc) + a)}


def _complete_constraint(values: Values) -> Values:
    require_positive(values, "vc" if "vc" in values else "v")
    probability = values.get("others", sp.S.One)
    require(0 < probability <= 1, "others must be above 0 and at most 1")
    return {"others": probability}


FEASIBILITY = PescStep(
    name="feasibility",
    definition="The site gives the cavity the mean and variance that it has once truncated to c ≥ 0.",
    inputs=_CONSTRAINT | _OTHERS,
    complete=_complete_constraint,
    formulas={
        "alpha_k": mc / sp.sqrt(vc),
        "Z": others * Cdf(alpha_k),
        "d1": Pdf(alpha_k) / (Cdf(alpha_k) * sp.sqrt(vc)),
        "d2": -d1 * alpha_k / sp.sqrt(vc) - d1**2,
        "dv": (d2 + d1**2) / 2,
        **_SITE,
        **_MOMENTS,
    },
    truths=_tilted(mc, vc, below=0, above=others),
    returns=("a", "b"),
    probes=({"mc": 1, "vc": 4}, {"mc": -0.75, "vc": 0.625}),
)


def _optimality_truths(centre: Expression, spread: Expression) -> Values:
    """Where c ≥ 0 the factor removes the mass in which the other constraints hold and f(x) < f(x*)."""
    beaten = integral_below(sp.S.One, alpha, sp.S.One)
    truths = _tilted(centre, spread, below=1, above=1 - others * beaten)
    return truths | {"beta_k": truths["d1"] * sp.sqrt(spread)}


_OPTIMALITY_MASS = {"P": others * Cdf(alpha_k), "Z": 1 - P * Cdf(-alpha)}
_BETA_K = (Z - 1) * Pdf(alpha_k) / (Z * Cdf(alpha_k))

OPTIMALITY = PescStep(
    name="optimality",
    definition="The site gives a constraint's cavity the mean and variance that it has under the "
    "optimality factor, which is 0 if x is feasible and f(x) < f(x*), and 1 otherwise.",
    inputs=_CONSTRAINT | _ALPHA | _OTHERS,
    complete=_complete_constraint,
    formulas={
        "alpha_k": mc / sp.sqrt(vc),
        **_OPTIMALITY_MASS,
        "beta_k": _BETA_K,
        "d1": beta_k / sp.sqrt(vc),
        "d2": -beta_k * (alpha_k + beta_k) / vc,
        "dv": (d2 + d1**2) / 2,
        **_SITE,
        **_MOMENTS,
    },
    truths=_optimality_truths(mc, vc),
    returns=("a", "b"),
    probes=({"mc": 2, "vc": 4.5, "alpha": 0.25}, {"mc": -0.75, "vc": 0.625, "alpha": -1.5}),
)

CANDIDATE = PescStep(
    name="candidate",
    definition="The results are the mean and variance of c_k(x) ~ N(m, v) under the optimality factor, "
    "which is 0 if x is feasible and f(x) < f(x*), and 1 otherwise.",
    inputs={"m": Input("the mean of c_k(x) under q"), "v": Input("its variance")} | _ALPHA | _OTHERS,
    complete=_complete_constraint,
    formulas={
        "alpha_k": m / sp.sqrt(v),
        **_OPTIMALITY_MASS,
        "beta_k": _BETA_K,
        "d1": beta_k / sp.sqrt(v),
        "d2": -beta_k * (alpha_k + beta_k) / v,
        "dv": (d2 + d1**2) / 2,
        "a": -Inv(Inv(d2) + v),
        "b": a * (m + sp.sqrt(v) / (alpha_k + beta_k)),
        "variance": Inv(Inv(v) + a),
        "mean": variance * (m * Inv(v) + b),
    },
    truths=_optimality_truths(m, v),
    returns=("mean", "variance"),
    probes=({"m": 2, "v": 4.5, "alpha": 0.25}, {"m": -0.75, "v": 0.625, "alpha": -1.5}),
)


def _objective_truths() -> Values:
    """The factor sees only g = f(x) - f(x*). Each f is its regression on g plus an independent residual."""
    pair, u = sp.Matrix([[V11, V12], [V12, V22]]), sp.Matrix([1, -1])
    centre, spread = mu1 - mu2, (u.T * pair * u)[0]
    g = _tilted(centre, spread, below=1 - P, above=1)
    slopes = pair * u / spread
    means = sp.Matrix([mu1, mu2]) + slopes * (g["mean"] - centre)
    covariances = pair + slopes * slopes.T * (g["variance"] - spread)
    return g | {
        "s": spread,
        "alpha": centre / sp.sqrt(spread),
        "beta": g["d1"] * sp.sqrt(spread),
        "mean": means[0],
        "mean2": means[1],
        "variance": covariances[0, 0],
        "covariance": covariances[0, 1],
        "variance2": covariances[1, 1],
    }


def _complete_objective(values: Values) -> Values:
    require_positive(values, "V11", "V22")
    require(values["V12"] ** 2 < values["V11"] * values["V22"], "V12^2 must be below V11 V22")
    require(0 < values["P"] <= 1, "P must be above 0 and at most 1")
    return {}


OBJECTIVE = PescStep(
    name="objective",
    definition="The results are the moments of (f(x), f(x*)) under the optimality factor. The site "
    "exp(-a g^2/2 + b g) on g = f(x) - f(x*) gives the pair those moments.",
    inputs={
        "mu1": Input("the mean of f(x)"),
        "mu2": Input("the mean of f(x*)"),
        "V11": Input("the variance of f(x)"),
        "V12": Input("their covariance"),
        "V22": Input("the variance of f(x*)"),
        "P": Input("the probability that x is feasible"),
    },
    complete=_complete_objective,
    formulas={
        "s": V11 + V22 - 2 * V12,
        "alpha": (mu1 - mu2) / sp.sqrt(s),
        "Z": 1 - P * Cdf(-alpha),
        "beta": P * Pdf(alpha) / Z,
        "d1": beta / sp.sqrt(s),
        "d2": -beta * (alpha + beta) / s,
        "dv": (d2 + d1**2) / 2,
        "mean": mu1 + (V11 - V12) * d1,
        "mean2": mu2 + (V12 - V22) * d1,
        "variance": V11 + (V11 - V12) ** 2 * d2,
        "covariance": V12 + (V11 - V12) * (V12 - V22) * d2,
        "variance2": V22 + (V12 - V22) ** 2 * d2,
        "a": -d2 / (1 + s * d2),
        "b": (d1 - (mu1 - mu2) * d2) / (1 + s * d2),
    },
    truths=_objective_truths(),
    returns=("mean", "variance"),
    probes=(
        {"mu1": 0.5, "mu2": -0.25, "V11": 2, "V12": 0.5, "V22": 1.25, "P": 0.75},
        {"mu1": -1, "mu2": 0.5, "V11": 0.625, "V12": -0.25, "V22": 3, "P": 0.375},
    ),
)


def _complete_parameter_damping(values: Values) -> Values:
    require(0 <= values["eps"] <= 1, "eps must be from 0 to 1")
    return {}


def _complete_damping(values: Values) -> Values:
    require_positive(values, "new", "old")
    return _complete_parameter_damping(values)


_PARAMETER_DAMPING = PescStep(
    name="damping",
    definition="Here new and old are read as a natural parameter (a or b) of the two sites, and not as "
    "the sites' values.",
    inputs={
        "new": Input("a natural parameter of the undamped site"),
        "old": Input("the same parameter of the previous site"),
        "eps": Input("the damping, where 1 means none"),
    },
    complete=_complete_parameter_damping,
    formulas={"damped": eps * new + (1 - eps) * old},
    truths={"damped": old + (new - old) * eps},
    returns=("damped",),
    probes=({"new": -0.25, "old": 3, "eps": 0.75}, {"new": 0.5, "old": -5, "eps": 0.125}),
)

DAMPING = PescStep(
    name="damping",
    definition="The site's logarithm, and so each natural parameter, moves the fraction eps of the way "
    "from old to new. In particular eps = 1 gives the new site, as both texts say.",
    inputs={
        "new": Input("the value of the undamped site at some point"),
        "old": Input("the value of the previous site there"),
        "eps": Input("the damping, where 1 means none"),
    },
    complete=_complete_damping,
    formulas={"damped": new**eps * old ** (1 - eps)},
    truths={"damped": old * (new / old) ** eps},
    returns=("damped",),
    probes=({"new": 0.25, "old": 3, "eps": 0.75}, {"new": 5, "old": 0.125, "eps": 1}),
    other_reading=_PARAMETER_DAMPING,
)


def _complete_improvement(values: Values) -> Values:
    require(values["v"] >= 0, "v must not be negative")
    return {}


IMPROVEMENT = PescStep(
    name="improvement",
    definition="The problem is to minimise, so the improvement is the mean of max(0, eta - f) for "
    "f ~ N(mu, v).",
    inputs={"mu": Input("the mean of f(x)"), "v": Input("its variance"), "eta": Input("the incumbent")},
    complete=_complete_improvement,
    formulas={"z": (eta - mu) / sp.sqrt(v), "improvement": sp.sqrt(v) * (z * Cdf(z) + Pdf(z))},
    truths={"improvement": Excess(-1, eta, mu, v)},
    returns=("improvement",),
    probes=({"mu": 0.25, "v": 2, "eta": 1}, {"mu": 1.5, "v": 0.375, "eta": 0.5}),
)


def _entropy(spread: Expression) -> Expression:
    """The mean of minus the log density of N(0, spread)."""
    surprise = -_log_density(0, v)
    return (integral_below(surprise, sp.S.Zero, v) + integral_above(surprise, sp.S.Zero, v)).xreplace(
        {v: spread}
    )


def _complete_variances(values: Values) -> Values:
    require_positive(values, *values)
    tasks, rows = len(values["v"]), values.get("vstar", values["v"].T)
    require(rows.cols == tasks, "each row of vstar must have as many entries as v")
    return {"K": sp.Integer(tasks - 1), "M": sp.Integer(rows.rows)}


_VARIANCES = {"v": Input("the predictive variance of each task, the objective first", rank=1)}

ENTROPY = PescStep(
    name="entropy",
    definition="The entropy is the mean of -log p(y), where the tasks are independent Gaussians.",
    inputs=_VARIANCES,
    complete=_complete_variances,
    formulas={"entropy": sp.Sum(sp.log(2 * sp.pi * sp.E * variances[i]), TASKS) / 2},
    truths={"entropy": sp.Sum(_entropy(variances[i]), TASKS)},
    returns=("entropy",),
    probes=({"v": [4]}, {"v": [0.25, 3, 0.625]}),
)

SCORE = PescStep(
    name="score",
    definition="The score is the entropy of the independent Gaussian predictions, less its average "
    "once each sampled minimiser is known.",
    inputs=_VARIANCES | {"vstar": Input("those variances given each minimiser, a row for each", rank=2)},
    complete=_complete_variances,
    formulas={"score": sp.Sum(sp.log(variances[i]) - sp.log(conditioned[j, i]), SAMPLES, TASKS) / (2 * M)},
    truths={
        "score": sp.Sum(_entropy(variances[i]), TASKS)
        - sp.Sum(_entropy(conditioned[j, i]), TASKS, SAMPLES) / M
    },
    returns=("score",),
    probes=({"v": [4], "vstar": [[1.5]]}, {"v": [2, 3], "vstar": [[1, 2.5], [0.75, 3.25], [1.5, 0.5]]}),
)
