"""A list of numbers in each cell, as a column for each number."""

import io
import re

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.numbers import LIST
from nonholo.reading.table import Column, Table, first_filled

LONGEST = 16  # a 4×4 matrix; a longer list is a covariance or a scan
AROUND_NUMBERS = r"np\.float\d\d|array|tensor|'[df]'|[\[\](),;]"
BARE = r"(-?\d+\.\d+(e[-+]?\d+)?([,;] ?| +|$)){2,}"


def split_lists(table: Table) -> None:
    table.columns = [part for column in table.columns for part in _parts(table, column)]


def _parts(table: Table, column: Column) -> list[Column]:
    if column.cells.dtype.kind != "O":
        return [column]
    sample = [str(cell).strip() for cell in first_filled(column.cells, 20)]
    lists = (x for x in sample if re.fullmatch(f"{LIST}|{BARE}", x))
    lengths = [len(re.sub(AROUND_NUMBERS, " ", x).split()) for x in lists]
    if 2 * len(lengths) <= len(sample) or not 0 < (length := max(lengths)) <= LONGEST:
        return [column]
    text = "\n".join(column.cells.fillna("").astype(str).str.replace("\n", " "))
    lines = io.StringIO(re.sub(AROUND_NUMBERS, " ", text) + "\n")
    try:
        frame = pd.read_csv(lines, sep=r"\s+", names=range(length), skip_blank_lines=False)
        numbers = frame.to_numpy(float, copy=True)
    except ValueError as error:
        raise InputError(
            f"{table.source}: expected a list of {length} numbers in each cell of "
            f"'{column.heading}', as in {sample[0]} ({str(error).strip()}). Correct the cell."
        ) from None
    numbers[np.isnan(numbers).any(1)] = np.nan  # a short list may lack any of its numbers
    table.note(f"'{column.heading}' holds lists of {length} numbers")
    parts = numbered_parts(column.name, numbers, column.cells.index, column.unit)
    if length >= 9 and re.search(r"\[\s*\[|;", sample[0]):  # a nested list shows its rows
        for part in parts:
            part.matrix_order = "rows"
    return parts


def numbered_parts(name: str, numbers: np.ndarray, lines: pd.Index, unit: str = "") -> list[Column]:
    """'position' gives 'position x' and so on, or 'position[0]' if it has over three parts."""
    parts, length = [], numbers.shape[1]
    for index, values in enumerate(numbers.T):
        names = [f"{name}[{index}]", f"{name}_{index}"]
        if length <= 3:
            names = [f"{name}{x}{'xyz'[index]}" for x in " ._"] + names
        if length == 1:
            names.insert(0, name)
        parts.append(Column(names[0], pd.Series(values, lines), unit, tuple(names[1:])))
    return parts
