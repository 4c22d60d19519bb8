"""Whatever orientation a table has, as a quaternion, or as yaw, pitch and roll."""

import re

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.names import ANGLE_WORDS, EULER_ANGLES, is_position, likely_positions
from nonholo.reading.poses import QUATERNION, add_pose, position_beside
from nonholo.reading.rotations import Orientation, orientations
from nonholo.reading.table import Table, folded, listed, shared_prefix, words
from nonholo.reading.units import radians_per
from nonholo.settings import ReadSettings

UPRIGHT = 1.4  # a pitch in radians, beyond which yaw and roll lose their meaning
LEVEL = np.radians(2.5)  # to either side of its mean: a body that tilts by more is not level
# For each vertical axis, those that point forward, to the left and up when all angles are zero.
AXES = {
    "z": ("x", "y", "z"),
    "y": ("z", "x", "y"),
    "x": ("y", "z", "x"),
    "-z": ("x", "-y", "-z"),
    "-y": ("z", "-x", "-y"),
    "-x": ("y", "-z", "-x"),
}


def add_orientation(table: Table, settings: ReadSettings) -> None:
    """Adds what was asked for, or else the yaw of a level body and the quaternion of another."""
    named, up = settings.angles + (settings.coordinates or []), settings.up or table.up
    asked = [x for x in dict.fromkeys(named) if folded(x) in EULER_ANGLES and not table.find(x)]
    found = list(orientations(table, settings))
    lacking = [name for name in settings.angles if name not in asked and not table.find(name)]
    if asked and not found:
        raise InputError(
            f"{table.source} has no column '{asked[0]}', nor an orientation to compute it from: "
            "expected a matrix, or a quaternion's four names that differ in x, y, z and w. It has "
            f"{listed(x.heading for x in table.columns)}. Name them all in order with columns=[…]."
        )
    if lacking and found and len(table.bodies) < 2:
        raise InputError(
            f"{table.source} has no column '{lacking[0]}', but it has an orientation. Ask for yaw, "
            "pitch or roll, which are computed from it."
        )
    lacks_one = not all(map(table.find, named))
    if not lacks_one and (
        spelled_out := [
            x
            for x in found
            if x.kind == "quaternion"
            and len(x.columns) == 4
            and all(y.answers_to(*named) for y in x.columns)
        ]
    ):
        table.pose = [*position_beside(table, spelled_out[0]), *spelled_out[0].parts]
    elif found and {*QUATERNION} <= {*map(folded, named)}:
        for column in (x for orientation in found for x in orientation.columns):
            column.left_out = "is part of an orientation"
        add_pose(table, _the_one(table, found, settings))
        return
    for orientation in found:
        has_three_angles = len(orientation.columns) == 3
        if asked or not (has_three_angles and _keeps_its_angles(table, orientation, named, up)):
            for column in orientation.columns:
                column.left_out = "is part of an orientation"
    is_named = any(x.answers_to(*named) for orientation in found for x in orientation.columns)
    headings = ANGLE_WORDS - {"angle"}
    has_angle = any(x.rotation or headings & {*words(x.stem)} for x in table.in_use)
    if asked or (found and not (settings.coordinates or has_angle or is_named)):
        _add(table, _the_one(table, found, settings), asked, settings)


def _add(table: Table, orientation: Orientation, names: list[str], settings: ReadSettings) -> None:
    up, quaternions = settings.up or table.up, orientation.quaternions(table)
    table.tumbles = not _is_level(table, orientation, up)
    # Beside positions that are no point in space, an orientation is no rigid body's pose.
    others = {*likely_positions(table)} - {*orientation.columns}
    if table.tumbles and not names and any(map(is_position, others)):
        names = [] if any(position_beside(table, orientation)) else EULER_ANGLES
    if table.tumbles and not names:
        add_pose(table, orientation)
    else:
        for name in (names := names or ["yaw"]):
            table.add(name, _euler(quaternions, up, folded(name)), "rad")
    state = "tilts" if table.tumbles else "stays level"
    table.note(
        f"{', '.join(names or QUATERNION)}: from {orientation}, with {up} up; the body {state}"
    )
    if not table.tumbles:
        return
    axis, is_only_yaw = orientation.turning_axis(table), list(map(folded, names)) == ["yaw"]
    if not settings.up and axis not in ("", up[-1]) and "yaw" in map(folded, names or ["yaw"]):
        doubt = f"the body turns about {axis}, but yaw is about {up}"
        remedy = f"if {axis} is up, say up={axis}, or up=-{axis} if it points down"
        if is_only_yaw or table.tool == "Motive":  # it can export other axes, and does not say so
            raise InputError(f"{table.source}: {doubt}. Say up={up} if that is right; {remedy}.")
        table.warn(f"{doubt}: {remedy}")
    elif names and (upright := np.abs(_euler(quaternions, up, "pitch")) > UPRIGHT).any():
        table.warn(
            f"the pitch nears 90° at line {table.lines[upright.argmax()]}, where yaw and roll mean "
            f"little. Yaw is about {up}: if another axis is up, name it with up="
        )
    elif is_only_yaw:
        table.warn("the body also tilts. To keep that, name neither coordinates nor angles")


def _is_level(table: Table, orientation: Orientation, up: str) -> bool:
    """Whether the body turns about the vertical, which then keeps its place in the body's frame."""
    if orientation.turning_axis(table) != up[-1]:
        return False
    sample = orientation.sample(table)
    pitch, roll = _euler(sample, up, "pitch"), _euler(sample, up, "roll")
    vertical = np.c_[-np.sin(pitch), np.cos(pitch) * np.sin(roll), np.cos(pitch) * np.cos(roll)]
    tilts = np.linalg.norm(vertical - np.median(vertical, axis=0), axis=1)
    return bool(np.quantile(tilts, 0.95) < LEVEL)


def _the_one(table: Table, found: list[Orientation], settings: ReadSettings) -> Orientation:
    """Of several orientations, the one whose names begin as the positions' do."""
    positions = [x.name for x in map(table.find, settings.coordinates or []) if x]
    positions = positions or [x.name for x in table.in_use if "position" in folded(x.name)]
    firsts = [orientation.columns[0] for orientation in found]
    ties = [shared_prefix(column.name, positions) for column in firsts]
    # Where no positions are named, each body has its own, and only a sensor has none.
    placed = sum(tie > 1 for tie in ties) or len(ties)
    if (ties.count(max(ties)) if settings.coordinates else placed) == 1:
        return found[ties.index(max(ties))]
    pieces = [re.findall(r"[^\W_]+", re.sub(r"^q[xz](?=\d)", "", x.name)) for x in firsts]
    common = set.intersection(*map(set, pieces))
    raise table.several_bodies(
        column.body or next((piece for piece in name if piece not in common), column.name)
        for column, name in zip(firsts, pieces, strict=True)
    )


def _keeps_its_angles(table: Table, orientation: Orientation, named: list[str], up: str) -> bool:
    """Whether a tracker's three angles stay as columns: if they are named, or the body is level.

    Alone, the one about the vertical is not the heading of a tilted plate, so it gets the yaw.
    """
    heading = orientation.columns["xyz".index(up[-1])]
    others = [column for column in orientation.columns if column is not heading]
    is_level = _is_level(table, orientation, up)
    table.tumbles |= not is_level
    if any(column.answers_to(*named) for column in others):
        return True
    if not (is_level or heading.answers_to(*named)):
        return False
    for column in others:
        column.left_out = "is part of an orientation"
    yaw, factor = _euler(orientation.quaternions(table), up, "yaw"), radians_per(heading.unit)
    if (np.abs(np.sin((yaw - factor * table.numbers(heading)) / 2)) > 1e-7).any():
        heading.cells = pd.Series(yaw / factor, table.lines)
        table.note(f"'{heading.name}' is not the heading, so it now holds the yaw of {orientation}")
    return True


def _euler(quaternions: np.ndarray, up: str, angle: str) -> np.ndarray:
    """The angle about z, the new y or the newest x. SciPy's takes longer than parsing the file."""
    axes = [(-1 if "-" in axis else 1) * quaternions[:, "xyz".index(axis[-1])] for axis in AXES[up]]
    (x, y, z), w = axes, quaternions[:, 3]
    if angle == "pitch":
        sine = 2 * (w * y - x * z) / np.einsum("ij,ij->i", quaternions, quaternions)
        return np.asarray(np.arcsin(sine.clip(-1, 1)))
    about, other = (z, x) if angle == "yaw" else (x, z)
    return np.asarray(np.arctan2(2 * (w * about + other * y), w**2 + other**2 - y**2 - about**2))
