"""Yaw, pitch and roll, from whatever a table has for a body's orientation."""

import re

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.rotations import Orientation, orientations, turning_axis
from nonholo.reading.table import Column, Table, folded, kinship, words
from nonholo.reading.units import RADIANS, leading_unit
from nonholo.settings import ReadSettings

EULER_ANGLES = ["yaw", "pitch", "roll"]
ANGLE_NAMES = [*EULER_ANGLES, "heading", "angle", "bearing", "theta"]
UPRIGHT = 1.4  # a pitch in radians, beyond which yaw and roll lose their meaning
# For each vertical axis, those that point forward, to the left and up when all angles are zero.
AXES = {
    "z": ("x", "y", "z"),
    "y": ("z", "x", "y"),
    "x": ("y", "z", "x"),
    "-z": ("x", "-y", "-z"),
    "-y": ("z", "-x", "-y"),
    "-x": ("y", "-z", "-x"),
}


def add_euler_angles(table: Table, settings: ReadSettings) -> None:
    """Those that were asked for; or, if nothing was, those that the body turns through."""
    named, up = settings.angles + (settings.coordinates or []), settings.up or table.up
    asked = [x for x in dict.fromkeys(named) if folded(x) in EULER_ANGLES and not table.find(x)]
    found = list(orientations(table, up))
    lacking = [name for name in settings.angles if name not in asked and not table.find(name)]
    if lacking and found and len(table.bodies) < 2:
        raise InputError(
            f"{table.source} has no column '{lacking[0]}', but it has an orientation. Ask for yaw, "
            "pitch or roll, which are computed from it."
        )
    headings = {*ANGLE_NAMES} - {"angle"}
    angled = any(x.rotation or headings & {*words(x.stem)} for x in table.in_use)
    for each in found:
        if asked or len(each.columns) > 3:
            _leave_out(each.own)
        else:
            _make_heading(table, each, named, up)
    if found and not (settings.coordinates or asked or angled or _among(found, named)):
        level = turning_axis(table, _the_one(table, found, settings)) == up[-1]
        asked = EULER_ANGLES[: 1 if level else 3]
    if asked and not found:
        raise InputError(
            f"{table.source} has no column '{asked[0]}', nor an orientation to compute it from: "
            "expected a matrix, or a quaternion's four names that differ in x, y, z and w. "
            f"Its columns are {', '.join(x.heading for x in table.columns[:40])}. "
            "Name them all in order with columns=[…]."
        )
    if asked:
        _add(table, _the_one(table, found, settings), asked, settings)


def _add(table: Table, orientation: Orientation, names: list[str], settings: ReadSettings) -> None:
    up = settings.up or table.up
    quaternions = orientation.quaternions(table)
    for name in names:
        table.add(name, _euler(quaternions, up, folded(name)), "rad")
    table.notes.append(f"{', '.join(names)}: from {_described(orientation)}, with {up} up")
    axis = turning_axis(table, orientation)
    if not settings.up and axis not in ("", up[-1]) and "yaw" in map(folded, names):
        doubt = f"the body turns about {axis}, but yaw is about {up}"
        remedy = f"if {axis} is up, say up={axis}, or up=-{axis} if it points down"
        if table.tool == "Motive":  # it can export other axes, and its files do not say so
            raise InputError(f"{table.source}: {doubt}. Say up=y if that is right; {remedy}.")
        table.notes.append(f"warning: {doubt}: {remedy}")
    elif (upright := np.abs(_euler(quaternions, up, "pitch")) > UPRIGHT).any():
        table.notes.append(
            f"warning: the pitch nears 90° at line {table.lines[upright.argmax()]}, where yaw and "
            f"roll mean little. Yaw is about {up}: if another axis is up, name it with up="
        )


def _the_one(table: Table, found: list[Orientation], settings: ReadSettings) -> Orientation:
    """Of several, the one whose names begin as the positions' do."""
    positions = [x.name for x in map(table.find, settings.coordinates or []) if x]
    positions = positions or [x.name for x in table.in_use if "position" in folded(x.name)]
    firsts = [each.own[0] for each in found]
    pieces = [re.findall(r"[^\W_]+", re.sub(r"^q[xz](?=\d)", "", x.name)) for x in firsts]
    common = set.intersection(*map(set, pieces))
    bodies = [
        x.body or next((y for y in own if y not in common), x.name)
        for x, own in zip(firsts, pieces, strict=True)
    ]
    ties = [kinship(x.name, positions) for x in firsts]
    # Where no positions are named, each body has its own, and only a sensor has none.
    rivals = (
        ties.count(max(ties)) if settings.coordinates else sum(x > 1 for x in ties) or len(ties)
    )
    if rivals > 1:
        raise table.several_bodies(bodies)
    return found[ties.index(max(ties))]


def _among(found: list[Orientation], names: list[str]) -> bool:
    return any(column.answers_to(name) for each in found for column in each.own for name in names)


def _leave_out(columns: list[Column]) -> None:
    for column in columns:
        column.left_out = "is part of an orientation"


def _make_heading(table: Table, orientation: Orientation, named: list[str], up: str) -> None:
    """Of three angles, the one about the vertical is the heading only while the body is level.

    So it gets the yaw, unless the other two are wanted as well.
    """
    column = orientation.own["xyz".index(up[-1])]
    others = [x for x in orientation.own if x is not column]
    level = turning_axis(table, orientation) == up[-1] or any(map(column.answers_to, named))
    if not level or any(x.answers_to(name) for x in others for name in named):
        return
    _leave_out(others)
    yaw = _euler(orientation.quaternions(table), up, "yaw")
    per_unit = RADIANS.get(leading_unit(column.unit), 1.0)
    if (np.abs(np.sin((yaw - per_unit * table.numbers(column)) / 2)) > 1e-7).any():
        column.cells = pd.Series(yaw / per_unit, table.lines)
        table.notes.append(
            f"'{column.name}' is not the heading, so it now holds the yaw of "
            f"{_described(orientation)}"
        )


def _euler(quaternions: np.ndarray, up: str, angle: str) -> np.ndarray:
    """About z, the new y and the newest x. SciPy's takes longer than pandas needs for the file."""
    (x, y, z), w = (
        (quaternions[:, "xyz".index(axis[-1])] * (-1 if "-" in axis else 1) for axis in AXES[up]),
        quaternions[:, 3],
    )
    if angle == "pitch":
        sine = 2 * (w * y - x * z) / np.einsum("ij,ij->i", quaternions, quaternions)
        return np.asarray(np.arcsin(sine.clip(-1, 1)))
    about, other = (z, x) if angle == "yaw" else (x, z)
    return np.asarray(np.arctan2(2 * (w * about + other * y), w**2 + other**2 - y**2 - about**2))


def _described(orientation: Orientation) -> str:
    kind = orientation.kind if orientation.kind.islower() else f"{orientation.kind} angles"
    return f"the {kind} {', '.join(column.heading for column in orientation.own)}"
