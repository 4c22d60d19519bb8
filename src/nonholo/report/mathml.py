"""A formula for the report, from SymPy's printer."""

from collections.abc import Mapping
from html import escape
from typing import Any

import sympy
from sympy.printing.mathml import MathMLPresentationPrinter

from nonholo.equations.as_sympy import as_sympy
from nonholo.equations.expressions import Expression
from nonholo.evaluation.formulas import Formula

MOST_SUMMANDS = 200  # that are shown


class _Printer(MathMLPresentationPrinter):
    """SymPy would write a name as it is, and take it apart. A user's must stay text."""

    def _element(self, tag: str, *children: Any) -> Any:
        element = self.dom.createElement(tag)
        for child in children:
            element.appendChild(
                self.dom.createTextNode(escape(child)) if isinstance(child, str) else child
            )
        return element

    def _print_Symbol(self, symbol: Any, style: str = "plain") -> Any:
        if symbol.name.endswith("_dot"):  # an accent would vanish without a font for mathematics
            return self._element(
                "mover", self._element("mi", symbol.name[:-4]), self._element("mo", "•")
            )
        if symbol.name[:2] in ("p_", "Q_"):
            return self._element(
                "msub", *(self._element("mi", x) for x in symbol.name.split("_", 1))
            )
        return self._element("mi", symbol.name)

    def _print_Float(self, number: Any) -> Any:
        return self._element("mn", f"{float(number):.5g}".replace("-", "−"))


def as_mathml(formula: Formula, spellings: Mapping[str, str]) -> list[str]:
    """In pieces, between which a line may break."""

    def printed(expression: Expression) -> str:
        text: str = _Printer({"order": "none"}).doprint(
            sympy.sympify(as_sympy(expression, spellings))
        )
        return text.replace("<mo>&InvisibleTimes;</mo>", '<mspace width="0.2em"/>')

    pieces, summands = [printed(formula.left) + "<mo>=</mo>"], formula.short_right.summands()
    for summand in summands[:MOST_SUMMANDS]:
        negative = summand.factors()[0].is_number and summand.factors()[0].value < 0
        sign = (
            '<mo form="infix">−</mo>' if negative else '<mo form="infix">+</mo>' * (len(pieces) > 1)
        )
        pieces.append(sign + printed(-summand if negative else summand))
    if not summands or len(summands) > MOST_SUMMANDS:
        pieces.append("<mo>+</mo><mo>…</mo>" if summands else "<mn>0</mn>")
    return [f'<math displaystyle="true">{piece}</math>' for piece in pieces]
