"""The terms of a found formula. Each has one coefficient, whose key is the term itself."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

from nonholo.components.component import Part
from nonholo.equations.expressions import Expression, add, apply, multiply, name, parameter
from nonholo.equations.parsing import parsed
from nonholo.equations.writing import Writer

FACTOR_KINDS = ("q", "sin", "cos", "inverse", "function")
FRICTION_LAWS = {
    "viscous": "viscous friction",
    "quadratic": "quadratic drag",
    "dry": "dry friction",
    "dry forward": "dry friction forward",
    "dry backward": "dry friction backward",
    "viscous forward": "viscous friction forward",
    "viscous backward": "viscous friction backward",
}
ROLES = ("lagrangian", "constraint", "force", "input", *FRICTION_LAWS)
ORIGINS = ("stated", "", "network")


class Factor(NamedTuple):
    """A function of q[index] + sign · q[other], less any origin in `constants`.

    A "function" is instead any `text`, in which c0, c1, … are the `constants`.
    """

    kind: str
    index: int  # type: ignore[assignment]
    other: int = 0
    sign: int = 0
    text: str = ""
    constants: tuple[float, ...] = ()

    @property
    def variables(self) -> list[str]:
        """Those of a function, such as q0 and v1, in their order there."""
        return [*dict.fromkeys(re.findall(r"\b[qvu]\d+\b", self.text))]

    @property
    def coordinates(self) -> tuple[int, ...]:
        if self.text:
            return tuple(int(x[1:]) for x in self.variables if x[0] != "u")
        return (self.index, self.other) if self.sign else (self.index,)


Product = tuple[Factor, ...]


class Monomial(NamedTuple):
    """A function of q times up to two velocities."""

    product: Product
    velocities: tuple[int, ...] = ()
    sign: int = 1

    def expression(self) -> Expression:
        speeds = (name(f"v{i}") ** count for i, count in Counter(self.velocities).items())
        return multiply(self.sign, product_expression(self.product), *speeds)


class Term(NamedTuple):
    """One term of L, or of the constraint `number`; or a force.

    A force acts along the speed s that its `monomials` add up to: it is ∂s/∂q̇ times the input
    `number`, or times −s, −s |s| or −dry(s), or the half of one of those in which s is positive
    or negative. So friction with a positive coefficient can only take energy out. With a `creep`,
    dry(s) is smoothed to tanh(s / creep).

    The role "force" is ∂s/∂q̇ alone: a steady force, or a network's function on one coordinate.

    Its `origin` is the library, unless it was "stated" or is a unit of the "network".
    """

    role: str
    monomials: tuple[Monomial, ...]
    number: int = 0
    creep: float = 0.0
    origin: str = ""

    @property
    def is_friction(self) -> bool:
        return self.role in FRICTION_LAWS

    @property
    def is_mass(self) -> bool:
        return self.role == "lagrangian" and len(self.monomials[0].velocities) == 2

    @property
    def is_nonlinear(self) -> bool:
        """Whether it is a constraint's, and has two velocities or a function that reads some."""
        linear = 1 if len(self.monomials[0].velocities) == 1 else 0
        return self.role == "constraint" and len(self.velocities) > linear

    @property
    def velocities(self) -> list[int]:
        """Those of its monomials, and those within its function."""
        within = [int(x[1:]) for f in self.factors if f.text for x in f.variables if x[0] == "v"]
        return [*(i for x in self.monomials for i in x.velocities), *within]

    @property
    def factors(self) -> list[Factor]:
        return [factor for monomial in self.monomials for factor in monomial.product]

    @property
    def coordinates(self) -> list[int]:
        """Those on which its functions depend."""
        return [index for factor in self.factors for index in factor.coordinates]

    def expression(self) -> Expression:
        """Without the coefficient. For a force, it is the speed along which that acts."""
        return add(*(x.expression() for x in self.monomials))

    def label(self, spellings: Mapping[str, str]) -> str:
        """The name of its coefficient, or the part to which a network's unit adds."""
        (product, velocities, _), *others = self.monomials
        on = " and ".join(dict.fromkeys(spellings[f"q{index}"] for index in velocities))
        if self.origin == "network":
            part = (
                f"the {'mass of' if self.is_mass else 'force on'} {on}" if on else "the potential"
            )
            return f"{part}, by {' and '.join(spellings[x] for x in product[0].variables)}"
        text = Writer(spellings)(self.expression())
        if self.role in ("lagrangian", "constraint"):
            return (
                f"{'L' if self.role == 'lagrangian' else f'constraint {self.number + 1}'}: {text}"
            )
        force = FRICTION_LAWS.get(self.role, "steady force")
        force = spellings[f"u{self.number}"] if self.role == "input" else force
        return f"{force} along {text}" if product or others else f"{force} on {on}"


@lru_cache(20_000)
def product_expression(product: Product) -> Expression:
    return multiply(*(_factor(factor) ** count for factor, count in Counter(product).items()))


def _factor(factor: Factor) -> Expression:
    if factor.text:
        constants = {f"c{place}": value for place, value in enumerate(factor.constants)}
        return parsed(factor.text).replaced("name", lambda x: constants.get(x, name(x)))
    argument = name(f"q{factor.index}") + factor.sign * name(f"q{factor.other}")
    argument -= sum(factor.constants)
    if factor.kind == "q":
        return argument
    return apply("reciprocal" if factor.kind == "inverse" else factor.kind, argument)


@lru_cache(20_000)
def parts_of(term: Term, lever: Any = None) -> tuple[Part, ...]:
    """`lever` is the key of a `Marker`'s, where the term has one."""
    coefficient, speed = parameter(term), term.expression()
    along = [(x.velocities, x.sign * product_expression(x.product)) for x in term.monomials]
    if lever:
        speed += parameter(lever) * name(f"v{lever[1]}")
        along.append(((lever[1],), parameter(lever)))
    if term.role == "lagrangian":
        return (Part("lagrangian", 0, coefficient * speed),)
    if term.role == "constraint":
        return (Part("constraint", term.number, coefficient * speed),)
    size: Expression | float = 1.0
    if term.role == "input":
        size = name(f"u{term.number}")
    elif term.is_friction:
        size = -_friction(term, speed)
    return tuple(Part("force", index, multiply(coefficient, x, size)) for (index,), x in along)


def _friction(term: Term, speed: Expression) -> Expression:
    law, _, way = term.role.partition(" ")
    if law == "dry":
        sign = apply("tanh", speed / term.creep) if term.creep else apply("dry", speed)
        return (sign + (1 if way == "forward" else -1)) / 2 if way else sign
    if way:
        return apply("max" if way == "forward" else "min", speed, 0)
    return speed * (apply("abs", speed) if law == "quadratic" else 1)


def velocity_pairs(n: int) -> list[tuple[int, ...]]:
    return [*combinations_with_replacement(range(n), 2)]


def constraint_entries(n: int, nonlinear: bool) -> list[tuple[int, ...]]:
    """The velocities that each entry of a constraint multiplies. The last entry is b."""
    pairs = velocity_pairs(n) if nonlinear else []
    return [*((i,) for i in range(n)), *pairs, ()]


def function_of(text: str, *constants: float) -> Product:
    return (Factor("function", 0, text=text, constants=constants),)


def lagrangian_term(product: Product, *velocities: int) -> Term:
    return Term("lagrangian", (Monomial(product, velocities),))


def constraint_term(number: int, product: Product, *velocities: int) -> Term:
    return Term("constraint", (Monomial(product, velocities),), number)


def term_from_plain(
    n: int, role: str, monomials: Sequence[Any], number: int, creep: float, origin: str
) -> Term:
    parts = tuple(
        Monomial(tuple(Factor(*factor) for factor in product), velocities, sign)
        for product, velocities, sign in monomials
    )
    term = Term(role, parts, number, creep, origin)
    indices = [*term.coordinates, *term.velocities]
    kinds_known = all(x.kind in FACTOR_KINDS for x in term.factors)
    if not (role in ROLES and origin in ORIGINS and kinds_known and set(indices) <= set(range(n))):
        raise TypeError(f"a formula has the unknown term {term}")
    return term
