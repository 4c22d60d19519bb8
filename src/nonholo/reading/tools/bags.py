"""ROS 1 and ROS 2 bags, as one table of a pose topic and the commands, on one clock."""

import re
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.extras import require_extra
from nonholo.reading.table import require_within_limits
from nonholo.reading.tools import messages, ros
from nonholo.reading.tools.messages import EACH, Field, get, nearest

SECOND = 10**9
DRIFT = SECOND // 10  # between two clocks over a bag: more than a change of latency
MOST_LISTED = 40
COMMAND = re.compile("twist|ackermann|command|cmd", re.IGNORECASE)  # in a topic's name or type


class Bag(NamedTuple):
    frame: pd.DataFrame
    units: dict[str, str]
    notes: list[str]


@dataclass(eq=False)
class _Topic:
    name: str
    connections: list[Any]
    inputs: dict[str, Field] = field(default_factory=dict)
    joints: list[str] | None = None  # as the first message orders them
    # By parent and child frame: the arrival, the stamp and the values of each message.
    rows: dict[tuple[str, str], list[tuple[int, int, dict[str, float]]]] = field(
        default_factory=dict
    )

    def __post_init__(self) -> None:
        self.store, self.fields = messages.describe(self.connections[0])
        self.type = self.connections[0].msgtype
        self.pose = messages.find_pose(self.fields)
        self.jointed = messages.has_joints(self.fields)
        self.moves = bool(self.pose or self.jointed)

    def __str__(self) -> str:
        return f"{self.name} ({self.type}{'' if self.store else ', without a usable definition'})"

    def offers(self) -> list[str]:
        return ["/".join((self.name, *x)) for x in messages.numbers(self.fields)]


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file()
    return path.name == "metadata.yaml" or _is_ros1(path) or path.suffix in (".db3", ".mcap")


def _is_ros1(path: Path) -> bool:
    return path.name.lower().endswith((".bag", ".bag.active")) and not path.is_dir()


def read_bag(path: Path, topic: str | None, body: str | None, inputs: Sequence[str]) -> Bag:
    require_extra(path, "rosbags", "ros")
    from rosbags import rosbag1, rosbag2

    whole = path.parent if path.name == "metadata.yaml" else path
    try:
        with rosbag1.Reader(path) if _is_ros1(path) else rosbag2.Reader(whole) as reader:
            topics = _topics(reader.connections)
            main = _pose_topic(path, topics, topic, body)
            for name in inputs:
                source, place = _find_input(path, topics, name)
                source.inputs[name] = place
            commands = [x for x in topics if x.inputs and x is not main]
            _load(path, reader, main, commands)
    except InputError:
        raise
    except Exception as error:  # damage surfaces as whatever the decoder at hand raises
        reason = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        repair = "rosbag reindex" if _is_ros1(path) else "ros2 bag reindex (or mcap recover)"
        raise InputError(
            f"{path} could not be read ({reason}): expected a whole ROS bag that was closed "
            f"properly. Copy it again, or repair it with {repair}."
        ) from error
    bag = _tabulate(path, main, body, commands)
    offered = [y for x in topics if not x.moves and COMMAND.search(str(x)) for y in x.offers()]
    if offered and not inputs:
        bag.notes.append(f"commands on offer as inputs: {_listed(offered)}")
    return bag


def _listed(items: Iterable[object]) -> str:
    names = [str(x) for x in items]
    return ", ".join(names[:MOST_LISTED] + ["…"] * (len(names) > MOST_LISTED)) or "none"


def _topics(connections: Iterable[Any]) -> list[_Topic]:
    """ROS 1 has a connection for each publisher."""
    grouped: dict[tuple[str, str], list[Any]] = {}
    for x in connections:
        if x.msgcount:
            grouped.setdefault(("/" + x.topic.lstrip("/"), x.msgtype), []).append(x)
    return [_Topic(name, own) for (name, _), own in sorted(grouped.items())]


def _pose_topic(path: Path, topics: list[_Topic], name: str | None, body: str | None) -> _Topic:
    def rank(x: _Topic) -> tuple[bool, bool, bool]:
        nameless = bool(body) and not (x.pose and x.pose.child)
        return not x.pose, nameless, bool(x.pose and EACH in x.pose.position)

    if name is None:
        found = [x for x in topics if x.moves and not x.name.endswith("/tf_static")]
        found = [x for x in found if rank(x) == min(map(rank, found))]
        problem = "no topic with a pose"
    else:
        named = [x for x in topics if x.name == "/" + name.strip("/")]
        found = [x for x in named if x.moves]
        problem = f"no pose on {named[0]}" if named else f"no messages on '{name}'"
    if len(found) > 1:
        raise InputError(
            f"{path} has several topics with a pose: {_listed(found)}. Name one with topic=NAME."
        )
    if not found:
        raise InputError(
            f"{path} has {problem}: expected odometry, poses, transforms or joint states. Its "
            f"topics: {_listed(sorted(topics, key=lambda x: not x.moves))}. "
            "Name one that holds a pose with topic=NAME."
        )
    return found[0]


def _find_input(path: Path, topics: list[_Topic], name: str) -> tuple[_Topic, Field]:
    steps = tuple(re.findall(r"[^/.\[\]\s]+", name))
    written = "/" + "/".join(steps) + "/"
    named = [x for x in topics if written.startswith(x.name + "/")]
    # The longest name first, since /cmd_vel/safe may be a topic beside /cmd_vel.
    tries = [([x], steps[x.name.count("/") :]) for x in sorted(named, key=lambda x: -len(x.name))]
    for among, rest in tries or [([x for x in topics if not x.moves], steps)]:
        found = [(x, y) for x in among for y in messages.matching(x.fields, rest)]
        if len(found) == 1:
            return found[0]
        if found:
            raise InputError(
                f"{path}: the input '{name}' could be any of "
                f"{_listed('/'.join((x.name, *y)) for x, y in found)}. Name one in full."
            )
    likely = named or sorted(topics, key=lambda x: (x.moves, not COMMAND.search(str(x))))
    offers = _listed(y for x in likely for y in x.offers() or [str(x)] * (not x.store))
    raise InputError(
        f"{path} has no number '{name}': expected a topic and a field in inputs=[…], with an "
        f"index in place of any {EACH}. It has: {offers}."
    )


def _load(path: Path, reader: Any, main: _Topic, commands: list[_Topic]) -> None:
    connections = [y for x in (main, *commands) for y in x.connections]
    require_within_limits(str(path), rows=sum(x.msgcount for x in connections))
    owners = {y.id: x for x in (main, *commands) for y in x.connections}
    headers = {x: _header(x, x is main) for x in (main, *commands)}
    decode = "deserialize_ros1" if _is_ros1(path) else "deserialize_cdr"
    with closing(reader.messages(connections)) as stream:
        for connection, arrival, raw in stream:
            own = owners[connection.id]
            message = getattr(own.store, decode)(raw, own.type)
            _add_rows(own, own is main, headers[own], message, arrival)
    if empty := [x for x in (main, *commands) if not x.rows]:
        raise ValueError(f"nothing is stored on {_listed(empty)}")


def _header(topic: _Topic, main: bool) -> Field | None:
    place = topic.pose.position if main and topic.pose else ()
    stamp = nearest(topic.fields, place, "header", "stamp", "nanosec")
    return stamp and stamp[:-2]


def _add_rows(topic: _Topic, main: bool, header: Field | None, message: Any, arrival: int) -> None:
    pose = topic.pose if main else None
    if topic.jointed and not topic.joints:
        topic.joints = message.name
    sent = {name: messages.number(message, x, topic.joints) for name, x in topic.inputs.items()}
    for index in range(pose.count(message) if pose else 1):
        head = get(message, header, index) if header else None
        stamp = head.stamp.sec * SECOND + head.stamp.nanosec if head else 0
        frames, values = ("", ""), {}
        if pose:
            child = get(message, pose.child, index) if pose.child else ""
            frames = getattr(head, "frame_id", "").lstrip("/"), child.lstrip("/")
            values = dict(zip(pose.columns, pose.values(message, index), strict=True))
        elif main:  # the positions may be left empty
            values = dict(zip(message.name, message.position, strict=False))
        topic.rows.setdefault(frames, []).append((arrival, stamp, values | sent))


def _drop_blank_headers(topic: _Topic) -> list[str]:
    """A header that was never filled in names no second parent frame."""
    framed = {child for parent, child in topic.rows if parent}
    blank = [x for x in framed if not any(row[1] for row in topic.rows.get(("", x), []))]
    count = sum(len(topic.rows.pop(("", x), [])) for x in blank)
    return [f"dropped {count} of the messages on {topic.name} for an empty header"] * bool(count)


def _body(path: Path, topic: _Topic, body: str | None) -> tuple[str, str]:
    """A child frame that has several parents is told apart as 'parent->child'."""
    children = [child for _, child in topic.rows]
    names = {x: x[1] if children.count(x[1]) == 1 else "->".join(x) for x in sorted(topic.rows)}
    wanted = body and "->".join(x.strip().lstrip("/") for x in body.split("->"))
    found = [x for x in names if not wanted or wanted in (x[1], "->".join(x))]
    if len(found) > 1:
        raise InputError(
            f"{path}: {topic.name} carries several bodies or parent frames: "
            f"{_listed(repr(names[x]) for x in found)}. Name one with body=NAME."
        )
    if not found:
        raise InputError(
            f"{path}: {topic.name} has no body '{body}'. Its bodies: "
            f"{_listed(repr(x) for x in names.values() if x)}. Change or leave out body=, or "
            "name another topic with topic=NAME."
        )
    return found[0]


class _Track(NamedTuple):
    arrival: np.ndarray
    stamps: np.ndarray | None
    values: pd.DataFrame


def _track(topic: _Topic, frames: tuple[str, str], notes: list[str]) -> _Track:
    arrivals, stamped, cells = zip(*topic.rows[frames], strict=True)
    arrival, stamps = np.array(arrivals, np.int64), np.array(stamped, np.int64)
    values, good = pd.DataFrame(list(cells), dtype=float), stamps != 0
    steps = np.diff(stamps[good])
    if good.mean() < 0.5 or not len(steps) or (steps > 0).mean() < 0.4:  # some send each twice
        return _Track(arrival, None, values)
    if not good.all():
        notes.append(f"dropped {(~good).sum()} of the messages on {topic.name} for a zero stamp")
    return _Track(arrival[good], stamps[good], values[good])


def _offset(stamps: np.ndarray, reference: np.ndarray) -> int:
    """Zero if they are on one clock. In integers, since floats lose the nanoseconds."""
    median = int(np.sort(reference - stamps)[len(stamps) // 2])
    return 0 if ros.is_latency(median / SECOND) else median


def _times(tracks: dict[_Topic, _Track], notes: list[str]) -> list[np.ndarray]:
    """All on the clock of the first, which is the pose's."""
    (main, pose), *commands = tracks.items()
    shift = 0 if pose.stamps is None else _offset(pose.stamps, pose.arrival)
    times = [pose.arrival if pose.stamps is None else pose.stamps + shift]
    notes.append(_clock_note(main, pose, shift))
    lag = pose.arrival - times[0]
    notes += ros.doubt_latency(float(np.median(lag)) / SECOND) * bool(commands)
    third = max(len(lag) // 3, 1)
    drifts = abs(np.median(lag[:third]) - np.median(lag[-third:])) > DRIFT
    if drifts and commands:  # as when a simulation does not run in real time
        notes.append(f"the stamps drift from the arrival times, so commands follow {main.name}")
    for topic, (arrival, stamps, _) in commands:
        if drifts:
            arrival = arrival - np.interp(arrival, pose.arrival, lag).astype(np.int64)
        own = 0
        if stamps is not None:  # the pose's shift, if it fits, keeps the stamps' exact relation
            own = _offset(stamps, arrival) if _offset(stamps + shift, arrival) else shift
        times.append(arrival if stamps is None else stamps + own)
        notes.append(_clock_note(topic, tracks[topic], own))
    return times


def _clock_note(topic: _Topic, track: _Track, shift: int) -> str:
    if track.stamps is None:
        return f"{topic.name} timed by arrival"
    moved = f", shifted by {shift / SECOND:.3f} s to the arrival clock" if shift else ""
    return f"{topic.name} timed by its header stamps{moved}"


def _order(times: list[np.ndarray], tracks: Iterable[_Track]) -> np.ndarray:
    """The poses stay in the bag's order, and each command goes before the first it acts on."""
    restarts = np.diff(times[0]).min(initial=0) < -SECOND
    pose, *commands = [x.arrival for x in tracks] if restarts else times
    keys = np.concatenate([np.maximum.accumulate(pose), *commands])
    return np.lexsort((np.arange(len(keys)) < len(pose), keys))


def _tabulate(path: Path, main: _Topic, body: str | None, commands: list[_Topic]) -> Bag:
    dropped = _drop_blank_headers(main)
    parent, child = frames = _body(path, main, body)
    notes = [f"read {main}" + f", body {child}" * bool(child) + f", in {parent}" * bool(parent)]
    notes += dropped
    tracks = {x: _track(x, frames if x is main else ("", ""), notes) for x in (main, *commands)}
    _require_values(path, main, tracks)
    times = _times(tracks, notes)
    frame = pd.concat([x.values for x in tracks.values()], ignore_index=True)
    frame.insert(0, "t", np.concatenate(times))
    frame = frame.iloc[_order(times, tracks.values())].set_axis(pd.RangeIndex(1, len(frame) + 1))
    return Bag(frame, {"t": "ns"} | dict.fromkeys("xyz" if main.pose else "", "m"), notes)


def _require_values(path: Path, main: _Topic, tracks: dict[_Topic, _Track]) -> None:
    own = (
        main.pose.columns if main.pose else [x for x in tracks[main].values if x not in main.inputs]
    )
    if not own or "t" in own:
        raise InputError(
            f"{path}: {main.name} has no positions, or a joint named 't' like the time. "
            "Name another topic with topic=NAME."
        )
    for topic, track in tracks.items():
        for name, place in topic.inputs.items():
            if name in ("t", *own):
                raise InputError(
                    f"{path}: the input '{name}' is named like a column of the motion. "
                    f"Write it as {'/'.join((topic.name, *place))}."
                )
            if track.values[name].isna().all():
                raise InputError(
                    f"{path}: no message on {topic.name} has a number at '{name}'. "
                    "Check the index, which counts from 0."
                )
