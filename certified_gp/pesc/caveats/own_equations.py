"""The functions of `certified_gp.pesc.equations`, which compute this project's PESC scores, checked too.

Each runs on sympy symbols, where its results must be identical to the definitions. Each then runs on balls,
as it does in a certified score, where they must meet the enclosures of the defining integrals.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import sympy as sp

from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.pesc import equations as eq
from certified_gp.pesc.ball_arithmetic import BALLS
from certified_gp.pesc.caveats.algebra import Cdf, Expression, Pdf, Tail, bind
from certified_gp.pesc.caveats.catalogue import STEPS
from certified_gp.pesc.caveats.identities import proved_equal
from certified_gp.pesc.caveats.quadrature import QUADRATURE_BITS, enclose, fraction, shared_digits
from certified_gp.pesc.caveats.step import Values
from certified_gp.pesc.caveats.verdicts import Comparison, Evidence, disjoint
from certified_gp.pesc.equations import Arithmetic, Number

_Results = dict[str, Number]


def _solve(matrix: Number, right: Number) -> Number:
    square = sp.Matrix(matrix)
    return np.array(square.adjugate() * sp.Matrix(right) / square.det())


_SYMBOLS = Arithmetic(lambda x: (Cdf(x), Cdf(-x), Pdf(x)), sp.log, sp.sqrt, solve=_solve)


def _cavity(ops: Arithmetic, m: Number, v: Number, a: Number, b: Number) -> _Results:
    mc, vc = eq.cavity(m, v, a, b)
    return {"mc": mc, "vc": vc, "alpha_k": eq.standardised(mc, vc, ops)}


def _update(ops: Arithmetic, mc: Number, vc: Number, alpha: Number, beta: Number) -> _Results:
    d1, d2 = eq.derivatives(alpha, beta, vc, ops)
    a, b = eq.site(mc, vc, d1, d2)
    mean, variance = eq.tilted_mean(mc, vc, d1), eq.tilted_variance(vc, vc, d2)
    return {"d1": d1, "d2": d2, "a": a, "b": b, "mean": mean, "variance": variance}


def _feasibility(ops: Arithmetic, mc: Number, vc: Number) -> _Results:
    alpha = eq.standardised(mc, vc, ops)
    return _update(ops, mc, vc, alpha, eq.feasibility_slope(alpha, ops))


def _optimality(ops: Arithmetic, mc: Number, vc: Number, alpha: Number, other: Number) -> _Results:
    alpha_k = eq.standardised(mc, vc, ops)
    _, (_, beta_k) = eq.optimality_slopes(alpha, [other, alpha_k], ops)
    return _update(ops, mc, vc, alpha_k, beta_k)


def _objective(
    ops: Arithmetic, mu1: Number, mu2: Number, V11: Number, V12: Number, V22: Number, other: Number
) -> _Results:
    s = eq.difference_variance(V11, V22, V12)
    alpha = eq.standardised(mu1 - mu2, s, ops)
    found = _update(ops, mu1 - mu2, s, alpha, eq.optimality_slopes(alpha, [other], ops)[0])
    mean = eq.tilted_mean(mu1, V11 - V12, found["d1"])
    return found | {"s": s, "mean": mean, "variance": eq.tilted_variance(V11, V11 - V12, found["d2"])}


def _at_candidate(ops: Arithmetic, n: Mapping[str, Number], a: list[Number], b: list[Number]) -> _Results:
    """Two points with the sites (a, b) and the prior mean `n["prior"]` everywhere."""
    gram, k = np.array([[n["K11"], n["K12"]], [n["K12"], n["K22"]]]), np.array([[n["k1"]], [n["k2"]]])
    pull, reduction = eq.absorb(np.array([n["prior"]] * 2), gram, np.array(a), np.array(b), ops)
    return {
        "mean": eq.propagate_mean(n["prior"], k, pull, ops)[0] - n["prior"],
        "variance": eq.propagate_covariance(n["kxx"], k, reduction, k, ops)[0],
        "covariance": eq.propagate_covariance(n["k2"], k, reduction, gram[:, 1:], ops)[0],
    }


def _propagation(ops: Arithmetic, **n: Number) -> _Results:
    return _at_candidate(ops, n, [n["a1"], n["a2"]], [n["b1"], n["b2"]])


def _prediction(ops: Arithmetic, **n: Number) -> _Results:
    found = _at_candidate(ops, n, [1 / n["noise"]] * 2, [n["y1"] / n["noise"], n["y2"] / n["noise"]])
    return {"mean": found["mean"], "variance": eq.predictive_variance(found["variance"], n["noise"])}


def _column(*entries: Expression) -> Expression:
    return sp.ImmutableMatrix(entries)


def _prior_inputs(n: Values) -> Values:
    gram = sp.ImmutableMatrix([[n["K11"], n["K12"]], [n["K12"], n["K22"]]])
    return {"K": gram, "k": _column(n["k1"], n["k2"]), "points": sp.Integer(2), "last": _column(0, 1)}


def _propagation_inputs(n: Values) -> Values:
    """Multiplying Gaussians adds natural parameters. The step measures means from the prior's."""
    given, prior = _prior_inputs(n), _column(n["prior"], n["prior"])
    spread = (given["K"].inv() + sp.diag(n["a1"], n["a2"])).inv()
    centre = spread * (given["K"].inv() * prior + _column(n["b1"], n["b2"]))
    return given | {"W": sp.ImmutableMatrix(spread), "m": sp.ImmutableMatrix(centre - prior)}


@dataclass(frozen=True)
class _Case:
    step: str
    run: Callable[..., _Results]
    point: str
    """The arguments of `run`, with their values for the run on balls."""
    step_inputs: Callable[[Values], Values] = lambda n: {}
    """Those of the step's inputs that are not simply the arguments."""


_PRIOR = "K11=2 K12=1/2 K22=1 k1=3/4 k2=2/3 kxx=3/2 prior=1/5"
_CASES = (
    _Case("cavity", _cavity, "m=3 v=5/4 a=1/3 b=2/7"),
    _Case("feasibility", _feasibility, "mc=-2/3 vc=7/5", lambda n: {"others": sp.S.One}),
    _Case("optimality", _optimality, "mc=2 vc=3 alpha=-1/3 other=4/5", lambda n: {"others": Cdf(n["other"])}),
    _Case(
        "objective",
        _objective,
        "mu1=1/3 mu2=-1 V11=2 V12=1/2 V22=3 other=4/5",
        lambda n: {"P": Cdf(n["other"])},
    ),
    _Case("propagation", _propagation, f"{_PRIOR} a1=2 a2=-1/9 b1=1 b2=1/3", _propagation_inputs),
    _Case(
        "prediction",
        _prediction,
        f"{_PRIOR} noise=1/3 y1=1 y2=-2",
        lambda n: _prior_inputs(n) | {"y": _column(n["y1"] - n["prior"], n["y2"] - n["prior"])},
    ),
    _Case(
        "score",
        lambda ops, before, after: {"score": eq.entropy_drop(before, after, ops)},
        "before=3 after=5/7",
        lambda n: {"v": _column(n["before"]), "vstar": _column(n["after"]), "K": sp.S.Zero, "M": sp.S.One},
    ),
    _Case(
        "improvement",
        lambda ops, mu, v, eta: {"improvement": eq.expected_improvement(mu, v, eta, ops)},
        "mu=1/3 v=2 eta=1",
    ),
    _Case(
        "damping",
        lambda ops, new, old, eps: {"damped": eq.damp(ops.log(new), ops.log(old), eps)},
        "new=1/4 old=3 eps=2/3",
    ),
)


def verify_own_equations() -> dict[str, tuple[Comparison, ...]]:
    """For each step, this project's results (as `printed`) against the definitions."""
    return {case.step: _verify(case) for case in _CASES}


def _verify(case: _Case) -> tuple[Comparison, ...]:
    step = STEPS[case.step]
    point = {name: sp.Rational(Fraction(value)) for name, value in re.findall(r"(\w+)=(\S+)", case.point)}
    symbols = {name: sp.Symbol(name) for name in point}
    inputs = symbols | case.step_inputs(symbols)
    with working_precision(QUADRATURE_BITS):
        balls = case.run(BALLS, **{name: ball(fraction(value)) for name, value in point.items()})
        computed = {name: enclosure(value) for name, value in balls.items()}

    comparisons = []
    for quantity, formula in case.run(_SYMBOLS, **symbols).items():
        truth = step.true_value(quantity, inputs)
        if case.step == "damping":  # `damp` acts on natural parameters, and so on the site's logarithm.
            truth = sp.expand_log(sp.log(truth), force=True)
        correct = enclose(bind(truth, point.__getitem__), QUADRATURE_BITS)
        evidence, digits = Evidence.OVERLAPPING_ENCLOSURES, None
        if disjoint(computed[quantity], correct):
            evidence = Evidence.DISJOINT_ENCLOSURES
        elif correct is not None and proved_equal(formula, truth):
            evidence = Evidence.SYMBOLIC_IDENTITY
            digits = shared_digits(computed[quantity], correct) if truth.has(Tail) else None
        comparisons.append(Comparison(quantity, evidence, computed[quantity], correct, digits))
    return tuple(comparisons)
