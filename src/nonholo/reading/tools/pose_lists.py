"""Poses without a header, a line each: KITTI's matrices, and TUM's quaternions."""

import numpy as np

from nonholo.reading.rotations import Orientation, find_matrix, has_unit_norm, turning_axis
from nonholo.reading.table import Column, Table
from nonholo.settings import ReadSettings

KITTI = ["r11", "r12", "r13", "tx", "r21", "r22", "r23", "ty", "r31", "r32", "r33", "tz"]
TUM = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]


def name_poses(table: Table, settings: ReadSettings) -> None:
    """A time or a frame number may stand before them, and a matrix may have its fourth row."""
    width = len(table.columns)
    if table.has_header or settings.columns or len(settings.coordinates or []) >= width - 1:
        return
    if width in (12, 13, 16, 17) and (matrix := find_matrix(table, table.columns[width % 2 :])):
        names = [*KITTI, "r41", "r42", "r43", "r44"][: width - width % 2]
        table.tool = "KITTI"
        table.up = "-y" if turning_axis(table, matrix) == "y" else "z"  # a camera's y points down
    elif width == 8 and has_unit_norm(table, table.columns[4:]):
        x, y, z, w = table.columns[4:]
        # Of the two orders, EuRoC's has w first. The wrong one turns a level body about x.
        usual, other = (
            turning_axis(table, Orientation("quaternion", each))
            for each in list[list[Column | None]]([[x, y, z, w], [y, z, w, x]])
        )
        names = [*TUM[:3], "qw", *TUM[3:6]] if (usual, other) == ("x", "z") else TUM
    else:
        return
    counts = (np.diff(table.sample(table.columns[0], 50)) == 1).all()
    names = ["frame" if counts else "t"] * (width - len(names)) + names
    table.columns = [x.renamed(name) for x, name in zip(table.columns, names, strict=True)]
    table.has_header = True
    table.notes.append(f"the columns are {', '.join(names)}")
