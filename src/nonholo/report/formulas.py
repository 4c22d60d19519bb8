"""A formula as text, as MathML and as SymPy. A name is always built into it, never parsed."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

from nonholo.evaluation.formulas import Formula, forces_on, with_motion
from nonholo.models.terms import Equations, Factor, Product, Term


class Equation(NamedTuple):
    """`lhs` = `rhs` as SymPy expressions, with the relative RMS `error` on held-out data.

    The symbols are named as a recording's columns are: x, x_dot and p_x. Q_x is the force on x.
    """

    kind: str  # "constraint", "hamiltonian", "lagrangian" or "force"
    lhs: Any
    rhs: Any
    error: float

    def __repr__(self) -> str:
        return f"{self.lhs} = {self.rhs.evalf(6)}    (held-out error {self.error:.1e})"

    @property
    def expression(self) -> Any:
        """What is zero for a constraint, without any divisor; and otherwise the right side."""
        if self.kind != "constraint":
            return self.rhs
        above, below = self.rhs.as_numer_denom()
        return self.lhs * below - above


def _fenced(inside: str, left: str = "(", right: str = ")") -> str:
    return f'<mo stretchy="false">{left}</mo>{inside}<mo stretchy="false">{right}</mo>'


TEXT = {
    "name": "{}",
    "number": "{}",
    "sign": " {} ",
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
    "tanh": "tanh({}/{})",
}
MATHML = {
    "name": "<mi>{}</mi>",
    "number": "<mn>{}</mn>",
    "sign": '<mo form="infix">{}</mo>',
    "times": '<mspace width="0.2em"/>',
    "power": "<msup>{}<mn>{}</mn></msup>",
    "q": "{}",
    "qdot": "<mover>{}<mo>•</mo></mover>",  # an accent vanishes without a maths font
    "p": "<msub><mi>p</mi>{}</msub>",
    "force": "<msub><mi>Q</mi>{}</msub>",
    "sin": f"<mrow><mi>sin</mi>{_fenced('{}')}</mrow>",
    "cos": f"<mrow><mi>cos</mi>{_fenced('{}')}</mrow>",
    "inverse": "<mfrac><mn>1</mn>{}</mfrac>",
    "group": _fenced("{}"),
    "abs": _fenced("{}", "|", "|"),
    "tanh": f"<mi>tanh</mi>{_fenced('{}<mo>/</mo>{}')}",
}


@dataclass(frozen=True)
class Notation:
    """Writes in these `patterns`. An equation comes in pieces, between which a line may break."""

    patterns: dict[str, str]
    coordinates: Sequence[str]
    inputs: Sequence[str] = ()

    def formula(self, formula: Formula) -> list[str]:
        """A divisor is shown as a factor on the left, where its zeros do no harm."""
        left = self._name(formula.subject)
        if formula.solved is not None:
            left = self._product((*formula.divisor, Factor("qdot", formula.solved)))
        return self._equation(
            left, zip(formula.coefficients, map(self._product, formula.products), strict=True)
        )

    def forces(self, equations: Equations) -> list[list[str]]:
        return [
            self._equation(
                self._write("force", self._name(name)),
                ((c, self._times(self._product(x), self._size(term))) for c, x, term in own),
            )
            for index, name in enumerate(self.coordinates)
            if (own := forces_on(equations, index))
        ]

    def term(self, term: Term) -> str:
        """The name of its coefficient."""
        if term.role in ("lagrangian", "constraint"):
            owner = "L" if term.role == "lagrangian" else f"constraint {term.number + 1}"
            return f"{owner}: {self._speed(term)}"
        force = self.inputs[term.number] if term.role == "input" else f"{term.role} friction"
        return f"{force} along {self._speed(term)}"

    def _write(self, pattern: str, *parts: object) -> str:
        return self.patterns[pattern].format(*parts)

    def _name(self, name: str) -> str:
        return self._write("name", escape(name) if self.patterns is MATHML else name)

    def _times(self, *parts: str) -> str:
        return self.patterns["times"].join(filter(None, parts))

    def _product(self, product: Product) -> str:
        parts = []
        for factor, power in Counter(product).items():
            sign = self._write("sign", "+" if factor.sign > 0 else "−")
            names = (self._name(self.coordinates[index]) for index in factor.coordinates)
            own = self._write(factor.kind, sign.join(names))
            parts.append(self._write("power", own, power) if power > 1 else own)
        return self._times(*parts)

    def _sum(self, terms: Iterable[tuple[float, str]]) -> list[str]:
        pieces: list[str] = []
        for coefficient, rest in terms:
            digits = f"{abs(coefficient):.5g}"
            sign = self._write("sign", "−" if coefficient < 0 else "+") * (
                coefficient < 0 or bool(pieces)
            )
            number = "" if digits == "1" and rest else self._write("number", digits)
            pieces.append(sign + self._times(number, rest))
        return pieces or [self._write("number", 0)]

    def _equation(self, left: str, terms: Iterable[tuple[float, str]]) -> list[str]:
        return [left + self._write("sign", "="), *self._sum(terms)]

    def _speed(self, term: Term) -> str:
        return "".join(self._sum((x.sign, self._product(with_motion(x))) for x in term.monomials))

    def _size(self, term: Term) -> str:
        if term.role == "input":
            return self._name(self.inputs[term.number])
        speed = self._speed(term)
        group = self._write("group", speed) if len(term.monomials) > 1 else speed
        if term.role == "dry":
            return self._write("tanh", group, self._write("number", f"{term.creep:.3g}"))
        return self._times(group, self._write("abs", speed) * (term.role == "quadratic"))


def as_line(pieces: list[str]) -> str:
    return " ".join("".join(pieces).split())


def as_mathml(pieces: list[str]) -> list[str]:
    return [f'<math displaystyle="true">{piece}</math>' for piece in pieces]


def _sympy_product(names: Sequence[str]) -> Callable[[Product], Any]:
    import sympy  # slow to import, and needed nowhere else

    def value(factor: Factor) -> Any:
        if factor.kind in ("qdot", "p"):
            return sympy.Symbol(TEXT[factor.kind].format(names[factor.index]))
        q = sympy.Symbol(names[factor.index]) + factor.sign * sympy.Symbol(names[factor.other])
        return {"q": q, "sin": sympy.sin(q), "cos": sympy.cos(q), "inverse": 1 / q}[factor.kind]

    return lambda product: sympy.Mul(*map(value, product))


def as_sympy(formula: Formula, names: Sequence[str]) -> Equation:
    import sympy

    value, terms = _sympy_product(names), zip(formula.coefficients, formula.products, strict=True)
    rhs = sympy.Add(*(sympy.Float(float(c)) * value(x) for c, x in terms)) / value(formula.divisor)
    if formula.solved is not None:
        return Equation("constraint", value((Factor("qdot", formula.solved),)), rhs, formula.error)
    kind = "hamiltonian" if formula.subject == "H" else "lagrangian"
    return Equation(kind, sympy.Symbol(formula.subject), rhs, formula.error)


def forces_as_sympy(
    equations: Equations, names: Sequence[str], inputs: Sequence[str], error: float
) -> list[Equation]:
    import sympy

    value = _sympy_product(names)

    def size(term: Term) -> Any:
        if term.role == "input":
            return sympy.Symbol(inputs[term.number])
        speed = sympy.Add(*(x.sign * value(with_motion(x)) for x in term.monomials))
        if term.role == "dry":
            return sympy.tanh(speed / term.creep)
        return speed if term.role == "viscous" else speed * sympy.Abs(speed, evaluate=False)

    return [
        Equation(
            "force",
            sympy.Symbol(f"Q_{name}"),
            sympy.Add(*(c * value(x) * size(term) for c, x, term in own)),
            error,
        )
        for index, name in enumerate(names)
        if (own := forces_on(equations, index))
    ]
