"""A tree of links as a component. Its equations are linear in all of its parameters."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import casadi as ca
import numpy as np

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
from nonholo.components.robots import inertia, kinematics
from nonholo.components.robots.joint_terms import (
    LAWS,
    OF_A_SHARED_MOTOR,
    SHARED,
    joint_label,
    joint_parts,
)
from nonholo.components.robots.links import Link
from nonholo.equations.expressions import Key
from nonholo.equations.symbols import SX, column, parameter_symbol, variables

Combination = tuple[tuple[Key, float], ...]


@dataclass(frozen=True)
class Robot(Component):
    """`places` has the coordinate that moves each link, or −1. `base` has those of the root.

    The links that `roll` touch the floor. A wheel is one of them that is the same all around its
    joint's axis, so that its angle has no effect. Each fitted link has one of the `priors`, and
    the keys ("link", name, k). The others keep the file's inertia.
    Motion shows only the `base_parameters`, each of which combines some keys, and has a label.
    """

    kind: ClassVar[str] = "robot"
    is_machine: ClassVar[bool] = True
    links: tuple[Link, ...]
    places: tuple[int, ...]
    base: tuple[int, ...] = ()
    roll: tuple[str, ...] = ()
    wheels: tuple[str, ...] = ()
    priors: tuple[tuple[str, tuple[float, ...]], ...] = ()
    base_parameters: tuple[tuple[str, Combination], ...] = field(default=(), compare=False)

    @cached_property
    def bases(self) -> dict[str, np.ndarray]:
        """From each fitted link's parameters to its ten."""
        axes = {x.name: x.axis for x in self.links if x.name in self.wheels}
        return {
            x: inertia.wheel_basis(axes[x]) if x in axes else np.eye(10) for x, _ in self.priors
        }

    def keys_of(self, link: str) -> list[Key]:
        return [("link", link, k) for k in range(self.bases[link].shape[1])]

    def inertia_of(self, link: Link, values: Values) -> np.ndarray:
        if link.name not in self.bases:
            return np.array(link.inertia)
        return np.asarray(self.bases[link.name] @ [values[key] for key in self.keys_of(link.name)])

    @cached_property
    def joints(self) -> dict[int, Link]:
        """The link that each coordinate moves, beside any that mimic it."""
        pairs = zip(self.places, self.links, strict=True)
        return dict(sorted((place, x) for place, x in pairs if place >= 0 and x.is_free))

    def mover_of(self, link: int) -> int:
        """The last coordinate that moves the link in this place, or −1."""
        while link >= 0 and self.places[link] < 0:
            link = self.links[link].parent
        return self.places[link] if link >= 0 else -1

    def parameter_kinds(self) -> Iterable[str]:
        return "link", "joint"

    def parts(self, names: Names, keys: Iterable[Key]) -> Iterator[Part]:
        return (x for key in keys if key[0] == "joint" for x in joint_parts(key))

    def mechanics(self, names: Names, keys: Iterable[Key]) -> tuple[SX, SX]:
        n, gravity = len(names.coordinates), math.hypot(*names.gravity)
        q, qdot = variables("q", n), variables("v", n)
        motions, energies, slips = list[kinematics.LinkMotion](), [], []
        for link, place in zip(self.links, self.places, strict=True):
            position = link.offset + (link.gain * q[place] if place >= 0 else ca.SX(0))
            rate = link.gain * qdot[place] if place >= 0 else ca.SX(0)
            if link.parent < 0:
                motion = kinematics.root_motion(names, self.base)
            else:
                position = ca.SX(0) if link.name in self.wheels else position
                motion = kinematics.carried(motions[link.parent], link, position, rate)
            values = ca.SX(ca.DM(link.inertia))
            if link.name in self.bases:
                values = ca.DM(self.bases[link.name]) @ column(
                    map(parameter_symbol, self.keys_of(link.name))
                )
            motions.append(motion)
            energies.append(kinematics.lagrangian(motion, values, gravity))
            slips += [kinematics.slips(motion, link)] if link.name in self.roll else []
        return ca.sum1(column(energies)), kinematics.independent(column(slips), n)

    def offered(self, names: Names, size: int) -> list[Key]:
        keys: list[Key] = [("joint", law, k) for k in self.joints for law in LAWS]
        for second, link in self.joints.items():
            if (first := self.mover_of(link.parent)) >= 0 and not self.base:
                keys += [
                    ("joint", law, first, second, sign)
                    for law in OF_A_SHARED_MOTOR
                    for sign in (1, -1)
                ]
        return keys

    def complexity(self, key: Any) -> float | None:
        return LAWS[key[1]].complexity + SHARED * bool(key[3:]) if key[0] == "joint" else None

    def bounds(self, key: Any) -> tuple[float, float]:
        return (0.0, math.inf) if key[0] == "joint" and LAWS[key[1]].is_positive else UNBOUNDED

    def joint_priors(self, values: Values) -> Iterator[JointPrior]:
        for link, prior in self.priors:
            keys = self.keys_of(link)
            own = np.array([values[key] for key in keys])
            yield JointPrior(keys, *inertia.divergence(own, np.array(prior), self.bases[link]))

    def name_of(self, key: Any, names: Names) -> str:
        if key[0] == "joint":
            return joint_label(key, names)
        entries = inertia.OF_A_WHEEL if key[1] in self.wheels else inertia.ENTRIES
        return f"{entries[key[2]]} of {key[1]}"

    def derived(self, names: Names, values: Values) -> dict[str, float]:
        return {
            label: sum(factor * values.get(key, 0.0) for key, factor in x)
            for label, x in self.base_parameters
        }

    def plain(self) -> dict[str, Any]:
        return {x.name: as_lists(getattr(self, x.name)) for x in fields(self)}

    @classmethod
    def from_plain(cls, values: Mapping[str, Any]) -> Self:
        own = {key: as_tuples(x) for key, x in values.items()}
        own["links"] = tuple(Link(*x) for x in own["links"])
        return cls(**own)
