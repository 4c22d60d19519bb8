"""Poses without a header, a line each: KITTI's matrices, and TUM's quaternions."""

from typing import Any

import numpy as np

from nonholo.errors import InputError
from nonholo.reading.rotations import Orientation, find_matrix, has_unit_norm, normal_of_path
from nonholo.reading.table import Table, folded
from nonholo.settings import ReadSettings

KITTI = ["r11", "r12", "r13", "tx", "r21", "r22", "r23", "ty", "r31", "r32", "r33", "tz"]
TRANSFORM = np.reshape([*KITTI, "r41", "r42", "r43", "r44"], (4, 4))
TUM = ["tx", "ty", "tz", "qx", "qy", "qz", "qw"]


def name_poses(table: Table, settings: ReadSettings) -> None:
    """A time or a frame number may stand before them, and a matrix may have its fourth row."""
    width = len(table.columns)
    if table.has_header or settings.columns or len(settings.coordinates or []) >= width - 1:
        return
    entries = table.columns[width % 2 :]
    matrix = find_matrix(table, entries, settings) if width in (12, 13, 16, 17) else None
    if matrix and matrix.columns[-1] is entries[10]:  # and not nine entries beside a position
        order: Any = "C" if matrix.columns[1] is entries[1] else "F"  # by rows or by columns
        names = TRANSFORM.ravel(order).tolist()[: len(entries)]
        table.up = "-y" if matrix.turning_axis(table) == "y" else "z"  # a camera's y points down
    elif width == 8 and has_unit_norm(table, table.columns[4:]):
        names = TUM
    else:
        return
    if len(names) < width:
        counts = (np.diff(table.sample(table.columns[0], slice(50))) == 1).all()
        names = ["frame" if counts else "t", *names]
    table.columns = [x.renamed(name) for x, name in zip(table.columns, names, strict=True)]
    if width == 8 and _has_w_first(table, settings):
        names = ["qw", "qx", "qy", "qz"]
        table.columns[4:] = [x.renamed(y) for x, y in zip(table.columns[4:], names, strict=True)]
    table.has_header = True
    table.note(f"the columns are {', '.join(column.heading for column in table.columns)}")


def _has_w_first(table: Table, settings: ReadSettings) -> bool:
    """TUM has w last. Read so, a level body with w first would roll about x as it drives."""
    x, y, z, w = table.columns[4:]
    orders = Orientation("quaternion", (x, y, z, w)), Orientation("quaternion", (y, z, w, x))
    asked = {*map(folded, settings.angles + (settings.coordinates or []))} & {"yaw", "roll"}
    axes = [order.turning_axis(table) for order in orders]
    if axes != ["x", "z"] or normal_of_path(table) != "z" or "roll" in asked:
        return False
    is_euroc = table.sample(table.columns[0])[0] > 1e17  # its stamps are nanoseconds since 1970
    if not (asked or is_euroc):
        raise InputError(
            f"{table.source} has no header. With w last, as in TUM's format, the body rolls about "
            "x while it moves in the xy plane; with w first, it turns about z. Name the order, as "
            "in columns=[t,tx,ty,tz,qw,qx,qy,qz]."
        )
    return True
