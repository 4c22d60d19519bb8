"""Which files there are, and the reader for each."""

import csv
import glob
from collections.abc import Sequence
from pathlib import Path

from nonholo.errors import InputError
from nonholo.reading.formats import delimited
from nonholo.reading.formats.arrays import read_npz
from nonholo.reading.formats.frames import read_parquet
from nonholo.reading.formats.matlab import read_mat
from nonholo.reading.formats.text import Text, open_text
from nonholo.reading.formats.workbooks import open_workbook
from nonholo.reading.table import Table
from nonholo.reading.tools import deeplabcut, motive, vicon
from nonholo.reading.tools.bags import is_bag, read_bag
from nonholo.settings import ReadSettings

SUFFIXES = {".csv", ".tsv", ".txt", ".dat", ".xlsx", ".npz", ".mat"}
# A folder that has any of the above is read for those alone, since they may be exports of these.
OTHER_SUFFIXES = {".xls", ".parquet", ".bag", ".mcap", ".db3"}
OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"  # many programs write plain text under the suffix .xls


def find_files(places: Sequence[str]) -> list[Path]:
    """Each place is a file, a bag's folder, a folder of recordings, or a pattern such as *.csv."""
    files = []
    for place in places:
        path = Path(place).expanduser()
        if path.is_dir() and not is_bag(path):
            inside = [x for x in path.iterdir() if not x.name.startswith((".", "~$"))]
            found = [x for x in inside if x.suffix.lower() in SUFFIXES] or [
                x for x in inside if x.suffix.lower() in OTHER_SUFFIXES or is_bag(x)
            ]
        else:
            found = [path] if path.exists() else [*map(Path, glob.glob(str(path)))]  # noqa: PTH207
        if not found or not all(file.is_file() or is_bag(file) for file in found):
            raise InputError(
                f"No recording is at {path}: expected a file, a folder with files that end in "
                f"{', '.join(sorted(SUFFIXES | OTHER_SUFFIXES))}, or a pattern such as '*.csv'."
            )
        files += sorted(found)
    return list(dict.fromkeys(files))


def tables_of_file(file: Path, settings: ReadSettings) -> list[Table]:
    """Most files are one table. Several tables are further runs."""
    try:
        return _tables(file, settings)
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from None
    except (UnicodeError, csv.Error) as error:
        raise InputError(
            f"{file} is not text in rows and columns ({error}): expected one of the formats in "
            "docs/files.md. Export it as CSV, or name its encoding with encoding=."
        ) from None


def _tables(file: Path, settings: ReadSettings) -> list[Table]:
    if is_bag(file):
        return [read_bag(file, settings)]
    match file.suffix.lower():
        case ".npz":
            return [read_npz(file)]
        case ".mat":
            return read_mat(file, settings.sheet)
        case ".parquet" | ".pq":
            return [read_parquet(file, settings)]
    with file.open("rb") as opened:
        is_old_workbook = opened.read(4) == OLD_WORKBOOK and file.suffix.lower() == ".xls"
    if is_old_workbook or file.suffix.lower() in (".xlsx", ".xlsm"):
        text, decimal = open_workbook(file, settings.decimal, settings.sheet)
        return _tables_of_text(text, settings.model_copy(update={"decimal": decimal}))
    return _tables_of_text(open_text(file, settings.encoding), settings)


def _tables_of_text(text: Text, settings: ReadSettings) -> list[Table]:
    if vicon.recognises(text):
        return vicon.read(text, settings)
    if motive.recognises(text):
        return [motive.read(text, settings)]
    if deeplabcut.recognises(text):
        return [deeplabcut.read(text, settings)]
    return [delimited.read(text, settings)]
