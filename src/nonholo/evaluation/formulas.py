"""Equations in the shape in which they are printed: each solved for its subject."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nonholo.data.samples import Samples
from nonholo.estimation.columns import Columns
from nonholo.models.terms import (
    FACTOR_KINDS,
    Equations,
    Monomial,
    Product,
    Term,
    factor_from_plain,
    with_motion,
)

OF_MOTION = ("qdot", "p")


@dataclass(frozen=True)
class Formula:
    """`subject` = Σ coefficient · product / `divisor`, with its relative error on held-out data.

    The subject is "qdot", the velocity of the coordinate `solved`; or "term", for a nonlinear
    constraint whose left side is the `divisor` itself; or else "H" or "L". The last `units` of
    the products are a network's.
    """

    subject: str
    solved: int | None
    divisor: Product
    products: tuple[Product, ...]
    coefficients: tuple[float, ...]
    error: float
    units: int = 0

    def plain(self) -> dict[str, Any]:
        products = [[tuple(factor) for factor in x] for x in (self.divisor, *self.products)]
        return vars(self) | {"divisor": products[0], "products": products[1:]}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        products = [
            tuple(map(factor_from_plain, own)) for own in (values["divisor"], *values["products"])
        ]
        for kind in {factor.kind for own in products for factor in own} - {
            *FACTOR_KINDS,
            *OF_MOTION,
        }:
            raise TypeError(f"a formula has the unknown factor {kind!r}")
        return replace(cls(**values), divisor=products[0], products=tuple(products[1:]))


def constraint_formulas(equations: Equations, test: Samples) -> list[Formula]:
    """Each is solved for the velocity of its fixed term, or else of its plainest large one."""
    formulas, values = [], equations.values()
    columns = Columns(equations.terms, equations.m, test.q.numpy()).constraint(test.qdot.numpy())
    for number in range(equations.m):
        own = [x for x in values if (x.role, x.number) == ("constraint", number)]
        shares = columns[:, number] * equations.coefficients
        sizes = dict(zip(equations.terms, np.linalg.norm(shares, axis=0), strict=True))
        moving = [x for x in own if x.velocities]
        pivot = max(
            moving,
            key=lambda x: (
                x in equations.fixed,
                bool(x.monomials[0].velocities),
                sizes[x] * (1 if x.factors else 10),
            ),
        )
        rest, size = [x for x in own if x != pivot], sizes[pivot] or 1.0
        # A nonlinear constraint is solved for its whole term.
        divisor, (solved, *_) = pivot.monomials[0].product, pivot.velocities
        subject, divisor = (
            ("term", with_motion(pivot.monomials[0])) if pivot.is_nonlinear else ("qdot", divisor)
        )
        products = tuple(with_motion(x.monomials[0]) for x in rest)
        coefficients = tuple(-values[x] / values[pivot] for x in rest)
        error = float(np.linalg.norm(shares.sum(1)) / size)
        formulas.append(Formula(subject, solved, divisor, products, coefficients, error))
    return formulas


def lagrangian_formula(equations: Equations, error: float) -> Formula:
    own = {x: c for x, c in equations.values().items() if x.role == "lagrangian"}
    products = tuple(with_motion(x.monomials[0]) for x in own)
    units = sum(x.origin == "network" for x in own)
    return Formula("L", None, (), products, tuple(own.values()), error, units)


def hamiltonian_formula(equations: Equations, error: float) -> Formula | None:
    """Only for a constant, regular mass: the inverse of any other is seldom short."""
    mass, potential = np.zeros((equations.n, equations.n)), {}
    for term, value in equations.values().items():
        product, velocities, _ = term.monomials[0]
        if term.origin:
            return None
        if term.role == "lagrangian" and not velocities:
            potential[product] = -value
        elif term.is_mass and not product:
            mass[velocities] = value
        elif term.role != "constraint":
            return None
    if np.linalg.eigvalsh(mass + mass.T).min() <= 0:
        return None
    inverse = np.linalg.inv(mass + mass.T)
    pairs = zip(*np.triu(inverse).nonzero(), strict=True)
    kinetic = {
        with_motion(Monomial((), (int(a), int(b))), "p"): float(inverse[a, b]) / (1 + int(a == b))
        for a, b in pairs
    }
    own = kinetic | potential
    return Formula("H", None, (), tuple(own), tuple(own.values()), error)


def forces_on(equations: Equations, index: int) -> list[tuple[float, Product, Term]]:
    """The force on one coordinate: coefficient · product · the size of each of these terms."""
    return [
        (value * x.sign * (-1 if term.is_friction else 1), x.product, term)
        for term, value in equations.values().items()
        if term.role not in ("lagrangian", "constraint")
        for x in term.monomials
        if x.velocities == (index,)
    ]
