"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nonholo.errors import InputError

MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "#nv", "null", "none", "-", "--", "–", "—", "?"}
MISSING |= {"---", "inf", "-inf", "+inf", "−"}
GROUPING = "[ '’\u00a0\u202f]"
ALTERNATING = r".*(?:\.\d*,\d*\.|,\d*\.\d*,)"  # marks of several cells under another separator
NUMBER = rf"(?!{ALTERNATING})[-+−]?(\d(\d|[.,]|{GROUPING}(?=\d{{3}}))*|[.,]\d+)([eE][-+−]?\d+)?"
DATE = r"\d[\d./-]*\d|(?:\d+[- ])?[^\W\d_]{3,9}\.?[- ](?:\d+,? )?\d+|-?\d+ days?"
CLOCK = (  # a date, a time of day, its half of the day, and its zone
    rf"(?:({DATE})(?:,? +\+?|[T/_-]))?((?:\d+:)?\d+:\d\d(?:[.,]\d+)?)"
    r" ?([APap][Mm])? ?(Z|[A-Z]{3,4}|(?:UTC|GMT)?[+-]\d\d:?\d*)?"
)
DURATION = r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)? (?:sec|min|hr)"  # as MATLAB writes a timetable
LIST = (
    r"(?:array\((?:'[df]', )?|tensor\()?[\[(](?:[-+.\deE,;\s\[\]()]|nan|np\.float(?:32|64))*[\])]"
)
VALUE = re.compile("|".join([NUMBER, CLOCK, DURATION, rf"(?=.*\d){LIST}"]))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_value(cell: str) -> bool:
    """Whether the cell holds a number, a time or a list of numbers."""
    return bool(VALUE.fullmatch(cell))


@dataclass(frozen=True)
class NumberStyle:
    decimal: str = "."
    is_stated: bool = False  # by the user, so that the other mark can only be for thousands

    def parse(self, cells: pd.Series) -> tuple[np.ndarray, np.ndarray]:
        """The values, and which cells are neither numbers nor missing. Integers stay exact."""
        unreadable = np.zeros(len(cells), bool)
        if cells.dtype.kind in "iu":
            return cells.to_numpy(np.int64), unreadable
        if cells.dtype.kind in "Mmc":
            return np.full(len(cells), np.nan), cells.notna().to_numpy()
        if cells.dtype.kind in "fb":
            values = cells.to_numpy(float)
        else:
            values = pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True)
            left = np.isnan(values) & cells.notna().to_numpy()
            if self.decimal == ",":  # pandas has taken any point in text for the decimal mark
                left = cells.map(type).eq(str).to_numpy()
            text = self._plain(cells[left].astype(str).str.strip())
            values[left] = pd.to_numeric(text, errors="coerce")
            unreadable[left] = np.isnan(values[left]) & ~text.str.lower().isin(MISSING).to_numpy()
        infinite = np.isinf(values)
        return np.where(infinite, np.nan, values) if infinite.any() else values, unreadable

    def _plain(self, text: pd.Series) -> pd.Series:
        """The text with a hyphen for minus, a decimal point, and no marks for thousands."""
        text = text.str.replace("−", "-")
        mark = "," if self.decimal == "." else r"\."
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(({mark}|{GROUPING})\d{{3}})+(\D\d*)?")
        # 1.714 among decimal commas is a thousand only in a column that has the like of 1.714,5.
        doubtful = text.str.fullmatch(rf"[-+]?\d*{mark}\d+")
        if not (self.is_stated or (grouped & ~doubtful).any()):
            return text.mask(doubtful, "either decimal mark").str.replace(self.decimal, ".")
        text = text.mask(grouped, text.str.replace(f"{mark}|{GROUPING}", "", regex=True))
        return text.str.replace(self.decimal, ".")


def number_style(source: str, cells: Iterable[tuple[int, str]], given: str | None) -> NumberStyle:
    """Finds the decimal mark from (line, cell) pairs. 1,234 alone could have either."""
    if given is not None:
        return NumberStyle(given, is_stated=True)
    sure: dict[str, tuple[int, str]] = {}  # the first cell that shows each mark
    unsure: dict[str, tuple[int, str]] = {}
    has_hundreds = False
    for line, cell in cells:
        if ("." in sure and "," not in cell) or ("," in sure and "." not in cell):
            continue  # it can tell nothing more
        has_hundreds |= bool(re.fullmatch(r"-?\d{3}", cell))
        if re.fullmatch(NUMBER, cell) and (marks := re.findall("[.,]", cell)):
            may_group = re.fullmatch(rf"[-+−]?[1-9]\d{{0,2}}([{marks[-1]}]\d{{3}})+", cell)
            (unsure if may_group else sure).setdefault(marks[-1], (line, cell))
    if len(sure) > 1:
        (first, point), (second, comma) = sure["."], sure[","]
        raise InputError(
            f"{source} has {point!r} on line {first} and {comma!r} on line {second}: expected one "
            "decimal mark. Correct the file, or choose with decimal='.' or decimal=','."
        )
    for mark, (line, cell) in unsure.items():
        if not sure and (mark == "," or has_hundreds):
            raise InputError(
                f"{source}, line {line}: the '{mark}' in {cell!r} may mark decimals or "
                "thousands. Say which is the decimal mark, with decimal=',' or decimal='.'."
            )
    return NumberStyle("," if "," in sure else ".")
