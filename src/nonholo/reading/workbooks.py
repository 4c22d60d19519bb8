"""A sheet of a workbook, as the text that a spreadsheet would save."""

import csv
import datetime
import io
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading import table
from nonholo.reading.extras import opening, require_extra
from nonholo.reading.numbers import decimal_mark, is_value
from nonholo.reading.text import SAMPLE_LINES, Text


def open_workbook(path: Path, decimal: str | None, sheet: str | None) -> tuple[Text, str]:
    """Also the decimal mark: that of any numbers which were typed as text."""
    if old := path.suffix.lower() == ".xls":
        require_extra(path, "python_calamine", "xls")
    with opening(path), pd.ExcelFile(path, engine="calamine" if old else "openpyxl") as book:
        name = _choose_sheet(path, book, sheet)
        source, rows = f"{path} (sheet {name})", _rows(book, name, table.MAX_ROWS + 1)
    table.require_within_limits(source, len(rows), len(rows[0]) if rows else 0)
    numbered = enumerate(rows[:SAMPLE_LINES], 1)
    typed = [(line, x.strip()) for line, row in numbered for x in row if isinstance(x, str)]
    decimal = decimal_mark(source, typed[len(typed) // 2 :], decimal)  # titles have marks too
    saved = io.StringIO()
    writer = csv.writer(saved, delimiter="\t", lineterminator="\n")
    writer.writerows([_text(cell, decimal) for cell in row] for row in rows)
    return Text(source, partial(io.StringIO, saved.getvalue()), "\t"), decimal


def _rows(book: pd.ExcelFile, sheet: str, most: int) -> list[list[Any]]:
    cells = pd.read_excel(book, sheet, header=None, dtype=object, na_filter=False, nrows=most)
    return list(cells.to_numpy().tolist())


def _choose_sheet(path: Path, book: pd.ExcelFile, name: str | None) -> str:
    if name is not None:
        if name not in book.sheet_names:
            raise InputError(f"{path} has no sheet '{name}'. {offer(name, book.sheet_names)}")
        return name

    def holds_data(sheet: str) -> bool:
        rows = _rows(book, sheet, 200)
        return sum(any(is_value(_text(x, ".")) for x in row) for row in rows) >= 20

    sheets = list(filter(holds_data, book.sheet_names))
    if len(sheets) > 1:
        raise InputError(
            f"{path} has data on several sheets: {', '.join(sheets)}. Choose one with sheet=NAME."
        )
    return str((sheets or book.sheet_names)[0])


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, datetime.datetime | datetime.time):
        return cell.isoformat(timespec="microseconds")
    if isinstance(cell, datetime.timedelta):
        cell = cell.total_seconds()
    return " ".join(cell.split()) if isinstance(cell, str) else str(cell).replace(".", decimal)
