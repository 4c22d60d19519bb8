"""Yaw, pitch and roll from the columns of a quaternion."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from nonholo.errors import InputError
from nonholo.reading.table import Column, Table, folded

EULER_ANGLES = ["yaw", "pitch", "roll"]
UPRIGHT = 1.4  # a pitch in radians, beyond which yaw and roll lose their meaning


def quaternion(table: Table) -> dict[str, Column]:
    """The one quaternion's columns, whose names differ only in the letter x, y, z or w.

    A body that only turns about z may have z and w alone.
    """
    groups: dict[str, dict[str, Column]] = {}
    for column in table.columns:
        name = folded(column.name).rstrip(")]")
        for place in (len(name) - 1, 0) if len(name) > 1 else ():
            if name[place] in "xyzw":
                groups.setdefault(f"{name[:place]}?{name[place + 1 :]}", {})[name[place]] = column
    whole = [group for group in groups.values() if set(group) in ({*"xyzw"}, {*"zw"})]
    return whole[0] if len(whole) == 1 else {}


def add_euler_angle(table: Table, name: str, notes: list[str]) -> None:
    """A column of this name, if it is that of an Euler angle and the table has none."""
    if folded(name) not in EULER_ANGLES or table.find(name):
        return
    parts = quaternion(table)
    if not parts:
        raise InputError(
            f"{table.source} has no column '{name}', nor one quaternion to compute it from: "
            "expected four names that differ in x, y, z and w, such as qx, qy, qz and qw. "
            f"Its columns are {', '.join(x.heading for x in table.columns[:40])}. "
            "Name them all in order with columns=[…]."
        )
    lines = parts["w"].cells.index
    values = [table.numbers(parts[x]) if x in parts else np.zeros(len(lines)) for x in "xyzw"]
    quaternions = np.stack(values, 1)
    tracked = np.linalg.norm(quaternions, axis=1) > 0.5  # trackers write zeros when they lose it
    euler = np.full((len(lines), 3), np.nan)
    if tracked.any():
        euler[tracked] = Rotation.from_quat(quaternions[tracked]).as_euler("ZYX")
    angle = pd.Series(euler[:, EULER_ANGLES.index(folded(name))], lines)
    table.columns.append(Column(name, angle, "rad"))
    notes.append(f"{name}: from the quaternion {', '.join(x.heading for x in parts.values())}")
    if (upright := np.abs(euler[:, 1]) > UPRIGHT).any():
        notes.append(
            f"warning: the pitch nears 90° at line {lines[upright.argmax()]}, where {name} means "
            "little. Yaw is about z: if y is up, swap the names of qy and qz with columns=[…]"
        )
