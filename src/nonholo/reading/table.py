"""A file's columns, before anything is known of their meaning."""

import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from nonholo.errors import InputError, offer
from nonholo.reading.numbers import NumberStyle
from nonholo.reading.units import split_unit

MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_BYTES = 2_000_000_000  # of a text file, or of an archive once unpacked


def require_within_limits(source: str, rows: int = 0, columns: int = 0, size: int = 0) -> None:
    for count, limit, unit in (
        (size, MAX_BYTES, "bytes unpacked"),
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
    ):
        if count > limit:
            raise InputError(
                f"{source} has {count:,} {unit}: expected at most {limit:,}. "
                "Export only the part that you need."
            )


def folded(name: str) -> str:
    return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


@dataclass(eq=False)
class Column:
    heading: str
    cells: pd.Series
    stated_unit: str = ""  # from a row of units
    zero: float = 0.0  # what was taken from a clock's seconds, to keep their digits

    @cached_property
    def name(self) -> str:
        return split_unit(self.heading)[0]

    @cached_property
    def unit(self) -> str:
        return split_unit(self.heading)[1] or self.stated_unit

    def answers_to(self, name: str) -> bool:
        return folded(name) in map(folded, (self.heading, self.name, split_unit(self.heading)[2]))


@dataclass
class Table:
    """The index of each column's cells is the line, or row, that a cell came from."""

    source: str
    columns: list[Column]
    style: NumberStyle = field(default_factory=NumberStyle)
    has_header: bool = True
    rate: float | None = None  # stated above the data
    notes: list[str] = field(default_factory=list)
    unnamed: list[str] = field(default_factory=list)  # the made-up names of an array's coordinates

    def find(self, *names: str, taken: Collection[Column] = ()) -> Column | None:
        """The column that answers to the earliest of `names`, in any letter case."""
        for name in names:
            found = [x for x in self.columns if x.answers_to(name) and x not in taken]
            exact = [column for column in found if name in (column.heading, column.name)]
            if len(exact or found) > 1:
                places = [str(self.columns.index(column) + 1) for column in exact or found]
                raise InputError(
                    f"{self.source}: columns {' and '.join(places)} are all named '{name}'. "
                    "Rename them in the file, or name every column with columns=[…]."
                )
            if found:
                return (exact or found)[0]
        return None

    def require(self, name: str) -> Column:
        column = self.find(name)
        if column is None:
            names = [column.name for column in self.columns]
            raise InputError(f"{self.source} has no column '{name}'. {offer(name, names)}")
        return column

    def numbers(self, column: Column) -> np.ndarray:
        """NaN where a value is missing. Whole numbers keep every digit where none is."""
        values, unreadable = self.style.parse(column.cells)
        if unreadable.any():
            line = unreadable.idxmax()
            raise InputError(
                f"{self.source}, line {line}: '{column.heading}' holds {column.cells[line]!r}: "
                "expected a number. Correct the cell, or empty it."
            )
        return values

    def is_numeric(self, column: Column) -> bool:
        """Mostly numbers: one typing error must not make a column vanish."""
        values, unreadable = self.style.parse(column.cells.dropna().iloc[:1000])
        return bool(np.isfinite(values).sum() > unreadable.sum())
