"""Where the data begin among a file's first rows, and what the rows above them say."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from nonholo.errors import InputError
from nonholo.reading.numbers import is_missing, is_value
from nonholo.reading.table import require_within_limits
from nonholo.reading.text import COMMENT, Row
from nonholo.reading.units import is_unit

STATED_RATE = (
    r"(?:frame ?rate|sampl\w+ (?:rate|frequency)|^\W*rate|^frequency|\bfps)"
    r"(?: ?[(\[](?:hz|fps|1/s)[)\]])?[\s:=]+(\d+(?:[.,]\d+)?)(?![\d.,]|\s*(?:k|[mµun]?s(?:ec|\b)))"
)


class Header(NamedTuple):
    """`bodies` has each column's, where the header says whose they are."""

    first_data_row: int
    headings: Row | None
    units: Sequence[str] = ()
    rate: float | None = None
    bodies: Sequence[str] = ()


def trimmed(row: Row) -> Row:
    return row[: max((index + 1 for index, cell in enumerate(row) if cell), default=0)]


def find_header(source: str, rows: list[Row]) -> Header:
    widths, rows = [*map(len, rows)], [trimmed(row) for row in rows]
    plain = [row for row in rows if row and not re.match(COMMENT, row[0])]
    valued = [row for row in plain if any(map(is_value, row))]
    if not valued:
        raise InputError(f"{source} holds no numbers: expected a table of times and positions.")
    body = valued[len(valued) // 2 :]
    width = max(map(len, body))
    require_within_limits(source, columns=width)
    some = body[:100]
    counts = Counter(index for row in some for index, cell in enumerate(row) if is_value(cell))
    numeric = [index for index, count in counts.items() if 5 * count > len(some)]

    def kinds(row: Row) -> tuple[int, int]:
        """How many of the numeric columns hold a value, and how many hold text."""
        cells = [row[index] for index in numeric if index < len(row) and not is_missing(row[index])]
        values = sum(map(is_value, cells))
        return values, len(cells) - values

    def is_data(row: Row) -> bool:
        values, texts = kinds(row)
        return bool(row) and not re.match(COMMENT, row[0]) and values > texts

    full = (i for i, row in enumerate(rows) if is_data(row) and 2 * kinds(row)[0] > len(numeric))
    earliest = first = next(full, rows.index(body[0]))
    while not all(map(is_data, filter(None, rows[first : first + 4]))):
        if (first := next(full, earliest)) == earliest:
            break
    while first > 0 and is_data(rows[first - 1]) and not _counts_columns(rows[first - 1]):
        first -= 1  # tracking may be lost from the start
    if _counts_columns(rows[first]) and not any(rows[:first]):
        return Header(first + 1, rows[first])

    above = [uncommented(row) for row in rows[:first]]
    named = [row for row in above if kinds(row)[0] == 0 and 2 * kinds(row)[1] >= len(numeric)]
    units: Row = []
    if len(named) > 1 and _states_units(named[-1]):
        units = [cell.strip("()[] ") for cell in named.pop()]
    elif named and (below := [row for row in above[above.index(named[-1]) + 1 :] if row]):
        units = below[0] if _states_units(below[0]) else []
    whole = [row for row in named if kinds(row)[1] >= len(numeric) - (row[0] == "")]
    if not whole and named and named[-1] is above[-1] and widths[first - 1] >= width > 3:
        # The cell above pandas' index is empty, wherever that column has been moved to.
        padded = (named[-1] + [""] * width)[:width]
        if padded.count("") == 1 and _counts_rows(rows[first:], padded.index(""), 0):
            whole = [padded]
    exact = [row for row in whole if len(row) == width]
    headings = (exact or whole)[-1] if whole else None
    bodies = _owners(trimmed(headings), above) if headings else []
    if headings and not headings[0] and len(last := above[-1]) == 1 and bodies:
        headings = [*last, *headings[1:]]  # pandas names its index below a header of several rows
    if named and not whole and len(named[-1]) == width - 1 and _counts_rows(rows[first:]):
        headings = ["", *named[-1]]  # R gives its row numbers no heading
    return Header(first, headings, units, _stated_rate(above), bodies)


def _owners(headings: Row, above: list[Row]) -> Row:
    """Trackers repeat X and Y under a row that names the marker, the body or the quantity."""
    counts = Counter(headings)
    repeated = {name for name in counts if name and counts[name] > 1}
    for row in reversed(above[: above.index(headings)] if repeated else []):
        pairs = list(zip(spread(row, len(headings)), headings, strict=True))
        shared = {owner for owner, name in pairs if name in repeated}
        named = [pair for pair in pairs if pair[1]]
        if "" not in shared and len(set(named)) == len(named):
            return [owner if owner in shared and name else "" for owner, name in pairs]
    return []


def spread(row: Row, width: int) -> Row:
    """A name that stands over several columns, given to each."""
    padded = (row + [""] * width)[:width]
    return list(accumulate(padded, lambda last, cell: cell or last, initial=""))[1:]


def _counts_rows(rows: list[Row], column: int = 0, first: int = 1) -> bool:
    return all(row[column : column + 1] == [str(k)] for k, row in enumerate(rows[:5], first))


def _states_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return 3 * sum(map(is_unit, cells)) >= 2 * len(cells)


def _counts_columns(row: Row) -> bool:
    """The header that pandas writes for unnamed columns."""
    return len(row) > 2 and row == [str(index) for index in range(len(row))]


def uncommented(row: Row) -> Row:
    if not row or not re.match(COMMENT, row[0]):
        return row
    first = row[0].lstrip("#%/ ")
    return [first, *row[1:]] if first else row[1:]


def _stated_rate(above: list[Row]) -> float | None:
    for row in above:
        found = re.search(STATED_RATE, " ".join(row), re.IGNORECASE)
        if found and (rate := float(found[1].replace(",", "."))) > 0:
            return rate
    return None
