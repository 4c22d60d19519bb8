"""From a file's own columns to those that settings can name: one body's, with its angles."""

import numpy as np

from nonholo.errors import InputError
from nonholo.reading.bodies import choose_body
from nonholo.reading.lists import split_lists
from nonholo.reading.markers import add_pose_of_markers
from nonholo.reading.names import HEADINGS
from nonholo.reading.orientation import add_orientation
from nonholo.reading.table import Column, Table
from nonholo.reading.tools import qualisys, ros, vicon
from nonholo.reading.tools.pose_lists import name_poses
from nonholo.settings import ReadSettings


def shape(table: Table, settings: ReadSettings) -> None:
    if (count := len(table.lines)) < 2:
        raise InputError(f"{table.source} has {count} rows: expected a recording of motion.")
    if len(settings.columns or ()) != len(table.columns):  # they may name a list, or its parts
        split_lists(table)
    name_poses(table, settings)
    _name_columns(table, settings)
    for log in (table, *table.commands):
        split_lists(log)
        ros.name_fields(log)
    qualisys.name_bodies(table)
    if table.tool != "ROS":  # a bag's reader has chosen already
        ros.choose_topic(table, settings)
        choose_body(table, settings)
    vicon.mark_rotation_vector(table)
    add_pose_of_markers(table, settings)
    add_orientation(table, settings)
    for name, unit in settings.units.items():
        found = [column for log in (table, *table.commands) if (column := log.find(name))]
        for column in found or [table.require(name)]:
            column.given_unit = unit


def _name_columns(table: Table, settings: ReadSettings) -> None:
    names, coordinates = settings.columns, settings.coordinates or []
    if names is None and not table.has_header:
        names = _names_without_a_header(table, settings)
    is_unnamed = 0 < len(coordinates) == len(table.unnamed) and not table.find(*coordinates)
    if names is None and is_unnamed:  # the coordinates name the columns of an array q
        pairs = list(zip(table.unnamed, coordinates, strict=True))
        renamed = {x.format(old): x.format(new) for x in HEADINGS.values() for old, new in pairs}
        names = [renamed.get(column.heading, column.heading) for column in table.columns]
    if names is None:
        return
    if len(names) != len(table.columns):
        raise InputError(
            f"{table.source} has {len(table.columns)} columns, but the names {', '.join(names)} "
            f"are {len(names)}. Name every column in order with columns=[…]."
        )
    pairs_of_columns = zip(names, table.columns, strict=True)
    table.columns = [Column(name, x.cells, x.unit) for name, x in pairs_of_columns]


def _names_without_a_header(table: Table, settings: ReadSettings) -> list[str] | None:
    """The time comes first, unless a rate is known. The settings may name the other columns."""
    rate, first = settings.rate or table.rate, ["t"]
    steps = np.diff(table.sample(table.columns[0], slice(50)))
    if rate and not np.allclose(steps * rate, 1, rtol=0.05):
        first = ["frame"] if (steps == 1).all() else []
    wanted = (settings.coordinates or []) + ([] if settings.input_path else settings.inputs)
    wanted += settings.sensor_names
    if wanted and not table.find(*wanted):
        return first + wanted
    if first and not settings.time:
        return first + [column.heading for column in table.columns[1:]]
    return None
