"""A formula as text, as MathML and as SymPy. A name is always built into it, never parsed."""

from collections.abc import Callable, Iterable, Sequence
from html import escape
from typing import Any, NamedTuple

from nonholo.evaluation.formulas import Formula, forces_on
from nonholo.models.functions import expression_of
from nonholo.models.notation import TEXT, Notation
from nonholo.models.terms import Equations, Factor, Product, Term, with_motion


class Equation(NamedTuple):
    """`lhs` = `rhs` as SymPy expressions, with the relative RMS `error` on held-out data.

    The symbols are named as a recording's columns are: x, x_dot and p_x. Q_x is the force on x.
    """

    kind: str  # "constraint", "hamiltonian", "lagrangian", "force", "motion" or "actuator"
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


MATHML = {
    "name": "<mi>{}</mi>",
    "number": "<mn>{}</mn>",
    "sign": '<mo form="infix">{}</mo>',
    "comma": "<mo>,</mo>",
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
    "call": f"<mrow><mi>{{}}</mi>{_fenced('{}')}</mrow>",
    "raised": "<msup><mrow>{}</mrow><mrow>{}</mrow></msup>",
    "tanh": f"<mi>tanh</mi>{_fenced('{}<mo>/</mo>{}')}",
}


class Printer(Notation):
    """An equation comes in pieces, between which a line may break. A network is only named."""

    def name(self, name: str) -> str:
        return super().name(escape(name) if self.patterns is MATHML else name)

    def formula(self, formula: Formula) -> list[str]:
        """A divisor is shown as a factor on the left, where its zeros do no harm."""
        left, count = self.name(formula.subject), len(formula.products) - formula.units
        if formula.solved is not None:
            velocity = [Factor("qdot", formula.solved)] * (formula.subject == "qdot")
            left = self.product((*formula.divisor, *velocity))
        terms = zip(formula.coefficients, map(self.product, formula.products[:count]), strict=False)
        return self._equation(left, [*terms], formula.products[count:])

    def forces(self, equations: Equations) -> list[list[str]]:
        return [
            self._equation(
                self.write("force", self.name(name)),
                [
                    (c, self.times(self.product(x), self.size(term)))
                    for c, x, term in own
                    if term.origin != "network"
                ],
                [x for _, x, term in own if term.origin == "network"],
            )
            for index, name in enumerate(self.coordinates)
            if (own := forces_on(equations, index))
        ]

    def _equation(
        self, left: str, terms: list[tuple[float, str]], units: Iterable[Product]
    ) -> list[str]:
        def named(function: Factor, *velocities: Factor) -> str:
            inside = self.patterns["comma"].join(self.variable(*x) for x in function.variables)
            return self.times(self.write("call", "network", inside), self.product(velocities))

        networks = [(1.0, x) for x in dict.fromkeys(named(*unit) for unit in units)]
        return [left + self.write("sign", "="), *self.sum(terms + networks)]


def as_line(pieces: list[str]) -> str:
    return " ".join("".join(pieces).split())


def as_mathml(pieces: list[str]) -> list[str]:
    return [f'<math displaystyle="true">{piece}</math>' for piece in pieces]


def _sympy_product(names: Sequence[str], inputs: Sequence[str] = ()) -> Callable[[Product], Any]:
    import sympy  # slow to import

    from nonholo.models.parsing import with_sympy_functions

    def value(factor: Factor) -> Any:
        if factor.text:
            spelled = Notation(TEXT, names, inputs).variable
            own = {f"{kind}{k}": sympy.Symbol(spelled(kind, k)) for kind, k in factor.variables}
            own |= {f"c{k}": sympy.Float(c) for k, c in enumerate(factor.constants)}
            symbols = {sympy.Symbol(name): x for name, x in own.items()}
            return with_sympy_functions(expression_of(factor.text).xreplace(symbols))
        if factor.kind in ("qdot", "p"):
            return sympy.Symbol(TEXT[factor.kind].format(names[factor.index]))
        q = sympy.Symbol(names[factor.index]) + factor.sign * sympy.Symbol(names[factor.other])
        q = sympy.Add(q, -factor.origin) if factor.origin else q
        return {"q": q, "sin": sympy.sin(q), "cos": sympy.cos(q), "inverse": 1 / q}[factor.kind]

    return lambda product: sympy.Mul(*map(value, product))


def as_sympy(formula: Formula, names: Sequence[str]) -> Equation:
    import sympy

    value, terms = _sympy_product(names), zip(formula.coefficients, formula.products, strict=True)
    rhs = sympy.Add(*(sympy.Float(float(c)) * value(x) for c, x in terms))
    if formula.subject == "term":
        return Equation("constraint", value(formula.divisor), rhs, formula.error)
    rhs /= value(formula.divisor)
    if formula.solved is not None:
        return Equation("constraint", value((Factor("qdot", formula.solved),)), rhs, formula.error)
    kind = "hamiltonian" if formula.subject == "H" else "lagrangian"
    return Equation(kind, sympy.Symbol(formula.subject), rhs, formula.error)


def forces_as_sympy(
    equations: Equations, names: Sequence[str], inputs: Sequence[str], error: float
) -> list[Equation]:
    import sympy

    value = _sympy_product(names, inputs)

    def size(term: Term) -> Any:
        if term.role == "force":
            return 1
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
