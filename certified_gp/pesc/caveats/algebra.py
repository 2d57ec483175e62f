"""The sympy functions that the equations are written in, and substitution of numbers into them.

They stay unevaluated, so a formula keeps the shape it has on the page. `doit()` gives ordinary sympy.
"""

import functools
import itertools
import operator
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import sympy as sp
from sympy.polys.matrices import DomainMatrix
from sympy.polys.matrices.exceptions import DMNonInvertibleMatrixError

Expression: TypeAlias = Any
"""A sympy scalar or matrix."""


class _Inert(sp.Function):  # type: ignore[misc]
    # sympy would otherwise try floating-point evaluation to learn the sign of a constant.
    is_number = False

    def unfolded(self) -> Expression:
        raise NotImplementedError

    def doit(self, **hints: Any) -> Expression:
        return self.unfolded().doit(**hints)


class Inv(_Inert):
    """x^-1, as the papers write it."""

    def unfolded(self) -> Expression:
        return 1 / self.args[0]


class Pdf(_Inert):
    """The standard normal density phi."""

    def unfolded(self) -> Expression:
        return sp.exp(-(self.args[0] ** 2) / 2) / sp.sqrt(2 * sp.pi)


class Cdf(_Inert):
    """The standard normal distribution function Phi."""

    def unfolded(self) -> Expression:
        return sp.erfc(-self.args[0] / sp.sqrt(2)) / 2


class Tail(_Inert):
    """Tail(k, z) is the integral of t^k phi(t) from z to infinity. Every true moment is made of these."""

    def unfolded(self) -> Expression:
        """By parts, with phi' = -t phi."""
        order, z = self.args
        if order < 2:
            return Pdf(z) if order else Cdf(-z)
        return z ** (order - 1) * Pdf(z) + (order - 1) * Tail(order - 2, z).unfolded()


class Excess(_Inert):
    """Excess(sign, eta, mu, v) is E max(0, sign (f - eta)) for f ~ N(mu, v), where sign is 1 or -1."""

    def unfolded(self) -> Expression:
        sign, eta, mu, v = self.args
        gain = sign * (mu - eta)
        return sp.Max(0, gain) if v == 0 else integral_above(x, gain, v)


class Power(_Inert):
    """A power left alone: sympy would expand 2^0.99, with 0.99 a double, into a number of 2^53 bits."""

    def unfolded(self) -> Expression:
        return sp.Pow(*self.args, evaluate=False)


x = sp.Dummy("x", real=True)
"""The variable of integration."""
_LARGEST_ROOT = 16


def log_density(mean: Expression, variance: Expression) -> Expression:
    """log N(x | mean, variance)."""
    return -((x - mean) ** 2) / (2 * variance) - sp.log(2 * sp.pi * variance) / 2


def integral_above(polynomial: Expression, mean: Expression, variance: Expression) -> Expression:
    """The integral over x ≥ 0 of a polynomial in x times N(x | mean, variance)."""
    standard = polynomial.xreplace({x: mean + sp.sqrt(variance) * x})
    total, order = sp.S.Zero, 0
    while standard != 0:
        total += standard.xreplace({x: sp.S.Zero}) * Tail(order, -mean / sp.sqrt(variance))
        order += 1
        standard = standard.diff(x) / order
    return total


def integral_below(polynomial: Expression, mean: Expression, variance: Expression) -> Expression:
    """The same over x < 0."""
    return integral_above(polynomial.xreplace({x: -x}), -mean, variance)


def bind(expression: Expression, value_of: Callable[[str], Expression]) -> Expression:
    """`expression` with each symbol replaced by its value, and its sums and matrix products carried out.

    Raises ZeroDivisionError where it divides by zero: sympy's own substitution would turn 1/(1/0) into 0.
    """
    known: dict[Expression, Expression] = {}

    def visit(node: Expression) -> Expression:
        if node not in known:
            known[node] = replace(node)
        return known[node]

    def replace(node: Expression) -> Expression:
        if isinstance(node, sp.Symbol):
            return value_of(node.name)
        if isinstance(node, sp.MatrixSymbol):
            return _dense(value_of(node.name))
        if isinstance(node, sp.Indexed):
            array, place = value_of(node.base.name), tuple(map(visit, node.indices))
            return array[place if node.rank > 1 else place[0]]
        if isinstance(node, sp.Sum):
            names = [index.name for index in node.variables]
            ranges = [map(sp.Integer, range(visit(first), visit(last) + 1)) for _, first, last in node.limits]
            places = (dict(zip(names, place, strict=True)) for place in itertools.product(*ranges))
            return sp.Add(*(term(node.function, place) for place in places))
        if isinstance(node, sp.MatrixExpr | sp.Trace):
            return _matrix_operation(node, [visit(each) for each in node.args])
        return _scalar_operation(node, [visit(each) for each in node.args]) if node.args else node

    def term(summand: Expression, indices: Mapping[str, Expression]) -> Expression:
        return bind(summand, lambda name: indices[name] if name in indices else value_of(name))

    return visit(expression)


def _scalar_operation(node: Expression, arguments: list[Expression]) -> Expression:
    if isinstance(node, Inv):
        return _power(arguments[0], -1)
    if node.is_Pow:
        return _power(*arguments)
    if isinstance(node, Excess):
        return Excess(*arguments).unfolded()
    if isinstance(node, sp.log):
        return sp.log(*arguments, evaluate=arguments[0] == 1)
    return node.func(*arguments)


def _dense(matrix: Expression) -> DomainMatrix:
    """In this form sympy hands rational matrices to FLINT, which is far faster than its own arithmetic."""
    return matrix if isinstance(matrix, DomainMatrix) else matrix.to_DM().to_field().to_dense()


def _matrix_operation(node: Expression, arguments: list[Expression]) -> Expression:
    if isinstance(node, sp.Identity):
        return _dense(sp.eye(arguments[0]))
    if isinstance(node, sp.Inverse):
        try:
            return arguments[0].inv()
        except DMNonInvertibleMatrixError:
            raise ZeroDivisionError from None
    if isinstance(node, sp.Transpose):
        return arguments[0].transpose()
    if isinstance(node, sp.Trace):
        return arguments[0].to_Matrix().trace()
    if isinstance(node, sp.MatAdd):
        return functools.reduce(operator.add, arguments)
    if not isinstance(node, sp.MatMul):
        raise TypeError(f"{node.func.__name__} is not a supported matrix operation")
    product = functools.reduce(operator.mul, (each for each in arguments if isinstance(each, DomainMatrix)))
    factor = sp.Mul(*(each for each in arguments if not isinstance(each, DomainMatrix)))
    return product if factor == 1 else _dense(factor * sp.eye(product.shape[0])) * product


def _power(base: Expression, exponent: Expression) -> Expression:
    if base == 0 and exponent < 0:
        raise ZeroDivisionError
    if base != 1 and isinstance(exponent, sp.Rational) and exponent.q > _LARGEST_ROOT:
        return Power(base, exponent)
    return base**exponent


def inlined(expression: Expression, formulas: Mapping[str, Expression]) -> Expression:
    """`expression` in terms of the inputs alone, by putting in each named quantity's formula."""
    named = {each for each in expression.atoms(sp.Symbol, sp.MatrixSymbol) if each.name in formulas}
    return expression.xreplace({each: inlined(formulas[each.name], formulas) for each in named})
