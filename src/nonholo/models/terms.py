"""Equations of motion as plain data: terms, each with a coefficient."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations_with_replacement
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

if TYPE_CHECKING:
    from nonholo.models.statement import Statement

FACTOR_KINDS = ("q", "sin", "cos", "inverse", "function")
FRICTION_LAWS = ("viscous", "quadratic", "dry")
ROLES = ("lagrangian", "constraint", "force", "input", *FRICTION_LAWS)
ORIGINS = ("stated", "", "network")


class Factor(NamedTuple):
    """A function of q[index] + sign · q[other], less any origin in `constants`.

    A "function" is instead any `text` of `models.functions`, and is alone in its product.
    """

    kind: str
    index: int  # type: ignore[assignment]
    other: int = 0
    sign: int = 0
    text: str = ""
    constants: tuple[float, ...] = ()

    @property
    def variables(self) -> list[tuple[str, int]]:
        """Of a function, in their order there."""
        own = dict.fromkeys(re.findall(r"\b([qvu])(\d+)\b", self.text))
        return [(kind, int(index)) for kind, index in own]

    @property
    def origin(self) -> float:
        return 0.0 if self.text else sum(self.constants)

    @property
    def coordinates(self) -> tuple[int, ...]:
        if self.text:
            return tuple(index for kind, index in self.variables if kind != "u")
        return (self.index, self.other) if self.sign else (self.index,)


Product = tuple[Factor, ...]


class Monomial(NamedTuple):
    """A function of q times up to two velocities."""

    product: Product
    velocities: tuple[int, ...] = ()
    sign: int = 1


class Term(NamedTuple):
    """One term of L, or of the constraint `number`; or a force.

    A force acts along the speed s that its `monomials` add up to: it is ∂s/∂q̇ times the input
    `number`, or times −s, −s |s| or −tanh(s / creep). So friction with a positive coefficient
    can only take energy out. The role "force" is a function of q, q̇ and u on one coordinate.

    Its `origin` is the library, unless it is "stated" or a unit of the "network".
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
        """Of a constraint: it has two velocities, or a function that reads some."""
        return self.role == "constraint" and len(self.velocities) > (
            len(self.monomials[0].velocities) == 1
        )

    @property
    def velocities(self) -> list[int]:
        """Those of its monomials, and those within its function."""
        within = [i for x in self.factors if x.text for kind, i in x.variables if kind == "v"]
        return [*(i for x in self.monomials for i in x.velocities), *within]

    @property
    def factors(self) -> list[Factor]:
        return [factor for monomial in self.monomials for factor in monomial.product]


def with_motion(monomial: Monomial, kind: str = "qdot") -> Product:
    return (*monomial.product, *(Factor(kind, index) for index in monomial.velocities))


def velocity_pairs(n: int) -> list[tuple[int, ...]]:
    return [*combinations_with_replacement(range(n), 2)]


def constraint_entries(n: int, nonlinear: bool) -> list[tuple[int, ...]]:
    """The velocities that each entry of a constraint multiplies. The last is b."""
    return [*((i,) for i in range(n)), *velocity_pairs(n) * nonlinear, ()]


def function_of(text: str, *constants: float) -> Product:
    return (Factor("function", 0, text=text, constants=constants),)


def lagrangian_term(product: Product, *velocities: int) -> Term:
    return Term("lagrangian", (Monomial(product, velocities),))


def constraint_term(number: int, product: Product, *velocity: int) -> Term:
    return Term("constraint", (Monomial(product, velocity),), number)


@dataclass(frozen=True)
class Stated:
    """The `values` of a statement's unknowns. They started from the first of equal `solutions`."""

    statement: "Statement"
    values: np.ndarray
    solutions: tuple[np.ndarray, ...] = ()


@dataclass(frozen=True)
class Equations:
    """Each constraint's terms add up to zero. The coefficients of `fixed` terms are not fitted.

    While they are fitted, the stated terms follow from `stated`, and `priors` has the precision
    of each weight of the network. With `responses`, each input's delay and lag, the terms read
    the inputs as `data.lagging` gives them.
    """

    n: int
    terms: tuple[Term, ...]
    coefficients: np.ndarray
    fixed: frozenset[Term] = frozenset()
    stated: Stated | None = None
    priors: Mapping[Term, float] = field(default_factory=dict)
    responses: tuple[tuple[float, float], ...] = ()

    @property
    def m(self) -> int:
        return len({term.number for term in self.terms if term.role == "constraint"})

    @cached_property
    def nonlinear(self) -> bool:
        return any(term.is_nonlinear for term in self.terms)

    @property
    def has_dynamics(self) -> bool:
        return any(term.is_mass for term in self.terms)

    @property
    def free(self) -> list[Term]:
        return [term for term in self.terms if not term.origin and term not in self.fixed]

    @property
    def penalty(self) -> float:
        """What the network's prior adds to χ²."""
        values = self.values()
        return sum(precision * values.get(x, 0.0) ** 2 for x, precision in self.priors.items())

    def states(self, role: str) -> bool:
        """Whether a user's terms set the scale of the constraints, or of the dynamics."""
        roles = {term.role == "constraint" for term in self.terms if term.origin == "stated"}
        return (role == "constraint") in roles

    def values(self) -> dict[Term, float]:
        return dict(zip(self.terms, self.coefficients.tolist(), strict=True))

    def with_values(self, values: dict[Term, float]) -> Self:
        """With these terms added or changed. Those at zero are dropped."""
        merged = {term: value for term, value in (self.values() | values).items() if value}
        coefficients = np.array([*merged.values()])
        fixed = self.fixed & merged.keys()
        return replace(self, terms=(*merged,), coefficients=coefficients, fixed=fixed)

    def constraints_alone(self, count: int | None = None) -> Self:
        """Without the dynamics, and with only the first `count` constraints."""
        count = self.m if count is None else count
        rest = (x for x in self.terms if x.role != "constraint" or x.number >= count)
        return replace(self.with_values(dict.fromkeys(rest, 0.0)), priors={})

    def plain(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "terms": [as_plain(term) for term in self.terms],
            "coefficients": self.coefficients.tolist(),
            "fixed": [term in self.fixed for term in self.terms],
            "responses": as_plain(self.responses),
        }

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        terms = tuple(term_from_plain(values["n"], *each) for each in values["terms"])
        fixed = frozenset(x for x, held in zip(terms, values["fixed"], strict=True) if held)
        responses = tuple((float(delay), float(lag)) for delay, lag in values.get("responses", ()))
        return cls(
            values["n"], terms, np.array(values["coefficients"], float), fixed, responses=responses
        )


def as_plain(value: Any) -> Any:
    return [as_plain(each) for each in value] if isinstance(value, tuple) else value


def factor_from_plain(values: Sequence[Any]) -> Factor:
    factor = Factor(*values)
    return factor._replace(constants=tuple(map(float, factor.constants)))


def term_from_plain(
    n: int, role: str, monomials: Sequence[Any], number: int, creep: float, origin: str = ""
) -> Term:
    parts = tuple(
        Monomial(tuple(map(factor_from_plain, product)), tuple(velocities), sign)
        for product, velocities, sign in monomials
    )
    term = Term(role, parts, number, creep, origin)
    indices = [i for x in term.factors for i in x.coordinates]
    indices += [i for x in parts for i in x.velocities]
    known = (
        role in ROLES and origin in ORIGINS and all(x.kind in FACTOR_KINDS for x in term.factors)
    )
    if not known or not all(0 <= index < n for index in indices):
        raise TypeError(f"a formula has the unknown term {term}")
    return term
