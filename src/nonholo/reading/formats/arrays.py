"""Named arrays, from NumPy's and MATLAB's files or from a call of `fit`."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.formats.extras import opening
from nonholo.reading.lists import LONGEST, numbered_parts
from nonholo.reading.names import HEADINGS
from nonholo.reading.table import Column, Table, require_within_limits, words

POSE = {"pos", "position", "pose", "xy", "xyz", "translation", "quat", "quaternion", "orientation"}
TIME_AND_RUN = ("t", "time", "run")


def read_npz(path: Path) -> Table:
    with opening(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return table_of_arrays(str(path), dict(archive))


def table_of_arrays(source: str, given: dict[str, Any]) -> Table:
    """Matrices are named as in `HEADINGS`, and their columns by `names`. A vector is a column."""
    try:
        arrays = {_usual_spelling(name, given): np.asarray(x) for name, x in given.items()}
    except ValueError as error:
        raise InputError(f"{source}: expected rectangular arrays ({error}).") from None
    names = [str(x).strip() for x in np.atleast_1d(arrays.pop("names", np.array([]))).astype(str)]
    rate = arrays.pop("rate", None)
    if rate is not None and not (rate.size == 1 and rate.dtype.kind in "iuf" and rate.item() > 0):
        raise InputError(f"{source}: rate is {rate}: expected one positive number. Correct it.")
    table = Table(source, [], rate=None if rate is None else float(rate.item()))
    large = [array for array in arrays.values() if array.size > 1]
    is_one_matrix = "q" not in arrays and len(large) == 1 and large[0].ndim == 2
    if is_one_matrix:  # it is read as a text file would be, with `names` for its header
        table.has_header = bool(names)
        vectors = _columns_of(source, "the matrix", large[0], names, "column", [])
    else:
        vectors = _vectors(source, arrays, names)
    lines = pd.RangeIndex(1, len(next(iter(vectors.values()))) + 1)
    table.columns = [Column(name, pd.Series(vector, lines)) for name, vector in vectors.items()]
    if "q" in arrays and not names:
        table.unnamed = [name for name in vectors if re.fullmatch(r"q\d+", name)]
    elif "q" not in arrays and not is_one_matrix:
        taken = {*HEADINGS, "u", *map(str.lower, vectors)}
        _add_others(table, {name: x for name, x in given.items() if name.lower() not in taken})
    return table


def _usual_spelling(name: str, given: dict[str, Any]) -> str:
    is_known = name.lower() in (*HEADINGS, *TIME_AND_RUN, "names", "rate")
    return name.lower() if is_known and name.lower() not in given else name


def _vectors(source: str, arrays: dict[str, np.ndarray], names: list[str]) -> dict[str, np.ndarray]:
    if "q" in arrays and arrays["q"].ndim == 3:
        arrays = _joined_runs(source, arrays)
    if clashing := {*names} & {"t", "run"} & {*arrays}:
        name = clashing.pop()
        raise InputError(f"{source}: '{name}' names a coordinate and an array. Rename the first.")
    lengths = [arrays[key].size for key in TIME_AND_RUN if key in arrays]
    fewest = min([*lengths, *np.shape(arrays.get("q", 0))[:1]], default=0) / 2
    vectors: dict[str, np.ndarray] = {}
    for key, array in arrays.items():
        if key in HEADINGS:
            columns = _columns_of(source, key, array, names, "q", lengths)
            vectors |= {HEADINGS[key].format(name): vector for name, vector in columns.items()}
        elif key == "u" and array.ndim != 1:
            vectors |= _columns_of(source, key, array, [], "u", lengths)
        elif np.squeeze(array).ndim == 1 and array.size >= fewest:  # or it lists constants
            vectors[key] = array.ravel()
    if len({len(vector) for vector in vectors.values()}) != 1:
        shapes = ", ".join(f"{key} {array.shape}" for key, array in arrays.items()) or "no arrays"
        raise InputError(
            f"{source} holds {shapes}: expected t (samples) and q (samples, n), or q, p, qdot and "
            "pdot, all of one length."
        )
    return vectors


def _columns_of(
    source: str, key: str, array: np.ndarray, names: list[str], stem: str, lengths: list[int]
) -> dict[str, np.ndarray]:
    """The samples run along the axis that has one of the `lengths`, or else the longer one."""
    if array.ndim not in (1, 2) or array.dtype.kind == "c":
        raise InputError(f"{source}: {key} has shape {array.shape}: expected real (samples, n).")
    matrix = array[:, None] if array.ndim == 1 else array
    fitting = lengths or [max(matrix.shape)]
    if len(matrix) not in fitting and matrix.shape[1] in fitting:
        matrix = matrix.T
    require_within_limits(source, *matrix.shape)
    names = names or [f"{stem}{place + 1}" for place in range(matrix.shape[1])]
    if len(set(names)) != matrix.shape[1]:
        raise InputError(
            f"{source}: {key} has {matrix.shape[1]} columns, but {len(set(names))} names."
        )
    return dict(zip(names, matrix.T, strict=True))


def _add_others(table: Table, others: dict[str, Any]) -> None:
    """Adds matrices and the fields of structs, where they have a row for each sample.

    Unasked, they are read only if there is nothing else, or a name says that they are the pose.
    """
    is_bare = all(column.name in TIME_AND_RUN for column in table.columns)
    has_position = any(column.answers_to("x") for column in table.columns)
    for name, array in _fields(others):
        matrix = array if len(array) == len(table.lines) else array.T
        matrix = matrix[:, None] if matrix.ndim == 1 else matrix
        if len(matrix) == len(table.lines) and matrix.shape[1] <= LONGEST:
            is_wanted = (is_bare and "." in name) or (POSE & {*words(name)} and not has_position)
            for column in numbered_parts(name, matrix, table.lines):
                column.aliases += (column.heading.rpartition(".")[2],)
                column.left_out = "" if is_wanted else "is in a matrix or a struct"
                table.columns.append(column)


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray) and value.dtype.kind in "iuf" and value.ndim in (1, 2):
            yield prefix + name, value


def _joined_runs(source: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Joins arrays of (runs, samples, n). `t` and `u` may be given once for all runs."""
    runs, samples, _ = arrays["q"].shape
    joined: dict[str, np.ndarray] = {"run": np.repeat(np.arange(runs), samples)}
    for key, array in arrays.items():
        if array.shape[:2] == (runs, samples):
            joined.setdefault(key, array.reshape(runs * samples, -1))
        elif key in ("t", "u") and array.shape[:1] == (samples,):
            joined[key] = np.concatenate([array] * runs)
        elif key in ("t", "u", *HEADINGS):
            raise InputError(
                f"{source}: {key} {array.shape} does not fit q {arrays['q'].shape}: expected "
                "both as (runs, samples, ·)."
            )
    return joined
