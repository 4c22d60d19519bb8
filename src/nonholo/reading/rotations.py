"""The columns that hold a body's orientation: a quaternion, a matrix, or three angles."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from nonholo.reading.table import Column, Table, folded, words
from nonholo.reading.units import RADIANS, leading_unit

MOSTLY = 0.9  # of the squared turning: a body that has this much about one axis moves in a plane

NUMBERED = ("0123", "0123456")  # a quaternion, or a position and then one


class Orientation(NamedTuple):
    """`kind` is "quaternion", "rotation vector", "matrix", or an order about moving axes.

    The columns run x, y, z, w, or along the matrix's rows. None stands for zeros.
    """

    kind: str
    columns: list[Column | None]

    @property
    def own(self) -> list[Column]:
        return [column for column in self.columns if column]

    def quaternions(self, table: Table, every: int = 1) -> np.ndarray:
        """NaN where the body was lost, for which some trackers write zeros."""
        blank = np.zeros(len(table.lines))
        values = np.stack(
            [(table.numbers(x) if x else blank)[::every] for x in self.columns], dtype=float
        ).T
        if self.kind == "quaternion":
            values[~(np.einsum("ij,ij->i", values, values) > 0.25)] = np.nan
            return values
        seen, result = np.isfinite(values.sum(1)), np.full((len(values), 4), np.nan)
        if self.kind == "matrix":
            seen[seen] = np.linalg.det(values[seen].reshape(-1, 3, 3)) > 0.5
        own = values[seen] * RADIANS.get(leading_unit(self.own[0].unit), 1.0)
        if not seen.any():
            return result
        if self.kind == "matrix":
            rotations = Rotation.from_matrix(own.reshape(-1, 3, 3))
        elif self.kind == "rotation vector":
            rotations = Rotation.from_rotvec(own)
        else:
            rotations = Rotation.from_euler(self.kind, own[:, [*map("XYZ".index, self.kind)]])
        result[seen] = rotations.as_quat()
        return result


def orientations(table: Table, up: str) -> Iterator[Orientation]:
    """Columns whose names differ only in x, y, z or w. A planar body may have z and w alone."""
    groups: dict[tuple[str, str], dict[str, Column]] = {}
    columns = table.in_use
    for column in (x for x in columns if len(x.name) > 1):
        name = folded(column.name)
        for letter in re.finditer(r"[xyzw]|\d+(?=]$)|(?<=^q)\d$", name):
            key = column.body, f"{name[: letter.start()]}?{name[letter.end() :]}"
            groups.setdefault(key, {})[letter[0]] = column
    placed = any("x" in words(x.stem) for x in columns)  # or else q1 to q4 are any coordinates
    for group in groups.values():
        own = list(group.values())
        if set(group) == {*"xyz"} and own[0].rotation:
            yield Orientation(own[0].rotation, [*map(group.get, "xyz")])
        elif set(group) in ({*"xyzw"}, {*"zw"}) and has_unit_norm(table, own):
            yield Orientation("quaternion", [*map(group.get, "xyzw")])
        elif set(group) == {*"0xyz"} and has_unit_norm(table, own):
            yield Orientation("quaternion", [*map(group.get, "xyz0")])
        elif "".join(sorted(group)) in NUMBERED or (set(group) == {*"1234"} and placed):
            yield from _in_either_order(table, [group[x] for x in sorted(group)[-4:]], up)
    starts = iter(range(len(columns) - 8))
    for start in starts:
        if matrix := find_matrix(table, columns[start:]):
            yield matrix
            for _ in range(8):
                next(starts, None)


def _in_either_order(table: Table, parts: list[Column], up: str) -> Iterator[Orientation]:
    """Numbered parts may begin or end with w. One order may be stated, or keep the body level."""
    if not has_unit_norm(table, parts):
        return
    name = folded(parts[0].name)
    for first, letters in enumerate(("xyzw", "wxyz")):
        orientation = Orientation("quaternion", [*parts[first:], *parts[:first]])
        stated = re.search("xyzw|wxyz", name)
        if stated[0] == letters if stated else turning_axis(table, orientation) == up[-1]:
            yield orientation
            return


def turning_axis(table: Table, orientation: Orientation) -> str:
    """The one of the file's axes that the body mostly turns about, if there is one."""
    sample = orientation.quaternions(table, max(1, len(table.lines) // 2000))
    if len(sample := sample[np.isfinite(sample).all(1)]) < 2:
        return ""
    rotations = Rotation.from_quat(sample)
    turning = np.square((rotations * rotations[0].inv()).as_rotvec()).sum(0)
    return "xyz"[turning.argmax()] if turning.max() > MOSTLY * turning.sum() else ""


def has_unit_norm(table: Table, columns: list[Column]) -> bool:
    """Or another constant one, as where a sensor writes whole numbers."""
    rows = np.flatnonzero(columns[0].cells.notna().to_numpy())[:2000]
    norms = np.linalg.norm([table.style.parse(x.cells.iloc[rows])[0] for x in columns], axis=0)
    norms = norms[norms > 0.5]
    return len(norms) > 0 and bool(np.median(np.abs(norms / np.median(norms) - 1)) < 1e-2)


def find_matrix(table: Table, columns: list[Column]) -> Orientation | None:
    """In the first of `columns`, by rows: a rotation, with or without a fourth column."""
    for row_length in (4, 3):
        own = [x for i, x in enumerate(columns[: 3 * row_length]) if i % row_length < 3]
        if len(columns) >= 3 * row_length and all(x.cells.dtype.kind in "fi" for x in own):
            matrices = np.stack([x.cells.to_numpy()[:50] for x in own], 1).reshape(-1, 3, 3)
            misfits = np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)).max((1, 2))
            if (misfits < 1e-2).mean() > 0.5:
                indices = [re.search(r"([0-3])\W*_?([0-3])\W*$", x.name) for x in own]
                if (
                    table.has_header
                    and all(indices)
                    and len({x and x[2] for x in indices[:3]}) == 1
                ):
                    own = [own[3 * (k % 3) + k // 3] for k in range(9)]  # r11, r21, r31: by columns
                return Orientation("matrix", list(own))
    return None
