"""The columns that have a part in the motion, as arrays in radians and the file's own lengths."""

from dataclasses import dataclass

import numpy as np

from nonholo.data.recording import Role
from nonholo.data.spelling import spelled
from nonholo.errors import InputError
from nonholo.reading.names import ANGLE_WORDS, HEADINGS, Verdict, meaning_of_unit
from nonholo.reading.table import Column, Table, words
from nonholo.reading.units import RADIANS, leading_unit, per_second_of, radians_per
from nonholo.settings import ReadSettings


@dataclass
class Quantities:
    """`arrays` has q, and any rates, momenta, inputs u and readings, each (rows, ·)."""

    coordinates: dict[str, Column]
    inputs: dict[str, Column]
    angles: list[str]
    arrays: dict[str, np.ndarray]
    sensors: dict[str, str | None]  # with the formula of each, if that is known
    position: list[str]
    quaternion: list[str]

    @property
    def is_angle(self) -> np.ndarray:
        return np.isin(list(self.coordinates), self.angles)


def gather(table: Table, roles: dict[Column, Verdict], settings: ReadSettings) -> Quantities:
    """Rates and momenta that every coordinate has are read too, and get the role of a state."""
    declared = {table.require(name): name for name in settings.angles}
    coordinates = {}
    if settings.coordinates or declared or not settings.names_coordinates:
        coordinates = _coordinates(table, roles, declared, settings.coordinates)
    inputs = {name: table.require(name) for name in settings.inputs}
    angles = [name for name, x in coordinates.items() if _is_angle(table, name, x, x in declared)]
    positions = list(coordinates.values())
    q = [_values(table, column, column.unit) for column in positions]
    arrays = {"q": _stacked(q) if q else np.zeros((len(table.lines), 0))}
    for key, form in list(HEADINGS.items())[1:] if q else []:
        found = [table.find(form.format(x.name), form.format(x.stem)) for x in positions]
        pairs = zip(found, positions, strict=True)
        whole = {x: of for x, of in pairs if x and 2 * x.cells.count() > of.cells.count()}
        if len(whole) == len(positions) and all(roles[x].role is Role.RATE for x in whole):
            units = [_rate_unit(table, x, of) if key[0] == "q" else "" for x, of in whole.items()]
            arrays[key] = _stacked([_values(table, *x) for x in zip(whole, units, strict=True)])
            roles |= {column: roles[column]._replace(role=Role.STATE) for column in whole}
    if inputs:
        arrays["u"] = _stacked([table.numbers(column) for column in inputs.values()])
    formulas = settings.sensors if isinstance(settings.sensors, dict) else {}
    sensors = {name: formulas.get(name) for name in settings.sensor_names}
    readings = [_values(table, x, x.unit) for x in map(table.require, sensors)]
    if arrays.keys().isdisjoint({"qddot", "p"}):  # with those, each row is a state of its own
        for name, position in coordinates.items():
            if position not in table.pose[3:] and (rate := _velocity_of(table, roles, position)):
                sensors[rate.name] = f"{spelled(name)}_dot"
                readings.append(_values(table, rate, rate.unit or position.unit))
    if readings:
        arrays["readings"] = _stacked(readings)
    return Quantities(
        coordinates, inputs, angles, arrays, sensors, *_pose(table, coordinates, angles)
    )


def _pose(
    table: Table, coordinates: dict[str, Column], angles: list[str]
) -> tuple[list[str], list[str]]:
    """The names of a position and a quaternion. Any three lengths beside one are its position."""
    names: dict[Column | None, str] = {column: name for name, column in coordinates.items()}
    position, quaternion = (
        [names[x] for x in part if x in names] for part in (table.pose[:3], table.pose[3:])
    )
    if len(quaternion) < 4:
        return [], []
    if len(position) < 3:
        position = [name for name in coordinates if name not in quaternion + angles]
    return position if len(position) == 3 else [], quaternion


def _velocity_of(table: Table, roles: dict[Column, Verdict], position: Column) -> Column | None:
    """A column x_dot beside x is a sensor without being named."""
    rate = table.find(f"{position.name}_dot", f"{position.stem}_dot")
    if rate is None or roles[rate].role not in (Role.RATE, Role.STATE):
        return None
    in_its_unit = not rate.unit or per_second_of(rate.unit, position.unit)
    return rate if in_its_unit and table.is_numeric(rate) else None


def _coordinates(
    table: Table, roles: dict[Column, Verdict], declared: dict[Column, str], named: list[str] | None
) -> dict[str, Column]:
    """The coordinates by name, which is spelled as the user spelled it."""
    columns = [column for column, verdict in roles.items() if verdict.role is Role.COORDINATE]
    if not columns:
        reasons = "".join(f" '{x.heading}' {roles[x].reason}." for x in table.columns[:12])
        rates = [x.name for x in table.columns[:12] if roles[x].role is Role.RATE]
        raise InputError(
            f"{table.source} has no column of positions.{reasons} If some are positions after "
            "all, name them with coordinates=[…]. For sensors alone, give coordinates=[] and "
            f"sensors={rates or '[…]'}."
        )
    if strays := [name for column, name in declared.items() if column not in columns]:
        raise InputError(f"The angle '{strays[0]}' is not among the coordinates. Add it there.")
    if named:
        return {name: table.require(name) for name in named}
    for column in columns:
        table.find(column.name)  # this refuses two columns of one name
    return {declared.get(column, column.name): column for column in columns}


def _is_angle(table: Table, name: str, column: Column, is_declared: bool) -> bool:
    is_angular = leading_unit(column.unit) in RADIANS
    if is_declared and column.unit and not is_angular:
        raise InputError(
            f"{table.source}: the angle '{column.name}' is in '{column.unit}': expected rad, mrad, "
            f"deg or rev. Correct it with units={{{column.name}: deg}}."
        )
    if verdict := meaning_of_unit(column):
        table.warn(f"'{name}' {verdict.reason}, but is read as a position")
    elif not (is_declared or column.unit) and ANGLE_WORDS & {*words(name)[-1:]}:
        table.warn(f"'{name}' is read as a length. If it is an angle, say angles=[{name}]")
    return is_angular or is_declared


def _rate_unit(table: Table, rate: Column, position: Column) -> str:
    if rate.unit and not per_second_of(rate.unit, position.unit):
        raise InputError(
            f"{table.source}: '{rate.heading}' is in {rate.unit}: expected "
            f"{position.unit or 'its unit'} per second. Convert the column, or leave it out with "
            f"roles={{{rate.name}: ignored}}."
        )
    return rate.unit or position.unit


def _values(table: Table, column: Column, unit: str) -> np.ndarray:
    factor = radians_per(unit)
    return table.numbers(column) if factor == 1 else table.numbers(column) * factor


def _stacked(columns: list[np.ndarray]) -> np.ndarray:
    return np.stack(columns, dtype=float).T  # each column stays contiguous
