"""OptiTrack Motive's CSV: a line of settings, then rows of types, names, IDs and quantities."""

from itertools import pairwise

from nonholo.errors import InputError
from nonholo.reading.formats.delimited import table_under
from nonholo.reading.formats.header import Header, trimmed
from nonholo.reading.formats.text import Text
from nonholo.reading.table import Table, folded
from nonholo.settings import ReadSettings

UNITS = {"meters": "m", "centimeters": "cm", "millimeters": "mm"}
RIGID = {"Rigid Body", "Bone"}
PLANE_FIRST = ["Position Z", "Position X"]  # with y up, yaw turns z toward x


def recognises(text: Text) -> bool:
    return bool(_heading_row(text)) and any({"Marker", *RIGID} & {*row} for row in text.rows[:6])


def _heading_row(text: Text) -> int:
    rows = enumerate(text.rows[:15])
    return next((i for i, row in rows if row[:1] == ["Frame"] and "Time" in "".join(row[1:2])), 0)


def read(text: Text, settings: ReadSettings) -> Table:
    last = _heading_row(text)
    first = next((i for i, row in enumerate(text.rows[:last]) if "Rotation Type" in row), -1)
    stated = dict(pairwise(text.rows[first])) if first >= 0 else {}
    width = len(text.rows[last])
    above = [(row + [""] * width)[2:width] for row in text.rows[first + 1 : last] if any(row)]
    if len(above) < 3:
        raise InputError(
            f"{text.source} begins as Motive's CSV does, but lacks its rows of types, names and "
            "quantities. Export it again with Write Header on."
        )
    kinds, names, quantities = above[0], above[1], above[-1]
    parts = [f"{x} {axis}".strip() for x, axis in zip(quantities, text.rows[last][2:], strict=True)]
    headings = trimmed([*text.rows[last][:2], *parts])
    table = table_under(Header(last + 1, headings, bodies=["", "", *names]), text, settings)
    table.tool, table.up = "Motive", "y"
    table.note("Motive's layout")
    length = UNITS.get(folded(stated.get("Length Units", "")), "")
    order = stated.get("Rotation Type", "")
    measured = {name for kind, name in zip(kinds, names, strict=True) if kind == "Marker"}
    modelled = []  # where a rigid body's marker should be, beside where it was measured
    for column, kind in zip(table.columns[2:], kinds, strict=False):
        if column.part.startswith("Position"):
            column.stated_unit = length
        elif not column.part.startswith("Rotation"):
            column.left_out = "says how good the tracking is"
        elif sorted(order) == [*"XYZ"]:
            column.stated_unit, column.rotation = "deg", order
        if kind not in RIGID and RIGID & set(kinds):
            column.left_out = "is a marker's"
        if kind.endswith(" Marker") and column.body in measured:
            modelled.append(column)
    kept = [column for column in table.columns[2:] if column not in modelled]
    places = {name: place for place, name in enumerate(dict.fromkeys(names))}
    kept.sort(key=lambda x: (places.get(x.body, 0), [*PLANE_FIRST, x.part].index(x.part)))
    table.columns[2:] = kept
    return table
