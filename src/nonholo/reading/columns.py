"""What each column of a table means."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading import bookkeeping
from nonholo.reading.arrays import HEADINGS
from nonholo.reading.bodies import RUN_NAMES
from nonholo.reading.clock import find_clock
from nonholo.reading.commands import held, on_common_rows
from nonholo.reading.orientation import ANGLE_NAMES
from nonholo.reading.table import Column, Table, words
from nonholo.reading.units import RADIANS, leading_unit, per_second_of
from nonholo.settings import ReadSettings

DRIVES = "warning: '{0}' {1}. If it drives the system, say inputs=[{0}]"
DERIVED = {key: pattern for key, pattern in HEADINGS.items() if key != "q"}


class Meaning(NamedTuple):
    """`arrays` has q, and any of its rates, the momenta and the inputs u, each (rows, ·)."""

    coordinates: list[str]
    angles: list[str]
    inputs: list[str]
    units: dict[str, str]
    arrays: dict[str, np.ndarray]
    time: np.ndarray | None
    episode: np.ndarray | None
    lines: np.ndarray
    notes: list[str]
    clock: str
    left_out: dict[str, str]
    doubtful: dict[str, np.ndarray]  # the rows that each column of quality marks as poor


def interpret(table: Table, settings: ReadSettings) -> Meaning:
    declared = [table.require(name) for name in settings.angles]
    for name, unit in settings.units.items():
        table.require(name).given_unit = unit
    named = [table.require(name) for name in (settings.coordinates or []) + settings.inputs]
    inputs = named[len(named) - len(settings.inputs) :]
    clock = find_clock(table, settings, named)
    run = table.require(settings.run) if settings.run else table.find(*RUN_NAMES, taken=named)
    roles = [x for x in (*named, clock and clock.column, run) if x]
    if len(set(roles)) < len(roles):
        raise InputError(
            f"{table.source}: a column is named twice among the coordinates, inputs, time and run. "
            "Give each one role."
        )
    time, understood = (clock.seconds, clock.description) if clock else (None, "none")
    table.notes.append(f"time: {understood}")

    if settings.coordinates is None:
        columns = _all_coordinates(table, roles, declared, time)
        spelled = dict(zip(declared, settings.angles, strict=True))
        names = [spelled.get(column, column.name) for column in columns]
        table.notes += bookkeeping.doubt_unknown(columns, declared)
    else:
        columns, names = named[: len(settings.coordinates)], settings.coordinates
        for column in set(declared) - set(columns):
            raise InputError(
                f"The angle '{column.name}' is not among the coordinates. Add it there."
            )
    units = {
        name: x.unit.strip("-")
        for name, x in zip(names + settings.inputs, columns + inputs, strict=True)
    }
    angles = [name for name, x in zip(names, columns, strict=True) if _is_angle(table, x, declared)]
    table.notes += _doubts(table, dict(zip(names, columns, strict=True)), angles)

    arrays, used = _arrays(table, columns)
    if inputs:
        arrays["u"] = _stacked([table.numbers(column) for column in inputs])
    labels = None if run is None else pd.factorize(run.cells.ffill().astype(str).str.strip())[0]
    rows: np.ndarray | slice = slice(None)
    if time is not None:
        rows = _align(table, arrays, time, labels, names, angles, hold=not settings.input_path)
    left_out = {
        column.heading or f"column {place + 1}": column.left_out or "was not asked for"
        for place, column in enumerate(table.columns)
        if column not in (*roles, *used)
    }
    return Meaning(
        list(names),
        angles,
        settings.inputs,
        units,
        {key: array[rows] for key, array in arrays.items()},
        None if time is None else time[rows],
        None if labels is None else labels[rows],
        table.lines.to_numpy()[rows],
        table.notes,
        understood,
        left_out,
        {
            x.name: poor[rows]
            for x, poor in bookkeeping.poor_rows(table, roles, settings.likelihood)
        },
    )


def _is_angle(table: Table, column: Column, declared: list[Column]) -> bool:
    angular = leading_unit(column.unit) in RADIANS
    if column in declared and column.unit.strip("-") and not angular:
        raise InputError(
            f"{table.source}: the angle '{column.name}' is in '{column.unit}': expected rad, mrad, "
            f"deg or rev. Correct it with units={{{column.name}: deg}}."
        )
    return angular or column in declared


def _doubts(table: Table, coordinates: dict[str, Column], angles: list[str]) -> Iterator[str]:
    for column in table.columns:
        if column.left_out.startswith(bookkeeping.COMMAND) and column not in coordinates.values():
            yield DRIVES.format(column.name, column.left_out)
    for name, column in coordinates.items():
        if (reason := bookkeeping.by_unit(column)).startswith(bookkeeping.COMMAND):
            yield DRIVES.format(name, reason)
        elif reason:
            yield f"warning: '{name}' {reason}, but is read as a position"
        elif name not in angles and not column.unit and {*words(name)[-1:]} & {*ANGLE_NAMES}:
            yield f"warning: '{name}' is read as a length. If it is an angle, say angles=[{name}]"


def _stacked(columns: list[np.ndarray]) -> np.ndarray:
    return np.stack(columns, dtype=float).T  # each column stays contiguous


def _arrays(table: Table, columns: list[Column]) -> tuple[dict[str, np.ndarray], list[Column]]:
    """The positions and whichever of their rates and momenta are whole, and the columns of all."""

    def values(column: Column, unit: str) -> np.ndarray:
        factor = RADIANS.get(leading_unit(unit), 1.0)
        return table.numbers(column) if factor == 1 else table.numbers(column) * factor

    def rates(column: Column, position: Column) -> np.ndarray:
        own, unit = column.unit, position.unit.strip("-")
        if own and not per_second_of(own, unit):
            raise InputError(
                f"{table.source}: '{column.heading}' is in {own}: expected {unit or 'its unit'} "
                "per second. Convert the column, or remove it to have positions differentiated."
            )
        return values(column, own or unit)

    arrays, used = {"q": _stacked([values(x, x.unit) for x in columns])}, list(columns)
    for key, pattern in DERIVED.items():
        found = {x: own for x in columns if (own := _derived(table, pattern, x))}
        found = {x: own for x, own in found.items() if 2 * own.cells.count() > x.cells.count()}
        if len(found) == len(columns):
            parts = [rates(y, x) if key[0] == "q" else values(y, "") for x, y in found.items()]
            arrays[key], used = _stacked(parts), [*used, *found.values()]
        elif found:
            lacking = ", ".join(pattern.format(x.name) for x in columns if x not in found)
            for column in found.values():
                column.left_out = f"is of no use without {lacking}"
    return arrays, used


def _align(
    table: Table,
    arrays: dict[str, np.ndarray],
    time: np.ndarray,
    labels: np.ndarray | None,
    names: list[str],
    angles: list[str],
    hold: bool,
) -> np.ndarray | slice:
    """Brings topics that have their own rows together. Returns the rows that remain."""
    q, apart = arrays["q"], np.zeros(len(time), bool)
    if np.isnan(q).any():
        before = np.isfinite(q).any(1)
        if (slowest := on_common_rows(q, np.isin(names, angles), time, labels)) is not None:
            table.notes.append(f"the positions are interpolated to the times of '{names[slowest]}'")
            apart |= before
    if hold and "u" in arrays and np.isnan(arrays["u"]).any():
        apart |= np.isfinite(arrays["u"]).any(1)
        arrays["u"] = held(arrays["u"], time, labels)
        table.notes.append("each input is held over its empty cells, unless its log falls silent")
    return ~(apart & np.isnan(q).all(1)) if apart.any() else slice(None)


def _derived(table: Table, pattern: str, column: Column) -> Column | None:
    return table.find(pattern.format(column.name), pattern.format(column.stem))


def _all_coordinates(
    table: Table, taken: list[Column], angles: list[Column], time: np.ndarray | None
) -> list[Column]:
    """Every column of numbers that has no other role, and is no bookkeeping."""
    derived = {_derived(table, pattern, x) for pattern in DERIVED.values() for x in table.columns}
    for column in angles:
        column.left_out = ""
    candidates = [x for x in table.in_use if x not in taken and x not in derived]
    bookkeeping.leave_out_bookkeeping(table, candidates, angles, time)
    columns = [column for column in candidates if not column.left_out]
    if not columns:
        reasons = "".join(f" '{x.heading}' {x.left_out}." for x in candidates[:12])
        raise InputError(
            f"{table.source} has no column of positions.{reasons} If some are positions after "
            "all, name them with coordinates=[…]."
        )
    for column in columns:
        table.find(column.name)  # two of one name could not be told apart
    return columns
