"""ROS 1 and ROS 2 bags, as a table for the pose's topic and one for each topic of commands."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.formats.extras import require_extra
from nonholo.reading.table import Column, Table, listed, require_within_limits
from nonholo.reading.tools import messages
from nonholo.reading.tools.messages import EACH, Field, get, nearest
from nonholo.settings import ReadSettings

ARRIVAL, STAMP = "__time", "header.stamp"  # as PlotJuggler names them
COMMAND = re.compile("twist|ackermann|command|cmd", re.IGNORECASE)  # in a topic's name or type
SENSED = re.compile("/(angular_velocity|linear_acceleration|twist|velocity|effort)/")

Frames = tuple[str, str]  # a parent frame and its child


@dataclass(eq=False)
class Topic:
    name: str
    connections: list[Any]
    is_main: bool = False  # whether it gives the motion
    inputs: dict[str, Field] = field(default_factory=dict)
    sensors: dict[str, Field] = field(default_factory=dict)
    joints: list[str] | None = None  # as the first message orders them
    has_efforts: bool = False
    rows: dict[Frames, list[dict[str, float]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.store, self.fields = messages.describe(self.connections[0])
        self.type = self.connections[0].msgtype
        self.pose = messages.find_pose(self.fields)
        self.has_joints = messages.has_joints(self.fields)
        self.moves = bool(self.pose or self.has_joints)

    def __str__(self) -> str:
        return f"{self.name} ({self.type}{'' if self.store else ', without a usable definition'})"

    def offers(self) -> list[str]:
        return ["/".join((self.name, *place)) for place in messages.numbers(self.fields)]

    @cached_property
    def header(self) -> Field | None:
        place = self.pose.position if self.is_main and self.pose else ()
        stamp = nearest(self.fields, place, "header", "stamp", "nanosec")
        return stamp and stamp[:-2]

    def add(self, message: Any, arrival: int) -> None:
        """A message gives a row, or one for each of its transforms."""
        pose = self.pose if self.is_main else None
        if self.has_joints and not self.joints:
            self.joints = message.name
        self.has_efforts |= self.has_joints and any(getattr(message, "effort", ()))
        numbers = self.inputs | self.sensors
        sent = {name: messages.number(message, x, self.joints) for name, x in numbers.items()}
        for index in range(pose.count(message) if pose else 1):
            header = get(message, self.header, index) if self.header else None
            stamp = header.stamp.sec * 10**9 + header.stamp.nanosec if header else 0
            frames, values = ("", ""), {}
            if pose:
                child = get(message, pose.child, index) if pose.child else ""
                frames = getattr(header, "frame_id", "").lstrip("/"), child.lstrip("/")
                values = dict(zip(pose.columns, pose.values(message, index), strict=True))
            elif self.is_main and self.has_joints:  # the positions may be left empty
                values = dict(zip(message.name, message.position, strict=False))
            row = {ARRIVAL: arrival, STAMP: stamp} | values | sent
            self.rows.setdefault(frames, []).append(row)


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return is_bag(path / "metadata.yaml")
    if path.name == "metadata.yaml":  # users keep notes of their own under this name too
        return path.is_file() and b"rosbag2_bagfile_information" in path.read_bytes()
    return _is_ros1(path) or path.suffix in (".db3", ".mcap")


def _is_ros1(path: Path) -> bool:
    return path.name.lower().endswith((".bag", ".bag.active")) and not path.is_dir()


def read_bag(path: Path, settings: ReadSettings) -> Table:
    require_extra(path, "rosbags", "ros")
    from rosbags import rosbag1, rosbag2

    inputs = [] if settings.input_path else settings.inputs
    whole = path.parent if path.name == "metadata.yaml" else path
    try:
        with rosbag1.Reader(path) if _is_ros1(path) else rosbag2.Reader(whole) as reader:
            topics = _topics(reader.connections)
            for name in settings.sensor_names:
                source, place = _find_input(path, topics, name, among_all=True)
                source.sensors[name] = place
            sensing = [topic for topic in topics if topic.sensors]
            if sensing and settings.coordinates == []:
                main = sensing[0]
            else:
                main = _pose_topic(path, topics, settings.topic, settings.body)
            main.is_main = True
            for name in inputs:
                source, place = _find_input(path, topics, name)
                source.inputs[name] = place
            commands = [topic for topic in topics if topic.inputs and topic is not main]
            _load(path, reader, [*dict.fromkeys([main, *commands, *sensing])])
    except InputError:
        raise
    except Exception as error:  # damage surfaces as whatever the decoder at hand raises
        reason = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        repair = "rosbag reindex" if _is_ros1(path) else "ros2 bag reindex (or mcap recover)"
        raise InputError(
            f"{path} could not be read ({reason}): expected a whole ROS bag that was closed "
            f"properly. Copy it again, or repair it with {repair}."
        ) from error
    frames = _body(path, main, settings.body)
    table = _table(path, str(path), main, frames, [x for x in sensing if x is not main])
    table.commands = [_table(path, topic.name, topic, ("", "")) for topic in commands]
    if clashing := (set(inputs) - set(main.inputs)) & {column.heading for column in table.columns}:
        raise InputError(f"{path}: the input '{clashing.pop()}' is a position too. Add its topic.")
    table.note(f"read {main} {'->'.join(filter(None, frames))}".strip())
    if main.has_efforts and main.joints:
        table.efforts = {x: f"{main.name}/effort/{k}" for k, x in enumerate(main.joints)}
    senders = [topic for topic in topics if not topic.moves and COMMAND.search(str(topic))]
    offered = [offer for topic in senders for offer in topic.offers()]
    if offered and not inputs:
        table.note(f"commands on offer as inputs: {listed(offered)}")
    if not settings.sensors and (offered := [x for topic in topics for x in _sensor_offers(topic)]):
        table.note(f"on offer as sensors: {listed(offered, 12)}")
    return table


def _sensor_offers(topic: Topic) -> list[str]:
    sends = not topic.moves and COMMAND.search(str(topic))
    return [] if sends else [x for x in topic.offers() if SENSED.search(x) and "covar" not in x]


def _topics(connections: Iterable[Any]) -> list[Topic]:
    """ROS 1 has a connection for each publisher."""
    grouped: dict[tuple[str, str], list[Any]] = {}
    for connection in connections:
        if connection.msgcount:
            key = "/" + connection.topic.lstrip("/"), connection.msgtype
            grouped.setdefault(key, []).append(connection)
    return [Topic(name, group) for (name, _), group in sorted(grouped.items())]


def _pose_topic(path: Path, topics: list[Topic], name: str | None, body: str | None) -> Topic:
    def rank(topic: Topic) -> tuple[bool, bool, bool]:
        names_no_body = bool(body) and not (topic.pose and topic.pose.child)
        return not topic.pose, names_no_body, bool(topic.pose and EACH in topic.pose.position)

    if name is None:
        found = [topic for topic in topics if topic.moves and not topic.name.endswith("/tf_static")]
        found = [topic for topic in found if rank(topic) == min(map(rank, found))]
        problem = "no topic with a pose"
    else:
        named = [topic for topic in topics if topic.name == "/" + name.strip("/")]
        found = [topic for topic in named if topic.moves]
        problem = f"no pose on {named[0]}" if named else f"no messages on '{name}'"
    if len(found) > 1:
        raise InputError(
            f"{path} has several topics with a pose: {listed(found)}. Name one with topic=NAME."
        )
    if not found:
        raise InputError(
            f"{path} has {problem}: expected odometry, poses, transforms or joint states. Its "
            f"topics: {listed(sorted(topics, key=lambda x: not x.moves))}. "
            "Name one that holds a pose with topic=NAME."
        )
    return found[0]


def _find_input(
    path: Path, topics: list[Topic], name: str, among_all: bool = False
) -> tuple[Topic, Field]:
    """Or a sensor, which may also be a part of the pose's own message."""
    steps = tuple(re.findall(r"[^/.\[\]\s]+", name))
    written = "/" + "/".join(steps) + "/"
    named = [topic for topic in topics if written.startswith(topic.name + "/")]
    # The longest name first, since /cmd_vel/safe may be a topic beside /cmd_vel.
    tries = [([x], steps[x.name.count("/") :]) for x in sorted(named, key=lambda x: -len(x.name))]
    for among, rest in tries or [
        ([topic for topic in topics if among_all or not topic.moves], steps)
    ]:
        found = [(x, place) for x in among for place in messages.matching(x.fields, rest)]
        if len(found) == 1:
            return found[0]
        if found:
            choices = listed("/".join((topic.name, *place)) for topic, place in found)
            raise InputError(f"{path}: '{name}' could be any of {choices}. Name one in full.")
    likely = named or sorted(topics, key=lambda x: (x.moves, not COMMAND.search(str(x))))
    offers = listed(offer for topic in likely for offer in topic.offers() or [str(topic)])
    raise InputError(
        f"{path} has no number '{name}': expected a topic and a field in inputs=[…] or "
        f"sensors=[…], with an index in place of any {EACH}. It has: {offers}."
    )


def _load(path: Path, reader: Any, topics: list[Topic]) -> None:
    connections = [connection for topic in topics for connection in topic.connections]
    require_within_limits(str(path), rows=sum(x.msgcount for x in connections))
    owners = {connection.id: topic for topic in topics for connection in topic.connections}
    decode = "deserialize_ros1" if _is_ros1(path) else "deserialize_cdr"
    with closing(reader.messages(connections)) as stream:
        for connection, arrival, raw in stream:
            topic = owners[connection.id]
            topic.add(getattr(topic.store, decode)(raw, topic.type), arrival)
    if empty := [topic for topic in topics if not topic.rows]:
        raise ValueError(f"nothing is stored on {listed(empty)}")


def _body(path: Path, topic: Topic, body: str | None) -> Frames:
    """A child frame that has several parents is told apart as 'parent->child'."""
    # A header that was never filled in names no second parent.
    filled = [x for x, rows in topic.rows.items() if x[0] or any(row[STAMP] for row in rows)]
    pairs = sorted(filled or topic.rows)
    children = [child for _, child in pairs]
    names = {x: x[1] if children.count(x[1]) == 1 else "->".join(x) for x in pairs}
    wanted = body and "->".join(frame.strip().lstrip("/") for frame in body.split("->"))
    found = [pair for pair in pairs if not wanted or wanted in (pair[1], "->".join(pair))]
    if len(found) > 1:
        raise InputError(
            f"{path}: {topic.name} carries several bodies or parent frames: "
            f"{listed(repr(names[pair]) for pair in found)}. Name one with body=NAME."
        )
    if not found:
        raise InputError(
            f"{path}: {topic.name} has no body '{body}'. Its bodies: "
            f"{listed(repr(name) for name in names.values() if name)}. Change or leave out body=, "
            "or name another topic with topic=NAME."
        )
    return found[0]


def _table(
    path: Path, source: str, topic: Topic, frames: Frames, sensing: Sequence[Topic] = ()
) -> Table:
    """The messages of each topic that is `sensing` get rows of their own."""
    frame = pd.DataFrame(topic.rows[frames])
    if sensing:
        others = (pd.DataFrame(x.rows["", ""])[[ARRIVAL, STAMP, *x.sensors]] for x in sensing)
        frame = pd.concat([frame, *others])
        by = STAMP if frame[STAMP].all() else ARRIVAL
        frame = frame.sort_values(by, kind="stable", ignore_index=True)
    frame.index += 1
    for name in topic.inputs:
        if frame[name].isna().all():
            raise InputError(
                f"{path}: no message on {topic.name} has a number at '{name}'. "
                "Check the index, which counts from 0."
            )
    units = {ARRIVAL: "ns", STAMP: "ns"} | dict.fromkeys("xyz" if topic.pose else "", "m")
    columns = [Column(name, frame[name], units.get(name, "")) for name in frame]
    return Table(source, columns, tool="ROS")
