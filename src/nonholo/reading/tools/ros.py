"""ROS messages as a table, from a bag or as rostopic, PlotJuggler or a script has written them."""

import re
from dataclasses import replace

import numpy as np

from nonholo.errors import InputError, offer
from nonholo.reading.table import Column, Table, folded, listed, shared_prefix, words
from nonholo.settings import ReadSettings

FRACTION = r"(.*?)(nano|n|micro|u)_?(sec(?:ond)?s?)"
HALF = "is half of a stamp"
POSITION = r"(?:(?:pose|transform|position|translation|point)[./])*([xyz])"
FIELDS = "(header|pose|transform|position|orientation|translation|rotation|point)"
HEADING = r"(?:(?:pose|transform|orientation|rotation)[./])*(?:theta|yaw)"


def choose_topic(table: Table, settings: ReadSettings) -> None:
    """The topic's pose gets the names that it has in a bag. Other topics stay, as inputs."""
    if settings.topic is None:
        found = (re.fullmatch(rf"(/.+?)/(?={FIELDS}/){POSITION}", x.name) for x in table.in_use)
        topics = dict.fromkeys(match[1] for match in found if match)
        if len(topics) > 1 and not (settings.coordinates or settings.body or settings.markers):
            raise InputError(
                f"{table.source} has several topics with a pose: {listed(topics)}. "
                "Name one with topic=NAME, or name the coordinates=[…]."
            )
        return
    prefix = rf"/?{re.escape(settings.topic.strip('/'))}[./]"
    if not any(re.match(prefix, column.name) for column in table.columns):
        known = {x.name.rpartition("/")[0] for x in table.columns if x.name.startswith("/")}
        hint = offer(settings.topic, known) if known else "Leave out topic=."
        raise InputError(f"{table.source} has no columns of a topic '{settings.topic}'. {hint}")
    for place, column in enumerate(table.columns):
        if axis := re.fullmatch(prefix + POSITION, column.name):
            table.columns[place] = column.renamed(axis[1])
        elif re.fullmatch(prefix + HEADING, column.name):
            table.columns[place] = replace(column.renamed("yaw"), stated_unit=column.unit or "rad")
        elif column.name.startswith("/") and not re.match(prefix + FIELDS, column.name):
            column.left_out = "is no part of the topic's pose"


def name_fields(table: Table) -> None:
    """rostopic's field.pose.position.x answers to pose.position.x and to x too."""
    for place, column in enumerate(table.columns):
        if field := re.fullmatch(rf"field\.({POSITION}|.+)", column.name):
            aliases = (*column.aliases, *filter(None, field.groups()))
            table.columns[place] = replace(column, aliases=aliases)


def join_stamps(table: Table) -> None:
    """Seconds and nanoseconds become one column. rostopic's times are in nanoseconds."""
    by_rostopic = any(column.heading.startswith("field") for column in table.columns)
    for column in list(table.columns):
        parts = re.fullmatch(FRACTION, folded(column.name))
        if parts and (whole := table.find(parts[1] + parts[3])) and not whole.left_out:
            nanoseconds = table.numbers(column) * (1 if parts[2][0] == "n" else 1000)
            if (nanoseconds > 10**9).any() or (table.sample(whole) % 1 > 0).any():
                continue  # each is a whole clock
            whole.left_out = column.left_out = HALF
            stamps = table.numbers(whole) * 10**9 + nanoseconds
            table.add(f"{whole.name} + {column.name} stamp", stamps, "ns")
        elif not column.unit and (_is_stamp(column) or (by_rostopic and column.answers_to("time"))):
            values = table.sample(column)
            values = values[np.isfinite(values)]
            if len(values) and not (values % 1).any() and np.ptp(values) > 1e4 * len(values):
                column.stated_unit = "ns"


def header_stamp(table: Table, positions: list[str]) -> Column | None:
    """The stamp of the positions' own topic, unless it was never filled in or is stuck."""
    stamps = [column for column in table.in_use if _is_stamp(column) and table.is_numeric(column)]
    if not stamps:
        return None
    posed = [x.name for x in table.in_use if {"pose", "position"} & {*words(x.name)}]
    stamp = max(stamps, key=lambda column: shared_prefix(column.name, positions or posed))
    values = table.numbers(stamp)
    filled = values[np.isfinite(values) & (values != 0)]
    if np.count_nonzero(np.diff(filled)) < 2 or len(filled) < (values == 0).sum():
        return None
    if filled.min() > np.ptp(filled) and (values == 0).any():  # some headers were left empty
        table.note(f"dropped {(values == 0).sum():,} rows whose stamp is zero")
        table.keep_rows(values != 0)
    return stamp


def _is_stamp(column: Column) -> bool:
    return bool(re.search(r"header[\W_]stamp", folded(column.name)))
