"""Expressions as text: for reading, or to be parsed again. A name is built in, never parsed."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from nonholo.equations.expressions import Expression, multiply

SUM, PRODUCT, POWER = range(3)  # how tightly a place binds what stands in it


@dataclass(frozen=True)
class Writer:
    """`names` has the spelling of each numbered variable.

    With `exact`, the text has every digit and parses to the same expression.
    """

    names: Mapping[str, str] = field(default_factory=dict)
    exact: bool = False

    def __call__(self, expression: Expression, place: int = SUM) -> str:
        arguments, first = expression.arguments, expression.factors()[0]
        negative = first.is_number and first.value < 0
        if expression.operation == "add" or negative:
            return self._bracketed(" ".join(self.pieces(expression)), place > SUM)
        if expression.shorthand:
            return expression.shorthand
        match expression.operation:
            case "number":
                return self._number(expression.value)
            case "name":
                return str(self.names.get(expression.value, expression.value))
            case "multiply":
                return self._bracketed(self._product(expression), place > PRODUCT)
            case "power":
                sign = "**" if self.exact else "^"
                text = sign.join(self(x, POWER) for x in arguments)
                return self._bracketed(text, place > PRODUCT)
            case "reciprocal":
                return f"(1/{self(arguments[0], POWER)})"
            case "abs" if not self.exact:
                return f"|{self(arguments[0])}|"
        return f"{expression.operation}({', '.join(map(self, arguments))})"

    def pieces(self, expression: Expression) -> list[str]:
        """Each summand with its sign. A line may break between them."""
        pieces: list[str] = []
        for summand in expression.summands():
            first = summand.factors()[0]
            if first.is_number and first.value < 0:
                pieces.append(f"{'-' if self.exact else '−'} {self(-summand, PRODUCT)}")
            else:
                pieces.append(f"+ {self(summand)}" if pieces else self(summand))
        return pieces or ["0"]

    def _number(self, value: float) -> str:
        if self.exact:
            return repr(value).removesuffix(".0")
        # An origin such as that of a map is round, and is shown whole.
        return f"{value:.0f}" if value % 1 == 0 and value < 1e9 else f"{value:.5g}"

    def _product(self, product: Expression) -> str:
        above, below = [], []
        for factor in product.factors():
            exponent = factor.arguments[-1]
            if factor.operation == "power" and exponent.is_number and exponent.value < 0:
                below.append(factor.arguments[0] ** -exponent)
            else:
                above.append(self(factor, PRODUCT))
        if above[:1] == ["1"] and len(above) > 1:
            del above[0]
        text = ("*" if self.exact else " ").join(above) or "1"
        if not below:
            return text
        return f"{text}/{self(multiply(*below), POWER if len(below) > 1 else PRODUCT)}"

    @staticmethod
    def _bracketed(text: str, needed: bool) -> str:
        return f"({text})" if needed else text
