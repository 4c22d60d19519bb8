"""A pandas DataFrame, or a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.formats.extras import opening, require_extra
from nonholo.reading.numbers import number_style
from nonholo.reading.table import Column, Table, first_filled, require_within_limits
from nonholo.reading.tools import deeplabcut
from nonholo.settings import ReadSettings


def read_parquet(path: Path, settings: ReadSettings) -> Table:
    require_extra(path, "pyarrow", "parquet")
    import pyarrow.parquet

    with opening(path):
        about = pyarrow.parquet.read_metadata(path)
        size = 8 * about.num_rows * about.num_columns
        require_within_limits(str(path), about.num_rows, about.num_columns, size)
        frame = pd.read_parquet(path)
    return table_of_frame(str(path), frame, settings)


def table_of_frame(source: str, frame: pd.DataFrame, settings: ReadSettings) -> Table:
    """An index that has a name, or holds times, is a column too. Rows count from one."""
    require_within_limits(source, *frame.shape)
    if frame.empty:
        raise InputError(f"{source} is empty: expected a table of times and positions.")
    has_header = frame.columns.dtype.kind not in "iu"
    is_deeplabcut = frame.columns.nlevels > 2 and "likelihood" in frame.columns.get_level_values(-1)
    if is_deeplabcut:  # its first level only names the network, and its index counts frames
        frame = frame.droplevel(0, axis=1).rename_axis(frame.index.name or "frame")
    columns = []
    for place, label in enumerate(frame.columns):
        levels = [x for x in map(str, label if isinstance(label, tuple) else [label]) if x.strip()]
        body = levels[0] if len(levels) > (2 if is_deeplabcut else 1) else ""
        name = " ".join(levels).strip() if has_header else f"column{place + 1}"
        for heading, cells in _plain(name, frame.iloc[:, place]):
            part = heading.removeprefix(body).strip()
            columns.append(Column(heading, cells, body=body, part=part))
    for level in reversed(range(frame.index.nlevels)):
        index = frame.index.get_level_values(level)
        name = _index_heading(index, may_count_frames=bool(settings.rate) and has_header)
        if name and not any(column.answers_to(name) for column in columns):
            columns[:0] = [Column(*part) for part in _plain(name, index.to_series())]
    texts = (first_filled(x.cells, 100) for x in columns if x.cells.dtype.kind == "O")
    cells = ((row, str(cell).strip()) for text in texts for row, cell in text.items())
    table = Table(source, columns, number_style(source, cells, settings.decimal), has_header)
    return deeplabcut.without_unlikely_points(table, settings) if is_deeplabcut else table


def _index_heading(index: pd.Index, may_count_frames: bool) -> str:
    if index.name is not None:
        return str(index.name)
    if index.dtype.kind in "fMm" or isinstance(index, pd.PeriodIndex):
        return "time"
    has_gaps = index.dtype.kind == "i" and not isinstance(index, pd.RangeIndex)
    return "Unnamed: 0" if has_gaps and may_count_frames else ""


def _plain(heading: str, cells: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """The cells with NumPy's types, or as text. A struct gives a column for each field."""
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1))
    if isinstance(cells.dtype, pd.CategoricalDtype | pd.ArrowDtype) or cells.dtype == object:
        cells = pd.Series(cells.tolist(), cells.index).replace({pd.NA: None}).infer_objects()
    first: Any = next(iter(first_filled(cells, 1)), None)
    if isinstance(first, dict):
        for key in first:
            fields = [x.get(key) if isinstance(x, dict) else None for x in cells]
            yield from _plain(f"{heading}.{key}", pd.Series(fields))
    elif isinstance(first, list | tuple | np.ndarray):
        yield heading, cells.map(lambda x: str(np.array([*x]).tolist()), na_action="ignore")
    elif cells.dtype.kind in "iufb" and not isinstance(cells.dtype, np.dtype):
        yield heading, cells.astype(float if cells.hasnans else cells.dtype.type)
    elif cells.dtype.kind == "O" and not isinstance(first, str):
        yield heading, cells.map(str, na_action="ignore")
    else:
        yield heading, cells
