"""A sheet of a workbook, as the text that a spreadsheet would save."""

import csv
import datetime
import io
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from nonholo.errors import InputError, offer
from nonholo.reading import table
from nonholo.reading.formats.extras import opening, require_extra
from nonholo.reading.formats.text import SAMPLE_LINES, Text
from nonholo.reading.numbers import is_value, number_style

EXCEL_EPOCH = datetime.datetime(1899, 12, 30)
ERROR_CODES = {"#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
Rows = list[list[Any]]


def open_workbook(path: Path, decimal: str | None, sheet: str | None) -> tuple[Text, str]:
    """The text and its decimal mark, which is that of any numbers that were typed as text."""
    read_sheets = _xls_sheets if path.suffix.lower() == ".xls" else _xlsx_sheets
    with opening(path):
        heads = {name: list(islice(rows, 200)) for name, rows in read_sheets(path)}
        sheet = _choose_sheet(path, heads, sheet)
        most = table.MAX_ROWS + 1
        (rows,) = [list(islice(rows, most)) for name, rows in read_sheets(path) if name == sheet]
    source = f"{path} (sheet {sheet})"
    table.require_within_limits(source, len(rows), max(map(len, rows), default=0))
    numbered = enumerate(rows[:SAMPLE_LINES], 1)
    typed = [(line, x.strip()) for line, row in numbered for x in row if isinstance(x, str)]
    decimal = number_style(source, typed[len(typed) // 2 :], decimal).decimal  # not from titles
    saved, width = io.StringIO(), max(map(len, rows), default=0)
    writer = csv.writer(saved, delimiter="\t", lineterminator="\n")
    for row in rows:
        writer.writerow([_text(cell, decimal) for cell in row] + [""] * (width - len(row)))
    return Text(source, partial(io.StringIO, saved.getvalue())), decimal


def _xlsx_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    import openpyxl

    def value(cell: Any) -> Any:
        is_day_number = isinstance(cell.value, int | float) and cell.is_date
        return EXCEL_EPOCH + datetime.timedelta(days=cell.value) if is_day_number else cell.value

    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
        book._date_formats = set()  # openpyxl's own conversion rounds dates to milliseconds
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state them wrongly
            yield sheet.title, ([value(cell) for cell in row] for row in sheet.rows)


def _xls_sheets(path: Path) -> Iterator[tuple[str, Iterator[list[Any]]]]:
    require_extra(path, "xlrd", "xls")
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return EXCEL_EPOCH + datetime.timedelta(days=cell.value)
        return None if cell.ctype == xlrd.XL_CELL_ERROR else cell.value

    for sheet in xlrd.open_workbook(path, logfile=io.StringIO()).sheets():
        yield sheet.name, ([value(cell) for cell in row] for row in sheet.get_rows())


def _choose_sheet(path: Path, heads: dict[str, Rows], name: str | None) -> str:
    def holds_data(rows: Rows) -> bool:
        return sum(any(is_value(_text(cell, ".")) for cell in row) for row in rows) >= 20

    if name is not None and name not in heads:
        raise InputError(f"{path} has no sheet '{name}'. {offer(name, heads)}")
    sheets = [name] if name else [sheet for sheet, rows in heads.items() if holds_data(rows)]
    if len(sheets) > 1:
        raise InputError(
            f"{path} has data on several sheets: {', '.join(sheets)}. Choose one with sheet=NAME."
        )
    return (sheets or list(heads))[0]


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, datetime.datetime | datetime.time):
        return cell.isoformat(timespec="microseconds")
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    if cell is None or str(cell) in ERROR_CODES:
        return ""
    if isinstance(cell, str):
        return " ".join(cell.split())
    return str(cell).removesuffix(".0").replace(".", decimal)
