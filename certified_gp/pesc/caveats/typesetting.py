"""Formulas as plain text and as LaTeX, and values to as many digits as it takes to tell them apart."""

from collections.abc import Callable, Mapping
from typing import Any

import sympy as sp
from sympy.printing.latex import LatexPrinter
from sympy.printing.str import StrPrinter

from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import brief
from certified_gp.pesc.caveats.algebra import Expression
from certified_gp.pesc.caveats.inputs import spelled

_LATEX_NAMES = {
    "mc": "m_c",
    "vc": "v_c",
    "d1": "d_1",
    "d2": "d_2",
    "dv": "d_v",
    "eps": r"\epsilon",
    "kxx": "k(x,x)",
    "kxs": r"k(x,x_\star)",
    "kstar": r"k_\star",
    "last": r"e_\star",
    "noise": r"\nu",
    "vstar": r"v^\star",
    "variance2": r"\mathrm{variance}_2",
}


class _PaperOrder:
    """What both printers do alike."""

    _print: Callable[[Expression], str]

    def _as_ordered_terms(self, total: Expression, order: Any = None) -> list[Expression]:
        """The terms of a sum in about the papers' order, which sympy does not keep."""

        def place(term: Expression) -> tuple[Any, ...]:
            size = len(term.free_symbols) * (1 if total.is_Matrix else -1)
            return (
                bool(term.could_extract_minus_sign()),
                term.is_number,
                not term.has(sp.Sum),
                size,
                str(term),
            )

        return sorted(total.args, key=place)

    def _print_Trace(self, node: Expression) -> str:
        return self._print(node.arg)


def _gain(excess: Expression) -> Expression:
    sign, eta, _, _ = excess.args
    return sign * (sp.Symbol("f") - eta)


class _Plain(_PaperOrder, StrPrinter):  # type: ignore[misc]
    def _print_Inv(self, node: Expression) -> str:
        inner = node.args[0]
        return f"{inner}^-1" if inner.is_symbol else f"({self._print(inner)})^-1"

    _print_Inverse = _print_Inv

    def _print_Pdf(self, node: Expression) -> str:
        return f"phi({self._print(node.args[0])})"

    def _print_Cdf(self, node: Expression) -> str:
        return f"Phi({self._print(node.args[0])})"

    def _print_Excess(self, node: Expression) -> str:
        return f"E[max(0, {self._print(_gain(node))})]"

    def _print_Transpose(self, node: Expression) -> str:
        return f"{node.arg}'"

    def _print_Exp1(self, node: Expression) -> str:
        return "e"


class _Latex(_PaperOrder, LatexPrinter):  # type: ignore[misc]
    def _print_Symbol(self, node: Expression, style: str = "plain") -> str:
        usual = str(super()._print_Symbol(node))
        is_word = node.name.isalpha() and len(usual) > 1 and usual == node.name
        return _LATEX_NAMES.get(node.name, rf"\mathrm{{{usual}}}" if is_word else usual)

    def _print_Inv(self, node: Expression) -> str:
        inner = node.args[0]
        text = self._print(inner)
        return f"{text}^{{-1}}" if inner.is_Symbol else rf"\left\lbrace {text} \right\rbrace^{{-1}}"

    def _print_Pdf(self, node: Expression) -> str:
        return rf"\phi({self._print(node.args[0])})"

    def _print_Cdf(self, node: Expression) -> str:
        return rf"\Phi({self._print(node.args[0])})"

    def _print_Excess(self, node: Expression) -> str:
        return rf"\int \max(0, {self._print(_gain(node))}) \, \mathcal{{N}}(f \mid \mu, v) \, df"

    def _print_Identity(self, node: Expression) -> str:
        return "I"


def plain(formula: Expression) -> str:
    return str(_Plain().doprint(formula)).replace("**", "^")


def latex(formula: Expression) -> str:
    return str(_Latex({"mul_symbol": r"\,"}).doprint(formula))


def inputs_text(inputs: Mapping[str, Any]) -> str:
    """Exact inputs in the form that `--set` reads."""

    def text(value: Any) -> str:
        if isinstance(value, str):
            return value
        return (";" if isinstance(value[0], list) else ",").join(map(text, value))

    return "  ".join(f"{name}={text(value)}" for name, value in spelled(inputs).items())


def value_text(value: Enclosure | None, digits: int = 9) -> str:
    """A short exact value as it is, another rounded after `≈`, and a poorly known one as its enclosure."""
    if value is None:
        return "no value"
    if value.width == 0 and max(abs(value.low.numerator), value.low.denominator) < 10**6:
        return str(value.low)
    if value.width * 10 ** (digits + 1) > value.magnitude:
        return str(value)
    return f"≈ {brief(value.midpoint, digits)}"


def pair_text(first: Enclosure | None, second: Enclosure | None) -> tuple[str, str]:
    """Two values, with more digits if they differ only further on."""
    if first is not None and second is not None and not first.overlaps(second):
        for digits in range(9, 1000):
            if value_text(first, digits) != value_text(second, digits):
                return value_text(first, digits), value_text(second, digits)
    return value_text(first), value_text(second)
