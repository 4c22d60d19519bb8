"""One rigid body in space: free, pivoted, or rolling on a floor.

All is for a unit mass, in the tracked frame, and measured from the tracked point. Motion shows
less of the other two kinds than of a rolling body, and their parameters hold no more than it shows.
A free body's greatest moment is one. A pivoted body's inertia is about its pivot, and is divided
by the distance to its centre of mass.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from nonholo.components.body_forces import (
    FRICTIONS,
    FURTHER,
    OF_INPUTS,
    Forces,
    force_name,
    offered_forces,
)
from nonholo.components.component import UNBOUNDED, Component, Definition, Names, Part, Values
from nonholo.components.orientation import frame_of, level_axes
from nonholo.components.shapes import PAIRS, SHAPES, axle, reach, stretch
from nonholo.equations.expressions import ZERO, Expression, Key, add, name, parameter
from nonholo.equations.vectors import (
    AXES,
    Matrix,
    Vector,
    cross,
    dot,
    length,
    named,
    rotation,
    scaled,
    summed,
    times,
    transposed,
)

POINTS = ("centre_of_mass", "pivot", "shape_centre")
ANGLES = ("shape turn", "mass turn")  # parts of a quaternion whose w is one
SURROUNDINGS = {"slope": 2, "table_rate": 1, "floor_velocity": 2, "gravity_change": 3}
LEVEL = ("east", "north", "up")


@dataclass(frozen=True)
class Body(Component):
    """`motion` is "free", "pivoted" or "rolling". If it is empty, the user states the mechanics.

    Its usual `size` and angular `rate` set the scales of its parameters. With `rest`, a search may
    add terms to L. A pivoted body `hangs` if its centre of mass lies toward the frame's −z.
    """

    kind: ClassVar[str] = "body"
    is_machine: ClassVar[bool] = True
    motion: str
    shape: str = ""
    size: float = 1.0
    rate: float = 1.0
    rest: bool = False
    hangs: bool = False

    def parameter_kinds(self) -> Iterable[str]:
        return (
            "inertia",
            "size",
            "stretch",
            "friction",
            *POINTS,
            *ANGLES,
            *SURROUNDINGS,
            *OF_INPUTS,
            *FURTHER,
        )

    def geometry(self, names: Names) -> list[Key]:
        """The parameters that the constraints need."""
        if self.motion != "rolling":
            return [("pivot", k) for k in range(len(names.position)) if self.motion == "pivoted"]
        return [*SHAPES[self.shape], *(("shape_centre", k) for k in range(3))]

    def offered(self, names: Names, size: int) -> list[Key]:
        keys = [*offered_forces(names, self.motion, size, self.rest)]
        if self.motion == "rolling":
            return keys + [(x, k) for x, count in SURROUNDINGS.items() for k in range(count)]
        shown = {"pivoted": 2, "free": len(names.position), "": 0}[self.motion]
        return keys + [("gravity_change", k) for k in range(shown)]

    def complexity(self, key: Any) -> float | None:
        if key[0] == "friction":
            return FRICTIONS[key[1]].complexity
        if key[0] in (*OF_INPUTS, *SURROUNDINGS):
            return 2.0
        return 3.0 if key[0] in FURTHER else None

    def parts(self, names: Names, keys: Iterable[Key]) -> Iterator[Part]:
        written = Written(self, names, {key: parameter(key) for key in keys if self.owns(key)})
        if written.has_mass:
            yield Part("lagrangian", 0, written.lagrangian())
        for axis, slip in enumerate(written.slip()):
            yield Part("constraint", axis, slip)
        normal = written.normal()
        table = scaled(written.value("table_rate", 0), normal)
        forces = Forces(written.frame, written.point("centre_of_mass"), normal, table, self.rate)
        for key in written.values:
            if key[0] in ("friction", *OF_INPUTS, *FURTHER):
                yield from forces.parts(key)

    def definitions(self, names: Names, keys: Iterable[Key], in_full: bool) -> Iterator[Definition]:
        if self.motion == "rolling":
            written = Written(self, names, {key: parameter(key) for key in keys if self.owns(key)})
            for x in written.contact():
                yield Definition("contact", name(x.shorthand), x.arguments[0])

    def bounds(self, key: Any) -> tuple[float, float]:
        return (0.0, math.inf) if key[0] in ("size", "friction") else UNBOUNDED

    def usual_change(self, key: Any) -> float | None:
        if key[0] == "inertia":
            return {"rolling": self.size**2, "pivoted": self.size, "free": 1.0}[self.motion]
        if key[0] in ("size", "stretch", *POINTS):
            return self.size
        return 1.0 if key[0] in ANGLES else None

    def name_of(self, key: Any, names: Names) -> str | None:
        """That of a parameter which is a coefficient as it is."""
        if key[0] in (*ANGLES, "stretch") or (key[0] == "inertia" and self.motion == "free"):
            return None
        if key[0] in SURROUNDINGS:
            return f"{key[0]}_{LEVEL[key[1]]}" if SURROUNDINGS[key[0]] > 1 else str(key[0])
        return str(key[1]) if key[0] == "size" else force_name(key, names)

    def derived(self, names: Names, values: Values) -> dict[str, float]:
        own = {key: x for key, x in values.items() if self.owns(key)}
        written, found = Written(self, names, own), dict[str, float]()
        if written.has_mass:
            moments = np.linalg.eigvalsh(inertia := numbers(written.inertia()))
            unit = moments[-1] if self.motion == "free" else 1.0
            found |= {f"moment_{k}": x / unit for k, x in enumerate(moments, 1)}
            found |= {f"inertia_{AXES[i]}{AXES[j]}": inertia[i, j] / unit for i, j in PAIRS}
        directions = (
            {"centre_of_mass": transposed(written.mass_axes())[2]}
            if self.motion == "pivoted"
            else {}
        )
        directions |= {"axle": axle(written.value)} if self.shape in ("disk", "torus") else {}
        for label, direction in directions.items():
            found |= {f"{label}_{x}": add(y).value for x, y in zip(AXES, direction, strict=True)}
        if self.shape == "ellipsoid":
            found |= {
                f"semi_axis_{k}": x for k, x in enumerate(written.principal_stretches()[0], 1)
            }
        places = {kind: k for k, kind in enumerate((*POINTS[:2], "size", POINTS[2], "friction"))}
        for key in sorted(own, key=lambda x: (places.get(x[0], len(places)), x)):
            if word := self.name_of(key, names):
                found[word] = own[key]
        return {label: float(x) for label, x in found.items()}


def numbers(matrix: Matrix) -> np.ndarray:
    return np.array([[add(x).value for x in row] for row in matrix])


class Written:
    """A body's formulas, where each parameter has one of the `values`: a symbol, or a number."""

    def __init__(self, body: Body, names: Names, values: dict[Any, Any]) -> None:
        self.body, self.names, self.frame, self.values = body, names, frame_of(names), values
        self.has_mass = ("inertia", 0, 0) in values

    def value(self, *key: Any) -> Expression:
        return add(self.values.get(key, 0.0))

    def point(self, kind: str) -> list[Expression]:
        return [self.value(kind, axis) for axis in range(3)]

    def principal_stretches(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the shape, the longest first, and their directions as columns. It needs numbers."""
        sizes, axes = np.linalg.eigh(numbers(stretch(self.body.shape, self.value)))
        order = np.argsort(-np.abs(sizes), kind="stable")
        return np.abs(sizes[order]), axes[:, order]

    def mass_axes(self) -> Matrix:
        """The third is toward a pivoted body's centre of mass, or a free one's greatest moment."""
        axes, sign = rotation([*self.point("mass turn"), 1.0]), -1 if self.body.hangs else 1
        return [[x, sign * y, sign * z] for x, y, z in axes]  # no turn can be half a revolution

    def inertia(self) -> Matrix:
        entries = [[self.value("inertia", *sorted((i, j))) for j in range(3)] for i in range(3)]
        if self.body.motion != "free":
            return entries
        entries[2][2], axes = add(1.0), self.mass_axes()
        return [times(axes, times(entries, row)) for row in axes]

    def lagrangian(self) -> Expression:
        frame, omega, inertia = self.frame, self.frame.omega, self.inertia()
        squares = [omega[i] ** 2 / 2 if i == j else omega[i] * omega[j] for i, j in PAIRS]
        turning = dot([inertia[i][j] for i, j in PAIRS], squares)
        # Gravity, along east, north and up.
        pull = summed(self.point("gravity_change"), [0, 0, -math.hypot(*self.names.gravity)])
        in_the_body = times(transposed([frame.east, frame.north, frame.up]), pull)
        if self.body.motion == "pivoted":
            return turning + dot(in_the_body, transposed(self.mass_axes())[2])
        if not self.names.position:
            return turning
        centre, in_the_world = self.point("centre_of_mass"), level_axes(self.names.gravity).T
        velocity = summed(frame.velocity, cross(omega, centre))
        weight = dot(times(in_the_world.tolist(), pull), frame.position) + dot(in_the_body, centre)
        return add(turning, *(x**2 / 2 for x in velocity), weight)

    def normal(self) -> Vector:
        """Of the floor, which rises by each slope toward the east and the north."""
        frame, east, north = self.frame, self.value("slope", 0), self.value("slope", 1)
        rising = summed(frame.up, scaled(-east, frame.east), scaled(-north, frame.north))
        return scaled(length([1.0, east, north]) ** -1, rising)

    def contact(self) -> list[Expression]:
        down = scaled(-1, reach(self.body.shape, self.value, self.normal()))
        return named("contact", summed(self.point("shape_centre"), down))

    def slip(self) -> list[Expression]:
        """The velocity of the pivot, or that of the touching point against the floor."""
        frame = self.frame
        if not (self.names.position and self.body.motion in ("pivoted", "rolling")):
            return []
        if self.body.motion == "pivoted":
            return summed(frame.velocity, cross(frame.omega, self.point("pivot")))
        contact, floor = self.contact(), list[Vector]()
        if (rate := self.value("table_rate", 0)) != ZERO:
            floor.append(scaled(rate, cross(self.normal(), summed(frame.place, contact))))
        for k, level in enumerate((frame.east, frame.north)):
            along = summed(level, scaled(self.value("slope", k), frame.up))
            floor.append(scaled(self.value("floor_velocity", k), along))
        return summed(frame.velocity, cross(frame.omega, contact), scaled(-1, summed(*floor)))
