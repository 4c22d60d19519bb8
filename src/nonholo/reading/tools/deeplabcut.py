"""DeepLabCut's CSV: rows for the scorer, any individuals, the body parts, and x, y, likelihood."""

import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.formats.delimited import table_under
from nonholo.reading.formats.header import Header, spread, trimmed
from nonholo.reading.formats.text import Row, Text
from nonholo.reading.table import Table
from nonholo.settings import ReadSettings

LIKELY = 0.6  # DeepLabCut's own default for pcutoff


def _labelled(text: Text) -> dict[str, tuple[int, Row]]:
    return {row[0].lower(): (i, trimmed(row)) for i, row in enumerate(text.rows[:12]) if row}


def recognises(text: Text) -> bool:
    return {"bodyparts", "coords"} <= _labelled(text).keys()


def read(text: Text, settings: ReadSettings) -> Table:
    rows = _labelled(text)
    last, axes = rows["coords"]
    points = spread(rows["bodyparts"][1], len(axes))
    headings = ["frame", *(f"{x} {axis}" for x, axis in zip(points[1:], axes[1:], strict=True))]
    bodies = ["", *spread(rows["individuals"][1], len(axes))[1:]] if "individuals" in rows else []
    table = table_under(Header(last + 1, headings, bodies=bodies), text, settings)
    table.columns[0].aliases = ("coords",)
    table.note("DeepLabCut's layout")
    return without_unlikely_points(table, settings)


def without_unlikely_points(table: Table, settings: ReadSettings) -> Table:
    least = LIKELY if settings.likelihood is None else settings.likelihood
    table.tool, counts = "DeepLabCut", {}
    columns = {column.heading: column for column in table.columns}
    for heading, column in columns.items():
        point = heading[:-2]  # without its axis
        if likelihood := columns.get(f"{point} likelihood"):
            unlikely = table.numbers(likelihood) < least
            counts[point] = unlikely.sum()
            column.cells = pd.Series(table.numbers(column), table.lines).mask(unlikely)
    if counts and min(counts.values()) == len(table.lines):
        raise InputError(
            f"{table.source} has no point with a likelihood of {least:g}. Lower likelihood=."
        )
    if lost := ", ".join(f"{count:,} of {point}" for point, count in counts.items() if count):
        table.note(f"points below likelihood={least:g} are missing: {lost}")
    return table
