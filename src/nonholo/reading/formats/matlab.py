"""MATLAB's files, as arrays."""

import math
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from nonholo.errors import InputError, offer
from nonholo.reading.formats.arrays import table_of_arrays
from nonholo.reading.formats.extras import opening, require_extra
from nonholo.reading.table import Table, listed, require_within_limits

SKIPPED = (
    "MATLAB's tables, strings and other objects are not read, and cells only with sheet=NAME. "
    "Save a table with writetable, or as table2struct(T, 'ToScalar', true)"
)


def read_mat(path: Path, chosen: str | None) -> list[Table]:
    """`chosen` names the one variable to read. Each matrix in a cell array is a run."""
    with opening(path), warnings.catch_warnings(action="ignore"):  # the libraries warn of objects
        variables = {name: x for name, x in _load(path).items() if not name.startswith(("__", "#"))}
    if chosen:
        if chosen not in variables:
            raise InputError(f"{path} has no variable '{chosen}'. {offer(chosen, variables)}")
        value = variables[chosen]
        cells = value if _holds_cells(value) else [value]
        return [_table(path, {chosen: cell}) for cell in cells]
    return [_table(path, variables)]


def _table(path: Path, variables: dict[str, Any]) -> Table:
    skipped = [name for name, value in variables.items() if not _is_plain(value)]
    arrays = {name: value for name, value in variables.items() if name not in skipped}
    structs = [value for value in arrays.values() if isinstance(value, dict)]
    if len(structs) == 1 and all(np.size(value) == 1 for value in arrays.values()):
        scalars = {name: value for name, value in arrays.items() if value is not structs[0]}
        return _table(path, scalars | structs[0])
    remark = f"skipped {listed('an object' if x == 'None' else x for x in skipped)}. {SKIPPED}"
    try:
        table = table_of_arrays(str(path), arrays)
    except InputError as error:
        raise InputError(f"{error} The reader {remark}.") if skipped else error from None
    if skipped:
        table.warn(remark)
    return table


def _holds_cells(value: Any) -> bool:
    is_sequence = isinstance(value, list) or (np.ndim(value) == 1 and value.dtype == object)
    return is_sequence and any(isinstance(cell, np.ndarray | list | dict) for cell in value)


def _is_plain(value: Any) -> bool:
    """SciPy gives an object as a subclass of its arrays, and pymatreader gives None."""
    is_object = value is None or type(value).__name__.startswith("Matlab")
    return not (is_object or _holds_cells(value))


def _load(path: Path) -> dict[str, Any]:
    from scipy.io import matlab

    sizes: list[int] = []
    with path.open("rb") as file:
        version = matlab.matfile_version(file)[0]  # 0 is never packed, and 2 is HDF5
        if version < 2:
            for _, variable in matlab.varmats_from_mat(file) if version == 1 else []:
                with suppress(TypeError):  # an object has no shape
                    sizes += [8 * math.prod(shape) for _, shape, _ in matlab.whosmat(variable)]
            require_within_limits(str(path), size=sum(sizes))
            return dict(matlab.loadmat(file, simplify_cells=True))
    require_extra(path, "pymatreader", "matlab")
    import h5py
    import pymatreader

    with h5py.File(path) as archive:
        archive.visititems(lambda name, item: sizes.append(getattr(item, "nbytes", 0)))
    require_within_limits(str(path), size=sum(sizes))
    return dict(pymatreader.read_mat(path))
