"""Delimited text, split into cells by pandas."""

import codecs
import io
import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import charset_normalizer
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading import table
from nonholo.reading.numbers import is_value
from nonholo.reading.table import MAX_COLUMNS, require_within_limits

ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "cp1252", "latin_1"]
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
COMMENT = r" *(?:#(?!N/A|NV)|%|//)"
NO_TEXT = "\ufeff\x1a\0"  # what joining files, or an old logger, leaves among the lines
SAMPLE_LINES = 1000
SAMPLE_CHARACTERS = 1_000_000
NOT_TEXT = (
    "{} is not text: expected delimited text, or one of the formats in docs/files.md. "
    "Export it as CSV, or name its encoding=."
)
Row = list[str]


@dataclass(frozen=True)
class Text:
    """The lines from `start` up to `stop`, counted from zero."""

    source: str
    open: Callable[[], TextIO]
    separator: str = ""
    start: int = 0
    stop: int | None = None
    note: str = ""
    file: tuple[Path, str] | None = None  # with its encoding

    @contextmanager
    def lines(self, skip: int = 0) -> Iterator[Iterator[str]]:
        with self.open() as file:
            yield islice(file, self.start + skip, self.stop)

    @cached_property
    def head(self) -> list[str]:
        """The first lines, however many comments stand before them."""
        head: list[str] = []
        size = plain = 0
        with self.lines() as lines:
            for line in lines:
                head.append(line.rstrip("\n").strip(NO_TEXT))
                size, plain = size + len(line), plain + (not re.match(COMMENT, line))
                if plain == SAMPLE_LINES or (size > SAMPLE_CHARACTERS and plain > 20):
                    break
        return head

    @cached_property
    def rows(self) -> list[Row]:
        return split(self.source, self.head, self.separator)

    def part(self, start: int, stop: int | None) -> "Text":
        return replace(self, start=start, stop=stop)

    def frame(self, skip: int, width: int, decimal: str) -> pd.DataFrame:
        """The rows after the first `skip`, indexed by their line numbers."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # such columns are parsed later
            frame = self._whole(skip, width, decimal)
            frame = self._streamed(skip, width, decimal) if frame is None else frame
        frame.index += self.start + skip + 1
        return frame

    def _whole(self, skip: int, width: int, decimal: str) -> pd.DataFrame | None:
        """pandas is several times faster on a path. A comment would show in the first column."""
        if not self.file or self.stop is not None or self.start or len(self.head) < SAMPLE_LINES:
            return None
        if any(line.count('"') % 2 for line in self.head[:skip]):
            return None
        path, encoding = self.file
        if path.stat().st_size > table.MAX_ROWS * min(map(len, self.head[skip:]), default=0):
            return None  # only the stream stops at the limit
        options = {"skiprows": skip, "encoding": encoding, "compression": None}
        options["skipinitialspace"] = any(" " in line for line in self.head[skip:])  # it is slow
        with suppress(pd.errors.ParserError, UnicodeError):
            frame = _read(path, self.separator, width, decimal, **options)
            if frame[0].dtype.kind != "O" or frame[0].astype(str).str.match(r"\w").all():
                return frame
        return None

    def _streamed(self, skip: int, width: int, decimal: str) -> pd.DataFrame:
        with self.lines(skip) as lines:
            try:
                return _read(_Uncommented(self.source, lines), self.separator, width, decimal)
            except pd.errors.ParserError as error:
                place = re.search(r"(?:line|row) (\d+)", str(error))
                line = f", line {int(place[1]) + self.start + skip}" if place else ""
                raise InputError(
                    f"{self.source}{line}: expected at most {width} cells, with every quote "
                    "closed. Correct the line."
                ) from None

    def short_lines(self, width: int) -> list[int]:
        """The numbers of those that lack a cell, which pandas takes for an empty last one."""
        separator = None if self.separator == " " else self.separator
        with self.lines() as lines:
            numbered = enumerate(lines, self.start + 1)
            return [number for number, line in numbered if len(line.split(separator)) < width]


class _Uncommented(io.TextIOBase):
    """Lines as a stream, so that a long file is never whole in memory. Comments become blank."""

    def __init__(self, source: str, lines: Iterator[str]) -> None:
        self.source, self.remaining, self.count = source, lines, 0

    def read(self, size: int | None = -1) -> str:
        lines = list(islice(self.remaining, 4096))
        self.count += len(lines)
        require_within_limits(self.source, rows=self.count)
        chunk = "".join(lines)
        for mark in NO_TEXT:
            chunk = chunk.replace(mark, "")
        if "#" in chunk or "%" in chunk or "//" in chunk:
            chunk = re.sub(rf"(?m)^{COMMENT}.*$", "", chunk)
        return chunk


def open_text(path: Path, encoding: str | None) -> Text:
    source = str(path)
    require_within_limits(source, size=path.stat().st_size)
    errors = "strict" if encoding else "replace"  # past the sample, only a label is no ASCII
    encoding = encoding or _encoding(path)
    opener = partial(path.open, encoding=encoding, errors=errors)
    text = Text(source, opener, file=(path, encoding))
    if not any(line.strip() for line in text.head):
        raise InputError(f"{source} is empty: expected a table of times and positions.")
    if any("\0" in line for line in text.head):
        raise InputError(NOT_TEXT.format(source))
    separator = _separator(source, text.head)
    note = f"{codecs.lookup(encoding).name} text with {SEPARATORS[separator]}"
    return replace(text, separator=separator, note=note)


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        sample = file.read(SAMPLE_CHARACTERS)
        if rest := file.readline(SAMPLE_CHARACTERS):  # ends on a whole character, of any width
            sample += rest + bytes(-len(rest) % 4)
    match = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=1.0).best()
    if match is None:
        raise InputError(NOT_TEXT.format(path))
    return match.encoding


def split(source: str, lines: list[str], separator: str) -> list[Row]:
    """One row for each line. A last cell of our own shows where pandas' padding begins."""
    lines = [line.replace('"', "") if line.count('"') % 2 else line for line in lines]
    counts = (len(x.split(None if separator == " " else separator)) for x in lines)
    if (width := max(counts, default=1)) > 10 * MAX_COLUMNS:  # quoted lists count here too
        require_within_limits(source, columns=width)
    marked = io.StringIO("".join(f"{line}{separator}\x01\n" for line in lines))
    try:
        cells = _read(marked, separator, width + 2, dtype=object, na_filter=False)
    except pd.errors.ParserError:  # a quote that never closes is plain text
        return split(source, [line.replace('"', "") for line in lines], separator)
    rows = cells.to_numpy().tolist()
    return [[x.strip() for x in row[: row.index("\x01")]] if "\x01" in row else [] for row in rows]


def _read(file: Any, separator: str, width: int, decimal: str = ".", **more: Any) -> pd.DataFrame:
    return pd.read_csv(
        file,
        sep=r"\s+" if separator == " " else separator,
        decimal=decimal,
        header=None,
        names=range(width),
        skip_blank_lines=False,
        **{"skipinitialspace": True} | more,
    )


def _separator(source: str, lines: list[str]) -> str:
    """The one that leaves the fewest characters outside numbers."""
    filled = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    sample = filled[len(filled) // 2 :][:50]
    present = [x for x in SEPARATORS if 2 * sum(x in line for line in sample) > len(sample)]

    def merit(separator: str) -> tuple[bool, int]:
        rows = split(source, sample, separator)
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return splits, -sum(len(cell) for row in rows for cell in row if not is_value(cell))

    return max(["\t", *present], key=merit) if sample else "\t"
