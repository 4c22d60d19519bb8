"""The general reader of tables: the text under a header, as columns."""

import re
from collections import Counter
from itertools import takewhile, zip_longest

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.formats.header import Header, find_header
from nonholo.reading.formats.spaced_names import with_whole_names
from nonholo.reading.formats.text import COMMENT, SEPARATORS, Row, Text
from nonholo.reading.numbers import is_missing, is_value, number_style
from nonholo.reading.table import Column, Table, require_within_limits
from nonholo.settings import ReadSettings


def read(text: Text, settings: ReadSettings) -> Table:
    rows = with_whole_names(text, settings) if text.separator.isspace() else text.rows
    header = find_header(text.source, rows)
    width = max((len(row) for _, row in _data(text, header)), default=0)
    if text.separator == " " and len(header.headings) > width > 0:
        if settings.columns is None:
            raise InputError(
                f"{text.source}: the header has {len(header.headings)} words, but the rows have "
                f"{width} cells. Put quotes around names with spaces, or name every column with "
                "columns=[…]."
            )
        header = header._replace(headings=[])
    return table_under(header, text, settings)


def table_under(header: Header, text: Text, settings: ReadSettings) -> Table:
    data = _data(text, header)
    cells = ((line, cell) for line, row in data for cell in row)
    style = number_style(text.source, cells, settings.decimal)
    width = max(len(header.headings), *(len(row) for _, row in data), 1)
    require_within_limits(text.source, columns=width)
    table = Table(text.source, [], style, bool(header.headings), header.rate)
    if text.file:
        separator = SEPARATORS[text.separator]
        table.note(f"{text.file[1]} text with {separator}, decimal '{style.decimal}'")
    frame = text.frame(header.first_data_row, width, style.decimal)
    if frame[0].isna().any():
        frame = frame.dropna(how="all")
    if frame[0].dtype.kind == "O":
        frame = _without_repeated_headers(frame, header.headings)
        while len(frame) and _is_text(frame.iloc[-1]):
            table.note(f"ignored the text on line {frame.index[-1]}, below the data")
            frame = frame.iloc[:-1]
    if len(frame) and text.cut_line() == frame.index[-1]:
        table.note(f"dropped line {frame.index[-1]}, which ends inside a number")
        frame = frame.iloc[:-1]
    if len(broken := _broken_lines(frame, text, len(header.headings) or width)):
        table.note(f"dropped {len(broken):,} lines that lack a cell, from line {broken[0]}")
        frame = frame.drop(broken)
    table.columns = _columns(text.source, frame, header)
    return table


def _data(text: Text, header: Header) -> list[tuple[int, Row]]:
    """The first rows of data, each with its line number."""
    numbered = list(enumerate(text.rows, text.first_line))[header.first_data_row :]
    return [(line, row) for line, row in numbered if row and not re.match(COMMENT, row[0])]


def _columns(source: str, frame: pd.DataFrame, header: Header) -> list[Column]:
    has_several_bodies = len(set(filter(None, header.bodies))) > 1
    described = zip_longest(frame, header.headings, header.units, header.bodies, fillvalue="")
    columns = []
    for place, heading, unit, body in list(described)[: frame.shape[1]]:
        cells = frame[place]
        if 0 < len(header.headings) <= int(place):
            filled = cells.dropna()
            if not all(is_missing(str(cell).strip()) for cell in filled):
                raise InputError(
                    f"{source}, line {filled.index[0]}: it has more cells than the header's "
                    f"{len(header.headings)}. Correct the line or the header."
                )
        elif heading or cells.notna().any():
            part = heading if header.headings else f"column{int(place) + 1}"
            whole = f"{body} {part}" if body and has_several_bodies else part
            columns.append(Column(whole, cells, unit, body=body, part=part))
    if not columns:
        raise InputError(f"{source} holds no numbers: expected a table of times and positions.")
    # Names that repeat under no other name belong to the bodies 1, 2 and so on.
    counts, seen = Counter(column.heading for column in columns), Counter[str]()
    for column in columns:
        if column.heading and not column.body and counts[column.heading] > 1:
            seen[column.heading] += 1
            column.body = str(seen[column.heading])
    return columns


def _broken_lines(frame: pd.DataFrame, text: Text, width: int) -> pd.Index:
    """The lines that lack a cell, where that may have shifted the cells after it."""
    is_short = frame[width - 1].isna().to_numpy()
    if not is_short.any():
        return frame.index[:0]
    is_short = is_short & frame.index.isin(text.short_lines(frame.shape[1]))
    # Several short lines at the end only mean that the last columns hold a shorter run.
    at_the_end = np.logical_and.accumulate(is_short[::-1])[::-1]
    if at_the_end.sum() > 1:
        is_short &= ~at_the_end
    # Where many lines are short, they lack their last cell, unless some column leaps there.
    edges = np.diff(is_short[:20_000])
    steps = frame[:20_000].select_dtypes("number").diff()[1:].abs()
    have_shifted = (steps[edges].median() > 10 * steps[~edges].median()).any()
    return frame.index[is_short & (is_short.mean() < 0.1 or have_shifted)]


def _is_text(row: pd.Series) -> bool:
    return not any(is_value(str(cell).strip()) for cell in row)


def _without_repeated_headers(frame: pd.DataFrame, headings: Row) -> pd.DataFrame:
    """Files that were joined repeat their header, with any title above it and units below."""
    if not headings or not any(frame[key].dtype.kind == "O" for key in frame.columns[1:2]):
        return frame
    dropped = (frame[0].astype(str).str.strip() == headings[0]).to_numpy(copy=True)
    for start in np.flatnonzero(dropped):
        for side in (range(start - 1, -1, -1), range(start + 1, len(frame))):
            beside = takewhile(lambda row: not dropped[row] and _is_text(frame.iloc[row]), side)
            dropped[list(beside)] = True
    return frame[~dropped]
