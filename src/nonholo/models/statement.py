"""Stated physics as terms, whose coefficients and functions depend on the user's parameters."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self

import numpy as np
import sympy

from nonholo.errors import InputError, offer
from nonholo.models.functions import compiled, expression_of, slope_of
from nonholo.models.naming import mistaken_for, spelled, variables_of
from nonholo.models.parsing import Parsed
from nonholo.models.terms import Equations, Monomial, Stated, Term, function_of
from nonholo.settings import PhysicsSettings

MOST_TERMS, MOST_UNKNOWNS = 500, 100
STEP = 1e-30


class Part(NamedTuple):
    """`coefficient` times `term`, whose function `text` reads the parameters `inner`."""

    term: Term
    coefficient: Any
    text: str
    inner: tuple[int, ...]

    def bound(self, values: np.ndarray, text: str | None = None) -> Term:
        """The term at these values, or the same with another function."""
        text, count = text or self.text, max(self.inner, default=-1) + 1
        if text == "1" and self.term.role != "force":
            return self.term
        constants = [float(values[k]) if k in self.inner else 0.0 for k in range(count)]
        monomial = self.term.monomials[0]._replace(product=function_of(text, *constants))
        return self.term._replace(monomials=(monomial,))


def parsed_texts(physics: PhysicsSettings) -> list[tuple[str, int | str, Parsed]]:
    """Each with its role, and its number or coordinate. Refuses a value for an absent name."""
    own, constraints = physics.lagrangian, enumerate(physics.constraints or [])
    texts: list[tuple[str, int | str, Parsed]] = [
        *([] if own is None else [("lagrangian", 0, Parsed(own, "The lagrangian"))]),
        *(("constraint", k, Parsed(x, f"Constraint {k + 1}")) for k, x in constraints),
        *(("force", on, Parsed(x, f"The force on {on}")) for on, x in physics.forces.items()),
    ]
    names = {name for *_, text in texts for name in text.places}
    for key in ("known", "guess", "bounds"):
        for name in sorted(getattr(physics, key).keys() - names):
            nearest = get_close_matches(name, names, 1)
            hint = f"Did you mean '{nearest[0]}'?" if nearest else "Remove it."
            raise InputError(f"{key} has '{name}', which is in none of the formulas. {hint}")
    return texts


@dataclass(frozen=True)
class Statement:
    """The parameters are the unknown `names`, and then the known ones."""

    physics: PhysicsSettings
    names: list[str]
    parts: list[Part]

    @classmethod
    def of(
        cls, physics: PhysicsSettings, coordinates: Sequence[str], inputs: Sequence[str]
    ) -> Self:
        variables, texts = variables_of(coordinates, inputs), parsed_texts(physics)
        names = _unknown_names(physics, [text for *_, text in texts], variables)
        numbered = variables | {x: f"c{k}" for k, x in enumerate([*names, *physics.known])}
        symbols = {sympy.Symbol(name): sympy.Symbol(own) for name, own in numbered.items()}
        places, parts = {spelled(x): index for index, x in enumerate(coordinates)}, list[Part]()
        for role, key, text in texts:
            for name in (x for x in text.places if numbered[x][0] == "u" and role != "force"):
                text.refuse(text.places[name], f"'{name}' is an input. Put what it does in forces.")
            if isinstance(key, str) and spelled(key) not in places:
                raise InputError(
                    f"forces has '{key}', which is no coordinate. {offer(key, places)}"
                )
            number = places[spelled(key)] if isinstance(key, str) else key
            parts += _parts(text.expression.xreplace(symbols), role, number, text.label)
        statement = cls(physics, names, parts)
        statement._require_whole(coordinates)
        return statement

    @property
    def has_lagrangian(self) -> bool:
        return self.physics.lagrangian is not None

    @property
    def has_constraints(self) -> bool:
        return self.physics.constraints is not None

    @property
    def constant_masses(self) -> frozenset[Term]:
        """As the library has them."""
        return frozenset(
            x.term._replace(origin="") for x in self.parts if x.term.is_mass and x.text == "1"
        )

    @cached_property
    def bounds(self) -> np.ndarray:
        """(2, unknowns)"""
        pairs = [self.physics.bounds.get(name, (None, None)) for name in self.names]
        own = np.array(pairs, float).reshape(-1, 2)
        return np.where(np.isnan(own), [-np.inf, np.inf], own).T

    def with_known(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, [*self.physics.known.values()]])

    def with_slopes(
        self, expressions: Sequence[Any], values: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Expressions in the parameters, and their Jacobian by the unknown ones."""
        own = self.with_known(values)
        stepped = {"c": own + 1j * STEP * np.eye(len(values) + 1, len(own), -1)}
        results = np.zeros((len(expressions), len(values) + 1), complex)
        for row, expression in zip(results, expressions, strict=True):
            row[:] = compiled(expression)(np, stepped)
        return np.where(results[:, 0].imag, np.nan, results[:, 0].real), results[:, 1:].imag / STEP

    def acting(self, dynamics: bool) -> list[Part]:
        return [x for x in self.parts if dynamics or x.term.role == "constraint"]

    def within(self, equations: Equations, values: np.ndarray, dynamics: bool) -> Equations:
        """`equations` with the stated terms at these values, or only the stated constraints."""
        parts, own = self.acting(dynamics), self.with_known(values)
        terms = {x: c for x, c in equations.values().items() if x.origin != "stated"}
        coefficients = self.with_slopes([x.coefficient for x in parts], values)[0]
        terms |= {x.bound(own): c for x, c in zip(parts, coefficients, strict=True)}
        solutions = equations.stated.solutions if equations.stated else ()
        return replace(
            equations,
            terms=(*terms,),
            coefficients=np.array([*terms.values()]),
            stated=Stated(self, values, solutions),
        )

    def tangent(self, values: np.ndarray, dynamics: bool) -> tuple[list[Term], np.ndarray]:
        """Terms, and how much of each a change of the unknowns adds.

        A parameter within a function adds the term that has the function's derivative.
        """
        parts, own = self.acting(dynamics), self.with_known(values)
        coefficients, slopes = self.with_slopes([x.coefficient for x in parts], values)
        rows = {x.bound(own): row for x, row in zip(parts, slopes, strict=True)}
        sizes = {x.bound(own): c for x, c in zip(parts, coefficients, strict=True)}
        for k, term, slope in self.shapes(values, dynamics):
            rows.setdefault(slope, np.zeros(len(values)))[k] += sizes[term]
        return [*rows], np.array([*rows.values()]).reshape(len(rows), len(values))

    def shapes(self, values: np.ndarray, dynamics: bool) -> Iterator[tuple[int, Term, Term]]:
        """Each unknown within a function, with its term, and that term's derivative by it."""
        own = self.with_known(values)
        for part in self.acting(dynamics):
            for k in (k for k in part.inner if k < len(values)):
                yield k, part.bound(own), part.bound(own, str(slope_of(part.text, f"c{k}")))

    def is_even_in(self, k: int) -> bool:
        symbol = sympy.Symbol(f"c{k}")
        each = (x.coefficient * expression_of(x.text) for x in self.parts)
        return all(x.xreplace({symbol: -symbol}) == x for x in each)

    def _require_whole(self, coordinates: Sequence[str]) -> None:
        terms, count = [x.term for x in self.parts], len(self.physics.constraints or [])
        if len(terms) > MOST_TERMS or len(self.names) > MOST_UNKNOWNS:
            raise _too_long("The physics")
        if count >= len(coordinates):
            raise InputError(
                f"The physics has {count} constraints: expected fewer than the "
                f"{len(coordinates)} coordinates, or nothing could move."
            )
        own = [x.bound(np.zeros(len(self.names) + len(self.physics.known))) for x in self.parts]
        moving = {x.number for x in own if x.role == "constraint" and x.velocities}
        for number in sorted({*range(count)} - moving):
            raise InputError(
                f"Constraint {number + 1} has no velocity: expected one such as A(q) q_dot - b(q). "
                "For one on the positions, write its time derivative."
            )
        held = [x for x in own if x.is_mass or x.role == "constraint"]
        massless = {*range(len(coordinates))} - {i for x in held for i in x.velocities}
        if self.has_lagrangian and (
            (self.has_constraints and massless) or not any(x.is_mass for x in terms)
        ):
            name = spelled(coordinates[min(massless, default=0)])
            raise InputError(
                f"The lagrangian has no kinetic energy for {name}. Add a term in {name}_dot**2, "
                "or leave that column out with coordinates=."
            )


def _unknown_names(
    physics: PhysicsSettings, texts: Sequence[Parsed], variables: dict[str, str]
) -> list[str]:
    declared = {*physics.known, *physics.guess, *physics.bounds}
    for name in sorted(declared & variables.keys()):
        raise InputError(
            f"'{name}' has a value or bounds, but is a variable of the recording. "
            "Give the coefficient another name."
        )
    for text in texts:
        for name in sorted(text.of_time - variables.keys()):
            problem = f"{name}(t) varies in time, but the recording has no '{name}'."
            text.refuse(text.places[name], f"{problem} Record it, and name it in inputs=[…].")
        for name in (x for x in text.places if x not in declared and x not in variables):
            remedy = f"If '{name}' is a coefficient, give it a guess or bounds."
            if meant := mistaken_for(name, variables):
                problem = f"the recording has no '{name}'. Did you mean '{meant}'?"
                text.refuse(text.places[name], f"{problem} {remedy}")
            powers = text.expression.atoms(sympy.Pow)
            if name == "e" and any(str(x.base) == "e" and not x.exp.is_Number for x in powers):
                text.refuse(text.places[name], f"write the exponential as exp(…). {remedy}")
            if name in ("t", "time"):
                problem = "a formula cannot depend on time. Record what varies, as an input."
                text.refuse(text.places[name], f"{problem} {remedy}")
    names = dict.fromkeys(name for text in texts for name in text.places)
    return [name for name in names if name not in variables and name not in physics.known]


def _parts(expression: Any, role: str, number: int, label: str) -> Iterator[Part]:
    for function, coefficient in _separated(expression, label).items():
        whole, velocities = function, [number] * (role == "force")
        for base, power in ({} if role == "force" else function.as_powers_dict()).items():
            if base.is_Symbol and base.name[0] == "v" and power.is_Integer and power > 0:
                velocities += [int(base.name[1:])] * power
                function /= base**power
        if role != "force" and (len(velocities) > 2 or _indices(function, "v")):
            if role == "lagrangian":
                raise InputError(
                    f"{label} is not quadratic in the velocities, as it must be. "
                    "Friction and other forces that depend on them belong in forces."
                )
            function, velocities = whole, []
        if coefficient != 0 and (velocities or function != 1 or role != "lagrangian"):
            along = (Monomial((), tuple(sorted(velocities))),)
            term = Term(role, along, number * (role == "constraint"), origin="stated")
            yield Part(term, coefficient, str(function), _indices(function, "c"))


def _separated(expression: Any, label: str) -> dict[Any, Any]:
    """As a sum of functions of the variables, each with a coefficient that is free of them."""

    def gathered(pairs: Sequence[tuple[Any, Any]]) -> dict[Any, Any]:
        if len(pairs) > 4 * MOST_TERMS:
            raise _too_long(label)
        own: dict[Any, list[Any]] = {}
        for function, coefficient in pairs:
            own.setdefault(function, []).append(coefficient)
        total = {function: sympy.Add(*each) for function, each in own.items()}
        if sum(1 for x in total.values() for _ in sympy.preorder_traversal(x)) > 40 * MOST_TERMS:
            raise _too_long(label)
        return total

    def times(first: dict[Any, Any], second: dict[Any, Any]) -> dict[Any, Any]:
        if len(first) * len(second) > 4 * MOST_TERMS:
            raise _too_long(label)
        return gathered([(f * g, a * b) for f, a in first.items() for g, b in second.items()])

    if not _indices(expression, "qvu"):
        return {sympy.S.One: expression}
    if expression.is_Add:
        return gathered([x for part in expression.args for x in _separated(part, label).items()])
    if expression.is_Mul:
        return reduce(times, (_separated(part, label) for part in expression.args))
    if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
        return reduce(times, [_separated(expression.base, label)] * expression.exp)
    return {expression: sympy.S.One}


def _indices(expression: Any, kinds: str) -> tuple[int, ...]:
    return tuple(sorted(int(x.name[1:]) for x in expression.free_symbols if x.name[0] in kinds))


def _too_long(label: str) -> InputError:
    return InputError(
        f"{label} is too long once multiplied out: expected at most {MOST_TERMS} terms and "
        f"{MOST_UNKNOWNS} unknown coefficients. Simplify it."
    )
