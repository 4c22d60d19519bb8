"""The friction, drag and other forces that a search may add to a body, in the body's frame."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from nonholo.components.component import Names, Part
from nonholo.components.orientation import Frame
from nonholo.components.shapes import PAIRS
from nonholo.equations.expressions import Expression, Key, name, parameter
from nonholo.equations.vectors import AXES, Vector, cross, dot, length, scaled, summed

CREEP = 0.01  # of the usual angular speed: dry friction fades below it


class Friction(NamedTuple):
    """It opposes a `motion`, and grows with this `power` of its speed."""

    motion: str
    power: int
    complexity: float


FRICTIONS = {
    "drag": Friction("turning", 1, 0.0),
    "quadratic_drag": Friction("turning", 2, 1.0),
    "bearing_friction": Friction("turning", 0, 1.5),
    "rolling_friction": Friction("rolling", 0, 1.0),
    "rolling_drag": Friction("rolling", 1, 0.5),
    "spinning_friction": Friction("spinning", 0, 1.0),
    "spinning_drag": Friction("spinning", 1, 0.5),
    "air_drag": Friction("flying", 1, 1.0),
    "quadratic_air_drag": Friction("flying", 2, 1.0),
}
# A further term is (kind, axis) or (kind, axis, axis). That of an input ends in its number instead.
OF_INPUTS = ("torque", "thrust", "push")
FURTHER = ("drag", "quadratic_drag", "potential", "rotor", "lift")


def offered_forces(names: Names, motion: str, size: int, of_lagrangian: bool) -> Iterator[Key]:
    flies = bool(names.position) and motion != "pivoted"
    moves = {"turning": True, "flying": flies}
    moves |= dict.fromkeys(("rolling", "spinning"), motion != "free")
    yield from (("friction", x) for x, law in FRICTIONS.items() if moves[law.motion])
    for kind in OF_INPUTS if flies else OF_INPUTS[:1]:
        yield from ((kind, axis, k) for k in range(len(names.inputs)) for axis in range(3))
    if size:
        yield from ((kind, *pair) for kind in ("drag", "quadratic_drag") for pair in PAIRS)
        yield from [("lift", 0)] * flies
    if size and of_lagrangian:
        yield from (("rotor", axis) for axis in range(3))
        yield from (("potential", *pair) for pair in PAIRS[:-1])
        yield from (("potential", axis) for axis in range(3) if motion in ("free", ""))


def force_name(key: Any, names: Names) -> str:
    if key[0] in ("friction", "lift"):
        return str(key[key[0] == "friction"])
    if key[0] in OF_INPUTS:
        return f"{key[0]}_{AXES[key[1]]} of {names.inputs[key[2]]}"
    return f"{key[0]}_{''.join(AXES[axis] for axis in key[1:])}"


class Forces(NamedTuple):
    """On a body with this centre of mass, on a floor with this `normal` and angular velocity."""

    frame: Frame
    centre: Vector
    normal: Vector
    floor_omega: Vector
    usual_rate: float

    def parts(self, key: Any) -> Iterator[Part]:
        kind, size, frame = key[0], parameter(key), self.frame
        velocity = summed(frame.velocity, cross(frame.omega, self.centre))
        if kind == "friction":
            law = FRICTIONS[key[1]]
            speeds = velocity if law.motion == "flying" else self._turning(law.motion)
            force = scaled(-size * self._growth(speeds, law.power), speeds)
            yield from self._at_the_centre(force) if law.motion == "flying" else _torque(force)
        elif kind in ("drag", "quadratic_drag"):
            growth = self._growth(frame.omega, 1 if kind == "drag" else 2)
            for axis, other in dict.fromkeys([key[1:], key[:0:-1]]):
                yield Part("torque", axis, -size * growth * frame.omega[other])
        elif kind == "lift":
            yield from self._at_the_centre(scaled(size, cross(frame.omega, velocity)))
        elif kind == "rotor":
            yield Part("lagrangian", 0, size * frame.omega[key[1]])
        elif kind == "potential":
            second = frame.up[key[2]] if key[2:] else 1
            yield Part("lagrangian", 0, -size * frame.up[key[1]] * second)
        else:
            force = scaled(size * name(f"u{key[2]}"), [1.0 * (k == key[1]) for k in range(3)])
            if kind == "torque":
                yield from _torque(force)
            else:  # a push is along an axis of the recording
                yield from self._at_the_centre(frame.of_world(force) if kind == "push" else force)

    def _turning(self, motion: str) -> Vector:
        if motion == "turning":
            return self.frame.omega
        relative = summed(self.frame.omega, scaled(-1, self.floor_omega))
        spin = scaled(dot(relative, self.normal), self.normal)
        return spin if motion == "spinning" else summed(relative, scaled(-1, spin))

    def _growth(self, speeds: Vector, power: int) -> Expression | float:
        if power == 1:
            return 1.0
        return length(speeds, 1e-9) if power == 2 else length(speeds, CREEP * self.usual_rate) ** -1

    def _at_the_centre(self, force: Vector) -> Iterator[Part]:
        yield from _torque(cross(self.centre, force))
        yield from (Part("thrust", axis, x) for axis, x in enumerate(summed(force)))


def _torque(torque: Vector) -> Iterator[Part]:
    return (Part("torque", axis, x) for axis, x in enumerate(summed(torque)))
