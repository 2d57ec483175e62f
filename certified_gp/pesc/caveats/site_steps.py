"""The steps of expectation propagation, each with its truth from the definition.

Each step is followed by its equations as the papers print them, transcribed from the pages. Symbols are
shortened, and each formula keeps its structure.
"""

import sympy as sp

from certified_gp.pesc.caveats.algebra import (
    Cdf,
    Expression,
    Inv,
    Pdf,
    integral_above,
    integral_below,
    log_density,
    x,
)
from certified_gp.pesc.caveats.inputs import require
from certified_gp.pesc.caveats.step import Example, Input, PescStep, Place, Values, control, misprint

m, v = sp.symbols("m v")  # a marginal of the approximation q
a, b = sp.symbols("a b")  # a site
mc, vc = sp.symbols("mc vc")  # the cavity: q divided by the site
mean, variance = sp.symbols("mean variance")  # the tilted moments: of the cavity times the true factor
Z, d1, d2, dv = sp.symbols("Z d1 d2 dv")  # the tilted mass, and log Z derived in mc, twice in mc, and in vc
alpha_k, beta_k = sp.symbols("alpha_k beta_k")  # of constraint k
P, others = sp.symbols("P others")  # the probability that all constraints hold, and all but constraint k

mu1, mu2, V11, V12, V22 = sp.symbols("mu1 mu2 V11 V12 V22")  # of the pair f(x), f(x*)
s, alpha, beta = sp.symbols("s alpha beta")  # of their difference
covariance, variance2 = sp.symbols("covariance variance2")  # with mean and variance, its tilted moments
new, old = sp.symbols("new old", positive=True)
eps = sp.Symbol("eps")


def _tilted(centre: Expression, spread: Expression, below: Expression, above: Expression) -> Values:
    """All about N(centre, spread) times a factor that is `below` for x < 0 and `above` for x ≥ 0."""

    def integral(polynomial: Expression) -> Expression:
        lower, upper = integral_below(polynomial, centre, spread), integral_above(polynomial, centre, spread)
        return below * lower + above * upper

    mass = integral(sp.S.One)
    shift = integral(x - centre) / mass
    width = integral((x - centre) ** 2) / mass - shift**2
    # Under the integral sign, Z' / Z = E l' and Z'' / Z = E (l'' + l'^2), where l is the log density.
    logarithm, at = log_density(mc, vc), {mc: centre, vc: spread}
    slope = logarithm.diff(mc)
    first, second, in_variance = (
        integral(each.xreplace(at)) / mass for each in (slope, slope.diff(mc) + slope**2, logarithm.diff(vc))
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
    slope = (log_density(m, v) - (-a * x**2 / 2 + b * x)).diff(x)
    spread = -1 / slope.diff(x)
    peak = -slope.xreplace({x: sp.S.Zero}) / slope.diff(x)
    return {"vc": spread, "mc": peak, "alpha_k": peak / sp.sqrt(spread)}


CAVITY = PescStep(
    name="cavity",
    definition="The cavity is N(m, v) divided by the site, and alpha_k is its mean in standard deviations.",
    inputs={
        "m": Input("the marginal mean under q"),
        "v": Input("the marginal variance under q", positive=True),
        "a": Input("the site's precision"),
        "b": Input("the site's shift"),
    },
    conditions={"the cavity is no Gaussian unless a < 1/v": a * v < 1},
    formulas={"vc": Inv(Inv(v) - a), "mc": vc * (m * Inv(v) - b), "alpha_k": mc / sp.sqrt(vc)},
    truths=_cavity_truths(),
    returns=("mc", "vc"),
    probes=({"m": 3, "v": 1.25, "a": 0.5, "b": 0.75}, {"m": -0.5, "v": 0.375, "a": -1.5, "b": 2.25}),
)

_CAVITY_WITNESS = {"m": 3, "v": 1, "a": "1/2", "b": 1}
_FIRST_SWEEP = (Example("a zero mean and a zero site", {"m": 0, "v": 1, "a": 0, "b": 0}),)
_S18 = misprint(
    "S18",
    Place("S", 4, "equation 18"),
    step=CAVITY,
    printed={"mc": Inv(m * Inv(v) - b)},
    witness=_CAVITY_WITNESS,
    fault="The cavity mean lacks the factor vc, and has an exponent -1 that does not belong.",
    effect={"mc": vc / mc},
    examples=_FIRST_SWEEP,
    accidents=(Example("vc (m/v - b)^2 = 1", {"m": "3/2", "v": 1, "a": "3/4", "b": 1}),),
)
_J39 = misprint(
    "J39",
    Place("J", 44, "equation 39, right"),
    fault="The cavity mean has its factor vc, but also an exponent -1 that does not belong.",
    step=CAVITY,
    printed={"mc": vc * Inv(Inv(v) * m - b)},
    witness=_CAVITY_WITNESS,
    effect={"mc": vc**2 / mc},
    examples=_FIRST_SWEEP,
    accidents=(
        Example("m/v - b = 1", _CAVITY_WITNESS | {"m": 2}),
        Example("m/v - b = -1", _CAVITY_WITNESS | {"m": 0}),
    ),
)
PRINTED = [
    _S18,
    _S18.repeated("S28", Place("S", 6, "equation 28, line 2")),
    _J39,
    _J39.repeated(
        "X3",
        Place("J", 45, "equation 52, right"),
        fault="The exponent -1 does not belong. The page also takes m, v and b from an observed input and "
        "its optimality site; they are read here as those of x* and its feasibility site.",
    ),
    misprint(
        "X5",
        Place("J", 44, "the text after equation 40"),
        Place("J", 46, "the text after equation 53"),
        step=CAVITY,
        printed={"alpha_k": m / sp.sqrt(v)},
        witness={"m": 1, "v": 1, "a": "3/4", "b": 0},
        fault="Z is an integral under the cavity, but its arguments use the marginals of q. On page 44 the "
        "objective's alpha does the same.",
        accidents=(Example("the site is zero, as in the first sweep", {"m": 1, "v": 2, "a": 0, "b": 0}),),
    ),
    control("S17", 4, "equation 17", CAVITY, vc=Inv(Inv(v) - a)),
    control("S19+", 5, "the text after equation 19", CAVITY, alpha_k=mc / sp.sqrt(vc)),
]

_CONSTRAINT = {
    "mc": Input("the constraint's cavity mean"),
    "vc": Input("the constraint's cavity variance", positive=True),
}
_ALPHA = {"alpha": Input("the mean of f(x) - f(x*) in standard deviations")}
_OTHERS = {"others": Input("the probability that the other constraints hold (default 1)", optional=True)}
_SITE = {"a": -Inv(Inv(d2) + vc), "b": (mc - Inv(d2) * d1) * a}
_MOMENTS = {"mean": mc + vc * d1, "variance": Inv(Inv(vc) + a)}


def _with_others(values: Values) -> Values:
    probability = values.get("others", sp.S.One)
    require(0 < probability <= 1, "others must be above 0 and at most 1")
    return {"others": probability}


FEASIBILITY = PescStep(
    name="feasibility",
    definition="The site gives the cavity the mean and variance that it has once truncated to c ≥ 0.",
    inputs=_CONSTRAINT | _OTHERS,
    complete=_with_others,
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

# What several equations print alike.
_PRECISION = -Inv(Inv(d2) + vc)
_SHIFT = (mc - Inv(d2) * d1) * a
_HAZARD = Pdf(alpha_k) / Cdf(alpha_k)
PRINTED += [
    misprint(
        "S30",
        Place("S", 6, "equation 30, line 1"),
        step=FEASIBILITY,
        printed={"a": -Inv(Inv(d1) + vc)},
        witness={"mc": 0, "vc": 1},
        fault="The first derivative stands where the second belongs. The printed precision is negative, "
        "so it widens a Gaussian that truncation narrows.",
        compared=("a", "variance"),
    ),
    misprint(
        "J54",
        Place("J", 46, "equation 54, left"),
        step=FEASIBILITY,
        printed={"d1": (Z - 1) * Pdf(alpha_k) / (Z * Cdf(alpha_k) * sp.sqrt(vc))},
        witness={"mc": 0, "vc": 1},
        fault="This is the optimality factor's derivative, from equation 41. Its factor (Z - 1)/Z makes "
        "the sign wrong, and the size too unless Z = 1/2. The second derivative inherits the error.",
        compared=("d1", "d2"),
        effect={"d1": d1 * (Z - 1) / Z},
        examples=(Example("Z is not 1/2", {"mc": 1, "vc": 4}),),
    ),
    misprint(
        "X4",
        Place("J", 46, "the display after equation 54, right"),
        step=FEASIBILITY,
        printed={"b": (vc - Inv(d2) * dv) * a},
        witness={"mc": 0, "vc": 1},
        fault="The cavity's variance stands twice where its mean belongs: as the first term, and as the "
        "variable of the derivative.",
    ),
    control(
        "S29", 6, "equation 29", FEASIBILITY, d1=_HAZARD / sp.sqrt(vc), d2=-_HAZARD / vc * (alpha_k + _HAZARD)
    ),
    control("S30b", 6, "equation 30, line 2", FEASIBILITY, b=_SHIFT),
    control("J54+a", 46, "the display after equation 54, left", FEASIBILITY, a=_PRECISION),
]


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
    complete=_with_others,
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

_MASS = P * Cdf(alpha) + 1 - P
_OPTIMALITY_SLOPE = (Z - 1) * Pdf(alpha_k) / (Z * Cdf(alpha_k) * sp.sqrt(vc))
_RATIO = (Z - 1) * Pdf(alpha_k) / (Z * Cdf(alpha_k))
PRINTED += [
    misprint(
        "X2",
        Place("J", 44, "equation 42, right"),
        step=OPTIMALITY,
        printed={"b": (vc - Inv(d2) * d1) * a},
        witness={"mc": 0, "vc": 1, "alpha": 0},
        fault="The cavity's variance stands where its mean belongs.",
        accidents=(Example("mc = vc", {"mc": 2, "vc": 2, "alpha": 0}),),
    ),
    control("S19", 5, "equation 19", OPTIMALITY, Z=_MASS),
    control("S20", 5, "equation 20", OPTIMALITY, d1=_OPTIMALITY_SLOPE),
    control("S21", 5, "equation 21", OPTIMALITY, d2=-_RATIO * (alpha_k + _RATIO) / vc),
    control("S22", 5, "equation 22", OPTIMALITY, a=_PRECISION, b=_SHIFT),
    control(
        "J41", 44, "equation 41", OPTIMALITY, d1=_OPTIMALITY_SLOPE, d2=-d1 * alpha_k / sp.sqrt(vc) - d1**2
    ),
    control("J42a", 44, "equation 42, left", OPTIMALITY, a=_PRECISION),
]

CANDIDATE = PescStep(
    name="candidate",
    definition="The results are the mean and variance of c_k(x) ~ N(m, v) under the optimality factor, "
    "which is 0 if x is feasible and f(x) < f(x*), and 1 otherwise.",
    inputs={"m": Input("the mean of c_k(x) under q"), "v": Input("its variance", positive=True)}
    | _ALPHA
    | _OTHERS,
    complete=_with_others,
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

_S37 = misprint(
    "S37+",
    Place("S", 9, "the display after equation 37, line 2"),
    step=CANDIDATE,
    printed={"a": -Inv(d2 + v)},
    witness={"m": 0, "v": 1, "alpha": 0},
    fault="The second derivative should be inverted inside the braces. As printed, the constraint's "
    "variance at a candidate can be negative.",
    compared=("variance", "a"),
)
PRINTED += [
    _S37,
    _S37.repeated("J62", Place("J", 48, "equation 62, right")),
    misprint(
        "X1",
        Place("S", 9, "equation 37, line 4"),
        step=CANDIDATE,
        printed={"mean": variance * (Inv(m) * Inv(v) + b)},
        witness={"m": 2, "v": 4, "alpha": 0},
        fault="The mean m should not be inverted. The factor in front is not defined in the text, and is "
        "read here as the variance of line 3.",
        accidents=(Example("m = 1", {"m": 1, "v": 4, "alpha": 0}),),
    ),
    misprint(
        "X6",
        Place("S", 9, "the display after equation 37, line 4"),
        Place("J", 48, "equation 64"),
        step=CANDIDATE,
        printed={"beta_k": Pdf(alpha) / (Z * Cdf(alpha)) * (Z - 1)},
        witness={"m": 2, "v": 4, "alpha": 0},
        fault="An index slip: the page has alpha_n, which that section does not define, for alpha_k. It is "
        "read here as the objective's alpha, which is what alpha_n means in the section before.",
        accidents=(Example("alpha = alpha_k", {"m": 2, "v": 4, "alpha": 1}),),
    ),
    control("S36", 8, "equation 36", CANDIDATE, Z=_MASS),
    control("J60", 48, "equation 60", CANDIDATE, variance=Inv(Inv(v) + a)),
    control("J61", 48, "equation 61", CANDIDATE, mean=variance * (m * Inv(v) + b)),
    control(
        "J63",
        48,
        "equation 63",
        CANDIDATE,
        b=a * (m + sp.sqrt(v) / (alpha_k + beta_k)),
        d2=-beta_k * (alpha_k + beta_k) / v,
    ),
]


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


OBJECTIVE = PescStep(
    name="objective",
    definition="The results are the moments of (f(x), f(x*)) under the optimality factor. The site "
    "exp(-a g^2/2 + b g) on g = f(x) - f(x*) gives the pair those moments.",
    inputs={
        "mu1": Input("the mean of f(x)"),
        "mu2": Input("the mean of f(x*)"),
        "V11": Input("the variance of f(x)", positive=True),
        "V12": Input("their covariance"),
        "V22": Input("the variance of f(x*)", positive=True),
        "P": Input("the probability that x is feasible"),
    },
    conditions={
        "V12^2 must be below V11 V22": V12**2 < V11 * V22,
        "P must be above 0 and at most 1": (P > 0) & (P <= 1),
    },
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

# Of the objective's vectors and matrices, the first entry is checked.
_GRADIENTS = {"d1": P * Pdf(alpha) / (Z * sp.sqrt(s)), "dv": -P * Pdf(alpha) * alpha / (2 * Z * s)}
_PAIR_MOMENTS = {"variance": V11 - (V11 - V12) ** 2 * (d1**2 - 2 * dv), "mean": mu1 + (V11 - V12) * d1}
_PAIR_SITE = variance2 / (variance * variance2 - covariance**2) - V22 / (V11 * V22 - V12**2)
_AT_CANDIDATE = {
    "variance": V11 - beta / s * (beta + alpha) * (V11 - V12) ** 2,
    "mean": mu1 + (V11 - V12) * beta / sp.sqrt(s),
}
PRINTED += [
    control("S22+", 5, "the display after equation 22", OBJECTIVE, **_GRADIENTS),
    control("S23", 5, "equation 23", OBJECTIVE, s=V11 - 2 * V12 + V22),
    control("S24", 5, "equation 24", OBJECTIVE, **_PAIR_MOMENTS),
    control("S25", 6, "equation 25, line 1", OBJECTIVE, a=_PAIR_SITE),
    control("S37", 9, "equation 37, lines 1 and 2", OBJECTIVE, **_AT_CANDIDATE),
    control("J43", 44, "equations 43 and 44", OBJECTIVE, **_GRADIENTS),
    control("J45", 45, "equations 45 and 46", OBJECTIVE, **_PAIR_MOMENTS),
    control("J47", 45, "equation 47", OBJECTIVE, a=_PAIR_SITE),
    control("J58", 48, "equations 58 and 59", OBJECTIVE, **_AT_CANDIDATE),
]

_EPS = {"eps must be from 0 to 1": (eps >= 0) & (eps <= 1)}
_PARAMETER_DAMPING = PescStep(
    name="damping",
    definition="Here new and old are read as a natural parameter (a or b) of the two sites, and not as "
    "the sites' values.",
    inputs={
        "new": Input("a natural parameter of the undamped site"),
        "old": Input("the same parameter of the previous site"),
        "eps": Input("the damping, where 1 means none"),
    },
    conditions=_EPS,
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
        "new": Input("the value of the undamped site at some point", positive=True),
        "old": Input("the value of the previous site there", positive=True),
        "eps": Input("the damping, where 1 means none"),
    },
    conditions=_EPS,
    formulas={"damped": new**eps * old ** (1 - eps)},
    truths={"damped": old * (new / old) ** eps},
    returns=("damped",),
    probes=({"new": 0.25, "old": 3, "eps": 0.75}, {"new": 5, "old": 0.125, "eps": 1}),
    other_reading=_PARAMETER_DAMPING,
)

_S38 = misprint(
    "S38",
    Place("S", 9, "equation 38"),
    step=DAMPING,
    printed={"damped": new**eps + old ** (1 - eps)},
    witness={"new": "1/4", "old": "1/9", "eps": 1},
    fault="The sum should be a product. With no damping, the printed site is the new one plus 1.",
    examples=(Example("half damping", {"new": "1/4", "old": "1/9", "eps": "1/2"}),),
    accidents=(Example("the terms' reciprocals add up to 1", {"new": 4, "old": 4, "eps": "1/2"}),),
)
PRINTED += [_S38, _S38.repeated("J65", Place("J", 48, "equation 65"))]
