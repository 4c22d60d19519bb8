"""Vicon's ASCII export, from Tracker or Nexus: sections, each with its title, rate and header."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.delimited import table_under
from nonholo.reading.header import Header, spread, trimmed
from nonholo.reading.numbers import is_value
from nonholo.reading.orientation import EULER_ANGLES
from nonholo.reading.table import Table, folded, words
from nonholo.reading.text import Text
from nonholo.settings import ReadSettings

# Those most likely to hold the motion come first.
SECTIONS = ["objects", "segments", "trajectories", "model outputs", "joints", "devices", "events"]
TITLE = re.compile(rf'\ufeff?"?({"|".join(SECTIONS)})"?[\s,;"]*', re.IGNORECASE)
QUANTITY = r"^(Global|Local) Angle( \(.*?\))? +"


def recognises(text: Text) -> bool:
    return any(map(TITLE.fullmatch, text.head[:200])) and any(map(_names_frames, text.rows[:200]))


def read(text: Text, settings: ReadSettings) -> Table:
    """The first section that has what was asked for. One that repeats gives further runs."""
    with text.lines() as lines:
        titles = [(i, x[1].lower()) for i, x in enumerate(map(TITLE.fullmatch, lines)) if x]
    stops = [*(start for start, _ in titles[1:]), None]
    parts = [(x, text.part(start, stop)) for (start, x), stop in zip(titles, stops, strict=True)]
    sections = [(x, part, header) for x, part in parts if (header := _header(part))]
    names = [title.title() for title, _, _ in sections]
    if not sections:
        raise InputError(f"{text.source} has no row 'Frame, Sub Frame, …'. Export it again.")
    if (asked := folded(settings.sheet or "").title()) in names:
        sections = [each for each in sections if each[0].title() == asked]
    elif asked and text.note:  # a workbook's sheet has been found already
        raise InputError(f"{text.source} has no section '{asked}'. {offer(asked, names)}")
    title, _, header = min(sections, key=lambda x: (_lacks(x[2], settings), SECTIONS.index(x[0])))
    alike = [(part, own) for x, part, own in sections if x == title and own[1:] == header[1:]]
    table, *more = (table_under(own, part, settings) for part, own in alike)
    for column, *others in zip(table.columns, *(x.columns for x in more), strict=False):
        column.cells = pd.concat([column.cells, *(x.cells for x in others)])
    if len(names) > len(alike):
        table.notes.append(f"of the sections {', '.join(names)}, read {title.title()} (or sheet=)")
    table.tool = "Vicon"
    _name_bodies(table)
    _count_sub_frames(table)
    return table


def mark_rotation_vector(table: Table) -> None:
    """In an export that has lost its first lines, but kept its units."""
    if table.find("Sub Frame") and not (table.tool or table.find("RW")):
        for column in (x for x in table.columns if x.name in ("RX", "RY", "RZ") and x.unit):
            column.rotation = "rotation vector"


def _names_frames(row: list[str]) -> bool:
    return "frame" in map(folded, row)


def _header(section: Text) -> Header | None:
    rows = [(i, trimmed(row)) for i, row in enumerate(section.rows[:20]) if any(row)]
    place = next((i for i, (_, row) in enumerate(rows) if _names_frames(row)), 0)
    if place < 2 or place + 1 == len(rows) or not re.fullmatch(r"\d+([.,]\d+)?", rows[1][1][0]):
        return None
    (last, headings), (below, units) = rows[place : place + 2]
    has_units = not any(map(is_value, units))
    bodies = spread(rows[place - 1][1], len(headings)) if place > 2 else []
    rate = float(rows[1][1][0].replace(",", ".")) or None
    return Header((below if has_units else last) + 1, headings, units * has_units, rate, bodies)


def _lacks(header: Header, settings: ReadSettings) -> int:
    markers = settings.markers.model_dump().values() if settings.markers else ()
    asked = words(" ".join([*(settings.coordinates or []), *markers, settings.body or ""]))
    offered = words(" ".join([*(header.headings or []), *header.bodies]))
    return len({*asked} - {*offered, *EULER_ANGLES})


def _name_bodies(table: Table) -> None:
    """'Global Angle Robot:Robot' is the body Robot. Its RX, RY and RZ are a rotation vector."""
    several = len(table.bodies) > 1
    quaternions = {column.body for column in table.columns if folded(column.part) == "rw"}
    for place, column in enumerate(table.columns):
        if folded(column.part) in ("rx", "ry", "rz") and column.body not in quaternions:
            column.rotation = "XYZ" if "euler" in folded(column.body) else "rotation vector"
        if column.body:
            body = ":".join(dict.fromkeys(re.sub(QUANTITY, "", column.body).split(":")))
            named = column.renamed(f"{body} {column.part}") if several else column
            table.columns[place] = replace(named, body=body)


def _count_sub_frames(table: Table) -> None:
    """Devices are sampled several times in each frame, at the rate that their section states."""
    frame, sub_frame = table.require("Frame"), table.find("Sub Frame", "Subframe")
    if sub_frame and (last := np.nanmax(within := table.numbers(sub_frame), initial=0)) > 0:
        frame.cells = pd.Series(table.numbers(frame) * (last + 1) + within, table.lines)
