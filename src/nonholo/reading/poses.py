"""A pose in space as the columns x, y, z, qx, qy, qz and qw."""

import numpy as np

from nonholo.data.quaternions import steady_signs, with_steady_sign
from nonholo.data.recording import Episode
from nonholo.reading.names import meaning_of
from nonholo.reading.rotations import Orientation
from nonholo.reading.table import Column, Table, shared_prefix, words

QUATERNION = ["qx", "qy", "qz", "qw"]


def position_beside(table: Table, orientation: Orientation) -> list[Column | None]:
    """For each axis, the column whose name is most like the orientation's."""
    found, beside = [], [x.name for x in orientation.columns]
    usable = [x for x in table.in_use if x not in orientation.columns and not x.rotation]
    for axis in "xyz":
        named = [
            x for x in usable if {axis, f"t{axis}", f"p{axis}", f"pos{axis}"} & {*words(x.stem)}
        ]
        named = [x for x in named if table.is_numeric(x) and not meaning_of(table, x)]
        found.append(max(named, key=lambda x: shared_prefix(x.name, beside), default=None))
    return found if all(found) else [None] * 3


def add_pose(table: Table, orientation: Orientation) -> None:
    """The position keeps answering to its old names. The pose takes the place of its first part."""
    position = position_beside(table, orientation)
    quaternions = with_steady_sign(orientation.quaternions(table))
    added = [table.add(name, x) for name, x in zip(QUATERNION, quaternions.T, strict=True)]
    table.pose = [x and x.renamed(axis) for x, axis in zip(position, "xyz", strict=True)] + added
    first = min(map(table.columns.index, filter(None, [*position, *orientation.columns])))
    replaced = [*position, *(x for x in orientation.columns if x.answers_to(*QUATERNION))]
    others = [x for x in table.columns if x not in (*replaced, *added)]
    table.columns = [*others[:first], *filter(None, table.pose), *others[first:]]


def make_steady(episode: Episode, places: list[int]) -> None:
    """Gives the quaternion in these `places` unit length, and signs that never leap."""
    factors = steady_signs(episode.q[:, places])
    factors /= np.linalg.norm(episode.q[:, places], axis=1, keepdims=True)
    for key in ("q", "qdot", "qddot"):
        if (values := getattr(episode, key)) is not None:
            values[:, places] *= factors
