"""Where the data begin among a file's first rows, and what the rows above them say."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

from nonholo.errors import InputError
from nonholo.reading.formats.text import COMMENT, Row
from nonholo.reading.numbers import is_missing, is_value
from nonholo.reading.table import require_within_limits
from nonholo.reading.units import is_unit

STATED_RATE = (
    r"(?i)(?:frame ?rate|sampl\w+ (?:rate|frequency)|^\W*rate|^frequency|\bfps)"
    r"(?: ?[(\[](?:hz|fps|1/s)[)\]])?[\s:=]+(\d+(?:[.,]\d+)?)(?![\d.,]|\s*(?:k|[mµun]?s(?:ec|\b)))"
)


class Header(NamedTuple):
    first_data_row: int
    headings: Row  # empty if there are none
    units: Sequence[str] = ()
    rate: float | None = None
    bodies: Sequence[str] = ()  # whose each column is, where a row above the headings says so


def find_header(source: str, whole_rows: list[Row]) -> Header:
    rows = [trimmed(row) for row in whole_rows]
    valued = [row for row in rows if any(map(is_value, row)) and not re.match(COMMENT, row[0])]
    if not valued:
        raise InputError(f"{source} holds no numbers: expected a table of times and positions.")
    later = valued[len(valued) // 2 :]  # these are surely data
    width, sample = max(map(len, later)), later[:100]
    require_within_limits(source, columns=width)
    counts = Counter(place for row in sample for place, cell in enumerate(row) if is_value(cell))
    numeric = [place for place, count in counts.items() if 5 * count > len(sample)]
    first = _first_data_row(rows, numeric, rows.index(later[0]))
    if _counts_columns(rows[first]) and not any(rows[:first]):
        return Header(first + 1, rows[first])

    above = [uncommented(row) for row in rows[:first]]
    worded = [row for row in above if not _values_and_words(row, numeric)[0]]
    named = [row for row in worded if 2 * _values_and_words(row, numeric)[1] >= len(numeric)]
    units: Row = []
    if len(named) > 1 and _states_units(named[-1]):
        units = [cell.strip("()[] ") for cell in named.pop()]
    elif named and (below := [row for row in above[above.index(named[-1]) + 1 :] if row]):
        units = below[0] if _states_units(below[0]) else []
    # A row of headings names every column of numbers, except perhaps an index at its start.
    full = [x for x in named if _values_and_words(x, numeric)[1] + (x[0] == "") >= len(numeric)]
    exact = [row for row in full if len(row) == width]
    headings = (exact or full or [[]])[-1]
    if named and not headings:
        is_padded = named[-1] is above[-1] and len(whole_rows[first - 1]) >= width > 3
        headings = _beside_an_index(named[-1], rows[first:], width, is_padded)
    bodies = _owners(headings, above)
    if bodies and not headings[0] and len(above[-1]) == 1:
        headings = [*above[-1], *headings[1:]]  # pandas names its index below several header rows
    return Header(first, headings, units, _stated_rate(above), bodies)


def trimmed(row: Row) -> Row:
    return row[: max((place + 1 for place, cell in enumerate(row) if cell), default=0)]


def spread(row: Row, width: int) -> Row:
    """Gives a name that stands over several columns to each of them."""
    padded = (row + [""] * width)[:width]
    return list(accumulate(padded, lambda last, cell: cell or last, initial=""))[1:]


def uncommented(row: Row) -> Row:
    if not row or not re.match(COMMENT, row[0]):
        return row
    first = row[0].lstrip("#%/ ")
    return [first, *row[1:]] if first else row[1:]


def _values_and_words(row: Row, numeric: list[int]) -> tuple[int, int]:
    """How many of the numeric columns hold a value in this row, and how many hold text."""
    cells = [row[place] for place in numeric if place < len(row) and not is_missing(row[place])]
    values = sum(map(is_value, cells))
    return values, len(cells) - values


def _first_data_row(rows: list[Row], numeric: list[int], latest: int) -> int:
    def is_data(row: Row) -> bool:
        values, texts = _values_and_words(row, numeric)
        return values > texts and not re.match(COMMENT, row[0])

    def is_full(row: Row) -> bool:
        return is_data(row) and 2 * _values_and_words(row, numeric)[0] > len(numeric)

    # A line of settings may look like data, but the lines after it do not.
    full = (place for place, row in enumerate(rows) if is_full(row))
    earliest = next(full, latest)
    starts = chain([earliest], full)
    first = next((x for x in starts if all(map(is_data, filter(None, rows[x : x + 4])))), earliest)
    while first > 0 and is_data(rows[first - 1]) and not _counts_columns(rows[first - 1]):
        first -= 1  # tracking may be lost from the start
    return first


def _beside_an_index(names: Row, data: list[Row], width: int, is_padded: bool) -> Row:
    """The headings, if the one column that `names` leaves unnamed numbers the rows."""

    def counts_rows(place: int, start: int) -> bool:
        return all(row[place : place + 1] == [str(k)] for k, row in enumerate(data[:5], start))

    padded = (names + [""] * width)[:width]
    if is_padded and padded.count("") == 1 and counts_rows(padded.index(""), start=0):
        return padded  # pandas leaves an empty cell above its index
    if len(names) == width - 1 and counts_rows(0, start=1):
        return ["", *names]  # R leaves no cell at all
    return []


def _owners(headings: Row, above: list[Row]) -> Row:
    """Trackers repeat X and Y under a row that names the marker, the body or the quantity."""
    repeated = {name for name, count in Counter(headings).items() if name and count > 1}
    if not repeated or headings not in above:
        return []
    for row in reversed(above[: above.index(headings)]):
        pairs = list(zip(spread(row, len(headings)), headings, strict=True))
        owners = {owner for owner, name in pairs if name in repeated}
        named = [pair for pair in pairs if pair[1]]
        if "" not in owners and len(set(named)) == len(named):
            return [owner if owner in owners and name else "" for owner, name in pairs]
    return []


def _states_units(row: Row) -> bool:
    cells = [cell for cell in row if cell]
    return 3 * sum(map(is_unit, cells)) >= 2 * len(cells)


def _counts_columns(row: Row) -> bool:
    """Whether this is the header that pandas writes for unnamed columns."""
    return len(row) > 2 and row == [str(place) for place in range(len(row))]


def _stated_rate(above: list[Row]) -> float | None:
    for row in above:
        found = re.search(STATED_RATE, " ".join(row))
        if found and (rate := float(found[1].replace(",", "."))) > 0:
            return rate
    return None
