"""What ROS messages mean. Poses and numbers are found by structure, so custom types work too."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from math import cos, nan, sin
from typing import Any, NamedTuple

Field = tuple[str, ...]
Fields = dict[Field, str]  # the type of each, at every depth

EACH = "N"  # in a field's path, stands for an index
DEEPEST = 8  # a definition may contain itself
NUMBER = re.compile(r"(u?int|float)\d+|bool|byte|char")
# Common on small vehicles, but neither known to rosbags nor stored in older ROS 2 bags.
TURTLE = "float32 x,float32 y,float32 theta,float32 linear_velocity,float32 angular_velocity"
UNSTORED = {
    "turtlesim/msg/Pose": TURTLE,
    "ackermann_msgs/msg/AckermannDrive": "float32 steering_angle,float32 steering_angle_velocity,"
    "float32 speed,float32 acceleration,float32 jerk",
    "ackermann_msgs/msg/AckermannDriveStamped": "std_msgs/Header header,AckermannDrive drive",
}


class Pose(NamedTuple):
    """Where a type keeps the parts of a pose."""

    position: Field
    quaternion: Field | None
    heading: Field | None
    child: Field | None

    @property
    def columns(self) -> list[str]:
        is_oriented = self.quaternion or self.heading
        return ["x", "y", "z", "qx", "qy", "qz", "qw"] if is_oriented else ["x", "y", "z"]

    def values(self, message: Any, index: int) -> list[float]:
        at = get(message, self.position, index)
        place = [at.x, at.y, getattr(at, "z", 0.0)]
        if self.quaternion:
            q = get(message, self.quaternion, index)
            return [*place, q.x, q.y, q.z, q.w]
        if self.heading:
            half = get(message, self.heading, index) / 2
            return [*place, 0.0, 0.0, sin(half), cos(half)]
        return place

    def count(self, message: Any) -> int:
        listed = EACH in self.position
        return len(get(message, self.position[: self.position.index(EACH)])) if listed else 1


def describe(connection: Any) -> tuple[Any, Fields]:
    """A store for this type alone, so that one bad definition does not spoil the other topics."""
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    name, text = connection.msgtype, connection.msgdef.data
    with suppress(Exception):
        store = get_typestore(Stores.EMPTY) if text else _standard_types()
        if connection.msgdef.format.name == "IDL":
            for part in filter(str.strip, re.split(r"={80}\nIDL: .*\n", text)):
                store.register(get_types_from_idl(part))
        elif text:
            store.register(get_types_from_msg(text, name))
        return store, dict(_walk(store.fielddefs, (), name))
    return None, {}


@cache
def _standard_types() -> Any:
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_HUMBLE)  # the last to record without definitions
    for name, text in UNSTORED.items():
        store.register(get_types_from_msg(text.replace(",", "\n"), name))
    return store


def _walk(types: Any, path: Field, name: str) -> Iterator[tuple[Field, str]]:
    yield path, name
    for field, (kind, detail) in types[name][1] if len(path) < DEEPEST else ():
        inner = (*path, field)
        if kind.name in ("ARRAY", "SEQUENCE"):
            inner, (kind, detail) = (*inner, EACH), detail[0]
        yield from _walk(types, inner, detail) if kind.name == "NAME" else [(inner, detail[0])]


def get(message: Any, field: Field, index: int = 0) -> Any:
    for step in field:
        if step == EACH or step.isdecimal():
            message = message[index if step == EACH else int(step)]
        else:
            message = getattr(message, step)
    return message


def number(message: Any, field: Field, joints: list[str] | None = None) -> float:
    """NaN past the end of a list. An index counts in `joints`, since messages vary in order."""
    try:
        if joints and field[-1].isdecimal():
            field = (*field[:-1], str(message.name.index(joints[int(field[-1])])))
        return float(get(message, field))
    except (IndexError, ValueError):
        return nan


def nearest(fields: Fields, place: Field, *tail: str) -> Field | None:
    """The field `tail` of the innermost message around `place` that has it."""
    return next((x for n in range(len(place), -1, -1) if (x := place[:n] + tail) in fields), None)


def has_joints(fields: Fields) -> bool:
    return fields.get(("name", EACH)) == "string" and _holds(fields, ("position",), EACH)


def find_pose(fields: Fields) -> Pose | None:
    """The fullest pose of a type, and of those the first."""
    poses = [x for place in fields if (x := _pose_at(fields, place))]
    return max(poses, key=lambda x: len(x.columns), default=None)


def _holds(fields: Fields, place: Field, *names: str) -> bool:
    return all(NUMBER.fullmatch(fields.get((*place, x), "")) for x in names)


def _pose_at(fields: Fields, place: Field) -> Pose | None:
    if not _holds(fields, place, "x", "y") or _holds(fields, place, "w"):
        return None
    if "origin" in place or fields[()].startswith("visualization_msgs/"):  # maps and drawings
        return None
    child = nearest(fields, place, "child_frame_id")
    if place.count(EACH) != (child or ()).count(EACH):  # a path or a cloud: no names of bodies
        return None
    heading = next(((*place, x) for x in ("theta", "yaw") if _holds(fields, place, x)), None)
    named = re.match("pos|translation|location", place[-1]) if place else None
    point = "/Point" in fields[place] if place else not fields[()].endswith("/Vector3")
    if not (heading or named or point):  # a velocity or a force has x and y as well
        return None
    beside = (x for x in fields if x and x[:-1] in (place, place[:-1]))
    quaternion = next((x for x in beside if _holds(fields, x, *"xyzw")), None)
    return Pose(place, quaternion, heading, child)


def numbers(fields: Fields) -> list[Field]:
    """The fields that could be an input."""
    clerical = {"header", "layout", "covariance", "structure_needs_at_least_one_member"}
    return [x for x, kind in fields.items() if NUMBER.fullmatch(kind) and not clerical & set(x)]


def matching(fields: Fields, steps: Field) -> list[Field]:
    """The numbers whose path ends in `steps`, so that wrappers may be left out."""
    if EACH in steps:
        return []
    ending = tuple(EACH if x.isdecimal() else x for x in steps)
    split = [(x, len(x) - len(steps)) for x in numbers(fields) if len(x) >= len(steps)]
    found = [x[:n] + steps for x, n in split if x[n:] == ending and EACH not in x[:n]]
    return [steps] if steps in found else found
