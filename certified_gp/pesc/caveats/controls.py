"""Equations that are printed correctly. They show that the checks can also confirm."""

import sympy as sp

from certified_gp.pesc.caveats import matrix_steps as gp
from certified_gp.pesc.caveats.algebra import Cdf, Expression, Inv, Pdf
from certified_gp.pesc.caveats.records import Equation, Group, Place
from certified_gp.pesc.caveats.scalar_steps import (
    CANDIDATE,
    CAVITY,
    ENTROPY,
    FEASIBILITY,
    IMPROVEMENT,
    OBJECTIVE,
    OPTIMALITY,
    SCORE,
)
from certified_gp.pesc.caveats.step import PescStep
from certified_gp.pesc.caveats.symbols import (
    SAMPLES,
    TASKS,
    V11,
    V12,
    V22,
    K,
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
    covariance,
    d1,
    d2,
    dv,
    i,
    j,
    m,
    mc,
    mu1,
    s,
    v,
    variance,
    variance2,
    variances,
    vc,
    z,
)


def _control(id: str, page: int, equation: str, step: PescStep, **printed: Expression) -> Equation:
    return Equation(id, Group.CONTROL, (Place(id[0], page, equation),), step, printed, step.probes[1])


# What both documents print alike.
_MASS = P * Cdf(alpha) + 1 - P
_OPTIMALITY_SLOPE = (Z - 1) * Pdf(alpha_k) / (Z * Cdf(alpha_k) * sp.sqrt(vc))
_PRECISION = -Inv(Inv(d2) + vc)
_SHIFT = (mc - Inv(d2) * d1) * a
# Of the objective's vectors and matrices, the first entry is checked.
_GRADIENTS = {"d1": P * Pdf(alpha) / (Z * sp.sqrt(s)), "dv": -P * Pdf(alpha) * alpha / (2 * Z * s)}
_PAIR_MOMENTS = {"variance": V11 - (V11 - V12) ** 2 * (d1**2 - 2 * dv), "mean": mu1 + (V11 - V12) * d1}
_PAIR_SITE = variance2 / (variance * variance2 - covariance**2) - V22 / (V11 * V22 - V12**2)
_AT_CANDIDATE = {
    "variance": V11 - beta / s * (beta + alpha) * (V11 - V12) ** 2,
    "mean": mu1 + (V11 - V12) * beta / sp.sqrt(s),
}
_RATIO = (Z - 1) * Pdf(alpha_k) / (Z * Cdf(alpha_k))
_HAZARD = Pdf(alpha_k) / Cdf(alpha_k)
_MEAN = gp.entry(gp.k.T * gp.NOISY.I * gp.y)
_LATENT = gp.kxx - gp.entry(gp.k.T * gp.NOISY.I * gp.k)

CONTROLS = (
    _control("S3+", 2, "the display after equation 3", gp.PREDICTION, latent=_LATENT, mean=_MEAN),
    _control("S17", 4, "equation 17", CAVITY, vc=Inv(Inv(v) - a)),
    _control("S19", 5, "equation 19", OPTIMALITY, Z=_MASS),
    _control("S19+", 5, "the text after equation 19", CAVITY, alpha_k=mc / sp.sqrt(vc)),
    _control("S20", 5, "equation 20", OPTIMALITY, d1=_OPTIMALITY_SLOPE),
    _control("S21", 5, "equation 21", OPTIMALITY, d2=-_RATIO * (alpha_k + _RATIO) / vc),
    _control("S22", 5, "equation 22", OPTIMALITY, a=_PRECISION, b=_SHIFT),
    _control("S22+", 5, "the display after equation 22", OBJECTIVE, **_GRADIENTS),
    _control("S23", 5, "equation 23", OBJECTIVE, s=V11 - 2 * V12 + V22),
    _control("S24", 5, "equation 24", OBJECTIVE, **_PAIR_MOMENTS),
    _control("S25", 6, "equation 25, line 1", OBJECTIVE, a=_PAIR_SITE),
    _control(
        "S29", 6, "equation 29", FEASIBILITY, d1=_HAZARD / sp.sqrt(vc), d2=-_HAZARD / vc * (alpha_k + _HAZARD)
    ),
    _control("S30b", 6, "equation 30, line 2", FEASIBILITY, b=_SHIFT),
    _control("S36", 8, "equation 36", CANDIDATE, Z=_MASS),
    _control("S37", 9, "equation 37, lines 1 and 2", OBJECTIVE, **_AT_CANDIDATE),
    _control("J2", 4, "equation 2", IMPROVEMENT, improvement=sp.sqrt(v) * (z * Cdf(z) + Pdf(z))),
    _control(
        "J9",
        14,
        "equation 9",
        ENTROPY,
        entropy=sp.Sum(sp.log(variances[i]) / 2, TASKS) + (K + 1) * sp.log(2 * sp.pi * sp.E) / 2,
    ),
    _control(
        "J13",
        15,
        "equations 12 and 13",
        SCORE,
        score=sp.Sum(sp.log(variances[i]) / 2 - sp.log(conditioned[j, i]) / 2, SAMPLES, TASKS) / M,
    ),
    _control("J28", 42, "equation 28", gp.PREDICTION, mean=_MEAN),
    _control("J29", 42, "equation 29", gp.PREDICTION, latent=_LATENT),
    _control(
        "J41", 44, "equation 41", OPTIMALITY, d1=_OPTIMALITY_SLOPE, d2=-d1 * alpha_k / sp.sqrt(vc) - d1**2
    ),
    _control("J42a", 44, "equation 42, left", OPTIMALITY, a=_PRECISION),
    _control("J43", 44, "equations 43 and 44", OBJECTIVE, **_GRADIENTS),
    _control("J45", 45, "equations 45 and 46", OBJECTIVE, **_PAIR_MOMENTS),
    _control("J47", 45, "equation 47", OBJECTIVE, a=_PAIR_SITE),
    _control("J54+a", 46, "the display after equation 54, left", FEASIBILITY, a=_PRECISION),
    _control("J58", 48, "equations 58 and 59", OBJECTIVE, **_AT_CANDIDATE),
    _control("J60", 48, "equation 60", CANDIDATE, variance=Inv(Inv(v) + a)),
    _control("J61", 48, "equation 61", CANDIDATE, mean=variance * (m * Inv(v) + b)),
    _control(
        "J63",
        48,
        "equation 63",
        CANDIDATE,
        b=a * (m + sp.sqrt(v) / (alpha_k + beta_k)),
        d2=-beta_k * (alpha_k + beta_k) / v,
    ),
)
