"""Symbolic proof that two expressions are equal.

Their difference is written as one ratio of polynomials over the rationals, in which each phi(z), Phi(z),
logarithm, root and matrix product is an unknown of its own. If the numerator vanishes, using only
root^2 = radicand, the two are equal wherever both are defined. If it does not, nothing is claimed.
"""

import functools
import operator
from typing import Any

import sympy as sp
from sympy.polys.fields import FracField

from certified_gp.pesc.caveats.algebra import Cdf, Excess, Expression, Inv, Pdf, Tail


@functools.lru_cache(maxsize=1024)
def proved_equal(first: Expression, second: Expression) -> bool:
    difference = _standard_form(first) - _standard_form(second)
    if difference.is_Rational:
        return bool(difference == 0)
    unknowns = sorted(_unknowns(difference), key=sp.default_sort_key)
    roots = [each for each in unknowns if _is_root(each)]
    field = FracField([sp.Dummy() for _ in unknowns], sp.QQ)
    generators = dict(zip(unknowns, field.gens, strict=True))

    @functools.cache
    def ratio(node: Expression) -> Any:
        if node.is_Rational:
            return field(node)
        if node.is_Add or node.is_Mul:
            return functools.reduce(operator.add if node.is_Add else operator.mul, map(ratio, node.args))
        if node.is_Pow and node.exp.is_Integer:
            return ratio(node.base) ** int(node.exp)
        if _is_root(node):
            # Whole powers of the radicand come out, which keeps the polynomials small.
            return ratio(node.base) ** (node.exp.p // 2) * generators[_root(node.base)]
        return generators[node]

    numerator = ratio(difference).numer
    for root in roots:
        radicand, generator = ratio(root.base), generators[root].numer
        numerator = numerator.prem(generator**2 * radicand.denom - radicand.numer, generator)
    return bool(numerator == 0)


def _is_root(node: Expression) -> bool:
    return bool(node.is_Pow and node.exp.is_Rational and node.exp.q == 2)


def _root(radicand: Expression) -> Expression:
    return sp.Pow(radicand, sp.S.Half, evaluate=False)


@functools.lru_cache(maxsize=4096)
def _unknowns(node: Expression) -> frozenset[Expression]:
    if node.is_Rational:
        return frozenset()
    if node.is_Add or node.is_Mul or (node.is_Pow and node.exp.is_Integer):
        return frozenset().union(*map(_unknowns, node.args))
    return _unknowns(node.base) | {_root(node.base)} if _is_root(node) else frozenset({node})


@functools.lru_cache(maxsize=4096)
def _standard_form(node: Expression) -> Expression:
    """An equal expression, in which unknowns that are plainly the same are spelled the same."""
    if isinstance(node, Inv | Tail | Excess):
        return _standard_form(node.unfolded())
    if isinstance(node, sp.Trace):
        return sp.Trace(node.arg.doit().expand().doit()).doit()
    if isinstance(node, sp.Indexed) or not node.args:
        return node
    if isinstance(node, sp.Sum):
        terms = sp.Add.make_args(sp.expand(_standard_form(node.function)))
        return sp.Add(*(_summed(term, node.limits) for term in terms))
    arguments = [_standard_form(each) for each in node.args]
    if isinstance(node, Pdf | Cdf):
        z = sp.factor(arguments[0])
        if isinstance(node, Pdf):
            return Pdf(-z if z.could_extract_minus_sign() else z)
        return sp.S.Half if z == 0 else 1 - Cdf(-z) if z.could_extract_minus_sign() else Cdf(z)
    if isinstance(node, sp.log):
        return _split_logarithm(*arguments)
    if _is_root(node):
        return sp.cancel(arguments[0]) ** node.exp
    if node.is_Pow and not node.exp.is_Rational:
        return _split_power(*arguments)
    return node.func(*arguments)


def _split_logarithm(argument: Expression) -> Expression:
    """A real logarithm as a sum over its factors. The unknown log(x) stands for log |x|."""
    number, rest = argument.as_coeff_Mul()
    # Trial division only: a user's number may be too long to factor.
    factors = abs(number).factors(limit=1000, use_rho=False, use_pm1=False) | dict(rest.as_powers_dict())
    return sp.Add(*(power * sp.log(factor) for factor, power in factors.items()))


def _split_power(base: Expression, exponent: Expression) -> Expression:
    """(x^i y^j)^(n + c e) as a product of whole powers of x, y, x^e and y^e, for positive x and y."""
    whole, rest = exponent.as_coeff_Add()
    count, symbol = rest.as_coeff_Mul()
    factors = base.as_powers_dict()
    if not all(factor.is_positive for factor in factors):
        return base**exponent
    unknown = sp.Function("power")
    return base**whole * sp.Mul(*(unknown(x, symbol) ** (count * i) for x, i in factors.items()))


def _summed(term: Expression, limits: tuple[Expression, ...]) -> Expression:
    """The sum of one product over constant limits, with all that does not vary taken out of it."""
    constant, varying = term.as_independent(*(index for index, _, _ in limits), as_Add=False)
    used = [limit for limit in limits if varying.has(limit[0])]
    count = sp.Mul(*(last - first + 1 for index, first, last in limits if not varying.has(index)))
    return constant * count * (sp.Sum(varying, *sorted(used, key=str)) if used else varying)
