"""The general reader of tables: the text under a header, as columns."""

import re
from collections import Counter
from itertools import takewhile

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.header import Header, find_header
from nonholo.reading.numbers import NumberStyle, decimal_mark, is_missing, is_value
from nonholo.reading.spaced_names import with_whole_names
from nonholo.reading.table import Column, Table, require_within_limits
from nonholo.reading.text import COMMENT, Row, Text
from nonholo.settings import ReadSettings


def read(text: Text, settings: ReadSettings) -> Table:
    if text.separator != " ":
        return table_under(find_header(text.source, text.rows), text, settings)
    header = find_header(text.source, with_whole_names(text, settings))
    width = max((len(row) for _, row in _data(text, header)), default=0)
    if len(header.headings or ()) > width > 0:
        if settings.columns is None:
            raise InputError(
                f"{text.source}: the header has {len(header.headings or ())} words, but the rows "
                f"have {width} cells. Put quotes around names with spaces, or name every column "
                "with columns=[…]."
            )
        header = header._replace(headings=None)
    return table_under(header, text, settings)


def table_under(header: Header, text: Text, settings: ReadSettings) -> Table:
    data, headings = _data(text, header), header.headings or []
    cells = ((line, cell) for line, row in data for cell in row)
    style = NumberStyle(decimal_mark(text.source, cells, settings.decimal), bool(settings.decimal))
    width = max(len(headings), *(len(row) for _, row in data), 1)
    require_within_limits(text.source, columns=width)
    frame = text.frame(header.first_data_row, width, style.decimal)
    notes = [f"{text.note}, decimal '{style.decimal}'"] if text.note else []
    if frame[0].isna().any():
        frame = frame.dropna(how="all")
    if frame[0].dtype.kind == "O":
        frame = _without_repeated_headers(frame, headings)
        while len(frame) and _is_text(frame.iloc[-1]):
            notes.append(f"ignored the text on line {frame.index[-1]}, below the data")
            frame = frame.iloc[:-1]
    if (open_ended := frame[len(headings or frame.columns) - 1].isna()).any():
        # The cells of a line that lacks one may have shifted, so it counts as lost.
        short = frame.index[open_ended].intersection(text.short_lines(width))
        if len(short) and (10 * len(short) < len(frame) or _have_shifted(frame, short)):
            notes.append(f"dropped {len(short):,} lines that lack a cell, from line {short[0]}")
            frame = frame.drop(short)
    columns = _columns(text.source, frame, header)
    return Table(text.source, columns, style, bool(headings), header.rate, notes)


def _data(text: Text, header: Header) -> list[tuple[int, Row]]:
    numbered = list(enumerate(text.rows, text.start + 1))[header.first_data_row :]
    return [(line, row) for line, row in numbered if row and not re.match(COMMENT, row[0])]


def _columns(source: str, frame: pd.DataFrame, header: Header) -> list[Column]:
    headings, blanks = header.headings or [], [""] * frame.shape[1]
    shared = len(set(filter(None, header.bodies))) > 1
    columns = []
    for index, heading, unit, body in zip(
        frame, headings + blanks, [*header.units, *blanks], [*header.bodies, *blanks], strict=False
    ):
        cells = frame[index]
        if headings and index >= len(headings):
            filled = cells.dropna()
            if not all(is_missing(str(cell).strip()) for cell in filled):
                raise InputError(
                    f"{source}, line {filled.index[0]}: it has more cells than the header's "
                    f"{len(headings)}. Correct the line or the header."
                )
        elif heading or cells.notna().any():
            part = heading if headings else f"column{index + 1}"
            whole = f"{body} {part}" if body and shared else part
            columns.append(Column(whole, cells, unit, body=body, part=part))
    if not columns:
        raise InputError(f"{source} holds no numbers: expected a table of times and positions.")
    _number_repeats(columns)
    return columns


def _number_repeats(columns: list[Column]) -> None:
    """Names that repeat under no other name belong to the bodies 1, 2 and so on."""
    counts, seen = Counter(column.heading for column in columns), Counter[str]()
    for column in columns:
        if column.heading and not column.body and counts[column.heading] > 1:
            seen[column.heading] += 1
            column.body = str(seen[column.heading])


def _have_shifted(frame: pd.DataFrame, short: pd.Index) -> bool:
    """Whether some column leaps between short and whole lines. If none does, they lack the last."""
    lacking = frame.index.isin(short)[:20_000]
    edges, steps = (
        lacking[1:] != lacking[:-1],
        frame[:20_000].select_dtypes("number").diff()[1:].abs(),
    )
    return bool((steps[edges].median() > 10 * steps[~edges].median()).any())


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
