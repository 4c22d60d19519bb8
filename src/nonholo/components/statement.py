"""The physics that a user states. It stays the expression that was written."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from difflib import get_close_matches
from functools import cached_property
from typing import Any, ClassVar, Self

import casadi as ca

from nonholo.components.component import Component, Definition, Names, Part, as_lists, as_tuples
from nonholo.components.naming import mistaken_for, variables_of
from nonholo.components.orientation import ALONG, shorthands_of
from nonholo.components.terms import Term, lagrangian_term
from nonholo.data.spelling import spelled
from nonholo.equations.expressions import FUNCTIONS, Key, Operand, name, parameter
from nonholo.equations.parsing import Parsed
from nonholo.equations.symbols import symbolic, variables
from nonholo.equations.vectors import AXES
from nonholo.errors import InputError, offer
from nonholo.settings import PhysicsSettings

MOST_UNKNOWNS = 500
MECHANICAL = ("lagrangian", "constraint")  # the parts that have only positions and velocities


def parsed_texts(physics: PhysicsSettings) -> list[tuple[Any, int | str, Parsed]]:
    """Each with its target, and its number or coordinate. Refuses a value for an absent name."""
    texts: list[tuple[Any, int | str, Parsed]] = []
    if physics.lagrangian is not None:
        texts.append(("lagrangian", 0, Parsed(physics.lagrangian, "The lagrangian")))
    for number, text in enumerate(physics.constraints or []):
        texts.append(("constraint", number, Parsed(text, f"Constraint {number + 1}")))
    for coordinate, text in physics.forces.items():
        texts.append(("force", coordinate, Parsed(text, f"The force on {coordinate}")))
    for state, text in physics.states.items():
        texts.append(("rate", state, Parsed(text, f"The rate of {state}")))
    for sensor, text in physics.sensors.items():
        texts.append(("sensor", sensor, Parsed(text, f"The sensor {sensor}")))
    used = {word for *_, text in texts for word in text.places}
    for key in ("guess", "bounds") if physics.is_machine else ("known", "guess", "bounds"):
        if absent := sorted(getattr(physics, key).keys() - used - {*physics.hidden}):
            nearest = get_close_matches(absent[0], used, 1)
            hint = f"Did you mean '{nearest[0]}'?" if nearest else "Remove it."
            raise InputError(f"{key} has '{absent[0]}', which is in none of the formulas. {hint}")
    return texts


@dataclass(frozen=True)
class Statement(Component):
    """Each of the `unknowns` has the key ("stated", name). Known values are numbers in `written`.

    A search starts from the constraints alone, which is this statement without `dynamics`.
    """

    kind: ClassVar[str] = "statement"
    physics: PhysicsSettings = field(hash=False)
    names: Names
    unknowns: tuple[str, ...]
    written: tuple[Part, ...]
    dynamics: bool = True

    @classmethod
    def of(cls, physics: PhysicsSettings, names: Names) -> Self:
        numbered, texts = variables_of(names, accelerations=True), parsed_texts(physics)
        unknowns = unknown_names(physics, [text for *_, text in texts], numbered)
        places, parts = {spelled(x): index for index, x in enumerate(names.coordinates)}, []

        shorthands = shorthands_of(names)
        kinds = {word: kind for kind, word in ALONG.items()}

        def meaning(word: str) -> Operand:
            if word in numbered:
                return shorthands.get(word, name(numbered[word]))
            return physics.known.get(word, parameter(("stated", word)))

        for target, where, text in texts:
            require_suitable(target, text, numbered, names)
            if target == "sensor":
                number = names.sensors.index(str(where))
            elif target == "force" and where in shorthands and str(where)[:-2] in kinds:
                target, number = kinds[str(where)[:-2]], AXES.index(str(where)[-1])
            elif isinstance(where, str):
                number = places.get(spelled(where), -1)
                if target == "force" and not 0 <= number < names.n_mechanical:
                    raise InputError(
                        f"forces has '{where}', which is no coordinate. {offer(where, places)}"
                    )
            else:
                number = where
            parts.append(Part(target, number, text.expression.replaced("name", meaning)))
        statement = cls(physics, names, tuple(unknowns), tuple(parts))
        statement._require_mechanics()
        return statement

    @property
    def has_lagrangian(self) -> bool:
        return self.physics.states_the_dynamics

    @property
    def has_constraints(self) -> bool:
        return self.physics.constraints is not None

    @property
    def keys(self) -> list[Key]:
        """Of the unknowns in its `parts`, in the order of the text."""
        used = {key for part in self.parts() for key in part.expression.leaves("parameter")}
        return [("stated", x) for x in self.unknowns if ("stated", x) in used]

    @cached_property
    def shaping(self) -> set[Key]:
        """The unknowns within a function of the motion, or in an exponent."""
        nodes = [node for part in self.parts() for node in part.expression.walk()]
        inside = [x for x in nodes if x.operation in FUNCTIONS and x.leaves("name")]
        inside += [x.arguments[1] for x in nodes if x.operation == "power"]
        return {key for x in inside for key in x.leaves("parameter")}

    def name_of(self, key: Any) -> str:
        return str(key[1])

    def parameter_kinds(self) -> Iterable[str]:
        return ("stated",)

    def parts(self, names: Names | None = None, keys: Iterable[Key] = ()) -> list[Part]:
        return [part for part in self.written if self.dynamics or part.target == "constraint"]

    def definitions(self, names: Names, keys: Iterable[Key], in_full: bool) -> Iterable[Definition]:
        for target, number, expression in self.parts():
            if target == "rate":
                yield Definition("state", name(f"a{number}"), expression)
            elif target == "sensor":
                yield Definition("sensor", name(f"y{number}"), expression)

    def constant_masses(self) -> frozenset[Term]:
        """The library's, wherever the stated mass has an entry. They would only rescale it."""
        qdot = variables("v", len(self.names.coordinates))
        L = sum(
            (symbolic(x.expression) for x in self.written if x.target == "lagrangian"), ca.SX(0)
        )
        pairs = zip(*ca.triu(ca.hessian(L, qdot)[0]).sparsity().get_triplet(), strict=True)
        return frozenset(lagrangian_term((), *pair) for pair in pairs)

    def needs_sensors(self, named: Sequence[str]) -> bool:
        """Whether the path must come from the equations, since positions may not show all of it."""
        unmeasured = self.names.n_measured < len(self.names.coordinates)
        stated = self.has_lagrangian and self.has_constraints and not self.physics.is_machine
        return unmeasured or bool(named and stated)

    def moved(self) -> list[int]:
        """The coordinates that its Lagrangian has, and those on which its forces act."""
        found = set[int]()
        for target, number, expression in self.parts():
            if target == "lagrangian":
                found |= {int(word[1:]) for word in expression.leaves("name")}
            elif target in ("force", "rate"):
                found.add(number)
            elif target in ALONG:
                found |= {*range(len(self.names.coordinates))}
        return sorted(found)

    def driven(self) -> frozenset[tuple[int, int]]:
        """Each input with a coordinate on which it is stated to act."""
        forces = (x for x in self.written if x.target == "force")
        words = ((word, x.number) for x in forces for word in x.expression.leaves("name"))
        return frozenset((int(word[1:]), index) for word, index in words if word[0] == "u")

    def bounds(self, key: Any) -> tuple[float, float]:
        low, high = self.physics.bounds.get(key[1], (None, None))
        return -math.inf if low is None else low, math.inf if high is None else high

    def label(self, key: Any, names: Names, spellings: Mapping[str, str]) -> str | None:
        return self.name_of(key)

    def plain(self) -> dict[str, Any]:
        """The text, which loading parses again."""
        names = as_lists(astuple(self.names))
        physics = self.physics.model_dump(mode="json")
        return {"physics": physics, "names": names, "dynamics": self.dynamics}

    @classmethod
    def from_plain(cls, values: dict[str, Any]) -> Self:
        whole = cls.of(PhysicsSettings.of(values["physics"]), Names(*as_tuples(values["names"])))
        return cls(whole.physics, whole.names, whole.unknowns, whole.written, values["dynamics"])

    def _require_mechanics(self) -> None:
        coordinates = self.names.coordinates[: self.names.n_mechanical]
        if (count := len(self.physics.constraints or [])) >= max(len(coordinates), 1):
            raise InputError(
                f"The physics has {count} constraints: expected fewer than the "
                f"{len(coordinates)} coordinates, or nothing could move."
            )
        qdot, massive, constrained = variables("v", len(coordinates)), set[int](), set[int]()
        for target, number, expression in (x for x in self.written if x.target in MECHANICAL):
            gradient = ca.jacobian(symbolic(expression), qdot)
            if target == "constraint" and not gradient.nnz():
                raise InputError(
                    f"Constraint {number + 1} has no velocity: expected one such as "
                    "A(q) q_dot - b(q). For one on the positions, write its time derivative."
                )
            if target == "constraint":
                constrained.update(gradient.sparsity().get_col())
            elif ca.depends_on(mass := ca.jacobian(gradient.T, qdot), qdot):
                raise InputError(
                    "The lagrangian is not quadratic in the velocities, as it must be. "
                    "Friction and other forces that depend on them belong in forces."
                )
            else:
                massive.update(mass.sparsity().get_col())
        massless = {*range(len(coordinates))} - massive - constrained
        if (
            coordinates
            and self.physics.lagrangian is not None
            and not self.physics.is_machine
            and ((self.has_constraints and massless) or not massive)
        ):
            word = spelled(coordinates[min(massless, default=0)])
            raise InputError(
                f"The lagrangian has no kinetic energy for {word}. Add a term in {word}_dot**2, "
                "or leave that column out with coordinates=."
            )


def require_suitable(target: str, text: Parsed, numbered: Mapping[str, str], names: Names) -> None:
    """Refuses a variable or a function that this kind of formula cannot have."""
    for word, place in text.places.items():
        kind, index = (numbered[word][0], int(numbered[word][1:])) if word in numbered else ("", 0)
        if kind == "u" and target in MECHANICAL:
            text.refuse(place, f"'{word}' is an input. Put what it does in forces.")
        if kind == "v" and index >= names.n_mechanical and target in MECHANICAL:
            text.refuse(place, f"'{word}' is a first-order state. Put what it does in forces.")
        if kind == "a" and target != "sensor":
            text.refuse(place, f"'{word}' is an acceleration, which only a sensor may read.")
    if target not in ("force", "rate") and any(
        x.operation == "dry" for x in text.expression.walk()
    ):
        text.refuse(text.text.index("dry"), "dry friction belongs in forces.")


def unknown_names(
    physics: PhysicsSettings, texts: Sequence[Parsed], numbered: dict[str, str]
) -> list[str]:
    unmeasured = {*map(spelled, [*physics.hidden, *physics.states])}  # whose size may be guessed
    declared = {*physics.known, *physics.guess.keys() - unmeasured, *physics.bounds}
    if clashes := sorted(declared & numbered.keys()):
        raise InputError(
            f"'{clashes[0]}' has a value or bounds, but is a variable of the recording. "
            "Give the coefficient another name."
        )
    for text in texts:
        for word in text.places.keys() - numbered.keys():
            if word in text.of_time:
                problem = f"{word}(t) varies in time, but the recording has no '{word}'."
                text.refuse(text.places[word], f"{problem} Record it, and name it in inputs=[…].")
        for word in (x for x in text.places if x not in declared and x not in numbered):
            if problem := _doubt_of(word, text, numbered):
                remedy = f"If '{word}' is a coefficient, give it a guess or bounds."
                text.refuse(text.places[word], f"{problem} {remedy}")
    words = dict.fromkeys(word for text in texts for word in text.places)
    unknowns = [word for word in words if word not in numbered and word not in physics.known]
    if len(unknowns) > MOST_UNKNOWNS:
        raise InputError(
            f"The physics has {len(unknowns)} unknown coefficients: expected at most "
            f"{MOST_UNKNOWNS}. Give more of them as known."
        )
    return unknowns


def _doubt_of(word: str, text: Parsed, numbered: dict[str, str]) -> str:
    """Why a supposed coefficient may have been meant as something else."""
    if meant := mistaken_for(word, [x for x in numbered if not x.endswith("_ddot")]):
        return f"the recording has no '{word}'. Did you mean '{meant}'?"
    if word in ("t", "time"):
        return "a formula cannot depend on time. Record what varies, as an input."
    if word == "e":
        powers = (x.arguments for x in text.expression.walk() if x.operation == "power")
        if any(base == name("e") and not exponent.is_number for base, exponent in powers):
            return "write the exponential as exp(…)."
    return ""
