"""A formula as text, as MathML and as SymPy. A name is always built into it, never parsed."""

from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any, NamedTuple

from nonholo.discovery.formulas.terms import Formula, Product


class Equation(NamedTuple):
    """`lhs` = `rhs` as SymPy expressions, with the relative RMS `error` on held-out data.

    The symbols are named as a recording's columns are: x, x_dot and p_x.
    """

    kind: str  # "constraint", "hamiltonian" or "lagrangian"
    lhs: Any
    rhs: Any
    error: float

    def __repr__(self) -> str:
        return f"{self.lhs} = {self.rhs.evalf(6)}    (held-out error {self.error:.1e})"

    @property
    def expression(self) -> Any:
        """What is zero for a constraint, without any divisor; and otherwise H or L itself."""
        if self.kind != "constraint":
            return self.rhs
        above, below = self.rhs.as_numer_denom()
        return self.lhs * below - above


_TEXT = {
    "q": "{}",
    "qdot": "{}_dot",
    "p": "p_{}",
    "sin": "sin({})",
    "cos": "cos({})",
    "inverse": "(1/{})",
}
_ARGUMENT = '<mo stretchy="false">(</mo><mi>{}</mi><mo stretchy="false">)</mo>'
_MATHML = {
    "q": "<mi>{}</mi>",
    "qdot": "<mover><mi>{}</mi><mo>•</mo></mover>",  # an accent vanishes without a maths font
    "p": "<msub><mi>p</mi><mi>{}</mi></msub>",
    "sin": f"<mrow><mi>sin</mi>{_ARGUMENT}</mrow>",
    "cos": f"<mrow><mi>cos</mi>{_ARGUMENT}</mrow>",
    "inverse": "<mfrac><mn>1</mn><mi>{}</mi></mfrac>",
}


def _signed(formula: Formula) -> list[tuple[str, str, Product]]:
    """Each term's sign, its coefficient's digits (none for a one) and its product."""
    terms: list[tuple[str, str, Product]] = []
    for coefficient, product in zip(formula.coefficients, formula.products, strict=True):
        digits = f"{abs(coefficient):.5g}"
        sign = "−" if coefficient < 0 else "+" if terms else ""
        terms.append((sign, "" if digits == "1" and product else digits, product))
    return terms or [("", "0", ())]


def _left(formula: Formula) -> Product:
    """A divisor is shown as a factor here, where its zeros do no harm."""
    return () if formula.solved is None else (*formula.divisor, ("qdot", formula.solved))


def as_text(formula: Formula, names: Sequence[str]) -> str:
    def text(product: Product) -> str:
        powers = Counter(product).items()
        return " ".join(
            _TEXT[k].format(names[i]) + (f"^{n}" if n > 1 else "") for (k, i), n in powers
        )

    left = text(_left(formula)) or formula.subject
    right = " ".join(f"{sign} {digits} {text(x)}" for sign, digits, x in _signed(formula))
    return " ".join(f"{left} = {right}".split())


def as_mathml(formula: Formula, names: Sequence[str]) -> list[str]:
    """In pieces, between which a line may break."""

    def markup(product: Product) -> str:
        factors = [
            (_MATHML[k].format(escape(names[i])), n) for (k, i), n in Counter(product).items()
        ]
        powers = (f"<msup>{x}<mn>{n}</mn></msup>" if n > 1 else x for x, n in factors)
        return "".join(f'<mspace width="0.2em"/>{power}' for power in powers)

    left = markup(_left(formula)) or f"<mi>{escape(formula.subject)}</mi>"
    terms = [
        (f'<mo form="infix">{sign}</mo>' if sign else "") + f"<mn>{digits}</mn>{markup(product)}"
        for sign, digits, product in _signed(formula)
    ]
    return [
        f'<math displaystyle="true">{x}</math>' for x in (f'{left}<mo form="infix">=</mo>', *terms)
    ]


def as_sympy(formula: Formula, names: Sequence[str]) -> Equation:
    import sympy  # slow to import, and needed nowhere else

    def factor(kind: str, index: int) -> Any:
        if kind in ("qdot", "p"):
            return sympy.Symbol(_TEXT[kind].format(names[index]))
        q = sympy.Symbol(names[index])
        return {"q": q, "sin": sympy.sin(q), "cos": sympy.cos(q), "inverse": 1 / q}[kind]

    def value(product: Product) -> Any:
        return sympy.Mul(*(factor(*each) for each in product))

    terms = zip(formula.coefficients, formula.products, strict=True)
    rhs = sympy.Add(*(sympy.Float(float(c)) * value(x) for c, x in terms)) / value(formula.divisor)
    if formula.solved is not None:
        return Equation("constraint", factor("qdot", formula.solved), rhs, formula.error)
    kind = "hamiltonian" if formula.subject == "H" else "lagrangian"
    return Equation(kind, sympy.Symbol(formula.subject), rhs, formula.error)
