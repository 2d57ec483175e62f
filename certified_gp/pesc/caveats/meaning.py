"""What PESC's conditions do and do not mean, each shown on an example small enough to follow by hand."""

import itertools
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import sympy as sp

from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.pesc.caveats import catalogue
from certified_gp.pesc.caveats.algebra import Expression, integral_above, integral_below, x
from certified_gp.pesc.caveats.identities import proved_equal
from certified_gp.pesc.caveats.inputs import read_inputs
from certified_gp.pesc.caveats.quadrature import narrow_enclosure
from certified_gp.pesc.caveats.typesetting import value_text
from certified_gp.pesc.caveats.verdicts import Verdict, disjoint, proved_effects


@dataclass(frozen=True)
class Remark:
    name: str
    claim: str
    example: str
    values: dict[str, tuple[Enclosure, ...]]
    """What was computed on the example."""
    verdict: Verdict

    def lines(self) -> list[str]:
        return [f"{name}: {', '.join(map(value_text, values))}" for name, values in self.values.items()]

    def to_dict(self) -> dict[str, Any]:
        values = {name: [each.to_json() for each in found] for name, found in self.values.items()}
        return vars(self) | {"values": values, "verdict": self.verdict.value}


def remarks() -> list[Remark]:
    return [
        _boundary_is_feasible(),
        _ties_stay_ties(),
        _tasks_become_dependent(),
        _information_does_not_add(),
        _gaussian_reference_is_inexact(),
        _gradient_need_not_vanish(),
        _doubling_keeps_the_maximiser(),
    ]


def _enclosed(*constants: Expression) -> tuple[Enclosure, ...]:
    found = (narrow_enclosure(sp.S.One * each) for each in constants)
    return tuple(each for each in found if each is not None)


def _shown_if(holds: Any) -> Verdict:
    """An example that fails refutes nothing."""
    return Verdict.CONFIRMED if holds else Verdict.UNDECIDED


def indicators(
    objective: Sequence[int], constraint: Sequence[int], feasible: Callable[[int], bool] = lambda c: c >= 0
) -> list[int]:
    """Gamma(x*) times the product of Psi(x) over all x, for each x*, with Theta(0) = 1 as in the papers."""
    gamma = [int(feasible(c)) for c in constraint]
    return [
        gamma[star]
        * min(g * int(f >= objective[star]) + 1 - g for f, g in zip(objective, gamma, strict=True))
        for star in range(len(objective))
    ]


def _boundary_is_feasible() -> Remark:
    objective, constraint = (0, 1), (0, 1)
    found, strict = indicators(objective, constraint), indicators(objective, constraint, lambda c: c > 0)
    return Remark(
        "boundary",
        "A point with c = 0 is feasible, and can be the minimiser.",
        "Two points, with f = (0, 1) and c = (0, 1).",
        {"indicators": _enclosed(*found), "if c > 0 were required": _enclosed(*strict)},
        _shown_if(found[0] == 1 and strict[0] == 0),
    )


def _ties_stay_ties() -> Remark:
    found = indicators((0, 0, 1, -1), (1, 1, 1, -1))
    return Remark(
        "tie",
        "The indicators mark the set of minimisers. They pick no member of a tie, and are no distribution.",
        "Four points, with f = (0, 0, 1, -1) and c = (1, 1, 1, -1).",
        {"indicators": _enclosed(*found), "their sum": _enclosed(sum(found))},
        _shown_if(sum(found) > 1),
    )


def _tasks_become_dependent() -> Remark:
    def integral(in_f: Expression, in_c: Expression) -> Expression:
        f_below, f_above, c_below, c_above = (
            half(polynomial, sp.S.Zero, sp.S.One)
            for polynomial in (in_f, in_c)
            for half in (integral_below, integral_above)
        )
        return f_above * (c_below + c_above) + f_below * c_below

    one = sp.S.One
    mass = integral(one, one)
    covariance = integral(x, x) / mass - integral(x, one) * integral(one, x) / mass**2
    return Remark(
        "dependence",
        "Knowing the minimiser makes independent tasks dependent. EP's factorised q drops this.",
        "f(x) and c(x) are independent N(0, 1), and x* is feasible with f(x*) = 0. Given that x* is the "
        "minimiser, their covariance is 8/(9 pi).",
        {"covariance of f(x) and c(x)": _enclosed(covariance)},
        _shown_if(proved_equal(covariance.doit(), 8 / (9 * sp.pi))),
    )


def _entropy(outcomes: Iterable[Hashable]) -> Expression:
    """Of equally likely outcomes."""
    counts = Counter(outcomes)
    shares = [sp.Rational(count, counts.total()) for count in counts.values()]
    return -sum(share * sp.log(share) for share in shares)


def _information_does_not_add() -> Remark:
    draws = list(itertools.product((-1, 1), repeat=2))
    minimisers = [indicators((0, f), (1, c)).index(1) for f, c in draws]

    def information(seen: Sequence[Hashable]) -> Expression:
        return _entropy(seen) + _entropy(minimisers) - _entropy(zip(seen, minimisers, strict=True))

    apart = [information(task) for task in zip(*draws, strict=True)]
    summed, together = _enclosed(sum(apart), information(draws))
    return Remark(
        "additivity",
        "So the information in the tasks does not add up: PESC's sum over tasks is an approximation.",
        "One point is known to have f = 0 and c = 1. At a second, f and c are independent, and each is -1 or "
        "1 with equal chance. The values are nats of information about the minimiser.",
        {"from f, from c": _enclosed(*apart), "their sum": (summed,), "from both together": (together,)},
        _shown_if(disjoint(summed, together)),
    )


def _gaussian_reference_is_inexact() -> Remark:
    zero, one = sp.S.Zero, sp.S.One
    mass = integral_above(one, zero, one)
    surprise = x**2 / 2 + sp.log(2 * sp.pi) / 2 + sp.log(mass)
    variance = integral_above(x**2, zero, one) / mass - (integral_above(x, zero, one) / mass) ** 2
    true, fitted = _enclosed(
        integral_above(surprise, zero, one) / mass, sp.log(2 * sp.pi * sp.E * variance) / 2
    )
    return Remark(
        "reference",
        "The rejection-sampling reference in section 4.1 of the 2015 paper fits independent Gaussians to its "
        "samples, so it is not exact information either.",
        "c(x*) is N(0, 1), is known to be feasible, and is observed without noise.",
        {"its entropy": (true,), "that of a Gaussian with its variance": (fitted,)},
        _shown_if(disjoint(true, fitted)),
    )


def _gradient_need_not_vanish() -> Remark:
    objective, constraint = 2 * x - x**2, 2 * x - 1
    feasible = sp.solve_poly_inequality(sp.Poly(constraint, x), ">=")[0].intersect(sp.Interval(0, 1))
    # A polynomial is least at an end of an interval or where its derivative is 0.
    stationary = [root for root in sp.Poly(objective.diff(x), x).real_roots() if root in feasible]
    best = min([feasible.inf, feasible.sup, *stationary], key=lambda point: objective.subs(x, point))
    slope, curvature = (objective.diff(x, order).subs(x, best) for order in (1, 2))
    return Remark(
        "gradient",
        "A constrained minimum need not have zero gradient or positive curvature, so PESC cannot impose "
        "them as unconstrained PES does.",
        "Minimise 2x - x^2 on [0, 1] subject to 2x - 1 ≥ 0.",
        {"minimiser": _enclosed(best), "gradient": _enclosed(slope), "curvature": _enclosed(curvature)},
        _shown_if(slope != 0 and curvature < 0),
    )


def _doubling_keeps_the_maximiser() -> Remark:
    equation = catalogue.equation("M16")
    step = equation.step
    candidates = [read_inputs(step, {"v": 4, "vstar": after}) for after in (3, 1, Fraction(9, 2))]
    printed = _enclosed(*(step.evaluator(values, equation.printed)("score") for values in candidates))
    true = _enclosed(*(step.true_value("score", values) for values in candidates))
    factor = proved_effects(equation).get("score", sp.S.Zero) / sp.Symbol("score")
    return Remark(
        "maximiser",
        "M16 is proved to be twice the true score for any number of tasks and samples, so both rank the "
        "candidates alike.",
        "Three candidates with variance 4, which knowing the minimiser changes to 3, 1 and 9/2.",
        {"printed scores": printed, "true scores": true},
        _shown_if(factor == 2),
    )
