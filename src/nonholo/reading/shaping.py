"""From a file's own columns to those that settings can name: one body's, with its angles."""

import numpy as np

from nonholo.errors import InputError
from nonholo.reading.arrays import HEADINGS
from nonholo.reading.bodies import choose_body
from nonholo.reading.lists import split_lists
from nonholo.reading.markers import add_pose_of_markers
from nonholo.reading.orientation import add_euler_angles
from nonholo.reading.table import Column, Table
from nonholo.reading.tools.pose_lists import name_poses
from nonholo.reading.tools.ros import choose_topic, name_fields, require_one_topic
from nonholo.reading.tools.vicon import mark_rotation_vector
from nonholo.settings import ReadSettings


def shape(table: Table, settings: ReadSettings) -> None:
    if len(table.lines) < 2:
        raise InputError(
            f"{table.source} has {len(table.lines)} rows: expected a recording of motion."
        )
    if len(settings.columns or ()) != len(table.columns):  # they may name a list, or its parts
        split_lists(table)
    name_poses(table, settings)
    _name_columns(table, settings)
    split_lists(table)
    if table.tool != "ROS":  # a bag's reader has chosen already
        if settings.topic:
            choose_topic(table, settings.topic)
        elif not (settings.coordinates or settings.body or settings.markers):
            require_one_topic(table)
        name_fields(table)
        choose_body(table, settings)
    mark_rotation_vector(table)
    add_pose_of_markers(table, settings)
    add_euler_angles(table, settings)


def _name_columns(table: Table, settings: ReadSettings) -> None:
    """Without a header, the coordinates' names may be enough to tell the columns."""
    names, width = settings.columns, len(table.columns)
    wanted = (settings.coordinates or []) + settings.inputs * (not settings.input_path)
    if names is None and table.unnamed and not any(map(table.find, settings.coordinates or [])):
        if len(settings.coordinates or []) == len(table.unnamed):
            own = dict(zip(table.unnamed, settings.coordinates or [], strict=True))
            renamed = {x.format(a): x.format(b) for x in HEADINGS.values() for a, b in own.items()}
            names = [renamed.get(column.heading, column.heading) for column in table.columns]
    elif names is None and not table.has_header:
        rate = settings.rate or table.rate
        steps = np.diff(table.sample(table.columns[0], 50))
        timed = ["t"]
        if rate and not np.allclose(steps * rate, 1, rtol=0.05):
            timed = ["frame"] * bool((steps == 1).all())
        if wanted and not any(table.find(name) for name in wanted):
            names = timed + wanted
        elif timed and not settings.time:
            names = timed + [column.heading for column in table.columns[1:]]
    if names is None:
        return
    if len(names) != width:
        raise InputError(
            f"{table.source} has {width} columns, but the names {', '.join(names)} are "
            f"{len(names)}. Name every column in order with columns=[…]."
        )
    table.columns = [
        Column(name, x.cells, x.unit) for name, x in zip(names, table.columns, strict=True)
    ]
