"""A file's columns, before anything is known of their meaning."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import takewhile

import numpy as np
import pandas as pd

from nonholo.data.recording import Note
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


@lru_cache(maxsize=4096)
def folded(name: str) -> str:
    """The name in a form that ignores letter case and spacing."""
    return re.sub(r"\s+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


def words(name: str) -> list[str]:
    """Those of "leftWheel_pos2" are left, wheel, pos and 2. A spreadsheet's formula has none."""
    if name.startswith(("=", "+", "@")):
        return []
    return re.findall(r"[^\W\d_]+|\d+", folded(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)))


def shared_prefix(name: str, others: Iterable[str]) -> int:
    """How many first letters the name shares with one of the others, as a topic's columns do."""
    matches = (map(str.__eq__, folded(name), folded(other)) for other in others)
    return max((sum(takewhile(bool, letters)) for letters in matches), default=0)


def listed(items: Iterable[object], most: int = 40) -> str:
    names = [str(item) for item in items]
    return ", ".join(names if len(names) <= most else [*names[:most], "…"]) or "none"


def first_filled(cells: pd.Series, count: int) -> pd.Series:
    early = cells.iloc[: 20 * count].dropna()
    return (early if len(early) else cells.dropna()).iloc[:count]


@dataclass(eq=False)
class Column:
    """The index of `cells` is the line, or row, that each cell came from."""

    heading: str
    cells: pd.Series
    stated_unit: str = ""  # from a row of units, or known of the tool
    aliases: tuple[str, ...] = ()
    body: str = ""  # whose column it is, where the header says so
    part: str = ""  # its heading without the body
    rotation: str = ""  # the `kind` of the Orientation that it is part of, where the file says
    matrix_order: str = ""  # "rows" or "columns", if it is a matrix's entry and the file says
    left_out: str = ""  # why the file's layout rules it out as a coordinate
    given_unit: str = ""  # by the user, over whatever the file states

    @cached_property
    def name(self) -> str:
        return split_unit(self.heading)[0]

    @property
    def unit(self) -> str:
        return (self.given_unit or split_unit(self.heading)[1] or self.stated_unit).strip("-")

    @cached_property
    def stem(self) -> str:
        """The name without a suffix such as "_deg"."""
        return split_unit(self.heading)[2]

    @cached_property
    def _spellings(self) -> set[str]:
        return {folded(x) for x in (self.heading, self.name, self.stem, *self.aliases)}

    def answers_to(self, *names: str) -> bool:
        return any(folded(name) in self._spellings for name in names)

    def renamed(self, heading: str) -> "Column":
        """A copy under a new heading, which still answers to its old name."""
        known = (self.heading, self.name, *self.aliases)
        return replace(self, heading=heading, stated_unit=self.unit, aliases=known)


@dataclass
class Table:
    source: str  # for messages: the path as the user gave it
    columns: list[Column]
    style: NumberStyle = field(default_factory=NumberStyle)
    has_header: bool = True
    rate: float | None = None  # stated above the data
    notes: list[Note] = field(default_factory=list)
    unnamed: list[str] = field(default_factory=list)  # the made-up names of an array's coordinates
    tool: str = ""  # that wrote it, where that is known
    up: str = "z"  # that tool's usual vertical axis
    run_label: str = ""  # if it is one of several runs that lay side by side
    tumbles: bool = False  # whether its body tilts, so that an angle's half turns may be real
    pose: list[Column | None] = field(
        default_factory=list
    )  # x, y, z, and a quaternion's x, y, z, w
    efforts: dict[str, str] = field(default_factory=dict)  # the input that drives each joint
    commands: list["Table"] = field(default_factory=list)  # logs of inputs, with their own times

    @property
    def lines(self) -> pd.Index:
        return self.columns[0].cells.index

    @property
    def in_use(self) -> list[Column]:
        return [column for column in self.columns if not column.left_out]

    @property
    def bodies(self) -> list[str]:
        return list(dict.fromkeys(column.body for column in self.in_use if column.body))

    def note(self, text: str) -> None:
        self.notes.append(Note(text))

    def warn(self, text: str) -> None:
        self.notes.append(Note(text, is_warning=True))

    def find(self, *names: str, taken: Collection[Column | None] = ()) -> Column | None:
        """The column that answers to the earliest of `names`, in any letter case."""
        for name in names:
            found = [x for x in self.columns if x.answers_to(name) and x not in taken]
            found = [column for column in found if not column.left_out] or found
            found = [x for x in found if name in (x.heading, x.name)] or found
            if len(found) > 1:
                places = [str(self.columns.index(column) + 1) for column in found]
                raise InputError(
                    f"{self.source}: columns {' and '.join(places)} are all named '{name}'. If "
                    "each is another body's, choose one with body=1 or body=2. If each is another "
                    "run's, say side_by_side=true. Or name every column with columns=[…]."
                )
            if found:
                return found[0]
        return None

    def require(self, name: str) -> Column:
        if column := self.find(name):
            return column
        owners = [x.body for x in self.in_use if folded(split_unit(x.part)[0]) == folded(name)]
        if len(owners) > 1:
            raise self.several_bodies(owners)
        names = [column.name for column in self.columns]
        raise InputError(f"{self.source} has no column '{name}'. {offer(name, names)}")

    def several_bodies(self, names: Iterable[str], where: str = "") -> InputError:
        bodies = list(dict.fromkeys(names))
        return InputError(
            f"{self.source} tracks several bodies{where}: {listed(bodies)}. "
            f"Choose one, as in body={bodies[0]}."
        )

    def add(self, heading: str, values: np.ndarray, unit: str = "") -> Column:
        self.columns.append(Column(heading, pd.Series(values, self.lines, copy=False), unit))
        return self.columns[-1]

    def keep_rows(self, rows: np.ndarray) -> None:
        for column in self.columns:
            column.cells = column.cells[rows]

    def numbers(self, column: Column) -> np.ndarray:
        """The values, with NaN where one is missing. Other text is refused."""
        values, unreadable = self.style.parse(column.cells)
        if unreadable.any():
            line = column.cells.index[unreadable.argmax()]
            raise InputError(
                f"{self.source}, line {line}: '{column.heading}' holds {column.cells[line]!r}: "
                f"expected a number, with decimal='{self.style.decimal}'. Correct it, or empty it."
            )
        return values

    def sample(self, column: Column, rows: slice | np.ndarray = slice(2000)) -> np.ndarray:
        """The values in some rows, with NaN for whatever is no number."""
        return self.style.parse(column.cells.iloc[rows])[0].astype(float)

    def is_numeric(self, column: Column) -> bool:
        """Whether most cells are numbers. One typing error must not make a column vanish."""
        values, unreadable = self.style.parse(first_filled(column.cells, 1000))
        return bool(np.isfinite(values).sum() > unreadable.sum())
