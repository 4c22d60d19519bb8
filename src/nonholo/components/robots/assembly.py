"""From a URDF and what the user says of its joints, to a `Robot` and first values."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from nonholo.components.component import Names
from nonholo.components.robots import inertia
from nonholo.components.robots.links import Link, links_of
from nonholo.components.robots.robot import Robot
from nonholo.errors import InputError, offer
from nonholo.settings import PhysicsSettings

ALIGNED = 0.01  # of a wheel's radius, or in radians
ROUNDING = 0.01  # of a link's greatest moment: by so much a thin rod's least may be negative
VIRTUAL = 0.1  # of the usual link's mass: the prior of a link that has none


class Assembly(NamedTuple):
    robot: Robot
    values: dict[Any, float]
    mended: list[str]  # links whose inertia the file lacks, or has wrong


def free_joints(physics: PhysicsSettings) -> dict[str, Link]:
    """By the name of their coordinate, in the file's order. Locked ones are left out."""
    links = links_of(str(physics.urdf))
    free = {x.joint: x for x in sorted(links, key=lambda x: x.number) if x.is_free}
    locked = [physics.joints.get(name, name) for name in physics.locked]
    for key, names in (("joints", physics.joints.values()), ("locked", locked)):
        for name in (x for x in names if x not in free):
            problem = (
                "no joint that moves by itself"
                if name in {x.joint for x in links}
                else "no joint of the URDF"
            )
            raise InputError(f"{key} has '{name}', which is {problem}. {offer(name, free)}")
    coordinates = {joint: name for name, joint in physics.joints.items()}
    if len(coordinates) < len(physics.joints):
        raise InputError("joints names one joint twice: expected one coordinate for each.")
    for key in ("rolls", "fit_links"):
        for name in {*(getattr(physics, key) or ())} - {x.name for x in links}:
            raise InputError(
                f"{key} has '{name}', which is no link. {offer(name, (x.name for x in links))}"
            )
    return {coordinates.get(joint, joint): x for joint, x in free.items() if joint not in locked}


def hidden_wheels(physics: PhysicsSettings, named: Collection[str]) -> list[str]:
    """Refuses other joints that are not among the `named` coordinates, and further coordinates."""
    free = free_joints(physics)
    for name in (x for x in physics.base if x not in named):
        raise InputError(f"base has '{name}', which is no coordinate. {offer(name, named)}")
    lacking = [
        name for name, x in free.items() if name not in named and x.name not in physics.rolls
    ]
    if others := [x for x in named if x not in free and x not in physics.base]:
        remedy = "Leave it out with coordinates=, or name the root's pose with base=."
        if lacking:
            remedy = f"Say which it is, as in joints={{{others[0]}: {free[lacking[0]].joint}}}."
        raise InputError(f"The coordinate '{others[0]}' is no free joint of the URDF. {remedy}")
    if lacking:
        raise InputError(
            f"Nothing says how {', '.join(lacking)} of the URDF move: expected each joint to be "
            f"measured, hidden, locked or a wheel. Add, for example, locked={{{lacking[0]}: 0}}."
        )
    return [name for name in free if name not in named]


def assembled(physics: PhysicsSettings, names: Names, fitted: bool = True) -> Assembly:
    """Unless it is to be `fitted`, it has the file's own values."""
    place_of = {x.joint: names.coordinates.index(name) for name, x in free_joints(physics).items()}
    locked = {physics.joints.get(name, name): x for name, x in physics.locked.items()}
    links = [
        x._replace(offset=x.offset + x.gain * locked.get(x.follows, 0.0))
        for x in links_of(str(physics.urdf))
    ]
    wheels = tuple(
        x.name for k, x in enumerate(links) if x.name in physics.rolls and _is_a_wheel(k, links)
    )
    links = [_balanced(x) if x.name in wheels else x for x in links]
    places = tuple(place_of.get(x.follows, -1) for x in links)
    base = tuple(map(names.coordinates.index, physics.base))
    robot = Robot(tuple(links), places, base, tuple(physics.rolls), wheels)
    values: dict[Any, float] = {}
    for link, place in zip(links, places, strict=True):
        for key, x in (
            (("joint", "viscous", place), link.damping * link.gain**2),
            (("joint", "dry", place), link.friction * abs(link.gain)),
        ):
            if place >= 0 and x > 0:
                values[key] = values.get(key, 0.0) + x
    priors, mended = _priors(robot, physics.fit_links if fitted else ())
    for place, link in enumerate(links):
        if link.name not in priors and (base or robot.mover_of(place) >= 0):
            _require_no_negative_moment(link)
    values |= {("link", name, k): x for name, each in priors.items() for k, x in enumerate(each)}
    return Assembly(
        Robot(robot.links, places, base, robot.roll, wheels, tuple(priors.items())), values, mended
    )


def _require_no_negative_moment(link: Link) -> None:
    """A fit mends the links that it fits. Any other would have a negative kinetic energy."""
    low, _, high = np.linalg.eigvalsh(inertia.about_the_centre(np.array(link.inertia))[2])
    if low < -ROUNDING * high - 1e-12:
        raise InputError(
            f"The inertia of '{link.name}' has the principal moment {low:.3g}: expected zero or "
            "more. Correct it in the URDF, or fit that link to a recording."
        )


def _is_a_wheel(place: int, links: Sequence[Link]) -> bool:
    link = links[place]
    if not link.radius > 0:
        raise InputError(
            f"The link '{link.name}' is to roll, but has no collision cylinder or sphere with a "
            "positive radius. Give it one in the URDF."
        )
    off_centre = np.linalg.norm(np.cross(link.centre, link.axis)) / link.radius
    askew = np.linalg.norm(np.cross(link.axle, link.axis)) * (link.shape == "cylinder")
    is_last = all(x.parent != place for x in links)
    return bool(link.kind == "revolute" and is_last and max(off_centre, askew) < ALIGNED)


def _balanced(wheel: Link) -> Link:
    values = inertia.wheel_basis(wheel.axis) @ inertia.as_a_wheel(
        np.array(wheel.inertia), wheel.axis
    )
    centre = np.dot(wheel.centre, wheel.axis) * np.array(wheel.axis)
    return wheel._replace(
        inertia=tuple(values.tolist()), centre=tuple(centre.tolist()), axle=wheel.axis
    )


def _priors(
    robot: Robot, chosen: Collection[str] | None
) -> tuple[dict[str, tuple[float, ...]], list[str]]:
    """A link without a mass is only a frame, unless nothing that moves with it has one."""
    masses = [x.inertia[0] for x in robot.links if x.inertia[0] > 0]
    lengths = [float(np.linalg.norm(x.origin[3::4])) for x in robot.links]
    size = float(np.median([x for x in lengths if x > 0] or [0.1]))
    usual, priors, mended = VIRTUAL * float(np.median(masses or [1.0])), {}, []
    carriers = list[int]()  # of each link: the first of those that are rigidly joined to it
    for place, link in enumerate(robot.links):
        carriers.append(
            place if link.parent < 0 or robot.places[place] >= 0 else carriers[link.parent]
        )
    weighty = {
        carrier for carrier, x in zip(carriers, robot.links, strict=True) if x.inertia[0] > 0
    }
    for place, link in enumerate(robot.links):
        needs_mass = link.inertia[0] > 0 or (carriers[place] == place and place not in weighty)
        if (needs_mass if chosen is None else link.name in chosen) and (
            carriers[place] or robot.base
        ):
            values = inertia.mended(np.array(link.inertia), usual, size)
            own = inertia.as_a_wheel(values, link.axis) if link.name in robot.wheels else values
            priors[link.name] = tuple(own.tolist())
            mended += [] if inertia.is_possible(np.array(link.inertia)) else [link.name]
    return priors, mended
