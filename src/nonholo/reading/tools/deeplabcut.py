"""DeepLabCut's CSV: rows for the scorer, any individuals, the body parts, and x, y, likelihood."""

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.delimited import table_under
from nonholo.reading.header import Header, spread, trimmed
from nonholo.reading.table import Table
from nonholo.reading.text import Row, Text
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
    return without_unlikely_points(table, settings)


def without_unlikely_points(table: Table, settings: ReadSettings) -> Table:
    least = LIKELY if settings.likelihood is None else settings.likelihood
    table.tool, counts = "DeepLabCut", {}
    for column in (x for x in table.columns if x.heading.endswith(" likelihood")):
        point, unlikely = column.heading.removesuffix(" likelihood"), table.numbers(column) < least
        counts[point] = unlikely.sum()
        for axis in (x for x in table.columns if x.heading[:-2] == point):
            axis.cells = pd.Series(np.where(unlikely, np.nan, table.numbers(axis)), table.lines)
    if counts and min(counts.values()) == len(table.lines):
        raise InputError(
            f"{table.source} has no point with a likelihood of {least:g}. Lower likelihood=."
        )
    if lost := ", ".join(f"{count:,} of {point}" for point, count in counts.items() if count):
        table.notes.append(f"points below likelihood={least:g} are missing: {lost}")
    return table
