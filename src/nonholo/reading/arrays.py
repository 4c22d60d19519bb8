"""NumPy's and MATLAB's arrays."""

import math
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.extras import opening, require_extra
from nonholo.reading.lists import LONGEST, numbered_parts
from nonholo.reading.table import Column, Table, require_within_limits, words

# The heading that each array's column for a coordinate gets.
HEADINGS = {"q": "{}", "qdot": "{}_dot", "qddot": "{}_ddot", "p": "p_{}", "pdot": "p_{}_dot"}
POSE = {"pos", "position", "pose", "xy", "xyz", "translation", "quat", "quaternion", "orientation"}


def read_npz(path: Path) -> Table:
    with opening(path), path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        return table_of_arrays(str(path), dict(archive))


def read_mat(path: Path) -> Table:
    import scipy.io

    with opening(path), path.open("rb") as file:
        if scipy.io.matlab.matfile_version(file)[0] == 2:
            arrays = _read_mat_73(path)
        else:
            sizes = [8 * math.prod(shape) for _, shape, _ in scipy.io.whosmat(file)]
            require_within_limits(str(path), size=sum(sizes))
            arrays = scipy.io.loadmat(file, simplify_cells=True)
    arrays = {name: x for name, x in arrays.items() if not name.startswith(("__", "#"))}
    if len(arrays) == 1 and isinstance(only := next(iter(arrays.values())), dict):
        arrays = only  # one struct
    return table_of_arrays(str(path), arrays)


def _read_mat_73(path: Path) -> dict[str, Any]:
    require_extra(path, "pymatreader", "matlab")
    import h5py
    import pymatreader

    sizes: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda name, each: sizes.append(getattr(each, "nbytes", 0)))
    require_within_limits(str(path), size=sum(sizes))
    with warnings.catch_warnings(action="ignore"):  # of MATLAB's classes, which hold no columns
        return dict(pymatreader.read_mat(path))


def table_of_arrays(source: str, given: dict[str, Any]) -> Table:
    """Matrices named as in `HEADINGS`, with `names`; any vector is a column of its own name."""
    try:
        arrays = {_usual_spelling(name, given): np.asarray(x) for name, x in given.items()}
    except ValueError as error:
        raise InputError(f"{source}: expected rectangular arrays ({error}).") from None
    names = [str(x).strip() for x in np.atleast_1d(arrays.pop("names", np.array([]))).astype(str)]
    rate = arrays.pop("rate", None)
    tables = [x for x in arrays.values() if x.size > 1]
    if "q" not in arrays and len(tables) == 1 and tables[0].ndim == 2:
        return _table_of_matrix(source, tables[0], names, rate)
    if "q" in arrays and arrays["q"].ndim == 3:
        arrays = _joined_episodes(source, arrays)
    for name in {*names} & {"t", "run"} & {*arrays}:
        raise InputError(f"{source}: '{name}' names a coordinate and an array. Rename the first.")
    vectors: dict[str, np.ndarray] = {}
    lengths = [value.size for key, value in arrays.items() if key in ("t", "time", "run")]
    fitting = [*lengths, *(arrays["q"].shape[:1] if "q" in arrays else ())]
    for key, value in arrays.items():
        unrelated = fitting and 2 * value.size < min(fitting)  # such as a list of constants
        if key not in (*HEADINGS, "u") and (np.squeeze(value).ndim != 1 or unrelated):
            continue
        if value.ndim not in (1, 2) or value.dtype.kind == "c":
            raise InputError(
                f"{source}: {key} has shape {value.shape}: expected real (samples, n)."
            )
        if key in HEADINGS or (key == "u" and value.ndim == 2):
            value = value.reshape(len(value), -1) if value.size else value.reshape(0, 1)
            upright = len(value) in lengths if lengths else len(value) >= value.shape[1]
            value = value.T if not upright and value.shape[1] in (lengths or value.shape) else value
            require_within_limits(source, *value.shape)
            own = [f"{'u' if key == 'u' else 'q'}{i + 1}" for i in range(value.shape[1])]
            own = own if key == "u" else names or own
            if len(own) != value.shape[1]:
                raise InputError(
                    f"{source}: {key} has {value.shape[1]} columns, but {len(own)} names."
                )
            vectors |= {HEADINGS.get(key, "{}").format(x): value[:, i] for i, x in enumerate(own)}
        else:
            vectors[key] = value.ravel()
    shapes = ", ".join(f"{key} {value.shape}" for key, value in arrays.items()) or "nothing"
    if not vectors or len({len(vector) for vector in vectors.values()}) > 1:
        raise InputError(
            f"{source} holds {shapes}: expected t (samples) and q (samples, n), or q, p, qdot and "
            "pdot, all of one length."
        )
    table = _table_of_vectors(source, vectors, rate)
    if "q" not in arrays:
        taken = {*HEADINGS, "u", *map(str.lower, vectors)}
        _add_others(table, {name: x for name, x in given.items() if name.lower() not in taken})
    if "q" in arrays and not names:
        table.unnamed = [name for name in vectors if re.fullmatch(r"q\d+", name)]
    return table


def _add_others(table: Table, others: dict[str, Any]) -> None:
    """Matrices and the fields of structs, where they have a row for each sample.

    Unasked, they are read only if there is nothing else, or a name says that they are the pose.
    """
    bare = all(x.name in ("t", "time", "run") for x in table.columns)
    placed = any(x.answers_to("x") for x in table.columns)
    for name, value in _fields(others):
        matrix = value if value.shape[:1] == table.lines.shape else value.T
        matrix = matrix.reshape(len(matrix), -1)
        if len(matrix) == len(table.lines) and matrix.shape[1] <= LONGEST:
            wanted = (bare and "." in name) or (POSE & {*words(name)} and not placed)
            for column in numbered_parts(name, matrix, table.lines):
                column.aliases += (column.heading.rpartition(".")[2],)
                column.left_out = "" if wanted else "is in a matrix or a struct, and was not named"
                table.columns.append(column)


def _fields(struct: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in struct.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif _is_table_of_numbers(value):
            yield prefix + name, value


def _is_table_of_numbers(value: Any) -> bool:
    numeric = isinstance(value, np.ndarray) and value.dtype.kind in "iuf"
    return numeric and value.ndim in (1, 2) and value.size > 1


def _usual_spelling(name: str, given: dict[str, Any]) -> str:
    known = name.lower() in (*HEADINGS, "t", "time", "run", "names", "rate")
    return name.lower() if known and name.lower() not in given else name


def _table_of_matrix(source: str, matrix: np.ndarray, names: list[str], rate: Any) -> Table:
    """As a text file without a header would be, unless `names` are its header."""
    columns = matrix.T if len(matrix) >= matrix.shape[1] else matrix
    require_within_limits(source, *columns.T.shape)
    if (names and len(set(names)) != len(columns)) or matrix.dtype.kind not in "iuf":
        raise InputError(
            f"{source} holds a {matrix.dtype} array {matrix.shape} and {len(names)} names: "
            "expected real numbers, with a name for each column or none."
        )
    headings = names or [f"column{index + 1}" for index in range(len(columns))]
    table = _table_of_vectors(source, dict(zip(headings, columns, strict=True)), rate)
    table.has_header = bool(names)
    return table


def _table_of_vectors(source: str, vectors: dict[str, np.ndarray], rate: Any) -> Table:
    if rate is not None and not (rate.size == 1 and rate.dtype.kind in "iuf" and rate.item() > 0):
        raise InputError(f"{source}: rate is {rate}: expected one positive number. Correct it.")
    columns = [
        Column(name, pd.Series(x, index=range(1, len(x) + 1))) for name, x in vectors.items()
    ]
    return Table(source, columns, rate=None if rate is None else float(rate.item()))


def _joined_episodes(source: str, arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """From (runs, samples, n), with t and u for all runs or for each."""
    episodes, samples, _ = arrays["q"].shape
    joined = {
        key: x.reshape(episodes * samples, -1)
        for key, x in arrays.items()
        if x.shape[:2] == (episodes, samples)
    }
    for key in {"t", "u", *HEADINGS} & (arrays.keys() - joined.keys()):
        if key in HEADINGS or arrays[key].shape[:1] != (samples,):
            raise InputError(
                f"{source}: {key} {arrays[key].shape} does not fit q {arrays['q'].shape}: expected "
                "both as (runs, samples, ·)."
            )
        joined[key] = np.concatenate([arrays[key]] * episodes)
    return joined | {"run": np.repeat(np.arange(episodes), samples)}
