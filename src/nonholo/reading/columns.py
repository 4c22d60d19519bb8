"""What each column of a table means."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from nonholo.errors import InputError
from nonholo.reading.binary import HEADINGS
from nonholo.reading.clock import FRAME_NAMES, TIME_NAMES, find_clock, seconds
from nonholo.reading.commands import held
from nonholo.reading.orientation import EULER_ANGLES, add_euler_angle, quaternion
from nonholo.reading.table import Column, Table, folded
from nonholo.reading.units import OF_INPUTS, RADIANS, leading_unit, per_second_of, split_unit
from nonholo.settings import ReadSettings

RUN_NAMES = ["run", "run_id", "trial"]
ANGLE_NAMES = [*EULER_ANGLES, "heading", "angle", "bearing"]
COUNTER_NAMES = [
    *FRAME_NAMES,
    "sub frame",
    "seq",
    "field.header.seq",
    "id",
    "#",
    "no",
    "nr",
    "row",
    "",
]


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


def interpret(table: Table, settings: ReadSettings) -> Meaning:
    notes = list(table.notes)
    _name_columns(table, settings)
    for name in settings.angles + (settings.coordinates or []):
        add_euler_angle(table, name, notes)
    for name in settings.angles:
        if not table.find(name) and quaternion(table):
            raise InputError(
                f"{table.source} has no column '{name}', but it has a quaternion. Ask for "
                "yaw, pitch or roll, which are computed from it."
            )
    declared = [table.require(name) for name in settings.angles]
    stated = {table.require(name): unit for name, unit in settings.units.items()}
    named = [table.require(name) for name in (settings.coordinates or []) + settings.inputs]
    clock = table.require(settings.time) if settings.time else find_clock(table, named)
    run = table.require(settings.run) if settings.run else table.find(*RUN_NAMES, taken=named)
    if len({*named, clock, run} - {None}) < len(named) + bool(clock) + bool(run):
        raise InputError(
            f"{table.source}: a column is named twice among the coordinates, inputs, time and run. "
            "Give each one role."
        )
    time_unit = stated.get(clock, "") if clock else ""
    time, understood = seconds(table, clock, time_unit, settings.rate, named)
    notes.append(f"time: {understood}")

    inputs = named[len(named) - len(settings.inputs) :]
    if settings.coordinates is None:
        columns = _all_coordinates(table, [clock, run, *inputs], declared, notes)
        spelled = dict(zip(declared, settings.angles, strict=True))
        names = [spelled.get(column, column.name) for column in columns]
    else:
        columns, names = named[: len(settings.coordinates)], settings.coordinates
        for column in set(declared) - set(columns):
            raise InputError(
                f"The angle '{column.name}' is not among the coordinates. Add it there."
            )
    units = [stated.get(column, column.unit) for column in columns]
    angles = [
        name
        for name, column, unit in zip(names, columns, units, strict=True)
        if column in declared or leading_unit(unit) in RADIANS
    ]

    units = [unit if unit != "-" else "" for unit in units]
    for name, unit in zip(names, units, strict=True):
        if name in angles and unit and leading_unit(unit) not in RADIANS:
            raise InputError(
                f"{table.source}: the angle '{name}' is in '{unit}': expected rad, mrad, deg or "
                f"rev. Correct it with units={{{name}: deg}}."
            )

    notes += _doubts(names, units, angles)

    def values(column: Column, unit: str) -> np.ndarray:
        return table.numbers(column) * RADIANS.get(leading_unit(unit), 1.0)

    def rates(column: Column, unit: str) -> np.ndarray:
        own = stated.get(column, column.unit)
        if own and not per_second_of(own, unit):
            raise InputError(
                f"{table.source}: '{column.heading}' is in {own}: expected {unit or 'its unit'} "
                "per second. Convert the column, or remove it to have positions differentiated."
            )
        return values(column, own or unit)

    arrays = {"q": np.stack(list(map(values, columns, units)), 1)}
    for key, pattern in list(HEADINGS.items())[1:]:
        found = [_derived(table, pattern, column) for column in columns]
        if all(found):
            own = list(filter(None, found))
            parts = map(rates, own, units) if key.startswith("q") else (values(x, "") for x in own)
            arrays[key] = np.stack(list(parts), 1)
        elif any(found):
            lacking = [pattern.format(name) for name, x in zip(names, found, strict=True) if not x]
            notes.append(f"ignored the columns for {key}, because {', '.join(lacking)} is missing")
    if inputs:
        arrays["u"] = np.stack([table.numbers(column).astype(float) for column in inputs], 1)
    labels = None if run is None else pd.factorize(run.cells.ffill().astype(str).str.strip())[0]
    if (
        inputs
        and time is not None
        and len(time) > 1
        and not settings.input_path
        and np.isnan(arrays["u"]).any()
    ):
        arrays["u"] = held(arrays["u"], time.astype(float), labels)
        notes.append("each input is held over its empty cells, unless its log falls silent")
    lines, by_name = columns[0].cells.index.to_numpy(), dict(zip(names, units, strict=True))
    by_name |= {
        name: stated.get(x, x.unit) for name, x in zip(settings.inputs, inputs, strict=True)
    }
    return Meaning(
        list(names), angles, settings.inputs, by_name, arrays, time, labels, lines, notes
    )


def _doubts(names: list[str], units: list[str], angles: list[str]) -> Iterator[str]:
    for name, unit in zip(names, units, strict=True):
        if leading_unit(unit) in OF_INPUTS and unit != "nm":
            yield f"warning: '{name}' is in {unit}. If it drives the system, say inputs=[{name}]"
        elif name not in angles and not unit and folded(name) in ANGLE_NAMES:
            yield f"warning: '{name}' is read as a length. If it is an angle, say angles=[{name}]"


def _name_columns(table: Table, settings: ReadSettings) -> None:
    """Without a header, the coordinates' names may be enough to tell the columns."""
    names, width = settings.columns, len(table.columns)
    wanted = (settings.coordinates or []) + settings.inputs
    if names is None and table.unnamed and not any(map(table.find, settings.coordinates or [])):
        if len(settings.coordinates or []) == len(table.unnamed):
            own = dict(zip(table.unnamed, settings.coordinates or [], strict=True))
            renamed = {x.format(a): x.format(b) for x in HEADINGS.values() for a, b in own.items()}
            names = [renamed.get(column.heading, column.heading) for column in table.columns]
    elif names is None and not table.has_header:
        rate = settings.rate or table.rate
        steps = np.diff(table.style.parse(table.columns[0].cells[:50])[0])
        timed = ["t"]
        if rate and not np.allclose(steps * rate, 1, rtol=0.05):
            timed = ["frame"] * bool((steps == 1).all())
        if wanted and not any(table.find(name) for name in wanted):
            names = timed + wanted
        elif timed and not settings.time:
            names = timed + [column.heading for column in table.columns[1:]]
    if names is None:
        return
    if len(names) != width:
        raise InputError(
            f"{table.source} has {width} columns, but the names {', '.join(names)} are "
            f"{len(names)}. Name every column in order with columns=[…]."
        )
    table.columns = [
        Column(name, x.cells, x.unit) for name, x in zip(names, table.columns, strict=True)
    ]


def _derived(table: Table, pattern: str, column: Column) -> Column | None:
    return table.find(*(pattern.format(name) for name in split_unit(column.heading)[::2]))


def _is_counter(table: Table, column: Column) -> bool:
    if not any(map(column.answers_to, COUNTER_NAMES)):
        return False
    return not column.name or not (table.style.parse(column.cells[:1000])[0] % 1 > 0).any()


def _all_coordinates(
    table: Table, taken: list[Column | None], angles: list[Column], notes: list[str]
) -> list[Column]:
    """Every column of numbers that has no other role."""
    patterns = list(HEADINGS.values())[1:]
    others = {*taken, *(_derived(table, pattern, x) for pattern in patterns for x in table.columns)}
    if any(folded(column.name) in EULER_ANGLES for column in angles):
        others.update(quaternion(table).values())
    columns = []
    for column in table.columns:
        if column in others:
            continue
        if column not in angles and not table.is_numeric(column):
            doubt = "warning: " * bool(column.unit)
            notes.append(f"{doubt}ignored '{column.heading}', which holds no plain numbers")
        elif any(map(column.answers_to, TIME_NAMES)) or _is_counter(table, column):
            notes.append(f"ignored '{column.heading}', which is no position")
        else:
            columns.append(column)
    if not columns:
        raise InputError(f"{table.source} has no column of positions: expected some.")
    return columns
