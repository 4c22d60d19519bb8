"""Numbers as people and spreadsheets write them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nonholo.errors import InputError

MISSING = {"", "nan", "-nan", "na", "n/a", "#n/a", "#nv", "null", "none", "-", "--", "–", "—", "?"}
MISSING |= {"---", "inf", "-inf", "+inf"}
GROUPING = "[ '’\u00a0\u202f]"
_SEVERAL = r".*(?:\.\d*,\d*\.|,\d*\.\d*,)"  # marks that alternate: cells under another separator
_NUMBER = re.compile(
    rf"(?!{_SEVERAL})[-+−]?(\d(\d|[.,]|{GROUPING}(?=\d{{3}}))*|[.,]\d+)([eE][-+−]?\d+)?"
)
DATE = r"\d[\d./-]*\d|(?:\d+[- ])?[^\W\d_]{3,9}\.?[- ](?:\d+,? )?\d+|-?\d+ days?"
CLOCK = (  # a date, a time of day, its half of the day, and its zone
    rf"(?:({DATE})(?:,? +\+?|[T/_-]))?((?:\d+:)?\d+:\d\d(?:[.,]\d+)?)"
    r" ?([APap][Mm])? ?(Z|[A-Z]{3,4}|(?:UTC|GMT)?[+-]\d\d:?\d*)?"
)
DURATION = r"[-+]?\d[\d.,]*(?:[eE][-+]?\d+)? (?:sec|min|hr)"  # as MATLAB writes a timetable
LIST = (
    r"(?:array\((?:'[df]', )?|tensor\()?[\[(](?:[-+.\deE,;\s\[\]()]|nan|np\.float(?:32|64))*[\])]"
)
_VALUE = re.compile("|".join([_NUMBER.pattern, CLOCK, DURATION, rf"(?=.*\d){LIST}"]))


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def is_value(cell: str) -> bool:
    """A number, a time or a list of numbers."""
    return bool(_VALUE.fullmatch(cell))


@dataclass(frozen=True)
class NumberStyle:
    decimal: str = "."
    stated: bool = False  # by the user, so that the other mark can only be for thousands

    def parse(self, cells: pd.Series) -> tuple[np.ndarray, pd.Series]:
        """The values, and which cells are neither numbers nor missing."""
        if cells.dtype.kind in "iu":
            return cells.to_numpy(np.int64), pd.Series(False, cells.index)
        if cells.dtype.kind in "fb":
            values = cells.to_numpy(float)
            if (infinite := np.isinf(values)).any():
                values = np.where(infinite, np.nan, values)
            return values, pd.Series(False, cells.index)
        if cells.dtype.kind in "Mmc":
            return np.full(len(cells), np.nan), cells.notna()
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float, copy=True)
        is_text = cells.map(type) == str  # noqa: E721
        redo = (
            is_text.to_numpy()
            if self.decimal == ","
            else np.isnan(values) & cells.notna().to_numpy()
        )
        text = cells[redo].astype(str).str.strip().str.replace("−", "-")
        mark = "," if self.decimal == "." else r"\."
        grouped = text.str.fullmatch(rf"[-+]?[1-9]\d{{0,2}}(({mark}|{GROUPING})\d{{3}})+(\D\d*)?")
        # 1.714 among decimal commas is a thousand only in a column that has the like of 1.714,5.
        doubtful = text.str.fullmatch(rf"[-+]?\d*{mark}\d+")
        if not (self.stated or (grouped & ~doubtful).any()):
            grouped, text = grouped & ~doubtful, text.mask(doubtful, "either decimal mark")
        text = text.where(~grouped, text.str.replace(f"{mark}|{GROUPING}", "", regex=True))
        values[redo] = pd.to_numeric(text.str.replace(self.decimal, "."), errors="coerce")
        unreadable = pd.Series(False, cells.index)
        unreadable[redo] = np.isnan(values[redo]) & ~text.str.lower().isin(MISSING).to_numpy()
        return np.where(np.isfinite(values), values, np.nan), unreadable


def decimal_mark(source: str, cells: Iterable[tuple[int, str]], given: str | None) -> str:
    """From (line, cell) pairs. 1,234 alone could be either."""
    if given is not None:
        return given
    seen: dict[str, tuple[int, str]] = {}
    hundreds = False
    for line, cell in cells:
        if ("." in seen and "," not in cell) or ("," in seen and "." not in cell):
            continue  # it can tell nothing more
        hundreds |= bool(re.fullmatch(r"-?\d{3}", cell))
        if _NUMBER.fullmatch(cell) and (marks := re.findall("[.,]", cell)):
            only_groups = re.fullmatch(rf"[-+−]?[1-9]\d{{0,2}}([{marks[-1]}]\d{{3}})+", cell)
            seen.setdefault(f"{marks[-1]}?" if only_groups else marks[-1], (line, cell))
    if "." in seen and "," in seen:
        (first, point), (second, comma) = seen["."], seen[","]
        raise InputError(
            f"{source} has {point!r} on line {first} and {comma!r} on line {second}: expected one "
            "decimal mark. Correct the file, or choose with decimal='.' or decimal=','."
        )
    for mark in (",?", ".?") if hundreds else (",?",):
        if mark in seen and "." not in seen and "," not in seen:
            line, cell = seen[mark]
            raise InputError(
                f"{source}, line {line}: the '{mark[0]}' in {cell!r} may mark decimals or "
                "thousands. Say which is the decimal mark, with decimal=',' or decimal='.'."
            )
    return "," if "," in seen else "."
