"""A model as plain data: its components, and the value of each parameter.

The recipe is what is stored. Its `Equations` are built from it, once for each set of parameters.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, Self, TypeVar

import casadi as ca
import numpy as np

from nonholo.components.actuators import Actuators
from nonholo.components.body import Body
from nonholo.components.component import (
    UNBOUNDED,
    Component,
    JointPrior,
    Names,
    Part,
    Values,
    as_lists,
    as_tuples,
)
from nonholo.components.marker import Marker, lever_of
from nonholo.components.orientation import ALONG, frame_of
from nonholo.components.robots.robot import Robot
from nonholo.components.sensors import Sensors
from nonholo.components.statement import Statement
from nonholo.components.terms import ROLES, Term, parts_of, term_from_plain
from nonholo.components.vehicle import Vehicle
from nonholo.equations.equations import Equations
from nonholo.equations.expressions import Key
from nonholo.equations.inputs import Response
from nonholo.equations.symbols import SX, at_random, column, symbolic, variables

KINDS: dict[str, type[Component]] = {
    x.kind: x for x in (Statement, Sensors, Actuators, Vehicle, Body, Robot)
}
C = TypeVar("C", bound=Component)


class Belief(NamedTuple):
    """What is known of a parameter before the data. A `relative` deviation is that of its log."""

    centre: float
    deviation: float
    relative: bool = False

    def linearised(self, value: float) -> tuple[float, float]:
        """How far the value is from the centre, and the deviation, both in the value's unit."""
        if not self.relative:
            return value - self.centre, self.deviation
        value = max(value, 1e-9 * self.centre)
        return value * math.log(value / self.centre), value * self.deviation


@dataclass(frozen=True, eq=False)
class Recipe:
    """A key of `values` is a `Term`, or belongs to one of the `components`.

    The `fixed` ones are not fitted. Those with `priors` are drawn to zero, with this precision,
    and have this Occam factor in −2 log evidence. Other `solutions` fit the data as well.
    A component's parameter may have one of the `beliefs`.
    """

    names: Names
    components: tuple[Component, ...] = ()
    values: Mapping[Any, float] = field(default_factory=dict)
    fixed: frozenset[Key] = frozenset()
    priors: Mapping[Key, float] = field(default_factory=dict)
    occam: float = 0.0
    solutions: tuple[Values, ...] = ()
    beliefs: Mapping[Key, Belief] = field(default_factory=dict)

    @property
    def n(self) -> int:
        return len(self.names.coordinates)

    @property
    def m(self) -> int:
        return self.equations.m

    @property
    def has_dynamics(self) -> bool:
        return self.equations.has_dynamics

    @cached_property
    def equations(self) -> Equations:
        return equations_of(self.names, self.components, frozenset(self.values))

    @cached_property
    def theta(self) -> np.ndarray:
        return np.array([self.values[key] for key in self.equations.keys], float)

    @cached_property
    def terms(self) -> dict[Term, float]:
        return {key: value for key, value in self.values.items() if isinstance(key, Term)}

    @property
    def found(self) -> list[Term]:
        """The library's terms that are fitted."""
        return [term for term in self.terms if not term.origin and term not in self.fixed]

    @cached_property
    def joint_priors(self) -> list[JointPrior]:
        return [prior for x in self.components for prior in x.joint_priors(self.values)]

    @property
    def prior_cost(self) -> float:
        """What the priors add to χ²."""
        believed = (
            x.linearised(self.values[k]) for k, x in self.beliefs.items() if k in self.values
        )
        of_priors = sum(x * self.values.get(key, 0.0) ** 2 for key, x in self.priors.items())
        of_priors += sum(x.cost for x in self.joint_priors)
        return self.occam + of_priors + sum((away / deviation) ** 2 for away, deviation in believed)

    @cached_property
    def responses(self) -> tuple[Response, ...]:
        """Of each input, where they act late."""
        actuators = self.component(Actuators)
        return actuators.responses(self.values) if actuators else ()

    @property
    def longest_step(self) -> float:
        return min((x.longest_step for x in self.components), default=np.inf)

    @property
    def machine(self) -> Component | None:
        return next((x for x in self.components if x.is_machine), None)

    @property
    def optional(self) -> list[Key]:
        """The components' parameters that are fitted, and that a search may drop."""
        keys = (key for key in self.values if key not in self.fixed)
        return [key for key in keys if self.owner(key).complexity(key) is not None]

    def offered(self, size: int) -> list[Key]:
        return [key for x in self.components for key in x.offered(self.names, size)]

    def derived(self) -> dict[str, float]:
        each = (x.derived(self.names, self.values) for x in self.components)
        return {label: value for values in each for label, value in values.items()}

    def component(self, kind: type[C]) -> C | None:
        return next((x for x in self.components if isinstance(x, kind)), None)

    def with_component(self, component: Component, values: Values | None = None) -> Self:
        """In place of any other of its kind."""
        others = (x for x in self.components if x.kind != component.kind)
        components = sorted([*others, component], key=lambda x: [*KINDS].index(x.kind))
        return replace(self, components=tuple(components)).with_values(values or {})

    def without_component(self, component: Component) -> Self:
        keys = [key for key in self.values if self.owner(key) is component]
        return replace(
            self.without(keys), components=tuple(x for x in self.components if x is not component)
        )

    def with_values(self, values: Mapping[Any, float]) -> Self:
        return replace(self, values={**self.values, **values})

    def without(self, keys: Iterable[Key]) -> Self:
        gone = set(keys)
        if levers := {*filter(Marker().owns, self.values)}:  # each goes with its friction
            gone |= levers.difference(lever_of(x) for x in self.terms if x not in gone)
        values = {key: value for key, value in self.values.items() if key not in gone}
        priors = {key: value for key, value in self.priors.items() if key not in gone}
        return replace(self, values=values, fixed=self.fixed - gone, priors=priors)

    def without_creep(self) -> Self:
        """With the sharp law in place of each smoothed one that was found for dry friction."""
        values = dict[Key, float]()
        for key, value in self.values.items():
            sharp = key._replace(creep=0.0) if isinstance(key, Term) else self.owner(key).sharp(key)
            values[sharp] = values.get(sharp, 0.0) + value
        return replace(self, values=values)

    def constraints_alone(self, count: int | None = None) -> Self:
        """The first `count` constraints of the terms, and nothing else."""
        count = self.m if count is None else count
        kept = {x: c for x, c in self.terms.items() if x.role == "constraint" and x.number < count}
        return type(self)(self.names, (), dict(kept.items()), self.fixed & kept.keys())

    def owner(self, key: Key) -> Component:
        """A term, whose coefficient has no owner, gets a component that adds nothing."""
        components = () if isinstance(key, Term) else (*self.components, Marker())
        return next((x for x in components if x.owns(key)), Component())

    def bounds(self, key: Key) -> tuple[float, float]:
        if isinstance(key, Term):
            return (0.0, np.inf) if key.is_friction else UNBOUNDED
        return self.owner(key).bounds(key)

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Of each variable that its formulas may have."""
        spellings = self.names.spellings()
        for component in self.components:
            spellings |= component.spellings(self.names)
        return spellings

    def label(self, key: Key) -> str | None:
        """A parameter's name in the table of coefficients, or None if it is not listed."""
        if isinstance(key, Term):
            return None if key.origin else key.label(self.names.spellings())
        return self.owner(key).label(key, self.names, self.spellings)

    def parts(self) -> Iterator[Part]:
        return _parts(self.names, self.components, [*self.values])

    def plain(self) -> dict[str, Any]:
        """Without what serves only the fit."""
        return {
            "components": [[x.kind, x.plain()] for x in self.components],
            "values": [
                [as_lists(key), float(x), key in self.fixed] for key, x in self.values.items()
            ],
        }

    @classmethod
    def from_plain(cls, names: Names, plain: dict[str, Any]) -> Self:
        components = tuple(KINDS[kind].from_plain(values) for kind, values in plain["components"])
        rows = [(key_from_plain(names, key), x, fixed) for key, x, fixed in plain["values"]]
        values = {key: float(value) for key, value, _ in rows}
        return cls(names, components, values, frozenset(key for key, _, fixed in rows if fixed))


def key_from_plain(names: Names, plain: list[Any]) -> Key:
    key = as_tuples(plain)
    return term_from_plain(len(names.coordinates), *key) if key[0] in ROLES else key


def _parts(names: Names, components: Sequence[Component], keys: list[Key]) -> Iterator[Part]:
    for component in components:
        yield from component.parts(names, keys)
    levers = {key for key in keys if Marker().owns(key)}
    for term in (key for key in keys if isinstance(key, Term)):
        lever = lever_of(term)
        yield from parts_of(term, lever if lever in levers else None)


@lru_cache(64)
def equations_of(
    names: Names, components: tuple[Component, ...], keys: frozenset[Key], least_m: int = 0
) -> Equations:
    """With at least `least_m` constraints, of which some may have no terms."""
    ordered = sorted(keys, key=repr)  # so that the rounding does not depend on how they came
    n, summands = len(names.coordinates), dict[tuple[str, int], list[SX]]()
    for target, number, expression in _parts(names, components, ordered):
        summands.setdefault((target, number), []).append(symbolic(expression))

    def sums(target: str, count: int) -> SX:
        return ca.SX(column(ca.sum1(column(summands.get((target, k), []))) for k in range(count)))

    m = max([least_m, *(number + 1 for target, number in summands if target == "constraint")])
    speeds = next(filter(None, (x.speeds(names, ordered) for x in components)), None)
    L, constraints = sums("lagrangian", 1), sums("constraint", m)
    forces = sums("force", n) + sums("rate", n)
    for own, further in filter(None, (x.mechanics(names, ordered) for x in components)):
        L, constraints = L + own, ca.vertcat(constraints, further)
    if names.quaternion:
        frame = frame_of(names)
        forces += sum(frame.generalised(kind, sums(kind, 3), n) for kind in ALONG)
        if any(x.is_machine or isinstance(x, Statement) for x in components):
            L, constraints = _with_unit_length(names, L, constraints)
    parts = L, constraints, forces, speeds, sums("sensor", len(names.sensors))
    return Equations(n, len(names.inputs), tuple(ordered), *parts, names.n_states)


def _with_unit_length(names: Names, L: SX, constraints: SX) -> tuple[SX, SX]:
    """A last constraint keeps the quaternion's length, unless the others do so already.

    That length gets a mass, which never moves but keeps M regular.
    """
    stretching, qdot = symbolic(frame_of(names).stretching), variables("v", len(names.coordinates))
    if ca.depends_on(L, qdot):
        L += stretching**2 / 2
    longer = ca.vertcat(constraints, stretching)
    normals = at_random(ca.jacobian(longer, qdot))
    is_new = np.linalg.matrix_rank(normals) > (
        np.linalg.matrix_rank(normals[:-1]) if len(normals) > 1 else 0
    )
    return L, longer if is_new else constraints
