"""Delimited text, split into cells."""

import codecs
import csv
import io
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, TextIO

import chardet
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading import table
from nonholo.reading.numbers import NUMBER, is_value
from nonholo.reading.table import require_within_limits

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"}
COMMENT = r" *(?:#(?!N/A|NV)|%|//)"
STRAY_MARKS = "\ufeff\x1a\0"  # what joining files, or an old logger, leaves among the lines
BROKEN_CELL = r'"(?<![^\n\t,;| ]")(?:[^"\n]|"")*+(?:\n(?:[^"\n]|"")*+){1,9}"(?![^\n\t,;| ])'
MARKUP = {  # how the head of such a file begins and ends
    "JSON": r'\s*(\{\s*"|\[\s*[\[{]).*(\n[ \t][^\n]*|[\]}],?\s*)',
    "XML": r"\s*<[?\w].*>\s*",
}
SAMPLE_LINES = 1000
SAMPLE_CHARACTERS = 1_000_000
Row = list[str]


@dataclass(frozen=True)
class Text:
    """A file, a section of one, or a sheet. Only its head stays in memory."""

    source: str
    open: Callable[[], TextIO]
    separator: str = "\t"
    first_line: int = 1
    file: tuple[Path, str] | None = None  # and its encoding, if the text is a whole file

    def content(self) -> str:
        with self.open() as file:
            return _cleaned(file.read())

    @cached_property
    def raw_head(self) -> str:
        """The first lines, however many comments stand before them."""
        lines, size, plain = [], 0, 0
        with self.open() as file:
            for line in file:
                lines.append(line)
                size, plain = size + len(line), plain + (not re.match(COMMENT, line))
                if plain == SAMPLE_LINES or (size > SAMPLE_CHARACTERS and plain > 20):
                    break
        return "".join(lines)

    @cached_property
    def head(self) -> list[str]:
        return _cleaned(self.raw_head).removesuffix("\n").split("\n")

    @cached_property
    def rows(self) -> list[Row]:
        return [split(line, self.separator) for line in self.head]

    def frame(self, skip: int, width: int, decimal: str) -> pd.DataFrame:
        """The rows after the first `skip`, indexed by their line numbers."""
        parse = partial(_parse, separator=self.separator, width=width, decimal=decimal)
        frame = self._parsed_from_path(parse, skip)
        if frame is None:
            data = "".join(self.content().split("\n", skip)[skip:])
            require_within_limits(self.source, rows=data.count("\n"))
            data = re.sub(rf"\n{COMMENT}.*", "\n", f"\n{data}")[1:]
            try:
                frame = parse(io.BytesIO(data.encode()), skipinitialspace=True)
            except pd.errors.ParserError as error:
                place = re.search(r"(?:line|row) (\d+)", str(error))
                line = f", line {int(place[1]) + self.first_line + skip - 1}" if place else ""
                raise InputError(
                    f"{self.source}{line}: expected at most {width} cells, with every quote "
                    "closed. Correct the line."
                ) from None
        frame.index += self.first_line + skip
        return frame

    def _parsed_from_path(self, parse: Callable[..., Any], skip: int) -> pd.DataFrame | None:
        """pandas is several times faster on a path. That serves long files without comments."""
        if not self.file or len(self.head) < SAMPLE_LINES:
            return None
        if any(line.count('"') % 2 for line in self.raw_head.split("\n")):
            return None
        path, encoding = self.file
        if path.stat().st_size > table.MAX_ROWS * min(map(len, self.head[skip:]), default=0):
            return None  # its rows must be counted first
        is_padded = any(" " in line for line in self.head[skip:])  # skipping spaces is slow
        with suppress(pd.errors.ParserError, UnicodeError):
            frame = parse(path, skiprows=skip, encoding=encoding, skipinitialspace=is_padded)
            # A comment among the data would show in the first column.
            if frame[0].dtype.kind != "O" or frame[0].astype(str).str.match(r"\w").all():
                return frame
        return None

    def short_lines(self, width: int) -> list[int]:
        """The numbers of the lines that lack a cell, which pandas takes for an empty last one."""
        separator = None if self.separator == " " else self.separator
        numbered = enumerate(self.content().split("\n"), self.first_line)
        return [number for number, line in numbered if len(line.split(separator)) < width]

    def cut_line(self) -> int | None:
        """The last line's number, if it has no end, and fewer digits than all of those above."""
        if self.file:
            with self.file[0].open("rb") as file:
                file.seek(-1, io.SEEK_END)
                if file.read() == b"\n":
                    return None  # this spares decoding a long file
        content = self.content()
        tail = content[-SAMPLE_CHARACTERS:].split("\n")[-50:]
        *above, last = (split(line, self.separator) for line in tail)
        cells = [row[len(last) - 1] for row in above if len(row) >= len(last) > 0]
        usual = [_digits(cell) for cell in cells if re.fullmatch(NUMBER, cell)]
        if usual and re.match(NUMBER, last[-1]) and _digits(last[-1]) < min(usual):
            return self.first_line + content.count("\n")
        return None


def _digits(number: str) -> tuple[int, int, int]:
    """The lengths of the exponent, the fraction and the whole part, which a cut takes in turn."""
    mantissa, _, exponent = number.lower().partition("e")
    whole, _, fraction = mantissa.lstrip("+-−").replace(",", ".").partition(".")
    # Beyond nine decimals a cut does no harm, and full precision varies in length by itself.
    return len(exponent), min(len(fraction), 9), 0 if fraction else len(whole)


def open_text(path: Path, encoding: str | None) -> Text:
    source = str(path)
    require_within_limits(source, size=path.stat().st_size)
    errors = "strict" if encoding else "replace"
    if encoding is None:
        with path.open("rb") as file:
            encoding = chardet.detect(file.read(2**20), include_encodings=ENCODINGS)["encoding"]
    if encoding is None:
        raise UnicodeError("no usual encoding fits it")
    opener = partial(path.open, encoding=encoding, errors=errors)
    text = Text(source, opener, file=(path, codecs.lookup(encoding).name))
    if not any(line.strip() for line in text.head):
        raise InputError(f"{source} is empty: expected a table of times and positions.")
    if re.search("[^\0\n]\0+[^\0\n]", text.raw_head):
        raise UnicodeError("it has zero bytes")
    for language, pattern in MARKUP.items():
        if re.fullmatch(pattern, "\n".join(text.head), re.DOTALL):
            raise InputError(f"{source} is {language}, which is not read. Save its table as CSV.")
    return replace(text, separator=_separator(text.head))


def split(line: str, separator: str) -> Row:
    if line.count('"') % 2:  # a quote that never closes is plain text
        line = line.replace('"', "")
    if separator == " ":
        line = " ".join(line.split())
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _cleaned(content: str) -> str:
    """The text without stray marks, and with each row on one line."""
    for mark in STRAY_MARKS:
        content = content.replace(mark, "")
    return re.sub(BROKEN_CELL, lambda cell: cell[0].replace("\n", " "), content)


def _parse(file: Any, separator: str, width: int, **options: Any) -> pd.DataFrame:
    options |= {"header": None, "skip_blank_lines": False, "compression": None}
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        pattern = r"\s+" if separator == " " else separator
        return pd.read_csv(file, sep=pattern, names=range(width), **options)


def _separator(lines: list[str]) -> str:
    """The separator that leaves the fewest characters outside numbers."""
    filled = [line for line in lines if line.strip() and not re.match(COMMENT, line)]
    sample = filled[len(filled) // 2 :][:50]
    present = [x for x in SEPARATORS if 2 * sum(x in line for line in sample) > len(sample)]
    # Between tabs, a space belongs to the cell, unless it stands between two numbers.
    two_numbers = rf"(^|\t) *{NUMBER} +{NUMBER}( |\t|$)"
    if "\t" in present and not all(re.search(two_numbers, line) for line in sample):
        present = [separator for separator in present if separator != " "]

    def merit(separator: str) -> tuple[bool, int]:
        rows = [split(line, separator) for line in sample]
        splits = 2 * sum(len(row) > 1 for row in rows) > len(rows)
        return splits, -sum(len(cell) for row in rows for cell in row if not is_value(cell))

    return max(["\t", *present], key=merit)
