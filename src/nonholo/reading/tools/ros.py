"""ROS messages that rostopic, PlotJuggler or a script has written as a table."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.table import Column, Table, folded, kinship, words

FRACTION = r"(.*?)(nano|n|micro|u)_?(sec(?:ond)?s?)"
HALF = "is half of a stamp"
LATENCIES = (-0.02, 0.1, 1.0)  # seconds from stamp to arrival: the least, usual and greatest
POSITION = r"(?:(?:pose|transform|position|translation|point)[./])*([xyz])"
FIELDS = "(header|pose|transform|position|orientation|translation|rotation|point)"
HEADING = r"(?:(?:pose|transform|orientation|rotation)[./])*(?:theta|yaw)"


def choose_topic(table: Table, topic: str) -> None:
    """Its pose gets the names that it has in a bag. Other topics stay, to be named as inputs."""
    own = rf"/?{re.escape(topic.strip('/'))}[./]"
    topics = {x.name.rpartition("/")[0] for x in table.columns if x.name.startswith("/")}
    if not any(re.match(own, column.name) for column in table.columns):
        hint = offer(topic, topics) if topics else "Leave out topic=."
        raise InputError(f"{table.source} has no columns of a topic '{topic}'. {hint}")
    for place, column in enumerate(table.columns):
        if axis := re.fullmatch(own + POSITION, column.name):
            table.columns[place] = column.renamed(axis[1])
        elif re.fullmatch(own + HEADING, column.name):
            table.columns[place] = replace(column.renamed("yaw"), stated_unit=column.unit or "rad")
        elif column.name.startswith("/") and not re.match(own + FIELDS, column.name):
            column.left_out = "is no part of the topic's pose"


def name_fields(table: Table) -> None:
    """rostopic's field.pose.position.x answers to pose.position.x and to x too."""
    for place, column in enumerate(table.columns):
        if own := re.fullmatch(rf"field\.({POSITION}|.+)", column.name):
            aliases = (*column.aliases, *filter(None, own.groups()))
            table.columns[place] = replace(column, aliases=aliases)


def require_one_topic(table: Table) -> None:
    found = (re.fullmatch(rf"(/.+?)/(?={FIELDS}/){POSITION}", x.name) for x in table.in_use)
    if len(topics := [*dict.fromkeys(x[1] for x in found if x)]) > 1:
        raise InputError(
            f"{table.source} has several topics with a pose: {', '.join(topics[:40])}. "
            "Name one with topic=NAME, or name the coordinates=[…]."
        )


def is_latency(delay: float) -> bool:
    """Or else the stamps are of another clock: no message arrives before it is sent."""
    return LATENCIES[0] <= delay <= LATENCIES[2]


def doubt_latency(delay: float) -> list[str]:
    return [
        f"warning: poses arrive {delay:.2f} s after their stamps. If that is a difference of "
        "clocks, the inputs will seem to act sooner by as much"
    ] * (LATENCIES[1] < delay <= LATENCIES[2])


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
        elif _is_stamp(column) or (by_rostopic and column.answers_to("time")):
            values = table.sample(column)
            values = values[np.isfinite(values)]
            if (
                len(values)
                and not column.unit
                and not (values % 1).any()
                and np.ptp(values) > 1e4 * len(values)
            ):
                column.stated_unit = "ns"


def header_stamp(table: Table, positions: list[str]) -> Column | None:
    """That of the positions' own topic, if it was filled in."""
    stamps = [x for x in table.in_use if _is_stamp(x) and table.is_numeric(x)]
    positions = positions or [
        x.name for x in table.in_use if {"pose", "position"} & {*words(x.name)}
    ]
    stamp = max(stamps, key=lambda x: kinship(x.name, positions), default=None)
    if stamp is None:
        return None
    values = table.numbers(stamp)
    filled = values[np.isfinite(values) & (values != 0)]
    if len(filled) < 3 or (np.diff(filled) == 0).mean() > 0.1:
        return None
    if filled.min() > np.ptp(filled) and (values == 0).any():  # a header that was left empty
        stamp.cells = pd.Series(np.where(values == 0, np.nan, values), table.lines)
    return stamp


def _is_stamp(column: Column) -> bool:
    return bool(re.search(r"header[\W_]stamp", folded(column.name)))
