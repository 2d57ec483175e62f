"""The 22 misprints, transcribed from the pages. Symbols are shortened; each formula keeps its structure."""

from typing import Any

import sympy as sp

from certified_gp.pesc.caveats import matrix_steps as gp
from certified_gp.pesc.caveats import scalar_steps as steps
from certified_gp.pesc.caveats.algebra import Cdf, Excess, Inv, Pdf
from certified_gp.pesc.caveats.records import Equation, Example, Group, Place
from certified_gp.pesc.caveats.symbols import (
    SAMPLES,
    TASKS,
    K,
    M,
    Z,
    a,
    alpha,
    alpha_k,
    b,
    conditioned,
    covariance,
    d1,
    d2,
    dv,
    eps,
    eta,
    i,
    j,
    m,
    mc,
    mu,
    new,
    old,
    v,
    variance,
    variances,
    vc,
)


def _recorded(id: str, *places: Place, **parts: Any) -> Equation:
    return Equation(id, Group.RECORDED, places, **parts)


def _further(id: str, *places: Place, **parts: Any) -> Equation:
    return Equation(id, Group.FURTHER, places, **parts)


_CAVITY_WITNESS = {"m": 3, "v": 1, "a": "1/2", "b": 1}
_FIRST_SWEEP = (Example("a zero mean and a zero site", {"m": 0, "v": 1, "a": 0, "b": 0}),)

_CAVITY_2015: dict[str, Any] = {
    "step": steps.CAVITY,
    "printed": {"mc": Inv(m * Inv(v) - b)},
    "witness": _CAVITY_WITNESS,
    "fault": "The cavity mean lacks the factor vc, and has an exponent -1 that does not belong.",
    "effect": {"mc": vc / mc},
    "examples": _FIRST_SWEEP,
    "accidents": (Example("vc (m/v - b)^2 = 1", {"m": "3/2", "v": 1, "a": "3/4", "b": 1}),),
}
_CAVITY_2016: dict[str, Any] = {
    "step": steps.CAVITY,
    "printed": {"mc": vc * Inv(Inv(v) * m - b)},
    "witness": _CAVITY_WITNESS,
    "effect": {"mc": vc**2 / mc},
    "examples": _FIRST_SWEEP,
    "accidents": (
        Example("m/v - b = 1", _CAVITY_WITNESS | {"m": 2}),
        Example("m/v - b = -1", _CAVITY_WITNESS | {"m": 0}),
    ),
}

_BRACES = gp.K.I + gp.K.I * gp.W * gp.K.I
_ONE_POINT = {"K": 1, "kxx": 1}
_PROPAGATION: dict[str, Any] = {
    "step": gp.PROPAGATION,
    "printed": {
        "variance": gp.kxx - gp.entry(gp.k.T * _BRACES * gp.k),
        "covariance": gp.kxs - gp.entry(gp.k.T * _BRACES * gp.kstar),
    },
    "witness": _ONE_POINT | {"k": "4/5", "W": 1},
    "fault": "The plus inside the braces should be a minus: in the objective's variance, in its covariance "
    "with f(x*), and in each constraint's variance, which has the same form as the objective's.",
    "compared": ("variance", "covariance", "s"),
    "effect": {"covariance": -covariance},
    "examples": (
        Example("a printed variance that looks plausible", _ONE_POINT | {"k": "1/2", "W": "1/2"}),
        Example("x = x*", _ONE_POINT | {"k": 1, "W": "1/2"}),
    ),
    "accidents": (Example("x is uncorrelated with every point", _ONE_POINT | {"k": 0, "W": "1/2"}),),
}
_CANDIDATE_VARIANCE: dict[str, Any] = {
    "step": steps.CANDIDATE,
    "printed": {"a": -Inv(d2 + v)},
    "witness": {"m": 0, "v": 1, "alpha": 0},
    "fault": "The second derivative should be inverted inside the braces. As printed, the constraint's "
    "variance at a candidate can be negative.",
    "compared": ("variance", "a"),
}
_DAMPING: dict[str, Any] = {
    "step": steps.DAMPING,
    "printed": {"damped": new**eps + old ** (1 - eps)},
    "witness": {"new": "1/4", "old": "1/9", "eps": 1},
    "fault": "The sum should be a product. With no damping, the printed site is the new one plus 1.",
    "examples": (Example("half damping", {"new": "1/4", "old": "1/9", "eps": "1/2"}),),
    "accidents": (Example("the terms' reciprocals add up to 1", {"new": 4, "old": 4, "eps": "1/2"}),),
}
_ENTROPY_CONSTANT = (K + 1) * sp.log(2 * sp.pi * sp.E) / 2

RECORDED = (
    _recorded(
        "M2",
        Place("M", 2, "equation 2"),
        step=steps.IMPROVEMENT,
        printed={"improvement": Excess(1, eta, mu, v)},
        witness={"mu": 0, "v": 1, "eta": 1},
        fault="Equation 1 minimises f, so f - eta should be eta - f. The corrected integral is given in "
        "closed form.",
        effect={"improvement": sp.Symbol("improvement") - eta + mu},
        examples=(Example("f = 0 for certain", {"mu": 0, "v": 0, "eta": 1}),),
        accidents=(Example("eta = mu", {"mu": 1, "v": 1, "eta": 1}),),
    ),
    _recorded(
        "M8",
        Place("M", 3, "equation 8"),
        step=steps.ENTROPY,
        printed={"entropy": sp.Sum(sp.log(variances[i]), TASKS) + _ENTROPY_CONSTANT},
        witness={"v": [4]},
        fault="Each log variance lacks the factor 1/2. The constant has it, so the printed entropy is not a "
        "multiple of the true one.",
        effect={"entropy": 2 * sp.Symbol("entropy") - _ENTROPY_CONSTANT},
        accidents=(Example("the variances multiply to 1", {"v": [6, "1/2", "1/3"]}),),
    ),
    _recorded(
        "M16",
        Place("M", 5, "equation 16"),
        step=steps.SCORE,
        printed={
            "score": sp.Sum(sp.log(variances[i]), TASKS)
            - sp.Sum(sp.log(conditioned[j, i]), TASKS, SAMPLES) / M
        },
        witness={"v": [4], "vstar": [[1]]},
        fault="The factor 1/2 is missing throughout. Every score is doubled, so the maximiser is unchanged.",
        effect={"score": 2 * sp.Symbol("score")},
        accidents=(Example("the score is 0", {"v": [2], "vstar": [[1], [4]]}),),
    ),
    _recorded("S18", Place("S", 4, "equation 18"), **_CAVITY_2015),
    _recorded("S28", Place("S", 6, "equation 28, line 2"), **_CAVITY_2015),
    _recorded(
        "S30",
        Place("S", 6, "equation 30, line 1"),
        step=steps.FEASIBILITY,
        printed={"a": -Inv(Inv(d1) + vc)},
        witness={"mc": 0, "vc": 1},
        fault="The first derivative stands where the second belongs. The printed precision is negative, "
        "so it widens a Gaussian that truncation narrows.",
        compared=("a", "variance"),
    ),
    _recorded("S34+", Place("S", 7, "the display after equation 34"), **_PROPAGATION),
    _recorded("S37+", Place("S", 9, "the display after equation 37, line 2"), **_CANDIDATE_VARIANCE),
    _recorded("S38", Place("S", 9, "equation 38"), **_DAMPING),
    _recorded(
        "J10",
        Place("J", 14, "equation 10"),
        step=gp.PREDICTION,
        printed={"variance": gp.kxx - gp.entry(gp.k.T * gp.K.I * gp.k) + gp.noise},
        witness=_ONE_POINT | {"k": 1, "noise": 1},
        fault="K is defined as noise-free, so the noise is missing from the inverse. Equations 28 and 29 "
        "have it.",
        examples=(Example("x observed twice", {"K": [[1, 1], [1, 1]], "k": [1, 1], "kxx": 1, "noise": 1}),),
        accidents=(Example("there is no noise", _ONE_POINT | {"k": "1/2", "noise": 0}),),
    ),
    _recorded(
        "J39",
        Place("J", 44, "equation 39, right"),
        fault="The cavity mean has its factor vc, but also an exponent -1 that does not belong.",
        **_CAVITY_2016,
    ),
    _recorded(
        "J54",
        Place("J", 46, "equation 54, left"),
        step=steps.FEASIBILITY,
        printed={"d1": (Z - 1) * Pdf(alpha_k) / (Z * Cdf(alpha_k) * sp.sqrt(vc))},
        witness={"mc": 0, "vc": 1},
        fault="This is the optimality factor's derivative, from equation 41. Its factor (Z - 1)/Z makes "
        "the sign wrong, and the size too unless Z = 1/2. The second derivative inherits the error.",
        compared=("d1", "d2"),
        effect={"d1": d1 * (Z - 1) / Z},
        examples=(Example("Z is not 1/2", {"mc": 1, "vc": 4}),),
    ),
    _recorded("J56+", Place("J", 47, "the display after equation 56"), **_PROPAGATION),
    _recorded("J62", Place("J", 48, "equation 62, right"), **_CANDIDATE_VARIANCE),
    _recorded("J65", Place("J", 48, "equation 65"), **_DAMPING),
)

_OWN_DATA = {"K": [[1, 0], [0, 1]], "k": [0, 1], "kxx": 1, "shared": 1, "y": [2], "noise": 1}

FURTHER = (
    _further(
        "X1",
        Place("S", 9, "equation 37, line 4"),
        step=steps.CANDIDATE,
        printed={"mean": variance * (Inv(m) * Inv(v) + b)},
        witness={"m": 2, "v": 4, "alpha": 0},
        fault="The mean m should not be inverted. The factor in front is not defined in the text, and is "
        "read here as the variance of line 3.",
        accidents=(Example("m = 1", {"m": 1, "v": 4, "alpha": 0}),),
    ),
    _further(
        "X2",
        Place("J", 44, "equation 42, right"),
        step=steps.OPTIMALITY,
        printed={"b": (vc - Inv(d2) * d1) * a},
        witness={"mc": 0, "vc": 1, "alpha": 0},
        fault="The cavity's variance stands where its mean belongs.",
        accidents=(Example("mc = vc", {"mc": 2, "vc": 2, "alpha": 0}),),
    ),
    _further(
        "X3",
        Place("J", 45, "equation 52, right"),
        fault="The exponent -1 does not belong. The page also takes m, v and b from an observed input and "
        "its optimality site; they are read here as those of x* and its feasibility site.",
        **_CAVITY_2016,
    ),
    _further(
        "X4",
        Place("J", 46, "the display after equation 54, right"),
        step=steps.FEASIBILITY,
        printed={"b": (vc - Inv(d2) * dv) * a},
        witness={"mc": 0, "vc": 1},
        fault="The cavity's variance stands twice where its mean belongs: as the first term, and as the "
        "variable of the derivative.",
    ),
    _further(
        "X5",
        Place("J", 44, "the text after equation 40"),
        Place("J", 46, "the text after equation 53"),
        step=steps.CAVITY,
        printed={"alpha_k": m / sp.sqrt(v)},
        witness={"m": 1, "v": 1, "a": "3/4", "b": 0},
        fault="Z is an integral under the cavity, but its arguments use the marginals of q. On page 44 the "
        "objective's alpha does the same.",
        accidents=(Example("the site is zero, as in the first sweep", {"m": 1, "v": 2, "a": 0, "b": 0}),),
    ),
    _further(
        "X6",
        Place("S", 9, "the display after equation 37, line 4"),
        Place("J", 48, "equation 64"),
        step=steps.CANDIDATE,
        printed={"beta_k": Pdf(alpha) / (Z * Cdf(alpha)) * (Z - 1)},
        witness={"m": 2, "v": 4, "alpha": 0},
        fault="An index slip: the page has alpha_n, which that section does not define, for alpha_k. It is "
        "read here as the objective's alpha, which is what alpha_n means in the section before.",
        accidents=(Example("alpha = alpha_k", {"m": 2, "v": 4, "alpha": 1}),),
    ),
    _further(
        "X7",
        Place("J", 47, "the display after equation 56, lines 6 and 7"),
        step=gp.DECOUPLED,
        printed={
            "variance": gp.kxx - gp.entry(gp.k_R.T * (gp.K_R.I - gp.K_R.I * gp.W_R * gp.K_R.I) * gp.k_R),
            "mean": gp.entry(gp.k_R.T * gp.K_R.I * gp.m_R),
        },
        witness=_OWN_DATA,
        fault="A constraint is carried to x from the objective's inputs and x* alone (subscript R), which "
        "loses what was observed of it elsewhere. Its own inputs must be represented too. Only decoupled "
        "data are affected. The sign of J56+ is corrected here, to leave this defect alone.",
        accidents=(Example("all of the constraint's inputs are represented", _OWN_DATA | {"shared": 2}),),
    ),
)
