"""A pose in space, from three or more markers on one body."""

from itertools import combinations

import numpy as np

from nonholo.errors import InputError
from nonholo.reading.names import meaning_of
from nonholo.reading.poses import QUATERNION
from nonholo.reading.table import Column, Table, listed, words

RIGID = 0.03  # of their size: how much the distances between markers on one body may vary
FLAT = 0.05  # the least width of three markers over their length
MOST_MARKERS = 20  # that are tried without being named


def points_of(table: Table) -> dict[str, list[Column]]:
    """The columns x, y and z of each point, whose names differ only in that letter."""
    points: dict[str, dict[str, Column]] = {}
    for column in table.in_use:
        name = words(column.stem)
        if len(name) == 1 and name[0][1:] in [*"xyz"]:  # as in ax, ay and az
            name = [*name[0]]
        axes = [x for x in name if x in [*"xyz"]]
        if len(axes) == 1 and not (column.rotation or meaning_of(table, column)):
            label = " ".join(x for x in name if x != axes[0])
            points.setdefault(label, {})[axes[0]] = column
    return {label: [x[axis] for axis in "xyz"] for label, x in points.items() if len(x) == 3}


def add_pose_of_cluster(table: Table, markers: dict[str, list[Column]], were_named: bool) -> None:
    """The tracked point is their middle. The body's x axis points from the first to the second.

    Its z axis is normal to the first three. Markers that were not named may be of several bodies.
    """
    from scipy.spatial.transform import Rotation  # slow to import

    places = np.array([[table.numbers(x) for x in point] for point in markers.values()]).transpose(
        2, 0, 1
    )
    places[(places == 0).all(2)] = np.nan  # a tracker's filler
    whole = places[np.isfinite(places).all((1, 2))][:2000]
    if problem := _why_no_body(whole):
        if were_named:
            raise InputError(f"{table.source}: the markers {listed(markers)} {problem}.")
        return
    first, second = (whole[:, k] - whole[:, 0] for k in (1, _widest(whole[0])))
    axes = np.stack([first, np.cross(normal := np.cross(first, second), first), normal], 2)
    own = np.median(
        (whole - whole.mean(1, keepdims=True))
        @ (axes / np.linalg.norm(axes, axis=1, keepdims=True)),
        0,
    )
    # Kabsch's rotation, from the markers that each row has.
    seen = np.isfinite(places).all(2, keepdims=True)
    usable, places = seen.sum((1, 2)) >= 3, np.where(seen, places, 0)
    middle, own_middle = ((seen * x).sum(1) / seen.sum(1).clip(1) for x in (places, own))
    left, sizes, right = np.linalg.svd((seen * (places - middle[:, None])).mT @ own)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    turns = Rotation.from_matrix(left @ right)
    pose = np.c_[middle - turns.apply(own_middle), turns.as_quat()]
    pose[~usable | (sizes[:, 1] < FLAT**2 * sizes[:, 0])] = np.nan
    for column in (x for point in markers.values() for x in point):
        column.left_out = "is replaced by the markers' pose"
    unit = next(iter(markers.values()))[0].unit
    for name, values in zip([*"xyz", *QUATERNION], pose.T, strict=True):
        table.add(name, values, unit * (name in "xyz"))
    table.note(f"the pose: from the markers {listed(markers)}")


def _widest(places: np.ndarray) -> int:
    """The first marker that lies off the line of the first two, or else zero."""
    along = places[1] - places[0]
    widths = np.linalg.norm(np.cross(places - places[0], along), axis=1) / (along @ along or np.inf)
    return int((widths > 2 * FLAT).argmax())


def _why_no_body(places: np.ndarray) -> str:
    if len(places) < 10:
        return "are seldom seen together: expected rows that have them all. Name fewer"
    pairs = combinations(places.swapaxes(0, 1), 2)
    distances = np.array([np.linalg.norm(a - b, axis=1) for a, b in pairs])
    low, middle, high = np.quantile(distances, [0.1, 0.5, 0.9], axis=1)
    if (high - low).max() > RIGID * middle.max():
        return "do not keep their distances: expected points of one rigid body. Name others"
    return "" if _widest(places[0]) else "lie on one line: expected a triangle. Name others"
