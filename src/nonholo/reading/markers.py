"""A pose from tracked points: a planar one from two, and one in space from three or more."""

import numpy as np

from nonholo.errors import InputError, offer
from nonholo.reading.bodies import without
from nonholo.reading.marker_clusters import MOST_MARKERS, add_pose_of_cluster, points_of
from nonholo.reading.orientation import AXES
from nonholo.reading.rotations import orientations
from nonholo.reading.table import Column, Table, words
from nonholo.settings import ReadSettings
from nonholo.settings.system import Markers


def add_pose_of_markers(table: Table, settings: ReadSettings) -> None:
    """x and y are the two markers' middle, and the heading points from the back to the front."""
    if not isinstance(settings.markers, Markers):
        _add_pose_in_space(table, settings)
        return
    up = settings.up or table.up
    axes = [axis[-1] for axis in AXES[up][:2]]
    names = settings.markers.front, settings.markers.back
    points = [[_marker_column(table, name, axis) for axis in axes] for name in names]
    if points[0] == points[1]:
        raise InputError(f"markers names '{names[0]}' twice: expected two points of the body.")
    signs = [-1 if axis[0] == "-" else 1 for axis in AXES[up][:2]]
    front, back = (np.stack([table.numbers(x) for x in point], 1) * signs for point in points)
    for column in table.columns:
        if words(column.stem)[-1:] in (["x"], ["y"], ["z"], ["w"], ["heading"]) or column.rotation:
            column.left_out = "is replaced by the markers' pose"
    middle, along = (front + back) / 2, front - back
    table.add("x", middle[:, 0], points[0][0].unit)
    table.add("y", middle[:, 1], points[0][1].unit)
    table.add("heading", np.arctan2(along[:, 1], along[:, 0]), "rad")
    table.note(f"x, y and heading: from the {' and '.join(AXES[up][:2])} of {' and '.join(names)}")


def _add_pose_in_space(table: Table, settings: ReadSettings) -> None:
    """Markers need no naming where the file has no other pose, and nothing else is asked for."""
    if isinstance(named := settings.markers, list):
        points = {x: [_marker_column(table, x, axis) for axis in "xyz"] for x in named}
        add_pose_of_cluster(table, points, were_named=True)
        return
    wanted = settings.coordinates or settings.angles
    if settings.coordinates == [] or any(map(table.find, wanted)):
        return
    if 3 <= len(points := points_of(table)) <= MOST_MARKERS and not any(
        orientations(table, settings)
    ):
        add_pose_of_cluster(table, points, were_named=False)


def _marker_column(table: Table, marker: str, axis: str) -> Column:
    rests = {x: words(rest) for x in table.columns if (rest := without(x.stem, marker))}
    found = [x for x, rest in rests.items() if axis in rest]
    found = [x for x in found if not x.left_out] or found
    if len({x.body.rpartition(":")[0] for x in found}) < 2:  # "nose" is not "nose tip"
        found = [x for x in found if len(rests[x]) == min(len(rests[other]) for other in found)]
    if len(found) > 1:
        raise table.several_bodies(x.body.split(":")[0] or x.name for x in found)
    if not found:
        raise InputError(
            f"{table.source} has no {axis} of a marker '{marker}'. "
            f"{offer(f'{marker} {axis}', (x.name for x in table.columns[:60]))}"
        )
    return found[0]
