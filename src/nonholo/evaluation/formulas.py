"""Equations in the shape in which they are printed: each solved for its subject."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from nonholo.components.orientation import ALONG
from nonholo.components.recipe import Recipe
from nonholo.components.terms import Term
from nonholo.data.samples import Samples
from nonholo.equations.evaluator import Evaluator
from nonholo.equations.expressions import ZERO, Expression, add, apply, expanded, multiply, name
from nonholo.equations.parsing import parsed
from nonholo.equations.symbols import column, symbolic
from nonholo.equations.vectors import AXES
from nonholo.equations.writing import Writer

TEXTS = ("left", "right", "network")


@dataclass(frozen=True)
class Formula:
    """`left` = `right` + `network`, with its relative error on held-out data.

    The left side of a linear constraint is the velocity of the coordinate `solved`, times any
    function. That stays a factor there, where its zeros do no harm.
    """

    kind: str  # "constraint", "hamiltonian", "lagrangian", "force", "motion" or "actuator"
    left: Expression
    right: Expression
    error: float
    solved: int | None = None
    network: Expression = ZERO

    @property
    def short_right(self) -> Expression:
        """In which a network's units are only named."""

        def named(unit: Expression) -> Expression:
            shape = next(x for x in unit.factors() if x.operation == "exp")
            velocities = (x for x in unit.factors() if x is not shape and not x.is_number)
            return multiply(apply("network", *map(name, shape.leaves("name"))), *velocities)

        return add(self.right, *dict.fromkeys(map(named, self.network.summands())))

    def plain(self) -> dict[str, Any]:
        return vars(self) | {key: Writer(exact=True)(getattr(self, key)) for key in TEXTS}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        expressions: dict[str, Any] = {key: parsed(values[key]) for key in TEXTS}
        return cls(**values | expressions)


def _with_values(recipe: Recipe, expression: Expression) -> Expression:
    return expression.replaced("parameter", recipe.values.__getitem__)


def _sums(recipe: Recipe, target: str, number: int = 0) -> tuple[Expression, Expression]:
    """Of the parts with this target: those in closed form, and a network's."""
    sums: dict[bool, list[Expression]] = {False: [], True: []}
    for part in (x for x in recipe.parts() if x[:2] == (target, number)):
        is_unit = any(
            isinstance(x, Term) and x.origin == "network"
            for x in part.expression.leaves("parameter")
        )
        sums[is_unit].append(_with_values(recipe, part.expression))
    return add(*sums[False]), add(*sums[True])


def _collected(summands: Iterable[Expression]) -> dict[Expression, float]:
    """Each distinct product, with its velocities last, and its coefficient."""
    products, values = dict[Any, Expression](), dict[Expression, float]()
    for summand in summands:
        factors = sorted((x for x in summand.factors() if not x.is_number), key=_is_velocity)
        product = products.setdefault(frozenset(Counter(factors).items()), multiply(*factors))
        first = summand.factors()[0]
        values[product] = values.get(product, 0.0) + (first.value if first.is_number else 1.0)
    return {product: value for product, value in values.items() if value}


def _is_velocity(factor: Expression) -> bool:
    return factor.operation == "name" and factor.value.startswith("v")


def constraint_formulas(recipe: Recipe, test: Samples) -> list[Formula]:
    """Of those that are written out."""
    numbers = sorted({x.number for x in recipe.parts() if x.target == "constraint"})
    return [_constraint_formula(recipe, number, test) for number in numbers]


def _constraint_formula(recipe: Recipe, number: int, test: Samples) -> Formula:
    """It is solved for its fixed term, or else for its plainest large one."""
    equations = recipe.equations
    values = _collected(expanded(_sums(recipe, "constraint", number)[0]))
    evaluator = Evaluator.of(
        [equations.q, equations.qdot], column(symbolic(c * x) for x, c in values.items())
    )
    shares = evaluator(test.q, test.qdot)
    sizes = dict(zip(values, np.linalg.norm(shares, axis=0), strict=True))
    preferred = {
        x.expression()
        for x in recipe.terms
        if x in recipe.fixed and (x.role, x.number) == ("constraint", number)
    }
    preferred = {*list(values)[:1]} if equations.speeds or recipe.machine else preferred

    def moving(product: Expression) -> list[Expression]:
        return [
            x for x in product.factors() if any(word.startswith("v") for word in x.leaves("name"))
        ]

    def rank(product: Expression) -> tuple[bool, bool, float]:
        plain = len(moving(product)) == len(product.factors())
        return (
            product in preferred,
            any(map(_is_velocity, product.factors())),
            sizes[product] * (10 if plain else 1),
        )

    pivot = max(filter(moving, values), key=rank)
    right = add(*(-value / values[pivot] * x for x, value in values.items() if x != pivot))
    velocity, *others = moving(pivot)
    solved = int(velocity.value[1:]) if _is_velocity(velocity) and not others else None
    error = float(np.linalg.norm(shares.sum(1)) / (sizes[pivot] or 1.0))
    return Formula("constraint", pivot, right, error, solved)


def lagrangian_formula(recipe: Recipe, error: float) -> Formula:
    right, network = _sums(recipe, "lagrangian")
    return Formula("lagrangian", name("L"), right, error, network=network)


def hamiltonian_formula(recipe: Recipe, error: float) -> Formula | None:
    """Only for a constant, regular mass: the inverse of any other is seldom short."""
    mass, potential = np.zeros((recipe.n, recipe.n)), []
    for term, value in recipe.terms.items():
        product, velocities, _ = term.monomials[0]
        if term.role == "lagrangian" and not velocities:
            potential.append(-value * term.expression())
        elif term.is_mass and not product:
            mass[velocities] = value
        elif term.role != "constraint":
            return None
    if recipe.components or np.linalg.eigvalsh(mass + mass.T).min() <= 0:
        return None
    inverse, p = np.linalg.inv(mass + mass.T), [name(f"p{index}") for index in range(recipe.n)]
    pairs = zip(*np.triu(inverse).nonzero(), strict=True)
    kinetic = [
        p[a] ** 2 * (inverse[a, a] / 2) if a == b else p[a] * p[b] * inverse[a, b] for a, b in pairs
    ]
    return Formula("hamiltonian", name("H"), add(*kinetic, *potential), error)


def force_formulas(recipe: Recipe, error: float) -> list[Formula]:
    """For each coordinate that friction or an input acts on."""
    subjects = {("force", index): f"Q{index}" for index in range(recipe.n)}
    if recipe.names.quaternion:
        subjects |= {(x, k): f"Q_{ALONG[x]}_{axis}" for x in ALONG for k, axis in enumerate(AXES)}
    each = ((left, *_sums(recipe, *place)) for place, left in subjects.items())
    return [
        Formula("force", name(left), right, error, network=network)
        for left, right, network in each
        if (right, network) != (ZERO, ZERO)
    ]


def further_formulas(recipe: Recipe, error: float, in_full: bool) -> list[Formula]:
    """Those that the components define, such as a vehicle's motion, and then an actuator's."""
    written = Writer(recipe.spellings)
    return [
        Formula(kind, left, _with_values(recipe, right), error)
        for component in reversed(recipe.components)
        for kind, left, right in component.definitions(recipe.names, recipe.values, in_full)
        if right.operation != "name" or written(left) != written(right)  # as x_dot reads itself
    ]
