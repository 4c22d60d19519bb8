"""The columns that hold a body's orientation, in whatever form, read as quaternions."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from nonholo.errors import InputError
from nonholo.reading.table import Column, Table, folded, words
from nonholo.reading.units import radians_per
from nonholo.settings import ReadSettings

MOSTLY = 0.9  # of the squared turning: a body that has this much about one axis moves in a plane
NUMBERED = ("0123", "0123456")  # a quaternion, or a position and then one
NUMBER_OF_A_PART = r"(?<![a-z])(?:q|quat|quaternion|orientation)_?\d$"
SCALAR_FIRST = r"(?<![a-z])q_?0$"  # as in the textbooks. An array's index says nothing
UNSETTLED = "matrix by rows or by columns"
UNORDERED = "quaternion with w first or last"


class Orientation(NamedTuple):
    """`kind` is "quaternion", "rotation vector", "matrix", or an order such as "XYZ".

    One that is UNSETTLED or UNORDERED is refused once its values are needed.
    The `parts` run x, y, z, w, or along the matrix's rows. None stands for zeros.
    """

    kind: str
    parts: tuple[Column | None, ...]

    @property
    def columns(self) -> list[Column]:
        return [column for column in self.parts if column]

    def __str__(self) -> str:
        kind = self.kind if self.kind.islower() else f"{self.kind} angles"
        return f"the {kind} {', '.join(column.heading for column in self.columns)}"

    def quaternions(self, table: Table, every: int = 1) -> np.ndarray:
        """(rows, 4) as x, y, z, w, of any length. NaN where the body was lost or is all zeros."""
        if self.kind == UNSETTLED:
            raise InputError(
                f"{table.source}: nothing shows whether the matrix at '{self.columns[0].heading}' "
                "is stored row by row or column by column, and the wrong guess would invert the "
                "rotation. Say matrix=rows (NumPy, ROS) or matrix=columns (Eigen, MATLAB)."
            )
        if self.kind == UNORDERED:
            raise InputError(
                f"{table.source}: {', '.join(x.heading for x in self.columns)} are a quaternion, "
                "but nothing settles whether w comes first (MuJoCo, MATLAB) or last (ROS, SciPy). "
                "Name them qw, qx, qy, qz or qx, qy, qz, qw, in the file or with columns=[…]."
            )
        zeros = np.zeros(len(table.lines))
        parts = [(table.numbers(column) if column else zeros)[::every] for column in self.parts]
        values = np.stack(parts, dtype=float).T
        if self.kind == "quaternion":
            values[~(np.einsum("ij,ij->i", values, values) > 0.25)] = np.nan
            return values
        from scipy.spatial.transform import Rotation

        seen, result = np.isfinite(values.sum(1)), np.full((len(values), 4), np.nan)
        if self.kind == "matrix":
            seen[seen] = np.linalg.det(values[seen].reshape(-1, 3, 3)) > 0.5
        values = values[seen] * radians_per(self.columns[0].unit)
        if not seen.any():
            return result
        if self.kind == "matrix":
            rotations = Rotation.from_matrix(values.reshape(-1, 3, 3))
        elif self.kind == "rotation vector":
            rotations = Rotation.from_rotvec(values)
        else:
            rotations = Rotation.from_euler(self.kind, values[:, [*map("XYZ".index, self.kind)]])
        result[seen] = rotations.as_quat()
        return result

    def sample(self, table: Table) -> np.ndarray:
        """Unit quaternions from all along the table."""
        sample = self.quaternions(table, every=max(1, len(table.lines) // 2000))
        sample = sample[np.isfinite(sample).all(1)]
        return np.asarray(sample / np.linalg.norm(sample, axis=1, keepdims=True))

    def turning_axis(self, table: Table) -> str:
        """The one of the file's axes that the body mostly turns about, if there is one."""
        if len(sample := self.sample(table)) < 2:
            return ""
        # The vector part of each quaternion times the inverse of the first is along their axis.
        vectors, scalars = sample[:, :3], sample[:, 3:]
        axes = scalars[0] * vectors - scalars * vectors[0] - np.cross(vectors, vectors[0])
        turning = np.square(axes).sum(0)
        return "xyz"[turning.argmax()] if turning.max() > MOSTLY * turning.sum() else ""


def orientations(table: Table, settings: ReadSettings) -> Iterator[Orientation]:
    """Columns whose names differ only in x, y, z or w, and matrices. z and w may stand alone."""
    groups: dict[tuple[str, str], dict[str, Column]] = {}
    columns = table.in_use
    for column in columns:
        name = folded(column.name) if len(column.name) > 1 else ""
        number = r"|\d$" if re.search(NUMBER_OF_A_PART, name) else ""
        for letter in re.finditer(rf"[xyzw]|\d+(?=]$){number}", name):
            key = column.body, f"{name[: letter.start()]}?{name[letter.end() :]}"
            groups.setdefault(key, {})[letter[0]] = column
    has_position = any("x" in words(x.stem) for x in columns)  # or q1 to q4 are any coordinates
    for group in groups.values():
        members = list(group.values())
        if set(group) == {*"xyz"} and members[0].rotation:
            yield Orientation(members[0].rotation, (*map(group.get, "xyz"),))
        elif set(group) in ({*"xyzw"}, {*"zw"}, {*"xyz0"}) and has_unit_norm(table, members):
            yield Orientation("quaternion", (*map(group.get, "xyz0" if "0" in group else "xyzw"),))
        elif "".join(sorted(group)) in NUMBERED or (set(group) == {*"1234"} and has_position):
            yield from _numbered(table, [group[x] for x in sorted(group)[-4:]], settings)
    start = 0
    while start + 9 <= len(columns):
        if matrix := find_matrix(table, columns[start:], settings):
            yield matrix
        start += 9 if matrix else 1


def _numbered(table: Table, parts: list[Column], settings: ReadSettings) -> Iterator[Orientation]:
    """Numbered parts may begin or end with w. The names and the motion must leave one order."""
    if not has_unit_norm(table, parts):
        return
    orders = {
        "xyzw": Orientation("quaternion", (*parts,)),
        "wxyz": Orientation("quaternion", (*parts[1:], parts[0])),
    }
    if stated := re.search("xyzw|wxyz", name := folded(parts[0].name)):
        yield orders[stated[0]]
        return
    # What turns about z in one order turns about x in the other. A plane path shows its normal.
    axis = normal_of_path(table) or (settings.up or table.up)[-1]
    likely = {order for order, x in orders.items() if x.turning_axis(table) == axis}
    if not likely and not has_unit_norm(table, parts, exactly=True):
        return  # such as four joints that hardly move
    if re.search(SCALAR_FIRST, name):
        likely = {"wxyz"} if likely != {"xyzw"} else set()
    yield orders[likely.pop()] if len(likely) == 1 else Orientation(UNORDERED, (*parts,))


def normal_of_path(table: Table) -> str:
    """The one axis along which the body stays in place while it moves along the other two."""
    spans = dict.fromkeys("xyz", 0.0)
    for column in table.in_use:
        if (axis := "".join(words(column.stem)[-1:]).removeprefix("t")) in spans:
            spans[axis] = float(np.ptp(np.nan_to_num(table.sample(column, slice(None)))))
    least, second, _ = sorted(spans, key=spans.__getitem__)
    return least if 10 * spans[least] < spans[second] else ""


def has_unit_norm(table: Table, columns: list[Column], exactly: bool = False) -> bool:
    """Unless `exactly`, any constant norm counts, as where a sensor writes whole numbers."""
    rows = np.flatnonzero(columns[0].cells.notna().to_numpy())[:2000]
    norms = np.linalg.norm([table.sample(column, rows) for column in columns], axis=0)
    norms = norms[norms > 0.5]
    if not len(norms):
        return False
    return bool(np.median(np.abs(norms / (1 if exactly else np.median(norms)) - 1)) < 1e-2)


def find_matrix(table: Table, columns: list[Column], settings: ReadSettings) -> Orientation | None:
    """The rotation matrix that begins at the first of `columns`, alone or within a transform."""
    for stride in (4, 3):
        entries = [x for place, x in enumerate(columns[: 3 * stride]) if place % stride < 3]
        if len(columns) < 3 * stride or any(x.cells.dtype.kind not in "fi" for x in entries):
            continue
        matrices = np.stack([x.cells.to_numpy()[:2000] for x in entries], 1).reshape(-1, 3, 3)
        matrices = np.nan_to_num(matrices).clip(-2, 2)
        matrices = matrices[matrices.any((1, 2))][:50]  # where the body was seen
        misfits = np.abs(matrices @ matrices.swapaxes(1, 2) - np.eye(3)).max((1, 2), initial=0)
        if 2 * (misfits < 1e-2).sum() > len(misfits):
            order = settings.matrix or _order(table, entries, columns if stride == 4 else [])
            if order == "columns":
                entries = [entries[3 * (place % 3) + place // 3] for place in range(9)]
            return Orientation("matrix" if order else UNSETTLED, tuple(entries))
    return None


def _order(table: Table, entries: list[Column], transform: list[Column]) -> str:
    """Whether a matrix is stored by "rows" or by "columns". Its own numbers cannot show that."""
    if entries[0].matrix_order:
        return entries[0].matrix_order
    found = [re.search(r"([0-3xyz])\W*_?([0-3xyz])\W*$", column.name) for column in entries]
    pairs = [match.groups() for match in found if match]
    indices = sorted({row for row, _ in pairs})
    if table.has_header and len(pairs) == 9 and set(pairs) == set(product(indices, indices)):
        return "rows" if pairs[0][0] == pairs[1][0] else "columns"
    # A transform has its translation in its last column, and zeros in its last row.
    for order, places in (("rows", slice(3, 12, 4)), ("columns", slice(12, 15))):
        if len(transform) >= 16 and any(column.cells.any() for column in transform[places]):
            return order
    return "rows" if 12 <= len(transform) < 16 else ""
