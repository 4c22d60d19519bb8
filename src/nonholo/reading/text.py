"""Delimited text, in any usual encoding, separator, decimal mark and line end."""

import codecs
import csv
import io
import re
import warnings
from itertools import takewhile
from pathlib import Path

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.header import COMMENT, Header, Row, find_header
from nonholo.reading.numbers import NumberStyle, decimal_mark, is_missing, is_value
from nonholo.reading.table import Column, Table, require_within_limits

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
SAMPLE_LINES = 1000
SAMPLE_CHARACTERS = 1_000_000


def read_text(path: Path, decimal: str | None) -> Table:
    source = str(path)
    require_within_limits(source, size=path.stat().st_size)
    text, encoding = _decode(source, path.read_bytes())
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n").rstrip("\x1a\0")
    require_within_limits(source, rows=text.count("\n"))
    lines = text[:SAMPLE_CHARACTERS].split("\n")
    comments = sum(1 for _ in takewhile(re.compile(COMMENT).match, lines))
    del lines[comments + SAMPLE_LINES :]
    if len(text) > SAMPLE_CHARACTERS and len(lines) > 1:
        lines.pop()  # it may be cut off
    separator = _separator(lines)
    rows = [_split(line, separator) for line in lines]
    header = find_header(source, rows)
    body = text.split("\n", header.first_data_row)[-1]
    body = body.replace("\ufeff", "")  # of files that were joined
    if any(mark in body for mark in "#%/"):
        body = re.sub(rf"(?m)^{COMMENT}.*$", "", body)
    numbered = list(enumerate(rows, 1))[header.first_data_row :]
    data = [(line, row) for line, row in numbered if row and not re.match(COMMENT, row[0])]
    style = NumberStyle(decimal_mark(source, ((n, x) for n, row in data for x in row), decimal))
    width = max(len(header.headings or ()), *(len(row) for _, row in data), 1)
    frame = _parse(source, body, separator, style, width, header.first_data_row)
    table = table_from(source, frame, header, style)
    table.notes.insert(
        0, f"{encoding} text with {SEPARATORS[separator]}, decimal '{style.decimal}'"
    )
    return table


def table_from(source: str, frame: pd.DataFrame, header: Header, style: NumberStyle) -> Table:
    """`frame` holds the rows under the header, indexed by their line numbers."""
    frame, headings = frame.dropna(how="all"), header.headings or []
    notes = []
    if all(frame[key].dtype.kind == "O" for key in frame.columns[:1]) and len(frame):
        frame = _without_repeated_headers(frame, headings)
        while len(frame) and _is_text(frame.iloc[-1]):
            notes.append(f"ignored the text on line {frame.index[-1]}, below the data")
            frame = frame.iloc[:-1]
    columns = []
    for index, key in enumerate(frame.columns):
        heading = headings[index] if index < len(headings) else ""
        unit = header.units[index] if index < len(header.units) else ""
        if headings and index >= len(headings) and frame[key].notna().any():
            filled = frame[key].dropna()
            if not all(is_missing(str(cell).strip()) for cell in filled):
                raise InputError(
                    f"{source}, line {filled.index[0]}: it has more cells than the header's "
                    f"{len(headings)}. Correct the line or the header."
                )
        if heading or frame[key].notna().any():
            columns.append(Column(heading if headings else f"column{index + 1}", frame[key], unit))
    return Table(source, columns, style, bool(headings), header.rate, notes)


def _is_text(row: pd.Series) -> bool:
    return not any(is_value(str(cell).strip()) for cell in row)


def _without_repeated_headers(frame: pd.DataFrame, headings: Row) -> pd.DataFrame:
    """Files that were joined repeat their header, with any title above it and units below."""
    cells = frame.iloc[:, 0].astype(str).str.strip()
    dropped = (cells == (headings[0] if headings else None)).to_numpy(copy=True)
    for start in np.flatnonzero(dropped):
        for side in (range(start - 1, -1, -1), range(start + 1, len(frame))):
            dropped[list(takewhile(lambda x: not dropped[x] and _is_text(frame.iloc[x]), side))] = (
                True
            )
    return frame[~dropped]


def _decode(source: str, data: bytes) -> tuple[str, str]:
    if not data.strip():
        raise InputError(f"{source} is empty: expected a table of times and positions.")
    start = data[:2000]
    encodings = ["utf-8-sig", "cp1252", "latin-1"]
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encodings = ["utf-32"]
    elif start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encodings = ["utf-16"]
    elif 3 * start.count(0) > len(start):
        encodings = ["utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"]
    for encoding in encodings:
        try:
            text = data.decode(encoding)
        except UnicodeDecodeError:
            continue
        if "\0" not in text.rstrip("\0"):
            return text, encoding.removesuffix("-sig")
    raise InputError(
        f"{source} is not text: expected delimited text, .xlsx, .npz or .mat. Export it as CSV."
    )


def _split(line: str, separator: str) -> Row:
    if separator == " ":  # a unit in brackets belongs to the name before it
        return [
            x.strip('"')
            for x in re.findall(r'"[^"]*"|[(\[]\S*|\S+(?: +[(\[][^\s()\[\]]+[)\]])?', line)
        ]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        cells = line.split(separator)
    return [cell.strip() for cell in cells]


def _separator(lines: list[str]) -> str:
    """The one that leaves the fewest characters outside numbers."""
    filled = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    sample = filled[len(filled) // 2 :][:50]

    def merit(separator: str) -> tuple[bool, int]:
        rows = [_split(line, separator) for line in sample]
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return splits, -sum(len(cell) for row in rows for cell in row if not is_value(cell))

    return max(SEPARATORS, key=merit)


def _parse(
    source: str, body: str, separator: str, style: NumberStyle, width: int, skipped: int
) -> pd.DataFrame:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter(
                "ignore", pd.errors.DtypeWarning
            )  # mixed columns are parsed later
            frame = pd.read_csv(
                io.BytesIO(body.rstrip().encode()),
                sep=r"\s+" if separator == " " else separator,
                decimal=style.decimal,
                header=None,
                names=range(width),
                skip_blank_lines=False,
                skipinitialspace=True,
            )
    except pd.errors.ParserError as error:
        place = re.search(r"(?:line|row) (\d+)", str(error))
        line = f", line {int(place[1]) + skipped}" if place else ""
        raise InputError(
            f"{source}{line}: expected at most {width} cells, with every quote closed. "
            "Correct the line."
        ) from None
    if len(open_ended := np.flatnonzero(frame.iloc[:, -1].isna() & frame.iloc[:, 0].notna())):
        # The cells of a line that lacks one may have shifted, so it counts as lost.
        lines = body.split("\n")
        short = [
            index for index in open_ended[:100_000] if len(_split(lines[index], separator)) < width
        ]
        short = [index for index in short if any(map(is_value, _split(lines[index], separator)))]
        if 10 * len(short) < len(frame):
            frame = frame.drop(short)
    return frame.set_axis(frame.index + skipped + 1)
