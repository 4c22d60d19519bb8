"""Vicon's ASCII export, from Tracker or Nexus: sections, each with its title, rate and header."""

import io
import re
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.formats.delimited import table_under
from nonholo.reading.formats.header import Header, spread, trimmed
from nonholo.reading.formats.text import Row, Text
from nonholo.reading.names import EULER_ANGLES
from nonholo.reading.numbers import is_value
from nonholo.reading.table import Table, folded, words
from nonholo.settings import ReadSettings

# Those most likely to hold the motion come first.
SECTIONS = ["Objects", "Segments", "Trajectories", "Model Outputs", "Joints", "Devices", "Events"]
TITLE = re.compile(rf'^"?({"|".join(SECTIONS)})"?[ \t,;"]*$', re.IGNORECASE | re.MULTILINE)
QUANTITY = r"^(Global|Local) Angle( \(.*?\))? +"


class Section(NamedTuple):
    title: str
    text: Text
    header: Header


def recognises(text: Text) -> bool:
    return any(map(TITLE.match, text.head[:200])) and any(map(_names_frames, text.rows[:200]))


def read(text: Text, settings: ReadSettings) -> list[Table]:
    """Reads the sections that best fit what was asked for. Each of them is a run."""
    sections = _sections(text)
    titles = [section.title for section in sections]
    if not sections:
        raise InputError(f"{text.source} has no row 'Frame, Sub Frame, …'. Export it again.")
    if (asked := folded(settings.sheet or "").title()) in titles:
        sections = [section for section in sections if section.title == asked]
    elif asked and text.file:  # or it has named a workbook's sheet
        raise InputError(f"{text.source} has no section '{asked}'. {offer(asked, titles)}")
    ranks = [(_lacks(x.header, settings), SECTIONS.index(x.title)) for x in sections]
    chosen = [section for section, rank in zip(sections, ranks, strict=True) if rank == min(ranks)]
    tables = [_table(section, settings) for section in chosen]
    if not settings.body and any(set(x.bodies) != set(tables[0].bodies) for x in tables):
        bodies = [body for table in tables for body in table.bodies]
        raise tables[0].several_bodies(bodies, f" in sections titled {chosen[0].title}")
    tables[0].note(f"Vicon's layout, read from {chosen[0].title} (sheet=) of {', '.join(titles)}")
    return tables


def mark_rotation_vector(table: Table) -> None:
    """An export may have lost its first lines, but kept its units."""
    if table.find("Sub Frame") and not (table.tool or table.find("RW")):
        for column in table.columns:
            if column.name in ("RX", "RY", "RZ") and column.unit:
                column.rotation = "rotation vector"


def _names_frames(row: Row) -> bool:
    return "frame" in map(folded, row)


def _sections(text: Text) -> list[Section]:
    content, sections = text.content(), []
    for title, following in pairwise([*TITLE.finditer(content), None]):
        assert title is not None
        lines = content[title.start() : following.start() if following else None]
        first_line = content.count("\n", 0, title.start()) + 1
        part = Text(text.source, partial(io.StringIO, lines), text.separator, first_line)
        if header := _header(part):
            sections.append(Section(title[1].title(), part, header))
    return sections


def _header(section: Text) -> Header | None:
    rows = [(place, trimmed(row)) for place, row in enumerate(section.rows[:20]) if any(row)]
    place = next((place for place, (_, row) in enumerate(rows) if _names_frames(row)), 0)
    if place < 2 or place + 1 == len(rows) or not re.fullmatch(r"\d+([.,]\d+)?", rows[1][1][0]):
        return None
    (last, headings), (below, units) = rows[place : place + 2]
    if any(map(is_value, units)):  # that row is data already
        below, units = last, []
    bodies = spread(rows[place - 1][1], len(headings)) if place > 2 else []
    rate = float(rows[1][1][0].replace(",", ".")) or None
    return Header(below + 1, headings, units, rate, bodies)


def _lacks(header: Header, settings: ReadSettings) -> int:
    """How many of the words in the settings' names the section does not have."""
    markers = settings.marker_names
    asked = words(" ".join([*(settings.coordinates or []), *markers, settings.body or ""]))
    offered = words(" ".join([*header.headings, *header.bodies]))
    return len({*asked} - {*offered, *EULER_ANGLES})


def _table(section: Section, settings: ReadSettings) -> Table:
    """'Global Angle Robot:Robot' is the body Robot. Its RX, RY and RZ are a rotation vector."""
    table = table_under(section.header, section.text, settings)
    table.tool, has_several = "Vicon", len(table.bodies) > 1
    with_quaternion = {column.body for column in table.columns if folded(column.part) == "rw"}
    for place, column in enumerate(table.columns):
        if folded(column.part) in ("rx", "ry", "rz") and column.body not in with_quaternion:
            column.rotation = "XYZ" if "euler" in folded(column.body) else "rotation vector"
        if column.body:
            body = ":".join(dict.fromkeys(re.sub(QUANTITY, "", column.body).split(":")))
            named = column.renamed(f"{body} {column.part}") if has_several else column
            table.columns[place] = replace(named, body=body)
    # Devices are sampled several times in each frame, at the rate that their section states.
    frame, sub_frame = table.require("Frame"), table.find("Sub Frame", "Subframe")
    if sub_frame and (last := np.nanmax(within := table.numbers(sub_frame), initial=0)) > 0:
        frame.cells = pd.Series(table.numbers(frame) * (last + 1) + within, table.lines)
    return table
