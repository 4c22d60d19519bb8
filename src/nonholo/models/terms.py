"""Equations of motion as plain data: terms, each with a coefficient."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

FACTOR_KINDS = ("q", "sin", "cos", "inverse")
FRICTION_LAWS = ("viscous", "quadratic", "dry")
ROLES = ("lagrangian", "constraint", "input", *FRICTION_LAWS)


class Factor(NamedTuple):
    """A function of q[index] + sign · q[other]."""

    kind: str
    index: int  # type: ignore[assignment]
    other: int = 0
    sign: int = 0

    @property
    def coordinates(self) -> tuple[int, ...]:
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
    can only take energy out.
    """

    role: str
    monomials: tuple[Monomial, ...]
    number: int = 0
    creep: float = 0.0

    @property
    def is_friction(self) -> bool:
        return self.role in FRICTION_LAWS

    @property
    def is_mass(self) -> bool:
        return self.role == "lagrangian" and len(self.monomials[0].velocities) == 2

    @property
    def factors(self) -> list[Factor]:
        return [factor for monomial in self.monomials for factor in monomial.product]


def lagrangian_term(product: Product, *velocities: int) -> Term:
    return Term("lagrangian", (Monomial(product, velocities),))


def constraint_term(number: int, product: Product, *velocity: int) -> Term:
    return Term("constraint", (Monomial(product, velocity),), number)


@dataclass(frozen=True)
class Equations:
    """Each constraint's terms add up to zero. The coefficients of `fixed` terms are not fitted."""

    n: int
    terms: tuple[Term, ...]
    coefficients: np.ndarray
    fixed: frozenset[Term] = frozenset()

    @property
    def m(self) -> int:
        return len({term.number for term in self.terms if term.role == "constraint"})

    @property
    def has_dynamics(self) -> bool:
        return any(term.is_mass for term in self.terms)

    @property
    def free(self) -> list[Term]:
        return [term for term in self.terms if term not in self.fixed]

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
        return self.with_values(dict.fromkeys(rest, 0.0))

    def plain(self) -> dict[str, Any]:
        return {
            "n": self.n,
            "terms": [_plain(term) for term in self.terms],
            "coefficients": self.coefficients.tolist(),
            "fixed": [term in self.fixed for term in self.terms],
        }

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        terms = tuple(_term(values["n"], *each) for each in values["terms"])
        fixed = frozenset(x for x, held in zip(terms, values["fixed"], strict=True) if held)
        return cls(values["n"], terms, np.array(values["coefficients"], float), fixed)


def _plain(value: Any) -> Any:
    return [_plain(each) for each in value] if isinstance(value, tuple) else value


def _term(n: int, role: str, monomials: Sequence[Any], number: int, creep: float) -> Term:
    parts = tuple(
        Monomial(tuple(Factor(*factor) for factor in product), tuple(velocities), sign)
        for product, velocities, sign in monomials
    )
    term = Term(role, parts, number, creep)
    indices = [i for x in term.factors for i in x.coordinates]
    indices += [i for x in parts for i in x.velocities]
    known = role in ROLES and all(x.kind in FACTOR_KINDS for x in term.factors)
    if not known or not all(0 <= index < n for index in indices):
        raise TypeError(f"a formula has the unknown term {term}")
    return term
