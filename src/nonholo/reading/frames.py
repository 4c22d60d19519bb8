"""A pandas DataFrame, or a Parquet file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.extras import opening, require_extra
from nonholo.reading.numbers import NumberStyle, decimal_mark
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
    named = frame.columns.dtype.kind not in "iu"
    tracked = frame.columns.nlevels > 2 and "likelihood" in frame.columns.get_level_values(-1)
    columns = []
    for place, label in enumerate(frame.columns):
        levels = [x for x in map(str, label if isinstance(label, tuple) else [label]) if x.strip()]
        levels = levels[tracked:] if named else [f"column{place + 1}"]  # DeepLabCut's scorer
        body = levels[0] if len(levels) > 1 + tracked else ""
        for heading, cells in _plain(" ".join(levels).strip(), frame.iloc[:, place]):
            part = heading.removeprefix(body).strip()
            columns.append(Column(heading, cells, body=body, part=part))
    for level in reversed(range(frame.index.nlevels)):
        index = frame.index.get_level_values(level)
        timed = index.dtype.kind in "fMm" or isinstance(index, pd.PeriodIndex)
        counts = settings.rate and index.dtype.kind == "i" and not isinstance(index, pd.RangeIndex)
        name = "time" * timed or "frame" * tracked or "Unnamed: 0" * bool(counts and named)
        name = name if index.name is None else str(index.name)
        if name and not any(column.answers_to(name) for column in columns):
            columns[:0] = [Column(*each) for each in _plain(name, index.to_series())]
    texts = (first_filled(x.cells, 100) for x in columns if x.cells.dtype.kind == "O")
    cells = ((row, str(cell).strip()) for each in texts for row, cell in each.items())
    style = NumberStyle(
        settings.decimal or decimal_mark(source, cells, None), bool(settings.decimal)
    )
    table = Table(source, columns, style, has_header=named)
    return deeplabcut.without_unlikely_points(table, settings) if tracked else table


def _plain(heading: str, cells: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    """With NumPy's types, or as text. A struct gives a column for each field."""
    cells = cells.set_axis(pd.RangeIndex(1, len(cells) + 1))
    if isinstance(cells.dtype, pd.CategoricalDtype | pd.ArrowDtype) or cells.dtype == object:
        cells = pd.Series(cells.tolist(), cells.index).replace({pd.NA: None}).infer_objects()
    first: Any = next(iter(first_filled(cells, 1)), None)
    if isinstance(first, dict):
        for key in first:
            fields = [x.get(key) if isinstance(x, dict) else None for x in cells]
            yield from _plain(f"{heading}.{key}", pd.Series(fields))
    elif isinstance(first, list | tuple | np.ndarray):
        yield heading, cells.map(lambda x: str(np.ravel(x).tolist()), na_action="ignore")
    elif cells.dtype.kind in "iufb" and not isinstance(cells.dtype, np.dtype):
        yield heading, cells.astype(float if cells.hasnans else cells.dtype.type)
    elif cells.dtype.kind == "O" and not isinstance(first, str):
        yield heading, cells.map(str, na_action="ignore")
    else:
        yield heading, cells
