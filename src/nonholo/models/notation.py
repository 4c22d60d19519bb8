"""Terms in words and signs. A name is always built into them, never parsed."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from nonholo.models.functions import expression_of, with_constants
from nonholo.models.terms import Factor, Product, Term, with_motion

TEXT = {
    "name": "{}",
    "number": "{}",
    "sign": " {} ",
    "comma": ", ",
    "times": " ",
    "power": "{}^{}",
    "q": "{}",
    "qdot": "{}_dot",
    "p": "p_{}",
    "force": "Q_{}",
    "sin": "sin({})",
    "cos": "cos({})",
    "inverse": "(1/{})",
    "group": "({})",
    "abs": "|{}|",
    "call": "{}({})",
    "raised": "{}^{}",
    "tanh": "tanh({}/{})",
}
PYTHON = TEXT | {"times": "*", "power": "{}**{}", "abs": "abs({})"}
LAWS = {"viscous": "viscous friction", "quadratic": "quadratic drag", "dry": "dry friction"}


@dataclass(frozen=True)
class Notation:
    """Writes in these `patterns`."""

    patterns: dict[str, str]
    coordinates: Sequence[str]
    inputs: Sequence[str] = ()

    def term(self, term: Term) -> str:
        """The name of its coefficient, or the part to which a network's unit adds."""
        (product, velocities, _), *others = term.monomials
        on = " and ".join(dict.fromkeys(self.coordinates[index] for index in velocities))
        if term.origin == "network":
            part = (
                f"the {'mass of' if term.is_mass else 'force on'} {on}" if on else "the potential"
            )
            return f"{part}, by {' and '.join(self.variable(*x) for x in product[0].variables)}"
        if term.role in ("lagrangian", "constraint"):
            owner = "L" if term.role == "lagrangian" else f"constraint {term.number + 1}"
            return f"{owner}: {self.speed(term)}"
        force = self.inputs[term.number] if term.role == "input" else LAWS[term.role]
        return f"{force} along {self.speed(term)}" if product or others else f"{force} on {on}"

    def write(self, pattern: str, *parts: object) -> str:
        return self.patterns[pattern].format(*parts)

    def name(self, name: str) -> str:
        return self.write("name", name)

    def variable(self, kind: str, index: int) -> str:
        name = self.name((self.inputs if kind == "u" else self.coordinates)[index])
        return self.write("qdot", name) if kind == "v" else name

    def times(self, *parts: str) -> str:
        return self.patterns["times"].join(filter(None, parts))

    def product(self, product: Product) -> str:
        parts = []
        for factor, power in Counter(product).items():
            own = self._function(factor) if factor.text else self._factor(factor)
            parts.append(self.write("power", own, power) if power > 1 else own)
        return self.times(*parts)

    def product_of(self, term: Term) -> str:
        return self.product(with_motion(term.monomials[0]))

    def sum(self, terms: Iterable[tuple[float, str]]) -> list[str]:
        """In pieces, between which a line may break."""
        pieces: list[str] = []
        for coefficient, rest in terms:
            digits = f"{abs(coefficient):.5g}"
            sign = self.write("sign", "−" if coefficient < 0 else "+") * (
                coefficient < 0 or bool(pieces)
            )
            number = "" if digits == "1" and rest else self.write("number", digits)
            pieces.append(sign + self.times(number, rest))
        return pieces or [self.write("number", 0)]

    def speed(self, term: Term) -> str:
        return "".join(self.sum((x.sign, self.product(with_motion(x))) for x in term.monomials))

    def size(self, term: Term) -> str:
        """What a force has beside its coefficient and its function."""
        if term.role in ("input", "force"):
            return self.variable("u", term.number) if term.role == "input" else ""
        speed = self.speed(term)
        group = self.write("group", speed) if len(term.monomials) > 1 else speed
        if term.role == "dry":
            return self.write("tanh", group, self.write("number", f"{term.creep:.3g}"))
        return self.times(group, self.write("abs", speed) * (term.role == "quadratic"))

    def _factor(self, factor: Factor) -> str:
        sign = self.write("sign", "+" if factor.sign > 0 else "−")
        argument = sign.join(self.variable("q", x) for x in factor.coordinates)
        if factor.origin:
            argument += self.write("sign", "−" if factor.origin > 0 else "+")
            argument = self.write(
                "group", argument + self.write("number", f"{abs(factor.origin):.15g}")
            )
        return self.write(factor.kind, argument)

    def _function(self, factor: Factor) -> str:
        expression = expression_of(factor.text)
        return "" if expression == 1 else self._written(expression, factor, 1)

    def _written(self, x: Any, factor: Factor, binding: int) -> str:
        """In brackets where it stands within a product (`binding` 1) or under a power (2)."""
        if x.is_Symbol and x.name[0] != "c":
            return self.variable(x.name[0], int(x.name[1:]))
        x = with_constants(x, factor.constants)
        if not x.free_symbols or x.is_Add or x.is_Mul:
            terms = [
                (float(c), self.times(*(self._written(z, factor, 1) for z in rest)))
                for c, rest in map(_number_and_factors, x.as_ordered_terms())
            ]
            loose = len(terms) > 1 or terms[0][0] < 0 or (binding > 1 and terms[0][1])
            own = "".join(self.sum(terms)).strip()
            return self.write("group", own) if binding and loose else own
        if x.is_Pow:
            power = self.write("raised", *(self._written(y, factor, 2) for y in x.args))
            return self.write("group", power) if binding > 1 else power
        name = type(x).__name__
        inside = self.patterns["comma"].join(self._written(y, factor, 0) for y in x.args)
        return self.write("abs", inside) if name == "abs" else self.write("call", name, inside)


def _number_and_factors(product: Any) -> tuple[Any, list[Any]]:
    factors = product.as_ordered_factors()
    number = math.prod(x for x in factors if not x.free_symbols)
    return number, [x for x in factors if x.free_symbols]
